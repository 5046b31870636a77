"""The usual ways of writing records, each as a competent user would write it."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

import cv2
import tensorflow as tf
import tensorflow_datasets as tfds
from PIL import Image
from tensorflow_datasets.core.utils import gcs_utils

gcs_utils._is_gcs_disabled = True
tfds.disable_progress_bar()


def _labelled(source: Path) -> Iterator[tuple[Path, int]]:
    for label, folder in enumerate(sorted(source.iterdir())):
        yield from ((path, label) for path in sorted(folder.iterdir()))


def _sync(folder: Path) -> None:
    """`write` syncs what it has written, so its peers must too."""
    for path in filter(Path.is_file, folder.rglob("*")):
        with open(path, "rb+") as file:
            os.fsync(file.fileno())


def _loop(source: Path, out: Path, load: Callable[[Path], tuple[bytes, tuple[int, ...]]]) -> None:
    out.mkdir()
    with tf.io.TFRecordWriter(str(out / "train.tfrecord")) as writer:
        for path, label in _labelled(source):
            data, shape = load(path)
            numbers = {"image/height": shape[0], "image/width": shape[1], "image/class/label": label}
            features = {key: tf.train.Feature(int64_list=tf.train.Int64List(value=[n])) for key, n in numbers.items()}
            features["image/encoded"] = tf.train.Feature(bytes_list=tf.train.BytesList(value=[data]))
            writer.write(tf.train.Example(features=tf.train.Features(feature=features)).SerializeToString())
    _sync(out)


def decode_jpeg_loop(source: Path, out: Path) -> None:
    _loop(source, out, lambda path: (data := path.read_bytes(), tf.io.decode_jpeg(data).shape))


def opencv_loop(source: Path, out: Path) -> None:
    def load(path: Path) -> tuple[bytes, tuple[int, ...]]:
        pixels = cv2.cvtColor(cv2.resize(cv2.imread(str(path)), (224, 224)), cv2.COLOR_BGR2RGB)
        return pixels.tobytes(), pixels.shape

    _loop(source, out, load)


def pillow_loop(source: Path, out: Path) -> None:
    _loop(source, out, lambda path: (Image.open(path).convert("RGB").resize((224, 224)).tobytes(), (224, 224)))


def copy_into_one(source: Path, out: Path) -> None:
    """The least that any writer must do."""
    out.mkdir()
    with open(out / "all", "wb") as file:
        for path, _ in _labelled(source):
            file.write(path.read_bytes())
    _sync(out)


class Photos(tfds.core.GeneratorBasedBuilder):
    VERSION = tfds.core.Version("1.0.0")
    source: Path

    def _info(self) -> tfds.core.DatasetInfo:
        features = tfds.features.FeaturesDict(
            {"image": tfds.features.Image(), "label": tfds.features.ClassLabel(num_classes=10)}
        )
        return tfds.core.DatasetInfo(builder=self, features=features)

    def _split_generators(self, _: object) -> dict[str, Iterator[tuple[int, dict[str, object]]]]:
        return {"train": self._generate_examples()}

    def _generate_examples(self) -> Iterator[tuple[int, dict[str, object]]]:
        for key, (path, label) in enumerate(_labelled(self.source)):
            yield key, {"image": str(path), "label": label}


def tfds_builder(source: Path, out: Path) -> None:
    builder = Photos(data_dir=str(out))
    builder.source = source
    builder.download_and_prepare(download_config=tfds.download.DownloadConfig(try_download_gcs=False))
    _sync(out)
