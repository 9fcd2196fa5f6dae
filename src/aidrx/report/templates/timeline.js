const MOST_MARKS = 1200; // with more than this in view, rows are merged into bins
const BINS = 240;
const LEAST_SPAN_S = 0.002;

async function unpack(text) {
  const bytes = Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

function secondsOf(stepsUs) {
  let total = 0;
  return Float64Array.from(stepsUs, (step) => (total += step) / 1e6);
}

/** How many of the sorted `times` lie before `moment`. */
function before(times, moment) {
  let [low, high] = [0, times.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (times[middle] < moment) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** The packets that wait at some time in the span; if they are many, each bin's slowest in each direction. */
function packetsIn(run, [from, to]) {
  let seen = [];
  for (let i = before(run.times, from - run.longest_s), end = before(run.times, to); i < end; i++) {
    if (run.times[i] + run.delay_us[i] / 1e6 >= from) seen.push(i);
  }
  if (seen.length > MOST_MARKS) {
    const slowest = new Map();
    for (const i of seen) {
      const key = 2 * Math.max(Math.floor(((run.times[i] - from) / (to - from)) * BINS), -1) + (run.flow[i] & 1);
      if (!slowest.has(key) || run.delay_us[i] > run.delay_us[slowest.get(key)]) slowest.set(key, i);
    }
    seen = [...slowest.values()];
  }
  return seen.map((i) => {
    const delay_ms = run.delay_us[i] / 1000;
    const direction = run.kinds[run.flow[i] & 1];
    return {
      start_s: run.times[i],
      end_s: run.times[i] + delay_ms / 1000,
      delay_ms,
      direction,
      kind: delay_ms > run.budget_ms ? run.kinds[2] : direction,
      flow: run.flows[run.flow[i] >> 1],
    };
  });
}

/** The stretches of each state in the span; if they are many, each state's share of each bin. */
function statesIn(run, [from, to]) {
  const lanes = Object.entries(run.lanes).map(([state, { times, share }]) => ({
    state, times, share,
    first: Math.max(before(times, from) - 1, 0),
    end: Math.min(before(times, to), times.length - 1),
  }));
  const crowded = lanes.reduce((sum, lane) => sum + lane.end - lane.first, 0) > 2 * MOST_MARKS;
  const width = (to - from) / BINS;
  const rows = [];
  for (const { state, times, share, first, end } of lanes) {
    const bins = new Float64Array(BINS);
    for (let i = first; i < end; i++) {
      if (!share[i]) continue;
      if (!crowded) {
        rows.push({ state, start_s: times[i], end_s: times[i + 1], share: share[i] / 100 });
        continue;
      }
      const [left, right] = [Math.max((times[i] - from) / width, 0), Math.min((times[i + 1] - from) / width, BINS)];
      for (let bin = Math.floor(left); bin < right; bin++) {
        bins[bin] += ((Math.min(right, bin + 1) - Math.max(left, bin)) * share[i]) / 100;
      }
    }
    bins.forEach((share, bin) => {
      if (share) rows.push({ state, start_s: from + bin * width, end_s: from + (bin + 1) * width, share });
    });
  }
  return rows;
}

async function drawTimeline(box, spec, detail) {
  const run = { ...detail, ...(await unpack(detail.columns)) };
  run.times = secondsOf(run.step_us);
  run.longest_s = run.delay_us.reduce((most, delay) => Math.max(most, delay), 0) / 1e6;
  for (const lane of Object.values(run.lanes)) lane.times = secondsOf(lane.step_us);

  const figure = box.closest("figure");
  const plotWidth = () => box.clientWidth - run.margin_px - 14;
  let span = spec.params.find((param) => param.name === "span").value;
  for (const part of spec.vconcat) part.width = plotWidth();
  spec.datasets = { ...spec.datasets, packets: [], states: [] };
  const { view } = await vegaEmbed(box, spec, EMBED);

  let drawing = Promise.resolve();
  let drawn;
  function show(from, length) {
    const [start, end] = run.whole;
    length = Math.min(Math.max(length, LEAST_SPAN_S), end - start);
    from = Math.min(Math.max(from, start), end - length);
    span = [from, from + length];
    drawing = drawing.then(async () => {
      if (drawn === span) return; // a quick gesture asks for many views, and only the last is drawn
      drawn = span;
      const packets = packetsIn(run, span);
      view.signal("span", span).signal("slowest", Math.max(1, ...packets.map((packet) => packet.delay_ms)));
      view.data("packets", packets).data("states", statesIn(run, span));
      await view.width(plotWidth()).resize().runAsync();
      figure.querySelector("output").textContent = `${drawn[0].toFixed(3)} to ${drawn[1].toFixed(3)} s`;
      await new Promise(requestAnimationFrame);
    });
  }
  const length = () => span[1] - span[0];
  const pan = (share) => show(span[0] + share * length(), length());
  function zoom(factor, at = 0.5) {
    const next = Math.min(Math.max(factor * length(), LEAST_SPAN_S), run.whole[1] - run.whole[0]);
    show(span[0] + at * (length() - next), next);
  }

  document.addEventListener("click", ({ target: { dataset } }) => {
    if (dataset.zoom) zoom(Number(dataset.zoom));
    if (dataset.pan) pan(Number(dataset.pan));
    if (dataset.span) {
      const [from, to] = dataset.span.split(" ").map(Number);
      show(from, to - from);
      figure.scrollIntoView({ behavior: "smooth", block: "nearest" });
    }
  });

  // A wheel that is already scrolling the page goes on doing so when the chart passes under it.
  let scrolledAt = -Infinity;
  document.addEventListener("wheel", (event) => {
    if (!box.contains(event.target) || event.timeStamp - scrolledAt < 400) {
      scrolledAt = event.timeStamp;
      return;
    }
    event.preventDefault();
    const at = (event.clientX - box.getBoundingClientRect().left - run.margin_px) / plotWidth();
    zoom(Math.exp(event.deltaY * (event.deltaMode ? 0.06 : 0.003)), Math.min(Math.max(at, 0), 1));
  }, { passive: false });

  let heldAt = null;
  box.addEventListener("pointerdown", (event) => (heldAt = event.clientX));
  box.addEventListener("pointermove", (event) => {
    if (heldAt === null || !event.buttons || !event.isPrimary) return;
    box.setPointerCapture(event.pointerId);
    pan((heldAt - event.clientX) / plotWidth());
    heldAt = event.clientX;
  });
  for (const name of ["pointerup", "pointercancel"]) box.addEventListener(name, () => (heldAt = null));
  onResize(box, () => pan(0));
  pan(0);
  await drawing;
}
