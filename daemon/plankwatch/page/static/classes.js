// The table of classes, the shift monitor above it, and the newest images.

import { $, clock, duration, element, fill, interval, rough, thumbnail, whole } from "./text.js";

const trust = (pure) => (pure == null ? "not yet known" : pure ? "✔ pure" : "? uncertain");
const doubts = (row) => (row.doubts.length ? `▲ ${row.doubts.join(", ")}` : "");

function figure(row, mark) {
  if (!row) return ["–"];
  if (row.per_m3 == null) {
    return [element("strong", {}, whole(Math.round(row.estimate))), element("small", {}, `${rough(row.estimate_low)}–${rough(row.estimate_high)}`)];
  }
  return [element("strong", {}, mark + rough(row.per_m3)), element("small", {}, interval(row))];
}

// Rows and images are kept and changed in place, so that nothing blinks or loses the focus.
function resize(parent, count, make) {
  while (parent.children.length > count) parent.lastChild.remove();
  while (parent.children.length < count) parent.append(make());
  return parent.children;
}

function showRoi(image, roi) {
  image.style.visibility = roi ? "" : "hidden";
  if (roi && image.getAttribute("src") !== thumbnail(roi)) image.src = thumbnail(roi);
}

// `recent` is the last few minutes of this tow, if it is under way.
export function showClasses(tow, recent, choose) {
  const water = tow.classes.find((row) => row.volume_m3);
  const mark = water?.volume_estimated ? "≈" : "";
  const unit = water ? "per m³" : "corrected count";
  const shown = $("span").selectedOptions[0].text;
  const [scope, judged] = recent && tow.window_s ? ["window", `last ${duration(tow.window_s)}`] : ["tow", "whole tow"];
  const headings = ["", "Class", ...(recent ? [`${unit},\nlast ${duration(recent.window_s)}`] : []), `${unit},\n${shown}`, `Trust,\n${judged}`];
  fill($("classes").tHead, headings, () => [element("tr", {}, ...headings.map((text) => element("th", {}, text)))]);

  const newLine = () => element("tr", { tabIndex: 0 }, element("td", {}, element("img", { alt: "", loading: "lazy" })));
  const lines = resize($("classes").tBodies[0], tow.classes.length, newLine);
  tow.classes.forEach((row, index) => {
    const doubt = element("span", { className: "doubt" }, doubts(row));
    const overall = scope === "window" ? `tow: ${trust(row.pure.tow).replace(/^[✔?] /, "")}` : "";
    const cells = [
      [element("strong", {}, row.label), element("small", {}, `${whole(row.count)} counted `, doubt)],
      ...(recent ? [figure(recent.classes.find((each) => each.label === row.label), mark)] : []),
      figure(row.per_m3 === undefined ? null : row, mark),
      row.living ? [trust(row.pure[scope]), element("small", {}, overall)] : ["not living"],
    ];
    const line = lines[index];
    resize(line, cells.length + 1, () => element("td"));
    cells.forEach((content, column) => line.cells[column + 1].replaceChildren(...content));
    showRoi(line.querySelector("img"), row.newest);
    line.ariaSelected = String(row.label === tow.chosen.label);
    line.onpointerup = () => choose(row.label);
    line.onkeydown = ({ key }) => {
      if (key === "Enter") choose(row.label);
    };
  });

  $("shift").textContent = tow.shift[scope] ? `Over the ${judged}: ${tow.shift[scope]}` : "";
  $("water").textContent = describeWater(tow, water);
  const flags = doubts(tow.classes.find((row) => row.label === tow.chosen.label));
  $("chosen").textContent = tow.chosen.label;
  $("chosen-doubts").textContent = flags && `${flags}: this section is unreliable`;

  const figures = resize($("gallery"), 12, () => element("figure", {}, element("img", { alt: "" }), element("figcaption")));
  [...figures].forEach(({ firstChild: image, lastChild: caption }, index) => {
    const roi = tow.gallery[index];
    showRoi(image, roi);
    caption.textContent = roi ? `${clock(roi.at_ms)}${roi.accepted ? "" : " ?"}` : "";
    image.title = roi ? `${roi.name}, probability ${roi.probability}` : "";
  });
}

function describeWater(tow, water) {
  if (water) {
    const how = water.volume_estimated ? ", estimated from the frame rate (≈)" : "";
    return `${rough(water.volume_m3 * 1000)} litres sampled${how}. Figures are corrected for the model's errors. The 95% ranges cover those, counting, and patchiness between legs.`;
  }
  if (!tow.frame_volume_ml) return "Counts only: frame_volume_ml is not set.";
  if (tow.classes.every((row) => row.per_m3 === undefined)) return "None of this time is counted.";
  return "Counts only: there is no frame log, and no frame_rate_hz to estimate the volume from.";
}
