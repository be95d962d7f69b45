# The peer's half of the everyday gate.
repos:
  - repo: builtin
    hooks:
      - id: check-json
      - id: check-xml
      - id: check-yaml
      - id: check-toml
      - id: check-merge-conflict
        args: [--assume-in-merge]
      - id: check-case-conflict
      - id: detect-private-key
      - id: trailing-whitespace
      - id: end-of-file-fixer
      - id: mixed-line-ending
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
      - id: ruff-format
        name: ruff-format
        entry: ruff format --check --force-exclude
        language: system
        types: [python]
        require_serial: true
      - id: codespell
        name: codespell
        entry: codespell
        language: system
        types: [text]
