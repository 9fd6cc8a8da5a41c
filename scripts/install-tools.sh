#!/usr/bin/env bash
# Installs programs for the tests, each into $MYSQL_CDC_TOOLS/<name>, and says so first.
# Those that Debian lacks come from conda-forge; without micromamba it prints a skip. Usage: install-tools.sh NAME...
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
  [ruff]=ruff=0.16
)

# The package is only unpacked, since installing it would start a Prometheus server.
install_promtool() {
  local prefix=$tools/promtool
  command -v promtool >/dev/null || [[ -x $prefix/bin/promtool ]] && return
  echo "Unpacking promtool from Debian's prometheus package into $prefix"
  mkdir -p "$prefix/bin"
  if ! (cd "$prefix" && apt-get download -qq -o APT::Sandbox::User="$(id -un)" prometheus); then
    echo "SKIP: promtool is not on the PATH, and apt-get could not fetch it"
    return
  fi
  dpkg-deb --fsys-tarfile "$prefix"/prometheus_*.deb | tar -x -C "$prefix" ./usr/bin/promtool
  mv "$prefix/usr/bin/promtool" "$prefix/bin/"
  rm -r "${prefix:?}/usr" "$prefix"/prometheus_*.deb
}

# Debian 13's build needs its own C library, so a small script starts it through that library's loader.
install_mariadb118() {
  local prefix=$tools/mariadb118 loader
  local usr=$prefix/root/usr
  [[ -x $prefix/bin/mysqld ]] && return
  echo "Unpacking MariaDB 11.8 from Debian 13 into $prefix"
  "$(dirname "$0")/fetch-debian.sh" deb trixie "$prefix/root" mariadb-server-core mariadb-client-core
  loader=$(echo "$usr"/lib/*-linux-gnu/ld-linux*)
  mkdir -p "$prefix/bin"
  for program in sbin/mariadbd bin/{my_print_defaults,resolveip}; do
    mv "$usr/$program" "$usr/$program.real"
    printf '#!/bin/sh\nexec %q --library-path %q %q "$@"\n' "$loader" "${loader%/*}" "$usr/$program.real" >"$usr/$program"
    chmod +x "$usr/$program"
  done
  printf '#!/bin/sh\nexec %q "$@" --basedir=%q\n' "$usr/bin/mariadb-install-db" "$usr" >"$prefix/bin/mariadb-install-db"
  printf '#!/bin/sh\nexec %q "$@" --basedir=%q\n' "$usr/sbin/mariadbd" "$usr" >"$prefix/bin/mysqld"
  chmod +x "$prefix"/bin/{mariadb-install-db,mysqld}
}

# No package has PostgreSQL with its assertions on, so it is built, from the source that Debian 14 has.
install_cassert() {
  local prefix=$tools/pg18cassert
  local source=$prefix/source
  [[ -x $prefix/bin/postgres && ! -d $source ]] && return
  echo "Building PostgreSQL 18 with --enable-cassert into $prefix"
  "$(dirname "$0")/install-packages.sh" cassert
  "$(dirname "$0")/fetch-debian.sh" deb-src forky "$source" postgresql-18
  (
    cd "$source"
    unset MAKEFLAGS MAKELEVEL
    ./configure --quiet --prefix="$prefix" --enable-cassert --without-icu --without-readline CFLAGS=-O0
    for folder in . contrib/{amcheck,citext,postgres_fdw}; do
      make --silent --jobs="${JOBS:-$(nproc)}" --directory="$folder" install
    done
  )
  rm -r "$source"
}

for name in "$@"; do
  [[ $name == pg18cassert ]] && { install_cassert; continue; }
  [[ $name == mariadb118 ]] && { install_mariadb118; continue; }
  [[ $name == promtool ]] && { install_promtool; continue; }
  # MariaDB and PostgreSQL 15 are Debian's.
  [[ $name == mariadb || $name == pg15 ]] && continue
  [[ -v packages[$name] ]] || { echo "unknown tool $name; there are: mariadb118 pg18cassert promtool ${!packages[*]}" >&2; exit 2; }
  # micromamba writes a package's record last, so a broken-off installation is done again.
  compgen -G "$tools/$name/conda-meta/${packages[$name]%%=*}-[0-9]*.json" >/dev/null && continue
  if ! command -v micromamba >/dev/null; then
    echo "SKIP: $name comes from conda-forge, and micromamba is not on the PATH"
    continue
  fi
  echo "Installing ${packages[$name]} from conda-forge into $tools/$name"
  micromamba create --quiet --yes --prefix "$tools/$name" --override-channels --channel conda-forge "${packages[$name]}"
done
