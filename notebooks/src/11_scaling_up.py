# %% [markdown]
"""
# 11 · Scaling up

**What changes when the data set is large, and one machine is not enough?**

The calls stay the same. What changes is that conversion takes long enough to be interrupted, that
several workers must share the data, and that an expensive GPU may sit waiting for it. This lesson
meets each of those in miniature, and then hands the records to other libraries. It builds on the
pipelines of [lesson 09](09_tf_data.ipynb).
"""

# %% tags=["setup"]
NEEDS = {
    "distributed": "dask[distributed]",
    "tensorflow_datasets": "tensorflow-datasets",
    "importlib_resources": "importlib-resources",
    "tensorflow_metadata.proto.v0.schema_pb2": "tensorflow-metadata<1.18",
}

# %%
from tfr_helpers import course

course.start()

import errno
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from PIL import Image

import tfr_helpers as tfr

# %% [markdown]
"""
Later we train on two devices. We make them by dividing the CPU in two, which must happen before
TensorFlow runs anything. Our data is 400 pieces of photographs, in four classes.
"""

# %%
cpu = tf.config.list_physical_devices("CPU")[0]
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)

for photo in sorted(tfr.sample_data("photos", copy_to=".").iterdir()):
    Path("pieces", photo.stem).mkdir(parents=True, exist_ok=True)
    whole = Image.open(photo).resize((900, 600))
    for n in range(100):
        whole.crop((2 * n, n, 2 * n + 640, n + 480)).save(
            f"pieces/{photo.stem}/{n}.jpg", quality=90
        )

# %% [markdown]
"""
## How many shards?

A shard is the unit of everything: of writing in parallel, of reading in parallel, of shuffling, and
of what one damaged file can cost. Too few, and workers stand idle. Too many, and you are back to
small files. About 100 MB each is a good size, and is what `tfr.write` aims for. We ask for more
than our tiny data set needs.
"""

# %%
tfr.write("pieces", "full_size", shards=6)
tfr.show("full_size", n=4)

# %% [markdown]
"""
## Shrink once, when writing

If the model takes 64 by 96 pixels, then decoding 480 by 640 in every epoch is nearly all waste.
Shrinking when writing is the largest saving that there is. Keep the originals, and leave some
margin if you crop at random.
"""

# %%
tfr.write("pieces", "small", shards=6, size=(64, 96))


def milliseconds(dataset):
    list(dataset.take(1))  # the first batch also pays for starting up
    start = time.perf_counter()
    for _ in dataset:
        pass
    return 1000 * (time.perf_counter() - start)


paths = {"full size": "full_size", "shrunk when written": "small"}
course.bars(
    {
        "kB on disk": {
            name: sum(f.stat().st_size for f in Path(path).iterdir()) / 1000
            for name, path in paths.items()
        },
        "ms an epoch": {
            name: milliseconds(tfr.batches(path, size=(64, 96))) for name, path in paths.items()
        },
    }
)

# %% [markdown]
"""
## Sharing the data among workers

In data-parallel training each worker, a GPU or a machine, must see its own part of each epoch. In
plain TensorFlow, `shard(n, i)` keeps every `n`-th element. Apply it to the *file names*, so that a
worker does not read what it will throw away.
"""


# %%
def records_for(files, worker, workers):
    own = tf.data.Dataset.from_tensor_slices(sorted(map(str, files))).shard(workers, worker)
    return own.flat_map(tf.data.TFRecordDataset)


files = sorted(Path("small").glob("*.tfrecord"))
[len(list(records_for(files, worker, 2))) for worker in range(2)]

# %% [markdown]
"""
## Two classic mistakes

### Shards that do not divide among the workers

Six files among four workers give two of them twice as much. Among eight, two get nothing. Workers
that train in step wait for each other, so one that runs out early stalls or ends the epoch for all.
"""

# %%
{workers: [len(list(records_for(files, i, workers))) for i in range(workers)] for workers in (4, 8)}

# %% [markdown]
"""
### Shuffling before sharding

Each worker runs its own copy of the pipeline. If the files are shuffled first, each shards a
different order: some files are read twice, and others never.
"""


# %%
def own_files(worker):
    numbers = tf.data.Dataset.range(6).shuffle(
        6, seed=10 + worker
    )  # as two unseeded machines would
    return sorted(int(number) for number in numbers.shard(2, worker))


own_files(0), own_files(1)

# %% [markdown]
"""
Shard first, and shuffle afterwards.
"""

# %% [markdown]
"""
## Recipe
"""

# %% tags=["recipe"]
# Recipe, ready to copy: give each worker its own records
import glob
from pathlib import Path

import tensorflow as tf


def worker_records(files, worker, workers, seed=None):
    """Return this worker's share of the serialised records, shuffled. Parse and batch it afterwards.

    Assumes uncompressed files of about equal length, and the same list on every worker. If they do
    not divide evenly, each worker reads all the files and keeps every n-th record.
    """
    if isinstance(files, str | Path):
        files = [files] if Path(files).is_file() else sorted(glob.glob(str(files)))
    if not (files := [str(file) for file in files]):
        raise FileNotFoundError("No record file was given, or none matches the pattern")
    names = tf.data.Dataset.from_tensor_slices(sorted(files))
    if len(names) % workers == 0:
        own = names.shard(workers, worker).shuffle(len(names), seed)
        records = own.interleave(tf.data.TFRecordDataset, 4, num_parallel_calls=tf.data.AUTOTUNE)
    else:
        records = names.flat_map(tf.data.TFRecordDataset).shard(workers, worker)
    return records.shuffle(2000, seed)


# %%
[len(list(worker_records("small/train-*", worker, 4))) for worker in range(4)]

# %% [markdown]
"""
## The same with `tfr_helpers`

The manifest knows each shard's length, so `shard=(i, n)` can give each worker an equal run of
records, and open only the files that the run touches. Mind the order: the worker comes first here,
and second in `Dataset.shard`.
"""

# %%
[len(tfr.read("small", shard=(worker, 8))) for worker in range(8)]

# %% [markdown]
"""
### Training on several devices

On one machine you need not shard at all. `MirroredStrategy` keeps a copy of the model on each
device, and Keras divides each batch among them, so `batch_size` is the total. With no argument it
takes all your GPUs. Across machines, pass `shard=` inside
`strategy.distribute_datasets_from_function`.
"""

# %% tags=["nbval-ignore-output"]
strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
with strategy.scope():
    model = keras.Sequential(
        [
            keras.Input((64, 96, 3)),
            keras.layers.Conv2D(8, 3, 4, activation="relu"),
            keras.layers.Flatten(),
            keras.layers.Dense(4, activation="softmax"),
        ]
    )
    model.compile("adam", "sparse_categorical_crossentropy")

losses = model.fit(
    tfr.batches("small", batch_size=40, shuffle=True), epochs=4, shuffle=False, verbose=0
).history["loss"]
print(
    f"{strategy.num_replicas_in_sync} devices; the loss went from {losses[0]:.2f} to {losses[-1]:.2f}"
)
assert strategy.num_replicas_in_sync == 2 and losses[-1] < losses[0]

# %% [markdown]
"""
### Is the GPU waiting for input?

Time an epoch on your real pipeline. Then time it on one batch that is kept in memory and repeated,
which costs nothing to read. The difference is what input costs you. If there is none, no tuning of
the pipeline will help.
"""


# %%
def epoch_milliseconds(dataset):
    on_one_device, marks = keras.models.clone_model(model), []
    on_one_device.compile("adam", "sparse_categorical_crossentropy")
    clock = keras.callbacks.LambdaCallback(
        on_epoch_end=lambda *_: marks.append(time.perf_counter())
    )
    on_one_device.fit(dataset, epochs=4, shuffle=False, verbose=0, callbacks=[clock])
    return 1000 * min(np.diff(marks))


pipelines = {name: tfr.batches(path, batch_size=40, size=(64, 96)) for name, path in paths.items()}
pipelines["one batch, repeated"] = tf.data.Dataset.from_tensors(
    next(iter(pipelines["full size"]))
).repeat(10)
course.bars(
    {"ms to train for an epoch": {name: epoch_milliseconds(d) for name, d in pipelines.items()}}
)

# %% [markdown]
"""
The stored chart was measured on a CPU; this test was not run on a GPU. The faster the device, the
larger the share that input takes.

### Going on after an interruption

A long conversion will some day meet a full disk, a time limit or Ctrl-C. We stage that with an
*executor*, the object that runs each shard's job, which fails after four shards of six.
"""


# %%
class FailsAfterFour(ThreadPoolExecutor):
    jobs = 0

    def submit(self, *job):
        self.jobs += 1
        return super().submit(*job) if self.jobs <= 4 else super().submit(self.fail)

    def fail(self):
        raise OSError(errno.ENOSPC, "No space left on device")


shutil.rmtree("resumed", ignore_errors=True)
with FailsAfterFour(max_workers=1) as executor, course.expect_error(tfr.DataError):
    tfr.write("pieces", "resumed", shards=6, size=(64, 96), executor=executor)

# %% [markdown]
"""
Nobody can train on the unfinished data set by accident. The same call takes over the finished
shards, and ends with the very bytes of the undisturbed run.
"""


# %%
def same_files(one, other):
    return all(
        path.read_bytes() == Path(other, path.name).read_bytes() for path in Path(one).iterdir()
    )


with course.expect_error(tfr.DataError):
    tfr.count("resumed")

tfr.write("pieces", "resumed", shards=6, size=(64, 96))
same_files("small", "resumed")

# %% [markdown]
"""
### The same call on a cluster

Dask offers an executor too. Here its workers are two processes on this machine. For a real cluster,
start `dask scheduler` once and `dask worker` on each machine, and give `Client` the scheduler's
address. Every machine needs the package, and must see the images and the output folder under the
same paths.
"""

# %%
from distributed import Client, LocalCluster

with (
    LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster,
    Client(cluster) as client,
):
    executor = client.get_executor(
        pure=False
    )  # writing has effects, so Dask must not reuse results
    tfr.write("pieces", "from_dask", shards=6, size=(64, 96), executor=executor, overwrite=True)
same_files("small", "from_dask")

# %% [markdown]
"""
### Colab's disk and Drive

A Colab machine's own disk is fast, and is wiped when the session ends. A mounted Drive lasts, but
each file on it is a request over the network, so reading many small images from it is very slow.
Convert once, keep the *records* on Drive, and copy them to the local disk at the start of each
session. This advice was not run in Colab.

```python
shutil.copytree("/content/drive/MyDrive/records", "/content/records")
assert tfr.verify("/content/records").ok
```

### TFDS and other readers

`to_tfds` writes a copy that TensorFlow Datasets loads, with its lengths and its slices.
"""

# %%
import tensorflow_datasets as tfds

shutil.rmtree("for_tfds", ignore_errors=True)
builder = tfds.builder_from_directory(tfr.to_tfds("small", "for_tfds"))
tenth = builder.as_dataset(split="train[:10%]")
len(tenth), builder.info.features["label"].names

# %% [markdown]
"""
Other readers need no copy. The `tfrecord` package, which PyTorch users take, and NVIDIA's DALI want
an *index* beside each shard, with each record's offset and length, so that they can start in the
middle of a file.
"""

# %%
tfr.write("pieces", "indexed", size=(64, 96), storage="raw", index=True)
print(*Path("indexed/index/train-00000-of-00001.idx").read_text().splitlines()[:3], sep="\n")

# %% [markdown]
"""
The package's tests read such files with `tfrecord`, in a process of its own, since it cannot be
imported beside TensorFlow. DALI was not run.
"""

# %% [markdown]
"""
## Your own data

Set `MY_DATA` to a *small part* of your images, to estimate the conversion of a million like them. A
relative path starts beside this notebook.
"""

# %% tags=["own-data"]
MY_DATA = Path.cwd() / "pieces"  # yours, such as "my_photos"

# %% tags=["nbval-ignore-output"]
start = time.perf_counter()
report = tfr.write(course.beside_notebook(MY_DATA), "trial", max_side=256, overwrite=True)
factor = 1_000_000 / report.written
minutes = factor * (time.perf_counter() - start) / 60
gigabytes = factor * sum(path.stat().st_size for path in Path("trial").glob("*.tfrecord")) / 1e9
print(
    f"About {minutes:.0f} minutes on this machine, for {gigabytes:.0f} GB in {10 * gigabytes:.0f} shards"
)
assert tfr.verify("trial").ok

# %% [markdown]
"""
## Summary

- Aim for shards of about 100 MB, and shrink images when writing.
- Shard first, then shuffle, and give each worker an equal share.
- Compare with a repeated batch before you tune the input.
- An interrupted conversion goes on with the same call, on one machine or many.
"""

# %% [markdown]
"""
## Exercises

**1.** Equal counts do not prove that the shares are right. Show that three workers together see
every record exactly once.
"""

# %% tags=["exercise"]
shares = [tfr.read("small", shard=(worker, 3)) for worker in range(3)]
[len(share) for share in shares]

# %% tags=["solution"]
# @title Solution 1
names = [example["name"].numpy() for share in shares for example in share]
len(names), len(set(names))

# %% [markdown]
"""
**2.** `size=` stretches every image to one shape. Write the pieces so that they keep their
proportions, with no side above 96.
"""

# %% tags=["exercise"]
tfr.write("pieces", "exercise", size=(96, 96), overwrite=True)
next(iter(tfr.read("exercise")))["image"].shape

# %% tags=["solution"]
# @title Solution 2
tfr.write("pieces", "exercise", max_side=96, overwrite=True)
next(iter(tfr.read("exercise")))["image"].shape

# %% [markdown]
"""
**3.** Use TFDS's slices to hold out the second fifth of the records, and train on the rest, as one
fold of a cross-validation.
"""

# %% tags=["exercise"]
[len(builder.as_dataset(split=split)) for split in ("train[:20%]", "train[20%:]")]

# %% tags=["solution"]
# @title Solution 3
[len(builder.as_dataset(split=split)) for split in ("train[20%:40%]", "train[:20%]+train[40%:]")]
