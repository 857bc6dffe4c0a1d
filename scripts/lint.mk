# SPDX-License-Identifier: GPL-2.0-only
#
# The linters for scripts and tests. The top-level `make lint` calls this after
# each part's own, by which time the kernel source and its checkpatch are unpacked.

VENV := $(BUILD)/venv
CHECKPATCH := $(BUILD)/linux/scripts/checkpatch.pl

tracked = $(shell git ls-files -- $(1))
SHELL_SCRIPTS := $(shell git grep -lE '^.!.*/(env |busybox )?(ba)?sh\b' -- ':!*.py' ':!*.md' ':!*.rs' ':!*.patch')
# Test code needs no annotations.
TYPED_PYTHON := $(call tracked,'*.py' ':!*/test_*.py' ':!*/conftest.py' ':!tests/gate')
NATIVE := tests/bench/native_programs
PROGRAMS := $(call tracked,':(glob)tests/bench/*.c' $(NATIVE)/runner.c 'tests/full/*.c' 'tests/harness/*.c' 'tests/programs/*.c' tests/probe/probe.c tests/probe/mpx.c tests/gate/call.c)
DRIVER := $(filter-out $(PROGRAMS),$(call tracked,'tests/probe/*.[ch]' 'tests/lkdtm/*.c' 'tests/crypto_probe/*.[ch]' 'tests/faulty/*.[ch]' 'tests/chain/*.[ch]' 'tests/gate/*.[ch]' 'tests/manual/*.c'))

.PHONY: all c shell python spdx
all: c shell python spdx

c:
	clang-format --dry-run --Werror $(PROGRAMS) $(DRIVER) $(NATIVE)/*
	clang-tidy --quiet $(PROGRAMS) --
	clang-tidy --quiet $(NATIVE)/*_workload.c -- -include $(NATIVE)/kernel_prelude.h \
		-isystem $(BUILD)/linux/tools/include -idirafter $(BUILD)/linux/include
	$(CHECKPATCH) --no-tree --terse --quiet --file $(DRIVER)

shell:
	shellcheck $(SHELL_SCRIPTS)

python: $(VENV)/installed
	$(VENV)/bin/ruff check
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/mypy $(TYPED_PYTHON)

spdx:
	scripts/check-spdx.sh

$(VENV)/installed: scripts/lint-requirements.txt
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --requirement $<
	touch $@
