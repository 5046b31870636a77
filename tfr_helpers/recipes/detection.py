"""Detection: records with boxes, a grid detector's targets and loss, and its score."""

import contextlib
import glob
import io
import warnings
from collections.abc import Iterable
from pathlib import Path
from xml.etree import ElementTree

import keras
import numpy as np
import tensorflow as tf
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval


# Recipe, ready to copy: read a Pascal VOC file
def read_voc(xml_path: str | Path, images: str | Path) -> tuple[Path, list[list[float]], list[str]]:
    """Return (the image's path, its boxes as x1, y1, x2, y2 in pixels, their class names).

    Assumes that the folder images has the file that the XML names, in the size that it states.
    """
    root = ElementTree.parse(xml_path).getroot()
    path = Path(images, root.findtext("filename", "").strip())
    stated = tuple(int(root.findtext(f"size/{side}", "0")) for side in ("width", "height"))
    with Image.open(path) as image:
        if stated not in (image.size, (0, 0)):
            raise ValueError(f"{xml_path} states the size {stated}, but {path} is {image.size}")
    corners, names = [], []
    for found in root.findall("object"):
        sides = [found.findtext(f"bndbox/{side}", "") for side in ("xmin", "ymin", "xmax", "ymax")]
        if not all(sides) or not found.findtext("name"):
            raise ValueError(f"{xml_path} has an object without a name or a whole bndbox")
        corners.append([float(side) for side in sides])
        names.append(found.findtext("name", "").strip())
    return path, corners, names


# Recipe, ready to copy: store an image with its boxes
def box_record(path: str | Path, corners: list[list[float]], labels: list[int]) -> bytes:
    """Return a serialized Example with the Object Detection API's image, box and label keys.

    Assumes a JPEG or PNG with no EXIF rotation, corners as x1, y1, x2, y2 in pixels, and class ids
    from 1. There may be no boxes. One that overhangs is clipped, with a warning.
    """
    with Image.open(path) as image:
        (width, height), kind = image.size, {"JPEG": b"jpeg", "MPO": b"jpeg", "PNG": b"png"}
        if image.format not in kind or image.getexif().get(0x0112, 1) > 1:
            raise ValueError(f"{path} is no JPEG or PNG, or has EXIF rotation. Convert it first")
        image.load()  # a file that is cut short fails here, and not in training
    given = np.reshape(corners, (-1, 4)) / [width, height, width, height]
    boxes = given.clip(0, 1)
    if len(boxes) and np.max(corners) <= 1:
        raise ValueError(f"{path}: the corners {corners} are normalized. Pass pixels")
    if len(boxes) != len(labels) or 0 in labels or not (boxes[:, :2] < boxes[:, 2:]).all():
        raise ValueError(f"{path}: a box is reversed, empty, outside, or has no id from 1")
    if (boxes != given).any():
        warnings.warn(f"{path}: a box overhangs the image, and was clipped", stacklevel=2)
    example = tf.train.Example()
    feature = example.features.feature
    feature["image/encoded"].bytes_list.value.append(Path(path).read_bytes())
    feature["image/format"].bytes_list.value.append(kind[image.format])
    feature["image/filename"].bytes_list.value.append(Path(path).name.encode())
    feature["image/height"].int64_list.value.append(height)
    feature["image/width"].int64_list.value.append(width)
    feature["image/object/class/label"].int64_list.value.extend(labels)
    for side, values in zip(("xmin", "ymin", "xmax", "ymax"), boxes.T, strict=True):
        feature[f"image/object/bbox/{side}"].float_list.value.extend(values)
    return example.SerializeToString()


# Recipe, ready to copy: read padded batches of boxes
def box_batches(
    files: str | Path | Iterable,
    size: tuple[int, int],
    batch_size: int = 8,
    flip: bool = False,
    shuffle: bool = False,
) -> tf.data.Dataset:
    """Return batches of (RGB images in 0..1, boxes [b, n, 4], labels [b, n] padded with -1).

    Assumes a file, a pattern or a list, with encoded images and the Object Detection API's keys.
    """
    if isinstance(files, str | Path):
        files = [files] if Path(files).is_file() else sorted(glob.glob(str(files)))
    if not (files := [str(file) for file in files]):
        raise FileNotFoundError("No record file was given, or none matches the pattern")
    sides = [f"image/object/bbox/{side}" for side in ("ymin", "xmin", "ymax", "xmax")]
    feature_description = {key: tf.io.RaggedFeature(tf.float32) for key in sides}
    feature_description["image/object/class/label"] = tf.io.RaggedFeature(tf.int64)
    feature_description["image/encoded"] = tf.io.FixedLenFeature([], tf.string)

    def parse(record: tf.Tensor) -> tuple:
        example = tf.io.parse_single_example(record, feature_description)
        image = tf.io.decode_image(example["image/encoded"], channels=3, expand_animations=False)
        image = tf.image.resize(image, size, antialias=True) / 255
        ymin, xmin, ymax, xmax = (example[key] for key in sides)
        if flip:
            toss = tf.random.uniform([]) < 0.5
            image = tf.where(toss, image[:, ::-1], image)
            xmin, xmax = tf.where(toss, 1 - xmax, xmin), tf.where(toss, 1 - xmin, xmax)
        return image, tf.stack([ymin, xmin, ymax, xmax], 1), example["image/object/class/label"]

    records = tf.data.TFRecordDataset(files)
    count = int(records.reduce(0, lambda count, _: count + 1))  # Keras needs the length
    records = records.apply(tf.data.experimental.assert_cardinality(count))
    examples = (records.shuffle(2000) if shuffle else records).map(parse, tf.data.AUTOTUNE)
    padding = (0.0, 0.0, tf.constant(-1, tf.int64))
    return examples.padded_batch(batch_size, padding_values=padding).prefetch(tf.data.AUTOTUNE)


# Recipe, ready to copy: turn boxes into a target for each cell of a grid
def to_cells(boxes: tf.Tensor, labels: tf.Tensor, grid: tuple[int, int]) -> tf.Tensor:
    """Return [b, rows, columns, 5]: a box's offset in y and x, its log height and width, its class.

    Assumes normalized boxes [b, n, 4], labels [b, n] from 1 and padded with -1, and a grid of
    (rows, columns). Lengths are in cells. A cell with no object has class 0.
    """
    boxes = tf.pad(boxes, [[0, 0], [0, 1], [0, 0]])  # one more, in case no image has a box
    labels = tf.pad(labels, [[0, 0], [0, 1]])
    top_left, bottom_right = boxes[..., :2] * grid, boxes[..., 2:] * grid
    centres, sizes = (top_left + bottom_right) / 2, bottom_right - top_left  # [b, n, 2]

    rows, columns = tf.meshgrid(tf.range(grid[0]), tf.range(grid[1]), indexing="ij")
    middles = tf.cast(tf.stack([rows, columns], axis=-1), tf.float32) + 0.5  # [rows, columns, 2]

    # A box claims the cells in its middle half, and at least the one that holds its centre.
    reach = tf.maximum(sizes / 4, 0.6)[:, None, None]
    distances = tf.abs(centres[:, None, None] - middles[:, :, None])  # [b, rows, columns, n, 2]
    is_near = tf.reduce_all(distances <= reach, axis=-1)
    claims = is_near & (labels[:, None, None] > 0)  # [b, rows, columns, n]; padding claims nothing

    # Where boxes overlap, a cell takes the smallest, since a larger one has other cells too.
    areas = tf.reduce_prod(sizes, axis=-1)[:, None, None]
    taken = tf.argmin(tf.where(claims, areas, float("inf")), axis=-1)  # [b, rows, columns]

    offset = tf.gather(centres, taken, batch_dims=1) - middles
    log_size = tf.math.log(tf.gather(sizes, taken, batch_dims=1) + 1e-3)
    label = tf.cast(tf.gather(labels, taken, batch_dims=1), tf.float32)
    label = tf.where(tf.reduce_any(claims, axis=-1), label, 0)
    return tf.concat([offset, log_size, label[..., None]], axis=-1)


# Recipe, ready to copy: the loss of a grid detector
def cell_loss(cells: tf.Tensor, output: tf.Tensor) -> tf.Tensor:
    """Return the error in class of all cells, plus that in box of the cells with an object.

    Assumes cells from to_cells, and an output with the same four numbers and then class logits.
    """
    label, has_object = cells[..., 4], tf.cast(cells[..., 4] > 0, tf.float32)
    wrong_class = keras.losses.sparse_categorical_crossentropy(
        label, output[..., 4:], from_logits=True
    )
    wrong_class *= 1 - tf.exp(-wrong_class)  # focal loss: the many easy cells count for little

    size = tf.exp(cells[..., 2:4])
    wrong_centre = 2 * tf.abs(output[..., :2] - cells[..., :2]) / size
    wrong_size = tf.abs(output[..., 2:4] - cells[..., 2:4])
    wrong_box = has_object * tf.reduce_sum(wrong_centre + wrong_size, axis=-1)
    return tf.reduce_sum(wrong_class + wrong_box) / tf.maximum(tf.reduce_sum(has_object), 1)


# Recipe, ready to copy: turn a grid's output back into boxes
def to_boxes(output: np.ndarray, min_score: float = 0.4, max_overlap: float = 0.4) -> dict:
    """Return one image's normalized boxes, class ids and scores, the most confident first.

    Assumes [rows, columns, 4 + classes], as cell_loss trains it. Of boxes of one class whose IoU
    is above max_overlap, only the best is kept. So a rider does not remove the horse.
    """
    grid = output.shape[:2]
    middles = np.indices(grid).transpose(1, 2, 0) + 0.5
    centres, sizes = middles + output[..., :2], np.exp(output[..., 2:4])  # in cells
    corners = np.concatenate([centres - sizes / 2, centres + sizes / 2], axis=-1)
    boxes = (corners / (*grid, *grid)).reshape(-1, 4).clip(0, 1).astype(np.float32)

    # Each cell's likeliest class, other than the background, which is class 0.
    chances = tf.nn.softmax(output[..., 4:]).numpy().reshape(len(boxes), -1)
    labels, scores = chances[:, 1:].argmax(1) + 1, chances[:, 1:].max(1)

    # Each class is shifted to a place of its own, where it overlaps no other.
    apart = boxes + 2 * labels[:, None].astype(np.float32)
    limits = float(max_overlap), float(min_score)
    kept = tf.image.non_max_suppression(apart, scores, 100, *limits).numpy()
    return {"boxes": boxes[kept], "box_labels": labels[kept], "scores": scores[kept]}


# Recipe, ready to copy: COCO's mAP, with pycocotools
def coco_map(detections: list[dict], truths: list[dict]) -> tuple[float, float]:
    """Return (the mAP over IoU 0.5 to 0.95, the mAP at IoU 0.5).

    Assumes a dict for each image, with normalized ymin, xmin, ymax, xmax as "boxes", and with
    "box_labels". A detection also has "scores", and a truth may have "is_crowd".
    """

    def indexed(images: list[dict]) -> COCO:
        rows: list[dict] = []
        for image, found in enumerate(images):
            for n, (y1, x1, y2, x2) in enumerate(found["boxes"].tolist()):
                box = [x1, y1, x2 - x1, y2 - y1]  # IoU is the same in any unit
                row = {"id": len(rows) + 1, "image_id": image, "bbox": box, "area": box[2] * box[3]}
                row["category_id"] = int(found["box_labels"][n])
                row["iscrowd"] = int("is_crowd" in found and found["is_crowd"][n])
                rows.append(row | {"score": float(found["scores"][n]) if "scores" in found else 1})
        coco = COCO()
        coco.dataset = {"annotations": rows, "images": [{"id": n} for n in range(len(images))]}
        coco.dataset["categories"] = [{"id": n} for n in {row["category_id"] for row in rows}]
        coco.createIndex()
        return coco

    if len(detections) != len(truths) or not any(len(truth["boxes"]) for truth in truths):
        raise ValueError("Pass one detection for each truth, and truths that have some boxes")
    with contextlib.redirect_stdout(io.StringIO()):  # it prints a table of twelve figures
        evaluation = COCOeval(indexed(truths), indexed(detections), "bbox")
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    return float(evaluation.stats[0]), float(evaluation.stats[1])
