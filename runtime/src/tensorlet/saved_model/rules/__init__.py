"""How each supported TensorFlow op runs. No rule may touch the network, or a file outside the assets."""

from tensorlet.saved_model.rules import (  # noqa: F401
    arithmetic,
    arrays,
    boxes,
    control_flow,
    convolution,
    crosses,
    decoding,
    error_function,
    fourier,
    hashing,
    images,
    linalg,
    parse_example,
    sparse,
    stateless_random,
    strings,
    tables,
    variables,
)
from tensorlet.saved_model.rules.registry import RULES, Rule

__all__ = ["RULES", "Rule"]
