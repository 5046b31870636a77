# %% [markdown]
"""
# 13 · Segmentation project

**How do I get from outlines on my photos to a model that labels every pixel?**

Labelling tools save outlines, and a segmentation model needs masks. In this project you turn outlines into
masks, and find a fault in a published validation split. Then you train a new head on a pretrained network,
and score each class. It builds on the masks of [lesson 05](05_segmentation.ipynb) and the backbone of
[lesson 12](12_transfer_learning.ipynb), and downloads 47 MB once.
"""

# %% tags=["setup"]
NEEDS = {"huggingface_hub": "huggingface-hub", "safetensors": "safetensors"}

# %%
from tfr_helpers import course

course.start("13")

import runpy
from dataclasses import replace

import keras
import numpy as np
import tensorflow as tf
from PIL import Image

import tfr_helpers as tfr

# %% [markdown]
"""
With a GPU, the same cells take larger images and go on to fine-tune the whole network. The stored
outputs come from a CPU. The manual has [the scores with the GPU's settings](../docs/performance.md#the-lessons-settings-for-a-gpu).
"""

# %%
ON_GPU = bool(tf.config.list_physical_devices("GPU"))
PRETRAINED = "timm/resnet18.a1_in1k"  # its name on Hugging Face, or a folder with its weights
SIDE = 320 if ON_GPU else 160

# %% [markdown]
"""
## From polygons to masks

Our 320 street views are a part of a
[public data set](https://universe.roboflow.com/building-facade/building-facade-segmentation-instance)
(CC BY 4.0). It is in COCO's format, where each object has a class and one or more *polygons*: flat
lists of corners, `x, y, x, y, ...`.

`from_coco` gives a *source*: a list of *samples*, one for each image. COCO gives each object a box too, so
a sample keeps its objects in `sample.boxes`. There, `labels` has their classes, and `frame` has the image's
size. `masks` has each object's shape, which is still a list of polygons, and not yet an image.
"""

# %%
facades = tfr.sample_data("facades", copy_to="scratch/13")
outlined = tfr.from_coco(facades, instance_masks=True)
first = outlined[0]

print(outlined.classes)
label, polygons = first.boxes.labels[0], first.boxes.masks[0]
print(len(first.boxes), "objects; the first is a", label, "whose outline starts", polygons[0][:6])

# %% [markdown]
"""
A mask has one class in each pixel, but polygons overlap: every window lies inside a facade. So the order of
painting matters. This recipe paints the largest object first, so a window is painted over its facade, and
stays visible.
"""

# %% tags=["recipe"]
from tfr_helpers.recipes.segmentation import paint


# %% [markdown]
"""
We keep five of the ten classes. What about the others, such as fences and shops? To call them background
would teach the model that a shop front is like the sky. They get the id 255 instead, which means *ignore*:
such a pixel counts neither in the loss nor in the score. `source.map` applies a function to each sample.
`replace` makes a copy of a sample, with new values in some fields.
"""


# %%
def with_class_masks(path, kept=None):
    source = tfr.from_coco(path, instance_masks=True)
    classes = kept or source.classes

    def painted(sample):
        objects = sample.boxes
        ids = [classes.index(name) if name in classes else 255 for name in objects.labels]
        mask = paint(objects.masks or [], ids, objects.frame)
        png = tf.io.encode_png(mask[..., None]).numpy()  # far smaller in memory
        return replace(sample, boxes=None, mask=png)

    return replace(source.map(painted), classes=classes, coco_ids=None)  # no boxes, so no ids


CLASSES = ["background", "facade", "window", "vegetation", "street", "car"]
source = with_class_masks(facades, CLASSES)
tfr.write(source, "scratch/13/published")

# %% alt=["Eight buildings with their masks: facades in red, windows in blue, vegetation in yellow."]
tfr.show("scratch/13/published", n=8, start=8)

# %% [markdown]
"""
## The classic mistake: trusting the published split

The data comes as `train` and `valid`, and it is natural to use them. But look at the file names. Each
image is a crop, and the part before `_scaled` names the photo that it was cut from.
"""


# %%
def photo_of(name):
    return name.rsplit("/", 1)[-1].split("_scaled")[0]


def photos_in(records, split):
    return {photo_of(example["name"].numpy().decode()) for example in tfr.read(records, split)}


in_both = sorted(
    photos_in("scratch/13/published", "train") & photos_in("scratch/13/published", "valid")
)
print(
    len(in_both),
    "of the",
    len(photos_in("scratch/13/published", "valid")),
    "photos in valid are in train too",
)

# %% alt=["Two buildings, each twice: one crop from train, and a very similar one from valid."]
crops = {
    f"{path.parent.name}: {path.stem[-17:]}": Image.open(path)
    for photo in in_both[-2:]
    for path in sorted(facades.glob(f"*/{photo}_scaled_*"))[:2]
}
course.grid(crops)

# %% [markdown]
"""
The same building, in the same light, is in both splits. This is a leak, or *data leakage*. A model that has
memorized the building gets a high validation score, and will do worse on a new street. Video frames,
several photos of one patient and augmented copies all leak in this way.

To stop the leak, we put all the samples together, and split them again. We give `write` a function as
`group=`, which it calls on each sample. Samples for which the function gives the same value, here the same
photo, go into the same split.
"""

# %%
RECORDS = "scratch/13/records"
tfr.write(
    list(source),
    RECORDS,
    classes=CLASSES,
    split={"train": 0.8, "val": 0.2},
    group=lambda sample: photo_of(sample.name),
)
photos_in(RECORDS, "train") & photos_in(RECORDS, "val")

# %% [markdown]
"""
No photo is in both now. But two different photos of one building could still be in different splits. The
file names only hint at which photos those are. Exercise 3 uses that hint, and removes a part of this leak.

## A decoder on the pretrained network

The backbone works in four *stages*. The first, called `stride4`, gives features for each square of 4 by 4
pixels. Each later stage doubles the squares' side, up to `stride32`. The late stages know *what* is there,
but only for large squares. The early stages are fine enough to know *where*. So we take the outputs of all
four stages.
"""

# %%
resnet = course.resnet18(PRETRAINED)
ends = {f"stride{n}": resnet.get_layer(f"stride{n}").output for n in (4, 8, 16, 32)}
for name, features in keras.Model(resnet.input, ends)(tf.zeros((1, 160, 160, 3))).items():
    print(name, features.shape)


# %% [markdown]
"""
The *decoder* is the head of a segmentation model. Ours starts with the coarsest features, doubles their
size, adds the next finer ones, and so on. That is called a *feature pyramid*. It ends in a grid with a
number for each class at each position, and enlarges that grid to the size of the image. A pixel's class is
the one with the highest number.
"""

# %% tags=["recipe"]
from tfr_helpers.recipes.segmentation import with_mask_head

# %% [markdown]
"""
Training has the two steps of lesson 12, and its two recipes. First the decoder learns from the frozen
features, which are computed once and kept on the disk. Then comes fine-tuning. That is slow, so the lesson
does it only if you have a GPU.
"""

# %% tags=["recipe"]
from tfr_helpers.recipes.training import train_head

# %% tags=["recipe"]
from tfr_helpers.recipes.training import fine_tune

# %% [markdown]
"""
Fine-tuning needs photos that differ in every epoch. This recipe crops the image at a random place, and
crops its mask in the same way. In the picture after it, the upper row is as stored, and the lower row is
augmented. Check that each mask's colours still lie on their objects.
"""

# %% tags=["recipe"]
from tfr_helpers.recipes.segmentation import augment_masks

# %% alt=["Four buildings with their masks, above cropped versions. In both rows the colours lie on their objects."]
plain = next(iter(tfr.batches(RECORDS, "train", size=(160, 160), batch_size=4)))
both = tuple(np.concatenate(parts) for parts in zip(plain, augment_masks(*plain), strict=True))
tfr.show(both, classes=CLASSES, titles=["as stored"] * 4 + ["augmented"] * 4, columns=4)

# %%
LOSS = keras.losses.SparseCategoricalCrossentropy(from_logits=True, ignore_class=255)


def train_segmenter(records, size, epochs):
    class_count = len(tfr.class_names(records))
    model, backbone, head = with_mask_head(course.resnet18(PRETRAINED), class_count, size)

    options = {"size": size, "batch_size": 4}
    train, val = (tfr.batches(records, split, **options) for split in ("train", "val"))
    counted = course.progress(train, "Features of train"), course.progress(val, "Features of val")
    history = train_head(backbone, head, *counted, LOSS, epochs, **course.watched(records))
    if ON_GPU:
        changes = ["flip"]  # take it out if left and right matter
        train = tfr.batches(records, "train", augment=changes, shuffle=True, **options)
        watched = course.watched(records, after=history, best=True)
        fine_tune(model, backbone, train.map(augment_masks), val, LOSS, epochs=15, **watched)
    return model


# %% alt=["The decoder's loss over four epochs. The training loss falls, and the validation loss soon levels off."]
size = (SIDE, SIDE)
model = train_segmenter(RECORDS, size, epochs=4)

# %% [markdown]
"""
## A score for each class

Most pixels are facade, so accuracy would hide a model that never finds a car. So we score each class by its
*IoU*, or intersection over union. Suppose that 60 pixels are "car" in both the prediction and the true
mask, which is called the *ground truth*. Suppose that 100 are "car" in at least one of the two. The IoU of
cars is then 60/100. The average IoU of all the classes is the *mean IoU*.
"""

# %% tags=["recipe"]
from tfr_helpers.recipes.segmentation import class_ious


# %% tags=["nbval-ignore-output"] alt=["Bar chart of each class's IoU. The street scores highest, and windows and cars lowest."]
val = tfr.batches(RECORDS, "val", size=size, batch_size=8)
ious = class_ious(model, val, len(CLASSES))
course.bars(
    {
        f"IoU on the validation images; the mean is {ious.mean():.2f}": dict(
            zip(CLASSES, ious, strict=True)
        )
    }
)
assert ious.mean() > 0.5, "With the lesson's settings, the mean IoU is above 0.5."

# %% [markdown]
"""
Small and rare things score lowest: if a window is only four pixels wide, missing it by one pixel loses a
quarter of it. That is where larger images help. Here are some predictions, under their ground truth.
"""


# %% alt=["Four buildings with the true masks, above the predicted ones, which have rounder edges and miss some small windows."]
def show_masks(model, batches, classes):
    images, masks = (part[:4] for part in next(batches.as_numpy_iterator()))
    predicted = model.predict_on_batch(images).argmax(axis=-1)[..., None]
    both = np.concatenate([images, images]), np.concatenate([masks, predicted])
    titles = ["ground truth"] * len(images) + ["predicted"] * len(images)
    return tfr.show(both, classes=classes, titles=titles, columns=len(images))


show_masks(model, val, CLASSES)

# %% [markdown]
"""
The model has no answer "ignore", so it gives those pixels one of its own classes.

## Your own data

Set `MY_DATA` to a COCO file or folder with polygons, to a folder that holds `images` and `masks`, or to a
zip of either. A relative path starts beside this notebook; [lesson 00](00_start_here.ipynb#Your-own-data)
says what to do in Colab, and how to keep your work on Drive.

Until you set it, the lesson uses a *stand-in*: a few of the course's sample images. The helper
`course.own_data` writes the records with `tfr.write`, from your data or from the stand-in. It keeps all
your classes. If some of your images belong together, as crops of one photo do, give it `group=`. For names
like ours it would be `group=lambda sample: photo_of(sample.name)`.
"""

# %% tags=["own-data"]
MY_DATA = course.stand_in("facades")  # or yours: MY_DATA = "my_streets"

# %% alt=["Four of the stand-in's buildings, with their masks in colour."]
mine = course.own_data(MY_DATA, "segmentation", "13", from_coco=with_class_masks, max_side=512)
tfr.show(mine.records, n=4)

# %% tags=["nbval-ignore-output"] alt=["Training and validation loss on the stand-in, both falling."]
my_size = mine.size(384 if ON_GPU else 192)
my_model = train_segmenter(mine.records, my_size, epochs=10)
assert my_model.output_shape[-1] == len(mine.classes)

# %% tags=["nbval-ignore-output"] alt=["Four of the stand-in's validation images with the true masks, above the predicted ones."]
my_val = tfr.batches(mine.records, "val", size=my_size, batch_size=8)
my_ious = class_ious(my_model, my_val, len(mine.classes))
my_score = float(np.nanmean(my_ious))
print(f"Mean IoU: {my_score:.2f}, on {mine.name}, at a size of {my_size}")
hardest = [n for n in np.argsort(my_ious)[:6] if not np.isnan(my_ious[n])]
print("The lowest:", ", ".join(f"{mine.classes[n]} {my_ious[n]:.2f}" for n in hardest))
print(f"Classes that are not in val, and do not count: {np.isnan(my_ious).sum()}")
mine.save(my_model, score=my_score, metric="mean IoU")

assert len(my_ious) == len(mine.classes)
show_masks(my_model, my_val, mine.classes)

# %% [markdown]
"""
Our stand-in has too few images for its rare classes, which score almost 0 and lower the mean. `my_ious` has
the score of every class.
"""

# %% [markdown]
"""
### Take it with you

`mine.save` has written a *model folder*, which works without this course. For your own data it lies in
`my_work`, and for our stand-in in `scratch`. Its script `predict.py` prepares a photo as training did, and
gives a mask of the photo's own size. To try it, put the path of one of your photos into the next cell.
"""

# %% tags=["nbval-ignore-output"]
predict = runpy.run_path(mine.folder / "model/predict.py")["predict"]

my_answer = predict(min(tfr.sample_data("facades").glob("valid/*.jpg")))
commonest = mine.classes[np.bincount(my_answer.ravel()).argmax()]
print(f"A mask of {my_answer.shape}, whose commonest class is {commonest}")
assert my_answer.ndim == 2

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

tfr new segmentation my_project
python my_project/train.py my_streets
```

That project expects a folder `images` and a folder `masks` inside `my_streets`, and cannot read polygons.
If you have polygons, this lesson has already painted them. Give `train.py` the lesson's records instead;
`mine.records` is their path.

## Summary

- Paint polygons in a stated order, and give the id 255 to pixels that should be ignored.
- Ask where each image came from. Keep a photo, a video or a patient in one split, with `group=`.
- A decoder joins the backbone's coarse features to its fine ones.
- Report the IoU of each class, and not only their mean.

Further reading: [Feature Pyramid Networks](https://arxiv.org/abs/1612.03144), and
[COCO's format](https://cocodataset.org/#format-data).
"""

# %% [markdown]
"""
## Exercises

Change each starter cell until its check prints "Correct". A solution is folded away below it.

**1.** Use `paint` to make a 10 by 10 mask in which the left half is class 1, and the right half is
ignored.
"""

# %% tags=["exercise"]
mask = paint([[[0, 0, 5, 0, 5, 10, 0, 10]]], [1], (10, 10))

# The check, which you need not change.
is_right = np.array_equal(mask, [[1] * 5 + [255] * 5] * 10)
course.check(is_right, "Add a second object, with the id 255.")

# %% tags=["solution"]
# @title Solution 1
left, right = [0, 0, 5, 0, 5, 10, 0, 10], [5, 0, 10, 0, 10, 10, 5, 10]
mask = paint([[left], [right]], [1, 255], (10, 10))

# %% [markdown]
"""
**2.** Write `iou_of`, the IoU of one class for one pair of masks. Pixels that the ground truth ignores
must not count.
"""


# %% tags=["exercise"]
def iou_of(number, truth, predicted):
    return np.mean(truth == predicted)


# The check, which you need not change.
result = iou_of(1, np.array([1, 1, 1, 0, 0, 255, 255]), np.array([1, 0, 0, 1, 0, 1, 0]))
course.check(np.isclose(result, 0.25), "Leave out the ignored pixels, and then count with & and |.")


# %% tags=["solution"]
# @title Solution 2
def iou_of(number, truth, predicted):
    counted = truth != 255
    is_true, is_predicted = truth[counted] == number, predicted[counted] == number
    return np.sum(is_true & is_predicted) / np.sum(is_true | is_predicted)


# %% [markdown]
"""
**3.** A name such as `20230329_200455_067_R_scaled_0.jpg` starts with the date and the time. Photos from
the same minute probably show the same street. Write `street_of`, a function for `group=`, which returns the
same text, or *key*, for all photos from one minute. For a name with no time, such as `IMG_1_scaled_0.jpg`,
it returns what `photo_of` does.
"""


# %% tags=["exercise"]
def street_of(name):
    return photo_of(name)


# The check, which you need not change.
names = ["train/20230329_200412_067_R", "valid/20230329_200459_677_R"]
names += ["train/20230329_200511_287_R", "train/IMG_1", "train/IMG_2"]
keys = [street_of(f"{name}_scaled_0.jpg") for name in names]
course.check(keys[0] == keys[1] and len(set(keys)) == 4, "Cut the key off after the minute.")


# %% tags=["solution"]
# @title Solution 3
def street_of(name):
    photo = photo_of(name)
    return photo if photo.startswith("IMG_") else photo[: len("20230329_2004")]
