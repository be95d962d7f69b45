items:
  - name: tea
    note: green: loose
