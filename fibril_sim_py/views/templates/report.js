"use strict";
// Users' text enters the page only as textContent, or drawn on a canvas.
const byId = (id) => document.getElementById(id);
const run = JSON.parse(byId("data").textContent);
const COLOURS = { robot: "#1565c0", other: "#7b1fa2", bad: "#c62828", good: "#2e7d32", command: "#ef6c00" };
let now = run.failure ?? run.length;
let span = [0, run.length]; // Of the plots.
let view = null;
let playingSince = null;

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
function line(context, points, colour, width = 1, fill = null) {
  context.beginPath();
  points.forEach((point, i) => point && context[points[i - 1] ? "lineTo" : "moveTo"](...point));
  [context.strokeStyle, context.lineWidth] = [colour, width];
  if (fill) {
    context.fillStyle = fill;
    context.fill();
  }
  context.stroke();
}

function write(context, text, x, y, colour = "#667") {
  context.fillStyle = colour;
  context.fillText(text, x, y);
}

function fit() {
  const [left, bottom, right, top] = run.view;
  const { clientWidth, clientHeight } = byId("world");
  const scale = Math.min(clientWidth / (right - left), clientHeight / (top - bottom));
  view = { x: (left + right) / 2, y: (bottom + top) / 2, scale };
}

function poseOf(mover) {
  const index = latest(mover.poses);
  const [from, to] = [mover.poses[index], mover.poses[index + 1]];
  if (!from || from.length < 4) return null;
  if (!to || to.length < 4) return from.slice(1);
  const share = (now - from[0]) / (to[0] - from[0]);
  const turn = Math.atan2(Math.sin(to[3] - from[3]), Math.cos(to[3] - from[3]));
  return [from[1] + share * (to[1] - from[1]), from[2] + share * (to[2] - from[2]), from[3] + share * turn];
}

function drawMover(context, place, mover) {
  const colour = mover.is_robot ? COLOURS.robot : COLOURS.other;
  const path = mover.poses.map((pose) => (pose.length > 1 ? place(pose[1], pose[2]) : null));
  line(context, path, colour + "40");
  line(context, path.slice(0, latest(mover.poses) + 1), colour, 1.5);
  const pose = poseOf(mover);
  if (!pose) return;
  const [x, y, yaw] = pose;
  const [cos, sin] = [Math.cos(yaw), Math.sin(yaw)];
  const own = ([ahead, left]) => place(x + ahead * cos - left * sin, y + ahead * sin + left * cos);
  const corners = mover.outline.map(own);
  line(context, corners, colour, 1.5, colour + "40");
  if (mover.is_robot) line(context, [own([0, 0]), own([Math.max(...mover.outline.map((p) => p[0])), 0])], colour, 3);
  if (run.movers.length <= 12) write(context, mover.name, place(x, y)[0], Math.min(...corners.map((p) => p[1])) - 5, colour);
}

function drawGoal(context, place, [x, y, ...rest]) {
  const angles = Array.from({ length: 49 }, (_, i) => (i * Math.PI) / 24);
  const points = rest.length === 1
    ? angles.map((angle) => [x + rest[0] * Math.cos(angle), y + rest[0] * Math.sin(angle)])
    : [[x, y], [rest[0], y], rest, [x, rest[1]], [x, y]];
  line(context, points.map((point) => place(...point)), COLOURS.good, 2, rest.length === 1 ? COLOURS.good + "20" : null);
  write(context, rest.length === 1 ? "goal" : "region", ...place(x, y), COLOURS.good);
}

function drawScans(context, place) {
  const seen = new Set();
  context.fillStyle = COLOURS.command;
  for (let i = latest(run.scans); i >= 0 && now - run.scans[i][0] < 0.5 + run.length / 50; i--) {
    const [, lidar, centimetres] = run.scans[i];
    for (let j = 0; j < centimetres.length && !seen.has(lidar); j += 2) {
      const [x, y] = place(centimetres[j] / 100, centimetres[j + 1] / 100);
      context.fillRect(x - 1.5, y - 1.5, 3, 3);
    }
    seen.add(lidar);
  }
}

function drawWorld() {
  const [context, width, height] = pen(byId("world"));
  const place = (x, y) => [width / 2 + (x - view.x) * view.scale, height / 2 - (y - view.y) * view.scale];
  const cell = 10 ** Math.ceil(Math.log10(25 / view.scale));
  const [left, bottom] = [view.x - width / 2 / view.scale, view.y - height / 2 / view.scale];
  for (let i = 0; i * cell * view.scale < Math.max(width, height); i++) {
    const [x, y] = [(Math.ceil(left / cell) + i) * cell, (Math.ceil(bottom / cell) + i) * cell];
    const [across, down] = place(x, y);
    line(context, [[across, 0], [across, height], null, [0, down], [width, down]], "#eef0f3");
    write(context, +x.toFixed(6), across + 2, height - 4);
    write(context, +y.toFixed(6), 2, down - 2);
  }
  for (const fixture of run.fixtures) {
    if (fixture.from_s > now || now >= (fixture.to_s ?? Infinity)) continue;
    for (const points of fixture.lines) line(context, points.map((p) => place(...p)), "#39424e", 1, "#c9ced6");
  }
  run.goals.forEach(([, numbers]) => drawGoal(context, place, numbers));
  drawScans(context, place);
  run.movers.forEach((mover) => drawMover(context, place, mover));
  for (const [x, y] of run.contacts.map((point) => place(...point))) {
    line(context, [[x - 7, y - 7], [x + 7, y + 7], null, [x - 7, y + 7], [x + 7, y - 7]], COLOURS.bad, 3);
  }
  byId("world").dataset.scale = view.scale;
}

function drawMarks(context, across, height) {
  const colours = { event: "#99a", met: COLOURS.good, error: COLOURS.bad };
  const marks = run.failure === null ? run.events : [...run.events, [run.failure, "error"]];
  for (const [time, kind] of marks) line(context, [[across(time), 0], [across(time), height]], colours[kind], 1.5);
}

function drawPlot(canvas, curve) {
  const [context, width, height] = pen(canvas);
  const pairs = (list) => Array.from({ length: list.length / 2 }, (_, i) => list.slice(2 * i, 2 * i + 2));
  const [commands, motion] = (curve.pairs ??= [pairs(curve.commands), pairs(curve.motion)]);
  const values = [0, ...commands.map((p) => p[1]), ...motion.map((p) => p[1])];
  const [least, most] = [Math.min(...values), Math.max(...values)];
  const across = (time) => ((time - span[0]) / (span[1] - span[0])) * width;
  const place = ([time, value]) => [across(time), height - 16 - ((value - least) / (most - least || 1)) * (height - 36)];
  const held = commands.flatMap(([time, value], i) => [[time, value], [commands[i + 1]?.[0] ?? run.length, value]]);
  line(context, [place([span[0], 0]), place([span[1], 0])], "#d5d9de");
  drawMarks(context, across, height);
  line(context, held.map(place), COLOURS.command, 1.5);
  line(context, motion.map(place), COLOURS.robot, 1.5);
  line(context, [[across(now), 0], [across(now), height]], "#1c2128");
  const [asked, made] = [commands, motion].map((points) => points[latest(points)]?.[1] ?? "none");
  write(context, `${curve.name}: asked ${asked}, made ${made}`, 2, 12, "#1c2128");
  write(context, `${span[0].toFixed(2)} to ${span[1].toFixed(2)} s; ${+least.toPrecision(3)} to ${+most.toPrecision(3)}`, 2, height - 3);
}

function follow(list, entries) {
  const row = list.children[latest(entries)];
  if (row?.classList.contains("now")) return;
  list.querySelector(".now")?.classList.remove("now");
  row?.classList.add("now");
  list.scrollTop = row ? row.offsetTop - list.clientHeight / 2 : 0;
}

function draw() {
  byId("scrubber").value = now;
  byId("time").textContent = `${now.toFixed(3)} s`;
  drawWorld();
  const [context, width, height] = pen(byId("timeline"));
  drawMarks(context, (time) => 8 + (time / run.length) * (width - 16), height / 2);
  run.curves.forEach((curve, i) => drawPlot(byId("plots").children[i], curve));
  follow(byId("events"), run.events);
  follow(byId("logs"), run.logs);
}

function goTo(time) {
  now = Math.min(Math.max(time, 0), run.length);
  draw();
}

// About a point, in pixels from the middle.
function zoom(factor, right = 0, down = 0) {
  const scale = Math.min(Math.max(view.scale * factor, 0.01), 1e5);
  const shift = 1 / view.scale - 1 / scale;
  view = { x: view.x + right * shift, y: view.y - down * shift, scale };
  draw();
}

function play(frameTime) {
  if (playingSince === null) return;
  goTo(now + Math.max(frameTime - playingSince, 0) / 1000);
  playingSince = frameTime;
  if (now < run.length) requestAnimationFrame(play);
  else togglePlay();
}

function togglePlay() {
  playingSince = playingSince === null ? performance.now() : null;
  byId("play").textContent = playingSince === null ? "Play" : "Pause";
  if (playingSince === null) return;
  if (now >= run.length) now = 0;
  requestAnimationFrame(play);
}

function addPlot() {
  const canvas = add(byId("plots"), "canvas");
  const timeAt = (event) => span[0] + (event.offsetX / canvas.clientWidth) * (span[1] - span[0]);
  canvas.onpointerdown = canvas.onpointermove = (event) => event.buttons && goTo(timeAt(event));
  canvas.onwheel = (event) => {
    event.preventDefault();
    const [at, factor] = [timeAt(event), Math.exp(event.deltaY / 400)];
    const [from, to] = span.map((time) => at + (time - at) * factor);
    if (to - from > 0.05) span = [Math.max(from, 0), Math.min(to, run.length)];
    draw();
  };
}

function fillIn() {
  for (const key of ["name", "outcome", "message", "facts", "command"]) byId(key).textContent = run[key];
  byId("outcome").className = run.outcome === "completed" ? "good" : "bad";
  run.warnings.forEach((text) => add(byId("warnings"), "p", text));
  for (const [label, isMet, account] of run.standings) {
    const row = add(byId("standings"), "tr");
    [label, isMet ? "met" : "not met", account].forEach((text) => add(row, "td", text, isMet ? "" : "bad"));
  }
  for (const id of ["events", "logs"]) {
    for (const [time, kind, text] of run[id]) {
      add(byId(id), "div", `${time.toFixed(3).padStart(8)}  ${text}`, kind).onclick = () => goTo(time);
    }
  }
  if (run.logs_left_out) byId("left-out").textContent = `(${run.logs_left_out} more are in the trace)`;
  for (const [time, caption, address] of run.pictures) {
    const figure = add(byId("pictures"), "figure");
    Object.assign(add(figure, "img"), { src: address, alt: caption });
    add(figure, "figcaption", `${caption}, ${time.toFixed(2)} s`, "dim");
    figure.onclick = () => goTo(time);
  }
  run.curves.forEach(addPlot);
  for (const id of ["standings", "plots", "events", "logs", "pictures"]) {
    if (!byId(id).children.length) byId(id).previousElementSibling.hidden = true;
  }
}

function listen() {
  const world = byId("world");
  Object.assign(byId("scrubber"), { max: run.length, oninput: (event) => goTo(+event.target.value) });
  Object.assign(byId("failure"), { hidden: run.failure === null, onclick: () => goTo(run.failure) });
  byId("play").onclick = togglePlay;
  byId("closer").onclick = () => zoom(1.5);
  byId("further").onclick = () => zoom(1 / 1.5);
  byId("fit").onclick = () => {
    span = [0, run.length];
    fit();
    draw();
  };
  world.onwheel = (event) => {
    event.preventDefault();
    zoom(Math.exp(-event.deltaY / 400), event.offsetX - world.clientWidth / 2, event.offsetY - world.clientHeight / 2);
  };
  world.onpointermove = (event) => {
    if (!event.buttons) return;
    view = { ...view, x: view.x - event.movementX / view.scale, y: view.y + event.movementY / view.scale };
    draw();
  };
  document.onkeydown = (event) => {
    const sign = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!sign) return;
    event.preventDefault();
    goTo(now + sign * (event.shiftKey ? 1 : 0.05));
  };
  window.onresize = draw;
}

fillIn();
listen();
fit();
draw();
