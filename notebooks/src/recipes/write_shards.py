# Recipe, ready to copy: write records into shards
import glob
import tempfile
from contextlib import ExitStack
from pathlib import Path

import tensorflow as tf


def write_shards(records, out, split, shards=1, classes=()):
    """Deal serialized records out to out/split-*.tfrecord, and return those files.

    Assumes that the records come shuffled. The split's older shards are replaced once all the new
    ones are whole. Any class names go to out/labels.txt.
    """
    Path(out).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out) as unfinished:
        with ExitStack() as open_files:
            writers = []
            for number, record in enumerate(records):
                if number < shards:  # opened only now, so that no shard is empty
                    writer = tf.io.TFRecordWriter(f"{unfinished}/{number}")
                    writers.append(open_files.enter_context(writer))
                writers[number % shards].write(record)
        if not writers:
            raise ValueError(f"There are no records to write for {split}")
        for old in Path(out).glob(f"{glob.escape(split)}-?????-of-?????.tfrecord"):
            old.unlink()
        names = [f"{split}-{n:05d}-of-{len(writers):05d}.tfrecord" for n in range(len(writers))]
        files = [Path(unfinished, str(n)).rename(Path(out, name)) for n, name in enumerate(names)]
    if classes:
        lines = "".join(f"{number}:{name}\n" for number, name in enumerate(classes))
        Path(out, "labels.txt").write_text(lines, encoding="utf-8")
    return files
