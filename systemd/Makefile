# SPDX-License-Identifier: GPL-2.0-only
#
# make install [DESTDIR=DIR]   installs the units, and enables nothing

SYSTEMD := $(DESTDIR)/usr/lib/systemd
SERVICES := $(wildcard *.service)
INSTALL_DATA := install -D -m 644

.PHONY: all install

all:

install:
	$(INSTALL_DATA) -t $(SYSTEMD)/system $(SERVICES) *.path *.timer
	set -e; for service in $(SERVICES); do \
		$(INSTALL_DATA) sandbox.conf $(SYSTEMD)/system/$$service.d/10-sandbox.conf; done
	$(INSTALL_DATA) -t $(SYSTEMD)/system-preset 80-krx.preset
	$(INSTALL_DATA) -t $(SYSTEMD)/catalog krx.catalog
