"""A stand-in for the world outside this machine. Python loads it at its start, where this folder is on PYTHONPATH.

Three things are stopped before they begin: a socket's use of any other host, a search for cloud credentials, and TFDS's
use of a bucket, which TensorFlow would open with no Python socket. Libraries swallow such errors, so each attempt is
also written to the file that OUTSIDE_LOG names.
"""

import os
import socket
import sys

import wrapt

LOG = os.environ["OUTSIDE_LOG"]
THIS_MACHINE = {None, "", "localhost", "127.0.0.1", "::1", socket.gethostname()}
LOOK_UPS = {"socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr"}
CONTACTS = {"socket.connect", "socket.sendto", "socket.sendmsg"}


def refuse(what):
    with open(LOG, "a", encoding="utf-8") as log:
        print(what, file=log)
    raise RuntimeError(f"This must stay on the machine, and asked for {what}")


def watch_sockets(event, arguments):
    if event in LOOK_UPS and arguments[0] not in THIS_MACHINE:
        refuse(arguments[0])
    if event in CONTACTS and isinstance(arguments[1], tuple) and arguments[1][0] not in THIS_MACHINE:
        refuse(arguments[1][0])


def replace(owner, name, stub):
    assert hasattr(owner, name), f"{owner} has changed, and no longer has {name}"
    setattr(owner, name, stub)


@wrapt.when_imported("botocore.credentials")
def watch_boto(module):
    replace(module.CredentialResolver, "load_credentials", lambda *_: refuse("AWS credentials"))


@wrapt.when_imported("aiobotocore.credentials")
def watch_s3fs(module):
    replace(module.AioCredentialResolver, "load_credentials", lambda *_: refuse("AWS credentials"))


@wrapt.when_imported("google.auth")
def watch_google(module):
    replace(module, "default", lambda *_, **__: refuse("Google credentials"))


@wrapt.when_imported("etils.epath.gpath")
def watch_tfds(module):
    original = module._GPath._backend.fget

    def backend(path):
        return refuse(path) if "://" in str(path) else original(path)

    replace(module._GPath, "_backend", property(backend))


sys.addaudithook(watch_sockets)
