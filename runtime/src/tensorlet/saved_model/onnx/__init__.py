"""Lowers compiled graphs to ONNX, to export them or to run them on ONNX Runtime. Needs the extra `onnx`."""
