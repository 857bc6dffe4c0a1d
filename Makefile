# SPDX-License-Identifier: GPL-2.0-only
#
# A table of contents: each part has its own build. `make help` lists the targets.

BUILD ?= build
FLAVOUR ?= mini
PROFILE ?=
DIST ?= $(BUILD)/dist
# Debian's own, which sees the packages that apt installs.
PYTHON ?= /usr/bin/python3
INSTALL_DEPS ?= scripts/install-deps.sh

override BUILD := $(abspath $(BUILD))
export KRX_BUILD := $(BUILD)
MAKEFLAGS += --no-print-directory

KERNEL := $(MAKE) -C kernel-patches BUILD=$(BUILD)
# Under sudo, caches would be root's files in a user's checkout.
PYTEST := $(PYTHON) $(if $(SUDO_UID),-B -m pytest -p no:cacheprovider,-m pytest) $(PYTEST_FLAGS)
# The cases of a file share guests.
PARALLEL := --numprocesses=auto --maxprocesses=4 --dist=loadfile
RUN := PYTHONPATH=tests $(PYTHON) -m

STRESS_TEST := tests/full/test_cloud_stress.py
ROOT_TESTS := tests/debian tests/full tests/manual tests/packages tests/rpm tests/plugin/test_other_compilers.py

# Packages are for the distribution's compilers, even where others come first on the PATH.
debs rpms cloud-kernel test-cloud test-generic test-rpm: export PATH := /usr/bin:$(PATH)

# The parts build in parallel by themselves, and apt runs one at a time.
.NOTPARALLEL:
.PHONY: help demo test plugin modtool kernel slice update debs rpms bench lint clean test-long test-boot test-csmith \
	test-backends test-mutants test-debian test-rpm test-compilers bench-syscalls bench-plugin bench-modtool \
	bench-diversity bench-shuffle bench-native bench-suite bench-quick \
	as-root test-manual test-full test-cloud test-generic bench-audit test-kernels bench-kernels all-kernels cloud-kernel

help: ## list these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-15s %s\n", $$1, $$2 }' Makefile

demo: deps-plugin+modtool+kernel+guest modtool plugin ## build a kernel and show it stopping reads of code
	@$(KERNEL) FLAVOUR=mini PROFILE= kernel
	@$(RUN) demo

test: deps-plugin+modtool+kernel+guest+test modtool test-kernels ## run the quick tests of every part
	@$(MAKE) -C krx-modtool O=$(BUILD) test
	$(PYTEST) $(PARALLEL)

plugin: deps-plugin ## build the GCC plugin, build/plugin/krx.so
	@$(MAKE) -C plugin O=$(BUILD)/plugin

modtool: deps-modtool ## build the verifier, build/bin/krx-modtool
	@$(MAKE) -C krx-modtool O=$(BUILD)

kernel: deps-plugin+modtool+kernel plugin modtool ## build and verify build/kernel/mini, or with PROFILE=NAME, mini-NAME
	@$(KERNEL) FLAVOUR=$(FLAVOUR) PROFILE=$(PROFILE) kernel

slice: deps-plugin+modtool+kernel plugin modtool ## compile and verify the modules in DIRECTORIES, with no vmlinux
	@$(KERNEL) FLAVOUR=$(FLAVOUR) PROFILE=$(PROFILE) slice

update: deps-plugin+modtool+kernel+update plugin modtool ## move the patches to a newer 6.12, and name conflicts and unproven reads
	@$(KERNEL) FLAVOUR=$(FLAVOUR) PROFILE=$(PROFILE) update

debs: deps-modtool+debs$(if $(SUITE),,+plugin+kernel+debs_here) ## build the Debian packages and an apt repository in build/dist
	@FLAVOUR=$(FLAVOUR) PROFILE=$(PROFILE) scripts/build-debs.sh $(BUILD)/debs $(DIST)

rpms: deps-plugin+modtool+kernel+rpms ## build the RPM packages and a dnf repository in build/dist
	@$(MAKE) -C rpm BUILD=$(BUILD) FLAVOUR=$(FLAVOUR) PROFILE=$(PROFILE) DIST=$(abspath $(DIST))/rpm

test-long: deps-plugin+modtool+kernel+guest+test+tools+long modtool all-kernels test-backends ## run the long tests that need no root, the next four included
	@$(MAKE) -C krx-modtool O=$(BUILD) test-long
	$(PYTEST) -m long $(addprefix --ignore=,$(ROOT_TESTS))

test-boot: deps-plugin+modtool+kernel+guest+test+tools modtool all-kernels ## boot each level by BIOS and UEFI, and the default 200 times
	$(PYTEST) -m long tests/guest

test-backends: deps-plugin+modtool+kernel+guest+test+tools modtool test-kernels ## run the guest tests with pks and with mpx
	set -e; for backend in pks mpx; do \
		KRX_BACKEND=$$backend $(PYTEST) $(PARALLEL) tests/guest tests/gate; \
		KRX_BACKEND=$$backend $(PYTEST) $(PARALLEL) -m long -k 'not decoy and not level' \
			$(patsubst %,tests/guest/test_%.py,tools stack_switches symbolize); done

test-csmith: deps-plugin+modtool+test plugin modtool ## compare 1,000 random programs with and without the plugin
	$(PYTEST) -m long -k csmith tests/plugin

test-mutants: deps-plugin+modtool+kernel+test modtool test-kernels ## remove checks one by one; the verifier must notice
	$(PYTEST) -m long -k mutant tests/verifier

test-full: test-cloud test-generic ## as root: the next two

# The hour of load goes first, so that the other cases run beside it. xdist starts with the groups,
# so those cases may form only one.
test-cloud: as-root trial-debs-cloud ## as root: install the cloud flavour, compare it with Debian's, and put it under load
	$(PYTEST) --numprocesses=2 --dist=loadgroup -m long $(STRESS_TEST) tests/guest/test_btf.py \
		$(filter-out $(STRESS_TEST),$(wildcard tests/full/test_cloud_*.py)) \
		--kernel=$(BUILD)/kernel/cloud-trial-packaged

test-generic: as-root trial-debs-generic ## as root: install the generic flavour, and boot it from SATA, NVMe and USB
	$(PYTEST) $(PARALLEL) -m long tests/full/test_generic_*.py

test-debian: as-root deps-modtool+guest+test+debs+packages modtool ## as root: build the packages, and use them on Debian 12 and 13 guests
	@set -e; for suite in bookworm trixie; do \
		$(MAKE) debs SUITE=$$suite PROFILE=drivers REVISION=1 DIST=$(BUILD)/dist; \
		$(MAKE) debs SUITE=$$suite PROFILE=drivers REVISION=2 DIST=$(BUILD)/debs/next; done
	@ln -sfn ../debs/next/apt $(BUILD)/dist/apt-next
	$(PYTEST) --numprocesses=2 --dist=loadgroup -m long tests/packages tests/debian

test-rpm: as-root deps-plugin+guest+test+packages ## as root: install the RPMs into a root with dnf, and boot it
	@$(MAKE) rpms PROFILE=drivers KERNEL_CC=gcc-$$(gcc -dumpversion)
	$(PYTEST) -m long tests/rpm

test-compilers: as-root deps-modtool+test+packages modtool ## as root: run the plugin's tests with GCC 14, 15 and 16
	$(PYTEST) -m long tests/plugin/test_other_compilers.py

test-manual: as-root deps-guest+test+packages+full ## as root: run the manual's commands as a new user, on fresh systems
	$(PYTEST) -m long $(patsubst %,tests/manual/test_manual_%.py,build packages host bench targets)

bench: ## build every level, then run the benchmarks below
bench: deps-plugin+modtool+kernel+guest+test+bench+native+gadgets bench-kernels
	@$(MAKE) --keep-going $(addprefix bench-,suite syscalls diversity shuffle native plugin modtool)

bench-suite: deps-guest+bench ## run LMBench, PostMark, dbench and HTTP on the kernels that are built
	@$(RUN) bench.suite $(BENCH_FLAGS)

bench-quick: deps-guest+bench ## the part of bench-suite that has goals, in a few minutes
	@$(RUN) bench.suite --quick $(BENCH_FLAGS)

bench-syscalls: deps-guest ## measure checks, text and system calls on the kernels that are built
	@$(RUN) bench.syscalls

bench-diversity: deps-plugin+modtool+kernel+guest+gadgets test-kernels ## count the gadgets that stay put or can be located
	@$(KERNEL) FLAVOUR=mini PROFILE=reseeded SEED=$(BUILD)/other.seed kernel
	@$(RUN) bench.diversity

bench-shuffle: deps-guest ## time the shuffle at boot against decompression, and up to 100,000 functions
	@$(RUN) bench.shuffle

bench-native: deps-plugin+modtool+native plugin modtool ## time zstd, rbtree, sort and SQLite under each protection
	@$(RUN) bench.native

bench-plugin: deps-plugin+kernel plugin ## measure each rule's gain and the plugin's compile time
	@status=0; for name in compile_time rules; do \
		$(RUN) bench.plugin_$$name || status=$$((status | $$?)); done; exit $$status

bench-modtool: deps-kernel+guest+test modtool ## measure the verifier's speed, on good input and bad
	@$(MAKE) -C krx-modtool O=$(BUILD) PYTHON=$(PYTHON) bench
	@PYTHONPATH=tests $(PYTHON) tests/modtool/bench_limits.py

bench-audit: deps-plugin+modtool+kernel+test cloud-kernel ## time an audit of the cloud flavour's modules
	@$(RUN) bench.audit

lint: deps-plugin+modtool+kernel+lint ## run every linter and type checker
	@$(MAKE) -C plugin O=$(BUILD)/plugin lint
	@$(MAKE) -C krx-modtool O=$(BUILD) lint
	@$(KERNEL) lint
	@$(MAKE) -f scripts/lint.mk BUILD=$(BUILD) PYTHON=$(PYTHON)

clean: ## remove all that was built, but for the repositories in build/dist
	rm -rf --one-file-system $(addprefix $(BUILD)/,bench bin cargo debs fuzz kernel linux linux.orig plugin rpm tests venv)

# Said now, and not after hours of building. In a directory of its own, root's files stop no other build,
# as long as the one above it is the user's.
as-root:
	@[ "$$(id -u)" = 0 ] || { \
		echo "These tests make chroots. Run: sudo make $(MAKECMDGOALS) BUILD=build/root" >&2; exit 2; }
	@[ -d $(dir $(BUILD)) ] || install -d -o "$${SUDO_UID:-0}" -g "$${SUDO_GID:-0}" $(dir $(BUILD))

test-kernels: deps-kernel plugin modtool
	@set -e; for profile in '' off; do $(KERNEL) FLAVOUR=mini PROFILE=$$profile kernel; done

bench-kernels: test-kernels
	@set -e; for profile in level0 level1 level2 level3 level4 plain decoy; do \
		$(KERNEL) FLAVOUR=mini PROFILE=$$profile kernel; done

all-kernels: bench-kernels
	@set -e; for profile in bare crypto btf; do $(KERNEL) FLAVOUR=mini PROFILE=$$profile kernel; done

cloud-kernel: plugin modtool
	@$(KERNEL) FLAVOUR=cloud PROFILE=trial PACKAGED=1 KERNEL_CC=gcc-$$(gcc -dumpversion) kernel

trial-debs-%: deps-plugin+modtool+kernel+guest+test+tools+packages+full modtool
	@rm -rf $(BUILD)/tests/full/$*
	@$(MAKE) debs FLAVOUR=$* PROFILE=trial KEEP=1 DIST=$(BUILD)/tests/full/$*

# deps-A+B installs the package groups A and B at once, so that sudo asks only at the start.
deps-%:
	@$(INSTALL_DEPS) $(subst +, ,$*)
