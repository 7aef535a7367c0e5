// Places boxes in ranks, origins above their uses. Sets `x` and `y` (the centre) on each node, and
// `path` and `labelAt` on each edge.
"use strict";

const NODE_GAP = 18;
const RANK_GAP = 38;
const ARROW_LENGTH = 9;
// dagre takes seconds beyond this, and its recursion overflows on long chains.
const DAGRE_NODES = 200;
const DAGRE_EDGES = 300;
const RETRIED_EDGES = 40;

function layOut(nodes, edges, room) {
  const isSmall = nodes.length <= DAGRE_NODES && edges.length <= DAGRE_EDGES;
  let size = (isSmall ? layOutWell : layOutQuickly)(nodes, edges);
  if (edges.length <= RETRIED_EDGES && size.crossings) {
    // dagre's order within a rank depends on the order of its input.
    const other = layOutWell(nodes.toReversed(), edges.toReversed());
    size = other.crossings <= size.crossings ? other : layOutWell(nodes, edges);
  }
  if (isSmall && size.width > room) size.width = squeeze(nodes, edges, size.width, room);
  route(nodes, edges);
  return size;
}

function countCrossings(nodes, edges) {
  const levels = new Set(nodes.map((node) => node.y));
  const segments = edges.flatMap(({ origin, bends, use }) => {
    const stops = [origin, ...bends.filter(({ y }) => levels.has(y)), use];
    return stops.slice(1).map((to, index) => [stops[index], to]);
  });
  let count = 0;
  for (const level of Map.groupBy(segments, ([from]) => from.y).values()) {
    for (const [a, b] of level) for (const [c, d] of level) count += a.x < c.x && b.x > d.x;
  }
  return count;
}

/** dagre spreads a tree out like a staircase. This narrows it to `room`, or else to its widest rank. */
function squeeze(nodes, edges, width, room) {
  const ranks = Map.groupBy(nodes, (node) => node.y);
  for (const edge of edges) for (const bend of edge.bends) ranks.get(bend.y)?.push(bend);
  const half = (item) => ((item.width ?? 0) + NODE_GAP) / 2;
  const needed = (rank) => rank.reduce((sum, item) => sum + 2 * half(item), -NODE_GAP);
  const narrowed = Math.min(width, Math.max(room, ...[...ranks.values()].map(needed)));
  for (const rank of ranks.values()) {
    rank.sort((a, b) => a.x - b.x);
    // Boxes that would overlap form a run, which is centred on where its members want to be.
    const runs = [];
    for (const item of rank) {
      let run = { items: [item] };
      for (;;) {
        const span = needed(run.items) + NODE_GAP;
        const centre = (run.items.reduce((sum, member) => sum + member.x, 0) / run.items.length) * (narrowed / width);
        run.left = Math.max(-NODE_GAP / 2, Math.min(centre - span / 2, narrowed + NODE_GAP / 2 - span));
        run.right = run.left + span;
        if (!runs.length || runs.at(-1).right <= run.left) break;
        run = { items: [...runs.pop().items, ...run.items] };
      }
      runs.push(run);
    }
    for (let { items, left } of runs) {
      for (const item of items) [item.x, left] = [left + half(item), left + 2 * half(item)];
    }
  }
  return narrowed;
}

function layOutWell(nodes, edges) {
  const graph = new dagre.graphlib.Graph();
  graph.setGraph({ nodesep: NODE_GAP, ranksep: RANK_GAP, edgesep: 18 });
  for (const { key, width, height } of nodes) graph.setNode(key, { width, height });
  for (const edge of edges) graph.setEdge(edge.origin.key, edge.use.key, { weight: edge.guilty ? 8 : 1 });
  dagre.layout(graph);
  for (const node of nodes) ({ x: node.x, y: node.y } = graph.node(node.key));
  for (const edge of edges) edge.bends = graph.edge(edge.origin.key, edge.use.key).points.slice(1, -1);
  return { width: graph.graph().width, height: graph.graph().height, crossings: countCrossings(nodes, edges) };
}

/** In linear time: a row for each distance from the fault, ordered by the uses in the row below. */
function layOutQuickly(nodes, edges) {
  const rows = [];
  for (const node of nodes) {
    rows[node.distance] ??= [];
    rows[node.distance].push(node);
  }
  const ranks = rows.filter(Boolean);
  const widthOf = (row) => row.reduce((sum, node) => sum + node.width + NODE_GAP, -NODE_GAP);
  const heightOf = (row) => row.reduce((most, node) => Math.max(most, node.height), 0);
  const width = ranks.reduce((most, row) => Math.max(most, widthOf(row)), 0);
  const height = ranks.reduce((sum, row) => sum + heightOf(row) + RANK_GAP, -RANK_GAP);
  let bottom = height;
  for (const row of ranks) {
    row.sort((a, b) => (a.towardsFault?.x ?? 0) - (b.towardsFault?.x ?? 0));
    const rowHeight = heightOf(row);
    let left = (width - widthOf(row)) / 2;
    for (const node of row) {
      node.x = left + node.width / 2;
      node.y = bottom - rowHeight / 2;
      left += node.width + NODE_GAP;
    }
    bottom -= rowHeight + RANK_GAP;
  }
  for (const edge of edges) edge.bends = [];
  return { width, height };
}

/** Wires run straight through each rank and curve only between ranks, so they cross no box. */
function route(nodes, edges) {
  const halfHeights = new Map();
  for (const { y, height } of nodes) halfHeights.set(y, Math.max(halfHeights.get(y) ?? 0, height / 2));
  for (const edge of edges) edge.bends = edge.bends.filter(({ y }) => halfHeights.has(y));
  const exits = ports(edges, (edge) => edge.origin, (edge) => edge.bends[0] ?? edge.use);
  const entries = ports(edges, (edge) => edge.use, (edge) => edge.bends.at(-1) ?? edge.origin);
  for (const edge of edges) {
    const { origin, use } = edge;
    const down = use.y >= origin.y ? 1 : -1;
    const stops = [{ x: exits.get(edge), y: origin.y }, ...edge.bends, { x: entries.get(edge), y: use.y }];
    const curves = stops.slice(1).map((to, index) => {
      const from = stops[index];
      const start = from.y + down * halfHeights.get(from.y);
      const end = to.y - down * (halfHeights.get(to.y) + ARROW_LENGTH);
      const middle = (start + end) / 2;
      if (index === 0) edge.labelAt = { x: (from.x + to.x) / 2, y: middle };
      return `V${start}C${from.x},${middle} ${to.x},${middle} ${to.x},${end}`;
    });
    const [first, last] = [origin.y + (down * origin.height) / 2, use.y - (down * use.height) / 2];
    edge.path = `M${stops[0].x},${first}${curves.join("")}V${last}`;
  }
}

/** Spreads the wires that meet one side of a box along it, in the order of their other ends. */
function ports(edges, boxOf, otherEnd) {
  const positions = new Map();
  for (const [box, meeting] of Map.groupBy(edges, boxOf)) {
    meeting.sort((a, b) => otherEnd(a).x - otherEnd(b).x);
    for (const [index, edge] of meeting.entries()) {
      positions.set(edge, box.x + box.width * ((index + 1) / (meeting.length + 1) - 0.5));
    }
  }
  return positions;
}

/** The edges whose captions can be drawn clear of those before them. The inspector has the others. */
function legible(edges) {
  const half = (edge) => 3 * edge.caption.length + 2;
  const rows = Map.groupBy(edges.filter((edge) => edge.caption), (edge) => edge.labelAt.y);
  return [...rows.values()].flatMap((row) => {
    const kept = [];
    for (const edge of row) {
      if (kept.every((other) => Math.abs(edge.labelAt.x - other.labelAt.x) > half(edge) + half(other))) kept.push(edge);
    }
    return kept;
  });
}
