// Which runs the address asks for. filters.py has worked out the runs behind each filter.

/** @typedef {{key: string, value: string, total: number}} RunFilter `total` counts the runs of the whole input. */

/**
 * @typedef {object} Condition One thing that the address asks of a run.
 * @property {string[]} keys Its keys in the address.
 * @property {string} words
 * @property {(run: ListedRun) => boolean} fits
 * @property {number} [total] How many runs of the whole input fit, if that is known.
 */

/** @type {RunFilter[]} */
const runFilters = embedded("filter-data");
const filterPlaces = new Map(runFilters.map(({ key, value }, place) => [`${key}=${value}`, place]));

/** @type {{runs: number, allFilters: boolean, finding: string[], path: string[], gate: string[]}} */
const listFacts = embedded("list-data");

const PAIR = "\x1f";

/** @type {Record<string, string>} */
const ENDINGS = { succeeded: "normally", failed: "on a failure", unfinished: "unfinished", paused: "paused" };

/** @type {Record<string, string>} */
const RULE_RESULTS = {
  broke: "broke a rule",
  unjudged: "could not be judged",
  accepted: "only accepted errors",
  warned: "only warnings",
  kept: "no finding",
};

/** The filters that are one key of the address, and their words. @type {Record<string, (value: string) => string>} */
const PLAIN_FILTERS = {
  rules: (value) => RULE_RESULTS[value] ?? value,
  rule: (value) => `rule ${value}`,
  finding: (value) => listFacts.finding[Number(value)] ?? `finding ${value}`,
  gate: (value) => `gate ${listFacts.gate[Number(value)] ?? value}`,
  score: (value) => `score: ${value}`,
  outcome: (value) => `ending: ${ENDINGS[value] ?? value}`,
  error: (value) => `error in ${value.replace(PAIR, ": ")}`,
  failure: (value) => `last good ${value.replace(PAIR, ", first failing ")}`,
  path: (value) => `path ${listFacts.path[Number(value)] ?? value}`,
  feature: (value) => value,
  group: (value) => `group ${value}`,
};

/** These narrow a state or a move, or else ask for any such step. */
const STEP_FLAGS = { failed: "failed", illegal: "at fault", retried: "retried" };

/** @type {Record<string, (value: string) => Omit<Condition, "keys">>} */
const VALUE_FILTERS = {
  task: (task) => ({ words: `task ${task}`, fits: (run) => run.task === task }),
  "min-time": (least) => ({
    words: `at least ${least} s`,
    fits: (run) => run.ms !== null && run.ms / 1000 >= Number(least),
  }),
  "min-cost": (least) => ({
    words: `at least $${least}`,
    fits: (run) => run.cost !== null && run.cost >= Number(least),
  }),
  search: (text) => {
    const words = text.toLowerCase().split(/\s+/);
    return { words: `“${text}”`, fits: (run) => words.every((word) => searchText(run).includes(word)) };
  },
};

const FILTER_KEYS = ["state", "from", "to", ...[STEP_FLAGS, PLAIN_FILTERS, VALUE_FILTERS].flatMap(Object.keys)];

/** The values of a run's filters that have one of these keys. @param {ListedRun} run @param {string[]} keys */
const valuesOf = (run, ...keys) =>
  run.filters.flatMap((place) => (keys.includes(runFilters[place].key) ? runFilters[place].value : []));

/** @param {ListedRun} run */
const statesOf = (run) => valuesOf(run, "state");

/** Each as from and to, where an empty name is the start or the end. @param {ListedRun} run */
const movesOf = (run) => valuesOf(run, "move").map((move) => move.split(PAIR));

/** @param {ListedRun} run */
function searchText(run) {
  run.text ??= [run.run, run.task, run.outcome, ...valuesOf(run, "state", "rule", "error")].join(" ").toLowerCase();
  return run.text;
}

/** @param {string} key @param {string} value @param {string[]} keys @param {string} words @returns {Condition} */
function membership(key, value, keys, words) {
  const place = filterPlaces.get(`${key}=${value}`) ?? -1;
  const total = runFilters[place]?.total ?? (listFacts.allFilters ? 0 : undefined);
  return { keys, words, total, fits: (run) => run.filters.includes(place) };
}

/** @param {URLSearchParams} now */
function stepConditions(now) {
  const flags = Object.entries(STEP_FLAGS).filter(([flag]) => now.get(flag) === "1");
  const [state, from, to] = ["state", "from", "to"].map((key) => now.get(key));
  const places = [];
  const [rule, outcome] = [now.get("rule"), now.get("outcome")];
  if (!flags.length && state !== null && rule !== null && from === null && to === null) {
    return [membership("state rule", state + PAIR + rule, ["state", "rule"], `rule ${rule}, at ${state}`)];
  }
  if (!flags.length && state === null && from && !to && outcome !== null) {
    const words = `ending: ${ENDINGS[outcome] ?? outcome}, at ${from}`;
    return [membership("move outcome", from + PAIR + outcome, ["from", "to", "outcome"], words)];
  }
  if (state !== null) places.push({ key: "state", value: state, keys: ["state"], words: `state ${state}` });
  if (from !== null || to !== null) {
    const words = `move ${from || "(start)"} → ${to || "(end)"}`;
    places.push({ key: "move", value: (from ?? "") + PAIR + (to ?? ""), keys: ["from", "to"], words });
  }
  if (!places.length) return flags.map(([flag, said]) => membership(flag, "", [flag], `any step ${said}`));
  return places.flatMap(({ key, value, keys, words }) =>
    flags.length
      ? flags.map(([flag, said]) => membership(`${key} ${flag}`, value, [...keys, flag], `${words}, ${said}`))
      : membership(key, value, keys, words),
  );
}

/** @param {URLSearchParams} now */
function conditionsOf(now) {
  const conditions = stepConditions(now);
  for (const [key, value] of now) {
    if (conditions.some(({ keys }) => keys.includes(key))) continue;
    if (Object.hasOwn(PLAIN_FILTERS, key)) conditions.push(membership(key, value, [key], PLAIN_FILTERS[key](value)));
    if (Object.hasOwn(VALUE_FILTERS, key)) conditions.push({ keys: [key], ...VALUE_FILTERS[key](value) });
  }
  return conditions;
}
