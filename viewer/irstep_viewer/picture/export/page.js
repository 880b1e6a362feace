"use strict";
const all = (selector) => [...document.querySelectorAll(selector)];
const slides = all("template:not([id])");
const rows = all("nav button");
const viewButtons = all(".views button");
const [back, forward, slider, place, fit] = ["back", "forward", "slider", "place", "fit"].map((id) => document.getElementById(id));
const READABLE_SCALE = 0.75;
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
  const fitted = wantsFit ?? scale >= READABLE_SCALE;
  document.body.classList.toggle("fit", fitted);
  fit.setAttribute("aria-pressed", fitted);
  const focus = stage.querySelector(".node:is(.matched, .created, .replaced, .changed, .cycle)") ?? stage.querySelector(".node");
  if (!fitted && !shownPass) focus?.scrollIntoView({ block: "center", inline: "center" });
}

// The values that a line names in one role: each one's id, and the place of its name.
function namesOf(line, role) {
  return (line.dataset[role]?.split(" ") ?? []).map((name) => name.split(",").map(Number));
}

function light(lines, role, ids, look) {
  for (const line of lines) {
    for (const [id, x, y, width] of namesOf(line, role)) {
      if (!ids.includes(id)) continue;
      const box = document.createElementNS(line.namespaceURI, "rect");
      for (const [name, value] of Object.entries({ x, y, width, height: 16, rx: 4, class: `lit ${look}` })) box.setAttribute(name, value);
      line.querySelector("text").before(box);
    }
  }
}

// In a program, a line lights its operands and results, there and in the lines that define or use them.
function selectLine(line) {
  const [operands, results] = ["uses", "defines"].map((role) => namesOf(line, role).map(([id]) => id));
  const others = all(".stage .line").filter((other) => other !== line);
  light([line], "uses", operands, "operand");
  light(others, "defines", operands, "operand");
  light([line], "defines", results, "result");
  light(others, "uses", results, "result");
}

// In a pass's text, a value's name lights up on both sides, and the rest of a changed line leads to its step.
function followClick(event) {
  for (const box of all(".lit")) box.remove();
  const line = event.target.closest(".stage g:is(.line, [data-leads-to])");
  if (!line) return;
  const at = new DOMPoint(event.clientX, event.clientY).matrixTransform(line.getScreenCTM().inverse());
  const name = namesOf(line, "names").find(([, x, y, width]) => at.x >= x && at.x <= x + width && at.y >= y && at.y <= y + 16);
  if (name) light(all(".stage [data-names]"), "names", [name[0]], "value");
  else if (line.dataset.leadsTo) showStep(line.dataset.leadsTo);
  else selectLine(line);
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
document.querySelector("main").addEventListener("click", followClick);
back.addEventListener("click", keys.ArrowLeft);
forward.addEventListener("click", keys.ArrowRight);
fit.addEventListener("click", toggleFit);
slider.addEventListener("input", () => show(slider.valueAsNumber));
slider.max = slides.length - 1;
setView("both");
followAddress();
