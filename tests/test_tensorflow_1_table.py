"""What the cheat sheet says of the rest of a TensorFlow 1 program. Its example runs in test_docs.py."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

v1 = tf.compat.v1


@pytest.mark.slow
def test_the_upgrade_script_renames_some_lines_and_leaves_others(tmp_path):
    left = ["import tensorflow.contrib.slim as slim", "tf.layers.dense(x, 2)"]
    changed = ["x = tf.placeholder(tf.float32)", "tf.image.resize_nearest_neighbor(x, (2, 2))"]
    (tmp_path / "old.py").write_text("\n".join(["import tensorflow as tf", *left, *changed, ""]))
    command = [Path(sys.executable).with_name("tf_upgrade_v2"), "--infile", "old.py", "--outfile", "new.py"]
    said = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    new = (tmp_path / "new.py").read_text().splitlines()
    assert new[1:3] == left and "Detected 0 issues" in said
    assert "tf.compat.v1.placeholder(" in new[3] and new[4].startswith("tf.image.resize(")


def test_slims_layers_run_except_batch_norm():
    import tf_slim as slim

    with tf.Graph().as_default(), v1.Session() as session:
        pooled = slim.max_pool2d(slim.conv2d(tf.ones((1, 8, 8, 3)), 4, 3), 2)
        output = slim.fully_connected(slim.dropout(pooled), 5)
        session.run(v1.global_variables_initializer())
        assert session.run(output).shape == (1, 4, 4, 5)
        with pytest.raises(ImportError, match="tf_keras"):
            slim.batch_norm(pooled)


@pytest.mark.parametrize("name", ["estimator", "contrib"])
def test_what_is_gone_is_gone_from_compat_too(name):
    assert not hasattr(tf, name) and not hasattr(v1, name)


def test_the_two_nearest_resizes_pick_other_pixels():
    row = np.arange(4).reshape(1, 1, 4, 1)
    assert np.ravel(v1.image.resize_nearest_neighbor(row, (1, 2))).tolist() == [0, 2]
    assert np.ravel(tf.image.resize(row, (1, 2), "nearest")).tolist() == [1, 3]
