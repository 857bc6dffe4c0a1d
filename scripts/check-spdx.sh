#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Every tracked file names its licence near its top, unless its format has no room for it.
set -euo pipefail
cd "$(dirname "$0")/.."

status=0
files=$(git ls-files -- ':!COPYING' ':!*.lock' ':!*.json' ':!*.patch' \
	':!debian/changelog' ':!debian/source/format')
while read -r file; do
	if ! grep -q 'SPDX-License-Identifier: GPL-2\.0-only' <(head -n 3 "$file"); then
		echo "$file: add 'SPDX-License-Identifier: GPL-2.0-only' to its first lines" >&2
		status=1
	fi
done <<<"$files"
exit $status
