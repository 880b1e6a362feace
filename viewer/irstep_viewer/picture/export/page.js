"use strict";
const all = (selector) => [...document.querySelectorAll(selector)];
const slides = all("template:not([id])");
const rows = all("nav button");
const viewButtons = all(".views button");
const [back, forward, slider, place, fit] = ["back", "forward", "slider", "place", "fit"].map((id) => document.getElementById(id));
const READABLE_SCALE = 0.4;
const READABLE_TEXT_SCALE = 0.75;
let current = -1;
let shownPass = null;
let wantsFit = null;

function show(index) {
  index = Math.max(0, Math.min(slides.length - 1, index));
  if (index === current && !shownPass) return;
  shownPass = null;
  document.querySelector("nav [aria-current]")?.removeAttribute("aria-current");
  current = slider.value = index;
  document.querySelector("main").replaceChildren(slides[index].content.cloneNode(true));
  rows[index].setAttribute("aria-current", "step");
  rows[index].scrollIntoView({ block: "nearest" });
  place.value = `${index + 1} / ${slides.length}`;
  back.disabled = index === 0;
  forward.disabled = index === slides.length - 1;
  arrange();
  document.querySelector(".diff :is(.created, .changed, .erased)")?.scrollIntoView({ block: "nearest" });
  keepAddress(rows[index].dataset.step);
}

// A pass comes before its first step, so the next step is that one.
function showPass(slide) {
  const link = document.querySelector(`nav a[href="#${slide.id}"]`);
  show(rows.indexOf(link?.parentElement.nextElementSibling));
  shownPass = slide;
  document.querySelector("main").replaceChildren(slide.content.cloneNode(true));
  rows[current].removeAttribute("aria-current");
  link?.setAttribute("aria-current", "page");
  forward.disabled = false;
  arrange();
  keepAddress(slide.id);
}

function keepAddress(place) {
  try {
    history.replaceState(null, "", `#${place}`);
  } catch {
    // A sandboxed frame has no address to keep the place in.
  }
}

// Until the reader chooses, a picture is fitted if it stays readable, and is otherwise scrolled to the step.
function arrange() {
  const stage = document.querySelector(".stage");
  const { width, height } = stage.querySelector("svg").viewBox.baseVal;
  const scale = Math.min(stage.clientWidth / width, shownPass ? 1 : stage.clientHeight / height);
  const fitted = wantsFit ?? scale >= (shownPass ? READABLE_TEXT_SCALE : READABLE_SCALE);
  document.body.classList.toggle("fit", fitted);
  fit.setAttribute("aria-pressed", fitted);
  const focus = stage.querySelector(".node:is(.matched, .created, .replaced, .changed, .cycle)") ?? stage.querySelector(".node");
  if (!fitted && !shownPass) focus?.scrollIntoView({ block: "center", inline: "center" });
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
  const pass = all("template[id]").find((slide) => (location.hash ? `#${slide.id}` === location.hash : "first" in slide.dataset));
  if (pass) showPass(pass);
  else showStep(location.hash.slice(1));
}

function showStep(number) {
  show(rows.findIndex((row) => row.dataset.step === number));
}

const keys = {
  ArrowRight: () => show(current + (shownPass ? 0 : 1)),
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
document.querySelector("main").addEventListener("click", (event) => {
  const line = event.target.closest("[data-leads-to]");
  if (line) showStep(line.dataset.leadsTo);
});
back.addEventListener("click", keys.ArrowLeft);
forward.addEventListener("click", keys.ArrowRight);
fit.addEventListener("click", toggleFit);
slider.addEventListener("input", () => show(slider.valueAsNumber));
slider.max = slides.length - 1;
setView("both");
followAddress();
