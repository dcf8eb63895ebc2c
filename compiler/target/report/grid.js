// The parts where they lie, striped by layer, and the links between them by traffic.

const GAP = 17;
const MARGIN = GAP / 2 + 1;
const CELL_HEIGHT = 43;
const CELL_WIDTH = Math.max(CELL_HEIGHT, ...data.parts.map((part) => 8 * part.name.length + 16));

const cornerOf = ([column, row]) => [
  MARGIN + column * (CELL_WIDTH + GAP),
  MARGIN + row * (CELL_HEIGHT + GAP),
];

function centreOf(index) {
  const [x, y] = cornerOf(data.parts[index].cell);
  return [x + CELL_WIDTH / 2, y + CELL_HEIGHT / 2];
}

function areNeighbours(from, to) {
  const [a, b] = [data.parts[from].cell, data.parts[to].cell];
  return Math.abs(a[0] - b[0]) + Math.abs(a[1] - b[1]) === 1;
}

const partAt = new Map(data.parts.map((part) => [String(part.cell), part]));
const cellBox = (grow = 0) => ({
  x: -grow,
  y: -grow,
  width: CELL_WIDTH + 2 * grow,
  height: CELL_HEIGHT + 2 * grow,
  rx: 5 + grow,
});

function vacantCells() {
  const cells = [];
  for (let column = 0; column < data.grid[0]; ++column) {
    for (let row = 0; row < data.grid[1]; ++row) {
      const [x, y] = cornerOf([column, row]);
      if (!partAt.has(String([column, row]))) {
        cells.push(svg("rect", { ...cellBox(), x, y, class: "vacant" }));
      }
    }
  }
  return cells;
}

function groupBorders() {
  const [width, height] = [CELL_WIDTH + GAP, CELL_HEIGHT + GAP];
  // A set, since a side that two groups share would otherwise fill in its own dashes.
  const sides = new Set();
  for (const { cell, group } of data.parts.filter((part) => part.group)) {
    const [x, y] = cornerOf(cell).map((edge) => edge - GAP / 2);
    const ends = (right, down) =>
      partAt.get(String([cell[0] + right, cell[1] + down]))?.group !== group;
    if (ends(0, -1)) sides.add(`M${x} ${y}h${width}`);
    if (ends(0, 1)) sides.add(`M${x} ${y + height}h${width}`);
    if (ends(-1, 0)) sides.add(`M${x} ${y}v${height}`);
    if (ends(1, 0)) sides.add(`M${x + width} ${y}v${height}`);
  }
  return sides.size && svg("path", { class: "border", d: [...sides].join("") });
}

function stripes(part) {
  let x = 0;
  return (part.layers.length ? part.layers : [[-1, 1]]).map(([layer, share]) => {
    const stripe = { x, width: CELL_WIDTH - x, height: CELL_HEIGHT, fill: layerColour(layer) };
    x = Math.min(x + share * CELL_WIDTH, CELL_WIDTH);
    return svg("rect", stripe);
  });
}

function cell(part, index) {
  const running = shownPath()?.running ?? [];
  const weight = running[index] && 1 + 3 * Math.sqrt(running[index] / Math.max(...running));
  const meter = { x: 5, y: CELL_HEIGHT - 8, width: CELL_WIDTH - 10, height: 3.5, rx: 1.5 };
  const isDimmed = !isInFocus(part) || isBystander(index);
  const marks = [index === state.part && "selected", isDimmed && "dimmed"];
  const attributes = {
    id: `part-${index}`,
    class: ["part", ...marks.filter(Boolean)].join(" "),
    transform: `translate(${cornerOf(part.cell)})`,
    tabindex: 0,
    role: "button",
    "aria-label": titleOf(part),
    onclick: () => select(index),
    onkeydown: (event) => event.key === "Enter" && select(index),
    ...tipped(() => [titleOf(part), ...describe(index)]),
  };
  return svg(
    "g",
    attributes,
    svg("g", { "clip-path": "url(#rounded)" }, stripes(part)),
    weight && svg("rect", { ...cellBox(), class: "frame", "stroke-width": weight }),
    svg("rect", { ...cellBox(4), class: "halo" }),
    svg("text", { class: "name", x: CELL_WIDTH / 2, y: 17 }, part.name),
    svg("text", { class: "caption", x: CELL_WIDTH / 2, y: 29.5 }, part.caption),
    svg("rect", { ...meter, class: "track" }),
    svg("rect", { ...meter, class: "load", width: meter.width * Math.min(loadOf(index), 1) }),
  );
}

// An arrow across the gap. The two directions of a link lie side by side.
function arrow(from, to, words, most) {
  const [[x1, y1], [x2, y2]] = [centreOf(from), centreOf(to)];
  const isBack = ([a, b]) => a === to && b === from;
  const side = scene().traffic.some(isBack) ? 8.5 : 0;
  const critical = shownPath()?.traffic.find(([a, b]) => a === from && b === to)?.[2];
  const half = 0.5 + 4.5 * Math.sqrt(words / most);
  const [end, neck, barb] = [GAP / 2 - 1, GAP / 2 - 4.5 - half * 0.7, half + 2.2];
  const angle = (Math.atan2(y2 - y1, x2 - x1) * 180) / Math.PI;
  const isDimmed = !isInFocus(data.parts[from]) && !isInFocus(data.parts[to]);
  return svg("path", {
    class: `link ${critical ? "critical" : ""} ${isDimmed ? "dimmed" : ""}`,
    d: `M${-end} ${-half}H${neck}V${-barb}L${end} 0L${neck} ${barb}V${half}H${-end}z`,
    transform: `translate(${(x1 + x2) / 2} ${(y1 + y2) / 2}) rotate(${angle}) translate(0 ${side})`,
    ...tipped(() => [
      `${data.parts[from].name} to ${data.parts[to].name}`,
      counted(words, "word"),
      critical && `${critical.toLocaleString("en")} on the critical path`,
    ]),
  });
}

function arc(from, to, words, most) {
  const [[x1, y1], [x2, y2]] = [centreOf(from), centreOf(to)];
  const bend = [(x1 + x2) / 2 + (y1 - y2) / 6, (y1 + y2) / 2 + (x2 - x1) / 6];
  const width = 1 + 6 * Math.sqrt(words / most);
  return svg("path", {
    class: "arc",
    d: `M${x1} ${y1}Q${bend} ${x2} ${y2}`,
    "stroke-width": width,
  });
}

// Where links join more than neighbours they would hide the parts, so only the chosen one's show.
const isMesh = data.scenes.every((each) => each.traffic.every(([a, b]) => areNeighbours(a, b)));

function isBystander(index) {
  if (isMesh || state.part < 0 || state.part === index || state.line >= 0) return false;
  return !scene().traffic.some(([a, b]) => [a, b].includes(index) && [a, b].includes(state.part));
}

function drawGrid() {
  const { traffic } = scene();
  const most = Math.max(...traffic.map(([, , words]) => words));
  const drawn = traffic.filter(([a, b]) => isMesh || (a !== b && [a, b].includes(state.part)));
  const [width, height] = cornerOf(data.grid).map((edge) => edge - GAP + MARGIN);
  const focused = document.activeElement?.closest(".part")?.id;
  $("grid").setAttribute("viewBox", `0 0 ${width} ${height}`);
  $("grid").style.maxHeight = `${1.3 * height}px`;
  replace(
    $("grid"),
    svg("clipPath", { id: "rounded" }, svg("rect", cellBox())),
    isMesh && vacantCells(),
    groupBorders(),
    !isMesh && drawn.map((link) => arc(...link, most)),
    data.parts.map(cell),
    isMesh && drawn.map((link) => arrow(...link, most)),
  );
  $(focused)?.focus({ preventScroll: true });

  const widest = traffic.length ? ` The widest link carries ${counted(most, "word")}.` : "";
  $("grid-hint").textContent =
    `Click on any ${data.noun} for its ${isMesh ? "code" : "code and links"}. ` +
    `Its meter shows how much of the time it is busy.${widest}`;
  replace(
    $("legend"),
    data.layers.map((name, layer) =>
      html(
        "button",
        { "aria-pressed": layer === state.layer, onclick: () => toggleLayer(layer) },
        swatch(layerColour(layer)),
        name,
      ),
    ),
  );
}

views.push(drawGrid);
