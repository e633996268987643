"""Unsupported names can be imported, and raise with their reason when they are used."""

import functools

import pytest

import jaxms
from jaxms.compat import unsupported


@pytest.mark.parametrize("reason", unsupported.UNSUPPORTED_NAMES)
def test_every_listed_name_raises_with_its_reason(reason):
    for namespace, names in unsupported.UNSUPPORTED_NAMES[reason].items():
        path = [] if namespace == "mindspore" else namespace.split(".")
        for name in names.split():
            value = functools.reduce(getattr, [*path, name], jaxms)
            with pytest.raises(NotImplementedError) as error:
                value()
            assert f"{name}': {reason}" in str(error.value)


def test_placeholder_raises_only_when_it_is_used():
    from jaxms.ops.operations import DataType, GetNext

    class Subclass(GetNext):
        pass

    assert not isinstance(1, GetNext)
    with pytest.raises(NotImplementedError, match="device queue"):
        Subclass([], [], 1, "queue")
    with pytest.raises(NotImplementedError, match="compiler"):
        _ = DataType.F32_Default
