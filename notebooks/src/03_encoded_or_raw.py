# %% [markdown]
"""
# 03 · Encoded or raw

**Should a record hold the image file's bytes, or its pixels?**

Both work, and tutorials mix them freely, which is where most scrambled pictures come from. In this
lesson you store a photograph both ways, break it in five ways on purpose so that you will know each
when you see it, and measure the size and speed of each choice. It uses the `Example` of
[lesson 02](02_inside_a_tfrecord.ipynb).
"""

# %% tags=["setup"]
NEEDS = {"ipywidgets": "ipywidgets"}

# %%
from tfr_helpers import course

course.start("03")

import time
from pathlib import Path

import cv2
import numpy as np
import tensorflow as tf
from PIL import Image

import tfr_helpers as tfr

# %% [markdown]
"""
## Encoded: the file's own bytes

An image file is *encoded*: it has a header, which gives the size, and pixels that are usually
compressed. To store it, read the file as bytes and leave it as it is. TensorFlow *decodes* it, back
into pixels, when reading. Here is one cat in three formats.
"""

# %% alt=["The same cat, decoded from JPEG, PNG and BMP. The three look alike, and the JPEG file is by far the smallest."]
photos = tfr.sample_data("photos", copy_to="scratch/03")
cat = Image.open(photos / "chelsea.png")
saved = [Path(f"scratch/03/cat.{suffix}") for suffix in ("jpg", "png", "bmp")]
for path in saved:
    cat.save(path)
jpeg, png, bmp = (path.read_bytes() for path in saved)

course.grid(
    {
        f"decode_jpeg\n{len(jpeg) // 1000} kB": tf.io.decode_jpeg(jpeg),
        f"decode_png\n{len(png) // 1000} kB": tf.io.decode_png(png),
        f"decode_bmp\n{len(bmp) // 1000} kB": tf.io.decode_bmp(bmp),
    },
    side=3,
)

# %% [markdown]
"""
`decode_image` takes any of the three, and recognises the format by the first bytes. It also takes an
animated GIF, for which it returns a fourth axis, with the frames.

So even with no GIF among your files, you get an error if you resize `decode_image`'s result in a dataset's
`map`, which applies a function to each item. `map` prepares the function before it has seen any file. So it
does not know whether an image will have three axes or four, and `resize` must know that.

The fix is `expand_animations=False`, which takes only the first frame of a GIF. `element_spec` then shows
three axes, with `None` for a length that is not yet known.
"""

# %%
files = tf.data.Dataset.from_tensor_slices([jpeg, png, bmp])
with course.expect_error(ValueError):
    files.map(lambda data: tf.image.resize(tf.io.decode_image(data), (64, 96)))

files.map(lambda data: tf.io.decode_image(data, channels=3, expand_animations=False)).element_spec

# %% [markdown]
"""
`encode_jpeg` and `encode_png` turn pixels into a file's bytes, and `write_file` saves those. PNG keeps
every value exactly. JPEG does not, even at its best quality, so keep a JPEG's own bytes where you can.
Never use JPEG where each value must stay exact, as in the *masks* of [lesson 05](05_segmentation.ipynb),
whose pixels are class numbers.
"""

# %%
pixels = np.asarray(cat)
tf.io.write_file("scratch/03/again.jpg", tf.io.encode_jpeg(pixels, quality=100))
tf.io.write_file("scratch/03/again.png", tf.io.encode_png(pixels))
{kind: np.array_equal(Image.open(f"scratch/03/again.{kind}"), pixels) for kind in ("jpg", "png")}

# %% [markdown]
"""
JPEG's *quality* trades size against faithfulness. Here is the cat's eye at three settings, with the size of
the whole file. If you are running this notebook, there is a slider below them: find the lowest quality at
which you see no blocks, and see how fast the file grows near 100.
"""


# %% alt=["The cat's eye at JPEG quality 10, 75 and 100. Only quality 10 shows blocks."]
def draw_quality(axis, quality):
    data = tf.io.encode_jpeg(pixels, quality=quality).numpy()
    axis.imshow(tf.io.decode_jpeg(data)[70:160, 120:230])
    axis.set(title=f"quality {quality}: {len(data) // 1000} kB", xticks=[], yticks=[])


course.slider("JPEG quality", range(5, 101, 5), draw_quality, still=(10, 75, 100))

# %% [markdown]
"""
Decoders differ a little too. By default, TensorFlow uses a quick approximation. That does not matter to a
model. But it fails a test that expects exactly the pixels that Pillow gives.
"""

# %%
for method in ("", "INTEGER_ACCURATE"):
    is_equal = np.array_equal(
        tf.io.decode_jpeg(jpeg, dct_method=method), Image.open("scratch/03/cat.jpg")
    )
    print(f"dct_method={method!r} gives Pillow's pixels:", is_equal)

# %% [markdown]
"""
### Finding an image's size

Records usually carry the height and width too. TensorFlow 1 scripts get them by feeding each file
to a decoder through a placeholder ([lesson 01](01_placeholders_and_feeding.ipynb)). The header has
the same numbers and is far quicker to read, but only decoding proves that the rest of the file is
intact.
"""

# %%
with tf.Graph().as_default(), tf.compat.v1.Session() as session:
    data = tf.compat.v1.placeholder(tf.string)
    print("by decoding:    ", session.run(tf.io.decode_jpeg(data), {data: jpeg}).shape)

print("from the header:", tf.io.extract_jpeg_shape(jpeg).numpy())
print("of half a file: ", tf.io.extract_jpeg_shape(jpeg[: len(jpeg) // 2]).numpy())

# %% [markdown]
"""
## Raw: the pixels

*Raw* storage is the array's memory: row after row, and in each row red, green and blue for each
pixel. `tobytes` gives it; old code says `tostring`, which NumPy has removed.
"""

# %%
raw = pixels.tobytes()
len(raw), 300 * 451 * 3

# %% [markdown]
"""
There is no header, so the bytes say nothing of their shape or type. `decode_raw` gives a flat list
of whatever type you name, and you must reshape it. Whoever writes raw pixels has to store height,
width, channels and type beside them.
"""

# %%
flat = tf.io.decode_raw(raw, tf.uint8)
flat.shape, np.array_equal(tf.reshape(flat, (300, 451, 3)), pixels)

# %% [markdown]
"""
## Five classic mistakes

### 1. The wrong type

Suppose that you divide the pixels by 255, and store them as `float32`. Each value then takes four bytes.
Read those as `uint8`, and there are four times too many values.
"""

# %%
as_floats = (pixels / 255).astype(np.float32).tobytes()
misread = tf.io.decode_raw(as_floats, tf.uint8)
with course.expect_error(tf.errors.InvalidArgumentError):
    tf.reshape(misread, (300, 451, 3))

# %% [markdown]
"""
When you meet this message, divide its first number by its second. The ratio would be 1 for RGB bytes. Any
other ratio tells what was really stored.
"""

# %%
stored = {
    "grey": cat.convert("L").tobytes(),
    "RGBA, with an alpha channel": cat.convert("RGBA").tobytes(),
    "uint16": pixels.astype(np.uint16).tobytes(),
    "float32": as_floats,
    "float64": (pixels / 255).tobytes(),
    "a JPEG file": jpeg,
}
for name, data in stored.items():
    print(f"{len(data) / pixels.size:4.2f}  {name}")

# %% [markdown]
"""
If the ratio changes from one image to the next, the records hold encoded files, or raw images of different
sizes.

A `-1` in the shape makes the error go away, and makes four images of noise out of one cat.
"""

# %% alt=["Four pictures of coloured noise, with no cat to be seen."]
four = tf.reshape(misread, (-1, 300, 451, 3))
course.grid({f"a corner of image {i}": image[:60, :90] for i, image in enumerate(four)}, side=1.7)

# %% [markdown]
"""
### 2. The axes in the wrong order

Pillow's `size` is (width, height). NumPy and TensorFlow want (height, width). The product is the
same, so no error is raised; each row is simply cut at the wrong place. Square images hide this
mistake, so test with one that is not.
"""

# %% alt=["With height and width swapped, the cat becomes slanted stripes. Beside it is the right picture."]
course.grid(
    {
        f"reshaped to cat.size, {cat.size}": tf.reshape(flat, (*cat.size, 3)),
        "reshaped to (height, width)": tf.reshape(flat, (cat.height, cat.width, 3)),
    },
    side=3,
)

# %% [markdown]
"""
The channels can be in another place too. CIFAR-10 and much PyTorch code store the *channels first*:
all the red values, then all the green, then all the blue. Read as (height, width, channels), such an
image becomes nine small grey copies of itself, again with no error. Reshape it to the order in which it
was stored, and then move the channels to the end with `tf.transpose`.
"""

# %% alt=["Nine small grey cats in a grid, beside the right picture in colour."]
planes = tf.io.decode_raw(pixels.transpose(2, 0, 1).tobytes(), tf.uint8)
channels_last = tf.transpose(tf.reshape(planes, (3, 300, 451)), (1, 2, 0))
course.grid(
    {
        "reshaped to (300, 451, 3)": tf.reshape(planes, (300, 451, 3)),
        "reshaped to (3, 300, 451), and transposed": channels_last,
    },
    side=3,
)

# %% [markdown]
"""
### 3. OpenCV's colour order

`cv2.imread` gives blue, green, red. A model trained on such pixels learns well enough, and then
fails on the RGB images that it is given in use. Encoded storage is safe from this, because the
file's bytes never pass through an array.
"""

# %% alt=["A blue cat, as OpenCV gives it, beside the brown cat after conversion to RGB."]
bgr = cv2.imread("scratch/03/cat.png")
course.grid(
    {"cv2.imread, as it comes": bgr, "after COLOR_BGR2RGB": cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB)},
    side=3,
)

# %% [markdown]
"""
### 4. A grey image among colour ones

Large photo collections nearly always have a few. Stored raw, such an image has a third of the bytes, and
training stops with an error when it reaches that image. For encoded images, `channels=3` repeats the grey
value; for raw ones, call `convert("RGB")` before storing.
"""

# %%
grey = cat.convert("L")
with course.expect_error(tf.errors.InvalidArgumentError):
    tf.reshape(tf.io.decode_raw(grey.tobytes(), tf.uint8), (300, 451, 3))

grey.save("scratch/03/grey.jpg")
tf.io.decode_jpeg(tf.io.read_file("scratch/03/grey.jpg"), channels=3).shape

# %% [markdown]
"""
### 5. `cast` against `convert_image_dtype`

Two functions turn pixels into floats. `tf.cast` changes only the type, and keeps the numbers.
`tf.image.convert_image_dtype` also rescales from 0..255 to 0..1, but only if it gets integers. The mistake
is to call it after `resize`, which returns floats. It then does nothing.
"""

# %% alt=["Three conversions to floats. Only convert shows the cat; cast, and convert after resize, are plain white."]
resized = tf.image.resize(pixels, (100, 150))
results = {
    "cast": tf.cast(pixels, tf.float32),
    "convert": tf.image.convert_image_dtype(pixels, tf.float32),
    "resize, then convert": tf.image.convert_image_dtype(resized, tf.float32),
}
course.grid(
    {f"{name}\nhighest value {np.max(image):.1f}": image for name, image in results.items()}
)

# %% [markdown]
"""
A viewer expects floats in 0..1, so two of the three show as white. It is safer to divide by 255 yourself.

Take care on the way back to `uint8`, too. If you have brightened an image, some values may be above 255.
After 255, `cast` starts again from 0, so 300 becomes 44, and bright areas get dark dots. `saturate_cast`
stops at 255.
"""

# %%
too_bright = tf.constant([250, 300])
tf.cast(too_bright, tf.uint8).numpy(), tf.saturate_cast(too_bright, tf.uint8).numpy()

# %% [markdown]
"""
## Size and speed

Now to choose. We cut 200 different pieces of 224 by 224 pixels from the photographs, and store them
in five ways.
"""

# %%
rng = np.random.default_rng(0)
whole = [Image.open(path) for path in sorted(photos.iterdir())]
corners = rng.integers(0, (220, 75), size=(200, 2))
pieces = [whole[i % 4].crop((x, y, x + 224, y + 224)) for i, (x, y) in enumerate(corners)]


def stored_as(piece, kind):
    if kind.startswith("raw"):
        return piece.tobytes()
    piece.save("scratch/03/piece", kind, quality=90)
    return Path("scratch/03/piece").read_bytes()


KINDS = {"JPEG": "", "PNG": "", "BMP": "", "raw": "", "raw, GZIP": "GZIP"}  # and their compression
for kind, compression in KINDS.items():
    with tf.io.TFRecordWriter(f"scratch/03/{kind}.tfrecord", compression) as writer:
        for piece in pieces:
            writer.write(stored_as(piece, kind))

# %% [markdown]
"""
To keep the comparison plain, each record is just the image, with no `Example` around it. We time
reading and decoding, and take the best of three runs.
"""


# %% alt=["Bar charts of five kinds of storage. JPEG is the smallest, and raw is as large as BMP. Raw is the quickest to read; PNG and GZIP are the slowest."]
def milliseconds_an_image(kind):
    def decode(data):
        return (
            tf.io.decode_raw(data, tf.uint8) if kind.startswith("raw") else tf.io.decode_image(data)
        )

    dataset = (
        tf.data.TFRecordDataset(f"scratch/03/{kind}.tfrecord", KINDS[kind]).map(decode).batch(50)
    )
    times = []
    for _ in range(3):
        start = time.perf_counter()
        list(dataset)
        times.append(time.perf_counter() - start)
    return 1000 * min(times) / len(pieces)


sizes = {
    kind: Path(f"scratch/03/{kind}.tfrecord").stat().st_size / len(pieces) / 1000 for kind in KINDS
}
assert sizes["JPEG"] < sizes["raw"] / 5 and sizes["PNG"] < sizes["raw"] < sizes["BMP"]
course.bars(
    {
        "kB an image": sizes,
        "ms to read and decode an image": {kind: milliseconds_an_image(kind) for kind in KINDS},
    }
)

# %% [markdown]
"""
JPEG is several times smaller than anything else. BMP shows that "encoded" need not mean "small": it is raw
pixels behind a header. Raw pixels are quick to read, since they need no decoding. With GZIP they lose that
advantage, and the file is still larger than the PNG. The times are this machine's, with the files already
in its memory; on a slow disk or a network, the smaller file is the quicker one.

| Your images | Store |
|:--|:--|
| Photographs | Encoded, as JPEG. If they are much larger than the model's input, shrink them when writing |
| Masks, drawings, anything that must stay exact | Encoded, as PNG |
| Small images on a fast local disk, if decoding is the slowest step of training | Raw |
| Floats or signed numbers, such as measured distances or medical scans | Raw, since JPEG and PNG cannot hold them |
"""

# %% [markdown]
"""
## Recipes

One writer and one reader serve for both kinds of storage. The record says which it holds. The keys
are those of TF-Slim, a TensorFlow 1 library whose names many tools adopted. *EXIF rotation* is a
tag that tells viewers to turn a photograph; [lesson 06](06_detection.ipynb) shows it.
"""

# %% tags=["recipe"]
from tfr_helpers.recipes.records import image_record


# %% tags=["recipe"]
from tfr_helpers.recipes.records import parse_image


# %%
[parse_image(image_record("scratch/03/grey.jpg", raw=raw)).shape for raw in (False, True)]

# %% [markdown]
"""
## The same with `tfr_helpers`

`storage=` is the only thing that changes. The shape and type are stored for you, and both kinds
read back as the same RGB pixels. `write` also turns photographs upright by their EXIF tag, and
converts formats that TensorFlow cannot decode, such as TIFF.
"""

# %%
cat.save("scratch/03/cat.tiff")
samples = [
    tfr.Sample(name)
    for name in ("scratch/03/cat.jpg", "scratch/03/grey.jpg", "scratch/03/cat.tiff")
]
for storage in ("encoded", "raw"):
    tfr.write(samples, f"scratch/03/{storage}", storage=storage)

for one, other in zip(tfr.read("scratch/03/encoded"), tfr.read("scratch/03/raw"), strict=True):
    print(
        one["name"].numpy().decode(),
        one["image"].shape,
        np.array_equal(one["image"], other["image"]),
    )

# %% [markdown]
"""
## Your own data

Set `MY_DATA` to a folder of your images, to see what each choice would cost on disk. A relative path
starts beside this notebook.
"""

# %% tags=["own-data"]
MY_DATA = "scratch/03/photos"  # or yours: MY_DATA = "my_photos"

# %% alt=["Bar chart of kilobytes for an image. Encoded at 224 by 224 is far smaller than the originals, and than raw."]
choices = {
    "as they are": {},
    "encoded, 224 by 224": {"size": (224, 224)},
    "raw, 224 by 224": {"size": (224, 224), "storage": "raw"},
}
cost = {}
for name, options in choices.items():
    report = tfr.write(
        course.beside_notebook(MY_DATA), "scratch/03/mine", overwrite=True, **options
    )
    cost[name] = (
        sum(path.stat().st_size for path in Path("scratch/03/mine").glob("*.tfrecord"))
        / report.written
        / 1000
    )
course.bars({"kB an image": cost})

# %% [markdown]
"""
## Summary

- Encoded bytes describe themselves and are small. Make them your default.
- Raw bytes need their shape and type stored beside them. A wrong shape can scramble the picture with no
  error.
- Sizes are (height, width) and colours are RGB. Pillow puts the width first, and OpenCV gives blue first.
- Decode with `channels=3`, and scale by dividing.

Further reading: TensorFlow's pages on
[`decode_image`](https://www.tensorflow.org/api_docs/python/tf/io/decode_image) and
[`tf.image`](https://www.tensorflow.org/api_docs/python/tf/image), and Pillow's on
[image modes](https://pillow.readthedocs.io/en/stable/handbook/concepts.html).
"""

# %% [markdown]
"""
## Exercises

Change each starter cell until its check prints "Correct". A solution is folded away below it.

**1.** A colleague read the cat with `cv2.imread`, divided it by 255, and stored it raw, as `float32`.
Write `restore`, which turns such bytes back into the RGB values from 0 to 255.
"""


# %% tags=["exercise"]
def restore(data, height, width):
    return tf.io.decode_raw(data, tf.uint8)


# The check, which you need not change.
inherited = (cv2.imread("scratch/03/cat.png") / 255).astype(np.float32).tobytes()
is_right = np.array_equal(np.round(restore(inherited, 300, 451)), pixels)
course.check(is_right, "Undo four things: the type, the shape, the colour order and the scale.")


# %% tags=["solution"]
# @title Solution 1
def restore(data, height, width):
    bgr = tf.reshape(tf.io.decode_raw(data, tf.float32), (height, width, 3))
    return tf.cast(tf.round(255 * bgr[..., ::-1]), tf.uint8)


# %% [markdown]
"""
**2.** A scanner gives values from 0 to 4095, and saves them in a PNG of 16 bits. By default the decoder
keeps only the top 8 bits, so 300 and 4095 come back as 1 and 15. Make `decode_scan` keep all the bits, and
give floats in which 4095 is 1.
"""


# %% tags=["exercise"]
def decode_scan(png):
    return tf.io.decode_png(png) / 255


# The check, which you need not change.
scan = decode_scan(tf.io.encode_png(np.array([[[300], [4095]]], np.uint16)))
is_right = np.allclose(np.ravel(scan), [300 / 4095, 1])
course.check(is_right, "decode_png has a dtype. Then cast, and divide by the scanner's maximum.")


# %% tags=["solution"]
# @title Solution 2
def decode_scan(png):
    values = tf.io.decode_png(png, dtype=tf.uint16)
    return tf.cast(values, tf.float32) / 4095


# %% [markdown]
"""
**3.** Someone else's record holds an RGB photograph's raw bytes, and nothing else. With the right shape,
each row is much like the next. Finish `find_shape`, so that it returns the (height, width) whose
neighbouring rows differ least.
"""


# %% tags=["exercise"]
def find_shape(data):
    values = np.frombuffer(data, np.uint8).astype(int)
    count = len(values) // 3
    shapes = [(height, count // height) for height in range(30, 200) if count % height == 0]
    return shapes[0]


# The check, which you need not change.
found = [tuple(find_shape(cat.resize(size).tobytes())) for size in ((120, 80), (60, 90))]
course.check(found == [(80, 120), (90, 60)], "Reshape to each, and average the np.abs of np.diff.")


# %% tags=["solution"]
# @title Solution 3
def find_shape(data):
    values = np.frombuffer(data, np.uint8).astype(int)
    count = len(values) // 3
    shapes = [(height, count // height) for height in range(30, 200) if count % height == 0]

    def roughness(shape):
        return np.abs(np.diff(values.reshape(*shape, 3), axis=0)).mean()

    return min(shapes, key=roughness)
