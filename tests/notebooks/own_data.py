"""Data sets for the lessons' "Your own data", with other classes, sizes and formats than the lessons' own."""

import json
import shutil

import numpy as np
from PIL import Image, ImageDraw

from tests.support import save

COLOURS = {"red": (220, 30, 30), "green": (30, 200, 30), "blue": (40, 60, 230)}


def scene(number, colour, size=(150, 100)):
    """A rectangle on noise, and its x1, y1, x2, y2. The images are upright, and no two have one size."""
    rng = np.random.default_rng(number)
    height, width = size[0] + number, size[1] + number % 7
    image = Image.fromarray(rng.integers(90, 160, (height, width, 3), np.uint8))
    x, y = int(rng.integers(2, width - 46)), int(rng.integers(2, height - 46))
    ImageDraw.Draw(image).rectangle((x, y, x + 39, y + 39), COLOURS[colour])
    return image, (x, y, x + 40, y + 40)


def scenes(count):
    for number in range(count):
        colour = list(COLOURS)[number % 3]
        yield number, colour, *scene(number, colour)


def zipped_class_folders(folder, count=45):
    for number, colour, image, box in scenes(count):
        save(folder / "unzipped" / colour / f"{number}.webp", np.asarray(image.crop(box)))
    shutil.make_archive(folder / "my photos", "zip", folder / "unzipped")
    return "my photos.zip"


def table_of_classes(folder, count=45):
    rows = ["file;label"]
    for number, colour, image, box in scenes(count):
        save(folder / f"things/{number}.bmp", np.asarray(image.crop(box)))
        rows.append(f"{number}.bmp;{colour}")
    (folder / "things/labels.csv").write_text("\r\n".join(rows))
    return "things/labels.csv"


def masks(folder, count=45):
    for number, colour, image, (x1, y1, x2, y2) in scenes(count):
        mask = np.zeros(image.size[::-1], np.uint8)
        mask[y1:y2, x1:x2], mask[:2] = list(COLOURS).index(colour) + 1, 255
        save(folder / f"scans/images/{number}.tif", np.asarray(image))
        save(folder / f"scans/masks/{number}.png", mask)
    return "scans"


def polygons(folder, count=45):
    coco = {
        "images": [],
        "annotations": [],
        "categories": [{"id": 3 * n + 2, "name": c} for n, c in enumerate(COLOURS)],
    }
    for number, _, image, (x1, y1, x2, y2) in scenes(count):
        save(folder / f"outlined/{number}.png", np.asarray(image))
        coco["images"].append(
            {"id": number, "file_name": f"{number}.png", "width": image.width, "height": image.height}
        )
        shape = {"bbox": [x1, y1, 40, 40], "segmentation": [[x1, y1, x2, y1, x2, y2, x1, y2]]}
        coco["annotations"].append({"id": number, "image_id": number, "category_id": 3 * (number % 3) + 2, **shape})
    (folder / "outlined/coco.json").write_text(json.dumps(coco))
    return "outlined/coco.json"


def overlapping_yolo_boxes(folder, count=45):
    """Each object has a second box, of a fourth class, with the same centre; and the first image has none."""
    (folder / "yolo/labels").mkdir(parents=True)
    (folder / "yolo/classes.txt").write_text("\n".join([*COLOURS, "halo"]))
    for number, _, image, (x1, y1, x2, y2) in scenes(count):
        save(folder / f"yolo/images/{number}.png", np.asarray(image))
        centre = f"{(x1 + x2) / 2 / image.width} {(y1 + y2) / 2 / image.height}"
        rows = [
            f"{label} {centre} {side / image.width} {side / image.height}"
            for label, side in ((number % 3, 40), (3, 36))
        ]
        (folder / f"yolo/labels/{number}.txt").write_text(
            "\n".join(rows[: 2 if number % 5 == 1 else 1]) if number else ""
        )
    return "yolo"


def voc_text(name, corners):
    sides = "".join(f"<{side}>{n}</{side}>" for side, n in zip(("xmin", "ymin", "xmax", "ymax"), corners, strict=True))
    return f"<annotation><object><name>{name}</name><bndbox>{sides}</bndbox></object></annotation>"


def voc(folder, count=45):
    for number, colour, image, box in scenes(count):
        save(folder / f"voc/{number}.png", np.asarray(image))
        save(folder / f"voc/{number}.xml", voc_text(colour, box))
    return "voc"


def pairs(folder, count=45):
    rows = ["target,search,x1,y1,x2,y2"]
    for number, _, image, box in scenes(count):
        save(folder / f"track/t{number}.png", np.asarray(image.crop(box).resize((30, 50))))
        save(folder / f"track/s{number}.png", np.asarray(image))
        rows.append(f"t{number}.png,s{number}.png," + ",".join(map(str, box)))
    (folder / "track/pairs.csv").write_text("\n".join(rows))
    return "track/pairs.csv"
