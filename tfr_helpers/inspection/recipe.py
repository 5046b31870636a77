"""`recipe`: the source of a plain TensorFlow reader for given files."""

import json
import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from tfr_helpers import storage
from tfr_helpers._support.problems import DataError, Fault
from tfr_helpers.records import raw
from tfr_helpers.records.layout import EXTRA, OURS, ImageKeys, Layout
from tfr_helpers.records.opening import RecordPaths, Records, open_records
from tfr_helpers.records.recognise import require_readable
from tfr_helpers.records.record_file import RecordFile
from tfr_helpers.records.stream import Damage
from tfr_helpers.records.survey import KeyFacts, Survey

_TYPES = {"bytes": "tf.string", "int64": "tf.int64", "float": "tf.float32"}
_PILLOW = '''def with_pillow(data, mode=None):
    """For what TensorFlow decodes wrongly or not at all: palette masks, and many BMP and TIFF files."""

    def decode(data):
        image = Image.open(io.BytesIO(data))
        return np.atleast_3d(np.asarray(image.convert(mode) if mode else image, np.uint8))

    return tf.ensure_shape(tf.numpy_function(decode, [data], tf.uint8), (None, None, None))'''


class Code(str):
    """Source code, which a notebook shows as it is and not in quotes."""

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))


def recipe(
    path: RecordPaths, split: str | None = None, *, shape: Sequence[int] | None = None, dtype: str | None = None
) -> str:
    """Return a short script that reads exactly these files in plain TensorFlow. It defines `parse` and `dataset`.

    Args:
        path: A file, a folder, a pattern, or a list of those.
        split: The split to read. The default is the first.
        shape: For raw pixels that are stored without one. The default is the likeliest, marked as a guess.
        dtype: For raw pixels that are stored without one, if it is not "uint8".
    """
    found = next(iter(open_records(path, split, shape, dtype).by_split().values()))
    files = found.files
    for file in files:
        if not storage.is_file(file.path):
            raise DataError(f"{file.path}: the shard is missing. Copy it again.")
        if file.wrong_kind:
            raise DataError(f"{file.path}: {file.wrong_kind}")
    compressions = {file.compression for file in files if storage.size_of(file.path)}
    survey = found.survey
    if len(compressions) > 1 or (survey.kind == "sequence_example" and survey.kinds["example"] > survey.records / 50):
        raise DataError(
            f"{found.where}: the files are of different kinds, which no one reader takes. Pass one of them."
        )
    if survey.kind == "other":
        what = "neither Examples nor SequenceExamples" if survey.records else "missing or all damaged"
        raise DataError(f"{found.where}: the records are {what}, so no parser can be written. Ask what wrote them.")

    remarks: list[str] = []
    try:
        layout = found.layout if found.manifest else _layout(found, remarks)
        spec, body = _image_reader(layout)
    except Fault:
        spec, body = _general_reader(survey)
    compression = next(iter(compressions))
    option = f", compression_type={_quoted(compression.upper())}" if compression else ""
    take = _before_damage(files, remarks) if not found.manifest else ""
    pillow = any("with_pillow" in line for line in body)
    return Code(
        "\n".join([
            *(["import io", "", "import numpy as np"] if pillow else []),
            "import tensorflow as tf",
            *(["from PIL import Image"] if pillow else []),
            "",
            *(f"# {remark}" for remark in remarks),
            _file_list(files),
            *spec,
            *(["", "", _PILLOW] if pillow else []),
            "",
            "",
            "def parse(record):",
            *(f"    {line}" for line in body),
            "",
            "",
            f"dataset = tf.data.TFRecordDataset(FILES{option}){take}.map(parse)",
            "print({key: value.shape for key, value in next(iter(dataset)).items()})",
            "",
        ])
    )  # fmt: skip


def _quoted(text: str) -> str:
    """A string literal. Keys and paths come from the data, and must never become code."""
    return json.dumps(text) if text.isascii() else ascii(text)


def _file_list(files: Sequence[RecordFile]) -> str:
    names = [file.path.as_posix() for file in files]
    start = os.path.commonprefix(names).rstrip("0123456789")
    end = f"-of-{len(names):05d}.tfrecord"
    if len(names) > 2 and names == [f"{start}{number:05d}{end}" for number in range(len(names))]:
        return f'FILES = [{_quoted(start)} + f"{{n:05d}}{end}" for n in range({len(names)})]'
    listed = [_quoted(name) for name in names]
    return f"FILES = [{listed[0]}]" if len(names) == 1 else "FILES = [\n" + "".join(f"    {n},\n" for n in listed) + "]"


def _before_damage(files: Sequence[RecordFile], remarks: list[str]) -> str:
    items = (item for file in files for item in file.scan())
    for count, item in enumerate(items):
        if isinstance(item, Damage):
            remarks.append(
                f"Reading stops after {count} records, where the data is damaged. tfr repair saves any after it."
            )
            return f".take({count})"
    return ""


def _layout(found: Records, remarks: list[str]) -> Layout:
    layout, survey, shape, dtype = found.layout, found.survey, found.shape, found.dtype
    image = layout.image
    if (
        image.raw
        and not (image.height or image.shape[0])
        and not dtype
        and (shapes := raw.fitting_shapes(survey, image.key))
    ):
        remarks.append(
            f"The records store no shape. {shapes[0]} is a GUESS, the likeliest that fits: look at a picture."
        )
        layout = replace(found, shape=shapes[0]).layout
    try:
        require_readable(layout, survey)
    except Fault as fault:
        if shape or dtype:
            raise DataError(str(fault)) from None
        raise
    if raw.swapped_sizes(layout, survey):
        remarks.append("The stored height and width look swapped. If the pictures are scrambled, exchange them below.")
    return layout


def _image_reader(layout: Layout) -> tuple[list[str], list[str]]:
    spec: dict[str, str] = {}

    def one(key: str, kind: str) -> str:
        spec[key] = f"tf.io.FixedLenFeature([], {_TYPES[kind]})"
        return f"stored[{_quoted(key)}]"

    def many(key: str, kind: str) -> str:
        spec[key] = f"tf.io.RaggedFeature({_TYPES[kind]})"
        return f"stored[{_quoted(key)}]"

    def image(keys: ImageKeys) -> str:
        data = one(keys.key, "bytes")
        if keys.raw:
            sides = zip(keys.shape, (keys.height, keys.width, keys.channels), strict=True)
            shape = [one(key, "int64") if key else str(side or -1) for side, key in sides]
            body.append(f"shape = [{', '.join(shape)}]")
            values = f"tf.io.decode_raw({data}, tf.{keys.dtype})"
            if keys.dtype_key:
                body.append(f'step = 2 if {one(keys.dtype_key, "bytes")} == "uint16" else 1  # the top 8 bits of 16')
                values += "[step - 1 :: step]"
            return f"tf.reshape({values}, shape)"
        if not set(keys.formats) <= {"jpeg", "png"}:
            return f'with_pillow({data}, "RGB")'
        dtype = ", dtype=tf.uint16" if keys.dtype == "uint16" else ""
        return f"tf.io.decode_image({data}, channels=3{dtype}, expand_animations=False)"

    def give(name: str, value: str) -> None:
        body.append(f"example[{_quoted(name)}] = {value}")

    body = ["stored, example = tf.io.parse_single_example(record, FEATURES), {}"]
    for part, keys, name in (("image", layout.image, "name"), ("target", layout.target, "target_name")):
        if keys:
            give(part, image(keys))
            if keys.name:
                give(name, one(keys.name, "bytes"))
                spec[keys.name] = 'tf.io.FixedLenFeature([], tf.string, default_value="")'
    if layout.label:
        give("label", one(layout.label, "int64"))
    if mask := layout.mask:
        if mask.raw:
            give("mask", image(replace(mask, channels=None)))
        elif layout.white_is_foreground:
            give("mask", f'with_pillow({one(mask.key, "bytes")}, "L") // 255  # white is class 1')
        elif layout.name == OURS:
            give("mask", f"tf.io.decode_png({one(mask.key, 'bytes')}, channels=1)")
        else:
            give("mask", f"with_pillow({one(mask.key, 'bytes')})[..., :1]")
    if len(layout.boxes) == 4:
        body.append("sides = [")
        body += [f"    {many(key, 'float')}," for key in layout.boxes]
        body.append("]")
        give("boxes", "tf.stack(sides, axis=1)")
    elif layout.boxes:
        order = "x1, y1, x2, y2 in pixels" if layout.box_order == "xyxy" else "ymin, xmin, ymax, xmax in fractions"
        give("boxes", f"tf.reshape({many(layout.boxes[0], 'float')}, [-1, 4])  # {order}")
    if layout.box_labels:
        give("box_labels", many(layout.box_labels, "int64"))
    if layout.box_masks:
        give("box_masks", many(layout.box_masks, "bytes") + "  # one PNG for each box")
    for key, extra in layout.extras.items():
        shape = [-1 if side is None else int(side) for side in extra.shape]
        give(
            key.removeprefix(EXTRA), f"tf.reshape({many(key, extra.kind)}, {shape})" if shape else one(key, extra.kind)
        )
    return _dict("FEATURES", spec), [*body, "return example"]


def _dict(name: str, entries: dict[str, str]) -> list[str]:
    return [f"{name} = {{", *(f"    {_quoted(key)}: {value}," for key, value in entries.items()), "}"]


def _general_reader(survey: Survey) -> tuple[list[str], list[str]]:
    """Every feature as it is stored. One whose type differs between records, or that never has one, is left out."""

    def specs(features: dict[str, KeyFacts], fixed: str) -> dict[str, str]:
        entries = {}
        for key, facts in sorted(features.items()):
            if facts.kind in _TYPES:
                length = facts.lengths.only if facts.present == survey.records and survey.complete else None
                shape = [] if length == 1 else [length]
                entries[key] = (
                    f"tf.io.{fixed}({shape}, {_TYPES[facts.kind]})"
                    if length
                    else f"tf.io.RaggedFeature({_TYPES[facts.kind]})"
                )
        return entries

    features = specs(survey.features, "FixedLenFeature")
    sequences = specs(survey.sequences, "FixedLenSequenceFeature")
    if not features and not sequences:
        raise DataError("The records have no feature with a type, so there is nothing to parse.")
    if survey.kind == "example":
        return _dict("FEATURES", features), ["return tf.io.parse_single_example(record, FEATURES)"]
    body = ["context, steps = tf.io.parse_single_sequence_example(record, CONTEXT, SEQUENCES)"]
    for key in sequences:
        facts = survey.sequences[key]
        if facts.holds_images and facts.lengths.only == 1 and all(span.only for span in facts.shape[:2]):
            body.append("decode = lambda data: tf.io.decode_image(data, channels=3, expand_animations=False)")
            frames = f"steps[{_quoted(key)}]"
            flat = f"{frames}.flat_values" if "Ragged" in sequences[key] else frames
            body.append(f"{frames} = tf.map_fn(decode, {flat}, fn_output_signature=tf.uint8)")
    joined = (
        '{"context/" + key: value for key, value in context.items()}'
        if features.keys() & sequences.keys()
        else "context"
    )
    return [*_dict("CONTEXT", features), *_dict("SEQUENCES", sequences)], [*body, f"return {joined} | steps"]
