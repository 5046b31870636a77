"""Train a model that labels every pixel. README.md has the layouts of the data, and says what to change first."""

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
PRETRAINED = "timm/resnet18.a1_in1k"  # its name on Hugging Face, or a folder with its weights
SIDES = (128, 448) if ON_GPU else (128, 224)  # the input's area lies between these squares'
BATCH_SIZE = 8 if ON_GPU else 4
FLIP = False  # True helps, unless left and right matter
MASK_ENDING = "_mask"  # the mask of a.jpg is a.png, or a_mask.png
HEAD_EPOCHS = 6
TUNING_EPOCHS = 30 if ON_GPU else 4  # 0 keeps the backbone frozen
EPOCH_MEGAPIXELS = 2000 if ON_GPU else 14  # an epoch of fine-tuning ends after so many
FIRST_TUNED = None if ON_GPU else "layer2_0_conv1"  # None is the backbone's first layer
LOSS = keras.losses.SparseCategoricalCrossentropy(from_logits=True, ignore_class=255)

DATA = "images/ beside masks/. For anything else, write records with `tfr convert` or tfr.write"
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
        splits, classes = recipes.stored_splits(data, "segmentation"), recipes.read_class_names(data / "labels.txt")
    else:
        pairs = []
        for images in sorted(data.glob("*/images")) or [data / "images"]:
            pairs += recipes.pair_by_name(images, images.with_name("masks"), MASK_ENDING)
        names = recipes.read_class_names(data / "classes.txt") if (data / "classes.txt").exists() else []
        classes, white_is_class_1 = recipes.mask_classes([mask for _, mask in pairs], names)
        splits = {
            split: recipes.usable_records(items, lambda *pair: recipes.mask_record(*pair, white_is_class_1))
            for split, items in recipes.keep_splits(pairs, data).items()
        }
    files = {}
    for split, records in splits.items():
        small = (recipes.shrunk(record, max_side=768) for record in records)
        files[split] = recipes.write_shards(small, out / "records", split, classes=classes)
except (OSError, ValueError) as error:
    sys.exit(f"{error}.\nDATA is {DATA}. For another task, see `tfr new --help`.")

size = recipes.input_size(files["train"], *SIDES)
train = recipes.mask_batches(files["train"], size, BATCH_SIZE, flip=FLIP, shuffle=True)
val = recipes.mask_batches(files["val"], size, BATCH_SIZE)
network = recipes.pretrained(recipes.resnet18(), PRETRAINED)
model, backbone, head = recipes.with_mask_head(network, len(classes), size)
print(f"The classes are {classes}. Training on images of {size}, on {'a GPU' if ON_GPU else 'the CPU'}.")
print("If you stop it, the same command goes on from the last epoch.")


def score() -> float:
    return float(np.nanmean(recipes.class_ious(model, val, len(classes))))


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
    recipes.train_head(backbone, head, train, val, LOSS, HEAD_EPOCHS, folder=run, **head_options)

# 3. Fine-tuning, on photos that differ in every epoch.
if TUNING_EPOCHS:
    print("Fine-tuning. val_score is the mean IoU; the best weights are kept, which may be those from before")
    steps = min(max(len(train), 100), int(EPOCH_MEGAPIXELS * 1e6 / (BATCH_SIZE * np.prod(size))) + 1)
    varied = train.repeat().take(steps).map(recipes.augment_masks)
    recipes.fine_tune(model, backbone, varied, val.take(4), LOSS, TUNING_EPOCHS, FIRST_TUNED, **tuning_options)

# 4. The score, and the model folder.
about = {"task": "segmentation", "classes": classes, "size": size, "resize": "stretch", "pixel_range": [0, 1]}
about |= {"metric": "mean IoU", "score": score(), "split": "val", "images": sum(len(batch[0]) for batch in val)}
used = [recipes.load_photo, recipes.to_mask, recipes.find_photos, recipes.answers_for, recipes.write_table]
script = recipes.with_recipes(recipes.predict_program("segmentation"), used)
recipes.save_model_folder(out / "model", model, recipes.model_notes(about) | {"predict.py": script})
print(f"The mean IoU is {about['score']:.3f}, on {about['images']} validation images. Saved {out / 'model'}")
