// The drawer with a part's listing beside its source, or else the whole of both.

const LINE_HEIGHT = 18; // as in page.css
const SPARE_ROWS = 70;
const BUSIEST_LINKS = 4;

let sourceLines = 0;
for (const excerpt of data.source) {
  excerpt.offset = sourceLines;
  sourceLines += excerpt.lines.length;
}

const everyRow = [...listing.keys()];
const shownRows = () => data.parts[state.part]?.rows ?? everyRow;
const widest = (rows, key) =>
  rows.reduce((most, row) => Math.max(most, listing[row][key].length), 0);

function listingRow(index, widths) {
  const { address, text, remark, isCode, line } = listing[index];
  const time = scene().rowTimes[index];
  const marks = [
    !isCode && "data",
    line >= 0 && "linked",
    line >= 0 && line === state.line && "marked",
    index === state.row && "chosen",
  ];
  return html(
    "div",
    { class: ["line", ...marks.filter(Boolean)].join(" "), onclick: () => change({ row: index }) },
    html("span", { class: "number" }, address.padStart(widths.address)),
    html("span", {}, text.padEnd(widths.text)),
    html("span", { class: "remark" }, remark),
    time && html("span", { class: "time" }, duration(time)),
  );
}

// Only the rows in view exist, since a listing may have a hundred thousand.
let columnWidths;
function drawListing() {
  const rows = shownRows();
  const first = clamp(
    Math.floor($("listing").scrollTop / LINE_HEIGHT) - SPARE_ROWS,
    0,
    rows.length,
  );
  const visible = rows.slice(first, first + 3 * SPARE_ROWS);
  const style = {
    height: `${rows.length * LINE_HEIGHT}px`,
    paddingTop: `${first * LINE_HEIGHT}px`,
    minWidth: "fit-content",
  };
  $("listing").replaceChildren(
    html(
      "div",
      { class: "line title" },
      html("span", {}, "listing"),
      html("span", { class: "time" }, data.rowTimesHeading),
    ),
    html(
      "div",
      { style },
      visible.map((row) => listingRow(row, columnWidths)),
    ),
  );
}

function sourceRow(text, number, line, shares) {
  const comment = text.match(/^((?:[^#"]|"(?:\\.|[^"\\])*")*)(#.*)$/) ?? [text, text, ""];
  const marks = [
    shares.has(line) && "marked",
    (line === state.line || line === listing[state.row]?.line) && "chosen",
  ];
  const isUsed = data.parts.some((part) => part.lines.some(([each]) => each === line));
  return html(
    "div",
    {
      class: ["line", isUsed && "linked", ...marks].filter(Boolean).join(" "),
      onclick: () =>
        isUsed && change({ line: state.line === line ? -1 : line, layer: -1, row: -1 }),
    },
    html("span", { class: "time" }, shares.has(line) && percent(shares.get(line))),
    html("span", { class: "number" }, String(number)),
    html("span", {}, comment[1], html("span", { class: "comment" }, comment[2])),
  );
}

function drawSource() {
  const part = data.parts[state.part];
  const shares = new Map(part?.lines);
  const weightOf = ({ offset, lines }) =>
    lines.reduce(
      (sum, _, at) => sum + (shares.has(offset + at) ? shares.get(offset + at) + 1e-9 : 0),
      0,
    );
  const shown = part
    ? data.source.filter(weightOf).sort((a, b) => weightOf(b) - weightOf(a))
    : data.source;
  const rows = shown.flatMap(({ layer, file, first_line: first, lines, offset }) => [
    html(
      "div",
      { class: "line title" },
      html("span", {}, swatch(layerColour(data.layers.indexOf(layer))), `${layer}, in ${file}`),
    ),
    ...lines.map((text, at) => sourceRow(text, first + at, offset + at, shares)),
  ]);
  const excuse = data.source.length
    ? `No source line has work in this ${data.noun}.`
    : "The source was not at hand when this report was made.";
  replace($("source"), rows.length ? rows : html("p", { class: "quiet" }, excuse));
}

function trafficOf(index) {
  return [
    ["from", 1, 0],
    ["to", 0, 1],
  ].map(([way, near, far]) => {
    const links = scene().traffic.filter((link) => link[near] === index);
    const named = links
      .sort((a, b) => b[2] - a[2])
      .slice(0, BUSIEST_LINKS)
      .map((link) => `${data.parts[link[far]].name} (${link[2].toLocaleString("en")})`);
    if (links.length > BUSIEST_LINKS) named.push(`${links.length - BUSIEST_LINKS} more`);
    return links.length && `words ${way} ${named.join(", ")}`;
  });
}

function reveal(pane, top) {
  const isAbove = top < pane.scrollTop + LINE_HEIGHT;
  if (isAbove || top + LINE_HEIGHT > pane.scrollTop + pane.clientHeight) {
    pane.scrollTop = top - pane.clientHeight / 3;
  }
}

function drawInspector(changes) {
  $("inspector").hidden = !state.inspecting;
  document.body.classList.toggle("inspecting", state.inspecting);
  if (!state.inspecting) return;
  const [part, rows] = [data.parts[state.part], shownRows()];
  const facts = part ? [...describe(state.part), ...trafficOf(state.part), ...part.facts] : [];
  $("inspected").textContent = part ? titleOf(part) : "Whole listing";
  $("facts").textContent = facts.filter(Boolean).join(" · ");
  if ("part" in changes) $("listing").scrollTop = $("source").scrollTop = 0;
  columnWidths = { address: widest(rows, "address"), text: widest(rows, "text") };
  drawListing();
  drawSource();

  const wanted = rows.findIndex((row) =>
    state.row >= 0 ? row === state.row : state.line >= 0 && listing[row].line === state.line,
  );
  if (wanted >= 0) reveal($("listing"), (wanted + 1) * LINE_HEIGHT);
  const line = $("source").querySelector(".chosen") ?? $("source").querySelector(".marked");
  if (line && ("part" in changes || changes.row >= 0)) reveal($("source"), line.offsetTop);
}

views.push(drawInspector);
