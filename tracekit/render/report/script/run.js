// The view of one run, or of two. It follows the keys `run`, `against`, `step` and `find` of the address.

const runDialog = /** @type {HTMLDialogElement} */ (byId("run"));
const runFind = /** @type {HTMLInputElement} */ (byId("run-find"));
const runAgainst = /** @type {HTMLInputElement} */ (byId("run-against"));
const wideScreen = matchMedia("(min-width: 900px)");
const NO_RUN = { run: null, against: null, step: null, find: null };

/** What the dialog shows now. @type {{ids: string, story?: Story, sheet: Sheet, noun: string, step?: string} | null} */
let openRun = null;
/** @type {Element | null} */
let runOpener = null;

/** Its ending, its findings and its score are three things. @param {Story} story */
function verdictTags({ listed, score, findings, found }) {
  const tones = findings.map(findingTone);
  const tone = ["error", "warning"].find((each) => tones.includes(each)) ?? "unfinished";
  const grade = `score ${Number(score?.toPrecision(6))}: ${listed.passed ? "passed" : "failed"}`;
  const ending = { succeeded: "ended normally", failed: "ended on a failure" }[listed.outcome] ?? listed.outcome;
  return [
    tag(ending, listed.outcome === "succeeded" ? "unfinished" : listed.outcome),
    found > 0 && tag(count(found, "finding"), tone),
    score !== undefined && tag(grade, listed.passed ? "good" : "error"),
  ];
}

/** @param {Story} story */
function runFacts(story) {
  const { steps, ms, tokens, cost } = story.listed;
  const task = story.listed.task !== null && `task ${story.listed.task}`;
  const facts = [task, count(steps, "step"), duration(ms), tokens && count(tokens, "token"), money(cost), story.start];
  return element("span", "", ...verdictTags(story), " ", facts.filter(Boolean).join(" · "));
}

/** @param {string} id */
function absentSheet(id) {
  const sheet = new Sheet();
  sheet.parts = [cutNote(`This report does not list a run with the id ${id}.`, showCommand(id))];
  return sheet;
}

/** @param {string} id @param {string | null} againstId */
function drawRun(id, againstId) {
  const [story, against] = [id, againstId].map((each) => {
    const listed = each === null ? undefined : findRun(each);
    return listed && storyOf(listed);
  });
  let sheet = absentSheet(story ? (againstId ?? "") : id);
  if (story && against) sheet = comparisonSheet(story, against);
  else if (story && againstId === null) sheet = storySheet(story);
  const noun = against ? "difference" : "finding";

  byId("run-title").textContent = visible(`Run ${story?.listed.short ?? id}`);
  byId("run-title").title = visible(story?.listed.run ?? id);
  byId("run-facts").replaceChildren(story ? runFacts(story) : "");
  byId("run-body").replaceChildren(element("div", against ? "sheet compared" : "sheet", ...sheet.parts));
  byId("stop-noun").textContent = noun;
  byId("run-tools").hidden = !story;
  byId("run-side").hidden = !story?.listed.steps || againstId !== null;
  const listed = listedRuns();
  const place = story ? listed.indexOf(story.listed) : -1;
  byId("run-place").textContent = place < 0 ? "" : `${number(place + 1)} of ${number(listed.length)}`;
  byId("run-previous").ariaDisabled = String(place <= 0);
  byId("run-next").ariaDisabled = String(place === listed.length - 1);
  if (story) drawChoices(story, againstId);
  if (story && againstId === null) {
    byId("run-bars").replaceChildren(...timelineRows(story));
    byId("run-picture").replaceChildren(runDiagram(story.listed));
  }
  return { story, sheet, noun };
}

/** The runs to compare with. @param {Story} story @param {string | null} againstId */
function drawChoices(story, againstId) {
  const trials = otherTrials(story);
  const others = [...new Set([...trials, ...listedRuns(), ...allRuns])].filter((run) => run !== story.listed);
  /** @param {ListedRun} run */
  const about = (run) => [trials.includes(run) && "same task", run.passed && "passed", count(run.steps, "step")];
  const options = others.slice(0, 200).map((run) => new Option(about(run).filter(Boolean).join(", "), run.short));
  byId("run-others").replaceChildren(...options);
  byId("run-closest").hidden = againstId !== null || !trials.some((run) => run.passed);
  byId("run-alone").hidden = againstId === null;
  runAgainst.hidden = !others.length;
  runAgainst.value = againstId ?? "";
  runAgainst.setCustomValidity("");
}

/** Marks the step and scrolls to it, with what was said just before it still in sight. */
function showStep(/** @type {Sheet} */ sheet, /** @type {string} */ step, /** @type {string} */ noun) {
  const target = sheet.anchors.get(step);
  for (const [name, anchor] of sheet.anchors) anchor.classList.toggle("current", name === step);
  const rows = [...byId("run-bars").querySelectorAll("button")];
  const row = rows.find((each) => each.value === step);
  for (const each of rows) {
    each.ariaCurrent = each === row ? "step" : null;
    each.tabIndex = each === (row ?? rows[0]) ? 0 : -1;
  }
  if (wideScreen.matches) row?.scrollIntoView({ block: "nearest" });
  if (target) target.scrollIntoView();
  else for (const pane of ["run-body", "run-panes"]) byId(pane).scrollTop = 0;
  const [nth, stops] = [sheet.stops.indexOf(step), sheet.stops.length];
  const place = nth < 0 ? count(stops, noun) : `${noun[0].toUpperCase()}${noun.slice(1)} ${nth + 1} of ${stops}`;
  byId("stop-place").textContent = stops ? place : `No ${noun}`;
  for (const id of ["stop-previous", "stop-next"]) byId(id).hidden = !stops;
}

/** @param {number} by */
function showMatch(by) {
  openRun?.sheet.search.move(by)?.scrollIntoView({ block: "center" });
  byId("run-hits").textContent = openRun?.sheet.search.place ?? "";
}

/** Focus goes to the run's row, which need not be the row that was opened, or else to where it was. */
function closeRun() {
  const last = openRun?.story?.listed;
  openRun = null;
  runDialog.close();
  const links = [...byId("run-rows").querySelectorAll("a")];
  const row = links.find((link) => findRun(new URLSearchParams(link.hash.slice(1)).get("run") ?? "") === last);
  const isElsewhere = runOpener?.isConnected && runOpener !== document.body && !runOpener.closest("#run-rows");
  if (last && !isElsewhere) row?.focus();
}

onView((now) => {
  const id = now.get("run");
  if (id === null) return openRun && closeRun();
  const ids = JSON.stringify([id, now.get("against")]);
  const isNew = ids !== openRun?.ids;
  if (!runDialog.open) {
    runOpener = document.activeElement;
    for (const side of byId("run-side").querySelectorAll("details")) side.open = wideScreen.matches;
    runDialog.showModal();
  }
  const keepsFocus = openRun && document.activeElement?.matches("#run-previous, #run-next");
  if (isNew || !openRun) openRun = { ids, ...drawRun(id, now.get("against")) };
  const { sheet, noun } = openRun;
  const [step, words] = [now.get("step") ?? sheet.stops[0] ?? "", now.get("find") ?? ""];
  const isNewSearch = isNew || words !== sheet.search.words;
  if (isNewSearch) sheet.search.find(words);
  if (step !== openRun.step) showStep(sheet, step, noun);
  if (isNewSearch) showMatch(0);
  openRun.step = step;
  if (runFind.value !== words) runFind.value = words;
  if (isNew && !keepsFocus) (sheet.anchors.get(step) ?? byId("run-body")).focus({ preventScroll: true });
});

/** Goes to the next or previous finding or difference, and from the last to the first. @param {1 | -1} by */
function goToStop(by) {
  if (!openRun?.sheet.stops.length) return;
  const { anchors, stops } = openRun.sheet;
  const order = [...anchors.keys()];
  const here = order.indexOf(openRun.step ?? "");
  const ahead = by > 0 ? stops : stops.toReversed();
  const step = ahead.find((stop) => (order.indexOf(stop) - here) * by > 0) ?? ahead[0];
  go({ step }, { replace: true });
  anchors.get(step)?.scrollIntoView();
  if (!document.activeElement?.closest("#run-stops")) anchors.get(step)?.focus({ preventScroll: true });
}

/** @param {1 | -1} by */
function goToRun(by) {
  const listed = listedRuns();
  const next = listed[(openRun?.story ? listed.indexOf(openRun.story.listed) : -1) + by];
  if (next) go({ ...NO_RUN, run: next.short });
}

/** @type {Record<string, () => void>} */
const RUN_KEYS = {
  n: () => goToStop(1),
  p: () => goToStop(-1),
  j: () => goToRun(1),
  k: () => goToRun(-1),
  "/": () => runFind.select(),
};
/** @type {Record<string, () => void>} */
const RUN_BUTTONS = {
  "stop-next": RUN_KEYS.n,
  "stop-previous": RUN_KEYS.p,
  "run-next": RUN_KEYS.j,
  "run-previous": RUN_KEYS.k,
  "run-closest": () => openRun?.story && go({ against: closestPassed(openRun.story).short, step: null }),
  "run-alone": () => go({ against: null, step: null }),
  close: () => go(NO_RUN),
};

for (const [id, act] of Object.entries(RUN_BUTTONS)) byId(id).addEventListener("click", act);
document.addEventListener("keydown", (event) => {
  const isTyping = event.target instanceof HTMLInputElement;
  if (!openRun || isTyping || event.ctrlKey || event.metaKey || event.altKey || !(event.key in RUN_KEYS)) return;
  event.preventDefault();
  RUN_KEYS[event.key]();
});
runDialog.addEventListener("cancel", () => go(NO_RUN));
// A browser may close the dialog without `cancel`. This event comes late, so another run may be open by now.
runDialog.addEventListener("close", () => runDialog.open || go(NO_RUN));
runFind.addEventListener("input", () => go({ find: runFind.value || null }, { replace: true }));
runFind.addEventListener("keydown", (event) => {
  if (event.key === "Enter") showMatch(event.shiftKey ? -1 : 1);
});
runAgainst.addEventListener("change", () => {
  const other = findRun(runAgainst.value.trim());
  runAgainst.setCustomValidity(other || !runAgainst.value ? "" : "This report lists no run with that id.");
  if (runAgainst.reportValidity()) go({ against: other?.short ?? null, step: null });
});
runAgainst.addEventListener("input", () => runAgainst.setCustomValidity(""));
byId("run-bars").addEventListener("click", (event) => {
  const row = /** @type {Element} */ (event.target).closest("button");
  if (!row) return;
  go({ step: row.value }, { replace: true });
  openRun?.sheet.anchors.get(row.value)?.scrollIntoView();
});
// The timeline is one stop for Tab, however long it is. The arrow keys move in it.
byId("run-bars").addEventListener("keydown", (event) => {
  const rows = [...byId("run-bars").querySelectorAll("button")];
  const here = rows.indexOf(/** @type {HTMLButtonElement} */ (event.target));
  const next = rows[{ ArrowDown: here + 1, ArrowUp: here - 1, Home: 0, End: rows.length - 1 }[event.key] ?? -1];
  if (!next) return;
  event.preventDefault();
  if (wideScreen.matches) next.click();
  next.focus();
});
