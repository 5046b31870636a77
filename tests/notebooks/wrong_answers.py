"""A plausible mistake in each exercise, as (text in its solution, what a learner might write instead).

`conftest.py` runs each under nbval, between the starter and the solution. It must print the starter's "Not yet".
"""

from notebooks.build import CHECK

MISTAKES = {
    "00": [
        ("counts += np", "counts = np"),
        (" / 255", ""),
        ("names[label]", "names[guess]"),
    ],
    "01": [
        ("result, {batch: images[start : start + 100]}", "brightness(batch), {batch: images[start : start + 100]}"),
        ("(input_signature=specs)", ""),
        ("path.parent.name", "path.name"),
    ],
    "02": [
        ("16 + length", "12 + length"),
        (" + 16", ""),
        ('example["shape"])', 'example["shape"][::-1])'),
    ],
    "03": [
        ("bgr[..., ::-1]", "bgr"),
        ("tf.cast(values, tf.float32) / 4095", "tf.image.convert_image_dtype(values, tf.float32)"),
        ("axis=0", "axis=2"),
    ],
    "04": [
        ("for found in folders.values() for name in found", 'for name in folders["val"]'),
        ("[photo for photo in photos if author[photo] not in chosen]", "photos[120:]"),
        ('example["image/filename"], example["image/class/label"]', 'record, example["image/class/label"]'),
    ],
    "05": [
        ("np.zeros_like", "np.ones_like"),
        (
            "tf.image.random_crop(tf.concat([image, mask], axis=-1), (64, 64, 2))",
            "tf.concat([image, mask], -1)[:64, :64]",
        ),
        (".all(axis=-1)", ".any(axis=-1)"),
    ],
    "06": [
        ("[1 - ymax, xmin, 1 - ymin, xmax]", "[1 - ymin, xmin, 1 - ymax, xmax]"),
        ("[height, width, height, width]", "[width, height, width, height]"),
        ("> 0", "!= 0"),
    ],
    "07": [
        ('np.roll(val_inputs["target"], 1, axis=0)', 'np.roll(val_inputs["target"], 1, axis=1)'),
        ("top, left, bottom, right =", "left, top, right, bottom ="),
        ("1 - xmax, ymax, 1 - xmin", "1 - xmin, ymax, 1 - xmax"),
    ],
    "08": [
        ("[8] * 7 + [4]", "[8, 8, 4] * 3"),
        ("session.run([image, label])", "[session.run(part) for part in (image, label)]"),
        ("coordinator.join(threads)", ""),
    ],
    "09": [
        (".cache()", ""),
        (", drop_remainder=True", ""),
        ("range(100)", "range(100).shuffle(100, seed=0)"),
    ],
    "10": [
        ("position < end", "position <= end"),
        ("found < expected", "found <= expected"),
        ("height[0], width[0] = width[0], height[0]", "height[0] = width[0]"),
    ],
    "11": [
        (".shuffle(6, seed=worker)", ""),
        ("math.ceil", "round"),
        ("train[:{start}%]+train[{stop}%:]", "train[{stop}%:]"),
    ],
    "12": [
        ("matrix.sum(axis=1)", "matrix.sum(axis=0)"),
        ("classes[probabilities.argmax()]", "probabilities.argmax()"),
        ("1 / 255", "255"),
    ],
    "13": [
        ("[1, 255]", "[1, 0]"),
        ("truth != 255", "predicted != 255"),
        ('photo if photo.startswith("IMG_") else photo[: len("20230329_2004")]', 'photo.split("_")[0]'),
    ],
    "14": [
        ("(xmax - xmin) * width, (ymax - ymin) * height", "xmax * width, ymax * height"),
        ("as_one_class(val)", "val"),
        ("label != number or not is_seen", "not is_seen"),
    ],
    "15": [
        ("([other for other in folds if other != fold], fold)", "(folds[1:], fold)"),
        ('order="F"', 'order="C"'),
        ("row[4] + 1", "row[4]"),
    ],
}


def with_mistake(solution, mistake):
    """The solution's code, with its answer spoilt and its check left as it is."""
    answer, check = solution.split(CHECK)
    right, wrong = mistake
    assert answer.count(right) == 1, f"{right!r} must occur once in\n{answer}"
    return answer.replace(right, wrong) + CHECK + check
