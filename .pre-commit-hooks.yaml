- id: defence
  name: defence
  description: Check each staged file with every validator that matches it.
  entry: defence check
  args: [--]
  language: python
  require_serial: true  # It makes its own batches, on every core.
  verbose: true  # The runner prints "Passed" for a skip, so show the counts.
