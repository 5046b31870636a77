"""The one reader of text files: size limits, encodings and line ends."""

import codecs
import re
import unicodedata
import warnings
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import TypeAlias

from tfr_helpers._support.limits import MAX_ANNOTATION_BYTES
from tfr_helpers._support.names import fold
from tfr_helpers._support.problems import DataError, UsageError, some
from tfr_helpers._support.wrong_files import describe

Evidence: TypeAlias = Callable[[], Collection[str]] | None  # gives the folded names of the files on disk

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_LEGACY = ("gb18030", "cp950", "cp1252", "cp932", "cp949", "cp1251", "cp1250")
# Both Chinese standards put the characters of everyday writing in one block, and punctuation in another.
_EVERYDAY = {
    "gb18030": re.compile(rb"[\xa1\xa3\xb0-\xd7][\xa1-\xfe]"),
    "cp950": re.compile(rb"[\xa1\xa4-\xc5].|\xc6[\x40-\x7e]", re.DOTALL),
}


def read_text(
    path: Path, encoding: str | None = None, evidence: Evidence = None, limit: int = MAX_ANNOTATION_BYTES
) -> str:
    return read_texts([path], encoding, evidence, limit)[0]


def read_texts(paths: Sequence[Path], encoding: str | None, evidence: Evidence, limit: int) -> list[str]:
    """Read files that were saved together. Those that are not Unicode settle their encoding between them."""
    try:
        b"-".decode(encoding or "ascii", "ignore")
    except LookupError:
        raise UsageError(f'encoding={encoding!r} is unknown. Pass a name such as "gbk", "big5" or "cp1252".') from None
    try:
        contents = [_read_bytes(path, limit) for path in paths]
        texts = [_as_stated(path, data, encoding) for path, data in zip(paths, contents, strict=True)]
        # A short word can be valid UTF-8 by chance: GBK's word for a cat reads as an e with an accent.
        doubtful = [
            i for i, text in enumerate(texts) if text is None or (not encoding and _only_by_chance(contents[i], text))
        ]
        joined = b"\n".join(contents[index] for index in doubtful)
        if None in texts or (doubtful and _hits(joined.decode("gb18030"), evidence) > _hits(joined.decode(), evidence)):
            chosen = _settle(paths[texts.index(None)], joined, evidence) if None in texts else "gb18030"
            for index in doubtful:
                texts[index] = contents[index].decode(chosen)
        return [(text or "").replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a") for text in texts]
    except MemoryError:
        raise DataError(f"{paths[0]}: there is not enough memory to read it. Divide it into smaller files.") from None


def _read_bytes(path: Path, limit: int) -> bytes:
    try:
        if (size := path.stat().st_size) > limit:
            raise DataError(f"{path}: the file has {size:,} bytes, over the limit of {limit:,}. Divide it.")
        data = path.read_bytes()
    except OSError as error:
        raise DataError(f"{path}: the file cannot be read ({error.strerror}). Check the path and its rights.") from None
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise DataError(f"{path}: this is a spreadsheet or an archive, not text. Save it as CSV, or unpack it.")
    if what := describe(data):
        raise DataError(f"{path}: the file is {what}.")
    return data


def _as_stated(path: Path, data: bytes, encoding: str | None) -> str | None:
    """Decode as the file or the user says, or as UTF-8. None if that leaves the encoding open."""
    stated = next((name for mark, name in _MARKS if data.startswith(mark)), encoding)
    if stated is None and 5 * (start := data[:4096]).count(0) > len(start):
        stated = "utf-16-le" if start[1::2].count(0) > start[::2].count(0) else "utf-16-be"
    declared = re.match(rb"""<\?xml[^>]{0,60}encoding=["'](?!utf|UTF)([\w-]+)""", data)
    try:
        text = data.decode(stated or "utf-8")
    except UnicodeError as error:
        if stated:
            line = data[: getattr(error, "start", 0)].count(b"\n") + 1
            raise DataError(f"{path}, line {line}: this is not {stated} text. Save the file as UTF-8.") from None
        return _try(data, declared[1].decode()) if declared else None
    if "\0" in text:
        raise DataError(f"{path}: the file holds zero bytes, so it is not text. Check the path, or save it as UTF-8.")
    return text.lstrip("\ufeff")


def _try(data: bytes, encoding: str) -> str | None:
    try:
        return data.decode(encoding)
    except (UnicodeError, LookupError):
        return None


def _words(text: str) -> set[str]:
    """The words that have more than ASCII in them."""
    return {word for word in re.findall(r"[0-9A-Za-z\x80-\U0010ffff]+", text) if not word.isascii()}


def _only_by_chance(data: bytes, text: str) -> bool:
    if data.isascii() or re.search("[\u0800-\U0010ffff]", text) or _try(data, "utf-8") != text:
        return False
    return not _is_everyday(data, "cp1252", text) and _is_everyday(data, "gb18030")


def _hits(text: str, evidence: Evidence) -> int:
    """How many of the text's words are found in names on disk."""
    return len(_words(fold(text)) & _words(" ".join(evidence()))) if evidence else 0


def _is_everyday(data: bytes, encoding: str, text: str | None = None) -> bool:
    """Whether the bytes read as ordinary writing in this encoding."""
    words = _words(text or _try(data, encoding) or "")
    if encoding == "cp1252":  # accents stand among plain letters
        letters = [re.sub("[–—‘’“”€°\xa0]", "a", word) for word in words]
        return bool(words) and all(w.isalnum() and 3 * sum(map(str.isascii, w)) >= len(w) for w in letters)
    if encoding not in _EVERYDAY or not words:
        return False
    if all(re.fullmatch(r"[A-Za-z]+[^\x00-\x7f][A-Za-z]*", word) for word in words):
        return False  # an accent and the letter after it, read as one character
    characters = {character for word in words for character in word if not character.isascii()}
    common = sum(bool(_EVERYDAY[encoding].fullmatch(c.encode(encoding, "replace"))) for c in characters)
    return common >= 0.9 * len(characters)


def _settle(path: Path, data: bytes, evidence: Evidence) -> str:
    """Choose among the encodings of older Windows: by the names on disk, then by which reading is ordinary writing."""
    readings: dict[str, str] = {}
    for encoding in _LEGACY:
        if (text := _try(data, encoding)) is not None and text not in readings.values():
            readings[encoding] = text
    hits = {name: _hits(text, evidence) for name, text in readings.items()}
    best = [name for name in hits if hits[name] == max(hits.values()) > 0]
    if len(best) != 1:
        best = [name for name in best or readings if _is_everyday(data, name)]
    if len(best) == 1:
        return best[0]
    if likeliest := _likeliest(data, {name: readings[name] for name in best}):
        words = some(sorted(_words(readings[likeliest])), 3)
        warnings.warn(
            f"{path} is not UTF-8, and was read as {likeliest} ({words}). If that is wrong, pass encoding=.",
            stacklevel=2,
        )
        return likeliest
    line = data[: re.search(rb"[\x80-\xff]|$", data).start()].count(b"\n") + 1  # type: ignore[union-attr]
    options = " or ".join(f"{min(_words(readings[name]), default='')[:20]!r} ({name})" for name in best or readings)
    raise DataError(
        f"{path}, line {line}: the text is not UTF-8, and its encoding cannot be told for certain"
        f"{': it could read ' + unicodedata.normalize('NFC', options) if options else ''}. "
        "Pass encoding= (--encoding), or save the file as UTF-8."
    )


def _likeliest(data: bytes, readings: dict[str, str]) -> str | None:
    """Among readings that could each be writing, the one that is by far the most like it."""
    if not readings:
        return None
    if list(readings) == ["gb18030", "cp950"]:  # a character that no neighbouring standard took over is a rare one
        characters = {character for character in readings["cp950"] if not character.isascii()}
        if len(characters) > 1 and any(
            not any(c.encode(e, "ignore") for e in ("gb2312", "shift_jis", "cp949")) for c in characters
        ):
            return "gb18030"
    import charset_normalizer

    matches = charset_normalizer.from_bytes(data, cp_isolation=list(readings))
    coherent = [match.encoding for match in matches if match.coherence > 0.3 and match.language != "English"]
    return coherent[0] if len(coherent) == 1 and coherent[0] in readings else None


def start_of(path: Path, size: int = 4096) -> str:
    """The first characters of a text file, good enough to look for ASCII words in, whatever the encoding."""
    try:
        with open(path, "rb") as file:
            return file.read(size).replace(b"\0", b"").decode("ascii", "ignore")
    except OSError:
        return ""
