"""A traced function as a graph of `jaxms.functional` operations, which rewrites can edit."""

import collections
import dataclasses
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import jax
import numpy as np

from jaxms.typing import PyTree, Shape


@dataclasses.dataclass(eq=False)
class Value:
    """An array in the graph: a result of `producer`, or else the input `array`."""

    shape: Shape
    dtype: Any
    producer: "Node | None" = None
    array: Any = None

    def has_type_of(self, other: "Value") -> bool:
        return (self.shape, self.dtype) == (other.shape, other.dtype)


@dataclasses.dataclass(eq=False)
class Node:
    """A call, `function(**arguments)`. The arguments hold Values in place of arrays.

    Attributes:
        outputs: The leaves of the result.
        is_foldable: It may run while tracing if its inputs are constants.
        has_effects: It runs even if its results are unused.
        needs_x64: It runs in JAX's 64-bit mode.
    """

    function: Callable[..., PyTree]
    arguments: dict[str, Any]
    outputs: list[Value]
    is_foldable: bool = False
    has_effects: bool = False
    needs_x64: bool = False

    def __post_init__(self) -> None:
        for output in self.outputs:
            output.producer = self

    def __getitem__(self, name: str) -> Any:
        return self.arguments[name]

    @property
    def inputs(self) -> list[Value]:
        return [leaf for leaf in jax.tree.leaves(self.arguments) if isinstance(leaf, Value)]

    def run(self, read: Callable[[Value], Any]) -> dict[Value, Any]:
        arguments = {name: _substitute(value, read) for name, value in self.arguments.items()}
        with jax.enable_x64(self.needs_x64):
            results = jax.tree.leaves(self.function(**arguments))
        return dict(zip(self.outputs, results, strict=True))


def _substitute(tree: PyTree, read: Callable[[Value], Any]) -> PyTree:
    return jax.tree.map(lambda leaf: read(leaf) if isinstance(leaf, Value) else leaf, tree)


def _sort_ancestors(roots: Iterable[Node | None], visited: set[Node]) -> Iterator[Node]:
    """The roots and their ancestors outside `visited`, each after its own ancestors."""
    stack: list[tuple[Node | None, Iterator[Node | None]]] = [(None, iter(roots))]
    while stack:
        node, parents = stack[-1]
        parent = next((p for p in parents if p is not None and p not in visited), None)
        if parent is not None:
            visited.add(parent)
            stack.append((parent, (value.producer for value in parent.inputs)))
            continue
        stack.pop()
        if node is not None:
            yield node


def _run_nodes(nodes: Iterable[Node | None]) -> Callable[[Value], Any]:
    """Run `nodes` and their ancestors, and return the function that reads their results."""
    arrays: dict[Value, Any] = {}

    def read(value: Value) -> Any:
        return value.array if value.producer is None else arrays[value]

    for node in _sort_ancestors(nodes, set()):
        arrays.update(node.run(read))
    return read


class Graph:
    """Nodes in the order of their calls, and the pytree of Values that the function returned."""

    def __init__(self, nodes: list[Node], result: PyTree) -> None:
        self._nodes, self._result = nodes, result
        self.remove_dead_nodes()

    def remove_dead_nodes(self) -> None:
        """Also updates the consumers of each Value. A rewrite calls this after its replacements."""
        results = jax.tree.leaves(self._result)
        self._consumers: dict[Value, list[Node | None]] = collections.defaultdict(list)
        for value in results:
            self._consumers[value].append(None)
        roots = [node for node in self._nodes if node.has_effects]
        live = set(_sort_ancestors([*roots, *(value.producer for value in results)], set()))
        self._nodes = [node for node in self._nodes if node in live]
        for node in self._nodes:
            for value in node.inputs:
                self._consumers[value].append(node)

    def depends_on(self, value: Value, node: Node) -> bool:
        return node in _sort_ancestors([value.producer], set())

    def find_nodes(self, *functions: Callable[..., Any]) -> Iterator[Node]:
        return iter([node for node in self._nodes if node.function in functions])

    def get_only_consumer(self, value: Value) -> Node | None:
        """The node that uses `value`, if there is no other use and it is not a result."""
        consumers = self._consumers[value]
        return consumers[0] if len(consumers) == 1 else None

    def get_exclusive_producer(self, value: Any) -> Node | None:
        """The producer of `value`, if that is its first result and its only use of any result."""
        if not isinstance(value, Value) or value.producer is None:
            return None
        is_exclusive = self.get_only_consumer(value) and value is value.producer.outputs[0]
        has_other_uses = any(self._consumers[other] for other in value.producer.outputs[1:])
        return value.producer if is_exclusive and not has_other_uses else None

    def replace(
        self,
        node: Node,
        function: Callable[..., PyTree],
        outputs: Sequence[Value],
        **arguments: Any,
    ) -> None:
        """Make `node` the call `function(**arguments)`, which takes over producing `outputs`."""
        node.function, node.arguments, node.outputs = function, arguments, list(outputs)
        node.is_foldable = False
        node.__post_init__()

    def get_constant(self, value: Any) -> np.ndarray | None:
        """`value` in NumPy if it is computed from constants alone, otherwise None."""
        if not isinstance(value, Value):
            return np.asarray(value)
        for node in _sort_ancestors([value.producer], set()):
            if not node.is_foldable or any(map(_is_traced_input, node.inputs)):
                return None
        if _is_traced_input(value):
            return None
        with jax.core.eval_context():
            return np.asarray(_run_nodes([value.producer])(value))

    def evaluate(self) -> PyTree:
        """Run the nodes in order, except that a fused node first runs the later ones it needs."""
        return _substitute(self._result, _run_nodes(self._nodes))


def _is_traced_input(value: Value) -> bool:
    return isinstance(value.array, jax.core.Tracer)
