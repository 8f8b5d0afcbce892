// The list of runs.

/**
 * @typedef {object} ListedRun
 * @property {string} run
 * @property {string} short The shortest distinct form of the id.
 * @property {string} outcome How it ended.
 * @property {boolean | null} passed By its score.
 * @property {number} steps
 * @property {number | null} ms
 * @property {number | null} tokens
 * @property {number | null} cost
 * @property {string[] | null} states
 */

/** @type {ListedRun[]} */
const allRuns = embedded("run-data");

/** The runs that pass the filters, in the shown order. */
function listedRuns() {
  const state = view().get("state");
  return allRuns.filter((run) => state === null || run.states?.includes(state));
}

/** @param {string} id Whole or short. */
const findRun = (id) => allRuns.find((run) => run.run === id) ?? allRuns.find((run) => run.short === id);

/** @param {ListedRun} run */
function runRow(run) {
  const link = element("a", "id", run.short);
  link.href = addressOf({ run: run.run });
  const cells = [link, tag(run.outcome), "", number(run.steps), duration(run.ms)];
  return element("tr", "", ...cells.map((cell) => element("td", "", cell)));
}

onView(() => byId("run-rows").replaceChildren(...listedRuns().slice(0, 50).map(runRow)));

/** Lists the runs that pass these filters and no others, and scrolls to them. @param {Changes} filters */
function showRuns(filters) {
  go({ state: null, from: null, to: null, illegal: null, failed: null, ...filters });
  byId("runs").scrollIntoView();
}
