"""Where a flush writes many rows, the extension adds their entries to the leaves of B-trees itself."""

import random

import pytest
from harness import Cdc, poll
from harness.background import Repeat

pytestmark = pytest.mark.one_server

TABLE = (
    "CREATE TABLE t (id INT PRIMARY KEY, n INT, s VARCHAR(3000), d DECIMAL(9, 2), KEY (n), KEY (d, n)) CHARSET latin1"
)


def numbers(count):
    up = "WITH RECURSIVE up (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM up WHERE n < 199) SELECT n FROM up"
    return f"(SELECT a.n * 200 + b.n + 1 AS seq FROM ({up}) a, ({up}) b HAVING seq <= {count}) s"


def check_indexes(pg, table):
    """Returns how many there are. amcheck raises if one is out of order, or lacks a row."""
    of_table = f"FROM pg_index WHERE indrelid = '{table}'::regclass"
    return len(pg.rows(f"SELECT bt_index_parent_check(indexrelid, true, true) {of_table}"))


@pytest.mark.parametrize("options", [{}, {"on_delete": "soft"}, {"history": True}], ids=["hard", "soft", "history"])
def test_every_row_is_in_every_index(my, pg, cdc, options):
    my.execute(TABLE)
    target = cdc.follow("t", **options)
    pg.execute(f"CREATE INDEX ON {target} (s DESC) INCLUDE (d); CREATE EXTENSION amcheck")
    cdc.pause()
    values = "seq, NULLIF(CRC32(seq) % 100, 7), IF(seq % 9, MD5(seq), REPEAT('x', 3000)), seq / 7"
    my.execute(f"INSERT INTO t SELECT {values} FROM {numbers(900)}")
    for statements in (
        "UPDATE t SET n = -n WHERE id % 2; UPDATE t SET s = NULL WHERE id % 5 = 0; DELETE FROM t WHERE id % 7 = 0",
        "UPDATE t SET d = d + 1; UPDATE t SET id = -id WHERE id % 3; UPDATE t SET n = n + 1",
    ):
        my.execute(statements)
        cdc.resume()
        cdc.assert_equal()
        cdc.pause()
    assert check_indexes(pg, target) == 4


def test_deep_indexes_stay_whole_beside_other_writers_and_in_recovery(my, new_postgres):
    """Long keys make trees of three levels, whose pages another session splits and VACUUM deletes meanwhile."""
    server = new_postgres({"wal_consistency_checking": "btree", "max_wal_size": "4GB"})
    cdc = Cdc(my, pg := server.create_database())
    my.execute(TABLE)
    pg.execute("""CREATE EXTENSION amcheck; CREATE TABLE t (id int PRIMARY KEY, n int, s text, d numeric);
                  CREATE INDEX ON t (n); CREATE INDEX ON t (s DESC NULLS LAST, n); CREATE UNIQUE INDEX ON t (s, id)""")
    cdc.follow("t", target="public.t")
    choose, other = random.Random(1), pg.session()

    def write_beside():
        other.execute("""INSERT INTO t SELECT -i, i % 20, repeat(md5(i::text), 8) FROM generate_series(1, 300) i;
                         DELETE FROM t WHERE id < 0""")
        other.execute("VACUUM (INDEX_CLEANUP on, TRUNCATE off) t")

    with Repeat(write_beside, pause=0.02) as load:
        for _ in range(4):
            salt, part = choose.randrange(1000), choose.randrange(3)
            values = f"seq, NULLIF(CRC32(seq + {salt}) % 20, 7), IF(seq % 9, REPEAT(MD5(seq), 8), NULL), 0"
            my.execute(f"INSERT IGNORE INTO t SELECT {values} FROM {numbers(1500)}")
            load.advance(1)
            my.execute(f"UPDATE t SET n = n + 1 WHERE id % 3 <> {part}")
            cdc.wait()
            my.execute(f"DELETE FROM t WHERE s BETWEEN '{3 * part}' AND '{3 * part + 3}'")
    cdc.assert_equal()
    assert check_indexes(pg, "t") == 4
    server.crash()
    cdc.assert_equal()
    assert check_indexes(pg, "t") == 4


@pytest.mark.parametrize(
    "statements",
    [
        "INSERT INTO t (id, n) SELECT 2000 + seq, IF(seq = 150, 777, -seq) FROM {numbers}",
        "INSERT INTO t (id, n) SELECT 2000 + seq, IF(seq = 150, -149, -seq) FROM {numbers}",
        "UPDATE t SET d = 1, n = IF(id = 778, 777, n)",
    ],
    ids=["of an old row", "of a new row", "of a row that was just updated"],
)
def test_a_unique_index_refuses_a_duplicate_among_many_rows(my, pg, cdc, impatient, statements):
    my.execute(f"{TABLE}; INSERT INTO t (id, n) SELECT seq, seq FROM {numbers(1000)}")
    pg.execute("CREATE TABLE t (id int PRIMARY KEY, n int CONSTRAINT one_n UNIQUE, s text, d numeric)")
    cdc.follow("t", target="public.t")
    my.execute(statements.format(numbers=numbers(300)))
    assert 'violates unique constraint "one_n"' in poll(lambda: cdc.status()["last_error"])
    assert pg.rows("SELECT count(*), count(DISTINCT n) FROM t") == [(1000, 1000)]


def test_another_writer_cannot_take_the_key_of_a_row_that_is_being_updated(my, pg, cdc):
    my.execute(f"{TABLE}; INSERT INTO t (id, n) SELECT seq, 0 FROM {numbers(3000)}")
    target, other = cdc.follow("t"), pg.session()
    take_keys = f"INSERT INTO {target} (id) SELECT generate_series(1, 3000) ON CONFLICT DO NOTHING RETURNING id"
    taken = []
    with Repeat(lambda: taken.extend(other.column(take_keys))) as load:
        for _ in range(5):
            my.execute("UPDATE t SET n = n + 1")
            load.advance(1)
        cdc.wait()
    assert taken == []
    cdc.assert_equal()


def test_versions_of_a_unique_key_may_fill_several_leaves(my, pg, cdc):
    my.execute(f"{TABLE}; INSERT INTO t (id, n, s) SELECT seq, 0, '' FROM {numbers(100)}")
    pg.execute("""CREATE EXTENSION amcheck;
                  CREATE TABLE t (id int, n int, s text, d numeric, PRIMARY KEY (id) INCLUDE (s))""")
    cdc.follow("t", target="public.t")
    reader, choose = pg.session(), random.Random(1)
    reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT")
    for _ in range(12):
        my.execute(f"UPDATE t SET s = '{choose.randbytes(750).hex()}'")
        cdc.wait()
    reader.execute("COMMIT")
    cdc.assert_equal()
    assert check_indexes(pg, "t") == 1


def test_marks_in_every_partition_are_indexed(my, pg, cdc):
    my.execute(f"{TABLE}; INSERT INTO t (id, n) SELECT seq, seq % 7 FROM {numbers(900)}")
    pg.execute("""CREATE EXTENSION amcheck;
                  CREATE TABLE t (id int PRIMARY KEY, n int, s text, d numeric, is_deleted bool, deleted_at timestamptz)
                    PARTITION BY HASH (id);
                  CREATE TABLE t0 PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER 0);
                  CREATE TABLE t1 PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER 1);
                  CREATE INDEX ON t (is_deleted, n)""")
    cdc.follow("t", target="public.t", on_delete="soft")
    my.execute("TRUNCATE t")
    cdc.wait()
    assert pg.value("SELECT count(*) FROM t WHERE is_deleted") == 900
    assert [check_indexes(pg, partition) for partition in ("t0", "t1")] == [2, 2]


def test_an_entry_that_is_refused_names_its_row(my, pg, cdc, impatient):
    my.execute(TABLE)
    pg.execute("CREATE TABLE t (id int PRIMARY KEY, n int, s text, d numeric); CREATE INDEX ON t (s)")
    cdc.follow("t", target="public.t")
    too_long = random.Random(1).randbytes(1450).hex()
    rows = ", ".join(f"({i}, '{too_long if i == 150 else i}')" for i in range(300))
    my.execute(f"INSERT INTO t (id, s) VALUES {rows}")
    assert "(id)=(150)" in poll(lambda: cdc.status()["last_error"])
