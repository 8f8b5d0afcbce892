// Zoom and pan for a picture, by mouse, touch, keys and buttons.

const ZOOM_STEP = 1.4;
const DRAG_PIXELS = 4;
const PAN_PIXELS = 80;
const FIT_MARGIN = 40;

/** @typedef {{x: number, y: number}} Point */

/** The part of an SVG that is shown. Points and distances are the screen's. */
class Viewport {
  /** @param {SVGSVGElement} svg */
  constructor(svg) {
    const { width, height } = svg.viewBox.baseVal;
    this.svg = svg;
    this.whole = new DOMRect(0, 0, width, height);
    this.shown = this.whole;
    /** What `fit` shows. */
    this.fitted = this.whole;
  }

  /** @param {DOMRect} part */
  show(part) {
    const { whole } = this;
    // The middle stays on the picture, so it cannot be lost.
    const x = Math.min(Math.max(part.x, -part.width / 2), whole.width - part.width / 2);
    const y = Math.min(Math.max(part.y, -part.height / 2), whole.height - part.height / 2);
    this.shown = new DOMRect(x, y, part.width, part.height);
    this.svg.setAttribute("viewBox", `${x} ${y} ${part.width} ${part.height}`);
    this.svg.classList.toggle("zoomed", part.width < this.fitted.width);
  }

  fit() {
    this.show(this.fitted);
  }

  /** From now on `fit` shows these parts, at no more than their own size. @param {Element[]} parts */
  fitTo(parts) {
    if (!parts.length) return;
    const corners = parts
      .map((part) => part.getBoundingClientRect())
      .flatMap((box) => [this.inPicture(box), this.inPicture({ x: box.right, y: box.bottom })]);
    const [xs, ys] = [corners.map(({ x }) => x), corners.map(({ y }) => y)];
    const [left, right, top, bottom] = [Math.min(...xs), Math.max(...xs), Math.min(...ys), Math.max(...ys)];
    const width = Math.max(right - left + FIT_MARGIN, this.svg.getBoundingClientRect().width);
    const height = bottom - top + FIT_MARGIN;
    this.fitted = new DOMRect((left + right - width) / 2, (top + bottom - height) / 2, width, height);
    this.fit();
  }

  /** @param {Point} point */
  inPicture({ x, y }) {
    return new DOMPoint(x, y).matrixTransform(this.svg.getScreenCTM()?.inverse());
  }

  scale() {
    return this.svg.getScreenCTM()?.a ?? 1;
  }

  /** @param {number} factor @param {Point} around */
  zoom(factor, around = middleOf(this.svg)) {
    const by = Math.min(factor, Math.max(1, 4 / this.scale()));
    const { x, y, width, height } = this.shown;
    const still = this.inPicture(around);
    if (width / by >= this.whole.width * 0.999 && height / by >= this.whole.height * 0.999) this.show(this.whole);
    else this.show(new DOMRect(still.x - (still.x - x) / by, still.y - (still.y - y) / by, width / by, height / by));
  }

  /** @param {number} right @param {number} down */
  pan(right, down) {
    const { x, y, width, height } = this.shown;
    if (width === this.whole.width && height === this.whole.height) return;
    this.show(new DOMRect(x - right / this.scale(), y - down / this.scale(), width, height));
  }

  /** Pans to a part, if it is out of sight. @param {Element} part */
  reveal(part) {
    const box = this.svg.getBoundingClientRect();
    const [at, middle] = [middleOf(part), middleOf(this.svg)];
    const inSight = at.x > box.left && at.x < box.right && at.y > box.top && at.y < box.bottom;
    if (!inSight) this.pan(middle.x - at.x, middle.y - at.y);
  }
}

/** @param {Element} part @returns {Point} */
function middleOf(part) {
  const { x, y, width, height } = part.getBoundingClientRect();
  return { x: x + width / 2, y: y + height / 2 };
}

/** One pointer drags, and two pinch. @param {Viewport} viewport */
function followPointers(viewport) {
  const { svg } = viewport;
  /** @type {Map<number, Point>} */
  const pointers = new Map();
  let dragged = false;
  svg.addEventListener("pointerdown", (event) => {
    if (event.isPrimary) pointers.clear();
    if (event.button === 0) pointers.set(event.pointerId, { x: event.x, y: event.y });
    dragged = pointers.size > 1;
  });
  svg.addEventListener("pointermove", (event) => {
    const last = pointers.get(event.pointerId);
    if (!last || !event.buttons) return;
    const now = { x: event.x, y: event.y };
    dragged ||= Math.hypot(now.x - last.x, now.y - last.y) > DRAG_PIXELS;
    if (!dragged) return;
    svg.setPointerCapture(event.pointerId);
    const other = [...pointers.values()].find((each) => each !== last);
    const apart = (/** @type {Point} */ one, /** @type {Point} */ two) => Math.hypot(one.x - two.x, one.y - two.y) || 1;
    if (other) viewport.zoom(apart(now, other) / apart(last, other), other);
    else viewport.pan(now.x - last.x, now.y - last.y);
    pointers.set(event.pointerId, now);
  });
  svg.addEventListener("lostpointercapture", (event) => event.target === svg && pointers.delete(event.pointerId));
  // A browser would drag a link away as an object.
  svg.addEventListener("dragstart", (event) => event.preventDefault());
}

/** @param {Viewport} viewport @param {HTMLElement} frame */
function followKeys(viewport, frame) {
  /** @type {Record<string, () => void>} */
  const actions = {
    "+": () => viewport.zoom(ZOOM_STEP),
    "=": () => viewport.zoom(ZOOM_STEP),
    "-": () => viewport.zoom(1 / ZOOM_STEP),
    0: () => viewport.fit(),
    ArrowLeft: () => viewport.pan(PAN_PIXELS, 0),
    ArrowRight: () => viewport.pan(-PAN_PIXELS, 0),
    ArrowUp: () => viewport.pan(0, PAN_PIXELS),
    ArrowDown: () => viewport.pan(0, -PAN_PIXELS),
  };
  frame.addEventListener("keydown", (event) => {
    const scrollsPage = event.key.startsWith("Arrow") && !viewport.svg.classList.contains("zoomed");
    if (!actions[event.key] || scrollsPage || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    event.stopPropagation();
    actions[event.key]();
  });
  viewport.svg.addEventListener("focusin", ({ target }) => {
    if (target instanceof Element && target.matches("a:focus-visible")) viewport.reveal(target);
  });
}

/** The picture in a frame with buttons. @param {Viewport} viewport */
function zoomFrame(viewport) {
  /** @param {string} text @param {string} label @param {() => void} action */
  function button(text, label, action) {
    const made = element("button", "", text);
    made.ariaLabel = made.title = label;
    made.addEventListener("click", action);
    return made;
  }
  const buttons = element(
    "div",
    "zoom",
    button("+", "Zoom in", () => viewport.zoom(ZOOM_STEP)),
    button("−", "Zoom out", () => viewport.zoom(1 / ZOOM_STEP)),
    button("Fit", "Fit", () => viewport.fit()),
  );
  const frame = element("div", "card picture", buttons, viewport.svg);
  frame.tabIndex = -1;
  followPointers(viewport);
  followKeys(viewport, frame);
  // The plain wheel is left to scroll the page. A pinch on a touchpad comes as the wheel with Ctrl.
  const onWheel = (/** @type {WheelEvent} */ event) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    viewport.zoom(ZOOM_STEP ** Math.max(-1, Math.min(1, -event.deltaY / 40)), event);
  };
  viewport.svg.addEventListener("wheel", onWheel, { passive: false });
  return frame;
}
