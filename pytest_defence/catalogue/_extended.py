"""A recipe with code for what data cannot say."""

from __future__ import annotations

from pathlib import Path

from pytest_defence.adapters.recipe import Recipe


class Extended(Recipe):
    """Its data is in ``_NAME.toml``, beside this module."""

    def __init__(self) -> None:
        data = Path(__file__).with_name(f"_{self.name}.toml")
        super().__init__(data.with_stem(self.name), data.read_text("utf-8"))
