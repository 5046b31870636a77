"""Making a classifier better: stored features, wrong labels, copies, and honest scores."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf


# Recipe, ready to copy: store a backbone's features as records
def write_features(backbone: keras.Model, batches: Iterable[dict], file: str | Path) -> None:
    """Write a record for each photo, with its name, its label and its features.

    Assumes batches as dicts with "image", "label" and "name", and a backbone that gives a grid of
    features. The grid is averaged.
    """
    unfinished = Path(f"{file}.unfinished")
    unfinished.parent.mkdir(parents=True, exist_ok=True)
    with tf.io.TFRecordWriter(str(unfinished)) as writer:
        for batch in batches:
            rows = backbone.predict_on_batch(batch["image"]).mean(axis=(1, 2), dtype=np.float32)
            names, labels = np.asarray(batch["name"]), np.asarray(batch["label"])
            for name, label, row in zip(names, labels, rows, strict=True):
                example = tf.train.Example()
                feature = example.features.feature
                feature["image/filename"].bytes_list.value.append(tf.compat.as_bytes(name))
                feature["image/class/label"].int64_list.value.append(label)
                feature["image/features"].float_list.value.extend(row.tolist())
                writer.write(example.SerializeToString())
    unfinished.replace(file)


# Recipe, ready to copy: read stored features into arrays
def read_features(file: str | Path) -> dict[str, np.ndarray]:
    """Return "names", "labels" and "features", as arrays with a row for each photo.

    Assumes a file from write_features, and memory for all of it: 2 kB for each photo.
    """
    feature_description = {
        "image/filename": tf.io.FixedLenFeature([], tf.string),
        "image/class/label": tf.io.FixedLenFeature([], tf.int64),
        "image/features": tf.io.FixedLenSequenceFeature([], tf.float32, allow_missing=True),
    }
    records = list(tf.data.TFRecordDataset(str(file)).as_numpy_iterator())
    parsed = tf.io.parse_example(records, feature_description)
    return {
        "names": np.array([name.decode() for name in parsed["image/filename"].numpy()]),
        "labels": parsed["image/class/label"].numpy(),
        "features": parsed["image/features"].numpy(),
    }


# Recipe, ready to copy: train a head on stored features
def head_for(
    photos: dict,
    class_count: int,
    seed: int = 0,
    dropout: float = 0.0,
    hidden: int = 0,
    epochs: int = 20,
    **options: Any,
) -> keras.Model:
    """Return a trained head, with a hidden layer of so many units, or none. The options go to fit.

    Assumes photos from read_features. The seed decides the first weights and the photos' order.
    """
    keras.utils.set_random_seed(seed)
    features, labels = photos["features"], photos["labels"]
    head = keras.Sequential([keras.Input(features.shape[1:]), keras.layers.Dropout(dropout)])
    if hidden:
        head.add(keras.layers.Dense(hidden, activation="relu"))
    head.add(keras.layers.Dense(class_count, activation="softmax", dtype="float32"))

    batches = tf.data.Dataset.from_tensor_slices((features, labels)).shuffle(len(labels))
    batches = batches.batch(min(32, len(labels) // 10 + 1))  # few photos need enough steps too
    rate = keras.optimizers.schedules.CosineDecay(0.01, epochs * len(batches))
    settings = {"metrics": ["accuracy"], "jit_compile": False, "steps_per_execution": 12}
    head.compile(keras.optimizers.Adam(rate), "sparse_categorical_crossentropy", **settings)
    head.fit(batches, epochs=epochs, shuffle=False, **options)
    return head


# Recipe, ready to copy: find each photo's nearest neighbours
def nearest(features: np.ndarray, count: int, among: np.ndarray | None = None) -> tuple:
    """Return (the rows of the `count` most similar photos; their cosine similarities), best first.

    Assumes a row of features for each photo. It searches `among`, or else the other rows.
    """
    known = tf.math.l2_normalize(features if among is None else among, axis=1)
    count = min(count, len(known) - (among is None))
    rows, similarities = [], []
    # 256 photos at a time. A table of all pairs of 50,000 photos would take 10 GB.
    for start in range(0, len(features), 256):
        some = tf.math.l2_normalize(features[start : start + 256], axis=1)
        table = tf.matmul(some, known, transpose_b=True).numpy()
        if among is None:
            np.fill_diagonal(table[:, start:], -2)  # a photo is not its own neighbour
        best = tf.math.top_k(table, count)
        rows.append(best.indices.numpy())
        similarities.append(best.values.numpy())
    return np.concatenate(rows), np.concatenate(similarities)


# Recipe, ready to copy: list the photos whose labels may be wrong
def doubtful_labels(photos: dict, neighbours: np.ndarray) -> list[dict]:
    """Return a dict for each photo. Those whose neighbours agree least with their label are first.

    Assumes photos from read_features, the rows that nearest gives for them, and classes that have
    more photos than a photo has neighbours. "suggested" is the other class with the most votes.
    """
    labels = photos["labels"]
    weights = np.linspace(2, 1, neighbours.shape[1])  # a nearer neighbour counts for more
    found = []
    for name, label, theirs in zip(photos["names"], labels, labels[neighbours], strict=True):
        votes = np.bincount(theirs, weights / weights.sum(), minlength=max(label + 1, 2))
        agreement, votes[label] = float(votes[label]), -1
        row = {"name": str(name), "label": int(label), "suggested": int(votes.argmax())}
        found.append(row | {"agreement": agreement})
    return sorted(found, key=lambda row: row["agreement"])


# Recipe, ready to copy: the interval around an accuracy
def accuracy_interval(right: int, total: int) -> tuple[float, float]:
    """Return the range that holds the true accuracy 19 times in 20. It is Wilson's interval.

    Assumes test photos that were drawn independently, and that no choice has used.
    """
    if not 0 <= right <= total or total == 0:
        raise ValueError(f"{right} right of {total} is not possible")
    z = 1.96  # 95% of a normal distribution lies within so many standard deviations
    middle = (right + z**2 / 2) / (total + z**2)
    reach = z * np.sqrt(right * (total - right) / total + z**2 / 4) / (total + z**2)
    return float(max(middle - reach, 0)), float(min(middle + reach, 1))
