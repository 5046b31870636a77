"""Putting users' text into a figure as it is."""

from contextlib import suppress
from functools import cache
from typing import Any

from matplotlib.font_manager import fontManager, get_font

from tfr_helpers._support.problems import printable

_DEFAULT = "DejaVu Sans"


def literal(text: str) -> dict[str, Any]:
    """Matplotlib's arguments for text with no mathematics in it, and installed fonts for all its characters."""
    text = printable(text)
    families = dict.fromkeys([_DEFAULT, *(_family_with(character) for character in text if not character.isascii())])
    return {"s": text, "parse_math": False, "usetex": False, "fontfamily": list(families)}


@cache
def _family_with(character: str) -> str:
    """Given every installed family, Matplotlib would choose by itself, but slowly and with all their files open."""
    regular = [font for font in fontManager.ttflist if font.style == "normal" and font.weight in (400, "normal")]
    regular.sort(key=lambda font: (font.name != _DEFAULT, "Sans" not in font.name, font.name))
    for font in regular:
        with suppress(OSError, RuntimeError):  # a font that has been removed, or that FreeType cannot open
            if "Last Resort" not in font.name and get_font(font.fname).get_char_index(ord(character)):
                return font.name
    return _DEFAULT
