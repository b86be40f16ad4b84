"""What a workspace that uses clpool has to load."""

load("@bazel_tools//tools/build_defs/repo:utils.bzl", "maybe")
load("//third_party:pinned_archive.bzl", "pinned_archive")

def clpool_dependencies():
    """Declares the private jemalloc and xxHash. The OpenCL loader and headers come from the system."""
    maybe(
        pinned_archive,
        name = "clpool_jemalloc",
        archive = "jemalloc",
        files = {
            Label("//third_party:jemalloc.BUILD"): "BUILD.bazel",
            Label("//third_party:build-jemalloc.sh"): "build-jemalloc.sh",
        },
    )
    maybe(
        pinned_archive,
        name = "clpool_xxhash",
        archive = "xxhash",
        files = {Label("//third_party:xxhash.BUILD"): "BUILD.bazel"},
    )
