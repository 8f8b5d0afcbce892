// The runs' stories, as timelines.py packs them.

/**
 * @typedef {[depth: number, label: string, text: string | null]} Field Without a text, it heads the deeper fields.
 * @typedef {{fields: Field[], cut?: string}} Outline `cut` says what is left out.
 * @typedef {{role: "instructions" | "user" | "assistant", text: Outline, actor?: string}} Message
 * @typedef {{gap: string}} Gap
 * @typedef {Message | Call | Gap} Entry
 */

/**
 * @typedef {object} Call A step, or a tool call inside one.
 * @property {number} [step]
 * @property {string} name
 * @property {string} [status] Unless it is ok.
 * @property {number} [depth]
 * @property {number} [within] The step that this step is inside.
 * @property {number} [at] Milliseconds since the run began.
 * @property {number} [ms]
 * @property {number} [wait]
 * @property {boolean} [retry]
 * @property {string} [event]
 * @property {string} [actor]
 * @property {number} [tokens]
 * @property {number} [wave] Only steps that ran at the same time have one, and they share it.
 * @property {number} [place] Its place in the wave when runs are compared.
 * @property {string} [args] The same for calls with equal arguments.
 * @property {boolean} [folded] Its values mostly repeat the messages.
 * @property {Outline[]} values
 */

/**
 * @typedef {object} Finding
 * @property {number} [step]
 * @property {string} check
 * @property {string} severity
 * @property {string} message
 * @property {string} [accepted]
 * @property {string} [rule]
 * @property {string} [rulePlace]
 * @property {string} [help]
 * @property {string} [repair]
 * @property {string} [file]
 * @property {number} [line]
 */

/**
 * @typedef {object} Story
 * @property {ListedRun} listed
 * @property {string} [start]
 * @property {number} [score]
 * @property {Entry[]} entries
 * @property {Finding[]} findings
 * @property {number} found The number of findings, with those that are left out.
 */

/** @type {{content: boolean, command: string | null, shared: any[], runs: any[]}} */
const storyData = embedded("timeline-data");
const packedStories = new Map(storyData.runs.map((run) => [run.run, run]));

/** @param {any} entry @returns {Entry} */
function unpack(entry) {
  const { shared } = storyData;
  if (entry.gap) return entry;
  if (entry.role) return { ...entry, text: shared[entry.text] };
  const { n, s, t, d, w, k, v = [], a } = entry;
  const values = v.map((/** @type {number} */ at) => shared[at]);
  return { ...shared[s], step: n, at: t, ms: d, wave: w, tokens: k, values, args: a };
}

/** @param {ListedRun} listed @returns {Story} */
function storyOf(listed) {
  const packed = packedStories.get(listed.run);
  const findings = packed.findings.map((/** @type {any} */ each) => ({ ...each, ...storyData.shared[each.words] }));
  return { ...packed, listed, entries: packed.entries.map(unpack), findings };
}

/** @param {Story} story */
const callsOf = (story) => story.entries.filter((entry) => "name" in entry);

/** @param {string} word */
const shellWord = (word) => (/^\w[\w@%+=:,./-]*$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

/** What shows a run with nothing left out. @param {string} run @param {string} [against] */
function showCommand(run, against, content = storyData.content) {
  const { command } = storyData;
  if (!command && !against) {
    return `print(${content && !storyData.content ? "tracekit.load(..., content=True)" : "runs"}[${JSON.stringify(run)}].timeline())`;
  }
  const flags = [`--id ${shellWord(run)}`, against && `--against ${shellWord(against)}`, content && "--content"];
  return [command ?? "tracekit show TRACES", ...flags].filter(Boolean).join(" ");
}

/** Says what is left out, and how to see it. @param {string} what @param {string} command */
const cutNote = (what, command) => element("p", "note cut", `${what} To see all: `, element("code", "", command));
