"""Every released flag does what the argument of its name does."""

import json

import numpy as np
import pytest
import typer.main
from PIL import Image

import tfr_helpers as tfr
from tests.support import by_name, cli, contents, encode, picture, save, write_stock
from tfr_helpers.cli import app

FLAGS = {
    "convert": "--format --images --masks --classes --label-column --split --storage --size --max-side --shards "
    "--compression --check --on-error --seed --workers --scheduler --encoding --colors --mask-255 --annotated-on "
    "--instance-masks --index --overwrite --json --label-mode --extras --group --update --storage-options",
    "show": "-o --output --split -n --shape --dtype --keys --file-names --name --label --start --storage-options",
    "inspect": "--split --shape --dtype --json --keys --storage-options",
    "verify": "--deep --shape --dtype --json --keys --storage-options",
    "repair": "--storage-options",
    "export": "--split --shape --dtype --keys --storage-options",
    "recipe": "--split --shape --dtype --keys --storage-options",
}
WHITE = (picture(channels=1) > 128).astype(np.uint8) * 255


@pytest.mark.parametrize("command", FLAGS)
def test_a_command_keeps_its_flags(command):
    now = {flag for option in typer.main.get_command(app).commands[command].params for flag in option.opts}
    assert set(FLAGS[command].split()) <= now
    assert cli(command, "-h").returncode == 0


@pytest.fixture
def files(pets, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(tmp_path / "lists/two.csv", "file,label,coat\n0.jpg,cat,kočka\n1.jpg,cat,kuře\n".encode("cp1250"))
    save(tmp_path / "lists/plain.csv", "file,label,coat\n0.jpg,cat,red\n1.jpg,cat,grey\n")
    save(tmp_path / "seg/a/0.png")
    save(tmp_path / "seg/b/0.png", WHITE)
    save(tmp_path / "seg/c/0.png", np.dstack([WHITE, 0 * WHITE, 0 * WHITE]))
    save(tmp_path / "colors.txt", "background:0,0,0\nroad:255,0,0\n")
    save(tmp_path / "coco/0.jpg", picture(), orientation=3)
    box = {"image_id": 1, "category_id": 1, "bbox": [1, 2, 8, 9], "segmentation": [[1, 2, 9, 2, 9, 11]]}
    coco = {"images": [{"id": 1, "file_name": "0.jpg"}], "annotations": [box], "categories": [{"id": 1, "name": "a"}]}
    save(tmp_path / "coco/all.json", json.dumps(coco))
    save(tmp_path / "named/cat.0.jpg")


CONVERSIONS = {
    "named --format filenames": lambda out: tfr.write(tfr.from_filenames("named"), out),
    "lists/plain.csv --images pets/cat --label-column coat": lambda out: tfr.write(
        tfr.from_list("lists/plain.csv", "pets/cat", label_column="coat"), out
    ),
    "lists/two.csv --images pets/cat --label-column coat --encoding cp1250": lambda out: tfr.write(
        tfr.from_list("lists/two.csv", "pets/cat", label_column="coat", encoding="cp1250"), out
    ),
    "seg/a --masks seg/b --mask-255 ignore": lambda out: tfr.write(
        tfr.from_masks("seg/a", "seg/b"), out, mask_255="ignore"
    ),
    "seg/a --masks seg/c --colors colors.txt": lambda out: tfr.write(
        tfr.from_masks("seg/a", "seg/c", colors="colors.txt"), out
    ),
    "coco --instance-masks --annotated-on upright": lambda out: tfr.write(
        tfr.from_coco("coco", instance_masks=True), out, annotated_on="upright"
    ),
    "pets --check header --seed 4 --workers 3 --index": lambda out: tfr.write(
        "pets", out, check="header", seed=4, index=True
    ),
    "lists/plain.csv --images pets/cat --label-mode tags --label-column label --extras coat": lambda out: tfr.write(
        tfr.from_list("lists/plain.csv", "pets/cat", label_mode="tags", label_column="label", extras=["coat"]), out
    ),
    "lists/plain.csv --images pets/cat --split a,b --group coat --update": lambda out: tfr.write(
        tfr.from_list("lists/plain.csv", "pets/cat", extras=["coat"]), out, split=["a", "b"], group="coat", update=True
    ),
    "pets --max-side 10 --shards 2 --compression zlib": lambda out: tfr.write(
        "pets", out, max_side=10, shards=2, compression="zlib"
    ),
}


@pytest.mark.parametrize("arguments", CONVERSIONS)
def test_convert_writes_what_the_function_writes(files, tmp_path, arguments):
    CONVERSIONS[arguments]("by_function")
    source, *flags = arguments.split()
    done = cli("convert", source, "by_command", *flags)
    assert done.returncode == 0, done.stderr
    assert contents(tmp_path / "by_command") == contents(tmp_path / "by_function")


def test_on_error_raise_stops_at_a_bad_image(pets, out):
    save(pets / "cat/bad.jpg", b"")
    done = cli("convert", pets, out, "--on-error", "raise")
    assert done.returncode == 1 and "bad.jpg" in done.stderr and not out.exists()


def test_the_tools_take_a_split_a_shape_and_a_type(tmp_path):
    pixels = picture().astype("<u2") * 257
    write_stock(tmp_path / "in/train.tfrecord", [{"img_raw": bytes(7)}])
    val = write_stock(tmp_path / "in/val.tfrecord", [{"img_raw": pixels.tobytes(), "label": 1}] * 3)
    raw = ["--shape", "24x40x3", "--dtype", "uint16"]

    found = json.loads(cli("inspect", val.parent, "--split", "val", *raw, "--json").stdout)
    assert (found["records"], found["notes"]) == (3, [])
    assert "tf.uint16" in cli("recipe", val.parent, "--split", "val", *raw).stdout
    assert cli("export", val.parent, tmp_path / "files", "--split", "val", *raw).returncode == 0
    tfr.write(tmp_path / "files", tmp_path / "again")
    np.testing.assert_array_equal([e["image"] for e in by_name(tmp_path / "again").values()], [pixels] * 3)
    assert cli("verify", val, "--deep", *raw).returncode == 0
    assert cli("verify", val, "--deep", *raw[:2], "--dtype", "float32").returncode == 1

    cli("show", val.parent, "--split", "val", "-n", 1, *raw, "--output", tmp_path / "one.png")
    tfr.show(val, n=1, shape=(24, 40, 3), dtype="uint16", file=tmp_path / "expected.png")
    assert encode(Image.open(tmp_path / "one.png")) == encode(Image.open(tmp_path / "expected.png"))
