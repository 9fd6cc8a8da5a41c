#!/usr/bin/env bash
# Builds the release 0.1.0 from this repository's history into $MYSQL_CDC_TOOLS, for test/upgrade, and says so first.
# Without that history, as in an unpacked archive or a shallow clone, it prints a skip.
set -euo pipefail
cd "$(dirname "$0")/.."

version=0.1.0
commit=7216490547374777e0ad473fd7a2ea06a09eaaf3
tools=${MYSQL_CDC_TOOLS:-${TMPDIR:-/var/tmp}/mysql_cdc-tools}
pg_config=${PG_CONFIG:-pg_config}
major=$("$pg_config" --version | sed -E 's/^PostgreSQL ([0-9]+).*/\1/')
prefix=$tools/mysql_cdc-$version-pg$major

[[ -d $prefix ]] && exit
if ! git cat-file -e "$commit^{commit}" 2>/dev/null; then
  echo "SKIP: the update from mysql_cdc $version is tested against commit $commit, which this checkout lacks"
  exit
fi

echo "Building mysql_cdc $version into $prefix"
mkdir -p "$tools"
work=$(mktemp -d "$prefix.XXXXXX")
trap 'rm -rf "$work"' EXIT
git archive "$commit" | tar -x -C "$work"
# The options of a calling make, such as WERROR, are not meant for this build.
env -u MAKEFLAGS -u WERROR make --silent --directory="$work" --jobs="${JOBS:-$(nproc)}" OPT='-O0 -g0' PG_CONFIG="$pg_config"
mkdir -m 755 "$work/files"
cp "$work"/{mysql_cdc.so,mysql_cdc.control,"build/mysql_cdc--$version.sql"} "$work/files"
# The folder appears whole or not at all. Another checkout may have been quicker.
mv -T "$work/files" "$prefix" 2>/dev/null || [[ -d $prefix ]]
