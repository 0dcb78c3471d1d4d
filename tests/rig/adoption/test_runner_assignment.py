"""How cells are dealt to runners."""

from hypothesis import given
from hypothesis import strategies as st

from noxrig.adoption.runner_assignment import Listed, Runner, assign

LINUX, WINDOWS = Runner("linux", ["linux"]), Runner("windows", ["windows"])


def cell(job, python="3.12", gpu=False, optional=False, platforms=(), needs=(), runs_on=()):
    return Listed(f"{job}-{python}", job, python, gpu, False, optional, platforms, needs, runs_on)


def dealt(cells, declared):
    shards, unassigned = assign(cells, [LINUX, Runner("linux", ["gpu"], True, declared), WINDOWS])
    left_out = {each.cell.id: each.reason for each in unassigned}
    return {" ".join(c.id for c in shard.cells): shard.runner.labels[0] for shard in shards}, left_out


def test_each_cell_goes_to_a_runner_that_can_run_it():
    cells = [cell("a"), cell("a", "3.13"), cell("w", platforms=("windows",)), cell("g", gpu=True)]
    assert dealt(cells, False) == (
        {"a-3.12": "linux", "a-3.13": "linux", "g-3.12": "gpu", "w-3.12": "windows"},
        {},
    )


def test_an_optional_gpu_cell_and_what_needs_it_wait_for_no_runner():
    cells = [cell("a"), cell("g", gpu=True, optional=True), cell("after", needs=("g",))]
    shards, left_out = dealt(cells, False)
    assert shards == {"a-3.12": "linux"}
    assert list(left_out) == ["g-3.12", "after-3.12"]
    assert left_out["after-3.12"].startswith("it needs g, and no GPU runner")
    assert dealt(cells, True) == ({"a-3.12": "linux", "g-3.12 after-3.12": "gpu"}, {})


@given(st.data(), st.booleans())
def test_no_cell_is_lost_and_each_shard_is_whole(data, declared):
    cells = []
    for name in "abcde":
        needs = data.draw(st.sets(st.sampled_from([each.job for each in cells]), max_size=2)) if cells else ()
        platforms = data.draw(st.sampled_from([(), (), ("windows",), ("macos",)]))
        cells.append(
            cell(
                name,
                "3.12",
                data.draw(st.booleans()),
                data.draw(st.booleans()),
                platforms,
                tuple(sorted(needs)),
                () if platforms else data.draw(st.sampled_from([(), ("linux", "windows"), ("macos",)])),
            )
        )
    shards, unassigned = assign(cells, [LINUX, Runner("linux", ["gpu"], True, declared), WINDOWS])
    placed = {(c.id, platform) for s in shards for c in s.cells for platform in (s.runner.platform, None)}
    wanted = {(each.id, platform) for each in cells for platform in each.runs_on or [None]}
    assert wanted - placed == {(each.cell.id, each.platform) for each in unassigned}
    assert all(each.reason for each in unassigned)
    assert len({shard.name for shard in shards}) == len(shards)
    for shard in shards:
        assert not any(map(shard.runner.refusal, shard.cells))
        assert {name for each in shard.cells for name in each.needs} <= {each.job for each in shard.cells}
