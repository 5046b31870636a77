"""Class names, and the files that list them. Sources and record files both come with those."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path

from google.protobuf import text_encoding

from tfr_helpers._support.limits import MAX_CLASSES, MAX_DOCUMENT_BYTES
from tfr_helpers._support.problems import DataError, printable
from tfr_helpers._support.text import read_text

BACKGROUND = "background"


@lru_cache(maxsize=4096)
def _spelt(text: str) -> str:
    return printable(unicodedata.normalize("NFC", text).replace("\xa0", " "))


def class_name(text: object) -> str:
    """One spelling for a name: macOS stores accents apart from their letters, and most editors do not."""
    return _spelt(str(text))


def disagreement(class_lists: Iterable[Sequence[str]]) -> str | None:
    """How the lists give one id two meanings, or one name two ids. An id that is named by its number has no name."""
    name_of: dict[int, str] = {}
    id_of: dict[str, int] = {}
    for names in class_lists:
        for number, name in enumerate(names):
            if name != str(number) and name_of.setdefault(number, name) != name:
                return f"id {number} is {name_of[number]!r} in one and {name!r} in another"
        for name, number in {name: number for number, name in enumerate(names)}.items():
            if id_of.setdefault(name, number) != number:
                return f"{name!r} has the id {id_of[name]} in one and {number} in another"
    return None


def merged(class_lists: Sequence[Sequence[str]]) -> list[str]:
    """One list from lists that do not disagree."""
    names = {number: name for names in class_lists for number, name in enumerate(names) if name != str(number)}
    return [names.get(number, str(number)) for number in range(max(map(len, class_lists), default=0))]


def read_class_file(path: Path, encoding: str | None = None) -> list[str]:
    """Read one name a line, `id:name` lines, or an Object Detection API label map."""
    text = read_text(path, encoding, limit=MAX_DOCUMENT_BYTES)
    lines = [line.strip() for line in text.split("\n") if line.strip(" \t,;")]
    numbered = [re.fullmatch(r"([0-9]{1,9})\s*:(.*)", line) for line in lines]
    if re.search(r"^[ \t]*item\s*:?\s*\{", text, re.MULTILINE):
        by_id = {0: BACKGROUND, **dict(_label_map_items(text, path))}
    elif lines and all(numbered):
        by_id = {int(match[1]): match[2].strip() for match in numbered if match}
        if len(by_id) < len(lines):
            raise DataError(f"{path}: an id is listed twice. Give each line its own id.")
    else:
        by_id = dict(enumerate(re.sub(r'^"(.*)"$', r"\1", line) for line in lines))
    if not by_id or max(by_id) >= MAX_CLASSES:
        raise DataError(f"{path}: expected from 1 to {MAX_CLASSES:,} classes. Write one class name on each line.")
    return [class_name(by_id.get(number, number)) for number in range(max(by_id) + 1)]


def _label_map_items(text: str, path: Path) -> Iterator[tuple[int, str]]:
    tokens = re.findall(r""""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|#.*|[\w.+-]+|[{}]""", text)
    depth, item, previous = 0, dict[str, str](), ""
    for token in tokens:
        depth += (token == "{") - (token == "}")
        if token == "}" and depth == 0:
            try:
                name = item.get("display_name") or item["name"]
                yield abs(int(item["id"])), text_encoding.CUnescape(name[1:-1]).decode()
            except (KeyError, ValueError):
                raise DataError(f"{path}: an item has no readable id or name ({item}). Give it both.") from None
            item = {}
        elif depth == 1 and previous in ("id", "name", "display_name"):
            item[previous] = token
        previous = token
