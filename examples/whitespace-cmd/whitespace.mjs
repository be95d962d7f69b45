// A `cmd` adapter: prints one JSON payload for each file that it is given.
import { readFileSync } from "node:fs";

function check(file) {
  let text;
  try {
    text = readFileSync(file, "utf8");
  } catch (fault) {
    // The code "adapter" means no verdict: this is not a defect in the file.
    return [{ line: null, col: null, severity: "error", code: "adapter", msg: fault.message }];
  }
  return text.split(/\r\n|\r|\n/).flatMap((source, index) => {
    const kept = source.replace(/[ \t]+$/, "");
    const place = { line: index + 1, col: [...kept].length + 1 };
    return kept === source ? [] : [{ ...place, severity: "error", code: "W1", msg: "trailing space" }];
  });
}

for (const file of process.argv.slice(2)) {
  const started = Date.now();
  const errors = check(file);
  const verdict = { ok: errors.length === 0, count: errors.length, errors };
  console.log(JSON.stringify({ tool: "whitespace", file, ...verdict, duration_ms: Date.now() - started }));
}
