# %% [markdown]
"""
# 00 · Start here

**How do I get from a folder of photos to a trained model?**

In the next five minutes you will do it once, with the course's package, `tfr_helpers`, doing the
heavy work. The other lessons open each step, build it in plain TensorFlow, and show how it goes
wrong. You need Python and a little NumPy. No TensorFlow is assumed, and no GPU. One cell,
halfway down, downloads a pretrained network of 47 MB; all before it runs offline.

Each lesson runs on its own, and you need not read all eighteen in order. There are four short paths:

| If you say | Read |
|:--|:--|
| "I have photos" | This lesson; then [12](12_transfer_learning.ipynb) for classes, [13](13_segmentation_project.ipynb) for masks, [14](14_detection_project.ipynb) for boxes, or [15](15_any_data_set.ipynb) for anything else |
| "I have a model" | [16](16_a_better_model.ipynb), to make it better; then [17](17_using_the_model.ipynb), to get it into a server or an app |
| "I have TF1 code" | [01](01_placeholders_and_feeding.ipynb) and [08](08_queue_readers.ipynb), which run TensorFlow 1 code as it is; then [09](09_tf_data.ipynb), which moves it to `tf.data` |
| "I have record files" | [02](02_inside_a_tfrecord.ipynb), to see what they hold; [10](10_debugging_records.ipynb), to open and check them; then [09](09_tf_data.ipynb), to train on them |

Every lesson opens with the same two cells. The first, which is folded, installs the package if it
is missing. The second calls `course.start` before it imports TensorFlow. That silences
TensorFlow's start-up messages, and makes a folder for the lesson's throwaway files, here `scratch/00`.
It is emptied whenever the lesson starts in a new kernel. What you make from your own data is kept, in a
folder `my_work`. Both lie beside the notebook, where every relative path starts.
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

Training reads every image many times: once in each pass over the data, which is called an *epoch*.
It pays to do the fiddly work once, beforehand: find each image's label, check that the file is
not corrupt, and pack the two together.

One packed example is a *record*. A *TFRecord file* is records laid end to end, and when a data set
is spread over several such files, each is a *shard*.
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
One call finds the labels, decodes every image to be sure that it can, and writes the records. We
hold a fifth of each class back as a *validation* split, `val`. The model never trains on it, so it
can tell us how the model does on images that are new to it.
"""

# %%
tfr.write(flowers, "scratch/00/records", split={"train": 0.8, "val": 0.2})

# %% [markdown]
"""
## Look before you train

Most faults in an input pipeline raise no error. The labels are off by one, or the pixels are
scrambled, and the model merely learns badly. The cheapest test is to draw what comes back *out of
the records*.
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

A model takes its examples a *batch* at a time, and all in one size. `batches` decodes the records,
resizes the photos, scales their pixels to 0..1, and stacks them. For training it also shuffles them,
and *augments* them: each is flipped and brightened at random, so that no epoch is quite like another.
"""

# %%
small = {"size": (64, 64), "cache": True}  # the cache saves decoding them in every epoch
train = tfr.batches("scratch/00/records", "train", augment=True, shuffle=True, seed=0, **small)
val = tfr.batches("scratch/00/records", "val", **small)

images, labels = next(iter(train))
images.shape, labels.shape

# %% [markdown]
"""
That is 32 images of 64 by 64 pixels with three colour channels, and 32 class ids.

We build the model with Keras, TensorFlow's library for that. A model is a stack of *layers*. Each
`Conv2D`, a *convolution*, looks for small patterns and halves the image's sides. `Dense` turns what they
found into five probabilities, one for each class. `compile` says which error to lower, and how: Adam is the
method, and 0.005 its *learning rate*, the size of its steps.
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
model.compile(keras.optimizers.Adam(0.005), "sparse_categorical_crossentropy", metrics=["accuracy"])

# %% [markdown]
"""
Guessing would be right one time in five. `fit` trains, and after each epoch it scores whatever it is
given as `validation_data`. We pass `shuffle=False` because the dataset shuffles itself; Keras cannot do
it for a dataset, and warns if it is asked to. `course.watched()` gives options that replace Keras's
progress bar with the time left, and with curves that grow as it trains. In your own programs, leave it out.
"""

# %% tags=["nbval-ignore-output"] alt=["Learning curves of the small network. Accuracy rises to about 0.6 and the loss falls from 1.6, for training and validation alike."]
history = model.fit(train, validation_data=val, epochs=20, shuffle=False, **course.watched())

accuracy = history.history["val_accuracy"][-1]
print(f"Right on {accuracy:.0%} of the validation photos")
assert accuracy > 0.4, "With the lesson's settings, the network gets well above guessing."

# %% [markdown]
"""
These are *learning curves*. The *loss* is the error that training lowers. The network has learnt
something, but it is often wrong. Here are some of its mistakes, with the true class in brackets.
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

A few hundred photos are too few to learn from nothing what petals and leaves look like. So borrow a
network that has learnt from a million other photos. We keep it as it is, let it describe each photo
by 512 numbers, and train only a last layer on those. This is *transfer learning*, the subject of
[lesson 12](12_transfer_learning.ipynb).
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
It gets nearly every training photo right, and fewer new ones. Only the validation curve tells how good a
model is.

The records did not change. They hold the photos, and each reader chooses its own size.

## The classic mistake: finding out in the middle of training

Suppose that one download was cut short. Nothing about the file's name gives it away, and Keras's
own folder loader accepts it.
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
The error comes whenever that image's turn comes, which in a large data set can be hours in, and it
does not say which file is at fault. `write` meets the same file before training starts, names it,
and goes on.
"""

# %%
tfr.write(download, "scratch/00/checked")

# %% [markdown]
"""
## When records pay, and when they do not

You do not always need them. If your images are intact, have one label each, and lie on a fast local
disk, `keras.utils.image_dataset_from_directory` is enough. Records pay in these cases:

| Your situation | What records change |
|:--|:--|
| The files are on a network disk, Google Drive or a bucket | A few large reads replace one slow request for each image |
| The photographs are much larger than the model's input | They are shrunk once, not in every epoch |
| An example has several parts: a mask, boxes, a second image | The parts travel together, and cannot be paired wrongly later |
| Several machines train together | Each reads its own shards |
| An experiment must be repeatable | The split and the labels are frozen in files that have checksums |

The price is a second copy of the data, which you must write again when the images change.
"""

# %% [markdown]
"""
## Your own data

Sort your photos into one folder for each class; 30 of each are enough to start. Then set `MY_DATA`
to the folder that holds those, or to a zip of it. A relative path starts beside this notebook. Until you
do, 40 of our photos stand in for yours.

In Colab, upload the zip with the folder icon on the left, or give a path that starts with
`/content/drive/MyDrive`, and Drive is mounted for you. Colab can disconnect at any time, and then wipes
its own disk. So a finished model is also downloaded to your computer. To keep all your work on Drive instead,
change the line with `course.start`, at the top of any lesson, like this:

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
`own_data` calls `tfr.write`. It keeps your `train` and `val` folders if you have them, and otherwise
holds back a fifth. `max_side` shrinks large photos once, so that training need not.
`mine.size(224)` is a size in your photos' proportions, whose longer side is 224.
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

`mine.save` has left a folder that needs nothing of this course. Its `predict.py` prepares a photo as
training did, and gives its class. Put the path of a photo of yours here.
"""

# %% tags=["nbval-ignore-output"]
predict = runpy.run_path(mine.folder / "model/predict.py")["predict"]

my_answer = predict(tfr.sample_data("new_flowers") / "4.jpg")
print(my_answer)
assert my_answer[0]["class"] in mine.classes

# %% [markdown]
"""
In a terminal, the first line below answers for a whole folder; take the model's path from what `mine.save`
printed. The other two make a project of your own: the course's recipes, joined into one program that goes
from your files to such a folder. In a notebook's cell, start each line with `!`.

```sh
python my_work/.../model/predict.py new_photos/ --out answers

tfr new classification my_project
python my_project/train.py my_photos
```

Writing and looking also run in a terminal:

```sh
tfr convert pets/ records/ --split train=0.8,val=0.2
tfr show records/ -o look.png
```
"""

# %% [markdown]
"""
## The course

Each lesson runs in a minute or two. To build the whole pipeline yourself, read 02 and 03, and then one of
04 to 07. The [glossary](../docs/glossary.md) defines the terms, and the
[cheat sheet](../docs/cheatsheet.md) has the plain TensorFlow code on one page.

A *recipe* is a cell that needs only TensorFlow and its usual companions, not `tfr_helpers`. It is
marked "ready to copy", and is tested on its own.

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
