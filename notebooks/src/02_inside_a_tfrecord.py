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

course.start()

import struct
from pathlib import Path

import google_crc32c
import tensorflow as tf

import tfr_helpers as tfr
from tfr_helpers.course import diagrams

# %% [markdown]
"""
There are two layers, and they know nothing of each other. The *file* is a sequence of byte strings,
called records. Each record usually holds an *Example*, which is a small dict turned into bytes. We
start with the inner layer.
"""

# %% [markdown]
"""
## Feature, Features, Example

A `Feature` is a list of one of three types: 64-bit whole numbers, 32-bit floats, or byte strings.
There are no single values and no shapes: a label is a list of one.
"""

# %%
tf.train.Feature(int64_list=tf.train.Int64List(value=[7]))

# %% [markdown]
"""
That is wordy, so nearly every TFRecord program starts with three helpers. Text must be encoded to
bytes, and a whole image file is one byte string.
"""


# %%
def ints(*values):
    return tf.train.Feature(int64_list=tf.train.Int64List(value=values))


def floats(*values):
    return tf.train.Feature(float_list=tf.train.FloatList(value=values))


def strings(*values):
    return tf.train.Feature(bytes_list=tf.train.BytesList(value=values))


# %% [markdown]
"""
Floats have 32 bits, about seven digits. That is plenty for a box's corner, and too few for a time
stamp, which belongs in a whole number.
"""

# %%
floats(0.25, 1_700_000_001.0).float_list.value

# %% [markdown]
"""
`Features` maps keys to features, and `Example` wraps that. They are *protocol buffers*, Google's
format for structured data, and `SerializeToString` turns one into bytes.
"""


# %%
def serialize(features):
    example = tf.train.Example(features=tf.train.Features(feature=features))
    return example.SerializeToString(deterministic=True)


tiny = serialize({"label": ints(7)})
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

Now the outer layer. We write that one record, and look at the whole file.
"""

# %%
with tf.io.TFRecordWriter("tiny.tfrecord") as writer:
    writer.write(tiny)

data = Path("tiny.tfrecord").read_bytes()
diagrams.record_bytes(data)

# %% [markdown]
"""
Sixteen bytes frame the payload. First comes its length, lowest byte first: hexadecimal `12` is 18.
A checksum guards the length, so that a damaged one is not believed, and another guards the payload.
A second record would follow directly.
"""

# %%
length, length_checksum = struct.unpack("<QI", data[:12])
payload = data[12 : 12 + length]
(payload_checksum,) = struct.unpack("<I", data[12 + length :])
length, payload == tiny

# %% [markdown]
"""
The checksum is CRC-32C, rotated and with a constant added. This *masking* is there because the CRC
of data that itself contains CRCs is a weak check.
"""


# %%
def masked_crc(data):
    crc = google_crc32c.value(data)
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32


masked_crc(data[:8]) == length_checksum, masked_crc(payload) == payload_checksum

# %% [markdown]
"""
That is the whole format. It has no header, no list of keys, no count, no index and no end mark. So
a reader must be told what to expect, must walk the file to count it, and cannot notice that whole
records are missing from its end.
"""

# %% [markdown]
"""
## Real records, and parsing them

Here are three photographs. Each has one image and one name, but any number of tags.
"""

# %%
photos = tfr.sample_data("photos", copy_to=".")
tags = {"astronaut.jpg": [b"person", b"flag"], "coffee.jpg": [b"cup"], "rocket.jpg": []}
records = [
    serialize(
        {
            "image/encoded": strings((photos / name).read_bytes()),
            "image/filename": strings(name.encode()),
            "tags": strings(*words),
        }
    )
    for name, words in tags.items()
]
with tf.io.TFRecordWriter("photos.tfrecord") as writer:
    for record in records:
        writer.write(record)

# %% [markdown]
"""
To parse a record, say what you expect under each key. `FixedLenFeature` demands an exact shape,
where `[]` means one value. `VarLenFeature` takes any number, and gives a sparse tensor, which
`to_dense` makes ordinary. Keys that you do not ask for are skipped.
"""

# %%
SPEC = {
    "image/encoded": tf.io.FixedLenFeature([], tf.string),
    "image/filename": tf.io.FixedLenFeature([], tf.string),
    "tags": tf.io.VarLenFeature(tf.string),
}
pictures = {}
for record in tf.data.TFRecordDataset("photos.tfrecord"):
    example = tf.io.parse_single_example(record, SPEC)
    title = f"{example['image/filename'].numpy().decode()}\n{tf.sparse.to_dense(example['tags']).numpy()}"
    pictures[title] = tf.io.decode_jpeg(example["image/encoded"])
course.grid(pictures)

# %% [markdown]
"""
### Sequences

A feature is one flat list. For a list of lists, such as the objects in each frame of a video, there
is `SequenceExample`. Its `context` holds what is true of the whole, and each of its `feature_lists`
has one feature for each step. `RaggedFeature` takes any number of values, like `VarLenFeature`, but
needs no `to_dense`; here it gives a *ragged* tensor, whose rows differ in length.
"""

# %%
clip = tf.train.SequenceExample(
    context=tf.train.Features(feature={"fps": ints(25)}),
    feature_lists=tf.train.FeatureLists(
        feature_list={"objects": tf.train.FeatureList(feature=[ints(1), ints(1, 4), ints()])}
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
old_way = sum(1 for _ in tf.compat.v1.io.tf_record_iterator("photos.tfrecord"))
new_way = sum(1 for _ in tf.data.TFRecordDataset("photos.tfrecord"))
old_way, new_way

# %% [markdown]
"""
### Compression

GZIP wraps the whole file, frames included. It gains next to nothing on JPEG bytes, which are
compressed already; [lesson 03](03_encoded_or_raw.ipynb) shows where it pays.
"""

# %%
with tf.io.TFRecordWriter("photos.tfrecord.gz", "GZIP") as writer:
    for record in records:
        writer.write(record)
{
    path.name: f"about {round(path.stat().st_size, -4) // 1000} kB"
    for path in sorted(Path().glob("photos.tf*"))
}

# %% [markdown]
"""
## Three classic mistakes

### Not saying that a file is compressed

The reader does not look at the name or the content. It takes the GZIP header for a length, finds
the checksum wrong, and calls a sound file corrupted.
"""

# %%
with course.expect_error(tf.errors.DataLossError):
    list(tf.data.TFRecordDataset("photos.tfrecord.gz"))

len(list(tf.data.TFRecordDataset("photos.tfrecord.gz", compression_type="GZIP")))

# %% [markdown]
"""
### A mistyped key

A `FixedLenFeature` that is missing is an error. A `VarLenFeature` that is missing is an empty list,
since the parser cannot tell a typing slip from a photograph with no tags. The astronaut has two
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

A writer keeps the last bytes in memory until it is closed. A script gets away with forgetting that,
because the writer is closed when Python exits. In a notebook the writer lives on, and the file on
disk ends in the middle of a record.
"""

# %%
Path("open.tfrecord").unlink(missing_ok=True)  # in case you run this cell again
writer = tf.io.TFRecordWriter("open.tfrecord")
for record in records:
    writer.write(record)

seen = 0
with course.expect_error(tf.errors.DataLossError):
    for _ in tf.data.TFRecordDataset("open.tfrecord"):
        seen += 1
print("read", seen, "of", len(records))

# %% [markdown]
"""
Closing it mends the file. Always write inside a `with` block, which closes the writer even after an
error.
"""

# %%
writer.close()
len(list(tf.data.TFRecordDataset("open.tfrecord")))

# %% [markdown]
"""
## Recipes
"""

# %% tags=["recipe"]
# Recipe, ready to copy: turn a dict into a record
import numpy as np
import tensorflow as tf


def to_record(values, types):
    """Serialize {key: value} as a tf.train.Example. types has tf.string, tf.int64 or tf.float32 by key.

    Assumes values, lists, arrays or tensors. The types are stated, and not read off the values, so
    that a weight of 2 and one of 2.5 are stored alike. Arrays are flattened: store their shapes too.
    """
    if values.keys() != types.keys():
        raise ValueError(
            f"These keys lack a value or a type: {sorted(values.keys() ^ types.keys())}"
        )
    example = tf.train.Example()
    for key, value in values.items():
        value = value.numpy() if tf.is_tensor(value) else value
        items = np.ravel(np.asarray(value, object if types[key] == tf.string else None))
        feature = example.features.feature[key]
        if types[key] == tf.string and all(isinstance(item, bytes | str) for item in items):
            feature.bytes_list.value.extend(map(tf.compat.as_bytes, items))
        elif types[key] == tf.float32 and items.dtype.kind in "biuf":
            feature.float_list.value.extend(items.astype(np.float32).tolist())
        elif types[key] == tf.int64 and (items.dtype.kind in "biu" or not len(items)):
            feature.int64_list.value.extend(map(int, items))
        else:
            raise TypeError(f"{key!r} cannot be stored as {types[key]!r}: {items[:3]}")
    return example.SerializeToString(deterministic=True)


# %% tags=["recipe"]
# Recipe, ready to copy: read records as dicts, with no spec
import tensorflow as tf


def records_as_dicts(path, compression=""):
    """Yield each record as {key: list of values}. It is for looking; train with a parser.

    Assumes a file of tf.train.Example records. compression is "", "GZIP" or "ZLIB".
    """
    for record in tf.data.TFRecordDataset(str(path), compression).as_numpy_iterator():
        values = {}
        for key, feature in sorted(tf.train.Example.FromString(record).features.feature.items()):
            kind = feature.WhichOneof("kind")
            values[key] = list(getattr(feature, kind).value) if kind else []
        yield values


# %%
types = {"name": tf.string, "weight": tf.float32}
with tf.io.TFRecordWriter("fruit.tfrecord") as writer:
    writer.write(to_record({"name": "plum", "weight": 2}, types))
    writer.write(to_record({"name": tf.constant("pear"), "weight": tf.constant(2.5)}, types))
list(records_as_dicts("fruit.tfrecord"))

# %% [markdown]
"""
## The same with `tfr_helpers`

The package has the three helpers. They take single values, lists, arrays and text, and refuse what
would be stored wrongly.
"""

# %%
assert tfr.bytes_feature("cup") == strings(b"cup") and tfr.float_feature([1, 2]) == floats(1, 2)
with course.expect_error(TypeError):
    tfr.int64_feature(0.5)

# %% [markdown]
"""
`tfr.write` writes ordinary Examples, as our recipe can confirm. Beside them it puts a *manifest*, a
JSON file with what the format leaves out: each shard's count and size, and the compression.
"""

# %%
tfr.write(photos, "records")
first = next(records_as_dicts("records/train-00000-of-00001.tfrecord"))
{key: values for key, values in first.items() if key != "image/encoded"}

# %% [markdown]
"""
## Your own data

Set `MY_DATA` to a record file of yours. A relative path starts beside this notebook. `tfr.count`
works out the compression itself.
"""

# %% tags=["own-data"]
MY_DATA = Path.cwd() / "photos.tfrecord.gz"  # yours, such as "train.tfrecord"

# %%
tfr.count(course.beside_notebook(MY_DATA))

# %% [markdown]
"""
## Summary

- A TFRecord file is byte strings, each framed by its length and two checksums. It stores nothing
  about itself.
- An `Example` maps keys to flat lists of whole numbers, floats or bytes. Shapes are yours to store.
- `FixedLenFeature` fails on a missing key, and `VarLenFeature` silently gives nothing.
- Tell the reader about compression, and write inside a `with` block.
"""

# %% [markdown]
"""
## Exercises

**1.** Count the records in `photos.tfrecord` with no TensorFlow, by hopping from one length to the
next.
"""

# %% tags=["exercise"]
content = Path("photos.tfrecord").read_bytes()
(first_length,) = struct.unpack_from("<Q", content, 0)
first_length == len(records[0])

# %% tags=["solution"]
# @title Solution 1
offset = count = 0
while offset < len(content):
    offset += 16 + struct.unpack_from("<Q", content, offset)[0]
    count += 1
count

# %% [markdown]
"""
**2.** Cut the file exactly after its second record, instead of 100 bytes later. What does
TensorFlow say then?
"""

# %% tags=["exercise"]
end_of_second = len(records[0]) + len(records[1]) + 2 * 16
Path("cut.tfrecord").write_bytes(content[: end_of_second + 100])
with course.expect_error(tf.errors.DataLossError):
    list(tf.data.TFRecordDataset("cut.tfrecord"))

# %% tags=["solution"]
# @title Solution 2
# Nothing: it is a sound file of two records. Only a count kept elsewhere can show the loss.
Path("cut.tfrecord").write_bytes(content[:end_of_second])
len(list(tf.data.TFRecordDataset("cut.tfrecord")))

# %% [markdown]
"""
**3.** This matrix comes back flat. Store its shape beside it, and restore it when parsing.
"""

# %% tags=["exercise"]
matrix = tf.reshape(tf.range(6.0), (2, 3)).numpy()
record = to_record({"matrix": matrix}, {"matrix": tf.float32})
tf.io.parse_single_example(record, {"matrix": tf.io.RaggedFeature(tf.float32)})["matrix"].numpy()

# %% tags=["solution"]
# @title Solution 3
record = to_record(
    {"matrix": matrix, "shape": matrix.shape}, {"matrix": tf.float32, "shape": tf.int64}
)
spec = {"matrix": tf.io.RaggedFeature(tf.float32), "shape": tf.io.FixedLenFeature([2], tf.int64)}
parsed = tf.io.parse_single_example(record, spec)
tf.reshape(parsed["matrix"], parsed["shape"]).numpy()
