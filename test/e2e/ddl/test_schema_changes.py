"""What happens to a target's columns and key when those of its source table change."""

import psycopg
import pymysql
import pytest
from harness.compare import assert_default_types


def columns(pg, relation):
    return pg.column(
        "SELECT attname FROM pg_attribute WHERE attrelid = %s::regclass AND attnum > 0 AND NOT attisdropped "
        "ORDER BY attnum",
        [relation],
    )


def test_changes_that_keep_values_cause_no_resync(my, pg, cdc):
    my.execute("""
        CREATE TABLE t (id INT PRIMARY KEY, n SMALLINT, d DECIMAL(5,2), s VARCHAR(5), e ENUM('a','b'), f FLOAT,
                        b BIT(3), day DATE, l CHAR(3) CHARSET latin1) CHARSET utf8mb4;
        INSERT INTO t VALUES (1, -5, 1.25, 'x ', 'b', 0.1, 5, '2031-02-03', 'é'), (2, 7, 0, '', 'a', 0, 0, NULL, '')""")
    target = cdc.follow("t", on_delete="soft")
    cdc.pause()
    my.execute("SET time_zone = '+05:30'")
    for clause in [
        "ADD c1 INT NOT NULL DEFAULT 9 FIRST, ADD c2 VARCHAR(9) DEFAULT 'it''s 🌲' AFTER n, ADD c3 JSON",
        "ADD c4 DECIMAL(6,3) DEFAULT -1.5, ADD c5 DATETIME(3) DEFAULT '2031-01-02 03:04:05.6', ADD c6 BOOL DEFAULT 1",
        "ADD c7 TIMESTAMP NULL DEFAULT '2031-07-01 12:00:00', ADD c8 TIME DEFAULT '-12:30:00', ADD c9 YEAR NOT NULL",
        "ADD c10 BINARY(3) DEFAULT 0xff, ADD c11 SET('p','q') DEFAULT 'q,p', ADD c12 DOUBLE DEFAULT 1e-7",
        "ADD c13 INT NOT NULL, ADD c14 TEXT NOT NULL, ADD c15 ENUM('山','y') NOT NULL, ADD c16 BIT(9) DEFAULT b'11'",
        "CHANGE n amount SMALLINT, CHANGE id code INT",
        "MODIFY code BIGINT, MODIFY amount INT, MODIFY d DECIMAL(9,4), MODIFY s TEXT, MODIFY f DOUBLE",
        "MODIFY b BIT(11), MODIFY day DATETIME(2), MODIFY l VARCHAR(3)",
        "MODIFY e ENUM('a','b','c') FIRST",
        "ADD INDEX i (amount), ADD UNIQUE u (code, d), ADD FULLTEXT (s)",
        "DROP INDEX i, DROP INDEX u, ALTER c1 SET DEFAULT 3, COMMENT 'x', ENGINE InnoDB",
    ]:
        my.execute(f"ALTER TABLE t {clause}")
        my.execute("UPDATE t SET d = d + 1 WHERE d < 1.25")
    my.execute(
        "CREATE INDEX j ON t (d); DROP INDEX j ON t;"
        "INSERT INTO t (code, e, c9, c13, c14) VALUES (1 << 40, 'c', 0, 1, '')"
    )
    cdc.resume()
    cdc.assert_equal("t")
    assert_default_types(my, "t", pg, target)
    assert cdc.events("resync") == []
    assert len(cdc.events("schema")) == 13
    assert columns(pg, target + "_live") == [c for c in columns(pg, target) if c not in ("is_deleted", "deleted_at")]


@pytest.mark.resyncs
def test_changes_that_rewrite_values_resync(my, pg, cdc):
    my.execute("""
        SET sql_mode = '';
        CREATE TABLE t (id VARCHAR(5) PRIMARY KEY, n INT, s VARCHAR(9), e ENUM('a','b'), u VARCHAR(5) CHARSET utf8mb4);
        INSERT INTO t VALUES ('07', 300, 'abc', 'b', '山'), ('x', NULL, '12', 'a', 'é')""")
    target = cdc.follow("t")
    for count, clause in enumerate(
        [
            "MODIFY n TINYINT NOT NULL",
            "MODIFY s INT",
            "MODIFY e ENUM('A','c')",
            "CONVERT TO CHARACTER SET ascii",
            "ADD at DATETIME(6) DEFAULT NOW(6)",
            "ADD twice INT AS (n * 2) STORED",
            "MODIFY id INT",
        ],
        start=1,
    ):
        my.execute(f"ALTER TABLE t {clause}")
        cdc.assert_equal("t")
        assert_default_types(my, "t", pg, target)
        assert len(cdc.events("resync")) == count


@pytest.mark.one_server
@pytest.mark.resyncs
def test_marked_rows_keep_values_that_the_new_type_cannot_hold(my, pg, cdc):
    my.execute("""
        CREATE TABLE t (id INT PRIMARY KEY, kg DECIMAL(5,2), qty VARCHAR(5), n VARCHAR(5));
        INSERT INTO t VALUES (1, 2.46, 'many', '5'), (2, 1.11, '3', '6')""")
    target = cdc.follow("t", on_delete="soft")
    my.execute("DELETE FROM t WHERE id = 1; ALTER TABLE t MODIFY kg DECIMAL(5,1), MODIFY qty INT, MODIFY n INT")
    cdc.assert_equal("t")
    assert pg.rows(f"SELECT kg::text, qty, qty_former, n FROM {target} WHERE is_deleted") == [("2.46", None, "many", 5)]


@pytest.mark.one_server
def test_lenient_keeps_a_dropped_column(my, pg, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY, a INT, b INT); INSERT INTO t VALUES (1, 10, 20)")
    target = cdc.follow("t")
    my.execute("ALTER TABLE t DROP a; UPDATE t SET b = 21; INSERT INTO t VALUES (2, 22)")
    cdc.wait()
    cdc.call("resync", target)
    cdc.assert_equal("t")
    assert pg.column(f"SELECT a FROM {target} ORDER BY id") == [10, None]

    my.execute("ALTER TABLE t ADD a CHAR(1) DEFAULT 'n'")
    cdc.assert_equal("t")
    assert pg.rows(f"SELECT a, a_former FROM {target} ORDER BY id") == [("n", 10), ("n", None)]


@pytest.mark.one_server
def test_evolve_drops_a_column_and_the_view_keeps_its_grants(my, pg, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY, a INT, b INT); INSERT INTO t VALUES (1, 10, 20)")
    cdc.add_source(on_ddl="evolve")
    target = cdc.follow("t", on_delete="soft")
    pg.execute(f"CREATE ROLE reader; GRANT SELECT ON {target}_live TO reader")
    my.execute("ALTER TABLE t DROP a, MODIFY b BIGINT")
    cdc.assert_equal("t")
    assert columns(pg, target + "_live") == ["id", "b"]
    assert "a" not in columns(pg, target)
    assert pg.value("SELECT has_table_privilege('reader', %s, 'SELECT')", [target + "_live"])


@pytest.mark.one_server
def test_a_column_of_a_former_key_may_be_null(my, cdc):
    my.execute("CREATE TABLE t (a INT, b INT, PRIMARY KEY (a, b)); INSERT INTO t VALUES (1, 2)")
    cdc.add_source(on_ddl="evolve")
    cdc.follow("t")
    my.execute("ALTER TABLE t DROP PRIMARY KEY, DROP a, MODIFY b INT NULL; INSERT INTO t VALUES (NULL)")
    cdc.assert_equal("t", timeout=10)


def test_stop_halts_before_each_change(my, pg, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY); CREATE TABLE other (id INT)")
    cdc.add_source(on_ddl="stop")
    target = cdc.follow("t")
    my.execute("""
        ALTER TABLE other ADD x INT; TRUNCATE t; INSERT INTO t VALUES (1);
        ALTER TABLE t ADD a INT; INSERT INTO t VALUES (2, 2); ALTER TABLE t ADD b INT""")
    cdc.wait_for_state("paused")
    assert pg.rows(f"SELECT * FROM {target}") == [(1,)]
    cdc.resume()
    cdc.poll(lambda: pg.value(f"SELECT count(*) FROM {target}"), 2)
    cdc.wait_for_state("paused")
    assert columns(pg, target) == ["id", "a"]
    cdc.resume()
    cdc.assert_equal("t")


@pytest.mark.one_server
@pytest.mark.resyncs
def test_a_view_that_cannot_take_the_new_type_holds_up_the_change_and_is_named(my, pg, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY, n INT); INSERT INTO t VALUES (1, 1)")
    target = cdc.follow("t", on_delete="soft")
    pg.execute(f"CREATE VIEW report AS SELECT n + 1 FROM {target}_live")
    my.execute("ALTER TABLE t ADD a INT, CHANGE id code INT")
    cdc.assert_equal("t")
    my.execute("ALTER TABLE t MODIFY n TEXT; INSERT INTO t VALUES (2, 'x', 0)")
    cdc.poll(lambda: "report" in (cdc.status()["last_error"] or ""))
    assert "drop it" in cdc.status()["last_error"]
    pg.execute("DROP VIEW report")
    cdc.resume()
    cdc.assert_equal("t")


@pytest.mark.one_server
def test_an_isolated_table_takes_the_change_at_its_resync(my, pg, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY, n INT, a INT); INSERT INTO t VALUES (1, 1, 1)")
    cdc.add_source(on_error="isolate")
    target = cdc.follow("t")
    pg.execute(f"CREATE VIEW report AS SELECT chr(n) FROM {target}")
    my.execute("ALTER TABLE t MODIFY n BIGINT, ADD b INT DEFAULT 3; INSERT INTO t VALUES (2, 1 << 40, 0, 0)")
    cdc.poll(lambda: cdc.table_status("t")["state"], "failed")
    assert "report" in cdc.table_status("t")["last_error"]
    pg.execute("DROP VIEW report")
    cdc.call("resync", target)
    cdc.assert_equal("t")


@pytest.mark.one_server
@pytest.mark.parametrize("mode", ["hard", "soft"])
@pytest.mark.resyncs
def test_keys_change(my, pg, cdc, mode):
    my.execute("""
        CREATE TABLE t (a INT PRIMARY KEY, b INT NOT NULL, c INT NOT NULL);
        INSERT INTO t VALUES (1, 10, 0), (2, 20, 0), (3, 30, 0)""")
    target = cdc.follow("t", on_delete=mode)
    for statements in [
        "DELETE FROM t WHERE a = 1; INSERT INTO t VALUES (4, 10, 0)",
        "ALTER TABLE t DROP PRIMARY KEY, ADD PRIMARY KEY (b); INSERT INTO t VALUES (4, 40, 0)",
        "ALTER TABLE t DROP PRIMARY KEY; INSERT INTO t VALUES (4, 40, 0); DELETE FROM t WHERE a = 2",
        "DELETE FROM t WHERE b = 40 LIMIT 1; ALTER TABLE t ADD UNIQUE (a, b); UPDATE t SET c = 1",
    ]:
        my.execute(statements)
        cdc.assert_equal("t")
    assert cdc.events("resync") == []
    my.execute("ALTER TABLE t ADD id INT AUTO_INCREMENT PRIMARY KEY, DROP KEY a, DROP a; UPDATE t SET c = 2")
    cdc.assert_equal("t")
    if mode == "soft":
        assert pg.rows(f"SELECT b, b_former FROM {target} WHERE a = 1") == [(None, 10)]


@pytest.mark.one_server
@pytest.mark.resyncs
def test_an_existing_target_keeps_its_own_types(my, pg, cdc):
    my.execute(
        "CREATE TABLE t (id INT PRIMARY KEY, flag TINYINT(1), n SMALLINT, gone INT); INSERT INTO t VALUES (1, 1, 2, 3)"
    )
    pg.execute("CREATE TABLE mine (id int PRIMARY KEY, flag boolean, n int, gone int NOT NULL DEFAULT 5, soon bigint)")
    cdc.follow("t", target="public.mine")
    my.execute("""
        ALTER TABLE t MODIFY n BIGINT, DROP gone, ADD soon INT DEFAULT 4, CHANGE flag ok TINYINT(1);
        INSERT INTO t VALUES (2, 0, 1 << 40, 6)""")
    cdc.wait()
    assert pg.rows("SELECT id, ok, n, gone, soon FROM mine ORDER BY id") == [
        (1, True, 2, 3, 4),
        (2, False, 1 << 40, None, 6),
    ]

    my.execute("ALTER TABLE t DROP PRIMARY KEY, ADD PRIMARY KEY (id, soon)")
    with pytest.raises(psycopg.Error, match="no unique index"):
        cdc.wait()
    pg.execute("ALTER TABLE mine DROP CONSTRAINT mine_pkey, ADD PRIMARY KEY (id, soon)")
    cdc.call("resync", "mine")
    cdc.assert_equal("t")


@pytest.mark.one_server
@pytest.mark.resyncs
def test_a_query_outlives_changes_to_other_columns(my, pg, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY, wide INT, high INT, other INT); INSERT INTO t VALUES (1, 2, 3, 4)")
    target = cdc.follow("t", query="SELECT id, wide - high AS gap FROM t")
    my.execute("ALTER TABLE t DROP other, ADD more INT FIRST; RENAME TABLE t TO u; INSERT INTO u VALUES (0, 2, 9, 1)")
    cdc.wait()
    assert cdc.events("resync") == []
    my.execute("ALTER TABLE u CHANGE wide high INT, CHANGE high wide INT")
    cdc.wait()
    assert pg.rows(f"SELECT * FROM {target} ORDER BY id") == [(1, 1), (2, -8)]

    my.execute("ALTER TABLE u CHANGE wide narrow BIGINT")
    with pytest.raises(psycopg.Error, match="wide"):
        cdc.wait()
    cdc.call("alter_table", target, query="SELECT id, narrow AS gap FROM u")
    cdc.wait()
    assert pg.rows(f"SELECT * FROM {target} ORDER BY id") == [(1, 3), (2, 1)]


def test_the_sessions_character_set_and_mode_are_honoured(my, pg, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY) CHARSET utf8mb4; INSERT INTO t VALUES (1)")
    cdc.follow("t")
    # In GBK the second byte of the last character is a backslash.
    with my.server.connect(database=my.name, charset="gbk") as connection:
        connection.cursor().execute("ALTER TABLE t ADD `名称` VARCHAR(9) DEFAULT '山水', ADD e ENUM('誠') NOT NULL")
    my.execute("SET sql_mode = 'NO_BACKSLASH_ESCAPES,ANSI'")
    my.execute(r"""ALTER TABLE "t" ADD path VARCHAR(9) DEFAULT 'c:\', ADD r REAL DEFAULT 0.1 # , DROP id""")
    my.execute("SET sql_mode = ''; INSERT INTO t (id) VALUES (2)")
    cdc.assert_equal("t")
    assert cdc.events("resync") == []


def test_other_ddl_neither_stops_nor_resyncs(my, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY); CREATE TABLE u (id INT PRIMARY KEY) ENGINE MyISAM")
    cdc.follow("t")
    for statement in [
        "CREATE USER t",
        "GRANT SELECT ON t TO t",
        "DROP USER t",
        "CREATE VIEW v AS SELECT * FROM t",
        "RENAME TABLE v TO w",
        "CREATE PROCEDURE p() BEGIN TRUNCATE t; DROP TABLE t; END",
        "CREATE TRIGGER g BEFORE INSERT ON t FOR EACH ROW SET NEW.id = NEW.id + 1",
        "CREATE TABLE IF NOT EXISTS t (other TEXT)",
        "ANALYZE TABLE t",
        "OPTIMIZE TABLE t",
        "REPAIR TABLE u",
        "ALTER TABLE u ADD t INT",
        "DROP TABLE IF EXISTS u, never_there",
        "INSERT INTO t VALUES (1)",
    ]:
        my.execute(statement)
    cdc.assert_equal("t")
    assert cdc.events("resync") == cdc.events("schema") == []


@pytest.mark.resyncs
def test_what_cannot_be_read_resyncs_only_the_tables_it_names(my, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY) ENGINE MyISAM; CREATE TABLE u (id INT PRIMARY KEY)")
    target = cdc.follow("t")
    cdc.follow("u")
    my.execute("REPAIR TABLE t; INSERT INTO t VALUES (1)")
    cdc.assert_equal()
    assert [event["target"] for event in cdc.events("resync")] == [target]


@pytest.mark.resyncs
def test_a_temporary_table_does_not_pass_for_the_one_it_hides(my, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY, a INT, b INT); INSERT INTO t VALUES (1, 2, 3)")
    cdc.follow("t")
    my.execute("SET SESSION binlog_format = 'STATEMENT'; CREATE TEMPORARY TABLE t (id INT PRIMARY KEY, a INT, b INT)")
    for statement in ["TRUNCATE t", "ALTER TABLE t CHANGE a b INT, CHANGE b a INT", "DROP TABLE t"]:
        my.execute(statement)
        cdc.assert_equal("t")


@pytest.mark.servers("mariadb")
def test_system_versioning_is_refused(my, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1), (2)")
    cdc.add_database()
    cdc.wait()
    my.execute(
        "ALTER TABLE t ADD SYSTEM VERSIONING; DELETE FROM t WHERE id = 1;CREATE TABLE u (a INT) WITH SYSTEM VERSIONING"
    )
    cdc.poll(lambda: [row["state"] for row in cdc.mappings()], ["failed", "failed"])
    assert all("system-versioned" in row["last_error"] for row in cdc.mappings())
    my.execute("ALTER TABLE u DROP SYSTEM VERSIONING; ALTER TABLE t DROP SYSTEM VERSIONING")
    cdc.poll(lambda: [row["state"] for row in cdc.mappings("u")], ["streaming"])
    cdc.call("resync", cdc.table_status("t")["target"])
    cdc.assert_equal()


@pytest.mark.refetches
@pytest.mark.resyncs
def test_foreign_keys_follow_renames_and_additions(my, cdc):
    my.execute("""
        CREATE TABLE parent (id INT PRIMARY KEY); CREATE TABLE child (id INT PRIMARY KEY, p INT);
        INSERT INTO parent VALUES (1), (2), (3), (4); INSERT INTO child VALUES (1, 1), (2, 2), (3, 3), (4, 4)""")
    cdc.follow("child")
    cdc.pause()
    my.execute(
        "ALTER TABLE child ADD FOREIGN KEY (p) REFERENCES parent (id) ON DELETE CASCADE;DELETE FROM parent WHERE id = 1"
    )
    cdc.resume()
    cdc.assert_equal("child")
    resyncs = cdc.events("resync")
    my.execute("""
        RENAME TABLE parent TO elder, child TO kid; ALTER TABLE elder CHANGE id code INT NOT NULL;
        ALTER TABLE kid CHANGE p q INT; DELETE FROM elder WHERE code = 2;
        ALTER TABLE kid DROP FOREIGN KEY kid_ibfk_1; DELETE FROM elder WHERE code = 3""")
    cdc.assert_equal("kid")
    assert cdc.events("resync") == resyncs


@pytest.mark.one_server
@pytest.mark.resyncs
def test_changes_during_the_first_copy(my, pg, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY, a INT NOT NULL, b INT)")
    my.execute("INSERT INTO t VALUES " + ",".join(f"({n}, {-n}, {n})" for n in range(400)))
    pg.server.set("mysql_cdc.chunk_rows", 10)
    pg.server.set("mysql_cdc.copy_rows_per_second", 300)
    target = cdc.add_table("t")
    for rows, statement in [
        (20, "ALTER TABLE t ADD c INT DEFAULT 7 FIRST, CHANGE b d BIGINT"),
        (60, "ALTER TABLE t DROP PRIMARY KEY, ADD PRIMARY KEY (a)"),
        (120, "RENAME TABLE t TO u"),
    ]:
        cdc.poll(lambda rows=rows: pg.value(f"SELECT count(*) FROM {target}") >= rows)
        my.execute(statement)
    cdc.assert_equal("u")


@pytest.mark.one_server
@pytest.mark.resyncs
def test_rows_that_ignore_keeps_lose_no_value(my, pg, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY, n BIGINT, k INT NOT NULL); INSERT INTO t VALUES (1, 1 << 40, 7)")
    target = cdc.follow("t", on_delete="ignore")
    my.execute("DELETE FROM t; INSERT INTO t VALUES (2, 5, 7); ALTER TABLE t MODIFY n INT")
    cdc.wait()
    my.execute("ALTER TABLE t DROP PRIMARY KEY, ADD PRIMARY KEY (k); UPDATE t SET n = 6")
    cdc.assert_equal("t", where="k IS NOT NULL")
    assert pg.rows(f"SELECT n, k_former FROM {target} WHERE id = 1") == [(1 << 40, 7)]


@pytest.mark.servers("mariadb")
def test_an_alter_that_is_logged_in_two_phases_applies_once(my, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY, a INT, b INT); INSERT INTO t VALUES (1, 2, 3), (2, 2, 4)")
    cdc.follow("t")
    my.execute("SET binlog_alter_two_phase = ON; ALTER TABLE t CHANGE a b INT, CHANGE b a INT")
    with pytest.raises(pymysql.IntegrityError):
        my.execute("ALTER TABLE t ADD c INT, ADD UNIQUE (b)")
    my.execute("INSERT INTO t VALUES (3, 5, 6)")
    cdc.assert_equal("t")
    assert cdc.events("resync") == []
