"""Runs cells: selection, the matrix, one cell's pipeline, and a shell."""
