"""The exceptions for files that cannot be read."""


class DataError(RuntimeError):
    """A data file is missing or corrupt. The message is one line and names the file."""


class CheckpointError(ValueError):
    """A checkpoint is missing or corrupt. The message names the file and the cause."""


def make_record_error(path: object, record_index: int, cause: object) -> DataError:
    return DataError(f"cannot read record {record_index} of {path}: {cause}")
