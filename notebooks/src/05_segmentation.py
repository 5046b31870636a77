# %% [markdown]
"""
# 05 · Segmentation

**How do I keep a mask true to its image, from the file to the model?**

In segmentation the label is a second image, the *mask*, with a class id in each pixel. It looks like a
picture, and nearly every fault comes from treating it as one. Here you pair medical images with their
masks, store and augment them together, and train a small network to find the liver. The lesson builds on
[lesson 03](03_encoded_or_raw.ipynb) and [lesson 04](04_classification.ipynb).
"""

# %% tags=["setup"]
NEEDS = {}

# %%
from tfr_helpers import course

course.start("05")

import random
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from PIL import Image

import tfr_helpers as tfr

# %% [markdown]
"""
The data is one *CT scan*: an X-ray of a body in three dimensions. It comes as 112 cross-sections, called
*slices*, from the hips up to the liver. No person drew the masks. They are model-labelled, by the program
TotalSegmentator. The slices and the masks are BMP files, and a mask is white where the organ is.
"""

# %% alt=["A grey CT slice of the belly, beside its mask, in which the liver is white on black."]
liver = tfr.sample_data("liver", copy_to="scratch/05")
image_file, mask_file = liver / "images/slice_100.bmp", liver / "masks/slice_100_mask.bmp"
course.grid({path.name: Image.open(path) for path in (image_file, mask_file)}, side=4.4)

# %% [markdown]
"""
## Pair by name

Work out each mask's name from its image's name. If a mask is missing, you then get an error at once. If you
paired two lists by position, every later image would get the wrong mask.
"""

# %%
images = [liver / f"images/slice_{number}.bmp" for number in range(112)]
pairs = [(path, liver / "masks" / f"{path.stem}_mask.bmp") for path in images]
all(mask.exists() for _, mask in pairs)

# %% [markdown]
"""
## Two files in one record

The simplest record holds both files' bytes. Once they share a record, no shuffle can separate them.
`tfr.bytes_feature` is the `_bytes_feature` of [lesson 02](02_inside_a_tfrecord.ipynb).
"""


# %%
def write_pairs(file, pairs, to_bytes):
    with tf.io.TFRecordWriter(file) as writer:
        for image, mask in pairs:
            features = {
                "image": tfr.bytes_feature(image.read_bytes()),
                "mask": tfr.bytes_feature(to_bytes(mask)),
            }
            example = tf.train.Example(features=tf.train.Features(feature=features))
            writer.write(example.SerializeToString())


feature_description = {key: tf.io.FixedLenFeature([], tf.string) for key in ("image", "mask")}


def parse_bmp(record):
    example = tf.io.parse_single_example(record, feature_description)
    return tf.io.decode_bmp(example["image"]), tf.io.decode_bmp(example["mask"])


write_pairs("scratch/05/bmp.tfrecord", pairs, Path.read_bytes)
as_bmp = tf.data.TFRecordDataset("scratch/05/bmp.tfrecord").map(parse_bmp)
as_bmp.element_spec[0]

# %% [markdown]
"""
Look at that shape. The pipeline is built before any file is read, so TensorFlow knows only that there are
three axes. What it knows in advance is called the *static* shape. Code that reserves memory in advance must
know more than that. A Keras model must know the number of channels. The batching queues of TensorFlow 1, in
[lesson 08](08_queue_readers.ipynb), must know the whole shape, as this error shows.
"""

# %%
with tf.Graph().as_default(), course.expect_error(ValueError):
    decoded = tf.io.decode_bmp(tf.compat.v1.placeholder(tf.string))
    tf.compat.v1.train.batch([decoded], batch_size=8)

# %% [markdown]
"""
`tf.data` can batch without a static shape, and fails only when one batch has images of different sizes.
`tf.ensure_shape` states an image's whole static shape, and checks each example. `tf.image.resize` sets only
the height and the width.

### Store ids, as PNG

These masks hold 0 and 255, but a loss wants the class ids 0 and 1. Worse, many programs use 255 for pixels
that the loss should ignore, so they would ignore the whole liver. So convert once, when writing. PNG keeps
every value, and a mask's flat areas shrink to almost nothing.
"""


# %%
def as_png_ids(path):
    ids = (np.asarray(Image.open(path)) == 255).astype(np.uint8)
    return tf.io.encode_png(ids[..., None]).numpy()


def parse(record):
    example = tf.io.parse_single_example(record, feature_description)
    image, mask = tf.io.decode_bmp(example["image"]), tf.io.decode_png(example["mask"], channels=1)
    return tf.ensure_shape(image, (96, 120, 1)), tf.ensure_shape(mask, (96, 120, 1))


write_pairs("scratch/05/ids.tfrecord", pairs, as_png_ids)
slices = tf.data.TFRecordDataset("scratch/05/ids.tfrecord").map(parse)
print("over 20 times smaller:", 20 * len(as_png_ids(mask_file)) < mask_file.stat().st_size)

# %% [markdown]
"""
A mask of 0 and 1 looks black in an image viewer. So `tfr.show` draws it in colour on top of its image.
Check that the colour follows the organ's edge. The slices are small, so we enlarge them for the picture.
"""


# %% alt=["Two CT slices with the mask in red. The red follows the liver's edge."]
def show_large(examples, titles=None, columns=2):
    def enlarged(image, mask):
        large = tf.image.resize(image, (384, 480))
        return tf.cast(large, image.dtype), tf.image.resize(mask, (384, 480), "nearest")

    pictures = (enlarged(image, mask) for image, mask in examples)
    return tfr.show(pictures, classes=["background", "liver"], titles=titles, columns=columns)


show_large(next(iter(slices.skip(number))) for number in (89, 100))

# %% [markdown]
"""
## Four classic mistakes

### Pairing by listing order

`zip(sorted(images), sorted(masks))` looks safe, since both lists are sorted and of one length. But
`slice_1.bmp` sorts before `slice_10.bmp`, while `slice_1_mask.bmp` sorts *after* `slice_10_mask.bmp`. That
is because `.` comes before the digits, and `_` after them.
"""

# %%
by_order = list(
    zip(sorted((liver / "images").iterdir()), sorted((liver / "masks").iterdir()), strict=True)
)
wrong = [(image.name, mask.name) for image, mask in by_order if (image, mask) not in pairs]
print(len(wrong), "of", len(by_order), "pairs are wrong, such as", wrong[0])

# %% [markdown]
"""
### Decoding a palette mask as grey

Pascal VOC and many labelling tools save *palette* PNGs. Each pixel holds a class id, and a table
gives each id a colour for people to look at. We make one with the ids 0, 1, 15 and 255.
"""

# %%
ids = np.array([[0, 1, 15, 255]], np.uint8)
colours = np.zeros((256, 3), np.uint8)
colours[ids[0]] = [(0, 0, 0), (128, 0, 0), (192, 128, 128), (224, 224, 192)]
with_palette = Image.fromarray(ids)
with_palette.putpalette(colours.tobytes())
with_palette.save("scratch/05/palette.png")

print(
    "tf.io.decode_png:   ",
    tf.io.decode_png(tf.io.read_file("scratch/05/palette.png"), channels=1).numpy().ravel(),
)
print(
    'Pillow, convert("L"):', np.asarray(Image.open("scratch/05/palette.png").convert("L")).ravel()
)
print("Pillow, as it is:   ", np.asarray(Image.open("scratch/05/palette.png")).ravel())

# %% [markdown]
"""
The first two gave the *brightness* of the colours. Only Pillow without a conversion gives the ids.
Read palette masks that way when writing, and store a plain grey PNG.

### Resizing a mask smoothly

Ordinary resizing averages neighbours. Between class 0 and class 15 it invents classes 1 to 14, and JPEG
invents ids too, even above 15. Resize masks with the method `"nearest"`, which gives each new pixel the
value of the nearest old one.
"""

# %% alt=["One mask in three versions. With nearest it has two ids; bilinear resizing and JPEG add many more along its edge."]
image, mask = next(iter(slices.skip(100)))
fifteen = mask * 15
results = {
    "nearest": tf.image.resize(fifteen, (40, 52), "nearest"),
    "bilinear": tf.cast(tf.image.resize(fifteen, (40, 52)), tf.uint8),
    "saved as JPEG": tf.io.decode_jpeg(tf.io.encode_jpeg(fifteen, quality=75)),
}
titled = {f"{name}: {len(np.unique(ids))} ids": ids for name, ids in results.items()}
course.grid(titled, side=3, top=15)

# %% [markdown]
"""
### Flipping each on its own

*Augmentation*, such as a random flip, must move the mask with the image. `random_flip_left_right` decides
at random, as if it tossed a coin. If you call it on the image and again on the mask, that is two tosses,
and half the time they disagree. Use `stateless_random_flip_left_right` instead. It decides by a pair of
integers that you give it, the *seed*. With the same seed, the image and the mask get the same toss.
"""


# %% alt=["Two flipped slices. With two random choices the mask misses the liver, and with one it covers the liver."]
def flipped(image_seed, mask_seed):
    flip = tf.image.stateless_random_flip_left_right
    return flip(image, (image_seed, 0)), flip(mask, (mask_seed, 0))


apart, together = flipped(3, 2), flipped(3, 3)
assert not np.array_equal(apart[1], together[1]), "The lesson's two seeds toss differently."
show_large([apart, together], titles=["two tosses", "one toss"])

# %% [markdown]
"""
Whether to flip at all is a question about your data. Nearly everyone's liver lies on the right side of the
body, which is the left side of a CT slice. A flipped slice would teach the model something false, so we do
not flip in this lesson.
"""

# %% [markdown]
"""
## Recipes

These recipes go from two folders to a trained model. The first pairs the files. The second looks through
all the masks for their classes. The third makes a record of each pair, and the fourth writes the shards.
The records have the keys of DeepLab, a well-known segmentation library, so other code can read them too.
"""

# %% tags=["recipe"]
from tfr_helpers.recipes.segmentation import pair_by_name


# %% tags=["recipe"]
from tfr_helpers.recipes.segmentation import mask_classes

# %% tags=["recipe"]
from tfr_helpers.recipes.segmentation import mask_record


# %% tags=["recipe"]
from tfr_helpers.recipes.records import write_shards

# %% [markdown]
"""
The split needs thought. Neighbouring slices are 3 mm apart and nearly the same picture, so a random
split would put a twin of each validation slice into training. We hold out whole blocks of 8 slices.
With several patients, you would keep each patient in one split.
"""


# %%
def split_of(path):
    block = int(path.stem.removeprefix("slice_")) // 8
    return "val" if block in (2, 10, 12) else "train"


found = pair_by_name(liver / "images", liver / "masks", ending="_mask")
classes, white_is_class_1 = mask_classes([mask for _, mask in found], ["background", "liver"])
random.Random(0).shuffle(found)
for split in ("train", "val"):
    chosen = [pair for pair in found if split_of(pair[0]) == split]
    records = (mask_record(image, mask, white_is_class_1) for image, mask in chosen)
    print(*write_shards(records, "scratch/05/from_recipes", split, classes=classes))

# %% tags=["recipe"]
from tfr_helpers.recipes.segmentation import mask_batches


# %% [markdown]
"""
### A small U-Net

A *U-Net* is the usual network for masks. Each of its layers looks at no more than 3 by 3 pixels at a time,
which is too little to recognise an organ. So its first half shrinks the image in steps, until 3 by 3 pixels
cover a large part of it. Its second half enlarges the result again, in the same steps. Shrinking loses the
exact edges. To get them back, the network keeps a copy from before each shrinking, and uses it when it
returns to that size.

The network ends in one *logit* for each class at each pixel: a score that is not yet a probability.
`train_model` is the recipe of [lesson 04](04_classification.ipynb). The loss that we give it ignores pixels
whose id is 255.
"""

# %% tags=["recipe"]
from tfr_helpers.recipes.segmentation import unet

# %% tags=["recipe"]
from tfr_helpers.recipes.training import train_model

# %%
LOSS = keras.losses.SparseCategoricalCrossentropy(from_logits=True, ignore_class=255)

# %% [markdown]
"""
Accuracy is a poor score for masks. Nearly every pixel is background, so even a model that finds nothing has
a high one. The *Dice score* counts only the organ. It compares the prediction with the true mask, which is
called the *ground truth*. The score is twice their overlap, divided by the sum of their areas. It is 1 for
a perfect match and 0 for none.

To judge a score, we need a *baseline*: a simple method that the model must beat. Our baseline ignores the
image, and always answers with the same mask, the "usual liver". To make it, we take the training slices
that show some liver, and keep the pixels that are liver in at least half of them.
"""


# %%
def dice(predicted, true):
    return 2 * np.sum(predicted * true) / (np.sum(predicted) + np.sum(true))


SIZE = (48, 64)


def whole_split(split):
    return next(
        mask_batches(f"scratch/05/from_recipes/{split}-*", SIZE, batch_size=999).as_numpy_iterator()
    )


(_, train_masks), (val_images, val_masks) = whole_split("train"), whole_split("val")
usual = train_masks[train_masks.any(axis=(1, 2, 3))].mean(axis=0) >= 0.5
baseline = dice(np.broadcast_to(usual, val_masks.shape), val_masks)
print(f"Dice of the usual liver: {baseline:.2f}")

# %% tags=["nbval-ignore-output"] alt=["The U-Net's training and validation loss, which fall quickly and then level off."]
model = unet(len(classes))
train = mask_batches("scratch/05/from_recipes/train-*", SIZE, shuffle=True)
val = mask_batches("scratch/05/from_recipes/val-*", SIZE, batch_size=24)
train_model(model, train, val, LOSS, epochs=24, learning_rate=0.004, **course.watched())

predicted = model.predict_on_batch(val_images).argmax(axis=-1)[..., None]
print(f"Dice of the U-Net: {dice(predicted, val_masks):.2f}")
assert dice(predicted, val_masks) > baseline + 0.15, "The lesson's U-Net beats the baseline well."

# %% [markdown]
"""
The upper row is the ground truth, and the lower is the prediction. The first slice has no liver, the second
a little, and the third a lot. The pictures are blurred because the model sees only 48 by 64 pixels.
"""

# %% alt=["Three slices with their true masks, above the same with the predicted masks. The first has no liver. The rows are nearly alike."]
chosen = np.argsort(val_masks.sum(axis=(1, 2, 3)), kind="stable")[[0, 12, 22]]
examples = [(val_images[n], masks[n]) for masks in (val_masks, predicted) for n in chosen]
show_large(examples, titles=["ground truth"] * 3 + ["predicted"] * 3, columns=3)

# %% [markdown]
"""
This shows that the pipeline works, and nothing more. Training and validation come from one patient
and one scanner, and one patient proves nothing about the next.

The last two recipes go from an image file to its mask. `load_photo` prepares the image as training did. It
also returns `frame`, a dict that remembers the image's original size. With that, `to_mask` enlarges the
model's answer to fit the image. It enlarges the logits and picks the class afterwards, so the edges come
out smooth and no id is invented.
"""

# %% tags=["recipe"]
from tfr_helpers.recipes.serving import load_photo

# %% tags=["recipe"]
from tfr_helpers.recipes.serving import to_mask

# %%
Path("scratch/05/predicted").mkdir(exist_ok=True)
for path in images[100:102]:
    batch, frame = load_photo(path, SIZE)
    ids = to_mask(model.predict_on_batch(batch)[0], frame)
    Image.fromarray(ids).save(f"scratch/05/predicted/{path.stem}.png")
sorted(path.name for path in Path("scratch/05/predicted").iterdir())

# %% [markdown]
"""
## The same with `tfr_helpers`

`from_masks` pairs by name, and names any file that is left over. `write` reads palettes properly, turns a
rotated photo together with its mask, and looks at *all* the masks to decide whether 255 is the object or
"ignore". If it decides wrongly, `mask_255=` overrules it. Its argument `group=` keeps each patient in one
split, as the next section shows.
"""

# %%
source = tfr.from_masks(liver / "images", liver / "masks")
splits = {name: [s for s in source if split_of(s.image) == name] for name in ("train", "val")}
tfr.write(splits, "scratch/05/records", classes=["background", "liver"])

# %% [markdown]
"""
## Your own data

Set `MY_DATA` to a folder that holds `images` and `masks`, or to a zip of it. A relative path starts beside
this notebook; [lesson 00](00_start_here.ipynb#Your-own-data) says what to do in Colab. Until you set it,
the lesson uses a *stand-in*: a few of our slices.

If your folders have other names, set `MY_DATA = tfr.from_masks("/data/scans", "/data/labels")`, with full
paths. For masks in colour, also say which colour is which class, as in
`colors={(0, 0, 0): "background", (255, 0, 0): "liver"}`.

The helper `course.own_data` writes the records with `tfr.write`. It divides the images at random, unless
you have `train` and `val` folders. For slices or video frames, a random split makes the score higher than
it should be. That is true of our stand-in's score too. To keep each patient in one split, give `own_data` a
function that finds the patient. For names such as `anna_017.png`, that is
`group=lambda sample: sample.name.split("_")[0]`.
"""

# %% tags=["own-data"]
MY_DATA = course.stand_in("liver")  # or yours: MY_DATA = "my_scans"

# %% alt=["Four of the stand-in's CT slices, with their masks in red."]
mine = course.own_data(MY_DATA, "segmentation", lesson="05", max_side=512)
tfr.show(mine.records, n=4)

# %% [markdown]
"""
With any number of classes, the usual score is the *mean IoU*. IoU stands for intersection over union. For
one class, it is the number of pixels that are in both the prediction and the ground truth, divided by the
number that are in at least one of them. The mean is over the classes.
"""

# %% tags=["nbval-ignore-output"] alt=["Training and validation loss on the stand-in, both falling."]
options = {"size": mine.size(64, multiple=8), "batch_size": 4, "cache": True}
my_train = tfr.batches(mine.records, "train", shuffle=True, **options)
my_val = tfr.batches(mine.records, "val", **options)
my_model = unet(len(mine.classes))
train_model(my_model, my_train, my_val, LOSS, 20, 0.004, **course.watched(mine.records))

mean_iou = keras.metrics.MeanIoU(len(mine.classes), ignore_class=255)
for batch, masks in my_val:
    mean_iou.update_state(masks, my_model.predict_on_batch(batch).argmax(axis=-1))
my_score = float(mean_iou.result())
print(f"Mean IoU: {my_score:.2f}, on {mine.name}, at a size of {options['size']}")
mine.save(my_model, score=my_score, metric="mean IoU")
assert my_model.output_shape[-1] == len(mine.classes)

# %% [markdown]
"""
For photographs, give the same `MY_DATA` to [lesson 13](13_segmentation_project.ipynb), which builds
on a pretrained network.

## Summary

- Pair images and masks by name, and put both in one record.
- A mask is ids, not a picture: store it as a grey PNG, read a palette PNG without converting it, and resize
  with `"nearest"`.
- One random choice moves both the image and the mask.
- Split by patient, or at least by block, and judge by Dice against a baseline.

Further reading: the [U-Net paper](https://arxiv.org/abs/1505.04597), and TensorFlow's
[segmentation tutorial](https://www.tensorflow.org/tutorials/images/segmentation).
"""

# %% [markdown]
"""
## Exercises

Change each starter cell until its check prints "Correct". A solution is folded away below it.

**1.** What accuracy does a model get if it never finds any liver? Write `lazy_accuracy`, which works that out
from the true masks. Then try it on `val_masks`, and compare it with that model's Dice score of 0.
"""


# %% tags=["exercise"]
def lazy_accuracy(masks):
    return 0.5


# The check, which you need not change.
found = [
    lazy_accuracy(np.array(masks)) for masks in ([[[0, 1], [0, 0]]], [[[1] * 5], [[1, 1, 1, 1, 0]]])
]
course.check(np.allclose(found, [0.75, 0.1]), "It is right wherever the mask is 0.")


# %% tags=["solution"]
# @title Solution 1
def lazy_accuracy(masks):
    return np.mean(masks == 0)


# %% [markdown]
"""
**2.** This function cuts different parts out of the image and the mask. Rewrite it, so that it cuts the
same random part out of both. Both have one channel.
"""


# %% tags=["exercise"]
def crop_both(image, mask):
    return tf.image.random_crop(image, (64, 64, 1)), tf.image.random_crop(mask, (64, 64, 1))


# The check, which you need not change.
crops = np.array([crop_both(mask + 10, mask) for _ in range(10)])
is_right = (crops[:, 0] == crops[:, 1] + 10).all() and (crops[0] != crops).any()
course.check(is_right, "Join the two with tf.concat, crop once, and part them again.")


# %% tags=["solution"]
# @title Solution 2
def crop_both(image, mask):
    # Joined into one tensor, they cannot be treated differently.
    joined = tf.image.random_crop(tf.concat([image, mask], axis=-1), (64, 64, 2))
    return joined[..., :1], joined[..., 1:]


# %% [markdown]
"""
**3.** Some tools save masks in colour. Write `to_ids`, which gives each pixel the position of its colour
in a list. A colour that is not in the list, such as a blend at an edge, must become 255, "ignore".
"""


# %% tags=["exercise"]
def to_ids(rgb, colours):
    return rgb[..., 0]


# The check, which you need not change.
in_colour = np.array([[(0, 0, 0), (255, 0, 0), (255, 255, 0), (90, 0, 0)]], np.uint8)
ids = to_ids(in_colour, [(0, 0, 0), (255, 255, 0), (255, 0, 0)])
course.check(
    np.array_equal(ids, [[0, 2, 1, 255]]), "Start from 255. All three channels must match."
)


# %% tags=["solution"]
# @title Solution 3
def to_ids(rgb, colours):
    ids = np.full(rgb.shape[:2], 255, np.uint8)
    for number, colour in enumerate(colours):
        ids[(rgb == colour).all(axis=-1)] = number
    return ids
