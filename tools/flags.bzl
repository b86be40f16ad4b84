# The flags that Bazel and the Makefile share. The Makefile includes this file, so it holds only comments and lines of
# the form NAME = "words".

# buildifier: disable=module-docstring
LANGUAGE_FLAGS = "-std=c11 -D_GNU_SOURCE -DCL_TARGET_OPENCL_VERSION=120 -pthread"

# Symbols are hidden unless clpool.h exports them.
LIBRARY_FLAGS = "-fPIC -fvisibility=hidden -fno-semantic-interposition"

# gold would list jemalloc's thread-local variable among the dynamic symbols. The library is never unloaded, because
# the pools' threads may outlive a dlclose.
SHARED_LINK_FLAGS = "-fuse-ld=bfd -Wl,-soname,libclpool.so.1 -Wl,-z,defs -Wl,-z,nodelete"
