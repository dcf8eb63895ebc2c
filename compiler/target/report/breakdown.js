// Where the time goes: by layer, and by part.

const LEADING_PARTS = 5;

function share(label, time, total, most, colour, attributes) {
  return html(
    "button",
    { class: "share", title: label, ...attributes },
    html("span", {}, label),
    html("span", {}, duration(time)),
    html("span", {}, percent(time / total)),
    html("i", { style: { width: `${(100 * time) / most}%`, background: colour } }),
  );
}

function drawBreakdown() {
  const { breakdown, breakdownTitle, breakdownNote, path, busy } = scene();
  const total = breakdown.reduce((sum, [, , time]) => sum + time, 0);
  const byLayer = breakdown.map(([label, layer, time]) =>
    share(label, time, total, breakdown[0][2], layerColour(layer), {
      "aria-pressed": layer >= 0 && layer === state.layer,
      onclick: () => toggleLayer(layer),
    }),
  );
  const leaders = [...(path?.running ?? busy).entries()]
    .filter(([, time]) => time)
    .sort((a, b) => b[1] - a[1])
    .slice(0, LEADING_PARTS);
  const byPart = leaders.map(([index, time]) => {
    const part = data.parts[index];
    return share(
      titleOf(part),
      time,
      scene().duration,
      leaders[0][1],
      layerColour(mainLayer(part)),
      {
        onclick: () => select(index),
      },
    );
  });
  replace(
    $("breakdown"),
    html("h2", {}, breakdownTitle),
    html("div", { class: "shares" }, byLayer),
    html("h3", {}, path ? "Longest on the path" : "Busiest"),
    byPart,
    html("p", { class: "quiet" }, breakdownNote),
  );
}

views.push((changes) => ("scene" in changes || "layer" in changes) && drawBreakdown());
