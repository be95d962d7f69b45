// Draws the findings by file, and the identifiers that narrow them.

const NOUNS = { finding: "finding", warning: "warning", accepted: "accepted finding", note: "note" };

/** `offered` are the findings in view, and `chosen` those of them that have the chosen identifier. */
function showFindings(offered, chosen, filtered) {
  const kinds = groupBy(chosen, (finding) => finding.kind);
  $("#found").textContent = Object.entries(NOUNS).filter(([kind]) => kinds.has(kind))
    .map(([kind, noun]) => plural(total(kinds.get(kind)), noun)).join(", ");
  showCodes(offered);

  const gravestFirst = Object.keys(NOUNS).flatMap((kind) => kinds.get(kind) ?? []);
  const groups = [...groupBy(gravestFirst, (finding) => finding.file)];
  $("#groups").replaceChildren();
  paged("groups", $("#groups"), groups, ([path, findings]) => {
    const list = h("ul");
    paged(`findings ${path}`, list, findings.sort(byPlace), findingRow, groups.length > 1 ? 5 : 100);
    const title = filesByPath.has(path) ? linkTo(path) : h("span.path", {}, pathText(path));
    return h("article.card", {}, h("h3", {}, title), list);
  }, 20);
  if (!groups.length) {
    $("#groups").append(h("p.card.empty", {}, filtered ? "No finding matches." : "There are no findings here."));
  }
}

/** Order a file's findings by line. The accepted ones come after the rest, as do mere counts. */
function byPlace(a, b) {
  const rank = (finding) => 2 * (finding.kind === "accepted") + Boolean(finding.count);
  return rank(a) - rank(b) || (a.line ?? 0) - (b.line ?? 0);
}

function showCodes(findings) {
  const size = 12;
  const codes = [...groupBy(findings, (finding) => finding.code)]
    .map(([code, alike]) => ({ code, amount: total(alike) }))
    .sort((a, b) => b.amount - a.amount);
  if (codes.findIndex(({ code }) => code === view.code) >= size) unfolded.set("codes", codes.length);
  $("#codes").replaceChildren();
  paged("codes", $("#codes"), codes, ({ code, amount }) => h(
    "button",
    { "data-key": `code ${code}`, "aria-pressed": view.code === code, onclick: () => toggle("code", code) },
    h("code", {}, code), " ", h("span.quiet", {}, number(amount)),
  ), size);
}

function findingRow(finding) {
  const lines = (text, classOf) => h("pre", {}, text.split("\n").map((line) => h(`span${classOf(line)}`, {}, `${line}\n`)));
  const source = finding.diff
    ? lines(finding.diff, (line) => ({ "+": ".added", "-": ".removed" })[line[0]] ?? "")
    : finding.source && lines(finding.source, (line) => (/^ +\| +\^+$/.test(line) ? ".caret" : ""));
  const tags = new Set([finding.validator, finding.severity, finding.kind].filter((tag) => tag && tag !== "finding"));
  tags.delete(finding.code);
  const below = [
    ...(finding.help ?? []).map((help) => `help: ${help}`),
    finding.withheld && `No source is shown: ${finding.withheld}`,
    finding.explain && h("code", {}, finding.explain),
    /^https?:\/\//.test(finding.link) && h("a", { href: finding.link, rel: "noreferrer" }, `${finding.code} online`),
  ].filter(Boolean);
  return h(
    `li.said.${finding.kind}`, {},
    h("code", {}, [finding.line, finding.col].filter(Boolean).join(":")),
    h(
      "div", {},
      h("p", {}, h("code.code", {}, finding.code), " ", h("bdi", {}, finding.msg), [...tags].flatMap((tag) => [" ", h("span.tag", {}, tag)])),
      source,
      justification(run.justifications[finding.justification]),
      h("p.quiet.below", {}, joined(below, " \u00b7 ")),
    ),
  );
}

/** Say why the record accepts a finding. */
function justification(entry) {
  if (!entry) return null;
  const facts = { Hazard: entry.hazard, Scope: entry.scope, Expires: entry.expires ?? "never" };
  return h("dl.quiet", {}, Object.entries(facts).flatMap(([name, fact]) => [h("dt", {}, name), h("dd", {}, fact)]));
}
