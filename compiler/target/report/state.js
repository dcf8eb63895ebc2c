// The report's data, what the reader has chosen, and the helpers that every view uses.
// Times are in nanoseconds. Parts, layers, rows and source lines go by index, with -1 for none.

const $ = (id) => document.getElementById(id);
const data = JSON.parse($("data").textContent);

const state = {
  scene: 0,
  part: -1,
  row: -1,
  inspecting: false,
  layer: -1, // while a layer or a line is in focus, all else is dimmed
  line: -1,
  showsPath: true,
};
const views = [];

function change(changes) {
  Object.assign(state, changes);
  for (const view of views) view(changes);
}

const scene = () => data.scenes[state.scene];
const shownPath = () => (state.showsPath ? scene().path : null);
const select = (part, row = -1) => change({ part, row, inspecting: true, line: -1 });
const toggleLayer = (layer) => change({ layer: state.layer === layer ? -1 : layer, line: -1 });

const listing = data.listing.map(([address, text, remark, isCode, layer, line = -1]) => ({
  address,
  text,
  remark,
  isCode,
  layer,
  line,
}));

function isInFocus(part) {
  if (state.line >= 0) return part.lines.some(([line]) => line === state.line);
  return state.layer < 0 || part.layers.some(([layer]) => layer === state.layer);
}

function unpack(numbers, tick) {
  const bars = [];
  for (let at = 0, ticks = 0; at < numbers.length; at += 5) {
    const [gap, length, idle, row, wait] = numbers.slice(at, at + 5);
    const start = ticks + gap;
    ticks = start + length;
    bars.push({
      start: start * tick,
      end: ticks * tick,
      load: length ? 1 - idle / length : 1,
      row: row - 1,
      partner: (wait >> 1) - 1,
      sends: Boolean(wait & 1),
    });
  }
  return bars;
}

for (const each of data.scenes) each.bars = each.bars.map((lane) => unpack(lane, each.tick));

// Children that are strings become text nodes. Nothing in this script parses HTML.
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "style") Object.assign(element.style, value);
    else if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else element.setAttribute(name, value);
  }
  for (const child of children.flat()) if (child) element.append(child);
  return element;
}

const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS($("grid").namespaceURI, tag), attributes, children);

function replace(element, ...children) {
  element.replaceChildren();
  fill(element, {}, children);
}

const swatch = (background, kind = "") =>
  html("i", { class: `swatch ${kind}`, style: { background } });
const theme = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);

// All light enough for dark text, and none near the red of the critical path.
const PALETTE = [
  "#6fb1f0",
  "#f5b041",
  "#5ec9a0",
  "#b79cf0",
  "#e3d84c",
  "#5ad0e0",
  "#eba6d3",
  "#a4cf5f",
  "#c9a27e",
  "#8f9ff5",
  "#ffd3a1",
  "#b5e3d2",
];

function layerColour(layer) {
  if (layer < 0) return "#c3c9d2";
  return PALETTE[layer] ?? `hsl(${30 + ((layer * 111) % 290)} 60% ${70 + (layer % 3) * 6}%)`;
}

const mainLayer = (part) => part.layers[0]?.[0] ?? -1;
const titleOf = (part) => `${data.noun} ${part.name}`;
const counted = (number, noun) =>
  `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const percent = (share) => (share > 0 && share < 0.005 ? "<1%" : `${Math.round(100 * share)}%`);
const clamp = (value, least, most) => Math.min(Math.max(value, least), most);
const loadOf = (index) => scene().busy[index] / (scene().duration || 1);

// With `step`, as many digits as it takes to tell times that far apart.
function duration(time, step) {
  const [size, unit] = time >= 1e6 ? [1e6, "ms"] : time >= 1e3 ? [1e3, "µs"] : [1, "ns"];
  const value = time / size;
  const digits = step && clamp(Math.ceil(Math.log10(size / step) - 1e-9), 0, 9);
  return `${Number(step ? value.toFixed(digits) : value.toPrecision(4))} ${unit}`;
}

function showTip(event, lines) {
  const tip = $("tip");
  tip.textContent = lines.filter(Boolean).join("\n");
  tip.hidden = false;
  Object.assign(tip.style, { left: "0", top: "0" });
  const below = event.clientY + 18 + tip.offsetHeight < innerHeight;
  Object.assign(tip.style, {
    left: `${clamp(event.clientX + 14, 0, innerWidth - tip.offsetWidth - 20)}px`,
    top: `${event.clientY + (below ? 18 : -10 - tip.offsetHeight)}px`,
  });
}

function hideTip() {
  $("tip").hidden = true;
}

const tipped = (lines) => ({
  onpointermove: (event) => showTip(event, lines()),
  onpointerleave: hideTip,
});

function describe(index) {
  const running = scene().path?.running[index];
  return [
    data.parts[index].layers
      .map(([layer, share]) => `${data.layers[layer]} ${percent(share)}`)
      .join(", "),
    `busy ${duration(scene().busy[index])} (${percent(loadOf(index))})`,
    running && `${duration(running)} on the critical path`,
  ];
}
