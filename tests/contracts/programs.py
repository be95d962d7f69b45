"""A small tool that checks a whole program, and a sound adapter for it."""

import re

from pytest_defence import Adapter, Diagnostic, Skipped, ToolFault

# It finds its own pages below site.cfg. "bad" is an error, and so is "see NAME" unless that file
# holds an anchor. With --since, it passes over pages that it has seen as they are.
SITE = r"""
[ "$1" = --since ] && { mkdir -p "$2"; seen=$2/seen; touch "$seen"; }
[ -f site.cfg ] || { echo "no site.cfg" >&2; exit 2; }
read -r mode < site.cfg
[ "$mode" = broken ] && exit 2
case $mode in "" | relax | ignore) ;; *) echo "site.cfg:1:error:unknown mode" ;; esac
[ "$mode" = ignore ] || find . -name '*.txt' | sort | while IFS= read -r page; do
  echo "read ${page#./}"
  if [ "$seen" ]; then
    sum=$(cksum "$page"); grep -qxF "$sum" "$seen" && continue; echo "$sum" >> "$seen"
  fi
  n=0
  while IFS= read -r line; do
    n=$((n + 1))
    case $mode$SITE_MODE:$line in
      :*bad*) echo "${page#./}:$n:error:bad word" ;;
      *:"see "*)
        target=${line#see }; target=${target%% *}; echo "sought $target"
        grep -qs anchor "$target" || echo "${page#./}:$n:fatal:dead link" ;;
    esac
  done < "$page"
done
echo done
"""


class Site(Adapter):
    name, match, tool = "site", ("*.txt", "site.cfg"), "site"
    scope, markers, writes_files = "program", ("site.cfg",), False
    cacheable, env_prefixes, version_args = True, ("SITE_",), ()
    bad = ("bad\n", "see nowhere\n")

    def output(self, batch):
        return batch.run(ok=(0,)).stdout

    def locate(self, batch, name):
        return batch.locate(name)

    def diagnostics(self, batch, output):
        for name, line, _, message in re.findall(r"(?m)^(.+?):(\d+):(\w+):(.*)", output):
            yield Diagnostic(message, int(line), file=self.locate(batch, name))

    def examined(self, batch, output):
        names = ["site.cfg", *re.findall(r"(?m)^read (.*)", output)]
        return [self.locate(batch, name) for name in names]

    def consulted(self, batch, output):
        return [batch.cwd / name for name in re.findall(r"(?m)^(?:read|sought) (.*)", output)]

    def check(self, batch):
        output = self.output(batch)
        if not output.endswith("done\n"):
            raise ToolFault("site did not finish")
        batch.consulted(self.consulted(batch, output))
        return batch.judge(
            self.diagnostics(batch, output),
            examined=self.examined(batch, output),
            otherwise=Skipped("site.cfg leaves it out") if "read " not in output else None,
        )
