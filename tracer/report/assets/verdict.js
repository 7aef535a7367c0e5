// The answer in words: the verdict, the lines to read, and the story of the address.
"use strict";

function mastheadView() {
  const { host, pid, rank, device, device_name: deviceName, command } = report.process;
  const facts = [
    host,
    rank !== null && `rank ${rank}`,
    pid !== null && `pid ${pid}`,
    deviceName && (device ? `${deviceName} (GPU ${device})` : deviceName),
    report.time && `${new Date(report.time * 1000).toLocaleString("sv-SE", { timeZone: "UTC" })} UTC`,
  ];
  const switchTheme = () => {
    const root = document.documentElement;
    const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    root.dataset.theme = dark ? "light" : "dark";
  };
  return html(
    "header.masthead",
    html("b", "tracer"),
    command.length > 0 && html("code.command", { title: command.join(" ") }, command.join(" ")),
    html("span.facts", facts.filter(Boolean).join(" · ")),
    html("button", { id: "theme", click: switchTheme }, "◐ Theme"),
  );
}

function verdictView(graph) {
  const { verdict, fault, within } = report;
  const place = fault ?? report.frames.find((frame) => !frame.library) ?? report.frames[0];
  const confidence = { confirmed: "✓ confirmed", likely: "≈ likely", unknown: "? cause not found" };
  const remark = (label, text) => html(`p.remark.${label}`, html("b", label), html("span", prose(text)));
  const answer = html(
    "div.answer",
    html(
      "div.tags",
      verdict?.cause !== "unknown" && html("span.tag.cause", verdict?.cause ?? report.outcome),
      verdict && html(`span.tag.${verdict.confidence}`, confidence[verdict.confidence]),
    ),
    html("h1", prose(verdict?.summary ?? report.spin ?? report.headline)),
    html("p.headline", (verdict || report.spin) && prose(report.headline), " ", placeView(place)),
    excerptView(place, 1),
    within?.text && html("p.remark.note", html("b", "in"), html("span", prose(within.text))),
    within?.place && html("p.remark.note", html("b", "via"), html("span", placeView(within.place), " ", html("code", within.source ?? ""))),
    fault?.test && html("p.remark.note", html("b", "test"), html("code", fault.test)),
    verdict?.evidence.length > 0 && html("ul.evidence", verdict.evidence.map((fact) => html("li", prose(fact)))),
    verdict?.remedy && remark("help", verdict.remedy),
    report.notes.map((note) => remark("note", note)),
    !fault && report.unchecked.length > 0 && remark("note", `not checked: ${report.unchecked.join("; ")}`),
  );
  const view = html("section.card.verdict", { id: "verdict" }, answer, originsView(verdict?.origins ?? [], graph));
  view.classList.toggle("clean", report.outcome === "no-fault-seen");
  return view;
}

function originsView(origins, graph) {
  const FIRST = 3;
  const row = (origin, index) => {
    const node = graph?.nodeOfOrigin(index + 1);
    const click = () => graph.jumpTo(node);
    return html(
      "div.origin",
      html("span.rank", index + 1),
      html(
        "div",
        node ? html("button.link", { click, title: "show in the graph" }, placeView(origin)) : placeView(origin),
        " ",
        prose(origin.role),
        origin.from_source && html("span.from-source", "read from source"),
        excerptView(origin),
      ),
    );
  };
  const rows = origins.map(row);
  const more = rows.length > FIRST && html("details", html("summary", counted(rows.length - FIRST, "more line")), rows.slice(FIRST));
  return rows.length > 0 && html("div.origins", html("h2", "Where to look"), rows.slice(0, FIRST), more);
}

function chainView() {
  const row = (link, index) => {
    const starts = link.leg !== report.chain[index - 1]?.leg;
    const folded = link.folded.length > 0 &&
      html("details.folded", html("summary", `through ${counted(link.folded.length, "more line")}`),
        link.folded.map((place) => html("div", placeView(place), excerptView(place))));
    return html(
      starts ? "tr.starts" : "tr",
      html(link.leg === "fault" ? "th.at-fault" : "th", starts && (link.leg ?? "both")),
      html("td", link.rank && html("div.rank", link.rank)),
      html("td", placeView(link.place)),
      html("td.step", html("code", highlighted(link.text, link.place.file ?? "")), folded),
      html("td.gave", link.value, link.is_worked_out && " (worked out)"),
      html("td", link.from_source && !link.value ? html("span.from-source", "read from source") : certaintyView(link.certainty)),
    );
  };
  return report.chain.length > 1 &&
    section("chain", "From the origin to the fault", html("table.chain", report.chain.map(row)));
}

function tensorsView() {
  const row = (tensor) =>
    html(
      "tr",
      html("td", html("code", tensor.label)),
      html("td", tensor.text),
      html("td", tensor.passed_as && prose(`passed as \`${tensor.passed_as}\``)),
      html("td", certaintyView(tensor.certainty)),
    );
  return report.tensors.length > 0 && section("tensors", "Tensors", html("table.chain", report.tensors.map(row)));
}

function treeView(story) {
  const branchView = (branch) =>
    html(
      "li",
      html("div.branch", html("span.said", prose(branch.text)), html("span.muted", prose(branch.detail)),
        branch.certainty && certaintyView(branch.certainty)),
      excerptView(branch.excerpt),
      branch.children.length > 0 && html("ul", branch.children.map(branchView)),
    );
  return story.length > 0 && html("ul.story", story.map(branchView));
}

function storyView() {
  return report.story.length > 0 && section("story", "How it came about", treeView(report.story));
}

function watchViews() {
  const row = (change) =>
    html(
      "tr",
      html("td", prose(change.what)),
      html("td", change.places.map((place) => html("div", placeView(place)))),
      html("td.gave", `byte ${change.offset}: ${change.before} → ${change.after}`),
    );
  const title = (watch) =>
    `${counted(watch.size, "byte")} from byte ${watch.offset} of the buffer allocated at ${watch.allocated}: ${counted(watch.count, "change")}`;
  return report.watches.map((watch, index) =>
    section(`watch-${index}`, title(watch), [html("table.chain", watch.changes.map(row)), treeView(watch.story)]));
}

function workingsView() {
  const list = (texts) => html("ul", texts.map((text) => html("li", prose(text))));
  const parts = [
    report.checks.length && ["How this was checked", list(report.checks), true],
    report.frames.length > 1 && [report.outcome === "host-crash" ? "Host frames" : "Device frames", stackView(report.frames), true],
    report.listing.length && ["Instructions around the fault", listingView(report.listing, true)],
    Object.keys(report.registers).length && [`Registers of ${report.fault?.thread ? "the guilty" : "one"} lane, at the stop`, registersView(report.registers)],
    ...Object.entries(report.stacks).map(([title, stack]) => [["Host stack of the ", prose(title)], stackView(stack)]),
    report.fault && report.unchecked.length && ["Not checked in this run", list(report.unchecked)],
  ].filter(Boolean);
  const part = ([title, content, open = false]) => html("details.part", { open }, html("summary", title), content);
  return parts.length > 0 && section("workings", "Workings", parts.map(part));
}
