# %% [markdown]
"""
# 00 · Start here

**How do I get from a folder of photos to a trained model?**

In the next five minutes you will do it once, with the course's package, `tfr_helpers`, doing the heavy
work. The other lessons take one step at a time, build it in plain TensorFlow, and show how it goes wrong.
You need Python and a little NumPy. You need not know TensorFlow, and you need no GPU. One cell, halfway
down, downloads a trained network of 47 MB. Everything before it runs offline.

Each lesson runs on its own, and you need not read all eighteen in order. Your path depends on what your
model is to give: a *class*, such as "rose", for a whole photo; a *mask*, with a class for each pixel; or a
*box* around each object.

| If you say | Read |
|:--|:--|
| "I have photos" | This lesson; then [12](12_transfer_learning.ipynb) for classes, [13](13_segmentation_project.ipynb) for masks, [14](14_detection_project.ipynb) for boxes, or [15](15_any_data_set.ipynb) for anything else |
| "I have a model" | [16](16_a_better_model.ipynb), to make it better; then [17](17_using_the_model.ipynb), to get it into a server or an app |
| "I have TF1 code" | [01](01_placeholders_and_feeding.ipynb) and [08](08_queue_readers.ipynb), which run TensorFlow 1's input code as it is; then [09](09_tf_data.ipynb), which moves it to `tf.data` |
| "I have record files" | [02](02_inside_a_tfrecord.ipynb), to see what they hold; [10](10_debugging_records.ipynb), to open and check them; then [09](09_tf_data.ipynb), to train on them |

Those lessons on TensorFlow 1, or TF1, cover only the input. For an old program's layers, Estimators and
checkpoints, see [this table](../docs/cheatsheet.md#the-rest-of-a-tensorflow-1-program).

Every lesson opens with the same two cells. The first, which is folded, installs the package if it is
missing. The second calls `course.start` before it imports TensorFlow. That silences TensorFlow's start-up
messages, and makes a folder for the lesson's throwaway files, here `scratch/00`. It is emptied whenever the
lesson starts in a new kernel. What you make from your own data is kept, in a folder `my_work`. These two
folders lie beside the notebook, where every relative path starts.
"""

# %% tags=["setup"]
NEEDS = {"huggingface_hub": "huggingface-hub", "safetensors": "safetensors"}

# %%
from tfr_helpers import course

course.start("00")

import runpy

import keras
import numpy as np
import tensorflow as tf

import tfr_helpers as tfr
from tfr_helpers.course import diagrams

# %% [markdown]
"""
## The idea

Training reads every image many times: once in each pass over the data, which is called an *epoch*. So it is
best to do the preparation only once, before training: find each image's label, check that the file is not
corrupt, and pack the two together.

One image, packed with its label, is a *record*. A *TFRecord file* holds many records, one after another. A
large data set is spread over several such files, and each of them is called a *shard*.
"""

# %% alt=["Diagram: many small files are written once into a few shards. Those are read in each epoch as batches, which train the model."]
diagrams.journey()

# %% [markdown]
"""
## From a folder to records

Our images are 600 photos of flowers from Flickr, by
[these photographers](../data_samples/licenses/flowers.txt). There is one folder for each class.
"""

# %%
flowers = tfr.sample_data("flowers", copy_to="scratch/00")
sorted(path.name for path in flowers.iterdir() if path.is_dir())

# %% [markdown]
"""
`tfr.write` takes each photo's label from its folder, reads the whole photo to check that it is not corrupt,
and writes the records. It divides them into two parts, called *splits*. The model learns from `train`. A
fifth of each class goes into the *validation* split, `val`. The model never trains on those photos, so they
show how well it does on new ones.
"""

# %%
tfr.write(flowers, "scratch/00/records", split={"train": 0.8, "val": 0.2})

# %% [markdown]
"""
## Look before you train

The code that brings images to a model is called the *input pipeline*. Most of its faults raise no error.
For example, each photo may get its neighbour's label, or its pixels may be scrambled. The model then just
learns badly. The cheapest test is to draw what comes back *out of the records*.
"""

# %% alt=["Eight photos of flowers from the records, each titled with its class."]
tfr.show("scratch/00/records", "train", n=8)

# %% [markdown]
"""
Each title fits its picture, and the classes are mixed, because `write` shuffled them.
"""

# %% [markdown]
"""
## From records to a model

A model takes several photos at a time, all of one size. Such a group is a *batch*. `tfr.batches` reads the
records, resizes the photos, scales their pixels to values from 0 to 1, and stacks them. It returns a
*dataset*: an object that gives batches when you loop over it.

For training, we ask it to shuffle the photos too, and to *augment* them. That flips and brightens each
photo at random, so that no epoch is quite like another.
"""

# %%
small = {"size": (64, 64), "cache": True}  # the cache saves decoding them in every epoch
train = tfr.batches("scratch/00/records", "train", augment=True, shuffle=True, seed=0, **small)
val = tfr.batches("scratch/00/records", "val", **small)

images, labels = next(iter(train))
images.shape, labels.shape

# %% [markdown]
"""
That is 32 images of 64 by 64 pixels with three colour channels, and 32 class *ids*: numbers from 0 to 4,
one for each kind of flower.

We build the model with Keras, TensorFlow's library for that. This kind of model, a *network*, is a chain of
*layers*. Each layer computes an array from the array before it, using numbers of its own, its *weights*.
The weights start at random, and training adjusts them.
"""

# %%
model = keras.Sequential(
    [
        keras.Input((64, 64, 3)),
        keras.layers.Rescaling(2, offset=-1),  # from 0..1 to -1..1
        keras.layers.Conv2D(16, 3, strides=2, activation="relu"),
        keras.layers.Conv2D(32, 3, strides=2, activation="relu"),
        keras.layers.Conv2D(32, 3, strides=2, activation="relu"),
        keras.layers.GlobalAveragePooling2D(),
        keras.layers.Dense(5, activation="softmax"),
    ]
)

for layer in model.layers:
    kind, shape = type(layer).__name__, layer.output.shape[1:]
    print(f"{kind:22} gives {shape!s:13} with {layer.count_params():5,} weights")

# %% [markdown]
"""
Follow one photo down this list. Each `Conv2D` is a *convolution*: it looks for small patterns all over its
input, and about halves the height and width. The first looks for 16 patterns, such as edges, and gives a
grid that shows where it found each. The next two convolutions look for 32 larger patterns, which are made
of the small ones. `GlobalAveragePooling2D` takes the average of each of the last 32 grids, which leaves 32
numbers. `Dense` turns them into five scores, and its *softmax* turns the scores into probabilities that add
up to 1. `model.summary()` prints a fuller table of this kind.

### What training lowers: the loss

To improve the weights, training needs one number that says how wrong the model is. That is the *loss*. Ours
is the *cross-entropy*. It looks at the probability that the model gave to the true class, and takes minus its
logarithm.
"""

# %%
for probability in (0.9, 0.2, 0.01):
    print(f"Probability of the true class: {probability:4}  Loss: {-np.log(probability):.2f}")

# %% [markdown]
"""
A confident right answer costs almost nothing, and a confident wrong one costs a lot. Guessing among five
classes gives each 0.2, and so a loss of 1.61.

After each batch, an *optimizer* changes every weight a little, in the direction that lowers the loss. That
is one *step* of training. `compile` chooses the optimizer, here Adam, and its *learning rate*, which is the
size of the steps. It also chooses the loss. Keras's name for ours is `"sparse_categorical_crossentropy"`,
in which "sparse" means that the labels are ids. The *accuracy*, the share of right answers, is measured
only for us to read.
"""

# %%
model.compile(keras.optimizers.Adam(0.005), "sparse_categorical_crossentropy", metrics=["accuracy"])

# %% [markdown]
"""
`fit` trains the model. After each epoch, it scores the model on `validation_data`. We pass `shuffle=False`
because `train` shuffles itself. Keras cannot shuffle a dataset, and would otherwise print a warning.

`course.watched()` only changes what you see meanwhile: the time left, and curves that grow. In your own
programs, leave it out.
"""

# %% tags=["nbval-ignore-output"] alt=["Learning curves of the small network. Accuracy rises to about 0.6 and the loss falls from 1.6, for training and validation alike."]
history = model.fit(train, validation_data=val, epochs=20, shuffle=False, **course.watched())

accuracy = history.history["val_accuracy"][-1]
print(f"Right on {accuracy:.0%} of the validation photos")
assert accuracy > 0.4, "With the lesson's settings, the network gets well above guessing."

# %% [markdown]
"""
These are *learning curves*. The loss starts near 1.6, which is guessing, and falls. The accuracy rises well
above the 20% of guessing. So the network has learnt something, but it is often wrong. Here are some of its
mistakes, with the true class in brackets.
"""

# %% alt=["Eight flowers that the network gets wrong, each titled with its answer and the true class."]
names = tfr.class_names("scratch/00/records")
guesses = model.predict(val, verbose=0).argmax(axis=1)
truth = np.concatenate([labels for _, labels in val])
files = [example["name"].numpy() for example in tfr.read("scratch/00/records", "val")]

wrong = np.flatnonzero(guesses != truth)[:8]
titles = [f"{names[guesses[n]]} (is {names[truth[n]]})" for n in wrong]
tfr.show("scratch/00/records", name=[files[n] for n in wrong], titles=titles, file_names=False)

# %% [markdown]
"""
## The same records, and a pretrained network

A new network cannot learn what petals and leaves look like from only a few hundred photos. So we borrow a
*pretrained* network, which has already learnt from a million other photos. We keep it as it is, and let it
turn each photo into 512 numbers, which say what patterns it has found. We train only a last layer on those
numbers. This is *transfer learning*, the subject of [lesson 12](12_transfer_learning.ipynb).
"""


# %%
def train_on_pretrained(records, size):
    # The pretrained network describes each photo, once.
    describe = keras.Sequential([course.resnet18(), keras.layers.GlobalAveragePooling2D()])

    def numbers_and_labels(split):
        batches = tfr.batches(records, split, size=size)
        numbers = [describe.predict_on_batch(x) for x, _ in course.progress(batches, "Describing")]
        return np.concatenate(numbers), np.concatenate([y for _, y in batches])

    train, val = numbers_and_labels("train"), numbers_and_labels("val")

    # A new last layer learns from those numbers.
    last = keras.Sequential([keras.layers.Dense(len(tfr.class_names(records)), "softmax")])
    optimizer = keras.optimizers.Adam(0.003)
    last.compile(optimizer, "sparse_categorical_crossentropy", metrics=["accuracy"])
    history = last.fit(*train, validation_data=val, batch_size=16, epochs=20, **course.watched())

    # Joined, the two go from a photo to its class.
    whole = keras.Sequential([keras.Input((*size, 3)), describe, last])
    return whole, history.history["val_accuracy"][-1]


# %% tags=["nbval-ignore-output"] alt=["Learning curves with the pretrained network. Training accuracy nears 1, while validation accuracy levels off near 0.85."]
better_model, better = train_on_pretrained("scratch/00/records", size=(128, 128))
print(f"Right on {better:.0%} of the validation photos, against {accuracy:.0%} before")
assert better > 0.72, "With the lesson's settings, the pretrained network does far better."

# %% [markdown]
"""
The model gets nearly every training photo right, and fewer of the validation photos. It has partly
memorized its training photos, which does not help with new ones. This is called *overfitting*. So judge a
model only by its validation curve.

We did not write the records again. The first model read them at 64 by 64 pixels, and the second at 128 by
128.

## The classic mistake: finding out in the middle of training

Suppose that the download of one photo broke off, so that its file is incomplete. You cannot see that from
its name. Keras's own function for loading a folder accepts the file at first.
"""

# %%
download = tfr.sample_data("flowers", copy_to="scratch/00/download")
whole = min(download.glob("daisy/*.jpg")).read_bytes()
(download / "daisy" / "cut.jpg").write_bytes(whole[:2000])

from_files = keras.utils.image_dataset_from_directory(download, image_size=(64, 64), verbose=False)
with course.expect_error(tf.errors.InvalidArgumentError):
    for _ in from_files:
        pass

# %% [markdown]
"""
The error comes only when that image is read. In a large data set, that can be after hours of training. And
the message does not say which file is at fault. `tfr.write` finds the bad file before training starts,
names it, and skips it.
"""

# %%
tfr.write(download, "scratch/00/checked")

# %% [markdown]
"""
## When records help, and when they do not

You do not always need them. If your images are intact, have one label each, and lie on a fast local disk,
`keras.utils.image_dataset_from_directory` is enough. Records help in these cases:

| Your situation | What records change |
|:--|:--|
| The files are on a network disk, Google Drive or in cloud storage | A few large reads replace one slow request for each image |
| The photographs are much larger than the model's input | They are shrunk once, not in every epoch |
| An example has several parts: a mask, boxes, a second image | The parts travel together, and cannot be paired wrongly later |
| Several machines train together | Each reads its own shards |
| An experiment must be repeatable | The splits and the labels are stored, so every run uses the same ones. Checksums show if a record file is corrupt |

The price is a second copy of the data, which you must write again when the images change.
"""

# %% [markdown]
"""
## Your own data

Sort your photos into one folder for each class; 30 of each are enough to start. Then set `MY_DATA` to the
folder that holds those, or to a zip of it. A relative path starts beside this notebook. Until you set
`MY_DATA`, the lesson uses 40 of our photos in place of yours. We call those the *stand-in*.

In Colab, upload the zip with the folder icon on the left, or give a path that starts with
`/content/drive/MyDrive`, and Drive is mounted for you. Colab can disconnect at any time, and then deletes
all files on its own disk. So when a lesson saves your model, it also downloads a copy to your computer. To
keep all your work on Drive instead, change the line with `course.start`, at the top of any lesson, like
this:

```python
course.start("00", my_work="/content/drive/MyDrive/my_work")
```

The later lessons then save their training there after each epoch. If Colab disconnects, run the lesson
again, and the training goes on from its last epoch.
"""

# %% tags=["own-data"]
MY_DATA = course.stand_in("flowers")  # or yours: MY_DATA = "my_photos"

# %% [markdown]
"""
The next cell writes your records, with the course's helper `course.own_data`, which calls `tfr.write`. If
your photos are in folders called `train` and `val`, those become the splits. Otherwise a fifth of the
photos go into `val`. `max_side=512` shrinks large photos once, which makes training faster.

We call the result `mine`. `mine.records` is the folder of records, and `mine.save` saves a model beside it.
`mine.size(224)` chooses an input size in your photos' proportions, with 224 pixels on the longer side.
"""

# %% alt=["Four of the stand-in's photos, titled daisy or sunflowers."]
mine = course.own_data(MY_DATA, "classification", lesson="00", max_side=512)
tfr.show(mine.records, n=4)

# %% tags=["nbval-ignore-output"] alt=["Learning curves on the stand-in. Accuracy rises and the loss falls."]
my_model, my_score = train_on_pretrained(mine.records, size=mine.size(224))
print(f"Right on {my_score:.0%} of the validation photos of {mine.name}")
mine.save(my_model, score=my_score, metric="accuracy")
assert my_model.output_shape[-1] == len(mine.classes)

# %% [markdown]
"""
### Take it with you

`mine.save` has written a *model folder*, which works without this course. For your own data it lies in
`my_work`, and for our stand-in in `scratch`. Its script `predict.py` prepares a photo as training did, and
gives its class. To try it, put the path of one of your photos into the next cell.
"""

# %% tags=["nbval-ignore-output"]
predict = runpy.run_path(mine.folder / "model/predict.py")["predict"]

my_answer = predict(tfr.sample_data("new_flowers") / "4.jpg")
print(my_answer)
assert my_answer[0]["class"] in mine.classes

# %% [markdown]
"""
The lines below are for a terminal; in a notebook's cell, start each with `!`. The first runs the model on a
whole folder of photos. In place of `my_work/.../model`, write the folder in which `mine.save` has put
`model.keras`.

The other two lines make a *project* of your own, and run it. That is a small program, made of the lessons'
code. You can change it, and it needs no notebook. It reads your files, trains a model, and saves it as
`mine.save` does.

```sh
python my_work/.../model/predict.py new_photos/ --out answers

tfr new classification my_project
python my_project/train.py my_photos
```

`tfr.write` and `tfr.show` have commands for a terminal too:

```sh
tfr convert pets/ records/ --split train=0.8,val=0.2
tfr show records/ -o look.png
```
"""

# %% [markdown]
"""
## The course

Most lessons run in a minute or two. To build the whole pipeline yourself, read 02 and 03, and then one of
04 to 07. The [glossary](../docs/glossary.md) defines the terms, and the
[cheat sheet](../docs/cheatsheet.md) has the plain TensorFlow code on one page.

The other lessons have *recipes*: functions that you can copy into your own program. They are marked "ready
to copy". They use TensorFlow and common libraries such as NumPy and Pillow, and never `tfr_helpers`. Each
is tested on its own.

<!-- course map -->
"""

# %% [markdown]
"""
## Summary

- A record is one example, packed. A shard is a file of records.
- `tfr.write` checks and packs images once, and `tfr.batches` feeds them to Keras in every epoch.
- Draw what comes out of the records before you train on it. Most faults raise no error.
- With few photos, start from a pretrained network.

Further reading: TensorFlow's tutorials on
[loading images](https://www.tensorflow.org/tutorials/load_data/images) and on
[TFRecord files](https://www.tensorflow.org/tutorials/load_data/tfrecord).
"""

# %% [markdown]
"""
## Exercises

Each exercise has a starter cell that ends in a check. Change what stands above the check, until the cell
prints "Correct". If your code raises an error, you get that in one line, with a hint. Below each is a folded
solution, which is only text and never runs; click on it to open it.

**1.** An epoch should show the model every training photo once. This cell counts the photos of each class
in only the first batch. Count them in a whole epoch.
"""

# %% tags=["exercise"]
_, labels = next(iter(train))
counts = np.bincount(labels, minlength=5)

# The check, which you need not change.
is_right = [counts[label] for label in range(5)] == [96] * 5
course.check(is_right, "Loop over train, and add up the counts of all its batches.")

# %% tags=["solution"]
# @title Solution 1
counts = np.zeros(5, int)
for _, labels in train:
    counts += np.bincount(labels, minlength=5)

# %% [markdown]
"""
**2.** To ask `better_model` about a new photo, you must prepare it as `batches` did. Finish `as_batch`, so
that it gives a batch of one photo, of 128 by 128 pixels, with values in 0..1. Then try
`better_model(batch)` in a new cell.
"""


# %% tags=["exercise"]
def as_batch(path):
    return tf.io.decode_jpeg(tf.io.read_file(str(path)), channels=3)


# The check, which you need not change.
batch = as_batch(tfr.sample_data("new_flowers") / "4.jpg")
is_right = np.shape(batch) == (1, 128, 128, 3) and 0.5 < np.max(batch) < 1.01
course.check(is_right, "Use tf.image.resize, divide by 255, and add an axis with [None].")


# %% tags=["solution"]
# @title Solution 2
def as_batch(path):
    image = tf.io.decode_jpeg(tf.io.read_file(str(path)), channels=3)
    image = tf.image.resize(image, (128, 128), "area") / 255
    return image[None]


# %% [markdown]
"""
**3.** Which flowers does the small network get wrong? Write `mistakes`, which counts for each class name
how many of its photos were given another class. Then run `mistakes(guesses, truth, names)` in a new cell.
"""


# %% tags=["exercise"]
def mistakes(guesses, truth, names):
    return dict.fromkeys(names, 0)


# The check, which you need not change.
found = mistakes(np.array([0, 1, 1, 1, 0]), np.array([0, 0, 0, 1, 2]), ["ant", "bee", "fly"])
is_right = [found.get(name, 0) for name in ("ant", "bee", "fly")] == [2, 0, 1]
course.check(is_right, "Go through both arrays together, and count by the true class.")


# %% tags=["solution"]
# @title Solution 3
def mistakes(guesses, truth, names):
    counts = dict.fromkeys(names, 0)
    for guess, label in zip(guesses, truth, strict=True):
        if guess != label:
            counts[names[label]] += 1
    return counts
