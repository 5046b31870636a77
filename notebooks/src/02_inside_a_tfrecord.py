# %% [markdown]
"""
# 02 · Inside a TFRecord

**What exactly is in a TFRecord file?**

Less than you might think. By the end of this lesson you will have built a record, read it back
without TensorFlow's reader, and checked its checksums yourself. You will also know what the format
does *not* store, which explains most of its error messages.
"""

# %% tags=["setup"]
NEEDS = {}

# %%
from tfr_helpers import course

course.start("02")

import struct
from pathlib import Path

import google_crc32c
import numpy as np
import tensorflow as tf

import tfr_helpers as tfr
from tfr_helpers.course import diagrams

# %% [markdown]
"""
The format has two independent parts. The outer part is the *file*: a sequence of byte strings, called
records. The inner part is what each record holds. That is usually an *Example*: a small dict, turned into
bytes. We start with the inner part.
"""

# %% [markdown]
"""
## Feature, Features, Example

A `Feature` is a list of one of three types: 64-bit integers, 32-bit floats, or byte strings. There are no
single values and no shapes: even a label is a list, with one item.
"""

# %%
tf.train.Feature(int64_list=tf.train.Int64List(value=[7]))

# %% [markdown]
"""
That is a lot to type, so nearly every TFRecord program starts with three helpers, usually under these
names. Ours take any number of values. Text must be encoded to bytes, and a whole image file is one byte
string.
"""


# %%
def _int64_feature(*values):
    return tf.train.Feature(int64_list=tf.train.Int64List(value=values))


def _float_feature(*values):
    return tf.train.Feature(float_list=tf.train.FloatList(value=values))


def _bytes_feature(*values):
    return tf.train.Feature(bytes_list=tf.train.BytesList(value=values))


# %% [markdown]
"""
Floats have 32 bits, about seven digits. That is enough for a position in an image. It is too few for a time
stamp in seconds, which loses its last digit below. Store such a number as an integer.
"""

# %%
_float_feature(0.25, 1_700_000_001.0).float_list.value

# %% [markdown]
"""
`Features`, with an s, is like a dict: it has one `Feature` under each key. An `Example` holds one such
dict. All three are *protocol buffers*, Google's format for structured data, and `SerializeToString` turns
one into bytes. That is called *serializing* it.
"""


# %%
def serialize_example(features):
    example = tf.train.Example(features=tf.train.Features(feature=features))
    return example.SerializeToString(deterministic=True)


tiny = serialize_example({"label": _int64_feature(7)})
tiny

# %% [markdown]
"""
You can see the key in there, and the 7 at the end. Every record repeats its keys. Their order is
not fixed, which is why we pass `deterministic=True`: without it, two runs can write different bytes
for the same data.
"""

# %% [markdown]
"""
## The file, byte by byte

Now the outer part. We write that one record, and look at the whole file.
"""

# %% alt=["Diagram of one record's bytes: 8 for the length, 4 for its checksum, 18 of payload, and 4 for the payload's checksum."]
with tf.io.TFRecordWriter("scratch/02/tiny.tfrecord") as writer:
    writer.write(tiny)

data = Path("scratch/02/tiny.tfrecord").read_bytes()
diagrams.record_bytes(data)

# %% [markdown]
"""
The record's own bytes are the *payload*, and 16 more bytes *frame* it. The first 8 give the payload's
length. Our payload has 18 bytes, and 18 is `12` in hexadecimal. The lowest byte comes first, so the first
byte is `12`, and the other seven are 0. A second record would follow directly after the first.

The other 8 bytes are two checksums, one for the length and one for the payload. A *checksum* is a number
that is computed from some bytes. A reader computes it again. If it gets another number, the bytes are
*corrupt*: they have been changed by accident.
"""

# %%
length, length_checksum = struct.unpack("<QI", data[:12])  # lowest byte first; 8 bytes, and 4
payload = data[12 : 12 + length]
(payload_checksum,) = struct.unpack("<I", data[12 + length :])
length, payload == tiny

# %% [markdown]
"""
Let us compute both checksums ourselves. They start from CRC-32C, a standard checksum, for which we use a
library. TensorFlow then moves its bits around, and adds a constant. This extra step is called *masking*. It
is there because a plain CRC is a weak check of data that contains CRCs, as a record that holds another
record file would. You need not remember the formula.
"""


# %%
def masked_crc(data):
    crc = google_crc32c.value(data)
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32


masked_crc(data[:8]) == length_checksum, masked_crc(payload) == payload_checksum

# %% [markdown]
"""
That is the whole format. It has no header, no list of keys, no count, no index and no end mark. So a reader
must be told what to expect, must go through the whole file to count its records, and cannot notice that
whole records are missing from its end.
"""

# %% [markdown]
"""
## Real records, and parsing them

Here are three photographs. Each has one image and one name, but any number of tags.
"""

# %%
photos = tfr.sample_data("photos", copy_to="scratch/02")
tags = {"astronaut.jpg": [b"person", b"flag"], "coffee.jpg": [b"cup"], "rocket.jpg": []}
records = [
    serialize_example(
        {
            "image/encoded": _bytes_feature((photos / name).read_bytes()),
            "image/filename": _bytes_feature(name.encode()),
            "tags": _bytes_feature(*words),
        }
    )
    for name, words in tags.items()
]
with tf.io.TFRecordWriter("scratch/02/photos.tfrecord") as writer:
    for record in records:
        writer.write(record)

# %% [markdown]
"""
`TFRecordDataset` is a *dataset*: a stream, here of records, that you can loop over. To *parse* a record is
to turn it into *tensors*, which are TensorFlow's arrays.

For that you write a *feature description*, which says what you expect under each key. Keys that you do not
ask for are skipped. `FixedLenFeature` demands an exact shape, where `[]` means one value. `VarLenFeature`
takes any number of values. It gives a *sparse* tensor, which keeps the values and their positions in
separate lists. `tf.sparse.to_dense` turns that into an ordinary tensor.
"""

# %% alt=["Three parsed photos: an astronaut with two tags, a cup with one, and a rocket with none."]
feature_description = {
    "image/encoded": tf.io.FixedLenFeature([], tf.string),
    "image/filename": tf.io.FixedLenFeature([], tf.string),
    "tags": tf.io.VarLenFeature(tf.string),
}
pictures = {}
for record in tf.data.TFRecordDataset("scratch/02/photos.tfrecord"):
    example = tf.io.parse_single_example(record, feature_description)
    name, its_tags = example["image/filename"].numpy().decode(), tf.sparse.to_dense(example["tags"])
    title = f"{name}\n{its_tags.numpy()}"
    pictures[title] = tf.io.decode_jpeg(example["image/encoded"])
course.grid(pictures, side=2.9)

# %% [markdown]
"""
### A tensor with its shape and type

A `FloatList` is flat, and has only 32 bits. `tf.io.serialize_tensor` turns any tensor into one byte string,
with its shape and type inside, and `parse_tensor` turns that back. Use these two for arrays that are not
photos, such as a *depth map*, which holds a distance for each pixel. The bytes are not compressed, and only
TensorFlow can read them, so keep photos as JPEG.
"""

# %%
depth = np.array([[0.5, 1.5, 2.5], [3.5, 4.5, 1_700_000_001.0]])
record = serialize_example({"depth": _bytes_feature(tf.io.serialize_tensor(depth).numpy())})

example = tf.io.parse_single_example(record, {"depth": tf.io.FixedLenFeature([], tf.string)})
restored = tf.io.parse_tensor(example["depth"], out_type=tf.float64)
restored.shape, np.array_equal(restored, depth)

# %% [markdown]
"""
You must still name the type, as `out_type`. If you train on the result, state its shape too, as in
`tf.ensure_shape(restored, (2, 3))`. TensorFlow builds the input pipeline before it reads any record. So it
does not know the shape yet, and Keras needs it.

### Sequences

A feature is one flat list. For a list of lists, such as the objects in each frame of a video, there is
`SequenceExample`. Its `context` holds facts about the whole video, such as its frames per second.
`feature_lists` holds what changes. Under the key `"objects"`, our clip has three features, one for each
frame. `RaggedFeature` takes any number of values, like `VarLenFeature`, but needs no `to_dense`; here it
gives a *ragged* tensor, whose rows differ in length.
"""

# %%
clip = tf.train.SequenceExample(
    context=tf.train.Features(feature={"fps": _int64_feature(25)}),
    feature_lists=tf.train.FeatureLists(
        feature_list={
            "objects": tf.train.FeatureList(
                feature=[_int64_feature(1), _int64_feature(1, 4), _int64_feature()]
            )
        }
    ),
)
context, steps = tf.io.parse_single_sequence_example(
    clip.SerializeToString(),
    context_features={"fps": tf.io.FixedLenFeature([], tf.int64)},
    sequence_features={"objects": tf.io.RaggedFeature(tf.int64)},
)
int(context["fps"]), steps["objects"].to_list()

# %% [markdown]
"""
### Counting

Since no count is stored, counting means reading. Old code uses `tf_record_iterator`, which still
works; a dataset does the same today.
"""

# %%
old_way = sum(1 for _ in tf.compat.v1.io.tf_record_iterator("scratch/02/photos.tfrecord"))
new_way = sum(1 for _ in tf.data.TFRecordDataset("scratch/02/photos.tfrecord"))
old_way, new_way

# %% [markdown]
"""
### Compression

GZIP wraps the whole file, lengths and checksums included. We try it on our JPEG files, on their decoded
pixels, and on black and white versions of them. Those have large areas of one value, like the *masks* that
mark objects in [lesson 05](05_segmentation.ipynb).
"""

# %% alt=["Bar chart of the size after GZIP: JPEG photos keep all of their size, raw pixels about two thirds, and masks almost nothing."]
pixels = [picture.numpy() for picture in pictures.values()]
contents = {
    "photos": records,
    "pixels": [image.tobytes() for image in pixels],
    "masks": [(image[..., 0] > 127).tobytes() for image in pixels],
}
shares = {}
for name, payloads in contents.items():
    with tf.io.TFRecordWriter(f"scratch/02/{name}.tfrecord.gz", "GZIP") as writer:
        for payload in payloads:
            writer.write(payload)
    shares[name] = (
        100 * Path(f"scratch/02/{name}.tfrecord.gz").stat().st_size / sum(map(len, payloads))
    )

course.bars({"Size with GZIP, in % of the size without": shares})
assert shares["masks"] < 10 < 50 < shares["pixels"] < 95 < shares["photos"]

# %% [markdown]
"""
JPEG is compressed already, so GZIP only costs time. It makes raw pixels about a third smaller, and shrinks
a mask to almost nothing.
"""

# %% [markdown]
"""
## Three classic mistakes

### Not saying that a file is compressed

The reader does not detect compression, not even if the name ends in `.gz`. It reads the first bytes of the
GZIP file as if they were a record's length. The checksum does not match, so it reports an intact file as
corrupted.
"""

# %%
with course.expect_error(tf.errors.DataLossError):
    list(tf.data.TFRecordDataset("scratch/02/photos.tfrecord.gz"))

len(list(tf.data.TFRecordDataset("scratch/02/photos.tfrecord.gz", compression_type="GZIP")))

# %% [markdown]
"""
### A mistyped key

A `FixedLenFeature` that is missing is an error. A `VarLenFeature` that is missing is an empty list, since
the parser cannot know whether you mistyped the key, or the photograph has no tags. The astronaut has two
tags, but ask for `tag` and you get:
"""

# %%
slip = tf.io.parse_single_example(records[0], {"tag": tf.io.VarLenFeature(tf.string)})
tf.sparse.to_dense(slip["tag"]).numpy().tolist()

# %% [markdown]
"""
When a list is always empty, compare your keys with those in the record.
"""

# %%
sorted(tf.train.Example.FromString(records[0]).features.feature)

# %% [markdown]
"""
### The writer left open

A writer keeps the last bytes in memory until it is closed. In a script, forgetting to close it usually does
no harm, because the writer is closed when Python exits. In a notebook the writer lives on, and the file on
disk ends in the middle of a record.
"""

# %%
Path("scratch/02/open.tfrecord").unlink(missing_ok=True)  # in case you run this cell again
writer = tf.io.TFRecordWriter("scratch/02/open.tfrecord")
for record in records:
    writer.write(record)

seen = 0
with course.expect_error(tf.errors.DataLossError):
    for _ in tf.data.TFRecordDataset("scratch/02/open.tfrecord"):
        seen += 1
print("read", seen, "of", len(records))

# %% [markdown]
"""
Closing it fixes the file. Always write inside a `with` block, which closes the writer even after an
error.
"""

# %%
writer.close()
len(list(tf.data.TFRecordDataset("scratch/02/open.tfrecord")))

# %% [markdown]
"""
## Recipes
"""

# %% tags=["recipe"]
from tfr_helpers.recipes.records import to_record


# %% tags=["recipe"]
from tfr_helpers.recipes.records import records_as_dicts


# %%
types = {"name": tf.string, "weight": tf.float32}
with tf.io.TFRecordWriter("scratch/02/fruit.tfrecord") as writer:
    writer.write(to_record({"name": "plum", "weight": 2}, types))
    writer.write(to_record({"name": tf.constant("pear"), "weight": tf.constant(2.5)}, types))
list(records_as_dicts("scratch/02/fruit.tfrecord"))

# %% [markdown]
"""
## The same with `tfr_helpers`

The package has the three helpers. They take single values, lists, arrays and text, and refuse what
would be stored wrongly.
"""

# %%
assert tfr.bytes_feature("cup") == _bytes_feature(b"cup")
assert tfr.float_feature([1, 2]) == _float_feature(1, 2)
with course.expect_error(TypeError):
    tfr.int64_feature(0.5)

# %% [markdown]
"""
`tfr.write` writes ordinary Examples, as our recipe can confirm. Beside them it puts a *manifest*, a
JSON file with what the format leaves out: each shard's count and size, and the compression.
"""

# %%
tfr.write(photos, "scratch/02/records")
first = next(records_as_dicts("scratch/02/records/train-00000-of-00001.tfrecord"))
{key: values for key, values in first.items() if key != "image/encoded"}

# %% [markdown]
"""
## Your own data

Set `MY_DATA` to a record file of yours. A relative path starts beside this notebook. `tfr.count`
works out the compression itself.
"""

# %% tags=["own-data"]
MY_DATA = "scratch/02/photos.tfrecord.gz"  # or yours: MY_DATA = "train.tfrecord"

# %%
tfr.count(course.beside_notebook(MY_DATA))

# %% [markdown]
"""
## Summary

- A TFRecord file is byte strings, each framed by its length and two checksums. It stores nothing about
  itself.
- An `Example` maps keys to flat lists of integers, floats or bytes. If you need a shape, store it yourself.
- `FixedLenFeature` fails on a missing key, and `VarLenFeature` silently gives nothing.
- Tell the reader about compression, and write inside a `with` block.

Further reading: TensorFlow's tutorial on
[TFRecord and `tf.train.Example`](https://www.tensorflow.org/tutorials/load_data/tfrecord), and
[how protocol buffers are encoded](https://protobuf.dev/programming-guides/encoding/).
"""

# %% [markdown]
"""
## Exercises

Change each starter cell until its check prints "Correct". A solution is folded away below it.

**1.** Count a file's records with no TensorFlow, by hopping from one length to the next.
"""


# %% tags=["exercise"]
def count_records(path):
    content = Path(path).read_bytes()
    first_length = int.from_bytes(content[:8], "little")
    return len(content) // first_length


# The check, which you need not change.
with tf.io.TFRecordWriter("scratch/02/uneven.tfrecord") as writer:
    for payload in (tiny, *records, b"", tiny):
        writer.write(payload)
counts = [count_records("scratch/02/tiny.tfrecord"), count_records("scratch/02/uneven.tfrecord")]
course.check(counts == [1, 6], "Records differ in length. Each takes its length plus 16 bytes.")


# %% tags=["solution"]
# @title Solution 1
def count_records(path):
    content = Path(path).read_bytes()
    offset = count = 0
    while offset < len(content):
        length = int.from_bytes(content[offset : offset + 8], "little")
        offset += 16 + length
        count += 1
    return count


# %% [markdown]
"""
**2.** Can a file lose records, and still read without an error? Work out from `records` where to cut
this copy, so that TensorFlow reads one record and notices nothing.
"""

# %% tags=["exercise"]
end = 100_000

# The check, which you need not change.
Path("scratch/02/cut.tfrecord").write_bytes(Path("scratch/02/photos.tfrecord").read_bytes()[:end])
is_right = tfr.verify("scratch/02/cut.tfrecord").ok and tfr.count("scratch/02/cut.tfrecord") == 1
course.check(is_right, "A record takes more room in the file than its payload.")

# %% tags=["solution"]
# @title Solution 2
# The result is a valid file. Only a count that is kept elsewhere can show the loss.
end = len(records[0]) + 16

# %% [markdown]
"""
**3.** Another writer stores a matrix as a flat list of floats, under the key `"values"`, and its numbers of
rows and columns under `"shape"`. Write `parse_matrix`, which restores a matrix of any shape from such a
record.
"""


# %% tags=["exercise"]
def parse_matrix(record):
    return tf.zeros((1, 1))


# The check, which you need not change.
is_right = True
for matrix in (np.arange(6.0).reshape(2, 3), np.arange(8.0).reshape(4, 2)):
    values = {"values": _float_feature(*matrix.ravel()), "shape": _int64_feature(*matrix.shape)}
    is_right &= np.array_equal(parse_matrix(serialize_example(values)), matrix)
course.check(is_right, 'Describe "values", of any number, and "shape", of two. Then reshape.')


# %% tags=["solution"]
# @title Solution 3
def parse_matrix(record):
    feature_description = {
        "values": tf.io.VarLenFeature(tf.float32),
        "shape": tf.io.FixedLenFeature([2], tf.int64),
    }
    example = tf.io.parse_single_example(record, feature_description)
    return tf.reshape(tf.sparse.to_dense(example["values"]), example["shape"])
