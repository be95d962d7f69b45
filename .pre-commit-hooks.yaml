- id: defence
  name: defence
  description: Check the staged files, and all that they can affect, with every validator that matches.
  entry: defence check --from-runner
  args: [--]
  language: python
  additional_dependencies: [".[sync]"]  # The installers of pinned tools.
  stages: [pre-commit, pre-merge-commit, pre-push, manual]  # The others pass no project files.
  minimum_pre_commit_version: 3.2.0  # The first that knows those names.
  always_run: true  # A commit that only deletes a module has no file to pass.
  require_serial: true  # It makes its own batches, on every core.
  verbose: true  # The runner prints "Passed" for a skip, so show the counts.
- id: defence-message
  name: defence (commit message)
  description: Check the commit message with the validators whose stage is commit-msg.
  entry: defence check --message
  language: python
  additional_dependencies: [".[sync]"]
  stages: [commit-msg]
  minimum_pre_commit_version: 3.2.0
