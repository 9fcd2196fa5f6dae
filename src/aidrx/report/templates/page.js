const EMBED = { actions: false, renderer: "svg" };

/** Draw a chart as wide as its box, and again whenever that width changes. */
async function drawChart(box) {
  const spec = JSON.parse(box.querySelector("script").textContent);
  const detail = box.closest("figure").querySelector(".detail");
  if (detail) return drawTimeline(box, spec, JSON.parse(detail.textContent));
  const fitted = { ...spec, width: box.clientWidth, autosize: { type: "fit-x", contains: "padding" } };
  const { view } = await vegaEmbed(box, fitted, EMBED);
  onResize(box, (width) => view.width(width).resize().runAsync());
}

function onResize(box, redraw) {
  let width = box.clientWidth;
  new ResizeObserver(() => {
    if (box.clientWidth !== width) requestAnimationFrame(() => redraw((width = box.clientWidth)));
  }).observe(box);
}

for (const button of document.querySelectorAll("button.copy")) {
  button.addEventListener("click", async () => {
    const text = button.closest(".code").querySelector("pre");
    getSelection().selectAllChildren(text);
    try {
      await navigator.clipboard.writeText(text.textContent);
      button.textContent = "Copied";
    } catch {
      button.textContent = "Selected";
    }
    setTimeout(() => (button.textContent = "Copy"), 1500);
  });
}

(async () => {
  for (const box of document.querySelectorAll(".chart")) {
    await drawChart(box);
    await new Promise((resume) => setTimeout(resume)); // lets the browser paint
  }
  document.body.dataset.drawn = "all";
})();
