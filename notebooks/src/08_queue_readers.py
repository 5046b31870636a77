# %% [markdown]
"""
# 08 · Queue readers

**How did TensorFlow 1 read records, and why does that code hang, or lose examples?**

Before `tf.data`, input ran through queues that background threads kept full. A great deal of published code
still does. Here you build such a pipeline on today's TensorFlow, make it hang, and solve a puzzle about
missing records by experiment. You need graphs and sessions from
[lesson 01](01_placeholders_and_feeding.ipynb). For new code, use [lesson 09](09_tf_data.ipynb) instead.

This lesson covers only the input of an old program. For its layers, Estimators and checkpoints, see
[this table](../docs/cheatsheet.md#the-rest-of-a-tensorflow-1-program).
"""

# %% tags=["setup"]
NEEDS = {"tf_slim": "tf-slim"}

# %%
from tfr_helpers import course

course.start("08")

import re
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import tensorflow as tf

import tfr_helpers as tfr
from tfr_helpers.course import diagrams

v1 = tf.compat.v1

# %% [markdown]
"""
## Threads and queues

A *queue* is a waiting line inside the graph. A *queue runner* is a Python thread that runs one
operation over and over: "make the next item and put it in the queue". Your training step takes
items from the far end.
"""

# %% alt=["Diagram: one thread fills a queue of file names. Several threads read, parse and decode into a queue of examples, from which training takes them."]
diagrams.queue_pipeline()

# %% [markdown]
"""
To see where each record goes, we write 20 pictures and label them 0 to 19, in order.
"""

# %%
paths = sorted(tfr.sample_data("clothes", copy_to="scratch/08").glob("*/*.png"))[::100]
with tf.io.TFRecordWriter("scratch/08/twenty.tfrecord") as writer:
    for number, path in enumerate(paths):
        features = {
            "image/encoded": tfr.bytes_feature(path.read_bytes()),
            "image/class/label": tfr.int64_feature(number),
        }
        example = tf.train.Example(features=tf.train.Features(feature=features))
        writer.write(example.SerializeToString())

# %% [markdown]
"""
`string_input_producer` makes the queue of file names, and puts each name in once for each epoch.
`TFRecordReader` takes a name from it and gives that file's records, one for each `session.run`. Parsing is
the same as in TensorFlow 2. A batch needs images of one known shape, so we state it.
"""


# %%
feature_description = {
    "image/encoded": v1.FixedLenFeature([], tf.string),
    "image/class/label": v1.FixedLenFeature([], tf.int64),
}


def one_example(epochs=1):
    names = v1.train.string_input_producer(["scratch/08/twenty.tfrecord"], num_epochs=epochs)
    _, record = v1.TFRecordReader().read(names)
    example = v1.parse_single_example(record, feature_description)
    image = tf.io.decode_png(example["image/encoded"], channels=1)
    return tf.ensure_shape(image, (28, 28, 1)), example["image/class/label"]


# %% [markdown]
"""
That only builds the graph. Running it takes four steps, and every one is needed:

1. Initialize the *local* variables. A variable is a value that the graph keeps between runs, and a local
   one is not saved with the model. `num_epochs` needs one, to count the epochs.
2. Start the runners, with a `Coordinator` through which they can be stopped.
3. Take `OutOfRangeError` as the normal end: the queue is closed and empty.
4. Ask the threads to stop, and wait for them. `join` also raises any error that a runner met.

The function `running`, below, does all four. We use it as `with running() as session:`. It does steps 1 and
2 before that block, and step 4 after it. It also catches the `OutOfRangeError`. So a `while True` loop
inside the block simply ends when the data does.
"""


# %%
@contextmanager
def running():
    with v1.Session() as session:
        session.run(v1.local_variables_initializer())
        coordinator = tf.train.Coordinator()
        threads = v1.train.start_queue_runners(session, coordinator)
        try:
            yield session
        except tf.errors.OutOfRangeError:
            pass
        finally:
            coordinator.request_stop()
            coordinator.join(threads)


# %% [markdown]
"""
`v1.train.batch` makes batches. It adds the diagram's second queue, with a runner of its own. Our 20 records
make two batches of 8, and the last 4 are dropped unless we allow a smaller last batch.
"""

# %%
for allow in (False, True):
    print("allow_smaller_final_batch:", allow)
    with tf.Graph().as_default():
        images, labels = v1.train.batch(
            one_example(), batch_size=8, allow_smaller_final_batch=allow
        )
        with running() as session:
            while True:
                print("  ", session.run(labels))

# %% [markdown]
"""
### Shuffling

`shuffle_batch` takes its examples from the queue at random. `min_after_dequeue` is how many examples must
always remain in the queue to choose from, so it decides how well they are mixed. `num_threads` is the
number of runners that fill the queue. `capacity` is the most that it holds, and must be larger than
`min_after_dequeue`. We make it three batches larger: one for each of our two runners, and one more.
"""


# %%
def shuffled_labels(min_after_dequeue, epochs=1):
    seen = []
    with tf.Graph().as_default():
        _, labels = v1.train.shuffle_batch(
            one_example(epochs),
            batch_size=4,
            min_after_dequeue=min_after_dequeue,
            capacity=min_after_dequeue + 3 * 4,
            num_threads=2,
            allow_smaller_final_batch=True,
        )
        with running() as session:
            while True:
                seen += session.run(labels).tolist()
    return seen


# %% [markdown]
"""
The order depends on the threads' timing, so it differs from run to run even with a seed. Over two epochs
each record comes exactly twice, but the epochs mix: a record may come again before another has come at all.
"""

# %% tags=["nbval-ignore-output"]
order = shuffled_labels(min_after_dequeue=10, epochs=2)
print(order)
assert sorted(order) == sorted(2 * list(range(20))) and order[:20] != list(range(20))

# %% [markdown]
"""
## Three classic mistakes

### The runners are never started

Building a queue starts no thread. Without `start_queue_runners`, `session.run` waits for an item
that nobody will bring, for ever, with no message. We give it one second.

**Keep the timeout if you experiment with this cell.** The wait is inside TensorFlow's C++ code, which
ignores the Stop button and Ctrl-C. The only way out is to restart the kernel, which loses your variables.
"""

# %%
with tf.Graph().as_default(), v1.Session() as session:
    image, label = one_example()
    session.run(v1.local_variables_initializer())
    with course.expect_error(tf.errors.DeadlineExceededError):
        session.run(label, options=v1.RunOptions(timeout_in_ms=1000))

# %% [markdown]
"""
### The epoch counter is not initialized

Old code calls `global_variables_initializer`, which leaves local variables out. The runner dies at its
first step and closes its queue, and your thread sees only the closed queue. You get the message "is closed
and has insufficient elements". The normal end of the data gives the same message. So if it comes too early,
suspect that a runner has died. The real cause comes out of `join`: a variable called `epochs` cannot be
found, or in older versions is "uninitialized".
"""

# %%
with tf.Graph().as_default(), v1.Session() as session:
    image, label = one_example()
    session.run(v1.global_variables_initializer())
    coordinator = tf.train.Coordinator()
    threads = v1.train.start_queue_runners(session, coordinator)
    with course.expect_error(tf.errors.OutOfRangeError):
        session.run(label)
    try:
        coordinator.join(threads)
    except tf.errors.NotFoundError as error:  # its wording depends on the threads' timing
        print("NotFoundError, about", re.search(r"input_producer/\w+/epochs", error.message)[0])

# %% [markdown]
"""
### Images and labels are fetched apart

Each `session.run` takes a new batch. Fetch the images in one run and the labels in the next, and the model
learns from labels that belong to other pictures. Our labels are the records' numbers, so we can see it
happen.
"""

# %% alt=["Two boots labelled as coats, and two bags labelled as dresses."]
with tf.Graph().as_default():
    images, labels = v1.train.batch(one_example(), batch_size=4)
    with running() as session:
        first_images, later_labels = session.run(images), session.run(labels)

titles = [
    f"{paths[i].parent.name},\nlabelled {paths[n].parent.name}" for i, n in enumerate(later_labels)
]
print("records 0 to 3 got the labels", later_labels)
tfr.show(first_images, titles=titles)

# %% [markdown]
"""
Always fetch them together: `session.run([images, labels])`.
"""

# %% [markdown]
"""
## The puzzle of the 20 records

A script writes 20 raw images of 300 by 300 pixels, and reads them back one at a time to check them. It gets
19 and crashes. With one more line, whose result is never used, it gets 8 and crashes. Here is the writing
half, just as real scripts have it.
"""

# %%
Path("scratch/08/puzzle.tfrecord").unlink(missing_ok=True)  # in case you run this cell again
writer = tf.io.TFRecordWriter("scratch/08/puzzle.tfrecord")
for number in range(20):
    features = {
        "image": tfr.bytes_feature(bytes(300 * 300 * 3)),
        "label": tfr.int64_feature(number),
    }
    writer.write(tf.train.Example(features=tf.train.Features(feature=features)).SerializeToString())

# %% [markdown]
"""
And here is the reading half. The extra line is a `shuffle_batch` that is meant for training later. In a
real script, the count depends on the timing of the threads. Our loop with `time.sleep` first waits until
the background threads have filled their queue, so that we get the same result every time.
"""


# %%
def read_puzzle(capacity=None):
    assert not capacity or capacity < 18, "Choose a capacity below 18, so that records are left."
    seen, ending = [], "the end of the data"
    with tf.Graph().as_default():
        reader = v1.TFRecordReader()
        _, record = reader.read(
            v1.train.string_input_producer(["scratch/08/puzzle.tfrecord"], num_epochs=1)
        )
        example = v1.parse_single_example(record, {"label": v1.FixedLenFeature([], tf.int64)})
        label = example["label"]
        if capacity:
            v1.train.shuffle_batch([label], batch_size=2, capacity=capacity, min_after_dequeue=1)
        produced = reader.num_records_produced()
        try:
            with running() as session:
                while capacity and session.run(produced) <= capacity:  # until that queue is full
                    time.sleep(0.02)
                while True:
                    seen.append(int(session.run(label)))
        except tf.errors.DataLossError:
            ending = "DataLossError"
    print(f"{len(seen)} records, from {seen[0]} to {seen[-1]}, then {ending}")


read_puzzle()
read_puzzle(capacity=10)

# %% [markdown]
"""
**First experiment: does the crash come from the reader, or from the file?** Each record has the same size,
so the file's size should be a multiple of that.
"""

# %%
# A record's frame has 16 bytes, of which the first 8 are the payload's length.
record_size = 16 + int.from_bytes(Path("scratch/08/puzzle.tfrecord").read_bytes()[:8], "little")
whole, left_over = divmod(Path("scratch/08/puzzle.tfrecord").stat().st_size, record_size)
whole, left_over > 0

# %% [markdown]
"""
The file is at fault: it has 19 records and part of another. Look at the writing half again. The writer was
never closed, so the end of the last record is still in its buffer, as in
[lesson 02](02_inside_a_tfrecord.ipynb). Close it, and the crash goes away.
"""

# %%
writer.close()
read_puzzle()
read_puzzle(capacity=10)

# %% [markdown]
"""
**Second experiment: who has the first 11?** The missing records are those at the start, and their number is
close to the capacity. If the unused queue has taken them, its capacity should decide how many are missing.
"""

# %%
for capacity in (3, 6, 15):
    print(f"capacity {capacity:2}: ", end="")
    read_puzzle(capacity)

# %% [markdown]
"""
It does: the number of missing records is always the capacity plus one. `start_queue_runners` starts *every*
runner in the graph, whether you use its queue or not. That runner takes records from the same reader until
its queue is full, and then one more, which it holds while it waits for room.

That solves the puzzle. Of 20 records, the open writer lost 1, and the unused queue took 10 + 1, which
left 8. There were two faults, and neither was in the lines that crashed. Let only one part of your graph
take records from a reader.
"""

# %% [markdown]
"""
## Two other readers

### `FixedLengthRecordReader`

Its name suggests "TFRecords whose images have one size". It is really for plain binary files with no
lengths or checksums, such as CIFAR-10's, in which each example is a label byte and then the pixels. It
cuts a file every `record_bytes` bytes. Given a TFRecord file it raises no error, and returns checksums
and keys as if they were pixels.
"""

# %% alt=["A boot, read from the plain file, beside noise, read from the TFRecord file."]
pixels = [tf.io.decode_png(path.read_bytes()).numpy() for path in paths]
Path("scratch/08/plain.bin").write_bytes(
    b"".join(bytes([n]) + image.tobytes() for n, image in enumerate(pixels))
)

pictures = {}
for file in ("scratch/08/plain.bin", "scratch/08/twenty.tfrecord"):
    with tf.Graph().as_default():
        reader = v1.FixedLengthRecordReader(record_bytes=1 + 28 * 28)
        values = tf.io.decode_raw(reader.read(v1.train.string_input_producer([file]))[1], tf.uint8)
        with running() as session:
            pictures[Path(file).name] = session.run(values)[1:].reshape(28, 28)
course.grid(pictures, side=1.5)

# %% [markdown]
"""
### TF-Slim

TF-Slim, a TensorFlow 1 library that many published models use, wraps the same queues. It has three parts. A
`TFExampleDecoder` turns a record into named results, here an image and a label, with one *handler* for
each. Slim's own `Dataset`, which is not that of `tf.data`, joins the decoder to a list of files. A
`DatasetDataProvider` builds the reader and its queues.

Slim's own `Image()` handler fails on current TensorFlow, so we use `ItemHandlerCallback` instead, with a
decoding function of our own.
"""

# %%
import tf_slim as slim

handlers = slim.tfexample_decoder
decoder = handlers.TFExampleDecoder(
    keys_to_features=feature_description,
    items_to_handlers={
        "image": handlers.ItemHandlerCallback(
            ["image/encoded"], lambda found: tf.io.decode_png(found["image/encoded"])
        ),
        "label": handlers.Tensor("image/class/label"),
    },
)
dataset = slim.dataset.Dataset(
    ["scratch/08/twenty.tfrecord"],
    v1.TFRecordReader,
    decoder,
    num_samples=20,
    items_to_descriptions={},
)

# %% alt=["Six pictures of clothes from TF-Slim, with the labels 0 to 5 in order."]
with tf.Graph().as_default():
    provider = slim.dataset_data_provider.DatasetDataProvider(dataset, shuffle=False, num_epochs=1)
    image_and_label = provider.get(["image", "label"])
    with running() as session:
        examples = [session.run(image_and_label) for _ in range(6)]
course.grid({f"label {label}": image for image, label in examples}, side=1.3)

# %% [markdown]
"""
## Old names and new

An old script usually stops at once, with an `AttributeError`, because a name has moved. This table has the
common ones.

| TensorFlow 1 | Today |
|:--|:--|
| `tf.Session`, `tf.placeholder`, `tf.TFRecordReader` | The same under `tf.compat.v1` |
| `tf.train.string_input_producer`, `batch`, `shuffle_batch`, `start_queue_runners` | The same under `tf.compat.v1.train` |
| `tf.initialize_all_variables` | `tf.compat.v1.global_variables_initializer`; with `num_epochs`, `local_variables_initializer` too |
| `tf.python_io.TFRecordWriter` | `tf.io.TFRecordWriter` |
| `tf.python_io.tf_record_iterator` | `tf.data.TFRecordDataset` |
| `tf.gfile.FastGFile`, `tf.gfile.Glob` | `tf.io.gfile.GFile`, `tf.io.gfile.glob` |
| `tf.parse_single_example`, `tf.FixedLenFeature`, `tf.decode_raw`, `tf.read_file` | The same under `tf.io` |
| `tf.image.resize_images` | `tf.image.resize`, which places pixels slightly differently |
| `tf.contrib.slim` | The package `tf_slim`. The rest of `tf.contrib` is gone |
| `array.tostring()` | `array.tobytes()` |
"""

# %% [markdown]
"""
## Recipe
"""

# %% tags=["recipe"]
from tfr_helpers.recipes.tf1 import run_queues


# %%
run_queues(
    "scratch/08/twenty.tfrecord", lambda images, labels: print(images.shape, labels), (28, 28), 8
)

# %% [markdown]
"""
## The same with `tfr_helpers`

`queue_batches` does the four steps, and gives NumPy arrays that you can feed to an old graph. It refuses
settings that would hang. If a runner dies, you get that runner's error, and not the message about a closed
queue. And it always stops its threads when the block ends, even after an error.
"""

# %%
with tfr.queue_batches("scratch/08/twenty.tfrecord", batch_size=8, threads=2) as batches:
    for images, labels in batches:
        print(images.shape, labels)

print("runner threads left:", sum("QueueRunner" in thread.name for thread in threading.enumerate()))

# %% [markdown]
"""
## Your own data

Set `MY_DATA` to your record file or folder. A relative path starts beside this notebook.
"""

# %% tags=["own-data"]
MY_DATA = "scratch/08/twenty.tfrecord"  # or yours: MY_DATA = "records/"

# %% alt=["A batch of six pictures of clothes, titled 0 to 5."]
mine = course.beside_notebook(MY_DATA)
with tfr.queue_batches(mine, batch_size=6, size=(64, 64)) as batches:
    tfr.show(next(batches), classes=tfr.class_names(mine))

# %% [markdown]
"""
## Summary

- A queue pipeline is a graph *and* threads. Initialize local variables, start the runners, and join
  them.
- A hang means that nothing fills a queue. "Closed and has insufficient elements" means the end, or
  a dead runner.
- Every runner in the graph consumes records, and every `session.run` consumes a batch.
- Close the writer before you read.

Further reading: TensorFlow's pages on
[`shuffle_batch`](https://www.tensorflow.org/api_docs/python/tf/compat/v1/train/shuffle_batch) and
[`Coordinator`](https://www.tensorflow.org/api_docs/python/tf/train/Coordinator), and
[TF-Slim's README](https://github.com/google-research/tf-slim).
"""

# %% [markdown]
"""
## Exercises

Change each starter cell until its check prints "Correct". A solution is folded away below it.

**1.** Three epochs of our 20 records go through `run_queues`, in batches of 8. Predict the size of
each batch, in order.
"""

# %% tags=["exercise"]
predicted = [8, 8, 4]

# The check, which you need not change.
sizes = []
run_queues(
    "scratch/08/twenty.tfrecord", lambda _, labels: sizes.append(len(labels)), (28, 28), 8, epochs=3
)
course.check(np.array_equal(predicted, sizes), "Can the queue of examples see where an epoch ends?")

# %% tags=["solution"]
# @title Solution 1
# The queue sees one stream of 60 records, so only the very last batch is short.
predicted = [8] * 7 + [4]

# %% [markdown]
"""
**2.** Fix this loop, so that it gets all 20 images, each with its own label.
"""

# %% tags=["exercise"]
got = []
with tf.Graph().as_default():
    image, label = one_example()
    with running() as session:
        while True:
            got.append((session.run(image), session.run(label)))

# The check, which you need not change.
is_right = len(got) == 20 and all(np.array_equal(one, pixels[number]) for one, number in got)
course.check(is_right, "Each session.run takes a new record. Ask for both in one run.")

# %% tags=["solution"]
# @title Solution 2
got = []
with tf.Graph().as_default():
    image, label = one_example()
    with running() as session:
        while True:
            got.append(session.run([image, label]))

# %% [markdown]
"""
**3.** Do the four steps of running a queue yourself, with this `coordinator` and without `running`. Collect
all 20 labels in `seen`, from batches of 8. This session has a timeout, so a forgotten step cannot hang your
kernel.
"""

# %% tags=["exercise"]
seen, coordinator = [], tf.train.Coordinator()
config = v1.ConfigProto(operation_timeout_in_ms=5000)
with tf.Graph().as_default(), v1.Session(config=config) as session:
    _, labels = v1.train.batch(one_example(), 8, allow_smaller_final_batch=True)

# The check, which you need not change.
is_right = np.array_equal(np.hstack([[], *seen]), range(20)) and coordinator.joined
course.check(is_right, "Initialize, start the runners, loop to the end, and join them.")

# %% tags=["solution"]
# @title Solution 3
seen, coordinator = [], tf.train.Coordinator()
config = v1.ConfigProto(operation_timeout_in_ms=5000)
with tf.Graph().as_default(), v1.Session(config=config) as session:
    _, labels = v1.train.batch(one_example(), 8, allow_smaller_final_batch=True)
    session.run(v1.local_variables_initializer())
    threads = v1.train.start_queue_runners(session, coordinator)
    try:
        while True:
            seen.extend(session.run(labels))
    except tf.errors.OutOfRangeError:
        pass
    finally:
        coordinator.request_stop()
        coordinator.join(threads)
