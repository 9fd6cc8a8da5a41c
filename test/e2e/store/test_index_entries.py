"""Where a flush writes many rows, the entries of secondary indexes are inserted afterwards, sorted."""

import random

import pytest
from harness import poll

pytestmark = pytest.mark.one_server

TABLE = (
    "CREATE TABLE t (id INT PRIMARY KEY, n INT, s VARCHAR(3000), d DECIMAL(9, 2), KEY (n), KEY (d, n)) CHARSET latin1"
)


@pytest.mark.parametrize("options", [{}, {"on_delete": "soft"}, {"history": True}], ids=["hard", "soft", "history"])
def test_every_row_is_in_every_index(my, pg, cdc, options):
    my.execute(TABLE)
    target = cdc.follow("t", **options)
    pg.execute(f"CREATE INDEX ON {target} (s DESC) INCLUDE (d); CREATE EXTENSION amcheck")
    cdc.pause()
    my.execute("""
        INSERT INTO t SELECT seq, NULLIF(CRC32(seq) % 100, 7), IF(seq % 9, MD5(seq), REPEAT('x', 3000)), seq / 7
        FROM (WITH RECURSIVE up (seq) AS (SELECT 1 UNION ALL SELECT seq + 1 FROM up WHERE seq < 900)
              SELECT * FROM up) s""")
    for statements in (
        "UPDATE t SET n = -n WHERE id % 2; UPDATE t SET s = NULL WHERE id % 5 = 0; DELETE FROM t WHERE id % 7 = 0",
        "UPDATE t SET d = d + 1; UPDATE t SET id = -id WHERE id % 3; UPDATE t SET n = n + 1",
    ):
        my.execute(statements)
        cdc.resume()
        cdc.assert_equal()
        cdc.pause()
    checked = pg.rows(f"SELECT bt_index_check(indexrelid, true) FROM pg_index WHERE indrelid = '{target}'::regclass")
    assert len(checked) == 4


def test_an_entry_that_is_refused_names_its_row(my, pg, cdc, impatient):
    my.execute(TABLE)
    pg.execute("CREATE TABLE t (id int PRIMARY KEY, n int, s text, d numeric); CREATE INDEX ON t (s)")
    cdc.follow("t", target="public.t")
    too_long = random.Random(1).randbytes(1450).hex()
    rows = ", ".join(f"({i}, '{too_long if i == 150 else i}')" for i in range(300))
    my.execute(f"INSERT INTO t (id, s) VALUES {rows}")
    assert "(id)=(150)" in poll(lambda: cdc.status()["last_error"])
