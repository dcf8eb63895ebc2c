// Starts the page. The run and the part in view are kept in its address, so they can be linked to.

function drawScenes() {
  replace(
    $("scenes"),
    data.scenes.map(({ name }, index) =>
      html(
        "button",
        { "aria-pressed": index === state.scene, onclick: () => change({ scene: index }) },
        name,
      ),
    ),
  );
  $("about").textContent = `${duration(scene().duration)}: ${scene().about}`;
  $("path-switch").hidden = !scene().path;
}

function writeAddress() {
  const fields = new URLSearchParams();
  if (state.scene) fields.set("run", state.scene + 1);
  if (state.part >= 0) fields.set("part", data.parts[state.part].name);
  try {
    history.replaceState(null, "", `#${fields}`);
  } catch {
    // A preview in a sandboxed frame has no address of its own.
  }
}

function readAddress() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const run = clamp(parseInt(fields.get("run"), 10) || 1, 1, data.scenes.length);
  const part = data.parts.findIndex(({ name }) => name === fields.get("part"));
  change({ scene: run - 1, part, row: -1, inspecting: part >= 0 });
}

// What was clicked should not vanish under the inspector that it opens.
function keepInView(click) {
  if (!state.inspecting) return;
  const hidden = click.clientY + 40 - $("inspector").offsetTop;
  if (hidden > 0) scrollBy({ top: hidden });
}

const closeInspector = () => change({ inspecting: false, part: -1, row: -1, line: -1 });

views.push((changes) => "scene" in changes && drawScenes(), writeAddress, hideTip);
document.querySelector("main").hidden = false;
$("path-switch").onchange = (event) => change({ showsPath: event.target.checked });
$("path-switch").firstChild.checked = true;
$("whole-listing").onclick = () => select(-1);
$("close").onclick = closeInspector;
$("listing").onscroll = drawListing;
addEventListener("keydown", (event) => event.key === "Escape" && closeInspector());
for (const id of ["grid", "lanes"]) $(id).addEventListener("click", keepInView);
addEventListener("hashchange", readAddress);
listenToTimeline();
readAddress();
