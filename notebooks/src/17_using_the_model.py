# %% [markdown]
"""
# 17 · Using the model

**How does somebody else use my model?**

A colleague wants a table for a folder of photos. A server gets files, and must send answers back. An app on
a phone has no TensorFlow at all. In this project you make one form of your model for each of them, check
that they agree, and make five common mistakes on purpose. It builds on
[lesson 12](12_transfer_learning.ipynb), and downloads the same pretrained network of 47 MB.
"""

# %% tags=["setup"]
NEEDS = {
    "huggingface_hub": "huggingface-hub",
    "safetensors": "safetensors",
    "ai_edge_litert": "ai-edge-litert",
}

# %%
from tfr_helpers import course

course.start("17")

import importlib.util
import json
import runpy
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import keras
import numpy as np
import tensorflow as tf
from PIL import Image, ImageDraw, ImageOps

import tfr_helpers as tfr
from tfr_helpers.course import diagrams
from tfr_helpers.recipes import classification, detection, segmentation, training

# %% [markdown]
"""
The colleague gets a *model folder*, the server a *SavedModel*, and the phone a *LiteRT* file.

The way from a photo to an answer has four steps: decode the file, resize the photo, run the network, and
turn its numbers into names. The three forms differ in which of those steps they contain. Below, the green
steps are inside the model's file, and the blue ones are in the model folder's script, `predict.py`. The
phone's app must do the orange ones itself, exactly as they were done in training.
"""

# %% alt=["Diagram of four steps: decode, resize, the network, and naming. The model folder has a script for three. A SavedModel holds all four. With LiteRT, the app does three."]
diagrams.three_ways_out()

# %% [markdown]
"""
## Three quick models

We need something to hand over, so we train a new head on a frozen ResNet-18 three times. One model names flowers.
One marks the liver's pixels in a CT scan, which gives a *mask*. One draws boxes around chess pieces. You need not
have done [lessons 13](13_segmentation_project.ipynb) and [14](14_detection_project.ipynb), whose recipes we import:
just run the cells. The falling curves show that each model learns.
"""

# %%
PRETRAINED = "timm/resnet18.a1_in1k"  # its name on Hugging Face, or a folder with its weights


def quick_model(data, task, with_head, loss, size, epochs, to_targets=lambda labels: labels):
    """Write the records, train a head, and return the model folder."""
    made = course.own_data(data, task, lesson="17")
    model, backbone, head = with_head(course.resnet18(PRETRAINED), len(made.classes), size)
    splits = [tfr.batches(made.records, name, size=size, batch_size=8) for name in ("train", "val")]
    splits = [course.progress(s.map(lambda x, y: (x, to_targets(y))), "Features") for s in splits]
    training.train_head(backbone, head, *splits, loss, epochs, **course.watched())
    made.save(model)
    return made.folder.relative_to(Path.cwd()) / "model"


# %% tags=["nbval-ignore-output"] alt=["Training and validation loss of the flower model, both falling."]
flowers = tfr.sample_data("flowers", copy_to="scratch/17")
with_head, loss = classification.with_class_head, "sparse_categorical_crossentropy"
flower_folder = quick_model(flowers, "classification", with_head, loss, (128, 128), epochs=10)
assert (flower_folder / "predict.py").exists()

# %% tags=["nbval-ignore-output"] alt=["Training and validation loss of the liver model, both falling."]
liver, with_head = course.stand_in("liver"), segmentation.with_mask_head
loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
liver_folder = quick_model(liver, "segmentation", with_head, loss, (96, 128), epochs=20)
assert (liver_folder / "predict.py").exists()


# %% tags=["nbval-ignore-output"] alt=["Training and validation loss of the chess model, both falling."]
def as_cells(truth):
    return detection.to_cells(truth["boxes"], truth["labels"], grid=(32, 48))


chess, with_head, loss = course.stand_in("chess"), detection.with_box_head, detection.cell_loss
chess_folder = quick_model(chess, "detection", with_head, loss, (256, 384), 30, as_cells)
assert (chess_folder / "predict.py").exists()

# %% [markdown]
"""
## For a colleague: the model folder

`model.keras` holds the network. `model.json` holds what the network cannot tell you: the names of its classes,
and how a photo was prepared for it in training.
"""

# %% tags=["recipe"]
from tfr_helpers.recipes.exporting import load_model_folder

# %%
model, about = load_model_folder(flower_folder)
print(*sorted(path.name for path in flower_folder.iterdir()))
about

# %% [markdown]
"""
`predict.py` prepares each photo as `model.json` says. It needs only TensorFlow and Pillow, and turns a
folder of photos into a table that a spreadsheet opens. In a terminal you would type
`python predict.py new_flowers --out answers`. This cell does the same.
"""

# %% tags=["nbval-ignore-output"]
new_flowers = tfr.sample_data("new_flowers", copy_to="scratch/17")
command = [sys.executable, flower_folder / "predict.py", new_flowers, "--out", "scratch/17/answers"]
done = subprocess.run(command, capture_output=True, text=True)
assert done.returncode == 0, done.stderr

print(*Path("scratch/17/answers/predictions.csv").read_text().splitlines()[:5], sep="\n")

# %% [markdown]
"""
## For a server: a SavedModel

A *SavedModel* is a folder that holds TensorFlow operations with their weights, and no Python code.
TensorFlow can run it from C++ or Java too, and so can TensorFlow Serving, a ready-made web server for
models. We start no server here, and only make the folder that a server would load.

You use a SavedModel by calling its *signatures*: functions whose inputs and outputs have names. Ours will have two.
`serving_default`, which a server calls unless it is told otherwise, takes an image file's bytes. `from_record`
takes a record.

We put every step inside, so that a caller sends a file's bytes and cannot prepare the photo wrongly. For
that, each step must be written in TensorFlow, without Pillow or NumPy. That takes the next seven recipes.
Run them all. You need not understand each line, and they work unchanged for your own model.

The first step decodes the file. A phone often
stores a photo on its side, with an *EXIF tag* that says how to turn it upright. TensorFlow ignores that tag, so
the recipe looks for it in the bytes.
"""

# %% tags=["recipe"]
from tfr_helpers.recipes.exporting import decode_upright

# %% [markdown]
"""
A record is decoded by this recipe from [lesson 03](03_encoded_or_raw.ipynb). It reads the records of this course,
whether they hold an image file or raw pixels.
"""

# %% tags=["recipe"]
from tfr_helpers.recipes.records import parse_image

# %% [markdown]
"""
The second step stretches, pads or crops the photo to the network's size, and scales its pixels, as
`model.json` says. It also returns `frame`, a dict that remembers the photo's original size, and which part
of it was kept. With that, a mask or boxes can be put back on the photo later.
"""

# %% tags=["recipe"]
from tfr_helpers.recipes.exporting import prepare

# %% [markdown]
"""
After the network, the last step turns its numbers into named outputs. For masks that is `mask_outputs`, and
for boxes `box_outputs`. `label_outputs` is for all other models: those that give one class, several classes
at once (*tags*), or a number. A model that gives one class may also give *logits*, which are scores that
are not yet probabilities.
"""

# %% tags=["recipe"]
from tfr_helpers.recipes.exporting import label_outputs

# %% tags=["recipe"]
from tfr_helpers.recipes.exporting import mask_outputs

# %% tags=["recipe"]
from tfr_helpers.recipes.exporting import box_outputs

# %% [markdown]
"""
This recipe joins the steps, and writes the SavedModel.
"""

# %% tags=["recipe"]
from tfr_helpers.recipes.exporting import export_saved_model


# %%
def as_saved_model(folder):
    """Export a model folder to exported/saved_model beside it. Load that, and return its signatures."""
    model, about = load_model_folder(folder)
    by_task = {"segmentation": mask_outputs, "detection": box_outputs}
    steps = decode_upright, parse_image, prepare, by_task.get(about["task"], label_outputs)
    export_saved_model(folder.parent / "exported/saved_model", model, about, *steps)
    return tf.saved_model.load(folder.parent / "exported/saved_model").signatures


# %%
signatures = as_saved_model(flower_folder)
for name, signature in sorted(signatures.items()):
    print(name, "takes", *signature.structured_input_signature[1])
    print("  and gives", ", ".join(sorted(signature.structured_outputs)))

# %% [markdown]
"""
You hand over the whole folder `exported/saved_model`. Its user needs TensorFlow and two lines of code: one
loads the folder, and one calls a signature. We try those on a photo that is stored on its side, as a phone
would store it.

Then we compare the answer with that of `predict.py`, whose function `predict` we get through Python's `runpy`.
Always make such a check after an export. TensorFlow gives text as bytes, hence the `decode`.
"""

# %% tags=["nbval-ignore-output"]
from_phone, tag = Path("scratch/17/from_phone.jpg"), Image.Exif()
tag[0x0112] = 6  # the orientation: turn it to the right
Image.open(new_flowers / "4.jpg").rotate(90, expand=True).save(from_phone, exif=tag)

saved = tf.saved_model.load("scratch/17/work/17_flowers/exported/saved_model")
answer = saved.signatures["serving_default"](image_bytes=from_phone.read_bytes())

predict = runpy.run_path(flower_folder / "predict.py")["predict"]
row = predict(from_phone)[0]
print(f"SavedModel: {answer['class'].numpy().decode()}, {answer['probability']:.4f}")
print(f"predict.py: {row['class']}, {row['probability']:.4f}")
assert abs(answer["probability"] - row["probability"]) < 0.001, "Both take the very same steps."

# %% [markdown]
"""
The other signature takes a serialized `Example`, straight from a record file. So a job that goes through a
million records needs no parser of its own.
"""

# %% tags=["nbval-ignore-output"] alt=["Four validation photos, each titled with the SavedModel's answer and its file."]
val_records = tf.data.TFRecordDataset(tf.io.gfile.glob(f"{flower_folder.parent}/records/val-*"))
guesses = [
    signatures["from_record"](example=one)["class"].numpy().decode() for one in val_records.take(4)
]
assert set(guesses) <= set(about["classes"])
tfr.show(flower_folder.parent / "records", "val", n=4, titles=guesses, file_names=True)

# %% [markdown]
"""
Each title has the model's answer, and then the file's path, whose folder is the true class.

The other two models give a mask or boxes that fit the original photo, whatever its size. To show that, we
send each a picture that is twice as large as those of its training, and draw the answer unchanged.
"""


# %%
def answer_for_a_larger(path, folder):
    photo = ImageOps.scale(Image.open(path).convert("RGB"), 2)
    data = tf.io.encode_png(np.asarray(photo))
    return photo, as_saved_model(folder)["serving_default"](image_bytes=data)


# %% tags=["nbval-ignore-output"] alt=["A CT slice, beside the liver's mask from the SavedModel, in white on black."]
scan, answer = answer_for_a_larger(max((liver / "images").iterdir()), liver_folder)
course.grid({"the CT slice": scan, "the liver's mask": 255 * answer["mask"]}, side=2.6)
assert answer["mask"].shape == (scan.height, scan.width)

# %% tags=["nbval-ignore-output"] alt=["A chess board, with a named red box around most of its pieces."]
board, answer = answer_for_a_larger(tfr.sample_data("chess") / "images/274.jpg", chess_folder)
draw = ImageDraw.Draw(board)
for (x1, y1, x2, y2), name in zip(answer["box"].numpy(), answer["class"].numpy(), strict=True):
    draw.rectangle((x1, y1, x2, y2), outline="red", width=2)
    draw.text((x1, y1 - 17), name.decode(), "white", font_size=14, stroke_width=2, stroke_fill=0)
course.grid({"boxes, with their classes": board}, side=7)
assert len(answer["box"]) > 0, "The quick detector finds at least some pieces."

# %% [markdown]
"""
These two models have seen only 32 pictures each, so expect mistakes. Lessons 13 and 14 train good ones.

## For a phone: LiteRT

*LiteRT*, which was called TensorFlow Lite until 2024, is a small library that runs models on phones, in browsers
and on boards such as the Raspberry Pi. Its files end in `.tflite`. They hold only the network, since an app
usually has the camera's pixels already, and LiteRT has no operation that decodes a JPEG.

A weight usually takes 32 bits. *Quantization* stores it in 8 bits instead, as one of 256 evenly spaced values.
We make three files:

- **`float32.tflite`** is not quantized.
- **`int8_weights.tflite`** has 8-bit weights, and about a quarter of the size.
- **`int8.tflite`** goes further: the values between the layers have 8 bits too, which is faster on many processors.
  The converter must know how large those values become, so it runs the network on about a hundred
  training photos. This is *calibration*, and our records have the photos for it.
"""

# %% tags=["recipe"]
from tfr_helpers.recipes.exporting import to_litert

# %% [markdown]
"""
We run the files with `ai-edge-litert`, which is LiteRT's own package for Python, and needs no TensorFlow. On a
machine for which that package has no build, the lesson still writes the files, and skips running them.
"""

# %% tags=["recipe"]
from tfr_helpers.recipes.exporting import litert_model

# %% [markdown]
"""
Rounding to 8 bits can cost accuracy, so each file must be scored again. `batches_for` reads records, prepared as
`model.json` says. `score_of` gives the accuracy for classes. For masks it gives the mean IoU, which is the overlap
with the true masks. For boxes it gives the mAP, which is high when the model finds the true boxes and few false ones.
For numbers it gives R². In each, 1 is perfect.

The converter and LiteRT may print a few lines of their own, which do no harm.
"""


# %%
def batches_for(about, records, split, batch_size=8):
    options = {"size": about["size"], "resize": about["resize"], "batch_size": batch_size}
    low, high = about["pixel_range"]
    return tfr.batches(records, split, **options).map(lambda x, y: (low + (high - low) * x, y))


def score_of(model, about, batches):
    if about["task"] == "detection":  # the mAP at IoU 0.5
        triples = batches.map(lambda images, truth: (images, truth["boxes"], truth["labels"]))
        return detection.coco_map(*detection.detect_all(model, triples, detection.to_boxes))[1]
    if about["task"] == "segmentation":  # the mean IoU
        return float(np.nanmean(segmentation.class_ious(model, batches, len(about["classes"]))))
    pairs = [(model.predict_on_batch(images), truth) for images, truth in batches]
    outputs, truth = (np.concatenate(part) for part in zip(*pairs, strict=True))
    if about["task"] == "regression":  # R²
        return float(keras.metrics.R2Score()(truth.reshape(outputs.shape), outputs))
    guesses = outputs >= 0.5 if about["task"] == "multi-label" else outputs.argmax(axis=1)
    return float(np.mean(guesses == truth))  # the accuracy


# %%
HAS_LITERT = importlib.util.find_spec("ai_edge_litert") is not None


def as_litert(folder, records):
    """Write the files into exported/ beside a model folder, and return them by their kind."""
    model, about = load_model_folder(folder)
    kinds = {"float32": (32, None), "int8_weights": (8, None)}
    if records.exists():
        photos = batches_for(about, records, "train", batch_size=1).take(100)
        kinds["int8"] = 8, photos.map(lambda images, _: images)
    files = {kind: folder.parent / f"exported/{kind}.tflite" for kind in kinds}
    for kind in course.progress(kinds, "Converting"):
        files[kind].write_bytes(to_litert(model, about["size"], *kinds[kind]))
    (folder.parent / "exported/model.json").write_text(json.dumps(about))  # the app needs it too
    return files


def side_by_side(files, about, records):
    """Draw each file's size, speed and score, and return the scores."""
    charts = {"Megabytes": {kind: file.stat().st_size / 1e6 for kind, file in files.items()}}
    if not HAS_LITERT or not records.exists():
        print("Without ai-edge-litert or without records, the files are not run or scored.")
        course.bars(charts)
        return {}
    times, scores, blank = {}, {}, np.zeros((10, *about["size"], 3))
    for kind, file in files.items():
        lite = litert_model(file)
        scores[kind] = score_of(lite, about, batches_for(about, records, "val"))
        start = time.perf_counter()
        lite.predict_on_batch(blank)
        times[kind] = 1000 * (time.perf_counter() - start) / len(blank)
    course.bars(charts | {"Milliseconds for a photo": times, "Validation score": scores})
    return scores


# %% tags=["nbval-ignore-output"] alt=["Bar charts for the three LiteRT files. The 8-bit files have a quarter of the size, and about the same time and score."]
records = flower_folder.parent / "records"
files = as_litert(flower_folder, records)
scores = side_by_side(files, about, records)

keras_score = score_of(model, about, batches_for(about, records, "val"))
print(f"The Keras model scores {keras_score:.2f}.")
assert files["int8"].stat().st_size < 0.3 * files["float32"].stat().st_size
assert all(score > keras_score - 0.03 for score in scores.values()), "8 bits cost little here."

# %% [markdown]
"""
The float32 file scores as the Keras model does. The 8-bit files have a quarter of its size, and nearly its
score. With 120 validation photos, a single photo changes the score by almost 0.01. So if an 8-bit file even
scores a little higher, that is luck. Other networks can lose more, so compare before you choose a file:
lesson 16's DINOv2 does well as `int8_weights`, and is ruined as `int8`. The times are those of this
computer. Whether 8 bits are faster depends on the processor, so measure them on the phone too.

Here is what an app does with such a file. It prepares the photo, and gets a probability for each class.
Then it takes the index of the largest probability, and looks that index up in `model.json`'s list of
classes. A real app would prepare the photo in its own programming language. We use our recipes
`decode_upright` and `prepare`.
"""

# %% tags=["nbval-ignore-output"]
if HAS_LITERT:
    batch, _ = prepare(decode_upright(from_phone.read_bytes()), about)
    chances = litert_model(files["int8"]).predict_on_batch(batch)[0]
    print(f"LiteRT in 8 bits: {about['classes'][chances.argmax()]}, {chances.max():.2f}")
    print(f"predict.py:       {row['class']}, {row['probability']:.2f}")
    assert len(chances) == len(about["classes"])

# %% [markdown]
"""
## The classic mistakes

With LiteRT, or with `model.keras` alone, somebody else writes the steps around your network. These are the
mistakes that they will make. The first four raise no error.

| Mistake | How it comes about |
|:--|:--|
| Another pixel range | Most image libraries give 0..255, and this model was trained on 0..1 |
| Another resize | Training used the whole photo, but the app cuts its edges off. A lot of sample code does that |
| EXIF is ignored | The app reads a phone's photo as it is stored, on its side |
| Another class order | The app has a list of names of its own, in which two have changed places |

We make each mistake on purpose, and score the classifier and the detector again.
"""


# %%
def costs_of_mistakes(folder):
    model, about = load_model_folder(folder)

    def score_with(change_photos=lambda images: images, model=model):
        val = batches_for(about, folder.parent / "records", "val")
        return score_of(model, about, val.map(lambda x, y: (change_photos(x), y)))

    def without_edges(images):
        return tf.image.resize(tf.image.central_crop(images, 0.875), about["size"])

    def on_its_side(images):
        return tf.image.resize(tf.image.rot90(images), about["size"])

    def last_two_swapped(images):
        output = model.predict_on_batch(images)
        return np.concatenate([output[..., :-2], output[..., -1:], output[..., -2:-1]], axis=-1)

    other_order = SimpleNamespace(predict_on_batch=last_two_swapped)
    trials = {
        "no mistake": {},
        "another pixel range": {"change_photos": lambda images: 255 * images},
        "another resize": {"change_photos": without_edges},
        "EXIF is ignored": {"change_photos": on_its_side},
        "another class order": {"model": other_order},
    }
    return {name: score_with(**trials[name]) for name in course.progress(trials, "Scoring")}


# %% tags=["nbval-ignore-output"] alt=["Bar charts of what each mistake costs. The wrong pixel range ruins both models. Cropping and a sideways photo ruin only the detector."]
costs = {"Flowers: accuracy": costs_of_mistakes(flower_folder)}
costs["Chess: mAP at IoU 0.5"] = costs_of_mistakes(chess_folder)
course.bars(costs)
for cost in costs.values():
    assert cost["another pixel range"] < cost["no mistake"] - 0.3, "The wrong range costs a lot."

# %% [markdown]
"""
The wrong pixel range ruins both models, and swapped names spoil two classes of each. What the other two
mistakes cost depends on the task. Cutting the edges off hardly hurts the classifier, and a sideways photo
costs it some accuracy. But both mistakes ruin the detector, because its boxes then lie in the wrong places.

A mistake that costs little is the harder one to find, since the model still seems to work. So give whoever uses your
model a few photos with the answers that `predict.py` gives, and have them compare.

The fifth mistake can happen when you save a model yourself, with `model.save`. On a GPU we train in *mixed
precision*, where most layers compute in 16 bits. A model that is saved in mixed precision is slow on a CPU,
and LiteRT cannot run it at all, so our recipe refuses it. The model folders of this course are safe: lesson
12's recipe `save_model_folder`, which writes them, turns each model into float32.
"""

# %%
layer = keras.layers.Conv2D(4, 3, dtype="mixed_float16")
left_mixed = keras.Sequential([keras.Input((8, 8, 3)), layer])
with course.expect_error(ValueError):
    to_litert(left_mixed, (8, 8))

# %% [markdown]
"""
## Your own data

Here your data is a model. Set `MY_DATA` to the folder that holds your `model.keras`. Lessons 00, 04 to 06
and 12 to 16 print its path after "Saved the model as". Until you set `MY_DATA`, the lesson uses our liver
model.

Calibration and scoring use the folder `records` that lies beside it. Without that you still get the SavedModel
and two of the LiteRT files. In Colab, each notebook has a disk of its own, so keep your work on Drive, as
[lesson 00](00_start_here.ipynb#Your-own-data) shows.
"""

# %% tags=["own-data"]
MY_DATA = "scratch/17/work/17_some_liver/model"  # or yours: MY_DATA = "my_work/12_my_photos/model"

# %% tags=["nbval-ignore-output"] alt=["Bar charts for the liver model's three LiteRT files: size, time and score."]
my_folder = course.beside_notebook(MY_DATA)
my_model, my_about = load_model_folder(my_folder)
my_records, my_exports = my_folder.parent / "records", my_folder.parent / "exported"
print(f"Exporting {my_folder} to {my_exports}. This replaces any earlier export there.")

my_signatures = as_saved_model(my_folder)
my_scores = side_by_side(as_litert(my_folder, my_records), my_about, my_records)
my_score = my_scores.get("int8")
print(*sorted(path.name for path in my_exports.iterdir()))
assert "class_names" in my_signatures["serving_default"].structured_outputs

# %% [markdown]
"""
Now check that the SavedModel agrees with `predict.py`. Set `my_photo` to one of your own. Choose one like
those that the model was trained on. Otherwise a detector may find nothing, and then there is nothing to
compare.
"""

# %% tags=["nbval-ignore-output"]
my_photo = max(tfr.sample_data("liver").glob("images/*"))  # or yours: Path("my_photo.jpg")

expected = runpy.run_path(my_folder / "predict.py")["predict"](my_photo)
found = my_signatures["serving_default"](image_bytes=my_photo.read_bytes())
if my_about["task"] == "segmentation":
    print(f"The two masks agree on {np.mean(found['mask'] == expected):.1%} of the pixels.")
else:
    print("The first answer of predict.py:", *expected[:1], "\nAnd of the SavedModel:")
    for name in sorted(found.keys() - {"class_names"}):
        print(f"  {name}:", *np.atleast_1d(found[name])[:1])
assert [name.decode() for name in found["class_names"].numpy()] == my_about["classes"]

# %% [markdown]
"""
Of the LiteRT files, take the fastest whose validation score is at most about 0.02 below that of `float32`.
With only a few validation photos, as here, you cannot measure so small a difference. Hand `model.json` over
with the file. For masks or boxes, the app must also do what `mask_outputs` or `box_outputs` does, so send
that recipe too.

If you have made [a project of your own](../docs/projects.md) with `tfr new`, this line in its folder makes the same files:

```sh
python export.py work/model
```

This lesson has run the SavedModel in TensorFlow, and the LiteRT files in LiteRT's package for Python. It has not
run them in TensorFlow Serving, in a browser or on a phone.

## Summary

- A model is more than its network: the steps before and after it must be those of training.
- The model folder has those steps in `predict.py`, and a SavedModel can have them inside.
- A SavedModel can take records as they are, and records give LiteRT its calibration.
- 8 bits make a file a quarter as large. Score it again before you use it.
- A wrong pixel range, resize, orientation or class order raises no error. Compare answers after each export.

Further reading: TensorFlow's guides to [the SavedModel](https://www.tensorflow.org/guide/saved_model) and to
[TensorFlow Serving](https://www.tensorflow.org/tfx/guide/serving), and
[LiteRT's documentation](https://ai.google.dev/edge/litert).
"""

# %% [markdown]
"""
## Exercises

Change each starter cell until its check prints "Correct". A solution is folded away below it.

**1.** Somebody has only your SavedModel, and no `classes.txt`. Get the names of the flowers out of it, as a list
of strings. Call `signatures["serving_default"]` on the bytes of any photo, such as `from_phone`, and look at what it returns.
"""

# %% tags=["exercise"]
flower_names = []

# The check, which you need not change.
is_right = list(flower_names) == about["classes"]
course.check(is_right, "One key of the answer holds all the names. They are bytes: decode each.")

# %% tags=["solution"]
# @title Solution 1
outputs = signatures["serving_default"](image_bytes=from_phone.read_bytes())
flower_names = [name.decode() for name in outputs["class_names"].numpy()]

# %% [markdown]
"""
**2.** An app that runs the LiteRT file has no TensorFlow. Write `for_litert` with only Pillow and NumPy. It
prepares a photo for the flower model: upright, stretched to 128 by 128 pixels, in 0..1, and as a batch of one.
"""


# %% tags=["exercise"]
def for_litert(path):
    return np.asarray(Image.open(path).resize((128, 128)))[None]


# The check, which you need not change.
wanted, _ = prepare(decode_upright(from_phone.read_bytes()), about)
batch = np.asarray(for_litert(from_phone))
is_right = batch.shape == wanted.shape and np.abs(batch - wanted.numpy()).mean() < 0.03
course.check(is_right, "Check the range of the pixels, and look at ImageOps.exif_transpose.")


# %% tags=["solution"]
# @title Solution 2
def for_litert(path):
    photo = ImageOps.exif_transpose(Image.open(path))
    photo = photo.convert("RGB").resize((128, 128), Image.Resampling.BILINEAR)
    return np.asarray(photo, np.float32)[None] / 255


# %% [markdown]
"""
**3.** Quantize by hand. Write `quantized`, which returns integers from -127 to 127, and one float, the *scale*. Each
integer times the scale should give its weight back, as nearly as it can. Choose the scale so that the weight that is
furthest from 0 becomes 127 or -127.
"""


# %% tags=["exercise"]
def quantized(weights):
    return weights.astype(np.int8), 1.0


# The check, which you need not change.
integers, scale = quantized(np.array([0.031, -2.54, 1.006, 0.5]))
is_right = list(integers) == [2, -127, 50, 25] and np.isclose(scale, 0.02)
course.check(is_right, "Divide by the scale, and round. astype alone drops the decimals.")


# %% tags=["solution"]
# @title Solution 3
def quantized(weights):
    scale = np.abs(weights).max() / 127
    return np.round(weights / scale).astype(np.int8), scale
