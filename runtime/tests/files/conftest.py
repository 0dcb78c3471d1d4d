"""A loopback HTTP server, and builders of files that tensorlet's own writers would not make."""

import http.server
import re
import threading
import types
from pathlib import Path

import numpy as np
import pytest

import tensorlet as tl
from tensorlet.formats import protos
from tensorlet.saved_model.graph_writer import Writer


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        site = self.server.site
        file = Path(site.root, self.path.split("?")[0].lstrip("/"))
        found = file.is_dir() or (file.is_file() and not self.path.endswith("/"))
        if site.status or not found:
            self.send_error(site.status or site.absent)
            return
        data = b"<p>A list of files" if file.is_dir() else file.read_bytes()
        asked = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", "")) if site.ranges else None
        body = data[int(asked[1]) : int(asked[2]) + 1] if asked else data
        self.send_response(206 if asked else 200)
        self.send_header("Content-Length", str(len(body)))
        if site.etags:
            self.send_header("ETag", f'"{hash(data)}"')
        self.end_headers()
        if self.command == "GET":
            site.sent.append((file.name, len(body)))
            self.wfile.write(body[: len(body) // 2] if site.drops else body)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def site(tmp_path):
    """Serves `tmp_path` at `url`, and notes each body's file and size in `sent`."""
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.site = types.SimpleNamespace(
            root=tmp_path,
            url=f"http://127.0.0.1:{server.server_port}",
            sent=[],
            status=0,
            absent=404,
            ranges=True,
            etags=True,
            drops=False,
        )
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server.site
        server.shutdown()


@pytest.fixture
def graph_model(tmp_path):
    """Writes a model from `x` to `y`, of nodes given as `(name, op, inputs[, attributes])`."""

    def node(name, op, inputs=(), attrs=None):
        attr = {key: protos.new("Attr", **value) for key, value in (attrs or {}).items()}
        return protos.new("Node", name=name, op=op, input=inputs, attr=attr)

    def signature(output):
        x, y = (protos.new("TensorInfo", name=name, dtype=1) for name in ("x:0", output))
        return protos.new("Signature", inputs={"x": x}, outputs={"y": y})

    def write(*nodes, functions=()):
        graph = {
            "meta_info_def": {"tags": ["serve"]},
            "graph_def": {
                "node": [node(*one) for one in [("x", "Placeholder"), *nodes]],
                "library": {"function": functions},
            },
            "saver_def": {"restore_op_name": next((one[0] for one in nodes if one[0] == "restore"), "")},
            "signature_def": {"serving_default": signature("y:0"), "echo": signature("x:0")},
        }
        (tmp_path / "saved_model.pb").write_bytes(
            protos.new("SavedModel", meta_graphs=[graph]).SerializeToString()
        )
        return tmp_path

    return write


class FrozenGraph:
    """Builds a GraphDef. `graph.Relu(x)` adds a node, whose inputs are the names of nodes or constants."""

    def __init__(self, path):
        self.path, self.proto = path, protos.new("Graph", versions={"producer": 1645})
        self._writer = Writer(self.proto, set())

    def input(self, name, shape, dtype=tl.float32):
        return self._writer.add("Placeholder", [], name, dtype=dtype, shape=tl.TensorShape(shape))

    def __getattr__(self, op):
        def add(*inputs, name="", **attrs):
            edges = [
                x if isinstance(x, str) else self._writer.constant(np.asarray(tl.constant(x)))[0]
                for x in inputs
            ]
            return self._writer.add(op, edges, name, **attrs)

        return add

    def write(self):
        self.path.write_bytes(self.proto.SerializeToString())
        return self.path

    def load(self, **options):
        return tl.saved_model.load(self.write(), **options).signatures["serving_default"]


@pytest.fixture
def graph(tmp_path):
    return FrozenGraph(tmp_path / "frozen.pb")
