from pathlib import Path

from pytest_defence.contracts import AdapterContract


class TestWhitespace(AdapterContract):
    adapter = ["node", Path(__file__).with_name("whitespace.mjs"), "{files}"]
    filename = "notes.txt"
    good = "one\ntwo\n"
    bad = "one\ntwo \n"
    line = 2
    code = "W1"
    comment = "{} "
