"""Short runs of each project, on dark and light squares. `make test-projects` has the full ones, on real photos."""

import json

import numpy as np
import pytest
from PIL import Image, ImageDraw

import tfr_helpers as tfr
from tests.notebooks.own_data import voc_text
from tests.projects.exports import assert_it_exports
from tests.projects.running import iou, predictions, project, run, save_forms, start
from tests.support import save

pytestmark = [pytest.mark.pretrained, pytest.mark.slow]
SHORT = {"SIDES": (64, 64), "BATCH_SIZE": 4, "HEAD_EPOCHS": 6, "TUNING_EPOCHS": 1, "EPOCH_MEGAPIXELS": 0.02}
SHORT["FIRST_TUNED"] = "layer4_1_conv2"
MIXED = SHORT | {"ON_GPU": True}  # the other settings are given, so this only turns mixed precision on
NAMES = ["=dark", "light é"]


def scene(number):
    """A square on grey noise, with its x1, y1, x2, y2 and its class."""
    rng = np.random.default_rng(number)
    image = Image.fromarray(rng.integers(120, 136, (100, 110, 3), np.uint8))
    x, y = map(int, rng.integers(4, 48, 2))
    ImageDraw.Draw(image).rectangle((x, y, x + 47, y + 47), (255 * (number % 2),) * 3)
    return image, (x, y, x + 48, y + 48), number % 2


def mask_of(image, corners, label):
    mask = np.zeros(image.size[::-1], np.uint8)
    mask[corners[1] : corners[3], corners[0] : corners[2]] = label + 1
    return mask


def new_photos(folder):
    """{path from the folder: (its stretch, the upright image, corners, class)}"""
    scenes = {str(number): scene(number) for number in (100, 101)}
    return {path: (wide, *one) for n, one in scenes.items() for path, wide in save_forms(one[0], folder, n).items()}


def test_a_classifier_goes_on_after_a_kill_and_starts_again_on_changed_data(tmp_path):
    data, folder = tmp_path / "data", project("classification", tmp_path / "p", **SHORT | {"TUNING_EPOCHS": 12})
    for number in range(40):
        image, _, label = scene(number)
        save(data / NAMES[label] / f"{number}.jpg", image)
    cut = save(data / NAMES[0] / "cut.jpg", b"\xff\xd8\xff")

    with start(folder, "train.py", data) as process:
        assert any(line.startswith("Epoch 3/12") for line in process.stdout)
        process.kill()
    assert not (folder / "work/model").exists()
    printed = run(folder, "train.py", data)
    assert f"Skipped {cut}" in printed and "Going on after epoch" in printed and "Epoch 12/12" in printed
    assert "Training the head" not in printed and "Epoch 2/12" not in printed

    photos = new_photos(tmp_path / "new")
    for path, (row,) in predictions(folder, tmp_path / "new").items():
        assert row["class"] == ["'=dark", "light é"][photos[path][-1]], path

    assert_it_exports(folder, tmp_path / "new")

    (data / NAMES[0]).rename(data / "shadow")  # the ids change places
    printed = run(folder, "train.py", data)
    about = json.loads((folder / "work/model/model.json").read_bytes())
    assert "Going on" not in printed and about["classes"] == ["light é", "shadow"] and about["score"] > 0.8
    assert (about["size"], about["images"]) == ([64, 64], 8) and (folder / "work/earlier_model_1/model.keras").exists()


def test_a_segmenter_gives_masks_of_each_photos_own_size(tmp_path):
    data, folder = tmp_path / "data", project("segmentation", tmp_path / "p", **MIXED)
    for number in range(40):
        one, split = scene(number), "val" if number < 6 else "train"
        save(data / f"{split}/images/{number}.jpg", one[0])
        save(data / f"{split}/masks/{number}_mask.png", mask_of(*one))
    assert "on 6 validation images" in run(folder, "train.py", data)

    photos = new_photos(tmp_path / "new")
    for path, (row,) in predictions(folder, tmp_path / "new").items():
        stretch, *one = photos[path]
        truth, mask = mask_of(*one).repeat(stretch, axis=1), np.asarray(Image.open(folder / row["mask"]))
        assert np.sum((mask == truth) & (truth > 0)) / np.sum((mask > 0) | (truth > 0)) > 0.7, path
    assert_it_exports(folder, tmp_path / "new")


def test_a_detector_gives_boxes_in_each_photos_own_pixels(tmp_path):
    data, folder = tmp_path / "data", project("detection", tmp_path / "p", **SHORT | {"HEAD_EPOCHS": 3})
    for number in range(40):
        image, corners, label = scene(number)
        save(data / f"images/{number}.jpg", image)
        save(data / f"annotations/{number}.xml", voc_text(NAMES[label], corners))
    run(folder, "train.py", data)

    photos = new_photos(tmp_path / "new")
    for path, rows in predictions(folder, tmp_path / "new").items():
        stretch, _, corners, label = photos[path]
        assert rows[0]["class"].lstrip("'") == NAMES[label] and iou(rows[0], corners, stretch) > 0.5, path
    assert_it_exports(folder, tmp_path / "new")


def test_a_detector_finds_a_small_lone_object_which_it_has_seen_in_mosaics(tmp_path):
    data, folder = tmp_path / "data", project("detection", tmp_path / "p", **SHORT | {"SIDES": (128, 128)})
    for number in range(21):
        image, corners, label = scene(number)
        wide = Image.new("RGB", (260, 260), (128, 128, 128))
        wide.paste(image)
        save(data / f"{number}.jpg" if number < 20 else tmp_path / "new/a.jpg", wide)
        if number < 20:
            save(data / f"{number}.xml", voc_text(NAMES[label], corners))
    run(folder, "train.py", data)

    best = predictions(folder, tmp_path / "new")["a.jpg"][0]
    assert best["class"].lstrip("'") == NAMES[label] and iou(best, corners, 1) > 0.5


def test_another_format_is_pointed_to_records_and_comes_in_as_those(tmp_path):
    settings = SHORT | {"TUNING_EPOCHS": 0, "BACKBONE": "dinov2"}
    data, folder = tmp_path / "data", project("classification", tmp_path / "p", **settings)
    for number in range(30):
        save(data / f"{('cat', 'dog')[number % 2]}.{number}.jpg", scene(number)[0])
    assert "tfr.write" in run(folder, "train.py", data, status=1)
    tfr.write(data, tmp_path / "records", storage="raw", compression="gzip")
    assert "['cat', 'dog']" in run(folder, "train.py", tmp_path / "records")
    assert json.loads((folder / "work/model/model.json").read_bytes())["size"] == [56, 56]  # whole patches
