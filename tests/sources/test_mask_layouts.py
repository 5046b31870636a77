"""The layouts of well-known segmentation data sets."""

import numpy as np
import pytest

import tfr_helpers as tfr
from tests.support import by_name, folder_of
from tfr_helpers.sources.detect import open_source

IDS = np.zeros((24, 40), np.uint8)
IDS[4:14, 6:20], IDS[20:] = 1, 2
COLORS = np.array([[64, 128, 64], [192, 0, 128], [0, 0, 0]], np.uint8)
CLASS_DICT = "name,r,g,b\nAnimal,64, 128, 64\nArchway,192, 0, 128\nVoid,0, 0, 0\n"


def camvid(mask):
    files = {"class_dict.csv": CLASS_DICT}
    for split, stem in (("train", "0001TP_009210"), ("train", "0001TP_009240"), ("val", "0016E5_07959")):
        files |= {f"{split}/{stem}.png": None, f"{split}_labels/{stem}_L.png": mask}
    return files


def test_camvid_is_masks_in_the_colours_of_its_class_dict(tmp_path, out):
    report = tfr.write(folder_of(tmp_path, camvid(COLORS[IDS])), out)
    assert (report.splits, report.problems) == ({"train": 2, "val": 1}, [])
    assert tfr.class_names(out) == ["Animal", "Archway", "Void"]
    np.testing.assert_array_equal(by_name(out)["0016E5_07959.png"]["mask"][..., 0], IDS)


def test_a_class_dict_beside_grey_masks_is_named_and_not_applied(tmp_path, out):
    (note,) = tfr.write(folder_of(tmp_path, camvid(IDS)), out).problems
    assert "class_dict.csv" in note.message
    np.testing.assert_array_equal(by_name(out)["0016E5_07959.png"]["mask"][..., 0], IDS)


def test_of_two_unknown_endings_neither_is_chosen(tmp_path):
    folder = folder_of(tmp_path, {"images/a.png": None, "masks/a_first.png": IDS, "masks/a_second.png": IDS})
    with pytest.raises(tfr.DataError, match="no mask of its name"):
        tfr.from_masks(folder)


def test_the_other_files_of_cityscapes_get_one_note(tmp_path):
    files = {}
    for number in range(5):
        stem = f"train/ulm/ulm_00000{number}_000019"
        files |= {f"leftImg8bit/{stem}_leftImg8bit.png": None, f"gtFine/{stem}_gtFine_polygons.json": '{"label": 1}'}
        files |= {f"gtFine/{stem}_gtFine_{kind}.png": IDS for kind in ("labelIds", "color", "instanceIds")}
    source = open_source(folder_of(tmp_path, files))
    assert [sample.mask.stem[-8:] for sample in source] == ["labelIds"] * 5
    (note,) = source.problems
    assert note.action == "noted" and all(
        f"{kind} and 4 more" in note.message for kind in ("color.png", "Ids.png", ".json")
    )
