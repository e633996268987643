"""`vmap` for functions that close over Parameters."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx

from jaxms.core import state
from jaxms.core.compiler import deferral
from jaxms.core.compiler.functionalize import functionalize
from jaxms.core.compiler.templates import TreeTemplate, split_arrays
from jaxms.core.state import Frame, Slot, overflow, trees
from jaxms.core.tensor import Tensor, boundary
from jaxms.core.variables.parameter import Parameter
from jaxms.typing import PyTree


def vmap(
    fn: Callable[..., PyTree], in_axes: PyTree = 0, out_axes: PyTree = 0
) -> Callable[..., PyTree]:
    """Vectorize `fn` over an axis of its arguments.

    Args:
        fn: A function or Cell. It may write to a mapped argument, but other state that it writes
            must not depend on the mapped axis. With a CellList, each slice goes to one Cell.
        in_axes: The mapped axis of all arguments, or a tuple with axes for each, nested like it.
            An argument whose axis is None is passed unchanged.
        out_axes: The position of the mapped axis in all outputs, or in each.

    Returns:
        A function whose arguments and outputs have one more axis than those of `fn`.

    Example:
        >>> dot_rows = ms.vmap(lambda row, vector: (row * vector).sum(), in_axes=(0, None))
        >>> dot_rows(ms.Tensor([[1.0, 2.0], [3.0, 4.0]]), ms.Tensor([1.0, 10.0])).tolist()
        [21.0, 43.0]
    """

    return functools.partial(deferral.run_with_jax_recorded, _run_vectorized, fn, in_axes, out_axes)


def _broadcast_axes(name: str, axes: PyTree, tree: PyTree) -> list[int | None]:
    """Return the axis of each leaf of `tree`, given axes for a prefix of its structure."""
    if isinstance(axes, dict):
        return [axis for key in tree for axis in _broadcast_axes(name, axes[key], tree[key])]
    if not isinstance(axes, tuple | list):
        return [axes] * len(trees.flatten(tree)[0])
    items = tree if isinstance(tree, tuple | list) else (tree,)
    if len(axes) != len(items):
        raise ValueError(f"For 'vmap', '{name}' has {len(axes)} items for {len(items)} values.")
    return [axis for pair in zip(axes, items, strict=True) for axis in _broadcast_axes(name, *pair)]


def _split_ensemble(fn: Any) -> tuple[Callable[..., PyTree], dict[Slot, tuple[Parameter, ...]]]:
    """For a CellList, return its first Cell, and each Parameter of that with its counterparts."""
    if not any(base.__name__ == "CellList" for base in type(fn).__mro__):
        return fn, {}
    if len({(type(cell), *(p.shape for p in cell.get_parameters())) for cell in fn}) != 1:
        raise ValueError("For 'vmap', the Cells of 'fn' must have one class and equal shapes.")
    groups = zip(*(cell.get_parameters() for cell in fn), strict=True)
    return fn[0], {group[0]: group for group in groups}


def _run_vectorized(fn: Any, in_axes: PyTree, out_axes: PyTree, *args: PyTree) -> PyTree:
    function, ensemble = _split_ensemble(fn)
    leaves, structure = trees.flatten(args)
    axes = _broadcast_axes("in_axes", in_axes, args)
    mapped = [i for i, axis in enumerate(axes) if axis is not None and leaves[i] is not None]
    templates: list[tuple[TreeTemplate, list[int | None]]] = []

    def run_on_slices(slices: list[Any]) -> tuple[list[Any], list[Any], dict[int, Any]]:
        """Return the mapped and unmapped outputs, and the new slices of written arguments."""
        # New Tensors bypass the frame, so a write to one does not count as shared state.
        by_index = dict(zip(mapped, map(_to_plain_tensor, slices), strict=True))
        initial = {i: x.array for i, x in by_index.items() if isinstance(leaves[i], Tensor)}
        arguments = [by_index.get(i, leaf) for i, leaf in enumerate(leaves)]
        output = function(*trees.unflatten(structure, arguments))
        items, output_structure = trees.flatten(output)
        pairs = [
            (Tensor(x) if axis is not None and isinstance(x, int | float) else x, axis)
            for x, axis in zip(items, _broadcast_axes("out_axes", out_axes, output), strict=True)
        ]
        output = trees.unflatten(output_structure, [x for x, _ in pairs])
        arrays, template = split_arrays(output, _has_arrays)
        array_axes = [axis for x, axis in pairs if _has_arrays(x)]
        templates.append((template, array_axes))
        return (
            [x for x, axis in zip(arrays, array_axes, strict=True) if axis is not None],
            [x for x, axis in zip(arrays, array_axes, strict=True) if axis is None],
            {i: by_index[i].array for i in initial if by_index[i].array is not initial[i]},
        )

    # The register would depend on the mapped axis, so the outputs are checked instead.
    frame = Frame({overflow.get_register()} if overflow.status_tensors else ())
    pure_function = functionalize(run_on_slices, ensemble, frame)

    def run_member(member_values: list[Any], slices: list[Any]) -> PyTree:
        (batched, unbatched, updates), values = pure_function(member_values, slices)
        writes = list(zip(pure_function.written_slots, values, strict=True))
        member_writes = [value for slot, value in writes if slot in ensemble]
        shared_writes = [value for slot, value in writes if slot not in ensemble]
        return (batched, updates, member_writes), (unbatched, shared_writes)

    stacks = [boundary.to_array(group) for group in ensemble.values()]
    (batched, updates, member_writes), (unbatched, shared_writes) = jax.vmap(
        run_member, (0, [axes[i] for i in mapped]), (0, None)
    )(stacks, [_to_plain_tensor(leaves[i]) for i in mapped])
    for slot in pure_function.written_slots:
        values = member_writes.pop(0) if slot in ensemble else [shared_writes.pop(0)]
        state.commit_writes(ensemble.get(slot, [slot]), values)
    for i, value in updates.items():
        leaves[i]._write(_move_batch_axis(value, axes[i]))
    template, array_axes = templates[0]
    output = template.merge_arrays(
        unbatched.pop(0) if axis is None else _move_batch_axis(batched.pop(0), axis)
        for axis in array_axes
    )
    if overflow.status_tensors:
        overflow.record_overflow("vmap", output)
    return output


def _has_arrays(leaf: object) -> bool:
    return boundary.is_array(leaf) or isinstance(leaf, nnx.Pytree)


def _move_batch_axis(value: PyTree, axis: Any) -> PyTree:
    return jax.tree.map(lambda x: jnp.moveaxis(x, 0, axis), value) if axis else value


def _to_plain_tensor(leaf: Any) -> Any:
    """Convert a Parameter or a view to a Tensor of its current value."""
    return boundary.wrap_if_array(leaf.array) if isinstance(leaf, Slot) else leaf
