# SPDX-License-Identifier: GPL-2.0-only

HOST_EXTRACFLAGS += -I$(srctree)/tools/include -iquote $(srctree)/arch/x86/include/asm
HOST_EXTRACFLAGS += -I$(srctree)/tools/arch/x86/include $(KRX_HOSTCFLAGS)

hostprogs-always-y += mkplan
mkplan-objs := main.o vmlinux.o units.o references.o tables.o returns.o
