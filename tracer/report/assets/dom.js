// The report's data, and the small pieces that every part of the page is built from.
"use strict";

const report = JSON.parse(document.getElementById("report").textContent);
const excerpts = new Map(Object.entries(report.excerpts));

/** Strings among the children become text nodes; null, false and "" are left out. */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== null && value !== false) element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child || child === 0) element.append(child);
  return element;
}

/** html("p.note.wide", {title: "..."}, ...children); the attributes are optional. */
function html(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  const element = fill(document.createElement(tag), attributes, rest);
  element.classList.add(...classes);
  return element;
}

function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

const grouped = (number) => number.toLocaleString("en-US");
const counted = (number, noun) => `${grouped(number)} ${noun}${Number(number) === 1 ? "" : "s"}`;
const hex = (number, digits = 0) => `0x${number.toString(16).padStart(digits, "0")}`;
const triple = (dimensions) => `(${dimensions.join(",")})`;
const baseName = (path) => path.slice(path.lastIndexOf("/") + 1);
const unquoted = (text) => text.replace(/`([^`]+)`/g, "$1");
const sameLine = (a, b) => Boolean(a?.line) && a.line === b?.line && a.file === b.file;

/** A sentence whose `names` are set as code. */
function prose(text) {
  return text.split(/`([^`]+)`/).map((run, index) => (index % 2 ? html("code", run) : run));
}

function placeText(place) {
  if (place?.file && place.line) return `${baseName(place.file)}:${place.line}`;
  const owner = place?.module ? baseName(place.module) : (place?.name ?? place?.function);
  return owner ? owner + (place.offset === null ? "" : `+${hex(place.offset)}`) : "";
}

function placeView(place) {
  const text = placeText(place);
  return text && html("span.place", { title: place.file ?? place.module ?? null }, text);
}

const CERTAINTIES = {
  observed: ["●", "read from the stopped GPU, or recorded"],
  confirmed: ["✓", "recomputed, and matched by a real register"],
  inferred: ["≈", "recomputed or deduced only"],
  unknown: ["?", "could not be known"],
};

function certaintyView(certainty) {
  const [mark, meaning] = CERTAINTIES[certainty];
  return html(`span.certainty.${certainty}`, { title: meaning }, `${mark} ${certainty}`);
}

// Each kind has a shape of its own; the family only adds a colour.
const KINDS = {
  access: ["fault", "M9.5 1 3 9h4l-1 6 7-8.5H9z"],
  fault: ["fault", "M9.5 1 3 9h4l-1 6 7-8.5H9z"],
  operation: ["device", "M8 1.5a6.5 6.5 0 1 0 .01 0zM8 5v6M5 8h6"],
  load: ["device", "M2 10v4h12v-4M8 11V2M4.5 5.5 8 2l3.5 3.5"],
  store: ["memory", "M2 10v4h12v-4M8 2v9M4.5 7.5 8 11l3.5-3.5"],
  argument: ["host", "M5 2Q0 8 5 14M11 2q5 6 0 12M8 7.5v1"],
  "thread-index": ["device", "M6 2 5 14M11 2l-1 12M2.5 6h12M1.5 10h12"],
  constant: ["device", "M3 6h10M3 10h10"],
  frame: ["host", "M2 5l6-3 6 3-6 3zM2 8.5l6 3 6-3M2 11.5l6 3 6-3"],
  launch: ["host", "M4 2l10 6-10 6z"],
  allocation: ["memory", "M1.5 4h13v8h-13zM6 4v8M10 4v8"],
  free: ["memory", "M3 3l10 10M13 3 3 13"],
  copy: ["memory", "M6 6h8v8H6zM3.5 10H2V2h8v1.5"],
  memset: ["memory", "M2 2h12v12H2zM2 8l6-6M2 14 14 2M8 14l6-6"],
  limit: ["host", "M2 8h8M7 5l3 3-3 3M13 2v12"],
  "tensor-map": ["memory", "M2 2h12v12H2zM2 6h12M2 10h12M6 2v12M10 2v12"],
  "host-value": ["host", "M2 3h12v8H2zM5 14h6M8 11v3"],
  race: ["fault", "M2 5h9M8 2l3 3-3 3M14 11H5M8 8l-3 3 3 3"],
  wait: ["host", "M4 2h8L4 14h8z"],
  unknown: ["unknown", "M5 5.5a3 3 0 1 1 4.5 2.6Q8 9 8 10.5M8 13.5v.5"],
};

function icon(kind) {
  const [family, d] = KINDS[kind];
  return svg("svg", { class: `icon ${family}`, viewBox: "0 0 16 16", "aria-hidden": "true" }, svg("path", { d }));
}

const tokensWith = (comment) =>
  new RegExp(
    String.raw`(${comment})|("(?:\\.|[^"\\])*")|\b(\d[\w.]*)|\b(__\w+__|` +
      "if|else|elif|for|while|return|def|import|const|auto|void|int|unsigned|long|short|char|bool|float|double|" +
      String.raw`size_t|u?int\d+_t|struct|template|static|extern|constexpr|sizeof|new|delete|assert)\b`,
    "g",
  );
const CPP_TOKENS = tokensWith(String.raw`\/\/.*|\/\*.*?\*\/`);
const PYTHON_TOKENS = tokensWith(String.raw`#\s.*`); // there `//` divides

function highlighted(line, file) {
  const runs = [];
  let end = 0;
  for (const match of line.matchAll(file.endsWith(".py") ? PYTHON_TOKENS : CPP_TOKENS)) {
    const role = ["comment", "literal", "literal", "keyword"][match.slice(1).findIndex(Boolean)];
    runs.push(line.slice(end, match.index), html(`span.${role}`, match[0]));
    end = match.index + match[0].length;
  }
  return [...runs, line.slice(end)];
}

function excerptView(place, around = 0) {
  const lines = excerpts.get(place?.file) ?? {};
  if (!(place?.line in lines)) return null;
  const numbers = Array.from({ length: 2 * around + 1 }, (_, i) => place.line - around + i).filter((n) => n in lines);
  const margin = Math.min(...numbers.filter((n) => lines[n]).map((n) => lines[n].search(/\S/)));
  const row = (number) =>
    html(
      number === place.line && around ? "div.line.chosen" : "div.line",
      html("span.number", number),
      html("span.text", highlighted(lines[number].slice(margin), place.file)),
    );
  return html("div.excerpt", numbers.map(row));
}

function listingView(instructions, withPlaces = false) {
  const row = (instruction) =>
    html(
      instruction.faulting ? "div.line.chosen" : "div.line",
      html("span.number", hex(instruction.offset, 4)),
      html("span.text", instruction.text),
      withPlaces && instruction.place.line !== null && placeView(instruction.place),
    );
  return html("div.excerpt.listing", instructions.map(row));
}

function registersView(registers) {
  const cell = ([name, value]) => html("div", html("dt", name), html("dd", value));
  return html("dl.registers", Object.entries(registers).map(cell));
}

/** Splits a list wherever `alike(previous, next)` fails. */
function runsOf(items, alike) {
  const runs = [];
  for (const item of items) {
    if (runs.length && alike(runs.at(-1).at(-1), item)) runs.at(-1).push(item);
    else runs.push([item]);
  }
  return runs;
}

/** Repeats are counted, and library frames between the user's own are folded away. */
function stackView(stack) {
  const frames = runsOf(stack, (a, b) => JSON.stringify(a) === JSON.stringify(b));
  const row = ([frame, ...repeats]) =>
    html(
      "div.frame",
      html("div", html("code", { title: frame.function }, frame.name ?? "unknown function"), " ",
        frame.line || frame.module ? placeView(frame) : frame.offset !== null && html("span.place", `+${hex(frame.offset)}`),
        frame.inlined && html("span.muted", " inlined"),
        repeats.length > 0 && html("b", ` × ${grouped(repeats.length + 1)}`)),
      excerptView(frame),
    );
  const groups = runsOf(frames, ([a], [b]) => a.library && b.library);
  const folded = (group) => html("details", html("summary", counted(group.flat().length, "library frame")), group.map(row));
  return html("div.stack", groups.map((group) => (group.length > 1 && groups.length > 1 ? folded(group) : group.map(row))));
}

function section(id, title, ...content) {
  return html("section.card", { id }, html("h2", title), content);
}
