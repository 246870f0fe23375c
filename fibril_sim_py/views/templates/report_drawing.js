"use strict";
// Users' text enters the page only as textContent, or drawn on a canvas.
const byId = (id) => document.getElementById(id);
const run = JSON.parse(byId("data").textContent);
const themed = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
const COMMAND = "#ef6c00";
const PALETTE = ["#1e88e5", "#ab47bc", "#00acc1", "#c0a000", "#ec407a", "#8d6e63", "#5c6bc0", "#7cb342"];
const owners = [...new Set(run.movers.map((mover) => mover.owner))];
const colourOf = (owner) => PALETTE[Math.max(owners.indexOf(owner), 0) % PALETTE.length];
let now = 0;

function add(parent, tag, text = "", className = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text, className }));
}

// The index of the last entry at or before now, or -1.
function latest(entries) {
  let [low, high] = [0, entries.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (entries[middle][0] <= now + 1e-9) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}

function pen(canvas) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = "12px system-ui, sans-serif";
  return [context, width, height];
}

// A point of null breaks the line.
function line(context, points, colour, width = 1, fill = null, dashes = []) {
  context.beginPath();
  context.setLineDash(dashes);
  points.forEach((point, i) => point && context[points[i - 1] ? "lineTo" : "moveTo"](...point));
  [context.strokeStyle, context.lineWidth] = [colour, width];
  if (fill) {
    context.fillStyle = fill;
    context.fill();
  }
  context.stroke();
}

function write(context, text, x, y, colour = themed("dim"), align = "left") {
  [context.fillStyle, context.textAlign] = [colour, align];
  context.fillText(text, x, y);
}

// Round values from low to high, at most about `count` of them.
function ticks(low, high, count) {
  const rough = (high - low) / count;
  const step = [1, 2, 5, 10].map((n) => n * 10 ** Math.floor(Math.log10(rough))).find((n) => n >= rough);
  const first = Math.ceil(low / step - 1e-9);
  const length = Math.floor(high / step + 1e-9) - first + 1;
  return Array.from({ length: length || 0 }, (_, i) => +((first + i) * step).toPrecision(12));
}
