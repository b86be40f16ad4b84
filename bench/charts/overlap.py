"""Draws a stretch of a CLPOOL_TRACE file with a lane for each kind of work, to show how they overlap."""

import argparse
import math
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path

from drawing import BLUE, FAINT, GREEN, GREY, ORANGE, RULE, Canvas, read_json

WIDTH = 940
LEFT = 110
PLOT_WIDTH = 740
TOP = 52
LANE_HEIGHT = 36
COLOURS = [BLUE, ORANGE, GREEN, GREY]


@dataclass(frozen=True, order=True)
class Span:
    """In milliseconds from the trace's first command."""

    start: float
    end: float


def read_lanes(path: Path) -> dict[str, list[Span]]:
    trace = read_json(path)
    events = trace.get("traceEvents") if isinstance(trace, dict) else trace
    if not isinstance(events, list) or not all(isinstance(event, dict) for event in events):
        raise SystemExit(f"{path} is not a trace in Chrome's JSON format")
    commands = sorted((event for event in events if event.get("ph") == "X"), key=itemgetter("ts"))
    if not commands:
        raise SystemExit(f"{path} records no work")
    # Each pool is a process. The busiest is drawn.
    pools = [command.get("pid") for command in commands]
    pool = max(set(pools), key=pools.count)
    commands = [command for command in commands if command.get("pid") == pool]
    names = {
        event["tid"]: event["args"]["name"]
        for event in events
        if (event.get("ph"), event.get("name"), event.get("pid")) == ("M", "thread_name", pool)
    }
    origin = min(command["ts"] for command in commands)
    lanes: dict[str, list[Span]] = {}
    for command in commands:
        start = (command["ts"] - origin) / 1000
        # A lane's name is a kind of work and a stream's number.
        name = names.get(command["tid"], "other").rstrip("0123456789 ")
        lanes.setdefault(name, []).append(Span(start, start + command["dur"] / 1000))
    return lanes


def warm_window(lanes: dict[str, list[Span]], commands: int) -> Span:
    """The last commands of the lane that has fewest, usually the kernels, without the pipeline's draining."""
    everything = [span for lane in lanes.values() for span in lane]
    repeating = [lane for lane in lanes.values() if len(lane) > 1]
    sparsest = min(repeating or [everything], key=len)
    spans = sorted(sparsest)
    spare = min(commands // 2, max(0, len(spans) - commands) // 2)
    shown = spans[:len(spans) - spare][-commands:]
    return Span(shown[0].start, shown[-1].end)


def clipped(spans: list[Span], window: Span) -> list[Span]:
    inside = (span for span in sorted(spans) if span.end > window.start and span.start < window.end)
    return [Span(max(span.start, window.start), min(span.end, window.end)) for span in inside]


def busy_time(spans: list[Span]) -> float:
    """The length of the union of sorted spans."""
    total = reached = 0.0
    for span in spans:
        total += max(0, span.end - max(span.start, reached))
        reached = max(reached, span.end)
    return total


def draw_axis(canvas: Canvas, length: float, bottom: int) -> None:
    decade = 10.0 ** math.floor(math.log10(length / 10))
    step = next(decade * factor for factor in (1, 2, 5, 10, 20) if length / (decade * factor) <= 10)
    for tick in range(int(length / step) + 1):
        x = LEFT + PLOT_WIDTH * tick * step / length
        canvas.box(x, TOP - 4, 1, bottom - TOP + 4, RULE)
        canvas.text(x, bottom + 16, f"{tick * step:g} ms", 11, FAINT, "middle")


def draw(lanes: dict[str, list[Span]], window: Span, title: str, output: Path) -> None:
    visible = {name: inside for name, spans in lanes.items() if (inside := clipped(spans, window))}
    length = window.end - window.start
    if not visible or not 0 < length < math.inf:
        raise SystemExit(f"the trace has no work between {window.start:g} and {window.end:g} ms")
    canvas = Canvas(WIDTH, title)
    bottom = TOP + len(visible) * LANE_HEIGHT
    draw_axis(canvas, length, bottom)
    for row, (name, spans) in enumerate(visible.items()):
        y = TOP + row * LANE_HEIGHT
        canvas.text(LEFT - 10, y + 18, name, 13, anchor="end")
        for span in spans:
            x = LEFT + PLOT_WIDTH * (span.start - window.start) / length
            width = PLOT_WIDTH * (span.end - span.start) / length
            canvas.box(x, y, max(width - 1, 0.6), LANE_HEIGHT - 10, COLOURS[row % len(COLOURS)])
        canvas.text(LEFT + PLOT_WIDTH + 10, y + 18, f"{busy_time(spans) / length:.0%} busy", colour=FAINT)
    canvas.save(output, bottom + 32)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trace", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="SVG")
    parser.add_argument("--title", default="Work on all streams")
    stretch = parser.add_mutually_exclusive_group()
    stretch.add_argument("--batches", type=int, default=8, help="how many to show, from near the end")
    stretch.add_argument("--window", type=float, nargs=2, metavar=("FROM", "TO"), help="in milliseconds")
    options = parser.parse_args()
    if options.batches < 1:
        parser.error("--batches must be at least 1")
    lanes = read_lanes(options.trace)
    window = Span(*options.window) if options.window else warm_window(lanes, options.batches)
    draw(lanes, window, options.title, options.output)


if __name__ == "__main__":
    main()
