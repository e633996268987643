"""Generates documentation pages from the code.

MkDocs calls `on_files` for the front page and the reference. `python docs/generate.py` rewrites
`supported.md`.
"""

import functools
import inspect
import pathlib
import re
import textwrap
from collections.abc import Callable
from types import ModuleType
from typing import TYPE_CHECKING, Any, TypeVar

import jaxms

if TYPE_CHECKING:
    from mkdocs.config.defaults import MkDocsConfig
    from mkdocs.structure.files import Files

DOCS_DIRECTORY = pathlib.Path(__file__).parent
REFERENCE_MODULES = [
    "jaxms",
    "nn",
    "ops",
    "functional",
    "optim",
    "parallel",
    "train",
    "dataset",
    "dataset.vision",
    "models",
]
SUPPORTED_NAMESPACES = [
    "jaxms",
    "nn",
    "ops",
    "ops._grad_ops",
    "numpy",
    "scipy.linalg",
    "scipy.optimize",
    "mint",
    "mint.linalg",
    "mint.special",
    "mint.nn",
    "mint.nn.functional",
    "mint.optim",
    "mint.distributed",
    "experimental.optim",
    "common.initializer",
    "communication",
    "runtime",
    "hal",
    "train",
    "amp",
    "boost",
    "dataset",
    "dataset.config",
    "dataset.text",
    "dataset.transforms",
    "dataset.vision",
    "mindrecord",
    "nn.probability.bijector",
    "nn.probability.distribution",
    "Tensor",
    "Parameter",
    "nn.Cell",
]
IMPORTED_HELPERS = ("apply_operation", "ArgumentValidator", "rng")


def _is_exported(path: str, name: str, value: object) -> bool:
    """Whether `value` is API of the module `path`, and not an imported helper or type variable."""
    if name[0] == "_" or name in IMPORTED_HELPERS or isinstance(value, TypeVar | ModuleType):
        return False
    if name == "Tensor":
        return path == "jaxms"
    return str(getattr(value, "__module__", "")).startswith(
        ("jaxms", "jax.numpy", "jax._src.numpy")
    )


def _get_public_members(path: str) -> dict[str, Any]:
    owner = jaxms if path == "jaxms" else functools.reduce(getattr, path.split("."), jaxms)
    members = inspect.getmembers(owner)
    if inspect.isclass(owner):
        bases = [base for base in owner.__mro__ if base.__module__.startswith("jaxms")]
        defined = {name for base in bases for name in vars(base)}
        return {name: value for name, value in members if name[0] != "_" and name in defined}
    return {name: value for name, value in members if _is_exported(path, name, value)}


def render_supported_names() -> str:
    lines = ["# Supported names", "", "`python docs/generate.py` writes this page from the code."]
    for path in SUPPORTED_NAMESPACES:
        names = ", ".join(f"`{name}`" for name in _get_public_members(path))
        lines += ["", f"## {path}", "", textwrap.fill(names, 100)]
    return "\n".join(lines) + "\n"


def _render_section(match: re.Match[str]) -> str:
    title, body = match[1], textwrap.dedent(match[2]).strip()
    if title in ("Args", "Attributes", "Raises"):
        body = re.sub(r"(?m)^([\w*]+(?:, [\w*]+)*):", r"- `\1`:", body)
    elif title.startswith("Example") and "```" not in body:
        body = f"```python\n{body}\n```"
    return f"**{title}**\n\n{body}\n\n"


def _render_docstring(docstring: str) -> str:
    """Convert the indented sections of a Google-style docstring to Markdown."""
    return re.sub(r"(?m)^([A-Z]\w+):\n((?:    .*\n|\n)+)", _render_section, docstring + "\n")


def _render_entry(name: str, value: Callable[..., Any], level: int) -> str:
    function = value.__init__ if inspect.isclass(value) else value
    try:
        signature = inspect.signature(function)
        parameters = [
            p.replace(annotation=p.empty)
            for key, p in signature.parameters.items()
            if key != "self"
        ]
        declaration = (
            f"{name}{signature.replace(parameters=parameters, return_annotation=signature.empty)}"
        )
    except (TypeError, ValueError):
        declaration = name
    declaration = re.sub(r"<(function|object).*?>", "...", declaration)
    body = _render_docstring(inspect.getdoc(value) or "")
    return f"{'#' * level} {name}\n\n```python\n{textwrap.fill(declaration, 90)}\n```\n\n{body}\n"


def render_reference(path: str) -> str:
    entries = [f"# {path}\n"]
    for name, value in _get_public_members(path).items():
        if callable(value):
            entries.append(_render_entry(name, value, 2))
            methods = vars(value).items() if inspect.isclass(value) else ()
            entries += [
                _render_entry(f"{name}.{key}", method, 3)
                for key, method in methods
                if key[0] != "_" and inspect.isfunction(method) and method.__doc__
            ]
    return "\n".join(entries)


def on_files(files: "Files", config: "MkDocsConfig") -> "Files":
    from mkdocs.structure.files import File

    readme = (DOCS_DIRECTORY.parent / "README.md").read_text("utf-8").replace("](docs/", "](")
    pages = {"index.md": re.sub(r"\[([^]]+)\]\((?:LICENSE|notebooks)[^)]*\)", r"\1", readme)}
    pages |= {f"reference/{path}.md": render_reference(path) for path in REFERENCE_MODULES}
    for name, content in pages.items():
        files.append(File.generated(config, name, content=content))
    return files


if __name__ == "__main__":
    (DOCS_DIRECTORY / "supported.md").write_text(render_supported_names(), "utf-8")
