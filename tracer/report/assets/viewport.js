// Panning and zooming. The plain wheel is left to the page, so that scrolling never gets trapped.
"use strict";

class Viewport {
  static MARGIN = 16;
  static READABLE = 0.72;

  constructor(frame, sheet) {
    Object.assign(this, { frame, sheet, x: 0, y: 0, scale: 1, isFitted: false, smallest: 0 });
    frame.addEventListener("pointerdown", (event) => this.#drag(event));
    frame.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
  }

  pan(dx, dy) {
    this.x += dx;
    this.y += dy;
    this.sheet.style.transform = `translate(${this.x}px, ${this.y}px) scale(${this.scale})`;
  }

  zoomAbout(node, factor) {
    this.#zoom(factor, this.x + node.x * this.scale, this.y + node.y * this.scale);
    this.#reach(node);
  }

  #zoom(factor, x, y) {
    this.isFitted = false;
    const change = Math.min(2.5, Math.max(0.002, this.scale * factor)) / this.scale;
    this.scale *= change;
    this.pan((x - this.x) * (1 - change), (y - this.y) * (1 - change));
  }

  fit({ width, height }, smallest = 0) {
    const room = (length) => length - 2 * Viewport.MARGIN;
    const { clientWidth, clientHeight } = this.frame;
    this.scale = Math.max(smallest, Math.min(1, room(clientWidth) / width, room(clientHeight) / height));
    this.#centre(width / 2, height / 2);
    Object.assign(this, { isFitted: true, smallest });
  }

  /** Moves as little as will show the whole node, at a size that can be read. */
  show(node) {
    if (this.scale < Viewport.READABLE / 2) {
      Object.assign(this, { scale: 1, isFitted: false });
      this.#centre(node.x, node.y);
    }
    this.#reach(node);
  }

  #reach(node) {
    const shortfall = (offset, centre, size, room) => {
      const start = offset + (centre - size / 2) * this.scale - Viewport.MARGIN;
      const end = offset + (centre + size / 2) * this.scale + Viewport.MARGIN;
      return Math.max(-start, Math.min(0, room - end));
    };
    this.pan(
      shortfall(this.x, node.x, node.width, this.frame.clientWidth),
      shortfall(this.y, node.y, node.height, this.frame.clientHeight),
    );
  }

  #centre(x, y) {
    this.x = this.y = 0;
    this.pan(this.frame.clientWidth / 2 - x * this.scale, this.frame.clientHeight / 2 - y * this.scale);
  }

  #wheel(event) {
    if (!event.ctrlKey && !event.metaKey) return; // a pinch arrives as Ctrl and the wheel
    event.preventDefault();
    const { left, top } = this.frame.getBoundingClientRect();
    this.#zoom(Math.exp(-Math.max(-25, Math.min(25, event.deltaY)) / 100), event.clientX - left, event.clientY - top);
  }

  #drag(down) {
    if (down.button !== 0) return;
    let last = down;
    const ended = new AbortController();
    const move = (event) => {
      // Capturing the pointer takes the click away from the node under it, so a tremor must not.
      if (last === down && Math.hypot(event.clientX - down.clientX, event.clientY - down.clientY) < 4) return;
      this.frame.setPointerCapture(event.pointerId);
      this.isFitted = false;
      this.pan(event.clientX - last.clientX, event.clientY - last.clientY);
      last = event;
    };
    window.addEventListener("pointermove", move, { signal: ended.signal });
    for (const name of ["pointerup", "pointercancel"]) {
      window.addEventListener(name, () => ended.abort(), { signal: ended.signal });
    }
  }
}
