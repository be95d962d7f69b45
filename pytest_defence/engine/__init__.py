"""From files to verdicts: discover, plan, run, cache."""
