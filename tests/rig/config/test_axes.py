"""How `matrix`, `exclude` and `{args}` expand."""

import textwrap

import pytest

from noxrig import config
from noxrig.config import Cell
from noxrig.errors import UsageError

MATRIX = """
python: [3.12, 3.13]
jobs:
  web:
    matrix:
      django: [4.10, "5.2"]
      driver: {old: a b, new: [c, d]}
    exclude: [{python: 3.13, django: 4.10}, {django: 5.2, driver: old}]
    with: ["django~={django}.0", "{driver}"]
    command: run {driver} --x={django} ${django} {other}
    env: {DRIVER: "{driver}"}
    image: "db:{django}-{python}"
  after: {needs: web}
"""


def jobs_of(tmp_path, text):
    return config.parse(tmp_path, textwrap.dedent(text).encode()).jobs


def test_each_combination_is_a_job_with_its_values_filled_in(tmp_path):
    jobs = jobs_of(tmp_path, MATRIX)
    cells = [Cell(job, python) for job in jobs.values() for python in job.python if job.matrix]
    assert [cell.id for cell in cells] == [
        "web-django4.10-old-3.12",
        "web-django4.10-new-3.12",
        "web-django5.2-new-3.12",
        "web-django5.2-new-3.13",
    ]
    old, new = cells[0].job, cells[1].job
    assert (
        cells[0].describe().items() >= {"job": "web", "matrix": {"django": "4.10", "driver": "old"}}.items()
    )
    assert old.commands() == [["run", "a b", "--x=4.10", "${django}", "{other}"]]
    assert (new.with_, new.env, new.image) == (
        ("django~=4.10.0", "c", "d"),
        {"DRIVER": "c d"},
        "db:4.10-{python}",
    )
    assert len(jobs["after"].needs) == 3
    assert Cell(jobs["after"], cells[0].python).describe()["needs"] == ["web"]


def test_values_that_would_name_cells_alike_are_numbered(tmp_path):
    assert list(jobs_of(tmp_path, "matrix: {v: ['<2', '>2', '']}")) == ["test-v1", "test-v2", "test-v3"]


@pytest.mark.parametrize(
    ("command", "without", "given"),
    [
        ("[a, b]", [["a"], ["b"]], [["a"], ["b", "-k", "x y"]]),
        ("['a {args:-v \"t u\"} z', b]", [["a", "-v", "t u", "z"], ["b"]], [["a", "-k", "x y", "z"], ["b"]]),
        ("sh -c 'a {args:t}'", [["sh", "-c", "a t"]], [["sh", "-c", "a -k 'x y'"]]),
        ("[a, '{args}']", [["a"]], [["a"], ["-k", "x y"]]),
    ],
)
def test_arguments_go_where_the_command_says(tmp_path, command, without, given):
    job = jobs_of(tmp_path, f"command: {command}")["test"]
    assert (job.commands(), job.commands(["-k", "x y"])) == (without, given)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("matrix: {python: [3.12]}", "cannot name an axis"),
        ("matrix: {a: []}", "has no values"),
        ("jobs: {t: {matrix: {a: [1]}, exclude: [{b: 1}]}}", "no axis `b`"),
        ("jobs: {t: {matrix: {a: [1, 2]}, exclude: [{a: 3}]}}", "no value `3`"),
        ("jobs: {t: {matrix: {a: [1]}, exclude: [{a: 1}]}}", "leaves `t` no cell"),
        ("jobs: {t-x: {}, t: {matrix: {a: [x]}}}", "names two jobs"),
        ("matrix: {a: [x]}\nrequirements: '{a}.in'", "no file `x.in`"),
        ("matrix: {" + ", ".join(f"a{n}: [1, 2]" for n in range(200)) + "}", "more than 1,000 cells"),
        ("lock: uv.lock\nwith: six", "cannot also use `six`"),
        ("cwd: absent", "no folder `absent`"),
    ],
)
def test_a_wrong_matrix_is_refused_with_its_line(tmp_path, text, said):
    with pytest.raises(UsageError, match=rf"rig\.yaml:\d: .*{said}"):
        jobs_of(tmp_path, text)
