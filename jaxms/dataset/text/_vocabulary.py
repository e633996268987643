"""Vocabularies, word vectors, and the transforms that look tokens up in them."""

import collections
import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import numpy.typing as npt

from jaxms.core.runtime import dtypes
from jaxms.dataset import _columns
from jaxms.dataset.text._strings import StringTransform, to_string_array
from jaxms.formats import text
from jaxms.typing import DTypeLike, PathLike
from jaxms.validation import ArgumentValidator

if TYPE_CHECKING:
    from jaxms.dataset import Dataset


class Vocab:
    """Maps tokens to ids. `special_tokens` take the first ids if `special_first`, else the last."""

    def __init__(self) -> None:
        self._ids_by_token: dict[str, int] = {}
        self._tokens_by_id: dict[int, str] = {}

    @classmethod
    def from_dict(cls, word_dict: Mapping[str, int]) -> Self:
        """Use the given id for each token."""
        validator, vocab = ArgumentValidator("Vocab"), cls()
        for token, token_id in word_dict.items():
            validator.check_type("word_dict", token, str, "keyed by strs")
            vocab._ids_by_token[str(token)] = validator.check_int("word_dict", token_id, 0)
        vocab._tokens_by_id = {token_id: token for token, token_id in vocab._ids_by_token.items()}
        return vocab

    @classmethod
    def _from_tokens(
        cls,
        tokens: Iterable[str],
        special_tokens: Sequence[str] | None,
        special_first: bool,
        error_type: type[Exception],
    ) -> Self:
        special = special_tokens or ()
        tokens = [*special, *tokens] if special_first else [*tokens, *special]
        if duplicates := [
            token for token, count in collections.Counter(tokens).items() if count > 1
        ]:
            raise error_type(f"For 'Vocab', tokens must be unique, but {duplicates[:5]} repeat.")
        return cls.from_dict({token: token_id for token_id, token in enumerate(tokens)})

    @classmethod
    def from_list(
        cls,
        word_list: Sequence[str],
        special_tokens: Sequence[str] | None = None,
        special_first: bool = True,
    ) -> Self:
        """Number the tokens in order."""
        return cls._from_tokens(word_list, special_tokens, special_first, ValueError)

    @classmethod
    def from_file(
        cls,
        file_path: PathLike,
        delimiter: str = "",
        vocab_size: int | None = None,
        special_tokens: Sequence[str] | None = None,
        special_first: bool = True,
    ) -> Self:
        """Number the first `vocab_size` lines in order, each up to its first `delimiter`."""
        lines = (line.rstrip("\r\n") for line in text.iter_lines(file_path))
        tokens = (line.partition(delimiter)[0] if delimiter else line for line in lines)
        tokens_in_size = itertools.islice(tokens, None if vocab_size == -1 else vocab_size)
        return cls._from_tokens(tokens_in_size, special_tokens, special_first, RuntimeError)

    @classmethod
    def from_dataset(
        cls,
        dataset: "Dataset",
        columns: _columns.ColumnNames | None = None,
        freq_range: tuple[int | None, int | None] | None = None,
        top_k: int | None = None,
        special_tokens: Sequence[str] | None = None,
        special_first: bool = True,
    ) -> Self:
        """Number the `top_k` tokens with counts in `freq_range`: by count, then alphabetically."""
        counts: collections.Counter[str] = collections.Counter()
        for row in dataset._inspect_rows():
            for column in _columns.select_columns(
                row, _columns.normalize_names(columns) or list(row)
            ):
                counts.update(to_string_array("Vocab", column).ravel().tolist())
        low, high = freq_range or (None, None)
        low, limit = low or 0, math.inf if high is None else high
        tokens = [
            t for t, n in counts.items() if low <= n <= limit and t not in (special_tokens or ())
        ]
        tokens.sort(key=lambda token: (-counts[token], token))
        return cls.from_list(tokens[:top_k], special_tokens, special_first)

    def vocab(self) -> dict[str, int]:
        """Return the id of each token."""
        return dict(self._ids_by_token)

    def tokens_to_ids(self, tokens: str | Sequence[str] | np.ndarray) -> int | list[int]:
        """Return the ids, or the id of a single token. That of an unknown token is −1."""
        ids = [self._ids_by_token.get(token, -1) for token in np.ravel(tokens).tolist()]
        return ids[0] if len(ids) == 1 else ids

    def ids_to_tokens(self, ids: int | Sequence[int] | np.ndarray) -> str | list[str]:
        """Return the tokens, or the token of a single id. That of an unknown id is empty."""
        tokens = [self._tokens_by_id.get(token_id, "") for token_id in np.ravel(ids).tolist()]
        return tokens[0] if len(tokens) == 1 else tokens


@dataclass(eq=False)
class Lookup(StringTransform):
    """Replace each token with its id. A token that `vocab` lacks needs `unknown_token`."""

    vocab: Vocab
    unknown_token: str | None = None
    data_type: DTypeLike = dtypes.int32

    def __post_init__(self) -> None:
        validator = ArgumentValidator(self)
        validator.check_type("vocab", self.vocab, Vocab, "a Vocab")
        if self.unknown_token is not None and self.unknown_token not in self.vocab._ids_by_token:
            raise validator.make_error(
                RuntimeError, "unknown_token", "in 'vocab'", self.unknown_token
            )

    def _transform_strings(self, strings: np.ndarray) -> np.ndarray:
        ids_by_token = self.vocab._ids_by_token
        default = -1 if self.unknown_token is None else ids_by_token[self.unknown_token]
        ids = [ids_by_token.get(token, default) for token in strings.ravel().tolist()]
        if -1 in ids:
            raise RuntimeError(
                f"For 'Lookup', the token {strings.item(ids.index(-1))!r} is not in 'vocab', and "
                "'unknown_token' is None."
            )
        return np.array(ids, self.data_type).reshape(strings.shape)


class Vectors:
    """Word vectors."""

    _vectors: dict[str, np.ndarray]

    @classmethod
    def from_file(cls, file_path: PathLike, max_vectors: int | None = None) -> Self:
        """Read lines of a token and its numbers, after an optional line of two sizes."""
        result, size = cls(), None
        result._vectors = {}
        for line_number, line in text.iter_nonempty_lines(file_path):
            token, *numbers = line.rstrip(" ").split(" ")
            if line_number == 1 and len(numbers) == 1 and (token + numbers[0]).isdecimal():
                continue
            if max_vectors and len(result._vectors) == max_vectors:
                break
            size = size or len(numbers)
            try:
                result._vectors.setdefault(token, np.array(numbers, np.float32).reshape(size))
            except ValueError as error:
                raise text.make_line_error(file_path, line_number, error) from None
        if not result._vectors:
            raise RuntimeError(f"{file_path} contains no vectors.")
        return result


class GloVe(Vectors):
    """GloVe's word vectors."""


class FastText(Vectors):
    """fastText's word vectors, from a ".vec" file."""


@dataclass(eq=False)
class ToVectors(StringTransform):
    """Replace each token with its vector; an unknown one with `unk_init`, by default zeros.

    Attributes:
        lower_case_backup: Look an unknown token up again in lower case.
    """

    vectors: Vectors
    unk_init: npt.ArrayLike | None = None
    lower_case_backup: bool = False

    def _transform_strings(self, strings: np.ndarray) -> np.ndarray:
        table = self.vectors._vectors
        result: Any = np.zeros((strings.size, len(next(iter(table.values())))), np.float32)
        for row, token in zip(result, strings.ravel().tolist(), strict=True):
            token = token.lower() if self.lower_case_backup and token not in table else token
            row[:] = table.get(token, 0 if self.unk_init is None else self.unk_init)
        return result[0] if strings.size == 1 else result
