"""Which file is each job's lock. No process is started."""

import pytest

from noxrig.locks import naming
from noxrig.machine.python_versions import Python


def paths(requests, owners=None):
    found = naming.assign(requests, Python(12), lambda path: (owners or {}).get(path, ()))
    return {job: name.path.removesuffix("_lock_3_12.txt") for job, name in found.items()}


@pytest.mark.parametrize(
    ("files", "stem"),
    [([], "requirements/requirements"), (["a.txt", "r/b.in"], "r/b"), (["tox.ini", "a.txt"], "a")],
)
def test_the_first_input_file_names_the_lock(files, stem):
    assert naming.usual_stem(files) == stem


def test_jobs_that_ask_for_the_same_share_a_lock_and_others_are_named_for_the_job():
    assert paths({"a": ("r/in", 1), "b": ("r/in", 1), "c": ("r/in", 2)}) == {
        "a": "r/in",
        "b": "r/in",
        "c": "r/c",
    }


def test_a_job_keeps_its_lock_when_another_is_added_before_it():
    assert paths({"new": ("in", 2), "old": ("in", 1)}, {"in_lock_3_12.txt": ["old"]}) == {
        "new": "new",
        "old": "in",
    }


def test_a_jobs_name_does_not_take_another_inputs_lock():
    assert paths({"a": ("in", 1), "dev": ("in", 2), "c": ("dev", 3)}) == {
        "a": "in",
        "dev": "dev_job",
        "c": "dev",
    }
