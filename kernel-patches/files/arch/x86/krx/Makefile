# SPDX-License-Identifier: GPL-2.0-only

# The accessor's callers patch ftrace's own call sites.
CFLAGS_REMOVE_code.o = $(CC_FLAGS_FTRACE)
CFLAGS_REMOVE_returns.o = $(CC_FLAGS_FTRACE)
CFLAGS_REMOVE_stub.o = $(CC_FLAGS_FTRACE)
CFLAGS_REMOVE_table.o = $(CC_FLAGS_FTRACE)

obj-y += accessor.o alias.o backend.o checks.o code.o layout.o limit.o mmu.o
obj-y += reviewed.o sync_core.o sysfs.o table.o violation.o wx.o
obj-$(CONFIG_KRX_MPX) += mpx.o
obj-$(CONFIG_KRX_PKS) += pks.o
obj-$(CONFIG_KRX_SHUFFLE) += shuffle.o shuffle_report.o stub.o
obj-$(CONFIG_KRX_RETURNS) += returns.o
obj-$(CONFIG_VMCORE_INFO) += vmcoreinfo.o
