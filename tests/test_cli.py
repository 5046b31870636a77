import json

import pytest
from PIL import Image

from tests.support import cli, cli_process, save, stock


def test_convert_passes_its_flags_on_and_keeps_stdout_for_the_result(pets, out):
    save(pets / "cat/cut.jpg", (pets / "cat/0.jpg").read_bytes()[:-60])
    flags = (
        "--split train=0.75,val=0.25 --storage raw --size 8x12 --shards 2 --compression gzip --classes dog,cat --json"
    )
    done = cli("convert", pets, out, *flags.split())
    result = json.loads(done.stdout)
    assert (done.returncode, result["written"], result["skipped"]) == (0, 20, 1)
    assert "cut.jpg" in result["problems"][0]["file"] and "cut.jpg" in done.stderr
    assert len(list(out.glob("*.tfrecord"))) == 4
    for record in stock(out, compression="GZIP"):
        assert (record["image/height"], record["image/width"], len(record["image/encoded"][0])) == ([8], [12], 288)
        assert record["image/class/label"] == [record["image/filename"][0].startswith(b"cat")]


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        ("nowhere out", 1, "nowhere: no such file"),
        ("pets out --classes cat", 1, "label 'dog' is not one of cat"),
        ("pets out --split train=0.5,val=0.2", 2, "adds up to 0.7"),
        ("pets out --split 0.8", 2, "train=0.8,val=0.2"),
        ("pets out --size big", 2, "224x224"),
        ("pets out --format nope", 2, "'folders'"),
        ("pets out --images pets", 2, "no use for --images"),
        ("pets out --nonsense", 2, "--nonsense"),
        ("gs://bucket/pets out", 2, "Only records can be in a bucket"),
        ("pets out --storage-options anon", 2, "not JSON"),
    ],
)
def test_a_fault_exits_with_1_and_a_wrong_call_with_2(pets, out, arguments, code, message):
    done = cli("convert", *arguments.split(), cwd=pets.parent)
    assert (done.returncode, done.stdout) == (code, "")
    assert message in done.stderr and not out.exists()


@pytest.mark.slow
def test_show_saves_a_picture_without_log_noise(pets, out, tmp_path):
    cli("convert", pets, out)
    done = cli_process("show", out, "-o", tmp_path / "look.png")
    assert (done.returncode, done.stderr) == (0, "")
    assert len(Image.open(tmp_path / "look.png").getcolors(1 << 24)) > 1000
