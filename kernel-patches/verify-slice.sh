#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# usage: verify-slice.sh TREE MODTOOL DIRECTORY...
#
# Verify the modules that have been compiled below these directories of TREE.
# They are not yet linked with the kernel, so their imports are not judged.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
modtool=$2
cd "$1"
shift 2

listing=$(for directory; do cat "$directory/modules.order"; done)
if [[ ! $listing ]]; then
	echo "$0: this configuration has no module below $*" >&2
	exit 1
fi
mapfile -t objects <<<"$listing"
listing=$("$here/within-limit.sh" "${objects[@]}")
mapfile -t objects <<<"$listing"
if ! report=$("$modtool" check "${objects[@]}"); then
	grep -Ev ': (passed|diversity|returns) \(' <<<"$report" >&2
	echo "$0: give these reads a check, or take the modules out of the build" >&2
	exit 1
fi
echo "  VERIFY  ${#objects[@]} modules"
