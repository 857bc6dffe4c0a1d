# SPDX-License-Identifier: GPL-2.0-only
#
# make [FLAVOUR=mini] [RPM_KEY=ID]   builds every package into the dnf repository DIST
# make srpms                         builds only the source packages, into DIST/source
# make repository [RPM_KEY=ID]       signs and indexes what is in DIST
# make install DESTDIR=DIR           installs the hooks that only RPM systems need
#
# See docs/rpm.md.

BUILD ?= ../build
FLAVOUR ?= mini
PROFILE ?=
REVISION ?= $(lastword $(file < ../kernel-patches/revision))
KERNEL_TARBALL ?= /usr/src/linux-source-6.12.tar.xz
KERNEL_CC ?= gcc
# The configuration that cloud and generic start from; by default, Debian's.
BASE_CONFIG ?=
DIST ?= $(BUILD)/dist/rpm
RPM_KEY ?=
RPMBUILD_FLAGS ?=

override DIST := $(abspath $(DIST))
TOP := $(abspath $(BUILD))/rpm
VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' ../krx-modtool/Cargo.toml)
SOURCE := krx-$(VERSION)
VENDORED := .cargo vendor
VARIANT := $(addprefix -,$(filter-out generic,$(FLAVOUR)))
KERNEL := kernel-krx$(VARIANT)
PACKAGES := krx-gcc-plugin krx-modtool krx-symbolize $(KERNEL)

# Every kmod package depends on its kernel's release, and rpm allows only one dash there.
LOCAL_VERSION := +krx$(REVISION)$(if $(VARIANT),$(VARIANT).,-)amd64

EPOCH = $(or $(SOURCE_DATE_EPOCH),$(shell git log -1 --format=%ct))
TAR = tar --create --gzip --directory=$(TOP)/stage --sort=name --mtime=@$(EPOCH) \
	--owner=0 --group=0 --numeric-owner --mode=go=rX

# Only Fedora's rpm knows the names in BuildRequires, and has a database that any user can open.
ON_DEBIAN := $(if $(wildcard /etc/debian_version),--nodeps --dbpath=$(TOP)/database)
# Our variables must not reach the parts' makes.
RPMBUILD = env -u MAKEFLAGS -u MAKELEVEL SOURCE_DATE_EPOCH=$(EPOCH) \
	rpmbuild --load $(CURDIR)/macros $(ON_DEBIAN) $(RPMBUILD_FLAGS)

.NOTPARALLEL:
.PHONY: all srpms sources repository install $(PACKAGES) $(PACKAGES:=.src)

all: $(PACKAGES) repository

srpms: $(PACKAGES:=.src)

# Always from the source package, so that it cannot lack anything.
$(PACKAGES): %: %.src
	$(RPMBUILD) --define '_topdir $(TOP)/$*' $(OPTIONS) --rebuild $(TOP)/$*/SRPMS/*.src.rpm
	install -D -m 644 -t $(DIST)/x86_64 $(TOP)/$*/RPMS/*/*.rpm

# The verifier is not installed here, so the kernel's modules meet the one just packaged.
$(KERNEL): private OPTIONS := --define 'kernel_cc $(KERNEL_CC)' --define 'modtool $(TOP)/verifier'
$(KERNEL): $(TOP)/verifier

$(TOP)/verifier: krx-modtool
	rpm2cpio $(TOP)/$</RPMS/x86_64/$<-$(VERSION)-*.rpm | \
		cpio --extract --quiet --to-stdout ./usr/sbin/krx-modtool >$@
	chmod +x $@

$(PACKAGES:=.src): %.src: sources
	sed -e 's/@VERSION@/$(VERSION)/; s/@REVISION@/$(REVISION)/' \
		-e 's/@DATE@/$(shell LC_ALL=C date -u -d @$(EPOCH) '+%a %b %d %Y')/' $(FILL_IN) \
		$(subst $(KERNEL),kernel-krx,$*).spec.in >$(TOP)/SPECS/$*.spec
	rm -rf $(TOP)/$*
	$(RPMBUILD) --define '_topdir $(TOP)/$*' --define '_sourcedir $(TOP)/SOURCES' \
		-bs $(TOP)/SPECS/$*.spec
	install -D -m 644 -t $(DIST)/source $(TOP)/$*/SRPMS/*.src.rpm

krx-modtool.src: private FILL_IN := -e '/@BUNDLED@/{r $(TOP)/bundled' -e 'd}'
$(KERNEL).src: private FILL_IN = -e 's/@HAS_BASE@/$(if $(filter mini,$(FLAVOUR)),0,1)/' \
	-e 's/@KERNEL@/$(KERNEL)/; s/@FLAVOUR@/$(FLAVOUR)/' \
	-e 's/@PROFILE@/$(PROFILE)/; s/@LOCAL_VERSION@/$(LOCAL_VERSION)/' \
	-e "s/@LINUX_VERSION@/$$(cut -d+ -f1 $(TOP)/release)/; s/@TARBALL@/$(notdir $(KERNEL_TARBALL))/"

sources:
	rm -rf $(TOP)/stage
	mkdir -p $(TOP)/stage $(TOP)/SOURCES $(TOP)/SPECS
	$(MAKE) -s --no-print-directory -C ../kernel-patches FLAVOUR=$(FLAVOUR) PROFILE=$(PROFILE) \
		PACKAGED=1 KERNEL_TARBALL=$(abspath $(KERNEL_TARBALL)) release >$(TOP)/release
	$(MAKE) -s --no-print-directory -C ../kernel-patches FLAVOUR=$(FLAVOUR) \
		$(if $(BASE_CONFIG),BASE_CONFIG=$(abspath $(BASE_CONFIG))) base-config >$(TOP)/SOURCES/base.config
	install -m 644 $(KERNEL_TARBALL) $(TOP)/SOURCES
	../scripts/stage-source.sh $(TOP)/stage/$(SOURCE)
	$(TAR) -f $(TOP)/SOURCES/$(SOURCE).tar.gz $(addprefix --exclude=$(SOURCE)/,$(VENDORED)) $(SOURCE)
	$(TAR) -f $(TOP)/SOURCES/$(SOURCE)-vendor.tar.gz $(addprefix $(SOURCE)/,$(VENDORED))
	sed -n 's/^==== \([^ ]*\) \([0-9.]*\).*/Provides:       bundled(crate(\1)) = \2/p' \
		$(TOP)/stage/$(SOURCE)/vendor/crate-licences.txt >$(TOP)/bundled

repository:
	./make-repository.sh $(DIST) $(RPM_KEY)

install:
	install -D -t $(DESTDIR)/usr/libexec/krx hooks/add-kernel hooks/report-drivers hooks/set-boot-entry
	install -D -t $(DESTDIR)/usr/lib/kernel/install.d hooks/*.install
	install -D -m 644 -t $(DESTDIR)/usr/share/selinux/packages krx.cil
