// One screen of images at a time. Each has an `answer`, and Enter saves them all as one batch.

import { ask, send } from "./daemon.js";
import { $, clock, element, thumbnail, whole } from "./text.js";

const choices = new URLSearchParams(location.hash.slice(1));
let state, screen, shown, lastName;
let [cursor, asked, isBusy] = [0, 0, false];

const options = (pairs, chosen) => pairs.map(([value, text]) => element("option", { value, selected: String(value) === chosen }, text));
const kinds = () => ({
  targeted: {
    task: `Mark every ${shown.label}. The others are saved as not ${shown.label}.`,
    space: "mark",
    empty: `No more images have ${shown.label} among their three likeliest classes.`,
  },
  random: {
    task: "Correct every name that is wrong. Saving confirms the others.",
    space: "give the last name again",
    empty: "Every image of this tow is in the sample.",
  },
  group: {
    task: "Press N to name this group, and Space to leave out what does not belong.",
    space: "leave out",
    empty: "Every image of this tow has a name.",
  },
})[shown.purpose];

async function load() {
  const request = ++asked;
  try {
    state = await ask("state");
    if (!state.tows.length) throw new Error("No tow has been recorded yet.");
    const wanted = { tow: state.tows[0].tow, purpose: "targeted", ...Object.fromEntries(choices) };
    const answer = await ask(`review?${new URLSearchParams(wanted)}`, 60_000);
    if (request !== asked) return;
    [screen, shown, cursor] = [answer, { label: answer.labels[0], ...wanted }, 0];
  } catch (error) {
    $("refusal").textContent = error.message;
    return;
  }
  choices.set("tow", shown.tow); // A new tow must not take the place of the one under review.
  for (const roi of screen.rois) roi.answer = { targeted: null, random: roi.label, group: "" }[shown.purpose];
  $("tow").replaceChildren(...options(state.tows.map(({ tow }) => [tow, tow]), shown.tow));
  $("label").replaceChildren(...options(screen.labels.map((label) => [label, label]), shown.label));
  $("group").replaceChildren(...options(screen.groups.map((size, index) => [index, `Group ${index + 1} (${whole(size)})`]), shown.group));
  $("names").replaceChildren(...[...new Set([...screen.names, ...screen.labels])].map((value) => element("option", { value })));
  $("purpose").value = shown.purpose;
  $("label").hidden = shown.purpose !== "targeted";
  $("group").hidden = shown.purpose !== "group";
  $("unlock").hidden = Boolean(state.token);
  $("name").placeholder = shown.purpose === "group" ? "Name this group" : "Name this image";
  $("task").textContent = screen.rois.length ? kinds().task : kinds().empty;
  $("space").textContent = kinds().space;
  const left = screen.rois[0]?.left ? `, ${whole(screen.rois[0].left)} candidates left` : "";
  $("progress").textContent = `${whole(screen.named)} named, ${whole(screen.sampled)} of them in the random sample${left}`;
  $("grid").replaceChildren(...screen.rois.map((roi, index) => {
    const onclick = () => {
      cursor = index;
      if (shown.purpose === "random") $("name").focus();
      else mark(roi);
      paint();
    };
    const title = `${roi.name}, ${clock(roi.at_ms)} UTC`;
    return element("figure", { role: "option", title, onclick }, element("img", { alt: "", src: thumbnail(roi) }), element("figcaption"));
  }));
  lastName = shown.purpose === "random" ? lastName : "";
  paint();
  $("grid").focus();
}

function paint() {
  [...$("grid").children].forEach((figure, index) => {
    const { answer, label, probability } = screen.rois[index];
    const isNamed = shown.purpose === "random" ? answer !== label : answer != null;
    const unnamed = { targeted: `${probability?.toFixed(2)} · ${label}`, random: label, group: "left out" }[shown.purpose];
    figure.lastChild.textContent = isNamed ? `✔ ${answer}` : unnamed;
    figure.classList.toggle("named", isNamed);
    figure.ariaSelected = String(index === cursor);
  });
  $("grid").children[cursor]?.scrollIntoView({ block: "nearest" });
}

function mark(roi, isOn = shown.purpose === "random" ? roi.answer === roi.label : roi.answer == null) {
  if (shown.purpose === "random") roi.answer = (isOn && lastName) || roi.label;
  else roi.answer = !isOn ? null : shown.purpose === "group" ? lastName : shown.label;
}

async function write(name, body) {
  isBusy = true; // A second Enter must not confirm a screen that nobody has seen.
  const { ok, text } = await send(name, body, state.token ?? $("token").value.trim());
  $("refusal").textContent = text;
  if (ok && !state.token) localStorage.setItem("token", $("token").value.trim());
  if (ok) await load();
  isBusy = false;
}

function refuse(text, field) {
  $("refusal").textContent = text;
  field?.focus();
}

function save() {
  const reviewer = $("reviewer").value.trim();
  const images = [...$("grid").querySelectorAll("img")];
  const chosen = screen.rois.filter((roi, index) => images[index].naturalWidth && (shown.purpose !== "group" || roi.answer != null));
  if (!screen.rois.length) return;
  if (!reviewer) return refuse("Enter your name first.", $("reviewer"));
  if (images.some((image) => !image.complete)) return refuse("Wait until every image is shown.");
  if (!chosen.length) return refuse("No image is marked, or none can be shown. Are the files still in the watched folder?");
  if (chosen.some((roi) => roi.answer === "")) return refuse("Name the group first.", $("name"));
  const rois = chosen.map(({ folder_id, name, answer }) => ({ folder_id, name, label: answer }));
  return write("decide", { tow: shown.tow, purpose: shown.purpose, asked: shown.label, reviewer, rois });
}

function undo() {
  const last = screen.batches.findLast(({ reviewer }) => reviewer === $("reviewer").value.trim());
  return last ? write("undo", { batch: last.batch }) : refuse("You have saved nothing in this tow.");
}

$("grid").onkeydown = (event) => {
  if (isBusy || !screen || event.ctrlKey || event.metaKey || event.altKey) return;
  const columns = getComputedStyle($("grid")).gridTemplateColumns.split(" ").length;
  const move = (steps) => () => (cursor = Math.max(0, Math.min(screen.rois.length - 1, cursor + steps)));
  const anyUnmarked = screen.rois.some((roi) => roi.answer == null);
  const action = {
    arrowleft: move(-1),
    arrowright: move(1),
    arrowup: move(-columns),
    arrowdown: move(columns),
    " ": () => screen.rois.length && mark(screen.rois[cursor]),
    a: () => screen.rois.forEach((roi) => mark(roi, anyUnmarked)),
    n: () => $("name").focus(),
    z: () => $("grid").classList.toggle("enlarged"),
    enter: () => event.repeat || save(),
    u: () => event.repeat || undo(),
  }[event.key.toLowerCase()];
  if (!action) return;
  event.preventDefault();
  action();
  paint();
};

// A unique beginning stands for a known name. Anything else is a new name.
$("naming").onsubmit = (event) => {
  event.preventDefault();
  const typed = $("name").value.trim();
  const known = [...$("names").options].map(({ value }) => value).filter((name) => name.toLowerCase().startsWith(typed.toLowerCase()));
  if (typed && screen?.rois.length) {
    lastName = known.length === 1 && shown.purpose !== "group" ? known[0] : typed;
    const rois = shown.purpose === "group" ? screen.rois.filter((roi) => roi.answer != null) : [screen.rois[cursor]];
    for (const roi of rois) roi.answer = lastName;
    paint();
  }
  $("name").value = "";
  $("grid").focus();
};
for (const id of ["name", "reviewer", "token"]) {
  $(id).onkeydown = ({ key }) => {
    if (key === "Escape" || (key === "Enter" && id !== "name")) $("grid").focus();
  };
}
for (const id of ["tow", "purpose", "label", "group"]) {
  $(id).onchange = () => {
    choices.set(id, $(id).value);
    history.replaceState(null, "", `#${choices}`);
    $("refusal").textContent = "";
    load();
  };
}
$("save").onclick = () => isBusy || save();
$("undo").onclick = () => isBusy || undo();
$("reviewer").value = localStorage.getItem("reviewer") ?? "";
$("reviewer").onchange = () => localStorage.setItem("reviewer", $("reviewer").value);
$("token").value = localStorage.getItem("token") ?? "";
load();
