// A saved page has no server, so this searches and pages each incident's objects in its place.
// It only ever sets textContent, so text from an audit event stays text.
"use strict";

for (const section of document.querySelectorAll(".objects")) {
  const [rows, spellings] = [...section.querySelectorAll("script")].map((data) => JSON.parse(data.textContent));
  const perPage = Number(section.dataset.perPage);
  const form = section.querySelector("form");
  const body = section.querySelector("tbody");
  const model = body.rows[0].cloneNode(true);
  const [previous, next] = section.querySelectorAll("[data-step]");
  const fateCell = 2;
  let texts;
  let matches = rows;
  let start = 0;

  const makeRow = (cells) => {
    const row = model.cloneNode(true);
    row.querySelectorAll("[data-cell]").forEach((cell, i) => { cell.textContent = cells[i]; });
    row.querySelector(".tag").className = "tag " + cells[fateCell];
    return row;
  };

  const show = () => {
    const end = Math.min(start + perPage, matches.length);
    const number = (n) => n.toLocaleString("en");
    body.replaceChildren(...matches.slice(start, end).map(makeRow));
    section.querySelector("[role=status]").textContent =
      matches.length > 0 ? `${number(start + 1)} to ${number(end)} of ${number(matches.length)}` : "No object matches";
    previous.hidden = next.hidden = matches.length <= perPage;
    previous.disabled = start === 0;
    next.disabled = end === matches.length;
  };

  // A word may also be a kind, or a name after its kind or its namespace and a slash.
  const isNamed = ([object, namespace], word) => {
    const [resource, name] = object.toLowerCase().split("/");
    const [where, start = ""] = word.split("/");
    return (where === namespace || spellings[resource]?.includes(where)) && name.startsWith(start);
  };

  const search = (event) => {
    event.preventDefault();
    texts ??= rows.map((cells) => cells.join(" ").toLowerCase());
    const words = form.elements.q.value.toLowerCase().split(/[\s"]+/).filter((word) => word !== "in");
    const fate = form.elements.fate.value;
    matches = rows.filter((cells, i) =>
      (fate === "" || cells[fateCell] === fate) && words.every((word) => texts[i].includes(word) || isNamed(cells, word)));
    start = 0;
    show();
  };

  form.addEventListener("input", search);
  form.addEventListener("submit", search);
  for (const button of [previous, next]) {
    button.addEventListener("click", () => {
      start += Number(button.dataset.step) * perPage;
      show();
    });
  }
  show();
}
