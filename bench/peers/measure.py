"""Timing and output for the peer scripts. Their cases have the benchmark's names, work and units."""

import argparse
import json
import statistics
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Callable, Iterable, Optional

KIB = 1 << 10
MIB = 1 << 20
WARM_ROUNDS = 5


@dataclass(frozen=True)
class Figure:
    case: str
    unit: str
    value: float
    variant: str = ""


def argument_parser(description: Optional[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the figures there")
    return parser


def median_seconds(work: Callable[[], object]) -> float:
    """Runs `work` once to warm up, and then times it."""
    work()
    samples = []
    for _ in range(WARM_ROUNDS):
        start = time.perf_counter()
        work()
        samples.append(time.perf_counter() - start)
    return statistics.median(samples)


def expect(holds: object, what: str) -> None:
    if not holds:
        raise SystemExit(f"wrong result: expected that {what}")


def report(peer: str, device: str, device_type: str, figures: Iterable[Figure], path: Optional[Path]) -> None:
    print(f"{peer} on {device}; times include the Python interpreter")
    results = []
    for figure in figures:
        print(f"{figure.case:<23} {figure.value:>10.4g} {figure.unit} {figure.variant}".rstrip(), flush=True)
        results.append(asdict(figure))
    if path:
        document = {"peer": peer, "device": device, "device_type": device_type, "results": results}
        path.write_text(json.dumps(document, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
