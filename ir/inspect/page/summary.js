// The panel for the whole model. All that stands for a layer is a link to it.

const KEYS = [
  ["/", "Search. Enter and Shift+Enter step through the hits."],
  ["Arrows", "Go to the layer before, after or beside. With Shift, pan."],
  ["Enter", "Open the chosen layer's body. Shift+Enter opens its second one."],
  ["Backspace", "Leave the body."],
  ["Escape", "Show the summary."],
  ["+ − 1 F", "Zoom in, zoom out, full size, fit. Ctrl and the wheel zoom too."],
];

function summaryOf(scope) {
  const tensorCells = ({ index, name, tensor }) => [layerLink(layers[index], name), tensorType(tensor)];
  return [
    html("h2", summary.name),
    html("p.faint", `IR v${summary.version}, ${counted(layers.length, "layer")}`),
    problemSection("Problems", summary.problems),
    scope.owner && [
      html("h3", "This body"),
      html("p", "It belongs to ", layerLink(scope.owner), "."),
      portMapSection(scope),
    ],
    adviceSection(),
    profileSection(),
    section("Inputs", summary.inputs, tensorCells),
    section("Outputs", summary.outputs, tensorCells),
    section("States", summary.states, (state) => [...tensorCells(state), stateEnds(layers[state.index])]),
    section("Recurrent layers", summary.recurrent, recurrentCells),
    section("Bodies", scopes.slice(1), (body) => [bodyCell(body), bodyFacts(body)]),
    chipSection(
      "Ops",
      summary.ops.map(([type, count]) => searchLink(`${type} ${count}`, `type:${type}`)),
    ),
    chipSection(
      "Weights",
      summary.weights.map(([type, size]) => searchLink(`${size} of ${type}`, `weights:${type}`)),
    ),
    !summary.problems.length && [html("h3", "Problems"), html("p", "None found.")],
    folded(
      "Metadata",
      table(summary.metadata, ([key, value]) => [key, html("code", value)]),
    ),
    folded(
      "Colours and keys",
      html("p", legend()),
      table(KEYS, (row) => row, "table.keyed"),
    ),
  ];
}

function folded(title, ...content) {
  return html("details", html("summary", title), content);
}

function chipSection(title, links) {
  return links.length ? html("section.chips", html("h3", title), joined(links, " ")) : null;
}

function legend() {
  const looks = {
    recurrent: "recurrent",
    member: "part of a recurrent layer",
    state: "state",
    error: "damage",
    warning: "warning",
  };
  return Object.entries(looks).map(([look, meaning]) => html(`span.key.${look}`, meaning));
}

function stateEnds(read) {
  return joined(
    [layerLink(read, "read"), ...read.writtenAt.map((write) => layerLink(write, "write"))],
    "\u00a0·\u00a0",
  );
}

function recurrentCells({ layer_index: index, name, kind, native, form, why }) {
  const how = native ? "native" : why ? `${form}: ${why}` : form;
  return [[index === null ? name : layerLink(layers[index], name), html("div.faint", `${kind}, ${how}`)]];
}

function bodyCell(body) {
  return indented(wayTo(body).length - 2, scopeLink(body));
}

function indented(depth, ...content) {
  const element = html("div", content);
  element.style.marginLeft = `${Math.min(depth, 8) * 0.9}rem`;
  return element;
}

function adviceSection() {
  const lines = summary.advice.map((line) => (line.startsWith(" ") ? html("code", line.trim()) : html("p", line)));
  return lines.length ? html("section", html("h3", "Advice"), lines) : null;
}

// The profile

function profileSection() {
  const { profile } = summary;
  if (!profile) return null;
  const rows = timeRows(profile);
  const large = rows.filter((row) => isSlow(row));
  return html(
    "section.profile",
    html("h3", "Where the time goes"),
    html("p", profile.heading.replace(" us ", " µs ")),
    table(large, timeCells, "table.keyed"),
    large.length < rows.length && folded(`All ${rows.length} rows`, table(rows, timeCells, "table.keyed")),
    folded(
      "How it was measured",
      profile.notes.map((note) => html("p.faint", note)),
    ),
  );
}

// The rows below `parent`, each followed by those of its bodies.
function timeRows(parent, depth = 0) {
  const inside = (row) => (row.layers.length ? timeRows(row, depth + 1) : []);
  const rows = parent.layers.flatMap((row) => [{ ...row, depth }, ...inside(row)]);
  const rest = { name: summary.profile.uncounted, microseconds: parent.other_microseconds, depth };
  return [...rows, rest].filter((row) => row.microseconds > 0);
}

function timeCells({ layer, name, type, remark, microseconds, depth }) {
  const bar = html("div.bar");
  bar.style.width = shareOf(microseconds);
  const facts = html("span.faint", " ", [type, remark].filter(Boolean).join(", "));
  return [
    showTime(microseconds),
    html("span.number", shareOf(microseconds)),
    indented(depth, layer ? layerLink(layer) : name, facts, bar),
  ];
}
