// The three plots that share a time axis: the class by depth, temperature by depth, and the class over time.

import { Plot, colourScale, highOf, ticks, unbroken } from "./plot.js";
import { $, amount, clock, day, duration, rough, rowsOf } from "./text.js";

const TIME_STEPS_MS = [1, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 43200, 86400, 345600].map((s) => s * 1000);
const MARKS = { note: "note", start: "▶", end: "■" };
const usualFrames = (rows) => rows.map((row) => row.frames ?? 0).sort((a, b) => a - b)[rows.length >> 1];

export function drawSections(tow, level, pickTime) {
  const { chosen } = tow;
  const [cells, series, path] = [chosen.section, chosen.series, tow.path].map(rowsOf);
  const measure = series.some((row) => row.per_m3 != null) ? "per_m3" : "count";
  const unit = measure === "count" ? "count" : "per m³";
  const span = [tow.since_ms, Math.max(tow.until_ms, tow.since_ms + 10_000)];
  const deepest = Math.max(5, ...tow.path.depth_m.map((depth) => (Math.floor(depth / chosen.step_m) + 1) * chosen.step_m));
  const when = (row) => `${day(row.at_ms)} ${clock(row.at_ms)} UTC, for ${duration((row.end_ms - row.at_ms) / 1000)}`;

  function timePlot(id, title, heights, nameHeight, options) {
    const plot = new Plot($(id), options);
    plot.range(span, heights);
    plot.title(title);
    const times = ticks(...span, plot.width / (6 * plot.em), TIME_STEPS_MS);
    const nameTime = (ms) => (ms % 86_400_000 ? clock(ms, times.step < 60_000) : day(ms));
    const levels = ticks(0, Math.max(...heights), Math.max(2.5, plot.height / (1.6 * plot.em)));
    plot.axes(times, options && nameTime, levels, nameHeight);
    plot.canvas.onclick = ({ offsetX: x }) => x >= plot.left && x <= plot.right && pickTime(Math.round(plot.xAt(x)));
    return plot;
  }

  function depthPlot(id, title, name, scale, legend) {
    const plot = timePlot(id, title, [deepest, 0], (depth) => `${depth} m`);
    const known = cells.filter((cell) => cell[name] != null);
    const half = chosen.step_m / 2;
    const fewFrames = 0.2 * usualFrames(cells);
    plot.clipped(() => {
      for (const cell of known) {
        plot.pen.globalAlpha = (cell.frames ?? 0) < fewFrames ? 0.25 : 1;
        const [top, bottom] = [plot.y(cell.depth_m - half), plot.y(cell.depth_m + half)];
        plot.box(plot.x(cell.at_ms), top, plot.x(cell.end_ms), bottom, scale.of(cell[name]));
      }
    });
    if (known.length) plot.legend(scale, legend);
    plot.explain((x, y) => {
      const [ms, depth] = [plot.xAt(x), plot.yAt(y)];
      const cell = cells.find((c) => c.at_ms <= ms && ms < c.end_ms && Math.abs(c.depth_m - depth) <= half);
      if (!cell) return ["Not sampled"];
      const warmth = cell.temperature_c == null ? "" : `, ${cell.temperature_c.toFixed(1)} °C`;
      return [amount(cell), `${cell.depth_m - half} to ${cell.depth_m + half} m${warmth}`, when(cell)];
    });
    return plot;
  }

  // With many legs the path would hide the water, so only the lines through its turns are drawn.
  const isDense = $("section").clientWidth < 8 * chosen.leg_means.leg.length;
  const scale = colourScale("ramp", 0, highOf(cells.map((cell) => cell[measure])));
  const section = depthPlot("section", `By depth, with the vehicle’s ${isDense ? "turning depths" : "path"}`, measure, scale, unit);
  const place = (point) => [section.x(point.at_ms), section.y(point.depth_m)];
  const turns = (side) => path.filter((p, i) => [i - 1, i + 1].every((j) => side * (p.depth_m - path[j]?.depth_m) >= 0));
  const longestGapMs = isDense ? 2000 * chosen.column_s || Infinity : Math.max(20_000, 3 * tow.line_step_ms);
  section.clipped(() => {
    for (const points of (isDense ? [turns(-1), turns(1)] : [path]).map((line) => unbroken(line, longestGapMs, place))) {
      section.line(points, "path-edge", 3, { alpha: 0.6 });
      section.line(points, "path", 1.5);
    }
  });
  if (path.length) section.dot(...place(path.at(-1)), 0.3 * section.em);
  else section.message("No depth: this tow has no frame log and no sensors.");

  const degrees = cells.map((cell) => cell.temperature_c).filter((value) => value != null);
  $("temperature").hidden = !degrees.length;
  if (degrees.length) {
    const warmth = colourScale("warmth", Math.floor(Math.min(...degrees)), Math.floor(Math.max(...degrees)) + 1);
    depthPlot("temperature", "Temperature", "temperature_c", warmth, "°C");
  }

  const highest = 1.1 * Math.max(highOf(series.map((row) => row.per_m3_high)), ...series.map((row) => row.per_m3_low ?? row.count));
  const title = measure === "count" ? "Over time, count" : "Over time, per m³, with the 95% interval";
  const plot = timePlot("series", title, [0, highest], rough, { below: 1.6 });
  const edges = (row) => [plot.x(row.at_ms), plot.x(row.end_ms)];
  plot.clipped(() => {
    for (const row of series.filter((each) => each.per_m3 != null)) {
      plot.band(edges(row)[0], plot.y(row.per_m3_high), edges(row)[1], plot.y(row.per_m3_low));
    }
    // A step that is only partly sampled has seen only some depths, so it is dotted.
    const mostFrames = 0.7 * usualFrames(series);
    const shortLegs = new Set(rowsOf(chosen.leg_means).flatMap((leg) => (leg.coverage < 0.95 ? [leg.leg] : [])));
    const isPartial = (row) => (chosen.column_s ? (row.frames ?? 0) < mostFrames : shortLegs.has(row.leg));
    series.forEach((row, index) => {
      const [[from, to], y, before] = [edges(row), plot.y(row[measure]) - 1, series[index - 1]];
      const riser = before && row.at_ms - before.end_ms < 5000 ? [[from, plot.y(before[measure]) - 1]] : [];
      plot.line([...riser, [from, y], [to, y]], "ink", 2, { dashes: isPartial(row) ? [2, 3] : [] });
    });
    if (level) plot.line([[plot.left, plot.y(level)], [plot.right, plot.y(level)]], "doubt", 2, { dashes: [8, 5] });
  });
  if (level <= highest) plot.text("alert", plot.right + 0.6 * plot.em, plot.y(level), "left", "doubt");
  for (const note of tow.notes.filter((each) => each.kind in MARKS && each.at_ms >= span[0])) {
    const x = Math.min(plot.x(note.at_ms), plot.right);
    plot.line([[x, plot.top], [x, plot.bottom]], "ink", 1, { dashes: note.kind === "note" ? [2, 3] : [] });
    plot.text(MARKS[note.kind], x + 2, plot.top + 0.6 * plot.em, "left", "ink");
  }
  plot.explain((x) => {
    const row = series.find((each) => edges(each)[0] <= x && x < edges(each)[1]);
    const notes = tow.notes.filter((note) => Math.abs(plot.x(note.at_ms) - x) < 6).map((note) => note.text.slice(0, 80));
    return [...(row ? [amount(row), when(row)] : ["Not sampled"]), ...notes];
  });

  const leftOut = tow.left_out.map((part) => `${part.excluded} ${duration(part.seconds)}`).join(", ");
  $("section-remark").textContent =
    `${day(tow.since_ms)} ${clock(tow.since_ms)} to ${clock(tow.until_ms)} UTC. A cell is ${chosen.step_m} m of ` +
    `${chosen.column_s ? duration(chosen.column_s) : "one leg"}. Blank is not sampled, faint is barely sampled, and the darkest is zero.${leftOut && ` Left out: ${leftOut}.`}`;
}
