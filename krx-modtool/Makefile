# SPDX-License-Identifier: GPL-2.0-only
#
# make [O=DIR]   builds DIR/bin/krx-modtool

O ?= ../build
CARGO ?= cargo
export CARGO_TARGET_DIR := $(abspath $(O))/cargo

.PHONY: all test lint

all:
	$(CARGO) build --release --locked -p krx-modtool
	install -D -C $(CARGO_TARGET_DIR)/release/krx-modtool $(O)/bin/krx-modtool

test:
	$(CARGO) test --release --locked --workspace

lint:
	$(CARGO) fmt --all --check
	$(CARGO) clippy --locked --workspace --all-targets -- -D warnings
