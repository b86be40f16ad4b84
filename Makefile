# The plain recipe: `make` and `make install` build the library alone, with no Bazel. docs/installing.md explains the
# variables. The flags, the pins and the steps that are more than one command are shared with Bazel.

PREFIX ?= /usr/local
CFLAGS ?= -O2 -g
BUILD_DIR = build/make
CLPOOL_ARCHIVES ?= $(BUILD_DIR)/archives
JEMALLOC_OPTIONS =

ifneq ($(words $(BUILD_DIR)),1)
$(error BUILD_DIR must name one folder with no blank in its path, not '$(BUILD_DIR)')
endif
ifneq ($(filter ~%,$(firstword $(DESTDIR)$(PREFIX))),)
$(error the shell did not expand the ~ in '$(DESTDIR)$(PREFIX)'; write $$HOME instead)
endif

# The compiler knows the binutils of its target, so CC alone chooses a toolchain.
binutil = $(if $(filter-out default undefined,$(origin $1)),$($1),$(shell $(CC) -print-prog-name=$2))
TOOLS := CC='$(CC)' AR='$(call binutil,AR,ar)' LD='$(call binutil,LD,ld)' OBJCOPY='$(call binutil,OBJCOPY,objcopy)'

include tools/flags.bzl
unquoted = $(subst ",,$1)

# The source archive carries the third-party sources, and a checkout fetches them.
THIRD_PARTY := $(or $(wildcard third_party/unpacked),$(BUILD_DIR)/unpacked)
JEMALLOC := $(BUILD_DIR)/jemalloc/libjemalloc_pic.a
OBJECTS := $(patsubst %.c,$(BUILD_DIR)/objects/%.o,$(sort $(wildcard lib/*/*.c ffi/*.c)))
PRODUCTS := $(addprefix $(BUILD_DIR)/,libclpool.so.1 libclpool.a LICENSE.jemalloc LICENSE.xxhash)

.PHONY: all install clean
.DELETE_ON_ERROR:

all: $(PRODUCTS)

# Through the environment, a path may hold any character.
export PREFIX DESTDIR CLPOOL_ARCHIVES
install: all
	sh tools/package/install.sh $(BUILD_DIR) "$$DESTDIR$$PREFIX"

clean:
	rm -rf $(PRODUCTS) $(addprefix $(BUILD_DIR)/,objects jemalloc unpacked)

$(BUILD_DIR)/libclpool.so.1: $(OBJECTS) $(JEMALLOC) tools/exports.lds
	$(CC) -shared $(CFLAGS) $(LDFLAGS) $(call unquoted,$(SHARED_LINK_FLAGS)) -Wl,--version-script=tools/exports.lds \
	    -o $@ $(OBJECTS) $(JEMALLOC) -lOpenCL -lm -pthread $(LDLIBS)

$(BUILD_DIR)/libclpool.a: $(OBJECTS) $(JEMALLOC) tools/seal.sh
	$(TOOLS) sh tools/seal.sh $@ $(OBJECTS) $(JEMALLOC)

# Symbols in objects for link-time optimisation cannot be sealed.
$(BUILD_DIR)/objects/%.o: %.c $(JEMALLOC) tools/flags.bzl
	@mkdir -p $(@D)
	$(CC) -iquote . -Iinclude -I$(BUILD_DIR) -isystem $(THIRD_PARTY)/xxhash -DXXH_INLINE_ALL $(CPPFLAGS) $(CFLAGS) \
	    $(call unquoted,$(LANGUAGE_FLAGS) $(LIBRARY_FLAGS)) -fno-lto -MMD -MP -c $< -o $@

# A missing OpenCL is reported first, rather than after the long build of jemalloc.
NO_OPENCL = $(CC) cannot build with CL/cl.h and -lOpenCL; on Debian, install gcc, libc6-dev and ocl-icd-opencl-dev
$(JEMALLOC): $(THIRD_PARTY) third_party/build-jemalloc.sh
	@mkdir -p $(@D)
	@$(CC) $(CPPFLAGS) $(CFLAGS) $(call unquoted,$(LANGUAGE_FLAGS)) -include CL/cl.h -shared -x c /dev/null \
	    $(LDFLAGS) -lOpenCL -o $(@D)/probe || { echo "clpool: $(NO_OPENCL)" >&2; exit 1; }
	$(TOOLS) sh third_party/build-jemalloc.sh $(THIRD_PARTY)/jemalloc $(@D) $(JEMALLOC_OPTIONS)

$(BUILD_DIR)/LICENSE.jemalloc: $(THIRD_PARTY)
	install -D -m 644 $</jemalloc/COPYING $@

$(BUILD_DIR)/LICENSE.xxhash: $(THIRD_PARTY)
	install -D -m 644 $</xxhash/LICENSE $@

$(BUILD_DIR)/unpacked: third_party/archives.txt
	sh third_party/fetch.sh "$$CLPOOL_ARCHIVES" $@

-include $(OBJECTS:.o=.d)
