"""Free text as counts of words, and of pairs of neighbouring words, in any script.

A word is a run of letters, digits and their marks, in lower case and in Unicode's form NFKC. In
scripts that are written without spaces each character is a word, so pairs do the work there.
"""

import functools
import unicodedata
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from logitlab import threads
from logitlab.arrays import Array, Indices, slices
from logitlab.table import levels
from logitlab.table.table import Coded

_GAP, _LETTER, _WHOLE_WORD = range(3)
_UNSPACED = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR")
_TASK_BYTES = 2_000_000  # A task's arrays then stay in the processor's cache.
_BY_BYTE = np.array([chr(byte).isalnum() or byte > 127 for byte in range(256)])


class Words(NamedTuple):
    """A column of texts. A term is a word, or two words."""

    words: Any  # the distinct ones, as an Arrow array
    terms: Array  # (2, terms): each term's words. A single word's second is -1.
    counts: Any  # CSR, of shape (rows, terms)
    lookups: dict[int, Any]  # for those who match the terms with their own, and would do it once

    @classmethod
    def of(cls, column: Coded) -> Words:
        import pyarrow as pa
        import scipy.sparse

        used, rows = np.unique(column.codes, return_inverse=True)
        texts = [levels.as_text(column.levels[code]) for code in used.tolist()]
        mean_length = 1 + sum(map(len, texts)) // max(1, len(texts))
        tasks = slices(len(texts), _TASK_BYTES // mean_length)
        with threads.parallel(mean_length * len(texts) > _TASK_BYTES):
            by_task = threads.ordered_map(lambda task: _split(texts[task]), tasks)
        pieces, lengths = zip(*by_task, strict=True)
        tokens = pa.chunked_array(pieces).dictionary_encode().combine_chunks()
        words, codes = tokens.dictionary, tokens.indices.to_numpy().astype(np.int64)
        owners = np.arange(len(texts)).repeat(np.concatenate(lengths))
        together = owners[1:] == owners[:-1]
        pairs = pa.array((codes[:-1] * len(words) + codes[1:])[together]).dictionary_encode()
        keys, of_pairs = pairs.dictionary.to_numpy(), pairs.indices.to_numpy() + len(words)
        single_words = [np.arange(len(words)), np.full(len(words), -1)]
        terms = np.hstack([single_words, np.divmod(keys, len(words) or 1)])
        ends = np.cumsum([0, *map(len, pieces)])
        of_tokens = np.full(len(codes), -1)  # the pair that each word begins
        of_tokens[:-1][together] = of_pairs

        def counted(task: int) -> Any:
            span, own = slice(ends[task], ends[task + 1]), tasks[task]
            # A cell is one integer, with its text in the high half and its term in the low half, so
            # one sort counts them all. A word that begins no pair gives a negative one.
            high_halves = (owners[span] - own.start) << 32
            cells = (high_halves | np.array([codes[span], of_tokens[span]])).ravel()
            cells, counts = np.unique(cells[cells >= 0], return_counts=True)
            starts = cells.searchsorted(np.arange(own.stop - own.start + 1) << 32)
            parts = counts.astype(np.int32), cells.astype(np.int32), starts.astype(np.int32)
            return scipy.sparse.csr_array(parts, (own.stop - own.start, terms.shape[1]))

        with threads.parallel(len(tasks) > 1):
            counts = scipy.sparse.vstack(threads.ordered_map(counted, range(len(tasks))), "csr")
        return cls(words, terms, counts[rows], {})

    @classmethod
    def joined(cls, parts: Sequence[Words]) -> Words:
        """One under another. A word may then be listed once for each part."""
        import pyarrow as pa
        import scipy.sparse

        used = [np.unique(part.counts.indices) for part in parts]
        starts = np.cumsum([0, *(len(part.words) for part in parts)])
        triples = list(zip(parts, used, starts, strict=False))
        terms = [
            np.where(one.terms[:, own] < 0, -1, one.terms[:, own] + start)
            for one, own, start in triples
        ]
        counts = scipy.sparse.block_diag([one.counts[:, own] for one, own, _ in triples], "csr")
        return cls(pa.concat_arrays([part.words for part in parts]), np.hstack(terms), counts, {})

    def take(self, rows: slice | Indices) -> Words:
        return self._replace(counts=self.counts[rows])


def of_one_text(text: str) -> list[str]:
    """The words that `_split` finds, without NumPy or Arrow."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    forms = {_GAP: " ", _LETTER: "{}", _WHOLE_WORD: " {} "}
    spaced = {ord(letter): forms[_role(ord(letter))].format(letter) for letter in set(folded)}
    return folded.translate(spaced).split()


@functools.cache
def _role(code_point: int) -> int:
    character = chr(code_point)
    if unicodedata.category(character) == "So":  # An emoji says as much as a word.
        return _WHOLE_WORD
    if unicodedata.category(character)[0] not in "LMN":
        return _GAP
    return _WHOLE_WORD if unicodedata.name(character, "").startswith(_UNSPACED) else _LETTER


def _split(texts: list[str]) -> tuple[Any, Indices]:
    """All words of some texts as one Arrow array, and how many each text has.

    The bytes are cut where they change between a word and a gap, which takes no regular expression.
    """
    import pyarrow as pa

    folded = (text if text.isascii() else unicodedata.normalize("NFKC", text) for text in texts)
    encoded = [text.casefold().encode(errors="replace") for text in folded]
    data = np.frombuffer(b" ".join([b"", *encoded, b"    "]), np.uint8)
    in_word = _BY_BYTE.take(data)
    leads = np.flatnonzero(data >= 0xC0)  # the first bytes of the characters beyond ASCII
    sizes = 2 + (data[leads] >= 0xE0) + (data[leads] >= 0xF0)
    points = np.frombuffer(data[data >= 0x80].tobytes().decode().encode("utf-32-le"), np.uint32)
    distinct, which = np.unique(points, return_inverse=True)
    roles = np.array(list(map(_role, distinct.tolist())), np.int8)[which]
    for offset in range(4):
        in_word[leads[(roles == _GAP) & (offset < sizes)] + offset] = False
    is_cut = np.append(False, in_word[1:] != in_word[:-1])
    is_cut[leads[roles == _WHOLE_WORD]] = is_cut[(leads + sizes)[roles == _WHOLE_WORD]] = True
    cuts = np.append(np.flatnonzero(is_cut), len(data))
    is_word = in_word[cuts[:-1]]
    pieces = pa.LargeStringArray.from_buffers(len(cuts) - 1, pa.py_buffer(cuts), pa.py_buffer(data))
    ends = np.cumsum([0, *(len(text) + 1 for text in encoded)])
    return pieces.filter(pa.array(is_word)), np.diff(cuts[:-1][is_word].searchsorted(ends))
