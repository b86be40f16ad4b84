"""Usage: dlopen.py LIBRARY VERSION. Loads clpool, and goes on using a pool after dlclose."""

import ctypes
import sys
from ctypes import byref, c_char, c_int32, c_uint32, c_uint64, c_void_p
from pathlib import Path

CLPOOL_FLOAT = 10


class Error(ctypes.Structure):
    _fields_ = [("status", c_int32), ("cl_code", c_int32), ("argument", c_int32), ("message", c_char * 4084)]


def require(condition: bool, problem: str) -> None:
    if not condition:
        sys.exit(problem)


def call(library: ctypes.CDLL, function: str, *arguments: object) -> None:
    error = Error()
    if getattr(library, function)(*arguments, byref(error)) != 0:
        sys.exit(f"{function}: {error.message.decode()}")


def use_staging(library: ctypes.CDLL, pool: c_void_p) -> None:
    """Goes through the private jemalloc, whose thread-local data is what a dlopen can get wrong."""
    staging, address, count = c_void_p(), c_void_p(), 1024
    call(library, "clpool_staging_acquire", pool, c_uint32(CLPOOL_FLOAT), c_uint64(count), c_uint32(0), None,
         byref(staging), byref(address))
    ctypes.memset(address, 1, count * 4)
    library.clpool_release(staging)


def main(path: str, version: str) -> None:
    library = ctypes.CDLL(path)
    major, minor, patch = map(int, version.split("."))
    require(library.clpool_version() == major * 10000 + minor * 100 + patch, f"the version is not {version}")

    pool = c_void_p()
    call(library, "clpool_pool_open", None, byref(pool))
    use_staging(library, pool)

    require(ctypes.CDLL(None).dlclose(c_void_p(library._handle)) == 0, "dlclose failed")
    require("libclpool" in Path("/proc/self/maps").read_text(), "dlclose unmapped the library")

    library = ctypes.CDLL(path)
    use_staging(library, pool)
    call(library, "clpool_pool_close", pool)
    library.clpool_release(pool)
    call(library, "clpool_leak_check", None, c_uint64(0), None)


if __name__ == "__main__":
    main(*sys.argv[1:])
