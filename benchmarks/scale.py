"""How the time and peak memory of `tfr convert` grow from 10,000 small images to 100,000. Linux and macOS only."""

import sys
import tempfile
from pathlib import Path

import numpy as np

import tfr_helpers as tfr
from benchmarks.process import measure
from benchmarks.run import lay_out


def convert(source: Path, out: Path) -> tuple[float, float, float]:
    return measure([sys.executable, "-m", "tfr_helpers", "convert", source, out, "--split", "train=0.9,val=0.1"])


def main() -> None:
    small = sorted(tfr.sample_data("scenes").glob("images/*.jpg"))
    with tempfile.TemporaryDirectory() as folder:
        sources = {count: lay_out(small, count, Path(folder, str(count))) for count in (10_000, 100_000)}
        rounds = [[convert(source, Path(f"{source}_{n}")) for source in sources.values()] for n in range(3)]
    print("| Images | Wall s | CPU s | Peak MB |\n|---|---|---|---|")
    for count, (wall, cpu, peak) in zip(sources, np.median(rounds, axis=0), strict=True):
        print(f"| {count:,} | {wall:.1f} | {cpu:.1f} | {peak:.0f} |")


if __name__ == "__main__":
    main()
