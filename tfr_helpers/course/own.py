"""The learner's own data: from a path to records that a lesson can train on, in a folder that outlives the kernel."""

import contextlib
import copy
import importlib
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from tfr_helpers._support.like_problems import condensed
from tfr_helpers._support.problems import DataError, PathLike, counted, printable
from tfr_helpers._support.quiet import import_tensorflow
from tfr_helpers.course.session import beside_notebook, in_colab, notebook_folder, scratch
from tfr_helpers.records.layout import LABEL_TASKS, task_of
from tfr_helpers.records.opening import class_names
from tfr_helpers.sample import Sample
from tfr_helpers.sources.archives import is_archive
from tfr_helpers.sources.detect import open_source
from tfr_helpers.sources.source import Source
from tfr_helpers.writing.plan import parts_of
from tfr_helpers.writing.write import write

_FEWEST = 10
_VALIDATION = ("val", "valid", "validation", "dev", "eval")
_LESSONS = {"classification": "04 or 12", "segmentation": "05 or 13", "detection": "06 or 14", "pairs": "07"}
_LESSONS |= {"multi-label": "15", "regression": "15"}


@dataclass(frozen=True)
class OwnData:
    """What `own_data` wrote."""

    folder: Path
    classes: list[str]
    is_stand_in: bool
    task: str

    @property
    def records(self) -> Path:
        """They have the splits `train` and `val`."""
        return self.folder / "records"

    def size(self, longer_side: float, multiple: int = 32, part: str = "image") -> tuple[int, int]:
        """A (height, width) in the images' usual proportions, of which both are multiples of `multiple`."""
        from tfr_helpers.reading.dataset import read

        examples = read(self.records, "train").take(50)
        shape = np.median([example[part].shape[:2] for example in examples], axis=0)
        height, width = np.maximum(1, np.round(shape / shape.max() * longer_side / multiple)) * multiple
        return int(height), int(width)

    def save(self, model: Any) -> None:
        """Save the model and its class names beside the records. In Colab, also download them."""
        folder = self.folder / "model"
        folder.mkdir(exist_ok=True)
        _without_loss(model).save(folder / "model.keras")
        (folder / "classes.txt").write_text("".join(f"{name}\n" for name in self.classes), "utf-8")
        print(f"Saved the model as {_short(folder)}/model.keras, beside this notebook.")
        if in_colab() and not self.is_stand_in:  # Colab's disk is wiped when the session ends
            archive = shutil.make_archive(os.path.join(tempfile.mkdtemp(), self.folder.name), "zip", folder)
            importlib.import_module("google.colab.files").download(archive)


def _without_loss(layer: Any) -> Any:
    """The same layers in models that are not compiled, at any depth. A loss of one's own would not load elsewhere."""
    keras = import_tensorflow().keras
    if not isinstance(layer, keras.Model):
        return layer
    inputs = layer.inputs[0] if isinstance(layer, keras.Sequential) else layer.input
    uncompiled = keras.Model(inputs, layer.outputs[0] if len(layer.outputs) == 1 else layer.output, name=layer.name)
    return keras.models.clone_model(uncompiled, clone_function=_without_loss)


def own_data(
    data: PathLike | Iterable[Sample],
    task: str | None,
    lesson: str,
    from_coco: Callable[[Path], Source] | None = None,
    **options: Any,
) -> OwnData:
    """Write the learner's data as `train` and `val`, into `my_work/LESSON_NAME` beside the notebook, and say so.

    Splits that the data has are kept. Otherwise a fifth becomes `val`. Data that cannot be trained on is refused.

    Args:
        data: Any path that `write` takes, a `Source`, or samples. A relative path starts beside the notebook.
        task: What the lesson trains: "classification", "segmentation", "detection" or "pairs". None takes
            any label: a class, tags or numbers.
        lesson: The lesson's number, so that each has its own folder.
        from_coco: Reads a COCO data set in the lesson's way, as when its polygons are wanted.
        options: Passed on to `write`.
    """
    if not isinstance(data, str | os.PathLike):
        source = data if isinstance(data, Source) else _source_of([copy.deepcopy(one) for one in data])
        where, name = "MY_DATA", source.format
    else:
        path = beside_notebook(data).resolve()
        source, where, name = open_source(path), os.fspath(data), _name_of(path)
        if from_coco and source.format == "coco":
            source = from_coco(path)
    if task is None:
        found = _task_of(source.samples, source)
        task = found if found in LABEL_TASKS else "classification"
    source = _with_train(source, task, where)
    if "val" not in source.splits:
        options.setdefault("split", {"train": 0.8, "val": 0.2})

    folder = notebook_folder() / "my_work" / f"{lesson}_{name}"
    with contextlib.chdir(notebook_folder()):  # so that the report has the short path
        report = write(source, f"{_short(folder)}/records", overwrite=True, **options)
    print(report.summary())
    for problem in condensed(report.problems)[:5]:
        print(printable(f"  {problem.action}: {os.path.basename(problem.file.split(' (')[0])}: {problem.message}"))

    classes = class_names(folder / "records")
    if not {"train", "val"} <= report.splits.keys():
        raise DataError(f"{where}: too few of its images could be used to fill both train and val. Add more.")
    if task not in ("pairs", "regression", "multi-label") and len(classes) < 2:
        raise DataError(f"{where}: it has only one class, so there is nothing to tell apart. Add another.")
    is_stand_in = isinstance(data, str | os.PathLike) and path.is_relative_to(Path(scratch().name).resolve())
    return OwnData(folder, classes, is_stand_in, task)


def _source_of(samples: list[Sample]) -> Source:
    """The first label's type tells the mode, which a lesson's one line has no other way to say."""
    if not samples:
        raise DataError("MY_DATA: it gives no samples. A generator is empty once it has been used, so make it anew.")
    label = np.asarray(samples[0].label)
    if label.size and label.dtype.kind == "f":
        return Source(samples, label_mode="number")
    return Source(samples, label_mode="tags" if label.ndim else "class")


def _short(folder: Path) -> str:
    return folder.relative_to(notebook_folder()).as_posix()


def _name_of(path: Path) -> str:
    """Many data sets have a `data.yaml` or a `train.csv`, so such a file's folder is named too."""
    stem = path.name.split(".")[0]
    return f"{path.parent.name}_{stem}" if path.is_file() and not is_archive(path) else stem


def _with_train(source: Source, task: str, where: str) -> Source:
    """The source with a `train` split, and with its validation split, if it has one, named `val`."""
    splits = dict(source.splits or {"train": source.samples})
    usable = [name for name, samples in splits.items() if _task_of(samples, source) == task]
    if not usable:
        found = _task_of(source.samples, source)
        if found == "unlabelled":
            raise DataError(f"{where}: its images have no labels, and this lesson needs them for {task}.")
        elsewhere = f" Take it to lesson {_LESSONS[found]}." if found in _LESSONS else ""
        raise DataError(f"{where}: this is data for {found}, and this lesson trains for {task}.{elsewhere}")

    if "train" not in usable:
        print(f"The data has no train split, so the images of {' and '.join(usable)} are divided anew.")
        splits["train"] = [sample for name in usable for sample in splits.pop(name)]
    elif validation := next((name for name in _VALIDATION if name in usable), None):
        splits["val"] = splits.pop(validation)
    elif "val" in splits:
        splits["unlabelled_val"] = splits.pop("val")

    train = splits["train"]
    if len(train) < _FEWEST:
        raise DataError(f"{where}: {counted(len(train), 'image')} to train on is too few. Bring {_FEWEST} or more.")
    if task == "detection" and not any(sample.boxes for sample in train):
        raise DataError(f"{where}: no image to train on has a box. Check that the annotations are there.")
    return replace(source, samples=[sample for samples in splits.values() for sample in samples], splits=splits)


def _task_of(samples: Sequence[Sample], source: Source) -> str:
    parts = parts_of(samples[0])
    return task_of([*parts, source.label_mode] if "label" in parts else parts)
