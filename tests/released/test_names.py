"""Every released name, argument and attribute. `signatures.txt` only ever gains lines, one for each released form."""

import inspect
import pkgutil
import re

import pytest

import tfr_helpers as tfr
from tests.support import ROOT
from tfr_helpers import course

SIGNATURES = (ROOT / "tests/released/signatures.txt").read_text().splitlines()


def parameters_of(line):
    namespace = {}
    exec(f"def released{line[line.index('(') :]}: ...", namespace)
    return list(inspect.signature(namespace["released"]).parameters.values())


@pytest.mark.parametrize("line", SIGNATURES, ids=lambda line: line.split("(")[0])
def test_a_released_call_still_fits(line):
    now = inspect.signature(pkgutil.resolve_name(f"tfr_helpers.{line.split('(')[0]}")).parameters
    released = parameters_of(line)
    for position, old in enumerate(released):
        assert old.name in now
        if old.kind in (old.POSITIONAL_OR_KEYWORD, old.VAR_POSITIONAL):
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
    names = {line.split("(")[0] for line in SIGNATURES if re.match(r"\w+\(", line)}
    assert names | {"DataError", "UsageError"} <= namespace.keys() & set(dir(tfr))
    assert issubclass(tfr.UsageError, tfr.DataError) and issubclass(tfr.DataError, ValueError)
    assert re.fullmatch(r"\d+\.\d+\.\d+", tfr.__version__)
    assert {re.split(r"\W", line)[1] for line in SIGNATURES if line.startswith("course.")} <= {
        "diagrams",
        *course.__all__,
    }


def test_results_keep_their_attributes(pets, out, tmp_path):
    report = tfr.write(pets, out)
    (shard,) = out.glob("*.tfrecord")
    shard.write_bytes(shard.read_bytes()[:-1])
    repaired = tfr.repair(out, tmp_path / "repaired")
    for result, attributes in [
        (report, "path manifest problems source_format unchanged splits written skipped summary _repr_html_"),
        (report, "added changed removed moved left_out"),
        (report.manifest, "task classes splits layout compression check settings mask_255 coco_ids sidecars shards"),
        (report.manifest, "fingerprint identity_version inflated_bytes format_version files"),
        (report.manifest.splits["train"], "parts shards records"),
        (report.manifest.shards[0], "file records bytes"),
        (tfr.inspect(out), "path records files splits compression kind task layout features classes notes problems"),
        (tfr.inspect(out), "classes_by_split fitting_shapes"),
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
        ("flowers", "*/*.jpg", 600),
        ("new_flowers", "*.jpg", 12),
        ("facades", "*/*", 322),
        ("chess", "*/*", 3 * 289),
    ],
)
def test_the_released_sample_data_is_there(tmp_path, name, pattern, count):
    assert len(list(tfr.sample_data(name, copy_to=tmp_path).glob(pattern))) == count


@pytest.mark.parametrize(
    ("function", "name", "pattern", "count"),
    [
        (course.stand_in, "flowers", "*/*.jpg", 40),
        (course.stand_in, "liver", "*/*", 80),
        (course.stand_in, "chess", "*/*", 80),
        (course.stand_in, "facades", "train/*", 41),
        (lambda name: course.stand_in(name).parent, "pairs", "*/*", 280),
        (course.laid_out, "competition", "*.csv", 2),
        (course.laid_out, "labelme", "*.json", 12),
        (course.laid_out, "videos", "*.avi", 8),
    ],
    ids=lambda value: value if isinstance(value, str) and "*" not in value else "",
)
def test_the_lessons_small_data_sets_are_there(tmp_path, monkeypatch, function, name, pattern, count):
    monkeypatch.chdir(tmp_path)
    assert len(list(function(name).glob(pattern))) == count
