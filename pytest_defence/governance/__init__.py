"""Project rules, the record of accepted findings, and the documentation behind both."""
