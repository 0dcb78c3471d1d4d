"""Finds what broke a cell, by running it with subsets of the changes since it passed."""
