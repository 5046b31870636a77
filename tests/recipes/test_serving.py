"""The recipes from a photo to its answer, and those that hand a model over."""

import csv
import json
import runpy
from pathlib import Path

import keras
import numpy as np
import pytest
from PIL import Image

import tfr_helpers as tfr
from tests.notebooks.recipes import covers, recipes
from tests.support import contents, picture, save
from tfr_helpers.recipes import serving

RESIZES = ["stretch", "pad", "crop"]


def table(path):
    return list(csv.reader(path.read_text("utf-8").splitlines(keepends=True)))


@covers("load_photo")
@pytest.mark.parametrize("resize", RESIZES)
@pytest.mark.parametrize(("scale", "pixel_range"), [("unit", (0, 1)), ("centered", (-0.5, 0.5))])
def test_a_photo_is_prepared_as_the_package_prepares_it(tmp_path, out, resize, scale, pixel_range):
    path = save(tmp_path / "a.jpg", picture(160, 60), orientation=6)
    tfr.write([tfr.Sample(path, label=0)], out)
    expected, _ = next(iter(tfr.batches(out, size=(32, 48), resize=resize, scale=scale)))
    batch, frame = recipes.load_photo(path, (32, 48), resize, pixel_range)
    assert frame["size"] == (60, 160) and np.abs(batch - expected).mean() < 0.01


def test_a_photo_is_prepared_exactly_as_the_recipes_prepare_it(tmp_path):
    path = save(tmp_path / "a.png", picture(90, 70))
    files = recipes.write_shards([recipes.labelled_record(path, 0)], tmp_path, "train")
    expected, _ = next(iter(recipes.labelled_batches(files, (32, 48))))
    np.testing.assert_allclose(recipes.load_photo(path, (32, 48))[0], expected, atol=1e-6)


@covers("named_class", "named_tags")
def test_an_output_gets_its_names():
    for output in ([0.25, 0.75], [0, np.log(3)], [0.75]):  # probabilities, logits, and a sigmoid
        assert recipes.named_class(np.float32(output), "ab") == [{"class": "b", "probability": 0.75}]
    assert [row["class"] for row in recipes.named_tags(np.float32([0.9, 0.2, 0.5]), "abc")] == ["a", "c"]


@pytest.mark.parametrize("logit", [-2, 2])
def test_a_logit_is_refused_where_only_a_probability_has_a_meaning(logit):
    frame = {"size": (2, 2), "window": (0, 0, 2, 2)}
    with pytest.raises(ValueError, match="End it in a sigmoid"):
        recipes.named_class(np.float32([logit]), "ab")
    with pytest.raises(ValueError, match="End it in a sigmoid"):
        recipes.named_tags(np.float32([logit, 0.5]), "ab")
    with pytest.raises(ValueError, match="End it in a sigmoid"):
        recipes.to_mask(np.float32([[[logit], [0.5]]]), frame)
    assert recipes.to_mask(np.float32([[[0], [1]]]), frame).tolist() == [[0, 1], [0, 1]]


@covers("to_mask", "named_boxes")
@pytest.mark.parametrize("resize", RESIZES)
def test_masks_and_boxes_come_back_in_the_upright_photos_pixels(tmp_path, resize):
    upright = np.zeros((200, 600), np.uint8)
    upright[40:120, 240:340] = 255
    batch, frame = recipes.load_photo(save(tmp_path / "a.png", np.rot90(upright), orientation=6), (96, 96), resize)
    seen = batch[0, ..., :1]  # a model that finds what is white

    mask = recipes.to_mask(np.dstack([1 - seen, seen]), frame)
    assert np.sum((mask == 1) != (upright == 255)) < 0.05 * 80 * 100
    assert (mask[:, :190] == (255 if resize == "crop" else 0)).all()

    rows, columns, _ = np.nonzero(seen > 0.5)
    box = np.array([[rows.min(), columns.min(), rows.max() + 1, columns.max() + 1]]) / 96
    (row,) = recipes.named_boxes({"boxes": box, "box_labels": [1], "scores": [0.5]}, frame, ["background", "spot"])
    assert row["class"] == "spot"
    np.testing.assert_allclose([row[side] for side in ("x1", "y1", "x2", "y2")], [240, 40, 340, 120], atol=4)


@covers("find_photos", "answers_for")
def test_each_photo_gets_a_mask_of_its_own_and_none_is_overwritten(tmp_path, capsys):
    folder = tmp_path / "photos"
    for name in ("a.jpg", "a.png", "deep/a.jpg", ".hidden/b.jpg"):
        save(folder / name)
    save(folder / "cut.jpg", "no image"), save(folder / "notes.txt", "text")
    before = {path: path.read_bytes() for path in folder.rglob("*.*") if path.is_file()}

    def predict(path):
        return np.zeros(recipes.load_photo(path, (8, 8))[1]["size"], np.uint8)

    for out in (folder / "answers", folder / "answers"):  # the second time, its own masks are no photos
        rows = list(recipes.answers_for(predict, recipes.find_photos([folder], out), out))
        assert [row["mask"].relative_to(out).as_posix() for row in rows] == ["a.png", "a_mask.png", "deep/a.png"]
    assert Image.open(rows[0]["mask"]).size == (40, 24) and "cut.jpg" in capsys.readouterr().out
    list(recipes.answers_for(predict, recipes.find_photos([folder], folder), folder))
    assert {path: path.read_bytes() for path in before} == before
    with pytest.raises(SystemExit, match="no photo"):
        list(recipes.answers_for(predict, recipes.find_photos([tmp_path / "misspelt"], folder), folder))


@covers("write_table")
def test_a_name_stays_text_in_a_spreadsheet(tmp_path):
    rows = [
        {"file": Path("=1+1.jpg"), "class": "@SUM(A1)", "x": -1.5},
        {"file": Path("é.jpg"), "class": 'a,"b"', "x": 0},
    ]
    recipes.write_table(rows, ["file", "class", "x"], tmp_path / "new/a.csv")
    assert table(tmp_path / "new/a.csv")[1:] == [["./=1+1.jpg", "'@SUM(A1)", "-1.5"], ["é.jpg", 'a,"b"', "0"]]


def brightness_model():
    images = keras.Input((8, 8, 3))
    dense = keras.layers.Dense(2, "softmax", dtype="float32")
    model = keras.Model(images, dense(keras.layers.GlobalAveragePooling2D()(images)))
    dense.set_weights([np.float32([[-9, 9]] * 3), np.float32([13, -13])])
    return model


@covers("model_notes", "predict_program", "with_recipes", "save_model_folder")
def test_the_model_folder_stands_alone_and_its_names_stay_text(tmp_path, out):
    classes = ['"""); raise SystemExit #', "{bright}\\ é"]
    about = {"task": "classification", "classes": classes, "size": (8, 8), "resize": "pad", "pixel_range": [0, 1]}
    about |= {"metric": "accuracy", "score": 0.875, "split": "val", "images": 8}
    used = [serving.load_photo, serving.named_class, serving.find_photos, serving.answers_for, serving.write_table]
    script = recipes.with_recipes(recipes.predict_program("classification"), used)
    recipes.save_model_folder(out, brightness_model(), recipes.model_notes(about) | {"predict.py": script})

    assert sorted(contents(out)) == ["README.md", "classes.txt", "model.json", "model.keras", "predict.py"]
    assert "tfr_helpers" not in script and "0.875, on the 8 images" in (out / "README.md").read_text("utf-8")
    assert json.loads((out / "model.json").read_bytes()) == about | {"size": [8, 8]}
    predict = runpy.run_path(out / "predict.py")["predict"]
    photos = [save(tmp_path / f"{value}.png", np.full((9, 9), value, np.uint8)) for value in (60, 200)]
    assert [predict(photo)[0]["class"] for photo in photos] == classes


def test_a_model_of_mixed_precision_is_saved_as_float32(out):
    keras.mixed_precision.set_global_policy("mixed_float16")
    try:
        model = keras.Sequential([keras.Input((8, 8, 3)), keras.Sequential([keras.layers.Conv2D(2, 1)])])
        recipes.save_model_folder(out, model, {})
    finally:
        keras.mixed_precision.set_global_policy("float32")
    loaded = keras.models.load_model(out / "model.keras")
    assert {layer.compute_dtype for layer in loaded._flatten_layers()} == {"float32"}
    np.testing.assert_equal(loaded.get_weights(), model.get_weights())


def test_a_failed_save_leaves_the_earlier_folder_and_a_good_one_keeps_it_beside(tmp_path, out):
    recipes.save_model_folder(out, brightness_model(), {"a.txt": "first"})
    before = contents(out)
    with pytest.raises(OSError):
        recipes.save_model_folder(out, brightness_model(), {"no/such/folder.txt": ""})
    assert contents(out) == before and list(tmp_path.iterdir()) == [out]
    recipes.save_model_folder(out, brightness_model(), {"a.txt": "second"})
    assert contents(tmp_path / "earlier_out_1") == before and (out / "a.txt").read_text() == "second"
