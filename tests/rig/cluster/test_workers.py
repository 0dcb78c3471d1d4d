"""Which workers get a cell, and what happens when one is lost."""

import datetime
import json
import shutil
from dataclasses import replace
from pathlib import Path

import psutil
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

import noxrig
from noxrig.cluster import placement
from noxrig.cluster.connection import is_private
from noxrig.cluster.placement import Worker
from noxrig.config import Cell, Device, Job, this_platform
from noxrig.errors import Unavailable
from noxrig.machine.python_versions import Python
from noxrig.system.version import build_id


def certificate(folder):
    """Dask's settings for TLS, with one self-signed certificate for every party."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.timezone.utc)
    name, day = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "test")]), datetime.timedelta(1)
    signed = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day).sign(
        key, hashes.SHA256()
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (folder / "tls.pem").write_bytes(signed.public_bytes(pem) + private)
    names = ["CA_FILE", *(f"{role}__CERT" for role in ("CLIENT", "SCHEDULER", "WORKER"))]
    return {f"DASK_DISTRIBUTED__COMM__TLS__{name}": str(folder / "tls.pem") for name in names}


def test_over_tls_another_version_is_refused_and_a_lost_cell_runs_again_but_fails_once(
    project, start_cluster, tmp_path, wait_until
):
    tls, starts = certificate(tmp_path), tmp_path / "starts"
    other = shutil.copytree(Path(noxrig.__file__).parent, tmp_path / "other/noxrig")
    (other / "added.py").write_text("")
    project.script(f"""
        import os, time
        starts = {json.dumps(str(starts))}
        first = not os.path.exists(starts)
        print(os.getpid(), file=open(starts, "a"), flush=True)
        time.sleep(200 * first)
        raise SystemExit(1)
    """)
    with start_cluster(tls, "--protocol", "tls") as cluster:
        project.env |= {**tls, "NOXRIG_CLUSTER": cluster.address}
        assert cluster.address.startswith("tls://")
        stale = cluster.add_worker(PYTHONPATH=str(other.parent))
        assert "no worker has this version of noxrig" in project.test(expect=3).cell["reason"]
        doomed = cluster.add_worker()
        psutil.Process(stale.pid).suspend()  # it now holds up nobody
        with project.start("test", "--json") as client:
            wait_until(lambda: starts.exists() and starts.read_text().endswith("\n"))
            doomed.kill()
            cluster.add_worker()
            out, err = client.communicate(timeout=120)
    first, _ = map(int, starts.read_text().split())
    assert (client.returncode, json.loads(out)["cells"][0]["status"]) == (1, "failed")
    assert "lost its worker" in err
    assert "no answer came from the worker" in err
    wait_until(lambda: not psutil.pid_exists(first), 30)


PLAIN = Worker("tcp://plain:1", False, build_id(), this_platform(), pythons=["3.12"])
CELL = Cell(Job("test"), Python(12))


def test_secrets_and_gpu_cells_go_only_to_workers_that_suit_them():
    private, gpu = replace(PLAIN, is_private=True), replace(PLAIN, gpu=True)
    workers, on_gpu = [PLAIN, private, gpu], replace(CELL, job=Job("test", device=Device.GPU))
    assert placement.able(workers, CELL, has_secrets=False) == workers
    assert placement.able(workers, CELL, has_secrets=True) == [private]
    assert placement.able(workers, on_gpu, has_secrets=False) == [gpu]
    with pytest.raises(Unavailable, match="no worker that otherwise suits it is reached over TLS"):
        placement.able(workers, on_gpu, has_secrets=True)


def test_a_cell_stays_on_one_platform_which_is_the_clients_if_possible():
    others = [replace(PLAIN, platform=name) for name in ("beos", "aix")]
    assert placement.able([*others, PLAIN], CELL, False) == [PLAIN]
    assert placement.able(others, CELL, False) == others[1:]


def test_only_tls_and_loopback_are_private():
    private = ["tls://10.0.0.1:1", "tcp://127.0.0.1:1", "tcp://[::1]:1", "tcp://localhost:1"]
    public = ["tcp://10.0.0.1:1", "tcp://0.0.0.0:1", "tcp://127.0.0.1.example.invalid:1", "ws://tls:1"]
    assert list(filter(is_private, private + public)) == private
