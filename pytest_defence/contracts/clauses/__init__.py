"""The clauses of the contract, in a module for each subject. ``suite`` puts them together."""
