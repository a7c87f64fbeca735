"use strict";
// The page is a function of one snapshot. Names reach it only as text, never as markup.
const VIEW_WIDTH = 1280, POLL_MS = 50, PLAY_MS = 80, PLOT_S = 10, VECTOR_GAIN = 6;
const URGENT_S = 1, CALM_S = 5; // a sector is red up to the first, and green from the second
const byId = (id) => document.getElementById(id);
const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
const colour = (id) => `hsl(${((id * 137.508) % 360 + 400) % 360} 90% 66%)`;
const fixed = (number, digits) => (number === null ? "?" : number.toFixed(digits));

function line(pen, points, style, width) {
  pen.beginPath();
  points.forEach(([x, y]) => pen.lineTo(x, y));
  Object.assign(pen, { strokeStyle: style, lineWidth: width });
  pen.stroke();
}

function ring(pen, [x, y], radius, style) {
  pen.beginPath();
  pen.arc(x, y, radius, 0, 2 * Math.PI);
  Object.assign(pen, { strokeStyle: style, lineWidth: 2.5 });
  pen.stroke();
}

function label(pen, text, x, y, style) {
  Object.assign(pen, { font: "bold 22px system-ui, sans-serif", strokeStyle: "#000", lineWidth: 4, fillStyle: style });
  const place = [Math.max(2, Math.min(x, pen.canvas.width - pen.measureText(text).width - 2)), Math.max(y, 22)];
  pen.strokeText(text, ...place);
  pen.fillText(text, ...place);
}

function drawView(snapshot, image) {
  const view = byId("view"), scale = VIEW_WIDTH / Math.max(...snapshot.size);
  [view.width, view.height] = snapshot.size.map((side) => Math.round(side * scale));
  const pen = view.getContext("2d"), at = ([x, y]) => [(x + 0.5) * scale, (y + 0.5) * scale];
  Object.assign(pen, { imageSmoothingEnabled: image.width > VIEW_WIDTH / 2, lineJoin: "round" });
  pen.drawImage(image, 0, 0, view.width, view.height);
  for (const { shape, items } of Object.values(snapshot.layers)) {
    if (shape === "sectors") items.forEach((time, index) => sector(pen, time, index, items.length));
    else for (const item of items) OVERLAYS[shape]?.(pen, item, at, scale);
  }
}

// `time` is in seconds, "clear", or null for unknown, which is hatched so that no tint can pass for it.
function sector(pen, time, index, count) {
  const width = pen.canvas.width / count, height = pen.canvas.height / 3, left = index * width, top = height;
  const calm = time === "clear" ? 1 : Math.min(Math.max(Math.log(time / URGENT_S) / Math.log(CALM_S / URGENT_S), 0), 1);
  const shade = (alpha) => (time === null ? `hsl(0 0% 75% / ${alpha})` : `hsl(${120 * calm} 90% 55% / ${alpha})`);
  pen.save();
  pen.beginPath();
  pen.rect(left + 2, top, width - 4, height);
  Object.assign(pen, { fillStyle: time === null ? "#0008" : shade(0.45 - 0.25 * calm), strokeStyle: shade(1), lineWidth: 3 });
  pen.fill();
  pen.stroke();
  pen.clip();
  for (let x = left - height; time === null && x < left + width; x += 28) line(pen, [[x, top + height], [x + height, top]], shade(0.6), 3);
  pen.restore();
  const words = time === null ? "unknown" : time === "clear" ? time : `${fixed(time, time < 10 ? 1 : 0)} s`;
  pen.save();
  Object.assign(pen, { font: `bold ${Math.min(34, width / 3)}px system-ui, sans-serif`, textAlign: "center" });
  Object.assign(pen, { strokeStyle: "#000", lineWidth: 5, fillStyle: "#fff" });
  for (const draw of ["strokeText", "fillText"]) pen[draw](words, left + width / 2, top + height - 14, width - 10);
  pen.restore();
}

const OVERLAYS = {
  points: (pen, point, at) => ring(pen, at(point), 9, "#ffd24a"),
  arrows(pen, [x, y, dx, dy], at) {
    ring(pen, at([x, y]), 5, "#ffd24a");
    line(pen, [at([x, y]), at([x + VECTOR_GAIN * dx, y + VECTOR_GAIN * dy])], "#ffd24a", 3);
  },
  rings(pen, track, at, scale) {
    const [x, y] = at([track.x, track.y]), radius = track.radius * scale + 7;
    line(pen, track.trail.map(at), colour(track.id), 2);
    ring(pen, [x, y], radius, colour(track.id));
    label(pen, track.id, x + radius, y - radius, colour(track.id));
  },
  boxes(pen, { id, trail, left, top, right, bottom }, at) {
    const box = [[left, top], [right, top], [right, bottom], [left, bottom], [left, top]].map(at);
    line(pen, trail.map(at), colour(id), 2);
    line(pen, box, colour(id), 3);
    label(pen, id, box[0][0], box[0][1] - 6, colour(id));
  },
};

function blinkPattern({ id, pattern_us }) {
  const canvas = make("canvas", { width: 260, height: 32 });
  const scale = 256 / pattern_us.reduce((sum, time) => sum + time, 0), points = [[2, 29]];
  pattern_us.forEach((time, index) => {
    const x = points.at(-1)[0], y = index % 2 ? 29 : 3;
    points.push([x, y], [x + time * scale, y]);
  });
  line(canvas.getContext("2d"), points, colour(id), 3);
  canvas.title = `${pattern_us.join(", ")} µs`;
  return canvas;
}

function named(id) {
  const name = make("b", { textContent: id });
  name.style.color = colour(id);
  return name;
}

function table(rows) {
  const made = make("table");
  for (const cells of rows) {
    const row = made.insertRow();
    for (const cell of cells) row.insertCell().append(cell);
  }
  return [made];
}

function plotted(series, t_s) {
  const now = series.at(-1)[1], words = now === null ? "unknown" : now < 0 ? "receding" : `${fixed(now, 2)} s`;
  const plot = make("canvas", { className: "plot", width: 640, height: 300 });
  const pen = plot.getContext("2d"), left = 70, bottom = plot.height - 34;
  // Scaled by the median, since the estimate runs off to infinity whenever the camera hovers.
  const known = series.map(([, value]) => value).filter((value) => value > 0).sort((a, b) => a - b);
  const top = 2 ** Math.ceil(Math.log2(2 * (known[known.length >> 1] ?? 1)));
  const span = Math.min(PLOT_S, Math.max(1, Math.ceil(t_s - series[0][0])));
  const at = ([t, value]) => [plot.width - 8 - ((t_s - t) / span) * (plot.width - left - 8), bottom - (value / top) * (bottom - 14)];
  Object.assign(pen, { font: "22px system-ui, sans-serif", fillStyle: "#93a1b0" });
  for (const value of [0, top / 2, top]) {
    line(pen, [at([t_s - span, value]), at([t_s, value])], "#2b343f", 2);
    pen.fillText(`${value} s`, 0, at([t_s, value])[1] + 8);
  }
  pen.fillText(`${span} s ago`, left, plot.height - 4);
  pen.fillText("now", plot.width - 52, plot.height - 4);
  series.slice(1).forEach((point, index) => {
    const pair = [series[index], point];
    if (pair.every(([, value]) => value > 0)) line(pen, pair.map(at), "#ffd24a", 4);
  });
  return [make("p", { className: "now", textContent: words }), plot];
}

const place = (track) => `${fixed(track.x, 1)}, ${fixed(track.y, 1)}`;
const PANELS = {
  plot: plotted,
  rings: (tracks) => table(tracks.map((track) => [named(track.id), blinkPattern(track), place(track)])),
  boxes: (tracks) => table(tracks.map((track) => [named(track.id), place(track)])),
  places: (bodies) => table(bodies.map(({ id, x, y, z }) => [id, `${[x, y, z].map((m) => fixed(m, 3)).join(", ")} m`])),
  words: table,
};

function drawPanels({ layers, status, t_s }) {
  const all = Object.entries({ ...layers, status: { shape: "words", title: "Status", items: Object.entries(status) } });
  const shown = all.filter(([, { shape, items }]) => PANELS[shape] && items.length);
  byId("panels").replaceChildren(...shown.map(([id, { shape, title, items }]) => {
    const section = make("section", { id });
    section.append(make("h2", { textContent: title }), ...PANELS[shape](items, t_s));
    return section;
  }));
}

let wanted = null;
async function show(snapshot) {
  wanted = snapshot;
  const image = Object.assign(new Image(), { src: snapshot.image });
  await image.decode();
  if (wanted !== snapshot) return;
  document.title = `midge: ${snapshot.title}`;
  byId("title").textContent = snapshot.title;
  byId("clock").textContent = `${fixed(snapshot.t_s, 3)} s`;
  drawView(snapshot, image);
  drawPanels(snapshot);
}

async function follow() {
  try {
    const snapshot = await (await fetch("snapshot")).json();
    if (snapshot) await show(snapshot);
    setTimeout(follow, POLL_MS);
  } catch {
    byId("clock").textContent = "stopped";
    setTimeout(follow, 1000);
  }
}

function replay(snapshots) {
  const slider = byId("slider"), button = byId("play");
  let timer = null;
  const go = (index) => show(snapshots[(slider.value = index)]);
  byId("controls").hidden = false;
  slider.max = snapshots.length - 1;
  slider.oninput = () => go(slider.valueAsNumber);
  button.onclick = () => {
    timer = timer ? clearInterval(timer) : setInterval(() => go((slider.valueAsNumber + 1) % snapshots.length), PLAY_MS);
    button.textContent = timer ? "Pause" : "Play";
  };
  go(Math.min(snapshots.length >> 1, 25));
}

const snapshots = JSON.parse(byId("data").textContent);
if (snapshots === null) follow();
else if (snapshots.length) replay(snapshots);
else byId("clock").textContent = "there was no input";
