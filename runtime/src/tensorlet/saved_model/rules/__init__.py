"""How each supported TensorFlow op runs. No rule may touch a file or the network."""

from tensorlet.saved_model.rules import (
    arithmetic,
    arrays,
    control_flow,
    convolution,
    hashing,
    images,
    parse_example,
    sparse,
    stateless_random,
    strings,
    variables,
)
from tensorlet.saved_model.rules.registry import RULES, Rule

__all__ = [
    "RULES",
    "Rule",
    "arithmetic",
    "arrays",
    "control_flow",
    "convolution",
    "hashing",
    "images",
    "parse_example",
    "sparse",
    "stateless_random",
    "strings",
    "variables",
]
