"""Columns of chosen types (types => 'native', casts, time_zone) follow the source's DDL."""

import pytest
from harness.column_types import enum_types, file_of, types_of


def test_labels_arrive_anywhere_without_a_rewrite_or_a_resync(my, pg, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY, e ENUM('b', 'd')); INSERT INTO t VALUES (1, 'b'), (2, 'd')")
    target = cdc.follow("t", types="native", on_delete="soft")
    file = file_of(pg, target)
    cdc.pause()
    my.execute("""
        ALTER TABLE t MODIFY e ENUM('b', 'd', 'e'); INSERT INTO t VALUES (3, 'e');
        ALTER TABLE t CHANGE e f ENUM('a', 'b', 'c', 'd', 'e'); INSERT INTO t VALUES (4, 'a'), (5, 'c');
        SET sql_mode = ''; INSERT INTO t VALUES (6, 'no such label')""")
    cdc.resume()
    cdc.assert_equal()
    assert types_of(pg, target)["f"] == ["", "a", "b", "c", "d", "e"]
    assert pg.column(f"SELECT id FROM {target} ORDER BY f") == [id for (id,) in my.rows("SELECT id FROM t ORDER BY f")]
    assert file_of(pg, target) == file
    assert cdc.events("error") == []


@pytest.mark.resyncs
def test_labels_are_reordered_renamed_and_removed(my, pg, cdc):
    my.execute("""
        CREATE TABLE t (id INT, e ENUM('a', 'b', 'c', 'd', 'e'), PRIMARY KEY (id, e));
        INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c')""")
    target = cdc.follow("t", types="native", on_delete="soft")
    pg.execute(f"""
        CREATE ROLE enum_reader; CREATE VIEW open AS SELECT id FROM {target}_live WHERE e IN ('a', 'd');
        ALTER VIEW open OWNER TO enum_reader; GRANT SELECT ON {target}_live TO enum_reader;
        CREATE INDEX partial ON {target} (id) WHERE e = 'a'; ALTER TABLE {target} ALTER e SET DEFAULT 'a'""")

    def labels_after(labels):
        my.execute(f"ALTER TABLE t MODIFY e ENUM({labels}) NOT NULL")
        cdc.assert_equal()
        assert pg.column("SELECT id FROM open") == [1]
        return "".join(types_of(pg, target)["e"])

    assert labels_after("'e', 'd', 'c', 'b', 'a'") == "edcba"
    assert cdc.events("resync") == []
    assert labels_after("'e', 'd', 'c', 'B', 'a'") == "edcBa"
    my.execute("DELETE FROM t WHERE id = 3")
    assert labels_after("'d', 'B', 'a'") == "dcBa"  # a marked row has c
    cdc.call("purge_deleted", target, "infinity")
    assert labels_after("'x', 'B', 'a'") == "dcxBa"  # the view names d
    assert pg.value(f"SELECT to_regclass('{my.name}.partial')")
    assert enum_types(pg) == ["t_e_enum"]


def test_added_columns_get_their_types_and_defaults(my, pg, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)")
    casts = '{"binary(16)": "uuid"}'
    target = cdc.follow("t", types="native", time_zone="America/New_York", casts=casts)
    file = file_of(pg, target)
    my.execute("""
        ALTER TABLE t ADD f BOOL NOT NULL DEFAULT 1, ADD b BIT(1) DEFAULT 1, ADD e ENUM('x', 'y') NOT NULL,
          ADD s SET('p', 'q') DEFAULT 'p,q', ADD v VARCHAR(5) DEFAULT 'Hi',
          ADD at DATETIME DEFAULT '2024-07-01 12:00:00', ADD u BINARY(16) NOT NULL, ADD j JSON;
        INSERT INTO t (id, e, u, j) VALUES (2, 'y', 'a', '[1]')""")
    cdc.assert_equal()
    assert list(types_of(pg, target).values()) == [
        *("integer", "boolean", "boolean", ["x", "y"], "text[]", "citext", "timestamp with time zone", "uuid", "jsonb")
    ]
    assert file_of(pg, target) == file


@pytest.mark.resyncs
def test_changed_types_keep_marked_rows_and_views(my, pg, cdc):
    my.execute("""
        CREATE TABLE t (id INT PRIMARY KEY, a BOOL, b TINYINT, c VARCHAR(5), d ENUM('x', 'y'), e DATE, f DATETIME,
          g SET('p', 'q'), h VARCHAR(5), k TINYINT, n VARCHAR(5), j JSON) CHARSET utf8mb4;
        INSERT INTO t VALUES (1, 1, 1, 'x', 'y', '2024-07-01', '2024-07-01 10:00', 'p,q', 'h', 1, 'N', '{"b":1,"a":2}'),
                             (2, 0, 0, 'gone', 'x', '2024-01-01', '2024-01-01 10:00', '', 'H', 7, 'n', '[]')""")
    target = cdc.follow("t", types="native", time_zone="+02:00", on_delete="soft", casts='{"t.n": "varchar(9)"}')
    pg.execute(f"""
        CREATE TABLE names (h citext); INSERT INTO names VALUES ('H');
        CREATE VIEW v AS SELECT id, a, d FROM {target} JOIN names USING (h)""")
    my.execute(
        "DELETE FROM t WHERE id = 2; ALTER TABLE t MODIFY a INT, MODIFY b BOOL, MODIFY e DATETIME, CHANGE n m TEXT"
    )
    cdc.assert_equal()
    assert cdc.events("resync") == []
    my.execute("""
        ALTER TABLE t MODIFY c ENUM('w', 'x'), MODIFY d VARCHAR(5) COLLATE utf8mb4_bin, MODIFY f DATE, MODIFY g TEXT,
          MODIFY k BOOL, MODIFY j LONGTEXT COLLATE utf8mb4_bin""")
    cdc.assert_equal()
    types = types_of(pg, target)
    assert [types[name] for name in "abcdegkmj"] == [
        *("integer", "boolean", ["w", "x", "gone"], "text", "timestamp with time zone", "citext", "smallint"),
        *("character varying(9)", "text"),
    ]
    assert any("column k stays smallint" in event["message"] for event in cdc.events())
    marked = f"SELECT a, b, c::text, d, e = '2024-01-01 00:00+02', f::text, g, k FROM {target} WHERE is_deleted"
    assert pg.rows(marked) == [(0, False, "gone", "x", True, "2024-01-01 10:00:00", "", 7)]
    assert pg.column("SELECT id FROM v ORDER BY id") == [1, 2]
    assert enum_types(pg) == ["t_c_enum"]


@pytest.mark.resyncs
def test_shards_share_a_type_while_they_agree(my, pg, cdc):
    my.execute("""
        CREATE TABLE s1 (id INT PRIMARY KEY, e ENUM('a', 'c'), f BOOL, n TEXT); INSERT INTO s1 VALUES (1, 'c', 1, 'n');
        CREATE TABLE s2 (id INT PRIMARY KEY, e ENUM('a', 'b'), f BOOL, n TEXT); INSERT INTO s2 VALUES (1, 'b', 0, 'n')
    """)
    cdc.add_source()
    cdc.call("add_route", cdc.source, rf"{my.name}\.s\d", "merged", types="native", casts='{"merged.n": "varchar(3)"}')
    cdc.assert_equal()
    assert types_of(pg, "merged") == {"id": "integer", "e": list("abc"), "f": "boolean", "n": "character varying(3)"}

    my.execute("CREATE TABLE s3 (id INT PRIMARY KEY, e ENUM('c', 'd'), f BOOL, n TEXT) SELECT 1 id, 'd' e, 1 f, '' n")
    cdc.assert_equal()
    assert types_of(pg, "merged")["e"] == list("abcd")
    for shard in ("s1", "s2", "s3"):
        my.execute(f"""
            ALTER TABLE {shard} MODIFY e ENUM('d', 'c', 'b'), MODIFY f INT,
              ADD g ENUM('x', '{shard}') DEFAULT '{shard}', ADD h BOOL DEFAULT 1;
            INSERT INTO {shard} (id, e, f) VALUES (2, 'b', 1)""")
        cdc.assert_equal()
    types = types_of(pg, "merged")
    assert (types["e"], types["f"], types["h"], len(types["g"])) == (list("dcb"), "integer", "boolean", 4)

    for shard, expected in (("s1", "integer"), ("s2", "integer"), ("s3", "boolean")):
        my.execute(f"ALTER TABLE {shard} MODIFY f BOOL")
        cdc.assert_equal()
        assert types_of(pg, "merged")["f"] == expected
    my.execute("CREATE TABLE s4 (id INT PRIMARY KEY, e INT, f BIGINT); INSERT INTO s4 VALUES (1, 5, 5)")
    cdc.assert_equal()
    types = types_of(pg, "merged")
    assert (types["e"], types["f"]) == ("text", "bigint")
    assert cdc.events("error") == []
