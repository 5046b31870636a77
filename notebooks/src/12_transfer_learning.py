# %% [markdown]
"""
# 12 · Transfer learning

**How do I get a good classifier from a few hundred photos?**

A network that starts with random weights needs tens of thousands of photos. So start from one that has seen
a million. In this project you train a new last layer on a pretrained network, fine-tune the network itself,
study its mistakes, and save it for use. It needs only [lesson 00](00_start_here.ipynb), and downloads 47 MB
once.
"""

# %% tags=["setup"]
NEEDS = {"huggingface_hub": "huggingface-hub", "safetensors": "safetensors"}

# %%
from tfr_helpers import course

course.start("12")

import runpy
import time
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

import tfr_helpers as tfr

# %% [markdown]
"""
With a GPU, the same cells take larger images and fine-tune for longer. They also use *mixed
precision*: most sums are done in 16 bits, which a GPU does faster and a CPU does not. The stored
outputs come from a CPU. The manual has [the scores with the GPU's settings](../docs/performance.md#the-lessons-settings-for-a-gpu).
"""

# %%
ON_GPU = bool(tf.config.list_physical_devices("GPU"))
PRETRAINED = "timm/resnet18.a1_in1k"  # its name on Hugging Face, or a folder with its weights
SIDE = 224 if ON_GPU else 128

keras.mixed_precision.set_global_policy("mixed_float16" if ON_GPU else "float32")

# %% [markdown]
"""
## The records

We have 120 photos of each of five flowers, by [these photographers](../data_samples/licenses/flowers.txt).
"""

# %% alt=["Four photos of flowers, each titled with its class."]
flowers = tfr.sample_data("flowers", copy_to="scratch/12")
RECORDS = "scratch/12/records"
tfr.write(flowers, RECORDS, split={"train": 0.8, "val": 0.2})
classes = tfr.class_names(RECORDS)
tfr.show(RECORDS, n=4)

# %% [markdown]
"""
## A frozen network, and a new head

Our pretrained network is ResNet-18. It was trained on ImageNet, a collection of a million photos in a
thousand classes. We take it without its last layer. What is left is called the *backbone*. It turns each
square of 32 by 32 pixels into 512 numbers, its *features*, which say what is there: fur, a wheel, petals.
It is *frozen*, so training does not change it.
"""

# %%
backbone = course.resnet18(PRETRAINED)
images, labels = next(iter(tfr.batches(RECORDS, "val", size=(160, 160), batch_size=2)))
print("images", images.shape, "-> features", backbone(images).shape)
print(f"{backbone.count_params():,} weights, of which {len(backbone.trainable_weights)} train")

# %% [markdown]
"""
`course.resnet18` calls the two recipes below, with a clear message for each way in which a download can
fail. The first builds the layers. The second fills them with the published weights. Those were saved by
another library, PyTorch, so the recipe reorders their axes for Keras. You need not follow each line: what
matters is that the result is a plain Keras model.
"""

# %% tags=["recipe"]
from tfr_helpers.recipes.backbones import resnet18

# %% tags=["recipe"]
from tfr_helpers.recipes.backbones import pretrained

# %%
own_copy = pretrained(resnet18(), PRETRAINED)
print("The same features:", np.array_equal(own_copy(images), backbone(images)))

# %% [markdown]
"""
We average the features over the image, and put a *head* on them: one new layer, with an output for each of
our classes.

With few photos, a head easily *overfits*: it memorizes its training photos, and does worse on new ones.
*Dropout* works against that. At each training step, it sets a random fifth of the features to zero. So the
head cannot depend on just a few of them. When the model predicts, dropout does nothing.
"""

# %% tags=["recipe"]
from tfr_helpers.recipes.classification import with_class_head

# %% [markdown]
"""
A frozen backbone gives the same features in every epoch, so the next recipe computes them only once. It
keeps them on the disk, in a record file, so a million photos need no more memory than a hundred. After
that, each epoch is very quick.
"""

# %% tags=["recipe"]
from tfr_helpers.recipes.training import train_head

# %%
LOSS = "sparse_categorical_crossentropy"


def with_new_head(network, records, size):
    model, backbone, head = with_class_head(network, len(tfr.class_names(records)), size)
    train, val = (tfr.batches(records, s, size=size, batch_size=16) for s in ("train", "val"))
    counted = course.progress(train, "Features of train"), course.progress(val, "Features of val")
    history = train_head(backbone, head, *counted, LOSS, 20, 0.01, ["accuracy"], **course.watched())
    return model, history


# %% tags=["nbval-ignore-output"] alt=["Learning curves of the new head. Training accuracy nears 1, and validation accuracy levels off below 0.9."]
size = (SIDE, SIDE)
model, head_history = with_new_head(backbone, RECORDS, size)

frozen_accuracy = head_history.history["val_accuracy"][-1]
print(f"Validation accuracy: {frozen_accuracy:.0%}")
assert frozen_accuracy > 0.78, (
    "With the lesson's settings, the new head is right four times in five."
)

# %% [markdown]
"""
That is far better than the small network of [lesson 00](00_start_here.ipynb) does on the same photos.

## The classic mistake: the wrong scaling

A pretrained network expects its pixels in the range that it was trained with. For ResNet-18, that takes
three steps: scale the pixels to 0..1, subtract the mean of ImageNet's pixels, and divide by their standard
deviation. Our backbone does the last two steps in its first layer, so you give it 0..1. Other networks
differ: `keras.applications.EfficientNetB0` takes 0..255, and `MobileNetV2` takes -1..1. No error tells you
when you are wrong.
"""


# %% tags=["nbval-ignore-output"] alt=["Bar chart of validation accuracy. It is highest with pixels in 0..1, a little lower with -1..1, and near guessing with 0..255."]
def accuracy_with(low, high):
    batches = tfr.batches(RECORDS, "val", size=size)
    right = [model.predict_on_batch(low + (high - low) * x).argmax(axis=1) == y for x, y in batches]
    return np.concatenate(right).mean()


scores = {"0..1, as expected": frozen_accuracy}
scores |= {"-1..1": accuracy_with(-1, 1), "0..255": accuracy_with(0, 255)}
course.bars({"Validation accuracy": scores})
assert scores["-1..1"] < frozen_accuracy, "With the lesson's settings, this range costs a little."
assert scores["0..255"] < scores["0..1, as expected"] - 0.3, "The wrong range should cost a lot."

# %% [markdown]
"""
With 0..255 the model is ruined, which you would notice. MobileNet's -1..1 is the greater danger, because
the model still works, and is just worse than it could be. Bringing the pixels into the right range is
called *normalization*. Keep as much of it as you can inside the model, where nobody can forget it. And tell
the model's users which range it takes.

## Fine-tuning

*Fine-tuning* lets the backbone learn too. The danger is that it forgets what it knows, and memorizes our
few photos instead. We do four things against that:

- We train the head first. The large errors of a new head would change the backbone too much.
- We use a far lower *learning rate*, so that each step changes the weights only a little.
- We *augment* the photos: we crop, flip and brighten them at random, so that they are harder to memorize.
- We keep the *batch normalization* layers frozen. Each rescales the values between two layers, by a mean
  and a variance that were measured on ImageNet. In training, it would measure those again on each batch,
  and 16 photos are too few for that.

The features now change with every step, so an epoch costs far more than before.
"""

# %% tags=["recipe"]
from tfr_helpers.recipes.training import fine_tune

# %% [markdown]
"""
The early layers find edges and colours, which suit any photo, so they stay frozen. On a GPU we train the
later half of the backbone for 15 epochs. On a CPU that is too slow, so we train only the last two
convolutions, for two short epochs of 96 photos.

`course.watched` draws the curves. If we pass it the records' path, it also saves the model after each
epoch. So if training is interrupted, run the cell again, and it goes on from there. With `best=True`, we
keep the epoch with the highest validation accuracy.
"""

# %%
CHANGES = ["crop", "flip", "brightness"]  # take "flip" out if a mirror would change a label


def fine_tuned(model, backbone, records, size, head_history):
    options = {"size": size, "batch_size": 16}
    train = tfr.batches(records, "train", augment=CHANGES, shuffle=True, **options)
    val = tfr.batches(records, "val", **options)
    epochs, first_layer, rate = 15, "layer3_0_conv1", 0.001
    if not ON_GPU:
        train, epochs, first_layer, rate = train.take(6), 2, "layer4_1_conv1", 0.0002
    options = course.watched(records, after=head_history, best=True)
    options |= {"first_layer": first_layer, "metrics": ["accuracy"], "learning_rate": rate}
    return fine_tune(model, backbone, train, val, LOSS, epochs, **options)


# %% tags=["nbval-ignore-output"] alt=["The same curves, continued after a dotted line. There the training curve gets worse, and the validation curve hardly moves."]
tuning_history = fine_tuned(model, backbone, RECORDS, size, head_history)
assert max(tuning_history.history["val_accuracy"]) > 0.78, "Fine-tuning should not spoil the model."

# %% [markdown]
"""
Fine-tuning starts at the dotted line. The training curve gets worse there, because the photos are now
augmented and so harder. On a CPU these twelve steps are too few to gain anything, and only show the method.
A small change of the validation curve means little: with 120 photos, a single photo changes the accuracy by
nearly 1%.

### Does the model wait for its input?

A GPU can be faster than the CPU that decodes its photos. Measure both sides: how many images a second the
pipeline supplies, and how many the model takes from a batch that is already in memory. We time prediction.
Training is slower, so an input that is fast enough for prediction is fast enough for training.
"""


# %% alt=["Bar chart of images a second. On this CPU, the input supplies many times as many as the model takes."]
def images_a_second(work, count):
    work()  # the first time includes setting up
    start = time.perf_counter()
    work()
    return count / (time.perf_counter() - start)


supply = tfr.batches(RECORDS, "train", size=size, augment=CHANGES, shuffle=True).take(8)
batch, _ = next(iter(supply))
rates = {
    "the input supplies": images_a_second(lambda: list(supply), 8 * 32),
    "the model takes": images_a_second(lambda: model.predict_on_batch(batch), 32),
}
course.bars({"Images a second": rates})

# %% [markdown]
"""
If the first bar is the longer one, the input is not your problem. If it is the shorter, pass
`cache=True` to `batches`, as in [lesson 09](09_tf_data.ipynb), or shrink the photos when you write them,
as in [lesson 11](11_scaling_up.ipynb).

## Where it goes wrong

One number hides which classes are hard. A *confusion matrix* has a row for each true class, and a column
for each predicted class. The number in the row `roses` and the column `sunflowers` counts the roses that
the model called sunflowers. An empty square means 0.

With `as_dict=True`, each batch also has its photos' names, which we will need afterwards.
"""


# %%
def predictions(model, records, size):
    names, truth, chances = [], [], []
    for batch in tfr.batches(records, "val", size=size, as_dict=True).as_numpy_iterator():
        names += list(batch["name"])
        truth += list(batch["label"])
        chances += list(model.predict_on_batch(batch["image"]))
    return names, np.array(truth), np.array(chances)


# %% tags=["nbval-ignore-output"] alt=["Confusion matrix of the five flowers. Nearly all photos lie on the diagonal, and the mistakes are spread thinly."]
names, truth, chances = predictions(model, RECORDS, size)
matrix = tf.math.confusion_matrix(truth, chances.argmax(axis=1), len(classes)).numpy()
course.confusion(matrix, classes)

accuracy = np.trace(matrix) / matrix.sum()
print(f"Validation accuracy: {accuracy:.0%}")
assert accuracy > 0.78, "With the lesson's settings, the model is right four times in five."

# %% [markdown]
"""
The photos that teach you most are those whose true class got the lowest probability. Each title has the
model's answer, and then the file, whose folder is the true class. Some photos are just
hard. Others have a doubtful label, or hardly show a flower; their file names let you fix or remove them.
"""


# %% alt=["The eight worst mistakes, each titled with the model's answer and the file. Several show mixed or hardly visible flowers."]
def show_worst(records, names, truth, chances, n):
    classes = tfr.class_names(records)
    worst = np.argsort(chances[np.arange(len(truth)), truth])[:n]
    titles = [f"{classes[chances[i].argmax()]}, {chances[i].max():.0%} sure" for i in worst]
    return tfr.show(records, "val", name=[names[i] for i in worst], titles=titles, n=n)


show_worst(RECORDS, names, truth, chances, n=8)

# %% [markdown]
"""
## Hand it over

One `.keras` file holds the backbone, the head and the last two steps of the normalization, and loads with
Keras alone. But it does not say what its outputs mean, or how to prepare a photo, and we have seen that a
wrong guess raises no error. So we hand over a folder that has all of that.

First comes the way from a photo to its answer. `load_photo` prepares a photo as training did, and
`named_class` puts a name to the model's output.
"""

# %% tags=["recipe"]
from tfr_helpers.recipes.serving import load_photo

# %% tags=["recipe"]
from tfr_helpers.recipes.serving import named_class

# %% tags=["nbval-ignore-output"] alt=["Three new flowers with their predicted class, and a cat, which is given a flower's name too."]
new_flowers = tfr.sample_data("new_flowers", copy_to="scratch/12")
paths = [new_flowers / f"{number}.jpg" for number in (4, 5, 6)]
paths.append(tfr.sample_data("photos") / "chelsea.png")

titled = {}
for path in paths:
    photo, _ = load_photo(path, size)
    (row,) = named_class(model.predict_on_batch(photo)[0], classes)
    titled[f"{path.name}: {row['class']}, {row['probability']:.0%}"] = keras.utils.load_img(path)
course.grid(titled)
assert row["class"] in classes

# %% [markdown]
"""
The model always answers with one of its five classes, even for the cat. If your model will see other things
too, collect photos of such things as a sixth class, `other`, and train again.

The other recipes of this section only pack the model up, and you may skip to the cell that uses them. The
next three recipes go through a folder of photos and write the answers as a table.
"""

# %% tags=["recipe"]
from tfr_helpers.recipes.serving import find_photos

# %% tags=["recipe"]
from tfr_helpers.recipes.serving import answers_for

# %% tags=["recipe"]
from tfr_helpers.recipes.serving import write_table

# %% [markdown]
"""
The next two recipes write the script `predict.py`, from the functions above. The two after them describe
the model, and save the folder.
"""

# %% tags=["recipe"]
from tfr_helpers.recipes.model_folder import predict_program

# %% tags=["recipe"]
from tfr_helpers.recipes.model_folder import with_recipes

# %% tags=["recipe"]
from tfr_helpers.recipes.model_folder import model_notes

# %% tags=["recipe"]
from tfr_helpers.recipes.model_folder import save_model_folder

# %% tags=["nbval-ignore-output"]
about = {"task": "classification", "classes": classes}
about |= {"size": size, "resize": "stretch", "pixel_range": [0, 1]}
about |= {"metric": "accuracy", "score": float(accuracy), "split": "val", "images": len(truth)}

used = [load_photo, named_class, find_photos, answers_for, write_table]
script = with_recipes(predict_program("classification"), used)
save_model_folder("scratch/12/flower_model", model, model_notes(about) | {"predict.py": script})

print(*sorted(path.name for path in Path("scratch/12/flower_model").iterdir()))
assert (
    runpy.run_path("scratch/12/flower_model/predict.py")["predict"](paths[-1])[0]["class"]
    == row["class"]
)

# %% [markdown]
"""
## Your own data

Sort your photos into one folder for each class, and set `MY_DATA` to the folder that holds those, or to a
zip of it. A relative path starts beside this notebook; [lesson 00](00_start_here.ipynb#Your-own-data) says
what to do in Colab, and how to keep your work on Drive.

Until you set it, the lesson uses a *stand-in*: a few of the course's sample photos. The helper
`course.own_data` writes the records with `tfr.write`, from your data or from the stand-in. If you have
folders called `train` and `val`, those become the splits.
"""

# %% tags=["own-data"]
MY_DATA = course.stand_in("flowers")  # or yours: MY_DATA = "my_photos"

# %% alt=["Four of the stand-in's photos, titled daisy or sunflowers."]
mine = course.own_data(MY_DATA, "classification", lesson="12", max_side=512)
tfr.show(mine.records, n=4)

# %% [markdown]
"""
We take a fresh backbone, since the one above has been tuned to flowers.
"""

# %% tags=["nbval-ignore-output"] alt=["Learning curves of the new head on the stand-in.", "The same curves, continued by fine-tuning after a dotted line."]
my_size, my_backbone = mine.size(288 if ON_GPU else 224), course.resnet18(PRETRAINED)
my_model, my_history = with_new_head(my_backbone, mine.records, my_size)
fine_tuned(my_model, my_backbone, mine.records, my_size, my_history)
assert my_model.output_shape[-1] == len(mine.classes)

# %% tags=["nbval-ignore-output"] alt=["The stand-in's four hardest validation photos, with the model's answer and its probability."]
my_names, my_truth, my_chances = predictions(my_model, mine.records, my_size)
my_score = float(np.mean(my_chances.argmax(axis=1) == my_truth))
mine.save(my_model, score=my_score, metric="accuracy")
print(f"Right on {my_score:.0%} of the {len(my_truth)} validation photos of {mine.name}.")
print("The hardest were these:")

assert len(my_truth) == tfr.count(mine.records, "val")
show_worst(mine.records, my_names, my_truth, my_chances, n=4)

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

The other two lines make a *project* of your own, and run it. That is a small program, made of the course's
recipes. You can change it, and it needs no notebook. It reads your files, trains a model, and saves it as
`mine.save` does.

```sh
python my_work/.../model/predict.py new_photos/ --out answers

tfr new classification my_project
python my_project/train.py my_photos
```

## Summary

- With few photos, freeze a pretrained backbone, work out its features once, and train a head.
- Then fine-tune: with a low learning rate, augmentation, and frozen batch normalization.
- Give the network the range of pixels that it was trained with. A wrong one raises no error.
- Look at the confusion matrix and the worst mistakes before you change the model.
- Hand over a folder, with the class names and the code that prepares a photo, and not a bare model.

Further reading: Keras's guides to [transfer learning](https://keras.io/guides/transfer_learning/) and
to [its pretrained networks](https://keras.io/api/applications/), and TensorFlow's to
[mixed precision](https://www.tensorflow.org/guide/mixed_precision).
"""

# %% [markdown]
"""
## Exercises

Change each starter cell until its check prints "Correct". A solution is folded away below it.

**1.** A class's *recall* is the share of its photos that the model gets right. Write `recalls`, which
computes the recall of each class from a confusion matrix. Then try it on `matrix`.
"""


# %% tags=["exercise"]
def recalls(matrix):
    return np.diag(matrix) / matrix.sum()


# The check, which you need not change.
found = recalls(np.array([[8, 2, 0], [1, 3, 0], [1, 0, 1]]))
course.check(np.allclose(found, [0.8, 0.75, 0.5]), "A true class is a row.")


# %% tags=["solution"]
# @title Solution 1
def recalls(matrix):
    return np.diag(matrix) / matrix.sum(axis=1)


# %% [markdown]
"""
**2.** A model may say "I do not know". Write `answer`, which returns the most likely class's name if
its probability is at least `threshold`, and otherwise `None`.
"""


# %% tags=["exercise"]
def answer(probabilities, threshold):
    return classes[0]


# The check, which you need not change.
got = [answer(np.array([0.1, 0.1, 0.6, 0.1, 0.1]), threshold) for threshold in (0.5, 0.7)]
course.check(got == ["roses", None], "Use argmax for the class, and max for its probability.")


# %% tags=["solution"]
# @title Solution 2
def answer(probabilities, threshold):
    if probabilities.max() < threshold:
        return None
    return classes[probabilities.argmax()]


# %% [markdown]
"""
**3.** An app will send pixels from 0 to 255. Put one more layer in front of the model, so that it gives
the right answers for those.
"""

# %% tags=["exercise"]
for_app = keras.Sequential([model])

# The check, which you need not change.
course.check(np.allclose(for_app(255 * batch[:2]), model(batch[:2]), atol=0.01), "Try Rescaling.")

# %% tags=["solution"]
# @title Solution 3
for_app = keras.Sequential([keras.layers.Rescaling(1 / 255), model])
