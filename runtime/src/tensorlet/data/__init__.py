"""Datasets: pipelines that stream their elements."""

from tensorlet.data import experimental
from tensorlet.datasets.dataset import Dataset
from tensorlet.datasets.pipeline import AUTOTUNE, INFINITE_CARDINALITY, UNKNOWN_CARDINALITY, Iterator

__all__ = ["AUTOTUNE", "INFINITE_CARDINALITY", "UNKNOWN_CARDINALITY", "Dataset", "Iterator", "experimental"]
