#!/usr/bin/env bash
# Installs programs that Debian lacks from conda-forge, each into $MYSQL_CDC_TOOLS/<name>, and says so first.
# Without micromamba it prints a skip. Usage: install-tools.sh NAME...
set -euo pipefail

tools=${MYSQL_CDC_TOOLS:-${TMPDIR:-/var/tmp}/mysql_cdc-tools}

declare -A packages=(
  [mysql57]=mysql=5.7.20
  [mysql80]=mysql-server=8.0.33
  [mysql84]=mysql-server=8.4.2
  [mysql96]=mysql-server=9.6.0
  [libmysqlclient]=mysql-devel=8.4.2
  [pg16]=postgresql=16
  [pg17]=postgresql=17
  [pg18]=postgresql=18
  [promtool]=prometheus=2
  [ruff]=ruff=0.16
)

for name in "$@"; do
  # MariaDB and PostgreSQL 15 are Debian's.
  [[ $name == mariadb || $name == pg15 ]] && continue
  [[ -v packages[$name] ]] || { echo "unknown tool $name; there are: ${!packages[*]}" >&2; exit 2; }
  # micromamba writes a package's record last, so a broken-off installation is done again.
  compgen -G "$tools/$name/conda-meta/${packages[$name]%%=*}-[0-9]*.json" >/dev/null && continue
  if ! command -v micromamba >/dev/null; then
    echo "SKIP: $name comes from conda-forge, and micromamba is not on the PATH"
    continue
  fi
  echo "Installing ${packages[$name]} from conda-forge into $tools/$name"
  micromamba create --quiet --yes --prefix "$tools/$name" --override-channels --channel conda-forge "${packages[$name]}"
done
