"""Small copies of three public sets of photographs, each made from a clone of its origin."""

import io
import json
import random
from pathlib import Path
from typing import Any

from box_formats import Objects, in_four_formats
from PIL import Image

Files = dict[str, bytes]
ANNOTATIONS = "_annotations.coco.json"
WIDTH, HEIGHT = 384, 256  # of the chess photographs


def _jpeg(path: Path, size: tuple[int, int], quality: int) -> bytes:
    file = io.BytesIO()
    image = Image.open(path).convert("RGB").resize(size, Image.Resampling.LANCZOS)
    image.save(file, "JPEG", quality=quality, optimize=True)
    return file.getvalue()


def _json(document: dict[str, Any]) -> bytes:
    return json.dumps(document, separators=(",", ":")).encode()


def flowers(clone: Path) -> tuple[Files, Files]:
    """120 photographs of each class; and 12 others without labels. Each set has its photographers' credits."""
    root, rng = clone / "flower_photos", random.Random(0)
    preface, _, listing = (root / "LICENSE.txt").read_text("utf-8").partition("\n\n")
    credits = dict(line.split(" ", 1) for line in listing.splitlines() if line.strip())

    def small(name: str) -> bytes:
        width, height = Image.open(root / name).size
        scale = min(1, 224 / max(width, height))
        return _jpeg(root / name, (round(width * scale), round(height * scale)), 70)

    def with_credits(origins: dict[str, str]) -> Files:
        lines = [f"{name} {credits[origin]}" for name, origin in origins.items()]
        text = f"{preface}\nThese copies were shrunk.\n\n" + "\n".join(lines) + "\n"
        return {name: small(origin) for name, origin in origins.items()} | {"LICENSE.txt": text.encode()}

    # Some photographs are in the origin twice, under two classes. The number before the first _ is Flickr's.
    by_number: dict[str, list[str]] = {}
    for path in sorted(root.glob("*/*.jpg")):
        by_number.setdefault(path.name.split("_")[0], []).append(f"{path.parent.name}/{path.name}")
    single = [names[0] for names in by_number.values() if len(names) == 1 and names[0] in credits]
    labelled, spare = [], []
    for folder in sorted(path.name for path in root.iterdir() if path.is_dir()):
        chosen = rng.sample([name for name in single if name.startswith(folder)], 123)
        labelled += sorted(chosen[:120])
        spare += chosen[120:]
    unlabelled = {f"{number}.jpg": name for number, name in enumerate(rng.sample(spare, 12), 1)}
    return with_credits({f"{name.split('_')[0]}.jpg": name for name in labelled}), with_credits(unlabelled)


def facades(clone: Path) -> Files:
    """All of `valid`; and of `train`, each crop of a photo that is also in `valid`, and others up to 212 crops."""
    documents = {split: json.loads((clone / split / ANNOTATIONS).read_bytes()) for split in ("train", "valid")}

    def photo(image: dict[str, Any]) -> str:
        return image["file_name"].split("_scaled")[0]

    kept = {photo(image) for image in documents["valid"]["images"]}
    others = sorted({photo(image) for image in documents["train"]["images"]} - kept)
    random.Random(0).shuffle(others)
    while sum(photo(image) in kept for image in documents["train"]["images"]) < 212:
        kept.add(others.pop())

    files, side = {}, 256
    for split, document in documents.items():
        images, scales = [], {}
        for image in filter(lambda image: photo(image) in kept, document["images"]):
            name = image["file_name"].split("_png")[0] + ".jpg"
            assert f"{split}/{name}" not in files, name
            files[f"{split}/{name}"] = _jpeg(next((clone / split).rglob(image["file_name"])), (side, side), 68)
            images.append({"id": image["id"], "license": 1, "file_name": name, "height": side, "width": side})
            scales[image["id"]] = side / image["width"]
        annotations = [
            _scaled(annotation, scales[annotation["image_id"]])
            for annotation in document["annotations"]
            if annotation["image_id"] in scales
        ]
        files[f"{split}/{ANNOTATIONS}"] = _json(document | {"images": images, "annotations": annotations})
    return files


def _scaled(annotation: dict[str, Any], scale: float) -> dict[str, Any]:
    x, y, width, height = annotation["bbox"]
    x1, y1, x2, y2 = (round(4 * side * scale) / 4 for side in (x, y, x + width, y + height))  # exact in binary
    return annotation | {
        "bbox": [x1, y1, x2 - x1, y2 - y1],
        "area": round(annotation["area"] * scale**2, 1),
        "segmentation": [[round(value * scale, 1) for value in polygon] for polygon in annotation["segmentation"]],
    }


def chess(clone: Path) -> Files:
    """Every photograph under a short name, annotated as VOC, COCO, YOLO and CSV."""
    found: dict[str, tuple[Path, Objects]] = {}
    for split in ("train", "valid", "test"):
        document = json.loads((clone / split / ANNOTATIONS).read_bytes())
        names = {category["id"]: category["name"] for category in document["categories"]}
        for image in document["images"]:
            across, down, objects = WIDTH / image["width"], HEIGHT / image["height"], []
            for annotation in document["annotations"]:
                if annotation["image_id"] == image["id"]:
                    x, y, w, h = annotation["bbox"]
                    corners = x * across, y * down, (x + w) * across, (y + h) * down
                    objects.append((names[annotation["category_id"]], tuple(map(round, corners))))
            found[image["file_name"]] = clone / split / image["file_name"], objects

    photos = {f"{number:03d}": found[name] for number, name in enumerate(sorted(found))}
    files = {f"images/{stem}.jpg": _jpeg(path, (WIDTH, HEIGHT), 70) for stem, (path, _) in photos.items()}
    classes = sorted({name for _, objects in photos.values() for name, _ in objects})
    coco_ids = {name: number for number, name in enumerate(classes, 1)}
    return files | in_four_formats({stem: objects for stem, (_, objects) in photos.items()}, coco_ids, WIDTH, HEIGHT)
