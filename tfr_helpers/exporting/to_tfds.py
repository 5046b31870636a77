"""`to_tfds`: a copy of a data set in the form that TensorFlow Datasets loads."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tfr_helpers import storage
from tfr_helpers._support.problems import DataError, Fault, PathLike, UsageError, local_path
from tfr_helpers.images import pixels, png
from tfr_helpers.images.masks import IGNORE
from tfr_helpers.records import unpack
from tfr_helpers.records.example import Features
from tfr_helpers.records.framing import RecordWriter
from tfr_helpers.records.layout import EXTRA, IS_CROWD, ImageKeys, Layout
from tfr_helpers.records.opening import RecordPaths, open_records
from tfr_helpers.sample import Array

_NAME, _TEMPLATE = "images", "{DATASET}-{SPLIT}.{FILEFORMAT}-{SHARD_X_OF_Y}"


def _import_tfds() -> Any:
    os.environ.setdefault("NO_GCE_CHECK", "true")
    try:
        import tensorflow_datasets as tfds
        from tensorflow_datasets.core.utils import gcs_utils
    except ImportError:
        raise UsageError('to_tfds needs TensorFlow Datasets. In the checkout, run: pip install ".[tfds]"') from None
    gcs_utils._is_gcs_disabled = True  # or it asks Google's bucket about the data set; there is no public switch
    return tfds


def to_tfds(path: RecordPaths, out: PathLike, *, shape: Sequence[int] | None = None, dtype: str | None = None) -> Path:
    """Write a copy that `tfds.builder_from_directory(out)` loads, with lengths and slices such as `"train[:10%]"`.

    The features are `image` and `name`; and, as present, `label`, `mask`, `objects` (`bbox`, `label`, `is_crowd`,
    `mask`), `target` with its `bbox`, and your extras. In an unlabelled split the label is -1, as is TFDS's custom,
    a mask is all 255, and there are no objects. It switches TFDS's cloud look-ups off for this process.

    Args:
        path: A data set's folder; or anyone's record files, as a file, a folder, a pattern or a list.
        out: A new or empty folder.
        shape: For raw pixels that are stored without one: (height, width, channels), or (height, width).
        dtype: For raw pixels that are stored without one, if it is not "uint8".
    """
    found, out = open_records(path, None, shape, dtype), local_path(out)
    groups = {name or "train": records for name, records in found.by_split().items()}
    for records in groups.values():
        records.require_readable()
    layout = next(
        (r.layout for r in groups.values() if r.layout.task != "unlabelled"), next(iter(groups.values())).layout
    )
    if odd := [name for name in groups if name == "all" or not re.fullmatch(r"\w+", name, re.ASCII)]:
        raise DataError(
            f"{found.where}: TFDS cannot call a split {odd[0]!r}. Write it under a name of letters and digits."
        )
    tfds = _import_tfds()
    described = _describe(tfds.features, layout, found.classes)
    with storage.new_place(out) as staged:
        staged.mkdir()
        infos = []
        for name, records in groups.items():
            if records.layout.extras != layout.extras or (layout.target and records.layout.boxes != layout.boxes):
                raise DataError(
                    f"{found.where}: the split {name} has other features than the rest. Convert it on its own."
                )
            files, lengths, size = [file for file in records.files if file.tally.records], [], 0
            for number, file in enumerate(files):
                with storage.whole_file(staged / f"{_NAME}-{name}.tfrecord-{number:05d}-of-{len(files):05d}") as target:
                    writer = RecordWriter(target, None)
                    for where, stored in file.examples():
                        try:
                            writer.write(described.serialize_example(_values(stored, records.layout, layout)))
                        except (Fault, ValueError) as fault:
                            raise DataError(f"{where}: TFDS cannot take it: {fault}") from None
                lengths.append(len(writer.lengths))
                size += sum(writer.lengths)
            infos.append(tfds.core.SplitInfo(name, lengths, size))
        answer = "label" if layout.task == "classification" else "mask" if layout.task == "segmentation" else None
        tfds.folder_dataset.write_metadata(
            data_dir=str(staged),
            features=described,
            split_infos=infos,
            version="1.0.0",
            filename_template=_TEMPLATE,
            check_data=False,
            supervised_keys=answer and ("image", answer),
        )
    return out


def _describe(features: Any, layout: Layout, classes: list[str]) -> Any:
    def image(keys: ImageKeys) -> Any:
        channels = 1 if keys.shape[2] == 1 else 3
        if keys.dtype in ("uint8", "uint16"):
            return features.Image(shape=(None, None, channels), dtype=np.dtype(keys.dtype).type)
        return features.Tensor(shape=(None, None, None), dtype=np.dtype(keys.dtype).type, encoding="bytes")

    def label() -> Any:  # TFDS keeps names one to a line
        return (
            features.ClassLabel(names=[" ".join(name.split()) for name in classes])
            if classes
            else features.Scalar(np.int64)
        )

    mask = features.Image(shape=(None, None, 1), use_colormap=True)
    described = {"image": image(layout.image), "name": features.Text()}
    described |= {"label": label()} if layout.label else {}
    described |= {"mask": mask} if layout.mask else {}
    if layout.target:
        described |= {"target": image(layout.target)} | ({"bbox": features.BBoxFeature()} if layout.boxes else {})
    elif layout.boxes:
        objects = {"bbox": features.BBoxFeature(), "is_crowd": np.bool_}
        objects |= ({"label": label()} if layout.box_labels else {}) | ({"mask": mask} if layout.box_masks else {})
        described["objects"] = features.Sequence(objects)
    for key, extra in layout.extras.items():
        dtype = np.str_ if extra.kind == "bytes" else np.dtype(extra.dtype).type
        described[key.removeprefix(EXTRA)] = features.Tensor(shape=extra.shape, dtype=dtype)
    return features.FeaturesDict(described)


def _values(stored: Features, own: Layout, full: Layout) -> dict[str, Any]:
    """`own` is the layout of the record's split, and `full` the one that has every feature."""
    import tensorflow_datasets as tfds

    image = unpack.image(stored, own.image)
    values: dict[str, Any] = {"image": _image(image, own.image), "name": unpack.name(stored, own.image)}
    if full.label:
        values["label"] = unpack.single(stored, own.label, "int64") if own.label else -1
    if full.mask:
        ids = unpack.mask(stored, own.mask, own) if own.mask else np.full(unpack.size(image), IGNORE, np.uint8)
        values["mask"] = png.encode(ids[..., None])
    sides = unpack.boxes(stored, own, unpack.size(image)).clip(0, 1).tolist() if own.boxes else []
    boxes = [tfds.features.BBox(*box) for box in sides]
    if own.target:
        values |= {"target": _image(unpack.image(stored, own.target), own.target)} | (
            {"bbox": boxes[0]} if boxes else {}
        )
    elif full.boxes:
        objects = {
            "bbox": boxes,
            "is_crowd": list(map(bool, unpack.values(stored, IS_CROWD, "int64"))) or [False] * len(boxes),
        }
        objects |= {"label": unpack.values(stored, own.box_labels, "int64")} if full.box_labels else {}
        objects |= {"mask": unpack.values(stored, own.box_masks, "bytes")} if full.box_masks else {}
        values["objects"] = objects
    for key, extra in own.extras.items():
        array = np.array(unpack.values(stored, key, extra.kind), object if extra.kind == "bytes" else extra.dtype)
        array = array.reshape([-1 if side is None else side for side in extra.shape])
        values[key.removeprefix(EXTRA)] = array if extra.shape else array.item()
    return values


def _image(image: bytes | Array, keys: ImageKeys) -> bytes | Array:
    if isinstance(image, bytes):
        if set(keys.formats) <= {"jpeg", "png"}:
            return image
        image = pixels.decode(image).pixels
    return png.encode(image) if image.dtype.name in ("uint8", "uint16") else image
