"""A project's rules and record, as the server applies and describes them."""

import json

from tests.agents.client import serving

RULE = """\
---
id: shop.no-float
summary: Hold money in Decimal.
match: "*.py"
regex: 'float\\('
---
A float cannot hold a tenth.

## Wrong
```python
float(price)
```

## Right
```python
Decimal(price)
```
"""
HAZARD = "A rounding error here could put a total out by a cent."
SCOPE = "Only the old reporting code, which shows estimates."


def test_rules_and_the_record_apply_and_are_picked_up_without_a_restart(box):
    box.config("").write({"old.py": "a = float(1)\n"})

    def lines(path, content):
        return [(e["check"], e["line"]) for e in session.validate(path, content)["errors"]]

    with serving(box) as session:
        assert lines("new.py", "float(1)\n") == []
        box.write({"defence-rules/no-float.md": RULE})
        assert lines("new.py", "float(1)\n") == [("shop.no-float", 1)]

        assert box.defence("record", "adopt", "--hazard", HAZARD, "--scope", SCOPE).returncode == 0
        assert lines("old.py", "\na = float(1)\nb = float(2)\n") == [("shop.no-float", 3)]
        record = (box.root / "defence-record.toml").read_text()
        record += "\n[[exception]]\nid = 'shop.no-float'\npaths = ['new.py']\n"
        record += "hazard = 'A chart could show a bar that is slightly too short.'\n"
        record += "scope = 'Only the plotting helper, which stores no amounts.'\n"
        assert lines("defence-record.toml", record) == []
        box.write({"defence-record.toml": record})
        assert session.validate("new.py", "float(1)\n")["status"] == "ok"

        listed = session.call("list_defences").structured_content
        assert listed == json.loads(box.defence("list", "--format", "json").stdout)

        def explained(name):
            return session.call("explain", id=name).structured_content["documentation"]

        assert "cannot hold a tenth" in explained("shop.no-float")
        assert explained("no-such-check") is None
        assert session.call("explain", id="a\0").is_error
        box.config("[")
        assert "defence.syntax" in explained("defence.syntax")
        assert "defence.toml" in session.call("list_defences").structured_content["error"]
