"""A learner changes `MY_DATA`, and nothing else, and runs a lesson. Run it with `make test-own-data`."""

import json
import re
import runpy
import shutil

import keras
import nbformat
import numpy as np
import pytest

import tfr_helpers as tfr
from notebooks import build
from tests.notebooks import own_data
from tests.support import save

pretrained = pytest.mark.pretrained


def run_with(lesson, my_data, folder):
    """Return `my_score`, and the folder of what the lesson has left."""
    notebook = nbformat.read(next(build.HERE.glob(f"{lesson}_*.ipynb")), 4)
    (cell,) = [cell for cell in notebook.cells if "own-data" in cell.metadata.get("tags", [])]
    cell.source, changed = re.subn(r"^MY_DATA = .*", f"MY_DATA = {my_data!r}", cell.source, flags=re.MULTILINE)
    assert changed == 1
    notebook.cells.append(nbformat.v4.new_code_cell("print(my_score)"))
    build.run(notebook, folder)
    nbformat.write(notebook, folder / "lesson.ipynb")
    assert not [
        output for cell in notebook.cells for output in cell.get("outputs", []) if output.get("name") == "stderr"
    ]
    (kept,) = (folder / "my_work").iterdir()
    score = float(notebook.cells[-1].outputs[0].text)
    print(f"Lesson {lesson} on {my_data}: {score:.3f}")
    return score, kept


def assert_both_load(kept, class_count, score):
    """The kernel has stopped by now."""
    assert tfr.verify(kept / "records").ok and len(tfr.class_names(kept / "records")) == class_count
    assert (kept / "model/classes.txt").read_text("utf-8").splitlines() == tfr.class_names(kept / "records")
    model = keras.models.load_model(kept / "model/model.keras")
    about = json.loads((kept / "model/model.json").read_bytes())
    assert about["score"] == score and (kept / "model/README.md").exists()
    sizes = {key: about[key] for key in ("size", "target_size") if key in about}
    images, _ = next(iter(tfr.batches(kept / "records", "val", batch_size=2, **sizes)))
    assert np.isfinite(model.predict_on_batch(images)).all()

    photo = save(kept.parent / "new.png", own_data.scene(50, "red")[0])
    answer = runpy.run_path(kept / "model/predict.py")["predict"](*[photo] * len(sizes))
    if about["task"] == "segmentation":
        assert answer.shape == (200, 101)
    else:
        assert all(row["class"] in about["classes"] for row in answer if about["classes"])


@pytest.mark.parametrize(
    ("lesson", "make", "class_count", "least"),
    [
        pytest.param("00", own_data.zipped_class_folders, 3, 0.8, marks=pretrained),
        ("04", own_data.table_of_classes, 3, 0.8),
        ("05", own_data.masks, 4, 0.6),
        ("06", own_data.overlapping_yolo_boxes, 5, 0.5),
        ("07", own_data.pairs, 0, 0.3),
        pytest.param("12", own_data.table_of_classes, 3, 0.8, marks=pretrained),
        pytest.param("13", own_data.polygons, 4, 0.6, marks=pretrained),
        pytest.param("14", own_data.overlapping_yolo_boxes, 5, 0.5, marks=pretrained),
        ("15", own_data.table_of_classes, 3, 0.8),
        pytest.param("16", own_data.zipped_class_folders, 3, 0.8, marks=pretrained),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_lesson_makes_a_model_of_other_data(tmp_path, lesson, make, class_count, least):
    score, kept = run_with(lesson, make(tmp_path), tmp_path)
    assert least <= score <= 1
    assert_both_load(kept, class_count, score)


@pretrained
def test_lesson_17_exports_what_another_lesson_has_left(tmp_path):
    score, kept = run_with("05", own_data.masks(tmp_path), tmp_path)
    in_8_bits, _ = run_with("17", f"my_work/{kept.name}/model", tmp_path)
    assert in_8_bits >= score - 0.03 and (kept / "exported/saved_model/saved_model.pb").exists()


@pretrained
@pytest.mark.parametrize(
    ("lesson", "name", "inside", "class_count", "least"),
    [
        ("12", "classes_ants_bees", "", 2, 0.9),
        ("14", "voc_raccoon", "", 2, 0.7),
        ("14", "yolo_roadsigns", "/dataset_split", 11, 0.4),
    ],
    ids=["ants", "raccoon", "roadsigns"],
)
def test_a_project_makes_a_model_of_other_peoples_photos(outside, tmp_path, lesson, name, inside, class_count, least):
    shutil.copytree(outside / "sources" / name, tmp_path / name)
    score, kept = run_with(lesson, name + inside, tmp_path)
    assert least <= score <= 1
    assert_both_load(kept, class_count, score)
