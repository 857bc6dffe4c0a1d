// SPDX-License-Identifier: GPL-2.0-only
// Filters and sorts the tables. It reads their text and never writes markup.
"use strict";

const byId = (id) => document.getElementById(id);
const rows = [...document.querySelectorAll("tbody tr")].map((row) => ({
  row,
  text: row.textContent.toLowerCase(),
}));

function filter() {
  const words = byId("filter").value.toLowerCase().split(/\s+/);
  const all = !byId("attention").checked;
  for (const { row, text } of rows) {
    const wanted = all || row.classList.contains("attention");
    row.hidden = !(wanted && words.every((word) => text.includes(word)));
  }
  const count = (selector) => document.querySelectorAll(`#hosts tbody ${selector}`).length;
  byId("shown").value = `${count("tr:not([hidden])")} of ${count("tr")} audits shown`;
}

function sort(heading) {
  const table = heading.closest("table");
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of table.tHead.rows[0].cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");

  const { compare } = new Intl.Collator(undefined, { numeric: true });
  const body = table.tBodies[0];
  const keyed = [...body.rows].map((row) => [row.cells[heading.cellIndex].textContent, row]);
  keyed.sort(([a], [b]) => sign * compare(a, b));
  body.replaceChildren();
  for (const [, row] of keyed) body.append(row);
}

for (const heading of document.querySelectorAll("th")) {
  heading.addEventListener("click", () => sort(heading));
}
byId("controls").addEventListener("input", filter);
byId("controls").hidden = false;
filter();
