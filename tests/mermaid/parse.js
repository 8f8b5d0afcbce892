// Reads a JSON list of diagrams, and prints how many arrows Mermaid finds in each. A syntax error ends it.
import { readFileSync } from "node:fs";
import { JSDOM } from "jsdom";

globalThis.window = new JSDOM("").window;
globalThis.document = window.document;
const { default: mermaid } = await import("mermaid");

const arrows = (statements) =>
  statements.reduce((sum, each) => sum + (each.stmt === "relation") + arrows(each.doc ?? []), 0);
const counts = [];
for (const text of JSON.parse(readFileSync(0, "utf8"))) {
  await mermaid.parse(text);
  counts.push(arrows((await mermaid.mermaidAPI.getDiagramFromText(text)).db.rootDoc));
}
console.log(JSON.stringify(counts));
