"""The package leaves a user's cloud credentials switched on, and by itself asks nothing outside the machine.

The lessons run beside the same stub under nbval: see the `conftest.py` at the top.
"""

import os

import pytest

import tfr_helpers as tfr
from tests.support import SWITCHES, offline, python

# Only Python's view of the environment loses the switches. The process keeps them, for TensorFlow's C++ side.
AS_A_USER = f"""
import os, sys
os.environ = {{name: value for name, value in os.environ.items() if name not in {SWITCHES}}}
before = dict(os.environ)
"""


@pytest.mark.slow
def test_a_lessons_start_and_to_tfds_switch_nothing_off_and_ask_nobody(pets, out, tmp_path):
    tfr.write(pets, out)
    code = """
import tfr_helpers as tfr
from tfr_helpers import course
course.start()

import tensorflow_datasets as tfds
from tensorflow_datasets.core.utils import gcs_utils
gcs_utils._is_gcs_disabled = False  # as for a user who wants TFDS's own bucket
builder = tfds.builder_from_directory(tfr.to_tfds(sys.argv[1], sys.argv[2]))
print(len(list(builder.as_dataset(split="train"))), gcs_utils._is_gcs_disabled)
print(*(name for name in os.environ if name not in before))
"""
    log = tmp_path / "outside.log"
    *_, result, added = python(AS_A_USER + code, out, tmp_path / "tfds", env=os.environ | offline(log)).splitlines()
    assert result == "20 False"
    assert not set(SWITCHES) & set(added.split()) and not log.exists()


def test_the_stub_stops_and_notes_each_way_out(tmp_path):
    """Nothing is tried: the socket's events are only announced, and each function is called once it is the stub's."""
    code = """
import sys, aiobotocore.credentials, botocore.credentials, google.auth
from etils import epath

bucket = epath.Path("gs://made-up/file")
stubs = [botocore.credentials.CredentialResolver.load_credentials, google.auth.default, type(bucket)._backend.fget]
stubs.append(aiobotocore.credentials.AioCredentialResolver.load_credentials)
assert {stub.__module__ for stub in stubs} == {"sitecustomize"}

calls = [(stub, bucket) for stub in stubs]
for host in ("127.0.0.1", "made-up.invalid"):
    calls += [(sys.audit, "socket.getaddrinfo", host, 443), (sys.audit, "socket.connect", None, (host, 443))]
for function, *arguments in calls:
    try:
        function(*arguments)
    except RuntimeError:
        print("stopped")
"""
    log = tmp_path / "outside.log"
    assert python(code, env=os.environ | offline(log)).split() == ["stopped"] * 6
    credentials = ["AWS credentials", "Google credentials", "gs://made-up/file", "AWS credentials"]
    assert log.read_text().splitlines() == [*credentials, "made-up.invalid", "made-up.invalid"]
