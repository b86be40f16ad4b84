"""Runs the benchmark's two large transfers with PyTorch, on a CUDA device."""

from typing import Callable, Iterator

import torch

from measure import MIB, Figure, argument_parser, expect, median_seconds, report

BYTES = 256 * MIB
FLOATS = BYTES // 4


def transfer_rate(copy: Callable[[], object]) -> float:
    def copy_and_wait() -> None:
        copy()
        torch.cuda.synchronize()

    return BYTES / median_seconds(copy_and_wait) / 1e9


def figures() -> Iterator[Figure]:
    pageable = torch.rand(FLOATS)
    pinned = pageable.pin_memory()
    reference = pageable.to("cuda")
    on_device = torch.empty_like(reference)
    uploads: dict[str, Callable[[], object]] = {
        "pageable": lambda: on_device.copy_(pageable, non_blocking=True),
        "pin_memory()": lambda: on_device.copy_(pageable.pin_memory(), non_blocking=True),
        "pinned": lambda: on_device.copy_(pinned, non_blocking=True),
    }
    for variant, upload in uploads.items():
        on_device.zero_()
        rate = transfer_rate(upload)
        expect(torch.equal(on_device, reference), "the upload arrives unchanged")
        yield Figure("upload_256m", "GB/s", rate, variant)

    for variant, destination in [("pageable", torch.empty(FLOATS)), ("pinned", pinned)]:
        destination.zero_()
        rate = transfer_rate(lambda: destination.copy_(on_device, non_blocking=True))
        expect(torch.equal(destination, pageable), "the download arrives unchanged")
        yield Figure("download_256m", "GB/s", rate, variant)


def main() -> None:
    options = argument_parser(__doc__).parse_args()
    if not torch.cuda.is_available():
        raise SystemExit("PyTorch finds no CUDA device")
    version = torch.__version__.partition("+")[0]
    report(f"PyTorch {version}", torch.cuda.get_device_name(), "gpu", figures(), options.json)


if __name__ == "__main__":
    main()
