# The hooks of prek.yaml for pre-commit, which has none built in.
repos:
  - repo: local
    hooks:
      - {id: json, name: json, entry: check-json, language: system, types: [json]}
      - {id: xml, name: xml, entry: check-xml, language: system, types: [xml]}
      - {id: yaml, name: yaml, entry: check-yaml, language: system, types: [yaml]}
      - {id: toml, name: toml, entry: check-toml, language: system, types: [toml]}
      - {id: ast, name: ast, entry: check-ast, language: system, types: [python]}
      - id: ruff
        name: ruff
        entry: ruff check --force-exclude
        language: system
        types: [python]
        require_serial: true
