# %% [markdown]
"""
# 06 · Detection

**How do I store any number of boxes with an image, and keep them on their objects?**

A box is four numbers, and every tool means something different by them. In this lesson you convert
four conventions into one, store none or many boxes in a record, batch and flip them, and train a
small detector. It builds on the variable-length features of
[lesson 02](02_inside_a_tfrecord.ipynb).
"""

# %% tags=["setup"]
NEEDS = {}

# %%
from tfr_helpers import course

course.start()

import csv
import json
from xml.etree import ElementTree

import keras
import numpy as np
import tensorflow as tf
from PIL import Image, ImageOps

import tfr_helpers as tfr
from tfr_helpers.course import diagrams

# %% [markdown]
"""
## One box, four conventions

Our 500 scenes are composed: garments pasted onto pieces of photographs, so that every box is exact.
They come annotated in four formats. Here is the first object of the first scene, in each.
"""

# %%
scenes = tfr.sample_data("scenes", copy_to=".")
rows = list(csv.DictReader((scenes / "boxes.csv").read_text().splitlines()))

voc = [
    int(side.text)
    for side in ElementTree.parse(scenes / "annotations/000.xml").find("object/bndbox")
]
coco = json.loads((scenes / "coco.json").read_text())["annotations"][0]["bbox"]
yolo = [float(value) for value in (scenes / "labels/000.txt").read_text().split()[1:5]]
table = [int(rows[0][side]) for side in ("xmin", "ymin", "xmax", "ymax")]

picture = Image.open(scenes / "images/000.jpg")
diagrams.box_conventions(picture, voc, coco, yolo, table)

# %% [markdown]
"""
TensorFlow's own operations use a fifth: `ymin, xmin, ymax, xmax`, with **y first**, as fractions of
the height and width. Fractions have a great advantage: they stay true when the image is resized.
Convert at the edge of your program, and use one form inside.
"""


# %%
def from_corners(x1, y1, x2, y2, width=96, height=64):
    return [y1 / height, x1 / width, y2 / height, x2 / width]


left, top, w, h = coco
x, y, fw, fh = yolo
np.round(
    [
        from_corners(*voc),
        from_corners(left, top, left + w, top + h),
        [y - fh / 2, x - fw / 2, y + fh / 2, x + fw / 2],
        from_corners(*table),
    ],
    3,
)

# %% [markdown]
"""
## None, one or many in a record

A feature is a flat list, so the Object Detection API stores *parallel lists*: all the `xmin`, all
the `ymin`, and so on, and all the labels. An image with no object has empty lists. Keep such
images, since they teach the model what background is.

Unlike in [lesson 04](04_classification.ipynb), the objects' class ids start at 1, because 0 is the
background. A *label map* names them:

```
item {
  id: 1
  name: 'bag'
}
```
"""

# %%
CLASSES = ["background", "bag", "sneaker", "trouser"]
SIDES = [f"image/object/bbox/{side}" for side in ("ymin", "xmin", "ymax", "xmax")]


def to_record(name):
    objects = [row for row in rows if row["filename"] == name and row["class"]]
    boxes = [
        from_corners(*(int(row[side]) for side in ("xmin", "ymin", "xmax", "ymax")))
        for row in objects
    ]
    features = {key: tfr.float_feature([box[i] for box in boxes]) for i, key in enumerate(SIDES)}
    features["image/object/class/label"] = tfr.int64_feature(
        [CLASSES.index(row["class"]) for row in objects]
    )
    features["image/encoded"] = tfr.bytes_feature((scenes / "images" / name).read_bytes())
    return tf.train.Example(features=tf.train.Features(feature=features)).SerializeToString()


# %% [markdown]
"""
The reader takes each list as a `VarLenFeature`, and stacks the four into one `[n, 4]` tensor. That
works for `n = 0` too.
"""


# %%
def parse(record):
    spec = {key: tf.io.VarLenFeature(tf.float32) for key in SIDES}
    spec["image/object/class/label"] = tf.io.VarLenFeature(tf.int64)
    spec["image/encoded"] = tf.io.FixedLenFeature([], tf.string)
    example = tf.io.parse_single_example(record, spec)
    return {
        "image": tf.ensure_shape(
            tf.io.decode_jpeg(example["image/encoded"], channels=3), (64, 96, 3)
        ),
        "boxes": tf.stack([tf.sparse.to_dense(example[key]) for key in SIDES], axis=1),
        "box_labels": tf.sparse.to_dense(example["image/object/class/label"]),
    }


four = tf.data.Dataset.from_tensor_slices([to_record(f"00{n}.jpg") for n in range(4)]).map(parse)
tfr.show(four, classes=CLASSES, titles=[f"boxes: {example['boxes'].shape}" for example in four])

# %% [markdown]
"""
## Batches of unequal length

A plain `batch` cannot stack two boxes on top of none.
"""

# %%
with course.expect_error(tf.errors.InvalidArgumentError):
    next(iter(four.map(lambda example: example["boxes"]).take(2).batch(2)))

# %% [markdown]
"""
There are two cures. A *padded* batch fills the short rows. By default it fills with 0, which is a
class id, so pad labels with -1, and let the loss skip those. A *ragged* batch keeps each row's own
length; it is tidier, but fewer operations accept it.
"""

# %%
labels = four.map(lambda example: example["box_labels"])
print("padded, by default:", next(iter(labels.padded_batch(4))).numpy().tolist())
print(
    "padded with -1:    ",
    next(iter(labels.padded_batch(4, padding_values=np.int64(-1)))).numpy().tolist(),
)
print("ragged:            ", next(iter(labels.ragged_batch(4))).to_list())

# %% [markdown]
"""
## Three classic mistakes

### Moving the image without its boxes

Resizing needs nothing, thanks to the fractions. A flip does: each `x` becomes `1 - x`, and the left
and right sides change places.
"""

# %%
example = next(iter(four))
ymin, xmin, ymax, xmax = tf.unstack(example["boxes"], axis=1)
mirrored = example | {"image": example["image"][:, ::-1]}
versions = {
    "original": example,
    "resized": example | {"image": tf.image.resize(example["image"], (64, 56))},
    "flipped, boxes forgotten": mirrored,
    "flipped, boxes too": mirrored | {"boxes": tf.stack([ymin, 1 - xmax, ymax, 1 - xmin], axis=1)},
}
tfr.show(iter(versions.values()), classes=CLASSES, titles=list(versions))

# %% [markdown]
"""
### Forgetting EXIF rotation

A phone stores its pixels as the sensor saw them, with an EXIF tag that says how to turn them. Most
viewers and many labelling tools obey the tag. TensorFlow does not. We save our scene as a phone
held upright would.
"""

# %%
exif = Image.Exif()
exif[0x0112] = 6  # "turn a quarter clockwise to view"
picture.rotate(90, expand=True).save("phone.jpg", exif=exif, quality=95)

views = {
    "the labelling tool": np.asarray(ImageOps.exif_transpose(Image.open("phone.jpg"))),
    "tf.io.decode_jpeg": tf.io.decode_jpeg(tf.io.read_file("phone.jpg")),
}
tfr.show(
    (example | {"image": view} for view in views.values()), classes=CLASSES, titles=list(views)
)

# %% [markdown]
"""
Turn the pixels once, when writing. Tools differ in which view they annotate; the image size that
the annotation states is your best clue.

### Trusting the annotation

Real files have boxes that were dragged from the wrong corner, clicked by accident, or drawn over
the edge. Detectors commonly take the logarithm of a box's width, and one such box turns the whole
loss into NaN or infinity.
"""

# %%
bad = {"reversed": (60, 40, 30, 10), "empty": (20, 20, 20, 20), "overhanging": (80, 30, 110, 60)}
{name: float(tf.round(tf.math.log(float(x2 - x1)))) for name, (x1, y1, x2, y2) in bad.items()}

# %% [markdown]
"""
The overhanging box raises no alarm here, but it teaches the model a size that it cannot see. Swap,
drop and clip such boxes when writing, and say that you did.
"""

# %% [markdown]
"""
## Recipes
"""

# %% tags=["recipe"]
# Recipe, ready to copy: store an image with its boxes
from pathlib import Path

import numpy as np
import tensorflow as tf
from PIL import Image


def box_record(path, corners, labels):
    """Return a serialised Example with the Object Detection API's image, box and label keys.

    Assumes a JPEG or PNG with no EXIF rotation, corners as x1, y1, x2, y2 in pixels, and class ids
    from 1. There may be no boxes. Overhanging ones are clipped, and reversed or empty ones refused.
    """
    with Image.open(path) as image:
        (width, height), kind = image.size, "png" if image.format == "PNG" else "jpeg"
    boxes = (np.reshape(corners, (-1, 4)) / [width, height, width, height]).clip(0, 1)
    if len(boxes) != len(labels) or not (boxes[:, :2] < boxes[:, 2:]).all():
        raise ValueError(f"{path}: a box is reversed, empty, outside or unlabelled: {corners}")
    example = tf.train.Example()
    feature = example.features.feature
    feature["image/encoded"].bytes_list.value.append(Path(path).read_bytes())
    feature["image/format"].bytes_list.value.append(kind.encode())
    feature["image/filename"].bytes_list.value.append(Path(path).name.encode())
    feature["image/height"].int64_list.value.append(height)
    feature["image/width"].int64_list.value.append(width)
    feature["image/object/class/label"].int64_list.value.extend(labels)
    for side, values in zip(("xmin", "ymin", "xmax", "ymax"), boxes.T, strict=True):
        feature[f"image/object/bbox/{side}"].float_list.value.extend(values)
    return example.SerializeToString()


# %% tags=["recipe"]
# Recipe, ready to copy: read padded batches of boxes
import tensorflow as tf


def box_batches(files, size, batch_size=8, flip=False):
    """Return batches of (RGB images in 0..1, boxes [b, n, 4], labels [b, n] padded with -1).

    Assumes a list of files with encoded images and the Object Detection API's keys. Boxes are
    ymin, xmin, ymax, xmax.
    """
    sides = [f"image/object/bbox/{side}" for side in ("ymin", "xmin", "ymax", "xmax")]
    spec = {key: tf.io.RaggedFeature(tf.float32) for key in sides}
    spec["image/object/class/label"] = tf.io.RaggedFeature(tf.int64)
    spec["image/encoded"] = tf.io.FixedLenFeature([], tf.string)

    def parse(record):
        example = tf.io.parse_single_example(record, spec)
        image = tf.io.decode_image(example["image/encoded"], channels=3, expand_animations=False)
        image = tf.image.resize(image, size, antialias=True) / 255
        ymin, xmin, ymax, xmax = (example[key] for key in sides)
        if flip:
            toss = tf.random.uniform([]) < 0.5
            image = tf.where(toss, image[:, ::-1], image)
            xmin, xmax = tf.where(toss, 1 - xmax, xmin), tf.where(toss, 1 - xmin, xmax)
        return image, tf.stack([ymin, xmin, ymax, xmax], 1), example["image/object/class/label"]

    examples = tf.data.TFRecordDataset([str(file) for file in files]).map(parse, tf.data.AUTOTUNE)
    padding = (0.0, 0.0, tf.constant(-1, tf.int64))
    return examples.padded_batch(batch_size, padding_values=padding).prefetch(tf.data.AUTOTUNE)


# %% [markdown]
"""
## The same with `tfr_helpers`

There is a reader for each format. Our folder has all four, so we must say which we want. They give
the same boxes, and the same ids, although this COCO file numbers its classes 1, 4 and 9, and YOLO
numbers them from 0.
"""

# %%
sources = {
    "voc": tfr.from_voc(scenes),
    "coco": tfr.from_coco(scenes / "coco.json"),
    "yolo": tfr.from_yolo(scenes),
    "csv": tfr.from_box_table(scenes / "boxes.csv"),
}
for name, source in sources.items():
    tfr.write(source, name, split={"train": 0.8, "val": 0.2})
    truth = next(tfr.batches(name, "val").as_numpy_iterator())[1]
    print(f"{name:5}", truth["labels"][0], truth["boxes"][0, 0].round(3))

# %% [markdown]
"""
`write` turns the phone's picture upright, using the stated size to tell which view was annotated.
It mends what can be mended, and names each change. It also writes the label map, as
`label_map.pbtxt`.
"""

# %%
boxes = tfr.Boxes([voc, *bad.values()], ["bag"] * 4, frame=(64, 96))
report = tfr.write([tfr.Sample("phone.jpg", boxes=boxes)], "mended")
print(*report.problems, sep="\n")

# %% [markdown]
"""
### A small detector

We lay a grid of 8 by 12 cells over the image. Each cell predicts a class, which is background for
most, and the distances from its own centre to the four sides of a box. A cell is responsible for an
object if it is within 7 pixels of the object's centre. Padding, with its label of -1, is nobody's.
"""

# %%
CELLS = np.array([((y + 0.5) / 8, (x + 0.5) / 12) for y in range(8) for x in range(12)], np.float32)


def to_cells(images, truth):
    boxes, labels = truth["boxes"], tf.cast(truth["labels"], tf.float32)[..., None]
    centres = (boxes[..., :2] + boxes[..., 2:]) / 2
    near = tf.reduce_all(tf.abs(centres[:, :, None] - CELLS) * (64, 96) < 7, axis=-1) & (labels > 0)
    return images, tf.einsum(
        "boc,bov->bcv", tf.cast(near, tf.float32), tf.concat([labels, boxes], -1)
    )


def boxes_of(output):
    return np.tile(CELLS, 2) + 0.15 * (output[..., 4:] + [-1, -1, 1, 1])


def loss(cells, output):
    wrong_class = keras.losses.sparse_categorical_crossentropy(
        cells[..., 0], output[..., :4], from_logits=True
    )
    wrong_box = tf.reduce_sum(tf.abs(boxes_of(output) - cells[..., 1:]), axis=-1)
    return wrong_class + 8 * tf.where(cells[..., 0] > 0, wrong_box, 0)


# %%
model = keras.Sequential([keras.Input((64, 96, 3))])
for filters, stride in ((16, 2), (32, 2), (48, 2), (48, 1), (48, 1)):
    model.add(keras.layers.Conv2D(filters, 3, stride, padding="same", activation="relu"))
model.add(keras.layers.Conv2D(4 + 4, 1))
model.add(keras.layers.Reshape((len(CELLS), 8)))

train = tfr.batches("voc", "train", batch_size=16, augment=True, shuffle=True, seed=0).map(to_cells)
model.compile(
    keras.optimizers.Adam(keras.optimizers.schedules.CosineDecay(0.005, 30 * len(train))), loss
)
history = model.fit(train, epochs=30, shuffle=False, verbose=0)

# %% [markdown]
"""
Several cells report each object, so *non-maximum suppression* keeps the most confident of those
that overlap.
"""


# %%
def detect(image):
    output = model(image[None] / 255)[0].numpy()
    scores, boxes = tf.nn.softmax(output[:, :4]).numpy()[:, 1:], boxes_of(output).astype(np.float32)
    kept = tf.image.non_max_suppression(
        boxes, scores.max(1), 10, iou_threshold=0.2, score_threshold=0.5
    ).numpy()
    return {"image": image, "boxes": boxes[kept], "box_labels": scores[kept].argmax(1) + 1}


val = list(tfr.read("voc", "val").as_numpy_iterator())
tfr.show((detect(example["image"]) for example in val), classes=CLASSES, n=8)

# %% [markdown]
"""
Two boxes are compared by *intersection over union*, IoU: their overlap, divided by the area that
they cover together. An object counts as found if a box of its class has an IoU of at least 0.5 with
it. The F1 score is 1 when every object is found and nothing else is reported. The baseline always
answers with the average box, as a bag.
"""


# %%
def iou(a, b):
    overlap = np.prod(np.clip(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]), 0, None))
    return overlap / (np.prod(a[2:] - a[:2]) + np.prod(b[2:] - b[:2]) - overlap)


def f1(guesses):
    found = total = 0
    for guess, true in zip(guesses, val, strict=True):
        total += len(guess["boxes"]) + len(true["boxes"])
        for box, label in zip(true["boxes"], true["box_labels"], strict=True):
            found += any(
                iou(box, other) >= 0.5 for other in guess["boxes"][guess["box_labels"] == label]
            )
    return 2 * found / total


# %% tags=["nbval-ignore-output"]
average = np.concatenate([example["boxes"] for example in tfr.read("voc", "train")]).mean(axis=0)
baseline = f1([{"boxes": average[None], "box_labels": np.array([1])}] * len(val))
score = f1([detect(example["image"]) for example in val])
print(f"F1 on the validation scenes: {score:.2f}; of the baseline: {baseline:.2f}")
assert score > 0.7 and baseline < 0.1

# %% [markdown]
"""
Composed scenes are far simpler than photographs. For real ones, fine-tune a pretrained detector on
the same records.
"""

# %% [markdown]
"""
## Your own data

Change the path to the full path of your VOC folder, COCO file, YOLO `data.yaml` or CSV table. Then
look: a box that is beside its object means a wrong convention.
"""

# %%
MY_ANNOTATIONS = "scenes/coco.json"

print(tfr.write(MY_ANNOTATIONS, "my_records", max_side=640, overwrite=True))
tfr.show("my_records", n=4)

# %% [markdown]
"""
## Summary

- Convert every convention to `ymin, xmin, ymax, xmax` in fractions, once.
- Store parallel lists, with ids from 1, and keep the images that have no object.
- Pad labels with -1, or batch raggedly.
- Whatever moves pixels must move boxes: flips, crops and EXIF rotation. Draw the result.
"""

# %% [markdown]
"""
## Exercises

**1.** Flip the example upside down, boxes included.
"""

# %% tags=["exercise"]
tfr.show(example | {"image": example["image"][::-1]}, classes=CLASSES)

# %% tags=["solution"]
# @title Solution 1
upside_down = tf.stack([1 - ymax, xmin, 1 - ymin, xmax], axis=1)
tfr.show(example | {"image": example["image"][::-1], "boxes": upside_down}, classes=CLASSES)

# %% [markdown]
"""
**2.** Padding the image to a square keeps its objects' proportions, but here the fractions no
longer hold. Move the boxes.
"""

# %% tags=["exercise"]
square = example | {"image": tf.image.pad_to_bounding_box(example["image"], 0, 0, 96, 96)}
tfr.show(square, classes=CLASSES)

# %% tags=["solution"]
# @title Solution 2
tfr.show(square | {"boxes": example["boxes"] * [64 / 96, 1, 64 / 96, 1]}, classes=CLASSES)

# %% [markdown]
"""
**3.** This is meant to count the objects in the validation split, but counts the padding too. Get
the true number, from the padded batch and from a ragged one.
"""

# %% tags=["exercise"]
_, truth = next(iter(tfr.batches("voc", "val", batch_size=100)))
int(tf.size(truth["labels"]))

# %% tags=["solution"]
# @title Solution 3
_, ragged = next(iter(tfr.batches("voc", "val", batch_size=100, ragged=True)))
int(np.sum(truth["labels"] > 0)), int(tf.size(ragged["labels"]))
