// Numbers and times as words, and elements that hold them. Names and notes only ever become text nodes.

export const $ = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

// Redraws a part only when its data has changed, which keeps focus, selections and open menus as they are.
export function fill(parent, data, make) {
  const key = JSON.stringify(data);
  if (parent.filledWith !== key) parent.replaceChildren(...make());
  parent.filledWith = key;
}

const WHOLE = new Intl.NumberFormat("en");
const ROUGH = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
export const whole = (value) => WHOLE.format(value);
export const rough = (value) => (value == null ? "–" : ROUGH.format(value));
export const interval = (row) => `${rough(row.per_m3_low)}–${rough(row.per_m3_high)}`;
export const thumbnail = (roi) => `api/thumbnail?${new URLSearchParams({ folder: roi.folder_id, name: roi.name })}`;
export const day = (ms) => new Date(ms).toISOString().slice(0, 10);
export const clock = (ms, seconds = true) => new Date(ms).toISOString().slice(11, seconds ? 19 : 16);

export function duration(seconds) {
  const size = Math.abs(seconds);
  const [unit, name] = size < 120 ? [1, "s"] : size < 7200 ? [60, "min"] : size < 172800 ? [3600, "h"] : [86400, "days"];
  return `${whole(Math.round(seconds / unit) + 0)} ${name}`;
}

export function amount(row) {
  const count = `${whole(row.count)} counted`;
  return row.per_m3 == null ? count : `${rough(row.per_m3)} per m³ (${interval(row)}), ${count}`;
}

// Degrees and decimal minutes, as on a chart.
export function angle(degrees, sides, decimals = 1) {
  const wrapped = ((((degrees + 180) % 360) + 360) % 360) - 180;
  const minutes = Number((Math.abs(wrapped) * 60).toFixed(decimals));
  const padded = (minutes % 60).toFixed(decimals).padStart(decimals ? decimals + 3 : 2, "0");
  return `${Math.floor(minutes / 60)}°${padded}′${sides[wrapped < 0 ? 1 : 0]}`;
}

// The server sends long tables column by column.
export function rowsOf(columns) {
  const names = Object.keys(columns);
  return columns[names[0]].map((_, index) => Object.fromEntries(names.map((name) => [name, columns[name][index]])));
}
