// Tables that fit a narrow screen, and figures that can be enlarged. course.css has the styles.
"use strict";

// A table that is wider than its place shows each row as a block, with the column's name above each value.
function stackWideTables() {
  for (const table of document.querySelectorAll("article table")) {
    table.classList.remove("stacked");
    const place = table.closest(".table-wrapper, .output") ?? table.parentElement;
    table.classList.toggle("stacked", place.scrollWidth > place.clientWidth);
  }
}

function nameTheCells(table) {
  const names = [...table.querySelectorAll("thead th")].map((cell) => cell.textContent.trim());
  for (const cell of table.querySelectorAll("tbody td")) {
    cell.dataset.column = names[cell.cellIndex] ?? "";
  }
}

function showEnlarged(image) {
  const dialog = document.createElement("dialog");
  dialog.className = "enlarged";
  dialog.innerHTML = "<button>Close</button>";
  const large = Object.assign(new Image(), { src: image.src, alt: image.alt });
  large.style.minWidth = `${image.naturalWidth}px`;
  dialog.append(large);
  dialog.addEventListener("click", () => dialog.close());
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
}

function makeEnlargeable(image) {
  const button = document.createElement("button");
  button.className = "figure";
  button.title = "Enlarge";
  button.addEventListener("click", () => showEnlarged(image));
  image.replaceWith(button);
  button.append(image);
}

document.addEventListener("DOMContentLoaded", () => {
  document.querySelectorAll("article img").forEach(makeEnlargeable);
  document.querySelectorAll("article table").forEach(nameTheCells);
  stackWideTables();
  addEventListener("resize", stackWideTables);
});
