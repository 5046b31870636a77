"""Every name, argument and attribute of the first release. `signatures.txt` only ever gains lines."""

import importlib
import inspect

import pytest

import tfr_helpers as tfr
from tests.support import ROOT

SIGNATURES = (ROOT / "tests/released/signatures.txt").read_text().splitlines()


def parameters_of(line):
    namespace = {}
    exec(f"def released{line[line.index('(') :]}: ...", namespace)
    return list(inspect.signature(namespace["released"]).parameters.values())


@pytest.mark.parametrize("line", SIGNATURES, ids=lambda line: line.split("(")[0])
def test_a_released_call_still_fits(line):
    module, _, name = f"tfr_helpers.{line.split('(')[0]}".rpartition(".")
    now = inspect.signature(getattr(importlib.import_module(module), name)).parameters
    released = parameters_of(line)
    for position, old in enumerate(released):
        assert old.name in now
        if old.kind == old.POSITIONAL_OR_KEYWORD:
            assert (list(now)[position], now[old.name].kind) == (old.name, old.kind)
        if old.default is ...:  # an empty list or dict of its own
            assert now[old.name].default is not old.empty
        elif old.default is not old.empty:
            assert now[old.name].default == old.default
    required = {name for name, parameter in now.items() if parameter.default is parameter.empty}
    assert required <= {old.name for old in released}


def test_a_star_import_gives_every_released_name():
    namespace = {}
    exec("from tfr_helpers import *", namespace)
    names = {line.split("(")[0] for line in SIGNATURES if not line.startswith("course.")}
    assert names | {"DataError", "UsageError"} <= namespace.keys() & set(dir(tfr))
    assert issubclass(tfr.UsageError, tfr.DataError) and issubclass(tfr.DataError, ValueError)
    assert tfr.__version__.count(".") == 2


def test_results_keep_their_attributes(pets, out, tmp_path):
    report = tfr.write(pets, out)
    (shard,) = out.glob("*.tfrecord")
    shard.write_bytes(shard.read_bytes()[:-1])
    repaired = tfr.repair(out, tmp_path / "repaired")
    for result, attributes in [
        (report, "path manifest problems source_format unchanged splits written skipped summary _repr_html_"),
        (report.manifest, "task classes splits layout compression check settings mask_255 coco_ids sidecars shards"),
        (tfr.inspect(out), "path records files splits compression kind task layout features classes notes problems"),
        (tfr.verify(out), "path records problems notes ok"),
        (tfr.verify(out).problems[0], "file record offset message"),
        (repaired, "path saved lost exact problems"),
        (tfr.export(repaired.path, tmp_path / "files"), "path written files notes"),
    ]:
        assert [name for name in attributes.split() if not hasattr(result, name)] == []


@pytest.mark.parametrize(
    ("name", "pattern", "count"),
    [
        ("clothes", "*/*.png", 2000),
        ("new_clothes", "*.png", 12),
        ("photos", "*.*g", 4),
        ("liver", "masks/*.bmp", 112),
        ("scenes", "images/*.jpg", 500),
        ("pairs", "**/*.jpg", 1200),
    ],
)
def test_the_released_sample_data_is_there(tmp_path, name, pattern, count):
    assert len(list(tfr.sample_data(name, copy_to=tmp_path).glob(pattern))) == count
