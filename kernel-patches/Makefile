# SPDX-License-Identifier: GPL-2.0-only
#
# Unpack, patch, configure, build and install the kernel. See docs/kernel.md.

BUILD ?= $(abspath ../build)
FLAVOUR ?= mini
# Several are joined with a plus sign.
PROFILE ?=
# Set by debian/ and rpm/: adds debug information and what a whole system needs.
PACKAGED ?=
REVISION ?= $(lastword $(file < revision))
KERNEL_TARBALL ?= /usr/src/linux-source-6.12.tar.xz
# What the flavour's fragment is applied to, plain or compressed with xz.
BASE_CONFIG ?= $(DEBIAN_CONFIG_$(FLAVOUR))
DEBIAN_CONFIG_cloud := /usr/src/linux-config-6.12/config.amd64_none_cloud-amd64.xz
DEBIAN_CONFIG_generic := /usr/src/linux-config-6.12/config.amd64_none_amd64.xz
KERNEL_CC ?= gcc
PLUGIN ?= $(BUILD)/plugin/krx.so
MODTOOL ?= $(BUILD)/bin/krx-modtool
# Orders the blocks in each function. The same seed gives the same objects.
SEED ?= $(BUILD)/kernel.seed
JOBS ?= $(shell nproc)
SERIES := patches

PROFILES := $(subst +, ,$(PROFILE))
SOURCE := $(BUILD)/linux
TREE := $(BUILD)/kernel/$(FLAVOUR)$(if $(PROFILE),-$(PROFILE))$(if $(PACKAGED),-packaged)
FRAGMENTS := configs/$(FLAVOUR).config $(if $(PACKAGED),$(wildcard configs/packaged/$(FLAVOUR).config)) \
	$(PROFILES:%=configs/profiles/%.config)
LOCAL_VERSION := +krx$(REVISION)$(addprefix -,$(filter-out generic,$(FLAVOUR)))-amd64

names = $(basename $(notdir $(wildcard $(1)/*.config)))
ifeq ($(filter $(FLAVOUR),$(call names,configs)),)
$(error No flavour '$(FLAVOUR)'. Choose from: $(call names,configs))
endif
ifneq ($(filter-out $(call names,configs/profiles),$(PROFILES)),)
$(error No profile '$(PROFILE)'. Choose from: $(call names,configs/profiles))
endif
ifneq ($(and $(PACKAGED),$(filter off,$(PROFILES))),)
$(error PROFILE=off would package a kernel without kR^X under its name. Use `make kernel` for it)
endif

include ccache.mk
export KBUILD_BUILD_USER := krx
export KBUILD_BUILD_HOST := krx
# Kconfig records the version of any Rust compiler, which would change every object's hash.
KBUILD_ARGUMENTS := CC=$(KERNEL_CC) RUSTC=false BINDGEN=false \
	$(if $(PACKAGED),KCPPFLAGS=-fdebug-prefix-map=$(BUILD)/=)
# Line tables, with which the tests resolve crashes. Packages have full debug information.
KBUILD_ARGUMENTS += $(if $(PACKAGED)$(PROFILE),,KCFLAGS=-g1)
KBUILD_ARGUMENTS += $(if $(filter trial,$(PROFILES)),CFLAGS_MODULE=-g0 cmd_btf_ko=)

# kbuild gives its own meaning to variables such as BUILD, O and SOURCE, and its
# tools would take a package build's flags for user space.
MAKEOVERRIDES :=
unexport BUILD FLAVOUR PROFILE DESTDIR CFLAGS CPPFLAGS CXXFLAGS LDFLAGS

.PHONY: kernel slice tree config source update release base-config install-image install-headers install-debug lint

KBUILD := MAKEFLAGS= ./build.sh $(TREE) -j$(JOBS) $(KBUILD_ARGUMENTS) $(KBUILD_FLAGS)

kernel: tree
	@$(KBUILD) bzImage modules
	@./verify.sh $(TREE) $(abspath $(MODTOOL))

slice: tree
	@$(KBUILD) -k $(addsuffix /,$(or $(DIRECTORIES:/=),$(error Set DIRECTORIES, such as drivers/usb)))
	@./verify-slice.sh $(TREE) $(abspath $(MODTOOL)) $(DIRECTORIES)

tree: config $(SEED)
	@echo "  KBUILD  $(TREE)"
	@install -C -D -m 644 $(PLUGIN) $(TREE)/scripts/gcc-plugins/krx.so
	@install -C -m 600 $(SEED) $(TREE)/.krx.seed

$(BUILD)/%.seed:
	@mkdir -p $(@D) && umask 077 && head -c 32 /dev/urandom >$@.new && mv $@.new $@

# The release is not in .config, so that a new revision changes few objects.
config: source
	@MAKEFLAGS= KERNEL_CC=$(KERNEL_CC) BASE_CONFIG=$(BASE_CONFIG) \
		./configure.sh $(SOURCE) $(TREE) $(FRAGMENTS)
	@echo '$(LOCAL_VERSION)' >$(TREE)/localversion

source:
	@./prepare-source.sh $(KERNEL_TARBALL) $(SOURCE) $(SERIES)

update:
	@./update.sh $(KERNEL_TARBALL) $(SOURCE) $(TREE) \
		$(foreach name,BUILD FLAVOUR PROFILE KERNEL_TARBALL BASE_CONFIG KERNEL_CC PLUGIN MODTOOL SEED JOBS,$(name)=$($(name)))

release:
	@version=$$(./source-version.sh $(KERNEL_TARBALL)) && echo "$$version$(LOCAL_VERSION)"

# Prints what the flavour starts from, which for mini is nothing.
base-config:
	@$(if $(BASE_CONFIG),xz --decompress --force --stdout -- $(BASE_CONFIG))

install-image install-headers install-debug: install-%:
	@MAKEFLAGS= KERNEL_CC=$(KERNEL_CC) MODTOOL=$(MODTOOL) JOBS=$(JOBS) HEADERS=$(HEADERS) \
		./install.sh $* $(TREE) $(abspath $(or $(DESTDIR),$(error Set DESTDIR)))

# Its SPDX check needs modules that only the distribution's Python has.
CHECKPATCH = PATH=/usr/bin:$$PATH $(SOURCE)/scripts/checkpatch.pl --root=$(SOURCE) --quiet --show-types

PATCHES := $(notdir $(wildcard patches/*.patch))

# These fire on upstream's own lines that a patch edits or moves: BUG macros, the
# top-level Makefile, linker scripts and a regular expression.
lint-x86-krx-allocate-module-data-%: INHERITED := AVOID_BUG
lint-x86-krx-patch-text-%: INHERITED := AVOID_BUG
lint-x86-krx-read-the-tables-%: INHERITED := AVOID_BUG
lint-x86-krx-move-the-kernel-s-tables-%: INHERITED := SPACING
lint-x86-krx-wire-%: INHERITED := EMBEDDED_FILENAME
lint-x86-krx-put-the-kernel-s-code-%: INHERITED := SPACING,SPLIT_STRING

# The patches are not mailed, so nobody signs them off or keeps MAINTAINERS. Each
# goes in on standard input, or checkpatch takes a file that git tracks for source.
lint-%.patch: source
	$(CHECKPATCH) --no-signoff --ignore FILE_PATH_CHANGES,$(INHERITED) - <patches/$*.patch

lint: $(addprefix lint-,$(PATCHES))
	$(CHECKPATCH) --file $$(find files -type f)
