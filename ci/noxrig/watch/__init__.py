"""Runs cells on each save: first the failed and affected tests, then all."""
