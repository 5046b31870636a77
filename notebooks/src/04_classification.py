# %% [markdown]
"""
# 04 · Classification

**How do I store one label with each image, and be sure that it is still the right one when it
reaches the model?**

After this lesson you can read labels from folders, file names and lists; split, shuffle and shard a
data set; train a classifier from the records; and write its predictions by file name. We use
`tf.train.Example` from [lesson 02](02_inside_a_tfrecord.ipynb) and the two kinds of storage from
[lesson 03](03_encoded_or_raw.ipynb), and recall each where it is needed.
"""

# %% tags=["setup"]
NEEDS = {}

# %%
from tfr_helpers import course

course.start("04")

import csv
import random
from collections import Counter
from pathlib import Path

import numpy as np
import tensorflow as tf

import tfr_helpers as tfr

# %% [markdown]
"""
## Where labels come from

A model does not know the word "daisy". It learns a class *id*, an integer from 0, and one list
of names says what each id means. Everything in this lesson depends on that list being made once and
kept.

Our photos of flowers ([credits](../data_samples/licenses/flowers.txt)) lie in one folder for each
class, so the list is the sorted folder names. Sort them yourself: a directory
listing comes in whatever order the disk has, and that differs between machines.
"""

# %%
flowers = tfr.sample_data("flowers", copy_to="scratch/04")
classes = sorted(path.name for path in flowers.iterdir() if path.is_dir())
items = [
    (path, label)
    for label, name in enumerate(classes)
    for path in sorted((flowers / name).glob("*.jpg"))
]
print(classes)
print(len(items), "images; the first is", items[0][0].as_posix(), "with label", items[0][1])

# %% [markdown]
"""
You will meet three other conventions. The label may be part of the file name. Or a text file has a line for
each image: its name, and then one label or several, such as a kind and a colour. Or that line has a letter
for each class, `y` for yes and `n` for no. The id is then the position of the `y`.
"""

# %%
print("cat.0.jpg          ->", "cat.0.jpg".split(".")[0])

path, *columns = "0.jpg 0 2".split()
print("0.jpg 0 2          ->", [int(column) for column in columns])

print("0.jpg nnynnnnn     ->", "nnynnnnn".index("y"))

# %% [markdown]
"""
Be careful with folders that are named by numbers. It is tempting to take `int("001")` as the id, but then
there is no class 0. With two classes, the ids are then 1 and 2.

Many programs turn an id into a *one-hot* vector, with one place for each class. For two classes, id 0
becomes `[1, 0]`, and id 1 becomes `[0, 1]`. There is no place for id 2. TensorFlow does not complain:
"""

# %%
folders = ["001", "002"]
tf.one_hot([int(name) for name in folders], depth=len(folders)).numpy()

# %% [markdown]
"""
The second row is all zeros, so those images teach the model nothing. Treat a numbered folder as a
name like any other, and take its position in the list as the id.
"""

# %% [markdown]
"""
## Split, shuffle, shard

We keep 80% of the photos for training, and 20% for validation. If we choose them at random, the classes get
different shares of validation photos, and a rare class may get none. A *stratified* split prevents that: it
takes 20% of each class separately.
"""

# %%
rng = random.Random(0)
train_items, val_items = [], []
for label in range(len(classes)):
    members = [item for item in items if item[1] == label]  # 120 photos
    members = rng.sample(members, k=len(members))
    train_items += members[:96]
    val_items += members[96:]

by_chance = Counter(label for _, label in rng.sample(items, k=len(val_items)))
print("validation images a class, by chance: ", sorted(by_chance.values()))
stratified = Counter(label for _, label in val_items)
print("validation images a class, stratified:", sorted(stratified.values()))

# %% [markdown]
"""
Each record is a `tf.train.Example`: a dict from keys to lists of bytes, integers or floats. We
store the file's own bytes, its name and its label, and *serialize* that: turn it into bytes. The keys
are those of TF-Slim, which many other tools read.
"""


# %%
def _bytes_feature(value):
    return tf.train.Feature(bytes_list=tf.train.BytesList(value=[value]))


def _int64_feature(value):
    return tf.train.Feature(int64_list=tf.train.Int64List(value=[value]))


def serialize_example(path, label=None):
    feature = {
        "image/encoded": _bytes_feature(path.read_bytes()),
        "image/filename": _bytes_feature(path.name.encode()),
    }
    if label is not None:
        feature["image/class/label"] = _int64_feature(label)
    return tf.train.Example(features=tf.train.Features(feature=feature)).SerializeToString()


# %% [markdown]
"""
We shuffle *before* writing, for a reason that you will see shortly, and divide the records among several
files, called *shards*. Each shard gets a record in turn, so all have about the same size. The class list
goes beside them as `labels.txt`: without it, the ids in the records mean nothing.
"""


# %%
def write_split(name, items, shards):
    for shard in range(shards):
        with tf.io.TFRecordWriter(
            f"scratch/04/by_hand/{name}-{shard:05d}-of-{shards:05d}.tfrecord"
        ) as writer:
            for path, label in items[shard::shards]:
                writer.write(serialize_example(path, label))


Path("scratch/04/by_hand").mkdir(exist_ok=True)
write_split("train", random.Random(0).sample(train_items, k=len(train_items)), shards=4)
write_split("val", val_items, shards=1)
Path("scratch/04/by_hand/labels.txt").write_text(
    "".join(f"{i}:{name}\n" for i, name in enumerate(classes))
)
sorted(path.name for path in Path("scratch/04/by_hand").iterdir())

# %% [markdown]
"""
## Read it back

A record does not describe itself to TensorFlow, so the reader states the keys and types that it
expects. A `tf.data.Dataset` is a stream of examples, and `map` applies a function to each;
[lesson 09](09_tf_data.ipynb) looks at it closely.
"""

# %% alt=["Four flowers read back from the records, each titled with its class."]
feature_description = {
    "image/encoded": tf.io.FixedLenFeature([], tf.string),
    "image/class/label": tf.io.FixedLenFeature([], tf.int64),
}


def parse(record):
    example = tf.io.parse_single_example(record, feature_description)
    return tf.io.decode_jpeg(example["image/encoded"], channels=3), example["image/class/label"]


train_files = sorted(str(path) for path in Path("scratch/04/by_hand").glob("train-*"))
examples = tf.data.TFRecordDataset(train_files).map(parse)
tfr.show(examples, classes=classes, n=4)

# %% [markdown]
"""
The pixels come out as integers from 0 to 255. Networks train better on small numbers, so the pixels are
usually *normalized*: brought into a standard range. These three ranges are common, and `tfr.batches` offers
them as `scale=`:

- `"float"` is 0 to 255, as floats. It is for a model that normalizes its own input.
- `"unit"` is 0 to 1.
- `"centered"` is -0.5 to 0.5.

Any of them will do, as long as training and prediction use the same one. A model that someone else has
trained needs the range that they used.
"""

# %%
image, label = next(iter(examples))
pixels = tf.cast(image, tf.float32)
for name, scaled in {"float": pixels, "unit": pixels / 255, "centered": pixels / 255 - 0.5}.items():
    print(f"{name:9} from {np.min(scaled):4.1f} to {np.max(scaled):5.1f}")

# %% [markdown]
"""
The label can be an id or a one-hot vector. Keras has a loss for each form, and both compute the same
number. For ids, give `model.compile` the loss `"sparse_categorical_crossentropy"`. For one-hot vectors,
give it `"categorical_crossentropy"`. Store the id, since `tf.one_hot` can make the vector from it.
"""

# %%
print(label.numpy(), "->", tf.one_hot(label, len(classes)).numpy())

# %% [markdown]
"""
## Two classic mistakes

### Writing the classes in order

"The reader shuffles anyway" is only half true. `shuffle(30)` holds 30 records in a *buffer* and picks among
those, so it can only mix neighbours. Let us write the training items as they were listed, class after
class, and count the classes in a batch of 32.
"""


# %%
def classes_in_a_batch(files):
    labels = tf.data.TFRecordDataset(files).map(parse).map(lambda image, label: label)
    batches = labels.shuffle(30, seed=0).batch(32)
    return round(float(np.mean([len(set(batch.numpy())) for batch in batches])), 1)


write_split("sorted", train_items, shards=1)
print(
    "written in class order:",
    classes_in_a_batch("scratch/04/by_hand/sorted-00000-of-00001.tfrecord"),
)
print("shuffled at writing:   ", classes_in_a_batch(train_files))

# %% [markdown]
"""
From the first file the model would see about two of the five classes at a time, and keep forgetting the
earlier ones. The larger the data set, the worse it gets, because the buffer covers less of a class.

### A default for the missing label

A test split, such as a competition's, has no labels. Its records keep the file name instead, so
that each prediction can be traced to its image. Our parser refuses them, and rightly:
"""

# %%
new_flowers = tfr.sample_data("new_flowers", copy_to="scratch/04")
new_paths = [new_flowers / f"{number}.jpg" for number in range(1, 13)]
write_split("test", [(path, None) for path in new_paths], shards=1)
test_records = tf.data.TFRecordDataset("scratch/04/by_hand/test-00000-of-00001.tfrecord")

with course.expect_error(tf.errors.InvalidArgumentError):
    tf.io.parse_single_example(next(iter(test_records)), feature_description)

# %% [markdown]
"""
The quick way to silence that is `default_value=0`. See what it does.
"""


# %% alt=["Four different flowers, all wrongly titled daisy."]
def parse_with_default(record):
    label = tf.io.FixedLenFeature([], tf.int64, default_value=0)
    example = tf.io.parse_single_example(record, feature_description | {"image/class/label": label})
    return tf.io.decode_jpeg(example["image/encoded"], channels=3), example["image/class/label"]


tfr.show(test_records.map(parse_with_default), classes=classes, n=4)

# %% [markdown]
"""
Everything is now a daisy, because that is class 0. Keras would measure an accuracy against these false
labels, and give no warning. A mistyped key has the same effect on a split that *does* have labels.

So never give a label a default value. For a split with no labels, use a feature description that does not
have the label's key.
"""

# %% [markdown]
"""
## Recipes

These cells are the lesson's code, made general. Together they go from a folder to a trained model, and on
to its predictions. If a file is not what a recipe expects, the recipe raises an error. It never skips the
file silently.

The first recipe lists the files and splits them, the second makes a record of each, and the third writes
the shards. *EXIF rotation* is a tag by which a phone tells viewers to turn its photo. It has the number
0x0112. TensorFlow ignores the tag, so the pixels are turned when they are written.
"""

# %% tags=["recipe"]
from tfr_helpers.recipes.classification import split_class_folders


# %% tags=["recipe"]
from tfr_helpers.recipes.classification import labelled_record


# %% tags=["recipe"]
from tfr_helpers.recipes.records import write_shards

# %%
names, for_training, for_validation = split_class_folders(flowers)
for split, chosen in {"train": for_training, "val": for_validation}.items():
    records = (labelled_record(path, label) for path, label in chosen)
    print(*write_shards(records, "scratch/04/from_recipes", split, shards=2, classes=names))

# %% [markdown]
"""
The next recipe reads the records as batches. [Lesson 09](09_tf_data.ipynb) explains its
`assert_cardinality`, `AUTOTUNE` and `prefetch`.

The recipe after it does *augmentation*: it changes each image a little, differently in each epoch. That
works against *overfitting*, in which a model memorizes its training images and does poorly on new ones.
Augment when you read, never when you write, and only the training split.
"""

# %% tags=["recipe"]
from tfr_helpers.recipes.classification import labelled_batches


# %% tags=["recipe"]
from tfr_helpers.recipes.classification import augment


# %% [markdown]
"""
Always look at an augmented image beside its original. A flip is harmless for a flower, but would ruin a
letter or a road sign.
"""

# %% alt=["Three flowers, each beside a slightly changed copy."]
images, labels = next(
    iter(labelled_batches("scratch/04/from_recipes/val-*", size=(160, 160), batch_size=3))
)
tfr.show({"original": images, "image": augment(images, labels)[0]}, titles=["augmented"] * 3)

# %% [markdown]
"""
### Train, and predict by name

The model is a small network like that of [lesson 00](00_start_here.ipynb#From-records-to-a-model). Three
*convolutions* look for patterns in the image, and the last layer gives a probability for each class.
`train_model` trains it, and will serve in the next lessons too. Our labels are ids, so the loss is the
sparse one. Training needs nothing but the folder of records: the class names are read back from its
`labels.txt`. `course.watched()` only draws the curves, so leave it out when you copy this.
"""

# %% tags=["recipe"]
from tfr_helpers.recipes.classification import small_classifier

# %% tags=["recipe"]
from tfr_helpers.recipes.training import train_model

# %% tags=["recipe"]
from tfr_helpers.recipes.preparing import read_class_names

# %% tags=["nbval-ignore-output"] alt=["Learning curves of the small classifier. Validation accuracy rises to about 0.5."]
names = read_class_names("scratch/04/from_recipes/labels.txt")
train = labelled_batches(
    "scratch/04/from_recipes/train-*", size=(64, 64), batch_size=16, shuffle=True
)
val = labelled_batches("scratch/04/from_recipes/val-*", size=(64, 64)).cache()

LOSS = "sparse_categorical_crossentropy"
model = small_classifier(len(names))
varied = train.map(augment)
history = train_model(model, varied, val, LOSS, 15, metrics=["accuracy"], **course.watched())

accuracy = history.history["val_accuracy"][-1]
print(f"Validation accuracy: {accuracy:.0%}")
assert accuracy > 0.4, "With the lesson's settings, it gets well above the 20% of guessing."

# %% [markdown]
"""
That is what a small network learns from 480 photos. On the same photos,
[lesson 12](12_transfer_learning.ipynb) gets much further with a pretrained one.

New images need no records. The last recipe gives each prediction together with its file. Do not list the
folder a second time to get the file names. The listing may put `10.jpg` before `2.jpg`, and then the
predictions go to the wrong files.
"""

# %% tags=["recipe"]
from tfr_helpers.recipes.serving import predict_files

# %% tags=["nbval-ignore-output"] alt=["Eight new photos, each titled with its file name and the predicted class."]
predicted = predict_files(model, new_paths, size=(64, 64))
rows = [(path.name, names[chances.argmax()]) for path, chances in predicted]
with open("scratch/04/predictions.csv", "w", newline="") as file:
    csv.writer(file).writerows([("file", "class"), *rows])

assert [name for name, _ in rows] == [path.name for path in new_paths]
tfr.show("scratch/04/by_hand", "test", titles=[": ".join(row) for row in rows], n=8)

# %% [markdown]
"""
The titles are the model's guesses, and many are wrong, as we should expect from its accuracy.

## The same with `tfr_helpers`

`tfr.write` lists, splits, shuffles and writes in one call. The recipes stop at a bad file, but `write`
names the file and skips it. It also stores each shard's length in a small file, the *manifest*, so that a
lost shard is noticed.

Below, `sources` gives one folder for `train` and one for `test`. `split=` then moves a fifth of `train`
into `val`, and leaves `test` as it is.
"""

# %%
sources = {"train": flowers, "test": new_flowers}
tfr.write(sources, "scratch/04/records", split={"train": 0.8, "val": 0.2})

# %% [markdown]
"""
`write` also recognises labels in file names and in text files. To choose the convention yourself, call
`from_folders`, `from_filenames` or `from_list`. Then you can look at the samples before anything is
written. An unknown label raises an error, which names the line to fix.
"""

# %%
Path("scratch/04/list.txt").write_text("new_flowers/1.jpg roses\nnew_flowers/2.jpg dasiy\n")
with course.expect_error(tfr.DataError):
    tfr.from_list("scratch/04/list.txt", classes=["daisy", "roses"])

# %% [markdown]
"""
`tfr.batches` has the scalings, the one-hot labels and the augmentation as options. With
`storage="raw"` the records hold pixels instead of JPEG bytes, and the reading code stays the same.
"""

# %%
tfr.write(sources, "scratch/04/raw_records", size=(64, 64), storage="raw")
options = {"size": (64, 64), "scale": "centered", "one_hot": True, "augment": ["crop", "flip"]}
for path in ("scratch/04/records", "scratch/04/raw_records"):
    images, labels = next(iter(tfr.batches(path, "train", **options)))
    print(f"{path:22}", images.shape, labels.shape)

# %% [markdown]
"""
To predict on records, pass `as_dict=True`. Each batch is then a dict, which has the file names together
with their images.
"""

# %%
batch = next(iter(tfr.batches("scratch/04/records", "test", size=(64, 64), as_dict=True)))
batch["name"][:3].numpy(), model(batch["image"]).shape

# %% [markdown]
"""
## Your own data

Set `MY_DATA` to your class folders, your folder of `cat.0.jpg` files, your list file, or a zip of one of
those. A relative path starts beside this notebook; [lesson 00](00_start_here.ipynb#Your-own-data) says what
to do in Colab. Until you set it, the lesson uses a *stand-in*: a few of the course's sample photos.

The helper `course.own_data` writes the records with `tfr.write`, from your data or from the stand-in. If
you have folders called `train` and `val`, those become the splits.
"""

# %% tags=["own-data"]
MY_DATA = course.stand_in("flowers")  # or yours: MY_DATA = "my_photos"

# %% alt=["Four of the stand-in's photos, titled daisy or sunflowers."]
mine = course.own_data(MY_DATA, "classification", lesson="04", max_side=512)
tfr.show(mine.records, n=4)

# %% tags=["nbval-ignore-output"] alt=["Learning curves on the stand-in. Training accuracy nears 1, and validation accuracy stays well below it."]
changes = ["crop", "flip"]  # take "flip" out if a mirror would change a label
options = {"size": mine.size(80, multiple=8), "batch_size": 16, "cache": True}
my_train = tfr.batches(mine.records, "train", augment=changes, shuffle=True, **options)
my_val = tfr.batches(mine.records, "val", **options)

my_epochs = max(20, 200 // len(my_train))  # few photos make short epochs, so they need more
my_model = small_classifier(len(mine.classes))
my_history = train_model(
    my_model,
    my_train,
    my_val,
    LOSS,
    my_epochs,
    metrics=["accuracy"],
    **course.watched(mine.records),
)

my_score = my_history.history["val_accuracy"][-1]
print(f"Validation accuracy: {my_score:.0%}, on {mine.name}, at a size of {options['size']}")
mine.save(my_model, score=my_score, metric="accuracy")
assert my_model.output_shape[-1] == len(mine.classes)

# %% [markdown]
"""
Our stand-in has so few photos that the network overfits, and its score says little. If the score
disappoints you, and you have fewer than some thousands of photos, give the same `MY_DATA` to
[lesson 12](12_transfer_learning.ipynb).

## Summary

- Make the class list once, sorted, and keep it beside the records. Ids start at 0.
- Split each class separately, and shuffle before you write. The reader's buffer only mixes
  neighbours.
- Store ids and the files' own bytes. Normalize, one-hot encode and augment when reading.
- Never give a label a default value. Unlabelled records carry their file names instead.

Further reading: TensorFlow's tutorials on
[image classification](https://www.tensorflow.org/tutorials/images/classification) and on
[data augmentation](https://www.tensorflow.org/tutorials/images/data_augmentation).
"""

# %% [markdown]
"""
## Exercises

Change each starter cell until its check prints "Correct". A solution is folded away below it.

**1.** The validation folder below has no roses. Each split makes its own class list, so a tulip gets
two different ids. Fix the code, so that both splits agree.
"""

# %% tags=["exercise"]
folders = {"train": ["daisy", "roses", "tulips"], "val": ["daisy", "tulips"]}
tulip_ids = {split: sorted(found).index("tulips") for split, found in folders.items()}

# The check, which you need not change.
course.check(tulip_ids == {"train": 2, "val": 2}, "Make one sorted list from all the splits.")

# %% tags=["solution"]
# @title Solution 1
shared = sorted({name for found in folders.values() for name in found})
tulip_ids = {split: shared.index("tulips") for split in folders}

# %% [markdown]
"""
**2.** One photographer often takes several photos of one flower. If those lie in both splits, a model that
has memorized the flower gets a higher score than it deserves. `author` gives each photo's photographer.
Finish `split_by_author`, so that about a fifth of the photos are held out for validation, and no
photographer is in both splits. `tfr.write` can do the same, with its argument `group=`.
"""

# %%
credits = (flowers / "LICENSE.txt").read_text("utf-8").splitlines()
author = {
    line.split()[0]: line.split("/photos/")[1].split("/")[0] for line in credits if "CC-BY" in line
}


# %% tags=["exercise"]
def split_by_author(photos):
    return photos[120:], photos[:120]


# The check, which you need not change.
kept, held_out = split_by_author(sorted(author))
in_both = {author[photo] for photo in kept} & {author[photo] for photo in held_out}
is_split = sorted([*kept, *held_out]) == sorted(author) and 60 < len(held_out) < 200
course.check(is_split and not in_both, "Hold out all the photos of every fifth photographer.")


# %% tags=["solution"]
# @title Solution 2
def split_by_author(photos):
    everyone = sorted({author[photo] for photo in photos})
    chosen = set(random.Random(0).sample(everyone, k=len(everyone) // 5))
    train = [photo for photo in photos if author[photo] not in chosen]
    val = [photo for photo in photos if author[photo] in chosen]
    return train, val


# %% [markdown]
"""
**3.** Write `parse_name`, which takes a serialized record and returns its file name, as bytes, and
its label.
"""


# %% tags=["exercise"]
def parse_name(record):
    return b"", -1


# The check, which you need not change.
name, label = parse_name(serialize_example(new_paths[0], label=3))
is_right = tf.constant(name) == "1.jpg" and label == 3
course.check(is_right, 'Add "image/filename" to a feature description.')


# %% tags=["solution"]
# @title Solution 3
def parse_name(record):
    feature_description = {
        "image/filename": tf.io.FixedLenFeature([], tf.string),
        "image/class/label": tf.io.FixedLenFeature([], tf.int64),
    }
    example = tf.io.parse_single_example(record, feature_description)
    return example["image/filename"], example["image/class/label"]
