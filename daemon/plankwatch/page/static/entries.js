// Notes, transect marks and alert levels: all that the page can write.

import { send } from "./daemon.js";
import { $, clock, day, element, fill } from "./text.js";

const KINDS = { note: "", start: "▶ Transect started ", end: "■ Transect ended ", alert: "◆ " };
let token = localStorage.getItem("token");
let pickedMs = null;

async function post(name, body, key = token) {
  const { ok, text } = await send(name, body, key);
  $("refusal").textContent = text;
  return ok;
}

export function pickTime(ms) {
  pickedMs = ms;
  $("note-time").hidden = ms == null;
  $("note-time").textContent = ms == null ? "" : `at ${clock(ms)} ✕`;
}

export function showEntries(state, tow, refresh) {
  token = state.token ?? localStorage.getItem("token");
  $("unlock").hidden = Boolean(token);
  $("writing").hidden = !token;

  const { label } = tow.chosen;
  const level = state.levels[label] ?? "";
  fill($("alert-label"), [label, level], () => {
    $("alert-level").value = level;
    return [label];
  });
  fill($("notes"), [tow.notes, Boolean(token)], () => tow.notes.map((note) => {
    const text = KINDS[note.kind] + note.text;
    const withdraw = async () => confirm(`Withdraw “${text}”?`) && (await post("withdraw", { note_id: note.note_id })) && refresh();
    const button = token && note.note_id && element("button", { ariaLabel: "Withdraw", onclick: withdraw }, "✕");
    return element("li", {}, element("time", { title: day(note.at_ms) }, clock(note.at_ms)), element("span", {}, text), button);
  }));

  const submit = (id, enter) => ($(id).onsubmit = async (event) => {
    event.preventDefault();
    if (await enter(event.submitter)) refresh();
  });
  submit("unlock", async () => {
    const key = $("token").value.trim();
    if (await post("unlock", {}, key)) localStorage.setItem("token", key);
    return true;
  });
  submit("note", async (button) => {
    const saved = await post("note", { tow: tow.tow, kind: button.value, text: $("note-text").value, at_ms: pickedMs });
    if (saved) {
      $("note-text").value = "";
      pickTime(null);
    }
    return saved;
  });
  submit("alert", () => post("alert", { label, per_m3: $("alert-level").valueAsNumber || null }));
  $("note-time").onclick = () => pickTime(null);
}
