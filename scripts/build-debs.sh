#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# usage: build-debs.sh WORK DIST
#
# Build the source and binary packages below WORK, and add them to the apt
# repository DIST/apt/SUITE. The Makefile sets FLAVOUR, PROFILE, REVISION, SUITE,
# KEEP and APT_KEY; docs/packaging.md describes them.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
work=$(realpath -m "$1")
dist=$(realpath -m "$2")
profiles=${FLAVOUR:+pkg.krx.$FLAVOUR}${PROFILE:+,pkg.krx.config-$PROFILE}
# shellcheck source=/dev/null
suite=${SUITE:-$(. /etc/os-release && echo "$VERSION_CODENAME")}
output=$work/$suite

# Runs a command in the staged source, here or in the suite's chroot.
in_source() {
	local network=$1
	shift
	if [[ ${SUITE-} ]]; then
		"$here/in-chroot.sh" "$work/$suite.root" "$suite" "$output" "$network" \
			env -C /build/krx "$@"
	else
		env -C "$output/krx" -u MAKEFLAGS -u MAKELEVEL "$@"
	fi
}

kept=()
if [[ ${KEEP-} && ${SUITE-} ]]; then
	kept=(KERNEL_OUTPUT=/build/kept)
elif [[ ${KEEP-} ]]; then
	kept=("KERNEL_OUTPUT=$KRX_BUILD")
fi

mkdir -p "$output"
find "$output" -mindepth 1 -maxdepth 1 ! -name kept -exec rm -rf {} +
"$here/stage-source.sh" "$output/krx"
in_source online debian/set-version "$suite" "${REVISION-}"
if [[ ${SUITE-} ]]; then
	in_source online apt-get -qq build-dep --build-profiles "${profiles#,}" ./
fi
in_source offline "${kept[@]}" dpkg-buildpackage --no-sign --build-profiles="${profiles#,}" --post-clean

"$here/apt-repository.sh" "$dist/apt/$suite" "$output"/*.{deb,dsc,tar.xz,buildinfo,changes}
