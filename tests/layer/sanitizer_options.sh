# shellcheck shell=bash
# For the parts of ./dev that run programs built with a sanitizer.

# LSan crashes when it misjudges the thread-local blocks of a loaded driver. Not tracking them hides no leak.
export ASAN_OPTIONS=intercept_tls_get_addr=0
export LSAN_OPTIONS="suppressions='$ROOT/tests/layer/lsan.supp':print_suppressions=0"
export UBSAN_OPTIONS=print_stacktrace=1
export TSAN_OPTIONS=halt_on_error=1
