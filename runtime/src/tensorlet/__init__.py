"""TensorFlow's tensors, gradients and saved files, on NumPy and CuPy.

>>> x = tl.Variable(3.0)
>>> with tl.GradientTape() as tape:
...     y = x * x
>>> print(tape.gradient(y, x))
tl.Tensor(6.0, shape=(), dtype=float32)
"""

import importlib as _importlib
import typing as _typing

from tensorlet import dtypes, errors, math, nest, nn, random
from tensorlet import ops as ops
from tensorlet._version import __version__ as __version__
from tensorlet.autodiff.custom_gradient import custom_gradient
from tensorlet.autodiff.gradient_tape import GradientTape, UnconnectedGradients
from tensorlet.core.conversion import is_tensor
from tensorlet.core.device_base import DeviceSpec
from tensorlet.core.function_def import FunctionDef
from tensorlet.core.shapes import TensorShape, TensorSpec
from tensorlet.core.state import device, executing_eagerly, init_scope
from tensorlet.core.tensor import Tensor
from tensorlet.dtypes import *  # noqa: F403
from tensorlet.execution.context import EagerContext, ExecutionContext, eager_context
from tensorlet.execution.control_flow import cond, while_loop
from tensorlet.execution.function import function
from tensorlet.execution.graph import Graph
from tensorlet.execution.operation import Operation
from tensorlet.execution.shared_memory import from_buffer, from_dlpack, from_numpy
from tensorlet.ops import *  # noqa: F403
from tensorlet.ops.variables import Variable, container

__all__ = [
    "DeviceSpec", "EagerContext", "ExecutionContext", "FunctionDef", "GradientTape", "Graph", "Operation",
    "Tensor", "TensorShape", "TensorSpec", "UnconnectedGradients", "Variable", "cond", "container",
    "custom_gradient", "device", "double", "dtypes", "eager_context", "errors", "executing_eagerly",
    "from_buffer", "from_dlpack", "from_numpy", "function", "half", "init_scope", "is_tensor", "math",
    "nest", "newaxis", "nn", "random", "truediv", "while_loop",
]  # fmt: skip
__all__ += dtypes.__all__
__all__ += ops.__all__

newaxis = None
double, half, truediv = dtypes.float64, dtypes.float16, ops.divide

# Public names that load on first use, which keeps `import tensorlet` cheap: "module" or "module:name".
_LAZY = {
    "RaggedTensor": "ragged:RaggedTensor",
    "RaggedTensorSpec": "ragged:RaggedTensorSpec",
    "SparseTensor": "sparse:SparseTensor",
    "SparseTensorSpec": "sparse:SparseTensorSpec",
    "data": "data",
    "distribute": "distribute",
    "io": "io",
    "linalg": "linalg",
    "ragged": "ragged",
    "saved_model": "saved_model",
    "sparse": "sparse",
    "train": "train",
    "config": "config",
    "experimental": "experimental",
    "test": "test",
}


def _connect_tasks(*arguments: _typing.Any) -> None:
    from tensorlet.distribute.tasks import set_server_def

    set_server_def(*arguments)


EagerContext._connect_tasks = _connect_tasks


def __getattr__(name: str) -> _typing.Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'tensorlet' has no attribute {name!r}")
    module, _, member = _LAZY[name].partition(":")
    found = _importlib.import_module(f"tensorlet.{module}")
    return globals().setdefault(name, getattr(found, member) if member else found)


def __dir__() -> list[str]:
    return sorted({*__all__, *_LAZY})
