"""Answers to each exercise, as learners give them. `conftest.py` has nbval try them all, after the starter.

A mistake or another form is written as (text in the solution, what a learner might write instead).
"""

import ast
import symtable

from tfr_helpers.course.mistakes import CHECK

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
        ("masks == 0", "masks == 1"),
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
        ("as_one_class(truths)", "truths"),
        ("label != number or not is_seen", "not is_seen"),
    ],
    "15": [
        ("([other for other in folds if other != fold], fold)", "(folds[1:], fold)"),
        ('order="F"', 'order="C"'),
        ("row[4] + 1", "row[4]"),
    ],
    "16": [
        ("high - low < 0.05", "high - 0.9 < 0.05"),
        ('known["labels"][rows[:, 0]]', "rows[:, 0]"),
        (".copy()", ""),
    ],
    "17": [
        ("name.decode()", "name"),
        ("ImageOps.exif_transpose(Image.open(path))", "Image.open(path)"),
        ("np.round(weights / scale)", "(weights / scale)"),
    ],
}


# Right answers whose result has another type or shape than the solution's.
OTHER_FORMS = {
    "00": [
        ("minlength=5)", "minlength=5)\ncounts = dict(enumerate(counts))"),
        ("image[None]", "[image.numpy()]"),
        ("return counts", "return {name: count for name, count in counts.items() if count}"),
    ],
    "01": [
        ("results.extend", "results.append"),
        (
            "tf.math.count_nonzero(brightness(pixels) > limit)",
            "tf.reduce_sum(tf.cast(brightness(pixels) > limit, float))",
        ),
        ("channels=1), label", "channels=1)[..., 0], label"),
    ],
    "02": [
        ("return count", "return np.int64(count)"),
        ("len(records[0]) + 16", "np.sum([8, 4, len(records[0]), 4])"),
        ('example["shape"])', 'example["shape"]).numpy().tolist()'),
    ],
    "03": [
        ("tf.cast(tf.round(255 * bgr[..., ::-1]), tf.uint8)", "255 * bgr.numpy()[..., ::-1]"),
        ("tf.cast(values, tf.float32) / 4095", "values.numpy()[..., 0] / 4095"),
        ("min(shapes, key=roughness)", "np.array(min(shapes, key=roughness))"),
    ],
    "04": [
        ('shared.index("tulips")', 'np.searchsorted(shared, "tulips")'),
        ("return train, val", "return [set(train), tuple(val)]"),
        ('example["image/filename"], ', 'example["image/filename"].numpy().decode(), '),
    ],
    "05": [
        ("np.mean(masks == 0)", "1 - tf.reduce_mean(tf.cast(masks, float))"),
        ("joined[..., :1], joined[..., 1:]", "tf.unstack(joined, axis=-1)"),
        ("return ids", "return ids.tolist()"),
    ],
    "06": [
        (
            "axis=1)\n    return tf.stack([1 - ymax, xmin, 1 - ymin, xmax], axis=1)",
            "axis=1)\n    return list(zip(1 - ymax, xmin, 1 - ymin, xmax))",
        ),
        ("in_pixels / side", "tf.constant(in_pixels / side, tf.float32)"),
        ("np.sum(labels > 0)", "tf.math.count_nonzero(labels != -1)"),
    ],
    "07": [
        ('val_inputs | {"target": ', '{"search": val_inputs["search"].copy(), "target": '),
        ("image[top:bottom, left:right]", "tf.constant(image)[top:bottom, left:right]"),
        ("np.array([ymin, 1 - xmax, ymax, 1 - xmin])", "(ymin, 1 - xmax, ymax, 1 - xmin)"),
    ],
    "08": [
        ("[8] * 7 + [4]", "8, 8, 8, 8, 8, 8, 8, 4"),
        ("session.run([image, label])", 'session.run({"image": image, "label": label}).values()'),
        ("seen.extend", "seen.append"),
    ],
    "09": [
        (".cache().shuffle(50)", ".batch(5).cache().unbatch().shuffle(10)"),
        (".batch(50, drop_remainder=True)", ".batch(50).take(25)"),
        ("numbers.take(20), numbers.skip(20)", "numbers.skip(80), numbers.take(80)"),
    ],
    "10": [
        ("return number", "return np.int32(number)"),
        ("= expected - found", "= float(expected - found)"),
        ("example.SerializeToString()", "example.SerializeToString(deterministic=True)"),
    ],
    "11": [
        ("range(12).shard(2, worker)", "range(6 * worker, 6 * worker + 6)"),
        ("math.ceil", "np.ceil"),
        ('f"train[:{start}%]+train[{stop}%:]"', 'f"train[{4 * stop}:]+train[:{4 * start}]"'),
    ],
    "12": [
        ("np.diag(matrix) / matrix.sum(axis=1)", "[row[n] / sum(row) for n, row in enumerate(matrix)]"),
        ("classes[probabilities.argmax()]", "np.array(classes)[probabilities.argmax()]"),
        ("keras.layers.Rescaling(1 / 255)", "keras.layers.Lambda(lambda pixels: pixels / 255)"),
    ],
    "13": [
        ("(10, 10))", "(10, 10)).tolist()"),
        ("np.sum(is_true | is_predicted)", "(np.sum(is_true | is_predicted) + 1e-9)"),
        ('photo[: len("20230329_2004")]', "(photo[:8], photo[9:13])"),
    ],
    "14": [
        (
            "return [xmin * width, ymin * height, (xmax - xmin) * width, (ymax - ymin) * height]",
            "return tf.constant([xmin, ymin, xmax - xmin, ymax - ymin]) * [width, height, width, height]",
        ),
        ('np.ones_like(one["box_labels"])', '[1] * len(one["box_labels"])'),
        ("return kept", "return np.array(kept)"),
    ],
    "15": [
        ("([other for other in folds if other != fold], fold)", "[tuple(set(folds) - {fold}), fold]"),
        ('" ".join(f"{start} {stop - start}"', '"".join(f"{start} {stop - start} "'),
        ("[row[:4] for row in rows]", "np.array(rows)[:, :4]"),
    ],
    "16": [
        ("range(100, 10_000, 100)", "np.arange(100.0, 10_000, 100)"),
        ("rows[:, 0]]", "rows].tolist()"),
        ("return labels", "return labels.tolist()"),
    ],
    "17": [
        ('[name.decode() for name in outputs["class_names"].numpy()]', 'outputs["class_names"].numpy().astype(str)'),
        (", Image.Resampling.BILINEAR", ""),
        ("np.round(weights / scale).astype(np.int8)", "[round(weight / scale) for weight in weights]"),
    ],
}


def changed(solution, change):
    before, after = change
    assert solution.count(before) == 1, f"{before!r} must occur once in\n{solution}"
    return solution.replace(before, after)


def attempts(lesson, number, starter, solution):
    """Each answer by its name, as a cell that raises unless the exercise gives it the right verdict."""
    check = CHECK + starter.partition(CHECK)[2]
    unfinished = "\n".join(f"{name} = ..." for name in _answered(solution) & _names(check, ast.Load))
    answers = {
        "left empty": ("", "Not yet"),
        "answered with an error": (f"{solution}\n[][0]", "Not yet. Line"),
        "answered with dots": (unfinished, "Not yet"),
        "answered wrongly": (changed(solution, MISTAKES[lesson][number]), "Not yet"),
        "answered in another form": (changed(solution, OTHER_FORMS[lesson][number]), "Correct"),
        "solved": (solution, "Correct"),
    }
    return {name: _TRY.format(f"{answer}\n\n{check}", verdict) for name, (answer, verdict) in answers.items()}


_TRY = """
with __import__("IPython.utils.capture").utils.capture.capture_output() as _said:
    _result = get_ipython().run_cell({0!r})
assert _result.success and _said.stdout.startswith({1!r}), _said.stdout
assert not _said.stderr and len(_said.stdout.splitlines()) <= 4, _said.stdout + _said.stderr
"""


def _names(code, context):
    return {
        node.id for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Name) and isinstance(node.ctx, context)
    }


def _answered(solution):
    """The names that a solution leaves."""
    table = symtable.symtable(solution, "solution", "exec")
    return {symbol.get_name() for symbol in table.get_symbols() if symbol.is_assigned()}
