// Keeps the ticks on Animals through searches and pages, until they are used or cleared.
"use strict";

const ticked = new Set(JSON.parse(sessionStorage.ticked ?? "[]"));

function showTicks() {
  const form = byId("ticked");
  if (!form) return;
  sessionStorage.ticked = JSON.stringify([...ticked]);
  for (const box of document.querySelectorAll("input[form=ticked]")) box.checked = ticked.has(box.value);
  form.hidden = !ticked.size;
  form.querySelector("button").textContent = `Record for ${ticked.size} ticked`;
}

document.addEventListener("change", ({ target }) => {
  if (!target.matches("input[form=ticked]")) return;
  if (target.checked) ticked.add(target.value);
  else ticked.delete(target.value);
  showTicks();
});

document.addEventListener("submit", (event) => {
  if (event.target.id !== "ticked") return;
  event.preventDefault();
  sessionStorage.removeItem("ticked");
  location.assign(`/records/new?${new URLSearchParams([...ticked].map((name) => ["animal", name]))}`);
});

document.addEventListener("reset", () => {
  ticked.clear();
  showTicks();
});

for (const name of ["herdgate:filtered", "herdgate:renewed"]) document.addEventListener(name, showTicks);
showTicks();
