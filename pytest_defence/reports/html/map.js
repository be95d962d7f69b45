// Draws the map: a squarified treemap of the directories, in which each file is a cell.

const canvas = $("canvas");
const LABEL = 19;
const NAMED_AREA = 2200;
const HINT = "Each cell is a file. Choose one, or a directory.";
const sizeOfMap = () => `${canvas.clientWidth} ${canvas.clientHeight}`;
let targets = [];
let drawnAt;

/** Share a box among items, which come largest first, in rows that keep each near to square. */
function squarify(items, { x, y, w, h: height }) {
  const scale = (w * height) / sum(items, (item) => item.size);
  const placed = [];
  for (let start = 0; start < items.length;) {
    const side = Math.min(w, height);
    const worst = (area, last) => Math.max(
      (side * side * items[start].size * scale) / (area * area),
      (area * area) / (side * side * items[last].size * scale),
    );
    let end = start + 1;
    let area = items[start].size * scale;
    while (end < items.length && worst(area + items[end].size * scale, end) <= worst(area, end - 1)) {
      area += items[end++].size * scale;
    }
    const depth = area / side;
    let along = 0;
    for (const item of items.slice(start, end)) {
      const length = (item.size * scale) / depth;
      placed.push([item, w >= height ? { x, y: y + along, w: depth, h: length } : { x: x + along, y, w: length, h: depth }]);
      along += length;
    }
    if (w >= height) [x, w] = [x + depth, w - depth];
    else [y, height] = [y + depth, height - depth];
    start = end;
  }
  return placed;
}

const inset = ({ x, y, w, h: height }, by, top = by) => (
  { x: x + by, y: y + top, w: w - 2 * by, h: height - by - top }
);

function drawMap() {
  const ratio = devicePixelRatio;
  const box = { x: 0, y: 0, w: canvas.clientWidth, h: canvas.clientHeight };
  canvas.width = box.w * ratio;
  canvas.height = box.h * ratio;
  const pen = canvas.getContext("2d");
  pen.scale(ratio, ratio);
  const style = getComputedStyle(document.body);
  const colours = Object.fromEntries(
    [...ORDER, "card", "ink", "quiet", "shade", "line"].map((name) => [name, style.getPropertyValue(`--${name}`)]),
  );
  const fills = Object.fromEntries(ORDER.map((state) => [state, texture(pen, state, colours)]));
  const snap = (at) => Math.round(at * ratio) / ratio;
  targets = [];
  drawnAt = sizeOfMap();

  function write(text, x, y, room, size, colour) {
    pen.font = `600 ${size}px ${style.fontFamily}`;
    pen.fillStyle = colour;
    let shown = text;
    for (let keep = Math.min(text.length, room / 3); keep > 0 && pen.measureText(shown).width > room; keep--) {
      shown = `${text.slice(0, keep - 1)}\u2026`;
    }
    pen.fillText(shown, x, y);
  }

  function drawDirectory(directory, within, depth) {
    const parts = bySize(directory).map((inner) => ({ inner, size: inner.all.length }));
    if (directory.own.length) parts.push({ size: directory.own.length });
    for (const [{ inner }, place] of squarify(parts.sort((a, b) => b.size - a.size), within)) {
      const frame = inset(place, Math.min(depth ? 1.5 : 2.5, place.w / 6, place.h / 6));
      if (!inner) {
        drawCells(directory.own, frame, directory);
      } else if (frame.w < 44 || frame.h < 44) {
        drawCells(inner.all, frame, inner);
      } else {
        pen.globalAlpha = 1;
        pen.beginPath();
        pen.roundRect(frame.x, frame.y, frame.w, frame.h, 5);
        pen.fillStyle = depth % 2 ? colours.card : colours.shade;
        pen.fill();
        write(inner.name, frame.x + 5, frame.y + 14, frame.w - 9, depth ? 11 : 12.5, depth ? colours.quiet : colours.ink);
        targets.push({ box: frame, directory: inner });
        const body = inset(frame, 2.5, LABEL);
        if (depth < 1 || (depth < 2 && body.w * body.h > 30000)) drawDirectory(inner, body, depth + 1);
        else drawCells(inner.all, body, inner);
      }
    }
  }

  /** In rows, the gravest first. No cell is too small to see if its file needs attention. */
  function drawCells(entries, { x, y, w, h: height }, directory) {
    const area = (w * height) / entries.length;
    const wanted = Math.sqrt(area * (area > NAMED_AREA ? 3.5 : 1)); // Wide enough for a name, or square.
    const columns = Math.max(1, Math.min(entries.length, Math.round(w / wanted)));
    const [across, down] = [w / columns, height / Math.ceil(entries.length / columns)];
    const gap = across > 24 ? 3 : Math.min(across, down) > 3 ? 1 : 0;
    const cells = entries.slice().sort(byState).map((entry, index) => {
      const [left, top] = [x + (index % columns) * across, y + Math.floor(index / columns) * down];
      const least = ORDER.indexOf(entry.states[0]) < 2 ? 3 : 1 / ratio;
      const size = (from, length) => Math.max(least, snap(from + length) - snap(from) - gap);
      return { entry, directory, box: { x: snap(left), y: snap(top), w: size(left, across), h: size(top, down) } };
    });
    targets.push({ box: { x, y, w, h: height }, directory });
    for (const cell of cells.reverse()) {
      drawCell(cell.entry, cell.box);
      targets.push(cell);
    }
  }

  function drawCell({ file, states: [state], bright }, { x, y, w, h: height }) {
    const side = Math.min(w, height);
    const isNamed = w > 60 && height > 20;
    const radius = side > 4 ? Math.min(5, side / 6) : 0;
    const strength = bright ? 1 : isNamed ? 0.4 : 0.18;
    pen.globalAlpha = strength;
    if (side < 3) {
      pen.fillStyle = state === "unmatched" ? colours.line : fills[state];
      pen.fillRect(x, y, w, height);
      return;
    }
    pen.beginPath();
    if (state === "unmatched") {
      pen.strokeStyle = colours.unmatched;
      pen.lineWidth = side > 8 ? 1 : 0.7;
      pen.roundRect(x + 0.5, y + 0.5, Math.max(0.1, w - 1), Math.max(0.1, height - 1), radius);
      pen.stroke();
    } else if (isNamed) {
      pen.roundRect(x, y, w, height, radius);
      pen.fillStyle = colours[state];
      pen.globalAlpha = strength * 0.24;
      pen.fill();
      pen.globalAlpha = strength;
      pen.beginPath();
      pen.roundRect(x, y, 6, height, [radius, 0, 0, radius]);
      pen.fillStyle = fills[state];
      pen.fill();
    } else {
      pen.roundRect(x, y, w, height, radius);
      pen.fillStyle = fills[state];
      pen.fill();
    }
    if (isNamed) {
      const name = file.path.slice(file.path.lastIndexOf("/") + 1);
      write(`${STATES[state].sign} ${name}`, x + 11, y + Math.min(17, height / 2 + 4), w - 15, 11, colours.ink);
    } else if (state === "finding" && side >= 5) {
      drawCross(x + w / 2, y + height / 2, Math.min(5, side / 4));
    }
  }

  function drawCross(x, y, arm) {
    pen.strokeStyle = colours.card;
    pen.lineWidth = Math.min(2, arm / 2);
    pen.beginPath();
    for (const slope of [1, -1]) {
      pen.moveTo(x - arm, y - arm * slope);
      pen.lineTo(x + arm, y + arm * slope);
    }
    pen.stroke();
  }

  if (tree.all.length && box.w && box.h) drawDirectory(tree, box, 0);
  $("#pointed").textContent = HINT;
}

/** The same textures as the style sheet's. */
function texture(pen, state, colours) {
  const marks = {
    missed: ["#0006", [[0, 3], [1, 2], [2, 1], [3, 0]]],
    accepted: ["#fff7", [[0, 2], [1, 2], [2, 2], [3, 2]]],
    left_out: [colours.card, [[1, 1]]],
  };
  if (!marks[state]) return colours[state];
  const tile = h("canvas", { width: 4, height: 4 }).getContext("2d");
  tile.fillStyle = colours[state];
  tile.fillRect(0, 0, 4, 4);
  tile.fillStyle = marks[state][0];
  for (const [x, y] of marks[state][1]) tile.fillRect(x, y, 1, 1);
  return pen.createPattern(tile.canvas, "repeat");
}

/** What is under the pointer. A cell too small to aim at stands for its directory. */
function pointedAt({ offsetX: x, offsetY: y }) {
  const hit = targets.findLast(({ box }) => x >= box.x && x <= box.x + box.w && y >= box.y && y <= box.y + box.h);
  if (!hit) return { words: HINT };
  const { entry, directory, box } = hit;
  if (!entry) return { path: directory.path, name: directory.path || "./", words: plural(directory.all.length, "file") };
  const isFile = directory === tree || Math.min(box.w, box.h) >= 14 || entry.states[0] === "finding";
  const words = entry.states.map(nameOf).join(", ");
  return { path: isFile ? entry.file.path : directory.path, name: entry.file.path, words };
}

/** Say what is under the pointer. A long name is cut short, and the words are not. */
function showPointed({ name, words }) {
  const parts = name ? [h("span.name", {}, pathText(name).filter((part) => part.tagName !== "WBR")), `: ${words}`] : [words];
  $("#pointed").replaceChildren(...parts);
}
