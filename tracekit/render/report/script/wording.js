// Words and numbers. They follow wording.py, so that the page and the terminal agree.

const UNPRINTABLE = /[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]/g;

/** Spells out control characters, line breaks included. @param {string} text */
function visible(text) {
  return text.replace(UNPRINTABLE, (found) => {
    const code = found.charCodeAt(0);
    return code < 256 ? `\\x${code.toString(16).padStart(2, "0")}` : `\\u${code.toString(16)}`;
  });
}

/** @param {number} value */
const number = (value) => value.toLocaleString("en-US");

/** @param {number} value @param {string} noun */
const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

/** @param {number | null} value */
const money = (value) => (value === null ? "" : `$${value.toFixed(value >= 1 ? 2 : 4)}`);

/** @type {[string, number, number][]} */
const UNITS = [
  ["d", 864e5, 2],
  ["h", 36e5, 1],
  ["min", 6e4, 1],
  ["s", 1e3, 1],
];

/** @param {number | null} ms */
function duration(ms) {
  if (ms === null) return "";
  for (const [unit, size, least] of UNITS) {
    if (ms >= size * least) return `${(ms / size).toFixed(1)} ${unit}`;
  }
  return `${ms.toFixed(ms >= 10 || ms === 0 ? 0 : 1)} ms`;
}
