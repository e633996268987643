"""Cells that contain a sequence or a dictionary of Cells."""

from collections.abc import ItemsView, Iterable, Iterator, KeysView, Mapping, Sequence, ValuesView
from typing import Any, Self, TypeAlias, overload

from flax import nnx

from jaxms.core.cell import Cell
from jaxms.core.cell.members import rename_parameters
from jaxms.core.compiler import guards
from jaxms.typing import PyTree
from jaxms.validation import ArgumentValidator

_NamedChild: TypeAlias = tuple[str | None, nnx.Module]
_CellMapping: TypeAlias = "Mapping[str, nnx.Module] | Iterable[tuple[str, nnx.Module]] | CellDict"


class _CellContainer(Cell):
    """An ordered container of Cells or Flax modules.

    Indexing and iteration are typed Any, because callers use the attributes of each child's class.
    """

    def __len__(self) -> int:
        return len(self._members)

    def _check_child(self, cell: nnx.Module) -> nnx.Module:
        return ArgumentValidator(self).check_type("cell", cell, nnx.Module, "a Cell")

    def _infer_name_prefix(self) -> str:
        """Return the prefix that precedes a new child's index in the names of its parameters.

        MindSpore infers it from the first two children that have parameters, so the prefix is
        empty for an empty container that is already an attribute. Checkpoints contain such names.
        """
        components_by_child: dict[str, list[str]] = {}
        for path, parameter in self.parameters_and_names():
            components_by_child.setdefault(path.partition(".")[0], parameter.name.split("."))
            if len(components_by_child) == 2:
                break
        if not components_by_child:
            return ""
        (child_name, components), *other_children = components_by_child.items()
        candidates = [i for i, component in enumerate(components) if component == child_name]
        # The depths at which the second child's name occurs too.
        confirmed = [
            i
            for i in candidates
            for other_name, other_components in other_children
            if other_components[i : i + 1] == [other_name]
        ]
        prefix_length = (confirmed or candidates[-1:] or [0])[0]
        return "".join(f"{component}." for component in components[:prefix_length])


class _CellSequence(_CellContainer):
    """A container in which a child's default name is its index."""

    def _get_named_children(self) -> list[_NamedChild]:
        return list(self._get_children().items())

    def _append_children(self, children: Iterable[_NamedChild], prefix: str) -> None:
        for name, cell in children:
            name = str(len(self)) if name is None or name.isdigit() else name
            self.insert_child_to_cell(name, cell)
            if self._auto_prefix:
                rename_parameters(cell, f"{prefix}{name}.")

    def _replace_children(self, children: Iterable[_NamedChild]) -> None:
        """Replace all children, and rename their parameters for their new indices."""
        new_children = [(name, self._check_child(cell)) for name, cell in children]
        prefix = self._infer_name_prefix()
        for old_name in self._get_children():
            delattr(self, old_name)
        self._append_children(new_children, prefix)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._get_children().values())

    @overload
    def __getitem__(self, index: int) -> Any: ...
    @overload
    def __getitem__(self, index: slice) -> Self: ...
    def __getitem__(self, index: int | slice) -> Any:
        if not isinstance(index, slice):
            return self._get_named_children()[index][1]
        # A slice shares the children, and must not rename their parameters.
        container = Cell.__new__(type(self))
        attributes = guards.get_instance_dict(self)
        guards.get_instance_dict(container).update(attributes, _auto_prefix=False)
        container._replace_children(self._get_named_children()[index])
        return container

    def __setitem__(self, index: int, cell: nnx.Module) -> None:
        children = self._get_named_children()
        children[index] = (children[index][0], cell)
        self._replace_children(children)

    def __delitem__(self, index: int | slice) -> None:
        children = self._get_named_children()
        del children[index]
        self._replace_children(children)

    def extend(self, cells: Iterable[nnx.Module]) -> Self:
        children = [(None, self._check_child(cell)) for cell in cells]
        self._append_children(children, self._infer_name_prefix())
        return self

    def append(self, cell: nnx.Module) -> None:
        _CellSequence.extend(self, [cell])

    def set_grad(self, flag: bool = True) -> Self:
        """`Cell.set_grad`, with the parameter name that MindSpore's containers use."""
        return super().set_grad(flag)


class SequentialCell(_CellSequence):
    """Calls its Cells in order. They are passed as arguments, in a list or in a dict by name."""

    def __init__(self, *args: nnx.Module | Sequence[nnx.Module] | Mapping[str, nnx.Module]) -> None:
        super().__init__()
        is_collection = len(args) == 1 and isinstance(args[0], list | tuple | dict)
        cells: Any = args[0] if is_collection else args
        self._replace_children(
            cells.items() if isinstance(cells, Mapping) else ((None, cell) for cell in cells)
        )

    @property
    def cell_list(self) -> list[nnx.Module]:
        return list(self)

    def construct(self, input_data: PyTree) -> PyTree:
        for cell in self:
            input_data = cell(input_data)
        return input_data


class CellList(_CellSequence):
    """A list that registers its Cells as children, which a plain list does not."""

    def __init__(
        self,
        *args: Any,
        auto_prefix: bool = True,
        cells: Iterable[nnx.Module] | None = None,
    ) -> None:
        if len(args) == 2 and isinstance(args[1], bool):
            auto_prefix = args[1]
            args = args[:1]
        super().__init__(auto_prefix)
        validator = ArgumentValidator(self)
        if len(args) > 1:
            raise validator.make_error(TypeError, "args", "one list of Cells", args)
        cells = validator.resolve_alias(args=args[0] if args else None, cells=cells)
        self.extend(() if cells is None else cells)

    def insert(self, index: int, cell: nnx.Module) -> None:
        children = self._get_named_children()
        children.insert(index, (None, cell))
        self._replace_children(children)

    def __iadd__(self, cells: Iterable[nnx.Module]) -> Self:
        return self.extend(cells)


class CellDict(_CellContainer):
    """A dictionary that registers its Cells as children, which a plain one does not."""

    def __init__(self, *args: _CellMapping, auto_prefix: bool = True) -> None:
        super().__init__(auto_prefix)
        if len(args) > 1:
            raise ArgumentValidator(self).make_error(TypeError, "args", "one mapping", args)
        self.update(args[0] if args else ())

    def __getitem__(self, key: str) -> Any:
        return self._get_children()[key]

    def __setitem__(self, key: str, cell: nnx.Module) -> None:
        validator = ArgumentValidator(self)
        validator.check_type("key", key, str, "a string")
        if key not in self and hasattr(self, key):
            raise validator.make_error(KeyError, "key", "distinct from the attributes", key)
        prefix = self._infer_name_prefix()
        self.insert_child_to_cell(key, self._check_child(cell))
        if self._auto_prefix:
            rename_parameters(cell, f"{prefix}{key}.")

    def __delitem__(self, key: str) -> None:
        if key not in self:
            raise KeyError(key)
        delattr(self, key)

    def __iter__(self) -> Iterator[str]:
        return iter(self._get_children())

    def __contains__(self, key: object) -> bool:
        return key in self._get_children()

    def keys(self) -> KeysView[str]:
        return self._get_children().keys()

    def values(self) -> ValuesView[Any]:
        return self._get_children().values()

    def items(self) -> ItemsView[str, Any]:
        return self._get_children().items()

    def pop(self, key: str) -> Any:
        cell = self[key]
        del self[key]
        return cell

    def clear(self) -> None:
        for key in self:
            del self[key]

    def update(self, cells: _CellMapping) -> None:
        """Add or replace the Cells of a mapping, or of an iterable of (key, Cell) pairs."""
        for key, cell in dict(cells).items():
            self[key] = cell
