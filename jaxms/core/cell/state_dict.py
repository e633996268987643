"""A Cell's buffers, and its state as a dictionary by attribute path."""

import collections
from collections.abc import Callable, Iterator, Mapping, MutableMapping
from typing import Any, NamedTuple

from jaxms.core.cell import members
from jaxms.core.cell.hooks import HookRegistry
from jaxms.core.tensor import Tensor
from jaxms.core.transforms.gradient_hooks import Hook, HookHandle, add_hook
from jaxms.validation import ArgumentValidator

_EXTRA_STATE_KEY = "_extra_state"


class IncompatibleKeys(NamedTuple):
    """The result of `load_state_dict`."""

    missing_keys: list[str]
    unexpected_keys: list[str]


class StateRegistry(HookRegistry):
    """The base of Cell that has buffers, `state_dict` and `load_state_dict`."""

    _buffer_names: tuple[str, ...] = ()
    _non_persistent_buffers_set: frozenset[str] = frozenset()

    def register_buffer(self, name: str, tensor: Tensor | None, persistent: bool = True) -> None:
        """Set the attribute `name` to a Tensor that is state, and not a Parameter.

        `state_dict` includes a `persistent` buffer. As in MindSpore, `save_checkpoint` does not.
        """
        validator = ArgumentValidator("register_buffer")
        validator.check_type("name", name, str, "a string")
        validator.check_type("tensor", tensor, Tensor | None, "a Tensor or None")
        if not name or "." in name or (hasattr(self, name) and name not in self._buffer_names):
            raise validator.make_error(KeyError, "name", "an unused name without a '.'", name)
        setattr(self, name, tensor)
        self._buffer_names = tuple(dict.fromkeys((*self._buffer_names, name)))
        other_names = self._non_persistent_buffers_set - {name}
        self._non_persistent_buffers_set = other_names if persistent else other_names | {name}

    def __delattr__(self, name: str) -> None:
        super().__delattr__(name)
        if name in self._buffer_names:
            self._buffer_names = tuple(other for other in self._buffer_names if other != name)

    @property
    def _buffers(self) -> MutableMapping[str, Any]:
        """MindSpore's name for the buffers, which published models read and write."""

        def set_buffer(name: str, tensor: Tensor | None) -> None:
            self.register_buffer(name, tensor, name not in self._non_persistent_buffers_set)

        buffers = {name: getattr(self, name) for name in self._buffer_names}
        return members.MemberView(buffers, set_buffer, self.__delattr__)

    def named_buffers(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        """Yield each buffer with its attribute path."""
        cells = self.cells_and_names(name_prefix=prefix) if recurse else [(prefix, self)]
        buffers = (
            (members.join_path(path, name), buffer)
            for path, cell in cells
            for name, buffer in cell._buffers.items()
            if buffer is not None
        )
        return members.deduplicate_members(buffers) if remove_duplicate else buffers

    def buffers(self, recurse: bool = True) -> Iterator[Tensor]:
        """Yield each distinct buffer."""
        return (buffer for _, buffer in self.named_buffers(recurse=recurse))

    def get_buffer(self, target: str) -> Tensor:
        """Return the buffer at the dotted path `target`."""
        path, _, name = target.rpartition(".")
        if name not in (buffers := self.get_sub_cell(path)._buffers):
            raise AttributeError(f"'{target}' is not a buffer of {type(self).__name__}.")
        return buffers[name]

    def get_extra_state(self) -> Any:
        """A subclass returns any further object for `state_dict`."""
        raise RuntimeError(f"{type(self).__name__} does not define 'get_extra_state'.")

    def set_extra_state(self, state: Any) -> None:
        """A subclass receives the result of `get_extra_state` from `load_state_dict`."""
        raise RuntimeError(f"{type(self).__name__} does not define 'set_extra_state'.")

    def register_state_dict_pre_hook(self, hook: Callable[..., None]) -> HookHandle:
        """Call `hook(cell, prefix, keep_vars)` before `state_dict` collects this Cell's state."""
        return add_hook(self, Hook("state_dict_pre", hook))

    def register_state_dict_post_hook(self, hook: Callable[..., None]) -> HookHandle:
        """Call `hook(cell, state_dict, prefix, local_metadata)`, which may change the dict."""
        return add_hook(self, Hook("state_dict_post", hook))

    def register_load_state_dict_pre_hook(self, hook: Callable[..., None]) -> HookHandle:
        """Call `hook(cell, ...)` with the arguments of `_load_from_state_dict`, before loading."""
        return add_hook(self, Hook("load_state_dict_pre", hook))

    def register_load_state_dict_post_hook(self, hook: Callable[..., None]) -> HookHandle:
        """Call `hook(cell, incompatible_keys)` after loading. It may change the two lists."""
        return add_hook(self, Hook("load_state_dict_post", hook))

    def _run_post_hooks(self, kind: str, *args: object) -> None:
        for hook in self._get_hooks(kind):
            if hook.function(self, *args) is not None:
                raise RuntimeError(f"A {kind} hook must change its arguments and return None.")

    def _get_direct_state(self) -> dict[str, Tensor]:
        return dict(self._iter_direct_parameters()) | {
            name: buffer
            for name, buffer in self._buffers.items()
            if buffer is not None and name not in self._non_persistent_buffers_set
        }

    def _get_child_cells(self) -> dict[str, "StateRegistry"]:
        children = self._get_children().items()
        return {name: child for name, child in children if isinstance(child, StateRegistry)}

    def _save_to_state_dict(
        self, destination: dict[str, Any], prefix: str, keep_vars: bool
    ) -> None:
        destination.update((prefix + name, x) for name, x in self._get_direct_state().items())
        if type(self).get_extra_state is not StateRegistry.get_extra_state:
            destination[prefix + _EXTRA_STATE_KEY] = self.get_extra_state()

    def state_dict(
        self,
        *args: Any,
        destination: dict[str, Any] | None = None,
        prefix: str = "",
        keep_vars: bool = False,
    ) -> dict[str, Any]:
        """Return the Parameters and persistent buffers themselves, by attribute path.

        Args:
            args: The other three arguments, by position.
            destination: The dict to add to.
            prefix: The start of each key.
            keep_vars: Passed to the hooks.

        Example:
            >>> list(ms.nn.SequentialCell(ms.nn.Dense(2, 3)).state_dict())
            ['0.weight', '0.bias']
        """
        keywords: list[Any] = [destination, prefix, keep_vars]
        destination, prefix, keep_vars = [*args, *keywords[len(args) :]]
        validator = ArgumentValidator("state_dict")
        validator.check_type("destination", destination, dict | None, "a dict")
        validator.check_type("prefix", prefix, str, "a string")
        validator.check_bool("keep_vars", keep_vars)
        destination = collections.OrderedDict() if destination is None else destination
        for hook in self._get_hooks("state_dict_pre"):
            hook.function(self, prefix, keep_vars)
        self._save_to_state_dict(destination, prefix, keep_vars)
        for name, cell in self._get_child_cells().items():
            cell.state_dict(destination=destination, prefix=f"{prefix}{name}.", keep_vars=keep_vars)
        self._run_post_hooks("state_dict_post", destination, prefix, {})
        return destination

    def _load_from_state_dict(
        self,
        state_dict: dict[str, Any],
        prefix: str,
        local_metadata: dict[str, Any],
        strict: bool,
        missing_keys: list[str],
        unexpected_keys: list[str],
        error_msgs: list[str],
    ) -> None:
        """Load this Cell's own state, and append to the three lists. Subclasses override this."""
        reports = missing_keys, unexpected_keys, error_msgs
        for hook in self._get_hooks("load_state_dict_pre"):
            hook.function(self, state_dict, prefix, local_metadata, strict, *reports)
        targets: dict[str, Tensor | None] = dict(self._get_direct_state())
        if type(self).set_extra_state is not StateRegistry.set_extra_state:
            targets[_EXTRA_STATE_KEY] = None
        for name, target in targets.items():
            key = prefix + name
            if key not in state_dict:
                missing_keys += [key] * strict
            elif target is None:
                self.set_extra_state(state_dict[key])
            elif not isinstance(value := state_dict[key], Tensor):
                error_msgs.append(f"'{key}' must be a Tensor, but got {type(value).__name__}.")
            elif value.shape != target.shape:
                error_msgs.append(f"'{key}' must have shape {target.shape}, but got {value.shape}.")
            else:
                target.assign_value(value)
        child_prefixes = tuple(f"{prefix}{name}." for name in self._get_child_cells())
        unexpected_keys += [
            key
            for key in state_dict
            if strict and key.startswith(prefix) and not key.startswith(child_prefixes)
            if key.removeprefix(prefix) not in targets
        ]

    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True
    ) -> IncompatibleKeys:
        """Copy the values of `state_dict` into this Cell, and return the keys that do not match.

        Raises:
            RuntimeError: A shape differs, or with `strict` a key is missing or unexpected.
        """
        ArgumentValidator("load_state_dict").check_type("state_dict", state_dict, Mapping, "a dict")
        keys = IncompatibleKeys([], [])
        errors: list[str] = []

        def load_cell(cell: StateRegistry, source: Mapping[str, Any], prefix: str) -> None:
            entries = {key: value for key, value in source.items() if key.startswith(prefix)}
            cell._load_from_state_dict(entries, prefix, {}, True, *keys, errors)
            for name, child in cell._get_child_cells().items():
                load_cell(child, entries, f"{prefix}{name}.")
            cell._run_post_hooks("load_state_dict_post", keys)

        load_cell(self, state_dict, "")
        for label, names in zip(("Missing", "Unexpected"), keys, strict=True):
            if strict and names:
                errors.append(f"{label} key(s) in state_dict: {', '.join(map(repr, names))}.")
        if errors:
            raise RuntimeError(f"For '{type(self).__name__}.load_state_dict': {' '.join(errors)}")
        return keys
