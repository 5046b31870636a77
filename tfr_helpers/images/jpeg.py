"""Reading a JPEG's header, and decoding it strictly."""

import re
import struct
from typing import NamedTuple

import simplejpeg

from tfr_helpers._support.problems import Fault
from tfr_helpers.sample import Array

_MARKER = re.compile(rb"\xff[^\x00\xff]")
_FRAME_MARKERS = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_DAMAGE = re.compile("premature end|bad huffman|bad arithmetic|instead of RST|inconsistent progression", re.IGNORECASE)


class Header(NamedTuple):
    height: int
    width: int
    channels: int
    orientation: int
    ordinary: bool  # TensorFlow decodes this kind, and to the same colours as everyone else


def read_header(data: bytes) -> Header:
    """Walk the segments before the first scan. Pillow takes 0.2 ms for this, more than storing the file takes."""
    at, orientation, adobe, frame = 2, 0, False, None
    while (found := _MARKER.search(data, at)) and (marker := data[found.end() - 1]) != 0xDA:
        at = found.end()
        if 0xD0 <= marker <= 0xD9 or marker == 0x01:  # these have no length
            continue
        end = at + max(2, int.from_bytes(data[at : at + 2], "big"))
        if marker in _FRAME_MARKERS and at + 8 <= len(data):
            frame = (marker, *struct.unpack_from(">BHHB", data, at + 2))
        elif marker == 0xE1 and not orientation and data.startswith(b"Exif\0", at + 2):
            orientation = _orientation(data[at + 8 : end])
        elif marker == 0xEE:
            adobe = data.startswith(b"Adobe", at + 2)
        at = end
    if not found or frame is None:
        raise Fault("the JPEG ends inside its header, or the header is damaged. Replace or remove the file.")
    kind, bits, height, width, components = frame
    ordinary = kind <= 0xC2 and bits == 8 and (components in (1, 3) or (components == 4 and adobe))
    return Header(height, width, 1 if components == 1 else 3, orientation or 1, ordinary)


def _orientation(exif: bytes) -> int:
    order = "<" if exif.startswith(b"II") else ">"
    try:
        (start,) = struct.unpack_from(order + "I", exif, 4)
        (entries,) = struct.unpack_from(order + "H", exif, start)
        for at in range(start + 2, start + 2 + 12 * entries, 12):
            tag, kind = struct.unpack_from(order + "HH", exif, at)
            if tag == 0x0112:
                (value,) = struct.unpack_from(order + ("I" if kind == 4 else "H"), exif, at + 8)
                return value if 1 <= value <= 8 else 1
    except struct.error:
        pass  # viewers show a picture with broken EXIF as it is stored
    return 1


def reduced(stored: tuple[int, int], wanted: tuple[int, int]) -> tuple[int, int]:
    """The smallest of a half, a quarter and an eighth that still covers `wanted`. Other scales decode slowly."""
    ratio = next((n for n in (8, 4, 2) if stored[0] >= n * wanted[0] and stored[1] >= n * wanted[1]), 1)
    return -(-stored[0] // ratio), -(-stored[1] // ratio)


def decode_strictly(data: bytes, channels: int, at_least: tuple[int, int] = (0, 0)) -> Array | str:
    """Decode, at the smallest scale that is `at_least` (height, width). Every byte of the scan is read at any scale.

    Damage to the picture raises. Any other complaint of the decoder is returned, for a lenient decoder to settle.
    """
    height, width = at_least
    try:
        return simplejpeg.decode_jpeg(data, "GRAY" if channels == 1 else "RGB", min_height=height, min_width=width)
    except ValueError as error:
        if _DAMAGE.search(str(error)):
            raise Fault(f"the JPEG is cut short or damaged ({error}). Replace or remove the file.") from None
        return str(error)


def encode(pixels: Array, resized: bool) -> bytes:
    """A picture that is only turned should lose next to nothing. A resized one is there to be read quickly."""
    quality, colour_detail = (92, "420") if resized else (95, "444")
    if pixels.shape[2] == 1:
        return simplejpeg.encode_jpeg(pixels, quality, "GRAY", "Gray")
    return simplejpeg.encode_jpeg(pixels, quality, "RGB", colour_detail)
