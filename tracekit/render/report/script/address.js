// The whole view is the query in the address's hash, so Back, Forward, reload and links need nothing else.

/** @typedef {Record<string, string | number | null>} Changes Null removes a key. */

/** @type {((now: URLSearchParams) => void)[]} */
const viewListeners = [];

const view = () => new URLSearchParams(location.hash.slice(1));

/** The link to the present view with some keys changed. @param {Changes} changes */
function addressOf(changes) {
  const next = view();
  for (const [key, value] of Object.entries(changes)) {
    if (value === null) next.delete(key);
    else next.set(key, String(value));
  }
  return `#${next}`;
}

/** Listeners have run when this returns. `replace` adds no entry to the history. @param {Changes} changes */
function go(changes, { replace = false } = {}) {
  const address = addressOf(changes);
  if (address === addressOf({})) return;
  if (replace) history.replaceState(history.state, "", address);
  else history.pushState({}, "", address);
  showView();
}

/** The listener is called once the page has loaded, and after each change. @param {(now: URLSearchParams) => void} listener */
function onView(listener) {
  viewListeners.push(listener);
}

/** Like `onView`, but only when these keys change. @param {string[]} keys @param {(now: URLSearchParams) => void} listener */
function onChange(keys, listener) {
  let before = "";
  onView((now) => {
    const values = JSON.stringify(keys.map((key) => now.get(key)));
    if (values === before) return;
    before = values;
    listener(now);
  });
}

/** @param {string[]} keys @returns {Changes} */
const without = (keys) => Object.fromEntries(keys.map((key) => [key, null]));

function showView() {
  for (const listener of viewListeners) listener(view());
}

window.addEventListener("hashchange", showView);
document.addEventListener("DOMContentLoaded", showView);
