# %% [markdown]
"""
# 06 · Detection

**How do I store any number of bounding boxes with an image, and keep them on their objects?**

A *bounding box* is the rectangle around an object. It is four numbers, and every tool means something
different by them. In this lesson you convert four conventions into one, store none or many boxes in a
record, batch and flip them, and train a small detector. It builds on the variable-length features of
[lesson 02](02_inside_a_tfrecord.ipynb).
"""

# %% tags=["setup"]
NEEDS = {}

# %%
from tfr_helpers import course

course.start("06")

import csv
import json
from xml.etree import ElementTree

import numpy as np
import tensorflow as tf
from PIL import Image, ImageOps

import tfr_helpers as tfr
from tfr_helpers.course import diagrams

# %% [markdown]
"""
## Bounding box formats

Our 289 photos show a chess board, and were labelled by Roboflow. They come annotated in four formats:
Pascal VOC, with an XML file for each image; COCO, with one JSON file for all; YOLO, with a text file
for each image; and a CSV table. Here is one piece in each, with the top left part of its photo.
"""

# %% alt=["One chess piece's box in four formats. VOC and CSV give two corners, COCO a corner and the size, and YOLO the normalized centre and size."]
chess = tfr.sample_data("chess", copy_to="scratch/06")
rows = list(csv.DictReader((chess / "boxes.csv").read_text().splitlines()))
row = next(row for row in rows if row["filename"] == "150.jpg")
annotations = json.loads((chess / "coco.json").read_text())["annotations"]

voc = [
    int(side.text) for side in ElementTree.parse(chess / "annotations/150.xml").find(".//bndbox")
]
coco = next(found["bbox"] for found in annotations if found["image_id"] == 150)
yolo = [float(value) for value in (chess / "labels/150.txt").read_text().split()[1:5]]
table = [int(row[side]) for side in ("xmin", "ymin", "xmax", "ymax")]

picture = Image.open(chess / "images/150.jpg")
diagrams.box_conventions(picture, voc, coco, yolo, table)

# %% [markdown]
"""
TensorFlow's own operations use a fifth: `ymin, xmin, ymax, xmax`, with **y first**, and *normalized*:
divided by the height and width, so that they lie in 0..1. Normalized boxes have a great advantage: they
stay true when the image is resized. Convert each box as soon as you read it, and use this one form
everywhere else in your program.
"""


# %%
def from_corners(x1, y1, x2, y2, width=384, height=256):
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
Pascal VOC has one more detail. Its original data sets count pixels from 1, and include the last one, so
`xmin = 1, xmax = 384` is the whole width of our photo. To get edges that count from 0, subtract 1 from
`xmin` and `ymin`. Many other VOC files, such as our chess files, count from 0 already. A file does not say
which way it counts. If it counts from 1 and you subtract nothing, the box is one pixel too narrow, and one
too short. Here is the share of its area that a square box then loses:
"""

# %%
{f"{side} pixels": round((1 - ((side - 1) / side) ** 2), 2) for side in (5, 20, 100)}

# %% [markdown]
"""
It matters for tiny objects, and when you compare your score with published ones. The recipes below and
`tfr.from_voc` take the numbers as they are.

## None, one or many in a record

A feature is a flat list, so the Object Detection API, TensorFlow's library of detectors, stores
*parallel lists*: all the `xmin`, all the `ymin`, and so on, and all the labels. An image with no object
has empty lists. Keep such images, since they teach the model what background is.

Unlike in [lesson 04](04_classification.ipynb), the objects' class ids start at 1, because 0 is the
background. A *label map* names them:

```
item {
  id: 1
  name: 'black'
}
```

The annotations name twelve kinds of piece. One black bishop has the wrong label `bishop`, which makes a
thirteenth class. We keep only the colour here, and leave the kinds to
[lesson 14](14_detection_project.ipynb).
"""

# %%
CLASSES = ["background", "black", "white"]
SIDES = [f"image/object/bbox/{side}" for side in ("ymin", "xmin", "ymax", "xmax")]


def colour_id(piece):
    return CLASSES.index("white" if piece.startswith("white") else "black")


def serialize_example(name):
    objects = [row for row in rows if row["filename"] == name and row["class"]]
    boxes = [
        from_corners(*(int(row[side]) for side in ("xmin", "ymin", "xmax", "ymax")))
        for row in objects
    ]
    features = {key: tfr.float_feature([box[i] for box in boxes]) for i, key in enumerate(SIDES)}
    features["image/object/class/label"] = tfr.int64_feature(
        [colour_id(row["class"]) for row in objects]
    )
    features["image/encoded"] = tfr.bytes_feature((chess / "images" / name).read_bytes())
    return tf.train.Example(features=tf.train.Features(feature=features)).SerializeToString()


# %% [markdown]
"""
The reader takes each list as a `VarLenFeature`, and stacks the four into one `[n, 4]` tensor. That
works for `n = 0` too.
"""


# %% alt=["Four chess boards, with three boxes, none, two and one."]
feature_description = {key: tf.io.VarLenFeature(tf.float32) for key in SIDES}
feature_description["image/object/class/label"] = tf.io.VarLenFeature(tf.int64)
feature_description["image/encoded"] = tf.io.FixedLenFeature([], tf.string)


def parse(record):
    example = tf.io.parse_single_example(record, feature_description)
    image = tf.io.decode_jpeg(example["image/encoded"], channels=3)
    return {
        "image": tf.ensure_shape(image, (256, 384, 3)),
        "boxes": tf.stack([tf.sparse.to_dense(example[key]) for key in SIDES], axis=1),
        "box_labels": tf.sparse.to_dense(example["image/object/class/label"]),
    }


records = [serialize_example(name) for name in ("150.jpg", "255.jpg", "030.jpg", "000.jpg")]
four = tf.data.Dataset.from_tensor_slices(records).map(parse)
tfr.show(four, classes=CLASSES, titles=[f"boxes: {example['boxes'].shape}" for example in four])

# %% [markdown]
"""
## Batches of unequal length

A plain `batch` cannot stack three boxes on top of none.
"""

# %%
with course.expect_error(tf.errors.InvalidArgumentError):
    next(iter(four.map(lambda example: example["boxes"]).take(2).batch(2)))

# %% [markdown]
"""
There are two fixes. A *padded* batch fills the short rows. By default it fills with 0, which is a class id,
so pad labels with -1, and let the loss skip those. A *ragged* batch keeps each row's own length; it is
tidier, but fewer operations accept it.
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

Resizing needs nothing, since the boxes are normalized. A flip does: each `x` becomes `1 - x`, and the left
and right sides change places.
"""

# %% alt=["A board in four versions. The boxes fit the original and the resized one. After a flip they fit only if they are flipped too."]
example = next(iter(four))
ymin, xmin, ymax, xmax = tf.unstack(example["boxes"], axis=1)
mirrored = example | {"image": example["image"][:, ::-1]}
versions = {
    "original": example,
    "resized": example | {"image": tf.image.resize(example["image"], (256, 256))},
    "flipped, boxes forgotten": mirrored,
    "flipped, boxes too": mirrored | {"boxes": tf.stack([ymin, 1 - xmax, ymax, 1 - xmin], axis=1)},
}
tfr.show(iter(versions.values()), classes=CLASSES, titles=list(versions), columns=2)

# %% [markdown]
"""
### Forgetting EXIF rotation

A phone stores its pixels as the sensor saw them, with a tag, the *EXIF orientation*, that says how to turn
them. Most viewers and many labelling tools obey the tag. TensorFlow does not. We save our photo in the way
that a phone does: on its side, with the tag.
"""

# %% alt=["The upright board, whose boxes fit, beside the same file as TensorFlow decodes it: on its side, with the boxes off their pieces."]
exif = Image.Exif()
exif[0x0112] = 6  # "turn a quarter clockwise to view"
picture.rotate(90, expand=True).save("scratch/06/phone.jpg", exif=exif, quality=95)

views = {
    "the labelling tool": np.asarray(ImageOps.exif_transpose(Image.open("scratch/06/phone.jpg"))),
    "tf.io.decode_jpeg": tf.io.decode_jpeg(tf.io.read_file("scratch/06/phone.jpg")),
}
tfr.show(
    (example | {"image": view} for view in views.values()), classes=CLASSES, titles=list(views)
)

# %% [markdown]
"""
Turn the pixels upright once, when writing. You must also know whether the boxes were drawn on the upright
picture or on the stored one, since labelling tools differ. The image size in the annotation usually tells
you. Our upright photo is 384 wide and 256 high. An annotation that says 256 wide and 384 high was drawn on
the stored pixels. The size cannot tell you for a square photo, or for one that is stored upside down.

### Trusting the annotation

Real files have boxes that were dragged from the wrong corner, clicked by accident, or drawn over
the edge. Detectors commonly take the logarithm of a box's width, and one such box turns the whole
loss into NaN or infinity.
"""

# %%
bad = {"reversed": (60, 40, 30, 10), "empty": (20, 20, 20, 20), "overhanging": (350, 30, 400, 90)}
{name: float(tf.round(tf.math.log(float(x2 - x1)))) for name, (x1, y1, x2, y2) in bad.items()}

# %% [markdown]
"""
The overhanging box gives an ordinary number here. But a part of it lies outside the photo, so it teaches
the model a size that it cannot see. Deal with such boxes when writing, and never silently. The recipe
`box_record` below cuts an overhanging box off at the edge, with a warning. For a reversed or an empty box,
it raises an error. `tfr.write` fixes all three, and names them.
"""

# %% [markdown]
"""
## Recipes

These recipes go from Pascal VOC files to a trained detector. The first finds the annotations, their images
and the names of the classes. The second makes the splits from a data set's `train` and `val` folders. Our
data has no such folders, so the recipe takes a fifth of the photos for validation.
"""

# %% tags=["recipe"]
from tfr_helpers.recipes.detection import list_voc

# %% tags=["recipe"]
from tfr_helpers.recipes.preparing import keep_splits

# %%
piece_names, annotated = list_voc(chess)
splits = keep_splits(annotated, chess)
print(piece_names[:4], "...", {split: len(items) for split, items in splits.items()})

# %% [markdown]
"""
The next three recipes read an annotation, make a record of it, and write the shards. With your own data, a
box's id is `piece_names.index(name)`. We take the piece's colour instead.
"""

# %% tags=["recipe"]
from tfr_helpers.recipes.detection import read_voc


# %% tags=["recipe"]
from tfr_helpers.recipes.detection import box_record


# %% tags=["recipe"]
from tfr_helpers.recipes.records import write_shards


# %%
def to_record(xml, image):
    _, corners, pieces = read_voc(xml, image)
    return box_record(image, corners, [colour_id(piece) for piece in pieces])


for split, items in splits.items():
    records = (to_record(xml, image) for xml, image in items)
    print(*write_shards(records, "scratch/06/from_recipes", split, classes=CLASSES))

# %% tags=["recipe"]
from tfr_helpers.recipes.detection import box_batches


# %% [markdown]
"""
### A small detector

A network's output has a fixed shape, and a photo has any number of objects. The usual answer is a grid,
here with one cell for each 8 by 8 pixels. Every cell predicts a class, which for most cells is background.
It also predicts a box: how far the box's centre is from the cell, and how large the box is.

So the *ground truth*, the annotated boxes, must be turned into such a grid too. Follow one box through
that. First we measure it in cells, and describe it by its centre and its size, with y first as always.
"""

# %%
SIZE, GRID = (128, 192), (16, 24)  # the model's input, and its output
box = np.array(from_corners(*voc))

top_left, bottom_right = box[:2] * GRID, box[2:] * GRID
centre, size = (top_left + bottom_right) / 2, bottom_right - top_left
print("centre", centre.round(2), " size", size.round(2))

# %% [markdown]
"""
The cell that holds the centre must predict four numbers. Two are the offset from its own middle to the
box's centre. The other two are the logarithms of the height and the width. We will undo the logarithm with
`exp`, which is always positive. So the network can never predict a negative size.
"""

# %%
cell = centre.astype(int)
offset, log_size = centre - (cell + 0.5), np.log(size)
print("the cell", cell, "predicts the offset", offset.round(2), "and log size", log_size.round(2))

# %% [markdown]
"""
If only that one cell had to predict the object, the network would have little to learn from. So the cells
near the centre predict it too, each with its own offset. "Near" means within a quarter of the box's height
and width, or within 0.6 of a cell if that is more. We say that the box *claims* those cells. A small piece
may still claim only one. The recipe does this for all the boxes of a batch at once.

If two boxes claim one cell, the nearer and smaller box gets it. To decide that, the recipe adds two numbers
for each box: its distance from the cell, and half its size. The lower sum wins.
"""

# %% tags=["recipe"]
from tfr_helpers.recipes.detection import to_cells

# %% alt=["A crowded board, beside its grid, in which a few cells for each piece are white or grey."]
images, boxes, labels = next(iter(box_batches("scratch/06/from_recipes/val-*", SIZE)))
busiest = np.argmax(np.sum(labels > 0, axis=1))
cell_classes = to_cells(boxes, labels, GRID)[busiest, ..., 4]
course.grid(
    {"a photo": images[busiest], "its cells: grey for black pieces, white for white": cell_classes},
    side=4,
    top=2,
)

# %% [markdown]
"""
The loss asks every cell for its class, and only the claimed cells for a box. Nearly all cells are
background, and easy to get right. But a cell that is 99% sure of the right answer still has a small loss.
Hundreds of those would outweigh the few cells with an object. So the loss gives little weight to a cell
that is already right and confident. That is called *focal loss*. The network gives its classes as *logits*:
scores that are not yet probabilities.
"""

# %% tags=["recipe"]
from tfr_helpers.recipes.detection import cell_loss

# %% [markdown]
"""
The network is made of *convolutions*: layers that look for patterns in each square of 3 by 3 positions of
their input. The first three have a *stride* of 2, which halves the height and width. That leaves one
position for each 8 by 8 pixels, our grid. By then, a cell has seen 15 pixels across. Two more convolutions
each add one neighbouring cell, or 8 pixels, on every side. So a cell sees 47 pixels across in the end.

We set the last layer's starting weights so that it answers "background". Otherwise the first epochs would
be spent on learning only that.
"""

# %% tags=["recipe"]
from tfr_helpers.recipes.detection import small_detector

# %% [markdown]
"""
The cells are made in the input pipeline, by `map`. So the records keep plain boxes, and serve for any
other detector too. `train_model` is the recipe of [lesson 04](04_classification.ipynb).
"""

# %% tags=["recipe"]
from tfr_helpers.recipes.training import train_model


# %%
def with_cells(images, boxes, labels):
    grid = images.shape[1] // 8, images.shape[2] // 8
    return images, to_cells(boxes, labels, grid)


def train_detector(train, val, class_count, epochs, **options):
    model = small_detector(class_count)
    train, val = train.map(with_cells), val.map(with_cells).cache()
    train_model(model, train, val, cell_loss, epochs, learning_rate=0.01, **options)
    return model


# %% alt=["The detector's training and validation loss, falling over six epochs."]
train = box_batches("scratch/06/from_recipes/train-*", SIZE, flip=True, shuffle=True)
val = box_batches("scratch/06/from_recipes/val-*", SIZE)
model = train_detector(train, val, len(CLASSES), epochs=6, **course.watched())

# %% [markdown]
"""
### From cells back to boxes

To get a box from a cell's four numbers, we go backwards. We add the offset to the cell's middle, undo the
logarithm, and go from centre and size to corners. Here is what our cell now predicts for its piece, beside
the ground truth.
"""

# %% tags=["nbval-ignore-output"]
pixels = tf.image.resize(np.asarray(picture), SIZE, antialias=True) / 255
answer = model.predict_on_batch(pixels[None])[0, cell[0], cell[1]]  # 4 numbers, then the classes

centre, size = cell + 0.5 + answer[:2], np.exp(answer[2:4])
predicted = np.concatenate([(centre - size / 2) / GRID, (centre + size / 2) / GRID])
print("predicted:   ", predicted.round(2), CLASSES[answer[4:].argmax()])
print("ground truth:", box.round(2), row["class"])
is_inside = np.all((top_left < centre) & (centre < bottom_right))
assert is_inside, "With the lesson's settings, the predicted centre lies on the piece."

# %% [markdown]
"""
The neighbouring cells report nearly the same box. Two boxes are compared by *intersection over union*, IoU:
their overlap, divided by the area that they cover together. *Non-maximum suppression* removes the repeats.
If boxes of one class have a high IoU, it keeps only the most *confident*: the one with the highest
probability. Boxes of different classes may overlap, as those of a rider and a horse do.
"""

# %% tags=["recipe"]
from tfr_helpers.recipes.detection import to_boxes

# %% [markdown]
"""
The next two recipes go from a photo's file to boxes that others can use. `load_photo` prepares a photo as
training did. It also returns `frame`, a dict that remembers the photo's original size. With that,
`named_boxes` gives each box a name, and corners in the photo's own pixels.
"""

# %% tags=["recipe"]
from tfr_helpers.recipes.serving import load_photo

# %% tags=["recipe"]
from tfr_helpers.recipes.serving import named_boxes


# %% tags=["nbval-ignore-output"]
def detect(path):
    batch, frame = load_photo(path, SIZE)
    return to_boxes(model.predict_on_batch(batch)[0]), frame


found_in_photo = named_boxes(*detect(chess / "images/150.jpg"), CLASSES)
print(*found_in_photo, sep="\n")
assert found_in_photo, "With the lesson's settings, the detector finds a piece."

# %% alt=["Two validation photos, with a predicted box, black or white, around the pieces."]
val_paths = [image for _, image in splits["val"]]
found = {path: detect(path)[0] for path in val_paths}

drawn = ({"image": np.asarray(Image.open(p)), "name": p.name, **found[p]} for p in val_paths)
tfr.show(drawn, classes=CLASSES, start=1, n=2)

# %% [markdown]
"""
An object counts as found if a box of its class has an IoU of at least 0.5 with it. The F1 score is 1
when every object is found and nothing else is reported, and 0 when none is found.
"""


# %%
def iou(a, b):
    top_left, bottom_right = np.maximum(a[:2], b[:2]), np.minimum(a[2:], b[2:])
    overlap = np.prod(np.maximum(bottom_right - top_left, 0))
    areas = np.prod(a[2:] - a[:2]) + np.prod(b[2:] - b[:2])
    return overlap / (areas - overlap)


def objects_found(guess, truth):
    guessed = range(len(guess["boxes"]))
    used = set()  # one guess can find only one object
    for box, label in zip(truth["boxes"], truth["box_labels"], strict=True):
        same = [n for n in guessed if n not in used and guess["box_labels"][n] == label]
        overlaps = {n: iou(box, guess["boxes"][n]) for n in same}
        if overlaps and max(overlaps.values()) >= 0.5:
            used.add(max(overlaps, key=overlaps.get))
    return len(used)


def f1(guesses, truths):
    hits = total = 0
    for guess, truth in zip(guesses, truths, strict=True):
        hits += objects_found(guess, truth)
        total += len(guess["boxes"]) + len(truth["boxes"])
    return 2 * hits / max(total, 1)


# %% tags=["nbval-ignore-output"]
score = f1(found.values(), tfr.read("scratch/06/from_recipes", "val").as_numpy_iterator())
print(f"F1 on the validation photos: {score:.2f}")
assert score > 0.8, "With the lesson's settings, the detector finds most pieces."

# %% [markdown]
"""
All the photos show one board from one tripod, so this is as simple as detection gets, and the model would
fail on another board.

## The same with `tfr_helpers`

There is a reader for each format. Our folder has all four, so we must say which we want. They give
the same boxes, and the same ids, although YOLO numbers its classes from 0.
"""

# %%
sources = {
    "voc": tfr.from_voc(chess),
    "coco": tfr.from_coco(chess / "coco.json"),
    "yolo": tfr.from_yolo(chess),
    "csv": tfr.from_box_table(chess / "boxes.csv"),
}
for name, source in sources.items():
    tfr.write(source, f"scratch/06/{name}", split={"train": 0.8, "val": 0.2})
    truth = next(tfr.batches(f"scratch/06/{name}", "val").as_numpy_iterator())[1]
    print(f"{name:5}", truth["labels"][0, :3], truth["boxes"][0, 0].round(3))

# %% [markdown]
"""
`write` turns the phone's picture upright, and moves the boxes if they need it. To know that, it needs the
(height, width) of the picture that they were drawn on. An annotation file states that size. Here we give it
to `tfr.Boxes`, as `frame=`.

`write` also fixes the bad boxes that can be fixed, and names each. And it writes the label map, as
`label_map.pbtxt`.
"""

# %% alt=["The phone's photo turned upright, with the good box and two corrected ones. The empty box is gone."]
boxes = tfr.Boxes([voc, *bad.values()], ["white"] * 4, frame=(256, 384))
report = tfr.write([tfr.Sample("scratch/06/phone.jpg", boxes=boxes)], "scratch/06/fixed")
print(*report.problems, sep="\n")
tfr.show("scratch/06/fixed")

# %% [markdown]
"""
## Your own data

Set `MY_DATA` to your VOC or YOLO folder, your COCO file or your CSV table, or to a zip of the folder. A
relative path starts beside this notebook; [lesson 00](00_start_here.ipynb#Your-own-data) says what to do in
Colab. Until you set it, the lesson uses a *stand-in*: a few of the course's sample photos.

The helper `course.own_data` writes the records with `tfr.write`, from your data or from the stand-in. Look
at the pictures: if the boxes miss their objects, they were read in the wrong format.
"""

# %% tags=["own-data"]
MY_DATA = course.stand_in("chess")  # or yours: MY_DATA = "my_boxes"

# %% alt=["Two of the stand-in's boards, with a coloured box around each piece."]
mine = course.own_data(MY_DATA, "detection", lesson="06", max_side=640)
tfr.show(mine.records, n=2, columns=2)

# %% [markdown]
"""
Each cell of this detector's grid sees only about 50 pixels across. An object should fit well inside that,
with some of its surroundings. So we measure your boxes, and choose the input size at which a typical object
is about 20 pixels across.
"""

# %% tags=["nbval-ignore-output"] alt=["Training and validation loss of the detector on the stand-in."]
my_boxes = np.concatenate([one["boxes"] for one in tfr.read(mine.records, "train").take(200)])
usual_side = np.median(np.sqrt(np.prod(my_boxes[:, 2:] - my_boxes[:, :2], axis=1)))
my_size = mine.size(np.clip(20 / usual_side, 64, 256), multiple=8)


def my_batches(split, **options):
    batches = tfr.batches(mine.records, split, size=my_size, batch_size=4, cache=True, **options)
    return batches.map(lambda images, truth: (images, truth["boxes"], truth["labels"]))


my_train = my_batches("train", shuffle=True, augment=["brightness", "contrast"])
options = course.watched(mine.records)
my_model = train_detector(my_train, my_batches("val"), len(mine.classes), epochs=20, **options)
assert my_model.output_shape[-1] == 4 + len(mine.classes)

# %% tags=["nbval-ignore-output"] alt=["Two boards with the predictions of the detector that saw only the stand-in. It misses many pieces."]
outputs = my_model.predict(tfr.batches(mine.records, "val", size=my_size), verbose=0)
my_found = [to_boxes(output) for output in outputs]
my_val = tfr.read(mine.records, "val")
my_score = f1(my_found, my_val.as_numpy_iterator())
print(f"F1: {my_score:.2f}, on {mine.name}, at a size of {my_size}")
mine.save(my_model, score=my_score, metric="F1")

assert len(my_found) == len(my_val)
drawn = (example | guess for example, guess in zip(my_val, my_found, strict=True))
tfr.show(drawn, classes=mine.classes, n=2, columns=2)

# %% [markdown]
"""
Without a pretrained network, a detector needs hundreds of photos for each class. With fewer, as in our
stand-in, give the same `MY_DATA` to [lesson 14](14_detection_project.ipynb), which builds on a pretrained
network.

## Summary

- Convert every convention to normalized `ymin, xmin, ymax, xmax`, once.
- Store parallel lists, with ids from 1, and keep the images that have no object.
- Pad labels with -1, or use ragged batches.
- Whatever moves pixels must move boxes: flips, crops and EXIF rotation. Draw the result.

Further reading: the Object Detection API on
[its records](https://github.com/tensorflow/models/blob/master/research/object_detection/g3doc/using_your_own_dataset.md),
and [Objects as Points](https://arxiv.org/abs/1904.07850), a grid detector much like ours.
"""

# %% [markdown]
"""
## Exercises

Change each starter cell until its check prints "Correct". A solution is folded away below it.

**1.** Write `upside_down`, which moves normalized boxes to go with the image `image[::-1]`.
"""


# %% tags=["exercise"]
def upside_down(boxes):
    ymin, xmin, ymax, xmax = tf.unstack(boxes, axis=1)
    return tf.stack([ymin, xmin, ymax, xmax], axis=1)


# The check, which you need not change.
turned = upside_down(tf.constant([[0.1, 0.2, 0.3, 0.6], [0.5, 0.0, 1.0, 0.25]]))
is_right = np.allclose(turned, [[0.7, 0.2, 0.9, 0.6], [0.0, 0.0, 0.5, 0.25]], atol=1e-5)
course.check(is_right, "Each y is mirrored, and then the top and bottom swap places.")


# %% tags=["solution"]
# @title Solution 1
def upside_down(boxes):
    ymin, xmin, ymax, xmax = tf.unstack(boxes, axis=1)
    return tf.stack([1 - ymax, xmin, 1 - ymin, xmax], axis=1)


# %% [markdown]
"""
**2.** Padding an image to a square keeps its objects' proportions, but normalized boxes then no longer
fit. Finish the function, so that the boxes stay on their pixels, for an image of any size.
"""


# %% tags=["exercise"]
def to_square(image, boxes):
    side = max(image.shape[:2])
    return tf.image.pad_to_bounding_box(image, 0, 0, side, side), boxes


# The check, which you need not change.
moved = [to_square(tf.zeros((*size, 3)), np.ones((1, 4)))[1] for size in ((10, 40), (40, 20))]
course.check(np.allclose(moved, [[[0.25, 1] * 2], [[1, 0.5] * 2]]), "Go to pixels, and back.")


# %% tags=["solution"]
# @title Solution 2
def to_square(image, boxes):
    height, width = image.shape[:2]
    side = max(height, width)
    in_pixels = boxes * [height, width, height, width]
    return tf.image.pad_to_bounding_box(image, 0, 0, side, side), in_pixels / side


# %% [markdown]
"""
**3.** This is meant to count the objects in a padded batch, but counts the padding too. Get the true number.
"""


# %% tags=["exercise"]
def count_objects(labels):
    return tf.size(labels)


# The check, which you need not change.
counts = [count_objects(tf.constant(ids)) for ids in ([[2, 1, 2], [1, -1, -1]], [[-1], [-1]])]
course.check(np.array_equal(counts, [4, 0]), "Look at what the short rows are filled with.")


# %% tags=["solution"]
# @title Solution 3
def count_objects(labels):
    return np.sum(labels > 0)  # or ask tfr.batches for ragged=True, which has no padding
