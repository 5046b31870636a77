"""Export the model for other programs: a SavedModel for a server, and LiteRT files for an app."""

import argparse
import importlib.util
import os
import shutil
import sys
from pathlib import Path
from typing import Any

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")  # "0" shows TensorFlow's warnings

import numpy as np  # for classification, segmentation
import recipes

TASK, READ, OUTPUTS = "classification", recipes.labelled_batches, recipes.label_outputs  # for classification
TASK, READ, OUTPUTS = "segmentation", recipes.mask_batches, recipes.mask_outputs  # for segmentation
TASK, READ, OUTPUTS = "detection", recipes.box_batches, recipes.box_outputs  # for detection
CALIBRATION_PHOTOS = 100

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model", type=Path, nargs="?", default="work/model", help="the folder that train.py has left")
folder = parser.parse_args().model
try:
    model, about = recipes.load_model_folder(folder)
except (OSError, ValueError) as error:
    sys.exit(f"{error}.")
work = Path(os.path.normpath(folder / ".."))
out, records = work / "exported", work / "records"
if about["task"] != TASK:
    sys.exit(f"{folder} has a model for {about['task']}, and this project is for {TASK}.")
if not (records / "labels.txt").exists() or recipes.read_class_names(records / "labels.txt") != about["classes"]:
    sys.exit(f"Calibration and scoring need this model's records, in {records}. Run train.py again.")
size, train_files = about["size"], sorted(records.glob("train-*.tfrecord"))
val = READ(sorted(records.glob("val-*.tfrecord")), size)
if out.exists():
    print(f"The earlier export in {out} is replaced.")


def score(model: Any) -> float:
    right = [model.predict_on_batch(images).argmax(axis=1) == labels for images, labels in val]  # for classification
    return float(np.concatenate(right).mean())  # for classification
    return float(np.nanmean(recipes.class_ious(model, val, len(about["classes"]))))  # for segmentation
    return recipes.coco_map(*recipes.detect_all(model, val, recipes.to_boxes))[1]  # for detection


# 1. The SavedModel has every step inside, from a file's bytes or a record to the named answer.
steps = recipes.decode_upright, recipes.parse_image, recipes.prepare, OUTPUTS
recipes.export_saved_model(out / "saved_model", model, about, *steps)
print(f"Wrote {out / 'saved_model'}")

# 2. A LiteRT file has only the network. model.json tells the app how to prepare a photo.
calibration = READ(train_files, size, 1).take(CALIBRATION_PHOTOS).map(lambda images, *_: images)
kinds = {"float32": (32, None), "int8_weights": (8, None), "int8": (8, calibration)}
files = [out / f"{kind}.tflite" for kind in kinds]
for file, (bits, photos) in zip(files, kinds.values(), strict=True):
    file.write_bytes(recipes.to_litert(model, size, bits, photos))
    print(f"Wrote {file}")
shutil.copy(folder / "model.json", out)

# 3. 8 bits can cost accuracy, so each file is scored again.
if importlib.util.find_spec("ai_edge_litert"):
    print(f"The Keras model scores {score(model):.3f} on the validation images. Take a file that comes close:")
    for file in files:
        print(f"{file.name:20} {file.stat().st_size / 1e6:5.1f} MB   {score(recipes.litert_model(file)):.3f}")
else:
    print("The LiteRT files were not run or scored. That needs `pip install ai-edge-litert`.")
