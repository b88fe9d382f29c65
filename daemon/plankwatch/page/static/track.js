// The track, north up, with each leg coloured by its mean concentration.

import { Plot, colourScale, highOf, ticks, unbroken } from "./plot.js";
import { $, amount, angle, clock, rowsOf } from "./text.js";

const STEPS_DEGREES = [0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 1800, 3600].map((minutes) => minutes / 60);

export function drawTrack(tow) {
  const plot = new Plot($("track"), { below: 1.6, left: 5 });
  const fixes = rowsOf(tow.track);
  const legs = rowsOf(tow.chosen.leg_means);
  $("track-remark").textContent = "";
  if (!fixes.length) return plot.message("No position: this tow has no navigation.");

  // Longitudes run on past 180°, so that a track across the date line stays in one piece.
  let previous = fixes[0].longitude;
  for (const fix of fixes) previous = fix.longitude += 360 * Math.round((previous - fix.longitude) / 360);
  const [west, east, south, north] = ["longitude", "latitude"].flatMap((name) =>
    [Math.min, Math.max].map((extreme) => extreme(...fixes.map((fix) => fix[name]))));
  const narrowing = Math.max(0.02, Math.cos(((south + north) / 2) * (Math.PI / 180)));
  const perPixel = 1.2 * Math.max(((east - west) * narrowing) / plot.width, Math.max(north - south, 0.003) / plot.height);
  const around = (low, high, size) => [(low + high - size) / 2, (low + high + size) / 2];
  const [across, up] = [around(west, east, (perPixel * plot.width) / narrowing), around(south, north, perPixel * plot.height)];
  plot.range(across, up);
  const meridians = ticks(...across, plot.width / (6.5 * plot.em), STEPS_DEGREES);
  const parallels = ticks(...up, plot.height / (2.2 * plot.em), STEPS_DEGREES);
  const namer = (lines, sides) => (degrees) => angle(degrees, sides, lines.step < 1 / 60 ? 1 : 0);
  plot.axes(meridians, namer(meridians, "EW"), parallels, namer(parallels, "NS"));

  const place = (fix) => [plot.x(fix.longitude), plot.y(fix.latitude)];
  const line = (part) => unbroken(part, Math.max(30_000, 3 * tow.line_step_ms), place);
  const scale = colourScale("ramp", 0, highOf(legs.map((leg) => leg.per_m3)));
  plot.line(line(fixes), "faint", 1.5);
  const spots = legs.flatMap((leg) => {
    const part = fixes.filter((fix) => fix.at_ms >= leg.at_ms - tow.line_step_ms && fix.at_ms <= leg.end_ms + tow.line_step_ms);
    if (leg.per_m3 != null) plot.line(line(part), scale.of(leg.per_m3), 0.8 * plot.em);
    return part.map((fix) => ({ fix, leg }));
  });
  plot.dot(...place(fixes.at(-1)), 0.4 * plot.em);
  if (legs.some((leg) => leg.per_m3 != null)) plot.legend(scale, "per m³");
  plot.title(`Each leg’s mean, ${tow.chosen.top_m} to ${tow.chosen.bottom_m} m`);

  plot.explain((x, y) => {
    const distance = ({ fix }) => Math.hypot(place(fix)[0] - x, place(fix)[1] - y);
    const near = spots.reduce((best, spot) => (distance(spot) < distance(best) ? spot : best), spots[0]);
    if (!near || distance(near) > 2 * plot.em) return null;
    const { fix, leg } = near;
    const where = `${angle(fix.latitude, "NS", 2)} ${angle(fix.longitude, "EW", 2)}`;
    return [leg.per_m3 == null ? "No mean" : amount(leg), `Leg ${leg.leg}, ${leg.direction}, ${clock(leg.at_ms)} UTC`, where];
  });
  const whose = tow.layback_m ? `the vehicle’s, ${tow.layback_m} m behind the ship` : "the ship’s";
  const thin = tow.frame_volume_ml ? " A thin line is a leg that missed part of the range." : "";
  $("track-remark").textContent = `Positions are ${whose}.${thin}`;
}
