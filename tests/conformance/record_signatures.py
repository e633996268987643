"""Record MindSpore's signatures. From the repository root, in an environment with MindSpore 2.10:

python -m tests.conformance.record_signatures [IMPORT_PATH ...]

It records the import paths that already have a section, and those given, such as `nn.layer`.
Every public callable is recorded, so adding a name to jaxms needs no new recording.
"""

import enum
import functools
import importlib
import inspect
import re
import sys
import types
from inspect import Parameter

import mindspore

from tests.conformance import signature_format
from tests.conformance.signature_format import (
    UNAVAILABLE,
    UNCONSTRAINED,
    Section,
    Source,
    drop_self,
    is_bare_variadic,
    list_parent_paths,
    normalize_signature,
    parse_signature,
)

# A class's methods are recorded under the first of these paths that exports it.
PRIMARY_PATHS = ["nn", "train", "mindspore", "ops", "dataset", "dataset.vision"]
# Hooks that only MindSpore's own compiler and dataset engine call.
ENGINE_HOOKS = re.compile(r"(infer|check)_(shape|dtype|value|elim)|parse(_\w+)?")
# Tensor methods in C++ that have neither a signature nor a docstring.
UNDOCUMENTED_METHODS = {"set_dtype": "(dtype, /)"} | dict.fromkeys(
    [
        "dim", "is_complex", "is_init", "is_pinned", "is_shared", "is_signed", "pin_memory",
        "storage", "t", "untyped_storage",
    ],
    "()",
)  # fmt: skip
# Functions that take `*args`, and whose docstring has no signature that parses.
SIGNATURES_BY_NAME = {
    "mint.empty": "(*size, dtype=None, device=None, pin_memory=False)",
    "mint.kthvalue": "(input, k, dim=-1, keepdim=False)",
}


def import_path(path):
    """Return MindSpore's module at `path`, or None if MindSpore 2.10 has none."""
    if path == "mindspore":
        return mindspore
    try:
        return importlib.import_module(f"mindspore.{path}")
    except ImportError:
        module = functools.reduce(
            lambda m, name: getattr(m, name, None), path.split("."), mindspore
        )
        return module if inspect.ismodule(module) else None


def unwrap_decorators(function):
    """Follow decorators that forward `*args, **kwargs` and do not set `__wrapped__`."""
    function = inspect.unwrap(function)
    if inspect.isfunction(function) and "<locals>" in function.__qualname__:
        variables = inspect.getclosurevars(function).nonlocals
        for name in ("fn", "func", "method"):
            if inspect.isfunction(variables.get(name)):
                return unwrap_decorators(variables[name])
    return function


def read_documented_overloads(docstring):
    """Return the signatures in a docstring's first line and in its overload directives."""
    prefix = r"(?:\A\s*|\.\. (?:method|function):: )(?:[\w.]+\.)?"
    texts = re.findall(prefix + r"\w+(\(.*?\))(?: *->.*)?$", docstring, re.MULTILINE)
    return [parse_signature(re.sub(r"\b(mstype|mindspore)\.", "", text)) for text in texts]


def read_documented_parameters(docstring, heading, kind):
    """Return the parameters that are listed under `heading`, with their documented defaults."""
    block = re.search(rf"^{heading}:\n((?: +.*\n|\n)+)", docstring + "\n", re.MULTILINE)
    parameters = []
    for entry in re.split(r"^    (?=\S)", block[1], flags=re.MULTILINE) if block else ():
        if match := re.match(r"(\w+) ?\(", entry):
            default = re.search(r"Default:?\s+``(.+?)``", entry)
            source = re.sub(r"\b(mstype|mindspore)\.", "", default[1]) if default else None
            parameters.append(
                Parameter(match[1], kind, default=Source(source) if source else Parameter.empty)
            )
    return parameters


def add_documented_keywords(signature, docstring):
    """Name the keywords that the docstring lists for the `**kwargs` of `signature`."""
    parameters = list(signature.parameters.values())
    if not parameters or parameters[-1].kind is not Parameter.VAR_KEYWORD:
        return signature
    names = [
        parameter.name
        for heading in ("Args", "Keyword Args")
        for parameter in read_documented_parameters(docstring, heading, Parameter.KEYWORD_ONLY)
    ]
    if nested := re.search(r"^    \*\*kwargs.*\n((?:     .*\n|\n)+)", docstring, re.MULTILINE):
        names += re.findall(r"^ {8,12}- (\w+) \(", nested[1], re.MULTILINE)
    keywords = [
        Parameter(name, Parameter.KEYWORD_ONLY, default=Source("..."))
        for name in dict.fromkeys(names)
        if name not in signature.parameters and name not in ("args", "kwargs")
    ]
    return signature.replace(parameters=[*parameters[:-1], *keywords, parameters[-1]])


def describe_callable(name, function, docstring, has_self=False):
    """Return the text of each overload of `function`."""
    docstring = inspect.cleandoc(docstring or "")
    try:
        signature = normalize_signature(inspect.signature(unwrap_decorators(function)))
        signature = drop_self(signature) if has_self else signature
    except (TypeError, ValueError):
        signature = None
    if signature is None or str(signature) == "(*args, **kwargs)":
        try:
            overloads = read_documented_overloads(docstring)
            if not overloads and name == "__init__":
                kind = Parameter.POSITIONAL_OR_KEYWORD
                parameters = read_documented_parameters(docstring, "Args", kind)
                is_named = parameters and parameters[0].name != "args"
                overloads = [inspect.Signature(parameters)] if is_named else []
        except (SyntaxError, ValueError):
            return [UNAVAILABLE]
        if overloads:
            return list(dict.fromkeys(map(str, overloads)))
    if signature is None:
        return [UNAVAILABLE]
    if name == "__call__" and is_bare_variadic(signature):
        return [UNCONSTRAINED]
    return [str(add_documented_keywords(signature, docstring))]


def describe_constructor(cls):
    """Return the text of each overload of the constructor of `cls`."""
    if cls.__init__ is object.__init__:
        is_custom = inspect.isfunction(cls.__new__)
        return describe_callable("__new__", cls.__new__, None, True) if is_custom else ["()"]
    if not inspect.isfunction(cls.__init__) and not cls.__doc__:  # a C++ class, not for users
        return [UNCONSTRAINED]
    if not inspect.isfunction(cls.__init__) and cls.__name__ in (
        "BatchInfo",
        "CharNGram",
        "FastText",
        "GloVe",
        "Vectors",
    ):  # C++ classes whose instances come from the pipeline or from `from_file`
        return [UNCONSTRAINED]
    if cls in (mindspore.nn.RNN, mindspore.nn.GRU, mindspore.nn.LSTM):
        # These forward to their base class, after its `mode`. RNN's docstring has another order:
        # its `nonlinearity` works only as a keyword.
        (text,) = describe_callable("__init__", cls.__base__.__init__, None, True)
        suffix = ", *, nonlinearity='tanh')" if cls is mindspore.nn.RNN else ")"
        return [text.replace("(mode, ", "(").removesuffix(")") + suffix]
    return describe_callable("__init__", cls.__init__, cls.__doc__, True)


def probe_undocumented_overloads(name, documented):
    """Return the overloads of a C++ Tensor method that have keywords missing from `documented`.

    An invalid call lists all overloads without defaults, so each parameter is recorded as required.
    """
    try:
        getattr(mindspore.Tensor([1.0]), name)(invalid_keyword=None)
    except (TypeError, RuntimeError) as error:
        listed = re.findall(r'^"Tensor\.\w+(\(.*\))"$', str(error), re.MULTILINE)
    else:
        return []
    documented_names = [parse_signature(text).parameters.keys() for text in documented]
    overloads = dict.fromkeys(re.sub(r"=<[^>]*>", "", text) for text in listed)
    return [
        text
        for text in overloads
        if not any(set(re.findall(r"\w+", text)) <= names for names in documented_names)
    ]


def describe_methods(cls):
    """Return the overloads of each public method of `cls`, and of `__call__`, by name."""
    if cls is mindspore.Parameter:  # an instance has a generated class that also extends Tensor
        cls = type(cls(mindspore.Tensor([0.0])))
    methods = {}
    for name in dir(cls):
        if (name.startswith("_") and name != "__call__") or ENGINE_HOOKS.fullmatch(name):
            continue
        attribute = inspect.getattr_static(cls, name)
        if inspect.isroutine(attribute) and callable(method := getattr(cls, name)):
            has_self = not isinstance(attribute, staticmethod)
            method = getattr(method, "__func__", method)  # a classmethod, with its `cls`
            has_self = has_self and not isinstance(attribute, types.ClassMethodDescriptorType)
            methods[name] = describe_callable(name, method, method.__doc__, has_self)
            if methods[name] == [UNAVAILABLE] and name in UNDOCUMENTED_METHODS:
                methods[name] = [UNDOCUMENTED_METHODS[name]]
            is_cpp_method = isinstance(attribute, types.MethodDescriptorType)
            if (
                is_cpp_method
                and issubclass(cls, mindspore.Tensor)
                and UNAVAILABLE not in methods[name]
            ):
                methods[name] += probe_undocumented_overloads(name, methods[name])
    return methods


def list_public_callables(module):
    """Return the functions, classes and operator instances that `module` exports, by name.

    A package exports what it imports. A plain module exports what it defines or lists in `__all__`.
    """

    def is_exported(name, value):
        origin = str(getattr(value, "__module__", ""))
        if name in getattr(module, "__all__", ()) or origin == module.__name__:
            return True
        return is_facade and origin.startswith("mindspore") and not name.endswith("_")

    is_facade = hasattr(module, "__path__") or module.__name__ == "mindspore.ops.functional"
    return {
        name: value
        for name, value in inspect.getmembers(module, callable)
        if not name.startswith("_")
        and is_exported(name, value)
        and not (inspect.isclass(value) and issubclass(value, enum.Enum))
    }


def record_class(section, path, name, cls, qualified_names):
    """Add the constructor of `cls`, and the methods that differ from its recorded base class's."""
    section.overloads[name] = describe_constructor(cls)
    # A class that is recorded under another name counts as its own base.
    bases = cls.__mro__[qualified_names[id(cls)] == f"{path}.{name}" :]
    bases += (mindspore.Tensor,) if cls is mindspore.Parameter else ()
    base = next((base for base in bases if id(base) in qualified_names), None)
    inherited = describe_methods(base) if base else {}
    if base:
        section.bases[name] = qualified_names[id(base)]
    for method, overloads in describe_methods(cls).items():
        if overloads != inherited.get(method):
            section.overloads[f"{name}.{method}"] = overloads


def record_sections(paths):
    """Return a Section for each import path, without the names that a parent path exports too."""
    paths = PRIMARY_PATHS + sorted(set(paths) - set(PRIMARY_PATHS))
    modules = {path: import_path(path) for path in paths}
    exports = {path: list_public_callables(m) if m else {} for path, m in modules.items()}
    members, qualified_names = {}, {}
    for path in paths:
        inherited = {}
        for parent in reversed(list_parent_paths(path)):
            inherited |= exports.get(parent, {})
        members[path] = {k: v for k, v in exports[path].items() if inherited.get(k) is not v}
        for name, value in members[path].items():
            qualified_names.setdefault(id(value), f"{path}.{name}")
    sections = {path: Section(is_absent=modules[path] is None) for path in paths}
    for path, section in sections.items():
        for name, value in members[path].items():
            if inspect.isclass(value):
                record_class(section, path, name, value, qualified_names)
            elif f"{path}.{name}" in SIGNATURES_BY_NAME:
                section.overloads[name] = [SIGNATURES_BY_NAME[f"{path}.{name}"]]
            elif inspect.isroutine(value):
                section.overloads[name] = describe_callable(name, value, value.__doc__)
            else:
                section.overloads[name] = describe_callable(
                    "__call__", type(value).__call__, None, True
                )
    return sections


def main(new_paths):
    if not mindspore.__version__.startswith("2.10."):
        sys.exit(f"The signatures must come from MindSpore 2.10, not {mindspore.__version__}.")
    signature_format.save_sections(record_sections([*signature_format.load_sections(), *new_paths]))


if __name__ == "__main__":
    main(sys.argv[1:])
