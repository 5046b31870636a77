# %% [markdown]
"""
# 01 · Placeholders and feeding

**How does data get into a TensorFlow computation?**

There are three ways. You can make the data a part of the computation, pass it in one batch at a time, or
let TensorFlow read it from files. This lesson shows each way twice: in the style of TensorFlow 1, and in
that of TensorFlow 2. Afterwards you can read old code that is full of `placeholder` and `Session`,
translate it, and say why the rest of the course is about files.
"""

# %% tags=["setup"]
NEEDS = {}

# %%
from tfr_helpers import course

course.start("01")

import contextlib
import inspect
import os
import subprocess
import sys

import numpy as np
import tensorflow as tf
from PIL import Image

import tfr_helpers as tfr
from tfr_helpers.course import diagrams

# %% [markdown]
"""
## A graph, and a session to run it

A *tensor* is TensorFlow's array. In TensorFlow 2 an operation on tensors runs when Python reaches
it, as in NumPy. This is called *eager* execution.
"""

# %%
tf.constant(6) * 7

# %% [markdown]
"""
In TensorFlow 1 the same line computed nothing. It added a step to a *graph*, a plan of the
computation, and a *session* carried the plan out later. All of that still ships with TensorFlow,
under `tf.compat.v1`, and works inside a `with tf.Graph().as_default()` block.
"""

# %%
v1 = tf.compat.v1

with tf.Graph().as_default() as graph:
    answer = tf.constant(6) * 7

print(answer)
with v1.Session(graph=graph) as session:
    print(session.run(answer))

# %% [markdown]
"""
Before the session ran, `answer` had a shape and a type but no value. Outside the block we are eager again,
so old and new code can share one notebook. Many guides call `disable_eager_execution()` instead; avoid it,
because it affects the whole Python process, and cannot be undone.

So a graph is built first and runs later, and that raises the question of this lesson: how do the
images get in?
"""

# %% alt=["Diagram of three ways into a graph: all images copied in as a constant, a batch fed to a placeholder, and a reader that fetches files."]
diagrams.three_ways_in()

# %% [markdown]
"""
Our folder has 2,000 small pictures of clothes, and we take every second one. Our "model" measures how
bright a picture is. It takes a *batch*: several examples in one tensor.
"""

# %% alt=["Six small grey pictures of clothes, each titled with its class."]
paths = sorted(tfr.sample_data("clothes", copy_to="scratch/01").glob("*/*.png"))[::2]
images = np.stack([np.asarray(Image.open(path)) for path in paths])
course.grid({path.parent.name: Image.open(path) for path in paths[::170]}, side=1.3)
images.shape, images.dtype


# %%
def brightness(batch):
    return tf.reduce_mean(tf.cast(batch, tf.float32), axis=[1, 2])


# %% [markdown]
"""
## First way: a constant

An array that is used in a graph is copied into it. So the graph grows with the data.
"""


# %%
def kilobytes(graph):
    return graph.as_graph_def().ByteSize() // 1000


for count in (10, 100, 1000):
    with tf.Graph().as_default() as graph:
        brightness(tf.constant(images[:count]))
    print(f"{count:4} images: a graph of {kilobytes(graph)} kB")

# %% [markdown]
"""
A graph is saved as one *protocol buffer*, a format that holds at most 2 GB. So constants are good for small
tables, but not for a data set.

TensorFlow 2 has graphs too. `tf.function` builds one from a Python function, which is called *tracing* it.
If the function uses an array from outside, such as `images` here, that array is copied into the graph as
well.
"""


# %%
@tf.function
def brightness_of_all():
    return brightness(images)


kilobytes(brightness_of_all.get_concrete_function().graph)

# %% [markdown]
"""
## Second way: feeding

A *placeholder* is a hole in the graph, with a type and a shape. Each `session.run` fills it from
`feed_dict`. The graph stays small, and serves for any batch.
"""

# %%
with tf.Graph().as_default() as feeding:
    batch = v1.placeholder(tf.uint8, shape=[None, 28, 28], name="batch")
    result = brightness(batch)

with v1.Session(graph=feeding) as session:
    print(session.run(result, feed_dict={batch: images[:3]}).round())
    print(session.run(result, feed_dict={batch: images[3:5]}).round())
print("the graph is under 1 kB:", kilobytes(feeding) < 1)

# %% [markdown]
"""
In TensorFlow 2 the placeholder is a function's argument, and feeding is calling the function. A
`TensorSpec` states the type and shape, as the placeholder did.
"""


# %%
@tf.function(input_signature=[tf.TensorSpec([None, 28, 28], tf.uint8)])
def fed_brightness(batch):
    return brightness(batch)


fed_brightness(images[:3]).numpy().round()

# %% [markdown]
"""
### Two kinds of `None`

`None` inside a shape lets one axis have any length: `[None, 3]` is any number of rows of three.
`shape=None` allows any *rank*, which is the number of axes, and so accepts anything. Here we feed three
different arrays to each kind of placeholder.
"""


# %%
def accepts(shape, value):
    with tf.Graph().as_default(), v1.Session() as session:
        hole = v1.placeholder(tf.float32, shape)
        try:
            session.run(hole, {hole: value})
        except ValueError:
            return "refused"
    return "taken"


print(f"{'fed:':18}{'a scalar':10}{'5 by 3':10}5 by 4")
for shape in (None, [None, 3]):
    verdicts = [accepts(shape, np.zeros(size)) for size in ((), (5, 3), (5, 4))]
    print(f"shape={shape!s:12}" + "".join(f"{verdict:10}" for verdict in verdicts))

# %% [markdown]
"""
State as much of the shape as you know. A wrong batch is then refused at once, and does not cause a
confusing error deep inside the model.
"""

# %% [markdown]
"""
## Third way: files

With feeding, Python loads each batch while the model waits. In the third way, reading is part of the graph:
there is nothing to feed, and TensorFlow can fetch the next batch while it works on this one. A
`tf.data.Dataset` describes such a stream. `from_tensor_slices` gives a list's items one by one, `map`
applies a function to each, and `batch` stacks them.

TensorFlow 1 reads a dataset through an *iterator*, which remembers how far it has read.
`make_one_shot_iterator` makes one. Calling its `get_next()` adds a step to the graph, which reads the next
batch in each `session.run`.
"""


# %%
def from_files(paths):
    def load(path):
        return tf.io.decode_png(tf.io.read_file(path), channels=1)[..., 0]

    return tf.data.Dataset.from_tensor_slices([str(path) for path in paths]).map(load).batch(3)


with tf.Graph().as_default(), v1.Session() as session:
    next_result = brightness(v1.data.make_one_shot_iterator(from_files(paths)).get_next())
    print(session.run(next_result).round())
    print(session.run(next_result).round())

# %% [markdown]
"""
The same `session.run` gave two different answers, because each run takes the next batch. In
TensorFlow 2 you loop over the dataset, and get the same numbers.
"""

# %%
for three in from_files(paths).take(2):
    print(brightness(three).numpy().round())

# %% [markdown]
"""
This opens one file for each image. [Lesson 02](02_inside_a_tfrecord.ipynb) packs them into one
TFRecord file, and [lesson 08](08_queue_readers.ipynb) shows how TensorFlow 1 read files before
there was `tf.data`.
"""

# %% [markdown]
"""
## Two classic mistakes

### The unfed placeholder

A session computes whatever your request depends on, and a placeholder does not remember its last
value. The error names the placeholder, which is a good reason to give each a name.
"""

# %%
with v1.Session(graph=feeding) as session, course.expect_error(tf.errors.InvalidArgumentError):
    session.run(result)

# %% [markdown]
"""
### Building the graph inside the loop

This loop looks like feeding, and gives the right numbers. But each call of `brightness` adds
operations and a copy of its batch to the graph, and nothing is ever removed. A real program gets
slower at each step, until it runs out of memory.
"""

# %%
with tf.Graph().as_default() as graph, v1.Session() as session:
    for start in range(0, 300, 100):
        session.run(brightness(images[start : start + 100]))
        print(len(graph.get_operations()), "operations,", kilobytes(graph), "kB")

# %% [markdown]
"""
Build once, then run many times. Calling `graph.finalize()` before the loop turns this mistake into an
error. TensorFlow 2 has a similar mistake: a `tf.function` is traced again for each new Python value that
you pass to it, such as a number or a string. For tensors of one type and shape, it is traced only once.
"""

# %%
for name, values in {
    "Python numbers": [1.0, 2.0, 3.0],
    "tensors": tf.constant([1.0, 2.0, 3.0]),
}.items():
    double = tf.function(lambda value: value * 2, autograph=False)
    for value in values:
        double(value)
    print(f"{name}: traced {double.experimental_get_tracing_count()} time(s)")

# %% [markdown]
"""
## Choosing a GPU, and limiting its memory

By default TensorFlow reserves nearly all the memory of every GPU that it sees, so that none is left for a
second notebook, or for a colleague.

In TensorFlow 1, you change that with a `ConfigProto`, an object that holds a session's settings. Only the
*first* session of a process can set the memory. The memory settings of later sessions are ignored, with no
warning. This notebook has run sessions already, so the next cell only shows how the code looks.
"""

# %%
config = v1.ConfigProto(allow_soft_placement=True)  # use the CPU for what a GPU cannot run
config.gpu_options.visible_device_list = "0"  # only the first GPU
config.gpu_options.allow_growth = True  # take memory as it is needed
config.gpu_options.per_process_gpu_memory_fraction = 0.5  # and never more than half

with v1.Session(graph=feeding, config=config) as session:
    print(session.run(result, {batch: images[:3]}).round())

# %% [markdown]
"""
TensorFlow 2 has the same controls in `tf.config`; the first recipe below uses them. They too must be set
before the first tensor is made. If you are too late, you get an error. We can show that error without a
GPU, since the CPU's settings follow the same rule. Here we ask TensorFlow to treat the CPU as two
processors.
"""

# %%
cpu = tf.config.list_physical_devices("CPU")[0]
with course.expect_error(RuntimeError):
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)

# %% [markdown]
"""
When you see that message, restart the kernel and move the call to the top.

There is also a way that needs no change to the program. The environment variable
`CUDA_VISIBLE_DEVICES` lists the GPUs that a process may see, so `CUDA_VISIBLE_DEVICES=1 python train.py`
trains on the second one, which TensorFlow then calls `GPU:0`. With `-1` it sees none, and uses the CPU.
The variable is read when TensorFlow first looks for GPUs, so we try it in a new Python process.
"""


# %%
def in_a_new_process(code, **variables):
    command = [sys.executable, "-c", f"import tensorflow as tf\n{code}"]
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


in_a_new_process("print(tf.config.list_physical_devices('GPU'))", CUDA_VISIBLE_DEVICES="-1")

# %% [markdown]
"""
The stored outputs of this lesson come from a machine with no GPU, where all these settings are accepted and
do nothing. We have not tested them on a GPU.
"""

# %% [markdown]
"""
## Recipes
"""

# %% tags=["recipe"]
from tfr_helpers.recipes.training import use_gpu


# %% [markdown]
"""
`use_gpu` must run before any other TensorFlow code. So we call it in a new process too, as your own script
would. It gives the GPU that it has limited, or `None` if there is none.
"""

# %% tags=["nbval-ignore-output"]
chosen = in_a_new_process(f"{inspect.getsource(use_gpu)}\nprint(use_gpu(megabytes=1024))")
print(chosen)
assert ("GPU" in chosen) == bool(tf.config.list_physical_devices("GPU"))

# %% tags=["recipe"]
from tfr_helpers.recipes.tf1 import run_in_batches


# %%
run_in_batches(brightness, images).shape

# %% [markdown]
"""
## The same with `tfr_helpers`

The package takes the third way. A `Sample` is one example before it is written: an image, with any label,
mask or boxes. `write` packs samples into records, and `batches` gives a dataset that reads them. `write`
also checks every image, and the dataset knows its own length: 334 batches of three. The brightness of the
first three pictures is the same as before.
"""

# %%
tfr.write([tfr.Sample(path) for path in paths], "scratch/01/records")
dataset = tfr.batches("scratch/01/records", batch_size=3, channels=1, scale=None)
len(dataset), brightness(next(iter(dataset))[..., 0]).numpy().round()

# %% [markdown]
"""
## Your own data

Would your images fit in memory? Set `MY_DATA` to a folder of yours, and the cell after it prints how many
megabytes they need. A relative path starts beside this notebook. If your machine has far more memory than
that, you need no records: load the images into one array, and pass it to `model.fit`.
"""

# %% tags=["own-data"]
MY_DATA = "scratch/01/clothes"  # or yours: MY_DATA = "my_photos"

# %%
pixel_counts = []
for path in course.beside_notebook(MY_DATA).rglob("*"):
    with contextlib.suppress(OSError), Image.open(path) as opened:  # whatever is no image raises it
        pixel_counts.append(opened.width * opened.height)
assert pixel_counts, f"There are no images in {MY_DATA}"

megabytes = 3 * sum(pixel_counts) / 1e6
print(
    f"{len(pixel_counts):,} images: {megabytes:,.0f} MB as RGB bytes, {4 * megabytes:,.0f} MB as floats"
)

# %% [markdown]
"""
## Summary

| Way in | TensorFlow 1 | TensorFlow 2 | Suits |
|:--|:--|:--|:--|
| Constant | `tf.constant` in a graph | An array used inside a `tf.function` | Small tables |
| Feeding | `placeholder` and `feed_dict` | An argument, and a `TensorSpec` | Data that fits in memory; predictions for single requests |
| Files | Queues, later `tf.data` | `tf.data` | Everything larger |

Old code runs inside `tf.Graph().as_default()`. Build a graph once and run it many times, and set up
the GPU before anything else.

Further reading: TensorFlow's guides to [graphs and `tf.function`](https://www.tensorflow.org/guide/intro_to_graphs),
to [migrating from TensorFlow 1](https://www.tensorflow.org/guide/migrate), and to
[using a GPU](https://www.tensorflow.org/guide/gpu).
"""

# %% [markdown]
"""
## Exercises

Change each starter cell until its check prints "Correct". A solution is folded away below it.

**1.** This loop adds to its graph at every step. Get the same numbers from a `graph` that stays
under 1 kB. Keep that name, for the check.
"""

# %% tags=["exercise"]
results = []
with tf.Graph().as_default() as graph, v1.Session() as session:
    for start in range(0, 300, 100):
        results.extend(session.run(brightness(images[start : start + 100])))

# The check, which you need not change.
is_same = np.size(results) == 300 and np.allclose(np.ravel(results), brightness(images[:300]))
course.check(is_same and kilobytes(graph) < 1, "Build on a placeholder once, and feed it.")

# %% tags=["solution"]
# @title Solution 1
results = []
with tf.Graph().as_default() as graph, v1.Session() as session:
    batch = v1.placeholder(tf.uint8, [None, 28, 28])
    result = brightness(batch)
    for start in range(0, 300, 100):
        results.extend(session.run(result, {batch: images[start : start + 100]}))

# %% [markdown]
"""
**2.** Translate this TensorFlow 1 code into a `tf.function`. Like the old graph, it should be built only
once, whatever batch and limit it is given.

```python
pixels = tf.placeholder(tf.uint8, [None, 28, 28])
limit = tf.placeholder(tf.float32, [])
bright = tf.count_nonzero(brightness(pixels) > limit)
```
"""


# %% tags=["exercise"]
@tf.function
def count_bright(pixels, limit):
    return 0


# The check, which you need not change.
greys = np.stack([np.full((28, 28), grey, np.uint8) for grey in (10, 80, 120, 200)])
counts = [int(count_bright(greys, 50.0)), int(count_bright(greys[:3], 100.0))]
is_right = counts == [3, 1] and count_bright.experimental_get_tracing_count() == 1
course.check(is_right, "Use tf.math.count_nonzero, and a TensorSpec for each placeholder.")

# %% tags=["solution"]
# @title Solution 2
specs = [tf.TensorSpec([None, 28, 28], tf.uint8), tf.TensorSpec([], tf.float32)]


@tf.function(input_signature=specs)
def count_bright(pixels, limit):
    return tf.math.count_nonzero(brightness(pixels) > limit)


# %% [markdown]
"""
**3.** Training needs labels too. Make a dataset of (image, label) pairs from the files, in which the
label is the name of the file's folder. `from_tensor_slices` also takes a tuple of two lists.
"""


# %% tags=["exercise"]
def with_labels(paths):
    return tf.data.Dataset.from_tensor_slices(([str(path) for path in paths], ["?"] * len(paths)))


# The check, which you need not change.
image, label = list(with_labels([paths[0], paths[-1]]))[-1]
is_right = np.array_equal(np.squeeze(image), images[-1]) and label == paths[-1].parent.name
course.check(is_right, "A label is path.parent.name. Then map a function of two arguments.")


# %% tags=["solution"]
# @title Solution 3
def with_labels(paths):
    def load(path, label):
        return tf.io.decode_png(tf.io.read_file(path), channels=1), label

    names = [str(path) for path in paths]
    labels = [path.parent.name for path in paths]
    return tf.data.Dataset.from_tensor_slices((names, labels)).map(load)
