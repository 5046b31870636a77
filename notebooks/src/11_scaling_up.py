# %% [markdown]
"""
# 11 · Scaling up

**What changes when the data set is large, and one machine is not enough?**

The calls stay the same, but four things change. Several machines must share the data. An expensive GPU may
have to wait for it. A conversion takes long enough to be interrupted. And the records lie in cloud storage.
This lesson tries each of those on a small scale, and then hands the records to other libraries. It builds
on the pipelines of [lesson 09](09_tf_data.ipynb).
"""

# %% tags=["setup"]
NEEDS = {
    "distributed": "dask[distributed]",
    "s3fs": "s3fs>=2025.3",
    "flask_cors": "flask-cors",
    "moto.server": "moto[s3]",
    "tensorflow_datasets": "tensorflow-datasets",
    "importlib_resources": "importlib-resources",
    "tensorflow_metadata.proto.v0.schema_pb2": "tensorflow-metadata<1.18",
}

# %%
from tfr_helpers import course

course.start("11")

import errno
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import keras
import numpy as np
import s3fs
import tensorflow as tf
from PIL import Image

import tfr_helpers as tfr

# %% [markdown]
"""
Later we train on several devices: all your GPUs, if you have any. Otherwise we make two devices by
dividing the CPU, which must happen before TensorFlow runs anything. Our data is 400 pieces of photographs,
in four classes.
"""

# %%
KIND = "GPU" if tf.config.list_physical_devices("GPU") else "CPU"
if KIND == "CPU":
    cpu = tf.config.list_physical_devices("CPU")[0]
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)

for photo in sorted(tfr.sample_data("photos", copy_to="scratch/11").iterdir()):
    Path("scratch/11/pieces", photo.stem).mkdir(parents=True, exist_ok=True)
    whole = Image.open(photo).resize((900, 600))
    for n in range(100):
        piece = whole.crop((2 * n, n, 2 * n + 640, n + 480))
        piece.save(f"scratch/11/pieces/{photo.stem}/{n}.jpg", quality=90)

# %% [markdown]
"""
## How many shards?

Several shards can be written at the same time, and read at the same time. Their order can be shuffled. And
if one is corrupt, you lose only that one. With too few shards, some machines have nothing to do. With too
many, you have many small files again, which are slow to read. About 100 MB each is a good size, and is what
`tfr.write` aims for. We ask for more shards than our tiny data set needs.
"""

# %% alt=["Four pieces of photographs, each titled with its class."]
tfr.write("scratch/11/pieces", "scratch/11/full_size", shards=6)
tfr.show("scratch/11/full_size", n=4)

# %% [markdown]
"""
## Shrink once, when writing

If the model takes 64 by 96 pixels, then decoding 480 by 640 in every epoch is nearly all waste. Shrinking
when writing saves that time, and most of the space. `size=` stretches every image to one shape, and
`max_side=` keeps its proportions. Keep the originals. If your augmentation cuts random parts out of the
images, store them somewhat larger than the model's input, such as 256 pixels for an input of 224.
"""

# %% alt=["Bar charts: records that were shrunk when written take a small part of the disk space, and of the time for an epoch."]
tfr.write("scratch/11/pieces", "scratch/11/small", shards=6, size=(64, 96))


def milliseconds(dataset):
    list(dataset.take(1))  # the first batch also pays for starting up
    start = time.perf_counter()
    for _ in dataset:
        pass
    return 1000 * (time.perf_counter() - start)


paths = {"full size": "scratch/11/full_size", "shrunk when written": "scratch/11/small"}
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

To train faster, several GPUs or machines can train one model together. Each is called a *worker*, and must
get its own part of each epoch. In plain TensorFlow, the method `shard(n, i)` keeps every `n`-th element of
a dataset, starting at number `i`; it knows nothing of the files that we call shards. Apply it to the *file
names*, so that a worker does not read what it will throw away.
"""


# %%
def records_for(files, worker, workers):
    own = tf.data.Dataset.from_tensor_slices(sorted(map(str, files))).shard(workers, worker)
    return own.flat_map(tf.data.TFRecordDataset)


files = sorted(Path("scratch/11/small").glob("*.tfrecord"))
[len(list(records_for(files, worker, 2))) for worker in range(2)]

# %% [markdown]
"""
## Two classic mistakes

### Shards that do not divide among the workers

If four workers share six files, two workers get two files each, and the others only one. If eight workers
share them, two get nothing. The workers wait for each other after every batch. So if one runs out of data
early, all of them hang, or end their epoch early.
"""

# %%
{workers: [len(list(records_for(files, i, workers))) for i in range(workers)] for workers in (4, 8)}

# %% [markdown]
"""
### Shuffling before sharding

Each worker runs its own copy of the pipeline. If it shuffles the files first, each worker takes its share
from a different order. Then some files are read twice, and others never.
"""


# %%
def own_files(worker):
    seed = 10 + worker  # as on two machines that set no seed
    numbers = tf.data.Dataset.range(6).shuffle(6, seed=seed)
    return sorted(int(number) for number in numbers.shard(2, worker))


own_files(0), own_files(1)

# %% [markdown]
"""
So call `.shard` first, and `.shuffle` afterwards.
"""

# %% [markdown]
"""
## Recipes

The first recipe gives each worker its share.
"""

# %% tags=["recipe"]
from tfr_helpers.recipes.pipelines import worker_records


# %%
[len(list(worker_records("scratch/11/small/train-*", worker, 4))) for worker in range(4)]

# %% [markdown]
"""
Among a million files some are always bad, and one of them must not end a conversion after hours. The
second recipe names such a file and goes on. It takes any function that makes a record, such as those of
lessons 04 to 06.
"""

# %% tags=["recipe"]
from tfr_helpers.recipes.preparing import usable_records


# %%
def checked_record(path):
    Image.open(path).load()
    image = {"image/encoded": tfr.bytes_feature(path.read_bytes())}
    return tf.train.Example(features=tf.train.Features(feature=image)).SerializeToString()


Path("scratch/11/empty.jpg").touch()
items = [
    (path,)
    for path in [*sorted(Path("scratch/11/pieces").glob("*/0.jpg")), Path("scratch/11/empty.jpg")]
]
print(len(list(usable_records(items, checked_record))), "of", len(items), "files became records")

# %% [markdown]
"""
To make the images in existing records smaller, you need two recipes. `stored_splits` reads the records of a
folder that `tfr.write` has made, whatever its compression. `shrunk` takes one record, and returns it with a
smaller image.
"""

# %% tags=["recipe"]
from tfr_helpers.recipes.preparing import stored_splits

# %% tags=["recipe"]
from tfr_helpers.recipes.preparing import shrunk

# %%
record = next(stored_splits("scratch/11/full_size", "classification")["train"])
print("Under a fifth of the bytes:", len(shrunk(record, max_side=96)) < len(record) / 5)

# %% [markdown]
"""
## The same with `tfr_helpers`

The manifest knows each shard's length, so `shard=(i, n)` can give each worker equally many records. Of our
400, the first of eight workers gets records 0 to 49, and opens only the files that hold them. Here `i` is
the worker's number, and `n` is how many workers there are. Take care: `Dataset.shard(n, i)` has them in the
other order.
"""

# %%
[len(tfr.read("scratch/11/small", shard=(worker, 8))) for worker in range(8)]

# %% [markdown]
"""
### Training on several devices

On one machine you need not shard at all. `MirroredStrategy` keeps a copy of the model on each device, and
Keras divides each batch among them, so `batch_size` is the total. With no argument it takes all your GPUs;
this cell was run only on the divided CPU.
"""

# %% tags=["nbval-ignore-output"] alt=["The training loss on two devices, falling over four epochs."]
strategy = tf.distribute.MirroredStrategy(tf.config.list_logical_devices(KIND))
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

train = tfr.batches("scratch/11/small", batch_size=40, shuffle=True, drop_remainder=True)
losses = model.fit(train, epochs=4, shuffle=False, **course.watched()).history["loss"]
print(f"{strategy.num_replicas_in_sync} {KIND} device(s)")
print(f"The loss went from {losses[0]:.2f} to {losses[-1]:.2f}")
assert losses[-1] < losses[0], "The loss should fall."
assert strategy.num_replicas_in_sync == 2 or KIND == "GPU"

# %% [markdown]
"""
That cell passes `drop_remainder=True`, which leaves out a last batch that is not full. With several devices,
always do so. Here is how 41 records are shared out among them, without it and with it.
"""


# %% tags=["nbval-ignore-output"]
def images_on_each_device(drop_remainder):
    batches = tf.data.Dataset.range(41).batch(40, drop_remainder)
    shared_out = strategy.experimental_distribute_dataset(batches)
    return [[len(part) for part in strategy.experimental_local_results(b)] for b in shared_out]


for drop_remainder in (False, True):
    print(f"drop_remainder={drop_remainder}:", *images_on_each_device(drop_remainder))
assert np.min(images_on_each_device(True)) > 0, "Each device should get some of every batch."

# %% [markdown]
"""
Without `drop_remainder`, the last step leaves one device with no image, and Keras cannot train on an empty
batch. Either it stops with a confusing error about `ReluGrad`, one of its internal operations. Or it gives
no error, and ruins the model: the numbers that the model has learnt, its *weights*, all become NaN.
Dropping the last batch does little harm: if you shuffle, it has different records in each epoch.

On several *machines*, use `tf.distribute.MultiWorkerMirroredStrategy` in place of `MirroredStrategy`. Each
machine must then read its own share of the records. Write a function that makes one machine's dataset. The
strategy calls it on each machine, with a `context` that says which machine that is. The result, `shared`
below, is for a training loop that you write yourself in place of `fit`; TensorFlow's guide to
[distributed input](https://www.tensorflow.org/tutorials/distribute/input) shows one. We have not run this
on several machines.

```python
def own_batches(context):
    shard = context.input_pipeline_id, context.num_input_pipelines
    batch_size = context.get_per_replica_batch_size(40)
    return tfr.batches("scratch/11/small", batch_size=batch_size, shard=shard, drop_remainder=True)


shared = strategy.distribute_datasets_from_function(own_batches)
```

### Is the GPU waiting for input?

Time an epoch on your real pipeline. Then time it on one batch that is kept in memory and repeated,
which costs nothing to read. The difference is what input costs you. If there is none, no tuning of
the pipeline will help.
"""


# %% alt=["Bar chart of the time for an epoch. Full-size records are the slowest, then shrunk ones, and one repeated batch is the quickest."]
def epoch_milliseconds(dataset):
    on_one_device, marks = keras.models.clone_model(model), []
    on_one_device.compile("adam", "sparse_categorical_crossentropy")
    clock = keras.callbacks.LambdaCallback(
        on_epoch_end=lambda *_: marks.append(time.perf_counter())
    )
    on_one_device.fit(dataset, epochs=4, shuffle=False, verbose=0, callbacks=[clock])
    return 1000 * min(np.diff(marks))


pipelines = {name: tfr.batches(path, batch_size=40, size=(64, 96)) for name, path in paths.items()}
one_batch = next(iter(pipelines["full size"]))
pipelines["one batch, repeated"] = tf.data.Dataset.from_tensors(one_batch).repeat(10)
course.bars(
    {"ms to train for an epoch": {name: epoch_milliseconds(d) for name, d in pipelines.items()}}
)

# %% [markdown]
"""
We measured this chart on a CPU, and have not run the test on a GPU. The faster the device, the larger the
share that input takes.

To learn *which* step of the pipeline is slow, use TensorFlow's *profiler*. It records how long each
operation takes, on the CPU and on the GPU, between `start` and `stop`. A few batches are enough. Put
`model.fit` between the two to see the model's share as well.
"""

# %%
shutil.rmtree("scratch/11/logs", ignore_errors=True)
tf.profiler.experimental.start("scratch/11/logs")
for _ in pipelines["full size"].take(3):
    pass
tf.profiler.experimental.stop()

(trace,) = Path("scratch/11/logs").rglob("*.xplane.pb")
print("The trace has the decoder's steps:", b"DecodeJpeg" in trace.read_bytes())

# %% [markdown]
"""
To look at a trace, run `pip install xprof` and then `xprof --logdir scratch/11/logs`, and open its
*Trace Viewer*, which draws each thread's operations along a time line.

## Going on after an interruption

A long conversion will some day meet a full disk, a time limit or Ctrl-C. We imitate a full disk. `write`
gives the job of writing each shard to an *executor*, an object that runs jobs. Our executor fails after
four shards of six.
"""


# %%
class FailsAfterFour(ThreadPoolExecutor):
    jobs = 0

    def submit(self, *job):
        self.jobs += 1
        return super().submit(*job) if self.jobs <= 4 else super().submit(self.fail)

    def fail(self):
        raise OSError(errno.ENOSPC, "No space left on device")


shutil.rmtree("scratch/11/resumed", ignore_errors=True)
with FailsAfterFour(max_workers=1) as executor, course.expect_error(tfr.DataError):
    tfr.write("scratch/11/pieces", "scratch/11/resumed", shards=6, size=(64, 96), executor=executor)

# %% [markdown]
"""
Reading the unfinished data set raises an error, so nobody can train on it by accident. If we make the same
call again, it keeps the finished shards, and writes the rest. The result has exactly the same bytes as
`scratch/11/small`, which was written with no interruption.
"""


# %%
def same_files(one, other):
    return all(
        path.read_bytes() == Path(other, path.name).read_bytes() for path in Path(one).iterdir()
    )


with course.expect_error(tfr.DataError):
    tfr.count("scratch/11/resumed")

written_at = {path.stat().st_mtime_ns for path in Path("scratch/11/resumed").rglob("*")}
tfr.write("scratch/11/pieces", "scratch/11/resumed", shards=6, size=(64, 96))
kept = [
    path.stat().st_mtime_ns in written_at for path in Path("scratch/11/resumed").glob("*.tfrecord")
]
print(sum(kept), "of", len(kept), "shards were kept.")
print("The same bytes:", same_files("scratch/11/small", "scratch/11/resumed"))

# %% [markdown]
"""
### Resuming training

Training is interrupted too, and on Colab often. With three recipes, you can call `fit` again, and it
continues after its last finished epoch. Two of them use *callbacks*: objects that `fit` calls as it goes.

`resuming` returns options for `fit`. With them, `fit` saves the weights after every epoch, and loads them
at the next start. It saves the *optimizer* too, which is the part that changes the weights. An optimizer
remembers its recent changes, and uses them to choose the size of the next one.

`keep_best` keeps a second copy, of the epoch with the lowest validation loss, and puts that into the model
at the end.
"""

# %% tags=["recipe"]
from tfr_helpers.recipes.training import resuming

# %% tags=["recipe"]
from tfr_helpers.recipes.training import keep_best

# %% [markdown]
"""
Saved weights are called a *checkpoint*. A checkpoint from other data would load with no error, and spoil
the result. So the third recipe names the folder after a *digest* of the records: a short number that
changes whenever one of their bytes does.
"""

# %% tags=["recipe"]
from tfr_helpers.recipes.training import run_folder

# %% [markdown]
"""
We stop on purpose at the start of the fourth epoch of six. Then we make the same call again, with a new
model, as a new session would.
"""


# %%
def stop_in_the_fourth(epoch, logs):
    if epoch == 3:
        raise ConnectionError("The session has ended")


def train_for_six_epochs(*callbacks):
    run = run_folder("scratch/11/checkpoints", files)
    options = resuming(run, keep_best(run), *callbacks)
    new_model = keras.models.clone_model(model)
    new_model.compile("adam", "sparse_categorical_crossentropy")
    data = tfr.batches("scratch/11/small", batch_size=40, cache=True)
    return new_model.fit(data, validation_data=data, epochs=6, shuffle=False, verbose=0, **options)


# %% tags=["nbval-ignore-output"]
shutil.rmtree("scratch/11/checkpoints", ignore_errors=True)
with course.expect_error(ConnectionError):
    train_for_six_epochs(keras.callbacks.LambdaCallback(on_epoch_begin=stop_in_the_fourth))

epochs_run = [epoch + 1 for epoch in train_for_six_epochs().epoch]
print("The second call ran the epochs", epochs_run)
assert epochs_run == [4, 5, 6]

# %% [markdown]
"""
## Records in a bucket

A machine in a data centre cannot read your disk. Its data lies in an *object store*, such as Amazon S3 or
Google Cloud Storage. That keeps files, called *objects*, in a *bucket*, and gives each a URL such as
`s3://my-bucket/pieces`. We start [moto](https://docs.getmoto.org), a server that imitates S3, on this
machine, so you need no account.

Every `tfr.` function that takes a path to records also takes such a URL. The recipes do not.
`storage_options` says how to reach the store. With Amazon itself you would leave it out, and your
credentials would be found in `~/.aws` or in the environment. Never type a real key into a notebook.
"""

# %%
server = course.S3Server(bucket="my-bucket")
OPTIONS = server.options  # its address, and a made-up key
URL = "s3://my-bucket/pieces"

split = {"train": 0.8, "val": 0.2}
tfr.write("scratch/11/pieces", URL, split=split, shards=2, size=(64, 96), storage_options=OPTIONS)

# %% [markdown]
"""
Training from it is the same call as from disk. The shards are *streamed*: fetched in large blocks while
the model works, and never stored here.
"""

# %% tags=["nbval-ignore-output"] alt=["Learning curves of training from the bucket. Accuracy soon reaches 1."]
train = tfr.batches(URL, "train", shuffle=True, storage_options=OPTIONS)
val = tfr.batches(URL, "val", storage_options=OPTIONS)

streamed_model = keras.models.clone_model(model)
streamed_model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
history = streamed_model.fit(
    train, validation_data=val, epochs=5, shuffle=False, **course.watched()
)
assert history.history["loss"][-1] < history.history["loss"][0], "The loss should fall."

# %% [markdown]
"""
The scores mean little, since the pieces of one photograph overlap, and lie in both splits.

### Why not keep the images there as files?

Each request to a store takes some tens of milliseconds before its first byte comes, however small the
object is. That wait is called *latency*. We put a thousand small photos into the bucket twice: as an
object each, and as four shards. Then we make the server wait 20 ms before each answer, and fetch both
with eight threads. `s3fs` is the library that the package uses for S3.
"""

# %%
s3 = s3fs.S3FileSystem(**OPTIONS, use_listings_cache=False)
photos = sorted(tfr.sample_data("flowers").glob("*/*.jpg"))
thumbnails = [photo.read_bytes() for photo in (photos * 2)[:1000]]

s3.pipe({f"my-bucket/files/{n}.jpg": data for n, data in enumerate(thumbnails)})
samples = [tfr.Sample(data) for data in thumbnails]
tfr.write(samples, "s3://my-bucket/shards", shards=4, storage_options=OPTIONS).written

# %% alt=["Bar charts: a thousand files need a thousand requests and several seconds. Four shards need four requests and a small part of a second."]
server.delay(milliseconds=20)
waited, requests = {}, {}
for name, pattern in {"1,000 files": "files/*.jpg", "4 shards": "shards/*.tfrecord"}.items():
    objects, start = s3.glob(f"my-bucket/{pattern}"), time.perf_counter()
    with ThreadPoolExecutor(8) as threads:
        contents = threads.map(lambda one: s3.cat_file(one, start=0), objects)  # a request each
        requests[name] = len(list(contents))
    waited[name] = 1000 * (time.perf_counter() - start)
server.delay(milliseconds=0)
course.bars({"requests": requests, "ms to fetch them all": waited})

# %% [markdown]
"""
The same photos take far longer as 1,000 files than as four shards. More threads would hide some of the
latency. But each request also makes work for your machine and for the server, and that is much of the time
for the 1,000 files. A real store charges money for each request, too. You would pay all that in every
epoch. This is the main reason why TFRecord files exist.

### What lies in the bucket

Suppose that you write a new version of a data set, while someone reads the old one. On a disk, `write`
finishes the new files under other names, and keeps other writers out meanwhile. Then it renames the files.
A store can neither rename files nor keep a writer out. So each shard gets a new name, which overwrites
nothing, and `manifest.json` is written last. A reader opens only the shards that the manifest lists. So it
sees the old version or the new one, and never a mixture.
"""

# %% tags=["nbval-ignore-output"]
names = sorted(Path(name).name for name in s3.ls(URL))
print(*names, sep="\n")
assert len(names) == 6, "There should be four shards, the manifest and the class names."

# %% [markdown]
"""
### Converting on a cluster

Dask is a library that runs Python jobs on many machines, a *cluster*. If you give `write` Dask's executor,
those machines write the shards. Here the cluster is two processes on this machine.

For a real cluster, run the command `dask scheduler` on one machine, which hands out the jobs, and
`dask worker` on each of the others. In the cell below, write `Client("tcp://...")` with the scheduler's
address. Use a real bucket too, and leave out `storage_options`, since other machines cannot reach our
imitation of S3.

Every machine needs `tfr_helpers`, and must see the images under the same paths. Each worker sends its
shards straight to the bucket, so they need no shared disk for the output.
"""

# %%
from distributed import Client, LocalCluster

cluster = LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
with cluster, Client(cluster) as client:
    # Writing has effects, so Dask must not reuse the result of an earlier call.
    on_cluster = {"executor": client.get_executor(pure=False), "storage_options": OPTIONS}
    tfr.write(
        "scratch/11/pieces", "s3://my-bucket/from_dask", shards=6, size=(64, 96), **on_cluster
    )

in_bucket = [s3.cat_file(name) for name in s3.glob("my-bucket/from_dask/*.tfrecord")]
print("The same bytes as on disk:", in_bucket == [file.read_bytes() for file in files])

# %% [markdown]
"""
### Google Cloud Storage, Kaggle, a TPU and Drive

**None of the code in this section was run**, since it needs accounts that a lesson cannot have.

For **Google Cloud Storage**, run `pip install "gcsfs>=2025.3"`, log in, and change the URL. The package
uses `gcsfs` to list and write the files. TensorFlow reads the records from `gs://` itself, while S3 is read
through Python.

```python
from google.colab import auth  # elsewhere, run: gcloud auth application-default login

auth.authenticate_user()
tfr.write("pieces", "gs://my-bucket/pieces", size=(64, 96))
train = tfr.batches("gs://my-bucket/pieces", shuffle=True)
```

**Kaggle** is a site for data sets and competitions, and runs notebooks too. Upload your folder of records
there as a data set. Kaggle's library `kagglehub` then makes the folder available to a notebook, and returns
its path. That path varies, so do not write it into your code.

```python
import kagglehub

train = tfr.batches(kagglehub.dataset_download("your-name/my-records"), shuffle=True)
```

A **TPU** is Google's chip for training. Colab, Kaggle and Google Cloud offer it as a *TPU VM*, or virtual
machine. The chip is in the machine that runs your code, so the records can be on its disk as well as in a
bucket. It needs the package `tensorflow-tpu` in place of `tensorflow`, and batches of one shape, which
`size=` and `drop_remainder=True` give.

```python
resolver = tf.distribute.cluster_resolver.TPUClusterResolver.connect(tpu="local")
strategy = tf.distribute.TPUStrategy(resolver)
train = tfr.batches("records", batch_size=128, size=(64, 96), shuffle=True, drop_remainder=True)
```

In Colab, **Google Drive** looks like a folder. But each file on it takes as long to arrive as one from a
bucket. `write` notices that, and reads many photos at once. Convert once, keep the *records* on Drive, and
copy them to the local disk at the start of each session, since that disk is fast, and is wiped when the
session ends.

```python
shutil.copytree("/content/drive/MyDrive/records", "/content/records")
assert tfr.verify("/content/records").ok
```

## TFDS and other readers

*TensorFlow Datasets*, or TFDS, is a separate library that loads data sets by name. `to_tfds` writes a copy
of your records that TFDS can load. TFDS then knows each split's length, and can take a part of a split, as
in `"train[:10%]"`.
"""

# %%
import tensorflow_datasets as tfds

shutil.rmtree("scratch/11/for_tfds", ignore_errors=True)
builder = tfds.builder_from_directory(tfr.to_tfds("scratch/11/small", "scratch/11/for_tfds"))
tenth = builder.as_dataset(split="train[:10%]")
len(tenth), builder.info.features["label"].names

# %% [markdown]
"""
Other readers need no copy. PyTorch users read records with a package called `tfrecord`. DALI is NVIDIA's
library for decoding images on a GPU. Both want an *index* beside each shard. It lists each record's
position and length, so that a reader can start in the middle of a file.
"""

# %%
tfr.write("scratch/11/pieces", "scratch/11/indexed", size=(64, 96), storage="raw", index=True)
print(
    *Path("scratch/11/indexed/index/train-00000-of-00001.idx").read_text().splitlines()[:3],
    sep="\n",
)

# %% [markdown]
"""
We do not run those two here: `tfrecord` cannot be imported in the same process as TensorFlow. The course's
tests read such files with `tfrecord`, and its benchmark reads them with DALI, where that is installed.
"""

# %% [markdown]
"""
## Your own data

Set `MY_DATA` to a *small part* of your images, to estimate how much time and space a million like them
would take. A relative path starts beside this notebook.
"""

# %% tags=["own-data"]
MY_DATA = "scratch/11/pieces"  # or yours: MY_DATA = "my_photos"

# %% tags=["nbval-ignore-output"]
start = time.perf_counter()
report = tfr.write(
    course.beside_notebook(MY_DATA), "scratch/11/trial", max_side=256, overwrite=True
)
factor = 1_000_000 / report.written
minutes = factor * (time.perf_counter() - start) / 60
gigabytes = (
    factor * sum(path.stat().st_size for path in Path("scratch/11/trial").glob("*.tfrecord")) / 1e9
)
print(
    f"About {minutes:.0f} minutes on this machine, for {gigabytes:.0f} GB in {10 * gigabytes:.0f} shards"
)
assert tfr.verify("scratch/11/trial").ok

# %% [markdown]
"""
## Summary

- Aim for shards of about 100 MB, and shrink images when writing.
- Shard first, then shuffle, and give each worker an equal share. On several devices, drop a short last batch.
- Compare with a repeated batch before you tune the input.
- An interrupted conversion goes on with the same call, and with checkpoints so does training.
- In a bucket, each object costs a request. A few large shards stream well, and many small files do not.

Further reading: TensorFlow's guides to [distributed input](https://www.tensorflow.org/tutorials/distribute/input)
and to [TPUs](https://www.tensorflow.org/guide/tpu), and [s3fs on credentials](https://s3fs.readthedocs.io/en/latest/#credentials).
"""

# %% [markdown]
"""
## Exercises

Change each starter cell until its check prints "Correct". A solution is folded away below it.

**1.** Fix `files_of`, so that the two workers together read each of twelve files exactly once, and each
still takes its own files in a new order in each epoch.
"""


# %% tags=["exercise"]
def files_of(worker):
    return tf.data.Dataset.range(12).shuffle(12, seed=worker).shard(2, worker)


# The check, which you need not change.
shares = [files_of(worker) for worker in range(2)]
first, second = ([[int(number) for number in share] for share in shares] for _ in range(2))
is_divided = sorted(first[0] + first[1]) == list(range(12)) and set(first[0]) == set(second[0])
course.check(is_divided and first != second, "Shard before anything random happens.")


# %% tags=["solution"]
# @title Solution 1
def files_of(worker):
    return tf.data.Dataset.range(12).shard(2, worker).shuffle(6, seed=worker)


# %% [markdown]
"""
**2.** Write `shard_count`. It returns the fewest shards that are no larger than 100 MB each, and that
divide evenly among the workers.
"""


# %% tags=["exercise"]
def shard_count(megabytes, workers):
    return round(megabytes / 100)


# The check, which you need not change.
counts = [shard_count(*case) for case in ((30, 4), (800, 4), (810, 4), (14_000, 8))]
course.check(
    np.array_equal(counts, [4, 8, 12, 144]),
    "How many shards does one worker's share need? Round up.",
)

# %% tags=["solution"]
# @title Solution 2
import math


def shard_count(megabytes, workers):
    share = megabytes / workers
    return math.ceil(share / 100) * workers


# %% [markdown]
"""
**3.** TFDS joins slices with `+`, as in `"train[:10%]+train[90%:]"`. Write `fold`, which returns the
training slice and the validation slice for turn `k`, from 0 to 4, of a *cross-validation*: each turn
validates on another fifth of the data, and trains on the rest.
"""


# %% tags=["exercise"]
def fold(k):
    return "train[20%:]", "train[:20%]"


# The check, which you need not change.
def positions(split):
    config = tfds.ReadConfig(add_tfds_id=True)
    return {one["tfds_id"].numpy() for one in builder.as_dataset(split, read_config=config)}


turns = [[positions(split) for split in fold(k)] for k in (1, 2)]
is_right = all((len(a), len(b), len(a | b)) == (320, 80, 400) for a, b in turns)
is_right = is_right and turns[0][1].isdisjoint(turns[1][1])
course.check(is_right, "Train on what lies before and after the validation slice.")


# %% tags=["solution"]
# @title Solution 3
def fold(k):
    start, stop = 20 * k, 20 * (k + 1)
    return f"train[:{start}%]+train[{stop}%:]", f"train[{start}%:{stop}%]"
