"""The registry of a Cell's children and Parameters, with their order and names."""

import collections
from collections.abc import Callable, Iterable, Iterator, MutableMapping, ValuesView
from typing import TYPE_CHECKING, Any, TypeVar

from flax import nnx

from jaxms.core.compiler import guards
from jaxms.core.tensor import boundary
from jaxms.core.variables import flax_variables
from jaxms.core.variables.parameter import DEFAULT_NAME, Parameter, ParameterTuple, SlotVariable

if TYPE_CHECKING:
    from jaxms.core.cell.cell import Cell

Member = TypeVar("Member")


class MemberView(collections.UserDict[str, Any]):
    """A snapshot of a Cell's members of one kind, whose changes are applied to the Cell too."""

    def __init__(
        self,
        members: dict[str, Any],
        set_member: Callable[[str, Any], None],
        delete_member: Callable[[str], None],
    ) -> None:
        self.data, self._set_member, self._delete_member = members, set_member, delete_member

    def __setitem__(self, name: str, value: Any) -> None:
        self._set_member(name, value)
        self.data[name] = value

    def __delitem__(self, name: str) -> None:
        del self.data[name]
        self._delete_member(name)

    def copy(self) -> dict[str, Any]:  # type: ignore[override]
        return dict(self.data)


class MemberRegistry(guards.GuardedObject):
    """The base of Cell that registers the members assigned to its attributes, and iterates them."""

    _auto_prefix = True
    # The registered attributes in order of assignment, each with its Parameters' names if it is a
    # ParameterTuple. NNX sorts attributes, so the instance dictionary cannot preserve this order.
    _members: tuple[tuple[str, tuple[str, ...]], ...] = ()

    def __setattr__(self, name: str, value: Any) -> None:
        old_value = guards.get_instance_dict(self).get(name)
        if isinstance(old_value, Parameter) and not isinstance(value, Parameter | None):
            if not (boundary.is_array(value) or isinstance(value, int | float)):
                raise TypeError(f"'{name}' is a Parameter, and cannot become {value!r:.60}.")
            old_value.set_data(value)
            return
        super().__setattr__(name, value)
        if guards.get_instance_dict(self).get(name) is not value:
            return  # a property's setter handled the assignment
        guards.adapt_flax_modules(value)
        if _is_member(value):
            self._register_member(name, value)
        elif _is_member(old_value):
            self._unregister_member(name)

    def __delattr__(self, name: str) -> None:
        super().__delattr__(name)
        self._unregister_member(name)

    def _register_member(self, name: str, value: Any) -> None:
        parameter_names: tuple[str, ...] = ()
        if isinstance(value, ParameterTuple):
            generated_count = sum(
                other.startswith("Parameter$") for _, names in self._members for other in names
            )
            unnamed = (parameter for parameter in value if parameter.name == DEFAULT_NAME)
            for number, parameter in enumerate(unnamed, generated_count + 1):
                parameter.name = f"Parameter${number}"
            parameter_names = tuple(parameter.name for parameter in value)
        elif isinstance(value, Parameter):
            value.name = name if value.name == DEFAULT_NAME else value.name
        elif self._auto_prefix or not isinstance(value, MemberRegistry):
            rename_parameters(value, f"{name}.")
        self._members = tuple((dict(self._members) | {name: parameter_names}).items())

    def _unregister_member(self, name: str) -> None:
        self._members = tuple(member for member in self._members if member[0] != name)

    def insert_child_to_cell(self, child_name: str, child_cell: nnx.Module | None) -> None:
        """Register `child_cell` as the attribute `child_name`."""
        if not child_name or "." in child_name:
            raise KeyError(f"'child_name' must be non-empty and contain no '.': {child_name!r}.")
        setattr(self, child_name, child_cell)

    def insert_param_to_cell(
        self, param_name: str, param: Parameter | None, check_name_contain_dot: bool = True
    ) -> None:
        """Register `param` as the attribute `param_name`."""
        if not param_name or (check_name_contain_dot and "." in param_name):
            raise KeyError(f"'param_name' must be non-empty and contain no '.': {param_name!r}.")
        setattr(self, param_name, param)

    def _get_children(self) -> dict[str, Any]:
        """Return the registered Cells and Flax modules."""
        members = ((name, getattr(self, name)) for name, _ in self._members)
        return {name: value for name, value in members if isinstance(value, nnx.Module)}

    @property
    def _cells(self) -> MutableMapping[str, Any]:
        """MindSpore's name for the children, which published models read and write."""
        return MemberView(self._get_children(), self._set_child, self.__delattr__)

    def _set_child(self, name: str, child: Any) -> None:
        """Set a child as a write to MindSpore's `_cells` does, without renaming its Parameters."""
        names = [(p, p.name) for p in child.get_parameters()] if _is_cell(child) else []
        setattr(self, name, child)
        for parameter, parameter_name in names:
            parameter.name = parameter_name

    @property
    def _params(self) -> MutableMapping[str, Any]:
        """MindSpore's name for this Cell's own Parameters."""
        return MemberView(dict(self._iter_direct_parameters()), self.__setattr__, self.__delattr__)

    def get_sub_cell(self, target: str) -> "Cell":
        """Return the descendant at the dotted path `target`. An empty path gives this Cell."""
        cell: Any = self
        for name in target.split(".") if target else ():
            cell = cell._get_children().get(name)
            if not _is_cell(cell):
                raise AttributeError(f"'{target}' is not a Cell in {type(self).__name__}.")
        return cell

    def name_cells(self) -> dict[str, "Cell"]:
        """Return the distinct child Cells by name."""
        children = deduplicate_members(self._get_children().items())
        return {name: cell for name, cell in children if _is_cell(cell)}

    def cells(self) -> ValuesView["Cell"]:
        """Return the distinct child Cells."""
        return self.name_cells().values()

    def cells_and_names(
        self, cells: Iterable["Cell"] | None = None, name_prefix: str = ""
    ) -> Iterator[tuple[str, "Cell"]]:
        """Yield the dotted path of this Cell and of each distinct descendant, with that Cell.

        Args:
            cells: Cells to skip, together with their descendants.
            name_prefix: The path of this Cell.
        """
        if isinstance(cells, str):
            raise TypeError(f"'cells' must be a set of Cells; pass {cells!r} as 'name_prefix'.")
        visited_ids = set(map(id, cells or ()))

        def visit_cell(path: str, cell: Any) -> Iterator[tuple[str, "Cell"]]:
            if id(cell) not in visited_ids:
                visited_ids.add(id(cell))
                yield path, cell
                for name, child in cell._get_children().items():
                    for relative_path, child_cell in _iter_cells_in_module(child):
                        yield from visit_cell(join_path(path, name, relative_path), child_cell)

        return visit_cell(name_prefix, self)

    def _iter_direct_parameters(self) -> Iterator[tuple[str, Parameter]]:
        for name, parameter_names in self._members:
            value = getattr(self, name)
            if isinstance(value, ParameterTuple):
                yield from zip(parameter_names, value, strict=True)
            elif isinstance(value, Parameter):
                yield name, value
            elif not _is_cell(value):
                for path, parameter in flax_variables.iter_parameters(value):
                    yield join_path(name, path), parameter

    def parameters_and_names(
        self, name_prefix: str = "", expand: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        """Yield each distinct Parameter with its attribute path; `expand` includes descendants."""
        cells = self.cells_and_names(name_prefix=name_prefix) if expand else [(name_prefix, self)]
        return deduplicate_members(
            (join_path(path, name), parameter)
            for path, cell in cells
            for name, parameter in cell._iter_direct_parameters()
        )

    def get_parameters(self, expand: bool = True) -> Iterator[Parameter]:
        return (parameter for _, parameter in self.parameters_and_names(expand=expand))

    def trainable_params(self, recurse: bool = True) -> list[Parameter]:
        return [p for p in self.get_parameters(recurse) if p.requires_grad]

    def untrainable_params(self, recurse: bool = True) -> list[Parameter]:
        return [p for p in self.get_parameters(recurse) if not p.requires_grad]

    def parameters_dict(self, recurse: bool = True) -> dict[str, Parameter]:
        return {p.name: p for p in self.get_parameters(recurse)}

    def parameters_broadcast_dict(self, recurse: bool = True) -> dict[str, Parameter] | None:
        """Return the Parameters that are equal on all ranks, or None if there are none."""
        return {p.name: p for p in self.get_parameters(recurse) if not p.layerwise_parallel} or None

    def update_parameters_name(self, prefix: str = "", recurse: bool = True) -> None:
        """Name each Parameter by `prefix` and its attribute path."""
        for path, parameter in self.parameters_and_names(expand=recurse):
            parameter.name = prefix + path

    def check_names(self) -> None:
        """Raise ValueError if two Parameters have the same name."""
        counts = collections.Counter(parameter.name for parameter in self.get_parameters())
        if duplicates := [name for name, count in counts.items() if count > 1]:
            raise ValueError(
                f"In {type(self).__name__}, several Parameters are named {duplicates}."
            )

    def check_names_and_refresh_name(self) -> None:
        """If two Parameters have the same name, name all by their attribute paths."""
        names = [parameter.name for parameter in self.get_parameters()]
        if len(set(names)) < len(names):
            self.update_parameters_name()


def _is_cell(value: object) -> bool:
    return isinstance(value, MemberRegistry)


def _is_member(value: object) -> bool:
    if isinstance(value, SlotVariable):
        return isinstance(value, Parameter)
    return isinstance(value, ParameterTuple | nnx.Module | nnx.Variable)


def join_path(*components: str) -> str:
    return ".".join(filter(None, components))


def deduplicate_members(members: Iterable[tuple[str, Member]]) -> Iterator[tuple[str, Member]]:
    """Yield the first (name, member) pair of each member, by identity."""
    visited = {}  # keeps each member alive, because a Flax variable's Parameter is temporary
    for name, member in members:
        if id(member) not in visited:
            visited[id(member)] = member
            yield name, member


def _iter_cells_in_module(module: nnx.Module) -> Iterator[tuple[str, nnx.Module]]:
    """Yield `module` itself if it is a Cell, and otherwise the Cells that it contains."""
    if _is_cell(module):
        yield "", module
    else:
        for path, node in nnx.iter_graph(module):
            if _is_cell(node):
                yield ".".join(map(str, path)), node


def rename_parameters(member: nnx.Module | nnx.Variable[Any], prefix: str) -> None:
    """Name the Parameters of a Cell, Flax module or Flax variable by `prefix` and their paths."""
    if isinstance(member, MemberRegistry):
        member.update_parameters_name(prefix)
    else:
        for path, parameter in flax_variables.iter_parameters(member):
            parameter.name = (prefix + path).rstrip(".")
