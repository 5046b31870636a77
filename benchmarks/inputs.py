"""The folders and samples that the benchmarks convert, all made from the user's photographs."""

import argparse
import shutil
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from PIL import Image

import tfr_helpers as tfr


def jpegs_in(folder: str) -> list[Path]:
    photos = sorted(path for path in Path(folder).rglob("*") if path.suffix.lower() in (".jpg", ".jpeg"))
    if not photos:
        raise argparse.ArgumentTypeError(f"{folder} holds no JPEG files")
    return photos


def lay_out(photos: list[Path], count: int, folder: Path) -> Path:
    for number, photo in enumerate(islice(cycle(photos), count)):
        (folder / str(number % 10)).mkdir(parents=True, exist_ok=True)
        shutil.copyfile(photo, folder / str(number % 10) / f"{number}.jpg")
    return folder


def phone_photos(photos: list[Path], folder: Path) -> list[Path]:
    """Mosaics of 4000x3000, which have a photograph's detail in every pixel, as an enlargement would not."""
    folder.mkdir()
    tiles = cycle(photos)
    for number in range(5):
        mosaic = Image.new("RGB", (4000, 3000))
        for place in range(64):
            mosaic.paste(Image.open(next(tiles)).convert("RGB").resize((500, 375)), (place % 8 * 500, place // 8 * 375))
        mosaic.save(folder / f"{number}.jpg", quality=90)
    return sorted(folder.iterdir())


def tiny(photos: list[Path], count: int) -> list[tfr.Sample]:
    arrays = [np.asarray(Image.open(photo).convert("RGB").resize((32, 32))) for photo in photos]
    return [tfr.Sample(array, label=number % 10) for number, array in enumerate(islice(cycle(arrays), count))]


def with_masks(photos: list[Path], count: int) -> Iterator[tfr.Sample]:
    """Each mask has four classes, which are the bright and dark regions of its photograph."""
    for photo in islice(cycle(photos), count):
        grey = Image.open(photo).convert("L")
        yield tfr.Sample(photo, mask=np.asarray(grey.resize((8, 8)).resize(grey.size)) // 64)


def with_boxes(photos: list[Path], count: int) -> Iterator[tfr.Sample]:
    for number, photo in enumerate(islice(cycle(photos), count)):
        corners = [[0.05 * n, 0.1, 0.05 * n + 0.3, 0.8] for n in range(1 + number % 12)]
        yield tfr.Sample(photo, boxes=tfr.Boxes(corners, [1] * len(corners), normalized=True))
