#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# usage: [APT_KEY=ID] apt-repository.sh DIRECTORY [FILE...]
#
# Add the files to the flat apt repository in DIRECTORY and index it anew. With
# APT_KEY, sign it with that GnuPG key and export the key as krx-archive.gpg.
set -euo pipefail

repository=${1:?usage: [APT_KEY=ID] apt-repository.sh DIRECTORY [FILE...]}
shift

if [[ ${APT_KEY-} ]] && ! gpg --list-secret-keys -- "$APT_KEY" >/dev/null; then
	echo "$0: GnuPG has no secret key '$APT_KEY'. See 'gpg --list-secret-keys', then run:" >&2
	echo "APT_KEY=ID $0 $repository $*" >&2
	exit 2
fi

mkdir -p "$repository"
((!$#)) || cp -- "$@" "$repository"
cd "$repository"
rm -f Release Release.gpg InRelease krx-archive.gpg

apt-ftparchive packages . >Packages
apt-ftparchive sources . >Sources 2>/dev/null
release=$(apt-ftparchive -oAPT::FTPArchive::Release::{Origin,Label}=kR^X release .)
echo "$release" >Release

if [[ ${APT_KEY-} ]]; then
	gpg --local-user "$APT_KEY" --clear-sign --output InRelease Release
	gpg --export -- "$APT_KEY" >krx-archive.gpg
	echo "deb [signed-by=$PWD/krx-archive.gpg] file:$PWD ./"
else
	echo "deb [trusted=yes] file:$PWD ./"
fi
