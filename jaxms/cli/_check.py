"""`jaxms check`: the MindSpore names in a code base that jaxms lacks, found without running it."""

import ast
import functools
import importlib
import inspect
import json
import os
import pathlib
import sys
import types
import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import jaxms
from jaxms.compat import unsupported

# Larger than any hand-written source file.
MAX_BYTES = 2**25
_FUNCTION_NODES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)


class MissingName(NamedTuple):
    file: str
    line: int
    name: str


def _is_tensor_class(value: object) -> bool:
    return value is jaxms.Tensor or value is jaxms.Parameter


@functools.cache
def _look_up_name(name: str) -> tuple[Any, str | None]:
    """Return the object at a dotted `mindspore` name, or the shortest prefix that jaxms lacks.

    The object is None if the name continues through anything but a module or a Tensor class.
    """
    owner: Any = jaxms
    parts = name.split(".")
    for count, part in enumerate(parts[1:], 2):
        if not (isinstance(owner, types.ModuleType) or _is_tensor_class(owner)):
            return None, None
        try:
            owner = getattr(owner, part)
        except AttributeError:
            try:
                owner = importlib.import_module(f"{owner.__name__}.{part}")
            except ImportError:
                return None, ".".join(parts[:count])
        if getattr(owner, "__module__", None) == unsupported.__name__:
            return None, ".".join(parts[:count])
    return owner, None


def find_missing_prefix(name: str) -> str | None:
    """Return the shortest prefix of a dotted name that jaxms lacks, or a call's missing keyword."""
    path, _, keyword = name.removesuffix("=)").partition("(")
    value, prefix = _look_up_name(path)
    if prefix or not keyword or not callable(value):
        return prefix
    try:
        signature = inspect.signature(value.__init__ if inspect.isclass(value) else value)
    except ValueError:  # a built-in function
        return None
    has_any_keyword = any(p.kind is p.VAR_KEYWORD for p in signature.parameters.values())
    return None if has_any_keyword or keyword in signature.parameters else name


def _infer_tensor_class(node: ast.AST | None, aliases: dict[str, str]) -> str | None:
    """Return an instance name if `node` names a Tensor class, or a function that returns one."""
    name = node and _resolve_dotted_name(node, aliases)
    value = _look_up_name(name.replace("()", ""))[0] if name else None
    if inspect.isfunction(value) and value.__annotations__.get("return") in (
        "Tensor",
        jaxms.Tensor,
    ):
        value = jaxms.Tensor
    return (
        f"mindspore.{value.__name__}()" if value is not None and _is_tensor_class(value) else None
    )


def _resolve_dotted_name(node: ast.AST, aliases: dict[str, str]) -> str | None:
    """Return a name such as "mindspore.ops.add". "mindspore.Tensor()" stands for an instance."""
    if isinstance(node, ast.Name):
        return aliases.get(node.id)
    if isinstance(node, ast.Call):
        return _infer_tensor_class(node.func, aliases)
    base = _resolve_dotted_name(node.value, aliases) if isinstance(node, ast.Attribute) else None
    return base and f"{base}.{node.attr}"  # type: ignore[attr-defined]


def _iter_call_uses(node: ast.Call, aliases: dict[str, str]) -> Iterator[tuple[str, int]]:
    """Yield the method of a Tensor that `node` calls, and each keyword as "name(keyword=)"."""
    if name := _resolve_dotted_name(node.func, aliases):
        path = name.replace("()", "")
        if path != name:
            yield path, node.func.end_lineno or node.lineno
        yield from ((f"{path}({item.arg}=)", item.lineno) for item in node.keywords if item.arg)


def _iter_imports(node: ast.Import | ast.ImportFrom) -> Iterator[tuple[str, str, str, int]]:
    """Yield (local name, the name that it is bound to, imported name, line) for each import."""
    for alias in node.names:
        if isinstance(node, ast.ImportFrom):
            qualified_name = "." * node.level + f"{node.module}.{alias.name}".removesuffix(".*")
            yield alias.asname or alias.name, qualified_name, qualified_name, alias.lineno
        else:
            root_package = alias.name.partition(".")[0]
            yield (
                alias.asname or root_package,
                alias.name if alias.asname else root_package,
                alias.name,
                alias.lineno,
            )


def _is_mindspore(name: str) -> bool:
    return name.partition(".")[0] == "mindspore"


def _iter_name_uses(scope: ast.AST, outer_aliases: dict[str, str]) -> Iterator[tuple[str, int]]:
    """Yield (dotted name, line) in a module or function. Nested functions are visited last."""
    aliases, functions = dict(outer_aliases), []
    pending = list(ast.iter_child_nodes(scope))[::-1]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Import | ast.ImportFrom):
            for local_name, bound_name, imported, line in _iter_imports(node):
                aliases.pop(local_name, None)
                if _is_mindspore(imported):
                    yield imported, line
                    if not find_missing_prefix(bound_name):
                        aliases[local_name] = bound_name
        elif isinstance(node, _FUNCTION_NODES):
            functions.append(node)
        elif isinstance(node, ast.Assign):
            source, target = _resolve_dotted_name(node.value, aliases), node.targets[0]
            if source and isinstance(target, ast.Name):
                yield from _iter_name_uses(ast.Expr(node.value), aliases)
                aliases[target.id] = source
                pending += node.targets[1:]
            else:
                pending += [*node.targets, node.value]
        elif isinstance(node, ast.arg) or isinstance(getattr(node, "ctx", None), ast.Store):
            instance = _infer_tensor_class(getattr(node, "annotation", None), aliases)
            aliases.pop(getattr(node, "arg", None) or getattr(node, "id", ""), None)
            if instance and isinstance(node, ast.arg):
                aliases[node.arg] = instance
            pending += ast.iter_child_nodes(node)
        elif isinstance(node, ast.Attribute) and (name := _resolve_dotted_name(node, aliases)):
            # A program may set any attribute on a Tensor, so only its calls are checked.
            if "()" in name:
                pending.append(node.value)
            else:
                yield name, node.end_lineno or node.lineno
        else:
            if isinstance(node, ast.Call):
                yield from _iter_call_uses(node, aliases)
            pending += list(ast.iter_child_nodes(node))[::-1]
    for function in functions:
        yield from _iter_name_uses(function, aliases)


def _read_notebook_source(content: bytes) -> str:
    """Return the concatenated code cells, with IPython's magics and shell escapes blanked."""
    cells = ("".join(c["source"]) for c in json.loads(content)["cells"] if c["cell_type"] == "code")
    lines = "\n".join(cell for cell in cells if not cell.startswith("%%")).splitlines()
    return "\n".join("" if line.lstrip().startswith(("%", "!")) else line for line in lines)


def _check_file(path: pathlib.Path) -> set[MissingName]:
    if path.stat().st_size > MAX_BYTES:
        raise ValueError("the file is larger than 32 MiB")
    content = path.read_bytes()
    with warnings.catch_warnings(action="ignore"):
        tree = ast.parse(_read_notebook_source(content) if path.suffix == ".ipynb" else content)
    missing = ((find_missing_prefix(name), line) for name, line in _iter_name_uses(tree, {}))
    return {MissingName(str(path), line, name) for name, line in missing if name}


def _iter_source_files(root: pathlib.Path) -> Iterator[pathlib.Path]:
    """Yield the source files, skipping hidden directories and virtual environments."""
    if not root.is_dir():
        yield root
    for directory, subdirectories, files in os.walk(root):
        subdirectories[:] = [
            name
            for name in sorted(subdirectories)
            if not name.startswith(".") and not pathlib.Path(directory, name, "pyvenv.cfg").exists()
        ]
        paths = (
            pathlib.Path(directory, name) for name in sorted(files) if not name.startswith("._")
        )
        yield from (path for path in paths if path.suffix in (".py", ".ipynb") and path.is_file())


def check_path(root: pathlib.Path, as_json: bool) -> int:
    """Print the missing names. Return 1 if there are any, else 2 for an unreadable file, else 0."""
    missing: set[MissingName] = set()
    paths, unreadable_count = list(_iter_source_files(root)), 0
    for path in paths:
        try:
            missing |= _check_file(path)
        except (OSError, SyntaxError, ValueError, KeyError, TypeError, RecursionError) as error:
            unreadable_count += 1
            print(f"jaxms check: cannot read {path}: {error}", file=sys.stderr)
    if as_json:
        print(json.dumps([item._asdict() for item in sorted(missing)], indent=1))
    else:
        for item in sorted(missing):
            print(f"{item.file}:{item.line}: {item.name}")
        names = {item.name for item in missing}
        print(
            f"{len(names)} missing name(s) in {len(paths) - unreadable_count} file(s)",
            file=sys.stderr,
        )
    return 1 if missing else 2 if unreadable_count else 0
