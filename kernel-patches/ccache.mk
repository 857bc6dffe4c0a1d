# SPDX-License-Identifier: GPL-2.0-only
#
# ccache goes on the PATH, not into CC: the compiler's name is part of every
# recorded command, and external modules are built without it.
export PATH := $(addsuffix :,$(firstword $(wildcard /usr/lib/ccache /usr/lib64/ccache)))$(PATH)
export CCACHE_BASEDIR := $(BUILD)

# Only in the preprocessor's output does ccache notice .incbin. Its depend mode
# skips that, and would give this build the signing certificate of an earlier one.
export CCACHE_NODEPEND := 1
# Nor may anything be found that was stored in depend mode.
export CCACHE_NAMESPACE := krx
# Package builds set a locale of their own, which changes no object.
export CCACHE_SLOPPINESS := locale
# This goes for the plugin too, which each tree builds anew.
export CCACHE_COMPILERCHECK ?= content
