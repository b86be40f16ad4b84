"""Stand-ins for the rule sets that Bazel downloads by default, so that a build needs no network."""

def _forward(*rules):
    return "".join(["def %s(**kwargs):\n    native.%s(**kwargs)\n" % (rule, rule) for rule in rules])

def _nothing(*functions):
    return "".join(["def %s(**kwargs):\n    pass\n" % function for function in functions])

def _empty_targets(*names):
    return "".join(["filegroup(name = '%s', visibility = ['//visibility:public'])\n" % name for name in names])

_STAND_INS = {
    "bazel_skylib": {
        "BUILD": "",
        "bzl_library.bzl": _nothing("bzl_library"),
    },
    "remote_coverage_tools": {
        "BUILD": _empty_targets("coverage_report_generator", "lcov_merger"),
    },
    "rules_cc": {
        "cc/BUILD": "",
        "cc/defs.bzl": _forward(
            "cc_binary",
            "cc_import",
            "cc_library",
            "cc_proto_library",
            "cc_test",
            "cc_toolchain",
            "cc_toolchain_suite",
        ),
    },
    "rules_java": {
        "java/BUILD": "",
        "java/defs.bzl": _forward(
            "java_binary",
            "java_import",
            "java_library",
            "java_runtime",
            "java_test",
            "java_toolchain",
        ),
    },
    "rules_python": {
        "python/BUILD": "",
        "python/defs.bzl": _forward("py_binary", "py_library", "py_test"),
    },
}

def _stand_in_impl(ctx):
    for path, text in ctx.attr.files.items():
        ctx.file(path, text, executable = False)

_stand_in = repository_rule(implementation = _stand_in_impl, attrs = {"files": attr.string_dict()})

# buildifier: disable=unnamed-macro
def offline_rules():
    """Declares the stand-ins. They are enough for a workspace that holds only C and C++."""
    for name, files in _STAND_INS.items():
        _stand_in(name = name, files = files)
