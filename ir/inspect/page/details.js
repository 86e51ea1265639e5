// The panel for one layer.

const MOST_VALUE_CHARACTERS = 90;

function layerLink(layer, text = nameOf(layer)) {
  return link(text, addressOf(layer.scope, layer), () => jumpTo(layer));
}

function scopeLink(scope, text = titleOf(scope)) {
  return link(text, addressOf(scope), () => enter(scope));
}

function summaryLink() {
  return link("← Summary", addressOf(drawn.scope), showSummary);
}

function layerLinks(some) {
  return joined(
    some.map((layer) => layerLink(layer)),
    ", ",
  );
}

function tensorType(text) {
  return html("span.tensor", text);
}

function detailsOf(layer) {
  const { owner } = layer.scope;
  return [
    html("p", summaryLink(), matchOf(layer)),
    html("h2", nameOf(layer)),
    html("p.faint", `${layer.type} (${layer.version}), id ${layer.id}`, owner && [", inside ", layerLink(owner)]),
    layer.note && html("p", layer.note),
    problemSection("Problems", layer.problems),
    problemSection("Problems inside", layer.problemsInside),
    section("Bodies", layer.bodies, (body) => [scopeLink(body, `Open ${body.branch || "body"}`), bodyFacts(body)]),
    (layer.forms ?? []).map((form) => formSection(layer, form)),
    timeSections(layer),
    stateSection(layer),
    keyedSection("Tied to the outside", layer.ties, (tie) => [
      tie.role,
      [outerEnd(tie), html("div.faint", tie.meaning)],
    ]),
    valueSection(layer.constant ?? {}),
    layer.bodies.map(portMapSection),
    keyedSection("Inputs", layer.inputs, (input) => [input.role, inputCell(input)]),
    keyedSection("Outputs", layer.outputs, (output) => [output.role, outputCell(output)]),
    keyedSection("Attributes", layer.attributes),
  ];
}

function problemSection(title, problems) {
  return keyedSection(title, problems, ({ severity, layer, message }) => [
    html(`b.${severity}`, severity),
    [layer && layer !== chosen && [layerLink(layer), ": "], message],
  ]);
}

function bodyFacts(body) {
  return html("span.faint", counted(body.size, "layer"), body.isIdle && ", not run in the profiled call");
}

function formSection(layer, { name, kind, form, reason }) {
  const title =
    layer.look === "recurrent" && name === layer.name ? "Recurrent layer" : `Part of the recurrent layer ${name}`;
  return keyedSection(title, [
    ["kind", kind],
    ["form", form],
    ["why", reason],
  ]);
}

function timeSections(layer) {
  const { time, fusedInto } = layer;
  if (fusedInto && !time) return keyedSection("Time", [["fused into", layerLink(fusedInto)]]);
  if (!time) return null;
  const rows = [
    [
      "a call",
      time.microseconds
        ? `${showTime(time.microseconds)}, ${shareOf(time.microseconds)} of the model`
        : "under 1 µs a run",
    ],
    ["runs", time.remark],
    ["kernel", !layer.bodies.length && time.kernel],
    ["fused with", time.fused.length && layerLinks(time.fused.map(layerAt))],
  ];
  return [
    keyedSection(
      "Time",
      rows.filter(([, value]) => value),
    ),
    keyedSection("Time inside (estimated)", time.layers.length ? timeRows(time) : [], timeCells),
  ];
}

function stateSection({ variable, readAt, writtenAt, type }) {
  const when = variable === null ? "iteration" : "call";
  const rows = [
    ["name", variable],
    [
      "written by",
      writtenAt.length ? [layerLinks(writtenAt), ` in the ${when} before`] : type === "ReadValue" && "nothing",
    ],
    ["read by", readAt.length && [layerLinks(readAt), ` in the next ${when}`]],
  ];
  return keyedSection(
    "State",
    rows.filter(([, value]) => value),
  );
}

function portMapSection(body) {
  const title = body.branch ? `Port map of ${body.branch}` : "Port map";
  return keyedSection(title, body.ties, (tie) => {
    const inner = tie.inner ? layerLink(tie.inner) : html("span.error", "a missing layer");
    const ends = tie.is_input ? [outerEnd(tie), inner] : [inner, outerEnd(tie)];
    const next = tie.is_input && tie.inner?.writtenAt.length ? ["; then ", layerLinks(tie.inner.writtenAt)] : null;
    return [tie.role, [joined(ends.filter(Boolean), " → "), html("div.faint", tie.meaning, next)]];
  });
}

// What a body's input or output is outside the body.
function outerEnd({ is_input: isInput, port, outer }) {
  if (port === null) return null;
  if (!outer) return html("span.error", `the missing port ${port}`);
  if (isInput) return [sourceLink(outer), " ", tensorType(outer.tensor)];
  const readers = outer.readers.length ? [", read by ", layerLinks(outer.readers)] : null;
  return [outer.names[0] ?? `output ${port}`, " ", tensorType(outer.tensor), readers];
}

function sourceLink(input) {
  return input.from ? layerLink(input.from, sourceName(input)) : html("span.error", "no edge leads here");
}

function inputCell(input) {
  const { stored, from } = input;
  const passedIn = from?.ties.find((tie) => tie.role === "input")?.outer?.stored; // a constant from outside the body
  const constant = (stored ?? passedIn)?.constant;
  const damage = worstOf((stored ?? from)?.problems ?? []) === "error" && html("b.error", " damaged");
  const storage =
    stored && stored !== from ? html("div.faint", "stored as ", layerLink(stored, stored.outputs[0]?.tensor)) : null;
  return [sourceLink(input), " ", tensorType(input.tensor), damage, storage, constant && briefValue(constant)];
}

function outputCell({ tensor, names, readers }) {
  const readBy = readers.length ? ["read by ", layerLinks([...new Set(readers)])] : "not read";
  return [names.join(", "), " ", tensorType(tensor), html("div.faint", readBy)];
}

function valueSection({ values, first, statistics }) {
  if (!values && !statistics) return null;
  return html(
    "section",
    html("h3", "Value"),
    (values ?? first) && html("code", values ?? first),
    html("div.faint", statistics),
  );
}

// Among a reader's inputs, a long list of values is cut short.
function briefValue({ values, statistics }) {
  if (!values) return html("div.faint", statistics);
  if (values.length <= MOST_VALUE_CHARACTERS) return html("code", values);
  return html("code", values.slice(0, values.lastIndexOf(",", MOST_VALUE_CHARACTERS)), ", …");
}
