"""Finds private keys and this user's AWS secrets. No message holds any part of one."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from pytest_defence.adapters.base import Batch
from pytest_defence.catalogue.hygiene._document import Document, Flaw, Unable
from pytest_defence.redaction import KEY_HEADER
from pytest_defence.text import decode, split_lines

AWS_VARIABLES = ("AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_SECURITY_TOKEN")
AWS_FILE_VARIABLES = (
    "AWS_SHARED_CREDENTIALS_FILE",
    "AWS_CONFIG_FILE",
    "AWS_CREDENTIAL_FILE",
    "BOTO_CONFIG",
)
_AWS_FILES = ("~/.aws/credentials", "~/.aws/config", "~/.boto", "/etc/boto.cfg")
_SHORTEST_SECRET = 16  # Anything shorter is a stand-in, such as "test", and is in many files.

_KEY_MATERIAL = r"[A-Za-z0-9+/]{32}"
_MATERIAL_WITHIN = 600


def private_key(doc: Document) -> Iterator[Flaw]:
    """Find headers that key material follows, since code that reads keys has the header too."""
    if "BEGIN " not in doc.text and "PuTTY" not in doc.text:
        return
    for header in re.finditer(KEY_HEADER, doc.text):
        after = doc.text[header.end() : header.end() + _MATERIAL_WITHIN]
        if re.search(_KEY_MATERIAL, re.split("-{4} ?END ", after)[0]):
            yield Flaw(*header.span(), "a private key starts here")


def aws_credentials(
    doc: Document, secrets: Collection[str] = (), allow_missing: bool = False
) -> Iterator[Flaw]:
    if not (secrets or allow_missing):
        raise Unable("there are no AWS credentials here to look for. Set its option allow_missing")
    for secret in secrets:
        for found in re.finditer(re.escape(secret), doc.text):
            yield Flaw(*found.span(), "this is one of your AWS secrets")


def aws_files(batch: Batch, more: Sequence[str]) -> list[Path]:
    named = filter(None, map(batch.getenv, AWS_FILE_VARIABLES))
    return [batch.home / Path(path).expanduser() for path in (*_AWS_FILES, *named, *more)]


def aws_secrets(batch: Batch, more: Sequence[str]) -> list[str]:
    values = [batch.getenv(name) or "" for name in AWS_VARIABLES]
    for path in filter(Path.is_file, aws_files(batch, more)):
        settings = (
            line.partition("=") for line in split_lines(decode(path.read_bytes(), "replace"))
        )
        values += (value for key, _, value in settings if key.strip().upper() in AWS_VARIABLES)
    return sorted({value.strip() for value in values if len(value.strip()) >= _SHORTEST_SECRET})
