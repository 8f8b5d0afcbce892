// A message or a value: labelled lines that fold when they are long, and in which a search marks its matches.

const FOLDED_LINES = 7;
const LINE_WIDTH = 100;
const MOST_MARKS = 500;

/** Line breaks and tabs stay; other control characters are spelled out. @param {string} text */
const readable = (text) => text.replaceAll("\r\n", "\n").replace(/[^\n\t]+/g, visible);

/** About the lines that a text takes. @param {string} text */
const linesIn = (text) => text.split("\n").reduce((sum, line) => sum + Math.ceil(line.length / LINE_WIDTH || 1), 0);

/** @param {string} text @param {number} lines */
function firstLines(text, lines) {
  let kept = "";
  for (const line of text.split("\n", lines)) {
    const room = (lines - (kept ? linesIn(kept) - 1 : 0)) * LINE_WIDTH;
    if (line.length > room) return `${kept}${line.slice(0, room)}…`;
    kept += `${line}\n`;
  }
  return kept.trimEnd();
}

class Passage {
  /**
   * @param {Outline} outline
   * @param {{most?: number, command?: string, differing?: Set<number>}} options `most` lines show while it is folded.
   */
  constructor({ fields, cut }, { most = FOLDED_LINES, command = "", differing = new Set() } = {}) {
    /** @type {Field[]} */
    this.fields = fields.map(([depth, label, text]) => [
      depth,
      visible(label),
      text && readable(text.trimEnd() || text),
    ]);
    this.lines = this.fields.reduce((sum, [, , text]) => sum + linesIn(text ?? ""), 0);
    this.most = this.lines > most + 2 ? most : this.lines;
    this.differing = differing;
    this.opened = differing.size > 0;
    /** @type {RegExp | null} */
    this.sought = null;
    this.note = cut && cutNote(cut, command);
    this.body = element("div", "fields");
    this.toggle = element("button", "link fold");
    this.toggle.addEventListener("click", () => {
      this.opened = !this.opened;
      this.draw();
      this.toggle.scrollIntoView({ block: "nearest" });
    });
    this.element = element("div", "passage", this.body, this.note, this.most < this.lines && this.toggle);
    this.draw();
  }

  /** The number of marks that a search makes. @param {RegExp} sought */
  matches(sought) {
    const texts = this.fields.flatMap(([, label, text]) => [label, text ?? ""]);
    const found = texts.reduce((sum, text) => sum + (text.match(sought)?.length ?? 0), 0);
    return Math.min(found, MOST_MARKS);
  }

  /** Opens it and marks the matches, or with null folds it again. @param {RegExp | null} sought */
  mark(sought) {
    if (sought === this.sought) return;
    this.sought = sought;
    this.opened = sought !== null || this.differing.size > 0;
    this.draw();
  }

  /** Only what shows is built, so a folded result costs nothing. */
  draw() {
    let room = this.opened ? Infinity : this.most;
    let marks = MOST_MARKS;
    /** @param {string} className @param {string} text */
    const marked = (className, text) => {
      const made = element("span", className);
      let from = 0;
      for (const match of this.sought ? text.matchAll(this.sought) : []) {
        if (marks-- <= 0) break;
        made.append(text.slice(from, match.index), element("mark", "", new Text(match[0])));
        from = match.index + match[0].length;
      }
      made.append(text.slice(from));
      return made;
    };
    const rows = [];
    for (const [at, [depth, label, text]] of this.fields.entries()) {
      if (room <= 0) break;
      const lines = linesIn(text ?? "");
      const shown = text !== null && lines > room ? firstLines(text, room) : text;
      const row = element("div", "field", label && marked("label", label), shown !== null && marked("text", shown));
      row.classList.toggle("differs", this.differing.has(at));
      row.classList.toggle("long", lines > 1);
      row.style.setProperty("--depth", String(depth));
      rows.push(row);
      room -= lines;
    }
    this.body.replaceChildren(...rows);
    this.element.classList.toggle("shut", !this.opened && this.most === 1 && this.fields[0][2] === null);
    this.toggle.textContent = this.opened ? "Show less" : `Show ${count(this.lines - this.most, "more line")}`;
    this.toggle.setAttribute("aria-expanded", String(this.opened));
  }
}

/** The search in the passages of one view. */
class PassageSearch {
  /** Later passages open only when their match is the current one, so a search for `e` does not freeze the page. */
  static OPENED_AT_ONCE = 40;

  constructor() {
    /** @type {Passage[]} In the order of the page. */
    this.passages = [];
    /** @type {[Passage, number][]} */
    this.hits = [];
    this.current = 0;
    this.words = "";
    /** @type {RegExp | null} */
    this.sought = null;
  }

  /** @param {string} words */
  find(words) {
    const sought = words ? new RegExp(words.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "gi") : null;
    let opened = 0;
    this.hits = this.passages.flatMap((passage) => {
      const found = sought ? passage.matches(sought) : 0;
      passage.mark(found && opened++ < PassageSearch.OPENED_AT_ONCE ? sought : null);
      return Array.from({ length: found }, (_, nth) => /** @type {[Passage, number]} */ ([passage, nth]));
    });
    Object.assign(this, { words, sought, current: 0 });
  }

  /** Goes on by some matches, and returns the mark of the one that it reaches. @param {number} by */
  move(by) {
    if (!this.hits.length) return null;
    this.hits[this.current][0].body.querySelector(".current")?.classList.remove("current");
    this.current = (this.current + by + this.hits.length) % this.hits.length;
    const [passage, nth] = this.hits[this.current];
    if (!passage.opened) passage.sought = null;
    passage.mark(this.sought);
    const mark = passage.body.querySelectorAll("mark")[nth];
    mark.classList.add("current");
    return mark;
  }

  get place() {
    if (!this.words) return "";
    return this.hits.length ? `${number(this.current + 1)} of ${number(this.hits.length)}` : "No match";
  }
}
