#!/usr/bin/env bash
# Unpacks packages of another Debian release into a folder: binary ones with all that they need, or the upstream source
# of one. Nothing is installed, and the system's own package lists are left alone. It uses the mirror that apt is set up
# with. Usage: fetch-debian.sh deb|deb-src RELEASE FOLDER PACKAGE...
set -euo pipefail

kind=$1 release=$2 root=$3
shift 3

# shellcheck disable=SC2016  # apt expands these
mirror=$(apt-get indextargets --no-release-info --format '$(RELEASE) $(REPO_URI)' | awk '$1 == "bookworm" { print $2; exit }')
[[ $mirror ]] || { echo "apt has no mirror of Debian 12 to ask for $release" >&2; exit 1; }

state=$(mktemp -d)
trap 'rm -rf "$state"' EXIT
mkdir -p "$state"/{lists,archives}/partial "$root"
touch "$state/status"
echo "$kind [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $release main" >"$state/sources.list"
apt=(apt-get -qq -o APT::Sandbox::User="$(id -un)" -o Acquire::Languages=none -o Dir::Cache="$state"
  -o Dir::State="$state" -o Dir::State::status="$state/status"
  -o Dir::Etc::SourceList="$state/sources.list" -o Dir::Etc::SourceParts=-)

"${apt[@]}" update
if [[ $kind == deb-src ]]; then
  (cd "$state" && "${apt[@]}" source --download-only "$@")
  tar -x -f "$state"/*.orig.tar.* --strip-components=1 -C "$root"
  exit
fi
"${apt[@]}" install --yes --download-only --no-install-recommends "$@"
for package in "$state"/archives/*.deb; do
  dpkg-deb --extract "$package" "$root"
done
