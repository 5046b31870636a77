"""The recipe cells of a lesson, and none of its others, are enough to go from files to predictions."""

import numpy as np
import pytest

from tests.notebooks import own_data
from tests.notebooks.recipes import RECIPES

pytestmark = pytest.mark.slow

GLUE = {
    "04": """
classes, *splits = split_class_folders("unzipped")
for split, items in zip(("train", "val"), splits):
    write_shards((labelled_record(*item) for item in items), "records", split, classes=classes)
train, val = (labelled_batches(f"records/{split}-*", (16, 16), 4) for split in ("train", "val"))
model = small_classifier(len(classes))
history = train_model(model, train.map(augment), val, "sparse_categorical_crossentropy", 4)
((_, chances),) = predict_files(model, ["unzipped/blue/2.webp"], (16, 16))
answer = read_class_names("records/labels.txt")[chances.argmax()]
""",
    "05": """
pairs = pair_by_name("scans/images", "scans/masks")
classes, white_is_class_1 = mask_classes(mask for _, mask in pairs)
for split, items in {"train": pairs[3:], "val": pairs[:3]}.items():
    write_shards((mask_record(*pair, white_is_class_1) for pair in items), "records", split)
train, val = (mask_batches(f"records/{split}-*", (24, 16), 4) for split in ("train", "val"))
model = unet(len(classes))
history = train_model(model, train, val, keras.losses.SparseCategoricalCrossentropy(True, ignore_class=255), 4)
batch, frame = load_photo("scans/images/2.tif", (24, 16))
answer = to_mask(model.predict_on_batch(batch)[0], frame).shape
""",
    "06": """
classes, items = list_voc("voc")
for split, chosen in keep_splits(items, "voc").items():
    read = (read_voc(*item) for item in chosen)
    write_shards((box_record(p, c, [*map(classes.index, names)]) for p, c, names in read), "records", split)
train, val = (box_batches(f"records/{split}-*", (48, 32), 4) for split in ("train", "val"))
train, val = (one.map(lambda images, boxes, labels: (images, to_cells(boxes, labels, (6, 4)))) for one in (train, val))
model = small_detector(len(classes))
history = train_model(model, train, val, cell_loss, 8, 0.01)
batch, frame = load_photo("voc/2.png", (48, 32))
answer = named_boxes(to_boxes(model.predict_on_batch(batch)[0]), frame, classes)[0]["class"]
""",
}


@pytest.mark.parametrize(
    ("lesson", "make", "expected"),
    [("04", own_data.zipped_class_folders, "blue"), ("05", own_data.masks, (152, 102)), ("06", own_data.voc, "blue")],
    ids=GLUE,
)
def test_the_pasted_recipes_reach_fit_and_predictions(tmp_path, monkeypatch, lesson, make, expected):
    monkeypatch.chdir(tmp_path)
    make(tmp_path, 30)
    notebook = {}
    exec("\n".join(source for number, source in RECIPES if number == lesson), notebook)
    notebook["keras"].utils.set_random_seed(0)
    exec(GLUE[lesson], notebook)
    assert np.diff(notebook["history"].history["loss"]).sum() < 0 and notebook["answer"] == expected
