// Draws what is about files: the counts, the list beside the map, the gaps and the validators.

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
    h("bdi", { dir: "ltr" }, name.replace(/\/$/, "")),
  ));
  $("#crumbs").replaceChildren(...joined(crumbs, " / "));
  $("#crumbs").scrollTop = $("#crumbs").scrollHeight;
  if ($("#search").value !== view.q) $("#search").value = view.q;
  $("#validator").value = view.validator;
  $("#clear").hidden = !(filtered || view.validator);
}

/** Show one file's pairs, or else what a directory holds. Under a filter, that is what it finds. */
function showListing(file, directory, filtered) {
  const list = h("ul");
  const row = (kind, link, ...cells) => h("li", {}, h(`a.row${kind}`, { href: address({ path: link }) }, ...cells));
  const badge = (state) => h(`span.${state}`, {}, sign(state), ` ${nameOf(state)}`);
  const fileRow = ({ file: { path }, states }) => row(
    "", path,
    h("span.path", {}, pathText(path.slice(tree.path.length))),
    h("span.tally", {}, states.map((state) => badge(state))),
  );
  const directoryRow = ({ path, all }) => row(
    ".directory", path,
    h("span.path", {}, pathText(path.slice(tree.path.length))),
    tally(count(all.flatMap((entry) => entry.states))),
    bar(count(all.map((entry) => entry.states[0]))),
  );
  const pairRow = ({ validator, kind, state, why }) => h(
    "li.row", {},
    h("b", {}, validator),
    h("span.tally", {}, badge(state)),
    why && h("span.quiet", {}, state === "missed" ? `${GAPS[kind]}: ${why}` : kind in GAPS ? why : `evidence: ${why}`),
  );
  if (file) {
    paged("listing", list, file.pairs, pairRow);
  } else {
    const inner = filtered ? bySize(directory).map(narrowest) : bySize(directory);
    const entries = [...inner.filter((item) => item.file), ...directory.own].sort(byState);
    const items = [...inner.filter((item) => item.all), ...entries];
    paged("listing", list, items, (item) => (item.all ? directoryRow(item) : fileRow(item)));
  }
  if (!list.children.length) list.append(h("li.empty", {}, file ? "No validator takes this file." : "No files."));
  if (view.path) {
    list.prepend(row("", view.path.replace(/[^/]+\/?$/, ""), h("span", {}, "\u2190 Up")));
  }
  $("#listing").replaceChildren(list);
  $("#listing").scrollTop = 0;
}

/** Skip the directories that offer no choice: return a lone file, or the first place that forks. */
function narrowest(directory) {
  if (directory.all.length === 1) return directory.all[0];
  const [inner] = directory.directories.values();
  return inner?.all.length === directory.all.length ? narrowest(inner) : directory;
}

function showGaps(section, state, entries) {
  const isGap = (pair) => pair.state === state && (!view.validator || pair.validator === view.validator);
  const struck = entries.flatMap(({ file }) => file.pairs.filter(isGap).map((pair) => [pair, file.path]));
  const gravity = (pair) => Object.keys(GAPS).indexOf(pair.kind);
  const causes = [...groupBy(struck, ([pair]) => pair)]
    .sort(([a, some], [b, others]) => gravity(a) - gravity(b) || others.length - some.length);
  section.hidden = !causes.length;
  section.lastElementChild.replaceChildren();
  paged(state, section.lastElementChild, causes, ([pair, hits]) => cause(pair, hits.map(([, path]) => path)), 10);
}

function cause({ row, validator, kind, state, why }, paths) {
  const list = h("ul");
  const key = `cause ${row} ${kind} ${why}`;
  const fill = () => list.children.length || paged(key, list, paths, (path) => h("li", {}, linkTo(path)));
  const lead = `${validator}, ${plural(paths.length, "file")}`;
  const details = h(
    `details.card.${state}`, { "data-key": key, ontoggle: fill },
    h("summary", {}, h("b", {}, lead), " ", state === "missed" && h("span.tag", {}, GAPS[kind]), " ", why),
    list,
  );
  details.unfold = () => {
    fill(); // The event would come too late for the scroll that follows.
    details.open = true;
  };
  return details;
}

const pairsByRow = groupBy(files.flatMap((file) => file.pairs), (pair) => pair.row);
const rowsByName = groupBy(run.validators, (row) => row.name);

const patterns = (globs) => joined(globs.map((glob) => h("code", {}, pathText(glob))), ", ");

function showValidators() {
  $("tbody").replaceChildren(...run.validators.map(({ name, summary, limit, excluded, projects, seconds, cached }, row) => {
    const pairs = pairsByRow.get(row) ?? [];
    const counts = count(pairs.map((pair) => pair.state));
    const evidence = groupBy(pairs.filter((pair) => pair.why && !(pair.kind in GAPS)), (pair) => pair.why);
    return h(
      "tr", {},
      h(
        "th", { scope: "row" },
        h("a", { href: address({ validator: name }) }, name),
        rowsByName.get(name).length > 1 && h("span.quiet", {}, ` in ${projects.join(", ")}`),
        h("p.quiet", {}, summary),
        excluded.length && h("p.quiet", {}, "It excludes ", patterns(excluded), "."),
      ),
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
