"""Fixtures that several of these modules use."""

from tests.cli.test_indexes import private, served
from tests.cli.test_lock import registries

__all__ = ["private", "registries", "served"]
