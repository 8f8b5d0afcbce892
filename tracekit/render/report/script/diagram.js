// The diagram. A click on a part of it filters the list.

for (const [id, [kind, ...names]] of Object.entries(embedded("picture-data"))) {
  const filter = kind === "state" ? { state: names[0] } : { from: names[0], to: names[1] };
  document.getElementById(id)?.addEventListener("click", () => showRuns(filter));
}
