"""Times the zoo's nine networks on each of tensorlet's engines, beside TensorFlow, on one thread.

Usage: python benchmarks/tensorlet_models.py [--zoo FOLDER] [--rounds N] [--baseline SRC] [NETWORK...]
It needs TensorFlow and the extra `onnx`. With `--baseline`, the `runtime/src` of an earlier commit, it also
compares a fresh process's time and peak memory with that commit's. Exits 1 if a ratio misses its target.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ONE_THREAD = "OMP_NUM_THREADS OPENBLAS_NUM_THREADS TF_NUM_INTRAOP_THREADS TF_NUM_INTEROP_THREADS".split()
os.environ |= dict.fromkeys(ONE_THREAD, "1") | {"TF_CPP_MIN_LOG_LEVEL": "2"}
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
RUNTIME = Path(__file__).resolve().parent.parent / "runtime"
sys.path.insert(0, str(RUNTIME / "tensorflow_tests"))

import numpy as np  # noqa: E402
import tensorflow as tf  # noqa: E402
import zoo  # noqa: E402

import tensorlet as tl  # noqa: E402

# The geometric mean and the worst of the ratios to TensorFlow.
TARGETS = {"numpy": (2.0, 5.0), "onnxruntime": (1.0, 1.5)}
START_TARGET = 1.2
START = """
import re, sys, time, numpy as np, tensorlet as tl
tl.saved_model.load(sys.argv[1]).signatures["serving_default"](x=np.load(sys.argv[2]))
print(time.process_time(), int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1024)
"""


def processor_seconds(call, x):
    """The mean of as many calls as fill 50 ms."""
    started, count = time.process_time(), 0
    while not count or time.process_time() - started < 0.05:
        call(x)
        count += 1
    return (time.process_time() - started) / count


def time_network(name, folder, rounds):
    """Return each side's median at each batch size, once the sides' answers agree."""
    theirs = tf.saved_model.load(str(folder))
    signatures = {"tensorflow": theirs.signatures["serving_default"]}
    signatures |= {
        key: tl.saved_model.load(folder, engine=key).signatures["serving_default"] for key in TARGETS
    }
    sides = {key: lambda x, one=one: one(x=x)["output_0"].numpy() for key, one in signatures.items()}
    medians = {}
    for batch in (1, 16):
        x = zoo.NETWORKS[name].inputs(batch)["x"]
        given = {key: tf.constant(x) if key == "tensorflow" else tl.constant(x) for key in sides}
        answers = {key: call(given[key]) for key, call in sides.items()}
        for key in TARGETS:
            np.testing.assert_allclose(answers[key], answers["tensorflow"], 1e-3, 1e-3, err_msg=key)
        times = [
            {key: processor_seconds(call, given[key]) for key, call in sides.items()} for _ in range(rounds)
        ]
        medians[batch] = {key: statistics.median(one[key] for one in times) for key in sides}
    return medians


def compare_warm(names, root, rounds):
    ratios, met = {(engine, batch): [] for engine in TARGETS for batch in (1, 16)}, True
    for name in names:
        for batch, times in time_network(name, root / name, rounds).items():
            line = f"{name:18} batch {batch:2}  TensorFlow {times['tensorflow'] * 1000:7.1f} ms"
            for engine in TARGETS:
                ratios[engine, batch].append(times[engine] / times["tensorflow"])
                line += f"  {engine} {ratios[engine, batch][-1]:.2f}"
            print(line, flush=True)
    for (engine, batch), found in ratios.items():
        mean, worst = statistics.geometric_mean(found), max(found)
        good = mean <= TARGETS[engine][0] and worst <= TARGETS[engine][1]
        verdict = f"targets {TARGETS[engine][0]} and {TARGETS[engine][1]}: {'met' if good else 'MISSED'}"
        print(f"{engine}, batch {batch}: geometric mean {mean:.2f}, worst {worst:.2f} ({verdict})")
        met &= good
    return met


def compare_start(names, root, rounds, baseline):
    """From start to the first answer at batch 1. Peak memory is read from /proc, so this needs Linux."""

    def start(source, name):
        command = [sys.executable, "-c", START, root / name, root / f"{name}.npy"]
        printed = subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(source)})
        return list(map(float, printed.split()))

    worst = 0.0
    for name in names:
        np.save(root / f"{name}.npy", zoo.NETWORKS[name].inputs(1)["x"])
        runs = [
            [start(source, name) for source in (RUNTIME / "src", baseline)] for _ in range(2 * rounds + 1)
        ]
        now, before = np.array(runs[1:]).swapaxes(0, 1)
        (seconds, memory), (slower, larger) = np.median(now, 0), np.median(now / before, 0)
        print(
            f"{name:18} start {seconds:.2f} s, ratio {slower:.2f}; peak {memory:.0f} MiB, ratio {larger:.2f}"
        )
        worst = max(worst, slower, larger)
    print(f"worst ratio {worst:.2f} (target {START_TARGET}: {'met' if worst <= START_TARGET else 'MISSED'})")
    return worst <= START_TARGET


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("networks", nargs="*", default=list(zoo.NETWORKS))
    parser.add_argument("--zoo", type=Path, help="keep the models in this folder between runs")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--baseline", type=Path, metavar="SRC")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        root = options.zoo or Path(temporary)
        for name in options.networks:
            if not (root / name).exists():
                zoo.NETWORKS[name].write(str(root / name))
        met = compare_warm(options.networks, root, options.rounds)
        if options.baseline:
            met &= compare_start(options.networks, root, options.rounds, options.baseline)
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())
