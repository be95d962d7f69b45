"""The operations, as functions from bytes to bytes."""

import codecs

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_defence import Operation, UsageError
from pytest_defence.edits.document import Document
from pytest_defence.edits.operations import perform

LATIN = b"# coding: latin-1\n"
XML = b'<?xml version="1.0" encoding="ISO-8859-1"?>'


def edited(data, op, **fields):
    return perform(Operation(op, "a", **fields), "a.xml" if data[:1] == b"<" else "a.py", data)


def edit(old, new):
    return {"op": "edit", "old": old, "new": new}


def lines(start, end, text):
    return {"op": "replace_lines", "start": start, "end": end, "text": text}


@pytest.mark.parametrize(
    ("before", "operation", "after"),
    [
        (b"a\r\nb\r\nc\r\n", edit("a\nb", "x\ny\nz"), b"x\r\ny\r\nz\r\nc\r\n"),
        (b"a\r\nb\r\nc\n", edit("\nb", "\nx"), b"a\r\nx\r\nc\n"),
        (b"a\rb\r", edit("b", "b\nc"), b"a\rb\rc\r"),
        (b"a.b", edit(".", r"\1"), rb"a\1b"),
        (b"a\r\nb\r\n", {"op": "replace", "old": "\r\n", "new": "\n"}, b"a\nb\n"),
        (b"a\r\n", {"op": "paste", "text": "x\ny\n"}, b"x\r\ny\r\n"),
        (b"\xef\xbb\xbfa", {"op": "paste", "text": "\ufeffb"}, b"\xef\xbb\xbfb"),
        (b"a\r\nb", {"op": "append", "text": "c\n"}, b"a\r\nb\r\nc\r\n"),
        (b"a\x0c\xe2\x80\xa8\nb\nc", lines(2, 2, "x"), b"a\x0c\xe2\x80\xa8\nx\nc"),
        (b"a\nb\nc", lines(3, 3, "x"), b"a\nb\nx"),
        (b"a\nb\nc\n", lines(1, 2, ""), b"c\n"),
        (LATIN + b"'\xe9'", edit("é", "éü"), LATIN + b"'\xe9\xfc'"),
        (LATIN + b"'\xe9'", edit("latin-1", "utf-8"), "# coding: utf-8\n'é'".encode()),
        (XML + b"<a/>", edit("<a/>", "<é/>"), XML + b"<\xe9/>"),
        (b"caf\xe9 a", edit(" a", " b"), b"caf\xe9 b"),
    ],
)
def test_a_file_keeps_its_conventions(before, operation, after):
    assert edited(before, **operation) == after


@pytest.mark.parametrize(
    ("before", "operation", "cause"),
    [
        (b"aaa", edit("aa", "b"), "more than once"),
        (b"a\r\nb", edit("a\n\nb", ""), "not in the file"),
        (LATIN + b"x", edit("x", "€"), "cannot be written in iso8859-1"),
        (b"caf\xe9 x", edit("x", "é"), "declares no encoding"),
        (b"a\n", lines(0, 1, ""), "no range"),
        (b"a\n", lines(True, 1, ""), "whole number"),
    ],
)
def test_what_cannot_be_done_exactly_is_refused(before, operation, cause):
    with pytest.raises(UsageError, match=cause):
        edited(before, **operation)


PREFIXES = [b"", LATIN, b"# coding: utf-16\n", b"# coding: hex\n", b"# coding: shift_jis\n"]


@given(st.sampled_from([*PREFIXES, codecs.BOM_UTF8, codecs.BOM_UTF16_LE]), st.binary())
def test_any_bytes_survive_being_read_as_text(prefix, rest):
    source = Document.read("a.py", prefix + rest)
    assert source.encode(source.text) == prefix + rest


@given(
    st.lists(st.text("ab é😀", max_size=3), max_size=4),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32"]),
)
def test_an_edit_means_the_same_in_every_encoding(others, end, codec):
    before = end.join([*others, "X", "Y", ""]).encode(codec)
    after = end.join([*others, "1", "2", "é", ""]).encode(codec)
    assert edited(before, **edit("X\nY", "1\n2\né")) == after
