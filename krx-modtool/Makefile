# SPDX-License-Identifier: GPL-2.0-only
#
# make [O=DIR]                  builds DIR/bin/krx-modtool
# make install [DESTDIR=DIR]    installs what was built, with its manual and schemas
# make tools                    builds DIR/bin/krx-mutate, for the tests in tests/verifier
# make bench [FILES=...]        times the verifier against a bare decode, and on all cores
# make fuzz [SECONDS=60]        gives each fuzzer, or those in TARGETS, that much CPU time; needs cargo-fuzz

O ?= ../build
CARGO ?= cargo
# Fedora calls it site-functions.
ZSH_DIRECTORY ?= vendor-completions
export CARGO_TARGET_DIR := $(abspath $(O))/cargo

.PHONY: all install test test-long tools bench fuzz lint

# Static, because the kernel runs it from an initramfs too. The flag goes to the last link alone,
# so the tests share every other crate with this build.
all:
	$(CARGO) rustc --release --locked -p krx-modtool -- -C target-feature=+crt-static -C strip=debuginfo
	install -D -C $(CARGO_TARGET_DIR)/release/krx-modtool $(O)/bin/krx-modtool

# The kernel knows the program's path, so there is no PREFIX.
SHARE := $(DESTDIR)/usr/share
INSTALL_DATA := install -D -m 644

install: $(O)/bin/krx-modtool
	install -D $< $(DESTDIR)/usr/sbin/krx-modtool
	set -e; made=$$(mktemp -d); trap 'rm -r "$$made"' EXIT; $< generate "$$made"; \
	$(INSTALL_DATA) -t $(SHARE)/man/man8 "$$made"/*.8; \
	$(INSTALL_DATA) "$$made"/krx-modtool.bash $(SHARE)/bash-completion/completions/krx-modtool; \
	$(INSTALL_DATA) -t $(SHARE)/fish/vendor_completions.d "$$made"/krx-modtool.fish; \
	$(INSTALL_DATA) -t $(SHARE)/zsh/$(ZSH_DIRECTORY) "$$made"/_krx-modtool
	$(INSTALL_DATA) -t $(SHARE)/man/man5 share/krx-policy.5
	$(INSTALL_DATA) -t $(SHARE)/krx share/policy.toml share/krx.rules.yml
	$(INSTALL_DATA) -t $(SHARE)/krx/schemas share/schemas/*.json
	install -d $(DESTDIR)/etc/krx/policy.d

$(O)/bin/krx-modtool:
	$(MAKE) all

test:
	$(CARGO) test --release --locked --workspace

test-long:
	$(CARGO) test --release --locked --workspace -- --ignored

tools:
	$(CARGO) build --release --locked -p krx-mutate
	install -D -C $(CARGO_TARGET_DIR)/release/krx-mutate $(O)/bin/krx-mutate

KERNEL_TREE := $(abspath $(O))/kernel/mini
FILES ?= $(patsubst %.o,$(KERNEL_TREE)/%.ko,$(file < $(KERNEL_TREE)/modules.order))

PYTHON ?= /usr/bin/python3
RUN := KRX_BUILD=$(abspath $(O)) PYTHONPATH=../tests $(PYTHON)

bench: all
	$(CARGO) bench --locked -p krx-verifier --bench speed -- $(abspath $(FILES))
	$(RUN) ../tests/modtool/bench_cores.py $(FILES)

SECONDS ?= 60

fuzz: all
	$(RUN) ../tests/modtool/fuzz_parsers.py $(SECONDS) $(TARGETS)

lint:
	$(CARGO) fmt --all --check
	$(CARGO) clippy --locked --workspace --all-targets -- -D warnings
