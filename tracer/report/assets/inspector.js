// Everything that is known about the selected node.
"use strict";

const MOST_NEIGHBOURS = 20;

function inspectorView(node, select) {
  const part = (title, content) => [html("h3", title), content];
  const neighbour = (edge, other) =>
    html("button.linked", { click: () => select(other) }, icon(other.kind), html("code", unquoted(other.label)),
      html("span.muted", edge.role));
  const neighbours = (title, edges, end) =>
    edges.length > 0 &&
    part(title, [
      edges.slice(0, MOST_NEIGHBOURS).map((edge) => neighbour(edge, edge[end])),
      edges.length > MOST_NEIGHBOURS && html("p.muted", `and ${grouped(edges.length - MOST_NEIGHBOURS)} more`),
    ]);
  return html(
    "div",
    html("div.kind-row", icon(node.kind), html("span.kind", node.kind), certaintyView(node.certainty)),
    html("p.label", unquoted(node.label)),
    node.value !== null && html("p.value", node.value),
    node.rank && html("p", html("b", `Origin ${node.rank}: `), prose(report.verdict.origins[node.rank - 1].role)),
    node.detail && html("p", prose(node.detail)),
    node.from_source && html("p.muted", "Read from the source, not from the run."),
    placeText(node.place) && part(["Source ", placeView(node.place)],
      html("div.source", excerptView(node.place, 3) ??
        html("p.muted", node.place.line ? "The text is not in this report." : "No line information."))),
    node.parts.length > 0 && part("On the way", html("ul.parts", node.parts.map(({ formula, value }) =>
      html("li", formula, " ", html("span.value", `=\u00a0${value}`))))),
    neighbours("Comes from", node.inputs, "origin"),
    neighbours("Goes into", node.uses, "use"),
    node.stack.length > 0 && part("Stack", stackView(node.stack)),
    node.instructions.length > 0 && part("SASS", listingView(node.instructions)),
    Object.keys(node.registers).length > 0 && part("Registers, at the stop", registersView(node.registers)),
  );
}
