// The list of runs, and its controls.

/**
 * @typedef {object} ListedRun
 * @property {string} run
 * @property {string} short The shortest distinct form of the id.
 * @property {string} outcome How it ended.
 * @property {boolean | null} passed By its score.
 * @property {string | null} task
 * @property {number} steps
 * @property {number | null} ms
 * @property {number | null} tokens
 * @property {number | null} cost
 * @property {string} path Its beginning.
 * @property {number[]} filters Places in `runFilters`.
 * @property {[string, string][]} tags The rule and the tone of each fault.
 * @property {string} [text] What a search looks at.
 */

/**
 * @typedef {object} ListColumn
 * @property {(run: ListedRun) => SortValue} value
 * @property {(run: ListedRun) => Child[]} [cell] By default, the value.
 * @property {boolean} [numeric]
 */

const LIST_PAGE = 50;
const UNKNOWN = { passed: null, task: null, ms: null, tokens: null, cost: null, filters: [], tags: [] };

/** @type {ListedRun[]} */
const allRuns = embedded("run-data").map((/** @type {ListedRun} */ run) => ({
  ...UNKNOWN,
  ...run,
  short: run.short ?? run.run,
}));

/** @param {ListedRun} run */
const errorsOf = (run) => valuesOf(run, "error").map((error) => error.split(PAIR)[1]);

/** @param {ListedRun} run */
function runLink(run) {
  const link = element("a", "id", run.short);
  link.href = `#${new URLSearchParams({ run: run.run })}`;
  link.title = visible(run.run);
  link.dataset.run = "";
  return link;
}

/** The rules that a run broke, and the errors of its steps. @param {ListedRun} run */
function faultsOf(run) {
  const errors = element("p", "muted", errorsOf(run).join("; "));
  errors.title = errors.textContent ?? "";
  return [...run.tags.map(([rule, tone]) => tag(rule, tone)), errors];
}

/** @type {Record<string, ListColumn>} */
const LIST_COLUMNS = {
  run: { value: (run) => run.short, cell: (run) => [runLink(run)] },
  faults: { value: (run) => run.tags.length + errorsOf(run).length || null, cell: faultsOf },
  score: {
    value: (run) => (run.passed === null ? null : Number(run.passed)),
    cell: (run) => [run.passed !== null && (run.passed ? tag("passed", "good") : tag("failed"))],
  },
  ending: {
    value: (run) => ENDINGS[run.outcome],
    cell: ({ outcome }) => [
      outcome === "succeeded" ? element("span", "muted", ENDINGS[outcome]) : tag(ENDINGS[outcome], outcome),
    ],
  },
  steps: { numeric: true, value: (run) => run.steps, cell: (run) => [number(run.steps)] },
  time: { numeric: true, value: (run) => run.ms, cell: (run) => [duration(run.ms)] },
  tokens: { numeric: true, value: (run) => run.tokens, cell: (run) => [run.tokens !== null && number(run.tokens)] },
  cost: { numeric: true, value: (run) => run.cost, cell: (run) => [money(run.cost)] },
  path: { value: (run) => run.path },
};

const listColumns = Object.entries(LIST_COLUMNS).filter(([, { value }]) => allRuns.some((run) => value(run) !== null));

/** The runs that pass the filters, in the shown order. */
function listedRuns() {
  const conditions = conditionsOf(view());
  const order = view().get("sort");
  const found = allRuns.filter((run) => conditions.every(({ fits }) => fits(run)));
  const column = listColumns.find(([name]) => name === sortColumn(order));
  return column ? sortedBy(found, column[1].value, order) : found;
}

/** @param {string} id Whole, short, or anything between, such as the form that the terminal prints. */
function findRun(id) {
  const exact = allRuns.find((run) => run.run === id) ?? allRuns.find((run) => run.short === id);
  if (exact) return exact;
  const near = allRuns.filter((run) => id.includes(run.short) && (run.run.startsWith(id) || run.run.endsWith(id)));
  return near.length === 1 ? near[0] : undefined;
}

/** @param {ListedRun} run */
function runRow(run) {
  const cells = listColumns.map(([name, { value, cell, numeric }]) => {
    const text = `${value(run) ?? ""}`;
    const made = element("td", numeric ? "number" : name, ...(cell?.(run) ?? [text]));
    if (!cell) made.title = visible(text);
    return made;
  });
  return element("tr", "", ...cells);
}

/** @param {number} found @param {Condition[]} conditions */
function countWords(found, conditions) {
  if (!conditions.length && found === listFacts.runs) return count(found, "run");
  const total = conditions.length > 1 ? undefined : conditions.length ? conditions[0].total : listFacts.runs;
  const known = total ?? (allRuns.length === listFacts.runs ? found : undefined);
  const lacking = total === undefined && !listFacts.allFilters;
  const caution = lacking ? "; the rarest states and errors cannot be filtered by" : "";
  if (known === undefined) {
    return `${number(found)} of the ${count(allRuns.length, "listed run")}; others may fit too${caution}`;
  }
  if (known > found) return `${count(known, "run")} in all, of which this page lists ${number(found)}`;
  return `${number(found)} of ${count(listFacts.runs, "run")}${caution}`;
}

/** @param {string} words @param {string[]} keys */
function clearButton(words, keys) {
  const button = element("button", "chip", `${words} ✕`);
  button.setAttribute("aria-label", visible(`Clear ${words}`));
  button.addEventListener("click", () => {
    go({ ...without(keys), rows: null });
    byId("count").focus();
  });
  return button;
}

/** @param {URLSearchParams} now */
function showList(now) {
  const [found, conditions] = [listedRuns(), conditionsOf(now)];
  const shown = Math.max(Number(now.get("rows")) || 0, LIST_PAGE);
  byId("run-rows").replaceChildren(...found.slice(0, shown).map(runRow));
  byId("count").textContent = countWords(found.length, conditions);
  byId("chips").replaceChildren(...conditions.map(({ words, keys }) => clearButton(words, keys)));
  if (conditions.length > 1) byId("chips").append(clearButton("all filters", FILTER_KEYS));
  byId("no-runs").hidden = found.length > 0;
  byId("more").hidden = found.length <= shown;
  byId("more").textContent = `Show more (${number(found.length - shown)} left)`;
}

/** @param {HTMLSelectElement} select */
function fillChoices(select) {
  const own = runFilters.filter(({ key }) => key === select.name);
  const words = (/** @type {string} */ value) =>
    visible((select.name === "outcome" ? ENDINGS[value] : value.replace(PAIR, ": ")).slice(0, 100));
  select.append(
    new Option("any", ""),
    ...own.slice(0, 500).map(({ value, total }) => new Option(`${words(value)} (${number(total)})`, value)),
  );
  return own.length > 0;
}

/** @param {HTMLInputElement | HTMLSelectElement} control */
function wireControl(control) {
  const { name } = control;
  const isSelect = control instanceof HTMLSelectElement;
  const column = name.startsWith("min-") && name.slice(4);
  const usable = isSelect ? fillChoices(control) : !column || listColumns.some(([each]) => each === column);
  /** @type {HTMLElement} */ (control.parentElement).hidden = !usable;
  control.addEventListener(isSelect ? "change" : "input", () => {
    // Typing makes one entry in the history, not one for each letter.
    go({ [name]: control.value || null, rows: null }, { replace: !isSelect && view().has(name) });
  });
  onChange([name], (now) => {
    const value = now.get(name) ?? "";
    if (control.value !== value) control.value = value;
    control.classList.toggle("set", value !== "");
  });
}

for (const [name, { numeric = false }] of listColumns) {
  const head = byId("run-heads").appendChild(element("th", numeric ? "number" : name, name));
  head.scope = "col";
  sortOnClick(head, "sort", name, numeric || name === "faults");
}
for (const control of byId("controls").querySelectorAll("input, select")) {
  wireControl(/** @type {HTMLInputElement | HTMLSelectElement} */ (control));
}
// Opening a run leaves the rows alone, so that the focus can come back to its link.
onChange([...FILTER_KEYS, "sort", "rows"], showList);

byId("more").addEventListener("click", () => {
  const shown = byId("run-rows").children.length;
  go({ rows: shown + LIST_PAGE * 4 }, { replace: true });
  byId("run-rows").children[shown].querySelector("a")?.focus();
});
byId("run-rows").addEventListener("click", ({ target }) => {
  if (!(target instanceof Element) || target.closest("a") || getSelection()?.toString()) return;
  const link = target.closest("tr")?.querySelector("a");
  link?.focus();
  link?.click();
});
document.addEventListener("keydown", (event) => {
  const isTyping = event.target instanceof Element && event.target.matches("input, select");
  if (event.key !== "/" || isTyping || view().has("run")) return;
  event.preventDefault();
  byId("search").focus();
});
