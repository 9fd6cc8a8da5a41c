"""Checks that includes point one way: a folder includes only itself and those after it in LAYERS."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

LAYERS = [
    "extension",
    "worker/process",
    "worker/cutover",
    "worker/foreign",
    "worker/recovery",
    "worker/inspect",
    "worker/replay",
    "worker/upkeep",
    "worker/precheck",
    "worker/cascade",
    "worker/ddl",
    "worker/queries",
    "worker/setup",
    "worker/sync",
    "worker/dispatch",
    "worker/apply",
    "worker/history",
    "worker/store",
    "worker/transform",
    "worker/values",
    "worker/decode",
    "worker/catalog",
    "worker/shmem",
    "worker/pg",
    "worker/source",
    "worker/translate",
    "worker/binlog",
    "worker/schema",
]
# A library's headers stop at a folder, so that what lies after it builds without that library.
LAST_USER = {"postgres.h": "worker/pg", "mysql.h": "worker/source"}


def problems(path: Path) -> Iterator[str]:
    folder = path.parent.as_posix()
    if folder not in LAYERS:
        yield f"{path}: the folder {folder} has no place in LAYERS of {__file__}"
        return
    for number, line in enumerate(path.read_text().splitlines(), 1):
        if not (match := re.match(r'\s*#\s*include\s*["<](.*?)[">]', line)):
            continue
        header = Path(match[1])
        layer = LAST_USER.get(match[1], header.parent.as_posix())
        if layer in LAYERS and LAYERS.index(layer) < LAYERS.index(folder):
            yield f"{path}:{number}: {folder} may not include {header}"
        elif '"' in line and match[1] not in LAST_USER and (path.parent / header).exists():
            yield f"{path}:{number}: write the include of {header} from the repository's root"


def main() -> int:
    files = sorted(path for top in ("extension", "worker") for path in Path(top).rglob("*"))
    found = [problem for path in files if path.suffix in (".h", ".cpp") for problem in problems(path)]
    for problem in found:
        print(problem)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
