"""Putting users' text into a figure as it is."""

from functools import cache
from typing import Any

from matplotlib import font_manager

from tfr_helpers._support.problems import printable

_DEFAULT = "DejaVu Sans"


def literal(text: str) -> dict[str, Any]:
    """Matplotlib's arguments for text with no mathematics in it, and installed fonts for all its characters."""
    text = printable(text)
    families = [_DEFAULT]
    for character in dict.fromkeys(text):
        if not character.isascii() and (family := _family_with(character)) and family not in families:
            families.append(family)
    return {"s": text, "parse_math": False, "usetex": False, "fontfamily": families}


@cache
def _family_with(character: str) -> str | None:
    def preference(font: font_manager.FontEntry) -> tuple[bool, bool, str]:
        return font.name != _DEFAULT, "Sans" not in font.name, font.name

    for font in sorted(font_manager.fontManager.ttflist, key=preference):
        usable = font.style == "normal" and font.weight in (400, "normal") and "Last Resort" not in font.name
        if usable and ord(character) in _characters(font.fname):
            return font.name
    return None


@cache
def _characters(file: str) -> frozenset[int]:
    try:
        return frozenset(font_manager.get_font(file).get_charmap())
    except (OSError, RuntimeError):  # a font that has been removed, or that FreeType cannot open
        return frozenset()
