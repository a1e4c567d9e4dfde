"use strict";

const section = document.getElementById("failures");
const failures = [...section.querySelectorAll("article")].map((element) => ({
  element,
  text: [...element.querySelectorAll("[data-text]")].map((part) => part.textContent).join("\n").toLowerCase(),
}));

function filter() {
  const wanted = section.querySelector("[type=search]").value.trim().toLowerCase();
  const onlyWorse = section.querySelector("[type=checkbox]")?.checked;
  const choices = [...section.querySelectorAll("select")].filter((choice) => choice.value);
  for (const { element, text } of failures) {
    element.hidden = !(
      text.includes(wanted) &&
      (!onlyWorse || "worse" in element.dataset) &&
      choices.every((choice) => element.dataset[choice.name] === choice.value)
    );
  }
  const shown = failures.filter(({ element }) => !element.hidden).length;
  section.querySelector("[role=status]").textContent =
    `Showing ${shown.toLocaleString("en")} of ${failures.length.toLocaleString("en")}.`;
}

if (failures.length) {
  section.addEventListener("input", filter);
  window.addEventListener("pageshow", filter); // A browser may restore the choices after a reload.
}
