# %% [markdown]
"""
# 15 · Any data set

**My data looks like none of the examples. How do I get it into records?**

Competitions give you a table, colleagues give you arrays, and cameras give you video. The first half of
this lesson works with a table. It covers several labels for one image, a number as the label,
cross-validation, a rare class, photos that arrive later, and masks that are written as text. The second
half shows that any other layout is a few lines of your own. It downloads nothing.
"""

# %% tags=["setup"]
NEEDS = {"pandas": "pandas", "pyarrow": "pyarrow"}

# %%
from tfr_helpers import course

course.start("15")

import json
from pathlib import Path

import keras
import numpy as np
import pandas as pd
from PIL import Image

import tfr_helpers as tfr

# %% [markdown]
"""
## A competition's table

These are the street views of [lesson 13](13_segmentation_project.ipynb), laid out as Kaggle would: a folder
of images, and a table with a row for each. We computed the columns from that data set's annotations. Each
image is a crop, and the column `photo` says from which photograph. Crops of one photograph belong together,
as the scans of one patient do in a medical data set. `tags` lists what the image shows, `windows` counts
its windows, and `use` says whether the building has a shop.
"""

# %%
course.laid_out("competition")
table = pd.read_csv("scratch/15/competition/train.csv", keep_default_na=False)
print(table.head().to_string(index=False))

# %% [markdown]
"""
Three of its columns could be the label, and each makes another task.

| Column | Task | `label_mode` | The model ends in | Loss |
|:--|:--|:--|:--|:--|
| `use`: one class | Classification | `"class"` | A softmax | Sparse categorical cross-entropy |
| `tags`: several classes, or none | Multi-label classification | `"tags"` | A sigmoid for each tag | Binary cross-entropy |
| `windows`: a quantity | Regression | `"number"` | One plain output | Mean squared error |

A *softmax* gives probabilities that add up to 1, so the classes compete, and only one can win. A *sigmoid*
gives each tag a probability of its own, so several can be high. *Binary cross-entropy* scores each tag as a
separate question, with the answer yes or no. The *mean squared error* is the average of (prediction −
truth)².

## The classic mistake: tags as one class

A cell such as `car street` is two tags. Read as a class, each combination becomes a class of its own, and
the model never learns that a car is a car in all of them. We make that mistake with `from_list`. It reads a
table, and finds each row's image by its name, here in the column `id`. By default it takes each label as
one class.
"""

# %%
wrong = tfr.from_list("scratch/15/competition/train.csv", label_column="tags")
print(len(wrong.classes), "classes:", wrong.classes[:4], "...")
print(wrong.problems[-1].message)

# %% [markdown]
"""
No program can be sure here, since `sea lion` is one class. So `from_list` leaves a note, and the note
is in the report of `write` too. **Read the report**: it names whatever was skipped, left out or in doubt.

## Tags, patients and folds

With little data, one validation split gives a noisy score. *K-fold cross-validation* divides the data into
k parts, called *folds*, and trains k times. Each time, it validates on a different fold, and trains on all
the others. A list as `split=` makes the folds. `extras=["photo"]` stores that column in each record.
`group="photo"` puts all rows with the same photo into the same fold. So no photo, or patient, is used for
both training and validation.
"""

# %%
tagged = tfr.from_list(
    "scratch/15/competition/train.csv", label_column="tags", label_mode="tags", extras=["photo"]
)
FOLDS = ["fold1", "fold2", "fold3", "fold4"]
tfr.write(tagged, "scratch/15/tags", split=FOLDS, group="photo", max_side=128)

# %% alt=["Eight street views, each titled with its tags, such as car, street and vegetation."]
tfr.show("scratch/15/tags", n=8)

# %% [markdown]
"""
In a batch, the tags are a *multi-hot* vector: a 1 for each tag that the image has. To train on three
folds, pass their names as a list.
"""

# %%
SIZE = (48, 48)
train = tfr.batches("scratch/15/tags", FOLDS[1:], size=SIZE, shuffle=True, seed=0, cache=True)
val = tfr.batches("scratch/15/tags", FOLDS[0], size=SIZE, cache=True)

images, labels = next(iter(val))
print(tfr.class_names("scratch/15/tags"), labels[:3].numpy(), sep="\n")

# %% [markdown]
"""
One small network will do for all three tasks, since only its *head*, the last layer, differs. For a model
of real use, put that head on the pretrained network of [lesson 12](12_transfer_learning.ipynb). Our network
has *dropout* before its head. That sets a random half of the values to zero at each training step, which
makes it harder to memorize the images.
"""

# %% tags=["recipe"]
from tfr_helpers.recipes.classification import compiled


# %%
def small_network():
    convolutions = [keras.layers.Conv2D(n, 3, 2, activation="relu") for n in (16, 32, 32)]
    start = [keras.Input((*SIZE, 3)), keras.layers.Rescaling(4, -2)]
    return [*start, *convolutions, keras.layers.Flatten(), keras.layers.Dropout(0.5)]


# %% tags=["nbval-ignore-output"] alt=["Learning curves that move apart. The training AUC rises to about 0.9, and the validation AUC stays near 0.6."]
model = compiled(small_network(), "multi-label", outputs=4)
history = model.fit(train, validation_data=val, epochs=12, shuffle=False, **course.watched())
assert max(history.history["val_auc"]) > 0.55, "With the lesson's settings, the AUC passes 0.55."

# %% [markdown]
"""
The *AUC* is the chance that an image with a car gets a higher probability for `car` than an image without
one, and likewise for the other tags: 0.5 is guessing, and 1 is perfect. Accuracy would mislead here: for a
rare tag, always answering "no" is nearly always right.

The training curve and the validation curve soon move apart. With 240 images and no pretraining, the network
memorizes them. That is *overfitting*.

To use such a model, name each tag whose probability reaches a threshold. An image may get none.
"""

# %% tags=["recipe"]
from tfr_helpers.recipes.serving import named_tags

# %% tags=["nbval-ignore-output"]
chances = model.predict_on_batch(images)[0]
found = named_tags(chances, tfr.class_names("scratch/15/tags"))
print(found)
assert len(found) == np.sum(chances >= 0.5)

# %% [markdown]
"""
## A number

Integers look like class ids. If they are quantities, pass `label_mode="number"`. They reach the model as
floats.
"""

# %%
counted = tfr.from_list(
    "scratch/15/competition/train.csv", label_column="windows", label_mode="number"
)
tfr.write(counted, "scratch/15/windows", max_side=128)

images, windows = next(iter(tfr.batches("scratch/15/windows", size=SIZE, batch_size=4)))
print(windows)

# %% [markdown]
"""
To train on them, use `compiled(small_network(), "regression", outputs=1)`. Its score is *R²*, which
compares the model with always answering the mean. That simple answer gets 0, and a perfect model gets 1.
The formula is 1 − (the model's squared error) / (the squared error of always answering the mean).

## A rare class

Few of the images show a shop. `inspect` counts each class in each split.
"""

# %%
uses = tfr.from_list("scratch/15/competition/train.csv", label_column="use", extras=["photo"])
tfr.write(uses, "scratch/15/uses", split={"train": 0.75, "val": 0.25}, group="photo", max_side=128)

counts = tfr.inspect("scratch/15/uses").classes_by_split
counts

# %% [markdown]
"""
A model can be right most of the time by always saying "other". *Class weights* make that answer costly:
if a class is five times as rare, each mistake on it counts five times as much. We train once without them
and once with, and measure the *recall* of shops: the share of the true shops that the model finds.
"""

# %%
in_train = list(counts["train"].values())
weights = {label: sum(in_train) / (len(in_train) * count) for label, count in enumerate(in_train)}
print({label: round(weight, 2) for label, weight in weights.items()})

# %% tags=["nbval-ignore-output"] alt=["Learning curves without class weights.", "Learning curves with class weights.", "Bar charts: with weights, accuracy falls a little, and the recall of shops rises from none to most."]
train = tfr.batches("scratch/15/uses", "train", size=SIZE, shuffle=True, seed=0, cache=True)
val = tfr.batches("scratch/15/uses", "val", size=SIZE, cache=True)
truth = np.concatenate([labels for _, labels in val])

accuracy, recall = {}, {}
for name, class_weight in {"without weights": None, "with weights": weights}.items():
    model = compiled(small_network(), "classification", outputs=2)
    options = {"validation_data": val, "class_weight": class_weight, "shuffle": False}
    print(f"Training {name}")
    model.fit(train, epochs=4, **options, **course.watched())
    predicted = np.concatenate([model(images) for images, _ in val]).argmax(axis=1)
    accuracy[name], recall[name] = np.mean(predicted == truth), np.mean(predicted[truth == 1] == 1)

course.bars({"accuracy": accuracy, "recall of shops": recall})
assert recall["with weights"] > recall["without weights"], "Weights should find more of the shops."

# %% [markdown]
"""
The weights add no knowledge. The model finds more shops, at the price of false alarms. So judge such a
model by what each kind of mistake costs you, and never by its accuracy alone.

## Adding photos

Suppose that only 280 of the images had been labelled at first. When the other 40 arrive, we could overwrite
the data set. But that chooses new splits, so some images move from `train` to `val`. If you then go on
training your earlier model, it is validated on images that it has trained on. `update=True` leaves every
image where it is.
"""

# %%
SHARES = {"train": 0.75, "val": 0.25}
for folder in ("scratch/15/updated", "scratch/15/overwritten"):
    tfr.write(uses[:280], folder, split=SHARES, group="photo", overwrite=True)

overwritten = tfr.write(uses, "scratch/15/overwritten", split=SHARES, group="photo", overwrite=True)
updated = tfr.write(uses, "scratch/15/updated", split=SHARES, group="photo", update=True)
print(f"overwrite=True: {overwritten.moved} images changed their split")
print(f"update=True:    {updated.moved} changed their split, and {updated.added} were added")

# %% [markdown]
"""
## Masks in a table

Segmentation competitions put each mask into a table as *run lengths*: pairs of numbers, which say where
a run of object pixels starts and how long it is. The package has no reader for those, and says so.
"""

# %%
cars = pd.read_csv("scratch/15/competition/cars.csv", keep_default_na=False)
print(cars[cars.EncodedPixels != ""].head(3))

with course.expect_error(tfr.DataError):
    tfr.write("scratch/15/competition/cars.csv", "scratch/15/cars")

# %% tags=["recipe"]
from tfr_helpers.recipes.segmentation import decode_runs


# %% [markdown]
"""
Most competitions count the pixels down the columns, and some along the rows. The wrong order raises no
error, so always draw a mask on its photo.
"""

# %% alt=["A street with a mask in red. With order F it covers the cars. With order C it is mirrored along the diagonal, and misses them."]
row = cars.loc[cars.EncodedPixels.str.len().idxmax()]
photo = np.asarray(Image.open(f"scratch/15/competition/images/{row.id}.jpg"))
masks = [decode_runs(row.EncodedPixels, (256, 256), order)[..., None] for order in "FC"]
tfr.show(
    (np.stack([photo, photo]), np.stack(masks)),
    titles=['order="F", down the columns', 'order="C", along the rows'],
    classes=["background", "car"],
)

# %% [markdown]
"""
## Any layout is a few lines of `Sample`

Every reader of the package ends in the same plain thing, a `Sample`: an image, and what is known about it.
So you never need a reader. Write a generator that yields samples, and give it to `write`, which does the
checking, splitting, shuffling and sharding as usual.

| In a `Sample` | Takes |
|:--|:--|
| `image` | A path, the bytes of an image file, or an array |
| `name` | What reports and predictions call it. For a path, the default is its file name |
| `label` | A class name or id, a list of tags, or numbers |
| `mask` | Class ids, as an array or a file |
| `boxes` | `tfr.Boxes(corners, labels)`, with `x1, y1, x2, y2` in pixels |
| `extra` | A dict of any other numbers, text or arrays, such as keypoints |

Here are the masks of `cars.csv`, as samples. The next cell's report mentions the value 255, which in a mask
can mean "ignore this pixel". Our masks have only 0 and 1, so that does not matter here.
"""


# %%
def car_samples():
    for row in cars.itertuples():
        mask = decode_runs(row.EncodedPixels, (256, 256))
        yield tfr.Sample(f"scratch/15/competition/images/{row.id}.jpg", mask=mask)


tfr.write(car_samples(), "scratch/15/cars", classes=["background", "car"])

# %% [markdown]
"""
### A DataFrame or a Parquet file

The loop over `cars.itertuples()` above is the pattern for any DataFrame.

Hugging Face keeps image data sets as Parquet files, in which a cell holds the bytes of an image file. We
make a small one in that form. Reading it in batches keeps a large file out of memory.
"""

# %%
files = sorted(tfr.sample_data("flowers").glob("*/*.jpg"))[::20]
frame = pd.DataFrame(
    {
        "image": [{"bytes": file.read_bytes(), "path": file.name} for file in files],
        "label": [file.parent.name for file in files],
    }
)
frame.to_parquet("scratch/15/flowers.parquet")

# %%
from pyarrow import parquet


def parquet_samples(path):
    for batch in parquet.ParquetFile(path).iter_batches(batch_size=64):
        for row in batch.to_pylist():
            yield tfr.Sample(row["image"]["bytes"], row["image"]["path"], label=row["label"])


tfr.write(parquet_samples("scratch/15/flowers.parquet"), "scratch/15/from_parquet")

# %% [markdown]
"""
### Arrays

MNIST, CIFAR and many scientific data sets are one array of images and one of labels. An image is
`[height, width]` if it is grey, and otherwise `[height, width, channels]` in RGB order. So transpose
PyTorch's `[channels, height, width]` first.
"""

# %%
files = sorted(tfr.sample_data("clothes").glob("*/*.png"))[::50]
x = np.stack([np.asarray(Image.open(file)) for file in files])
_, y = np.unique([file.parent.name for file in files], return_inverse=True)
print(x.shape, x.dtype, y.shape)

samples = (tfr.Sample(image, label=label) for image, label in zip(x, y, strict=True))
tfr.write(samples, "scratch/15/from_arrays", storage="raw").written

# %% [markdown]
"""
### LabelMe's JSON

LabelMe saves a JSON file beside each image. Given that folder, the package finds the images, and names
the files that it could not use.
"""

# %%
labelme = course.laid_out("labelme")
print(tfr.from_folders(labelme).problems[0].message)
print(json.loads((labelme / "001.json").read_bytes())["shapes"][0])

# %% [markdown]
"""
A rectangle is two corners in any order, and a polygon is many. For either kind, the smallest and the
largest coordinates give its bounding box. Let your generator raise an error at any other shape. If it
skipped the shape, the model would learn that the object is background. We also give `tfr.Boxes` the image
size that the JSON states, as `frame=`. `write` checks it against the real image.
"""


# %% alt=["Two boards from LabelMe's files, with a named box around each piece."]
def labelme_samples(folder):
    for file in sorted(Path(folder).glob("*.json")):
        document, corners = json.loads(file.read_bytes()), []
        for shape in document["shapes"]:
            if shape["shape_type"] not in ("rectangle", "polygon"):
                raise ValueError(f"{file} has a {shape['shape_type']}")
            corners.append([*np.min(shape["points"], axis=0), *np.max(shape["points"], axis=0)])
        labels = [shape["label"] for shape in document["shapes"]]
        boxes = tfr.Boxes(corners, labels, frame=(document["imageHeight"], document["imageWidth"]))
        yield tfr.Sample(file.parent / document["imagePath"], boxes=boxes)


tfr.write(labelme_samples(labelme), "scratch/15/from_labelme")
tfr.show("scratch/15/from_labelme", n=2)

# %% [markdown]
"""
### Video frames

Neighbouring frames are nearly the same picture. So keep only some of them, and keep each video in one
split. We read the videos with the library OpenCV, or `cv2`. It gives the colours as blue, green, red, which
`[..., ::-1]` turns into RGB. We made our eight short videos from photos, by cutting a slightly different
part out for each frame. At the end, `tfr.show` gets `name="*"`, which matches every name, and puts each
record's name into its title.
"""

# %% alt=["Six validation frames, each titled with its class, video and number. They come from only two videos."]
import cv2


def frame_samples(folder, every=10):
    for file in sorted(Path(folder).glob("*.avi")):
        video, number = cv2.VideoCapture(str(file)), 0
        if not video.isOpened():
            raise ValueError(f"{file} cannot be opened")
        while (frame := video.read()[1]) is not None:
            if number % every == 0:
                name, label = f"{file.stem}/{number}", file.stem.split("_")[0]
                yield tfr.Sample(frame[..., ::-1], name, label, extra={"video": file.stem})
            number += 1


frames = frame_samples(course.laid_out("videos"))
tfr.write(frames, "scratch/15/from_videos", split=SHARES, group="video")
tfr.show("scratch/15/from_videos", "val", name="*", columns=6)

# %% [markdown]
"""
## Your own data

Set `MY_DATA` to a table of images and classes, or to class folders. For anything else with a label, set it
to what a reader returns, as in `tfr.from_list("train.csv", label_mode="tags")`, or to a generator of
samples, as in `parquet_samples("mine.parquet")` or `frame_samples("my_videos")`.
[Lesson 00](00_start_here.ipynb#Your-own-data) says what to do in Colab. Until you set it, the lesson uses a
*stand-in*: a few of the course's sample photos.

This section trains on classes, tags or numbers, and not on boxes or masks. For boxes, copy a generator such
as `labelme_samples` into [lesson 14](14_detection_project.ipynb), and make it that lesson's `MY_DATA`.
Masks go to [lesson 13](13_segmentation_project.ipynb).

The cell that writes your records passes `group=`. If your samples have `video`, `patient` or `photo` in
their `extra`, those with the same value stay in one split. To put a table's column there, give `from_list`
its name, as in `extras=["patient"]`.
"""

# %% tags=["own-data"]
MY_DATA = course.stand_in("flowers")  # or yours: MY_DATA = "my_photos/labels.csv"

# %% alt=["Four of the stand-in's photos, titled daisy or sunflowers."]
families = ("video", "patient", "photo")
mine = course.own_data(MY_DATA, task=None, lesson="15", group=families, max_side=256)
tfr.show(mine.records, n=4)

# %% tags=["nbval-ignore-output"] alt=["Learning curves on the stand-in. Accuracy rises and the loss falls."]
my_train = tfr.batches(mine.records, "train", size=SIZE, batch_size=8, shuffle=True, cache=True)
my_val = tfr.batches(mine.records, "val", size=SIZE, cache=True)
my_outputs = len(mine.classes) or np.size(next(iter(my_val))[1][0])

my_model = compiled(small_network(), mine.task, my_outputs)
options = course.watched(mine.records)
my_model.fit(my_train, validation_data=my_val, epochs=15, shuffle=False, **options)

my_scores = my_model.evaluate(my_val, verbose=0, return_dict=True)
((my_metric, my_score),) = [(name, value) for name, value in my_scores.items() if name != "loss"]
print(f"{my_metric}: {my_score:.2f}, on {mine.name}")
mine.save(my_model, score=my_score, metric=my_metric)
assert my_model.output_shape[-1] == my_outputs

# %% [markdown]
"""
For numbers the score is R². Below 0, the model does worse than always answering the mean.

## Summary

- Say what the label is: a class, tags or a number. That decides the last layer and the loss.
- Keep a patient, a photo or a video in one split or fold, with `group=`.
- Give a rare class more weight, and judge the model by its recall too.
- Add photos with `update=True`, so that no training image moves into the validation split.
- Any other layout is a generator of `Sample`s. Let it raise an error at what it does not understand, and
  draw the result.

Further reading: [cross-validation with groups](https://scikit-learn.org/stable/modules/cross_validation.html#group-k-fold),
and TensorFlow's tutorial on [imbalanced data](https://www.tensorflow.org/tutorials/structured_data/imbalanced_data).
"""

# %% [markdown]
"""
## Exercises

Change each starter cell until its check prints "Correct". A solution is folded away below it.

**1.** Write `turns`, which gives the names to train on and the name to validate on for each turn of a
cross-validation.
"""


# %% tags=["exercise"]
def turns(folds):
    return [(folds, fold) for fold in folds]


# The check, which you need not change.
found = [(sorted(train), val) for train, val in turns(["a", "b", "c"])]
is_right = sorted(found) == [(["a", "b"], "c"), (["a", "c"], "b"), (["b", "c"], "a")]
course.check(is_right, "Leave the validation fold out of training.")


# %% tags=["solution"]
# @title Solution 1
def turns(folds):
    return [([other for other in folds if other != fold], fold) for fold in folds]


# %% [markdown]
"""
**2.** A competition wants its answers as run lengths too. Write `encode_runs`, the inverse of
`decode_runs`. `np.diff` finds where the values change.
"""


# %% tags=["exercise"]
def encode_runs(mask):
    return ""


# The check, which you need not change.
text = encode_runs(np.array([[1, 0, 1], [1, 0, 1], [0, 1, 1]]))
is_right = text.split() == ["1", "2", "6", "4"]
course.check(is_right, "Count down the columns, from 1. A run may reach the last pixel.")


# %% tags=["solution"]
# @title Solution 2
def encode_runs(mask):
    padded = np.concatenate([[0], mask.ravel(order="F"), [0]])
    edges = np.flatnonzero(np.diff(padded)) + 1
    return " ".join(f"{start} {stop - start}" for start, stop in edges.reshape(-1, 2))


# %% [markdown]
"""
**3.** Some older detection data sets have one line for each image, with each box as
`x1,y1,x2,y2,class`. The file's classes count from 0. In a `Sample`, 0 is the background, so a box's
class counts from 1. Turn such a line into a `Sample`.
"""


# %% tags=["exercise"]
def sample_of(line):
    return tfr.Sample(line.split()[0], boxes=tfr.Boxes([], []))


# The check, which you need not change.
boxes = sample_of("a.jpg 4,6,20,18,0 2,3,9,11,1").boxes
course.check(
    boxes.corners.tolist() == [[4, 6, 20, 18], [2, 3, 9, 11]] and list(boxes.labels) == [1, 2],
    "Split at the spaces and then at the commas, and add 1 to each class.",
)


# %% tags=["solution"]
# @title Solution 3
def sample_of(line):
    path, *objects = line.split()
    rows = [[int(number) for number in text.split(",")] for text in objects]
    boxes = tfr.Boxes([row[:4] for row in rows], [row[4] + 1 for row in rows])
    return tfr.Sample(path, boxes=boxes)
