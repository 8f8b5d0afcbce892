// Two runs side by side. The alignment is that of analyses/divergence.py, so the page and `show --against` agree.

/** @typedef {{call: Call, before: Entry[], inside: Entry[]}} Turn A step, what led up to it, and the calls in it. */

/** The turns in the order in which they are compared, and what follows the last. @param {Story} story */
function turnsOf(story) {
  /** @type {Turn[]} */
  const turns = [];
  /** @type {Entry[]} */
  const waiting = [];
  for (const entry of story.entries) {
    if (!("name" in entry)) waiting.push(entry);
    else if (entry.step) turns.push({ call: entry, before: waiting.splice(0), inside: [] });
    else turns.at(-1)?.inside.push(...waiting.splice(0), entry);
  }
  // The order of steps that ran at the same time is chance. The messages before them keep their places.
  const waves = Map.groupBy(turns, ({ call }) => (call.wave === undefined ? call : call.wave));
  const sorted = [...waves.values()].flatMap((wave) => wave.sort((a, b) => (a.call.place ?? 0) - (b.call.place ?? 0)));
  return { turns: sorted.map((turn, at) => ({ ...turn, before: turns[at].before })), closing: waiting };
}

/** @param {Turn[]} turns @param {boolean} exact */
const turnKeys = (turns, exact) =>
  turns.map(({ call }) => (exact ? [call.name, call.args, call.status].join("\n") : call.name));

/**
 * The longest stretch that two lists share, and so on to its left and right: its start in each, and its length.
 * @param {string[]} left @param {string[]} right @returns {[number, number, number][]}
 */
function sharedStretches(left, right, [from, to] = [0, left.length], [start, end] = [0, right.length]) {
  let [mine, theirs, size] = [from, start, 0];
  const lengths = new Uint32Array(right.length + 1);
  for (let i = from; i < to; i++) {
    for (let j = start, diagonal = 0; j < end; j++) {
      const length = left[i] === right[j] ? diagonal + 1 : 0;
      diagonal = lengths[j];
      lengths[j] = length;
      if (length > size) [mine, theirs, size] = [i - length + 1, j - length + 1, length];
    }
  }
  if (!size) return [];
  const later = sharedStretches(left, right, [mine + size, to], [theirs + size, end]);
  return [...sharedStretches(left, right, [from, mine], [start, theirs]), [mine, theirs, size], ...later];
}

/** Both lists, cut where they agree and where they do not. @param {Turn[]} mine @param {Turn[]} theirs @param {boolean} exact */
function alignedBlocks(mine, theirs, exact) {
  const [left, right] = [turnKeys(mine, exact), turnKeys(theirs, exact)];
  let same = 0;
  while (same < left.length && left[same] === right[same]) same++;
  const stretches = sharedStretches(left, right, [same, left.length], [same, right.length]);
  const blocks = [];
  let [at, theirAt] = [0, 0];
  for (const [i, j, size] of [[0, 0, same], ...stretches, [left.length, right.length, 0]]) {
    blocks.push([mine.slice(at, i), theirs.slice(theirAt, j)], [mine.slice(i, i + size), theirs.slice(j, j + size)]);
    [at, theirAt] = [i + size, j + size];
  }
  return blocks;
}

/** @param {Turn[]} mine @param {Turn[]} theirs @returns {(Turn | undefined)[][]} */
function alignedTurns(mine, theirs) {
  return alignedBlocks(mine, theirs, true)
    .flatMap(([left, right]) => alignedBlocks(left, right, false))
    .flatMap(([left, right]) => (left.length > right.length ? left : right).map((_, at) => [left[at], right[at]]));
}

/** @param {Story} story */
const otherTrials = ({ listed }) =>
  allRuns.filter((run) => run.task !== null && run.task === listed.task && run !== listed);

/** The passed run of its task with the most similar states. Statuses and arguments settle a tie. @param {Story} story */
function closestPassed(story) {
  const mine = turnsOf(story).turns;
  const passed = otherTrials(story).filter((run) => run.passed);
  const rated = passed.map((run) => {
    const theirs = turnsOf(storyOf(run)).turns;
    const [loose, exact] = [false, true].map((each) => {
      const shared = sharedStretches(turnKeys(mine, each), turnKeys(theirs, each));
      const all = mine.length + theirs.length;
      return all ? (2 * shared.reduce((sum, [, , size]) => sum + size, 0)) / all : 1;
    });
    return { run, loose, exact };
  });
  return rated.sort((a, b) => b.loose - a.loose || b.exact - a.exact || (a.run.run < b.run.run ? -1 : 1))[0].run;
}

/** How a pair of steps differs, in words. @param {Call | undefined} mine @param {Call | undefined} theirs */
function differenceOf(mine, theirs) {
  /** @param {Call} call */
  const named = ({ name, status }) => (status ? `${name} (${STATUS_WORDS[status] ?? status})` : name);
  if (!mine || !theirs) return mine ? `only A has ${named(mine)}` : theirs && `only B has ${named(theirs)}`;
  if (mine.name === theirs.name && mine.args !== theirs.args) return `${mine.name} has other arguments`;
  return named(mine) === named(theirs) ? undefined : `A has ${named(mine)}, and B has ${named(theirs)}`;
}

/** Each field of a call's arguments with the labels that lead to it, or "" for a heading. @param {Call} call */
function argumentLines(call) {
  /** @type {string[]} */
  const path = [];
  return (call.values.find((value) => value.fields[0][1] === "args")?.fields ?? []).map(([depth, label, text]) => {
    path.splice(depth, Infinity, label);
    return text === null ? "" : JSON.stringify([path, text]);
  });
}

/** @param {Call} call @param {Call | undefined} other */
function differingFields(call, other) {
  if (other?.name !== call.name || other.args === call.args) return undefined;
  const theirs = new Set(argumentLines(other));
  return new Set(argumentLines(call).flatMap((line, at) => (line && !theirs.has(line) ? [at] : [])));
}

/** @param {Story} story @param {Story} against */
function comparisonSheet(story, against) {
  const sheet = new Sheet();
  const sides = [story, against].map((each) => ({ ...turnsOf(each), narrator: new Narrator(each, sheet) }));
  /** @param {(side: (typeof sides)[0], at: number) => HTMLElement[]} draw */
  function pair(draw) {
    const cells = sides.map((side, at) => element("div", `side side-${"ab"[at]}`, ...draw(side, at)));
    return cells.some((cell) => cell.firstChild) && element("div", "pair", ...cells);
  }
  /** @type {Child[]} */
  const rows = [pair(({ narrator }) => narrator.findings())];
  let conclusion = "";
  for (const [equal, turns] of alignedTurns(sides[0].turns, sides[1].turns).entries()) {
    const [mine, theirs] = turns.map((turn) => turn?.call);
    const difference = differenceOf(mine, theirs);
    rows.push(pair(({ narrator }, at) => (turns[at]?.before ?? []).map((entry) => narrator.entry(entry))));
    const calls = pair(({ narrator }, at) => {
      const turn = turns[at];
      if (!turn) return [];
      const call = narrator.call(turn.call, differingFields(turn.call, turns[1 - at]?.call));
      return [call, ...turn.inside.map((entry) => narrator.entry(entry))];
    });
    const name = mine ? String(mine.step) : `b${theirs?.step}`;
    let words = difference?.replace(/^only /, "Only ");
    if (difference && !conclusion) {
      const after = equal ? `, after ${count(equal, "equal step")}` : "";
      words = conclusion = `The runs part at step ${(mine ?? theirs)?.step}${after}: ${difference}.`;
    }
    if (difference) sheet.stops.push(name);
    const row = element("div", difference ? "turn parted" : "turn", words && element("p", "difference", words), calls);
    rows.push(sheet.anchor(name, row));
  }
  rows.push(pair(({ narrator, closing }) => closing.map((entry) => narrator.entry(entry))));
  const heads = [story, against].map((each, at) => {
    const link = element("a", "id", each.listed.short);
    link.href = addressOf({ run: each.listed.short, against: null, step: null, find: null });
    return element("p", "", element("strong", "", `${"AB"[at]} `), link, " ", ...verdictTags(each));
  });
  const isCut = sides.some(({ turns, narrator }) => turns.length < narrator.story.listed.steps);
  const same = `The runs take the same steps${isCut ? ", as far as they are shown" : ""}.`;
  const command = showCommand(story.listed.run, against.listed.run);
  sheet.parts = [
    element("div", "pair pair-heads", ...heads),
    element("p", "conclusion", conclusion || same, !storyData.content && " Arguments are compared only with content."),
    isCut && cutNote("Steps that this report leaves out are not compared.", command),
    ...rows,
  ];
  return sheet;
}
