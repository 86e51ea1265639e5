// Finds layers in all scopes, lists them, and steps through them.

const searchBox = byId("search");
let hits = []; // each has a layer, the field that matched, that field's text, and the matching part of it
let hitNumber = -1; // of the hit that was last stepped to

// The texts by which a layer is found, the most telling first.
function fieldsOf(layer) {
  return [
    [layer.type === "Const" ? "constant" : "name", layer.name],
    ["state", layer.variable],
    ...layer.outputs.flatMap((output) => output.names.map((name) => ["tensor", name])),
    ["type", layer.type],
    ...layer.outputs.map((output) => ["shape", output.tensor]),
    ["value", layer.constant?.values],
  ].filter(([, text]) => text);
}

// The layer's best match, or null. The lower a `rank`, the better: whole texts first, then beginnings, then the rest.
function bestMatch(layer, query) {
  let best = null;
  for (const [field, text] of fieldsOf(layer)) {
    const start = text.toLowerCase().indexOf(query.toLowerCase());
    if (start < 0) continue;
    const closeness = text === query ? 0 : text.length === query.length ? 1 : start === 0 ? 2 : 3;
    const isName = !["type", "shape", "value"].includes(field);
    const rank = (isName ? [0, 1, 4, 5] : [2, 2, 6, 6])[closeness] + (field === "constant" ? 0.5 : 0);
    if (!best || rank < best.rank) best = { layer, field, text, start, end: start + query.length, rank };
  }
  return best;
}

// "type:MatMul" finds the layers of just that type, and "weights:f16" the constants of that element type.
function filterMatch(layer, filter, wanted) {
  const isType = filter === "type";
  const text = isType ? layer.type : layer.constant ? (layer.outputs[0]?.tensor ?? "") : "";
  if (text.split("[")[0].toLowerCase() !== wanted.toLowerCase()) return null;
  return { layer, field: isType ? "type" : "shape", text, start: 0, end: wanted.length, rank: 0 };
}

function queryText() {
  return searchBox.value.trim();
}

function findHits() {
  const query = queryText();
  const [, filter, wanted] = query.match(/^(type|weights):(.+)$/) ?? [];
  const match = (layer) => (filter && filterMatch(layer, filter, wanted)) || bestMatch(layer, query);
  hits = query
    ? layers
        .map(match)
        .filter(Boolean)
        .sort((a, b) => a.rank - b.rank)
    : [];
  hitNumber = -1;
}

// If only constants were found, their readers are marked in their place.
function markHits() {
  const found = hits.map((hit) => hit.layer);
  markBoxes("hit", found.some((layer) => layer.at) ? found : found.flatMap(boxesOf));
  const count = hits.length.toLocaleString("en");
  byId("count").textContent = !queryText() ? "" : hitNumber < 0 ? `${count} found` : `${hitNumber + 1} of ${count}`;
  byId("previous").hidden = byId("next").hidden = !hits.length;
}

function stepThroughHits(step) {
  const from = hitNumber < 0 && step < 0 ? 0 : hitNumber; // so that a first step backwards leads to the last hit
  if (hits.length) goToHit((from + step + hits.length) % hits.length);
}

function goToHit(number) {
  hitNumber = number;
  jumpTo(hits[number].layer);
}

function searchLink(text, query) {
  return link(text, `#${new URLSearchParams({ search: query })}`, () => {
    searchBox.value = query;
    findHits();
    showHits("push");
  });
}

// The panel

function hitList() {
  const cells = ([number, hit]) => {
    const { layer, field } = hit;
    const isOwnName = field === "name" || field === "constant";
    const name = link(isOwnName ? marked(hit) : nameOf(layer), addressOf(layer.scope, layer), () => goToHit(number));
    const where = layer.scope.owner && ` in ${titleOf(layer.scope)}`;
    return [field, [name, !isOwnName && html("div", marked(hit)), html("div.faint", layer.type, where)]];
  };
  return [
    html("p", summaryLink()),
    html("h2", `${hits.length.toLocaleString("en")} found`),
    html(
      "p.faint",
      hits.length
        ? "Enter and Shift+Enter step through them."
        : "No name, tensor, state, type, shape or value holds this text.",
    ),
    table([...hits.entries()], cells, "table.keyed"),
  ];
}

// For the details of a layer that is a hit: the way back to the list, and what matched.
function matchOf(layer) {
  const hit = hits.find((each) => each.layer === layer);
  const list = searchLink(`All ${hits.length.toLocaleString("en")} found`, queryText());
  return (
    hit && [" · ", list, html("div.faint.match", `Matched its ${hit.field.replace("constant", "name")}: `, marked(hit))]
  );
}

function marked({ text, start, end }) {
  return [text.slice(0, start), html("mark", text.slice(start, end)), text.slice(end)];
}

function connectSearch() {
  searchBox.oninput = () => {
    findHits();
    showHits(chosen ? "push" : "replace");
  };
  searchBox.onkeydown = (event) => {
    if (event.key === "Enter") stepThroughHits(event.shiftKey ? -1 : 1);
  };
  byId("previous").onclick = () => stepThroughHits(-1);
  byId("next").onclick = () => stepThroughHits(1);
}
