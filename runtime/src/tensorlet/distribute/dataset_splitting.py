"""Splits a pipeline so that any worker can cheaply produce any range of its elements.

A worker runs the whole pipeline lazily: a map wraps each element's thunk in another, and stages that only
count or reorder pass thunks along. It then evaluates those at the requested positions.
"""

from __future__ import annotations

import copy
import io
import pickle
import zlib
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from tensorlet import nest
from tensorlet.datasets.batching import Batch
from tensorlet.datasets.pipeline import Elements, Pipeline, Stage
from tensorlet.datasets.sources import Range, Single, Slices, Zip
from tensorlet.datasets.threaded import Prefetch
from tensorlet.datasets.transforms import Filter, Map, Repeat, Shuffle, Window

# What a thunk returns for an element that a filter removed.
DROPPED = object()

Thunk = Callable[[], Any]
_ELEMENTWISE = (Map, Filter, Prefetch)
_POSITIONAL = (Window, Repeat, Shuffle)
_KNOWN = (*_ELEMENTWISE, *_POSITIONAL, Batch)


def split(dataset: Pipeline) -> tuple[Pipeline, list[Stage]]:
    """Return the part for the workers, and the stages that are left to the consumer.

    Past a filter, nobody knows an element's position without all those before it. So the workers' part ends
    there, unless that leaves a map to the consumer and every worker can afford to run the filter in full.
    """
    stages: list[Stage] = []
    source = dataset
    while isinstance(source, _KNOWN):
        stages.insert(0, source)
        source = source._source
    for index, stage in enumerate(stages):
        if isinstance(stage, Filter):
            later = (i for i in range(index, len(stages)) if not isinstance(stages[i], _ELEMENTWISE))
            end = next(later, len(stages))
            if _has_map(stage) or not any(isinstance(rest, Map) for rest in stages[end:]):
                return stages[end - 1], [_reading(rest, Pipeline()) for rest in stages[end:]]
    return dataset, []


def rejoin(source: Pipeline, stages: Sequence[Stage]) -> Pipeline:
    for stage in stages:
        source = _reading(stage, source)
    return source


def _reading(stage: Stage, source: Pipeline) -> Any:
    duplicate = copy.copy(stage)
    duplicate._source = source
    return duplicate


def _parts(dataset: Pipeline) -> list[Pipeline]:
    """Return every dataset in a pipeline, once each."""
    found, waiting = {}, [dataset]
    while waiting:
        part = waiting.pop()
        if id(part) not in found:
            found[id(part)] = part
            waiting += [part._source] if isinstance(part, Stage) else []
            waiting += nest.flatten(part._datasets) if isinstance(part, Zip) else []
    return list(found.values())


def _has_map(dataset: Pipeline) -> bool:
    return any(isinstance(part, Map) for part in _parts(dataset))


def reshuffled(dataset: Pipeline, epoch: int) -> Pipeline:
    """Advance the shuffles of a pipeline's copy to an epoch. Epoch 0 keeps the original order."""
    for part in _parts(dataset):
        if isinstance(part, Shuffle) and part._reshuffle:
            part._passes += epoch << 32
    return dataset


class _Each(Stage):
    def __init__(self, source: Pipeline, function: Callable[[Any], Any]) -> None:
        super().__init__(source)
        self._function = function

    def _elements(self) -> Elements:
        with self._source._stream() as elements:
            yield from map(self._function, elements)


class LazyElements:
    """A pipeline that yields a thunk for each element. `checksum` covers its generators' output."""

    def __init__(self, pipeline: Pipeline) -> None:
        self.checksum = 0
        self._made: dict[tuple[int, bool], Pipeline] = {}
        self.dataset = self._of(pipeline, may_drop=True)

    def _of(self, part: Pipeline, may_drop: bool = False) -> Pipeline:
        # A shuffle that is read in two places counts its passes across both, so it gets one copy.
        key = (id(part), may_drop and isinstance(part, _ELEMENTWISE))
        if key not in self._made:
            self._made[key] = self._make(part, may_drop)
        return self._made[key]

    def _make(self, part: Pipeline, may_drop: bool) -> Pipeline:
        if isinstance(part, Prefetch):
            return self._of(part._source, may_drop)
        if isinstance(part, Map):
            return _Each(self._of(part._source, may_drop), _deferred(partial(_then, part._apply)))
        if isinstance(part, Filter) and may_drop:
            return _Each(self._of(part._source, may_drop), _deferred(partial(_then, partial(_kept, part))))
        if isinstance(part, _POSITIONAL):
            return _reading(part, self._of(part._source))  # type: ignore[no-any-return]
        if isinstance(part, Batch):
            duplicate = _reading(part, self._of(part._source))
            duplicate._join = _deferred(lambda run: part._join([thunk() for thunk in run]))
            return duplicate  # type: ignore[no-any-return]
        if isinstance(part, Zip):
            zipped = Zip(nest.map_structure(self._of, part._datasets))
            return _Each(zipped, _deferred(partial(nest.map_structure, lambda thunk: thunk())))
        ready = _deferred(lambda element: element)
        certain = isinstance(part, Range | Single | Slices)
        return _Each(part if certain else _Each(part, self._noted), ready)

    def _noted(self, element: Any) -> Any:
        content = io.BytesIO()
        pickler = pickle.Pickler(content, 4)
        pickler.fast = True  # Equal values give equal bytes, whichever of them are one object.
        pickler.dump(nest.flatten(element))
        self.checksum = zlib.crc32(content.getbuffer(), self.checksum)
        return element


def _deferred(function: Callable[[Any], Any]) -> Callable[[Any], Thunk]:
    return lambda argument: partial(function, argument)


def _then(function: Callable[[Any], Any], thunk: Thunk) -> Any:
    element = thunk()
    return element if element is DROPPED else function(element)


def _kept(stage: Filter, element: Any) -> Any:
    return next(Filter(Single(element), stage._predicate)._elements(), DROPPED)
