"""Lesson 14's lines for KerasHub, as they stand, on a small local preset. Run it with `make test-keras-hub`."""

import os
import re
import subprocess
import sys

import tfr_helpers as tfr
from tests.support import ROOT

MAKE_PRESET = """
import keras_hub
from keras_hub import layers, models

encoder = models.ResNetBackbone(
    input_conv_filters=[64], input_conv_kernel_sizes=[7], stackwise_num_filters=[64] * 4, stackwise_num_blocks=[1] * 4,
    stackwise_num_strides=[1, 2, 2, 2], block_type="basic_block",
)
backbone = models.RetinaNetBackbone(encoder, min_level=3, max_level=7, use_p5=True)
converter = layers.RetinaNetImageConverter(image_size=(384, 384), scale=1 / 255, bounding_box_format="yxyx")
preprocessor = models.RetinaNetObjectDetectorPreprocessor(image_converter=converter)
models.RetinaNetObjectDetector(backbone, num_classes=91, preprocessor=preprocessor).save_to_preset("preset")
"""
# With boxes in another format, no anchor matches, and this loss is 0.
CHECK = """
assert 0 < history.history["bbox_regression_loss"][0] < 100 and detector.num_classes == 14, history.history
"""


def test_the_install_line_and_the_code_run(tmp_path):
    text = next((ROOT / "notebooks/src").glob("14_*.py")).read_text("utf-8").partition("**KerasHub**")[2]
    install, code = re.findall(r"```\w+\n(.*?)```", text, re.DOTALL)[:2]
    venv = tmp_path / "venv"
    environment = os.environ | {"PATH": f"{venv}/bin{os.pathsep}{os.environ['PATH']}"}

    def run(command, **options):
        subprocess.run(command, cwd=tmp_path, env=environment, check=True, **options)

    run([sys.executable, "-m", "venv", venv])
    run(["pip", "install", "--quiet", "--constraint", ROOT / "constraints.txt", ROOT])
    run(install, shell=True)
    run(["python", "-c", MAKE_PRESET])
    chess = tfr.from_coco(tfr.sample_data("chess") / "coco.json")
    tfr.write(chess[::40], tmp_path / "scratch/14/records", classes=chess.classes)
    assert code.count('"retinanet_resnet50_fpn_coco"') == 1
    run(["python", "-c", code.replace('"retinanet_resnet50_fpn_coco"', '"./preset"') + CHECK])
