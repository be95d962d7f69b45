"use strict";
// The view is whatever the address's fragment says, so Back and links work. All data becomes text
// through `h`, and never markup.

const $ = (selector) => document.querySelector(selector);
const run = JSON.parse($("#data").textContent);

// The gravest first, since a file is drawn as the first that it has.
const STATES = {
  finding: { sign: "\u2715", name: "with findings" },
  missed: { sign: "!", name: "not checked" },
  accepted: { sign: "\u2248", name: "accepted" },
  left_out: { sign: "\u2013", name: "left out" },
  clean: { sign: "\u2713", name: "clean" },
  unmatched: { sign: "\u25cb", name: "matched by nothing" },
};
const ORDER = Object.keys(STATES);
const GAPS = {
  no_verdict: "No verdict",
  unreached: "Not reached",
  excused: "No verdict, as the record expects",
  unavailable: "Could not run",
  left_out: "Left out",
};
const PAGE = 100;
const CODES_OFFERED = 12;

// Helpers

function h(tag, properties = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name);
  element.classList.add(...classes);
  for (const [key, value] of Object.entries(properties)) {
    if (key.startsWith("on")) element[key] = value;
    else element.setAttribute(key, value);
  }
  element.append(...children.flat().filter(Boolean));
  return element;
}

const number = (count) => count.toLocaleString("en");
const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const sum = (items, size) => items.reduce((total, item) => total + size(item), 0);

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (groups.has(key)) groups.get(key).push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

/** Fill `parent` a page at a time, so that a long list costs no more than a short one. */
function paged(parent, items, draw, size = PAGE, from = 0) {
  const drawn = items.slice(from, from + size).map(draw);
  parent.append(...drawn);
  const rest = items.length - from - size;
  if (rest > 0) {
    const onclick = () => {
      more.remove();
      const [first] = paged(parent, items, draw, size, from + size);
      (first.querySelector("a, summary") ?? first).focus();
    };
    const button = h("button.more", { onclick }, `Show more (${number(rest)} left)`);
    const more = parent.matches("ul") ? h("li", {}, button) : button;
    parent.append(more);
  }
  return drawn;
}

// The run

const outcomes = run.outcomes.map(([validator, kind, why]) => (
  { validator, kind, why, state: kind in STATES ? kind : "missed" }
));
const files = run.files.map(([path, pairs]) => (
  { path, lower: path.toLowerCase(), pairs: pairs.map((index) => outcomes[index]) }
));
const filesByPath = new Map(files.map((file) => [file.path, file]));
for (const said of run.findings) {
  said.owner = said.via ?? said.file;
  said.lower = `${said.file} ${said.validator} ${said.code} ${said.msg}`.toLowerCase();
}
const withAccepted = groupBy(run.findings.filter((s) => s.kind === "accepted"), (s) => s.owner);

/** Every state that a file has by one validator, or by all. A graver one hides no other. */
function statesOf(file, validator) {
  const chosen = (each) => !validator || each.validator === validator;
  const has = new Set(file.pairs.filter(chosen).map((pair) => pair.state));
  if (withAccepted.get(file.path)?.some(chosen)) has.add("accepted");
  if (has.has("missed")) has.delete("left_out");
  if (has.size > 1) has.delete("clean");
  return has.size ? ORDER.filter((state) => has.has(state)) : ["unmatched"];
}

function count(states) {
  const counts = Object.fromEntries(ORDER.map((state) => [state, 0]));
  for (const state of states) counts[state] += 1;
  return counts;
}

function treeOf(entries, path) {
  const directory = (name, path) => ({ name, path, directories: new Map(), own: [], all: [] });
  const root = directory("", path);
  for (const entry of entries) {
    let here = root;
    here.all.push(entry);
    for (const name of entry.file.path.slice(path.length).split("/").slice(0, -1)) {
      if (!here.directories.has(name)) here.directories.set(name, directory(name, `${here.path}${name}/`));
      here = here.directories.get(name);
      here.all.push(entry);
    }
    here.own.push(entry);
  }
  return root;
}

// The view

let view, tree;

function readView() {
  const given = new URLSearchParams(location.hash.slice(1));
  const [path, state, validator, code, q] = ["path", "state", "validator", "code", "q"]
    .map((key) => given.get(key) ?? "");
  return { path, state: ORDER.includes(state) ? state : "", validator, code, q };
}

function address(changes) {
  return `#${new URLSearchParams(Object.entries({ ...view, ...changes }).filter(([, value]) => value))}`;
}

const go = (changes) => location.assign(address(changes));
const toggle = (key, value) => go({ [key]: view[key] === value ? "" : value });
const breakable = (path) => path.split(/(?<=\/)/).flatMap((part) => [part, h("wbr")]);
const linkTo = (path) => h("a.path", { href: address({ path }) }, breakable(path));

function show() {
  view = readView();
  const { path, state, validator, code } = view;
  const file = path && filesByPath.get(path);
  const directory = path.slice(0, path.lastIndexOf("/") + 1);
  const inScope = (name) => (file ? name === path : name.startsWith(directory));
  const words = view.q.toLowerCase().split(/\s+/).filter(Boolean);
  const matches = (lower) => words.every((word) => lower.includes(word));

  const entries = files.filter((each) => each.path.startsWith(directory))
    .map((each) => ({ file: each, states: statesOf(each, validator) }));
  const inState = new Set(entries.filter((e) => e.states.includes(state)).map((e) => e.file.path));
  const said = run.findings.filter((each) => (
    (inScope(each.owner) || inScope(each.file))
    && (!validator || each.validator === validator)
    && (!state || inState.has(each.owner))
    && (state === "accepted" ? each.kind === "accepted" : state !== "finding" || each.kind !== "accepted")
    && matches(each.lower)
  ));
  const chosen = code ? said.filter((each) => each.code === code) : said;
  const spokenOf = new Set(chosen.map((each) => each.owner));
  for (const entry of entries) {
    const { path: name, lower } = entry.file;
    entry.lit = inScope(name) && (!state || inState.has(name))
      && (spokenOf.has(name) || (!code && matches(lower)));
  }
  const lit = entries.filter((entry) => entry.lit);
  const filtered = Boolean(state || code || words.length);
  tree = treeOf(entries, directory);

  keepingFocus(() => {
    showStates(entries.filter((entry) => inScope(entry.file.path)));
    showFilters(filtered);
    showListing(file, filtered ? lit : null);
    showGaps(lit);
    showFindings(said, chosen, filtered);
    showValidators();
  });
  drawMap();
}

/** Redrawing replaces the control that has the focus, so give it to that control's successor. */
function keepingFocus(redraw) {
  const before = document.activeElement;
  const wasInListing = $("#listing").contains(before);
  redraw();
  if (before.checkVisibility?.() ?? before.isConnected) return;
  const same = [...document.querySelectorAll("[data-key]")].find((e) => e.dataset.key === before.dataset.key);
  if (same) same.focus({ preventScroll: true });
  else ($("#listing a") ?? $("#listing")).focus({ preventScroll: wasInListing });
}

const nameOf = (state) => (
  state === "unmatched" && view.validator ? `not matched by ${view.validator}` : STATES[state].name
);
const sign = (state) => h(`span.sign.${state}`, { "aria-hidden": true }, STATES[state].sign);

function tally(counts) {
  return h("span.tally", {}, ORDER.filter((state) => counts[state]).map((state) => h(
    `span.${state}`,
    { title: STATES[state].name },
    sign(state), ` ${number(counts[state])}`, h("span.unseen", {}, ` ${STATES[state].name}`),
  )));
}

function bar(counts) {
  return h("span.bar", { "aria-hidden": true }, ORDER.filter((state) => counts[state]).map((state) => {
    const part = h(`i.${state}`);
    part.style.flexGrow = counts[state];
    return part;
  }));
}

function showStates(entries) {
  const counts = count(entries.flatMap((entry) => entry.states));
  $("#states").replaceChildren(...ORDER.map((state) => h(
    `button.${state}${counts[state] ? "" : ".none"}`,
    { "data-key": state, "aria-pressed": view.state === state, onclick: () => toggle("state", state) },
    h("b", {}, number(counts[state])),
    h("span.swatch"),
    h("span.name", {}, sign(state), ` ${nameOf(state)}`),
  )));
}

function showFilters(filtered) {
  const steps = view.path.match(/[^/]+\/?/g) ?? [];
  const crumbs = [$("#project").textContent, ...steps].map((name, depth) => h(
    "a",
    { href: address({ path: steps.slice(0, depth).join("") }), ...(depth === steps.length && { "aria-current": "location" }) },
    name.replace(/\/$/, ""),
  ));
  $("#crumbs").replaceChildren(...crumbs.flatMap((crumb, depth) => (depth ? [" / ", crumb] : [crumb])));
  if ($("#search").value !== view.q) $("#search").value = view.q;
  $("#validator").value = view.validator;
  $("#clear").hidden = !(filtered || view.validator);
}

/** One file's pairs, or the files that a filter finds, or else what the directory holds. */
function showListing(file, found) {
  const list = h("ul");
  const row = (kind, link, ...cells) => h("li", {}, h(`a.row${kind}`, { href: address({ path: link }) }, ...cells));
  const badge = (state) => h(`span.${state}`, {}, sign(state), ` ${nameOf(state)}`);
  const fileRow = ({ file: each, states }) => row(
    "", each.path,
    h("span.path", {}, breakable(each.path.slice(tree.path.length))),
    h("span.tally", {}, states.map((state) => badge(state))),
  );
  const directoryRow = ({ name, path, all }) => row(
    ".directory", path,
    h("span.path", {}, `${name}/`),
    tally(count(all.flatMap((entry) => entry.states))),
    bar(count(all.map((entry) => entry.states[0]))),
  );
  const pairRow = ({ validator, kind, state, why }) => h(
    "li.row", {},
    h("b", {}, validator),
    h("span.tally", {}, badge(state)),
    why && h("span.quiet", {}, state === "missed" ? `${GAPS[kind]}: ${why}` : kind in GAPS ? why : `evidence: ${why}`),
  );
  const gravestFirst = (entries) => entries.slice().sort(byState);
  if (file) paged(list, file.pairs, pairRow);
  else if (found) paged(list, gravestFirst(found), fileRow);
  else paged(list, [...bySize(tree), ...gravestFirst(tree.own)], (each) => (each.all ? directoryRow(each) : fileRow(each)));
  if (!list.children.length) list.append(h("li.empty", {}, file ? "No validator takes this file." : "No files."));
  if (view.path) {
    list.prepend(row("", view.path.replace(/[^/]+\/?$/, ""), h("span", {}, "\u2190 Up")));
  }
  $("#listing").replaceChildren(list);
  $("#listing").scrollTop = 0;
}

const byState = (a, b) => ORDER.indexOf(a.states[0]) - ORDER.indexOf(b.states[0]);
const bySize = (directory) => [...directory.directories.values()].sort((a, b) => b.all.length - a.all.length);

function showGaps(entries) {
  const isGap = (pair) => pair.kind in GAPS && (!view.validator || pair.validator === view.validator);
  const struck = entries.flatMap(({ file }) => file.pairs.filter(isGap).map((pair) => [pair, file.path]));
  const gravity = (pair) => Object.keys(GAPS).indexOf(pair.kind);
  const causes = [...groupBy(struck, ([pair]) => pair)]
    .sort(([a, some], [b, others]) => gravity(a) - gravity(b) || others.length - some.length);
  for (const [section, state] of [[$("#missed"), "missed"], [$("#left-out"), "left_out"]]) {
    const own = causes.filter(([pair]) => pair.state === state);
    section.hidden = !own.length;
    section.lastElementChild.replaceChildren();
    paged(section.lastElementChild, own, ([pair, hits]) => cause(pair, hits.map(([, path]) => path)), 10);
  }
}

function cause({ validator, kind, state, why }, paths) {
  const list = h("ul");
  const ontoggle = () => list.children.length || paged(list, paths, (path) => h("li", {}, linkTo(path)));
  const lead = `${validator}, ${plural(paths.length, "file")}`;
  return h(
    `details.card.${state}`, { ontoggle },
    h("summary", {}, h("b", {}, lead), " ", state === "missed" && h("span.tag", {}, GAPS[kind]), " ", why),
    list,
  );
}

function showFindings(said, chosen, filtered) {
  const total = (some) => sum(some, (each) => each.count ?? 1);
  const kinds = groupBy(chosen, (each) => each.kind);
  const nouns = { finding: "finding", warning: "warning", accepted: "accepted finding", note: "note" };
  $("#found").textContent = Object.entries(nouns).filter(([kind]) => kinds.has(kind))
    .map(([kind, noun]) => plural(total(kinds.get(kind)), noun)).join(", ");

  const codes = [...groupBy(said, (each) => each.code)].sort(([, a], [, b]) => b.length - a.length);
  $("#codes").replaceChildren(...codes.filter(([code], rank) => rank < CODES_OFFERED || code === view.code).map(
    ([code, some]) => h(
      "button",
      { "data-key": `code ${code}`, "aria-pressed": view.code === code, onclick: () => toggle("code", code) },
      h("code", {}, code), " ", h("span.quiet", {}, number(total(some))),
    ),
  ));

  const groups = [...groupBy(Object.keys(nouns).flatMap((kind) => kinds.get(kind) ?? []), (each) => each.file)];
  $("#groups").replaceChildren();
  paged($("#groups"), groups, ([path, some]) => {
    const list = h("ul");
    const isOld = (each) => each.kind === "accepted";
    paged(list, some.sort((a, b) => isOld(a) - isOld(b) || (a.line ?? 0) - (b.line ?? 0)), finding, groups.length > 1 ? 5 : PAGE);
    return h("article.card", {}, h("h3", {}, filesByPath.has(path) ? linkTo(path) : h("span.path", {}, path)), list);
  }, 20);
  if (!groups.length) {
    $("#groups").append(h("p.card.empty", {}, filtered ? "No finding matches." : "There are no findings here."));
  }
}

function finding(said) {
  const lines = (text, classOf) => h("pre", {}, text.split("\n").map((line) => h(`span${classOf(line)}`, {}, `${line}\n`)));
  const source = said.diff
    ? lines(said.diff, (line) => ({ "+": ".added", "-": ".removed" })[line[0]] ?? "")
    : said.source && lines(said.source, (line) => (/^ +\| +\^+$/.test(line) ? ".caret" : ""));
  const tags = new Set([said.validator, said.severity, said.kind].filter((tag) => tag && tag !== "finding"));
  tags.delete(said.code);
  const below = [
    ...(said.help ?? []).map((help) => `help: ${help}`),
    said.withheld && `No source is shown: ${said.withheld}`,
    said.explain && h("code", {}, said.explain),
    /^https?:\/\//.test(said.link) && h("a", { href: said.link, rel: "noreferrer" }, `${said.code} online`),
  ].filter(Boolean);
  return h(
    `li.said.${said.kind}`, {},
    h("code", {}, [said.line, said.col].filter(Boolean).join(":")),
    h(
      "div", {},
      h("p", {}, h("code.code", {}, said.code), ` ${said.msg}`, [...tags].flatMap((tag) => [" ", h("span.tag", {}, tag)])),
      source,
      h("p.quiet.below", {}, below.flatMap((part, index) => (index ? [" \u00b7 ", part] : [part]))),
    ),
  );
}

const pairsByValidator = groupBy(files.flatMap((file) => file.pairs), (pair) => pair.validator);

function showValidators() {
  $("tbody").replaceChildren(...run.validators.map(({ name, summary, limit, seconds, cached }) => {
    const pairs = pairsByValidator.get(name) ?? [];
    const counts = count(pairs.map((pair) => pair.state));
    const evidence = groupBy(pairs.filter((pair) => pair.why && !(pair.kind in GAPS)), (pair) => pair.why);
    return h(
      "tr", {},
      h("th", { scope: "row" }, h("a", { href: address({ validator: name }) }, name), h("p.quiet", {}, summary)),
      h("td", { "data-unit": pairs.length === 1 ? "file" : "files" }, number(pairs.length)),
      h("td", {}, bar(counts), tally(counts)),
      h(
        "td", {},
        [...evidence].map(([kind, some]) => `${number(some.length)} ${kind}`).join(", "),
        evidence.size && limit && h("p.quiet", {}, limit),
      ),
      h("td", {}, `${seconds.toFixed(2)} s`),
      h("td", { "data-unit": "cached" }, number(cached)),
    );
  }));
}

// The map: a squarified treemap of the directories, in which each file is a cell.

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

  function drawCell({ file, states: [state], lit }, { x, y, w, h: height }) {
    const side = Math.min(w, height);
    const isNamed = w > 60 && height > 20;
    const radius = side > 4 ? Math.min(5, side / 6) : 0;
    const strength = lit ? 1 : isNamed ? 0.4 : 0.18;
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
  if (!entry) return { path: directory.path, words: `${directory.path || "./"}: ${plural(directory.all.length, "file")}` };
  const isFile = directory === tree || Math.min(box.w, box.h) >= 14 || entry.states[0] === "finding";
  const words = `${entry.file.path}: ${entry.states.map(nameOf).join(", ")}`;
  return { path: isFile ? entry.file.path : directory.path, words };
}

// Starting

function showVerdict() {
  const counts = count(files.flatMap((file) => statesOf(file, "")));
  const have = (total) => `${plural(total, "file")} ${total === 1 ? "has" : "have"}`;
  const passed = outcomes.some((pair) => ["clean", "accepted"].includes(pair.state));
  const troubles = [
    counts.finding && `${have(counts.finding)} findings`,
    counts.missed && `${plural(counts.missed, "file")} could not be checked`,
  ].filter(Boolean).join(", and ");
  const state = run.failed ? "finding" : troubles || !passed ? "missed" : "clean";
  const good = counts.accepted ? "no new findings" : "all that was checked is clean";
  const outcome = run.failed ? "Failed" : troubles ? "Passed, with gaps" : passed ? "Passed" : "Nothing was checked";
  const reason = troubles || (passed && good);
  $("#verdict").replaceChildren(h(`span.${state}`, {}, sign(state), ` ${outcome}${reason ? ": " : ""}`), reason || "");
  const pairs = plural(sum(files, (file) => file.pairs.length), "pair");
  $("#counts").textContent = [
    `${plural(files.length, "file")}, ${plural(run.validators.length, "validator")}, ${pairs}.`,
    run.deselected && `${plural(run.deselected, "more pair")} deselected.`,
    !run.whole && "This run covered only part of the project.",
  ].filter(Boolean).join(" ");
  $("#remarks").textContent = run.remarks.join("\n");
  $("#remarks").hidden = !run.remarks.length;
  const when = new Date(run.time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  $("#made").textContent = `Made by pytest-defence ${run.version}, ${when}`;
}

$("#validator").append(new Option("All validators", ""), ...run.validators.map(({ name }) => new Option(name, name)));
$("#validator").onchange = ({ target }) => go({ validator: target.value });
$("#search").oninput = ({ target }) => {
  history.replaceState(null, "", address({ q: target.value }));
  show();
};
$("#clear").onclick = () => go({ state: "", validator: "", code: "", q: "" });
for (const button of document.querySelectorAll("[data-jump]")) {
  button.onclick = () => {
    $(button.dataset.jump).focus({ preventScroll: true });
    $(button.dataset.jump).scrollIntoView();
  };
}
canvas.onpointermove = (event) => { $("#pointed").textContent = pointedAt(event).words; };
canvas.onpointerleave = () => { $("#pointed").textContent = HINT; };
canvas.onclick = (event) => go({ path: pointedAt(event).path ?? view.path });
addEventListener("keydown", (event) => {
  if (event.key === "/" && event.target !== $("#search") && !(event.ctrlKey || event.metaKey)) {
    event.preventDefault();
    $("#search").focus();
  }
});
addEventListener("hashchange", () => {
  const before = view;
  show();
  const moved = before.path !== view.path || before.validator !== view.validator;
  if (moved && $("#map").getBoundingClientRect().bottom < innerHeight / 4) $("#states").scrollIntoView();
});
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawMap);

$("#map").classList.toggle("small", files.length < 60);
$("main").hidden = $("#jumps").hidden = false;
showVerdict();
show();
new ResizeObserver(() => drawnAt !== sizeOfMap() && drawMap()).observe(canvas);
$("#plain").remove();
