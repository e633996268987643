"""The exceptions for invalid arguments. A damaged file raises RuntimeError."""


class MindRecordException(Exception):
    """The base class."""

    def __init__(self, error_detail: str = "") -> None:
        super().__init__(error_detail)


class ParamValueError(MindRecordException, ValueError):
    """An argument has an invalid value."""


class ParamTypeError(MindRecordException, TypeError):
    """An argument has an invalid type."""

    def __init__(self, param_name: str, expected_type: str) -> None:
        self.args = (param_name, expected_type)

    def __str__(self) -> str:
        return "'{}' must be {}.".format(*self.args)


class MRMInvalidSchemaError(MindRecordException, ValueError):
    """A schema is invalid."""


class MRMDefineIndexError(MindRecordException, ValueError):
    """A field cannot be indexed."""
