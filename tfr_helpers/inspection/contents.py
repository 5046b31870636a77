"""What `verify(deep=True)` looks for inside each record."""

import hashlib
from collections.abc import Iterator

import numpy as np

from tfr_helpers._support.problems import Fault, list_first
from tfr_helpers.images import formats
from tfr_helpers.images.masks import IGNORE
from tfr_helpers.inspection.findings import Finding
from tfr_helpers.reading.trial import decoded_shape
from tfr_helpers.records import example, raw, unpack
from tfr_helpers.records.example import Features
from tfr_helpers.records.layout import ImageKeys, Layout
from tfr_helpers.records.opening import Records
from tfr_helpers.records.record_file import RecordFile
from tfr_helpers.records.stream import Record


class ContentCheck:
    def __init__(self, problems: list[Finding], notes: list[str]) -> None:
        self._problems, self._notes = problems, notes
        self._classes: list[str] = []
        self._homes: dict[bytes, tuple[str, str, int]] = {}  # each image's first split, file and record
        self._layout: Layout | None = None
        self._usual_size = 0  # of raw pixels that have no shape
        self._swapped: list[Finding] = []
        self._oblong = 0

    def watch(self, split: Records, found: Iterator[tuple[RecordFile, Record]]) -> Iterator[tuple[RecordFile, Record]]:
        """Check the records of one split as they pass."""
        self._begin(split)
        for file, record in found:
            self.check(file, record)
            yield file, record
        if 2 * len(self._swapped) > self._oblong:  # one striped picture can look swapped; a mistake shows in most
            self._problems += self._swapped

    def _begin(self, split: Records) -> None:
        self._layout, self._usual_size, self._swapped, self._oblong = None, 0, [], 0
        self._classes = split.listed_classes
        try:
            self._layout = split.layout
        except Fault as fault:
            self._notes.append(f"only checksums were checked in {split.files[0].path}, since {fault}")
            return
        image = self._layout.image
        if image.raw and not (image.height or image.shape[0]):
            self._usual_size = split.survey.features[image.key].sizes.most_common(1)[0][0]
            self._notes.append(
                f"the raw pixels have no stored shape to be checked against. {raw.proposal(split.survey, image.key)}"
            )

    def check(self, file: RecordFile, record: Record) -> None:
        if self._layout is None:
            return
        self._at = str(file.path), record.number, record.offset
        try:
            parsed = example.parse(record.payload)
            if parsed is None:
                raise Fault("the record is no Example.")
            for message in self._faults(parsed.features, self._layout, file):
                self._problems.append(Finding(*self._at, message))
        except Fault as fault:
            self._problems.append(Finding(*self._at, str(fault)))

    def _faults(self, features: Features, layout: Layout, file: RecordFile) -> Iterator[str]:
        for key in filter(None, (layout.label, layout.box_labels)):
            is_box = key == layout.box_labels
            labels = unpack.values(features, key, "int64") if is_box else [unpack.single(features, key, "int64")]
            lowest = int(is_box and self._classes[:1] == ["background"])
            if wrong := [n for n in labels if n < lowest or (self._classes and n >= len(self._classes))]:
                yield f"label {list_first(sorted(set(wrong)))} is outside the class list" + (
                    f", {lowest} to {len(self._classes) - 1}." if self._classes else "."
                )

        images = [keys for keys in (layout.image, layout.target) if keys]
        data = [bytes(unpack.single(features, keys.key, "bytes")) for keys in images]
        if file.split and data[0]:
            digest = hashlib.blake2b(b"".join(data), digest_size=12).digest()
            split, other, number = self._homes.setdefault(digest, (file.split, *self._at[:2]))
            if split != file.split:
                yield f"the same image is in two splits: it is also in {split} ({other}, record {number})."
        if self._usual_size:
            if len(data[0]) != self._usual_size:
                yield (
                    f"the raw image has {len(data[0]):,} bytes, and most have {self._usual_size:,}, "
                    "so no one shape fits."
                )
            return
        size = [self._size(features, keys) for keys in images][0]

        if layout.boxes:
            for box in unpack.boxes(features, layout, size):
                if not ((box[:2] < box[2:]).all() and box.min() >= -1e-4 and box.max() <= 1 + 1e-4):
                    yield (
                        f"the box {np.round(box, 3).tolist()} (ymin, xmin, ymax, xmax) is reversed, "
                        "empty or not within 0..1."
                    )
        if layout.mask:
            ids = unpack.mask(features, layout.mask, layout)
            if ids.shape != size:
                yield f"the mask is {ids.shape[0]}x{ids.shape[1]}, but its image is {size[0]}x{size[1]}."
            if self._classes and (wrong := [n for n in np.unique(ids).tolist() if len(self._classes) <= n != IGNORE]):
                yield f"the mask holds {list_first(wrong)}, outside the class list, 0 to {len(self._classes) - 1}."
            if isinstance(stored := unpack.image(features, layout.mask), bytes):
                if formats.format_of(stored) == "jpeg":
                    yield "the mask is a lossy JPEG, which invents ids along its edges."
                decoded_shape(stored, layout.mask.key)

    def _size(self, features: Features, keys: ImageKeys) -> tuple[int, int]:
        image = unpack.image(features, keys)
        if not isinstance(image, bytes):
            height, width = image.shape[:2]
            self._oblong += height != width
            if raw.likely_swapped(image):
                message = (
                    f"the height and width of {keys.key!r} are probably swapped: it is smooth as "
                    f"{width}x{height}, not as {height}x{width}."
                )
                self._swapped.append(Finding(*self._at, message))
            return height, width
        height, width = decoded_shape(image, keys.key)[:2]
        stated = [side for key in (keys.height, keys.width) for side in unpack.values(features, key, "int64")]
        if stated and stated != [height, width]:
            how = "swapped" if stated == [width, height] else "wrong"
            message = (
                f"the stored height and width of {keys.key!r}, {stated}, are {how}: the image is {height}x{width}."
            )
            self._problems.append(Finding(*self._at, message))
        return height, width
