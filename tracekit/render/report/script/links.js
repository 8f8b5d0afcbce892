// Links within the page. Each has a whole address for a new tab, but a click keeps the rest of the view.

/** @param {string | null} id */
function showSection(id) {
  const section = [...document.querySelectorAll("section")].find((each) => each.id === id);
  if (!section) return;
  section.tabIndex = -1;
  section.scrollIntoView();
  if (!view().has("run")) section.focus({ preventScroll: true });
}

/** Lists the runs that pass these filters and no others, and scrolls to them. @param {Changes} filters */
function showRuns(filters) {
  go({ ...without([...FILTER_KEYS, "rows"]), ...filters, section: "runs" });
  showSection("runs");
}

document.addEventListener("click", (event) => {
  const link = event.target instanceof Element && event.target.closest("a");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  if (!link.matches("[data-runs], [data-run], [data-section]")) return;
  event.preventDefault();
  const changes = Object.fromEntries(new URLSearchParams(link.hash.slice(1)));
  if ("runs" in link.dataset) return showRuns(changes);
  go(changes);
  showSection(changes.section);
});

// A pasted link is the only entry of the history with no state. For the others the browser knows where the page was.
onView((now) => {
  if (history.state !== null) return;
  history.replaceState({}, "");
  showSection(now.get("section") ?? (conditionsOf(now).length ? "runs" : null));
});
