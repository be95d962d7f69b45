"""Files that are not what their names say."""

import json

import pytest

from tests.rules.support import rule
from tests.support import need

POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'a1' * 32}\nsize 12\n"
BRANCH = "{% if cookiecutter.a %}\nimport a\n{% endif %}\n"
SKIPPED = {
    "a.json": (POINTER, "git-LFS"),
    "a.yaml": (POINTER, "git-LFS"),
    "a.svg": (POINTER, "git-LFS"),
    "keys.toml": (b"\0GITCRYPT\0\xff\xfe", "git-crypt"),
    "vault.yml": ("$ANSIBLE_VAULT;1.1;AES256\n" + f"{'3a' * 40}\n" * 9, "ansible-vault"),
    "age.json": (b"age-encryption.org/v1\n-> X25519 abc\n\xff", "by age"),
    "armoured.ini": ("-----BEGIN AGE ENCRYPTED FILE-----\nYWdl\n", "by age"),
    "sops.toml": ('{\n\t"data": "ENC[AES256_GCM,data:YQ==]",\n\t"sops": {}\n}', "sops"),
    "bin/x.py": ("#!/usr/bin/env ruby\nputs 'a'\n", "ruby script"),
    "{{cookiecutter.name}}/app.py": (BRANCH, "Jinja"),
    "{{cookiecutter.name}}/b.py": ("x = 1\nfrom {{ cookiecutter.name }} import a\n", "Jinja"),
    "hooks/post_gen_project.py": (BRANCH, "Jinja"),
    "roles/web/templates/app.json": ('{"port": {{ port }}}', "Jinja"),
    "recipe/meta.yaml": ("{% set a = 1 %}\nb: {{ a }}\n", "Jinja"),
    "config/database.yml": ("<% if a %>\nb: 1\n<% end %>\n", "ERB"),
    "config/cable.yml": ("a: 1\nb: <%= c ? 1 : 2 %>\n", "ERB"),
    "chart/templates/parses.yaml": ("a: {{ .Values.a }}\n", "Helm"),
    "chart/templates/s.json": ('{{- include "x" . }}', "Helm"),
    "helmfile.yaml": ("{{ range .a }}\n- a: b: c\n{{ end }}", "Go"),
    "app.tmpl.toml": ("a = {{ .A }}", "template"),
}
BROKEN = {
    "f.py": "a = f'{{b}} {{ c }}' +* {1: {2: 3}}\n",
    "block.py": BRANCH,
    "python.py": "#!/usr/bin/env -S uv run\ndef f(:\n",
    "polyglot.py": "#!/bin/sh\n''''exec python3 \"$0\" # '''\ndef f(:\n",
    ".github/workflows/ci.yml": "a: ${{ b }}: c\n",
    "ci/templates/job.yml": "${{ if a }}: b: c\n",
    "playbook.yml": "- name: {{ a }} b\n",
    "config/storage.yml": "a: <%= b %>\nc: d: e\n",
    "{{cookiecutter.name}}/plain.py": "def f(:\n",
    "{{cookiecutter.name}}/named.py": "a = '{{ cookiecutter.name }}'\ndef f(:\n",
    "chart/templates/open.yaml": "a: {{\n",
    "src/templates/email.py": 'BODY = """\n{{ name }}\n"""\ndef f(:\n',
    "templates/v.py": 'x = f"{{name}}" +\n',
    "config/commented.yml": "# use <% x %> here\na: [1\n",
    "pointer.json": POINTER + "{",
    "sops.json": '{"data": "ENC[AES256_GCM,data:YQ==]",',
}


def test_each_is_skipped_with_its_reason(box):
    box.write({name: each[0] for name, each in SKIPPED.items()} | {"chart/Chart.yaml": "a: 1"})
    for checked in (box.check(), box.check()):  # The second has the cache.
        reasons = {each["file"]: each.get("skipped", "") for each in checked.results.values()}
        assert [name for name, (_, why) in SKIPPED.items() if why not in reasons[name]] == []
        assert checked.code == 0


def test_a_broken_file_still_fails(box):
    results = box.write(BROKEN | {"chart/Chart.yaml": "a: 1"}).check().results.values()
    assert {each["file"] for each in results if each["status"] == "finding"} == set(BROKEN)


@pytest.mark.parametrize("name", ["a.yaml", "{{cookiecutter.name}}/app.py", "config/database.yml"])
def test_staged_and_unsaved_text_is_skipped_too(box, name):
    text, why = SKIPPED[name]
    box.write({name: ""}).commit()
    unsaved = box.check("--stdin-path", name, stdin=text)
    box.write({name: text}).git("add", "-A")
    for checked in (unsaved, box.write({name: "a: b: c"}).check("--staged")):
        (result,) = checked.results.values()
        assert why in result["skipped"]


@pytest.mark.catalogue
def test_linters_stand_down_but_rules_do_not(box):
    need("ruff", "yamllint")
    files = ["{{cookiecutter.name}}/app.py", "bin/x.py", "chart/templates/parses.yaml"]
    box.config("[validators.ruff]\n[validators.yamllint]").write(rule())
    box.write({name: SKIPPED[name][0] + "float(1)\n" for name in files} | {"chart/Chart.yaml": ""})
    statuses = box.check(*files).statuses()
    tools = [status for pair, status in statuses.items() if pair.endswith(("ruff", "yamllint"))]
    assert tools == ["skipped"] * 3
    assert "skipped" not in [status for pair, status in statuses.items() if "::rules" in pair]


def test_a_lint_finding_in_a_directory_called_templates_stands(box):
    need("ruff")
    box.config("[validators.ruff]").write({"templates/a.py": "a = {{ undefined }}\n"})
    assert box.check().statuses("ruff") == {"templates/a.py::ruff": "finding"}


def test_the_cache_hides_neither_a_chart_nor_its_absence(box):
    assert box.write({"c/templates/s.json": "{{ .a }}"}).check().code == 1
    assert box.write({"c/Chart.yaml": "name: c"}).check().code == 0
    (box.root / "c/Chart.yaml").unlink()
    assert box.check().code == 1


@pytest.mark.parametrize("typed", ["{{", "{{ a }}", "{% if a %}\n{% endif %}", "<% a %>"])
def test_an_edit_cannot_hide_an_error_behind_a_tag(box, typed):
    box.write({"a.py": "x = 1\n"})
    edit = json.dumps([{"op": "paste", "path": "a.py", "text": f"{typed}\ndef f(:\n"}])
    assert box.defence("apply", "batch", stdin=edit).returncode == 1
    assert (box.root / "a.py").read_text() == "x = 1\n"


def test_a_template_is_not_taken_for_newer_python(box):
    box.write({"pyproject.toml": "[project]\nrequires-python = '>=3.99'", "{{a}}/b.py": BRANCH})
    checked = box.check("--require=py-syntax")
    assert (checked.code, "template" in checked.reason("{{a}}/b.py::py-syntax")) == (0, True)
