import os
import shutil
import socket
import subprocess
import sys
import threading
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import load_file, save_file

import tfr_helpers as tfr
from tests.support import ROOT
from tfr_helpers import course
from tfr_helpers.course import pretrained


@pytest.mark.pretrained
def test_with_imagenets_own_classifier_it_names_a_cat_and_a_coffee(tmp_path):
    shutil.copy(pretrained.weights_file(), tmp_path / "model.safetensors")
    model, weights = course.resnet18(tmp_path), load_file(tmp_path / "model.safetensors")
    for name, classes in {"chelsea.png": range(281, 286), "coffee.jpg": (967, 968)}.items():  # cats; espresso, cup
        image = Image.open(tfr.sample_data("photos") / name).convert("RGB").resize((224, 224))
        features = np.mean(model(np.float32(image)[None] / 255), axis=(0, 1, 2))
        assert np.argmax(weights["fc.weight"] @ features + weights["fc.bias"]) in classes
    assert not model.trainable_weights


class Refusing(SimpleHTTPRequestHandler):
    def do_HEAD(self):
        self.send_error(503)


@pytest.mark.parametrize("server", ["closed", "silent", "refusing"])
def test_a_hub_out_of_reach_is_asked_once_and_the_error_names_the_ways_out(monkeypatch, tmp_path, server):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *_, **__: pytest.fail("it would try for minutes"))
    monkeypatch.setattr(pretrained, "_SECONDS", 0.2)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Refusing) as hub:
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{hub.server_port}")
        if server == "closed":
            hub.socket.close()
        if server == "refusing":
            threading.Thread(target=hub.handle_request, daemon=True).start()
        with pytest.raises(
            tfr.DataError, match="could not be fetched from http://127.*HF_ENDPOINT to a mirror.*folder"
        ):
            course.resnet18()


def test_a_folder_without_the_right_weights_is_named(tmp_path):
    for folder in (tmp_path, "no_such_folder", "./my/weights"):
        with pytest.raises(tfr.DataError, match="there is no model.safetensors here"):
            course.resnet18(folder)
    save_file({"other": np.zeros(3)}, tmp_path / "model.safetensors")
    with pytest.raises(tfr.DataError, match="is not timm's ResNet-18"):
        course.resnet18(tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize(("ci", "expected"), [("", "did not run"), ("true", "1 failed")])
def test_without_the_hub_tests_are_skipped_with_the_reason_except_in_ci(tmp_path, ci, expected):
    with socket.create_server(("127.0.0.1", 0)) as closed:
        endpoint = f"http://127.0.0.1:{closed.getsockname()[1]}"
    environment = os.environ | {
        "CI": ci,
        "HF_ENDPOINT": endpoint,
        "HF_HUB_CACHE": str(tmp_path),
        "NO_PROXY": "127.0.0.1",
    }
    command = [sys.executable, "-m", "pytest", "-q", __file__, "-k", "names_a_cat", "--basetemp", tmp_path / "base"]
    printed = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True).stdout
    assert expected in printed and "HF_ENDPOINT" in printed
