#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# usage: stage-source.sh DIRECTORY
#
# Make DIRECTORY the contents of a source package: the tracked files as they
# now stand, and the crates, so that it builds with no network.
set -euo pipefail

stage=$(realpath -m "${1:?usage: stage-source.sh DIRECTORY}")
cd "$(dirname "$0")/.."

if [[ -e $stage && $(ls -A "$stage") ]]; then
	echo "$0: $stage is not empty: remove it, or name another directory" >&2
	exit 2
fi
mkdir -p "$stage/.cargo"
git ls-files -z -- ':!.ci' ':!.gitignore' | tar -c --null -T - | tar -x -C "$stage"

cargo vendor --quiet --locked --versioned-dirs --manifest-path krx-modtool/Cargo.toml \
	"$stage/vendor" >/dev/null
cat >"$stage/.cargo/config.toml" <<-'END'
	[source.crates-io]
	replace-with = "vendored"

	[source.vendored]
	directory = "vendor"
END

cd "$stage/krx-modtool"
linked=$(cargo tree --offline --locked --package krx-modtool --edges normal,no-proc-macro \
	--prefix none --format '{p} {l}' | grep -v '^krx-' | sed 's/ (\*)$//' | sort -u)

# The program is linked statically, so its packages carry each crate's notices.
# GPL-2.0 rules out the Apache licence, so a crate that offers it is used under its other one.
while read -r name version licence; do
	printf '==== %s %s: %s\n\n' "$name" "${version#v}" "$licence"
	find "../vendor/$name-${version#v}" -maxdepth 1 -type f ! -iname '*apache*' \
		\( -iname 'licen[cs]e*' -o -iname 'copying*' \) -print0 | sort -z | xargs -0r cat
	echo
done <<<"$linked" >../vendor/crate-licences.txt

# Cargo wants a manifest for every crate in the lock file, but no more of those
# that only another platform builds.
built=$(cargo tree --offline --locked --workspace --edges all --prefix none --format '{p}' |
	awk '{ print $1 "-" substr($2, 2) }')
cd ../vendor
for crate in */; do
	grep -qxF "${crate%/}" <<<"$built" && continue
	find "$crate" -mindepth 1 ! -name Cargo.toml ! -name .cargo-checksum.json \
		\( -type f -o -empty \) -delete
	mkdir -p "$crate/src" && touch "$crate/src/lib.rs"
done

# dh_clean and dpkg-source drop such files as Cargo.toml.orig, so list none. Cargo
# has checked each crate's archive against the lock file.
sed -i 's/"files":{[^}]*}/"files":{}/' ./*/.cargo-checksum.json
