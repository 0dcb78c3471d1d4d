"""Bisects the steps between a good and a bad setup. A callback does the actual runs."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import Enum

from noxrig.why.model import Kind, Step

# Runs that bisection leaves over, of this many, repeat the proof, so that luck is not taken for one.
BUDGET = 8
SIGHTINGS = 3
# The most steps that fit the budget beside a first run and the two of the proof.
_FITTING = 2 ** (BUDGET - 3)

Applied = frozenset[Step]
# A set-up, with the tests to run in it or none for all.
Trial = tuple[Applied, tuple[str, ...]]


@dataclass(frozen=True)
class Outcome:
    # What tells this failure from another. A pass has none.
    signatures: frozenset[str] = frozenset()
    # The tests that failed, where they can be run alone.
    tests: tuple[str, ...] = ()
    summary: str = ""
    log: str | None = None


class Verdict(str, Enum):
    PROVEN = "proven"
    PASSES = "passes"
    FLAKY = "flaky"
    SAME = "nothing-differs"
    OUTSIDE = "good-fails"
    NO_PASS = "no-pass"


@dataclass(frozen=True)
class Fault:
    """The smallest set of steps that causes a failure. Undoing the first is enough to pass."""

    steps: tuple[Step, ...]
    outcome: Outcome


@dataclass(frozen=True)
class Conclusion:
    verdict: Verdict
    faults: tuple[Fault, ...] = ()
    # The failure that the verdict is about, where there is no fault.
    outcome: Outcome | None = None
    # Steps that change how the cell fails, but were tried only on top of a fault.
    suspects: tuple[Step, ...] = ()


class _Ended(Exception):
    def __init__(self, verdict: Verdict, outcome: Outcome | None) -> None:
        self.conclusion = Conclusion(verdict, outcome=outcome)


class _NarrowingFailed(Exception):
    """Running only the failing tests does not tell the good setup from the bad one."""


class Search:
    def __init__(self, steps: Sequence[Step], run: Callable[[Applied, Sequence[str]], Outcome]) -> None:
        """Each step follows those that it needs. `run` is given the tests to run, or none for all."""
        self._steps, self._run = steps, run
        self._seen: dict[Trial, list[Outcome]] = {}
        self._history: list[Outcome] = []
        self._narrow = True

    def conclude(self, recorded: Outcome | None = None) -> Conclusion:
        """Runs the search. `recorded` is how the present setup failed before, if it did."""
        try:
            faults = self._faults(recorded)
        except _Ended as ended:
            return ended.conclusion
        firsts = [fault.steps[0] for fault in faults]
        suspects = tuple(step for step in firsts if not self._with_needs(step.needs).isdisjoint(firsts))
        proven = tuple(fault for fault in faults if fault.steps[0] not in suspects)
        return Conclusion(Verdict.PROVEN, proven, suspects=suspects)

    def _faults(self, recorded: Outcome | None) -> tuple[Fault, ...]:
        left = frozenset(self._steps)
        if recorded and len(left) > _FITTING:
            self._seen[left, ()] = [recorded]
        failure = self._outcome(left)
        if not failure.signatures:
            raise _Ended(Verdict.FLAKY if recorded else Verdict.PASSES, recorded)
        proofs: list[Trial] = []
        faults = []
        while failure.signatures:
            if not left:
                self._give_up()
            try:
                fault, proof = self._isolate(left, failure)
            except _NarrowingFailed:
                self._narrow = False
                self._again(left)
                continue
            faults.append(fault)
            proofs.append((proof, self._tests(failure)))
            left = self._without(left, fault.steps[0])
            last, failure = failure, self._outcome(left)
        capped = all(change.kind is Kind.PACKAGE for change in faults[0].steps[0].changes)
        self._repeat([(left, self._tests(last)), *proofs], capped)
        return tuple(faults)

    def _isolate(self, left: Applied, failure: Outcome) -> tuple[Fault, Applied]:
        """Bisects for the step that brings the failure, and repeats until the steps found fail alone."""
        tests, found = self._tests(failure), list[Step]()
        pool, base = [step for step in self._steps if step in left], Applied()

        def shows(applied: Applied) -> bool:
            return not failure.signatures.isdisjoint(self._outcome(applied, tests).signatures)

        while not found or not shows(base):
            if found:  # a step that is not enough alone is rare, so chance is ruled out first
                whole = base.union(pool)
                if (whole, tests) in self._seen:
                    self._again(whole, tests)
                if not pool or not shows(whole):
                    raise _NarrowingFailed if tests else _Ended(Verdict.FLAKY, failure)
            count = _fewest(base, pool, shows)
            while not found and (mended := self._later_fix(pool, count, tests)):
                count = mended + _fewest(frozenset(pool[:mended]), pool[mended:], shows)
            if not found and count == 1 and shows(base):
                self._give_up(tests)
            found.append(pool[count - 1])
            # A test that fails every other time cannot give the same outcome twice in a row.
            if len(found) == 1 and self._history and not self._history[-1].signatures:
                self._outcome(self._without(left, found[0]))
            base = self._with_needs(found)
            pool = [step for step in pool[:count] if step not in base]
        return Fault(self._blamed(found, tests), self._outcome(base, tests)), base

    def _later_fix(self, pool: Sequence[Step], count: int, tests: tuple[str, ...]) -> int:
        """Returns the position of a later edit that fixes this step's files, or 0 if there is none."""
        paths = pool[count - 1].patch.files.keys()
        ends = (end for end in range(count + 1, len(pool)) if not paths.isdisjoint(pool[end - 1].patch.files))
        end = next(ends, 0)
        return end if end and not self._outcome(frozenset(pool[:end]), tests).signatures else 0

    def _blamed(self, found: Sequence[Step], tests: tuple[str, ...]) -> tuple[Step, ...]:
        """Drops the steps that only let the others run far enough to reach the fault."""
        if len(found) == 1:
            return tuple(found)
        others = {step: self._with_needs(set(found) - {step}) for step in found}
        return tuple(step for step in found if not self._outcome(others[step], tests).signatures) or tuple(
            found
        )

    def _give_up(self, tests: tuple[str, ...] = ()) -> None:
        """Ends the search without a culprit, because the good setup failed too."""
        if tests:
            raise _NarrowingFailed
        while len(seen := self._seen[Applied(), ()]) < SIGHTINGS:
            self._again(Applied())
        raise _Ended(Verdict.OUTSIDE if self._steps else Verdict.SAME, seen[0])

    def _repeat(self, proofs: Sequence[Trial], capped: bool) -> None:
        """Reruns the passing and failing setups that prove a fault, to rule out flakiness."""
        least = 2 if len(self._history) > BUDGET else 1

        def sightings(proof: Trial) -> int:
            return sum(len(self._seen.get(key, ())) for key in {proof, (proof[0], ())})

        while True:
            beat = _periodic_guess([bool(outcome.signatures) for outcome in self._history])
            spare = len(self._history) < BUDGET
            if beat is not None and (spare or not capped or least > 1):
                self._again(*proofs[0 if beat else 1])  # the one that the rhythm would get wrong
            elif sightings(proof := min(proofs, key=sightings)) < (SIGHTINGS if spare else least):
                self._again(*proof)
            else:
                return

    def _tests(self, failure: Outcome) -> tuple[str, ...]:
        return failure.tests if self._narrow else ()

    def _outcome(self, applied: Applied, tests: tuple[str, ...] = ()) -> Outcome:
        whole = self._seen.get((applied, ()), [])
        known = self._seen.get((applied, tests)) or [outcome for outcome in whole if not outcome.signatures]
        return known[0] if known else self._again(applied, tests)

    def _again(self, applied: Applied, tests: tuple[str, ...] = ()) -> Outcome:
        outcome = self._run(applied, tests)
        self._history.append(outcome)
        seen = self._seen.setdefault((applied, tests), [])
        seen.append(outcome)
        # Tests that have passed among all, and fail alone, may do so by chance as well.
        passed_whole = any(not other.signatures for other in self._seen.get((applied, ()), ()))
        failures = [other for other in seen if other.signatures]
        if failures and (len(failures) < len(seen) or passed_whole):
            raise _Ended(Verdict.FLAKY, failures[0])
        return outcome

    def _with_needs(self, steps: Iterable[Step]) -> Applied:
        found = set(steps)
        for step in reversed(self._steps):
            if step in found:
                found.update(step.needs)
        return frozenset(found)

    def _without(self, applied: Applied, step: Step) -> Applied:
        gone = {step}
        for other in self._steps:
            if not gone.isdisjoint(other.needs):
                gone.add(other)
        return applied - gone


def _periodic_guess(failed: Sequence[bool]) -> bool | None:
    """Predicts the next result if the runs so far only repeat with a period of up to four."""
    periods = (period for period in (2, 3, 4) if period < len(failed) and failed[period:] == failed[:-period])
    return next((failed[-period] for period in periods), None)


def _fewest(base: Applied, pool: Sequence[Step], shows: Callable[[Applied], bool]) -> int:
    """Bisects for the shortest prefix of the pool that fails. The whole pool is known to fail."""
    low, high = 0, len(pool)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if shows(base.union(pool[:middle])) else (middle, high)
    return high
