"use strict";
const all = (selector) => [...document.querySelectorAll(selector)];
const slides = all("template");
const rows = all("nav button");
const viewButtons = all(".views button");
const [back, forward, slider, place, fit] = ["back", "forward", "slider", "place", "fit"].map((id) => document.getElementById(id));
const READABLE_SCALE = 0.4;
let current = -1;
let wantsFit = null;

function show(index) {
  index = Math.max(0, Math.min(slides.length - 1, index));
  if (index === current) return;
  rows[current]?.removeAttribute("aria-current");
  current = slider.value = index;
  document.querySelector("main").replaceChildren(slides[index].content.cloneNode(true));
  rows[index].setAttribute("aria-current", "step");
  rows[index].scrollIntoView({ block: "nearest" });
  place.value = `${index + 1} / ${slides.length}`;
  back.disabled = index === 0;
  forward.disabled = index === slides.length - 1;
  arrange();
  try {
    history.replaceState(null, "", `#${rows[index].dataset.step}`);
  } catch {
    // A sandboxed frame has no address to keep the place in.
  }
}

// Until the reader chooses, a picture is fitted if it stays readable, and is otherwise scrolled to the step.
function arrange() {
  const stage = document.querySelector(".stage");
  const { width, height } = stage.querySelector("svg").viewBox.baseVal;
  const fitted = wantsFit ?? Math.min(stage.clientWidth / width, stage.clientHeight / height) >= READABLE_SCALE;
  document.body.classList.toggle("fit", fitted);
  fit.setAttribute("aria-pressed", fitted);
  const focus = stage.querySelector(".node:is(.matched, .created, .replaced, .changed, .cycle)") ?? stage.querySelector(".node");
  if (!fitted) focus?.scrollIntoView({ block: "center", inline: "center" });
}

function toggleFit() {
  wantsFit = !document.body.classList.contains("fit");
  arrange();
}

function setView(view) {
  document.body.dataset.view = view;
  for (const button of viewButtons) button.setAttribute("aria-pressed", button.dataset.view === view);
}

function followAddress() {
  show(rows.findIndex((row) => `#${row.dataset.step}` === location.hash));
}

const keys = {
  ArrowRight: () => show(current + 1),
  ArrowLeft: () => show(current - 1),
  Home: () => show(0),
  End: () => show(slides.length - 1),
  b: () => setView(document.body.dataset.view === "before" ? "after" : "before"),
  f: toggleFit,
};

addEventListener("keydown", (event) => {
  const action = keys[event.key] ?? keys[event.key.toLowerCase()];
  if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action();
});
addEventListener("hashchange", followAddress);
rows.forEach((row, index) => row.addEventListener("click", () => show(index)));
viewButtons.forEach((button) => button.addEventListener("click", () => setView(button.dataset.view)));
back.addEventListener("click", keys.ArrowLeft);
forward.addEventListener("click", keys.ArrowRight);
fit.addEventListener("click", toggleFit);
slider.addEventListener("input", () => show(slider.valueAsNumber));
slider.max = slides.length - 1;
setView("both");
followAddress();
