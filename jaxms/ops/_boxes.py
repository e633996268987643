"""Bounding boxes, as rows of (x0, y0, x1, y1)."""

from collections.abc import Sequence

from jaxms import functional as F
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import (
    apply_operation,
)
from jaxms.ops._primitive import Primitive
from jaxms.validation import ArgumentValidator

__all__ = [
    "IOU", "BoundingBoxDecode", "BoundingBoxEncode", "CheckValid", "CombinedNonMaxSuppression",
    "NMSWithMask", "NonMaxSuppressionV3", "NonMaxSuppressionWithOverlaps", "bounding_box_decode",
    "bounding_box_encode", "check_valid", "iou", "rotated_iou",
]  # fmt: skip


def bounding_box_decode(
    anchor_box: Tensor,
    deltas: Tensor,
    max_shape: Sequence[int],
    means: Sequence[float] = (0.0, 0.0, 0.0, 0.0),
    stds: Sequence[float] = (1.0, 1.0, 1.0, 1.0),
    wh_ratio_clip: float = 0.016,
) -> Tensor:
    """Invert `bounding_box_encode`, and clip the boxes to `max_shape`."""
    return BoundingBoxDecode(max_shape, means, stds, wh_ratio_clip)(anchor_box, deltas)


def bounding_box_encode(
    anchor_box: Tensor,
    groundtruth_box: Tensor,
    means: Sequence[float] = (0.0, 0.0, 0.0, 0.0),
    stds: Sequence[float] = (1.0, 1.0, 1.0, 1.0),
) -> Tensor:
    """Return the center offsets and log-scales from anchor boxes to ground-truth boxes."""
    return BoundingBoxEncode(means, stds)(anchor_box, groundtruth_box)


def check_valid(bboxes: Tensor, img_metas: Tensor) -> Tensor:
    """Return whether each box is inside the image. `img_metas` is (height, width, ratio)."""
    return apply_operation(F.check_valid, bboxes, img_metas)


def iou(anchor_boxes: Tensor, gt_boxes: Tensor, mode: str = "iou") -> Tensor:
    """Return the intersection over union ("iou") or foreground ("iof") of all pairs of boxes."""
    return IOU(mode)(anchor_boxes, gt_boxes)


class CheckValid(Primitive):
    """Whether each box is inside the image. `img_metas` is (height, width, ratio)."""

    def __call__(self, bboxes: Tensor, img_metas: Tensor) -> Tensor:
        return apply_operation(F.check_valid, bboxes, img_metas)


class IOU(Primitive):
    """Intersection over union ("iou") or foreground ("iof"), one row for each ground-truth box."""

    def __init__(self, mode: str = "iou") -> None:
        self.mode = self._validator.check_choice("mode", mode, ("iou", "iof"))

    def __call__(self, anchor_boxes: Tensor, gt_boxes: Tensor) -> Tensor:
        return apply_operation(F.iou, anchor_boxes, gt_boxes, self.mode)


class NMSWithMask(Primitive):
    """Non-maximum suppression: (boxes by descending score, their indices, a mask of those kept)."""

    def __init__(self, iou_threshold: float = 0.5) -> None:
        self.iou_threshold = self._validator.check_number("iou_threshold", iou_threshold)

    def __call__(self, bboxes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        return apply_operation(F.nms_with_mask, bboxes, self.iou_threshold)


class BoundingBoxEncode(Primitive):
    """The center offsets and log-scales from anchor boxes to ground-truth boxes."""

    def __init__(
        self,
        means: Sequence[float] = (0.0, 0.0, 0.0, 0.0),
        stds: Sequence[float] = (1.0, 1.0, 1.0, 1.0),
    ) -> None:
        self.means, self.stds = tuple(means), tuple(stds)

    def __call__(self, anchor_box: Tensor, groundtruth_box: Tensor) -> Tensor:
        return apply_operation(
            F.bounding_box_encode, anchor_box, groundtruth_box, self.means, self.stds
        )


class BoundingBoxDecode(Primitive):
    """The inverse of BoundingBoxEncode, with the boxes clipped to `max_shape`."""

    def __init__(
        self,
        max_shape: Sequence[int],
        means: Sequence[float] = (0.0, 0.0, 0.0, 0.0),
        stds: Sequence[float] = (1.0, 1.0, 1.0, 1.0),
        wh_ratio_clip: float = 0.016,
    ) -> None:
        self.max_shape = self._validator.normalize_pair("max_shape", max_shape)
        self.wh_ratio_clip = self._validator.check_number(
            "wh_ratio_clip", wh_ratio_clip, "(0, inf)"
        )
        self.means, self.stds = tuple(means), tuple(stds)

    def __call__(self, anchor_box: Tensor, deltas: Tensor) -> Tensor:
        options = (self.max_shape, self.means, self.stds, self.wh_ratio_clip)
        return apply_operation(F.bounding_box_decode, anchor_box, deltas, *options)


class NonMaxSuppressionWithOverlaps(Primitive):
    """The indices that greedy suppression selects, by descending score, from a matrix of overlaps.

    The shape of the result depends on the values.
    """

    def __call__(
        self,
        overlaps: Tensor,
        scores: Tensor,
        max_output_size: Tensor | int,
        overlap_threshold: Tensor | float,
        score_threshold: Tensor | float,
    ) -> Tensor:
        thresholds = (overlap_threshold, score_threshold)
        order, is_selected = apply_operation(F.suppress_by_overlaps, overlaps, scores, *thresholds)
        return order[is_selected][: max(int(max_output_size), 0)]


class NonMaxSuppressionV3(Primitive):
    """NonMaxSuppressionWithOverlaps, with the intersection over union of boxes [N, 4]."""

    def __call__(
        self,
        boxes: Tensor,
        scores: Tensor,
        max_output_size: Tensor | int,
        iou_threshold: Tensor | float,
        score_threshold: Tensor | float,
    ) -> Tensor:
        options = (max_output_size, iou_threshold, score_threshold)
        overlaps = apply_operation(F.pairwise_iou, boxes)
        return NonMaxSuppressionWithOverlaps()(overlaps, scores, *options)


class CombinedNonMaxSuppression(Primitive):
    """`functional.suppress_by_class`. `clip_boxes` clips the selected boxes to [0, 1].

    With `pad_per_class`, the number of detections is at most the limit of all classes together.
    """

    def __init__(self, pad_per_class: bool = False, clip_boxes: bool = True) -> None:
        self.pad_per_class = self._validator.check_bool("pad_per_class", pad_per_class)
        self.clip_boxes = self._validator.check_bool("clip_boxes", clip_boxes)

    def __call__(
        self,
        boxes: Tensor,
        scores: Tensor,
        max_output_size_per_class: Tensor | int,
        max_total_size: Tensor | int,
        iou_threshold: Tensor | float,
        score_threshold: Tensor | float,
    ) -> tuple[Tensor, ...]:
        class_limit, count = int(max_output_size_per_class), int(max_total_size)
        count = min(count, class_limit * scores.shape[-1]) if self.pad_per_class else count
        options = (class_limit, count, iou_threshold, score_threshold)
        selected, *others = apply_operation(F.suppress_by_class, boxes, scores, *options)
        return selected.clamp(0, 1) if self.clip_boxes else selected, *others


def rotated_iou(
    boxes: Tensor,
    query_boxes: Tensor,
    trans: bool = False,
    mode: int = 0,
    is_cross: bool = True,
    v_threshold: float = 0.0,
    e_threshold: float = 0.0,
) -> Tensor:
    """Apply `functional.rotated_iou`, with "iof" as `mode` 1.

    With `trans`, a box is (x0, y0, x1, y1, degrees).
    """
    validator = ArgumentValidator("rotated_iou")
    validator.check_supported("is_cross", is_cross, True)
    validator.check_supported("v_threshold", v_threshold, 0)
    validator.check_supported("e_threshold", e_threshold, 0)

    def convert_corners(x: Tensor) -> Tensor:
        first, second = x[..., :2], x[..., 2:4]
        return apply_operation(F.concat, [(first + second) / 2, second - first, x[..., 4:]], -1)

    operands = map(convert_corners, (boxes, query_boxes)) if trans else (boxes, query_boxes)
    return apply_operation(F.rotated_iou, *operands, "iof" if mode == 1 else "iou")
