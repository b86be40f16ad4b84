"""The C rules with the project's language flags. Warnings and optimisation are in .bazelrc."""

load(":flags.bzl", "LANGUAGE_FLAGS", "LIBRARY_FLAGS")

def _with_flags(rule, name, copts = [], linkopts = [], linkstatic = True, **kwargs):
    copts = LANGUAGE_FLAGS.split(" ") + copts
    rule(name = name, copts = copts, linkopts = ["-pthread"] + linkopts, linkstatic = linkstatic, **kwargs)

def clpool_library(name, **kwargs):
    _with_flags(native.cc_library, name, **kwargs)

def clpool_binary(name, **kwargs):
    _with_flags(native.cc_binary, name, **kwargs)

def clpool_test(name, **kwargs):
    _with_flags(native.cc_test, name, **kwargs)

def clpool_layer(name, **kwargs):
    """One folder of the library itself: all its C files, with symbols hidden unless clpool.h exports them."""
    clpool_library(
        name = name,
        srcs = native.glob(["*.c"]),
        hdrs = native.glob(["*.h"]),
        copts = LIBRARY_FLAGS.split(" "),
        **kwargs
    )
