"""Train a detector. README.md has the layouts of the data, and says what to change first."""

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
SIDES = (192, 576) if ON_GPU else (192, 320)  # the input's area lies between these squares'
BATCH_SIZE = 8 if ON_GPU else 4
FLIP = False  # True helps, unless a mirror would change a label
HEAD_EPOCHS = 6
TUNING_EPOCHS = 40 if ON_GPU else 4  # 0 keeps the backbone frozen
EPOCH_MEGAPIXELS = 2000 if ON_GPU else 22  # an epoch of fine-tuning ends after so many
FIRST_TUNED = None if ON_GPU else "layer2_0_conv1"  # None is the backbone's first layer
LOSS = recipes.cell_loss

DATA = "Pascal VOC with its images. For anything else, write records with `tfr convert` or tfr.write"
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
        splits, classes = recipes.stored_splits(data, "detection"), recipes.read_class_names(data / "labels.txt")
    else:
        classes, annotated = recipes.list_voc(data)

        def to_record(xml: Path, image: Path) -> bytes:
            _, corners, names = recipes.read_voc(xml, image)
            return recipes.box_record(image, corners, [classes.index(name) for name in names])

        splits = recipes.keep_splits(annotated, data)
        splits = {split: recipes.usable_records(items, to_record) for split, items in splits.items()}
    files = {}
    for split, records in splits.items():
        small = (recipes.shrunk(record, max_side=1024) for record in records)
        files[split] = recipes.write_shards(small, out / "records", split, classes=classes)
except (OSError, ValueError) as error:
    sys.exit(f"{error}.\nDATA is {DATA}. For another task, see `tfr new --help`.")

sides = recipes.box_sides(files["train"])
size = recipes.input_size(files["train"], *SIDES, sides)
train = recipes.box_batches(files["train"], size, BATCH_SIZE, flip=FLIP, shuffle=True)
val = recipes.box_batches(files["val"], size, BATCH_SIZE)
crops = recipes.box_batches(files["train"], size, 4 * BATCH_SIZE, flip=FLIP, shuffle=True).repeat()


def four_crops(*batch: tf.Tensor) -> tuple[tf.Tensor, ...]:
    return recipes.mosaic(*recipes.augment_boxes(*batch, share=0.5))


def sixteen_crops(*batch: tf.Tensor) -> tuple[tf.Tensor, ...]:
    quarters = [recipes.mosaic(*recipes.augment_boxes(*batch, share=0.25)) for _ in range(4)]
    return recipes.mosaic(*(tf.concat(parts, axis=0) for parts in zip(*quarters, strict=True)))


# A photo of small objects is mostly background. A mosaic of crops shows more objects in the same time.
largish, boxes_per_photo = np.percentile(sides, 75), len(sides) / min(len(train) * BATCH_SIZE, 500)
if largish < 0.2 and boxes_per_photo < 4:
    varied = crops.map(sixteen_crops)
elif largish < 0.3:
    varied = crops.map(four_crops)
else:
    varied = train.repeat().map(recipes.augment_boxes)
network = recipes.pretrained(recipes.resnet18(), PRETRAINED)
model, backbone, head = recipes.with_box_head(network, len(classes), size)
print(f"The classes are {classes}. Training on images of {size}, on {'a GPU' if ON_GPU else 'the CPU'}.")
print("If you stop it, the same command goes on from the last epoch.")


def cells(batches: tf.data.Dataset) -> tf.data.Dataset:
    grid = size[0] // 8, size[1] // 8
    return batches.map(lambda images, boxes, labels: (images, recipes.to_cells(boxes, labels, grid))).prefetch(2)


def score() -> float:
    return recipes.coco_map(*recipes.detect_all(model, val, recipes.to_boxes))[1]


# Checkpoints belong to these very records and this very code. With those, a stopped run goes on.
run = recipes.run_folder(
    out, [*files["train"], *files["val"], Path(__file__), Path(recipes.__file__)], (classes, ON_GPU)
)
shown = {"verbose": 1 if sys.stdout.isatty() else 2}  # a moving bar, or a line for each epoch
head_options = recipes.resuming(run / "head", recipes.keep_best(run / "head")) | shown
tuning_options = recipes.resuming(run / "tuning", recipes.keep_best(run / "tuning", score)) | shown

# 2. The head learns from the frozen backbone's features. Few photos are made up with varied ones.
if tuning_options["initial_epoch"] == 0:
    print("Training the head, after the backbone has been through the training and the validation images")
    enough = train.concatenate(varied.take(max(60 - len(train), 0)))
    recipes.train_head(backbone, head, cells(enough), cells(val), LOSS, HEAD_EPOCHS, 0.005, folder=run, **head_options)

# 3. Fine-tuning, on photos that differ in every epoch.
if TUNING_EPOCHS:
    print("Fine-tuning. val_score is the mAP at IoU 0.5; the best weights are kept, which may be those from before")
    steps = min(max(len(train), 100), int(EPOCH_MEGAPIXELS * 1e6 / (BATCH_SIZE * np.prod(size))) + 1)
    epoch, some_val = cells(varied.take(steps)), cells(val.take(4))
    recipes.fine_tune(model, backbone, epoch, some_val, LOSS, TUNING_EPOCHS, FIRST_TUNED, **tuning_options)

# 4. The score, and the model folder.
about = {"task": "detection", "classes": classes, "size": size, "resize": "stretch", "pixel_range": [0, 1]}
about |= {"metric": "mAP at IoU 0.5", "score": score(), "split": "val", "images": sum(len(batch[0]) for batch in val)}
used = [
    recipes.load_photo,
    recipes.to_boxes,
    recipes.named_boxes,
    recipes.find_photos,
    recipes.answers_for,
    recipes.write_table,
]
script = recipes.with_recipes(recipes.predict_program("detection"), used)
recipes.save_model_folder(out / "model", model, recipes.model_notes(about) | {"predict.py": script})
print(f"The mAP at IoU 0.5 is {about['score']:.3f}, on {about['images']} validation images. Saved {out / 'model'}")
