// Draws each chart to the width of its figure, and again when that changes.
const OPTIONS = { actions: false, renderer: "svg" };
const NARROWEST_PANEL = 300;

async function draw(element) {
  const spec = JSON.parse(element.nextElementSibling.textContent);
  const room = element.clientWidth;
  const panel = spec.facet ? spec.spec : spec;
  const columns = spec.facet ? Math.max(1, Math.floor(room / NARROWEST_PANEL)) : 1;
  const { least = 120, most = Infinity } = spec.usermeta ?? {};
  if (spec.facet) spec.columns = columns;
  // Vega sizes the plotting area alone, so a first drawing measures the axes and legends.
  panel.width = Math.floor(room / columns);
  const trial = await vegaEmbed(element, spec, OPTIONS);
  const excess = element.querySelector("svg").getBoundingClientRect().width - room;
  trial.finalize();
  panel.width = Math.min(most, Math.max(least, panel.width - Math.ceil(excess / columns) - 2));
  element.drawing?.finalize();
  element.drawing = await vegaEmbed(element, spec, OPTIONS);
}

let drawnAt = null;
let queue = Promise.resolve();

async function drawAll() {
  const width = document.querySelector("main").clientWidth;
  if (width === drawnAt) return;
  drawnAt = width;
  delete document.body.dataset.drawn;
  for (const element of document.querySelectorAll(".chart")) {
    await draw(element).catch((error) => {
      element.textContent = "This chart could not be drawn.";
      console.error(error);
    });
  }
  document.body.dataset.drawn = "";
}

new ResizeObserver(() => {
  queue = queue.then(drawAll);
}).observe(document.querySelector("main"));
