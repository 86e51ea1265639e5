// Makes elements. A name from the model reaches the page only through here, and only as a text node.

const MOST_ROWS_AT_ONCE = 500;

function byId(id) {
  return document.getElementById(id);
}

// `tag` may carry classes, as in "span.faint". Children that are arrays are flattened, and empty ones are dropped.
function html(tag, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name);
  element.classList.add(...classes);
  return filled(element, children);
}

function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return filled(element, children);
}

function filled(element, children) {
  for (const child of children.flat(Infinity)) if (child) element.append(child);
  return element;
}

// A plain click runs `action`. Any other click is left to the browser, which may open `address` in a new tab.
function link(text, address, action) {
  const element = html("a", text);
  element.href = address;
  element.onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    action();
  };
  return element;
}

// A row for each item, with the cells that `cellsOf` gives. A very long table shows its rest on request.
function table(items, cellsOf, tag = "table") {
  const rows = (some) =>
    some.map((item) =>
      html(
        "tr",
        cellsOf(item).map((cell) => html("td", cell)),
      ),
    );
  const element = html(tag, rows(items.slice(0, MOST_ROWS_AT_ONCE)));
  if (items.length <= MOST_ROWS_AT_ONCE) return element;
  const more = html("button", `Show all ${items.length.toLocaleString("en")}`);
  more.onclick = () => {
    filled(element, rows(items.slice(MOST_ROWS_AT_ONCE)));
    more.remove();
  };
  return [element, more];
}

function section(title, items, cellsOf, tag) {
  return items.length ? html("section", html("h3", title), table(items, cellsOf, tag)) : null;
}

// A section whose first column is a short label.
function keyedSection(title, items, cellsOf = (item) => item) {
  return section(title, items, cellsOf, "table.keyed");
}

function joined(parts, separator) {
  return parts.flatMap((part, index) => (index ? [separator, part] : [part]));
}

function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

function shortened(text, length) {
  return text.length > length ? `…${text.slice(1 - length)}` : text;
}

function showTime(microseconds) {
  return microseconds >= 1000 ? `${(microseconds / 1000).toFixed(2)} ms` : `${microseconds.toFixed(1)} µs`;
}
