# %% [markdown]
"""
# 09 · `tf.data`

**How do I move a queue pipeline to `tf.data`, and which of its options really make it faster?**

`tf.data` is TensorFlow's tool for bringing data to a model. We first try its steps on six numbers. Then we
translate the pipeline of [lesson 08](08_queue_readers.ipynb), and check that the batches are equal. After
that we measure each speed-up, look at how well a shuffle mixes, and make two mistakes that spoil training
without an error.

If you have no TensorFlow 1 code, run every cell, but do not read the code with queues.
"""

# %% tags=["setup"]
NEEDS = {"ipywidgets": "ipywidgets"}

# %%
from tfr_helpers import course

course.start("09")

import time
import warnings
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from PIL import Image

import tfr_helpers as tfr
from tfr_helpers.course import diagrams

v1 = tf.compat.v1

# %% [markdown]
"""
## Six numbers, one step at a time

A `Dataset` gives its elements one after another, when you loop over it. The simplest one comes from a list,
through `from_tensor_slices`. Our helper `elements` loops over a dataset, and collects what it gives.
"""


# %%
def elements(dataset):
    return [element.numpy().tolist() for element in dataset]


six = tf.data.Dataset.from_tensor_slices([1, 2, 3, 4, 5, 6])
elements(six)

# %% [markdown]
"""
`map` applies a function to each element. It returns a new dataset, and leaves `six` as it is. Nothing is
computed until you loop over the new one.
"""

# %%
tens = six.map(lambda number: 10 * number)
elements(tens)

# %% [markdown]
"""
`shuffle` gives the elements in a random order. Its first argument is how many it holds at a time to choose
from, here all six. Each loop over the dataset, which in training is an epoch, gets a new order.
"""

# %%
shuffled = tens.shuffle(6, seed=1)
elements(shuffled), elements(shuffled)

# %% [markdown]
"""
`batch` stacks several elements into one. The last batch has what is left.
"""

# %%
elements(shuffled.batch(4))

# %% [markdown]
"""
A chain of such steps is a *pipeline*, and their order matters. Here `batch` comes before `shuffle`. The
batches then change places, but 1 and 2 always stay together.
"""

# %%
elements(six.batch(2).shuffle(3, seed=1))

# %% [markdown]
"""
## Records to read

A pipeline for images has the same steps, with records in place of numbers. Speed can only be measured on
real photographs, so we cut 640 pieces from four of them, and write those as JPEG into four shards. The
label says which photograph a piece is from, and `files` lists the shards.
"""

# %% alt=["Four pieces of photographs, each titled with the name of its photograph."]
photos = sorted(tfr.sample_data("photos", copy_to="scratch/09").iterdir())
whole = [Image.open(path) for path in photos]
for number, (x, y) in enumerate(np.random.default_rng(0).integers(0, (150, 60), size=(640, 2))):
    folder = Path("scratch/09/pieces", photos[number % 4].stem)
    folder.mkdir(parents=True, exist_ok=True)
    whole[number % 4].crop((x, y, x + 300, y + 240)).save(folder / f"{number}.jpg", quality=90)

tfr.write("scratch/09/pieces", "scratch/09/records", shards=4)
files = sorted(str(path) for path in Path("scratch/09/records").glob("*.tfrecord"))
tfr.show("scratch/09/records", n=4)

# %% [markdown]
"""
## The pipeline with queues

`parse` turns one record into an image and its label. Both of our pipelines use it. `with_queues` is the
pipeline of lesson 08.
"""

# %%
feature_description = {
    "image/encoded": tf.io.FixedLenFeature([], tf.string),
    "image/class/label": tf.io.FixedLenFeature([], tf.int64),
}


def parse(record):
    example = tf.io.parse_single_example(record, feature_description)
    image = tf.io.decode_jpeg(example["image/encoded"], channels=3)
    return tf.image.resize(image, (128, 128)), example["image/class/label"]


# %%
def with_queues(threads=1):
    with tf.Graph().as_default():
        names = v1.train.string_input_producer(files, num_epochs=1, shuffle=False)
        _, record = v1.TFRecordReader().read(names)
        batch = v1.train.batch(
            parse(record), 32, threads, capacity=128, allow_smaller_final_batch=True
        )
        session, coordinator = v1.Session(), tf.train.Coordinator()
        session.run(v1.local_variables_initializer())
        runners = v1.train.start_queue_runners(session, coordinator)
    try:
        while True:
            yield session.run(batch)
    except tf.errors.OutOfRangeError:
        pass
    finally:
        coordinator.request_stop()
        coordinator.join(runners)
        session.close()


# %% [markdown]
"""
## The same in `tf.data`

With `tf.data`, the whole pipeline is one line. `TFRecordDataset` reads the records, `map` calls `parse` on
each, and `batch` stacks 32. It uses background threads too, but starts and stops them for you. The table
translates each part of the old code.

| With queues | With `tf.data` |
|:--|:--|
| `string_input_producer` and `TFRecordReader` | `TFRecordDataset(files)` |
| `parse(record)`, with `num_threads` | `.map(parse, num_parallel_calls)` |
| `batch` with `allow_smaller_final_batch` | `.batch(n)`. To leave out a smaller last batch, add `drop_remainder=True` |
| `shuffle_batch` with `min_after_dequeue` | `.shuffle(buffer_size).batch(n)` |
| `capacity` | `.prefetch(n)`, counted in batches |
| `num_epochs` | `.repeat(n)`; or loop again, as `model.fit(epochs=)` does |
| Initializer, `Coordinator`, runners, `OutOfRangeError` | `for batch in dataset` |
"""

# %%
plain = tf.data.TFRecordDataset(files).map(parse).batch(32)

pairs = list(zip(with_queues(), plain, strict=True))
equal = all(np.array_equal(old[i], new[i]) for old, new in pairs for i in (0, 1))
print(len(pairs), "batches; images and labels equal:", equal)

# %% [markdown]
"""
### Listing the files

Much code starts with `Dataset.list_files`, which finds the files by a pattern. It also shuffles them,
anew in each epoch. That suits training. For validation and prediction pass `shuffle=False`, or the
results come in another order than you think.
"""

# %%
for shuffle in (True, False):
    listed = tf.data.Dataset.list_files("scratch/09/records/*.tfrecord", shuffle=shuffle, seed=1)
    epochs = [[files.index(name.numpy().decode()) for name in listed] for _ in range(2)]
    print(f"shuffle={shuffle}: two epochs take the shards", *epochs)

# %% [markdown]
"""
`list_files` reads square brackets as part of the pattern, so it finds nothing in a folder such as
`photos [new]`. `from_tensor_slices` on a list of paths has no such problem, so the recipes use that.

## What makes it faster?

Guides list five speed-ups, and it is tempting to apply them all without checking. We will measure each.
*Wall* time is what you wait for. *CPU* time is the work done on all cores together, and it varies much less
between runs. Our stopwatch takes the best of three epochs.
"""


# %%
def measure(make_batches, pause=0.0):
    runs = []
    for _ in range(3):
        wall, cpu = time.perf_counter(), time.process_time()
        for _ in make_batches():
            time.sleep(pause)
        runs.append((time.perf_counter() - wall, time.process_time() - cpu))
    return 1000 * np.min(runs, axis=0)


def compare(pipelines, pause=0.0):
    times = {name: measure(pipelines[name], pause) for name in course.progress(pipelines, "Timing")}
    titles = ("ms an epoch, wall time", "ms an epoch, CPU time")
    course.bars(
        {title: {name: t[i] for name, t in times.items()} for i, title in enumerate(titles)}
    )


# %% [markdown]
"""
### Parallel map, interleave and cache

A *parallel map* decodes several images at once, and `AUTOTUNE` lets TensorFlow choose how many.
*Interleave* reads several files at once. *Cache* keeps the decoded images in memory after the first
epoch. Recent versions of TensorFlow make even a plain pipeline work ahead and in parallel, so for a
fair starting point we switch that help off.
"""

# %% alt=["Bar charts of six pipelines. Threads shorten the wall time, and hardly change the CPU time. Only the cache removes nearly all of both."]
AUTO = tf.data.AUTOTUNE
no_help = tf.data.Options()
no_help.experimental_optimization.apply_default_optimizations = False
serial = plain.with_options(no_help)
parallel = tf.data.TFRecordDataset(files).map(parse, AUTO).batch(32)
mixed = tf.data.Dataset.from_tensor_slices(files).interleave(
    tf.data.TFRecordDataset, 4, num_parallel_calls=AUTO
)
interleaved = mixed.map(parse, AUTO).batch(32)
cached = tf.data.TFRecordDataset(files).map(parse, AUTO).cache().batch(32)

compare(
    {
        "queues, 1 thread": with_queues,
        "queues, 4 threads": lambda: with_queues(4),
        "tf.data, serial": lambda: serial,
        "parallel map": lambda: parallel,
        "parallel map, interleave": lambda: interleaved,
        "parallel map, cache": lambda: cached,
    }
)

# %% [markdown]
"""
Read the right-hand chart first. All pipelines but the last do about the same amount of work. Nearly all of
that work is decoding JPEG, and they use the same decoder. Threads spread that work over the cores, in both
systems. The queues add some cost for building a session and for going through Python with each example, but
on JPEG files `tf.data` is not much faster. Its advantage is that it cannot hang, or leave threads running,
as the queues of lesson 08 can.

Only the cache removes the decoding, and it needs memory for every decoded image. A cache repeats exactly
what it got in the first epoch. So put it before every random step, such as shuffling, or the random flips
and crops that are called *augmentation*.

Interleave does not reduce the work, and on a local disk it gains little. It helps when each read must wait
for a network, since it then waits for several files at the same time. The next cell compares two methods.
`flat_map` reads the files one after another, and `interleave` with `cycle_length=4` reads four at once. To
imitate a slow network, our function `slow_records` pauses 40 ms for every 20 records.
"""


# %% alt=["Bar charts for slow storage. Interleave takes under a third of the wall time, for similar CPU time."]
def after_a_wait(block):
    time.sleep(0.04)
    return block


def slow_records(file):
    blocks = tf.data.TFRecordDataset(file).batch(20)
    return blocks.map(lambda block: tf.py_function(after_a_wait, [block], tf.string)).unbatch()


room_to_wait = tf.data.Options()
room_to_wait.threading.private_threadpool_size = 8  # each pause in Python takes up a thread
names = tf.data.Dataset.from_tensor_slices(files).with_options(room_to_wait)

in_turn = names.flat_map(slow_records).batch(32)
together = names.interleave(slow_records, cycle_length=4, num_parallel_calls=4).batch(32)
compare({"one file after another": lambda: in_turn, "interleave": lambda: together})

# %% [markdown]
"""
The work is the same, and most of the waiting is gone. This chart is of reading alone, with no decoding.

### Decode less

A JPEG need not be decoded whole. With `ratio=2`, 4 or 8, `decode_jpeg` gives a half, a quarter or an eighth
of each side, which is enough if you would shrink the image anyway. And if you train on crops,
`decode_and_crop_jpeg` leaves out what lies outside the crop. We try both on photos of 2 megapixels.
"""

# %% alt=["Bar charts of four ways to decode. A ratio of 8, and decoding only the crop, each take about half the time."]
large = [tf.io.encode_jpeg(np.asarray(photo.resize((1600, 1200)))) for photo in whole]
large = tf.data.Dataset.from_tensor_slices(large).repeat(8)
top, left, height, width = WINDOW = (200, 400, 600, 800)
ways = {
    "whole": tf.io.decode_jpeg,
    "ratio=8": lambda data: tf.io.decode_jpeg(data, ratio=8),
    "whole, then crop": lambda data: tf.io.decode_jpeg(data)[top:, left:][:height, :width],
    "only the crop": lambda data: tf.io.decode_and_crop_jpeg(data, WINDOW),
}


def decoded_by(decode):
    images = large.map(lambda data: tf.image.resize(decode(data), (128, 128), "area"), AUTO)
    return lambda: images


compare({name: decoded_by(decode) for name, decode in ways.items()})

# %% [markdown]
"""
Both save less than you might expect, since the decoder must still unpack the compressed bytes up to the
last row that it needs. Choose the ratio so that the image stays at least as large as the model's input. For
a photo that is 1200 pixels high and an input of 224, that is 4. `tf.io.extract_jpeg_shape` gives a JPEG's
size without decoding it.

That cell shrinks with the method `"area"`, which averages all the pixels that one pixel of the smaller
image covers. The default, `"bilinear"`, looks at only four. It is quicker, but turns fine detail into false
patterns, which is called *aliasing*. `"area"` prevents most of that, and so does `antialias=True`. Here is
the cost of each, and its effect on fine rings.
"""

# %% alt=["Bar charts: bilinear is the quickest, then area, then antialias.", "Shrunk rings. Bilinear shows many false rings, area faint ones, and antialias plain grey."]
methods = {"bilinear": {}, "area": {"method": "area"}, "antialias=True": {"antialias": True}}
decoded = large.map(tf.io.decode_jpeg).cache()


def resized_by(options):
    images = decoded.map(lambda image: tf.image.resize(image, (128, 128), **options), AUTO)
    return lambda: images


compare({name: resized_by(options) for name, options in methods.items()})

rows, columns = np.mgrid[:900, :900]
rings = np.uint8(127 + 127 * np.cos((rows**2 + columns**2) / 900))[..., None].repeat(3, axis=2)
course.grid(
    {name: np.uint8(tf.image.resize(rings, (128, 128), **how)) for name, how in methods.items()}
)

# %% [markdown]
"""
The original has only one set of rings, around its top left corner. Further from that corner, they become
too fine to see, and the right result is plain grey. All the other rings that you see are aliasing.

### Batch before parse

When records are small or raw, there is little to decode, and most of the time goes into *calling* the
parser for each record. Then it is faster to batch the records first, and parse each batch in one call. We
try it on 2,000 small pictures of clothes, stored raw. For comparison, `tfr.queue_batches` reads them with
queues.
"""

# %% alt=["Bar charts for small raw records. The queues are by far the slowest, and batching before parsing is the quickest."]
tfr.write(tfr.sample_data("clothes", copy_to="scratch/09"), "scratch/09/small", storage="raw")
small = tf.data.TFRecordDataset("scratch/09/small/train-00000-of-00001.tfrecord")


def parse_raw(records):  # one record, or a batch of them
    example = tf.io.parse_example(records, feature_description)
    return tf.io.decode_raw(example["image/encoded"], tf.uint8), example["image/class/label"]


one_by_one, batch_first = small.map(parse_raw).batch(100), small.batch(100).map(parse_raw)
assert np.array_equal(next(iter(one_by_one))[0], next(iter(batch_first))[0])


def small_with_queues():
    with tfr.queue_batches("scratch/09/small", batch_size=100, channels=1, scale=None) as batches:
        yield from batches


compare(
    {
        "queues": small_with_queues,
        "parse, then batch": lambda: one_by_one,
        "batch, then parse": lambda: batch_first,
    }
)

# %% [markdown]
"""
With nothing to decode, `tf.data` is several times as fast as the queues, and it is faster still if it
batches first.

### Prefetch

So far nothing used the batches. In training, a plain pipeline rests while the model works, and the
model rests while the next batch is made. `prefetch` makes the next batch in the background, as a
queue always did.
"""

# %% alt=["Diagram of two time lines. Without prefetch, reading and training take turns. With it they overlap, and four steps end sooner."]
diagrams.prefetch()

# %% [markdown]
"""
To imitate a model's work on a GPU, we pause 20 ms after each batch.
"""

# %% alt=["Bar charts with a pause for each batch. Prefetch nearly halves the serial pipeline's wall time, for the same CPU time."]
prefetching = serial.prefetch(2)

compare(
    {
        "queues, 1 thread": with_queues,
        "serial": lambda: serial,
        "serial, prefetch": lambda: prefetching,
    },
    pause=0.02,
)

# %% [markdown]
"""
Prefetching saves no work, only waiting. It costs one line, so end every pipeline with it.
"""

# %% [markdown]
"""
## How well does `shuffle` mix?

`shuffle(n)` does not see the whole data set. It holds `n` records in its *shuffle buffer*, gives out one
at random, and takes the next one in.
"""

# %% alt=["Diagram of a shuffle buffer of four records. One leaves at random, and the next from the file takes its place."]
diagrams.shuffle_buffer()

# %% [markdown]
"""
We shuffle the numbers 0 to 999, and plot where each ends up. A full shuffle fills the square
evenly. If you are running this notebook, there is a slider below the pictures: find the smallest buffer
with which the last tenth of the file reaches the first tenth of the epoch.
"""


# %% alt=["Position in the file against position in the epoch. A buffer of 10 gives a thin diagonal, 100 a wide one, and 1000 fills the square."]
def draw_shuffle(axis, size):
    order = tf.data.Dataset.range(1000).shuffle(size, seed=0).batch(1000).get_single_element()
    axis.plot(order, ".", markersize=2)
    axis.set(
        title=f"buffer of {size}", xlabel="position in the epoch", ylabel="position in the file"
    )


course.slider(
    "Buffer size", [1, 10, 30, *range(100, 1001, 50)], draw_shuffle, still=(10, 100, 1000)
)

# %% [markdown]
"""
With a small buffer, the start of the file is still the start of the epoch. A buffer for a whole large data
set does not fit in memory, so mix in three places: shuffle when writing, shuffle the order of the shards,
and use a buffer.

Put `shuffle` before `map`, since the records take less memory before they are decoded. With a cache, the
order must be `map`, `cache`, `shuffle` instead. Always shuffle before `batch`, or each batch has the same
examples in every epoch.
"""

# %% [markdown]
"""
## Two classic mistakes

### Splitting after shuffling

This looks like a fair way to hold out 20 of 100 examples. `take(20)` gives the first 20, and `skip(20)`
gives the rest. But `shuffle` makes a new order each time that it is read. So the 20 that are taken are not
the 20 that are skipped.
"""

# %%
numbers = tf.data.Dataset.range(100).shuffle(100, seed=0)
val, train = numbers.take(20), numbers.skip(20)

leaked = set(val.as_numpy_iterator()) & set(train.as_numpy_iterator())
print(len(leaked), "of the 20 validation examples are trained on in the first epoch")

# %% [markdown]
"""
The model is then validated on examples that it has trained on, and its score is far too high. Split when
you write, into separate files.

### `steps_per_epoch` on a dataset that ends

A record file does not store its count, so the dataset's length, its *cardinality*, is unknown. So many
people tell `fit` the number of batches in an epoch, with its argument `steps_per_epoch`. A *step* is the
training on one batch. Let us count the steps that Keras then really takes in each of four epochs.
"""


# %%
def steps_in_each_epoch(dataset, **options):
    model = keras.Sequential([keras.Input((784,)), keras.layers.Dense(10, activation="softmax")])
    model.compile("sgd", "sparse_categorical_crossentropy")
    totals = [0]
    note = keras.callbacks.LambdaCallback(
        on_epoch_end=lambda *_: totals.append(int(model.optimizer.iterations))
    )
    with warnings.catch_warnings(action="ignore"):  # "Your input ran out of data"
        model.fit(dataset, epochs=4, shuffle=False, verbose=0, callbacks=[note], **options)
    return np.diff(totals).tolist()


print("length unknown:", batch_first.cardinality().numpy() == tf.data.UNKNOWN_CARDINALITY)
steps_in_each_epoch(batch_first, steps_per_epoch=20)

# %% [markdown]
"""
Every second epoch is empty. Keras stops after step 20, but keeps its place in the dataset. The next epoch
asks for batch 21, and there is none. Only then does Keras start again from the beginning.

So leave `steps_per_epoch` out, and tell the dataset its length instead. Before `batch`, the length is the
number of records. After it, as here, it is the number of batches, 20. It must be exact: with a length that
is too low, data can be lost with no warning.
"""

# %%
counted = batch_first.apply(tf.data.experimental.assert_cardinality(20))
steps_in_each_epoch(counted)

# %% [markdown]
"""
The other fix is the one that you will see most often. `.repeat()` makes the dataset endless, and
`steps_per_epoch` says where to cut it into epochs. The two belong together: `.repeat()` alone makes a first
epoch that never ends. Do not call `.repeat()` on your `validation_data`. Keras reads that to its end after
each epoch, so it would never finish, unless you limit it with `validation_steps`.
"""

# %%
train, val = batch_first.skip(4), batch_first.take(4)  # 16 batches, and 4
steps_in_each_epoch(train.repeat(), steps_per_epoch=16, validation_data=val)

# %% [markdown]
"""
## Recipe
"""

# %% tags=["recipe"]
from tfr_helpers.recipes.pipelines import training_pipeline


# %% [markdown]
"""
## The same with `tfr_helpers`

`tfr.batches` is that pipeline, with the count taken from the manifest and the buffer sized to fit in
memory. It also uses three ideas from this lesson. It decodes a large JPEG at a reduced size, which skips
work. It shrinks with `"area"`, which prevents most aliasing. And where it can, it parses a whole batch in
one call. For that, the images must be raw and already of the right size, with no boxes and no augmentation.

`tfr.read` stops before resizing and batching, for when you want steps of your own. Both return ordinary
datasets.
"""

# %%
ours = tfr.batches("scratch/09/records", size=(128, 128), shuffle=True)
theirs = training_pipeline(files, count=640, size=(128, 128))
len(ours), len(theirs), ours.element_spec == theirs.element_spec

# %% [markdown]
"""
## Your own data

Set `MY_DATA` to your records, and see how many images a second this machine can supply. If your model
trains on fewer images a second than that, a faster input would not help. A relative path starts beside this
notebook.
"""

# %% tags=["own-data"]
MY_DATA = "scratch/09/records"  # or yours: MY_DATA = "records/"

# %% tags=["nbval-ignore-output"]
my_records = course.beside_notebook(MY_DATA)
mine = tfr.batches(my_records, size=(224, 224), as_dict=True).take(50)
images = sum(len(batch["image"]) for batch in mine)
print(f"{1000 * images / measure(lambda: mine)[0]:,.0f} images a second")
assert images == min(tfr.count(my_records), 50 * 32)

# %% [markdown]
"""
## Summary

- `tf.data` gives the same batches as the queues, with no threads to start and stop. The order is: files,
  shuffle, parse, batch, prefetch.
- Decoding is the cost. Spread it with a parallel map, reduce it with `ratio=` or `decode_and_crop_jpeg`, or
  avoid it with a cache or smaller images.
- A shuffle buffer mixes only neighbours, and makes a new order in each epoch. So never split a dataset
  after its `.shuffle`.
- Give a dataset its cardinality. If you use `steps_per_epoch` instead, add `.repeat()`.

Further reading: TensorFlow's guides to [`tf.data`](https://www.tensorflow.org/guide/data) and to
[its performance](https://www.tensorflow.org/guide/data_performance).
"""

# %% [markdown]
"""
## Exercises

Change each starter cell until its check prints "Correct". A solution is folded away below it.

**1.** Every epoch of this dataset comes in the same order, in spite of the shuffle. Fix it, so that the
order changes, and each number is still decoded only once.
"""

# %%
calls = tf.Variable(0)


def decode(number):
    calls.assign_add(1)
    return number


# %% tags=["exercise"]
dataset = tf.data.Dataset.range(50).shuffle(50).map(decode).cache()

# The check, which you need not change.
calls.assign(0)
first, second = (list(dataset.as_numpy_iterator()) for _ in range(2))
course.check(first != second and calls == 50, "A cache replays all that comes before it.")

# %% tags=["solution"]
# @title Solution 1
dataset = tf.data.Dataset.range(50).map(decode).cache().shuffle(50)

# %% [markdown]
"""
**2.** Translate this pipeline into `tf.data`. It must give the same number of batches, of the same size,
and mix the examples too.

```python
names = tf.train.string_input_producer(files, num_epochs=2)
_, record = tf.TFRecordReader().read(names)
batch = tf.train.shuffle_batch(parse(record), 50, capacity=400, min_after_dequeue=200)
```
"""

# %% tags=["exercise"]
dataset = tf.data.TFRecordDataset(files).map(parse).batch(50)

# The check, which you need not change.
got = [labels.numpy() for _, labels in dataset]
in_file_order = np.concatenate([labels for _, labels in plain] * 2)
is_mixed = got[0].tobytes() not in in_file_order.tobytes()
is_right = is_mixed and [len(labels) for labels in got] == [50] * 25
course.check(is_right, "Repeat and shuffle before you batch. What becomes of a short last batch?")

# %% tags=["solution"]
# @title Solution 2
dataset = (
    tf.data.TFRecordDataset(files)
    .repeat(2)
    .shuffle(200)
    .map(parse, tf.data.AUTOTUNE)
    .batch(50, drop_remainder=True)
    .prefetch(tf.data.AUTOTUNE)
)

# %% [markdown]
"""
**3.** Suppose that you cannot write the records again. Use `take` and `skip` so that nothing leaks, and
the training examples still come in a new order in each epoch.
"""

# %% tags=["exercise"]
numbers = tf.data.Dataset.range(100).shuffle(100, seed=0)
val, train = numbers.take(20), numbers.skip(20)

# The check, which you need not change.
held_out, first, second = (list(part.as_numpy_iterator()) for part in (val, train, train))
is_split = len(held_out) == 20 and sorted(held_out + second) == list(range(100))
course.check(is_split and first != second, "Cut first, and then shuffle only the training part.")

# %% tags=["solution"]
# @title Solution 3
# This is a fair split only if the records were shuffled when they were written.
numbers = tf.data.Dataset.range(100)
val, train = numbers.take(20), numbers.skip(20).shuffle(80)
