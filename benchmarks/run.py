"""Time the package beside the usual ways, and print the table of docs/performance.md.

Ours and its peers take turns in one process. A ratio is the peer's time divided by ours, so above 1 ours is faster.
"""

import argparse
import contextlib
import io
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from itertools import cycle, islice
from pathlib import Path

from PIL import Image

import tfr_helpers as tfr
from tfr_helpers._support.quiet import import_tensorflow

Job = Callable[[], object]
Row = tuple[str, int, Job, dict[str, Job]]  # the job's name, its number of images, ours, and the peers
HEADER = "| Job | Our CPU ms an image | Beside | Wall | CPU |\n|---|---|---|---|---|"


def lay_out(photos: list[Path], count: int, folder: Path) -> Path:
    for number, photo in enumerate(islice(cycle(photos), count)):
        (folder / str(number % 10)).mkdir(parents=True, exist_ok=True)
        shutil.copyfile(photo, folder / str(number % 10) / f"{number}.jpg")
    return folder


def large_photos(photos: list[Path], folder: Path) -> list[Path]:
    """Mosaics of 1800x1200, which have a photograph's detail in every pixel, as an enlargement would not."""
    folder.mkdir()
    tiles = cycle(photos)
    for number in range(10):
        mosaic = Image.new("RGB", (1800, 1200))
        for place in range(16):
            mosaic.paste(Image.open(next(tiles)).convert("RGB").resize((450, 300)), (place % 4 * 450, place // 4 * 300))
        mosaic.save(folder / f"{number}.jpg", quality=90)
    return sorted(folder.iterdir())


def rows(photos: list[Path], count: int, work: Path) -> Iterator[Row]:
    from benchmarks import readers, writers

    source, out = lay_out(photos, count, work / "source"), work / "out"

    def writing(**options: object) -> Job:
        return lambda: tfr.write(source, out, progress=False, **options)

    def peer(write: Callable[[Path, Path], None]) -> Job:
        return lambda: write(source, out)

    def reading(name: str, folder: Path = source, **options: object) -> Job:
        tfr.write(folder, work / name, progress=False, **options)
        return readers.drain(tfr.batches(work / name, size=readers.SIZE, batch_size=readers.BATCH, scale="float"))

    yield (
        "Convert, every image checked",
        count,
        writing(),
        {"the eager `decode_jpeg` loop": peer(writers.decode_jpeg_loop)},
    )
    peers = {"a TFDS builder": peer(writers.tfds_builder), "copying the files": peer(writers.copy_files)}
    yield 'Convert, `check="header"`', count, writing(check="header"), peers
    peers = {"the OpenCV loop": peer(writers.opencv_loop), "the Pillow loop": peer(writers.pillow_loop)}
    yield "Convert to raw 224x224", count, writing(storage="raw", size=(224, 224)), peers

    peers = {"Keras's folder loader": readers.keras_loader(source)}
    yield "`batches` from JPEGs sized at writing", count, reading("sized", size=(224, 224)), peers
    yield "`batches` from raw", count, reading("raw", size=(224, 224), storage="raw"), peers
    ours, originals = reading("originals"), work / "originals"
    peers = {"tuned `tf.data`": readers.tuned(originals), "queue runners": readers.queues(originals)}
    yield (
        "`batches` from original JPEGs",
        count,
        ours,
        peers | {"tuned `tf.data` that does not alias": readers.tuned(originals, True)},
    )
    large = lay_out(large_photos(photos, work / "mosaics"), count // 5, work / "large_source")
    yield (
        "`batches` from 2-megapixel photos",
        count // 5,
        reading("large", large),
        {"a full decode": readers.tuned(work / "large")},
    )
    yield "`verify`", count, lambda: tfr.verify(originals), {"iterating `TFRecordDataset`": readers.iterate(originals)}


def timed(job: Job, out: Path) -> tuple[float, float]:
    shutil.rmtree(out, ignore_errors=True)
    with contextlib.redirect_stdout(io.StringIO()):
        wall, cpu = time.perf_counter(), time.process_time()
        job()
        return time.perf_counter() - wall, time.process_time() - cpu


def compare(row: Row, rounds: int, out: Path) -> None:
    """Print a line for each peer. `out` is deleted before each job."""
    name, count, ours, peers = row
    jobs = [ours, *peers.values()]
    times = [[timed(job, out) for job in jobs] for _ in range(rounds + 1)][1:]  # the first is the warm-up
    each = 1000 * statistics.median(one[0][1] for one in times) / count
    for number, peer in enumerate(peers, 1):
        wall, cpu = (statistics.median(one[number][kind] / one[0][kind] for one in times) for kind in (0, 1))
        start = f"| {name} | {each:.2f} |" if number == 1 else "| | |"
        print(f"{start} {peer} | {wall:.2f}x | {cpu:.2f}x |", flush=True)


def jpegs_in(folder: str) -> list[Path]:
    photos = sorted(path for path in Path(folder).rglob("*") if path.suffix.lower() in (".jpg", ".jpeg"))
    if not photos:
        raise argparse.ArgumentTypeError(f"{folder} holds no JPEG files")
    return photos


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=jpegs_in, help="a folder of JPEG photos, which are repeated to fill a run")
    parser.add_argument("--images", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--only", default="", help="run the jobs whose name has this in it")
    arguments = parser.parse_args()
    import_tensorflow()

    print(HEADER)
    with tempfile.TemporaryDirectory() as folder:
        for row in rows(arguments.photos, arguments.images, Path(folder)):
            if arguments.only in row[0]:
                compare(row, arguments.rounds, Path(folder, "out"))


if __name__ == "__main__":
    main()
