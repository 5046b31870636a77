"""Detection: records with boxes, a grid detector's targets and loss, and its score."""

import contextlib
import glob
import io
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from xml.etree import ElementTree

import keras
import numpy as np
import tensorflow as tf
from PIL import Image


# Recipe, ready to copy: list Pascal VOC files and their classes
def list_voc(root: str | Path) -> tuple[list[str], list[tuple[Path, Path]]]:
    """Return (the class names, after "background"; [(XML file, its image)]), at any depth in root.

    Assumes that an image has the name of its XML file, or the name that this states. Of several, the
    nearest is taken. A file that has no partner, or cannot be parsed, is named and left out.
    """
    files = [path for path in sorted(Path(root).rglob("[!.]*")) if path.is_file()]
    files = [path for path in files if "/." not in path.relative_to(root).as_posix()]
    images = defaultdict(list)
    for path in files:
        if path.suffix.lower() in Image.registered_extensions():
            images[path.stem].append(path)
    names, items = set(), []
    for xml in (path for path in files if path.suffix.lower() == ".xml"):
        try:
            tree = ElementTree.parse(xml)
        except ElementTree.ParseError as error:
            print(f"Left out {xml}: it is no whole XML file ({error}). Export it again")
            continue
        if found := images.get(xml.stem) or images.get(Path(tree.findtext("filename", "")).stem):
            names |= {name.text.strip() for name in tree.iterfind("object/name") if name.text}
            items.append((xml, max(found, key=lambda image: len({*image.parts} & {*xml.parts}))))
        else:
            print(f"Left out {xml}: its image is not in {root}. Put it there")
    if not names:
        raise ValueError(f"{root} has no Pascal VOC files with objects and images")
    if alone := sorted(set().union(*images.values()) - {image for _, image in items}):
        print(f"Left out {len(alone)} images, such as {alone[0]}. Give each an XML file")
    return ["background", *sorted(names)], items


# Recipe, ready to copy: read a Pascal VOC file
def read_voc(xml_path: str | Path, images: str | Path) -> tuple[Path, list[list[float]], list[str]]:
    """Return (the image's path, its boxes as x1, y1, x2, y2 in pixels, their class names).

    Assumes that images is the image, or a folder with the file that the XML names; and that it has
    the size that the XML states.
    """
    root, path = ElementTree.parse(xml_path).getroot(), Path(images)
    if path.is_dir():
        path /= root.findtext("filename", "").strip()
    stated = tuple(float(root.findtext(f"size/{side}") or 0) for side in ("width", "height"))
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


# Recipe, ready to copy: measure the boxes
def box_sides(files: Iterable[str | Path]) -> np.ndarray:
    """Return how large each box of the first 500 records is: its side, as a share of its image's.

    Assumes a list of files with the Object Detection API's keys. Both are taken as squares.
    """
    keys = [f"image/object/bbox/{side}" for side in ("ymin", "xmin", "ymax", "xmax")]
    sides = []
    for record in tf.data.TFRecordDataset([str(file) for file in files]).take(500):
        feature = tf.train.Example.FromString(record.numpy()).features.feature
        ymin, xmin, ymax, xmax = (np.array(feature[key].float_list.value) for key in keys)
        sides += list(np.sqrt((ymax - ymin) * (xmax - xmin)))
    if not sides:
        raise ValueError("No image to train on has a box")
    return np.array(sides)


# Recipe, ready to copy: crop at random, and move the boxes
def augment_boxes(
    images: tf.Tensor, boxes: tf.Tensor, labels: tf.Tensor, share: float = 1.0
) -> tuple:
    """Return a zoomed and brightened crop of each image, with that share of its height and width.

    Assumes images in 0..1, normalized boxes [b, n, 4], and labels [b, n] that are padded with -1. A
    box that ends up mostly outside its crop gets the label -1.
    """
    count, size = tf.shape(images)[0], [round(side * share) for side in images.shape[1:3]]
    boxes = tf.pad(boxes, [[0, 0], [0, 1], [0, 0]])  # one more, in case no image has a box
    labels = tf.pad(labels, [[0, 0], [0, 1]])

    def uniform(low: float, high: float, values: int = 1) -> tf.Tensor:
        return tf.random.uniform([count, values], low, high)

    # Most crops lie around an object. The rest lie anywhere, and teach what background is.
    chosen = tf.argmax(tf.where(labels > 0, uniform(0, 1, tf.shape(labels)[1]), -1), axis=1)
    box = tf.gather(boxes, chosen, batch_dims=1)
    is_on_object = (uniform(0, 1) < 0.8) & tf.reduce_any(labels > 0, axis=1, keepdims=True)
    centres = tf.where(is_on_object, (box[:, :2] + box[:, 2:]) / 2, uniform(0.2, 0.8, 2))
    sides = share * 2 ** uniform(-0.7, 0.7) * uniform(0.9, 1.1, 2)
    top_left = centres - sides * uniform(0.25, 0.75, 2)
    windows = tf.concat([top_left, top_left + sides], axis=1)
    crops = tf.image.crop_and_resize(images, windows, tf.range(count), size, "bilinear", 0.5)
    crops *= 2 ** uniform(-0.7, 0.4)[:, None, None]

    moved = (boxes - tf.tile(top_left, [1, 2])[:, None]) / tf.tile(sides, [1, 2])[:, None]
    inside = tf.clip_by_value(moved, 0, 1)
    whole, left = (tf.reduce_prod(box[..., 2:] - box[..., :2], -1) for box in (moved, inside))
    return tf.clip_by_value(crops, 0, 1), inside, tf.where(left > 0.3 * whole, labels, -1)


# Recipe, ready to copy: join four images into one
def mosaic(images: tf.Tensor, boxes: tf.Tensor, labels: tf.Tensor) -> tuple:
    """Return a quarter as many images, each of which is four of these, two by two, with their boxes.

    Assumes normalized boxes [b, n, 4] and labels [b, n]. If b does not divide by 4, some images repeat.
    """
    given = tf.shape(images)[0]
    fours = tf.reshape(tf.range((given + 3) // 4 * 4) % given, (-1, 4))
    top_left, top_right, bottom_left, bottom_right = tf.unstack(tf.gather(images, fours), axis=1)
    rows = tf.concat([top_left, top_right], axis=2), tf.concat([bottom_left, bottom_right], axis=2)

    places = tf.constant([[0, 0, 0, 0], [0, 1, 0, 1], [1, 0, 1, 0], [1, 1, 1, 1]], tf.float32)
    boxes = tf.unstack((tf.gather(boxes, fours) + places[:, None]) / 2, axis=1)
    labels = tf.unstack(tf.gather(labels, fours), axis=1)
    return tf.concat(rows, axis=1), tf.concat(boxes, axis=1), tf.concat(labels, axis=1)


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

    # Of several, a cell takes a near and small box, since a larger one has other cells too.
    cost = tf.reduce_sum(distances + sizes[:, None, None] / 2, axis=-1)
    taken = tf.argmin(tf.where(claims, cost, float("inf")), axis=-1)  # [b, rows, columns]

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


# Recipe, ready to copy: a small grid detector
def small_detector(class_count: int) -> keras.Model:
    """Return an untrained network with a box and class logits for each 8 by 8 pixels.

    Assumes RGB images in 0..1 whose sides are multiples of 8. class_count includes the background.
    """
    images = x = keras.Input((None, None, 3))
    for filters, stride in ((16, 2), (32, 2), (48, 2), (48, 1), (48, 1)):
        x = keras.layers.Conv2D(filters, 3, stride, padding="same", use_bias=False)(x)
        x = keras.layers.ReLU()(keras.layers.BatchNormalization(momentum=0.8)(x))
    # To start with: no offset, a log size of 1, and a high score for the background.
    start = keras.initializers.Constant([0, 0, 1, 1, 4] + [0] * (class_count - 1))
    return keras.Model(images, keras.layers.Conv2D(4 + class_count, 1, bias_initializer=start)(x))


# Recipe, ready to copy: put a head for boxes on a pretrained network
def with_box_head(network: keras.Model, class_count: int, size: tuple[int, int]) -> tuple:
    """Return (the model, its backbone, its head), with a box and class logits for 8 by 8 pixels.

    Assumes a network with the layers stride8 to stride32, and a size in multiples of 32. class_count
    includes the background.
    """
    layers = keras.layers
    ends = [network.get_layer(f"stride{stride}").output for stride in (8, 16, 32)]
    stages = [keras.Input(end.shape[1:]) for end in ends]
    x = layers.Conv2D(64, 1)(stages[-1])
    for finer in reversed(stages[:-1]):
        x = layers.UpSampling2D(interpolation="bilinear")(x) + layers.Conv2D(64, 1)(finer)
    x = layers.ReLU()(layers.BatchNormalization(momentum=0.9)(x))
    x = layers.Conv2D(64, 3, padding="same")(x)
    x = layers.ReLU()(layers.BatchNormalization(momentum=0.9)(x))
    # Each cell starts with a small box at its middle, and a high score for the background. The last
    # layer stays in float32, also under mixed precision.
    start = keras.initializers.Constant([0, 0, 1, 1, 4] + [0] * (class_count - 1))
    cells = layers.Conv2D(4 + class_count, 1, bias_initializer=start, dtype="float32")(x)

    backbone, head = keras.Model(network.input, ends), keras.Model(stages, cells)
    images = keras.Input((*size, 3))
    return keras.Model(images, head(backbone(images))), backbone, head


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
    kept = tf.image.non_max_suppression(apart, scores, 500, *limits).numpy()
    return {"boxes": boxes[kept], "box_labels": labels[kept], "scores": scores[kept]}


# Recipe, ready to copy: COCO's mAP, with pycocotools
def coco_map(detections: list[dict], truths: list[dict]) -> tuple[float, float]:
    """Return (the mAP over IoU 0.5 to 0.95, the mAP at IoU 0.5).

    Assumes a dict for each image, with normalized ymin, xmin, ymax, xmax as "boxes", and with
    "box_labels". A detection also has "scores", and a truth may have "is_crowd".
    """
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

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
    with contextlib.redirect_stdout(io.StringIO()):  # it prints each of its steps
        evaluation = COCOeval(indexed(truths), indexed(detections), "bbox")
        evaluation.params.maxDets = [500]  # COCO's 100 are too few for a crowded image
        evaluation.evaluate()
        evaluation.accumulate()
    by_iou = np.ma.masked_equal(evaluation.eval["precision"][..., 0, 0], -1)  # -1: no such class
    return float(by_iou.mean()), float(by_iou[0].mean())


# Recipe, ready to copy: a detector's boxes beside the true ones
def detect_all(model: keras.Model, batches: tf.data.Dataset, decode: Callable) -> tuple[list, list]:
    """Return (the detections, the truths), with a dict for each image, as coco_map takes them.

    Assumes batches of (images, boxes, labels), padded with -1, and the recipe to_boxes as decode.
    """
    detections, truths = [], []
    for images, boxes, labels in batches.as_numpy_iterator():
        # The mAP tries every level of confidence, so it needs the doubtful boxes too.
        detections += [decode(cells, min_score=0.02) for cells in model.predict_on_batch(images)]
        for padded, ids in zip(boxes, labels, strict=True):
            truths.append({"boxes": padded[ids > 0], "box_labels": ids[ids > 0]})
    return detections, truths
