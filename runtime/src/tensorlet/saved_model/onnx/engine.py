"""Splits a graph between ONNX Runtime and NumPy, with as few changes of engine as its order allows."""

from __future__ import annotations

import os
from collections import defaultdict
from functools import cache
from typing import Any

import numpy as np

from tensorlet import errors, extras
from tensorlet.saved_model.compiler.ir import Block, Node, Value
from tensorlet.saved_model.onnx.emitter import Emitter, OnnxGraph
from tensorlet.saved_model.onnx.lowering import lower_block
from tensorlet.saved_model.onnx.models import MAX_CONSTANT_BYTES, serialize, used_names

SESSION_OP = "OnnxSession"
_FATAL_ONLY = 4


@cache
def load_runtime() -> Any:
    # Official builds report their use to Microsoft unless they are told not to before they load.
    silent = os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1") == "1"
    runtime = extras.load("onnx", "onnxruntime")
    extras.load("onnx", "onnx")
    if silent:
        runtime.disable_telemetry_events()
    return runtime


def _thread_count() -> int:
    """Follow the variable that limits BLAS, so that one setting governs both engines."""
    setting = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0]
    if setting.isdecimal() and int(setting):
        return int(setting)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 0


class _Session:
    def __init__(self, graph: OnnxGraph, constants: dict[str, Any], has_doubles: bool) -> None:
        runtime = load_runtime()
        self._names = [name for name, _ in graph.inputs]
        # Weights that do not fit in the model are passed on each call, which copies nothing.
        self._extra = {}
        while sum(array.nbytes for array in constants.values()) > MAX_CONSTANT_BYTES:
            name = max(constants, key=lambda key: constants[key].nbytes)
            self._extra[name] = np.ascontiguousarray(constants.pop(name))
            graph.inputs.append((name, Value.of(self._extra[name])))
        options = runtime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = _thread_count(), _FATAL_ONLY
        # Idle threads would otherwise spin while NumPy, or another process, needs the cores.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        model = serialize(graph, constants, "signature")
        # ONNX Runtime 1.23 fuses float64 products into an op that it has only for float32.
        skipped = ["MatmulTransposeFusion", "MatMulScaleFusion"] if has_doubles else []
        try:
            self._session = runtime.InferenceSession(
                model, options, ["CPUExecutionProvider"], disabled_optimizers=skipped
            )
        except Exception as error:
            raise errors.InvalidArgumentError(f"ONNX Runtime refuses the graph: {_summary(error)}") from None

    def __call__(self, *arrays: Any) -> list[Any]:
        feeds = {name: np.asarray(x, order="C") for name, x in zip(self._names, arrays, strict=True)}
        try:
            return list(self._session.run(None, feeds | self._extra))
        except Exception as error:
            raise errors.InvalidArgumentError(f"ONNX Runtime: {_summary(error)}") from None


def _summary(error: Exception) -> str:
    return " ".join(str(error).split()).removeprefix("[ONNXRuntimeError] : ")


def partition(block: Block) -> None:
    """Replace the nodes that lower with nodes that each run one session."""
    emit = Emitter()
    # Stages run in order: even ones on NumPy, and odd ones on ONNX Runtime.
    stages: dict[int, list[tuple[Node, Any]]] = defaultdict(list)
    stage_of: dict[Value, int] = {}
    last_effect = 0
    for node, lowered in lower_block(emit, block):
        stage = max((stage_of.get(x, 0) for x in node.uses()), default=0)
        stage = max(stage, last_effect) if node.has_effects() else stage
        stage += stage % 2 == isinstance(lowered, str)
        last_effect = stage if node.has_effects() else last_effect
        stage_of |= dict.fromkeys(node.outputs, stage)
        stages[stage].append((node, lowered))
    crossing = {
        x
        for stage, pairs in stages.items()
        for node, _ in pairs
        for x in node.uses()
        if stage_of.get(x) != stage
    }
    crossing.update(block.results)
    block.nodes = []
    for stage, pairs in sorted(stages.items()):
        nodes = [node for node, _ in pairs]
        if stage % 2 == 0:
            block.nodes += nodes
            continue
        inputs, outputs = (
            Block([], nodes).captures(),
            [y for node in nodes for y in node.outputs if y in crossing],
        )
        ports = ([(emit.name(x), x) for x in side] for side in (inputs, outputs))
        graph = OnnxGraph([one for _, lowered in pairs for one in lowered], *ports)
        constants = {name: emit.constants[name] for name in used_names(graph) if name in emit.constants}
        has_doubles = any(y.dtype == "float64" for node in Block([], nodes).walk() for y in node.outputs)
        session = _Session(graph, constants, has_doubles)
        origin = tuple(op for node in Block([], nodes).walk() for op in node.origin)
        block.nodes.append(Node(SESSION_OP, "", inputs, {}, origin, run=session).set_outputs(outputs))
