- id: defence
  name: defence
  description: Check the staged files, and all that they can affect, with every validator that matches.
  entry: defence check --affected
  args: [--]
  language: python
  stages: [pre-commit, pre-merge-commit, pre-push, manual]  # The others pass no project files.
  minimum_pre_commit_version: 3.2.0  # The first that knows those names.
  require_serial: true  # It makes its own batches, on every core.
  verbose: true  # The runner prints "Passed" for a skip, so show the counts.
