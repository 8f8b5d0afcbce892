// The view of one run.

const timelines = new Map(embedded("timeline-data").map((run) => [run.run, run]));

function unpack({ n, s, x, t, d, r, w, a, k, c }) {
  return { step: n, state: s, status: x, at: t, ms: d, retry: r, wave: w, actor: a, tokens: k, data: c };
}

const stepsOf = (run) => (run.timeline ?? []).map(unpack);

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

onView((now) => {
  const dialog = byId("run");
  const id = now.get("run");
  if (id === null) return dialog.close();
  const run = timelines.get(findRun(id)?.run);
  const absent = element("p", "", "This report has no timeline for that run. Try tracekit show --id RUN.");
  byId("run-title").textContent = visible(`Run ${id}`);
  byId("run-body").replaceChildren(...(run ? runBody(run) : [absent]));
  if (!dialog.open) dialog.showModal();
});
byId("close").addEventListener("click", () => byId("run").close());
byId("run").addEventListener("close", () => byId("run").open || go({ run: null }));
