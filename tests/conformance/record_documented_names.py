"""Record MindSpore's documented names. From the repository root, with MindSpore 2.10:

python -m tests.conformance.record_documented_names MINDSPORE_CHECKOUT/docs/api

A name is documented if MindSpore 2.10 has it and either the API index lists it, or its docstring
is written for the API reference. The second rule adds the names that are newer than the index.
`*` marks a name whose docstring lists no platform other than Ascend.
"""

import inspect
import pathlib
import re
import sys
import textwrap

import mindspore

from tests.conformance.documented_names import NAMES_PATH, NAMESPACES, resolve_namespace

CLASS_PAGES = {
    "Tensor": "mindspore/mindspore.Tensor.rst",
    "Parameter": "mindspore/mindspore.Parameter.rst",
    "nn.Cell": "nn/mindspore.nn.Cell.rst",
}
# What `mint` and the compiler are built from: these have docstrings, and no page in the reference.
INTERNAL_NAME = re.compile(r"(Ext|_ext|_cpp|_flag)$|^(convert_bytes|get_bytes|offload_file)")


def read_indexed_names(api_directory):
    """Return the names in the API index, each with its path below `mindspore`."""
    text = "\n".join(
        path.read_text("utf-8") for path in api_directory.glob("api_python_en/mindspore*.rst")
    )
    names = set(re.findall(r"(?m)^ +mindspore\.([\w.]+) *$", text))
    for namespace, page in CLASS_PAGES.items():
        text = (api_directory / "api_python" / page).read_text("utf-8")
        pattern = rf"(?:py:method:: |mindspore\.{namespace}\.)(\w+)"
        names |= {f"{namespace}.{name}" for name in re.findall(pattern, text)}
    return names


def read_platforms(docstring):
    match = re.search(r"Supported Platforms:\s+(.*)", docstring)
    return set(re.findall(r"\w+", match[1])) if match else set()


def has_reference_docstring(namespace, owner, name):
    """Return whether the docstring of `name` is written for the API reference."""
    value = getattr(owner, name)
    is_exported = name in (
        vars(owner) if namespace == "Parameter" else getattr(owner, "__all__", [name])
    )
    if not is_exported or not str(getattr(value, "__module__", "mindspore")).startswith("mind"):
        return False
    if isinstance(value, mindspore.ops.Primitive) or INTERNAL_NAME.search(name):
        return False
    docstring = (value.__doc__ or "") if callable(value) or inspect.isdatadescriptor(value) else ""
    platforms = read_platforms(docstring)
    if platforms or namespace in ("mindspore", "ops", "nn", "train"):
        return bool(platforms - {"Deprecated"})
    if namespace.startswith("mint"):
        return bool(docstring)
    return bool(re.search(r"Examples:|In-?place version|Alias for|:func:", docstring))


def list_documented_names(namespace, indexed_names):
    owner = resolve_namespace("mindspore", namespace)
    prefix = "" if namespace == "mindspore" else f"{namespace}."
    for name, value in inspect.getmembers(owner):
        if name.startswith("_") or inspect.ismodule(value):
            continue
        if prefix + name in indexed_names or has_reference_docstring(namespace, owner, name):
            yield name + "*" * (read_platforms(value.__doc__ or "") == {"Ascend"})


def main(api_directory):
    if not mindspore.__version__.startswith("2.10."):
        sys.exit(f"The names must come from MindSpore 2.10, not {mindspore.__version__}.")
    indexed_names = read_indexed_names(pathlib.Path(api_directory))
    sections = [
        f"[{namespace}]\n"
        + textwrap.fill(" ".join(list_documented_names(namespace, indexed_names)), 100)
        for namespace in NAMESPACES
    ]
    NAMES_PATH.write_text("\n".join(sections) + "\n", "utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
