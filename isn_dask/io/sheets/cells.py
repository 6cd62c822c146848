"""What the text of a cell means: a number, a missing value or neither."""

import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from isn_dask.io.files import option

_WORDS = ("NA", "N/A", "NaN", "Null", "None", "Missing", "ND", "N.A.", "N.D.", "#N/A", "<NA>")
_TOOLS = ("Filtered", "No Data")  # Spectronaut's and Olink's
_CLINICAL = ("Not Available", "Not Applicable", "Not Evaluated", "Unknown", "Discrepancy")
MISSING = frozenset(
    spelling
    for word in (*_WORDS, *_TOOLS, *map("[{}]".format, _CLINICAL), "", ".", "-", "--", "'--", "?")
    for spelling in (word, word.lower(), word.upper())
)

_MISSING = pa.array(sorted(MISSING))
_NUMBER = re.compile(r"[-+−]?(\d[\d.,]*|[.,]\d+)([eE][-+]?\d+)?|[-+]?inf(inity)?", re.I | re.A)


class NotNumber(Exception):
    """The cell at `position` is neither a number nor a missing value."""

    def __init__(self, position: int, text: str) -> None:
        self.position, self.text = position, text

    def advice(self, flags: str) -> str:
        way_out = "Correct it or leave it empty" + f", or see {option('columns')}" * (not flags)
        if is_number(self.text):
            way_out = f"Give the file's decimal mark, '.' or ',', as {option('decimal', flags)}"
        return f"{self.text[:40]!r} is not a number. {way_out}."


def is_number(text: str) -> bool:
    """Whether `text` looks like a number under either decimal mark."""
    return _NUMBER.fullmatch(text) is not None


def key(name: str) -> str:
    """A column's name without case, spaces or punctuation, for comparing."""
    return re.sub(r"[\W_]+", "", name.casefold())


def keys(names: list[str]) -> list[str]:
    """The `key` of each name. Names are single lines, and there may be millions."""
    return re.sub(r"[^\w\n]|_", "", "\n".join(names).casefold()).split("\n")[: len(names)]


def decimal_mark(texts: Iterable[str], separator: str) -> tuple[str | None, str]:
    """The decimal mark of some cells, or None if it could be either; and a cell that shows it."""
    texts = list(texts)
    commas = [text for text in texts if "," in text and is_number(text)]
    points = (text for text in texts if "." in text and is_number(text))
    point = next(points, None)
    if commas and point:
        return None if separator == ";" else ".", point
    if commas:
        could_group = separator != ";" and all(_grouped(text, ",") for text in commas)
        return None if could_group else ",", commas[0]
    # 1.234 beside 512 could be a count of over a thousand, unless commas split the cells.
    if point and separator != "," and all(_grouped(text, ".") for text in chain([point], points)):
        return (None, point) if any(re.fullmatch(r"-?\d{3}", text) for text in texts) else (".", "")
    return ".", ""


def to_numbers(texts: pa.Array, decimal: str = ".", *, grouped: bool = False) -> np.ndarray:
    """Cells as float64, with NaN for missing. `grouped` allows thousands separators."""
    if decimal == ".":
        with suppress(pa.ArrowInvalid):  # tidy cells need nothing more
            return _floats(_without_missing(texts))
    texts = pc.utf8_trim_whitespace(texts)
    clean = _without_missing(pc.replace_substring(texts, "−", "-"))
    if grouped:
        mark = "," if decimal == "." else "."
        fits = pc.match_substring_regex(clean, rf"^-?\d{{1,3}}([{mark}]\d{{3}})+([{decimal}]\d*)?$")
        clean = pc.if_else(fits, pc.replace_substring(clean, mark, ""), clean)
    if decimal == ",":
        clean = pc.replace_substring(pc.replace_substring(clean, ".", ";"), ",", ".")
    try:
        return _floats(clean)
    except pa.ArrowInvalid:
        pattern = r"(?i)^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf(inity)?|nan)$"
        position = pc.index(pc.match_substring_regex(clean, pattern), False).as_py()
        raise NotNumber(position, texts[position].as_py()) from None


def buffers(texts: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Where each string starts, with the end of the last; and the bytes."""
    _, offsets, data = texts.buffers()
    bounds = np.frombuffer(offsets, np.int32, len(texts) + 1, 4 * texts.offset)
    return bounds, np.frombuffer(data or b"", np.uint8)


def _without_missing(texts: pa.Array) -> pa.Array:
    # Only what does not end in a digit can be a word for missing, so few cells need looking up.
    bounds, data = buffers(texts)
    is_valid = bounds[1:] > bounds[:-1]
    if len(data):
        is_valid &= data.take(bounds[1:] - 1) - np.uint8(ord("0")) < 10
    if not len(unsure := np.flatnonzero(~is_valid)):
        return texts
    is_valid[unsure] = ~pc.is_in(texts.take(unsure), _MISSING).to_numpy(zero_copy_only=False)
    parts = bounds, data, np.packbits(is_valid, bitorder="little")
    return pa.StringArray.from_buffers(len(texts), *map(pa.py_buffer, parts))


def _floats(texts: pa.Array) -> np.ndarray:
    return texts.cast(pa.float64()).to_numpy(zero_copy_only=False)


def _grouped(text: str, mark: str) -> bool:
    return re.fullmatch(rf"-?[1-9]\d{{0,2}}([{mark}]\d{{3}})+", text) is not None
