import os
from pathlib import Path

import matplotlib
import pytest
from hypothesis import HealthCheck, settings

os.environ["GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT"] = "false"  # it asks a Google service that no emulator has
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
matplotlib.use("Agg")

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def no_lesson_started(monkeypatch):
    """What one test tells `course.start` must not reach the next."""
    from tfr_helpers.course import folders

    monkeypatch.setattr(folders, "chosen", folders.Chosen())


@pytest.fixture
def outside():
    """The folder of files that other people and tools wrote."""
    if not os.environ.get("TFR_TEST_DATA"):
        pytest.skip("TFR_TEST_DATA is not set")
    return Path(os.environ["TFR_TEST_DATA"])


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def pets(tmp_path):
    """Class folders: 12 cats as JPEG and 8 dogs as PNG, no two of one size."""
    from tests.support import picture, save

    for number in range(20):
        name = f"cat/{number}.jpg" if number < 12 else f"dog/{number}.png"
        save(tmp_path / "pets" / name, picture(20 + number, 44 - number, number))
    return tmp_path / "pets"


@pytest.fixture(params=["encoded", "raw"])
def storage(request):
    return request.param


@pytest.fixture(params=["classification", "segmentation", "detection", "pairs"])
def task(request):
    return request.param
