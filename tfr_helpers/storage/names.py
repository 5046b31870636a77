"""The names of the files in a data set's folder."""

from pathlib import Path

MANIFEST, LABELS, LABEL_MAP, PROBLEMS = "manifest.json", "labels.txt", "label_map.pbtxt", "problems.jsonl"
WORK = ".unfinished"  # the folder in which `write` keeps shards until all are whole
WRITER = "tfr_helpers"


def is_ours(folder: Path) -> bool:
    """Whether `folder` has a manifest that this package wrote, sound or not."""
    try:
        with open(folder / MANIFEST, "rb") as file:
            start = file.read(200)
    except OSError:
        return False
    return WRITER.encode() in start or (b'"format_version"' in start and any(folder.glob("*-of-*.tfrecord")))
