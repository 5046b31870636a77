# %% [markdown]
"""
# 07 · Tracking pairs

**How do I store an example that has two images and a box?**

A tracker is shown a *target*, a small picture of one thing, and must find that thing in a larger
*search* image. The pattern is general: stereo views, and pictures of before and after, also need
several images in one example. You will store pairs both encoded and raw, get the files back out,
and train a model with two inputs. The lesson builds on [lesson 03](03_encoded_or_raw.ipynb) and on
the boxes of [lesson 06](06_detection.ipynb).
"""

# %% tags=["setup"]
NEEDS = {}

# %%
from tfr_helpers import course

course.start("07")

import random
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from PIL import Image

import tfr_helpers as tfr

# %% [markdown]
"""
## Rows, and invalid rows

We made our pairs by pasting coloured pictures of clothes onto photographs. Each row names the two
images, and gives the target's corners in the search image, `x1, y1, x2, y2`, in pixels.
"""

# %%
folder = tfr.sample_data("pairs", copy_to="scratch/07")
lines = (folder / "pairs.txt").read_text().splitlines()
print(*lines[:3], sep="\n")

# %% [markdown]
"""
Tracking data has gaps: when the object is out of sight, tools write NaN, zeros, or a short row. Skipping
those is right. Skipping them silently is not, because of faults that affect every row. If every row had one
more column, we would skip them all, and not notice. So we count the skipped rows, and keep their line
numbers.
"""

# %%
rows, invalid = [], {}
for number, line in enumerate(lines, start=1):
    target, search, *cells = line.split(",")
    box = [float(cell) for cell in cells]
    if len(box) == 4 and box[0] < box[2] and box[1] < box[3]:  # a comparison with NaN is false
        rows.append((target, search, box))
    else:
        invalid[number] = cells
len(rows), invalid

# %% [markdown]
"""
## Two images in one record

Each image gets its own group of keys, under its own prefix: its bytes, its path, and its *own* size
and channel count. The path costs a few bytes, and is how you will trace a strange example to its
file. The box is a list of floats, because a tracker's corners need not fall on whole pixels.
"""


# %%
def image_features(prefix, path, raw):
    pixels = np.atleast_3d(Image.open(folder / path))
    data = pixels.tobytes() if raw else (folder / path).read_bytes()
    return {
        f"{prefix}/data": tfr.bytes_feature(data),
        f"{prefix}/path": tfr.bytes_feature(path),
        f"{prefix}/shape": tfr.int64_feature(pixels.shape),
    }


def write_pairs(file, raw):
    with tf.io.TFRecordWriter(file) as writer:
        for target, search, box in rows:
            features = image_features("target", target, raw) | image_features("search", search, raw)
            features["box"] = tfr.float_feature(box)
            example = tf.train.Example(features=tf.train.Features(feature=features))
            writer.write(example.SerializeToString())


write_pairs("scratch/07/encoded.tfrecord", raw=False)
write_pairs("scratch/07/raw.tfrecord", raw=True)

# %% [markdown]
"""
The reader treats the two images alike, each with its own keys. There is always exactly one box, so
it is a `FixedLenFeature` of four.
"""

# %%
feature_description = {"box": tf.io.FixedLenFeature([4], tf.float32)}
for prefix in ("target", "search"):
    feature_description[f"{prefix}/data"] = tf.io.FixedLenFeature([], tf.string)
    feature_description[f"{prefix}/path"] = tf.io.FixedLenFeature([], tf.string)
    feature_description[f"{prefix}/shape"] = tf.io.FixedLenFeature([3], tf.int64)


def decode(data, raw):
    if raw:
        return tf.io.decode_raw(data, tf.uint8)
    return tf.io.decode_jpeg(data, dct_method="INTEGER_ACCURATE")  # as Pillow decoded the raw ones


def read_pairs(file, raw):
    def parse(record):
        pair = tf.io.parse_single_example(record, feature_description)
        for prefix in ("target", "search"):
            values = decode(pair.pop(f"{prefix}/data"), raw)
            pair[prefix] = tf.reshape(values, pair[f"{prefix}/shape"])
        return pair

    return tf.data.TFRecordDataset(file).map(parse)


# %% [markdown]
"""
Both storages give the same pixels, at each image's own size.
"""

# %%
first = next(iter(read_pairs("scratch/07/encoded.tfrecord", raw=False)))
first_raw = next(iter(read_pairs("scratch/07/raw.tfrecord", raw=True)))
for prefix in ("target", "search"):
    print(
        first[f"{prefix}/path"].numpy(),
        first[prefix].shape,
        np.array_equal(first[prefix], first_raw[prefix]),
    )

# %% [markdown]
"""
To draw a pair we turn its box into TensorFlow's form: y first, normalized by the search image. Each search
image also holds a *decoy*: a second piece of clothing, which is the wrong answer. So the box cannot be
found without looking at the target.
"""


# %% alt=["Six targets, each beside its search image, where a box marks the target among two pieces of clothing."]
def drawable(pair):
    x1, y1, x2, y2 = pair["box"].numpy()
    height, width = pair["search"].shape[:2]
    box = np.array([y1 / height, x1 / width, y2 / height, x2 / width])
    return {
        "target": pair["target"],
        "image": pair["search"],
        "boxes": box,
        "name": pair["search/path"],
    }


tfr.show(map(drawable, read_pairs("scratch/07/raw.tfrecord", True)), n=6)

# %% [markdown]
"""
### Back to files

A good check of any record file is to export a few examples and open them in an ordinary viewer. With the
box in the file's name, the annotation travels with the picture. The name also has the pair's number, so
that two pairs with equal boxes get different files.
"""

# %%
Path("scratch/07/exported").mkdir(exist_ok=True)
for number, pair in enumerate(read_pairs("scratch/07/raw.tfrecord", True).take(2)):
    box = "_".join(f"{side:g}" for side in pair["box"].numpy())
    for prefix in ("target", "search"):
        tf.io.write_file(
            f"scratch/07/exported/{number}_{prefix}_{box}.png", tf.io.encode_png(pair[prefix])
        )
sorted(path.name for path in Path("scratch/07/exported").iterdir())

# %% [markdown]
"""
## Two classic mistakes

### One size for two images

Code that grew from a one-image script often keeps a single `height` and `width`. With raw storage
that fails as soon as the images differ.
"""

# %%
with course.expect_error(tf.errors.InvalidArgumentError):
    tf.reshape(first_raw["search"], first_raw["target/shape"])

# %% [markdown]
"""
### Resizing the image, but not its box

Models want one input size, so the search image gets resized. A box in pixels then still refers to
the old size. Nothing fails, and the model learns to point at the wrong place. Normalize the box
*before* resizing.
"""

# %% alt=["One pair twice. Normalized after resizing, the box misses the red bag. Normalized before, it fits."]
larger = tf.image.resize(first["search"], (96, 96))
late = drawable(first | {"search": larger})
early = drawable(first) | {"image": larger}
tfr.show(iter([late, early]), titles=["normalized after", "normalized before"])

# %% [markdown]
"""
## Recipes

These recipes use the keys of [lesson 06](06_detection.ipynb) for the search image and its box, and put the
target under `image/target/`. So code for detection can read the search image and its box too, as long as it
does not require a class label, which pairs do not have.

The first recipe reads the table, the second makes a record of each row, and the third writes the shards.
"""

# %% tags=["recipe"]
from tfr_helpers.recipes.pairs import read_pair_table


# %% tags=["recipe"]
from tfr_helpers.recipes.pairs import pair_record


# %% tags=["recipe"]
from tfr_helpers.recipes.records import write_shards

# %%
pairs, skipped = read_pair_table(folder / "pairs.txt")
random.Random(0).shuffle(pairs)
for split, chosen in {"train": pairs[120:], "val": pairs[:120]}.items():
    print(*write_shards((pair_record(*pair) for pair in chosen), "scratch/07/from_recipes", split))
print("skipped the lines", *skipped)

# %% tags=["recipe"]
from tfr_helpers.recipes.pairs import pair_batches


# %% [markdown]
"""
The two images come as a dict. Keras matches its keys to a model's named inputs.
"""

# %%
SIZES = (24, 24), (48, 64)
train = pair_batches("scratch/07/from_recipes/train-*", *SIZES, batch_size=16, shuffle=True)
val = pair_batches("scratch/07/from_recipes/val-*", *SIZES, batch_size=120).cache()
((val_inputs, val_boxes),) = val.as_numpy_iterator()
{name: images.shape for name, images in val_inputs.items()}, val_boxes.shape

# %% [markdown]
"""
### A model with two inputs

The next recipe builds a model that works in four steps.

1. **Describe.** Both images go through the same small network. Such a model is called *Siamese*. We call
   each square of 4 by 4 pixels a *place*, and the network describes each place by 24 numbers, which it
   learns to choose. They may stand for colours or edges. For the target, we average those over all its
   places, which gives one description of 24 numbers.
2. **Match.** We compare the target's description with that of each place in the search image. Their dot
   product is high where they are alike. The function *softmax* turns these scores into positive shares that
   add up to 1. The code calls the shares `weights`.
3. **Propose.** Each place proposes a box. One more layer predicts four numbers for the place: how far the
   box's four sides are from the place's centre.
4. **Average.** The answer is the average of the proposals, weighted by how well each place matches.

Steps 2 and 4 use `einsum`, which multiplies two arrays and sums. Its letters name the axes: `b` is the
batch, `y` and `x` the place, and `c` the 24 numbers. In `"byxc,bc->byx"`, the two inputs stand before the
arrow, and the result after it. The result has no `c`, so that axis is summed over.
"""

# %% tags=["recipe"]
from tfr_helpers.recipes.pairs import tracker

# %% [markdown]
"""
The answer is a normalized box, as the ground truth is, so the loss is simply their mean absolute
difference, `"mae"`. `train_model` is the recipe of [lesson 04](04_classification.ipynb).
"""

# %% tags=["recipe"]
from tfr_helpers.recipes.training import train_model

# %% [markdown]
"""
We score it by the IoU of [lesson 06](06_detection.ipynb), the overlap of two boxes divided by their union,
averaged over the pairs. For comparison, we first score a simple guess, the *baseline*. It always answers
with the mean box of the training split.
"""


# %%
def mean_iou(a, b):
    top_left, bottom_right = np.maximum(a[:, :2], b[:, :2]), np.minimum(a[:, 2:], b[:, 2:])
    overlap = np.maximum(bottom_right - top_left, 0).prod(axis=1)
    areas = sum(np.abs(boxes[:, 2:] - boxes[:, :2]).prod(axis=1) for boxes in (a, b))
    return float(np.mean(overlap / (areas - overlap)))


mean_box = np.concatenate([boxes for _, boxes in train]).mean(axis=0)
baseline = mean_iou(mean_box[None], val_boxes)
print(f"Mean IoU of the mean box: {baseline:.2f}")

# %% tags=["nbval-ignore-output"] alt=["The tracker's training and validation loss, both falling."]
model = tracker(*SIZES)
train_model(model, train, val, "mae", epochs=20, learning_rate=0.006, **course.watched())

score = mean_iou(model.predict_on_batch(val_inputs), val_boxes)
print(f"Mean IoU of the model: {score:.2f}")
assert score > baseline + 0.4, "With the lesson's settings, the model beats the baseline by far."

# %% [markdown]
"""
Here is how well each place of one search image matches the target, in the trained model's view.
"""

# %% alt=["A red shirt as the target, a search image with a yellow and a red shirt, and a black map that is bright only at the red one."]
one = {name: images[:1] for name, images in val_inputs.items()}
weights = keras.Model(model.input, model.get_layer("matches").output).predict_on_batch(one)
course.grid(one | {"match: brighter is better": weights}, side=2.8, top=weights.max())

# %% [markdown]
"""
The last recipe goes from two image files to a box in the search image's own pixels.
"""

# %% tags=["recipe"]
from tfr_helpers.recipes.pairs import find_target


# %% alt=["Six pairs with the predicted box, which mostly lies on the target."]
def with_prediction(target, search):
    box = tf.constant(find_target(model, target, search))
    images = {"target": np.asarray(Image.open(target)), "search": np.asarray(Image.open(search))}
    return drawable(images | {"box": box, "search/path": f"predicted in {search.name}"})


tfr.show((with_prediction(target, search) for target, search, _ in pairs), n=6)

# %% [markdown]
"""
The decoy always has another colour, so colour is enough to solve most of our pairs. A faint target can
still be missed, and since the answer is an average, the box may then land between the target and the decoy.
Real trackers have the same structure, and a much deeper `describe`.

## The same with `tfr_helpers`

`write` recognises the table, and names the same three rows with their lines. If your pairs come from
videos, keep each video in one split, since neighbouring frames are nearly the same picture. `sample.name`
is the search image's path in the table. If those paths look like `video3/017.jpg`, add
`group=lambda sample: sample.name.split("/")[0]`.
"""

# %%
tfr.write(folder / "pairs.txt", "scratch/07/records", split={"train": 0.8, "val": 0.2})

# %% [markdown]
"""
`batches` gives what our recipe gives. `augment=True` flips each pair at random, together with its box, and
changes its brightness and contrast. `size=` resizes both images, unless `target_size=` gives the target a
size of its own.
"""

# %%
ours = tfr.batches("scratch/07/records", "train", batch_size=16, augment=True, shuffle=True)
ours.element_spec == train.element_spec

# %% [markdown]
"""
## Your own data

Set `MY_DATA` to your `target,search,x1,y1,x2,y2` table. The image paths in it start from the table's
folder. A relative path to the table starts beside this notebook;
[lesson 00](00_start_here.ipynb#Your-own-data) says what to do in Colab. Until you set it, the lesson uses a
*stand-in*: a few of the course's sample pairs.

The helper `course.own_data` writes the records with `tfr.write`, from your data or from the stand-in.
"""

# %% tags=["own-data"]
MY_DATA = course.stand_in("pairs")  # or yours: MY_DATA = "my_pairs/pairs.csv"

# %% alt=["Three of the stand-in's pairs, each with its box."]
mine = course.own_data(MY_DATA, "pairs", lesson="07", max_side=512)
tfr.show(mine.records, n=3)

# %% tags=["nbval-ignore-output"] alt=["Training and validation loss on the stand-in. Both fall, and the validation loss stays higher."]
my_sizes = mine.size(24, multiple=4, part="target"), mine.size(64, multiple=4)
options = {"target_size": my_sizes[0], "size": my_sizes[1], "batch_size": 8, "cache": True}
my_train = tfr.batches(mine.records, "train", shuffle=True, **options)
my_val = tfr.batches(mine.records, "val", **options)
my_model = tracker(*my_sizes)
train_model(my_model, my_train, my_val, "mae", 20, 0.006, **course.watched(mine.records))

my_boxes = np.concatenate([boxes for _, boxes in my_val])
my_score = mean_iou(my_model.predict(my_val, verbose=0), my_boxes)
print(f"Mean IoU: {my_score:.2f}, on {mine.name}, at sizes of {my_sizes[0]} and {my_sizes[1]}")
mine.save(my_model, score=my_score, metric="mean IoU")
assert len(my_boxes) == tfr.count(mine.records, "val")

# %% [markdown]
"""
## Summary

- Give each image its own prefix, with its own size, channels and path.
- Count the rows that you skip, and keep their line numbers.
- Normalize a box before its image is resized.
- A dict of images feeds a model with named inputs.

Further reading: [SiamFC](https://arxiv.org/abs/1606.09549), the tracker of which ours is a simple version,
and Keras's guide to [models with several inputs](https://keras.io/guides/functional_api/).
"""

# %% [markdown]
"""
## Exercises

Change each starter cell until its check prints "Correct". A solution is folded away below it.

**1.** Does the model really use the target? Give each search image another pair's target, and then
print `fall`, to see how far the score falls.
"""

# %% tags=["exercise"]
swapped = val_inputs | {"target": val_inputs["target"]}

# The check, which you need not change.
fall = score - mean_iou(model.predict_on_batch(swapped), val_boxes)
same_targets = np.array_equal(np.sort(swapped["target"], 0), np.sort(val_inputs["target"], 0))
same_searches = np.array_equal(swapped["search"], val_inputs["search"])
course.check(fall > 0.2 and same_targets and same_searches, "Try np.roll, on axis 0.")

# %% tags=["solution"]
# @title Solution 1
# With the wrong target it often picks the decoy, or a place between the two.
swapped = val_inputs | {"target": np.roll(val_inputs["target"], 1, axis=0)}

# %% [markdown]
"""
**2.** Write `cut_out`, which returns the pixels of a search image that lie inside a normalized box.
"""


# %% tags=["exercise"]
def cut_out(image, box):
    return image


# The check, which you need not change.
numbered = np.arange(40 * 80).reshape(40, 80, 1)
piece = cut_out(numbered, np.array([0.25, 0.5, 0.75, 1]))
course.check(np.array_equal(piece, numbered[10:30, 40:]), "Go to whole pixels. y comes first.")


# %% tags=["solution"]
# @title Solution 2
def cut_out(image, box):
    height, width = image.shape[:2]
    top, left, bottom, right = np.round(box * [height, width, height, width]).astype(int)
    return image[top:bottom, left:right]


# %% [markdown]
"""
**3.** Mirroring a pair gives a new training example. Write `mirrored`, which flips both images from left
to right, and moves the normalized box with them.
"""


# %% tags=["exercise"]
def mirrored(target, search, box):
    return target, search[:, ::-1], box


# The check, which you need not change.
ramp = np.arange(12).reshape(3, 4, 1)
*flipped, box = mirrored(ramp, ramp, np.array([0.1, 0.2, 0.5, 0.3]))
is_right = np.array_equal(flipped, [ramp[:, ::-1]] * 2) and np.allclose(box, [0.1, 0.7, 0.5, 0.8])
course.check(is_right, "Flip the target too. The new left side comes from the old right one.")


# %% tags=["solution"]
# @title Solution 3
def mirrored(target, search, box):
    ymin, xmin, ymax, xmax = box
    moved = np.array([ymin, 1 - xmax, ymax, 1 - xmin])
    return target[:, ::-1], search[:, ::-1], moved
