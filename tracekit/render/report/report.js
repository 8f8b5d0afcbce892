"use strict";

const PAGE = 50;
const byId = (id) => document.getElementById(id);
const runs = JSON.parse(byId("run-data").textContent);
const view = { filter: null, shown: PAGE };

// Words. They follow wording.py, so that the page and the terminal agree.

const UNPRINTABLE = /[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]/g;

function visible(text) {
  return text.replace(UNPRINTABLE, (found) => {
    const code = found.charCodeAt(0);
    return code < 256 ? "\\x" + code.toString(16).padStart(2, "0") : "\\u" + code.toString(16);
  });
}

const number = (value) => value.toLocaleString("en-US");
const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
const shortId = (id) => (/^(?!0{6})[0-9a-f]{32}$/.test(id) ? id.slice(0, 12) : id);

function duration(ms) {
  if (ms === null) return "";
  for (const [unit, size, least] of [["d", 864e5, 2], ["h", 36e5, 1], ["min", 6e4, 1], ["s", 1e3, 1]]) {
    if (ms >= size * least) return `${(ms / size).toFixed(1)} ${unit}`;
  }
  return `${ms.toFixed(ms >= 10 || ms === 0 ? 0 : 1)} ms`;
}

// Text from a trace only ever becomes a text node, never markup.
function element(name, className, ...children) {
  const made = document.createElement(name);
  if (className) made.className = className;
  made.append(...children.filter(Boolean).map((child) => (typeof child === "string" ? visible(child) : child)));
  return made;
}

const tag = (word, tone = word) => element("span", `tag ${tone}`, word);

function unpack({ n, s, x, t, d, r, w, a, k, c }) {
  return { step: n, state: s, status: x, at: t, ms: d, retry: r, wave: w, actor: a, tokens: k, data: c };
}

const stepsOf = (run) => (run.timeline ?? []).map(unpack);

// The list of runs.

const FILTERS = {
  state: { fits: (run, name) => run.states?.includes(name), label: (name) => `state ${name}` },
  move: {
    fits: (run, from, to) => run.moves?.some((move) => move[0] === from && move[1] === to),
    label: (from, to) => `move ${from} → ${to}`,
  },
  finding: { fits: (run, kind) => run.kinds?.includes(kind), label: (kind, check) => `finding ${check}` },
  outcome: { fits: (run, outcome) => run.outcome === outcome, label: (outcome) => `outcome ${outcome}` },
};

function matching() {
  const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const [kind, ...values] = view.filter ?? [];
  return runs.filter((run) => {
    run.text ??= [run.run, run.outcome, ...(run.states ?? []), ...(run.checks ?? [])].join(" ").toLowerCase();
    return (!kind || FILTERS[kind].fits(run, ...values)) && words.every((word) => run.text.includes(word));
  });
}

function trail(run) {
  const steps = stepsOf(run).slice(0, 30);
  const joint = (index) => (index === 0 ? "" : steps[index].wave === steps[index - 1].wave ? " | " : " > ");
  return steps.map((step, index) => joint(index) + step.state + (step.status === "error" ? "!" : "")).join("");
}

function runRow(run) {
  const link = element("a", "id", shortId(run.run));
  link.href = "#run=" + encodeURIComponent(run.run);
  return element(
    "tr",
    "",
    element("td", "", link),
    element("td", "", tag(run.outcome)),
    element("td", "", ...(run.checks ?? []).flatMap((check) => [checkTag(run, check), " "])),
    element("td", "number", number(run.steps)),
    element("td", "number", duration(run.ms)),
    element("td", "path", trail(run)),
  );
}

function checkTag(run, check) {
  const example = run.findings.find((finding) => finding.check === check);
  return tag(check, example?.severity ?? "error");
}

function showList() {
  const found = matching();
  const [kind, ...values] = view.filter ?? [];
  byId("run-rows").replaceChildren(...found.slice(0, view.shown).map(runRow));
  byId("count").textContent = `${number(found.length)} of ${count(runs.length, "listed run")}`;
  byId("more").hidden = found.length <= view.shown;
  byId("clear").hidden = !kind;
  if (kind) byId("clear").textContent = visible(`Clear ${FILTERS[kind].label(...values)} ✕`);
}

function setFilter(filter) {
  Object.assign(view, { filter, shown: PAGE });
  for (const each of document.querySelectorAll("[data-filter]")) {
    each.classList.toggle("chosen", each.dataset.filter === JSON.stringify(filter));
  }
  if (filter) byId("search").value = "";
  showList();
  byId("runs").scrollIntoView();
  byId(filter ? "clear" : "search").focus({ preventScroll: true });
}

// One run's timeline.

function findingCard({ severity, check, message, help, place }) {
  return element(
    "div",
    `card finding ${severity}`,
    element("p", "", tag(`${severity}[${check}]`, severity), " ", message),
    element("p", "muted", [help, place].filter(Boolean).join(" · ")),
  );
}

function remark(child) {
  const cell = element("td", "", child);
  cell.colSpan = 4;
  return element("tr", "remark", element("td"), cell);
}

function stepRow(step, length, parallel) {
  const track = element("td", "track");
  if (step.at !== null && length) {
    const bar = track.appendChild(element("span", `bar ${step.status ?? ""}`));
    bar.style.marginLeft = `${(100 * step.at) / length}%`;
    bar.style.width = `${(100 * (step.ms ?? 0)) / length}%`;
  }
  const marks = [step.status && tag(step.status), step.retry && tag("retry"), parallel && tag("parallel")];
  return element(
    "tr",
    "",
    element("td", "number muted", number(step.step)),
    element("td", "", step.state, " ", ...marks, step.actor && element("span", "muted", ` by ${step.actor}`)),
    track,
    element("td", "number", duration(step.ms)),
    element("td", "number muted", step.tokens !== null && count(step.tokens, "token")),
  );
}

function timeline(run) {
  const steps = stepsOf(run);
  const length = Math.max(run.ms ?? 0, ...steps.map((step) => step.at + step.ms));
  const rows = steps.flatMap((step, index) => {
    const skipped = step.step - (steps[index - 1]?.step ?? 0) - 1;
    const parallel = [steps[index - 1], steps[index + 1]].some((other) => other?.wave === step.wave);
    return [
      skipped > 0 && remark(element("p", "note", `… ${count(skipped, "step")} left out; tracekit show has them all`)),
      stepRow(step, length, parallel),
      step.data && remark(element("pre", "", step.data)),
      ...(run.findings ?? []).filter((each) => each.step === step.step).map((each) => remark(findingCard(each))),
    ];
  });
  return element("div", "scroll", element("table", "", element("tbody", "", ...rows)));
}

function runBody(run) {
  const findings = run.findings ?? [];
  const facts = [
    count(run.steps, "step"),
    duration(run.ms),
    run.tokens !== null && count(run.tokens, "token"),
    run.cost !== null && `$${run.cost.toFixed(run.cost >= 1 ? 2 : 4)}`,
    run.start,
  ];
  return [
    element("p", "lead", tag(run.outcome), " ", facts.filter(Boolean).join(" · ")),
    ...findings.filter((each) => !each.step).map(findingCard),
    timeline(run),
    run.found > findings.length && element("p", "note", `And ${count(run.found - findings.length, "more finding")}.`),
  ].filter(Boolean);
}

function followLink() {
  const dialog = byId("run");
  const id = new URLSearchParams(location.hash.slice(1)).get("run");
  if (id === null) return dialog.close();
  const run = runs.find((each) => each.run === id);
  const absent = element("p", "", "This report has no timeline for that run. Try tracekit show --id RUN.");
  byId("run-title").textContent = visible(`Run ${id}`);
  byId("run-body").replaceChildren(...(run ? runBody(run) : [absent]));
  if (!dialog.open) dialog.showModal();
}

// Wiring.

function wirePicture() {
  for (const [id, filter] of Object.entries(JSON.parse(byId("picture-data").textContent))) {
    const group = byId(id);
    if (!group?.matches(".state, .move")) continue;
    const [kind, ...values] = filter;
    group.dataset.filter = JSON.stringify(filter);
    group.setAttribute("role", "button");
    group.setAttribute("tabindex", "0");
    group.setAttribute("aria-label", visible(FILTERS[kind].label(...values)));
    // The line itself is too thin to hit.
    const line = kind === "move" && group.querySelector("path");
    if (line) group.appendChild(line.cloneNode()).classList.add("reach");
  }
  // A wide diagram shrinks to fit only as long as it can be read; after that it scrolls.
  const svg = document.querySelector(".picture svg");
  svg.style.width = `${svg.viewBox.baseVal.width * 1.1}px`;
  svg.style.minWidth = `${svg.viewBox.baseVal.width * 0.7}px`;
}

function choose(event) {
  const chosen = event.target.closest("[data-filter]");
  if (!chosen) return;
  event.preventDefault();
  setFilter(JSON.parse(chosen.dataset.filter));
}

document.addEventListener("click", choose);
document.addEventListener("keydown", (event) => {
  if (event.key === "Enter" || event.key === " ") choose(event);
  if (event.key === "/" && event.target !== byId("search") && !byId("run").open) {
    event.preventDefault();
    byId("search").focus();
  }
});
byId("search").addEventListener("input", () => {
  view.shown = PAGE;
  showList();
});
byId("more").addEventListener("click", () => {
  const first = view.shown;
  view.shown += PAGE * 4;
  showList();
  byId("run-rows").rows[first].querySelector("a").focus();
});
byId("clear").addEventListener("click", () => setFilter(null));
byId("close").addEventListener("click", () => byId("run").close());
byId("run").addEventListener("close", () => {
  // Without this the same link could not be followed twice. The event comes late, so another run may be open by now.
  if (!byId("run").open && location.hash.startsWith("#run=")) history.replaceState(null, "", location.href.split("#")[0]);
});
window.addEventListener("hashchange", followLink);

wirePicture();
showList();
followLink();
