// The provenance graph. It opens on the guilty path and what lies next to it, and grows on request.
"use strict";

const OPENING_NODES = 16;
const OPENING_SCALE = 0.88; // a node that would shrink the graph below this, or cross a wire, waits to be asked for
const OPENING_GUILTY_NODES = 60;
// How far from the guilty path a node may lie and still be shown at first, and how far each step goes.
const OPENING_REACH = 3;
const STRIDES = { frame: 4, allocation: 0.5, "thread-index": 1.5, constant: 1.5 };
const NODES_PER_REQUEST = 20;

/** Links the nodes, and gives each its distance from the fault and its next step towards it. */
function linkedGraph({ nodes: plainNodes, edges: plainEdges }) {
  const nodes = plainNodes.map((node, index) => ({ ...node, key: `n${index}`, inputs: [], uses: [] }));
  const byId = new Map(nodes.map((node) => [node.id, node]));
  const edges = plainEdges.map(({ source, target, role }) => {
    const [origin, use] = [byId.get(source), byId.get(target)];
    const caption = unquoted(role === "operand" ? "" : (role ?? "")).replace(/^(.{23}).{2,}$/, "$1…");
    const edge = { origin, use, role, caption, guilty: origin.guilty && use.guilty };
    origin.uses.push(edge);
    use.inputs.push(edge);
    return edge;
  });
  const nearestFirst = new Set();
  const fault = byId.get("fault") ?? nodes[0];
  for (const root of [fault, ...nodes].filter((node) => node === fault || !node.uses.length).concat(nodes)) {
    if (nearestFirst.has(root)) continue;
    root.distance = root.remoteness = 0;
    const queue = [root];
    nearestFirst.add(root);
    for (const node of queue) {
      node.inputs.sort((a, b) => b.guilty - a.guilty);
      for (const { origin, role } of node.inputs.filter((edge) => !nearestFirst.has(edge.origin))) {
        // How a loaded value was addressed, or why one was chosen, says little about the value itself.
        const isAside = node !== fault && (role === "condition" || (node.kind === "load" && ["base", "index"].includes(role)));
        const isDeviceFrame = origin.kind === "frame" && (node === fault || node.isDeviceFrame);
        const stride = (isDeviceFrame ? 1 : (STRIDES[origin.kind] ?? 1)) + (isAside ? 1.25 : 0);
        const remoteness = origin.guilty ? 0 : node.remoteness + stride;
        Object.assign(origin, { distance: node.distance + 1, towardsFault: node, remoteness, isDeviceFrame });
        nearestFirst.add(origin);
        queue.push(origin);
      }
    }
  }
  return { nodes: [...nearestFirst], edges, fault };
}

/** After an equals sign where the label is a name or a formula, and else on a line of its own. */
function valueView({ kind, label, value }) {
  if (value === null || value === label) return null;
  if (["operation", "load", "argument", "thread-index", "constant"].includes(kind)) return html("span.value", `= ${value}`);
  return html("span.value.apart", { access: "at ", store: "wrote " }[kind], value);
}

/** The file is named only where it is not the fault's, and an instruction's function never. */
function shortPlaceView({ place, instructions }) {
  let text = placeText(place);
  if (place?.line && place.file === report.fault?.file) text = `line ${place.line}`;
  else if (text && !place.line && place.offset !== null && instructions.length) text = `+${hex(place.offset)}`;
  return html("span.place", { title: placeText(place) || null }, text);
}

class GraphView {
  constructor() {
    Object.assign(this, linkedGraph(report.graph));
    this.shown = new Set();
    this.matches = [];
    this.wires = svg("g", {});
    this.sheet = html("div.sheet", svg("svg", { class: "wires" }, this.#arrowheads(), this.wires));
    this.frame = html("div.frame-of-graph", { tabindex: 0, role: "application", "aria-label": "provenance graph",
      keydown: (event) => this.#key(event) }, this.sheet);
    this.viewport = new Viewport(this.frame, this.sheet);
    this.inspector = html("aside.inspector", { "aria-live": "polite" });
    this.stage = html("div.stage", this.frame, this.inspector);
    this.element = html("section.card.graph", { id: "graph" }, this.#toolbar(), this.stage, this.#legend());
  }

  /** Boxes are measured, so this waits until the element is in the document. */
  open() {
    const wanted = [...this.nodes].sort((a, b) => a.remoteness - b.remoteness);
    for (const node of wanted) if (node.guilty && this.shown.size < OPENING_GUILTY_NODES) this.#add(node);
    this.#add(this.fault);
    this.#draw();
    if (this.size.width > this.frame.clientWidth / Viewport.READABLE - 2 * Viewport.MARGIN) {
      this.sheet.classList.add("crowded");
      this.#draw();
    }
    const { crossings } = this.size;
    this.stage.style.setProperty("--height", "100vh"); // to measure the frame at its tallest
    const headroom = Math.max(this.size.height, (this.frame.clientHeight - 2 * Viewport.MARGIN) / Viewport.READABLE);
    const room = this.frame.clientWidth / OPENING_SCALE - 2 * Viewport.MARGIN;
    for (const node of wanted.filter((node) => !node.guilty).slice(0, 2 * OPENING_NODES)) {
      if (this.shown.size >= OPENING_NODES || node.remoteness > OPENING_REACH) break;
      if (!this.shown.has(node.towardsFault) || this.shown.has(node)) continue;
      this.#add(node);
      this.#draw();
      if (this.size.width <= room && this.size.height <= headroom && this.size.crossings <= crossings) continue;
      this.shown.delete(node);
      node.box.remove();
    }
    this.#draw();
    const scale = Math.min(1, (this.frame.clientWidth - 2 * Viewport.MARGIN) / this.size.width);
    const height = this.size.height * Math.max(scale, Viewport.READABLE) + 2 * Viewport.MARGIN;
    this.stage.style.setProperty("--height", `${Math.ceil(height)}px`);
    this.viewport.fit(this.size, Viewport.READABLE);
    this.select(this.fault);
    new ResizeObserver(() => this.#adjust()).observe(this.frame);
    const printing = matchMedia("print");
    printing.addEventListener("change", () => printing.matches && this.viewport.fit(this.size));
  }

  /** After the frame has changed its size. A view that the reader chose keeps its scale. */
  #adjust() {
    const { smallest, isFitted } = this.viewport;
    if (isFitted) this.viewport.fit(this.size, smallest);
    if (!isFitted || smallest) this.viewport.show(this.selected);
  }

  #fit() {
    this.viewport.fit(this.size);
    this.#bringIntoSight();
  }

  /** The stage is never taller than the window, so this shows both the graph and the details. */
  #bringIntoSight() {
    this.stage.scrollIntoView({ block: "nearest" });
  }

  #zoom(factor) {
    this.viewport.zoomAbout(this.selected, factor);
  }

  /** `rank` counts the verdict's origins from 1. */
  nodeOfOrigin(rank) {
    return this.nodes.find((node) => node.rank === rank);
  }

  jumpTo(node) {
    this.select(node);
    this.#bringIntoSight();
    this.frame.focus({ preventScroll: true });
  }

  select(node) {
    if (!this.shown.has(node)) this.#redraw(this.selected, () => this.#add(node));
    this.selected?.box.classList.remove("selected");
    this.selected = node;
    node.box.classList.add("selected");
    this.inspector.replaceChildren(inspectorView(node, (other) => this.jumpTo(other)));
    this.inspector.scrollTop = 0;
    this.viewport.show(node);
  }

  #add(first) {
    for (let node = first; node && !this.shown.has(node); node = node.towardsFault) {
      this.shown.add(node);
      node.box = this.#box(node);
      this.sheet.append(node.box);
      node.box.classList.toggle("match", Boolean(node.matched));
    }
  }

  #box(node) {
    const button = (name, click, ...content) => html(`button.${name}`, { click, tabindex: -1 }, content);
    const [mark, meaning] = CERTAINTIES[node.certainty];
    const certainty = html(`span.certainty.${node.certainty}`, { title: `${node.certainty}: ${meaning}` }, mark);
    const expand = node.instructions.length > 0 && button("expand", (event) => this.#expandInPlace(node, event), "SASS");
    const statement = html("div.statement", html("span.label", unquoted(node.label)), valueView(node));
    // The line is quoted once along the path, where it is blamed or first reached.
    const isQuoted = node.kind !== "argument" &&
      (node.rank || node.from_source || (node.guilty && !sameLine(node.place, node.towardsFault?.place)));
    const line = isQuoted && excerpts.get(node.place?.file)?.[node.place.line]?.trim();
    node.more = button("more", () => this.#showInputs(node));
    const box = html(
      `div.node.is-${node.certainty}`,
      { "data-id": node.id, click: () => this.jumpTo(node) },
      node.rank && html("span.rank", { title: `line ${node.rank} under "Where to look"` }, node.rank),
      node.more,
      html("div.kind-row", icon(node.kind), html("span.kind", node.kind), certainty, shortPlaceView(node), expand),
      statement,
      line && html("div.quote", highlighted(line, node.place.file)),
    );
    box.classList.toggle("guilty", node.guilty);
    box.classList.toggle("fault", node === this.fault);
    return box;
  }

  #expand(node) {
    if (!node.instructions.length) return;
    this.#redraw(node, () => {
      if (node.box.classList.toggle("expanded")) node.box.append(listingView(node.instructions));
      else node.box.lastChild.remove();
    });
    this.select(node);
  }

  /** The button stays under the pointer, so that a second press closes the node. */
  #expandInPlace(node, event) {
    event.stopPropagation();
    const before = event.currentTarget.getBoundingClientRect();
    this.#expand(node);
    const after = event.currentTarget.getBoundingClientRect();
    this.viewport.pan(before.x - after.x, before.y - after.y);
  }

  #hiddenInputs(node) {
    return node.inputs.map((edge) => edge.origin).filter((origin) => !this.shown.has(origin));
  }

  #addAll(nodes) {
    for (const node of nodes) this.#add(node);
  }

  #showInputs(node) {
    this.#redraw(node, () => this.#addAll(this.#hiddenInputs(node).slice(0, NODES_PER_REQUEST)));
  }

  /** Lays the graph out again after `change`, with `anchor` staying where it is on the screen. */
  #redraw(anchor, change) {
    const top = (node) => node.y - node.height / 2;
    const [x, y] = [anchor.x, top(anchor)];
    change();
    this.#draw();
    this.viewport.pan((x - anchor.x) * this.viewport.scale, (y - top(anchor)) * this.viewport.scale);
  }

  #draw() {
    const nodes = [...this.shown];
    const edges = this.edges.filter((e) => e.origin !== e.use && this.shown.has(e.origin) && this.shown.has(e.use));
    for (const node of nodes) Object.assign(node, { width: node.box.offsetWidth, height: node.box.offsetHeight });
    this.size = layOut(nodes, edges, this.frame.clientWidth - 2 * Viewport.MARGIN);
    for (const node of nodes) {
      const hidden = this.#hiddenInputs(node).length;
      node.more.textContent = hidden ? `+${counted(hidden, "input")}` : "";
      node.box.style.translate = `${Math.round(node.x - node.width / 2)}px ${Math.round(node.y - node.height / 2)}px`;
    }
    const wire = ({ path, guilty }) => svg("path", { d: path, class: guilty ? "wire guilty" : "wire" });
    const label = ({ caption, labelAt }) => svg("text", labelAt, caption);
    edges.sort((a, b) => a.guilty - b.guilty);
    this.wires.replaceChildren(svg("g", {}, edges.map(wire), legible(edges.toReversed()).map(label)));
    this.showAll.hidden = nodes.length === this.nodes.length;
    this.showAll.textContent = `Show all ${grouped(this.nodes.length)} (${grouped(nodes.length)} shown)`;
  }

  #search(text) {
    const wanted = text.trim().toLowerCase();
    for (const node of this.nodes) {
      node.words ??= [node.kind, node.label, node.value, node.detail, ...node.parts.map((part) => part.formula), placeText(node.place),
        excerpts.get(node.place?.file)?.[node.place.line], ...node.instructions.map((i) => i.text),
        ...node.stack.flatMap((frame) => [frame.name, placeText(frame), excerpts.get(frame.file)?.[frame.line]])].join("\n").toLowerCase();
      node.matched = wanted !== "" && node.words.includes(wanted);
      node.box?.classList.toggle("match", node.matched);
    }
    this.matches = this.nodes.filter((node) => node.matched);
    this.sheet.classList.toggle("searching", wanted !== "");
    this.found.textContent = wanted && `${grouped(this.matches.length)} found`;
  }

  #clearSearch() {
    this.searchBox.value = "";
    this.#search("");
    this.frame.focus({ preventScroll: true });
  }

  #nextMatch(step) {
    if (!this.matches.length) return;
    const index = Math.max(this.matches.indexOf(this.selected), step > 0 ? -1 : 0) + step;
    this.select(this.matches.at(index % this.matches.length));
    this.#bringIntoSight();
    this.found.textContent = `${this.matches.indexOf(this.selected) + 1} of ${grouped(this.matches.length)}`;
  }

  #key(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const node = this.selected;
    const beside = (side) =>
      [...this.shown]
        .filter((other) => Math.abs(other.y - node.y) < 1 && side * (other.x - node.x) > 0)
        .sort((a, b) => side * (a.x - b.x))[0];
    const go = (other, dx, dy) => (event.shiftKey ? this.viewport.pan(60 * dx, 60 * dy) : other && this.jumpTo(other));
    const action = {
      ArrowUp: () => go(node.inputs[0]?.origin, 0, 1),
      ArrowDown: () => go(node.towardsFault, 0, -1),
      ArrowLeft: () => go(beside(-1), 1, 0),
      ArrowRight: () => go(beside(1), -1, 0),
      Enter: () => this.#expand(node),
      Home: () => this.jumpTo(this.fault),
      Escape: () => this.#clearSearch(),
      "+": () => this.#zoom(1.25),
      "=": () => this.#zoom(1.25),
      "-": () => this.#zoom(0.8),
      0: () => this.#fit(),
    }[event.key];
    if (!action) return;
    event.preventDefault();
    action();
  }

  #toolbar() {
    const keydown = (event) => {
      if (event.key === "Enter") this.#nextMatch(event.shiftKey ? -1 : 1);
      if (event.key === "Escape") this.#clearSearch();
    };
    const search = html("input", { type: "search", placeholder: "Search  ( / )", "aria-label": "search the graph",
      input: () => this.#search(search.value), keydown });
    document.addEventListener("keydown", (event) => {
      if (event.key !== "/" || event.target === search) return;
      event.preventDefault();
      search.select();
      search.focus();
    });
    this.searchBox = search;
    const showAll = () => {
      this.#redraw(this.selected, () => this.#addAll(this.nodes.values()));
      this.#fit();
      this.frame.focus({ preventScroll: true }); // the button has gone
    };
    this.found = html("output.muted");
    this.showAll = html("button", { id: "show-all", click: showAll });
    return html("div.toolbar", html("h2", "Provenance"), html("span.muted.fills", "from the origins down to the fault"),
      this.showAll, this.found, search,
      html("button", { click: () => this.#zoom(0.8), "aria-label": "zoom out" }, "−"),
      html("button", { click: () => this.#zoom(1.25), "aria-label": "zoom in" }, "+"),
      html("button", { click: () => this.#fit() }, "Fit"));
  }

  #legend() {
    const key = (keys, meaning) => html("span", html("kbd", keys), ` ${meaning}`);
    return html("div.legend",
      html("span", html("i.swatch.guilty"), "guilty path"),
      Object.keys(CERTAINTIES).map((certainty) => html("span", html(`i.swatch.is-${certainty}`), certaintyView(certainty))),
      html("span.fills"),
      key("↑↓←→", "move"), key("Enter", "SASS"), key("drag", "pan"), key("Ctrl+wheel", "zoom"));
  }

  #arrowheads() {
    const head = (id, size) =>
      svg("marker", { id, viewBox: "0 0 10 10", refX: 9, refY: 5, markerWidth: size, markerHeight: size,
        markerUnits: "userSpaceOnUse", orient: "auto" }, svg("path", { d: "M0 0 10 5 0 10z" }));
    return svg("defs", {}, head("head", 7), head("guilty-head", 10));
  }
}
