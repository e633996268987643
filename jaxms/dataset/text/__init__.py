"""Tokenizers, vocabularies and other transforms for columns of strings."""

from jaxms.dataset.text._strings import (
    AddToken,
    CaseFold,
    Ngram,
    NormalizeForm,
    NormalizeUTF8,
    RegexReplace,
    SlidingWindow,
    ToNumber,
    Truncate,
    TruncateSequencePair,
    to_bytes,
    to_str,
)
from jaxms.dataset.text._tokenizers import (
    BasicTokenizer,
    BertTokenizer,
    PythonTokenizer,
    RegexTokenizer,
    UnicodeCharTokenizer,
    WhitespaceTokenizer,
    WordpieceTokenizer,
)
from jaxms.dataset.text._vocabulary import FastText, GloVe, Lookup, ToVectors, Vectors, Vocab
