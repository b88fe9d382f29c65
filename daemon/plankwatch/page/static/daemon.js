// Requests to the daemon.

export async function ask(path, patienceMs = 10_000) {
  const reply = await fetch(`api/${path}`, { signal: AbortSignal.timeout(patienceMs) });
  if (!reply.ok) throw new Error(await reply.text());
  return reply.json();
}

// `text` is the reason, if it was refused.
export async function send(name, body, token) {
  try {
    const headers = { Authorization: `Bearer ${encodeURI(token)}` };
    const reply = await fetch(`api/${name}`, { method: "POST", headers, body: JSON.stringify(body), signal: AbortSignal.timeout(10_000) });
    if (reply.status === 401) localStorage.removeItem("token");
    return { ok: reply.ok, text: await reply.text() };
  } catch {
    return { ok: false, text: "The daemon did not answer, so this may not be saved. Try again." };
  }
}
