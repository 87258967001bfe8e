// The Okabe-Ito palette. Each series also has a distinct marker shape.
const COLORS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#333333"];
const MARKERS =
    ["m-4,0a4,4 0 1 0 8,0a4,4 0 1 0 -8,0", "m-3.5,-3.5h7v7h-7z", "m0,-5l4.5,8h-9z", "m0,-5l5,5l-5,5l-5,-5z"];
const PLOT_AREA = {
  left: 42,
  right: 368,
  top: 10,
  bottom: 186
};

const createSvgElement = (tag, attributes, ...children) =>
    populateElement(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const getColor = (series) => COLORS[series % COLORS.length];
const renderMarker = (series, x, y, title) => createSvgElement(
    "path", {d: `M${x},${y}${MARKERS[series % MARKERS.length]}`, fill: getColor(series)},
    createSvgElement("title", {}, title));

// Returns round tick values that cover [low, high], at least `minStep` apart.
function computeTicks(low, high, minStep) {
  const rawStep = Math.max((high - low) / 5, minStep);
  const magnitude = 10 ** Math.floor(Math.log10(rawStep));
  const step = magnitude * [1, 2, 5, 10].find((factor) => factor * magnitude >= rawStep * 0.999);
  const firstIndex = Math.floor(low / step + 1e-9);
  const intervalCount = Math.max(Math.ceil(high / step - 1e-9) - firstIndex, 1);
  return Array.from({length: intervalCount + 1}, (_, i) => Number(((firstIndex + i) * step).toPrecision(10)));
}

// A linear axis for numeric x values, or a categorical axis in which the series are offset within each category.
function createXAxis(plot, points) {
  const values = [...new Set(points.map((point) => point[0]))];
  const isCategorical = typeof values[0] === "string";
  const ticks = isCategorical ?
      values :
      computeTicks(Math.min(...values), Math.max(...values), values.every(Number.isInteger) ? 1 : 1e-9);
  const getFraction = (x) =>
      (isCategorical ? (ticks.indexOf(x) + 0.5) / ticks.length :
                       0.04 + 0.92 * (x - ticks[0]) / (ticks.at(-1) - ticks[0]));
  const seriesSpacing = isCategorical ? 16 : points[0].length > 2 ? 5 : 0;
  const middleSeries = (plot.series.length - 1) / 2;
  return {
    isCategorical,
    ticks,
    getPosition: (x, series = middleSeries) =>
        PLOT_AREA.left + getFraction(x) * (PLOT_AREA.right - PLOT_AREA.left) + seriesSpacing * (series - middleSeries)
  };
}

function renderPlot(plot) {
  const points = plot.series.flatMap((series) => series.points);
  const values = points.flatMap((point) => point.slice(1));
  const yTicks = computeTicks(Math.min(...values), Math.max(...values), 0.002);
  const y = (value) =>
      PLOT_AREA.bottom - (PLOT_AREA.bottom - PLOT_AREA.top) * (value - yTicks[0]) / (yTicks.at(-1) - yTicks[0]);
  const x = createXAxis(plot, points);
  const renderSeries = (series, i) =>
      [!x.isCategorical && createSvgElement("polyline", {
        points: series.points.map((point) => `${x.getPosition(point[0], i)},${y(point[1])}`).join(" "),
        fill: "none",
        stroke: getColor(i),
        "stroke-width": 1.8
      }),
       ...series.points.map(
           ([xValue, value, low, high]) => createSvgElement(
               "g", {},
               low !== undefined &&
                   createSvgElement(
                       "path",
                       {d: `M${x.getPosition(xValue, i)},${y(low)}V${y(high)}`, stroke: getColor(i), opacity: 0.6}),
               renderMarker(i, x.getPosition(xValue, i), y(value), `${series.name}, ${xValue}: ${value.toFixed(3)}`))),
  ];
  const chart = createSvgElement(
      "svg", {viewBox: "0 0 376 222", role: "img", "aria-label": plot.title},
      yTicks.map(
          (tick) =>
              [createSvgElement("path", {class: "grid", d: `M${PLOT_AREA.left},${y(tick)}H${PLOT_AREA.right}`}),
               createSvgElement("text", {x: PLOT_AREA.left - 6, y: y(tick) + 4, "text-anchor": "end"}, String(tick))]),
      x.ticks.map(
          (tick) => createSvgElement(
              "text", {x: x.getPosition(tick), y: PLOT_AREA.bottom + 16, "text-anchor": "middle"}, String(tick))),
      createSvgElement(
          "text", {x: (PLOT_AREA.left + PLOT_AREA.right) / 2, y: PLOT_AREA.bottom + 31, "text-anchor": "middle"},
          plot.x),
      plot.series.map(renderSeries));
  const legend = plot.series.map(
      (series, i) => createElement(
          "span", {}, createSvgElement("svg", {viewBox: "-7 -7 14 14"}, renderMarker(i, 0, 0, "")), series.name));
  return createElement(
      "figure", {}, createElement("figcaption", {}, plot.title), chart, createElement("div", {class: "key"}, legend));
}

populateElement(getElement("figures"), {}, report.plots.filter((plot) => plot.series.length > 0).map(renderPlot));
