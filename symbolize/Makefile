# SPDX-License-Identifier: GPL-2.0-only
#
# make install [DESTDIR=DIR]   installs krx-symbolize and its manual

HOME_DIRECTORY := $(DESTDIR)/usr/share/krx-symbolize

.PHONY: all install

all:

install:
	install -D -t $(HOME_DIRECTORY) krx-symbolize
	install -D -m 644 -t $(HOME_DIRECTORY)/krx_symbolize krx_symbolize/*.py
	install -D -m 644 -t $(DESTDIR)/usr/share/man/man1 krx-symbolize.1
	install -d $(DESTDIR)/usr/bin
	ln -sf ../share/krx-symbolize/krx-symbolize $(DESTDIR)/usr/bin
