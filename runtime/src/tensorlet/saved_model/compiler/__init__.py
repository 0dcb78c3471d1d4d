"""Compiles a signature for inference: inlines it, folds and fuses its ops, and runs it on bare arrays."""
