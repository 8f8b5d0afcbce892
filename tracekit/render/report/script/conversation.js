// Draws a story: its messages, calls and findings in order, and its timeline.

const SPEAKERS = { instructions: "Instructions", user: "User", assistant: "Agent" };
const FOLDED_MESSAGE = { instructions: 2, user: 14, assistant: 14 };
/** @type {Record<string, string>} */
const STATUS_WORDS = { error: "failed", interrupted: "waiting" };
/** The value of `step` for findings about the whole run. */
const WHOLE_RUN = "0";

/** What is drawn in the run view, and the places in it that the address and the keys lead to. */
class Sheet {
  constructor() {
    /** @type {Child[]} */
    this.parts = [];
    /** @type {Map<string, HTMLElement>} By the value of `step`. */
    this.anchors = new Map();
    /** @type {string[]} The anchors that `n` and `p` go to. */
    this.stops = [];
    this.search = new PassageSearch();
  }

  /** @param {Outline} outline @param {ConstructorParameters<typeof Passage>[1]} [options] */
  passage(outline, options) {
    const passage = new Passage(outline, options);
    this.search.passages.push(passage);
    return passage.element;
  }

  /** @param {string} name @param {HTMLElement} target */
  anchor(name, target) {
    target.tabIndex = -1;
    this.anchors.set(name, target);
    return target;
  }
}

/** @param {Finding} finding */
const findingTone = ({ accepted, severity }) => (accepted ? "unfinished" : severity);

/** @param {Finding} finding */
function findingCard(finding) {
  const { severity, check, message, accepted, rule, rulePlace, help, repair, file, line } = finding;
  /** @param {string} name @param {Child[]} words */
  const row = (name, ...words) => (words[0] ? [element("dt", "", name), element("dd", "", ...words)] : []);
  const tone = findingTone(finding);
  const facts = [
    ...row("Rule", rule && element("code", "", rule), rulePlace && element("span", "muted", ` ${rulePlace}`)),
    ...row("Help", help),
    ...row("Repair", repair),
    ...row("Accepted", accepted && `by the ${accepted}, so it does not fail the build`),
    ...row("Source", file && element("span", "muted", line ? `${file}:${line}` : file)),
  ];
  const head = element("p", "", tag(`${severity}[${check}]`, tone), " ", element("strong", "", message));
  return element("div", `run-finding ${tone}`, head, facts.length > 0 && element("dl", "", ...facts));
}

/** Draws the entries of one story on a sheet. */
class Narrator {
  /** @param {Story} story @param {Sheet} sheet */
  constructor(story, sheet) {
    this.story = story;
    this.sheet = sheet;
    this.command = showCommand(story.listed.run);
    const actors = story.entries.flatMap((entry) => ("actor" in entry && entry.actor ? [entry.actor] : []));
    this.namesActors = new Set(actors).size > 1;
  }

  /** @param {Entry} entry */
  entry(entry) {
    if ("gap" in entry) return cutNote(`Left out here: ${entry.gap}.`, this.command);
    return "role" in entry ? this.message(entry) : this.call(entry);
  }

  /** @param {Message} message */
  message({ role, text, actor }) {
    const name = this.namesActors && role !== "user" && actor && element("span", "actor", actor);
    const passage = this.sheet.passage(text, { most: FOLDED_MESSAGE[role], command: this.command });
    return element("div", `said by-${role}`, element("div", "speaker", SPEAKERS[role], name), passage);
  }

  /** @param {Call} call @param {Set<number>} [differing] The fields of its arguments that another run has otherwise. */
  call(call, differing) {
    const facts = [
      call.within && `in step ${call.within}`,
      call.event && `on ${call.event}`,
      this.namesActors && call.actor && `by ${call.actor}`,
      call.wait && `waited ${duration(call.wait)}`,
      call.tokens && count(call.tokens, "token"),
      duration(call.ms ?? null),
    ];
    const head = element(
      "div",
      "call-head",
      element("span", "call-number", call.step ? number(call.step) : "↳"),
      element("div", "call-name", this.sheet.passage({ fields: [[0, "", visible(call.name)]] })),
      call.status && tag(STATUS_WORDS[call.status] ?? call.status, call.status),
      call.retry && tag("retry"),
      call.wave !== undefined && tag("parallel"),
      element("span", "call-facts", facts.filter(Boolean).join(" · ")),
    );
    const values = call.values.map((value) => {
      const label = value.fields[0][1];
      const most = call.folded && label !== "error" ? 1 : undefined;
      const options = { most, command: this.command, differing: label === "args" ? differing : undefined };
      return element(
        "div",
        label === "error" ? "call-value call-error" : "call-value",
        this.sheet.passage(value, options),
      );
    });
    const made = element("div", "call", head, ...(call.step ? this.findings(call.step) : []), ...values);
    made.style.setProperty("--depth", String(call.depth ?? 0));
    return made;
  }

  /** @param {number} [step] Without it, those about the whole run. */
  findings(step) {
    return this.story.findings.filter((finding) => finding.step === step).map(findingCard);
  }
}

/** @param {Story} story */
function storySheet(story) {
  const sheet = new Sheet();
  const narrator = new Narrator(story, sheet);
  const overall = narrator.findings();
  if (overall.length) sheet.parts.push(sheet.anchor(WHOLE_RUN, element("div", "whole-run", ...overall)));
  for (const entry of story.entries) {
    const made = narrator.entry(entry);
    sheet.parts.push("name" in entry && entry.step ? sheet.anchor(String(entry.step), made) : made);
  }
  const steps = [...new Set(story.findings.map((finding) => finding.step ?? 0))].sort((a, b) => a - b);
  sheet.stops = steps.map(String).filter((step) => sheet.anchors.has(step));
  const more = story.found - story.findings.length;
  if (more) sheet.parts.push(cutNote(`Left out: ${count(more, "more finding")}.`, narrator.command));
  if (!story.entries.length) sheet.parts.push(element("p", "note", "This run has no step."));
  if (!storyData.content) {
    const what = "This report was made without content, so it has no messages, arguments or results.";
    sheet.parts.push(cutNote(what, showCommand(story.listed.run, undefined, true)));
  }
  return sheet;
}

/** Each call with its step's number. What is inside a step follows it, whatever began between. @param {Story} story */
function callTree(story) {
  let step = 0;
  const calls = callsOf(story).map((call) => {
    step = call.step ?? step;
    return { call, step };
  });
  const steps = new Set(calls.map((each) => each.step));
  const inside = Map.groupBy(calls, ({ call, step }) => {
    const around = call.step ? call.within : step;
    return around && steps.has(around) ? around : 0;
  });
  /** @param {number} around @returns {typeof calls} */
  const under = (around) =>
    (inside.get(around) ?? []).flatMap((each) => [each, ...(each.call.step ? under(each.step) : [])]);
  return under(0);
}

/** A row for each call. That of an inner call leads to the step around it. @param {Story} story */
function timelineRows(story) {
  const calls = callsOf(story);
  const length = Math.max(story.listed.ms ?? 0, ...calls.map((call) => (call.at ?? 0) + (call.ms ?? 0)));
  return callTree(story).map(({ call, step }) => {
    const track = element("span", "bar-track");
    if (call.at !== undefined && length) {
      const bar = track.appendChild(element("span", `bar-time ${call.status ?? ""}`));
      bar.style.left = `min(${(100 * call.at) / length}%, 100% - 2px)`;
      bar.style.width = `${(100 * (call.ms ?? 0)) / length}%`;
    }
    const tones = story.findings.filter((finding) => call.step && finding.step === call.step).map(findingTone);
    const tone = ["error", "warning", "unfinished"].find((each) => tones.includes(each));
    const sign = element("span", `bar-sign ${tone ?? ""}`, tone && "▲");
    if (tone) Object.assign(sign, { role: "img", ariaLabel: "has a finding" });
    const failed = call.status === "error";
    const name = element("span", failed ? "bar-name error" : "bar-name", call.name, failed && "!");
    name.title = visible(call.name);
    name.style.setProperty("--depth", String(call.depth ?? 0));
    const time = element("span", "bar-ms", duration(call.ms ?? null));
    const row = element("button", "", element("span", "bar-number", String(call.step ?? "")), sign, name, track, time);
    row.value = String(step);
    row.tabIndex = -1;
    return element("li", "", row);
  });
}
