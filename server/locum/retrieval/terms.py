"""Turns text in any language into the 64-bit terms that keyword search counts.

Stored postings depend on every detail here: a change needs all documents indexed again.
"""

import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, pairwise

import regex
from msgspec import Struct
from xxhash import xxh3_64_intdigest

MAX_QUERY_TERMS = 512

# Beginnings of words stand in for stems, which would need to know the language.
_STEM_LENGTHS = (4, 6)
# A long word has three terms. An exact number or code should count for as much.
_EXACT_WEIGHT = 2.0
_LONGEST_CACHED = 40

_LETTER = r"[\p{L}\p{M}]"
_SYLLABIC = rf"[{_LETTER}&&[\p{{Han}}\p{{Hiragana}}\p{{Katakana}}\p{{Hangul}}ー]]"
_UNSPACED = rf"[{_LETTER}&&[\p{{Thai}}\p{{Lao}}\p{{Khmer}}\p{{Myanmar}}\p{{Tibetan}}]]"
_ALPHANUMERIC = rf"[[{_LETTER}\p{{N}}]--{_SYLLABIC}--{_UNSPACED}]"
_RUNS = regex.compile(rf"(?V1)({_SYLLABIC}+)|({_UNSPACED}+)|({_ALPHANUMERIC}+(?:[-_./:]{_ALPHANUMERIC}+)*)")
_ATOMS = regex.compile(rf"{_LETTER}+|\p{{N}}+")
# Four or more characters with a digit or an underscore, other than the likes of "1990", "19th" and "50km".
_CODE = regex.compile(r"(?=.*[0-9_])(?![0-9]{1,4}[a-z]{0,2}$).{4,}")
# These join articles and prepositions to the front of a word, so its beginning says little.
_SEMITIC = regex.compile(r"[\p{Arabic}\p{Hebrew}]")
_UNSEEN = regex.compile(r"(?V1)[[\p{Cf}\p{Variation_Selector}\u0640]--\u200b]")
_DASHES = regex.compile(r"[\u2010-\u2013\u2212]")
_DIGITS = regex.compile(r"(?V1)[\d--0-9]")
_ACCENTS = regex.compile(r"(?V1)[\p{Mn}&&[\u0300-\u036f\u0591-\u06ff]]")
_VARIANTS = str.maketrans("ıøłđةىیک", "ioldهييك")


class QueryTerms(Struct, frozen=True):
    """`codes` has two terms for each part number or error code: as written, and without separators."""

    weights: dict[int, float]
    codes: list[tuple[int, int]]


def text_terms(text: str) -> Iterator[int]:
    """With repeats."""
    return chain.from_iterable(
        [_cached_terms(piece) if len(piece) <= _LONGEST_CACHED else _terms(piece) for piece in text.split()]
    )


def query_terms(query: str) -> QueryTerms:
    """A long query keeps its numbers and codes, and then its first words."""
    weights = {term: weight for piece in query.split() for term, weight in _weighted(piece)}
    kept = sorted(weights, key=lambda term: -weights[term])[:MAX_QUERY_TERMS]
    compounds = {compound for piece in query.split() for *_, compound in _RUNS.findall(_normalised(piece))}
    codes = [(_hash(f"={code}"), _hash(_joined(code))) for code in compounds if _CODE.fullmatch(code)]
    return QueryTerms({_hash(term): weights[term] for term in kept}, codes)


def _terms(piece: str) -> tuple[int, ...]:
    return tuple(_hash(term) for term, _ in _weighted(piece))


_cached_terms = lru_cache(maxsize=100_000)(_terms)


def _weighted(piece: str) -> Iterator[tuple[str, float]]:
    for syllabic, unspaced, compound in _RUNS.findall(_normalised(piece)):
        if compound:
            yield from _compound_terms(compound)
        else:
            grams = _grams(syllabic, 1, 2) if syllabic else _grams(unspaced, 2, 3)
            yield from ((gram, 1.0) for gram in grams)


def _normalised(piece: str) -> str:
    if piece.isascii():
        return piece.lower()
    piece = unicodedata.normalize("NFKC", _UNSEEN.sub("", piece)).casefold()
    return str(_DIGITS.sub(lambda digit: str(unicodedata.digit(digit[0], 0)), _DASHES.sub("-", piece)))


def _compound_terms(compound: str) -> Iterator[tuple[str, float]]:
    """`xk-4471b` is found as written, without its separators, inside a longer code, and by its parts."""
    atoms = _ATOMS.findall(compound)
    for atom in atoms:
        if atom.isnumeric():
            yield atom, _EXACT_WEIGHT if len(atom) > 2 else 1.0
        else:
            yield from ((term, 1.0) for term in _word_terms(atom))
    if len(atoms) > 1:
        yield from ((f"={whole}", _EXACT_WEIGHT) for whole in _wholes(compound))
        yield _joined(compound), 1.0
        yield from ((f"{left}-{right}", 1.0) for left, right in pairwise(atoms))


def _joined(compound: str) -> str:
    return _plain("".join(_ATOMS.findall(compound)))


def _wholes(compound: str) -> list[str]:
    """A code keeps its identity in a path, in a list such as `a-1/a-2`, and after a label such as `id:`."""
    sections = compound.replace(":", "/").split("/")
    return [compound, *sections] if len(sections) > 1 else sections


def _word_terms(word: str) -> Iterator[str]:
    plain = _plain(word)
    yield plain
    if plain != word:
        yield word
    if _SEMITIC.match(plain):
        yield from (f"~{gram}" for gram in _grams(plain, 3))
    else:
        yield from (f"{plain[:length]}*" for length in _STEM_LENGTHS if len(plain) >= length)


def _plain(word: str) -> str:
    if word.isascii():
        return word
    return unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFD", word))).translate(
        _VARIANTS
    )


def _grams(run: str, *lengths: int) -> Iterator[str]:
    return (
        run[start : start + length]
        for start in range(len(run))
        for length in lengths
        if start + length <= len(run)
    )


def _hash(term: str) -> int:
    """Signed, like a bigint."""
    return xxh3_64_intdigest(term.encode()) - 2**63
