// Builds elements. Text from a trace only ever becomes a text node, never markup.

/** @typedef {Node | string | false | 0 | null | undefined} Child A falsy child is left out. */

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** The value in a script element of JSON. @param {string} id */
const embedded = (id) => JSON.parse(byId(id).textContent ?? "");

/**
 * A string goes through `visible`. To keep its line breaks, pass a `Text` node.
 * @template {keyof HTMLElementTagNameMap} Name
 * @param {Name} name
 * @param {string} className
 * @param {Child[]} children
 */
function element(name, className = "", ...children) {
  const made = document.createElement(name);
  if (className) made.className = className;
  for (const child of children) {
    if (child) made.append(typeof child === "string" ? visible(child) : child);
  }
  return made;
}

/** @param {string} word @param {string} tone */
const tag = (word, tone = word) => element("span", `tag ${tone}`, word);
