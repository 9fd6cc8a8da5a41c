#!/usr/bin/env bash
# Installs the Debian 12 packages that are missing for the named jobs, and says so first.
# Usage: install-packages.sh [build] [demo] [test] [full] [lint] [fuzz] [bench] [cassert] [dist] [deb]
set -euo pipefail

# A PostgreSQL that is not Debian's brings its own server and headers.
postgres_packages() {
  local bindir major=15
  if bindir=$("${PG_CONFIG:-pg_config}" --bindir 2>/dev/null); then
    [[ $bindir =~ ^/usr/lib/postgresql/([0-9]+)/bin$ ]] || return 0
    major=${BASH_REMATCH[1]}
  fi
  echo "${*//@/$major}"
}

packages_for() {
  case $1 in
    build)
      echo g++ make libboost1.81-dev libboost-url1.81-dev libzstd-dev zlib1g-dev
      command -v "${MYSQL_CONFIG:-mysql_config}" >/dev/null || echo default-libmysqlclient-dev
      postgres_packages postgresql-server-dev-@
      ;;
    demo)
      packages_for build
      echo mariadb-server-core mariadb-client-core python3-psycopg python3-pymysql tzdata
      postgres_packages postgresql-@
      ;;
    test)
      packages_for demo
      echo libgtest-dev libgmock-dev librapidcheck-dev python3-pytest python3-pytest-xdist python3-cryptography
      echo libtap-parser-sourcehandler-pgtap-perl openssl sysbench percona-toolkit
      postgres_packages postgresql-@-pgtap
      ;;
    lint)
      packages_for build
      echo clang-format clang-tidy shellcheck python3 libgtest-dev libgmock-dev librapidcheck-dev
      ;;
    fuzz)
      packages_for build
      echo clang libclang-rt-dev
      ;;
    bench)
      echo pgloader
      ;;
    full)
      postgres_packages postgresql-@-postgis-3
      ;;
    cassert)
      echo bison flex bzip2
      ;;
    dist)
      echo git pgxnclient
      ;;
    deb)
      packages_for build
      echo dpkg-dev
      ;;
    *)
      echo "usage: $0 [build] [demo] [test] [full] [lint] [fuzz] [bench] [cassert] [dist] [deb]" >&2
      exit 2
      ;;
  esac
}

wanted=$(for job in "$@"; do packages_for "$job"; done | xargs -n 1 | sort -u | xargs)

if ! grep -qx 'VERSION_CODENAME=bookworm' /etc/os-release; then
  echo "This is not Debian 12, so nothing is installed. Have the equivalents of: $wanted"
  exit 0
fi

missing=()
for package in $wanted; do
  [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
done
((${#missing[@]})) || exit 0

echo "Installing with apt-get: ${missing[*]}"
as_root=()
if ((EUID != 0)); then
  command -v sudo >/dev/null || { echo "That needs root, and there is no sudo. Install them as root." >&2; exit 1; }
  as_root=(sudo)
fi
"${as_root[@]}" apt-get update -qq
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "${missing[@]}"
