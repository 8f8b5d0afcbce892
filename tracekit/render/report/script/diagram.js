// The diagram of all runs, whose marks filter the list, and the same diagram with one run's path lit.

/**
 * @typedef {object} DiagramMark A state or a move that some run took.
 * @property {string} about
 * @property {Record<string, string>} filters
 * @property {[string, Record<string, string>][]} faults A line of its label, and the filters behind that line.
 *
 * @typedef {object} DiagramLevel
 * @property {string} key
 * @property {string} label
 * @property {string} note What it draws, and what it leaves out.
 * @property {string} svg
 * @property {Record<string, DiagramMark>} marks By the id in the SVG.
 */

/** @type {{levels: DiagramLevel[], start: string}} */
const diagramData = embedded("picture-data");
const SVG_NAMESPACE = "http://www.w3.org/2000/svg";

/** A new copy of a level. It has no ids, so a page can hold several. @param {DiagramLevel} level */
function drawLevel(level) {
  const svg = /** @type {SVGSVGElement} */ (
    document.adoptNode(new DOMParser().parseFromString(level.svg, "image/svg+xml").documentElement.cloneNode(true))
  );
  /** @type {[Element, DiagramMark][]} */
  const marks = [];
  for (const group of svg.querySelectorAll("[id]")) {
    if (Object.hasOwn(level.marks, group.id)) marks.push([group, level.marks[group.id]]);
    group.removeAttribute("id");
  }
  const { width, height } = svg.viewBox.baseVal;
  svg.style.setProperty("--width", String(width));
  svg.style.setProperty("--height", String(height));
  return { svg, marks };
}

/** @param {string} about @param {Record<string, string>} filters @param {Element[]} parts */
function markLink(about, filters, parts) {
  const link = document.createElementNS(SVG_NAMESPACE, "a");
  const tip = document.createElementNS(SVG_NAMESPACE, "title");
  tip.textContent = visible(about);
  // People who steer by voice say the words that they see.
  const seen = parts.filter((part) => part.matches("text")).map((part) => part.textContent?.trim());
  const place = filters.state !== undefined && Object.keys(filters).length === 1 ? [] : [`at ${markName(filters)}`];
  link.setAttribute("aria-label", visible([...seen, ...place].join(" ")));
  link.setAttribute("href", `#${new URLSearchParams(filters)}`);
  link.append(tip, ...parts.flatMap((part) => [part, " "]));
  link.addEventListener("click", (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    event.stopPropagation();
    showRuns(filters);
  });
  return link;
}

/** @param {Element} group @param {DiagramMark} mark */
function linkMark(group, mark) {
  // The line itself is too thin to hit.
  const line = group.matches(".move") && group.querySelector("path");
  if (line) group.appendChild(/** @type {Element} */ (line.cloneNode())).classList.add("reach");
  // The faults are the last lines of a label.
  const lines = [...group.querySelectorAll("text")];
  const faults = mark.faults.map(([words, filters], index) => {
    const link = markLink(`${words}, at ${mark.about}`, filters, [lines[lines.length - mark.faults.length + index]]);
    link.classList.add("fault");
    return link;
  });
  group.append(markLink(mark.about, mark.filters, [...group.children]), ...faults);
}

/** @param {DiagramLevel} level */
function showLevel(level) {
  const { svg, marks } = drawLevel(level);
  for (const [group, mark] of marks) linkMark(group, mark);
  // Later parts are on top, so no line can cover a fault's label or a state.
  for (const selector of [".move:not(.rare)", ".move:has(.fault)", ".state"]) {
    for (const group of svg.querySelectorAll(selector)) group.parentNode?.append(group);
  }
  svg.setAttribute("role", "group");
  svg.setAttribute("aria-label", "States and moves");
  byId("diagram-picture").replaceChildren(zoomFrame(new Viewport(svg)));
  byId("diagram-picture").dataset.level = level.key;
  byId("diagram-note").textContent = level.note;
}

const levelButtons = diagramData.levels.map(({ key, label }) => {
  const button = element("button", "", label);
  button.value = key;
  button.addEventListener("click", () => go({ detail: key === diagramData.start ? null : key }));
  return button;
});
if (levelButtons.length > 1) byId("diagram-levels").append(element("span", "muted", "Detail"), ...levelButtons);

byId("diagram-picture").addEventListener("keydown", (event) => {
  if (event.key === "Escape") byId("diagram-help").focus();
});

onView((now) => {
  const named = (/** @type {string | null} */ key) => diagramData.levels.find((each) => each.key === key);
  const level = named(now.get("detail")) ?? named(diagramData.start) ?? diagramData.levels[0];
  if (byId("diagram-picture").dataset.level !== level.key) showLevel(level);
  for (const button of levelButtons) button.ariaPressed = String(button.value === level.key);
  for (const link of byId("diagram-picture").querySelectorAll("a")) {
    const filters = [...new URLSearchParams(link.getAttribute("href")?.slice(1))];
    link.classList.toggle(
      "chosen",
      filters.every(([key, value]) => now.get(key) === value),
    );
  }
});

/** A state's name, or a move in words. @param {Record<string, string>} filters */
const markName = ({ state, from, to }) => state ?? `${from || "start"} → ${to || "end"}`;

/** The captions count all runs, so beside one run the name takes their room. @param {SVGGElement} state */
function showNameOnly(state) {
  const { x, y, width, height } = state.getBBox();
  const [first, ...others] = state.querySelectorAll("text");
  if (!first) return;
  const isName = (/** @type {Element} */ line) => line.getAttribute("font-size") === first.getAttribute("font-size");
  const lines = [first, ...others.filter(isName)];
  for (const caption of others) if (!lines.includes(caption)) caption.remove();
  const longest = Math.max(...lines.map((line) => line.getComputedTextLength()));
  const fitting = (Number(first.getAttribute("font-size")) * width) / (longest || 1);
  const size = Math.min(fitting * 0.95, height / lines.length / 1.2, 22);
  lines.forEach((line, index) => {
    line.setAttribute("x", String(x + width / 2));
    line.setAttribute("y", String(y + height / 2 + (index - lines.length / 2 + 0.8) * size * 1.1));
    line.setAttribute("text-anchor", "middle");
    line.style.fontSize = `${size}px`;
  });
}

/**
 * The diagram with a run's path lit, at the simplest level that has all of it.
 * @param {ListedRun} run
 */
function runDiagram(run) {
  const states = statesOf(run);
  // Only a run that succeeded has an arrow to the end.
  const made = movesOf(run).filter(([, to]) => to || run.outcome === "succeeded");
  const moves = made.map(([from, to]) => markName({ from, to }));
  /** @param {DiagramLevel} level @param {string[]} names */
  function lacking(level, names) {
    const drawn = new Set(Object.values(level.marks).map((mark) => markName(mark.filters)));
    return names.filter((name) => !drawn.has(name));
  }
  const { levels } = diagramData;
  const path = [...states, ...moves];
  const level = levels.find((each) => !lacking(each, path).length) ?? levels[levels.length - 1];
  const { svg, marks } = drawLevel(level);
  for (const [group, mark] of marks) group.classList.toggle("lit", path.includes(markName(mark.filters)));
  svg.setAttribute("role", "img");
  svg.setAttribute("aria-label", "This run's path on the diagram of all runs");
  const absent = lacking(level, path);
  const more = absent.length > 8 ? ` and ${number(absent.length - 8)} more` : "";
  const note = absent.length > 0 && element("p", "note", `Not drawn: ${absent.slice(0, 8).join(", ")}${more}.`);
  const viewport = new Viewport(svg);
  // The path has no size until the picture is on the page.
  const sized = new ResizeObserver(() => {
    if (!svg.getBoundingClientRect().width) return;
    sized.disconnect();
    for (const state of svg.querySelectorAll(".state")) showNameOnly(/** @type {SVGGElement} */ (state));
    viewport.fitTo([...svg.querySelectorAll(".lit")]);
  });
  const frame = zoomFrame(viewport);
  sized.observe(frame);
  return element("div", "run-diagram", frame, note);
}
