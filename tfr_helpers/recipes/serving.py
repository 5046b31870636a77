"""Using a trained model: from image files to its answers."""

import csv
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from PIL import Image, ImageOps


# Recipe, ready to copy: predict for image files, by name
def predict_files(
    model: keras.Model, paths: Iterable[str | Path], size: tuple[int, int], batch_size: int = 32
) -> Iterator[tuple]:
    """Yield (path, the model's output) for each image file. size is (height, width).

    Assumes a list of 8-bit images, and a model that takes RGB in 0..1. Photos are turned upright,
    and stretched to size as the recipes for batches do. For a model that was trained on padded or
    cropped photos, use the recipe load_photo of lesson 12.
    """

    def load(path: str | Path) -> tf.Tensor:
        with Image.open(path) as image:
            if image.mode.startswith(("I", "F")):
                raise ValueError(f"{path} has more than 8 bits. Scale it as you did for training")
            pixels = np.asarray(ImageOps.exif_transpose(image).convert("RGB"))
        return tf.image.resize(pixels, size, antialias=True) / 255

    if isinstance(paths, str) or not (paths := list(paths)):
        raise ValueError("Pass a list of one or more image files")
    for start in range(0, len(paths), batch_size):
        batch = paths[start : start + batch_size]
        outputs = model.predict_on_batch(tf.stack([load(path) for path in batch]))
        yield from zip(batch, outputs, strict=True)


# Recipe, ready to copy: prepare a photo as training did
def load_photo(
    path: str | Path,
    size: Sequence[int],
    resize: str = "stretch",
    pixel_range: Sequence[float] = (0, 1),
) -> tuple[np.ndarray, dict]:
    """Return (a batch of the one photo, upright and in RGB; its frame). size is (height, width).

    Assumes 8 or 16 bits. resize is "stretch", as in the recipes for batches, or "pad" or "crop". The
    frame has the upright photo's size, and the part of the photo in the batch, as x1, y1, x2, y2.
    """
    with Image.open(path) as file:
        photo = ImageOps.exif_transpose(file)
    if photo.mode in ("I", "F"):
        raise ValueError(f"{path} has 32 bits. Scale it as you did for training")
    if photo.mode.startswith("I;16"):
        pixels = np.dstack([np.asarray(photo, np.float32) / 257] * 3)
    else:
        pixels = np.asarray(photo.convert("RGB"))

    own_size = np.array(pixels.shape[:2])
    scales = np.array(size) / own_size
    scale = {"stretch": scales, "pad": scales.min(), "crop": scales.max()}[resize]
    new_size = np.maximum(np.round(own_size * scale), 1).astype(np.int32)
    image = tf.image.resize(pixels, new_size, antialias=True)
    image = tf.image.resize_with_crop_or_pad(image, *size).numpy()

    shown = np.array(size) / scale  # in the photo's pixels
    (y1, x1), (y2, x2) = (own_size - shown) / 2, (own_size + shown) / 2
    low, high = pixel_range
    frame = {"size": pixels.shape[:2], "window": (x1, y1, x2, y2)}
    return image[None] / 255 * (high - low) + low, frame


# Recipe, ready to copy: name a classifier's answer
def named_class(output: np.ndarray, classes: Sequence[str]) -> list[dict]:
    """Return one row, with the likeliest class and its probability.

    Assumes one image's probability or logit for each class; or for two, the second's probability.
    """
    if len(output) == 1 and not 0 <= output[0] <= 1:
        raise ValueError("The model gives no probability. End it in a sigmoid")
    chances = np.array([1 - output[0], output[0]]) if len(output) == 1 else output
    if chances.min() < 0 or abs(chances.sum() - 1) > 0.01:  # logits
        chances = tf.nn.softmax(chances).numpy()
    best = int(chances.argmax())
    return [{"class": classes[best], "probability": round(float(chances[best]), 4)}]


# Recipe, ready to copy: name the tags that a model finds
def named_tags(output: np.ndarray, tags: Sequence[str], threshold: float = 0.5) -> list[dict]:
    """Return a row for each tag whose probability reaches the threshold.

    Assumes one image's probability for each tag.
    """
    if not 0 <= output.min() <= output.max() <= 1:
        raise ValueError("The model gives no probabilities. End it in a sigmoid")
    pairs = zip(tags, output.tolist(), strict=True)
    return [{"class": tag, "probability": round(p, 4)} for tag, p in pairs if p >= threshold]


# Recipe, ready to copy: a model's scores as a mask of the photo's own size
def to_mask(scores: np.ndarray, frame: dict) -> np.ndarray:
    """Return the uint8 class id of each of the photo's pixels. What the model did not see gets 255.

    Assumes one image's [height, width, classes], and its frame from load_photo. A single channel is
    taken for the probability of class 1.
    """
    if scores.shape[-1] == 1:
        if scores.min() < -0.01 or scores.max() > 1.01:
            raise ValueError("The model gives no probabilities. End it in a sigmoid")
        scores = np.dstack([1 - scores, scores])
    (height, width), (x1, y1, x2, y2) = frame["size"], frame["window"]
    across, down = scores.shape[1] / (x2 - x1), scores.shape[0] / (y2 - y1)
    extent = (-x1 * across, -y1 * down, (width - x1) * across, (height - y1) * down)
    mask = np.full((height, width), 255, np.uint8)
    best = np.full((height, width), -np.inf, np.float32)
    stretch, smooth = Image.Transform.EXTENT, Image.Resampling.BILINEAR
    for number in range(scores.shape[-1]):  # one at a time, or a large photo would fill the memory
        small = Image.fromarray(scores[..., number].astype(np.float32))
        large = small.transform((width, height), stretch, extent, smooth, fillcolor=-np.inf)
        values = np.asarray(large)
        mask[values > best] = number
        np.maximum(best, values, out=best)
    return mask


# Recipe, ready to copy: boxes with names, in the photo's own pixels
def named_boxes(found: dict, frame: dict, classes: Sequence[str]) -> list[dict]:
    """Return a dict for each box, with its class, its score, and x1, y1, x2 and y2.

    Assumes what to_boxes returns for one photo, and that photo's frame from load_photo.
    """
    (height, width), (left, top, right, bottom) = frame["size"], frame["window"]
    rows = []
    for box, label, score in zip(found["boxes"], found["box_labels"], found["scores"], strict=True):
        y1, y2 = np.clip(top + box[0::2] * (bottom - top), 0, height).tolist()
        x1, x2 = np.clip(left + box[1::2] * (right - left), 0, width).tolist()
        corners = {"x1": round(x1, 1), "y1": round(y1, 1), "x2": round(x2, 1), "y2": round(y2, 1)}
        if x1 < x2 and y1 < y2:  # or it lies in the padding
            rows.append({"class": classes[label], "score": round(float(score), 4)} | corners)
    return rows


# Recipe, ready to copy: list the photos in files and folders
def find_photos(places: Iterable[str | Path], out: str | Path) -> dict[Path, Path]:
    """Return {each photo's path: its path from the folder that was given}, at any depth.

    Assumes that any file may be a photo, but for hidden ones, text, and earlier answers in out.
    """
    photos = {}
    for place in map(Path, places):
        if not place.is_dir():
            photos[place] = Path(place.name)
        for path in sorted(place.rglob("*")):
            name = path.relative_to(place)
            is_hidden = any(part.startswith((".", "__MACOSX")) for part in name.parts)
            is_text = path.suffix.lower() in (".txt", ".csv", ".json", ".xml", ".md", ".db", ".ini")
            is_answer = Path(out).resolve() in [(place / up).resolve() for up in name.parents[:-1]]
            if path.is_file() and not (is_hidden or is_text or is_answer):
                photos[path] = name
    return photos


# Recipe, ready to copy: predict for many photos, and name those that fail
def answers_for(predict: Callable, photos: dict[Path, Path], out: str | Path) -> Iterator[dict]:
    """Yield the rows that predict(path) gives, each with its file. A mask goes into out, as a PNG.

    Assumes photos from find_photos. One that cannot be read is named and skipped, unless all are.
    """
    taken, skipped = {path.resolve() for path in photos}, 0
    for path, name in photos.items():
        try:
            answer = predict(path)
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
            print(f"Skipped {path}: {error}")
            skipped += 1
            continue
        if isinstance(answer, np.ndarray):
            file = Path(out, name.with_suffix(".png"))
            while file.resolve() in taken:  # by a photo, or by another photo's mask
                file = file.with_stem(f"{file.stem}_mask")
            taken.add(file.resolve())
            file.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(answer).save(file)
            answer = [{"mask": file}]
        yield from ({"file": path} | row for row in answer)
    if skipped == len(photos):
        raise SystemExit("There is no photo that can be read, so nothing was written.")


# Recipe, ready to copy: write rows as a table that a spreadsheet can open
def write_table(rows: Iterable[dict], columns: Sequence[str], file: str | Path) -> None:
    """Write a CSV file in UTF-8, in which no name starts as a formula does.

    Assumes dicts with these columns. Such a path gets ./ in front, and any other such text a '.
    """

    def as_text(value: object) -> object:
        formula_starts = ("=", "+", "-", "@", "\t", "\r")
        if isinstance(value, str | Path) and str(value).startswith(formula_starts):
            return f"./{value}" if isinstance(value, Path) else f"'{value}"
        return value

    lines = [[as_text(row[column]) for column in columns] for row in rows]
    Path(file).parent.mkdir(parents=True, exist_ok=True)
    with open(file, "w", encoding="utf-8", errors="backslashreplace", newline="") as table:
        csv.writer(table).writerows([columns, *lines])
    print(f"Wrote {file}")
