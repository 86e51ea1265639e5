// The page's data, with each index replaced by the layer or the scope that it stands for.

const { summary, layers, scopes } = JSON.parse(byId("data").textContent);

function layerAt(index) {
  return layers[index] ?? null;
}

function connectScopes() {
  for (const [index, scope] of scopes.entries()) {
    Object.assign(scope, { index, owner: layerAt(scope.owner) });
    for (const box of scope.boxes) layers[box.layer].at = box.at;
    scope.boxes = scope.boxes.map((box) => layers[box.layer]);
    for (const edge of scope.edges) Object.assign(edge, { from: layers[edge.from], to: layers[edge.to] });
  }
}

function connectLayers() {
  for (const [index, layer] of layers.entries()) {
    Object.assign(layer, { index, scope: scopes[layer.scope], problems: [], problemsInside: [], ties: [] });
    for (const output of layer.outputs) output.readers = [];
    for (const key of ["readAt", "writtenAt"]) layer[key] = (layer[key] ?? []).map(layerAt);
  }
  for (const layer of layers) {
    for (const input of layer.inputs) {
      Object.assign(input, { from: layerAt(input.from), stored: layerAt(input.stored) });
      input.from?.outputs[input.output].readers.push(layer);
    }
    layer.bodies = layer.bodies.map(({ scope, ties }) => Object.assign(scopes[scope], { ties }));
    for (const tie of layer.bodies.flatMap((body) => body.ties)) {
      tie.inner = layerAt(tie.inner);
      tie.outer = (tie.is_input ? layer.inputs : layer.outputs)[tie.port];
      tie.inner?.ties.push(tie);
    }
  }
}

function attachProblems() {
  for (const problem of summary.problems) {
    problem.layer = layerAt(problem.layer_index);
    problem.layer?.problems.push(problem);
    for (const scope of problem.layer ? wayTo(problem.layer.scope) : []) scope.owner?.problemsInside.push(problem);
  }
}

function attachTimes(rows) {
  for (const row of rows) {
    row.layer = layerAt(row.layer_index);
    if (row.layer) row.layer.time = row;
    for (const index of row.fused) layers[index].fusedInto = row.layer;
    attachTimes(row.layers);
  }
}

// The scopes from the outermost one down to `scope`.
function wayTo(scope) {
  return scope.owner ? [...wayTo(scope.owner.scope), scope] : [scope];
}

function readersOf(layer) {
  return [...new Set(layer.outputs.flatMap((output) => output.readers))];
}

// The boxes that stand for a layer. A constant has none of its own, so its readers do.
function boxesOf(layer) {
  return layer.at ? [layer] : readersOf(layer).flatMap(boxesOf);
}

function nameOf(layer) {
  return layer.name || `${layer.type} ${layer.id}`;
}

function titleOf(scope) {
  return scope.owner ? `${nameOf(scope.owner)} (${scope.branch || "body"})` : summary.name;
}

// The tensor that an input reads: by its own name if it has one, or else by that of its layer.
function sourceName({ from, output }) {
  const { names, role } = from.outputs[output];
  if (names.includes(from.name) || (from.outputs.length === 1 && !names.length)) return nameOf(from);
  return names[0] ?? `${nameOf(from)}:${role}`;
}

// Whether a row of the profile holds a hundredth of the time or more.
function isSlow(row) {
  return row.microseconds >= summary.profile.microseconds / 100;
}

function shareOf(microseconds) {
  return `${Math.round((100 * microseconds) / summary.profile.microseconds)}%`;
}

function worstOf(problems) {
  return problems.some((problem) => problem.severity === "error") ? "error" : problems.length ? "warning" : "";
}

connectScopes();
connectLayers();
attachProblems();
attachTimes(summary.profile?.layers ?? []);
for (const [owner, body] of summary.profile?.idle_bodies ?? []) layers[owner].bodies[body].isIdle = true;
