"""Every call that MindSpore 2.10 accepts binds to the same parameters in jaxms.

`pytest tests/conformance/test_signatures.py -k ops` lists the differences of one namespace.
"""

import collections
import functools
import importlib
import inspect
import pickle
import re
import typing

import pytest

import jaxms
from jaxms.compat import aliases, unsupported
from tests.conformance import signature_format
from tests.conformance.signature_checks import find_differences

SECTIONS = signature_format.load_sections()
CLASS_NAMESPACES = ["Tensor", "Parameter", "Cell"]
NAMESPACES = [
    *CLASS_NAMESPACES,
    *["ops", "nn", "numpy", "train", "dataset", "initializer", "communication", "toplevel"],
]
NAMESPACE_BY_ROOT = {"amp": "train", "boost": "train", "profiler": "train", "log": "train"}


def import_path(path):
    return jaxms if path == "mindspore" else importlib.import_module(f"jaxms.{path}")


def get_namespace(path, name):
    root = path.removeprefix("common.").partition(".")[0]
    if name in CLASS_NAMESPACES:
        return name
    return root if root in NAMESPACES else NAMESPACE_BY_ROOT.get(root, "toplevel")


def collect_methods(path, class_name):
    """Return the recorded overloads of a class's methods by name, with the inherited ones."""
    section = SECTIONS[path]
    base = section.bases.get(class_name)
    inherited = collect_methods(*base.rsplit(".", 1)) if base else {}
    if base == "nn.Cell" and class_name != "Cell":
        del inherited["construct"]  # abstract, so it accepts no call
    return inherited | {
        name.partition(".")[2]: overloads
        for name, overloads in section.overloads.items()
        if name.startswith(f"{class_name}.")
    }


@functools.cache
def list_shared_callables():
    """Return (import path, name, jaxms's object, recorded section's path) for each shared name."""
    shared = {}
    # An object that has several paths is listed under the shortest, and the top level is last.
    for path in sorted(SECTIONS, key=lambda p: (p.startswith("common"), p == "mindspore", len(p))):
        if SECTIONS[path].is_absent:
            continue
        module = import_path(path)
        exported_names = set(dir(module))
        sources = {}
        for source in (*reversed(signature_format.list_parent_paths(path)), path):
            names = SECTIONS[source].overloads if source in SECTIONS else ()
            sources |= {name: source for name in names if "." not in name}
        for name, source in sources.items():
            if unsupported.find_reason(path, name) or name.endswith(("Ext", "_ext")):
                continue
            if name in exported_names or (source == path and hasattr(module, name)):
                value = getattr(module, name)
                key = (name, id(value), *SECTIONS[source].overloads[name])
                shared.setdefault(key, (path, name, value, source))
    return [row for row in shared.values() if not inspect.ismodule(row[2])]


def is_static(attribute):
    return isinstance(attribute, staticmethod | classmethod)


def list_checks(path, name, value, source):
    """Yield (label, jaxms's callable, recorded overloads, has_self) for one shared name."""
    label, overloads = f"{path}.{name}", SECTIONS[source].overloads[name]
    if not inspect.isclass(value):
        yield label, value, overloads, False
        return
    constructor = value.__init__ if value.__init__ is not object.__init__ else value.__new__
    yield (
        label,
        (lambda self: None) if constructor is object.__new__ else constructor,
        overloads,
        True,
    )
    for method, overloads in collect_methods(source, name).items():
        owner = next((base for base in value.__mro__ if method in vars(base)), object)
        is_unsupported = getattr(vars(owner).get(method), "__module__", "") == unsupported.__name__
        if owner.__module__.startswith("jaxms") and not is_unsupported:
            has_self = not is_static(inspect.unwrap(vars(owner)[method], stop=is_static))
            # The documentation of a method that is written in C++ lists `self`.
            overloads = [re.sub(r"^\(self\b(, )?", "(", overload) for overload in overloads]
            yield f"{label}.{method}", getattr(value, method), overloads, has_self


@functools.cache
def group_checks():
    """Return the checks by namespace. An inherited method is checked once, in its base class."""
    checks, seen = collections.defaultdict(list), set()

    def get_depth(row):
        is_base_class = row[1] in CLASS_NAMESPACES
        return (not is_base_class, len(row[2].__mro__) if inspect.isclass(row[2]) else 0)

    for path, name, value, source in sorted(list_shared_callables(), key=get_depth):
        for label, function, overloads, has_self in list_checks(path, name, value, source):
            key = (id(getattr(function, "__func__", function)), *overloads)
            if label.count(".") == path.count(".") + 1 or label.endswith("__call__"):
                key = (name, *key)
            if key not in seen:
                seen.add(key)
                checks[get_namespace(path, name)].append((label, function, overloads, has_self))
    return checks


def fail_with_report(lines, total_count):
    if lines:
        report = "\n".join([*sorted(lines), f"{len(lines)} of {total_count} differ"])
        pytest.fail(report, pytrace=False)


@pytest.mark.parametrize("namespace", NAMESPACES)
def test_signatures_match(namespace):
    checks = group_checks()[namespace]
    assert checks
    reports = {
        label: find_differences(function, overloads, has_self)
        if callable(function)
        else "is not callable"
        for label, function, overloads, has_self in checks
    }
    fail_with_report([f"{label}: {text}" for label, text in reports.items() if text], len(checks))


def is_picklable_by_reference(function):
    try:
        return pickle.loads(pickle.dumps(function)) is function
    except (pickle.PicklingError, AttributeError):
        return False


@pytest.mark.parametrize("namespace", NAMESPACES)
def test_pickle_by_reference(namespace):
    values = {
        f"{path}.{name}": value
        for path, name, value, _ in list_shared_callables()
        if get_namespace(path, name) == namespace
        and (inspect.isfunction(value) or inspect.isclass(value))
    }
    assert values
    lines = [
        f"{label}: pickle does not find it as {value.__module__}.{value.__qualname__}"
        for label, value in values.items()
        if not is_picklable_by_reference(value)
    ]
    fail_with_report(lines, len(values))


def test_every_served_path_is_recorded():
    paths = {
        path.removeprefix("jaxms.")
        for path in [*aliases.PUBLIC_SOURCES_BY_PATH, *aliases.LAZY_MODULES]
    }
    missing = " ".join(sorted(paths - SECTIONS.keys()))
    assert not missing, f"Run `python -m tests.conformance.record_signatures {missing}`."


@pytest.mark.parametrize(
    ("recorded", "function", "expected"),
    [
        (["(x, y=1)"], lambda x, y=1.0, extra=None, *, old=None: None, ""),
        (["(x, y=1)"], lambda y, x=1: None, "position 0 is 'y', not 'x'"),
        (["(x, y=1)"], lambda x, y=True: None, "'y' defaults to True, not 1"),
        (["(x, y=1)"], lambda x, y: None, "'y' is required"),
        (["(x, y=1)"], lambda x, *, y=1: None, "'y' is keyword-only"),
        (["(x, y=1)"], lambda x, /, y=1: None, "no keyword 'x'"),
        (["(x, *, y=1)"], lambda x, **options: None, "no keyword 'y'"),
        (["(x)"], lambda x, extra: None, "missing a required argument: 'extra'"),
        (["(x)"], lambda *args, **kwargs: None, "the parameters are not named"),
        (["(*sizes)"], lambda sizes: None, "no '*sizes'"),
        (["(dim)", "(axis=0)"], lambda dim=None, *, axis=0: None, ""),
        (["(a, b)", "(c, a)"], lambda a=0, b=0, *, c=0: None, "multiple values for argument 'a'"),
        (["(?)"], lambda: None, "MindSpore's signature is not recorded"),
    ],
)
def test_comparison_reports_each_difference(recorded, function, expected):
    assert find_differences(function, recorded).partition("\n")[0].split("; ")[0] == expected


def test_comparison_uses_declared_overloads():
    @typing.overload
    def split(size, dim=0): ...
    @typing.overload
    def split(sections, axis=0): ...
    def split(*args, **kwargs): ...

    assert not find_differences(split, ["(size, dim=0)", "(sections, axis=0)"])
    assert "'axis' defaults to 0" in find_differences(split, ["(sections, axis=1)"])
