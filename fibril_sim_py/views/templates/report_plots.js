// The timeline and the plots.
const LEFT = 44; // A plot's values are written in this margin.
let span = [0, run.length];
const colourOfKind = (kind) => themed({ met: "good", error: "bad", fault: "warn" }[kind] ?? "dim");

function drawMarks(context, across, top, bottom) {
  const marks = run.failure === null ? run.events : [...run.events, [run.failure, "error"]];
  for (const [time, kind] of marks) line(context, [[across(time), top], [across(time), bottom]], colourOfKind(kind), 1.5);
}

function drawTimeline() {
  const [context, width] = pen(byId("timeline"));
  const across = (time) => 8 + (time / run.length) * (width - 16);
  drawMarks(context, across, 0, 8);
  for (const [from, to, kind, label] of run.spans) {
    const [x, y, length] = [across(from), kind === "fault" ? 28 : 10, Math.max(across(to) - across(from) - 1, 2)];
    context.fillStyle = colourOfKind(kind) + "50";
    context.fillRect(x, y, length, 16);
    const needed = context.measureText(label).width + 6;
    if (kind === "fault" || needed < length) write(context, label, Math.min(x + 3, width - needed), y + 12, themed("ink"));
  }
}

function drawPlot(plot, curve) {
  const [context, width, height] = pen(plot.lastChild);
  const pairs = (list) => Array.from({ length: list.length / 2 }, (_, i) => list.slice(2 * i, 2 * i + 2));
  const [commands, motion] = (curve.pairs ??= [pairs(curve.commands), pairs(curve.motion)]);
  const values = [0, ...curve.bounds, ...commands.map((p) => p[1]), ...motion.map((p) => p[1])];
  const least = Math.min(...values);
  const most = Math.max(...values, least + 0.1);
  const across = (time) => LEFT + ((time - span[0]) / (span[1] - span[0])) * (width - LEFT - 8);
  const up = (value) => height - 20 - ((value - least) / (most - least)) * (height - 27);
  const place = ([time, value]) => [across(time), up(value)];
  const level = (value) => [[LEFT, up(value)], [width, up(value)]];
  for (const value of ticks(least, most, 3)) {
    line(context, level(value), themed("line"));
    write(context, value, LEFT - 4, up(value) + 4, themed("dim"), "right");
  }
  for (const time of ticks(...span, width / 70)) write(context, `${time} s`, Math.min(across(time), width - 16), height - 3, themed("dim"), "center");
  context.beginPath();
  context.rect(LEFT, 0, width, height - 16);
  context.clip();
  context.fillStyle = themed("warn") + "30";
  for (const [from, to, kind] of run.spans) if (kind === "fault") context.fillRect(across(from), 0, across(to) - across(from), height);
  if (run.failure !== null) line(context, [[across(run.failure), 0], [across(run.failure), height]], themed("bad"));
  curve.bounds.forEach((bound) => line(context, level(bound), themed("bad"), 1, null, [5, 4]));
  const held = commands.flatMap(([time, value], i) => [[time, value], [commands[i + 1]?.[0] ?? run.length, value]]);
  line(context, held.map(place), COMMAND, 1.5);
  line(context, motion.map(place), colourOf(curve.robot), 1.5);
  line(context, [[across(now), 0], [across(now), height]], themed("ink"));
  const [asked, made] = [commands, motion].map((points) => (latest(points) < 0 ? "none" : +points[latest(points)][1].toPrecision(3)));
  const hasManyRobots = new Set(run.movers.filter((mover) => mover.is_robot).map((mover) => mover.owner)).size > 1;
  const name = hasManyRobots && curve.robot && !curve.name.startsWith(curve.robot) ? `${curve.robot}: ${curve.name}` : curve.name;
  const said = motion.length ? `asked ${asked}, made ${made}` : `asked ${asked}`;
  plot.firstChild.textContent = `${name}: ${commands.length ? said : made}`;
}

function zoomTime(factor, at) {
  const [from, to] = span.map((time) => at + (time - at) * factor);
  if (to - from > 0.05) span = [Math.max(from, 0), Math.min(to, run.length)];
  draw();
}

function addPlot() {
  const plot = add(byId("plots"), "div");
  add(plot, "h3");
  const canvas = add(plot, "canvas");
  const timeAt = (event) => span[0] + ((event.offsetX - LEFT) / (canvas.clientWidth - LEFT - 8)) * (span[1] - span[0]);
  canvas.onpointerdown = canvas.onpointermove = (event) => event.buttons && goTo(timeAt(event));
  canvas.onwheel = (event) => {
    event.preventDefault();
    zoomTime(Math.exp(event.deltaY / 400), timeAt(event));
  };
}
