"""What a workspace that uses clpool has to load."""

load("@bazel_tools//tools/build_defs/repo:http.bzl", "http_archive")
load("@bazel_tools//tools/build_defs/repo:utils.bzl", "maybe")

def clpool_dependencies():
    """Declares the private jemalloc and xxHash. The OpenCL loader and headers come from the system."""
    maybe(
        http_archive,
        name = "clpool_jemalloc",
        build_file = Label("//third_party:jemalloc.BUILD"),
        sha256 = "2db82d1e7119df3e71b7640219b6dfe84789bc0537983c3b7ac4f7189aecfeaa",
        strip_prefix = "jemalloc-5.3.0",
        urls = ["https://github.com/jemalloc/jemalloc/releases/download/5.3.0/jemalloc-5.3.0.tar.bz2"],
    )
    maybe(
        http_archive,
        name = "clpool_xxhash",
        build_file = Label("//third_party:xxhash.BUILD"),
        sha256 = "aae608dfe8213dfd05d909a57718ef82f30722c392344583d3f39050c7f29a80",
        strip_prefix = "xxHash-0.8.3",
        urls = ["https://github.com/Cyan4973/xxHash/archive/v0.8.3/xxHash-0.8.3.tar.gz"],
    )
