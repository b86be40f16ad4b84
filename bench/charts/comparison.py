"""Draws clpool beside the baseline, the peers and the limit, from the benchmark's and the peers' JSON."""

import argparse
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Iterator

from drawing import BLUE, FAINT, GREEN, GREY, ORANGE, Canvas, read_json

COLUMNS = 2
COLUMN_WIDTH = 460
LABEL_WIDTH = 190
BAR_WIDTH = 205
ROW_HEIGHT = 19
HEADING_HEIGHT = 50


@dataclass(frozen=True)
class Panel:
    case: str
    title: str
    baseline: str
    baseline_is_limit: bool = False
    staging_case: str = ""  # the same work on pinned memory, whose baseline is the limit
    as_ratio: bool = False


@dataclass(frozen=True)
class Bar:
    label: str
    value: float
    colour: str


PANELS = [
    Panel("stream_lent_16m", "Stream 16 MiB batches", "blocking calls", staging_case="stream_staging_16m"),
    Panel("stream_lent_1m", "Stream 1 MiB batches", "blocking calls", staging_case="stream_staging_1m"),
    Panel("arrays_16m_2cores", "Launch on 16 MiB arrays, two cores", "blocking calls"),
    Panel("registered_16m", "The same, registered", "hand-written, pinned", baseline_is_limit=True),
    Panel("upload_256m", "Upload 256 MiB", "driver, pinned", baseline_is_limit=True),
    Panel("download_256m", "Download 256 MiB", "driver, pinned", baseline_is_limit=True),
    Panel("stream_lent_64k", "Stream 64 KiB batches", "blocking calls"),
    Panel("launch_32", "Launch with 32 buffers", "raw driver"),
    Panel("acquire_release", "Acquire and release", "malloc and free"),
    Panel("trace_mixed", "Memory reserved, mixed sizes", "live bytes", baseline_is_limit=True, as_ratio=True),
]


def read_results(path: Path, from_peer: bool) -> dict[str, Any]:
    document = read_json(path)
    if not isinstance(document, dict) or "results" not in document or ("peer" in document) != from_peer:
        raise SystemExit(f"{path} is not the JSON of {'a peer script' if from_peer else 'the benchmark'}")
    return document


def peer_bars(panel: Panel, peers: list[dict[str, Any]]) -> Iterator[Bar]:
    for peer in peers:
        for figure in peer["results"]:
            if figure["case"] == panel.case:
                name = peer["peer"].split()[0]
                yield Bar(", ".join(filter(None, [name, figure["variant"]])), figure["value"], ORANGE)


def bars_of(panel: Panel, results: dict[str, Any], peers: list[dict[str, Any]]) -> list[Bar]:
    result = results[panel.case]
    ours, theirs = (result["ratio"], 1) if panel.as_ratio else (result["clpool"], result["baseline"])
    staging = results.get(panel.staging_case)
    bars = [Bar("clpool", ours, BLUE)]
    if staging:
        bars.append(Bar("clpool, staging regions", staging["clpool"], BLUE))
    bars += peer_bars(panel, peers)
    bars.append(Bar(panel.baseline, theirs, GREEN if panel.baseline_is_limit else GREY))
    if staging:
        bars.append(Bar("hand-written, pinned", staging["baseline"], GREEN))
    return bars


def draw_panel(canvas: Canvas, x: int, y: int, panel: Panel, unit: str, bars: list[Bar]) -> None:
    better = "more" if unit == "GB/s" else "less"
    canvas.text(x, y + 24, panel.title, size=13, bold=True)
    canvas.text(x, y + 40, f"{'times live bytes' if panel.as_ratio else unit}, {better} is better", 11, FAINT)
    longest = max(bar.value for bar in bars)
    for row, bar in enumerate(bars):
        top = y + HEADING_HEIGHT + row * ROW_HEIGHT
        length = BAR_WIDTH * bar.value / longest
        canvas.text(x + LABEL_WIDTH - 8, top + 11, bar.label, anchor="end")
        canvas.box(x + LABEL_WIDTH, top, length, 14, bar.colour)
        canvas.text(x + LABEL_WIDTH + length + 5, top + 11, f"{bar.value:.{3 if bar.value < 999 else 6}g}")


def draw_legend(canvas: Canvas, has_peers: bool) -> None:
    legend = {"clpool": BLUE, "baseline": GREY, "limit": GREEN} | ({"peer": ORANGE} if has_peers else {})
    for i, (label, colour) in enumerate(legend.items()):
        canvas.box(20 + 90 * i, 44, 12, 12, colour)
        canvas.text(37 + 90 * i, 54, label)


def draw(bench: dict[str, Any], peers: list[dict[str, Any]], output: Path) -> None:
    results = {result["case"]: result for result in bench["results"]}
    panels = [panel for panel in PANELS if panel.case in results]
    if not panels:
        raise SystemExit("the benchmark ran none of: " + ", ".join(panel.case for panel in PANELS))
    canvas = Canvas(20 + COLUMNS * COLUMN_WIDTH, f"clpool on {bench['device']}")
    draw_legend(canvas, bool(peers))
    y = 64
    for first in range(0, len(panels), COLUMNS):
        rows = 0
        for column, panel in enumerate(panels[first:first + COLUMNS]):
            bars = bars_of(panel, results, peers)
            draw_panel(canvas, 20 + column * COLUMN_WIDTH, y, panel, results[panel.case]["unit"], bars)
            rows = max(rows, len(bars))
        y += HEADING_HEIGHT + rows * ROW_HEIGHT
    note = "Host data is in ordinary memory unless marked."
    if peers:
        note += f" Peers, with the Python interpreter included: {', '.join(peer['peer'] for peer in peers)}."
    canvas.text(20, y + 24, note, 11, FAINT)
    canvas.save(output, y + 40)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bench", type=Path, help="from ./dev bench --json")
    parser.add_argument("peers", type=Path, nargs="*", help="from the scripts in bench/peers")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="SVG")
    options = parser.parse_args()
    bench = read_results(options.bench, from_peer=False)
    peers = [read_results(path, from_peer=True) for path in options.peers]
    for path, peer in zip(options.peers, peers):
        if peer["device_type"] != bench["device_type"]:
            raise SystemExit(f"{path} is from a {peer['device_type']}, but {options.bench} is not")
    draw(bench, peers, options.output)


if __name__ == "__main__":
    main()
