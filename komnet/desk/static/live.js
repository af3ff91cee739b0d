// Keeps an open page current. Regions marked data-live are redrawn. A card is never redrawn or
// removed: if what it shows is overtaken it is only marked, so a click always means what was on screen.

const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const pause = (ms) => new Promise((done) => setTimeout(done, ms));
const served = new WeakMap(all("[data-live]").map((region) => [region, region.innerHTML]));
const sending = () => document.querySelector("form[aria-busy]");
let steadyAt = 0;

function grow(box) {
  box.style.minHeight = `${box.scrollHeight + 2}px`;
}

// What is typed outlives a reload, and the sending of another card's form.
function keepTyping(card) {
  const box = card.querySelector("textarea");
  if (!box) return;
  const { key, revision } = card.dataset;
  const save = () => sessionStorage.setItem(key, JSON.stringify({ revision, text: box.value }));
  const kept = JSON.parse(sessionStorage.getItem(key));
  if ("returned" in box.dataset) save();
  else if (kept?.revision === revision) box.value = kept.text;
  else if (kept?.text && !card.querySelector("#failure")) {
    const note = Object.assign(document.createElement("div"), { className: "banner warn" });
    const text = Object.assign(document.createElement("pre"), { className: "verbatim", textContent: kept.text });
    note.append("Before this changed, you had typed:", text);
    box.before(note);
  }
  box.addEventListener("input", () => (save(), grow(box)));
  grow(box);
}

function redraw(region, fresh) {
  if (served.get(region) === fresh.innerHTML) return;
  const selection = getSelection();
  if (!selection.isCollapsed && region.contains(selection.anchorNode)) return;
  const stops = () => all("a, button, summary, [data-stop]", region);
  const focused = stops().indexOf(document.activeElement);
  const href = document.activeElement.getAttribute("href");
  const open = all("details", region).map((each) => each.open);
  served.set(region, fresh.innerHTML);
  region.replaceChildren(...fresh.cloneNode(true).childNodes);
  all("details", region).forEach((each, at) => (each.open = open[at]));
  if (focused < 0) return;
  const again = href ? stops().find((each) => each.getAttribute("href") === href) : stops()[focused];
  again?.focus({ preventScroll: true });
}

function followCards(list, freshList) {
  const fresh = new Map([...freshList.children].map((card) => [card.dataset.key, card]));
  for (const card of list.children) {
    const now = fresh.get(card.dataset.key);
    fresh.delete(card.dataset.key);
    if (!now && "partial" in freshList.dataset) continue;
    const state = !now ? "gone" : now.dataset.revision !== card.dataset.revision ? "changed" : "";
    card.dataset.overtaken = state;
    all("button", card).forEach((button) => (button.disabled = Boolean(state)));
  }
  for (const card of fresh.values()) keepTyping(list.appendChild(card.cloneNode(true)));
}

function update(page) {
  const places = () => all("main .actions").map((each) => each.getBoundingClientRect().top);
  const before = places();
  document.title = page.title;
  const fresh = new Map(all("[data-live]", page).map((region) => [region.dataset.live, region]));
  for (const region of all("[data-live]")) {
    if (fresh.has(region.dataset.live)) redraw(region, fresh.get(region.dataset.live));
  }
  const lists = [document, page].map((root) => root.getElementById("cards"));
  if (lists.every(Boolean)) followCards(...lists);
  // A button that has just slid under the pointer is not the one that was aimed at.
  const after = places();
  if (before.some((top, at) => top !== after[at])) steadyAt = performance.now() + 500;
}

// A hidden tab asks for nothing: it costs the remote no polls, and the browser none of its six connections.
async function follow(beat) {
  let asking;
  document.addEventListener("visibilitychange", () => asking?.abort());
  for (;;) {
    while (document.hidden) {
      await new Promise((shown) => document.addEventListener("visibilitychange", shown, { once: true }));
    }
    const { signal } = (asking = new AbortController());
    try {
      if (!(await fetch(`/changes?after=${beat}`, { signal })).ok) throw new Error("signed out");
      const response = await fetch(location.href, { signal, headers: { "X-Live": "1" } });
      const page = new DOMParser().parseFromString(await response.text(), "text/html");
      if (!page.body.dataset.beat) throw new Error("not a page of the desk");
      beat = page.body.dataset.beat;
      document.getElementById("lost").hidden = true;
      if (!sending()) update(page);
      await pause(250);
    } catch {
      if (signal.aborted) continue;
      beat = "";
      await pause(1500); // leaving the page also ends a request, and is no cause for alarm
      document.getElementById("lost").hidden = false;
    }
  }
}

document.addEventListener("submit", (event) => {
  if (event.target.method !== "post") return;
  if (sending() || performance.now() < steadyAt) return event.preventDefault();
  // A second click during a slow push must not send twice. The limit is for a send that was stopped.
  event.target.setAttribute("aria-busy", "true");
  setTimeout(() => event.target.removeAttribute("aria-busy"), 60000);
  sessionStorage.setItem("sent", event.target.closest("[data-key]")?.dataset.key ?? "");
});

if (document.getElementById("outcome")) sessionStorage.removeItem(sessionStorage.getItem("sent"));
sessionStorage.removeItem("sent");
all("[data-key]").forEach(keepTyping);
addEventListener("pageshow", () => sending()?.removeAttribute("aria-busy"));
addEventListener("resize", () => all("textarea").forEach(grow));
document.getElementById("failure")?.scrollIntoView({ block: "center" });
// After a refused form, a reload must not send it again.
history.replaceState(null, "", location.href);
if (document.body.dataset.beat) follow(document.body.dataset.beat);
else if (document.querySelector("[data-signed-out]")) {
  document.addEventListener("visibilitychange", () => document.hidden || location.reload());
}
