# SPDX-License-Identifier: GPL-2.0-only
#
# make install [DESTDIR=DIR]          the units, the dracut module and the rollout's scripts
# make install-debian [DESTDIR=DIR]   the hooks for initramfs-tools and for Debian's GRUB
#
# Neither enables anything.

UNIT_DIRECTORY ?= /usr/lib/systemd/system

SYSTEMD := $(DESTDIR)/usr/lib/systemd
UNITS := $(DESTDIR)$(UNIT_DIRECTORY)
SERVICES := $(wildcard *.service)
INSTALL_DATA := install -D -m 644

.PHONY: all install install-debian

all:

install:
	$(INSTALL_DATA) -t $(UNITS) $(SERVICES) *.path *.timer
	set -e; for service in $(SERVICES); do \
		$(INSTALL_DATA) sandbox.conf $(UNITS)/$$service.d/10-sandbox.conf; done
	$(INSTALL_DATA) -t $(SYSTEMD)/system-preset 80-krx.preset
	$(INSTALL_DATA) -t $(SYSTEMD)/catalog krx.catalog
	$(INSTALL_DATA) -t $(DESTDIR)/usr/lib/dracut/modules.d/00krx dracut/*
	chmod 755 $(DESTDIR)/usr/lib/dracut/modules.d/00krx/*.sh
	install -D -t $(DESTDIR)/usr/libexec/krx rollout/*

install-debian:
	install -D initramfs-tools/hook $(DESTDIR)/usr/share/initramfs-tools/hooks/krx
	install -D initramfs-tools/init-top \
		$(DESTDIR)/usr/share/initramfs-tools/scripts/init-top/00_krx
	install -D -t $(DESTDIR)/etc/grub.d grub/11_krx
