"""Telling two runs apart: ``compare`` matches findings by ``identity``, across ``moves``."""
