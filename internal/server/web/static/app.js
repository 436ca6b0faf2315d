// Keeps a page fresh, and fills in its logs. The server draws everything else.
// What users wrote is only ever set as text, or comes as the server has escaped it.

const main = document.querySelector("main");
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

// A hidden tab holds no request open, since a browser allows a server only a few.
async function visible() {
  while (document.hidden) {
    await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
  }
}

function warn(text) {
  const banner = document.getElementById("stale");
  banner.textContent = text;
  banner.hidden = !text;
}

function localise(root) {
  for (const time of root.querySelectorAll("time")) {
    const at = new Date(time.dateTime);
    time.title = at.toString();
    if (time.classList.contains("clock")) {
      time.textContent = at.toLocaleString([], { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" });
    }
  }
}

// morph changes a live element to match a fresh one, and so keeps focus, scrolling and what has been typed.
function morph(live, fresh) {
  if (live.nodeType !== Node.ELEMENT_NODE) {
    if (live.nodeValue !== fresh.nodeValue) live.nodeValue = fresh.nodeValue;
    return;
  }
  if (live.matches("details, select, textarea") || live.isEqualNode(fresh)) return;
  for (const name of live.getAttributeNames()) {
    if (!fresh.hasAttribute(name)) live.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (live.getAttribute(name) !== value) live.setAttribute(name, value);
  }
  const keyOf = (node) => node.nodeName + "#" + (node.id || node.dataset?.run || "");
  const spare = Map.groupBy(live.childNodes, keyOf);
  for (const nodes of spare.values()) nodes.reverse();
  const pairs = [...fresh.childNodes].map((child) => [spare.get(keyOf(child))?.pop(), child]);
  for (const nodes of spare.values()) nodes.forEach((node) => node.remove());

  let at = live.firstChild;
  for (const [old, child] of pairs) {
    if (old) morph(old, child);
    // To move an element would take its focus away, so text gives way to it.
    while (old && old !== at && at?.nodeType === Node.TEXT_NODE && old.nodeType === Node.ELEMENT_NODE) {
      const text = at;
      at = at.nextSibling;
      live.append(text);
    }
    if (old && old === at) at = at.nextSibling;
    else live.insertBefore(old ?? child, at);
  }
}

async function get(address, signal) {
  const reply = await fetch(address, { signal });
  if (reply.status >= 500) throw new Error(reply.statusText);
  return reply;
}

async function refresh() {
  const hidden = new AbortController();
  document.addEventListener("visibilitychange", () => hidden.abort(), { signal: hidden.signal });
  try {
    await get("/changes?after=" + encodeURIComponent(main.dataset.version), AbortSignal.any([hidden.signal, AbortSignal.timeout(45000)]));
  } finally {
    hidden.abort();
  }
  // An update would take a selection away from whoever is copying it.
  while (!getSelection().isCollapsed) {
    warn("Updates are paused while text is selected.");
    await new Promise((resolve) => document.addEventListener("selectionchange", resolve, { once: true }));
  }
  const began = performance.now();
  const reply = await get(location.href, AbortSignal.timeout(45000));
  if (!reply.ok) {
    warn(reply.status === 401 ? "You have been signed out, so this page no longer updates. Reload it to sign in." : "This is gone, so the page no longer updates.");
    delete main.dataset.version;
    return;
  }
  const fresh = new DOMParser().parseFromString(await reply.text(), "text/html");
  localise(fresh);
  morph(main, fresh.querySelector("main"));
  warn("");
  main.querySelectorAll(".log[open]").forEach(follow);
  // A page that is costly to draw is drawn less often.
  await pause(Math.min(Math.max(1000, 10 * (performance.now() - began)), 5000));
}

async function stayFresh() {
  while (main.dataset.version) {
    await visible();
    try {
      await refresh();
    } catch (error) {
      if (error.name === "AbortError") continue;
      warn("The server does not answer, so this may be out of date. Trying again…");
      main.dataset.version = "unknown";
      await pause(2000);
    }
  }
}

const keptText = 256 * 1024; // characters of a log that stay on the page
const logs = new WeakMap();

// follow reads a log while its pane is open.
async function follow(pane) {
  if (!logs.has(pane)) logs.set(pane, { offset: Number(pane.dataset.offset), decoder: new TextDecoder(), size: 0 });
  const log = logs.get(pane), pre = pane.querySelector("pre");
  if (log.reading || log.done) return;
  if (Number(pane.dataset.offset) && !pre.firstChild) pre.classList.toggle("cut", log.offset > 0);
  const add = (node) => {
    const atEnd = pre.scrollHeight - pre.scrollTop - pre.clientHeight < 20;
    pre.append(node);
    for (log.size += node.textContent.length; log.size > keptText && pre.childNodes.length > 1; pre.firstChild.remove()) {
      log.size -= pre.firstChild.textContent.length;
      pre.classList.add("cut");
    }
    if (atEnd) pre.scrollTop = pre.scrollHeight;
  };
  const note = (text) => {
    if (text && text !== log.noted) add(Object.assign(document.createElement("i"), { textContent: `[${text}]\n` }));
    log.noted = text || log.noted;
  };
  for (log.reading = true; pane.open && pane.isConnected && !log.done; ) {
    await visible();
    const stretch = await get(`/runs/${encodeURIComponent(pane.dataset.run)}/log?offset=${log.offset}`)
      .then((reply) => (reply.ok ? reply.json() : { error: "You have been signed out", done: true }))
      .catch(() => ({ next: log.offset }));
    note(stretch.error || stretch.note);
    if (stretch.skipped) note(`${stretch.skipped} bytes are no longer kept`);
    for (const piece of stretch.pieces ?? []) {
      const text = log.decoder.decode(Uint8Array.from(atob(piece.data), (c) => c.charCodeAt(0)), { stream: true });
      add(new Text(text.replace(/\x1b\[[0-9;?]*[A-Za-z]/g, "")));
    }
    const idle = stretch.next === log.offset;
    [log.offset, log.done] = [stretch.next, stretch.done];
    if (log.done && !pre.firstChild) note("It printed nothing");
    else if (idle && !log.done) await pause(1000);
  }
  log.reading = false;
}

document.addEventListener("toggle", (event) => event.target.matches(".log[open]") && follow(event.target), true);

document.addEventListener("click", async (event) => {
  const button = event.target.closest("[data-copy]");
  if (!button) return;
  const pre = button.form.querySelector("pre");
  try {
    await navigator.clipboard.writeText(pre.textContent);
    button.textContent = "Copied";
  } catch {
    getSelection().selectAllChildren(pre);
  }
});

document.addEventListener("keydown", (event) => {
  const menu = event.target.closest(".menu[open]");
  if (event.key === "Escape" && menu) {
    menu.open = false;
    menu.querySelector("summary").focus();
  } else if (event.key === "/" && !event.target.matches("input, textarea, select") && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    document.getElementById("find")?.focus();
  }
});

localise(document);
main.querySelectorAll(".log[open]").forEach(follow);
stayFresh();
