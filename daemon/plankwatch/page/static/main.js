// Asks the daemon for its state and for the chosen tow, and keeps only the latest answer of each.

import { showClasses } from "./classes.js";
import { ask } from "./daemon.js";
import { pickTime, showEntries } from "./entries.js";
import { showHealth, showUnreachable } from "./health.js";
import { drawSections } from "./section.js";
import { $, clock, day, element, fill } from "./text.js";
import { drawTrack } from "./track.js";

const STATE_EVERY_MS = 1000;
const TOW_EVERY_MS = 2000;
const UNREACHABLE_MS = 3000;

// The address holds the choices, so that a reload or a bookmark keeps them. No tow means the newest.
const choices = new URLSearchParams(location.hash.slice(1));
let state, tow, heardMs, problem;
let asked = 0;

function choose(changes) {
  for (const [key, value] of Object.entries(changes)) {
    if (value) choices.set(key, value);
    else choices.delete(key);
  }
  history.replaceState(null, "", `#${choices}`);
  loadTow();
}

async function loadState() {
  try {
    state = await ask("state", UNREACHABLE_MS);
    heardMs = Date.now();
  } catch {
    if (!heardMs || Date.now() - heardMs > UNREACHABLE_MS) showUnreachable(heardMs);
    return;
  }
  const earlier = tow && tow.tow !== state.tows[0]?.tow && `You are looking at an earlier tow, ${tow.tow}.`;
  showHealth(state, problem || earlier);
  if (!state.tows.some((each) => each.tow === choices.get("tow"))) choices.delete("tow");
  fill($("tow"), state.tows, () => [
    element("option", { value: "" }, state.tows.length ? `newest (${state.tows[0].tow})` : "newest"),
    ...state.tows.map(({ tow: name, first_ms: ms }) =>
      element("option", { value: name, selected: name === choices.get("tow") }, `${name}, ${day(ms)} ${clock(ms, false)}`)),
  ]);
  $("empty").hidden = state.tows.length > 0;
  if (!state.tows.length) document.querySelector("main").hidden = true;
}

async function loadTow() {
  if (!state?.tows.length) return;
  const request = ++asked;
  const query = new URLSearchParams({ tow: state.tows[0].tow, ...Object.fromEntries(choices) });
  try {
    const answer = await ask(`tow?${query}`, 20_000);
    if (request !== asked) return;
    [tow, problem] = [answer, null];
    show();
  } catch (error) {
    problem = `The plots are not up to date. ${error.message}`;
  }
}

function show() {
  $("palette").textContent = document.documentElement.dataset.palette === "night" ? "Day" : "Night";
  if (!tow) return;
  document.querySelector("main").hidden = false;
  const isUnderWay = state.recent?.tow === tow.tow && ["live", "no plankton", "recording"].includes(state.status.condition);
  showClasses(tow, isUnderWay ? state.recent : null, (label) => choose({ label }));
  showEntries(state, tow, () => loadState().then(loadTow));
  if (!$("depths").contains(document.activeElement)) [$("top").value, $("bottom").value] = [tow.chosen.top_m, tow.chosen.bottom_m];
  $("review").href = `review.html#${new URLSearchParams({ tow: tow.tow, label: tow.chosen.label })}`;
  $("usual-depths").hidden = !choices.has("top_m");
  draw();
}

function draw() {
  if (!tow) return;
  drawSections(tow, state.levels[tow.chosen.label], pickTime);
  drawTrack(tow);
}

async function repeat(job, everyMs) {
  try {
    await job();
  } finally {
    setTimeout(repeat, everyMs, job, everyMs);
  }
}

$("span").value = choices.get("span_s") ?? "";
if ($("span").selectedIndex < 0) {
  $("span").value = "";
  choices.delete("span_s");
}
$("span").onchange = () => choose({ span_s: $("span").value });
$("tow").onchange = () => {
  pickTime(null);
  choose({ tow: $("tow").value });
};
$("depths").onchange = () => {
  $("bottom").min = $("top").valueAsNumber + 1;
  if ($("depths").checkValidity()) choose({ top_m: $("top").value, bottom_m: $("bottom").value });
};
$("usual-depths").onclick = () => {
  document.activeElement.blur();
  choose({ top_m: null, bottom_m: null });
};
$("palette").onclick = () => {
  const { dataset } = document.documentElement;
  localStorage.setItem("palette", (dataset.palette = dataset.palette === "night" ? "day" : "night"));
  show();
};
const isStretched = ({ target: { width, height, clientWidth, clientHeight } }) =>
  Math.abs(width - clientWidth * devicePixelRatio) >= 1 || Math.abs(height - clientHeight * devicePixelRatio) >= 1;
const sizes = new ResizeObserver((changes) => changes.some(isStretched) && requestAnimationFrame(draw));
document.querySelectorAll("canvas").forEach((canvas) => sizes.observe(canvas));
show();
await repeat(loadState, STATE_EVERY_MS);
repeat(() => document.hidden || loadTow(), TOW_EVERY_MS);
