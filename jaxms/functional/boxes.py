"""Bounding boxes, as rows (x0, y0, x1, y1) of pixel coordinates. Both corners are inclusive."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxms import validation
from jaxms.functional._operation import Operand, operation
from jaxms.functional._promotion import to_accumulation_dtype
from jaxms.functional.sorting import sort

__all__ = [
    "bounding_box_decode", "bounding_box_encode", "check_valid", "iou", "nms_with_mask",
    "pairwise_iou", "rotated_iou", "suppress_by_class", "suppress_by_overlaps",
]  # fmt: skip


def _check_boxes(column_count: int = 4, **arrays: Array) -> None:
    validation.check_float_dtype(**arrays)
    validation.check_rank(2, **arrays)
    for name, x in arrays.items():
        validation.check_shape((len(x), column_count), **{name: x})


def _compute_overlaps(a: Array, b: Array, margin: int, over_area_of_b: bool = False) -> Array:
    """Return the intersection over the union, or over the area of `b`, as [len(b), len(a)]."""
    a, b = to_accumulation_dtype(a)[None], to_accumulation_dtype(b)[:, None]
    side_lengths = (
        jnp.minimum(a[..., 2:4], b[..., 2:4]) - jnp.maximum(a[..., :2], b[..., :2]) + margin
    )
    intersection = jnp.maximum(side_lengths, 0).prod(-1)
    area_a, area_b = ((box[..., 2:4] - box[..., :2] + margin).prod(-1) for box in (a, b))
    return intersection / ((area_b if over_area_of_b else area_a + area_b - intersection) + 1e-10)


@operation("IOU")
def iou(anchor_boxes: Array, gt_boxes: Array, mode: str = "iou") -> Array:
    """Compute the overlap of each ground-truth box with each anchor box.

    Args:
        anchor_boxes: [N, 4]. A box is x1 − x0 + 1 pixels wide.
        gt_boxes: The ground-truth boxes, [M, 4].
        mode: "iou" divides the intersection by the union, "iof" by the ground-truth box's area.

    Returns:
        The ratios, [M, N].

    Example:
        >>> F.iou(jnp.array([[0.0, 0.0, 1.0, 1.0]]), jnp.array([[1.0, 0.0, 2.0, 1.0]]))  # 2/6
        Array([[0.3333]], dtype=float32)
    """
    _check_boxes(anchor_boxes=anchor_boxes, gt_boxes=gt_boxes)
    validation.check_one_of(("iou", "iof"), mode=mode)
    return _compute_overlaps(anchor_boxes, gt_boxes, 1, mode == "iof").astype(anchor_boxes.dtype)


def _select_greedily(is_overlapping: Array, is_candidate: Array) -> Array:
    """Select each candidate in turn unless it overlaps an earlier one that was selected."""
    is_suppressed_by = jnp.triu(is_overlapping, 1)

    def suppress_overlaps(mask: Array, index: Array) -> tuple[Array, None]:
        return mask & ~(mask[index] & is_suppressed_by[index]), None

    indices = jnp.arange(len(is_candidate), dtype=jnp.int32)
    return lax.scan(suppress_overlaps, is_candidate, indices)[0] if len(indices) else is_candidate


@operation("NMSWithMask")
def nms_with_mask(bboxes: Array, iou_threshold: float = 0.5) -> tuple[Array, Array, Array]:
    """Apply greedy non-maximum suppression, with results of static shape.

    Args:
        bboxes: Rows (x0, y0, x1, y1, score), [N, 5]. Here a box is x1 − x0 wide, as in MindSpore.
        iou_threshold: A box is suppressed if its intersection over union with a selected box of a
            higher score exceeds this.

    Returns:
        (boxes, indices, mask): the boxes by descending score, [N, 5]; the int32 indices 0 to
        N − 1; and whether each sorted box is selected, [N].

    Example:
        >>> bboxes = jnp.array([[0, 0, 4, 3, 0.8], [0, 0, 4, 4, 0.9], [5, 5, 6, 6, 0.7]])
        >>> boxes, _, mask = F.nms_with_mask(bboxes)
        >>> boxes[:, 4], mask
        (Array([0.9, 0.8, 0.7], dtype=float32), Array([ True, False,  True], dtype=bool))
    """
    _check_boxes(5, bboxes=bboxes)
    sorted_boxes = bboxes[sort(bboxes[:, 4], 0, True)[1]]
    indices = jnp.arange(len(bboxes), dtype=jnp.int32)
    is_overlapping = _compute_overlaps(sorted_boxes, sorted_boxes, 0) > iou_threshold
    return sorted_boxes, indices, _select_greedily(is_overlapping, jnp.ones(len(bboxes), bool))


def _get_centers_and_sizes(boxes: Array) -> tuple[Array, Array]:
    boxes = to_accumulation_dtype(boxes)
    return (boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2] + 1


@operation("BoundingBoxEncode")
def bounding_box_encode(
    anchor_box: Array,
    groundtruth_box: Array,
    means: Sequence[float] = (0.0, 0.0, 0.0, 0.0),
    stds: Sequence[float] = (1.0, 1.0, 1.0, 1.0),
) -> Array:
    """Encode boxes as regression targets relative to anchors (Girshick et al., 2014).

    The deltas are (centre − anchor centre)/anchor size and log(size/anchor size), for x and y.

    Args:
        anchor_box: [N, 4].
        groundtruth_box: [N, 4].
        means: Subtracted from the deltas (dx, dy, dw, dh).
        stds: The divisors of the centred deltas.

    Returns:
        The standardised deltas, [N, 4].

    Example:
        >>> F.bounding_box_encode(jnp.array([[0.0, 0, 3, 3]]), jnp.array([[0.0, 1, 7, 4]]))
        Array([[0.5   , 0.25  , 0.6931, 0.    ]], dtype=float32)
    """
    _check_boxes(anchor_box=anchor_box, groundtruth_box=groundtruth_box)
    center, size = _get_centers_and_sizes(anchor_box)
    target_center, target_size = _get_centers_and_sizes(groundtruth_box)
    deltas = jnp.concatenate([(target_center - center) / size, jnp.log(target_size / size)], 1)
    return ((deltas - np.array(means, np.float32)) / np.array(stds, np.float32)).astype(
        anchor_box.dtype
    )


@operation("BoundingBoxDecode")
def bounding_box_decode(
    anchor_box: Array,
    deltas: Array,
    max_shape: Sequence[int],
    means: Sequence[float] = (0.0, 0.0, 0.0, 0.0),
    stds: Sequence[float] = (1.0, 1.0, 1.0, 1.0),
    wh_ratio_clip: float = 0.016,
) -> Array:
    """Invert `bounding_box_encode`, and clip the boxes to the image.

    Args:
        anchor_box: [N, 4].
        deltas: The standardised deltas (dx, dy, dw, dh), [N, 4].
        max_shape: The upper bounds (height, width) of the coordinates.
        means: The means that were subtracted from the deltas.
        stds: The divisors that were applied to the deltas.
        wh_ratio_clip: dw and dh are clipped to ±|log wh_ratio_clip|.

    Returns:
        The boxes, [N, 4].

    Example:
        >>> anchors, deltas = jnp.array([[0.0, 0, 3, 3]]), jnp.array([[0.5, 0.25, 0, 0]])
        >>> F.bounding_box_decode(anchors, deltas, max_shape=(10, 10))
        Array([[2., 1., 5., 4.]], dtype=float32)
    """
    _check_boxes(anchor_box=anchor_box, deltas=deltas)
    center, size = _get_centers_and_sizes(anchor_box)
    max_log_ratio = abs(float(np.log(wh_ratio_clip)))
    deltas = deltas * np.array(stds, np.float32) + np.array(means, np.float32)
    center = center + size * deltas[:, :2]
    half_size = (size * jnp.exp(deltas[:, 2:].clip(-max_log_ratio, max_log_ratio)) - 1) / 2
    corners = jnp.concatenate([center - half_size, center + half_size], 1)
    return corners.clip(0, np.tile(np.array(max_shape[::-1], np.float32), 2)).astype(
        anchor_box.dtype
    )


@operation("CheckValid")
def check_valid(bboxes: Array, img_metas: Array) -> Array:
    """Test whether each box lies inside a scaled image.

    Args:
        bboxes: [N, 4].
        img_metas: (height, width, scale), [3].

    Returns:
        A boolean array, [N].

    Example:
        >>> F.check_valid(jnp.array([[0.0, 0, 7, 3], [0, 0, 8, 3]]), jnp.array([4.0, 8, 1]))
        Array([ True, False], dtype=bool)
    """
    _check_boxes(bboxes=bboxes)
    max_coordinates = img_metas[jnp.array([1, 0])] * img_metas[2] - 1
    return ((bboxes[:, :2] >= 0) & (bboxes[:, 2:] <= max_coordinates)).all(1)


@operation("NonMaxSuppressionWithOverlaps")
def suppress_by_overlaps(
    overlaps: Array, scores: Array, overlap_threshold: Operand = 0.5, score_threshold: Operand = 0.0
) -> tuple[Array, Array]:
    """Apply greedy non-maximum suppression to the N boxes whose scores exceed `score_threshold`.

    `overlaps` is [N, N]. Returns the int32 indices of the boxes by descending score, and whether
    each of them is selected.

    Example:
        >>> F.suppress_by_overlaps(jnp.ones((2, 2)), jnp.array([0.25, 0.75]))
        (Array([1, 0], dtype=int32), Array([ True, False], dtype=bool))
    """
    validation.check_float_dtype(overlaps=overlaps, scores=scores)
    validation.check_rank(1, scores=scores)
    validation.check_shape(scores.shape * 2, overlaps=overlaps)
    order = sort(scores, 0, True)[1].astype(jnp.int32)
    is_overlapping = overlap_threshold < overlaps[order][:, order].T
    return order, _select_greedily(is_overlapping, scores[order] > score_threshold)


@operation("NonMaxSuppressionV3")
def pairwise_iou(boxes: Array) -> Array:
    """Compute the intersection over union of all pairs of boxes [N, 4], as [N, N].

    A box is two opposite corners in any order, and is as wide as their distance.

    Example:
        >>> F.pairwise_iou(jnp.array([[0.0, 0, 2, 2], [2, 1, 0, 0]])).tolist()
        [[1.0, 0.5], [0.5, 1.0]]
    """
    _check_boxes(boxes=boxes)
    corners = boxes[:, :2], boxes[:, 2:]
    boxes = jnp.concatenate([jnp.minimum(*corners), jnp.maximum(*corners)], 1)
    return _compute_overlaps(boxes, boxes, 0)


@operation("CombinedNonMaxSuppression")
def suppress_by_class(
    boxes: Array,
    scores: Array,
    class_limit: int,
    detection_count: int,
    iou_threshold: Operand = 0.5,
    score_threshold: Operand = 0.0,
) -> tuple[Array, Array, Array, Array]:
    """Apply non-maximum suppression to each class, and keep the best detections of each image.

    Args:
        boxes: Pairs of opposite corners, [batch, N, classes, 4], or [batch, N, 1, 4] if shared.
        scores: [batch, N, classes].
        class_limit: The maximum number of detections of one class.
        detection_count: The number of detections, to which the results are padded with zeros.
        iou_threshold: As in `nms_with_mask`.
        score_threshold: A detection's score exceeds this.

    Returns:
        The boxes, [batch, detection_count, 4]; their scores and their classes, as floats; and the
        int32 number of valid detections of each image.

    Example:
        >>> boxes, scores = jnp.array([[[[0.0, 0, 1, 1]]]]), jnp.array([[[0.25, 0.5]]])
        >>> [x.tolist() for x in F.suppress_by_class(boxes, scores, 1, 3)[1:]]
        [[[0.5, 0.25, 0.0]], [[1.0, 0.0, 0.0]], [2]]
    """
    validation.check_rank(3, scores=scores)
    validation.check_rank(4, boxes=boxes)
    class_count = scores.shape[2]
    validation.check_shape((*scores.shape[:2], min(boxes.shape[2], 1), 4), boxes=boxes[:, :, :1])
    boxes = jnp.broadcast_to(boxes, (*scores.shape, 4))

    def select_in_class(inputs: tuple[Array, Array]) -> Array:
        thresholds = (iou_threshold, score_threshold)
        order, is_selected = suppress_by_overlaps(pairwise_iou(inputs[0]), inputs[1], *thresholds)
        is_selected &= jnp.cumsum(is_selected) <= class_limit
        return jnp.zeros_like(is_selected).at[order].set(is_selected)

    def detect(boxes: Array, scores: Array) -> tuple[Array, Array, Array, Array]:
        is_selected = lax.map(select_in_class, (boxes.swapaxes(0, 1), scores.T)).T
        candidates = jnp.where(is_selected, scores, -jnp.inf).ravel()
        candidates = jnp.pad(candidates, (0, detection_count), constant_values=-jnp.inf)
        best_scores, indices = lax.top_k(candidates, detection_count)
        is_valid = best_scores > -jnp.inf
        return (
            jnp.where(is_valid[:, None], boxes.reshape(-1, 4)[indices], 0),
            jnp.where(is_valid, best_scores, 0),
            jnp.where(is_valid, indices % class_count, 0).astype(scores.dtype),
            is_valid.sum(dtype=jnp.int32),
        )

    return jax.vmap(detect)(boxes, scores)


def _compute_rotated_intersection(a: Array, b: Array) -> Array:
    """Return the common area of two boxes (x, y, width, height, degrees)."""

    def rotate(points: Array, degrees: Array) -> Array:
        cos, sin = jnp.cos(jnp.deg2rad(degrees)), jnp.sin(jnp.deg2rad(degrees))
        return points * cos + points[..., ::-1] * jnp.stack([-sin, sin])

    signs = jnp.array([[-1, -1], [1, -1], [1, 1], [-1, 1]], a.dtype)
    corners = rotate(signs * a[2:4] / 2, a[4] - b[4]) + rotate(a[:2] - b[:2], -b[4])
    # In the frame of b, clamping the outline of a to b gives the outline of the intersection, once
    # each edge is split where it crosses the lines of b's sides.
    edges, limits = jnp.roll(corners, -1, 0) - corners, b[2:4] / 2
    crossings = [(side - corners) / jnp.where(edges == 0, 1, edges) for side in (-limits, limits)]
    fractions = jnp.sort(jnp.pad(jnp.concatenate(crossings, 1), ((0, 0), (1, 0))).clip(0, 1))
    outline = corners[:, None] + fractions[..., None] * edges[:, None]
    x, y = outline.reshape(-1, 2).clip(-limits, limits).T
    return jnp.abs((x * jnp.roll(y, -1) - y * jnp.roll(x, -1)).sum()) / 2


@operation("RotatedIou")
def rotated_iou(boxes: Array, query_boxes: Array, mode: str = "iou") -> Array:
    """Compute the overlaps of rotated boxes (centre x, centre y, width, height, degrees).

    `boxes` is [batch, N, 5], `query_boxes` is [batch, K, 5], and the result is [batch, N, K].
    `mode` "iou" divides the intersection by the union, and "iof" by the area of the first box.

    Example:
        >>> F.rotated_iou(jnp.array([[[0.0, 0, 2, 1, 0]]]), jnp.array([[[0.0, 0, 2, 1, 90]]]))
        Array([[[0.3333]]], dtype=float32)
    """
    validation.check_one_of(("iou", "iof"), mode=mode)
    for name, x in {"boxes": boxes, "query_boxes": query_boxes}.items():
        validation.check_float_dtype(**{name: x})
        validation.check_shape((len(boxes), *x.shape[1:2], 5), **{name: x})
    a, b = to_accumulation_dtype(boxes)[:, :, None], to_accumulation_dtype(query_boxes)[:, None]
    intersection = jnp.vectorize(_compute_rotated_intersection, signature="(n),(n)->()")(a, b)
    area_a, area_b = (x[..., 2] * x[..., 3] for x in (a, b))
    divisor = area_a if mode == "iof" else area_a + area_b - intersection
    return (intersection / jnp.where(divisor == 0, 1, divisor)).astype(boxes.dtype)
