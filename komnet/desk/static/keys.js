// No single key sends anything: approving takes a button, or Ctrl+Enter in a text box.

function step(by) {
  const stops = [...document.querySelectorAll("[data-stop]")];
  const at = stops.indexOf(document.activeElement.closest("[data-stop]"));
  stops[at < 0 ? 0 : at + by]?.focus();
}

function write() {
  const here = document.activeElement.closest("[data-key]") ?? document;
  here.querySelector("textarea")?.focus();
}

function search() {
  const box = document.querySelector("input[type=search]");
  if (box) box.select();
  else location.assign("/search");
}

const KEYS = { j: () => step(1), k: () => step(-1), r: write, "/": search };
document.querySelectorAll("aside nav a").forEach((link, at) => (KEYS[at + 1] = () => link.click()));

document.addEventListener("keydown", (event) => {
  const { target, key } = event;
  if (target.matches("textarea, input")) {
    if (key === "Enter" && (event.ctrlKey || event.metaKey)) target.form.querySelector(".primary")?.click();
    // Enter in a one-line field would press the first button, which may be an option.
    else if (key === "Enter" && target.name === "harmless") event.preventDefault();
    else if (key === "Escape") target.closest("[data-stop]") ? target.closest("[data-stop]").focus() : target.blur();
  } else if (KEYS[key] && !event.ctrlKey && !event.metaKey && !event.altKey) {
    event.preventDefault();
    KEYS[key]();
  }
});
