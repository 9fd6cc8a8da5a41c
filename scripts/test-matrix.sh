#!/usr/bin/env bash
# Runs the named parts of the version matrix; `make test-matrix` calls it. The last line is `N passed, N failed`.
#
#   servers            this build, with all five kinds of MySQL server
#   pg16, pg17, pg18   a build for that PostgreSQL
#   libmysqlclient     a build with Oracle's client library
#   pg18+libmysqlclient  both in one build
#
# PYTEST_ARGS narrows the tests of every part.
set -euo pipefail
cd "$(dirname "$0")/.."

tools=${MYSQL_CDC_TOOLS:?run this through make test-matrix}
python=${TEST_PYTHON:?}
reports=$PWD/build/reports/matrix
rm -rf "$reports"

run_tests() {
  local part=$1 servers=$2 narrowed
  mapfile -t narrowed < <(xargs -r printf '%s\n' <<<"${PYTEST_ARGS:-}")
  "$python" -m pytest -c test/pytest.ini --rootdir=test -q -n "$JOBS" -m 'not slow' --servers="$servers" \
    --junitxml="$reports/$part.xml" "${narrowed[@]}"
}

# Builds in a copy of the sources, since objects lie beside them.
build_and_test() (
  part=$1
  copy=$PWD/build/matrix/$part
  mkdir -p "$copy/compat"
  rm -rf "$copy"/{sql,test}
  tar -c --exclude='*.[od]' --exclude='*.so' --exclude=./build --exclude=./.git . | tar -x -C "$copy"
  cd "$copy"

  # conda-forge's PostgreSQL names a compiler that does not come with it, and has -O2 among its CPPFLAGS.
  flags=(-O0 -fno-strict-aliasing -fwrapv -D_GNU_SOURCE)
  options=(CC=gcc CXX=g++ CFLAGS= CPPFLAGS= "CXXFLAGS=${flags[*]}" 'OPT=-include compat/standard.h' WERROR=1)
  for tool in ${part//+/ }; do
    case $tool in
      pg*)
        export PG_CONFIG=$tools/$tool/bin/pg_config
        # Its headers may ask for one that glibc has dropped.
        [[ -f compat/xlocale.h ]] || echo '#include <locale.h>' >compat/xlocale.h
        export CPATH=$copy/compat
        ;;
      libmysqlclient)
        export MYSQL_CONFIG=$tools/$tool/bin/mysql_config
        options+=("LDFLAGS_SL=-Wl,-rpath,$tools/$tool/lib")
        ;;
    esac
  done
  # Parsing these again for each file would be most of the build's time.
  if [[ ! -f compat/standard.h.gch ]]; then
    printf '#include <%s>\n' algorithm chrono functional map memory mutex optional set span string variant vector \
      >compat/standard.h
    g++ -std=c++20 -fPIC -pthread "${flags[@]}" compat/standard.h
  fi
  # These are for this build only, not for the options of the make that called this script.
  export MAKEFLAGS=
  make --silent --keep-going --jobs="$JOBS" "${options[@]}" && run_tests "$part" mysql84
)

expected=()
for part in "$@"; do
  echo "== $part"
  if [[ $part == servers ]]; then
    scripts/install-tools.sh mysql57 mysql80 mysql84 mysql96
    run_tests servers all || true
  else
    IFS=+ read -ra needed <<<"$part"
    scripts/install-tools.sh mysql84 "${needed[@]}"
    for tool in "${needed[@]}"; do
      [[ -d $tools/$tool ]] || continue 2
    done
    build_and_test "$part" || true
  fi
  expected+=("$reports/$part.xml")
done
"$python" scripts/summarize_tests.py "${expected[@]}"
