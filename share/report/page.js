// Sorts the tables, and shows what makes up the gap between two cells. Names come from users and
// plugins, so they are only ever set as text.
"use strict";

const SHOWN_AT_FIRST = 10;

function sortBy(title) {
  const falling = title.getAttribute("aria-sort") === "ascending";
  for (const other of title.parentElement.cells) other.removeAttribute("aria-sort");
  title.setAttribute("aria-sort", falling ? "descending" : "ascending");
  const sign = falling ? -1 : 1;
  const number = (row) => parseFloat(row.cells[title.cellIndex]?.dataset.n);
  const text = (row) => row.cells[title.cellIndex]?.textContent ?? "";
  // Rows without a number come last, whichever way the others go.
  const order = (a, b) =>
    isNaN(number(a)) - isNaN(number(b)) ||
    sign * (number(a) - number(b) || text(a).localeCompare(text(b), "en", { numeric: true }));
  for (const body of title.closest("table").tBodies) {
    for (const row of [...body.rows].filter((one) => one.className !== "title").sort(order)) {
      body.append(row);
    }
  }
}

function make(name, properties, ...children) {
  const made = Object.assign(document.createElement(name), properties);
  made.append(...children);
  return made;
}

function shape(name, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, value);
  made.append(...children);
  return made;
}

function figure(value, text) {
  const cell = make("td", {}, text);
  cell.dataset.n = value;
  return cell;
}

const signed = (ms) => (ms > 0 ? "+" : "") + ms.toFixed(3);

function gapRow({ name, a, b }, largest) {
  const width = (48 * Math.abs(a - b)) / (largest || 1);
  const bar = shape("rect", {
    class: a < b ? "dot s5" : "dot s6",
    x: `${a < b ? 50 - width : 50}%`, width: `${width}%`, y: 2, height: 12,
  });
  const rule = shape("line", { class: "rule", x1: "50%", x2: "50%", y1: 0, y2: 16 });
  return make("tr", {}, make("td", { className: "l" }, name), figure(a - b, signed(a - b)),
    make("td", {}, shape("svg", { width: 160, height: 16, "aria-hidden": true }, bar, rule)),
    figure(a, a.toFixed(3)), figure(b, b.toFixed(3)));
}

function gapTable(title, first, second) {
  const [inA, inB] = [new Map(first), new Map(second)];
  const gaps = [...new Set([...inA.keys(), ...inB.keys()])]
    .map((name) => ({ name, a: inA.get(name) ?? 0, b: inB.get(name) ?? 0 }))
    .sort((x, y) => Math.abs(y.a - y.b) - Math.abs(x.a - x.b));
  const body = make("tbody", {});
  const largest = Math.abs(gaps[0].a - gaps[0].b);
  const add = (some) => some.forEach((gap) => body.append(gapRow(gap, largest)));
  const shown = gaps.slice(0, SHOWN_AT_FIRST).filter((gap) => Math.abs(gap.a - gap.b) >= 5e-4);
  add(shown);
  const titles = [title, "A - B, ms", "", "A, ms", "B, ms"].map((text, i) =>
    make("th", { className: i === 0 ? "l" : "" }, text && make("button", {}, text)));
  const table = make("table", {}, make("thead", {}, make("tr", {}, ...titles)), body);
  const more = make("button", { className: "more", hidden: gaps.length === shown.length },
    `Show all ${gaps.length}`);
  more.onclick = () => {
    add(gaps.slice(shown.length));
    more.remove();
  };
  return make("div", { className: "scroll" }, table, more);
}

function offerGaps(holder, cells) {
  const chooser = () => make("select", {}, ...cells.map((cell) => make("option", {}, cell.name)));
  const [a, b] = [chooser(), chooser()];
  const tables = make("div", {});
  const show = () => {
    const [first, second] = [cells[a.selectedIndex], cells[b.selectedIndex]];
    const gap = first.ms - second.ms;
    tables.replaceChildren(
      make("p", {}, `A takes ${first.ms.toFixed(3)} ms and B ${second.ms.toFixed(3)} ms, so A takes ` +
        `${Math.abs(gap).toFixed(3)} ms ${gap < 0 ? "less" : "more"}. Bars to the left are A's gains.`),
      gapTable("op type", first.ops, second.ops), gapTable("layer", first.layers, second.layers));
  };
  // Starts with the fastest cell that is compared with another backend, or else with a baseline.
  const kind = cells.some((cell) => "backend" in cell) ? "backend" : "baseline";
  const fastest = cells.filter((cell) => kind in cell).sort((x, y) => x.ms - y.ms)[0];
  a.selectedIndex = fastest ? cells.indexOf(fastest) : 1;
  b.selectedIndex = fastest ? fastest[kind] : 0;
  a.onchange = b.onchange = show;
  holder.append(make("label", {}, "A ", a), make("label", {}, "B ", b), tables);
  show();
}

document.addEventListener("click", (event) => {
  if (event.target.matches("th button")) sortBy(event.target.parentElement);
});

const parts = document.getElementById("parts");
if (parts) offerGaps(document.getElementById("why"), JSON.parse(parts.textContent));
