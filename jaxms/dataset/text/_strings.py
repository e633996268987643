"""Transforms of each string of a column, and of sequences of tokens."""

import enum
import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt
import regex

from jaxms.dataset.transforms import Transform
from jaxms.typing import DTypeLike
from jaxms.validation import ArgumentValidator


def to_str(array: np.ndarray, encoding: str = "utf8") -> np.ndarray:
    """Decode an array of bytes. An array of strs is returned as it is."""
    ArgumentValidator("to_str").check_type("array", array, np.ndarray, "a NumPy array")
    return array if array.dtype.kind == "U" else np.char.decode(array, encoding)


def to_bytes(array: np.ndarray, encoding: str = "utf8") -> np.ndarray:
    """Encode an array of strs."""
    ArgumentValidator("to_bytes").check_type("array", array, np.ndarray, "a NumPy array")
    return np.char.encode(array, encoding)


def to_string_array(owner: str, values: npt.ArrayLike) -> np.ndarray:
    array = np.asarray(values)
    if array.dtype.kind not in "SU" and array.size:
        raise RuntimeError(f"For '{owner}', the input must be strings, but got {array.dtype}.")
    return np.asarray(to_str(array) if array.size else array, str)


class StringTransform(Transform):
    """A transform of a column of strings. A subclass defines `_transform_strings`."""

    def _transform_strings(self, strings: np.ndarray) -> Any:
        raise NotImplementedError

    def __call__(self, strings: npt.ArrayLike) -> Any:
        return self._transform_strings(to_string_array(type(self).__name__, strings))


def _map_strings(
    function: Callable[[str], Any], strings: np.ndarray, dtype: Any = str
) -> np.ndarray:
    return np.array(list(map(function, strings.ravel().tolist())), dtype).reshape(strings.shape)


class NormalizeForm(enum.IntEnum):
    """Unicode's normalization forms."""

    NONE = 0
    NFC = 1
    NFKC = 2
    NFD = 3
    NFKD = 4


def normalize_text(string: str, form: NormalizeForm) -> str:
    name: Any = NormalizeForm(form).name
    return string if form == NormalizeForm.NONE else unicodedata.normalize(name, string)


def fold_case(string: str) -> str:
    """Apply Unicode's NFKC_Casefold."""
    folded = unicodedata.normalize("NFKC", string).casefold()
    return unicodedata.normalize("NFKC", regex.sub(r"\p{Default_Ignorable_Code_Point}", "", folded))


class CaseFold(StringTransform):
    """Fold the case, and normalize to NFKC."""

    def _transform_strings(self, strings: np.ndarray) -> np.ndarray:
        return _map_strings(fold_case, strings)


@dataclass(eq=False)
class NormalizeUTF8(StringTransform):
    """Apply a Unicode normalization."""

    normalize_form: NormalizeForm = NormalizeForm.NFKC

    def _transform_strings(self, strings: np.ndarray) -> np.ndarray:
        return _map_strings(lambda string: normalize_text(string, self.normalize_form), strings)


@dataclass(eq=False)
class RegexReplace(StringTransform):
    """Replace each match of `pattern`, or the first. In `replace`, "$1" is the first group."""

    pattern: str
    replace: str
    replace_all: bool = True

    def _expand_replacement(self, match: Any) -> str:
        return re.sub(r"\\(.)|\$(\d)", lambda x: x[1] or match[int(x[2])] or "", self.replace)

    def _transform_strings(self, strings: np.ndarray) -> np.ndarray:
        pattern, count = regex.compile(self.pattern), int(not self.replace_all)
        return _map_strings(lambda x: pattern.sub(self._expand_replacement, x, count), strings)


@dataclass(eq=False)
class ToNumber(StringTransform):
    """Parse each string as `data_type`."""

    data_type: DTypeLike

    def _transform_strings(self, strings: np.ndarray) -> np.ndarray:
        dtype = np.dtype(self.data_type)
        try:
            with np.errstate(over="raise"):
                return _map_strings(float if dtype.kind == "f" else int, strings, dtype)
        except (ValueError, ArithmeticError) as error:
            raise RuntimeError(f"For 'ToNumber', a string is not a {dtype}: {error}.") from None


@dataclass(eq=False)
class AddToken(StringTransform):
    """Add `token` at the beginning, or the end, of each sequence."""

    token: str
    begin: bool = True

    def _transform_strings(self, strings: np.ndarray) -> np.ndarray:
        tokens = np.full((*strings.shape[:-1], 1), self.token)
        return np.concatenate([tokens, strings] if self.begin else [strings, tokens], -1)


@dataclass(eq=False)
class Ngram(StringTransform):
    """The n-grams for each size in `n`. A pad is (token, count), with at most n − 1 used."""

    n: int | Sequence[int]
    left_pad: tuple[str, int] = ("", 0)
    right_pad: tuple[str, int] = ("", 0)
    separator: str = " "

    def _transform_strings(self, strings: np.ndarray) -> np.ndarray:
        ngrams = []
        for size in np.atleast_1d(self.n).tolist():
            left, right = (
                [token] * min(count, size - 1) for token, count in (self.left_pad, self.right_pad)
            )
            tokens = [*left, *strings.tolist(), *right]
            starts = range(len(tokens) - size + 1)
            ngrams += [self.separator.join(tokens[i : i + size]) for i in starts] or [""]
        return np.array(ngrams, str)


@dataclass(eq=False)
class SlidingWindow(Transform):
    """Each window of `width` consecutive elements of a vector."""

    width: int
    axis: int = 0

    def __post_init__(self) -> None:
        ArgumentValidator(self).check_int("width", self.width, 1)
        ArgumentValidator(self).check_number("axis", self.axis, "[-1, 0]")

    def __call__(self, x: npt.ArrayLike) -> np.ndarray:
        if (array := np.asarray(x)).ndim != 1:
            raise RuntimeError(
                f"For 'SlidingWindow', the input must be a vector, but got {array.shape}."
            )
        if len(array) < self.width:
            return array[:0]
        return np.lib.stride_tricks.sliding_window_view(array, self.width).copy()


@dataclass(eq=False)
class Truncate(Transform):
    """Keep the first `max_seq_len` elements of each sequence."""

    max_seq_len: int

    def __post_init__(self) -> None:
        ArgumentValidator(self).check_int("max_seq_len", self.max_seq_len, 1)

    def __call__(self, x: npt.ArrayLike) -> np.ndarray:
        return np.asarray(x)[..., : self.max_seq_len]


@dataclass(eq=False)
class TruncateSequencePair(Transform):
    """Shorten the longer of two sequences, or else the second, to a total of `max_length`."""

    max_length: int

    def __call__(
        self, first: npt.ArrayLike, second: npt.ArrayLike
    ) -> tuple[np.ndarray, np.ndarray]:
        first, second = np.asarray(first), np.asarray(second)
        first = first[: max(-(-self.max_length // 2), self.max_length - len(second))]
        return first, second[: self.max_length - len(first)]
