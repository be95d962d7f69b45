"""Parsers, linters and schema checkers for JSON, YAML, TOML, INI and XML."""
