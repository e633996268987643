"""Applying sharding strategies to Tensors, for operators, Cells and functions."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import jax

from jaxms.core import state
from jaxms.core.compiler.functionalize import functionalize
from jaxms.core.runtime import dtypes
from jaxms.core.state import Slot, trees
from jaxms.core.tensor import Tensor, boundary, wrap_array
from jaxms.core.variables.parameter import Parameter
from jaxms.parallel import config, meshes, strategies
from jaxms.parallel.strategies import Strategy
from jaxms.typing import PyTree, Shape

ParameterPlan: TypeAlias = Mapping[str, tuple[int, ...]]
"""The slice counts of Parameters, by name or attribute path."""


class _ShardedAlias(Tensor):
    """A Tensor's value, sharded for one use. A write propagates to the original Tensor."""

    _base: Slot

    def _write(self, value: jax.Array) -> None:
        self._base._write(value)
        self._value = value


def _needs_replication_first(mesh: jax.sharding.Mesh | jax.sharding.AbstractMesh) -> bool:
    """From JAX 0.11, XLA aborts when an axis is resharded directly from, say, 3 slices to 2."""
    return jax.__version_info__ >= (0, 11) and len(set(meshes.get_prime_factors(mesh.size))) > 1


def _constrain_leaf(x: Tensor | jax.Array, sharding: Any) -> Tensor | jax.Array:
    frame = state.active_frame.get()
    with state.enable_x64(dtypes.is_64_bit(x.dtype)):
        array = boundary.to_array(x)
        if _needs_replication_first(sharding.mesh) and not isinstance(x, Parameter):
            array = jax.lax.with_sharding_constraint(array, meshes.make_sharding(sharding.mesh))
        array = jax.lax.with_sharding_constraint(array, sharding)
    if frame and frame.tracing_frame:
        frame.tracing_frame.has_strategies = True
    elif isinstance(x, Parameter) and not frame and state.is_eager():
        x._store(array)
    if not isinstance(x, Slot):
        return array
    alias: Any = wrap_array(array, _ShardedAlias)
    alias._base = x
    return alias


def constrain_sharding(
    tree: PyTree,
    get_shardings: Callable[[list[Shape]], Sequence[jax.NamedSharding]],
    writable: bool = False,
) -> PyTree:
    """Return `tree` with a sharding constraint on each tensor.

    Args:
        tree: Contains the tensors.
        get_shardings: Maps the shapes of the tensors to their shardings.
        writable: Writes to the returned Tensors propagate to the original ones.
    """
    leaves, structure = trees.flatten(tree)
    indices = [index for index, leaf in enumerate(leaves) if boundary.is_array(leaf)]
    shardings = get_shardings([leaves[index].shape for index in indices])
    for index, sharding in zip(indices, shardings, strict=True):
        leaf = _constrain_leaf(leaves[index], sharding)
        leaves[index] = leaf if writable or not isinstance(leaf, Slot) else wrap_array(leaf.array)
    return trees.unflatten(structure, leaves)


def apply_strategy(owner_name: str, strategy: Strategy | None, tree: PyTree) -> PyTree:
    """Return `tree` with each tensor sharded by its own entry of `strategy`."""
    if strategy is None:
        return tree
    get_shardings = functools.partial(strategies.make_independent_shardings, owner_name, strategy)
    return constrain_sharding(tree, get_shardings)


class CallStrategy:
    """The input, output and parameter strategies of a Cell or function."""

    def __init__(
        self,
        owner_name: str,
        in_strategy: Strategy | None,
        out_strategy: Strategy | None,
        parameter_plan: ParameterPlan | None = None,
    ) -> None:
        strategies.check_strategy_types(owner_name, in_strategy, out_strategy)
        plan = dict(parameter_plan or {})
        strategies.check_strategy_types(owner_name, tuple(plan.values()), None)
        self._fields = (owner_name, in_strategy, out_strategy, tuple(plan.items()))

    def run_sharded(
        self, function: Callable[..., PyTree], owner: object, /, *args: Any, **kwargs: Any
    ) -> PyTree:
        """Call `function` under the strategies. `owner` has the Parameters that the plan names."""
        owner_name, in_strategy, out_strategy, plan = self._fields
        if not config.active_config.is_partitioned:
            return function(*args, **kwargs)
        parameters, sharded_values = _get_named_parameters(owner) if plan else {}, {}
        for name, slice_counts in plan:
            weight = parameters.get(name.removeprefix("self."))
            if weight is None:
                raise ValueError(
                    f"For '{owner_name}', 'parameter_plan' names no parameter: {name!r}."
                )
            sharded_weight = apply_strategy(f"{owner_name}.{name}", (slice_counts,), weight)
            sharded_values[weight] = sharded_weight.array
        pure_function = functionalize(
            lambda: function(*apply_strategy(owner_name, in_strategy, args), **kwargs),
            sharded_values,
        )
        output, written_values = pure_function(list(sharded_values.values()))
        pure_function.commit_writes(written_values)
        return apply_strategy(owner_name, out_strategy, output)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, CallStrategy) and self._fields == other._fields

    def __hash__(self) -> int:
        return hash(self._fields)


def shard(
    fn: Callable[..., PyTree],
    in_strategy: Strategy | None,
    out_strategy: Strategy | None = None,
    parameter_plan: ParameterPlan | None = None,
    device: str = "Ascend",
    level: int = 0,
) -> Callable[..., PyTree]:
    """Shard the inputs, outputs and named Parameters of `fn`. XLA shards the intermediate values.

    The strategies apply in SEMI_AUTO_PARALLEL and AUTO_PARALLEL, and do not change the results.

    Args:
        fn: A function or Cell.
        in_strategy: A tuple for each tensor argument, with a slice count for each of its axes.
        out_strategy: The same for the outputs. None lets XLA choose.
        parameter_plan: Maps the name or attribute path of a Parameter of the Cell `fn` to its
            slice counts.
        device: Ignored. It configures MindSpore's strategy search.
        level: Ignored, like `device`.

    Returns:
        A function with the same arguments and results.

    Example:
        >>> ms.set_auto_parallel_context(parallel_mode="semi_auto_parallel")
        >>> device_count = jax.device_count()
        >>> double = ms.shard(lambda x: 2 * x, in_strategy=((device_count, 1),))
        >>> y = double(ms.ops.ones((2 * device_count, 3)))
        >>> y.array.addressable_shards[0].data.shape
        (2, 3)
        >>> ms.reset_auto_parallel_context()
    """
    name = getattr(fn, "__name__", type(fn).__name__)
    strategy = CallStrategy(name, in_strategy, out_strategy, parameter_plan)

    def sharded_function(*args: Any, **kwargs: Any) -> PyTree:
        return strategy.run_sharded(fn, fn, *args, **kwargs)

    return sharded_function


def _get_named_parameters(owner: object) -> dict[str, Parameter]:
    """Return a Cell's Parameters by name and by attribute path. A function has none."""
    by_path = dict(getattr(owner, "parameters_and_names", tuple)())
    return {parameter.name: parameter for parameter in by_path.values()} | by_path
