// The top of the page: the condition, the figures beside it, and the banners.

import { $, clock, duration, element, fill, rough, whole } from "./text.js";

const SIGNS = {
  live: "●",
  "no plankton": "○",
  "not counting": "‖",
  recording: "↺",
  "no frames": "▲",
  "classifier behind": "≫",
  "share gone": "✖",
  paused: "■",
  "daemon unreachable": "⊘",
};
const LOW_DISK_GB = 2;

function showCondition(condition, explanation) {
  $("condition").dataset.condition = condition;
  $("condition-sign").textContent = SIGNS[condition];
  $("condition-name").textContent = condition;
  $("condition-text").textContent = explanation;
  document.title = `${condition.toUpperCase()} · Plankwatch`;
  document.body.classList.toggle("unreachable", condition === "daemon unreachable");
  for (const freeze of $("frozen").getAnimations()) freeze.currentTime = 0;
}

export function showUnreachable(heardMs) {
  const since = heardMs ? `since ${clock(heardMs)} UTC, ${duration((Date.now() - heardMs) / 1000)} ago` : "yet";
  showCondition("daemon unreachable", `Nothing heard ${since}. What is shown is old. Still trying.`);
}

export function showHealth({ status, recent, caption }, problem) {
  showCondition(status.condition, status.explanation);
  const isCurrent = ["live", "no plankton", "not counting", "recording"].includes(status.condition);
  const figures = {
    age: [status.data_age_s == null ? "–" : duration(status.data_age_s), Math.abs(status.data_age_s) > 30],
    depth: [isCurrent && recent?.depth_m != null ? `${Math.round(recent.depth_m) + 0} m` : "–"],
    backlog: [whole(status.backlog), status.condition === "classifier behind"],
    rate: [rough(status.rate_per_s)],
    device: [status.provider.startsWith("CUDA") ? "GPU" : "CPU", "gpu" in status.alarms],
    disk: [`${rough(status.disk_free_gb)} GB`, status.disk_free_gb < LOW_DISK_GB],
  };
  for (const [id, [text, isBad]] of Object.entries(figures)) {
    $(id).textContent = text;
    $(id).parentElement.classList.toggle("bad", Boolean(isBad));
  }
  const alarms = Object.values(status.alarms).filter((text) => text !== status.explanation);
  const banners = [
    ...Object.entries(status.alerts).map(([label, level]) => ["alert", `◆ ${label} is above ${whole(level)} per m³`]),
    ...[...alarms.slice(0, 5), problem].filter(Boolean).map((text) => ["alarm", `▲ ${text}`]),
  ];
  fill($("banners"), banners, () => banners.map(([className, text]) => element("li", { className }, text)));
  const rejects = status.rejected ? ` ${whole(status.rejected)} files were rejected.` : "";
  $("caption").textContent = caption;
  $("notice").textContent = (status.notice ?? "") + rejects;
}
