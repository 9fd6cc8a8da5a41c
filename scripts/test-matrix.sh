#!/usr/bin/env bash
# Runs the named parts of the version matrix; `make test-matrix` calls it. The last line is `N passed, N failed`.
#
#   servers            this build, with each kind of MySQL server that `make test` leaves out
#   pg16, pg17, pg18   a build for that PostgreSQL
#   pg18cassert        a build for a PostgreSQL that has its own assertions on
#   libmysqlclient     a build with Oracle's client library
#   asan, tsan         a build under AddressSanitizer and UndefinedBehaviorSanitizer, or under ThreadSanitizer
#   pg18+asan          several of these in one build
#
# tsan needs pg18cassert, which has the fewest libraries: with that runtime preloaded, Debian's server hangs as it
# starts, and conda-forge's asks for a newer C++ runtime.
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

# The server itself is not instrumented, so the sanitizer's runtime must be loaded before it, and the C++ runtime too.
preload() {
  MYSQL_CDC_PRELOAD=$(g++ -print-file-name="$1"):$(g++ -print-file-name=libstdc++.so)
  export MYSQL_CDC_PRELOAD
}

# Builds in a copy of the sources, since objects lie beside them. It compiles file by file, as users do: in a folder's
# unit, one file can hide that another lacks a header.
build_and_test() (
  part=$1
  copy=$PWD/build/matrix/$part
  mkdir -p "$copy/compat"
  rm -rf "$copy"/{sql,test}
  tar -c --exclude='*.[od]' --exclude='*.so' --exclude=./build --exclude=./.git . | tar -x -C "$copy"
  cd "$copy"

  # conda-forge's PostgreSQL names a compiler that does not come with it, and has -O2 among its CPPFLAGS.
  options=(CC=gcc CXX=g++ CFLAGS= CPPFLAGS= OPT= ASSERT=1 WERROR=1)
  flags=(-O0 -fno-strict-aliasing -fwrapv -D_GNU_SOURCE)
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
      asan)
        flags+=(-g1 "-fsanitize=address,undefined" -fno-sanitize-recover=all)
        # A PostgreSQL process frees little before it exits.
        export ASAN_OPTIONS=abort_on_error=1:detect_leaks=0 UBSAN_OPTIONS=abort_on_error=1:print_stacktrace=1
        preload libasan.so
        ;;
      tsan)
        flags+=(-g1 -fsanitize=thread)
        # PostgreSQL 15's postmaster does its work in signal handlers.
        export TSAN_OPTIONS=abort_on_error=1:halt_on_error=1:report_signal_unsafe=0
        preload libtsan.so
        ;;
    esac
  done
  # These are for this build only, not for the options of the make that called this script.
  export MAKEFLAGS=
  make --silent --keep-going --jobs="$JOBS" "${options[@]}" "CXXFLAGS=${flags[*]}" && run_tests "$part" mysql84
)

expected=()
for part in "$@"; do
  echo "== $part"
  if [[ $part == servers ]]; then
    scripts/install-tools.sh mariadb118 mysql57 mysql80 mysql96
    run_tests servers mariadb118,mysql57,mysql80,mysql96 || true
  else
    mapfile -t needed < <(tr + '\n' <<<"$part" | grep -v 'san$')
    scripts/install-tools.sh mysql84 "${needed[@]}"
    for tool in "${needed[@]}"; do
      [[ -d $tools/$tool ]] || continue 2
    done
    build_and_test "$part" || true
  fi
  expected+=("$reports/$part.xml")
done
"$python" scripts/summarize_tests.py "${expected[@]}"
