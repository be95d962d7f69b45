// Reads the run's data, and groups its files by state and by directory.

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

const outcomes = run.outcomes.map(([row, kind, why]) => (
  { row, validator: run.validators[row].name, kind, why, state: kind in STATES ? kind : "missed" }
));
const files = run.files.map(([path, pairs]) => (
  { path, lower: path.toLowerCase(), pairs: pairs.map((index) => outcomes[index]) }
));
const filesByPath = new Map(files.map((file) => [file.path, file]));
for (const finding of run.findings) {
  finding.owner = finding.via ?? finding.file;
  finding.lower = `${finding.file} ${finding.validator} ${finding.code} ${finding.msg}`.toLowerCase();
}
const total = (findings) => sum(findings, (finding) => finding.count ?? 1);
const withAccepted = groupBy(run.findings.filter((finding) => finding.kind === "accepted"), (finding) => finding.owner);

/** Every state that a file has by one validator, or by all. A graver one hides no other. */
function statesOf(file, validator) {
  const chosen = (outcome) => !validator || outcome.validator === validator;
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

/** Tell whether the report has this file, or has one in this directory. A note may name any file. */
function isKnown(path) {
  const holds = path.endsWith("/") ? (name) => name.startsWith(path) : (name) => name === path;
  return files.some((file) => holds(file.path)) || run.findings.some((finding) => holds(finding.file));
}

const byState = (a, b) => ORDER.indexOf(a.states[0]) - ORDER.indexOf(b.states[0]);
const bySize = (directory) => [...directory.directories.values()].sort((a, b) => b.all.length - a.all.length);
