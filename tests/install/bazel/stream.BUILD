cc_binary(
    name = "stream",
    srcs = ["stream.c"],
    deps = ["@clpool"],
)
