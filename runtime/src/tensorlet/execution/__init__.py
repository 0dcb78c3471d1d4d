"""Eager and graph contexts, `tl.function`, and control flow."""
