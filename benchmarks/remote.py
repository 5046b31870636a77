"""Reading from a bucket, and converting from a slow mount. Prints two tables of docs/performance.md."""

import argparse
import builtins
import io
import json
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

import s3fs

import tfr_helpers as tfr
from benchmarks.inputs import jpegs_in, lay_out
from benchmarks.process import measure
from benchmarks.run import HEADER, Job, compare
from tfr_helpers.course import S3Server
from tfr_helpers.toolkit.support.tensorflow_import import import_tensorflow

MOUNT_SECONDS = 0.02
EPOCH = """
import json, sys
from benchmarks.remote import streaming
streaming(sys.argv[1], json.loads(sys.argv[2]), sys.argv[3] == "True")()
"""


def streaming(url: str, options: dict[str, Any], shuffle: bool) -> Job:
    """Every record, checked and inside TensorFlow, but not decoded."""
    import_tensorflow()
    from benchmarks.readers import drain
    from tfr_helpers.toolkit.reading.read import serialized
    from tfr_helpers.toolkit.records.record_set import open_records

    dataset = serialized(open_records(url, storage_options=options), shuffle, None, None)
    return drain(dataset.batch(32))


def bucket(photos: list[Path], work: Path, rounds: int) -> None:
    server, urls = S3Server(), {count: f"s3://my-bucket/{count}" for count in (4000, 16_000)}
    for count, url in urls.items():
        samples = [tfr.Sample(photos[number % len(photos)], label=number % 10) for number in range(count)]
        tfr.write(samples, url, check="header", storage_options=server.options, progress=False)

    print("| Records in the bucket | Peak MB, in order | Shuffled |\n|---|---|---|")
    for count, url in urls.items():  # first, while this process is small
        command = [sys.executable, "-c", EPOCH, url, json.dumps(server.options)]
        peaks = [measure([*command, str(shuffle)])[2] for shuffle in (False, True)]
        print(f"| {count:,} | {peaks[0]:,.0f} | {peaks[1]:,.0f} |", flush=True)

    system = s3fs.S3FileSystem(**server.options)
    shards = system.glob(f"{urls[4000]}/*.tfrecord")
    peers = {"downloading the shards with s3fs": lambda: system.get(shards, f"{work}/out/")}
    print(f"\n{HEADER}")
    for name, shuffle in (("Streaming from S3", False), ("The same, shuffled", True)):
        compare((name, 4000, streaming(urls[4000], server.options, shuffle), peers), rounds, work / "out")
    server.stop()


@contextmanager
def slowed(folder: Path) -> Iterator[None]:
    """Each status, listing and opening of something in the folder takes as long as on a network drive."""

    def slow(function: Callable[..., Any]) -> Callable[..., Any]:
        def call(path: Any = ".", *arguments: Any, **options: Any) -> Any:
            if isinstance(path, str | os.PathLike) and os.fspath(path).startswith(str(folder)):
                time.sleep(MOUNT_SECONDS)
            return function(path, *arguments, **options)

        return call

    calls = [(builtins, "open"), (io, "open"), *((os, name) for name in ("stat", "lstat", "scandir", "listdir"))]
    with ExitStack() as stack:
        for module, name in calls:
            stack.enter_context(mock.patch.object(module, name, slow(getattr(module, name))))
        yield


def mount(photos: list[Path], work: Path, rounds: int) -> None:
    from benchmarks import writers

    source, out = lay_out(photos, 1000, work / "source"), work / "out"
    peers = {"the eager `decode_jpeg` loop": lambda: writers.decode_jpeg_loop(source, out)}
    with slowed(source):
        compare(("Convert from a slow mount", 1000, lambda: tfr.write(source, out, progress=False), peers), rounds, out)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=jpegs_in, help="a folder of JPEG photos, which are repeated to fill a run")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        bucket(arguments.photos, Path(folder), arguments.rounds)
        mount(arguments.photos, Path(folder), arguments.rounds)


if __name__ == "__main__":
    main()
