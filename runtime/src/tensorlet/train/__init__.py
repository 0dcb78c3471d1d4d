"""Reads and writes TensorFlow's checkpoints."""

from tensorlet.train.checkpoint import Checkpoint
from tensorlet.train.discovery import latest_checkpoint
from tensorlet.train.reader import CheckpointReader, list_variables, load_checkpoint, load_variable

__all__ = [
    "Checkpoint",
    "CheckpointReader",
    "latest_checkpoint",
    "list_variables",
    "load_checkpoint",
    "load_variable",
]
