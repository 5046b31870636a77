"""The two composed sets: garments pasted onto pieces of photographs, so that every box is exact."""

import io
import random

import numpy as np
from box_formats import in_four_formats
from PIL import Image

Garments = dict[str, np.ndarray]
Box = tuple[int, int, int, int]
CLASSES = ("bag", "sneaker", "trouser")
TINTS = ((255, 90, 80), (90, 255, 110), (110, 150, 255), (255, 240, 90), (255, 110, 255), (90, 255, 255))


def _jpeg(image: Image.Image) -> bytes:
    file = io.BytesIO()
    image.save(file, "JPEG", quality=88, optimize=True)
    return file.getvalue()


def _backdrop(rng: random.Random, photos: list[Image.Image], width: int, height: int) -> Image.Image:
    photo = rng.choice(photos)
    x, y = rng.randrange(photo.width - 3 * width), rng.randrange(photo.height - 3 * height)
    return photo.crop((x, y, x + 3 * width, y + 3 * height)).reduce(3).point(lambda value: value // 2)


def _shape(pixels: np.ndarray, side: int) -> Image.Image:
    """A garment's opacity, cut to its outline."""
    alpha = (
        Image.fromarray(pixels).resize((side, side), Image.BILINEAR).point(lambda v: min(255, v * 3 // 2) * (v > 30))
    )
    return alpha.crop(alpha.getbbox())


def _place(
    rng: random.Random, scene: Image.Image, shape: Image.Image, tint: tuple[int, ...], taken: list[Box]
) -> Box | None:
    for _ in range(50):
        x, y = rng.randint(0, scene.width - shape.width), rng.randint(0, scene.height - shape.height)
        box = x, y, x + shape.width, y + shape.height
        if all(box[0] > b[2] + 3 or b[0] > box[2] + 3 or box[1] > b[3] + 3 or b[1] > box[3] + 3 for b in taken):
            scene.paste(tint, box, shape)
            return box
    return None


def scenes(garments: Garments, photos: list[Image.Image]) -> dict[str, bytes]:
    """500 scenes with none to three objects, annotated as VOC, COCO, YOLO and CSV."""
    rng, width, height = random.Random(1), 96, 64
    files, images = {}, {}
    for number in range(500):
        scene, objects, stem = _backdrop(rng, photos, width, height), {}, f"{number:03d}"
        for _ in range((2, 0, 3, 1)[number] if number < 4 else rng.choice((0, 1, 1, 2, 2, 2, 3, 3))):
            name = rng.choice(CLASSES)
            if box := _place(
                rng, scene, _shape(rng.choice(garments[name]), rng.randint(24, 36)), rng.choice(TINTS), [*objects]
            ):
                objects[box] = name
        files[f"images/{stem}.jpg"] = _jpeg(scene)
        images[stem] = [(name, box) for box, name in objects.items()]
    coco_ids = dict(zip(CLASSES, (1, 4, 9), strict=True))  # with gaps, as COCO's own have
    return files | in_four_formats(images, coco_ids, width, height)


def pairs(garments: Garments, photos: list[Image.Image]) -> dict[str, bytes]:
    """600 pairs. Each search image has the target and a decoy of another colour. Three more rows are invalid."""
    rng, files, rows = random.Random(2), {}, []
    while len(rows) < 600:
        (tint, other), stem = rng.sample(TINTS, 2), f"{len(rows):03d}"
        garment, decoy = (rng.choice(garments[rng.choice(("bag", "coat", "t-shirt", "ankle_boot"))]) for _ in range(2))
        search, target = _backdrop(rng, photos, 64, 48), _backdrop(rng, photos, 24, 24)
        box = _place(rng, search, _shape(garment, rng.randint(18, 24)), tint, [])
        if _place(rng, search, _shape(decoy, rng.randint(18, 24)), other, [box]):
            _place(rng, target, _shape(garment, 22), tint, [])
            files |= {f"target/{stem}.jpg": _jpeg(target), f"search/{stem}.jpg": _jpeg(search)}
            rows.append(f"target/{stem}.jpg,search/{stem}.jpg," + ",".join(f"{side:.1f}" for side in box))
    rows.insert(40, "target/039.jpg,search/039.jpg,12.0,7.0,30.0")
    rows.insert(200, "target/198.jpg,search/198.jpg,NaN,NaN,NaN,NaN")
    rows.insert(450, "target/447.jpg,search/447.jpg,0.0,0.0,0.0,0.0")
    return files | {"pairs.txt": ("\n".join(rows) + "\n").encode()}
