"""Source tables that are created, renamed, swapped and dropped, and shards that change one after the other."""

import concurrent.futures
import shutil
import subprocess
import threading

import pymysql
import pytest
from harness import Cdc
from harness.compare import assert_rows_equal
from pymysql.constants import ER


def states(cdc):
    return {row["source_table"].split(".")[1]: row["state"] for row in cdc.mappings()}


def oid(pg, relation):
    return pg.value("SELECT %s::regclass::oid", [relation])


def test_new_tables_join_at_their_place_in_the_stream(my, pg, cdc):
    cdc.add_database(on_delete="soft", exclude="skip.*")
    cdc.wait()
    cdc.pause()
    my.execute("""
        CREATE TABLE t (id INT PRIMARY KEY, s VARCHAR(5)); INSERT INTO t VALUES (1, 'é'), (2, 'b');
        DELETE FROM t WHERE id = 1; ALTER TABLE t ADD n INT DEFAULT 3 FIRST;
        CREATE TABLE twin LIKE t; INSERT INTO twin VALUES (1, 2, 'c');
        CREATE TABLE skipped (id INT PRIMARY KEY); CREATE TABLE third LIKE skipped; INSERT INTO third VALUES (1);
        CREATE TABLE IF NOT EXISTS maybe (id INT PRIMARY KEY); INSERT INTO maybe VALUES (1);
        CREATE TABLE brief (id INT PRIMARY KEY); INSERT INTO brief VALUES (1); DROP TABLE brief;
        CREATE TABLE _t_gho (id INT); CREATE TABLE _t_ghc (id INT); CREATE TABLE _t_new (id INT)""")
    cdc.resume()
    cdc.assert_equal()
    assert states(cdc) == dict.fromkeys(["t", "twin", "third", "maybe"], "streaming") | {"brief": "dropped"}
    assert pg.rows(f"SELECT id, s FROM {my.name}.t WHERE is_deleted") == [(1, "é")]
    assert pg.rows(f"SELECT id, is_deleted FROM {my.name}.brief") == [(1, True)]


@pytest.mark.one_server
def test_tables_that_were_gone_before_the_rule_do_not_join(my, cdc):
    cdc.add_source()
    my.execute("CREATE TABLE a (id INT); DROP TABLE a; CREATE TABLE b (id INT); RENAME TABLE b TO c")
    cdc.add_database()
    cdc.assert_equal()
    assert states(cdc) == {"c": "streaming"}


@pytest.mark.resyncs
def test_a_new_table_has_the_character_set_that_its_database_had_then(my, cdc):
    my.execute("ALTER DATABASE CHARACTER SET latin1")
    cdc.add_database()
    cdc.wait()
    cdc.pause()
    my.execute("""
        CREATE TABLE t (id INT PRIMARY KEY, s TEXT); INSERT INTO t VALUES (1, 'é');
        ALTER DATABASE CHARACTER SET utf8mb4""")
    cdc.resume()
    cdc.assert_equal()


@pytest.mark.one_server
def test_a_renamed_table_keeps_its_target(my, cdc):
    my.execute("CREATE TABLE a (id INT PRIMARY KEY); CREATE TABLE b (id INT PRIMARY KEY, n INT)")
    first, second = cdc.follow("a"), cdc.follow("b")
    cdc.pause()
    my.execute("""
        INSERT INTO a VALUES (1); ALTER TABLE a ADD s TEXT, RENAME TO c; INSERT INTO c VALUES (2, 'x');
        CREATE TABLE a (other INT); INSERT INTO a VALUES (9);
        RENAME TABLE c TO spare, b TO c, spare TO b; INSERT INTO c VALUES (3, 4)""")
    cdc.resume()
    cdc.assert_equal()
    assert (cdc.table_status("b")["target"], cdc.table_status("c")["target"]) == (first, second)
    assert cdc.events("resync") == []


@pytest.mark.one_server
@pytest.mark.resyncs
def test_a_target_follows_the_name_under_add_database(my, pg, cdc):
    my.execute("CREATE TABLE a (id INT PRIMARY KEY); INSERT INTO a VALUES (1); CREATE TABLE x_hidden LIKE a")
    cdc.add_database(on_delete="soft", exclude="x_.*")
    cdc.wait()
    before = oid(pg, f"{my.name}.a")
    my.execute("RENAME TABLE a TO b; INSERT INTO b VALUES (2)")
    cdc.assert_equal()
    assert oid(pg, f"{my.name}.b") == before
    assert pg.value(f"SELECT count(*) FROM {my.name}.b_live") == 2
    assert cdc.events("resync") == []

    my.execute("INSERT INTO x_hidden VALUES (7); RENAME TABLE x_hidden TO a, b TO x_gone")
    cdc.assert_equal()
    assert states(cdc) == {"a": "streaming", "b": "dropped"}


@pytest.mark.one_server
def test_a_table_moves_between_mapped_databases(my, pg, cdc):
    other = my.server.create_database()
    my.execute("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)")
    cdc.add_database()
    cdc.call("add_database", cdc.source, other.name)
    cdc.wait()
    before = oid(pg, f"{my.name}.t")
    my.execute(f"RENAME TABLE t TO {other.name}.u; INSERT INTO {other.name}.u VALUES (2)")
    cdc.assert_equal()
    assert oid(pg, f"{other.name}.u") == before
    my.execute(f"DROP DATABASE {other.name}; CREATE DATABASE {other.name}")
    cdc.wait()
    assert states(cdc) == {"u": "dropped"}


@pytest.mark.parametrize("mode", ["hard", "soft"])
@pytest.mark.resyncs
def test_a_dropped_table_keeps_its_rows_and_resyncs_when_it_returns(my, pg, cdc, mode):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY, n INT); INSERT INTO t VALUES (1, 5), (2, 5)")
    target = cdc.follow("t", on_delete=mode)
    my.execute("DROP TABLE t")
    cdc.wait()
    assert states(cdc) == {"t": "dropped"}
    assert pg.value(f"SELECT count(*) FROM {target} WHERE {'is_deleted' if mode == 'soft' else 'true'}") == 2
    my.execute("CREATE TABLE t (n BIGINT PRIMARY KEY, s TEXT); INSERT INTO t VALUES (5, 'a'), (1 << 40, 'b')")
    cdc.assert_equal("t")
    assert len(cdc.events("resync")) == 1


@pytest.mark.servers("mariadb")
@pytest.mark.resyncs
def test_create_or_replace(my, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)")
    cdc.follow("t")
    my.execute("CREATE OR REPLACE TABLE t (id INT PRIMARY KEY, n INT); INSERT INTO t VALUES (2, 2)")
    cdc.assert_equal("t")
    my.execute("CREATE OR REPLACE TABLE t (PRIMARY KEY (id)) SELECT 3 id, 'x' s")
    cdc.assert_equal("t")


@pytest.mark.one_server
@pytest.mark.parametrize("whole_database", [False, True])
@pytest.mark.parametrize(
    "swap",
    [
        "RENAME TABLE t TO _t_del, _t_gho TO t; DROP TABLE _t_del",
        "ALTER TABLE t RENAME _t_del; ALTER TABLE _t_gho RENAME t; DROP TABLE _t_del",
    ],
    ids=["atomic", "two-step"],
)
@pytest.mark.resyncs
def test_a_swap_keeps_the_target_with_its_grants_and_views(my, pg, cdc, whole_database, swap):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1), (2)")
    if whole_database:
        cdc.add_database(on_delete="soft", history=True)
    else:
        cdc.add_table("t", on_delete="soft", history=True)
    cdc.wait()
    target = f"{my.name}.t"
    pg.execute(
        f"CREATE ROLE reader; GRANT SELECT ON {target} TO reader; CREATE VIEW mine AS SELECT id FROM {target}_live"
    )
    my.execute(
        "CREATE TABLE _t_gho LIKE t; ALTER TABLE _t_gho ADD n INT DEFAULT 4; INSERT INTO _t_gho (id) SELECT id FROM t"
    )
    my.execute(f"{swap}; INSERT INTO t VALUES (3, 5)")
    cdc.assert_equal()
    assert states(cdc) == {"t": "streaming"}
    assert pg.column("SELECT id FROM mine ORDER BY id") == [1, 2, 3]
    assert pg.value("SELECT has_table_privilege('reader', %s, 'SELECT')", [target])
    assert pg.value(f"SELECT count(*) FROM {target}_history WHERE op = '-D'") == 0


@pytest.mark.one_server
@pytest.mark.resyncs
def test_a_swap_is_met_after_the_table_has_moved_on(my, pg, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)")
    target = cdc.follow("t", on_delete="soft")
    cdc.pause()
    my.execute("""
        CREATE TABLE fresh (n INT, id INT PRIMARY KEY); INSERT INTO fresh VALUES (7, 1);
        RENAME TABLE t TO stale, fresh TO t; INSERT INTO t VALUES (8, 2);
        RENAME TABLE t TO u; INSERT INTO u VALUES (9, 3)""")
    cdc.resume()
    cdc.assert_equal("u", target)


@pytest.mark.refetches
@pytest.mark.resyncs
def test_cascades_survive_a_swap_of_the_parent_and_a_restore(my, cdc):
    parent = "CREATE TABLE p (id INT PRIMARY KEY); INSERT INTO p VALUES (1), (2), (3), (4)"
    child = """
        CREATE TABLE c (id INT PRIMARY KEY, p INT, CONSTRAINT f FOREIGN KEY (p) REFERENCES p (id) ON DELETE CASCADE);
        /*!40000 ALTER TABLE c DISABLE KEYS */; INSERT INTO c VALUES (1, 1), (2, 2), (3, 3), (4, 4)"""
    my.execute(f"{parent}; {child}")
    cdc.follow("c")
    for statements in [
        "CREATE TABLE _p_new LIKE p; INSERT INTO _p_new SELECT * FROM p; RENAME TABLE p TO _p_old, _p_new TO p",
        "DELETE FROM _p_old WHERE id = 1",
        "ALTER TABLE c DROP FOREIGN KEY f, ADD CONSTRAINT _f FOREIGN KEY (p) REFERENCES p (id) ON DELETE CASCADE",
        "DROP TABLE _p_old; DELETE FROM p WHERE id = 2",
        f"SET foreign_key_checks = 0; DROP TABLE c; {child}; DROP TABLE p",
        f"{parent}; SET foreign_key_checks = 1; DELETE FROM p WHERE id = 3",
    ]:
        my.execute(statements)
        cdc.assert_equal("c")
    assert my.rows("SELECT id FROM c ORDER BY id") == [(1,), (2,), (4,)]


@pytest.mark.skipif(not shutil.which("pt-online-schema-change"), reason="percona-toolkit is not installed")
@pytest.mark.resyncs
def test_pt_online_schema_change_under_load(my, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY, n INT NOT NULL, s VARCHAR(9))")
    my.execute("INSERT INTO t VALUES " + ",".join(f"({n}, 0, 's{n}')" for n in range(5000)))
    cdc.add_database(on_delete="soft")
    cdc.wait()
    done = threading.Event()
    writes = []

    def write():
        session = my.session()
        while not done.is_set():
            n = len(writes)
            try:
                session.execute(f"""
                    UPDATE t SET n = n + 1 WHERE id = {n * 7 % 5000}; DELETE FROM t WHERE id = {n * 13 % 5000};
                    REPLACE INTO t (id, n) VALUES ({5000 + n}, 1)""")
                writes.append(n)
            except pymysql.OperationalError as error:
                if error.args[0] != ER.LOCK_DEADLOCK:
                    raise

    with concurrent.futures.ThreadPoolExecutor() as pool:
        writer = pool.submit(write)
        try:
            subprocess.run(
                [
                    "pt-online-schema-change",
                    "--no-version-check",
                    "--execute",
                    "--recursion-method=none",
                    "--chunk-size=200",
                    "--alter=ADD zone INT NOT NULL DEFAULT 4 AFTER id, MODIFY n BIGINT NOT NULL",
                    f"S={my.server.socket},u=root,D={my.name},t=t",
                ],
                check=True,
                timeout=120,
            )
            swapped = len(writes)
            cdc.poll(lambda: writer.done() or len(writes) > swapped + 20)
        finally:
            done.set()
        writer.result()
    assert swapped > 0
    cdc.assert_equal()
    assert states(cdc) == {"t": "streaming"}


class Shards:
    """Three shards with equal ids behind one route. The last is reached through a source of its own."""

    def __init__(self, my, pg, cdc, mode="hard"):
        self.my, self.pg = my, pg
        self.sources = [cdc, Cdc(my, pg, "far")]
        for n in (1, 2, 3):
            my.execute(
                f"CREATE TABLE o{n} (id INT PRIMARY KEY, a INT, b INT); INSERT INTO o{n} VALUES (1, {n}, 5), (2, 6, 7)"
            )
        for source, pattern in zip(self.sources, ["o[12]\\d*", "o3"], strict=True):
            source.add_source()
            source.call("add_route", source.source, f"{my.name}\\.{pattern}", "public.orders", on_delete=mode)
        self.live = "NOT is_deleted" if mode == "soft" else "true"
        self.check()

    def check(self):
        for source in self.sources:
            source.wait()
        for table in self.my.tables():
            where = f"_cdc_table = '{self.my.name}.{table}' AND {self.live}"
            assert_rows_equal(self.my, table, self.pg, "orders", where)

    def alter_each(self, clause, write, check_between=True):
        for n in (1, 3, 2):
            self.my.execute(f"ALTER TABLE o{n} {clause}")
            for shard in (1, 2, 3):
                self.my.execute(write.format(f"o{shard}"))
            if check_between:
                self.check()
            else:
                for source in self.sources:
                    source.wait()
        self.check()

    def resyncs(self):
        return [event["message"] for source in self.sources for event in source.events("resync")]


@pytest.mark.one_server
@pytest.mark.resyncs
def test_shards_get_one_alter_at_different_times(my, pg, cdc):
    shards = Shards(my, pg, cdc)
    for source in shards.sources:
        source.call("alter_source", source.source, on_ddl="evolve")
    write = "UPDATE {} SET id = id + 10 ORDER BY id DESC LIMIT 1"
    shards.alter_each("ADD c INT NOT NULL DEFAULT 9 FIRST", write)
    shards.alter_each("MODIFY a BIGINT", write)
    shards.alter_each("CHANGE a b BIGINT, CHANGE b a INT", write, check_between=False)
    shards.alter_each("CHANGE c d INT NOT NULL DEFAULT 9", write, check_between=False)
    shards.alter_each("DROP a", write)
    assert shards.resyncs() == []
    shards.alter_each("MODIFY b SMALLINT", write)
    assert pg.rows("SELECT DISTINCT pg_typeof(b)::text, d FROM orders") == [("smallint", 9)]
    assert list(pg.dicts("SELECT * FROM orders")[0]) == ["_cdc_source", "_cdc_table", "id", "b", "d"]


@pytest.mark.one_server
def test_shards_change_their_key_at_different_times(my, pg, cdc):
    shards = Shards(my, pg, cdc)
    for n in (1, 3, 2):
        my.execute(f"ALTER TABLE o{n} DROP PRIMARY KEY, ADD PRIMARY KEY (id, b); INSERT INTO o{n} VALUES (1, 0, 99)")
        my.execute("UPDATE o1 SET a = a + 1; UPDATE o2 SET a = a + 1")
        shards.check()
    assert shards.resyncs() == []
    assert pg.column("SELECT indisprimary FROM pg_index WHERE indrelid = 'orders'::regclass") == [True]


@pytest.mark.one_server
def test_each_shard_comes_and_goes_alone(my, pg, cdc):
    shards = Shards(my, pg, cdc, "soft")
    my.execute("TRUNCATE o1; CREATE TABLE o11 LIKE o1; INSERT INTO o11 VALUES (1, 1, 1); RENAME TABLE o2 TO o22")
    shards.check()
    assert shards.resyncs() == []
    my.execute("DROP TABLE o11")
    shards.check()
    assert pg.rows("SELECT _cdc_table, count(*) FROM orders WHERE is_deleted GROUP BY 1 ORDER BY 1") == [
        (f"{my.name}.o1", 2),
        (f"{my.name}.o11", 1),
    ]
    assert pg.value("SELECT count(*) FROM orders") == 7
