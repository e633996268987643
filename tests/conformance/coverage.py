"""Finding the public names that the conformance suite uses."""

import ast
import functools
import inspect

from tests.conformance import programs
from tests.conformance.cases import FAMILIES


def find_attribute_names(source, *prefixes):
    """Return each `name` for which `source` contains an expression `prefix.name`.

    Strings, comments and attributes of other objects do not count. A leading `ms.` is optional.
    """
    owners = {prefix.removeprefix("ms.") for prefix in prefixes}
    return {
        node.attr
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Attribute) and ast.unparse(node.value).removeprefix("ms.") in owners
    }


@functools.cache
def find_recorded_names(prefix):
    """Return the attributes of `prefix`, such as "ops", whose results are recorded.

    A case that only checks an exception type does not count.
    """
    codes = [case.code for cases in FAMILIES.values() for case in cases if not case.raises]
    return find_attribute_names("\n".join([inspect.getsource(programs), *codes]), prefix)
