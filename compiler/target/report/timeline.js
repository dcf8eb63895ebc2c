// A lane for each part, under an overview of the whole run that shows how many parts are busy.

const LANE = clamp(Math.floor(760 / data.parts.length), 6, 17);
const GROUP_TITLE = 18;
const OVERVIEW = 36;
const AXIS = 22;
const GUTTER = 14 + 6.7 * Math.max(4, ...data.parts.map((part) => part.name.length));
const SHORTEST_VIEW = 10;

let lanesHeight = 3;
const laneTops = data.parts.map((part, index) => {
  if (part.group && part.group !== data.parts[index - 1]?.group) lanesHeight += GROUP_TITLE;
  lanesHeight += LANE;
  return lanesHeight - LANE;
});

const view = { start: 0, end: 1 };
const extent = () => scene().barsUntil || 1;
const plotWidth = () => Math.max($("lanes").clientWidth - GUTTER, 1);
const timeAt = (x) => view.start + ((x - GUTTER) / plotWidth()) * (view.end - view.start);

function look(start, end) {
  const length = clamp(end - start, Math.min(SHORTEST_VIEW, extent()), extent());
  view.start = clamp((start + end - length) / 2, 0, extent() - length);
  view.end = view.start + length;
  drawTimeline();
}

function zoom(factor, around = (view.start + view.end) / 2) {
  const kept = Math.max(1 / factor, SHORTEST_VIEW / (view.end - view.start));
  look(around - (around - view.start) * kept, around + (view.end - around) * kept);
}

const pan = (time) => look(view.start + time, view.end + time);

function pen(canvas, height) {
  canvas.style.height = `${height}px`;
  canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  context.textBaseline = "middle";
  context.font = `11px ${theme("mono")}`;
  return context;
}

function ticks() {
  const least = ((view.end - view.start) / plotWidth()) * 110;
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * [1, 2, 5, 10].find((factor) => power * factor >= least);
  const times = [];
  for (let n = Math.ceil(view.start / step); n * step <= view.end; ++n) times.push(n * step);
  return { step, times };
}

function busyCounts(columns) {
  if (scene().counts?.length === columns) return scene().counts;
  const counts = new Float64Array(columns);
  const scale = columns / extent();
  for (const bar of scene().bars.flat()) {
    const [from, to] = [bar.start * scale, Math.min(bar.end * scale, columns)];
    for (let x = Math.floor(from); x < to; ++x) {
      counts[x] += bar.load * (Math.min(to, x + 1) - Math.max(from, x));
    }
  }
  scene().counts = counts;
  return counts;
}

function drawOverview(xOf) {
  const context = pen($("overview"), OVERVIEW + AXIS);
  const counts = busyCounts(Math.ceil(plotWidth() / 2));
  const most = Math.max(1, Math.ceil(Math.max(...counts) - 1e-6));
  const width = plotWidth() / counts.length;
  context.fillStyle = theme("faint");
  context.fillRect(GUTTER, 0, plotWidth(), OVERVIEW);
  context.fillStyle = theme("link");
  context.beginPath();
  for (const [x, count] of counts.entries()) {
    context.rect(GUTTER + x * width, OVERVIEW, width, (-OVERVIEW * count) / most);
  }
  context.fill();
  if (view.end - view.start < extent()) {
    const [left, right] = [view.start, view.end].map((time) => (time / extent()) * plotWidth());
    context.fillStyle = context.strokeStyle = theme("accent");
    context.strokeRect(GUTTER + left, 0.5, right - left, OVERVIEW - 1);
    context.globalAlpha = 0.25;
    context.fillRect(GUTTER + left, 0, right - left, OVERVIEW);
    context.globalAlpha = 1;
  }
  context.fillStyle = theme("quiet");
  const { step, times } = ticks();
  for (const time of times) {
    const label = duration(time, step);
    context.fillRect(Math.round(xOf(time)), OVERVIEW + 6, 1, AXIS - 6);
    if (xOf(time) + 4 + context.measureText(label).width < GUTTER + plotWidth()) {
      context.fillText(label, xOf(time) + 4, OVERVIEW + 13);
    }
  }
  context.textAlign = "right";
  context.fillText(most, GUTTER - 6, 7);
  context.fillText("busy", GUTTER - 6, 20);
}

function drawLabels(context) {
  const every = Math.ceil(10 / LANE);
  context.font = `${LANE < 11 ? 10 : 11}px ${theme("mono")}`;
  for (const [index, part] of data.parts.entries()) {
    const isChosen = index === state.part;
    const opensGroup = part.group && part.group !== data.parts[index - 1]?.group;
    if (isChosen) {
      context.fillStyle = theme("mark");
      context.fillRect(0, laneTops[index], GUTTER + plotWidth(), LANE);
    }
    context.fillStyle = theme(isChosen ? "ink" : "quiet");
    context.textAlign = "right";
    const isCrowded = state.part >= 0 && Math.abs(index - state.part) < every;
    if (isChosen || (index % every === 0 && !isCrowded)) {
      context.fillText(part.name, GUTTER - 6, laneTops[index] + LANE / 2 + 1);
    }
    context.textAlign = "left";
    context.fillStyle = theme("ink");
    if (opensGroup) context.fillText(part.group, GUTTER + 4, laneTops[index] - GROUP_TITLE / 2 + 2);
  }
}

function drawBars(context, xOf) {
  const waitColours = [theme("receiving"), theme("sending")];
  const margin = LANE > 9 ? 2 : 0.5;
  for (const [index, part] of data.parts.entries()) {
    const top = laneTops[index];
    let slept = 0;
    for (const bar of scene().bars[index]) {
      const asleep = slept;
      slept = bar.end;
      if (bar.end < view.start) continue;
      if (asleep > view.end) break;
      const row = listing[bar.row];
      const isFocused = row
        ? [-1, row.layer].includes(state.layer) && [-1, row.line].includes(state.line)
        : isInFocus(part);
      const [left, right] = [xOf(bar.start), xOf(bar.end)];
      context.globalAlpha = isFocused ? 1 : 0.15;
      if (bar.partner >= 0) {
        context.fillStyle = waitColours[Number(bar.sends)];
        context.fillRect(xOf(asleep), top + Math.floor(LANE / 2), left - xOf(asleep), 1);
      }
      context.globalAlpha *= Math.max(bar.load, 0.1);
      context.fillStyle = layerColour(row ? row.layer : mainLayer(part));
      // Commands that follow each other closely stay apart, where there is room.
      const width = row && right - left > 4 ? right - left - 1 : right - left;
      context.fillRect(left, top + margin, width, LANE - 2 * margin);
      if (row && bar.row === state.row) {
        context.strokeStyle = theme("ink");
        context.strokeRect(left, top + margin, width, LANE - 2 * margin);
      }
    }
  }
  context.globalAlpha = 1;
}

function drawPath(context, xOf, stays) {
  const [runs, hops] = [new Path2D(), new Path2D()];
  const middle = (part) => laneTops[part] + LANE / 2;
  let count = 0;
  for (const [index, [part, start, end]] of stays.entries()) {
    if (end < view.start || start > view.end) continue;
    ++count;
    runs.moveTo(xOf(start), middle(part));
    runs.lineTo(xOf(end), middle(part));
    if (stays[index + 1]?.[1] === end) {
      hops.moveTo(xOf(end), middle(part));
      hops.lineTo(xOf(end), middle(stays[index + 1][0]));
    }
  }
  context.strokeStyle = theme("path");
  context.lineWidth = Math.max(2, LANE / 4);
  context.stroke(runs);
  // The more hops there are in view, the less each may hide of the lanes that it crosses.
  context.globalAlpha = clamp(plotWidth() / (14 * count), 0.06, 0.8);
  context.lineWidth = 1;
  context.stroke(hops);
}

function drawTimeline() {
  const width = plotWidth();
  const scale = width / (view.end - view.start);
  // Clamped, since a canvas is inexact far beyond its edges.
  const xOf = (time) => GUTTER + clamp((time - view.start) * scale, -9, width + 9);
  drawOverview(xOf);
  const context = pen($("lanes"), lanesHeight + 4);
  const { step, times } = ticks();
  context.fillStyle = theme("faint");
  for (const time of times) context.fillRect(Math.round(xOf(time)), 0, 1, lanesHeight);
  drawLabels(context);
  context.rect(GUTTER, 0, width, lanesHeight);
  context.clip();
  drawBars(context, xOf);
  if (shownPath()) drawPath(context, xOf, shownPath().stays);
  $("range").textContent =
    `${duration(view.start, step / 100)} to ${duration(view.end, step / 100)}`;
}

function limitations() {
  const { grain, barsUntil } = scene();
  const stays = shownPath()?.stays ?? [];
  const hasGaps = stays.some(([, , end], at) => end !== (stays[at + 1]?.[1] ?? scene().duration));
  return [
    barsUntil < scene().duration && `Only the first ${duration(barsUntil)} are shown.`,
    grain && `Work within ${duration(grain)} is merged, and is paler the more of that is waiting.`,
    hasGaps && "Only a sample of the path is drawn.",
  ];
}

function drawTimelineLegend() {
  const entry = (colour, label) => html("span", {}, swatch(`var(--${colour})`, "thin"), label);
  const waits = scene().bars.some((lane) => lane.some((bar) => bar.partner >= 0));
  replace(
    $("timeline-legend"),
    html("span", {}, swatch(layerColour(0)), "runs, in the colour of its layer"),
    waits && [entry("receiving", "waits to receive"), entry("sending", "waits to send")],
    shownPath() && entry("path", "critical path"),
    html("span", { class: "quiet" }, limitations().filter(Boolean).join(" ")),
  );
}

// The lane under the pointer, and the first of its bars that has not ended by then.
function pointedAt(event) {
  const part = laneTops.findIndex((top) => top <= event.offsetY && event.offsetY < top + LANE);
  if (part < 0 || event.offsetX < GUTTER) return { part };
  const bars = scene().bars[part];
  const at = bars.findIndex((bar) => bar.end >= timeAt(event.offsetX - 0.5));
  const isRunning = bars[at]?.start <= timeAt(event.offsetX + 0.5);
  return { part, bar: bars[at], isRunning, asleep: bars[at - 1]?.end ?? 0 };
}

function explain({ part, bar, isRunning, asleep }) {
  const title = titleOf(data.parts[part]);
  if (!bar) return [title, ...describe(part)];
  const span = (start, end) => `for ${duration(end - start)} from ${duration(start, 0.1)}`;
  if (isRunning) {
    const row = listing[bar.row];
    const doing = bar.load < 1 ? `runs ${percent(bar.load)} of the time` : "runs";
    return [title, `${doing} ${span(bar.start, bar.end)}`, row?.text, data.layers[row?.layer]];
  }
  const verb = bar.sends ? "send to" : "receive from";
  const doing = bar.partner < 0 ? "idle" : `waits to ${verb} ${data.parts[bar.partner].name}`;
  return [title, `${doing} ${span(asleep, bar.start)}`];
}

// A press that moves less than a few pixels is a click.
function onDrag(canvas, begin, click) {
  canvas.addEventListener("pointerdown", (press) => {
    if (press.button !== 0) return;
    const [origin, move] = [press.offsetX, begin()];
    let dragged = false;
    canvas.setPointerCapture(press.pointerId);
    canvas.onpointermove = (event) => {
      dragged ||= Math.abs(event.offsetX - origin) > 3;
      if (dragged) move(origin, event.offsetX);
    };
    canvas.onpointerup = (event) => dragged || click(event);
    canvas.onlostpointercapture = () => (canvas.onpointermove = canvas.onpointerup = null);
  });
}

function listenToTimeline() {
  const overviewTime = (x) => clamp((x - GUTTER) / plotWidth(), 0, 1) * extent();
  onDrag(
    $("overview"),
    () => (from, to) => look(overviewTime(Math.min(from, to)), overviewTime(Math.max(from, to))),
    (event) => pan(overviewTime(event.offsetX) - (view.start + view.end) / 2),
  );
  onDrag(
    $("lanes"),
    () => {
      const start = view.start;
      return (from, to) => pan(start + timeAt(from) - timeAt(to) - view.start);
    },
    (event) => {
      const { part, bar, isRunning } = pointedAt(event);
      if (part >= 0) select(part, isRunning ? bar.row : -1);
    },
  );
  fill(
    $("lanes"),
    {
      onpointermove: (event) => {
        const pointed = pointedAt(event);
        if (pointed.part < 0 || event.buttons) hideTip();
        else showTip(event, explain(pointed));
      },
      onpointerleave: hideTip,
      onwheel: (event) => {
        const sideways = event.shiftKey ? event.deltaX || event.deltaY : event.deltaX;
        if (event.ctrlKey || event.metaKey) {
          zoom(Math.exp(-clamp(event.deltaY, -40, 40) / 100), timeAt(event.offsetX));
        } else if (event.shiftKey || Math.abs(sideways) > Math.abs(event.deltaY)) {
          pan(timeAt(sideways) - timeAt(0));
        } else {
          return;
        }
        event.preventDefault();
      },
      onkeydown: (event) => {
        if (event.ctrlKey || event.metaKey || event.altKey) return;
        const stride = (view.end - view.start) / 5;
        if (["+", "="].includes(event.key)) zoom(2);
        if (event.key === "-") zoom(1 / 2);
        if (event.key === "ArrowLeft") pan(-stride);
        if (event.key === "ArrowRight") pan(stride);
      },
    },
    [],
  );
  $("zoom-in").onclick = () => zoom(2);
  $("zoom-out").onclick = () => zoom(1 / 2);
  $("zoom-all").onclick = () => look(0, extent());
  addEventListener("resize", drawTimeline);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawTimeline);
}

views.push((changes) => {
  drawTimelineLegend();
  if ("scene" in changes) look(0, extent());
  else drawTimeline();
});
