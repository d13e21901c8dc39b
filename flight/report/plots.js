// Draws each plot. Timed plots zoom together, show the scene's time, and set it when clicked.

const PLOT_OPTIONS = { responsive: true, displaylogo: false, modeBarButtons: [["toImage", "zoom2d", "pan2d", "resetScale2d"]] };
const timedCharts = [];

function followTime(chart) {
  const cursor = Object.assign(document.createElement("div"), { className: "cursor", hidden: true });
  chart.append(cursor);
  timedCharts.push(chart);
  let width = chart.clientWidth; // reading it in every frame would force a layout each time
  new ResizeObserver(() => { width = chart.clientWidth; }).observe(chart);
  document.addEventListener("shown", ({ detail: t }) => {
    const { margin, height, xaxis: { range: [from, to] } } = chart.layout;
    const x = margin.l + ((width - margin.l - margin.r) * (t - from)) / (to - from);
    cursor.hidden = t < from || t > to;
    cursor.style.cssText = `top: ${margin.t}px; height: ${height - margin.t - margin.b}px; transform: translateX(${x}px)`;
  });
  chart.on("plotly_click", (event) => announce("seek", event.points[0].x));
  chart.on("plotly_relayout", () => {
    const { range: shown } = chart.layout.xaxis;
    cursor.hidden = true;
    for (const other of timedCharts) {
      // Unlike `relayout`, `update` does not call this handler again.
      if (String(other.layout.xaxis.range) !== String(shown)) Plotly.update(other, {}, { "xaxis.range": [...shown] });
    }
  });
}

for (const element of document.querySelectorAll(".plot")) {
  const { data, layout } = dataOf(element);
  Plotly.newPlot(element.querySelector(".chart"), data, layout, PLOT_OPTIONS).then((chart) => {
    if (element.classList.contains("timed")) followTime(chart);
  });
}
