"""Time the package beside the usual ways, and print the table of docs/performance.md.

Ours and its peers take turns in one process. A ratio is the peer's time divided by ours, so above 1 ours is faster.
"""

import argparse
import contextlib
import io
import re
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from typing import Any

import tfr_helpers as tfr
from benchmarks import inputs
from tfr_helpers.toolkit.support.tensorflow_import import import_tensorflow

Job = Callable[[], object]
Row = tuple[str, int, Job, dict[str, Job]]  # the job's name, its number of images, ours, and the peers
HEADER = "| Job | Our CPU ms an image | Beside | Wall | CPU |\n|---|---|---|---|---|"


def converting(source: Path, count: int, out: Path) -> Iterator[Row]:
    from benchmarks import writers

    def ours(**options: object) -> Job:
        return lambda: tfr.write(source, out, progress=False, **options)

    def peers(named: dict[str, Callable[[Path, Path], None]]) -> dict[str, Job]:
        return {name: partial(write, source, out) for name, write in named.items()}

    yield (
        "Convert, every image checked",
        count,
        ours(),
        peers({"the eager `decode_jpeg` loop": writers.decode_jpeg_loop}),
    )
    unchecked = {"a TFDS builder": writers.tfds_builder, "copying into one file": writers.copy_into_one}
    yield 'Convert, `check="header"`', count, ours(check="header"), peers(unchecked)
    loops = {"the OpenCV loop": writers.opencv_loop, "the Pillow loop": writers.pillow_loop}
    yield "Convert to raw 224x224", count, ours(storage="raw", size=(224, 224)), peers(loops)


def both_ways(name: str, peer: Callable[[Path, bool], Iterable[object]], records: Path) -> dict[str, Job]:
    """A peer as it is usually written, and as it would be to shrink as well as we do."""
    from benchmarks.readers import drain

    return {name: drain(peer(records, False)), "the same without aliasing": drain(peer(records, True))}


def reading(photos: list[Path], source: Path, count: int, work: Path) -> Iterator[Row]:
    from benchmarks import readers
    from benchmarks.readers import drain

    def written(name: str, samples: Any = source, **options: object) -> Path:
        return tfr.write(samples, work / name, progress=False, **options).path

    def ours(records: Path, size: tuple[int, int] = readers.SIZE, **options: object) -> Any:
        return tfr.batches(records, size=size, batch_size=readers.BATCH, scale="float", **options)

    originals = written("originals", index=True)
    tuned = {"tuned `tf.data`": drain(readers.tuned(originals))}
    peers = both_ways("tuned `tf.data`", readers.tuned, originals)
    peers["queue runners"] = readers.queues(originals)
    if find_spec("nvidia") and find_spec("nvidia.dali"):
        peers["DALI on the CPU"] = readers.dali(originals, count)
    yield "`batches` from original JPEGs", count, drain(ours(originals)), peers
    peers = both_ways("decode, crop, resize", readers.cropped, originals)
    yield 'The same with `augment="crop"`', count, drain(ours(originals, augment="crop")), peers
    yield "A later epoch with `cache=True`", count, drain(ours(originals, cache=True)), tuned
    peers = {"tuned `tf.data`": lambda: next(iter(readers.tuned(originals)))}
    yield "From the call to the first batch", readers.BATCH, lambda: next(iter(ours(originals))), peers
    yield "`verify`", count, lambda: tfr.verify(originals), {"iterating `TFRecordDataset`": readers.iterate(originals)}

    peers = {"Keras's folder loader": readers.keras_loader(source)}
    yield "`batches` from JPEGs sized at writing", count, drain(ours(written("sized", size=readers.SIZE))), peers
    raw = written("raw", size=readers.SIZE, storage="raw")
    yield "`batches` from raw 224x224", count, drain(ours(raw)), peers
    tiny = written("tiny", inputs.tiny(photos, 30 * count), storage="raw")
    peers = {"batch first, then `parse_example`": drain(readers.batch_first(tiny, (32, 32, 3)))}
    yield "`batches` from raw 32x32", 30 * count, drain(ours(tiny, (32, 32))), peers

    large = inputs.lay_out(inputs.phone_photos(photos, work / "mosaics"), count // 25, work / "large_source")
    phone = written("phone", large)
    peers = {"a full decode": drain(readers.tuned(phone))}
    yield "`batches` from 12-megapixel photos", count // 25, drain(ours(phone)), peers
    for name, make, peer in (("masks", inputs.with_masks, readers.masks), ("boxes", inputs.with_boxes, readers.boxes)):
        records = written(name, make(photos, count // 2))
        yield f"`batches` with {name}", count // 2, drain(ours(records)), both_ways("tuned `tf.data`", peer, records)


def timed(job: Job, out: Path) -> tuple[float, float]:
    shutil.rmtree(out, ignore_errors=True)
    with contextlib.redirect_stdout(io.StringIO()):
        wall, cpu = time.perf_counter(), time.process_time()
        result = job()
        times = time.perf_counter() - wall, time.process_time() - cpu
    del result  # only now: see readers.drain
    return times


def compare(row: Row, rounds: int, out: Path) -> None:
    """Print a line for each peer. `out` is deleted before each job."""
    name, count, ours, peers = row
    jobs = [ours, *peers.values()]
    times = [[timed(job, out) for job in jobs] for _ in range(rounds + 1)][1:]  # the first is the warm-up
    each = 1000 * statistics.median(one[0][1] for one in times) / count
    for number, peer in enumerate(peers, 1):
        wall, cpu = (statistics.median(one[number][kind] / one[0][kind] for one in times) for kind in (0, 1))
        start = f"| {name} | {each:.3g} |" if number == 1 else "| | |"
        print(f"{start} {peer} | {wall:.2f}x | {cpu:.2f}x |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "photos", type=inputs.jpegs_in, help="a folder of JPEG photos, which are repeated to fill a run"
    )
    parser.add_argument("--images", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--only", default="", help="run the jobs whose name matches this regular expression")
    arguments = parser.parse_args()
    import_tensorflow()

    print(HEADER)
    with tempfile.TemporaryDirectory() as folder:
        work, count = Path(folder), arguments.images
        source = inputs.lay_out(arguments.photos, count, work / "source")
        for row in chain(converting(source, count, work / "out"), reading(arguments.photos, source, count, work)):
            if re.search(arguments.only, row[0]):
                compare(row, arguments.rounds, work / "out")


if __name__ == "__main__":
    main()
