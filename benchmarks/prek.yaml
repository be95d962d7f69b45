# The peer's half of the benchmark: the same kinds of check, as hooks.
repos:
  - repo: builtin
    hooks:
      - id: check-json
      - id: check-xml
      - id: check-yaml
      - id: check-toml
  - repo: local
    hooks:
      - id: ast
        name: ast
        entry: check-ast
        language: system
        types: [python]
      - id: ruff
        name: ruff
        entry: ruff check --force-exclude
        language: system
        types: [python]
        require_serial: true
