workspace(name = "clpool")

load("//tools:offline.bzl", "offline_rules")

offline_rules()

load("//:deps.bzl", "clpool_dependencies")

clpool_dependencies()
