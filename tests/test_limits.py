"""Past a limit the refusal is clear, and needs little memory."""

import resource
import struct
import zlib

import pytest

from tests.support import cli_process, encode, picture, python, save

JPEG, PNG = encode(picture(), "JPEG"), encode(picture())
FRAME, HEADER = JPEG.index(b"\xff\xc0") + 5, b"IHDR" + struct.pack(">II", 50_000, 50_000) + PNG[24:29]
ENTITIES = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))
ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 10}]\n" for n in range(12))
MERGES = "a0: &a0 {x: 1}\n" + "".join(f"a{n + 1}: &a{n + 1} {{<<: [{f'*a{n},' * 10}]}}\n" for n in range(12))
CASES = {
    "JPEG pixels": ("a.jpg", JPEG[:FRAME] + b"\xff\x00\xff\x00" + JPEG[FRAME + 4 :], "limit of 175,000,000 pixels"),
    "PNG pixels": (
        "a.jpg",
        PNG[:12] + HEADER + struct.pack(">I", zlib.crc32(HEADER)) + PNG[33:],
        "limit of 175,000,000 pixels",
    ),
    "GIF pixels": ("a.jpg", b"GIF89a\xff\xff\xff\xff" + encode(picture(), "GIF")[10:], "limit of 175,000,000 pixels"),
    "record size": ("a.jpg", 3 * 10**9, "over the limit"),
    "JSON size": ("a.json", 3 * 10**9, "over the limit"),
    "table size": ("a.csv", 3 * 10**9, "over the limit"),
    "XML size": ("a.xml", 10**8, "over the limit"),
    "XML entities": (
        "a.xml",
        f'<!DOCTYPE annotation [<!ENTITY e0 "x">{ENTITIES}]><annotation>&e10;</annotation>',
        "entities",
    ),
    "XML nesting": ("a.xml", "<annotation>" + "<a>" * 10**5 + "</a>" * 10**5 + "</annotation>", "nested"),
    "JSON nesting": ("a.json", "[" * 10**6, "nested"),
    "YAML nesting": ("data.yaml", "names: " + "[" * 10**6, "limit of 100 levels"),
    "YAML aliases": ("data.yaml", ALIASES + "names: *a12\n", "plain list"),
    "YAML merges": ("data.yaml", MERGES + "names: *a12\n", "plain list"),
    "class id": ("a.csv", "a.jpg,99999999999\n", "not an id from 0 to 999,999"),
}


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_too_much_is_refused_under_a_2_gb_cap(tmp_path, out, case):
    name, content, message = CASES[case]
    save(tmp_path / "in/a.jpg")
    file = save(tmp_path / "in" / name, b"" if isinstance(content, int) else content)
    if isinstance(content, int):
        with open(file, "wb") as sparse:
            sparse.truncate(content)
    source = file.parent if name == "a.jpg" else file
    done = cli_process(
        "convert", source, out, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2 * 10**9,) * 2), timeout=120
    )
    assert done.returncode == 1 and message in done.stderr and name in done.stderr and not out.exists()


def test_memory_does_not_grow_with_the_image_bytes(tmp_path):
    file = save(tmp_path / "a.jpg", JPEG + bytes(1_000_000))
    code = """
import sys, tracemalloc, tfr_helpers as tfr
samples, write, verify = [tfr.Sample(sys.argv[1])] * 120, tfr.write, tfr.verify
tracemalloc.start()
print(write(samples, sys.argv[2], workers=2).written, verify(sys.argv[2]).records, tracemalloc.get_traced_memory()[1])
"""
    written, verified, peak = map(int, python(code, file, tmp_path / "out").split())
    assert written == verified == 120 and peak < 30_000_000
