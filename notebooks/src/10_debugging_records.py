# %% [markdown]
"""
# 10 · Debugging records

**Someone gave me a record file. What is in it, is it corrupt, and what can be saved if it is?**

TensorFlow's errors do not name the file, and only hint at the cause. In this lesson you open a file that
has no documentation, meet `DataLossError` in three forms, see what the usual fix really costs, and get back
every record that is intact. It uses the file format of [lesson 02](02_inside_a_tfrecord.ipynb).
"""

# %% tags=["setup"]
NEEDS = {"ipywidgets": "ipywidgets"}

# %%
from tfr_helpers import course

course.start("10")

import gzip
import shutil
import struct
from pathlib import Path

import numpy as np
import tensorflow as tf
from PIL import Image

import tfr_helpers as tfr

# %% [markdown]
"""
First we need a file to open. This cell writes 100 records, in the way of many old scripts. Run it, and then
pretend that you got the file from someone else, without this code.
"""

# %%
photos = [
    Image.open(path) for path in sorted(tfr.sample_data("photos", copy_to="scratch/10").iterdir())
]
with tf.io.TFRecordWriter("scratch/10/data.record") as writer:
    for number in range(100):
        piece = photos[number % 4].crop((number, 0, number + 300, 200)).resize((72, 48))
        features = {
            "img_raw": tfr.bytes_feature(piece.tobytes()),
            "label": tfr.int64_feature(number % 4),
        }
        example = tf.train.Example(features=tf.train.Features(feature=features))
        writer.write(example.SerializeToString())

# %% [markdown]
"""
## What is in it?

Parsing needs the keys and types, but a protocol buffer can be opened without them. Look at one
record. Print the sizes of byte strings, not their content, or an image will flood the screen.
"""

# %%
first = next(tf.data.TFRecordDataset("scratch/10/data.record").as_numpy_iterator())
stored = tf.train.Example.FromString(first).features.feature
for key in sorted(stored):
    kind = stored[key].WhichOneof("kind")
    values = getattr(stored[key], kind).value
    print(f"{key:8} {kind:11}", [f"{len(v)} bytes" if isinstance(v, bytes) else v for v in values])

# %% [markdown]
"""
Does `img_raw` hold an encoded image, such as a JPEG, or raw pixels? Do not trust the name. Each image
format starts with a few fixed bytes, so we look for those.
"""

# %%
data = stored["img_raw"].bytes_list.value[0]
signatures = {"JPEG": b"\xff\xd8\xff", "PNG": b"\x89PNG", "BMP": b"BM", "GIF": b"GIF8"}
[name for name, start in signatures.items() if data.startswith(start)]

# %% [markdown]
"""
None fits, so these are raw pixels, and their shape is not stored. We start with the most common case: one
byte for each of three colours. If that gives no picture, try one channel, or `float32`. Now we must find
the width. With a wrong width, each row starts a little too early or too late, and the picture leans; the
nearer you get, the less it leans. If you are running this notebook, there is a slider below the pictures to
try others.
"""

# %% alt=["The same pixels at three widths. 64 gives stripes, 71 a leaning portrait, and 72 an upright one."]
pixels = np.frombuffer(data, np.uint8).reshape(-1, 3)


def draw_width(axis, width):
    height, left_over = divmod(len(pixels), width)
    axis.imshow(pixels[: height * width].reshape(height, width, 3))
    axis.set(title=f"{height} by {width}, and {left_over} pixels left over", xticks=[], yticks=[])


course.slider("Assumed width", range(60, 85), draw_width, still=(64, 71, 72))

# %% [markdown]
"""
With the right width, no pixel is left over. But that is true of both 64 and 72, so you must look at the
pictures too. The shape is 48 by 72.
"""

# %% [markdown]
"""
## Three causes of `DataLossError`

We make three bad copies: one whose end is missing, as if the disk had been full, one with a single bit
flipped in record 10, and one that somebody compressed without saying so.
"""

# %%
whole = Path("scratch/10/data.record").read_bytes()
size = len(whole) // 100  # all our records have one size
flipped = bytearray(whole)
flipped[10 * size + 500] ^= 1

Path("scratch/10/cut.record").write_bytes(whole[: 70 * size + 500])
Path("scratch/10/flipped.record").write_bytes(flipped)
Path("scratch/10/zipped.record").write_bytes(gzip.compress(whole))
BAD_COPIES = ["scratch/10/cut.record", "scratch/10/flipped.record", "scratch/10/zipped.record"]

# %% [markdown]
"""
All three give the same type of error, and none of the messages says which file it is about. Each message
has a number, which is a position in the file, in bytes. It is where the bad record starts. If the payload's
checksum fails, it is where the payload starts, after the 12 bytes of the length and its checksum.
"""

# %%
for file in BAD_COPIES:
    with course.expect_error(tf.errors.DataLossError):
        list(tf.data.TFRecordDataset(file))

# %% [markdown]
"""
The wording does tell them apart. "Truncated" is a cut. "Corrupted" is a checksum that does not match, and
at position 0 it usually means that the file is compressed, or is not a TFRecord file. Our third copy reads
completely once we pass `compression_type`:
"""

# %%
len(list(tf.data.TFRecordDataset("scratch/10/zipped.record", compression_type="GZIP")))

# %% [markdown]
"""
## The classic mistake: `ignore_errors()`

The fix that you will find online is to add `ignore_errors()`. It sounds as if it skips the bad record.
Count what it gives.
"""

# %%
{file: len(list(tf.data.TFRecordDataset(file).ignore_errors())) for file in BAD_COPIES}

# %% [markdown]
"""
It gives up on the *rest of the file*. One flipped bit cost 90 records of 100, and the compressed file,
which has nothing wrong with it, became empty. Training would go on with no warning.

Yet the 89 records after the bad one are intact. The bad record starts with its length, which has a checksum
of its own, and is still right. So we know where the next record begins, and can go on from there.
"""

# %%
offset = 10 * size
(length,) = struct.unpack_from("<Q", flipped, offset)
Path("scratch/10/rest.record").write_bytes(flipped[offset + 16 + length :])
len(list(tf.data.TFRecordDataset("scratch/10/rest.record")))

# %% [markdown]
"""
If the length itself is corrupt, move on byte by byte until a length matches its checksum again. That is the
next record: a false match comes only once in four billion tries.
"""

# %% [markdown]
"""
## Recipes
"""

# %% tags=["recipe"]
from tfr_helpers.recipes.records import key_summary


# %%
key_summary("scratch/10/data.record")

# %% tags=["recipe"]
from tfr_helpers.recipes.records import corrupt_files


# %%
corrupt_files(["scratch/10/data.record", *BAD_COPIES])

# %% [markdown]
"""
## The same with `tfr_helpers`

`inspect` reads every record, detects compression, and recognises the common *layouts*. A layout is a
writer's choice of keys: `img_raw` with `label` is typical of TensorFlow 1 scripts. For raw pixels, it lists
the shapes that fit. The shape that gives the smoothest picture comes first.
"""

# %%
tfr.inspect("scratch/10/zipped.record")

# %% [markdown]
"""
With the shape, `show`, `read` and `batches` work on the file as it is.
"""

# %% alt=["The file's first four pictures, with the labels 0 to 3: an astronaut, a cat, a cup and a night sky."]
tfr.show("scratch/10/data.record", shape=(48, 72, 3), n=4)

# %% [markdown]
"""
`recipe` writes a reader for exactly this file, in plain TensorFlow, for you to paste into your
project.
"""

# %%
print(tfr.recipe("scratch/10/data.record", shape=(48, 72, 3)))

# %% [markdown]
"""
`verify` names the file, the record, the offset and the cause. It finds two problems in our three
files, because the compressed one is intact. With `deep=True` it also decodes each image, and checks
labels, boxes and masks.
"""

# %%
tfr.verify(BAD_COPIES)

# %% [markdown]
"""
`repair` copies every intact record to a new place, and never changes its input. Compare its count
with the 10 of `ignore_errors()`.
"""

# %%
Path("scratch/10/repaired.record").unlink(
    missing_ok=True
)  # it never overwrites, and you may run this again
tfr.repair("scratch/10/flipped.record", "scratch/10/repaired.record")

# %% [markdown]
"""
`export` goes all the way back to image files and a table, which `tfr.write` can read again. `inspect`,
`show`, `recipe`, `verify`, `repair` and `export` are also terminal commands, such as
`tfr inspect data.record`.
"""

# %%
shutil.rmtree("scratch/10/exported", ignore_errors=True)
tfr.export("scratch/10/repaired.record", "scratch/10/exported", shape=(48, 72, 3))

# %% [markdown]
"""
## From message to cause

| The message says | Suspect first | See |
|:--|:--|:--|
| `corrupted record at 0` | Compression, or not a record file | `tfr inspect` |
| `corrupted record at` another number | Changed bytes | `tfr verify`, `tfr repair` |
| `truncated record` | An unclosed writer, or a broken copy | [Lesson 02](02_inside_a_tfrecord.ipynb) |
| `is required but could not be found` | A mistyped key, or an unlabelled split | [Lesson 04](04_classification.ipynb) |
| `Data types don't match` | The parser names the wrong type | `tfr inspect` |
| `Input to reshape is a tensor with` | Raw pixels of another type, size or channel count | [Lesson 03](03_encoded_or_raw.ipynb) |
| `Unknown image file format` | Raw pixels or a TIFF, given to a decoder | `tfr verify --deep` |
| `is closed and has insufficient elements` | A queue runner died | [Lesson 08](08_queue_readers.ipynb) |

[The list of errors](../docs/errors.md) has more, each with its fix.
"""

# %% [markdown]
"""
## Your own data

Set `MY_DATA` to a record file, a folder or a pattern. A relative path starts beside this notebook. First
comes the report: what the records hold, and whether they are intact. Until you set `MY_DATA`, the report is
about our file whose end is missing.
"""

# %% tags=["own-data"]
MY_DATA = "scratch/10/cut.record"  # or yours: MY_DATA = "records/"

# %%
print(tfr.inspect(course.beside_notebook(MY_DATA)), tfr.verify(MY_DATA), sep="\n\n")

# %% [markdown]
"""
Then come the pictures. If a file is corrupt, they are drawn from a repaired copy. If the records hold raw
pixels and no shape, we take the likeliest shape from the report. If the pictures are striped, set `shape`
to another of the report's shapes.
"""

# %% alt=["The same four pictures, from the repaired copy."]
readable = MY_DATA
if not tfr.verify(MY_DATA).ok:
    shutil.rmtree("scratch/10/mine", ignore_errors=True)
    readable = "scratch/10/mine/repaired"
    print(tfr.repair(MY_DATA, readable))

shapes = tfr.inspect(readable).fitting_shapes
shape = shapes[0] if shapes else None
tfr.show(readable, shape=shape, n=4)

# %% [markdown]
"""
To see more than a few, `browse` pages through them all, and filters them by split, class and file name. It
appears only in a running notebook.
"""

# %% tags=["nbval-ignore-output"]
browser = tfr.browse(readable, shape=shape, n=8)
assert browser.children, "It has its filters, its buttons and a picture."
browser

# %% [markdown]
"""
Last comes a reader to paste into your project. It reads one split, and says so if there are others.
"""

# %%
print(tfr.recipe(MY_DATA, shape=shape))

# %% [markdown]
"""
## Summary

- Open one record as an `Example` to learn the keys. Tell an image by its first bytes, not by its
  key.
- "Truncated" is a cut, and "corrupted at 0" is usually compression.
- `ignore_errors()` drops the rest of the file. Verify, then repair into a new file.
- Only a count that is kept elsewhere reveals a cut between two records. The manifest of `tfr.write` has one.

Further reading: TensorFlow's pages on
[`DataLossError`](https://www.tensorflow.org/api_docs/python/tf/errors/DataLossError) and on
[the format's details](https://www.tensorflow.org/tutorials/load_data/tfrecord#tfrecords_format_details).
"""

# %% [markdown]
"""
## Exercises

Change each starter cell until its check prints "Correct". A solution is folded away below it.

**1.** An error gives a position in bytes, and you want to know the record. Write `record_at`, which
returns the number, from 0, of the record that covers a position. Real records differ in length.
"""


# %% tags=["exercise"]
def record_at(path, position):
    content = Path(path).read_bytes()
    size = 16 + int.from_bytes(content[:8], "little")
    return position // size


# The check, which you need not change.
with tf.io.TFRecordWriter("scratch/10/uneven.record") as writer:
    for length in (84, 984, 34, 34):
        writer.write(bytes(length))
numbers = [
    record_at("scratch/10/uneven.record", position) for position in (0, 100, 112, 1099, 1162)
]
course.check(numbers == [0, 1, 1, 1, 3], "Hop from length to length, until you pass the position.")


# %% tags=["solution"]
# @title Solution 1
def record_at(path, position):
    content = Path(path).read_bytes()
    number = end = 0
    while True:
        end += 16 + int.from_bytes(content[end : end + 8], "little")
        if position < end:
            return number
        number += 1


# %% [markdown]
"""
**2.** `half.record` was cut exactly between two records, so `corrupt_files` finds nothing wrong with
it. Write `missing`, which takes the count that each file should have. For each file that gives fewer,
it returns how many are lacking.
"""


# %% tags=["exercise"]
def missing(counts):
    return {file: counts[file] - found for file, found in corrupt_files(list(counts)).items()}


# The check, which you need not change.
Path("scratch/10/half.record").write_bytes(whole[: len(whole) // 2])
lacking = missing(
    {"scratch/10/data.record": 100, "scratch/10/half.record": 100, "scratch/10/cut.record": 100}
)
course.check(
    lacking == {"scratch/10/half.record": 50, "scratch/10/cut.record": 30},
    "Count every file yourself. Reading cut.record raises at its end.",
)


# %% tags=["solution"]
# @title Solution 2
def missing(counts):
    lacking = {}
    for file, expected in counts.items():
        # Here it does no harm to ignore errors, since we compare the count.
        found = sum(1 for _ in tf.data.TFRecordDataset(file).ignore_errors())
        if found < expected:
            lacking[file] = expected - found
    return lacking


# %% [markdown]
"""
**3.** Every checksum in the file that the next cell writes is right, and yet its picture is ruined. Look at
`tfr.show(ODD)`, and ask `tfr.verify(ODD, deep=True)` why. Then finish `fixed`, so that its record gives the
picture.
"""

# %%
sides = {"height": tfr.int64_feature(72), "width": tfr.int64_feature(48)}
features = tf.train.Features(feature={"image_raw": tfr.bytes_feature(data), **sides})
odd = tf.train.Example(features=features).SerializeToString()

ODD = "scratch/10/odd.record"
with tf.io.TFRecordWriter(ODD) as writer:
    writer.write(odd)


# %% tags=["exercise"]
def fixed(record):
    example = tf.train.Example.FromString(record)
    return example.SerializeToString()


# The check, which you need not change.
with tf.io.TFRecordWriter("scratch/10/fixed.record") as writer:
    writer.write(fixed(odd))
is_right = tfr.verify("scratch/10/fixed.record", deep=True).ok and np.array_equal(
    next(iter(tfr.read("scratch/10/fixed.record")))["image"], pixels.reshape(48, 72, 3)
)
course.check(is_right, 'You can assign to example.features.feature["height"].int64_list.value[0].')


# %% tags=["solution"]
# @title Solution 3
def fixed(record):
    example = tf.train.Example.FromString(record)
    height = example.features.feature["height"].int64_list.value
    width = example.features.feature["width"].int64_list.value
    height[0], width[0] = width[0], height[0]
    return example.SerializeToString()
