// Puts the page together.
"use strict";

{
  const graph = report.graph.nodes.length ? new GraphView() : null;
  const rows = [html("div.row", addressView(), lanesView()), html("div.row", storyView(), timelineView())];
  document.body.append(
    mastheadView(),
    html("main", verdictView(graph), chainView(), tensorsView(), watchViews(), graph?.element, rows, workingsView()),
    html("footer.muted", `Made by tracer ${report.release}. This file loads nothing from the network.`),
  );
  graph?.open();
}
