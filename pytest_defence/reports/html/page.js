// Applies the view to the run, and starts the page.

let tree;

/** Choose the files and findings that the view takes in, and draw them. */
function show() {
  view = readView();
  const { path, state, validator, code } = view;
  const file = path && filesByPath.get(path);
  const absent = [
    path && !isKnown(path) && path,
    validator && !rowsByName.has(validator) && `The validator ${validator}`,
  ].filter(Boolean);
  const directory = path.slice(0, path.lastIndexOf("/") + 1);
  const inScope = (name) => (path === directory ? name.startsWith(path) : name === path);
  const words = view.q.toLowerCase().split(/\s+/).filter(Boolean);
  const matches = (lower) => words.every((word) => lower.includes(word));

  const entries = files.filter((candidate) => candidate.path.startsWith(directory))
    .map((member) => ({ file: member, states: statesOf(member, validator) }));
  const inState = new Set(entries.filter((entry) => entry.states.includes(state)).map((entry) => entry.file.path));
  const offered = run.findings.filter((finding) => (
    (inScope(finding.owner) || inScope(finding.file))
    && (!validator || finding.validator === validator)
    && (!state || inState.has(finding.owner))
    && (state === "accepted" ? finding.kind === "accepted" : state !== "finding" || finding.kind !== "accepted")
    && matches(finding.lower)
  ));
  const chosen = code ? offered.filter((finding) => finding.code === code) : offered;
  const spokenOf = new Set(chosen.map((finding) => finding.owner));
  for (const entry of entries) {
    const { path: name, lower } = entry.file;
    entry.lit = inScope(name) && (!state || inState.has(name))
      && (spokenOf.has(name) || (!code && matches(lower)));
    entry.bright = entry.lit || (!state && inScope(name) && entry.states.includes("missed"));
  }
  const inView = entries.filter((entry) => inScope(entry.file.path));
  const lit = entries.filter((entry) => entry.lit);
  const filtered = Boolean(state || code || words.length);
  tree = treeOf(entries, directory);

  keepingFocus(() => {
    showAbsent(absent);
    showStates(inView);
    showFilters(filtered);
    showListing(file, filtered ? treeOf(lit, directory) : tree, filtered);
    // A file that was not checked may hold whatever a filter looks for, so no filter hides it.
    showGaps($("#missed"), "missed", inView);
    showGaps($("#left-out"), "left_out", lit);
    showFindings(offered, chosen, filtered);
    showValidators();
  });
  drawMap();
}

/** Say what the address names and the report lacks. Empty lists would pass for a clean result. */
function showAbsent(subjects) {
  $("main").classList.toggle("absent", subjects.length > 0);
  $("#absent").replaceChildren(
    ...subjects.map((subject) => h("p", {}, h("b", {}, pathText(subject)), " is not in this report.")),
    h("a", { href: "#" }, "Show the whole report"),
  );
}

function showVerdict() {
  const counts = count(files.flatMap((file) => statesOf(file, "")));
  const have = (total) => `${plural(total, "file")} ${total === 1 ? "has" : "have"}`;
  const passed = outcomes.some((pair) => ["clean", "accepted"].includes(pair.state));
  const troubles = [
    counts.finding && `${have(counts.finding)} findings`,
    counts.missed && `${plural(counts.missed, "file")} could not be checked`,
  ].filter(Boolean).join(", and ");
  const state = run.failed ? "finding" : troubles || !passed ? "missed" : "clean";
  const warnings = total(run.findings.filter((finding) => finding.kind === "warning"));
  const good = [
    warnings && `${plural(warnings, "warning")} to read`,
    counts.accepted && "no new findings",
    "all that was checked is clean",
  ].find(Boolean);
  const outcome = run.failed ? "Failed" : troubles ? "Passed, with gaps" : passed ? "Passed" : "Nothing was checked";
  const reason = troubles || (passed && good);
  $("#verdict").replaceChildren(h(`span.${state}`, {}, sign(state), ` ${outcome}${reason ? ": " : ""}`), reason || "");
  const pairs = plural(sum(files, (file) => file.pairs.length), "pair");
  $("#counts").textContent = [
    `${plural(files.length, "file")}, ${plural(rowsByName.size, "validator")}, ${pairs}.`,
    run.deselected && `${plural(run.deselected, "more pair")} deselected.`,
    !run.whole && "This run covered only part of the project.",
  ].filter(Boolean).join(" ");
  $("#excluded").replaceChildren("The config excludes ", ...patterns(run.excluded), ", so the page has no such files.");
  $("#excluded").hidden = !run.excluded.length;
  $("#remarks").textContent = run.remarks.join("\n");
  $("#remarks").hidden = !run.remarks.length;
  const when = new Date(run.time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  $("#made").textContent = `Made by pytest-defence ${run.version}, ${when}`;
}

$("#validator").append(new Option("All validators", ""), ...[...rowsByName.keys()].map((name) => new Option(name, name)));
$("#validator").onchange = ({ target }) => go({ validator: target.value });
$("#search").oninput = ({ target }) => search(target.value);
$("#clear").onclick = () => go({ state: "", validator: "", code: "", q: "" });
for (const button of document.querySelectorAll("[data-jump]")) {
  button.onclick = () => {
    $(button.dataset.jump).focus({ preventScroll: true });
    $(button.dataset.jump).scrollIntoView();
  };
}
canvas.onpointermove = (event) => showPointed(pointedAt(event));
canvas.onpointerleave = () => showPointed({ words: HINT });
canvas.onclick = (event) => go({ path: pointedAt(event).path ?? view.path });
addEventListener("keydown", (event) => {
  if (event.key === "/" && event.target !== $("#search") && !(event.ctrlKey || event.metaKey)) {
    event.preventDefault();
    $("#search").focus();
  }
});
addEventListener("click", (event) => {
  const link = event.target.closest('a[href^="#"]');
  if (link && !(event.ctrlKey || event.metaKey || event.shiftKey || event.altKey)) {
    event.preventDefault();
    visit(link.getAttribute("href"));
  }
});
addEventListener("popstate", (event) => arrive(event.state));
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawMap);

$("#map").classList.toggle("small", files.length < 60);
$("main").hidden = $("#jumps").hidden = false;
showVerdict();
arrive(history.state);
new ResizeObserver(() => drawnAt !== sizeOfMap() && drawMap()).observe(canvas);
$("#plain").remove();
