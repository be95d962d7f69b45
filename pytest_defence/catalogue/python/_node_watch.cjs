// Loaded before a tool, to note each path that it reads or asks about, as a line of JSON.
// Lines are written at once, since a tool's child processes may be killed.
const fs = require("fs"), { resolve } = require("path"), { fileURLToPath } = require("url");
const log = fs.openSync(process.env.DEFENCE_WATCH_LOG, "a"), seen = new Set();

function note(kind, path) {
  if (typeof path === "number") return;
  const name = path instanceof URL ? fileURLToPath(path) : String(path);
  if (seen.has(kind + name)) return;
  seen.add(kind + name);
  fs.writeSync(log, JSON.stringify([kind, resolve(name)]) + "\n");
}

function watch(owner, name, kind) {
  const real = owner[name];
  owner[name] = Object.assign(function (path, ...rest) {
    note(kind, path);
    return real.call(this, path, ...rest);
  }, real);
}

const kinds = {
  read: ["readFile", "open"],
  list: ["readdir", "opendir"],
  seek: ["access", "stat", "lstat", "realpath", "readlink"],
};
for (const [kind, names] of Object.entries(kinds)) {
  for (const name of names) {
    watch(fs, name, kind);
    watch(fs, `${name}Sync`, kind);
    watch(fs.promises, name, kind);
  }
}
watch(fs, "existsSync", "seek");
watch(fs.realpathSync, "native", "seek");
if (process.argv[1]) note("main", process.argv[1]);
