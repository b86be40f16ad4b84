"""Runs the benchmark's streams, wide launch, allocation and traces with PyOpenCL's MemoryPool."""

import random
from typing import Any, Callable, Iterator, Optional

import numpy as np
import pyopencl as cl
import pyopencl.tools as cl_tools

from measure import KIB, MIB, Figure, argument_parser, expect, median_seconds, report

MAX_BATCHES = 512
GROUP_SIZE = 256
WIDE_BUFFERS = 32
BURST_LAUNCHES = 2000
PAIRS = 100_000
TRACE_STEPS = 100_000
TRACE_SLOTS = 256

SOURCE = """
kernel void spin(global float *x, int rounds) {
    float value = x[get_global_id(0)];
    for (int i = 0; i < rounds; i++)
        value = value * 0.999f + 0.5f;
    x[get_global_id(0)] = value;
}
kernel void empty_32(%s) {}
""" % ", ".join(f"global float *a{i}" for i in range(WIDE_BUFFERS))


def choose_device(kind: Optional[str]) -> Any:
    try:
        devices = [device for platform in cl.get_platforms() for device in platform.get_devices()]
    except cl.Error as error:
        raise SystemExit(f"no OpenCL device: {error}") from error
    for wanted in [kind] if kind else ["gpu", "cpu"]:
        for device in devices:
            if device.type & getattr(cl.device_type, wanted.upper()):
                return device
    raise SystemExit(f"no OpenCL device of the kind {kind or 'gpu or cpu'}")


class Rig:
    def __init__(self, device: Any) -> None:
        self.is_gpu = bool(device.type & cl.device_type.GPU)
        context = cl.Context([device])
        self.queue = cl.CommandQueue(context)
        self.program = cl.Program(context, SOURCE).build()

    def new_pool(self) -> Any:
        return cl_tools.MemoryPool(cl_tools.ImmediateAllocator(self.queue))


def check_spun(inputs: Any, outputs: Any, rounds: int) -> None:
    """Recomputes one element in each page."""
    wanted = inputs[::1024]
    for _ in range(rounds):
        wanted = wanted * np.float32(0.999) + np.float32(0.5)
    expect(np.allclose(outputs[::1024], wanted, rtol=1e-4), "the device's output equals the host's")


def stream_rate(rig: Rig, batch_bytes: int) -> float:
    """Pooled buffers and non-blocking copies on one in-order queue, which makes reusing a buffer safe."""
    batches = min(MAX_BATCHES, (512 if rig.is_gpu else 64) * MIB // batch_bytes)
    rounds = 1000 if rig.is_gpu else 4
    inputs = np.random.default_rng().random((batches, batch_bytes // 4), dtype=np.float32)
    inputs *= 1024
    outputs = np.zeros_like(inputs)
    pool = rig.new_pool()
    spin = cl.Kernel(rig.program, "spin")
    spin.set_scalar_arg_dtypes([None, np.int32])

    def stream() -> None:
        copies = []  # dropping the event of a copy would wait for it
        for source, destination in zip(inputs, outputs):
            buffer = pool.allocate(batch_bytes)
            copies.append(cl.enqueue_copy(rig.queue, buffer, source, is_blocking=False))
            spin(rig.queue, source.shape, (GROUP_SIZE,), buffer, rounds)
            copies.append(cl.enqueue_copy(rig.queue, destination, buffer, is_blocking=False))
            buffer.release()
        rig.queue.finish()

    seconds = median_seconds(stream)
    check_spun(inputs.ravel(), outputs.ravel(), rounds)
    return batches * batch_bytes / seconds / 1e9


def launch_microseconds(rig: Rig) -> float:
    pool = rig.new_pool()
    buffers = [pool.allocate(4 * KIB) for _ in range(WIDE_BUFFERS)]
    kernel = cl.Kernel(rig.program, "empty_32")
    kernel.set_scalar_arg_dtypes([None] * WIDE_BUFFERS)

    def burst() -> None:
        for _ in range(BURST_LAUNCHES):
            kernel(rig.queue, (1,), (1,), *buffers)
        rig.queue.finish()

    return median_seconds(burst) / BURST_LAUNCHES * 1e6


def pair_nanoseconds(rig: Rig) -> float:
    pool = rig.new_pool()

    def pairs() -> None:
        allocate = pool.allocate
        for _ in range(PAIRS):
            allocate(4096).release()

    seconds = median_seconds(pairs)
    expect((pool.held_blocks, pool.active_blocks) == (1, 0), "one block serves every pair")
    return seconds / PAIRS * 1e9


def run_trace(rig: Rig, size_at: Callable[[float], float]) -> tuple[float, float]:
    """Returns peak reserved over peak live bytes, and driver allocations per step."""
    pool = rig.new_pool()
    sizes = [int(size_at(0)) for _ in range(TRACE_SLOTS)]
    buffers = [pool.allocate(size) for size in sizes]
    live = peak_live = sum(sizes)
    peak_reserved = pool.managed_bytes
    allocations = TRACE_SLOTS
    for step in range(TRACE_STEPS):
        slot = random.randrange(TRACE_SLOTS)
        size = int(size_at(step / TRACE_STEPS))
        buffers[slot].release()
        held_before = pool.held_blocks
        buffers[slot] = pool.allocate(size)
        allocations += pool.held_blocks != held_before - 1
        live += size - sizes[slot]
        sizes[slot] = size
        peak_live = max(peak_live, live)
        peak_reserved = max(peak_reserved, pool.managed_bytes)
    expect(pool.active_bytes == live, "the pool's accounts match the trace")
    return peak_reserved / peak_live, allocations / TRACE_STEPS


def figures(rig: Rig) -> Iterator[Figure]:
    for name, batch_bytes in [("64k", 64 * KIB), ("1m", MIB), ("16m", 16 * MIB)]:
        yield Figure(f"stream_lent_{name}", "GB/s", stream_rate(rig, batch_bytes))
    yield Figure("launch_32", "µs", launch_microseconds(rig))
    yield Figure("acquire_release", "ns", pair_nanoseconds(rig))
    reserved, misses = run_trace(rig, lambda _: 2 ** random.uniform(8, 24))
    yield Figure("trace_mixed", "ratio", reserved)
    yield Figure("trace_mixed_misses", "ratio", misses)
    reserved, _ = run_trace(rig, lambda progress: 2 ** (12 + 10 * progress) * random.uniform(1, 2))
    yield Figure("trace_drift", "ratio", reserved)


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--device", choices=["cpu", "gpu"], help="by default a GPU before a CPU")
    options = parser.parse_args()
    device = choose_device(options.device)
    rig = Rig(device)
    kind = "gpu" if rig.is_gpu else "cpu"
    report(f"PyOpenCL {cl.VERSION_TEXT}", device.name, kind, figures(rig), options.json)


if __name__ == "__main__":
    main()
