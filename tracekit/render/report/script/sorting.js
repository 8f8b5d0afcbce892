// Tables sort by a key of the address, which names a column: `time` rises and `-time` falls.

/** @typedef {string | number | null} SortValue */

const collator = new Intl.Collator("en", { numeric: true });

/** @param {string | null} order */
const sortColumn = (order) => order?.replace(/^-/, "");

/**
 * Unknown values come last, whichever way it goes.
 * @template Item
 * @param {Item[]} items @param {(item: Item) => SortValue} measure @param {string | null} order
 */
function sortedBy(items, measure, order) {
  const sign = order?.startsWith("-") ? -1 : 1;
  const measured = items.map((item) => ({ item, value: measure(item) }));
  measured.sort(({ value: a }, { value: b }) => {
    if (a === null || b === null) return Number(a === null) - Number(b === null);
    return sign * (typeof a === "number" && typeof b === "number" ? a - b : collator.compare(`${a}`, `${b}`));
  });
  return measured.map(({ item }) => item);
}

/**
 * Makes a head a button. Its third click brings back the first order.
 * @param {HTMLElement} head @param {string} key @param {string} column @param {boolean} fallsFirst
 */
function sortOnClick(head, key, column, fallsFirst) {
  const button = element("button", "sorter", head.textContent);
  const turns = fallsFirst ? [`-${column}`, column] : [column, `-${column}`];
  button.addEventListener("click", () => go({ [key]: turns[turns.indexOf(view().get(key) ?? "") + 1] ?? null }));
  head.replaceChildren(button);
  onView((now) => {
    const order = now.get(key);
    if (sortColumn(order) === column) head.setAttribute("aria-sort", order === column ? "ascending" : "descending");
    else head.removeAttribute("aria-sort");
  });
}

/** @param {HTMLTableElement} table @param {string} key */
function makeSortable(table, key) {
  const heads = [...table.rows[0].cells];
  const rows = [...table.tBodies[0].rows];
  for (const head of heads) {
    if (head.dataset.column) sortOnClick(head, key, head.dataset.column, head.matches(".number"));
  }
  onChange([key], (now) => {
    const order = now.get(key);
    const place = heads.findIndex((head) => order !== null && head.dataset.column === sortColumn(order));
    /** @param {HTMLTableRowElement} row */
    const measure = ({ cells }) => {
      const { dataset, textContent } = cells[place];
      return dataset.value ? Number(dataset.value) : textContent?.trim() || null;
    };
    table.tBodies[0].append(...(place < 0 ? rows : sortedBy(rows, measure, order)));
  });
}

for (const table of document.querySelectorAll("table")) {
  if (table.dataset.sort) makeSortable(table, table.dataset.sort);
}
