"""Recognizing attention that is written out as products, masks, Softmax and Dropout.

The pattern is matmul(dropout(softmax(scores)), value), where the scores are a product followed by
any scalings, added biases and filled masks. Casts and reshapes may stand between any two steps.
It is left alone if any of its intermediate results has another use.
"""

import enum
import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxms import functional as F
from jaxms.functional._fusion import matching
from jaxms.functional._fusion.graph import Graph, Node, Value
from jaxms.functional._kernels.attention_spec import NEGLIGIBLE_BIAS
from jaxms.typing import Shape

# Bounds the search through both operands of each addition.
_MAX_STEP_COUNT = 8


class StepKind(enum.Enum):
    MULTIPLY = enum.auto()
    DIVIDE = enum.auto()
    ADD = enum.auto()
    SUBTRACT = enum.auto()
    KEEP_WHERE = enum.auto()
    FILL_WHERE = enum.auto()


class Step(NamedTuple):
    """One operation on scores of `shape`. `operand` and `fill` are Values, arrays or numbers."""

    kind: StepKind
    shape: Shape
    operand: Any
    fill: Any = None


_SCALINGS = (StepKind.MULTIPLY, StepKind.DIVIDE)
_FILLS = (StepKind.KEEP_WHERE, StepKind.FILL_WHERE)
# For each operation, the arguments that may be the scores, each with its kind and other operands.
_STEP_PATTERNS: dict[Any, list[tuple[str, StepKind, tuple[str, ...]]]] = {
    F.mul: [("x", StepKind.MULTIPLY, ("y",)), ("y", StepKind.MULTIPLY, ("x",))],
    F.div: [("x", StepKind.DIVIDE, ("y",))],
    F.real_div: [("x", StepKind.DIVIDE, ("y",))],
    F.add: [("x", StepKind.ADD, ("y",)), ("y", StepKind.ADD, ("x",))],
    F.sub: [("x", StepKind.SUBTRACT, ("y",))],
    F.select: [
        ("x", StepKind.KEEP_WHERE, ("condition", "y")),
        ("y", StepKind.FILL_WHERE, ("condition", "x")),
    ],
}


def fuse_attention(graph: Graph) -> None:
    for node in graph.find_nodes(*matching.MATMULS):
        if not node["transpose_a"] and (arguments := _match_attention(graph, node)):
            graph.replace(node, _attend, node.outputs, **arguments)
    graph.remove_dead_nodes()


def _match_attention(graph: Graph, output: Node) -> dict[str, Any] | None:
    """The arguments of `_attend`, if the product `output` ends the pattern."""
    node, dropout = matching.skip_casts_and_reshapes(graph, output["a"]), None
    if node is not None and node.function is F.dropout:
        dropout, node = node, matching.skip_casts_and_reshapes(graph, node["x"])
    if node is None or node.function is not F.softmax:
        return None
    if np.ravel(node["axis"]).tolist() not in ([-1], [len(node["x"].shape) - 1]):
        return None
    match = _match_scores(graph, node["x"], _MAX_STEP_COUNT)
    if match is None:
        return None
    product, steps = match
    shape, value = product.outputs[0].shape, output["b"]
    query, key = product["a"], product["b"]
    is_valid = (
        matching.is_half_precision(query)
        and query.dtype == value.dtype
        and not product["transpose_a"]
        and len(shape) > 2
        and query.shape[:-2] == shape[:-2]
        and _is_per_head(key, shape)
        and _is_per_head(value, output["a"].shape)
        and math.prod(key.shape[:-2]) == math.prod(value.shape[:-2])
        and output["a"].shape[-2:] == shape[-2:]
        and all(s.shape[-2:] == shape[-2:] for s in steps if s.kind not in _SCALINGS)
        and min(shape) > 0
    )
    resolved = _resolve_constants(graph, steps, shape) if is_valid else None
    if resolved is None:
        return None
    # Scores of rank 3 often get their masks in a view with the heads split from the batch.
    shapes = [s for s in (shape, *(step.shape for step in steps)) if len(s) > 3]
    head_count = shapes[0][-3] if shapes else 1
    return {
        "query": query,
        "key": key,
        "value": value,
        "is_key_transposed": not product["transpose_b"],
        "is_value_transposed": output["transpose_b"],
        "head_count": head_count,
        "steps": resolved[0],
        "is_causal": resolved[1],
        "dropout_key": dropout and dropout["key"],
        "keep_prob": dropout["keep_prob"] if dropout else 1.0,
        "output_shape": output.outputs[0].shape,
    }


def _is_per_head(value: Value, shape: Shape) -> bool:
    """Whether keys or values have the leading axes of `shape`, or one head for all of its heads."""
    return value.shape[:-2] == shape[:-2] or (len(shape) == 4 and value.shape[:-2] == (shape[0], 1))


def _match_scores(graph: Graph, scores: Any, max_steps: int) -> tuple[Node, list[Step]] | None:
    """The product that `scores` derives from, and the steps after it, in order."""
    node = matching.skip_casts_and_reshapes(graph, scores)
    if node is None or node.function in matching.MATMULS:
        return None if node is None else (node, [])
    if not max_steps or node.arguments.get("rounding_mode"):
        return None
    shape = node.outputs[0].shape
    for name, kind, others in _STEP_PATTERNS.get(node.function, ()):
        operands = [node[other] for other in others]
        if getattr(node[name], "shape", None) != shape:
            continue
        if kind in _SCALINGS and math.prod(getattr(operands[0], "shape", ())) != 1:
            continue
        if match := _match_scores(graph, node[name], max_steps - 1):
            return match[0], [*match[1], Step(kind, shape, *operands)]
    return None


def _resolve_constants(
    graph: Graph, steps: list[Step], shape: Shape
) -> tuple[list[Step], bool] | None:
    """The steps with numbers for their constant scalars, and whether a causal mask was removed."""

    def to_number(operand: Any) -> Any:
        is_scalar = operand is not None and math.prod(getattr(operand, "shape", ())) == 1
        constant = graph.get_constant(operand) if is_scalar else None
        return operand if constant is None else float(constant.item())

    steps = [
        step._replace(operand=to_number(step.operand))
        if step.kind in _SCALINGS
        else step._replace(fill=to_number(step.fill))
        for step in steps
    ]
    for index, step in enumerate(steps):
        is_positive = isinstance(step.operand, float) and 0 < step.operand < math.inf
        # A factor that is not a positive constant is applied to the query, ahead of any mask.
        is_early = all(earlier.kind in _SCALINGS for earlier in steps[:index])
        if step.kind in _SCALINGS and not (is_positive or is_early):
            return None
    masks = [step for step in steps if step.kind not in _SCALINGS]
    if len(masks) == 1 and masks[0] is steps[-1] and _is_causal(graph, masks[0], shape):
        return steps[:-1], True
    return steps, False


def _is_causal(graph: Graph, step: Step, shape: Shape) -> bool:
    rows, columns = shape[-2:]
    operand_shape = getattr(step.operand, "shape", ())
    if operand_shape[-2:] != (rows, columns) or math.prod(operand_shape[:-2]) > 1 or rows > columns:
        return False
    constant = graph.get_constant(step.operand)
    if constant is None:
        return False
    constant = constant.reshape(rows, columns)
    is_visible = np.tri(rows, columns, columns - rows, bool)
    if step.kind in _FILLS:
        is_negligible = isinstance(step.fill, float) and step.fill <= -NEGLIGIBLE_BIAS
        is_kept = constant if step.kind is StepKind.KEEP_WHERE else ~constant
        return is_negligible and np.array_equal(is_kept, is_visible)
    bias = constant.astype(np.float32) * (1 if step.kind is StepKind.ADD else -1)
    return bool(np.where(is_visible, bias == 0, bias <= -NEGLIGIBLE_BIAS).all())


def _to_batch_and_heads(x: Any, shape: Shape, batch: int) -> Array:
    """An operand that broadcasts against scores of `shape`, for scores of rank 4."""
    x = jnp.expand_dims(jnp.asarray(x), range(len(shape) - jnp.ndim(x)))
    leading, matrix = shape[:-2], x.shape[-2:]
    products = list(itertools.accumulate(leading, lambda a, b: a * b, initial=1))
    if batch not in products:
        if math.prod(x.shape[:-2]) == 1:
            return x.reshape(1, 1, *matrix)
        return jnp.broadcast_to(x, (*leading, *matrix)).reshape(batch, -1, *matrix)
    split = products.index(batch)
    groups = [
        leading[axes] if math.prod(x.shape[axes]) > 1 else x.shape[axes]
        for axes in (slice(split), slice(split, len(leading)))
    ]
    x = jnp.broadcast_to(x, (*groups[0], *groups[1], *matrix))
    return x.reshape(*map(math.prod, groups), *matrix)


def _attend(
    query: Array,
    key: Array,
    value: Array,
    is_key_transposed: bool,
    is_value_transposed: bool,
    head_count: int,
    steps: Sequence[Step],
    is_causal: bool,
    dropout_key: Array | None,
    keep_prob: float,
    output_shape: Shape,
) -> Array:
    """Fold the steps into the form where(mask, scale·product, mask_value) + bias."""
    batch = math.prod(query.shape[:-2]) // head_count
    scale, mask_value = 1.0, 0.0
    bias: Any = None
    mask: Any = None
    for kind, shape, operand, fill in steps:
        if kind in _SCALINGS:
            if isinstance(operand, float) and 0 < operand < math.inf:
                factor = operand if kind is StepKind.MULTIPLY else 1 / operand
                scale, mask_value = scale * factor, mask_value * factor
                bias = None if bias is None else bias * factor
            else:
                combine = jnp.multiply if kind is StepKind.MULTIPLY else jnp.divide
                query = combine(query, jnp.float32(operand).reshape(())).astype(query.dtype)
            continue
        operand = _to_batch_and_heads(operand, shape, batch)
        if kind not in _FILLS:
            term = operand if kind is StepKind.ADD else -jnp.float32(operand)
            term = term if term.dtype == query.dtype else jnp.float32(term)
            bias = term if bias is None else jnp.float32(bias) + term
            continue
        is_kept = operand if kind is StepKind.KEEP_WHERE else ~operand
        if mask is None and bias is None and isinstance(fill, float):
            mask, mask_value = is_kept, fill
            continue
        offsets = jnp.float32(0 if bias is None else bias)
        if mask is not None:
            offsets += jnp.where(mask, jnp.float32(0), mask_value)
        bias = jnp.where(is_kept, offsets, jnp.float32(_to_batch_and_heads(fill, shape, batch)))
        mask, mask_value = is_kept if mask is None else mask & is_kept, 0.0
    key, value = key.mT if is_key_transposed else key, value.mT if is_value_transposed else value
    query, key, value = (
        x.reshape(batch, -1, *x.shape[-2:]).swapaxes(1, 2) for x in (query, key, value)
    )
    options: dict[str, Any] = {"scale": scale, "is_causal": is_causal, "keep_prob": keep_prob}
    y = F.attention(query, key, value, bias, mask, dropout_key, mask_value=mask_value, **options)
    return y.swapaxes(1, 2).reshape(output_shape)
