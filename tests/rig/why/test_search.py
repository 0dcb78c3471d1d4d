"""The search alone, against functions that stand for a cell."""

import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from noxrig.why.model import Change, Kind, Setup, Step
from noxrig.why.search import Outcome, Search, Verdict

FAILED = Outcome(frozenset({"sign"}))


def steps_of(count, needs=()):
    made = []
    for number in range(count):
        own = tuple(made[other] for later, other in needs if later == number)
        made.append(Step((Change(Kind.PACKAGE, str(number), "1", "2"),), Setup(), own))
    return made


def search(steps, judge, recorded=None):
    """The verdict, the numbers of each fault's steps, and each set that was run."""
    runs = []

    def run(applied, tests):
        runs.append({steps.index(step) for step in applied})
        verdict = judge(runs[-1], tests)
        return verdict if isinstance(verdict, Outcome) else FAILED if verdict else Outcome()

    found = Search(steps, run).conclude(recorded)
    return found.verdict, [{steps.index(step) for step in fault.steps} for fault in found.faults], runs


@pytest.mark.parametrize("tests", [(), ("test_a",)])
@pytest.mark.parametrize("count", [1, 2, 3, 7, 31, 32, 33, 64])
def test_one_culprit_anywhere_takes_at_most_eight_runs(count, tests):
    failed = Outcome(FAILED.signatures, tests)
    for bad in range(count):
        verdict, faults, runs = search(steps_of(count), lambda s, _, bad=bad: bad in s and failed, failed)
        assert (verdict, faults) == (Verdict.PROVEN, [{bad}])
        assert len(runs) <= 8


@given(st.lists(st.sets(st.integers(0, 11), min_size=1, max_size=3), min_size=1, max_size=3))
def test_each_fault_is_one_that_was_planted_and_undoing_them_passes(planted):
    verdict, faults, _ = search(steps_of(12), lambda s, _: any(fault <= s for fault in planted))
    assert verdict is Verdict.PROVEN
    assert all(fault in planted for fault in faults)
    assert all(fault & {max(found) for found in faults} for fault in planted)


@given(st.sets(st.tuples(st.integers(0, 9), st.integers(0, 9)), max_size=12), st.integers(0, 9))
def test_no_step_is_tried_without_those_that_it_needs(pairs, bad):
    needs = [(later, other) for later, other in sorted(pairs) if later > other]
    _, faults, runs = search(steps_of(10, needs), lambda s, _: bad in s)
    assert faults == [{bad}]
    assert all(other in run for run in runs for later, other in needs if later in run)


@pytest.mark.parametrize("count", [0, 1, 2, 5, 8, 32])
@pytest.mark.parametrize("rhythm", ["FP", "PF", "F" + "P" * 99, "P" + "F" * 99])
def test_a_failure_that_ignores_the_changes_is_flaky(count, rhythm):
    beats = itertools.cycle(rhythm)
    verdict, faults, _ = search(steps_of(count), lambda *_: next(beats) == "F", FAILED)
    assert (verdict, faults) == (Verdict.FLAKY, [])


@pytest.mark.parametrize("tests", [(), ("test_a",)])
@pytest.mark.parametrize("rhythm", ["FP", "FPP", "FFP", "FFPP", "FPPP"])
def test_no_short_rhythm_of_failures_is_taken_for_a_culprit(rhythm, tests):
    failed = Outcome(FAILED.signatures, tests)
    for steps in [*map(steps_of, range(33)), *(history_of("a" * count) for count in range(1, 40))]:
        beats = itertools.cycle(rhythm)
        assert search(steps, lambda *_, beats=beats: next(beats) == "F" and failed)[0] is Verdict.FLAKY


def test_a_failure_that_needs_no_change_blames_none():
    assert search(steps_of(9), lambda *_: True)[:2] == (Verdict.OUTSIDE, [])
    assert search([], lambda *_: True)[:2] == (Verdict.SAME, [])
    assert search(steps_of(9), lambda *_: False)[:2] == (Verdict.PASSES, [])


def test_nothing_is_proved_where_the_good_side_fails_in_another_way():
    other = Outcome(frozenset({"other"}))
    assert search(steps_of(6), lambda s, _: 3 in s or other)[:2] == (Verdict.OUTSIDE, [])


@pytest.mark.parametrize("alone", [True, False])
@pytest.mark.parametrize("bad", range(6))
def test_tests_whose_outcome_alone_says_nothing_are_run_with_the_rest(alone, bad):
    failed = Outcome(FAILED.signatures, ("test_a",))
    verdict, faults, _ = search(steps_of(6), lambda s, tests: (alone if tests else bad in s) and failed)
    assert (verdict, faults) == (Verdict.PROVEN, [{bad}])


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_two_halves_of_a_harmless_edit_are_not_blamed_with_the_fault(order):
    half, other_half, bad = order
    broken = Outcome(frozenset({"ImportError"}))
    _, faults, _ = search(steps_of(3), lambda s, _: broken if (half in s) != (other_half in s) else bad in s)
    assert faults == [{bad}]


def history_of(paths):
    made = []
    for number, path in enumerate(paths):
        change = Change(Kind.COMMIT, str(number), None, None)
        made.append(Step((change,), Setup(files={path: str(number)}), tuple(made[-1:])))
    return made


@pytest.mark.parametrize(("broke", "mended", "bad"), list(itertools.combinations(range(7), 3)))
def test_a_commit_whose_fault_was_mended_is_not_blamed_for_a_later_one(broke, mended, bad):
    steps = history_of(["a" if number in (broke, mended) else f"b{number}" for number in range(7)])
    _, faults, runs = search(steps, lambda s, _: bad in s or (broke in s and mended not in s))
    assert faults == [{bad}]
    assert len(runs) <= 12


def test_a_commit_that_only_changes_how_it_fails_is_no_culprit():
    steps, reworded = history_of("abcde"), Outcome(frozenset({"other"}))
    outcomes = [Outcome(), Outcome(), FAILED, FAILED, reworded, reworded]
    found = Search(steps, lambda applied, _: outcomes[len(applied)]).conclude()
    assert ([fault.steps for fault in found.faults], found.suspects) == ([(steps[1],)], (steps[3],))
