// The address among its buffers, the warp's lanes, and the buffers' lives.
"use strict";

function addressView() {
  if (!report.fault?.address || !report.extents.length) return null;
  const address = BigInt(report.fault.address);
  const end = address + BigInt(report.fault.size ?? 1);
  const extents = report.extents
    .map((extent) => ({ ...extent, start: BigInt(extent.start), end: BigInt(extent.start) + BigInt(extent.size) }))
    .sort((a, b) => Number(a.start - b.start) || b.size - a.size);
  const base = extents.find((extent) => extent.role === "base");

  // One column for each stretch between two boundaries. Distances run from bytes to terabytes, so
  // widths follow their logarithms.
  const bounds = [...new Set([address, end, ...extents.flatMap((e) => [e.start, e.end])])].sort((a, b) => Number(a - b));
  const stretches = bounds.slice(1).map((to, index) => ({ from: bounds[index], to }));
  const covering = ({ from, to }) => extents.filter((extent) => extent.start <= from && to <= extent.end);
  const isAccess = ({ from, to }) => address <= from && to <= end;
  const width = (stretch) => {
    const weight = (covering(stretch).length ? 24 : 6) + Math.log2(Number(stretch.to - stretch.from));
    return isAccess(stretch) ? "10px" : `minmax(0, ${covering(stretch).includes(base) ? 2 * weight : weight}fr)`;
  };
  const picture = html("div.addresses");
  picture.style.gridTemplateColumns = stretches.map(width).join(" ");
  const put = (element, from, to, row) => {
    element.style.gridColumn = `${bounds.indexOf(from) + 1} / ${bounds.indexOf(to) + 1}`;
    element.style.gridRow = row;
    picture.append(element);
  };

  const rowEnds = []; // a tensor lies inside its pool block, and a freed range under its successor
  for (const extent of extents) {
    const free = rowEnds.findIndex((last) => last <= extent.start);
    const row = free < 0 ? rowEnds.length : free;
    rowEnds[row] = extent.end;
    const size = counted(extent.size, "byte") + (extent.freed ? ", freed" : "");
    const title = `${unquoted(extent.name)}: ${size}, [${hex(extent.start)}, ${hex(extent.end)})`;
    const box = html(`div.extent.${extent.role}`, { title }, html("b", unquoted(extent.name)), html("span", extent === base ? size : roughly(extent.size)));
    box.classList.toggle("struck", extent.start <= address && address < extent.end);
    box.classList.toggle("freed", extent.freed);
    if (extent.size) put(box, extent.start, extent.end, row + 2);
  }
  for (const gap of stretches.filter((stretch) => !covering(stretch).length && !isAccess(stretch))) {
    put(html("div.gap", { title: counted(gap.to - gap.from, "byte") }, roughly(gap.to - gap.from)), gap.from, gap.to, 2);
  }
  put(html("div.hit"), address, end, `1 / ${rowEnds.length + 3}`);
  const position = bounds.indexOf(address) / Math.max(1, stretches.length - 1);
  const side = position < 0.3 ? "start" : position > 0.6 ? "end" : "centre";
  put(html(`div.flag.${side}`, html("span", `${report.fault.access ?? "access"} at ${hex(address)}`)), address, end, 1);
  if (base && address !== base.start && address !== base.end) {
    const [from, to] = address < base.start ? [address, base.start] : [address > base.end ? base.end : base.start, address];
    put(html("div.measure"), from, to, rowEnds.length + 2);
  }
  const caption = html("p.caption", base && distanceText(address, end, base));
  return section("address", ["The address ", html("span.aside", "not to scale")], picture, caption);
}

function roughly(bytes) {
  const units = ["B", "KB", "MB", "GB", "TB", "PB", "EB"];
  const power = Math.floor(Math.log2(Number(bytes) || 1) / 10);
  return `${Number((Number(bytes) / 1024 ** power).toFixed(1))} ${units[power]}`;
}

function distanceText(address, end, base) {
  let relation = `${counted(address - base.start, "byte")} into`;
  if (address < base.start) relation = `${counted(base.start - address, "byte")} before the start of`;
  else if (address === base.end) relation = "right at the end of";
  else if (address > base.end) relation = `${counted(address - base.end, "byte")} past the end of`;
  else if (end > base.end) relation += `, and runs ${counted(end - base.end, "byte")} past the end of,`;
  const range = html("code", `[${hex(base.start)}, ${hex(base.end)})`);
  return ["The access starts ", html("b", relation), " ", html("code", unquoted(base.name)), base.freed && ", freed", ", ", range, "."];
}

function lanesView() {
  if (!report.lanes.length) return null;
  const marks = { guilty: "✕", innocent: "○", inactive: "–", exited: "·" };
  const caption = html("p.caption", { "aria-live": "polite" });
  const describe = (lane) =>
    caption.replaceChildren(
      html("span", html("b", `Lane ${lane.index}`), `, ${lane.state}`, lane.thread && `: thread ${triple(lane.thread)}`,
        lane.address && [", address ", html("code", lane.address)]),
    );
  const cell = (lane) => {
    const show = () => describe(lane);
    const label = `lane ${lane.index}, ${lane.state}`;
    return html(`button.lane.${lane.state}`, { pointerenter: show, focus: show, "aria-label": label },
      html("small", lane.index), marks[lane.state]);
  };
  const key = Object.entries(marks).map(([state, mark]) => {
    const count = report.lanes.filter((lane) => lane.state === state).length;
    return count > 0 && html("span", `${mark} ${count} ${state}`);
  });
  describe(report.lanes.find((lane) => lane.state === "guilty") ?? report.lanes[0]);
  const title = report.fault?.block ? `The warp, in block ${triple(report.fault.block)}` : "The warp";
  return section("lanes", title, html("div.lanes", report.lanes.map(cell)), html("div.legend", key, strideView()), caption);
}

/** How the lanes' addresses lie, when they follow a rule. */
function strideView() {
  const lanes = report.lanes.filter((lane) => lane.address);
  const steps = new Set(lanes.slice(1).map((lane, index) => BigInt(lane.address) - BigInt(lanes[index].address)));
  const [step] = steps;
  return steps.size === 1 && html("span", step ? `their addresses step by ${counted(step, "byte")}` : "all at one address");
}

function timelineView() {
  const moments = report.timeline;
  if (!moments.length) return null;
  const buffers = [...new Set(moments.flatMap((moment) => moment.buffers))];
  const alive = new Set(
    buffers.filter((name) => moments.find((moment) => moment.buffers.includes(name)).kind !== "allocation"),
  );
  const streams = [...new Set(moments.map((moment) => moment.stream).filter(Boolean))];
  const lanes = streams.length > 1 || moments.some((moment) => moment.side) ? ["host", ...streams] : [];
  const row = (moment, index) => {
    const cells = buffers.map((name) => {
      const touched = moment.buffers.includes(name);
      const cell = html("td.life", { title: touched && moment.kind }, touched && icon(moment.kind));
      cell.classList.toggle("before", alive.has(name));
      if (touched && moment.kind === "allocation") alive.add(name);
      if (touched && moment.kind === "free") alive.delete(name);
      cell.classList.toggle("after", alive.has(name));
      return cell;
    });
    return html(`tr.at-${moment.kind}`, laneCells(lanes, index), cells, html("td.event", !moment.buffers.length && [icon(moment.kind), " "], prose(moment.text)), html("td", placeView(moment.place)));
  };
  const head = html("tr", lanes.map((name) => html("th.lane-name", { title: name }, name)),
    buffers.map((name) => html("th", { title: unquoted(name) }, unquoted(name))));
  const caption = moments.some((moment) => moment.side) && html("p.caption", "The dashed arrow is the order that is missing.");
  return section("timeline", "Timeline", html("div.scrolls", html("table.timeline", head, moments.map(row))), caption);
}

/** A dot on the lane of the moment's stream. The missing order runs down the first side's lane, and across to the second's. */
function laneCells(lanes, index) {
  const moments = report.timeline;
  const [top, bottom] = ["first", "second"].map((side) => moments.findIndex((moment) => moment.side === side));
  const laneOf = (moment) => (moment?.stream ? lanes.indexOf(moment.stream, 1) : 0);
  const from = laneOf(moments[top]);
  const to = ["refill", "host-read"].includes(report.race?.kind) ? 0 : laneOf(moments[bottom]);
  return lanes.map((_, lane) => {
    const across = index === bottom && Math.min(from, to) <= lane && lane <= Math.max(from, to);
    const strokes = {
      up: lane === from && top < index && index <= bottom,
      down: lane === from && top <= index && index < bottom,
      left: across && lane > Math.min(from, to),
      right: across && lane < Math.max(from, to),
    };
    const drawn = Object.keys(strokes).filter((stroke) => strokes[stroke]);
    const head = index === bottom && lane === to && html(`span.arrow.${to > from ? "rightwards" : "leftwards"}`);
    const dot = lane === laneOf(moments[index]) && html(moments[index].side ? "span.dot.racing" : "span.dot");
    return html("td.stream", drawn.map((stroke) => html(`span.missing.${stroke}`)), head, dot);
  });
}
