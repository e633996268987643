"""Comparison of a jaxms callable with MindSpore's recorded overloads."""

import ast
import inspect
import typing
from inspect import Parameter

from tests.conformance.signature_format import (
    UNAVAILABLE,
    UNCONSTRAINED,
    VARIADIC_KINDS,
    drop_self,
    is_bare_variadic,
    normalize_signature,
    parse_signature,
)

POSITIONAL_KINDS = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
KEYWORD_KINDS = (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY)


def list_names(signature, kinds):
    return [p.name for p in signature.parameters.values() if p.kind in kinds]


def is_equal_default(expected, actual):
    """Compare two defaults in source text. 1 equals 1.0, but a bool equals only a bool."""
    if expected in ("...", actual):
        return True
    try:
        left, right = ast.literal_eval(str(expected)), ast.literal_eval(str(actual))
    except (SyntaxError, ValueError):
        return False
    return left == right and isinstance(left, bool) == isinstance(right, bool)


def find_name_mismatches(expected, actual, overloads):
    """Yield each parameter of `expected` that binds to another parameter in `actual`, or to none.

    One signature may implement several `overloads`, so a position may have the name that any of
    them gives it, or be variadic if it is in any of them.
    """
    actual_positional = list_names(actual, POSITIONAL_KINDS)
    has_var_positional = bool(list_names(actual, [Parameter.VAR_POSITIONAL]))
    any_var_positional = any(list_names(o, [Parameter.VAR_POSITIONAL]) for o in overloads)
    reported = set()
    for index, name in enumerate(list_names(expected, POSITIONAL_KINDS)):
        names = {n for o in overloads for n in list_names(o, POSITIONAL_KINDS)[index : index + 1]}
        if index >= len(actual_positional):
            if not (has_var_positional and any_var_positional):
                reported.add(name)
                is_keyword_only = name in list_names(actual, [Parameter.KEYWORD_ONLY])
                yield f"'{name}' is keyword-only" if is_keyword_only else f"no '{name}'"
        elif actual_positional[index] not in names and name in list_names(expected, KEYWORD_KINDS):
            reported.add(name)
            yield f"position {index} is '{actual_positional[index]}', not '{name}'"
    has_var_keyword = bool(list_names(actual, [Parameter.VAR_KEYWORD]))
    for name in list_names(expected, KEYWORD_KINDS):
        is_collected = has_var_keyword and expected.parameters[name].default == "..."
        if not (name in reported or name in list_names(actual, KEYWORD_KINDS) or is_collected):
            yield f"no keyword '{name}'"
    for name in list_names(expected, [Parameter.VAR_POSITIONAL]):
        if not has_var_positional:
            yield f"no '*{name}'"


def find_default_mismatches(expected, actual, overloads):
    """Yield each parameter whose default in `actual` is not that of any of the `overloads`."""
    for name, parameter in expected.parameters.items():
        if parameter.default is Parameter.empty or name not in actual.parameters:
            continue
        default = actual.parameters[name].default
        candidates = [o.parameters[name].default for o in overloads if name in o.parameters]
        if default is Parameter.empty:
            yield f"'{name}' is required"
        elif not any(is_equal_default(candidate, default) for candidate in candidates):
            yield f"'{name}' defaults to {default}, not {parameter.default}"


def find_binding_errors(expected, actual):
    """Yield the error of each call that `expected` accepts and `actual` rejects.

    The calls pass the first arguments by position, and then all others or only the required ones
    by keyword.
    """
    named = [p for p in expected.parameters.values() if p.kind not in VARIADIC_KINDS]
    required = [p for p in named if p.default is Parameter.empty]
    minimum_count = len(list_names(expected, [Parameter.POSITIONAL_ONLY]))
    for count in range(minimum_count, len(list_names(expected, POSITIONAL_KINDS)) + 1):
        for passed in (named, required):
            args = [None] * count
            if list_names(expected, [Parameter.VAR_POSITIONAL]):
                args += [None] * (count == len(list_names(expected, POSITIONAL_KINDS)))
            try:
                actual.bind(*args, **{p.name: None for p in passed if p not in named[:count]})
            except TypeError as error:
                yield str(error)


def is_declared_variadic(signature):
    """Return whether `signature` is bare variadic, apart from keywords from its docstring."""
    declared = [p for p in signature.parameters.values() if p.default != "..."]
    return is_bare_variadic(signature.replace(parameters=declared))


def compare_signatures(expected, actual, overloads):
    """Return the differences that make a call valid for `expected` mean another for `actual`."""
    if is_bare_variadic(actual) and not any(map(is_declared_variadic, overloads)):
        return ["the parameters are not named"]
    differences = [
        *find_name_mismatches(expected, actual, overloads),
        *find_default_mismatches(expected, actual, overloads),
    ]
    return differences or list(find_binding_errors(expected, actual))


def find_differences(function, recorded, has_self=False):
    """Return a report of how `function` differs from the `recorded` overloads, or "".

    A function that declares `typing.overload`s needs one that matches each recorded overload.
    """
    if recorded == [UNCONSTRAINED]:
        return ""
    if recorded == [UNAVAILABLE]:
        return "MindSpore's signature is not recorded"

    def get_signature(function):
        signature = normalize_signature(inspect.signature(function))
        return drop_self(signature) if has_self else signature

    overloads, implementation = list(map(parse_signature, recorded)), get_signature(function)
    declared = typing.get_overloads(function) if inspect.isfunction(function) else []
    differences = []
    for expected in overloads:
        if declared:
            options = (compare_signatures(expected, get_signature(f), [expected]) for f in declared)
            differences += min(options, key=len) or find_binding_errors(expected, implementation)
        else:
            differences += compare_signatures(expected, implementation, overloads)
    if not differences:
        return ""
    lines = ["; ".join(dict.fromkeys(differences))]
    lines += [f"    MindSpore {text}" for text in recorded]
    return "\n".join([*lines, f"    jaxms     {implementation}"])
