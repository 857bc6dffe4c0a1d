# SPDX-License-Identifier: GPL-2.0-only
#
# Unpack, patch, configure and build the kernel. See docs/kernel.md.

BUILD ?= $(abspath ../build)
FLAVOUR ?= mini
PROFILE ?=
KERNEL_TARBALL ?= /usr/src/linux-source-6.12.tar.xz
PLUGIN ?= $(BUILD)/plugin/krx.so
JOBS ?= $(shell nproc)

SOURCE := $(BUILD)/linux
TREE := $(BUILD)/kernel/$(FLAVOUR)$(if $(PROFILE),-$(PROFILE))
FRAGMENTS := configs/$(FLAVOUR).config $(if $(PROFILE),configs/profiles/$(PROFILE).config)

names = $(basename $(notdir $(wildcard $(1)/*.config)))
ifeq ($(filter $(FLAVOUR),$(call names,configs)),)
$(error No flavour '$(FLAVOUR)'. Choose from: $(call names,configs))
endif
ifneq ($(filter-out $(call names,configs/profiles),$(PROFILE)),)
$(error No profile '$(PROFILE)'. Choose from: $(call names,configs/profiles))
endif

# ccache goes on the PATH, not into CC: the compiler's name is part of every
# recorded command, and external modules are built with plain gcc.
export PATH := $(addsuffix :,$(firstword $(wildcard /usr/lib/ccache /usr/lib64/ccache)))$(PATH)
export CCACHE_BASEDIR := $(BUILD)
# kbuild has the compiler list the headers, which spares ccache a preprocessor run.
export CCACHE_DEPEND := 1
export KBUILD_BUILD_USER := krx
export KBUILD_BUILD_HOST := krx

# kbuild gives its own meaning to variables such as BUILD, O and SOURCE.
MAKEOVERRIDES :=
unexport BUILD FLAVOUR PROFILE

.PHONY: kernel config source lint

kernel: config
	@echo "  KBUILD  $(TREE)"
	@install -C -D -m 644 $(PLUGIN) $(TREE)/scripts/gcc-plugins/krx.so
	@MAKEFLAGS= ./build.sh $(TREE) -j$(JOBS) $(KBUILD_FLAGS) bzImage modules

config: source
	@MAKEFLAGS= ./configure.sh $(SOURCE) $(TREE) $(FRAGMENTS)

source:
	@./prepare-source.sh $(KERNEL_TARBALL) $(SOURCE)

# Its SPDX check needs modules that only the distribution's Python has.
CHECKPATCH = PATH=/usr/bin:$$PATH $(SOURCE)/scripts/checkpatch.pl --root=$(SOURCE) --quiet --show-types

PATCHES := $(notdir $(wildcard patches/*.patch))

# These fire on upstream's own lines that a patch edits or moves: BUG_ON()s, the
# top-level Makefile, a linker script and a regular expression.
lint-x86-krx-allocate-module-data-%: INHERITED := AVOID_BUG
lint-x86-krx-patch-text-%: INHERITED := AVOID_BUG
lint-x86-krx-wire-%: INHERITED := EMBEDDED_FILENAME
lint-x86-krx-put-the-kernel-s-code-%: INHERITED := SPACING,SPLIT_STRING

# The patches are not mailed, so nobody signs them off or keeps MAINTAINERS. Each
# goes in on standard input, or checkpatch takes a file that git tracks for source.
lint-%.patch: source
	$(CHECKPATCH) --no-signoff --ignore FILE_PATH_CHANGES,$(INHERITED) - <patches/$*.patch

lint: $(addprefix lint-,$(PATCHES))
	$(CHECKPATCH) --file $$(find files -type f)
