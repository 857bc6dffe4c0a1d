#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# usage: make-repository.sh DIRECTORY [KEY]
#
# Index the packages in DIRECTORY, and write krx.repo for dnf. With KEY, one of
# GnuPG's secret keys, sign the packages and the index.
set -euo pipefail
shopt -s nullglob

directory=$(realpath -m "${1:?usage: make-repository.sh DIRECTORY [KEY]}")
key=${2-}

die() {
	echo "$0: $*" >&2
	exit 2
}

packages=("$directory"/{source,x86_64}/*.rpm)
((${#packages[@]})) || die "$directory holds no package: run 'make rpms'"
cd "$directory"

if [[ $key ]]; then
	gpg --list-secret-keys -- "$key" &>/dev/null ||
		die "GnuPG has no secret key '$key': set RPM_KEY to one of 'gpg --list-secret-keys'"
	rpmsign --addsign --define "__gpg $(command -v gpg)" --define "_gpg_name $key" \
		--define "_openpgp_sign_id $key" "${packages[@]}" >/dev/null
	gpg --export --armor -- "$key" >RPM-GPG-KEY-krx
else
	rm -f RPM-GPG-KEY-krx
fi

for part in source x86_64; do
	mkdir -p $part
	rm -f $part/repodata/repomd.xml.asc
	createrepo_c --quiet --no-database $part
	if [[ $key ]]; then
		gpg --detach-sign --armor --local-user "$key" $part/repodata/repomd.xml
	fi
done

section() {
	printf '[%s]\nname=%s\nbaseurl=file://%s\nenabled=%s\n' "$1" "$2" "$directory/$3" "$4"
	if [[ $key ]]; then
		printf 'gpgcheck=1\nrepo_gpgcheck=1\ngpgkey=file://%s\n' "$directory/RPM-GPG-KEY-krx"
	else
		echo gpgcheck=0
	fi
}

{
	section krx 'kR^X' x86_64 1
	echo
	section krx-source 'kR^X source' source 0
} >krx.repo
echo "The repository is ready: copy $directory/krx.repo to /etc/yum.repos.d"
