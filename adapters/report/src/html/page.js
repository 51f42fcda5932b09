// Adds linked selection, sorting and searching to a page that is complete without them.
// An element's `data-slots` lists its ranks as ranges, by their indices when sorted by switch and node.
"use strict";

const all = (selector, within = document) => [...within.querySelectorAll(selector)];

// Moves the contents of `parent` into a button, which the keyboard can reach.
function wrapInButton(parent, className) {
  const button = Object.assign(document.createElement("button"), { type: "button", className });
  button.append(...parent.childNodes);
  return parent.appendChild(button);
}

// Selection

const rangesOf = (text) => (text ? text.split(",") : []).map((range) => range.split("-").map(Number));

// Both lists of ranges are in ascending order.
function overlap(first, second) {
  for (let a = 0, b = 0; a < first.length && b < second.length; ) {
    if (first[a].at(-1) < second[b][0]) a++;
    else if (second[b].at(-1) < first[a][0]) b++;
    else return true;
  }
  return false;
}

for (const scope of all(".linked")) {
  let selected = scope.dataset.selected;
  const select = (slots) => {
    selected = slots;
    const ranges = rangesOf(slots);
    for (const element of all(".link, tr[data-slots]", scope)) {
      element.classList.toggle("on", overlap(ranges, rangesOf(element.dataset.slots)));
    }
    const count = ranges.reduce((sum, range) => sum + range.at(-1) - range[0] + 1, 0);
    const counted = count === 1 ? "1 rank is" : `${count} ranks are`;
    scope.querySelector("#selection").value = count ? `${counted} outlined. Escape clears that.` : "Click a rank to outline it.";
  };
  all("tr[data-slots] > :first-child", scope).forEach((cell) => wrapInButton(cell, "select"));
  all("button[data-slots]", scope).forEach((button) => (button.hidden = false));
  scope.addEventListener("click", ({ target }) => {
    if (!target.closest(".select, .areas")) return;
    const slots = target.closest("[data-slots]")?.dataset.slots;
    select(slots === selected && !target.closest(".findings") ? undefined : slots);
  });
  document.addEventListener("keydown", ({ key }) => key === "Escape" && select());
  select(selected);
}

// Sorting

const UNITS = { "µs": 1e3, ms: 1e6, s: 1e9, KiB: 2 ** 10, MiB: 2 ** 20, GiB: 2 ** 30, TiB: 2 ** 40, PiB: 2 ** 50 };

// Returns the number that a cell such as "27.7 ms" stands for, or NaN if it is text. A comparison gives a change in
// percent, as a factor such as "×12", or as a word.
function numberOf(text) {
  const words = { base: 0, new: Number.MAX_VALUE };
  if (Object.hasOwn(words, text)) return words[text];
  if (text.startsWith("×")) return 100 * (Number(text.slice(1)) - 1);
  const [, digits, unit] = text.replace("−", "-").match(/^±?([-+]?[\d.]+(?:e[-+]?\d+)?) ?(\S*)$/) ?? [];
  return Number(digits) * (Object.hasOwn(UNITS, unit) ? UNITS[unit] : 1);
}

function sortBy(heading) {
  const body = heading.closest("table").tBodies[0];
  const cells = [...body.rows].map((row) => {
    const text = row.cells[heading.cellIndex]?.textContent.trim() ?? "";
    return { row, text, number: numberOf(text) };
  });
  // Numbers start with the greatest, and names with the first.
  const isNumeric = cells.every((cell) => !isNaN(cell.number) || ["", "?"].includes(cell.text));
  const isDescending = heading.hasAttribute("aria-sort") ? heading.getAttribute("aria-sort") === "ascending" : isNumeric;
  const sign = isDescending ? -1 : 1;
  const byNumber = (a, b) => isNaN(a.number) - isNaN(b.number) || sign * (a.number - b.number) || 0;
  const byText = (a, b) => sign * a.text.localeCompare(b.text, "en", { numeric: true });
  body.append(...cells.sort(isNumeric ? byNumber : byText).map((cell) => cell.row));
  all("th", heading.parentNode).forEach((other) => other.removeAttribute("aria-sort"));
  heading.setAttribute("aria-sort", isDescending ? "descending" : "ascending");
}

for (const heading of all("th")) {
  heading.textContent ||= "⇅";
  wrapInButton(heading, "").addEventListener("click", () => sortBy(heading));
}

// Searching

document.querySelector(".search").hidden = false;
document.querySelector("#search").addEventListener("input", ({ target }) => {
  const words = target.value.toLowerCase().split(/\s+/);
  for (const row of all("tbody tr")) {
    const text = [...row.cells].map((cell) => cell.textContent.toLowerCase()).join(" ");
    row.hidden = !words.every((word) => text.includes(word));
  }
  all(".table").forEach((table) => (table.hidden = !table.querySelector("tbody tr:not([hidden])")));
  const count = all("tbody tr:not([hidden])").length;
  document.querySelector("#matches").value = target.value.trim() ? `${count} matching row${count === 1 ? "" : "s"}` : "";
});
