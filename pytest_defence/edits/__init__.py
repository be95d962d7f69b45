"""Checking a change at the moment of the write."""
