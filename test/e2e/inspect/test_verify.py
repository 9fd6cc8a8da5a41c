"""verify finds what differs and nothing that is only in flight, and resync mends it."""

import random
import threading

import psycopg
import pytest
from harness.background import Repeat


def problems(cdc, target):
    return sorted((row["problem"], *row["key"].values()) for row in cdc.select("verify", target))


def fill(my, rows):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY, v INT, w INT DEFAULT 0)")
    my.execute("INSERT INTO t (id, v) VALUES " + ", ".join(f"({i}, {i})" for i in range(1, rows + 1)))


def writing(my, next_statement, first="DO 0", pause=0):
    session = my.session()
    session.execute(first)
    return Repeat(lambda: session.execute(next_statement()), pause)


@pytest.mark.parametrize("on_delete", ["hard", "soft"])
def test_finds_and_mends_what_the_binlog_never_saw(my, pg, cdc, on_delete):
    fill(my, 50)
    target = cdc.follow("t", on_delete=on_delete)
    my.execute("DELETE FROM t WHERE id = 50")
    assert problems(cdc, target) == []
    my.execute("SET sql_log_bin = 0; DELETE FROM t WHERE id = 1; UPDATE t SET v = NULL WHERE id = 2")
    my.execute("INSERT INTO t VALUES (50, 0, 0); SET sql_log_bin = 1")
    pg.execute(f"DELETE FROM {target} WHERE id = 3; UPDATE {target} SET w = 1 WHERE id = 4")
    pg.execute(f"INSERT INTO {target} (id) VALUES (70)")

    found = {row.pop("key")["id"]: row for row in cdc.select("verify", target)}
    assert {key: row["problem"] for key, row in found.items()} == {
        **dict.fromkeys([1, 70], "extra"),
        **dict.fromkeys([2, 4], "different"),
        **dict.fromkeys([3, 50], "missing"),
    }
    assert found[2]["source_row"] == {"id": 2, "v": None, "w": 0}
    assert found[2]["target_row"] == {"id": 2, "v": 2, "w": 0}
    assert (found[1]["source_row"], found[3]["target_row"]) == (None, None)
    assert pg.value("SELECT pg_current_xact_id_if_assigned() FROM mysql_cdc.verify(%s) LIMIT 1", [target]) is None

    cdc.call("resync", target)
    cdc.assert_equal("t")
    assert problems(cdc, target) == []


@pytest.mark.one_server
def test_kept_rows_are_not_extra(my, pg, cdc):
    fill(my, 3)
    target = cdc.follow("t", on_delete="ignore")
    my.execute("DELETE FROM t WHERE id = 1")
    pg.execute(f"UPDATE {target} SET v = 0 WHERE id = 2")
    assert problems(cdc, target) == [("different", 2)]


@pytest.mark.one_server
def test_more_rows_than_fit_in_memory_with_a_key_in_another_order(my, pg, cdc):
    my.execute("CREATE TABLE t (a ENUM('z', 'a'), b VARCHAR(9), body TEXT, PRIMARY KEY (a, b))")
    rows = (f"({i % 2 + 1}, '{'aB'[i % 3 % 2]}{i}', REPEAT('x', {i % 7 * 500}))" for i in range(3000))
    my.execute("INSERT INTO t VALUES " + ", ".join(rows))
    pg.server.set("mysql_cdc.chunk_rows", 700)
    target = cdc.follow("t")
    pg.execute("SET work_mem = '64kB'")
    assert problems(cdc, target) == []
    pg.execute(f"UPDATE {target} SET body = body || '!'")
    assert [row[0] for row in problems(cdc, target)] == ["different"] * 3000


def test_a_table_with_no_key_is_compared_by_counts(my, pg, cdc):
    my.execute("CREATE TABLE t (v INT); INSERT INTO t VALUES (1), (1), (1), (2), (NULL)")
    target = cdc.follow("t")
    assert cdc.select("verify", target) == []
    pg.execute(f"DELETE FROM {target} WHERE v = 1; INSERT INTO {target} VALUES (1), (NULL)")
    assert sorted(cdc.select("verify", target), key=lambda row: row["problem"]) == [
        {"key": None, "problem": "extra", "source_row": None, "target_row": {"v": None}},
        *[{"key": None, "problem": "missing", "source_row": {"v": 1}, "target_row": None}] * 2,
    ]
    cdc.call("resync", target)
    cdc.assert_equal("t")


@pytest.mark.one_server
def test_each_shard_of_a_route(my, pg, cdc):
    for shard in ("s1", "s2"):
        my.execute(f"CREATE TABLE {shard} (id INT PRIMARY KEY); INSERT INTO {shard} VALUES (1), (2)")
    cdc.add_source()
    cdc.call("add_route", cdc.source, rf"{my.name}\.s\d", "public.merged")
    assert problems(cdc, "merged") == []
    pg.execute("DELETE FROM merged WHERE id = 2 AND _cdc_table LIKE '%s2'")
    (row,) = cdc.select("verify", "merged")
    assert (row["problem"], row["key"]) == ("missing", {"_cdc_source": "src", "_cdc_table": f"{my.name}.s2", "id": 2})


@pytest.mark.one_server
def test_foreign_partitions(my, pg, cdc):
    fill(my, 20)
    remote = pg.server.create_database()
    remote.execute("CREATE TABLE high (id int PRIMARY KEY, v int, w int)")
    options = psycopg.conninfo.conninfo_to_dict(remote.dsn)
    pg.execute(f"""
        CREATE EXTENSION postgres_fdw;
        CREATE SERVER shard FOREIGN DATA WRAPPER postgres_fdw
          OPTIONS (host '{options["host"]}', port '{options["port"]}', dbname '{remote.name}');
        CREATE USER MAPPING FOR CURRENT_USER SERVER shard OPTIONS (user 'postgres');
        CREATE TABLE t (id int, v int, w int) PARTITION BY RANGE (id);
        CREATE TABLE low PARTITION OF t (PRIMARY KEY (id)) FOR VALUES FROM (0) TO (10);
        CREATE FOREIGN TABLE high PARTITION OF t FOR VALUES FROM (10) TO (100) SERVER shard""")
    cdc.follow("t", target="public.t")
    assert problems(cdc, "t") == []
    pg.execute("UPDATE t SET v = 0 WHERE id IN (5, 15)")
    with writing(my, lambda: "UPDATE t SET v = v + 1 WHERE id IN (6, 16)"):
        assert problems(cdc, "t") == [("different", 5), ("different", 15)]


@pytest.mark.parametrize("image", ["FULL", "MINIMAL"])
@pytest.mark.refetches
def test_nothing_false_under_load(my, pg, cdc, image):
    fill(my, 300)
    pg.server.set("mysql_cdc.chunk_rows", 40)
    target = cdc.follow("t")
    pg.execute(f"UPDATE {target} SET w = 1 WHERE id = 300")
    generator = random.Random(5)

    def change():
        key = generator.randint(2, 60)
        return generator.choice(
            [
                "UPDATE t SET v = v + 1 WHERE id = 1",
                f"DELETE FROM t WHERE id = {key}",
                f"REPLACE INTO t (id, v) VALUES ({key}, {generator.randint(0, 1)})",
                f"UPDATE IGNORE t SET id = -id WHERE id IN ({key}, -{key}) LIMIT 1",
            ]
        )

    with writing(my, change, f"SET binlog_row_image = {image}"):
        for _ in range(4):
            assert problems(cdc, target) == [("different", 300)]


@pytest.mark.one_server
def test_nothing_false_while_cascades_change_rows(my, cdc):
    my.execute("""
        CREATE TABLE parent (id INT PRIMARY KEY);
        CREATE TABLE child (id INT PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES parent (id) ON UPDATE CASCADE);
        INSERT INTO parent VALUES (1); INSERT INTO child VALUES (1, 1), (2, 1)""")
    cdc.add_table("parent")
    target = cdc.follow("child")
    with writing(my, lambda: "UPDATE parent SET id = id + 1", pause=0.02):
        for _ in range(3):
            assert problems(cdc, target) == []


@pytest.mark.one_server
def test_a_wrong_row_that_changes_meanwhile_is_read_again(my, pg, cdc):
    fill(my, 3)
    # The query holds verify up between its read of the target and the end of its read of the source.
    pg.execute("""
        CREATE FUNCTION gate(v int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$ BEGIN
          IF current_setting('application_name') = 'verifier' THEN PERFORM pg_advisory_xact_lock(1); END IF;
          RETURN v;
        END $$""")
    target = cdc.follow("t", query="SELECT id, public.gate(v) AS v, w FROM t")
    verifier = pg.session()
    verifier.execute("SET application_name = verifier")
    pg.execute(f"UPDATE {target} SET w = 1 WHERE id IN (1, 2); SELECT pg_advisory_lock(1)")
    found = []
    thread = threading.Thread(
        target=lambda: found.extend(verifier.dicts(f"SELECT * FROM mysql_cdc.verify('{target}')"))
    )
    thread.start()
    cdc.poll(lambda: pg.value("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"), 1)
    pg.execute(f"UPDATE {target} SET w = (id - 1) * 8 WHERE id IN (1, 2); SELECT pg_advisory_unlock(1)")
    thread.join()
    assert [row["target_row"] for row in found] == [{"id": 2, "v": 2, "w": 8}]


def test_a_paused_source(my, pg, cdc):
    fill(my, 5)
    target = cdc.follow("t")
    cdc.pause()
    pg.execute(f"DELETE FROM {target} WHERE id = 5")
    my.execute("DELETE FROM t WHERE id = 1; UPDATE t SET id = 9 WHERE id = 2; CREATE TABLE other (id INT)")
    my.execute("SET binlog_row_image = MINIMAL; UPDATE t SET v = 0 WHERE id = 3; INSERT INTO t (id) VALUES (6)")
    assert problems(cdc, target) == [("missing", 5)]
    my.execute("TRUNCATE t")
    with pytest.raises(psycopg.errors.ObjectNotInPrerequisiteState, match="(?s)cannot tell.*paused"):
        cdc.select("verify", target)
    cdc.resume()
    assert problems(cdc, target) == []


@pytest.mark.one_server
def test_a_worker_that_cannot_write(my, pg, cdc):
    fill(my, 2)
    target = cdc.follow("t")
    pg.execute(f"ALTER TABLE {target} ADD CHECK (v < 5)")
    my.execute("INSERT INTO t VALUES (3, 9, 0)")
    cdc.wait_for_state("retrying")
    assert problems(cdc, target) == []
    cdc.call("alter_source", cdc.source, on_error="isolate")
    cdc.poll(lambda: cdc.table_status("t")["state"], "failed")
    with pytest.raises(psycopg.errors.ObjectNotInPrerequisiteState, match="has failed"):
        cdc.select("verify", target)


@pytest.mark.one_server
def test_it_can_be_cancelled(my, pg, cdc):
    fill(my, 2)
    target = cdc.follow("t")
    my.execute("LOCK TABLES t WRITE")
    pg.execute("SET statement_timeout = '300ms'")
    with pytest.raises(psycopg.errors.QueryCanceled):
        cdc.select("verify", target)
    my.execute("UNLOCK TABLES")
    pg.execute("RESET statement_timeout")
    assert problems(cdc, target) == []


@pytest.mark.one_server
def test_the_caller_must_see_the_whole_target(my, pg, cdc):
    fill(my, 2)
    pg.execute(f"""
        CREATE ROLE keeper LOGIN;
        GRANT CREATE ON DATABASE {pg.name} TO keeper;
        GRANT USAGE ON SCHEMA mysql_cdc TO keeper;
        GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA mysql_cdc TO keeper;
        GRANT SELECT ON mysql_cdc.sources, mysql_cdc.tables TO keeper;
        GRANT USAGE ON FOREIGN DATA WRAPPER mysql_cdc TO keeper""")
    cdc.pg = pg.session(user="keeper")
    target = cdc.follow("t")
    pg.execute(f"ALTER TABLE {target} OWNER TO CURRENT_USER")
    with pytest.raises(psycopg.errors.InsufficientPrivilege, match="GRANT SELECT"):
        cdc.select("verify", target)
    pg.execute(f"GRANT ALL ON {target} TO keeper")
    assert problems(cdc, target) == []
    pg.execute(f"ALTER TABLE {target} ENABLE ROW LEVEL SECURITY")
    with pytest.raises(psycopg.errors.InsufficientPrivilege, match="row security"):
        cdc.select("verify", target)
    with pytest.raises(psycopg.errors.UndefinedObject, match="not the target"):
        cdc.select("verify", "pg_class")


@pytest.mark.one_server
@pytest.mark.parametrize(
    ("earlier", "later", "words"),
    [
        ("DO 0", "SET binlog_format = STATEMENT; DELETE FROM child", "logged as a statement"),
        ("DO 0", "DELETE FROM parent", "may cascade"),
        ("XA START 'x'; DELETE FROM child; XA END 'x'; XA PREPARE 'x'", "XA COMMIT 'x'", "XA transaction"),
    ],
    ids=["statement", "cascade", "xa"],
)
@pytest.mark.resyncs
def test_a_pending_change_without_a_row_event_is_not_guessed_at(my, cdc, earlier, later, words):
    my.execute("""
        CREATE TABLE parent (id INT PRIMARY KEY);
        CREATE TABLE child (id INT PRIMARY KEY, FOREIGN KEY (id) REFERENCES parent (id) ON DELETE CASCADE);
        INSERT INTO parent VALUES (1); INSERT INTO child VALUES (1)""")
    target = cdc.follow("child")
    my.execute(earlier)
    cdc.wait()
    cdc.pause()
    my.execute(later)
    with pytest.raises(psycopg.errors.ObjectNotInPrerequisiteState, match=words):
        cdc.select("verify", target)
    cdc.resume()
    assert problems(cdc, target) == []


@pytest.mark.one_server
def test_a_transaction_that_blocks_the_worker(my, pg, cdc):
    fill(my, 3)
    target = cdc.follow("t")
    pg.execute(f"BEGIN ISOLATION LEVEL REPEATABLE READ; UPDATE {target} SET w = 1 WHERE id IN (1, 2)")
    my.execute("UPDATE t SET v = 0 WHERE id = 1")
    assert problems(cdc, target) == [("different", 2)]
    pg.execute("ROLLBACK")
    cdc.assert_equal("t")
