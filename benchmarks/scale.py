"""How converting and reading grow from 10,000 small images to 100,000. Linux and macOS only."""

import statistics
import sys
import tempfile
from pathlib import Path

import numpy as np

import tfr_helpers as tfr
from benchmarks.inputs import lay_out
from benchmarks.process import measure
from benchmarks.run import timed
from tfr_helpers.toolkit.support.tensorflow_import import import_tensorflow


def convert(source: Path, out: Path) -> tuple[float, float, float]:
    return measure([sys.executable, "-m", "tfr_helpers", "convert", source, out, "--split", "train=0.9,val=0.1"])


def epoch(records: Path) -> float:
    """Wall seconds, without the start-up, which would flatter the larger set."""
    import_tensorflow()
    from benchmarks.readers import drain

    job = drain(tfr.batches(records, shuffle=True))
    return statistics.median(timed(job, records / "nothing")[0] for _ in range(3))


def main() -> None:
    small = sorted(tfr.sample_data("scenes").glob("images/*.jpg"))
    with tempfile.TemporaryDirectory() as folder:
        sources = {count: lay_out(small, count, Path(folder, str(count))) for count in (10_000, 100_000)}
        rounds = [[convert(source, Path(f"{source}_{n}")) for source in sources.values()] for n in range(3)]
        epochs = [epoch(Path(f"{source}_0")) for source in sources.values()]
    print("| Images | Convert, wall s | CPU s | Peak MB | A shuffled epoch, wall s |\n|---|---|---|---|---|")
    for count, (wall, cpu, peak), seconds in zip(sources, np.median(rounds, axis=0), epochs, strict=True):
        print(f"| {count:,} | {wall:.1f} | {cpu:.1f} | {peak:.0f} | {seconds:.1f} |")


if __name__ == "__main__":
    main()
