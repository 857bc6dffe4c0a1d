# SPDX-License-Identifier: GPL-2.0-only
#
# CC is the compiler that will load the plugin. CXX builds it.

O ?= ../build/plugin
CXXFLAGS ?= -O2
CLANG_FORMAT ?= clang-format
CLANG_TIDY ?= clang-tidy

ifeq ($(origin CC),default)
CC := gcc
endif

GCC_PLUGIN_DIR := $(shell $(CC) -print-file-name=plugin)
SHIPPED := $(DESTDIR)/usr/lib/krx/gcc-plugin

SOURCES := $(sort $(wildcard src/*.cc))
HEADERS := $(sort $(wildcard src/*.h))
TEST_SOURCES := $(wildcard ../tests/plugin/native/*.c)
TEST_HEADERS := $(wildcard ../tests/plugin/native/*.h)
OBJECTS := $(SOURCES:src/%.cc=$(O)/%.o)

LANGUAGE := -std=gnu++17 -fno-rtti -fno-exceptions -isystem $(GCC_PLUGIN_DIR)/include
# ccache hashes the plugin, so its bytes must not depend on where it was built.
CODEGEN := -fPIC -fvisibility=hidden -ffile-prefix-map=$(CURDIR)=.

.PHONY: all install lint clean always
.DELETE_ON_ERROR:

all: $(O)/krx.so

# Renamed into place, because a running compiler may have the old file mapped.
$(O)/krx.so: $(OBJECTS)
	$(CXX) -shared $(CXXFLAGS) $(LDFLAGS) -o $@.new $^
	mv $@.new $@

$(O)/%.o: src/%.cc $(HEADERS) Makefile $(O)/compilers | $(GCC_PLUGIN_DIR)/include/gcc-plugin.h
	$(CXX) $(LANGUAGE) $(CODEGEN) -Wall -Wextra $(CPPFLAGS) $(CXXFLAGS) -c -o $@ $<

# Changes only with the compilers. No other build of GCC would load the plugin.
$(O)/compilers: always
	@mkdir -p $(@D)
	@{ LC_ALL=C $(CC) --version && LC_ALL=C $(CXX) --version; } >$@.new
	@if cmp -s $@.new $@; then rm $@.new; else mv $@.new $@; fi

$(GCC_PLUGIN_DIR)/include/gcc-plugin.h:
	$(error $(CC) has no plugin headers: install gcc-$(shell $(CC) -dumpversion)-plugin-dev or gcc-plugin-devel)

# With its source, from which update-krx-plugin builds it again for a changed compiler.
install: $(O)/krx.so
	install -D -m 644 -t $(SHIPPED) $< Makefile
	install -D -m 644 -t $(SHIPPED)/src $(SOURCES) $(HEADERS)
	install -D -t $(DESTDIR)/usr/sbin update-krx-plugin
	install -D -m 644 -t $(DESTDIR)/usr/share/man/man8 update-krx-plugin.8

# Without USE_ENUM_MODES, GCC's own DImode is a cast that the analyser takes for out of range.
lint:
	$(CLANG_FORMAT) --dry-run --Werror $(SOURCES) $(HEADERS) $(TEST_SOURCES) $(TEST_HEADERS)
	$(CLANG_TIDY) --quiet $(TEST_SOURCES) --
	printf '%s\n' $(SOURCES) | xargs -P "$$(nproc)" -I {} $(CLANG_TIDY) --quiet {} -- \
		$(LANGUAGE) -DUSE_ENUM_MODES

clean:
	rm -f $(OBJECTS) $(O)/krx.so $(O)/compilers
