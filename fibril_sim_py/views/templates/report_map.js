// The run from above.
const PLANS = ["#00a86b", "#4f8cff", "#b8a000"];
const byTopic = (items) => Map.groupBy(items, (item) => item[1]);
const [scans, plans, grids] = [run.scans, run.plans, run.grids].map(byTopic);
const hidden = new Set([...grids.keys()].some((t) => t.includes("costmap")) ? [...grids.keys()].filter((t) => !t.includes("costmap")) : []);
let view = null;
let followed = null;

function fit() {
  const [left, bottom, right, top] = run.view;
  const { clientWidth, clientHeight } = byId("world");
  const scale = Math.min(clientWidth / (right - left), clientHeight / (top - bottom));
  view = { x: (left + right) / 2, y: (bottom + top) / 2, scale };
}

function poseIn(poses) {
  const index = latest(poses);
  const [from, to] = [poses[index], poses[index + 1]];
  if (!from || from.length < 4) return null;
  if (!to || to.length < 4) return from.slice(1);
  const share = (now - from[0]) / (to[0] - from[0]);
  const turn = Math.atan2(Math.sin(to[3] - from[3]), Math.cos(to[3] - from[3]));
  return [from[1] + share * (to[1] - from[1]), from[2] + share * (to[2] - from[2]), from[3] + share * turn];
}

const poseOfOwner = (owner) => poseIn(run.movers.findLast((mover) => mover.owner === owner).poses);
const shownContacts = () => (now >= run.failure - 1e-9 ? run.contacts : []);

function drawOutline(context, place, mover, [x, y, yaw], ...style) {
  const [cos, sin] = [Math.cos(yaw), Math.sin(yaw)];
  const own = ([ahead, left]) => place(x + ahead * cos - left * sin, y + ahead * sin + left * cos);
  const corners = mover.outline.map(own);
  line(context, corners, ...style);
  if (mover.is_robot) line(context, [own([0, 0]), own([Math.max(...mover.outline.map((p) => p[0])), 0])], style[0], 3);
  return [place(x, y)[0], Math.min(...corners.map((p) => p[1])) - 5];
}

function drawMover(context, place, mover, labels) {
  const colour = colourOf(mover.owner);
  const path = mover.poses.map((pose) => (pose.length > 1 ? place(pose[1], pose[2]) : null));
  line(context, path, colour + "40");
  line(context, path.slice(0, latest(mover.poses) + 1), colour, 1.5);
  const pose = poseIn(mover.poses);
  if (!pose) return;
  const above = drawOutline(context, place, mover, pose, colour, 1.5, colour + "40");
  if (!labels.some(([text]) => text === mover.owner)) labels.push([mover.owner, ...above, colour]);
  const estimate = Object.hasOwn(run.estimates, mover.owner) && poseIn(run.estimates[mover.owner]);
  if (estimate && !hidden.has("estimate")) {
    const top = drawOutline(context, place, mover, estimate, themed("ink"), 1.5, null, [4, 3]);
    if (Math.hypot(estimate[0] - pose[0], estimate[1] - pose[1]) * view.scale > 25) {
      line(context, [place(...pose), place(...estimate)], themed("ink"), 1, null, [2, 4]);
      labels.push([`${mover.owner}, as estimated`, ...top, themed("ink")]);
    }
  }
}

function drawGoal(context, place, [label, [x, y], radius, corner], labels) {
  const angles = Array.from({ length: 49 }, (_, i) => (i * Math.PI) / 24);
  const points = corner
    ? [[x, y], [corner[0], y], corner, [x, corner[1]], [x, y]]
    : angles.map((angle) => [x + radius * Math.cos(angle), y + radius * Math.sin(angle)]);
  line(context, points.map((point) => place(...point)), themed("good"), 2, corner ? null : themed("good") + "20");
  labels.push([label, place(x, y)[0], place(x, y - radius)[1] + 14, themed("good")]);
}

function drawGrid(context, place, grid) {
  const [, , [x, y, yaw], [width, height], png] = grid;
  grid.picture ??= Object.assign(new Image(), { src: `data:image/png;base64,${png}`, onload: drawWorld });
  context.save();
  context.translate(...place(x, y));
  context.rotate(-yaw);
  context.scale(view.scale, -view.scale);
  [context.imageSmoothingEnabled, context.globalAlpha] = [false, 0.6];
  context.drawImage(grid.picture, 0, 0, width, height);
  context.restore();
}

// Draws the present item of each topic or lidar that is not hidden.
function drawLatest(lists, drawItem) {
  [...lists].forEach(([name, items], index) => {
    const item = items[latest(items)];
    if (item && !hidden.has(name)) drawItem(item, index);
  });
}

// A label moves up out of the way of earlier ones, and is left out if there is no room.
function drawLabels(context, labels) {
  const taken = [];
  for (const [text, x, first, colour] of labels) {
    const half = context.measureText(text).width / 2 + 2;
    const isFree = (y) => taken.every(([u, v, other]) => Math.abs(u - x) > half + other || Math.abs(v - y) >= 14);
    const y = [0, -14, 14, -28].map((shift) => first + shift).find(isFree);
    if (y === undefined) continue;
    taken.push([x, y, half]);
    Object.assign(context, { strokeStyle: themed("page"), lineWidth: 3, textAlign: "center" }).setLineDash([]);
    context.strokeText(text, x, y);
    write(context, text, x, y, colour, "center");
  }
}

function drawWorld() {
  const [context, width, height] = pen(byId("world"));
  if (followed !== null && poseOfOwner(followed)) [view.x, view.y] = poseOfOwner(followed);
  const place = (x, y) => [width / 2 + (x - view.x) * view.scale, height / 2 - (y - view.y) * view.scale];
  const [halfX, halfY] = [width / 2 / view.scale, height / 2 / view.scale];
  const [xs, ys] = [ticks(view.x - halfX, view.x + halfX, width / 70), ticks(view.y - halfY, view.y + halfY, height / 70)];
  xs.forEach((x) => line(context, [[place(x, 0)[0], 0], [place(x, 0)[0], height]], themed("faint")));
  ys.forEach((y) => line(context, [[0, place(0, y)[1]], [width, place(0, y)[1]]], themed("faint")));
  drawLatest(grids, (grid) => drawGrid(context, place, grid));
  const fixtures = run.fixtures.filter((fixture) => fixture.from_s <= now + 1e-9 && now + 1e-9 < (fixture.to_s ?? Infinity));
  const [ink, solid] = [themed("dim"), themed("solid")];
  for (const points of fixtures.flatMap((fixture) => fixture.lines)) line(context, points.map((p) => place(...p)), ink, 1, solid);
  const labels = [];
  const later = [];
  run.goals.forEach((goal) => drawGoal(context, place, goal, later));
  drawLatest(plans, ([, , points], index) => line(context, points.map((p) => place(...p)), PLANS[index % PLANS.length], 2.5));
  const silent = [];
  drawLatest(scans, ([, lidar, until, centimetres]) => {
    if (now > until) return silent.push(lidar);
    context.fillStyle = COMMAND;
    for (let i = 0; i < centimetres.length; i += 2) context.fillRect(...place(centimetres[i] / 100, centimetres[i + 1] / 100).map((v) => v - 1.5), 3, 3);
  });
  run.movers.forEach((mover) => drawMover(context, place, mover, labels));
  if (shownContacts().length) run.hit.forEach((points) => line(context, points.map((p) => place(...p)), themed("bad"), 2));
  for (const [x, y] of shownContacts().map((point) => place(...point))) {
    line(context, [[x - 7, y - 7], [x + 7, y + 7], null, [x - 7, y + 7], [x + 7, y - 7]], themed("bad"), 3);
  }
  for (const [name, parts] of Map.groupBy(fixtures, (fixture) => fixture.name)) {
    const points = parts.length <= 20 ? parts.flatMap((fixture) => fixture.lines.flat()).map((p) => place(...p)) : [];
    const middle = [0, 1].map((axis) => points.reduce((sum, point) => sum + point[axis], 0) / points.length);
    // The middle of a wall around the whole view is nowhere near that wall. One outline is convex, so it holds its middle.
    const isOneOutline = parts.length === 1 && parts[0].lines.length === 1;
    const isSmall = points.every(([x, y]) => Math.hypot(x - middle[0], y - middle[1]) < width / 3);
    if (points.length && (isOneOutline || isSmall) && name !== "world" && !owners.includes(name)) later.push([name, middle[0], middle[1] + 4, themed("ink")]);
  }
  const isInView = ([, x, y]) => x > 0 && x < width && y > 0 && y < height;
  drawLabels(context, [...labels, ...later].filter(isInView).slice(0, 150));
  xs.forEach((x) => place(x, 0)[0] > 40 && write(context, `${x} m`, place(x, 0)[0], height - 4, ink, "center"));
  ys.forEach((y) => place(0, y)[1] < height - 20 && write(context, `${y} m`, 3, place(0, y)[1] + 4));
  if (silent.length) write(context, `no scan from ${silent.join(", ")}`, width - 8, 18, themed("bad"), "right");
  Object.assign(byId("world").dataset, { ...view, silent, contacts: shownContacts().length });
}

// It keeps a point in place, given in pixels from the middle: by default, the contact or the first robot.
function zoom(factor, right, down) {
  if (right === undefined) {
    const [x, y] = shownContacts()[0] ?? (owners.length ? poseOfOwner(owners[0]) : null) ?? [];
    [right, down] = [(x - view.x) * view.scale, (view.y - y) * view.scale];
    const { clientWidth, clientHeight } = byId("world");
    if (!(Math.abs(right) < clientWidth / 2 && Math.abs(down) < clientHeight / 2)) [right, down] = [0, 0];
  }
  const scale = Math.min(Math.max(view.scale * factor, 0.01), 1e5);
  const shift = 1 / view.scale - 1 / scale;
  view = { x: view.x + right * shift, y: view.y - down * shift, scale };
  drawWorld();
}

function follow(owner) {
  followed = owner;
  [...byId("movers").children].forEach((button, i) => button.setAttribute("aria-pressed", owners[i] === owner));
  drawWorld();
}

function pan(right, down) {
  view = { ...view, x: view.x + right / view.scale, y: view.y - down / view.scale };
  follow(null);
}

function addLegend() {
  const swatch = (parent, colour, text) => {
    add(parent, "span", "", "swatch").style.background = colour;
    parent.append(text);
  };
  const layer = (name, colour, text = name) => {
    const label = add(byId("legend"), "label");
    const onchange = () => (hidden.delete(name) || hidden.add(name), drawWorld());
    Object.assign(add(label, "input"), { type: "checkbox", checked: !hidden.has(name), onchange });
    swatch(label, colour, text);
  };
  [...scans.keys()].forEach((name) => layer(name, COMMAND, `hits of ${name}`));
  [...plans.keys()].forEach((name, i) => layer(name, PLANS[i % PLANS.length]));
  [...grids.keys()].forEach((name) => layer(name, "#3c8cff80"));
  if (grids.size) {
    swatch(add(byId("legend"), "span"), "#00bec880", "inscribed cell");
    swatch(add(byId("legend"), "span"), "#d200aac0", "lethal cell");
  }
  if (Object.keys(run.estimates).length) layer("estimate", "var(--ink)", "estimated pose (dashed)");
  if (run.goals.length) swatch(add(byId("legend"), "span"), "var(--good)", "goal");
  if (run.contacts.length) swatch(add(byId("legend"), "span"), "var(--bad)", "contact (a cross), and what was hit");
  for (const owner of owners.slice(0, 40)) {
    const button = add(byId("movers"), "button");
    swatch(button, colourOf(owner), owner);
    button.onclick = () => follow(followed === owner ? null : owner);
  }
  byId("movers").style.display = owners.length ? "" : "none";
}
