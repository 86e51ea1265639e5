// Where the user is: the scope on view, the chosen layer, the camera and the search.
// The address holds all four, so Back, Forward, a reload and a copied link lead to the same place.

const ADDRESS_DELAY = 250; // in milliseconds; browsers limit how often a page may change its address

const panel = byId("panel");
let chosen = null;
let leftPlaces = {}; // by a scope's index, the camera and the chosen layer with which it was left
let addressTimer = 0;

// What the user can do

function choose(layer) {
  move("push", () => (chosen = layer));
}

function jumpTo(layer) {
  move("push", () => {
    changeScope(layer.scope);
    chosen = layer;
    bringIntoView(boxesOf(layer)[0]);
  });
}

function enter(scope) {
  move("push", () => (scope === drawn.scope ? (chosen = null) : changeScope(scope)));
}

function leaveBody() {
  if (drawn.scope.owner) enter(drawn.scope.owner.scope);
}

function showSummary() {
  move("push", () => {
    searchBox.value = "";
    findHits();
    chosen = null;
  });
}

function showHits(step) {
  move(step, () => (chosen = null));
  searchBox.focus();
}

// A scope that was seen before is shown as it was left. Else the way out of a body leads to its loop or branch.
function changeScope(scope) {
  if (scope === drawn.scope) return;
  const from = wayTo(drawn.scope).find((body) => body.owner?.scope === scope)?.owner;
  const place = leftPlaces[scope.index];
  leftPlaces[drawn.scope.index] = { camera, layer: chosen?.index };
  draw(scope);
  chosen = place ? layerAt(place.layer) : (from ?? null);
  if (place) look(place.camera);
  else lookAtStart();
  if (!place && from) bringIntoView(from);
}

// Makes a `change`, shows its outcome, and either "push"es it onto the browser's history or "replace"s the last step.
function move(step, change) {
  const [scopeBefore, chosenBefore, panelBefore] = [drawn.scope, chosen, panel.dataset.shows];
  if (step === "push") writeAddress("replace", shownQuery);
  change();
  refresh();
  const hasMoved = scopeBefore !== drawn.scope || chosenBefore !== chosen || panelBefore !== panel.dataset.shows;
  writeAddress(hasMoved ? step : "replace");
}

// What the page shows

let shownQuery = ""; // the search box has changed already when a move begins

function refresh() {
  const { scope } = drawn;
  const shows = chosen ? "layer" : queryText() ? "hits" : "summary";
  const content = { layer: () => detailsOf(chosen), hits: hitList, summary: () => summaryOf(scope) }[shows]();
  panel.replaceChildren(html("div", content));
  panel.dataset.shows = shows;
  panel.scrollTop = 0;
  shownQuery = queryText();

  markChosen(chosen);
  markHits();
  byId("path").replaceChildren(...wayTo(scope).map((outer) => scopeLink(outer, shortened(titleOf(outer), 30))));
  byId("leave").hidden = !scope.owner;
  byId("status").textContent = statusOf(scope);
  view.ariaLabel = chosen ? `${chosen.type} ${nameOf(chosen)}` : `The graph of ${titleOf(scope)}`;
  if (document.activeElement === document.body) view.focus({ preventScroll: true }); // a link that had it is gone
}

function statusOf(scope) {
  const unboxed = scope.size - scope.boxes.length;
  const constants = unboxed ? `; ${counted(unboxed, "constant")} shown only in the details` : "";
  return counted(scope.size, "layer") + constants + (scope.isIdle ? "; not run in the profiled call" : "");
}

// The address

function addressOf(scope, layer, more = {}) {
  return `#${new URLSearchParams({ ...(layer ? { layer: layer.index } : { scope: scope.index }), ...more })}`;
}

function writeAddress(step, query = queryText()) {
  clearTimeout(addressTimer);
  const at = [camera.x.toFixed(1), camera.y.toFixed(1), camera.zoom.toPrecision(5)].join("_");
  const address = addressOf(drawn.scope, chosen, { at, ...(query && { search: query }) });
  try {
    history[`${step}State`](leftPlaces, "", address);
  } catch {
    // A sandboxed frame, such as a notebook's, has no history. All else works there.
  }
}

function followAddress() {
  const parts = new URLSearchParams(location.hash.slice(1));
  const whole = (key) => (/^\d+$/.test(parts.get(key)) ? Number(parts.get(key)) : null);
  const [x, y, zoom] = (parts.get("at") ?? "").split("_").map(Number);
  leftPlaces = history.state ?? {};
  chosen = layerAt(whole("layer"));
  const scope = chosen?.scope ?? scopes[whole("scope")] ?? scopes[0];
  if (scope !== drawn?.scope) draw(scope);
  if ([x, y, zoom].every(Number.isFinite)) {
    look({ x, y, zoom });
  } else {
    lookAtStart();
    if (chosen) bringIntoView(boxesOf(chosen)[0]);
  }
  searchBox.value = parts.get("search") ?? "";
  findHits();
  hitNumber = hits.findIndex((hit) => hit.layer === chosen);
  refresh();
}

function connectNavigation() {
  addEventListener("popstate", followAddress);
  addEventListener("beforeunload", () => writeAddress("replace"));
  view.addEventListener("moved", () => {
    clearTimeout(addressTimer);
    addressTimer = setTimeout(writeAddress, ADDRESS_DELAY, "replace");
  });
  view.onclick = (event) => layerUnder(event) && choose(layerUnder(event));
  view.ondblclick = (event) => openBody(layerUnder(event), 0);
}

function openBody(layer, number) {
  const body = layer?.bodies[number];
  if (body) enter(body);
}
