// The keys. summary.js lists them for the user.

const ZOOM_STEP = 1.25;
const PAN_PIXELS = 120;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

function focusSearch() {
  searchBox.focus();
  searchBox.select();
}

// What a key does, or nothing if it is left to the browser.
function actionOf({ key, target, shiftKey, ctrlKey, metaKey, altKey }) {
  if (ctrlKey || metaKey) return key === "f" && focusSearch;
  if (altKey) return null;
  if (key === "Escape") {
    return () => {
      showSummary();
      view.focus({ preventScroll: true });
    };
  }
  if (target === searchBox) return null;
  if (key in ARROWS && !panel.contains(target)) {
    const [right, down] = ARROWS[key];
    return shiftKey ? () => panBy(right * PAN_PIXELS, down * PAN_PIXELS) : () => walk(right, down);
  }
  if (key === "Enter" && target === view) return () => openBody(chosen, shiftKey ? 1 : 0);
  const zoomIn = () => zoomBy(ZOOM_STEP);
  return {
    "/": focusSearch,
    Backspace: leaveBody,
    "+": zoomIn,
    "=": zoomIn,
    "-": () => zoomBy(1 / ZOOM_STEP),
    1: () => look({ zoom: 1 }),
    f: fit,
  }[key.length === 1 ? key.toLowerCase() : key];
}

// Up and down follow an edge. Left and right stay in the row. With nothing chosen, the walk starts at the first input.
function walk(right, down) {
  view.focus({ preventScroll: true });
  if (!drawn.scope.boxes.length) return;
  if (!chosen) return jumpTo(firstBox());
  if (!chosen.at) return jumpTo(boxesOf(chosen)[0]);
  const [x, y] = chosen.at;
  const beside = () => drawn.scope.boxes.filter(({ at }) => at[1] === y && (at[0] - x) * right > 0);
  const candidates = right ? beside() : down > 0 ? readersOf(chosen) : chosen.inputs.map((input) => input.from);
  const distance = ({ at }) => Math.hypot(at[0] - x, at[1] - y);
  const [nearest] = candidates.filter((layer) => layer?.at).sort((a, b) => distance(a) - distance(b));
  if (nearest) jumpTo(nearest);
}

function connectKeyboard() {
  addEventListener("keydown", (event) => {
    const action = actionOf(event);
    if (!action) return;
    event.preventDefault();
    action();
  });
}
