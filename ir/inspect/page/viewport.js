// Pans and zooms the picture. A `camera` is the point of the picture in the middle of the view, and the zoom.
// The picture has half a view of room on every side, so the browser's own scrolling can bring any point to the middle.

const MOST_ZOOM = 3;
const READABLE_ZOOM = 0.85;
const LEAST_ZOOM_WITH_TEXT = 0.3;
const FIT_PADDING = 8;
const DRAG_PIXELS = 4; // a pointer that moves less is clicking

const view = byId("view");
let camera = { x: 0, y: 0, zoom: 1 };
let scrolledTo = [0, 0]; // by `look`; any other position comes from the user

function clamp(value, low, high) {
  return Math.min(Math.max(value, low), high);
}

function fittingZoom() {
  const [width, height] = [view.clientWidth, view.clientHeight].map((size) => Math.max(size - 2 * FIT_PADDING, 1));
  return Math.min(1, width / drawn.bounds.width, height / drawn.bounds.height);
}

function allowedZoom(zoom) {
  return clamp(zoom, Math.min(fittingZoom(), 0.5), MOST_ZOOM);
}

function look(change) {
  const { left, top, width, height } = drawn.bounds;
  const wanted = { ...camera, ...change };
  const zoom = allowedZoom(wanted.zoom);
  camera = { x: clamp(wanted.x, left, left + width), y: clamp(wanted.y, top, top + height), zoom };

  const [roomX, roomY] = [view.clientWidth / 2, view.clientHeight / 2];
  Object.assign(byId("picture").style, {
    width: `${width * zoom + 2 * roomX}px`,
    height: `${height * zoom + 2 * roomY}px`,
  });
  drawing.setAttribute("transform", `translate(${roomX},${roomY}) scale(${zoom}) translate(${-left},${-top})`);
  drawing.classList.toggle("distant", zoom < LEAST_ZOOM_WITH_TEXT);
  view.scrollTo((camera.x - left) * zoom, (camera.y - top) * zoom);
  scrolledTo = [view.scrollLeft, view.scrollTop];

  byId("zoom-reset").textContent = `${Number((zoom * 100).toPrecision(zoom < 1 ? 2 : 3))}%`;
  byId("zoom-in").disabled = zoom >= MOST_ZOOM;
  byId("zoom-out").disabled = zoom <= allowedZoom(0);
  view.dispatchEvent(new Event("moved"));
}

function followScrolling() {
  if (view.scrollLeft === scrolledTo[0] && view.scrollTop === scrolledTo[1]) return;
  scrolledTo = [view.scrollLeft, view.scrollTop];
  const { left, top } = drawn.bounds;
  camera = { ...camera, x: left + view.scrollLeft / camera.zoom, y: top + view.scrollTop / camera.zoom };
  view.dispatchEvent(new Event("moved"));
}

function fit() {
  const { left, top, width, height } = drawn.bounds;
  look({ x: left + width / 2, y: top + height / 2, zoom: fittingZoom() });
}

// The whole graph if its names can be read at that size, or else its beginning.
function lookAtStart() {
  if (fittingZoom() >= READABLE_ZOOM || !drawn.scope.boxes.length) return fit();
  const { left, top, width, height } = drawn.bounds;
  const zoom = clamp(view.clientWidth / width, READABLE_ZOOM, 1);
  const [x, y] = firstBox().at;
  const [reachX, reachY] = [view.clientWidth / 2 / zoom, view.clientHeight / 2 / zoom];
  look({
    x: width > 2 * reachX ? clamp(x, left + reachX, left + width - reachX) : left + width / 2,
    y: height > 2 * reachY ? Math.max(top + reachY, y) : top + height / 2,
    zoom,
  });
}

// A body begins at its cell, if it has one. Else the topmost input is taken, and real numbers go before counters.
function firstBox() {
  const { boxes, owner } = drawn.scope;
  const cells = owner ? boxes.filter((layer) => layer.type.endsWith("Cell")) : [];
  const inputs = boxes.filter((layer) => layer.type === "Parameter");
  const data = inputs.filter((layer) => layer.outputs[0]?.tensor.startsWith("f") && !layer.ties[0]?.outer?.stored);
  const candidates = [cells, data, inputs, boxes].find((some) => some.length);
  return candidates.reduce((top, layer) => (layer.at[1] < top.at[1] ? layer : top));
}

// Moves only if the box is not yet in full view at a readable size.
function bringIntoView({ at: [x, y] }) {
  const isInView = (distance, size, room) => (Math.abs(distance) + size) * camera.zoom < room / 2;
  const isSeen =
    isInView(x - camera.x, BOX.width / 2, view.clientWidth) &&
    isInView(y - camera.y, 1.5 * BOX.height, view.clientHeight);
  if (camera.zoom < READABLE_ZOOM) look({ x, y, zoom: 1 });
  else if (!isSeen) look({ x, y });
}

// The point under `pointer` stays where it is. With no pointer, that is the middle of the view.
function zoomBy(factor, pointer) {
  const zoom = allowedZoom(camera.zoom * factor);
  const frame = view.getBoundingClientRect();
  const offsetX = pointer ? pointer.clientX - frame.left - view.clientWidth / 2 : 0;
  const offsetY = pointer ? pointer.clientY - frame.top - view.clientHeight / 2 : 0;
  const shift = 1 / camera.zoom - 1 / zoom;
  look({ x: camera.x + offsetX * shift, y: camera.y + offsetY * shift, zoom });
}

function panBy(pixelsX, pixelsY) {
  look({ x: camera.x + pixelsX / camera.zoom, y: camera.y + pixelsY / camera.zoom });
}

// One pointer drags the picture, and two pinch it.
function followPointers() {
  const pointers = new Map(); // the latest event of each pointer that is down
  const distance = (a, b) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);
  const picture = byId("picture");
  picture.onpointerdown = (event) => {
    if (event.button === 0) pointers.set(event.pointerId, event);
  };
  picture.onpointermove = (event) => {
    const last = pointers.get(event.pointerId);
    if (!last || (!picture.hasPointerCapture(event.pointerId) && distance(event, last) < DRAG_PIXELS)) return;
    picture.setPointerCapture(event.pointerId); // which also keeps the drag from ending in a click on a box
    const other = [...pointers.values()].find((pointer) => pointer !== last);
    if (other) zoomBy(distance(event, other) / (distance(last, other) || 1), other);
    else panBy(last.clientX - event.clientX, last.clientY - event.clientY);
    pointers.set(event.pointerId, event);
  };
  for (const name of ["pointerup", "pointercancel"])
    addEventListener(name, (event) => pointers.delete(event.pointerId));
}

function connectViewport() {
  followPointers();
  view.onscroll = followScrolling;
  view.onwheel = (event) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    zoomBy(Math.exp(-clamp(event.deltaY, -20, 20) / 100), event);
  };
  new ResizeObserver(() => look({})).observe(view);
}
