# %% [markdown]
"""
# 14 · Detection project

**How do I get from bounding boxes on my photos to a detector that names what it finds?**

In this project you check a data set's labels, put a detection head on a pretrained network, score it as
papers do, and hand the same records to the large detection libraries. It builds on the grid detector of
[lesson 06](06_detection.ipynb) and the backbone of [lesson 12](12_transfer_learning.ipynb), and
downloads 47 MB once.
"""

# %% tags=["setup"]
NEEDS = {"huggingface_hub": "huggingface-hub", "safetensors": "safetensors"}

# %%
from tfr_helpers import course

course.start("14")

import runpy
from dataclasses import replace
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

import tfr_helpers as tfr

# %% [markdown]
"""
With a GPU, the same cells take larger images and go on to fine-tune the whole network. The stored
outputs come from a CPU. The manual has [the scores with the GPU's settings](../docs/performance.md#the-lessons-settings-for-a-gpu).
"""

# %%
ON_GPU = bool(tf.config.list_physical_devices("GPU"))
PRETRAINED = "timm/resnet18.a1_in1k"  # its name on Hugging Face, or a folder with its weights
SIZE = (384, 576) if ON_GPU else (192, 288)

# %% [markdown]
"""
## Count the labels first

Our 289 photos of a chess board were labelled by Roboflow. Chess has twelve kinds of piece. Before any
training, ask `inspect` how often each class occurs.
"""

# %% alt=["Bar chart of the boxes of each class. Twelve classes have from 87 to 659, and a thirteenth, bishop, has one."]
chess = tfr.sample_data("chess", copy_to="scratch/14")
source = tfr.from_coco(chess / "coco.json")
tfr.write(source, "scratch/14/as_labelled")
course.bars({"Boxes of each class": tfr.inspect("scratch/14/as_labelled").classes})

# %% [markdown]
"""
There are thirteen. One box is a `bishop` of no colour, which is a mistake in the labels. No model can learn
a class from one box. And a detector's score is an average over the classes. If this box lands in the
validation split, its class scores 0, and we lose a thirteenth of the score. `show` finds the photo.
"""

# %% alt=["A board on which one black bishop has the label bishop, with no colour."]
tfr.show("scratch/14/as_labelled", label="bishop", file_names=True)

# %% [markdown]
"""
That bishop is black. We fix its label in code. Then the files stay as they came, and anyone can see what we
changed.
"""


# %%
def fixed(sample):
    labels = ["black-bishop" if name == "bishop" else name for name in sample.boxes.labels]
    return replace(sample, boxes=replace(sample.boxes, labels=labels))


RECORDS = "scratch/14/records"
tfr.write([fixed(sample) for sample in source], RECORDS, split={"train": 0.8, "val": 0.2})

# %% [markdown]
"""
## A head on the pretrained network

As in lesson 06, the detector is a grid with a cell for each 8 by 8 pixels, and each cell predicts a
class and a box. These are that lesson's recipes for the cells' targets and for the loss.
"""

# %% tags=["recipe"]
from tfr_helpers.recipes.detection import to_cells

# %% tags=["recipe"]
from tfr_helpers.recipes.detection import cell_loss

# %% [markdown]
"""
What is new is where the features come from. We take the outputs of three of the backbone's stages. The
first has features for each 8 by 8 pixels, like our grid. The other two are coarser, with features for each
16 by 16 and 32 by 32 pixels. We enlarge those two to the grid's size, and add all three up. The fine
features find where a small object is, and the coarse ones see the whole of a large one.
"""

# %% tags=["recipe"]
from tfr_helpers.recipes.detection import with_box_head

# %% [markdown]
"""
A model soon memorizes a few hundred photos, and then does poorly on new ones. So we vary the photos. The
first recipe zooms, brightens and crops, mostly around an object, and moves the boxes along. The second
joins four such crops into one image, a *mosaic*. Where the objects are small, that shows the model more of
them at each step.
"""

# %% tags=["recipe"]
from tfr_helpers.recipes.detection import augment_boxes

# %% tags=["recipe"]
from tfr_helpers.recipes.detection import mosaic


# %% alt=["Two mosaics, each of four crops of chess boards, with boxes on the pieces."]
def box_triples(records, split, size, batch_size=4, **options):
    batches = tfr.batches(records, split, size=size, batch_size=batch_size, **options)
    return batches.map(lambda images, truth: (images, truth["boxes"], truth["labels"]))


classes = tfr.class_names(RECORDS)
eight = next(iter(box_triples(RECORDS, "train", (256, 384), batch_size=8)))
images, boxes, labels = mosaic(*augment_boxes(*eight, share=0.5))
tfr.show((images, {"boxes": boxes, "labels": labels}), classes=classes, titles=["a mosaic"] * 2)

# %% [markdown]
"""
Training has the two steps of lesson 12, and its two recipes. First the head learns from the frozen
features, which are computed once and kept on the disk. Then comes fine-tuning. That is slow, so the lesson
does it only if you have a GPU.

If a data set has fewer than 100 images, we add varied copies until it has about 100. We use mosaics for
that only if the objects are small. A mosaic would cut a large object into pieces, and the model would learn
to draw a box around each piece. So the recipe `box_sides`, after the two for training, measures the boxes.
"""

# %% tags=["recipe"]
from tfr_helpers.recipes.training import train_head

# %% tags=["recipe"]
from tfr_helpers.recipes.training import fine_tune

# %% tags=["recipe"]
from tfr_helpers.recipes.detection import box_sides


# %%
def train_detector(records, size, epochs):
    class_count, grid = len(tfr.class_names(records)), (size[0] // 8, size[1] // 8)
    model, backbone, head = with_box_head(course.resnet18(PRETRAINED), class_count, size)

    def with_cells(images, boxes, labels):
        return images, to_cells(boxes, labels, grid)

    def as_mosaics(images, boxes, labels):
        return mosaic(*augment_boxes(images, boxes, labels, share=0.5))

    plain, val = (box_triples(records, split, size).map(with_cells) for split in ("train", "val"))
    sides = box_sides(sorted(Path(records).glob("train-*.tfrecord")))
    are_small = np.percentile(sides, 75) < 0.3  # three in four span under 30% of their photo
    varied = box_triples(records, "train", size, batch_size=16 if are_small else 4, shuffle=True)
    varied = varied.repeat().map(as_mosaics if are_small else augment_boxes).map(with_cells)

    train = plain.concatenate(varied.take(max(25 - len(plain), 0)))  # 25 batches are 100 images
    counted = course.progress(train, "Features of train"), course.progress(val, "Features of val")
    history = train_head(
        backbone, head, *counted, cell_loss, epochs, 0.005, **course.watched(records)
    )
    if ON_GPU:
        watched = course.watched(records, after=history, best=True)
        fine_tune(model, backbone, varied.take(len(train)), val, cell_loss, epochs=15, **watched)
    return model


# %% alt=["The detection head's training and validation loss, falling over six epochs."]
model = train_detector(RECORDS, SIZE, epochs=6)

# %% [markdown]
"""
## Non-maximum suppression

Every cell near the centre of a chess piece reports a box for that piece. *Non-maximum suppression* removes
the repeats. It keeps the most confident box, and drops the boxes of the same class that have too much
overlap with it. Then it does the same with the most confident of the remaining boxes, and so on. The
overlap is measured as *IoU*, intersection over union: the area that two boxes share, divided by the area
that they cover together. It is at most 1, so a limit of 1 switches the suppression off.
"""

# %% tags=["recipe"]
from tfr_helpers.recipes.detection import to_boxes

# %% alt=["One board twice: with several overlapping boxes on each piece, and after suppression with about one."]
val = list(tfr.read(RECORDS, "val").as_numpy_iterator())
outputs = model.predict(tfr.batches(RECORDS, "val", size=SIZE, batch_size=8), verbose=0)

chosen = next(n for n, example in enumerate(val) if 12 < len(example["boxes"]) < 20)
versions = [val[chosen] | to_boxes(outputs[chosen], 0.25, max_overlap) for max_overlap in (1, 0.4)]
before, after = (len(version["boxes"]) for version in versions)
titles = [f"every confident cell: {before} boxes", f"after suppression: {after} boxes"]
tfr.show(iter(versions), classes=classes, titles=titles)

# %% [markdown]
"""
## The score: mean average precision

A detection is right if it has the true class, and its IoU with the true box reaches a threshold.
*Precision* is the share of the detections that are right, and *recall* the share of the objects that are
found. If a photo has 10 pawns, and 6 of 8 reported pawns are right, the precision is 6/8, and the recall is
6/10.

If we accept less confident boxes too, the recall rises and the precision falls. So we take one class, and
accept its boxes one by one, from the most confident down. Each time that one more object is found, we note
the precision. An object that is never found gets 0. The mean of those numbers is, roughly, the *average
precision* of that class. Its mean over all the classes is the *mAP*, for which 1 is perfect.

Papers give two versions: the mAP with an IoU threshold of 0.5, and COCO's stricter one, which averages over
thresholds from 0.5 to 0.95. The details are easy to get wrong, so use COCO's own library, pycocotools, as
papers do. The recipe `coco_map` calls it. The recipe `detect_all` runs the model over a split, and collects
the boxes for `coco_map`.
"""

# %% tags=["recipe"]
from tfr_helpers.recipes.detection import coco_map

# %% tags=["recipe"]
from tfr_helpers.recipes.detection import detect_all


# %% tags=["nbval-ignore-output"]
detections, truths = detect_all(model, box_triples(RECORDS, "val", SIZE), to_boxes)
strict, at_half = coco_map(detections, truths)
print(f"mAP at IoU 0.5: {at_half:.2f}; COCO's mAP: {strict:.2f}")
assert at_half > 0.8, "With the lesson's settings, the mAP at IoU 0.5 is above 0.8."

# %% [markdown]
"""
Do not expect this score on other photos. Every photo shows the same board from the same tripod, and many
differ by one move, so the validation photos are very like the training ones. Another board would score far
lower.

## Two classic mistakes

Both come from a library that assumes another box format than ours, and neither raises an error.

### Augmenting with the wrong format

Keras's augmentation layers move boxes too, if they come in a dict with the images. They must be told the
boxes' format. Some, such as `RandomRotation`, work correctly only with `"xyxy"`: x1, y1, x2, y2, in pixels.
So pass `"xyxy"` both to `batches` and to the layer.

We try a layer that rotates the photo. The right-hand picture below has the correct format. For the
left-hand one, the layer gets our normalized boxes, `"rel_yxyx"`, and reads them as pixels. Each is then
smaller than one pixel, so none can be seen.
"""


# %% alt=["A slightly turned board twice. With the wrong format it has no visible box, and with xyxy each piece has one."]
def rotated(box_format):
    options = {"size": (256, 384), "batch_size": chosen + 1, "box_format": box_format}
    images, truth = next(iter(tfr.batches(RECORDS, "val", **options)))
    rotate = keras.layers.RandomRotation((0.03, 0.03), bounding_box_format="xyxy")
    moved = rotate({"images": images, "bounding_boxes": truth})
    boxes = moved["bounding_boxes"]
    return {
        "image": moved["images"][-1],
        "boxes": boxes["boxes"][-1],
        "box_labels": boxes["labels"][-1],
    }


formats = ["rel_yxyx", "xyxy"]
tfr.show(map(rotated, formats), classes=classes, titles=formats, box_format="xyxy")

# %% [markdown]
"""
Even on the right the boxes have grown, because a box must stay upright. The layer rotates the old box with
the photo, and then draws an upright box around that. Keep rotations small. To train with such a layer,
apply it to the batches with `.map`, before the targets are made.

### Training at a loss of zero

Detectors such as RetinaNet lay thousands of fixed boxes, *anchors*, over the image, in pixels. The model
predicts each object as a small correction of a nearby anchor. So an object is used in training only if it
*matches* an anchor: their IoU must be high enough. We can count those matches ourselves, for one size of
anchor.
"""


# %%
def matched_boxes(box_format):
    _, truth = next(iter(tfr.batches(RECORDS, "val", batch_size=99, box_format=box_format)))
    boxes = truth["boxes"][truth["labels"] > 0].numpy()[:, None]
    # An anchor of 40 by 24 pixels at every 8th pixel.
    centres = np.stack(np.mgrid[4:256:8, 4:384:8], axis=-1).reshape(-1, 2)
    anchors = np.concatenate([centres - (20, 12), centres + (20, 12)], axis=1)

    sides = np.minimum(boxes[..., 2:], anchors[:, 2:]) - np.maximum(boxes[..., :2], anchors[:, :2])
    overlap = sides.clip(0).prod(axis=-1)
    iou = overlap / ((boxes[..., 2:] - boxes[..., :2]).prod(axis=-1) + 40 * 24 - overlap)
    return f"{np.sum(iou.max(axis=1) > 0.5)} of {len(boxes)} boxes have an anchor"


{box_format: matched_boxes(box_format) for box_format in ("rel_yxyx", "yxyx")}

# %% [markdown]
"""
A normalized box is smaller than one pixel, and matches nothing. With no object to learn, the loss for
boxes is 0.0 from the first step, and training seems to go wonderfully. If a loss is exactly zero, print
one batch of boxes.

## Handing over to KerasHub and Model Garden

Our detector is small enough to read. For the best scores, fine-tune a larger one that was pretrained on
COCO's boxes. The records stay as they are.

**KerasHub** 0.32 does not import on Keras 3.16, so install it with an earlier Keras, best in an environment
of its own. In a notebook, restart the kernel afterwards.

```sh
pip install keras-hub "keras<3.16"
```

Its RetinaNet takes pixels from 0 to 255, and boxes as `yxyx` in pixels. A *preset* is a saved model with its
settings. Given `num_classes`, KerasHub loads the preset's backbone, and makes new heads.

```python
import keras_hub
import tfr_helpers as tfr

PRESET, RECORDS = "retinanet_resnet50_fpn_coco", "scratch/14/records"
class_count = len(tfr.class_names(RECORDS))
detector = keras_hub.models.ImageObjectDetector.from_preset(PRESET, num_classes=class_count)

options = {"size": (256, 384), "batch_size": 4, "scale": "float", "box_format": "yxyx"}
history = detector.fit(tfr.batches(RECORDS, "train", shuffle=True, **options), shuffle=False)
```

We have tested the install line and this code with a small untrained preset, in place of the pretrained one
that it names.

**Model Garden** is TensorFlow's own collection of large models. It reads our record files directly, because
they store boxes under the keys of TensorFlow's Object Detection API, such as `image/object/bbox/xmin`. In
its YAML file of settings, set `task.train_data.input_path` to `scratch/14/records/train-*`, and
`task.model.num_classes` to `len(classes)`, which counts the background. We have tested that its input code
for RetinaNet reads the records of `tfr.write`. We have not trained with it.

## Your own data

Set `MY_DATA` to your VOC or YOLO folder, your COCO file or your CSV table, or to a zip of the folder. A
relative path starts beside this notebook; [lesson 00](00_start_here.ipynb#Your-own-data) says what to do in
Colab, and how to keep your work on Drive.

Until you set it, the lesson uses a *stand-in*: a few of the course's sample photos. The helper
`course.own_data` writes the records with `tfr.write`, from your data or from the stand-in. Look at the
pictures: if the boxes miss their objects, they were read in the wrong format. Read the list of classes too;
our stand-in still has the stray `bishop`.
"""

# %% tags=["own-data"]
MY_DATA = course.stand_in("chess")  # or yours: MY_DATA = "my_boxes"

# %% alt=["Two of the stand-in's boards, with a coloured box around each piece."]
mine = course.own_data(MY_DATA, "detection", lesson="14", max_side=640)
tfr.show(mine.records, n=2)

# %% [markdown]
"""
The input size follows from your boxes. Small objects need a large input. Large objects do better with a
small input, because a cell's features come from only a limited area around it, and the whole object should
fit into that. We give this recipe two limits, each the side of a square. It chooses a size whose area lies
roughly between those of the two squares. For very small objects it may go higher.
"""

# %% tags=["recipe"]
from tfr_helpers.recipes.preparing import input_size

# %% tags=["nbval-ignore-output"] alt=["Training and validation loss on the stand-in. Both fall, and the validation loss stays higher."]
my_files = sorted(mine.records.glob("train-*.tfrecord"))
limits = (192, 512) if ON_GPU else (160, 224)
my_size = input_size(my_files, *limits, box_sides(my_files))

my_model = train_detector(mine.records, my_size, epochs=10)
assert my_model.output_shape[-1] == 4 + len(mine.classes)

# %% tags=["nbval-ignore-output"] alt=["Two of the stand-in's validation photos, with the predicted boxes on the pieces."]
my_val = tfr.read(mine.records, "val")  # unlike the batches, it has the boxes around crowds too
keys = ("boxes", "box_labels", "is_crowd")
my_truths = [{key: one[key] for key in keys} for one in my_val.as_numpy_iterator()]
my_found, _ = detect_all(my_model, box_triples(mine.records, "val", my_size), to_boxes)
_, my_score = coco_map(my_found, my_truths)
print(f"mAP at IoU 0.5: {my_score:.2f}, on {mine.name}, at a size of {my_size}")
mine.save(my_model, score=my_score, metric="mAP at IoU 0.5")
assert len(my_found) == tfr.count(mine.records, "val")

my_outputs = my_model.predict(tfr.batches(mine.records, "val", size=my_size).take(1), verbose=0)
drawn = (example | to_boxes(output) for example, output in zip(my_val, my_outputs, strict=False))
tfr.show(drawn, classes=mine.classes, n=2)

# %% [markdown]
"""
### Take it with you

`mine.save` has written a *model folder*, which works without this course. For your own data it lies in
`my_work`, and for our stand-in in `scratch`. Its script `predict.py` prepares a photo as training did, and
gives named boxes in the photo's own pixels. To try it, put the path of one of your photos into the next
cell.
"""

# %% tags=["nbval-ignore-output"]
predict = runpy.run_path(mine.folder / "model/predict.py")["predict"]

my_answer = predict(tfr.sample_data("chess") / "images/150.jpg")
print(f"{len(my_answer)} boxes", *my_answer[:3], sep="\n")
assert all(box["class"] in mine.classes for box in my_answer)

# %% [markdown]
"""
The lines below are for a terminal; in a notebook's cell, start each with `!`. The first runs the model on a
whole folder of photos. In place of `my_work/.../model`, write the folder in which `mine.save` has put
`model.keras`.

The other two lines make a *project* of your own, and run it. That is a small program, made of the course's
recipes. You can change it, and it needs no notebook. It reads your files, trains a model, and saves it as
`mine.save` does.

```sh
python my_work/.../model/predict.py new_photos/ --out answers

tfr new detection my_project
python my_project/train.py my_boxes
```

That project reads only Pascal VOC files. If you have another format, give `train.py` this lesson's records
instead; `mine.records` is their path.

## Summary

- Count the boxes of each class before you train, and look at the rare ones.
- A small head on frozen features makes a detector from a few hundred photos.
- Suppress overlapping boxes, and score with pycocotools. Say which mAP you mean.
- Every library assumes a box format. Give `batches` the format that the library expects, and draw the
  result.

Further reading: [how COCO scores detectors](https://cocodataset.org/#detection-eval),
[RetinaNet and its focal loss](https://arxiv.org/abs/1708.02002), and
[Model Garden's detection tutorial](https://www.tensorflow.org/tfmodels/vision/object_detection).
"""

# %% [markdown]
"""
## Exercises

Change each starter cell until its check prints "Correct". A solution is folded away below it.

**1.** Turn a normalized `ymin, xmin, ymax, xmax` into COCO's `x, y, width, height` in pixels.
"""


# %% tags=["exercise"]
def to_coco(box, height, width):
    return box


# The check, which you need not change.
result = to_coco([0.25, 0.5, 0.75, 0.625], height=200, width=400)
course.check(np.allclose(result, [200, 50, 50, 100]), "x comes first, and goes with the width.")


# %% tags=["solution"]
# @title Solution 1
def to_coco(box, height, width):
    ymin, xmin, ymax, xmax = box
    return [xmin * width, ymin * height, (xmax - xmin) * width, (ymax - ymin) * height]


# %% [markdown]
"""
**2.** How much of the error is the wrong name, and how much the wrong place? Give every box the class 1, in
the detections and in the ground truth, and score again. Then print `coco_map(found, true)`. Both scores
rise, because a wrong class no longer counts as a mistake. They stay below 1 because of boxes that are
misplaced, missing or extra.
"""

# %% tags=["exercise"]
found, true = detections, truths

# The check, which you need not change.
is_one_class = all(np.equal(one["box_labels"], 1).all() for one in [*found, *true])
course.check(is_one_class and coco_map(found, true)[1] > 0.8, "Try np.ones_like, on both lists.")


# %% tags=["solution"]
# @title Solution 2
def as_one_class(images):
    return [one | {"box_labels": np.ones_like(one["box_labels"])} for one in images]


found, true = as_one_class(detections), as_one_class(truths)

# %% [markdown]
"""
**3.** Each chess player has only one king. Write `best_only`, which takes what `to_boxes` returns, and
gives the indices of the boxes to keep: the first box of the class `number`, and every box of the other
classes. The boxes come with the most confident first.
"""


# %% tags=["exercise"]
def best_only(found, number):
    return list(range(len(found["box_labels"])))


# The check, which you need not change.
kept = best_only({"box_labels": np.array([4, 2, 4, 2, 2, 7])}, number=2)
course.check(list(kept) == [0, 1, 2, 5], "Go through the labels, and remember if you have seen it.")


# %% tags=["solution"]
# @title Solution 3
def best_only(found, number):
    kept, is_seen = [], False
    for position, label in enumerate(found["box_labels"]):
        if label != number or not is_seen:
            kept.append(position)
        is_seen = is_seen or label == number
    return kept
