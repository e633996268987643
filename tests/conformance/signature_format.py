"""The text format of the recorded signatures, shared by the recorder and the test.

`signatures/NAMESPACE.txt` has a section for each import path, and a line for each overload:

    [ops]
    add(input, other)
    Add < ops.Primitive          a class and the base class whose methods it inherits
    Add()                        its constructor
    Add.__call__(input, other)   a method, without `self`
    depend(...)                  positional arguments only, counted at run time
    Tensor.hooks(?)              no signature is available
    [ops._selected_ops] absent   a path that MindSpore 2.10 does not have

A section omits the names that it shares with a parent path.
A default of `...` is one that MindSpore documents only in prose.
"""

import ast
import dataclasses
import enum
import inspect
import pathlib
import re
from inspect import Parameter

DIRECTORY = pathlib.Path(__file__).parent / "signatures"
UNCONSTRAINED, UNAVAILABLE = "(...)", "(?)"
VARIADIC_KINDS = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


class Source(str):
    """A default value as source text, which `inspect.Signature` prints without quotes."""

    __repr__ = str.__str__


@dataclasses.dataclass
class Section:
    """The records of one import path: overloads by qualified name, and base classes by name."""

    overloads: dict[str, list[str]] = dataclasses.field(default_factory=dict)
    bases: dict[str, str] = dataclasses.field(default_factory=dict)
    is_absent: bool = False


def format_default(value):
    """Return source text that is equal for a MindSpore default and its jaxms counterpart."""
    if isinstance(value, Source):
        return value
    if isinstance(value, enum.Enum):
        return Source(f"{type(value).__name__}.{value.name}")
    if value is None or isinstance(value, bool | int | float | str | bytes | dict):
        return Source(repr(value))
    if isinstance(value, tuple | list):
        return Source(repr(tuple(map(format_default, value))))
    if re.fullmatch(r"(B?Float|U?Int|Complex)\d+|Bool", str(value)):
        return Source(str(value).lower())
    if inspect.isclass(value):
        return Source(value.__name__)
    return Source("function" if inspect.isroutine(value) else f"{type(value).__name__}()")


def normalize_signature(signature):
    """Return `signature` without annotations, and with its defaults as source text."""
    return inspect.Signature(
        [
            Parameter(p.name, p.kind, default=p.empty)
            if p.default is p.empty
            else Parameter(p.name, p.kind, default=format_default(p.default))
            for p in signature.parameters.values()
        ]
    )


def drop_self(signature):
    """Return the signature of a method as its callers see it."""
    parameters = list(signature.parameters.values())
    has_self = parameters and parameters[0].kind not in VARIADIC_KINDS
    return signature.replace(parameters=parameters[1:] if has_self else parameters)


def is_bare_variadic(signature):
    """Return whether `signature` has parameters and all of them are variadic."""
    kinds = [p.kind for p in signature.parameters.values()]
    return bool(kinds) and all(kind in VARIADIC_KINDS for kind in kinds)


def parse_signature(text):
    """Parse a parenthesized parameter list, keeping its defaults as source text."""
    arguments = ast.parse(f"def function{text}: pass").body[0].args

    def make_parameter(node, kind, default=None):
        source = Parameter.empty if default is None else Source(ast.unparse(default))
        return Parameter(node.arg, kind, default=source)

    positional = [(node, Parameter.POSITIONAL_ONLY) for node in arguments.posonlyargs]
    positional += [(node, Parameter.POSITIONAL_OR_KEYWORD) for node in arguments.args]
    defaults = [None] * (len(positional) - len(arguments.defaults)) + arguments.defaults
    parameters = [
        make_parameter(*pair, default) for pair, default in zip(positional, defaults, strict=True)
    ]
    if arguments.vararg:
        parameters.append(make_parameter(arguments.vararg, Parameter.VAR_POSITIONAL))
    for node, default in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True):
        parameters.append(make_parameter(node, Parameter.KEYWORD_ONLY, default))
    if arguments.kwarg:
        parameters.append(make_parameter(arguments.kwarg, Parameter.VAR_KEYWORD))
    return inspect.Signature(parameters)


def get_namespace(path):
    """Return the name of the file that has the section for the import path `path`."""
    root = path.partition(".")[0]
    return root if root in ("dataset", "nn", "numpy", "ops", "train") else "mindspore"


def list_parent_paths(path):
    """Return the import paths that contain `path`, nearest first, without the top level."""
    parts = path.split(".")
    return [".".join(parts[:length]) for length in range(len(parts) - 1, 0, -1)]


def load_sections():
    """Return every recorded Section by import path. The top level's path is "mindspore"."""
    sections = {}
    for file in sorted(DIRECTORY.glob("*.txt")):
        for line in file.read_text("utf-8").splitlines():
            if match := re.fullmatch(r"\[(.+)\]( absent)?", line):
                section = sections[match[1]] = Section(is_absent=bool(match[2]))
            elif match := re.fullmatch(r"(\w+) < (\S+)", line):
                section.bases[match[1]] = match[2]
            else:
                name, _, parameters = line.partition("(")
                section.overloads.setdefault(name, []).append(f"({parameters}")
    return sections


def save_sections(sections):
    """Write `sections`, a dict of Section by import path, to the files of their namespaces."""
    lines_by_namespace = {}
    for path, section in sorted(sections.items()):
        lines = lines_by_namespace.setdefault(get_namespace(path), [])
        lines.append(f"[{path}] absent" if section.is_absent else f"[{path}]")
        for name, overloads in sorted(section.overloads.items()):
            if name in section.bases:
                lines.append(f"{name} < {section.bases[name]}")
            lines += [name + overload for overload in overloads]
    for namespace, lines in lines_by_namespace.items():
        (DIRECTORY / f"{namespace}.txt").write_text("\n".join(lines) + "\n", "utf-8")
