"""Results as Markdown tables."""

import math
import os
import platform
from contextlib import suppress
from importlib import metadata
from pathlib import Path

PACKAGES = (
    "refdp",
    "numpy",
    "scipy",
    "python-flint",
    "sympy",
    "stormpy",
    "quantecon",
    "pymdptoolbox",
    "gymnasium",
)


class Report:
    """Prints each row as it comes, and counts what went wrong."""

    def __init__(self):
        self.faults = self.missed = self.met = 0

    def table(self, title, about, *columns):
        print(f"\n## {title}\n\n{about}\n")
        self.row(*columns)
        self.row(*["---"] * len(columns))

    def row(self, *cells):
        print("|", " | ".join(str(cell).replace("|", r"\|") for cell in cells), "|", flush=True)

    def time(self, measurement, per=1):
        if measurement.failure:
            self.faults += 1
            return f"**{measurement.failure}**"
        seconds = measurement.seconds / per
        unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
        return f"{figure(seconds * scale)} {unit}"

    def agreement(self, check, *measurements):
        """`check` takes the measurements' answers. No answer is never an agreement."""
        if failures := [m.failure for m in measurements if m.failure]:
            word = f"**unchecked: {failures[0][:80]}**"
        elif check(*(m.answer for m in measurements)):
            return "agree"
        else:
            word = "**DISAGREE**"
        self.faults += 1
        return word

    def outcome(self, target, met, check, *measurements):
        """The cells for a target and for the answers. A wrong answer meets no target, however fast."""
        agreement = self.agreement(check, *measurements)
        return self.target(target, met and agreement == "agree"), agreement

    def target(self, text, met):
        self.met += bool(met)
        self.missed += not met
        return f"{text}: {'met' if met else '**missed**'}"


def figure(x):
    """Three significant digits, with no exponent."""
    return "n/a" if math.isnan(x) else f"{float(f'{x:.3g}'):,g}"


def megabytes(count):
    return f"{figure(count / 1e6)} MB"


def machine():
    processor, versions = platform.machine(), []
    with suppress(OSError, StopIteration):
        lines = Path("/proc/cpuinfo").read_text().splitlines()
        processor = next(line for line in lines if line.startswith("model name")).partition(":")[2].strip()
    for package in PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions.append(f"{package} {metadata.version(package)}")
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    return (
        f"{processor}, {os.cpu_count()} cores, {memory:.0f} GiB, {platform.system()}. "
        f"Python {platform.python_version()}, {', '.join(versions)}."
    )
