"""The things that often turn up in place of the expected file."""

LFS_POINTER = "a Git LFS pointer, not the file itself. Run `git lfs pull`"


def describe(data: bytes) -> str | None:
    """Say what a file is, when it is one of the things that often turn up in place of the expected one."""
    start = data[:256].removeprefix(b"\xef\xbb\xbf").lstrip().lower()
    if start.startswith(b"version https://git-lfs"):
        return LFS_POINTER
    if start.startswith((b"<!doctype html", b"<html")):
        return "an HTML page, probably from a failed download. Download the file again"
    if data.startswith(b"PK\x03\x04"):
        return "a zip archive. Unpack it first"
    return None
