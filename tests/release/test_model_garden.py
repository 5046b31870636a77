"""Model Garden's own decoders and parsers read each task's records. Run it with `make test-model-garden`."""

import importlib
import sys
import types
from dataclasses import replace

import numpy as np
import pytest
import tensorflow as tf

import tfr_helpers as tfr
from tests.support import ROOT, task_samples

SITE = ROOT / ".venv-model-garden"


@pytest.fixture(scope="module")
def loader():
    """Gives a module of `official.vision.dataloaders`. The packages above it would import the whole library."""
    sys.path.insert(0, str(SITE))
    for name in ("official.core", "official.vision", "official.vision.configs"):
        sys.modules[name] = types.ModuleType(name)
        sys.modules[name].__path__ = [str(SITE.joinpath(*name.split(".")))]
    return lambda name: importlib.import_module(f"official.vision.dataloaders.{name}")


def stored(out):
    return tf.data.TFRecordDataset(sorted(map(str, out.glob("*.tfrecord"))))


@pytest.mark.parametrize("training", [False, True])
def test_classes_of_jpeg_and_png_images_need_decode_jpeg_only_off(loader, out, training):
    tfr.write(task_samples("classification"), out)
    module = loader("classification_input")

    def labels(**options):
        parse = module.Parser([16, 16], 2, **options).parse_fn(training)
        return [int(label) for _, label in stored(out).map(module.Decoder().decode).map(parse)]

    assert labels(decode_jpeg_only=False) == [int(example["label"]) for example in tfr.read(out)]
    with pytest.raises(tf.errors.InvalidArgumentError, match="JPEG"):
        labels()


def test_tags(loader, out):
    tags = [["cat"], ["cat", "dog"], [], ["dog"]]
    samples = [replace(sample, label=own) for sample, own in zip(task_samples("classification", 4), tags, strict=True)]
    tfr.write(samples, out, label_mode="tags")
    module = loader("classification_input")
    parse = module.Parser([16, 16], 2, is_multilabel=True, decode_jpeg_only=False).parse_fn(False)
    theirs = [label for _, label in stored(out).map(module.Decoder(is_multilabel=True).decode).map(parse)]
    np.testing.assert_array_equal(theirs, next(iter(tfr.batches(out, size=(16, 16))))[1])


def test_masks(loader, out):
    tfr.write(task_samples("segmentation"), out, size=(32, 32))
    module = loader("segmentation_input")
    parsed = stored(out).map(module.Decoder().decode).map(module.Parser([32, 32]).parse_fn(False))
    for (_, theirs), ours in zip(parsed, tfr.read(out), strict=True):
        np.testing.assert_array_equal(theirs["masks"], ours["mask"])


def test_boxes_with_their_masks_crowds_and_areas(loader, out):
    samples = tfr.from_coco(tfr.sample_data("facades"), instance_masks=True)[:4]
    crowds = [np.arange(len(sample.boxes)) == 0 for sample in samples]
    areas = [np.arange(1, len(sample.boxes) + 1) for sample in samples]
    changes = zip(samples, crowds, areas, strict=True)
    tfr.write([replace(one, boxes=replace(one.boxes, is_crowd=crowd, areas=area)) for one, crowd, area in changes], out)
    decoded = stored(out).map(loader("tf_example_decoder").TfExampleDecoder(include_mask=True).decode)
    names = {
        "boxes": "boxes",
        "classes": "box_labels",
        "instance_masks": "box_masks",
        "is_crowd": "is_crowd",
        "area": "area",
    }
    for theirs, ours in zip(decoded, tfr.read(out), strict=True):
        for their_name, our_name in names.items():
            np.testing.assert_array_equal(theirs[f"groundtruth_{their_name}"], ours[our_name])


@pytest.mark.parametrize("training", [False, True])
def test_retinanets_parser_takes_images_with_and_without_boxes(loader, out, training):
    tfr.write(task_samples("detection"), out)
    decoded = stored(out).map(loader("tf_example_decoder").TfExampleDecoder().decode)
    parser = loader("retinanet_input").Parser([64, 64], 3, 5, 1, [1.0], 4.0, dtype="float32")
    has_targets = [
        any(np.any(level > 0) for level in labels["cls_targets"].values())
        for _, labels in decoded.map(parser.parse_fn(training))
    ]
    assert has_targets == [len(example["boxes"]) > 0 for example in tfr.read(out)]
