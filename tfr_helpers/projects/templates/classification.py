"""Train a classifier. README.md has the layouts of the data, and says what to change first."""

import argparse
import os
import sys
from pathlib import Path

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")  # "0" shows TensorFlow's warnings, such as why it finds no GPU

import keras
import numpy as np
import recipes
import tensorflow as tf

ON_GPU = bool(tf.config.list_physical_devices("GPU"))
BACKBONE = "resnet18"  # or "dinov2", which is slower, and on most photos better
PRETRAINED = {"resnet18": "timm/resnet18.a1_in1k", "dinov2": "facebook/dinov2-small"}[BACKBONE]  # or a folder
SIDES = (128, 288) if ON_GPU else (128, 224)  # the input's area lies between these squares'
BATCH_SIZE = 32 if ON_GPU else 16
FLIP = False  # True helps, unless a mirror would change a label
HEAD_EPOCHS = 20
TUNING_EPOCHS = 20 if ON_GPU else 4  # 0 keeps the backbone frozen
EPOCH_MEGAPIXELS = 2000 if ON_GPU else 24  # an epoch of fine-tuning ends after so many
LATE_LAYER = {"resnet18": "layer3_0_conv1", "dinov2": "block10_norm1"}[BACKBONE]
FIRST_TUNED = None if ON_GPU else LATE_LAYER  # None is the backbone's first layer
TUNING_RATE = {"resnet18": 1e-3, "dinov2": 1e-5}[BACKBONE]  # the learning rate of fine-tuning
LOSS = "sparse_categorical_crossentropy"

DATA = "a folder for each class. For anything else, write records with `tfr convert` or tfr.write"
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path, metavar="DATA", help=DATA)
parser.add_argument("--out", type=Path, default="work", help="where the records, checkpoints and model go")
given = parser.parse_args()
data, out = given.data, given.out
if not data.is_dir():
    parser.error(f"There is no folder {data}. If it is an archive, unpack it")
if out.resolve().is_relative_to(data.resolve()) or (out / "records/manifest.json").exists():
    parser.error(f"{out} lies in the data, or has records from tfr.write. Give another --out")
keras.utils.set_random_seed(0)
keras.mixed_precision.set_global_policy("mixed_float16" if ON_GPU else "float32")

# 1. The records. They are written anew in every run, so they are never stale.
try:
    if (data / "manifest.json").exists():
        splits, classes = recipes.stored_splits(data, "classification"), recipes.read_class_names(data / "labels.txt")
    else:
        classes, *items = recipes.split_class_folders(data)
        splits = {"train": recipes.usable_records(items[0], recipes.labelled_record)}
        splits["val"] = recipes.usable_records(items[1], recipes.labelled_record)
    files = {}
    for split, records in splits.items():
        small = (recipes.shrunk(record, max_side=512) for record in records)
        files[split] = recipes.write_shards(small, out / "records", split, classes=classes)
except (OSError, ValueError) as error:
    sys.exit(f"{error}.\nDATA is {DATA}. For another task, see `tfr new --help`.")

size = recipes.input_size(files["train"], *SIDES)
if BACKBONE == "dinov2":
    size = size[0] // 14 * 14, size[1] // 14 * 14  # whole patches
    network = recipes.pretrained_dinov2(recipes.dinov2(size), PRETRAINED)
else:
    network = recipes.pretrained(recipes.resnet18(), PRETRAINED)
train = recipes.labelled_batches(files["train"], size, BATCH_SIZE, shuffle=True)
val = recipes.labelled_batches(files["val"], size, BATCH_SIZE)
model, backbone, head = recipes.with_class_head(network, len(classes), size)
print(f"The classes are {classes}. Training on images of {size}, on {'a GPU' if ON_GPU else 'the CPU'}.")
print("If you stop it, the same command goes on from the last epoch.")


def score() -> float:
    right = [model.predict_on_batch(images).argmax(axis=1) == labels for images, labels in val]
    return float(np.concatenate(right).mean())


# Checkpoints belong to these very records and this very code. With those, a stopped run goes on.
run = recipes.run_folder(
    out, [*files["train"], *files["val"], Path(__file__), Path(recipes.__file__)], (classes, ON_GPU)
)
shown = {"verbose": 1 if sys.stdout.isatty() else 2}  # a moving bar, or a line for each epoch
head_options = recipes.resuming(run / "head", recipes.keep_best(run / "head")) | shown
tuning_options = recipes.resuming(run / "tuning", recipes.keep_best(run / "tuning", score)) | shown

# 2. The head learns from the frozen backbone's features.
if tuning_options["initial_epoch"] == 0:
    print("Training the head, after the backbone has been through the training and the validation images")
    recipes.train_head(backbone, head, train, val, LOSS, HEAD_EPOCHS, 0.01, ["accuracy"], run, **head_options)

# 3. Fine-tuning, on photos that differ in every epoch.
if TUNING_EPOCHS:
    print("Fine-tuning. val_score is the accuracy; the best weights are kept, which may be those from before")
    steps = min(max(len(train), 50), int(EPOCH_MEGAPIXELS * 1e6 / (BATCH_SIZE * np.prod(size))) + 1)
    varied = train.repeat().take(steps).map(lambda images, labels: recipes.augment(images, labels, FLIP))
    tuning_options["learning_rate"] = TUNING_RATE
    recipes.fine_tune(model, backbone, varied, val.take(4), LOSS, TUNING_EPOCHS, FIRST_TUNED, **tuning_options)

# 4. The score, and the model folder.
about = {"task": "classification", "classes": classes, "size": size, "resize": "stretch", "pixel_range": [0, 1]}
about |= {"metric": "accuracy", "score": score(), "split": "val", "images": sum(len(batch[0]) for batch in val)}
used = [recipes.load_photo, recipes.named_class, recipes.find_photos, recipes.answers_for, recipes.write_table]
script = recipes.with_recipes(recipes.predict_program("classification"), used)
recipes.save_model_folder(out / "model", model, recipes.model_notes(about) | {"predict.py": script})
print(f"The accuracy is {about['score']:.3f}, on {about['images']} validation images. Saved {out / 'model'}")
