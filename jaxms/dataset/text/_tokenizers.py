"""Tokenizers. With `with_offsets`, each also returns the UTF-8 start and end of its tokens."""

import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import regex

from jaxms.dataset._columns import Operation
from jaxms.dataset.text._strings import (
    NormalizeForm,
    StringTransform,
    fold_case,
    normalize_text,
    to_string_array,
)
from jaxms.dataset.text._vocabulary import Vocab
from jaxms.dataset.transforms import Transform
from jaxms.validation import ArgumentValidator

Token: TypeAlias = tuple[str, int, int]
"""The text of a token, and its start and end in bytes."""

_SPECIAL_TOKEN = r"\[(?:CLS|SEP|UNK|PAD|MASK|unused\d+)\]"
# ASCII's symbols, all punctuation, and the blocks of CJK ideographs: each is a token by itself.
_SINGLE_CHARACTER_TOKEN = (
    r"[!-/:-@\[-`{-~\p{P}\u3400-\u4DBF\u4E00-\u9FFF\uF900-\uFAFF"
    r"\U00020000-\U0002A6DF\U0002A700-\U0002CEAF\U0002F800-\U0002FA1F]"
)


def _locate_tokens(pieces: Iterable[tuple[str, bool]]) -> Iterator[Token]:
    """Yield the pieces that are marked as kept, from all the consecutive pieces of a text."""
    start = 0
    for piece, is_kept in pieces:
        end = start + len(piece.encode())
        if piece and is_kept:
            yield piece, start, end
        start = end


def _split_text(text: str, delimiter_pattern: str, keep_pattern: str) -> Iterator[Token]:
    """Split at the matches of `delimiter_pattern`, and keep those that `keep_pattern` matches."""
    pieces, start = [], 0
    for match in regex.finditer(delimiter_pattern, text):
        is_kept = bool(keep_pattern and regex.fullmatch(keep_pattern, match[0]))
        pieces += [(text[start : match.start()], True), (match[0], is_kept)]
        start = match.end()
    return _locate_tokens([*pieces, (text[start:], True)])


class _Tokenizer(StringTransform):
    """A subclass defines `_tokenize`. A text with no tokens gives one empty token."""

    with_offsets: bool
    _accepts_vectors = False

    def _tokenize(self, text: str) -> Iterable[Token]:
        raise NotImplementedError

    def _transform_strings(self, strings: np.ndarray) -> np.ndarray | tuple[np.ndarray, ...]:
        if strings.ndim > self._accepts_vectors:
            raise RuntimeError(
                f"For '{type(self).__name__}', the input must be one string, but got the shape "
                f"{strings.shape}."
            )
        tokens = [token for text in strings.ravel().tolist() for token in self._tokenize(text)]
        texts, *offsets = zip(*(tokens or [("", 0, 0)]), strict=True)
        return (
            (np.array(texts), *np.array(offsets, np.uint32))
            if self.with_offsets
            else np.array(texts)
        )


@dataclass(eq=False)
class WhitespaceTokenizer(_Tokenizer):
    """Split at Unicode's whitespace."""

    with_offsets: bool = False

    def _tokenize(self, text: str) -> Iterable[Token]:
        return _split_text(text, r"\p{White_Space}+", "")


@dataclass(eq=False)
class UnicodeCharTokenizer(_Tokenizer):
    """Split into code points."""

    with_offsets: bool = False

    def _tokenize(self, text: str) -> Iterable[Token]:
        return _locate_tokens((character, True) for character in text)


@dataclass(eq=False)
class RegexTokenizer(_Tokenizer):
    """Split at `delim_pattern`. A delimiter that matches `keep_delim_pattern` is a token too."""

    delim_pattern: str
    keep_delim_pattern: str = ""
    with_offsets: bool = False

    def _tokenize(self, text: str) -> Iterable[Token]:
        return _split_text(text, self.delim_pattern, self.keep_delim_pattern)


@dataclass(eq=False)
class BasicTokenizer(_Tokenizer):
    """BERT's first step: split at whitespace, and around punctuation and CJK ideographs.

    Attributes:
        lower_case: Fold the case and remove accents, instead of applying `normalization_form`.
        preserve_unused_token: Keep tokens such as "[CLS]" and "[unused1]" whole.
    """

    lower_case: bool = False
    keep_whitespace: bool = False
    normalization_form: NormalizeForm = NormalizeForm.NONE
    preserve_unused_token: bool = True
    with_offsets: bool = False

    def _normalize(self, text: str) -> str:
        if self.lower_case:
            parts = (
                regex.split(f"({_SPECIAL_TOKEN})", text) if self.preserve_unused_token else [text]
            )
            parts[::2] = map(fold_case, parts[::2])
            text = regex.sub(r"\p{Mn}", "", unicodedata.normalize("NFD", "".join(parts)))
        else:
            text = normalize_text(text, self.normalization_form)
        return regex.sub(r"[\p{Cc}\p{Cf}]", " ", text)

    def _tokenize(self, text: str) -> Iterable[Token]:
        kept = [_SPECIAL_TOKEN] * self.preserve_unused_token + [_SINGLE_CHARACTER_TOKEN]
        delimiters = "|".join([*kept, r"\s+"])
        return _split_text(
            self._normalize(text),
            delimiters,
            delimiters if self.keep_whitespace else "|".join(kept),
        )


@dataclass(eq=False)
class WordpieceTokenizer(_Tokenizer):
    """Split each word into the longest pieces in `vocab`, from the left.

    Attributes:
        unknown_token: Replaces a word that cannot be split. If empty, the word is kept.
    """

    vocab: Vocab
    suffix_indicator: str = "##"
    max_bytes_per_token: int = 100
    unknown_token: str = "[UNK]"
    with_offsets: bool = False
    _accepts_vectors = True

    def __post_init__(self) -> None:
        ArgumentValidator(self).check_type("vocab", self.vocab, Vocab, "a Vocab")

    def _tokenize(self, text: str) -> Iterable[Token]:
        byte_count, pieces, start = len(text.encode()), [], 0
        unknown = [(self.unknown_token or text, 0, byte_count)]
        if byte_count > self.max_bytes_per_token:
            return unknown
        while start < len(text):
            prefix = self.suffix_indicator if start else ""
            ends = range(len(text), start, -1)
            end = next(
                (i for i in ends if prefix + text[start:i] in self.vocab._ids_by_token), None
            )
            if end is None:
                return unknown
            pieces.append(
                (prefix + text[start:end], len(text[:start].encode()), len(text[:end].encode()))
            )
            start = end
        return pieces


@dataclass(eq=False)
class BertTokenizer(_Tokenizer):
    """BasicTokenizer, then WordpieceTokenizer."""

    vocab: Vocab
    suffix_indicator: str = "##"
    max_bytes_per_token: int = 100
    unknown_token: str = "[UNK]"
    lower_case: bool = False
    keep_whitespace: bool = False
    normalization_form: NormalizeForm = NormalizeForm.NONE
    preserve_unused_token: bool = True
    with_offsets: bool = False

    def __post_init__(self) -> None:
        self._basic = BasicTokenizer(
            self.lower_case,
            self.keep_whitespace,
            self.normalization_form,
            self.preserve_unused_token,
        )
        self._wordpiece = WordpieceTokenizer(
            self.vocab, self.suffix_indicator, self.max_bytes_per_token, self.unknown_token
        )

    def _tokenize(self, text: str) -> Iterable[Token]:
        return [
            (piece, offset + start, offset + end)
            for word, offset, _ in self._basic._tokenize(text)
            for piece, start, end in self._wordpiece._tokenize(word)
        ]


@dataclass(eq=False)
class PythonTokenizer(Transform):
    """Split a string with a function that returns a list of strs."""

    tokenizer: Callable[[str], Sequence[str]]

    def _list_children(self) -> Sequence[Operation]:
        return [self.tokenizer]

    def __call__(self, in_array: np.ndarray) -> np.ndarray:
        strings = to_string_array("PythonTokenizer", in_array)
        tokens = [self.tokenizer(text) for text in strings.ravel().tolist()]
        return np.array(tokens, str).reshape(*strings.shape, -1)
