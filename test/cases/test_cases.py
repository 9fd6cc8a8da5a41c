"""Plays every case in this folder on every server that it is meant for, in `hard` and in `soft`."""

from pathlib import Path

import pytest
from harness.cases import play, read_cases
from harness.compare import assert_default_types

CASES = [
    pytest.param(path.stem, case, id=f"{path.stem}-{case.name}", marks=pytest.mark.servers(*case.servers))
    for path in sorted(Path(__file__).parent.glob("*.sql"))
    for case in read_cases(path)
]


@pytest.mark.parametrize("on_delete", ["hard", "soft"])
@pytest.mark.parametrize(("topic", "case"), CASES)
def test_case(cdc, topic, case, on_delete):
    play(case, cdc, on_delete)
    if topic == "values":
        for table in cdc.my.tables():
            assert_default_types(cdc.my, table, cdc.pg, cdc.table_status(table)["target"])
