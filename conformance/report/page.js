
// The filter: it hides each failure and case that does not match, and each group that is left empty.
"use strict";
const filter = document.getElementById("filter");
if (filter) {
  const [words, verdict, count] = filter.children;
  const items = [...document.querySelectorAll("[data-verdict]")].map((node) => [node, node.textContent.toLowerCase()]);
  const groups = [...document.querySelectorAll("[data-group]")].map((node) => [node, node.open]);
  const apply = () => {
    const wanted = words.value.toLowerCase().split(/\s+/).filter(Boolean);
    const active = wanted.length > 0 || verdict.value !== "";
    for (const [node, text] of items) {
      node.hidden = !["", node.dataset.verdict].includes(verdict.value) || !wanted.every((word) => text.includes(word));
    }
    for (const [node, wasOpen] of groups) {
      node.hidden = active && !node.querySelector("[data-verdict]:not([hidden])");
      node.open = active || wasOpen;
    }
    for (const index of document.querySelectorAll(".causes")) index.hidden = active;
    const rows = (which) => document.querySelectorAll("tr[data-verdict]" + which).length;
    count.textContent = active ? `${rows(":not([hidden])")} of ${rows("")} cases` : "";
  };
  filter.addEventListener("input", apply);
  filter.hidden = false;
}
addEventListener("hashchange", () => document.querySelector(":target")?.parentElement.setAttribute("open", ""));
