// The time, the lists and the keys.
let playingSince = null;
let addressTimer = null;

function highlight(list, entries) {
  const row = list.children[latest(entries)];
  if (row?.classList.contains("now")) return;
  list.querySelector(".now")?.classList.remove("now");
  row?.classList.add("now");
  if (!row?.hidden && !list.contains(document.activeElement)) list.scrollTop = row ? row.offsetTop - list.clientHeight / 2 : 0;
}

function draw() {
  byId("scrubber").value = now;
  byId("time").textContent = `${now.toFixed(3)} s`;
  drawWorld();
  drawTimeline();
  run.curves.forEach((curve, i) => drawPlot(byId("plots").children[i], curve));
  highlight(byId("events"), run.events);
  highlight(byId("logs"), run.logs);
}

function goTo(time) {
  now = Math.min(Math.max(time, 0), run.length);
  draw();
  clearTimeout(addressTimer); // Browsers limit how often the address may change.
  addressTimer = setTimeout(() => history.replaceState(null, "", `#t=${+now.toFixed(6)}`), 50);
}

function openAtTheAddress() {
  const time = parseFloat(new URLSearchParams(location.hash.slice(1)).get("t"));
  now = Number.isFinite(time) ? Math.min(Math.max(time, 0), run.length) : (run.failure ?? run.length);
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

function filterLogs() {
  const levels = { warning: ["warning", "error", "fatal"], error: ["error", "fatal"] }[byId("level").value];
  const wanted = byId("filter").value.toLowerCase();
  run.logs.forEach(([, level, text], i) => {
    byId("logs").children[i].hidden = !text.toLowerCase().includes(wanted) || (levels && !levels.includes(level));
  });
}

// The up and down keys go through a list's rows.
function addList(id) {
  const list = Object.assign(byId(id), { tabIndex: 0 });
  for (const [time, kind, text] of run[id]) {
    const row = add(list, "div", `${time.toFixed(2).padStart(7)}  ${text}`, kind);
    Object.assign(row, { tabIndex: -1, onclick: () => goTo(time) });
  }
  list.onkeydown = (event) => {
    const sign = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    if (!sign) return;
    const rows = [...list.children].filter((row) => !row.hidden);
    const row = rows[rows.indexOf(event.target === list ? list.querySelector(".now") : event.target) + sign];
    event.preventDefault();
    row?.focus();
    row?.click();
  };
}

function fillIn() {
  ["events", "logs"].forEach(addList);
  if (run.logs_left_out) byId("left-out").textContent = `(${run.logs_left_out} more are in the trace)`;
  for (const [time, caption, address] of run.pictures) {
    const figure = add(byId("pictures"), "figure");
    Object.assign(add(figure, "img"), { src: address, alt: caption });
    add(figure, "figcaption", `${caption}, ${time.toFixed(2)} s`, "dim");
    figure.onclick = () => goTo(time);
  }
  run.curves.forEach(addPlot);
  addLegend();
  for (const id of ["plots", "events", "logs", "pictures"]) {
    if (!byId(id).children.length) byId(id).hidden = byId(id).previousElementSibling.hidden = true;
  }
}

function listen() {
  const [world, timeline] = [byId("world"), byId("timeline")];
  const fitAll = () => {
    span = [0, run.length];
    fit();
    follow(null);
    draw();
  };
  const toFailure = () => goTo(run.failure ?? now);
  Object.assign(byId("scrubber"), { max: run.length, oninput: (event) => goTo(+event.target.value) });
  Object.assign(byId("failure"), { hidden: run.failure === null, onclick: toFailure });
  byId("play").onclick = togglePlay;
  byId("closer").onclick = () => zoom(1.5);
  byId("further").onclick = () => zoom(1 / 1.5);
  byId("fit").onclick = fitAll;
  byId("filter").oninput = byId("level").onchange = filterLogs;
  timeline.onpointerdown = (event) => goTo(((event.offsetX - 8) / (timeline.clientWidth - 16)) * run.length);
  world.onwheel = (event) => {
    event.preventDefault();
    zoom(Math.exp(-event.deltaY / 400), event.offsetX - world.clientWidth / 2, event.offsetY - world.clientHeight / 2);
  };
  world.onpointermove = (event) => event.buttons && pan(-event.movementX, -event.movementY);
  document.onkeydown = (event) => {
    const step = event.shiftKey ? 1 : 0.05;
    const action = {
      arrowleft: () => goTo(now - step),
      arrowright: () => goTo(now + step),
      "+": () => zoom(1.5),
      "=": () => zoom(1.5),
      "-": () => zoom(1 / 1.5),
      "[": () => zoomTime(1.5, now),
      "]": () => zoomTime(1 / 1.5, now),
      w: () => pan(0, -60),
      a: () => pan(-60, 0),
      s: () => pan(0, 60),
      d: () => pan(60, 0),
      0: fitAll,
      p: togglePlay,
      x: toFailure,
    }[event.key.toLowerCase()];
    if (!action || event.altKey || event.ctrlKey || event.metaKey || event.target.matches("#filter, #level")) return;
    event.preventDefault();
    action();
  };
  window.onresize = matchMedia("(prefers-color-scheme: dark)").onchange = draw;
  window.onhashchange = openAtTheAddress;
}

fillIn();
listen();
fit();
openAtTheAddress();
