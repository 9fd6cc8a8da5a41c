"""Plays every case in this folder on every server that it is meant for, in `hard` and in `soft`."""

from pathlib import Path

import pytest
from harness.cases import play, read_cases
from harness.compare import assert_default_types

CASES = [
    pytest.param(
        path.stem,
        case,
        mode,
        id=f"{path.stem}-{case.name}-{mode}",
        marks=[pytest.mark.servers(*case.servers), *(getattr(pytest.mark, name) for name in case.repairs)],
    )
    for path in sorted(Path(__file__).parent.glob("*.sql"))
    for case in read_cases(path)
    for mode in case.modes
]


@pytest.mark.parametrize(("topic", "case", "on_delete"), CASES)
def test_case(cdc, topic, case, on_delete):
    play(case, cdc, on_delete)
    if topic == "values":
        for table in cdc.my.tables():
            assert_default_types(cdc.my, table, cdc.pg, cdc.table_status(table)["target"])
