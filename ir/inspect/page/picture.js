// Draws the boxes and edges of one scope, at the places that Python chose.

const BOX = { width: 196, height: 56 };
const MARGIN = 70; // around the outermost boxes, for the edges that lead back
const FAR = 600; // a longer edge with no route is drawn faintly, since it passes behind boxes

const drawing = byId("drawing");
let drawn = null; // the scope on view, its bounds, and the elements of its boxes and edges

function draw(scope) {
  const ends = spreadEnds(scope.edges.filter((edge) => !leadsBack(edge)));
  const edges = new Map(scope.edges.map((edge, index) => [edge, drawEdge(edge, ends.get(edge), index)]));
  const boxes = new Map(scope.boxes.map((layer) => [layer, drawBox(layer)]));
  drawn = { scope, edges, boxes, bounds: boundsOf(scope) };
  drawing.replaceChildren(svg("g", {}, [...edges.values()], [...boxes.values()]));
}

function boundsOf(scope) {
  const points = [...scope.boxes.map((layer) => layer.at), ...scope.edges.flatMap((edge) => edge.bends)];
  const [right, bottom] = [0, 1].map((axis) => points.reduce((most, at) => Math.max(most, at[axis]), 0));
  const [left, top] = [BOX.width, BOX.height].map((size) => -size / 2 - MARGIN);
  return { left, top, width: right - 2 * left, height: bottom - 2 * top };
}

// Boxes

function drawBox(layer) {
  const damage =
    worstOf(layer.problems) || (layer.problemsInside.length ? `${worstOf(layer.problemsInside)} inside` : "");
  const look = layer.look === "plain" && layer.forms ? "member" : layer.look;
  const [heading, name, tensor] = linesOf(layer);
  return svg(
    "g",
    { class: `box ${look} ${damage}`, transform: `translate(${layer.at})`, "data-index": layer.index },
    svg("title", {}, `${layer.type}\n${layer.name}\n${tensor}`),
    rectangle("ring", 5),
    rectangle("face", 0),
    svg("text", { class: "type", y: -10 }, shortened(heading, 23)),
    svg("text", { class: "name", y: 6 }, shortened(name, 27)),
    svg("text", { y: 21 }, shortened(tensor, 27)),
    layer.time && isSlow(layer.time) && drawTime(layer.time.microseconds),
  );
}

function linesOf(layer) {
  const [tie] = layer.ties;
  const role = tie?.role ?? (layer.look === "state" && layer.type === "Result" ? "next state" : "");
  const heading = layer.type + (role ? ` · ${role}` : "") + (layer.bodies.length ? " [+]" : "");
  const source = tie?.is_input && tie.outer?.from ? `← ${shortened(sourceName(tie.outer), 25)}` : "";
  return [heading, source || layer.variable || layer.name, (layer.outputs[0] ?? layer.inputs[0])?.tensor ?? ""];
}

function rectangle(name, padding) {
  const [width, height] = [BOX.width + 2 * padding, BOX.height + 2 * padding];
  return svg("rect", { class: name, x: -width / 2, y: -height / 2, width, height, rx: 6 + padding });
}

// A label on the lower right corner, which is stronger for a larger share of the time.
function drawTime(microseconds) {
  const text = `${showTime(microseconds)} · ${shareOf(microseconds)}`;
  const width = 7 * text.length + 8;
  const [x, y] = [BOX.width / 2 - width + 6, BOX.height / 2 - 3];
  const opacity = 0.7 + 0.3 * Math.min(1, (5 * microseconds) / summary.profile.microseconds);
  return [
    svg("rect", { class: "share", x, y, width, height: 17, rx: 8, opacity }),
    svg("text", { class: "time", x: x + width / 2, y: y + 12.5 }, text),
  ];
}

// Edges

function leadsBack(edge) {
  return edge.kind === "state" || edge.to.at[1] <= edge.from.at[1];
}

// Where each edge meets the top of its box. They lie side by side there, in the order in which they arrive.
function spreadEnds(edges) {
  const arrivesFrom = (edge) => (edge.bends.at(-1) ?? edge.from.at)[0];
  const ends = new Map();
  for (const [layer, arriving] of Map.groupBy(edges, (edge) => edge.to)) {
    const gap = Math.min(16, (BOX.width - 30) / arriving.length);
    arriving.sort((a, b) => arrivesFrom(a) - arrivesFrom(b));
    arriving.forEach((edge, place) => ends.set(edge, layer.at[0] + gap * (place - (arriving.length - 1) / 2)));
  }
  return ends;
}

function drawEdge(edge, endX, index) {
  const isFar = edge.kind === "data" && !edge.bends.length && Math.abs(edge.to.at[1] - edge.from.at[1]) > FAR;
  const route = leadsBack(edge) ? routeAround(edge, index) : routeDown(edge, endX);
  const arrow = "m-4,-6 l4,6 l4,-6";
  return svg("path", { class: `edge ${edge.kind}${isFar ? " far" : ""}`, d: `M${edge.from.at} ${route} ${arrow}` });
}

function routeDown({ from, to, bends }, endX) {
  const stops = [from.at, ...bends, [endX, to.at[1]]];
  const reach = BOX.height / 2;
  const curves = stops.slice(1).map(([x, y], index) => {
    const [lastX, lastY] = stops[index];
    const middle = (lastY + y) / 2;
    return `V${lastY + reach} C${lastX},${middle - 3} ${x},${middle - 3} ${x},${y - reach - 6} v6`;
  });
  return curves.join(" ");
}

// Out of the bottom of one box, up beside both, and into the top of the other. Neighbours take different lanes.
function routeAround({ from, to }, index) {
  const lane = index % 4;
  const side = freeLane(from, to) + 4 * lane;
  const [below, above] = [from.at[1] + BOX.height / 2, to.at[1] - BOX.height / 2];
  return `V${below + 9 + 4 * lane} H${side} V${above - 14 - 4 * lane} H${to.at[0] + BOX.width / 4} V${above}`;
}

// The nearest line to the right of both boxes that runs between their rows without meeting a box.
function freeLane(from, to) {
  const [top, bottom] = [Math.min(from.at[1], to.at[1]), Math.max(from.at[1], to.at[1])];
  const between = from.scope.boxes.filter(({ at: [, y] }) => top <= y && y <= bottom);
  const clearance = BOX.width / 2 + 7;
  let lane = Math.max(from.at[0], to.at[0]) + clearance;
  for (const x of between.map(({ at }) => at[0]).sort((a, b) => a - b)) {
    if (Math.abs(x - lane) < clearance) lane = x + clearance;
  }
  return lane;
}

// Marks

function markBoxes(name, some) {
  const marked = new Set(some);
  for (const [layer, element] of drawn.boxes) element.classList.toggle(name, marked.has(layer));
}

function markChosen(layer) {
  markBoxes("chosen", [layer]);
  markBoxes("reader", layer && !layer.at ? boxesOf(layer) : []);
  for (const [edge, element] of drawn.edges) element.classList.toggle("lit", edge.from === layer || edge.to === layer);
}

function layerUnder(event) {
  return layerAt(event.target.closest(".box")?.dataset.index);
}

function savePicture() {
  const { left, top, width, height } = drawn.bounds;
  const frame = {
    id: "picture",
    viewBox: `${left} ${top} ${width} ${height}`,
    width,
    height,
    style: "color-scheme: light",
  };
  const copy = svg("svg", frame, svg("style", {}, byId("style").textContent), drawing.firstChild.cloneNode(true));
  const file = new Blob([new XMLSerializer().serializeToString(copy)], { type: "image/svg+xml" });
  Object.assign(html("a"), { href: URL.createObjectURL(file), download: `${titleOf(drawn.scope)}.svg` }).click();
}
