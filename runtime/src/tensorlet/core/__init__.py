"""Tensors, devices, op declarations, tapes, and the compiler of graphs."""
