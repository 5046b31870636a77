"""The recipes of lesson 17. What they export must answer as the recipes in `predict.py` do."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from PIL import Image, ImageOps

import tfr_helpers as tfr
from tests.notebooks.recipes import covers, recipes
from tests.support import encode, picture, python, save
from tfr_helpers.projects import cutting

RESIZES = ["stretch", "pad", "crop"]
CLASSES = ["background", "=é", "b"]


def about_for(task, resize="stretch"):
    return {"task": task, "classes": CLASSES, "size": [32, 48], "resize": resize, "pixel_range": [-0.5, 0.5]}


def texts(tensor):
    return [name.decode() for name in np.ravel(tensor.numpy())]


def classifier():
    keras.utils.set_random_seed(0)
    layers = [keras.layers.Conv2D(64, 3, 2, activation="relu"), keras.layers.Conv2D(128, 3, 2, activation="relu")]
    ends = [keras.layers.GlobalAveragePooling2D(), keras.layers.Rescaling(100), keras.layers.Dense(3, "softmax")]
    return keras.Sequential([keras.Input((None, None, 3)), *layers, *ends])


@covers("decode_upright")
@pytest.mark.parametrize("byte_order", "<>")
@pytest.mark.parametrize("suffix", [".jpg", ".png"])
def test_each_exif_orientation_is_turned_as_pillow_turns_it(tmp_path, suffix, byte_order):
    for orientation in range(10):  # 0 and 9 mean nothing
        exif, path = Image.Exif(), tmp_path / f"a{suffix}"
        exif.endian, exif[0x0112] = byte_order, orientation
        Image.fromarray(picture()).save(path, exif=exif)
        expected = ImageOps.exif_transpose(Image.open(path))
        np.testing.assert_array_equal(recipes.decode_upright(path.read_bytes()), expected, err_msg=orientation)


@pytest.mark.parametrize(("kind", "channels"), [("JPEG", 1), ("PNG", 1), ("BMP", 3)])
def test_a_file_without_exif_stays_as_it_is(tmp_path, kind, channels):
    data = encode(picture(channels=channels), kind)
    expected = Image.open(save(tmp_path / "a", data)).convert("RGB")
    np.testing.assert_array_equal(recipes.decode_upright(data), expected)


@covers("prepare", "mask_outputs", "box_outputs")
@pytest.mark.parametrize("resize", RESIZES)
@pytest.mark.parametrize("shape", [(150, 61), (20, 170)])
def test_the_batch_the_mask_and_the_boxes_are_those_of_predict_py(tmp_path, resize, shape):
    about, path = about_for("any", resize), save(tmp_path / "a.png", picture(*shape))
    expected, its_frame = recipes.load_photo(path, about["size"], resize, about["pixel_range"])
    batch, frame = recipes.prepare(picture(*shape), about)
    np.testing.assert_allclose(batch, expected, atol=1e-6)

    rng = np.random.default_rng(0)
    for channels in (1, 3):
        scores = rng.random((16, 24, channels), np.float32)
        mask = recipes.mask_outputs(tf.constant(scores), frame, about)["mask"]
        assert np.mean(mask.numpy() == recipes.to_mask(scores, its_frame)) > 0.99

    cells = rng.normal(0, 1, (4, 6, 7)).astype(np.float32)
    rows = recipes.named_boxes(recipes.to_boxes(cells), its_frame, CLASSES)
    found = tf.function(lambda cells: recipes.box_outputs(cells, frame, about), autograph=False)(cells)
    assert texts(found["class"]) == [row["class"] for row in rows] != []
    np.testing.assert_allclose(
        found["box"], [[row[side] for side in ("x1", "y1", "x2", "y2")] for row in rows], atol=0.06
    )
    np.testing.assert_allclose(found["score"], [row["score"] for row in rows], atol=1e-4)
    assert recipes.box_outputs(tf.constant(cells), frame, about, min_score=1.0)["box"].shape == (0, 4)


@covers("label_outputs")
def test_a_class_tags_and_numbers_get_their_names():
    def outputs(task, values):
        return recipes.label_outputs(tf.constant(values, tf.float32), {}, about_for(task))

    for values in ([0.25, 0.75], [0, np.log(3)], [0.75]):  # probabilities, logits, and a sigmoid
        found = outputs("classification", values)
        assert (texts(found["class"]), float(found["probability"])) == (["=é"], pytest.approx(0.75))
    assert texts(outputs("multi-label", [0.9, 0.2, 0.5])["class"]) == ["background", "b"]
    assert list(outputs("regression", [3, -1])["value"]) == [3, -1]


@pytest.mark.parametrize(
    ("task", "shape"), [("classification", [1]), ("multi-label", [3]), ("segmentation", [2, 2, 1])]
)
def test_a_logit_is_refused_where_only_a_probability_has_a_meaning(task, shape):
    frame = {"size": tf.constant([2, 2]), "window": (0.0, 0.0, 2.0, 2.0)}
    to_outputs = recipes.mask_outputs if task == "segmentation" else recipes.label_outputs
    in_a_graph = tf.function(lambda value: to_outputs(tf.fill(shape, value), frame, about_for(task)))
    for probability in (0.0, 1.0):
        assert in_a_graph(tf.constant(probability))
    for logit in (-2.0, 2.0):
        with pytest.raises(tf.errors.InvalidArgumentError, match="End it in a sigmoid"):
            in_a_graph(tf.constant(logit))


@pytest.mark.slow
@covers("export_saved_model")
def test_a_saved_model_answers_for_a_file_and_for_a_record(tmp_path, storage):
    model, about = classifier(), about_for("classification", "pad")
    steps = recipes.decode_upright, recipes.parse_image, recipes.prepare, recipes.label_outputs
    recipes.export_saved_model(tmp_path / "saved", model, about, *steps)
    signatures = tf.saved_model.load(tmp_path / "saved").signatures

    path = save(tmp_path / "a.png", picture(90, 40), orientation=6)
    batch, _ = recipes.load_photo(path, about["size"], "pad", about["pixel_range"])
    (row,) = recipes.named_class(model.predict_on_batch(batch)[0], CLASSES)
    tfr.write([tfr.Sample(path)], tmp_path / "records", storage=storage)
    (record,) = tf.data.TFRecordDataset([*map(str, tmp_path.glob("records/*.tfrecord"))])
    for found in (
        signatures["serving_default"](image_bytes=path.read_bytes()),
        signatures["from_record"](example=record),
    ):
        assert (texts(found["class"]), texts(found["class_names"])) == ([row["class"]], CLASSES)
        assert float(found["probability"]) == pytest.approx(row["probability"], abs=2e-4)


@pytest.mark.slow
@covers("to_litert", "litert_model")
def test_a_litert_file_answers_as_keras_does_also_without_tensorflow(tmp_path):
    pytest.importorskip("ai_edge_litert")
    model, images = classifier(), np.float32([picture(32, 48, seed) for seed in range(20)]) / 255
    expected, sizes = model.predict_on_batch(images), []
    for options, tolerance in (((32,), 1e-4), ((8,), 0.1), ((8, images[:, None]), 0.1)):
        sizes.append(save(tmp_path / "a.tflite", recipes.to_litert(model, (32, 48), *options)).stat().st_size)
        answers = recipes.litert_model(tmp_path / "a.tflite").predict_on_batch(images)
        np.testing.assert_allclose(answers, expected, atol=tolerance)
    assert max(sizes[1:]) < 0.3 * sizes[0]

    code = f"import sys\nsys.modules['tensorflow'] = None\n{cutting.cell('litert_model')}"
    code += "print(litert_model('a.tflite').predict_on_batch(np.zeros((2, 32, 48, 3))).shape)"
    assert python(code, cwd=tmp_path).strip() == "(2, 3)"


def test_mixed_precision_is_refused_before_it_becomes_a_file_that_does_not_run():
    model = keras.Sequential([keras.Input((8, 8, 3)), keras.layers.Conv2D(2, 1, dtype="mixed_float16")])
    with pytest.raises(ValueError, match="save_model_folder"):
        recipes.to_litert(model, (8, 8))


@covers("load_model_folder")
def test_a_model_folder_loads_and_any_other_folder_is_explained(out):
    about = about_for("classification")
    recipes.save_model_folder(out, classifier(), recipes.model_notes(about))
    model, found = recipes.load_model_folder(out)
    assert found == about and model.output_shape == (None, 3)
    with pytest.raises(FileNotFoundError, match="the folder named model"):
        recipes.load_model_folder(out.parent)
    (out / "model.json").unlink()
    with pytest.raises(FileNotFoundError, match="save the model again"):
        recipes.load_model_folder(out)
