#!/usr/bin/env bash
# Keeps a throwaway MySQL and PostgreSQL up, with this checkout's build loaded. See --help.
set -euo pipefail
PYTHONPATH="$(dirname "$0")/../test" exec "${TEST_PYTHON:-/usr/bin/python3}" -m harness.playground "$@"
