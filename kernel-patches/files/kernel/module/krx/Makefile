# SPDX-License-Identifier: GPL-2.0-only

obj-y += answer.o build_key.o gate.o helper.o policy.o
