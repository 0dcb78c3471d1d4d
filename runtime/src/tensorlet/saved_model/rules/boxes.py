"""The ops of object detectors: non-maximum suppression, and cropping to boxes."""

from __future__ import annotations

import heapq
from collections.abc import Callable
from typing import Any

import numpy as np

from tensorlet.saved_model.rules.registry import check_indices, kernel

# Gives the overlaps of some boxes with some others, by their indices.
Overlap = Callable[[Any, Any], Any]
_LOWEST = np.finfo("f4").min


def _intersection_over_union(boxes: Any) -> Overlap:
    """A box is any two opposite corners. One with no area overlaps nothing."""
    low, high = np.minimum(boxes[:, :2], boxes[:, 2:]), np.maximum(boxes[:, :2], boxes[:, 2:])
    (top, left), (bottom, right), area = low.T.copy(), high.T.copy(), (high - low).prod(1)

    def overlap(i: Any, j: Any) -> Any:
        height = np.minimum(bottom[i], bottom[j]) - np.maximum(top[i], top[j])
        width = np.minimum(right[i], right[j]) - np.maximum(left[i], left[j])
        shared = np.maximum(height, 0) * np.maximum(width, 0)
        return np.where((area[i] <= 0) | (area[j] <= 0), 0, shared / (area[i] + area[j] - shared))

    return overlap


def _suppress(scores: Any, overlap: Overlap, limit: int, threshold: Any, least: Any) -> Any:
    """Take the best box, drop those that overlap it by more than the threshold, and repeat."""
    remaining = np.flatnonzero(scores > least)
    remaining = remaining[np.argsort(-scores[remaining], kind="stable")]
    kept: list[int] = []
    while len(remaining) and len(kept) < limit:
        kept.append(remaining[0])
        remaining = remaining[1:][~(overlap(remaining[1:], remaining[0]) > threshold)]
    return np.array(kept, "i4")


def _suppress_softly(scores: Any, overlap: Overlap, limit: int, sigma: Any, least: Any) -> list[Any]:
    """Soft-NMS (Bodla and others, 2017): an overlap lowers a score. Each is updated when it comes first."""
    queue = [(-scores[i], i, 0) for i in np.flatnonzero(scores > least).tolist()]
    heapq.heapify(queue)
    kept: list[int] = []
    kept_scores = []
    while queue and len(kept) < limit:
        negated, index, seen = heapq.heappop(queue)
        shares = overlap(index, np.array(kept[seen:][::-1], int))
        score = np.multiply.reduce(np.exp(-0.5 / sigma * shares * shares), initial=-negated)
        if score == -negated:
            kept.append(index)
            kept_scores.append(score)
        elif score > least:
            heapq.heappush(queue, (-score, index, len(kept)))
    return [np.array(kept, "i4"), np.array(kept_scores, scores.dtype)]


def _check(boxes: Any, scores: Any, width: int, *scalars: Any) -> None:
    if scores.ndim != 1 or boxes.shape != (len(scores), width):
        raise ValueError(f"boxes of shape {list(boxes.shape)} do not fit scores of {list(scores.shape)}")
    if any(map(np.ndim, scalars)) or scalars[0] < 0:
        raise ValueError("the thresholds must be scalars, and the output size a scalar of 0 or more")


def _check_threshold(threshold: Any) -> None:
    if not 0 <= threshold <= 1:
        raise ValueError(f"iou_threshold must be in [0, 1], not {threshold}")


@kernel("NonMaxSuppressionV5", "selected_indices selected_scores valid_outputs")
def _with_scores(
    boxes: Any,
    scores: Any,
    limit: Any,
    threshold: Any,
    least: Any,
    sigma: Any,
    *,
    pad_to_max_output_size: bool = False,
) -> list[Any]:
    _check(boxes, scores, 4, limit, threshold, least, sigma)
    _check_threshold(threshold)
    if not sigma >= 0:
        raise ValueError(f"soft_nms_sigma must be 0 or more, not {sigma}")
    overlap = _intersection_over_union(boxes)
    if sigma:
        results = _suppress_softly(scores, overlap, limit, sigma, least)
    else:
        kept = _suppress(scores, overlap, limit, threshold, least)
        results = [kept, scores[kept]]
    count = len(results[0])
    return [
        *(np.pad(y, (0, limit - count)) if pad_to_max_output_size else y for y in results),
        np.int32(count),
    ]


@kernel("NonMaxSuppressionV4", "selected_indices valid_outputs")
def _with_count(*inputs: Any, pad_to_max_output_size: bool = False) -> list[Any]:
    boxes, scores, limit, threshold, least = inputs
    padded = pad_to_max_output_size
    return _with_scores(boxes, scores, limit, threshold, least, 0, pad_to_max_output_size=padded)[::2]


@kernel("NonMaxSuppressionV2 NonMaxSuppressionV3")
def _indices(boxes: Any, scores: Any, limit: Any, threshold: Any, least: Any = _LOWEST) -> Any:
    return _with_count(boxes, scores, limit, threshold, least)[0]


kernel("NonMaxSuppression")(
    lambda boxes, scores, limit, *, iou_threshold=0.5: _indices(
        boxes, scores, limit, np.float32(iou_threshold)
    )
)


@kernel("NonMaxSuppressionWithOverlaps")
def _with_overlaps(overlaps: Any, scores: Any, limit: Any, threshold: Any, least: Any) -> Any:
    _check(overlaps, scores, scores.size, limit, threshold, least)
    return _suppress(scores, lambda i, j: overlaps[i, j], limit, threshold, least)


@kernel("CombinedNonMaxSuppression", "nmsed_boxes nmsed_scores nmsed_classes valid_detections")
def _combined(*inputs: Any, pad_per_class: bool = False, clip_boxes: bool = True) -> list[Any]:
    """Suppress within each class of each image, and keep each image's best boxes of any class."""
    boxes, scores, per_class, total, threshold, least = inputs
    if scores.ndim != 3 or boxes.shape not in [(*scores.shape[:2], q, 4) for q in (1, scores.shape[2])]:
        raise ValueError(f"boxes of shape {list(boxes.shape)} do not fit scores of {list(scores.shape)}")
    if any(map(np.ndim, inputs[2:])) or per_class <= 0 or total <= 0:
        raise ValueError("the thresholds must be scalars, and the output sizes positive scalars")
    _check_threshold(threshold)
    images, _, classes = scores.shape
    size = min(int(total), int(per_class) * classes) if pad_per_class else int(total)
    best_boxes, (best_scores, best_classes) = (
        np.zeros((images, size, 4), "f4"),
        np.zeros((2, images, size), "f4"),
    )
    counts = np.zeros(images, "i4")
    for image in range(images if classes else 0):
        overlaps = [_intersection_over_union(one) for one in boxes[image].swapaxes(0, 1)]
        kept = [
            _suppress(
                scores[image, :, c], overlaps[c % len(overlaps)], min(per_class, size), threshold, least
            )
            for c in range(classes)
        ]
        indices, labels = np.concatenate(kept), np.repeat(np.arange(classes), list(map(len, kept)))
        order = np.argsort(-scores[image, indices, labels], kind="stable")[:size]
        indices, labels, count = indices[order], labels[order], len(order)
        best_boxes[image, :count] = boxes[image, indices, labels % len(overlaps)]
        best_scores[image, :count], best_classes[image, :count] = scores[image, indices, labels], labels
        counts[image] = count
    return [best_boxes.clip(0, 1) if clip_boxes else best_boxes, best_scores, best_classes, counts]


def _samples(start: Any, stop: Any, size: int, count: int) -> Any:
    """Return `count` pixel coordinates along one side of each box."""
    if count == 1:
        return 0.5 * (start + stop)[:, None] * (size - 1)
    step = (stop - start) * (size - 1) / (count - 1)
    return start[:, None] * (size - 1) + np.arange(count, dtype="f4") * step[:, None]


@kernel("CropAndResize", widen=False)
def _crop_and_resize(
    x: Any, boxes: Any, owners: Any, size: Any, *, method: str = "bilinear", extrapolation_value: float = 0.0
) -> Any:
    if x.ndim != 4 or boxes.size != 4 * owners.size or size.shape != (2,) or min(*size, *x.shape[1:3]) <= 0:
        raise ValueError("it takes a batch of images, a box for each index, and a positive height and width")
    if not np.isfinite(boxes).all():
        raise ValueError("the boxes must be finite")
    check_indices(owners, len(x))
    (top, left, bottom, right), (height, width) = boxes.reshape(-1, 4).T, x.shape[1:3]
    rows = _samples(top, bottom, height, int(size[0]))[:, :, None]
    columns = _samples(left, right, width, int(size[1]))[:, None, :]

    def pixels(i: Any, j: Any) -> Any:
        at = i.clip(0, height - 1).astype(int), j.clip(0, width - 1).astype(int)
        return x[owners[:, None, None], at[0], at[1]].astype("f4")

    def blend(places: Any, read: Callable[[Any], Any]) -> Any:
        low = read(np.floor(places))
        return low + (read(np.ceil(places)) - low) * (places % 1)[..., None]

    if method == "nearest":
        y = pixels(np.floor(rows + 0.5), np.floor(columns + 0.5))
    else:
        y = blend(rows, lambda i: blend(columns, lambda j: pixels(i, j)))
    inside = (rows >= 0) & (rows <= height - 1) & (columns >= 0) & (columns <= width - 1)
    return np.where(inside[..., None], y, np.float32(extrapolation_value))
