"""Where record files live. Listing, opening, publishing and locking them all go through here."""

from tfr_helpers.storage.files import (
    delete,
    expand,
    is_file,
    is_folder,
    make_folder,
    matching,
    modified_at,
    move,
    name_for_tensorflow,
    open_file,
    read_bytes,
    size_of,
    walk,
)
from tfr_helpers.storage.publishing import locked, publish, refuse_collisions
from tfr_helpers.storage.whole import new_place, syncing_behind, whole_file, write_whole

__all__ = [
    "delete",
    "expand",
    "is_file",
    "is_folder",
    "locked",
    "make_folder",
    "matching",
    "modified_at",
    "move",
    "name_for_tensorflow",
    "new_place",
    "open_file",
    "publish",
    "read_bytes",
    "refuse_collisions",
    "size_of",
    "syncing_behind",
    "walk",
    "whole_file",
    "write_whole",
]
