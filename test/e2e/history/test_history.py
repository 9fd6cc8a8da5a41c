"""`history => true`: every change once and in order, with what caused it."""

import pytest
from harness import Cdc, poll
from harness.background import Repeat
from harness.model import COLUMNS, Model


def told(pg, target):
    columns = "op, (data->>'id')::int, (data->>'zone')::int, data->>'note'"
    return pg.rows(f"SELECT {columns} FROM {target}_history ORDER BY id")


@pytest.mark.one_server
@pytest.mark.parametrize("image", ["FULL", "MINIMAL"])
def test_every_change_is_there_in_order_in_every_mode(my, pg, cdc, image):
    my.execute(f"CREATE TABLE t ({COLUMNS}); SET binlog_row_image = {image}")
    targets = [cdc.follow("t", target=f"public.{m}", on_delete=m, history=True) for m in ("hard", "soft", "ignore")]
    model = Model(my, seed=2, keys=8)
    for statements in (5, 300, 20):
        model.transact(statements)
    cdc.wait()
    for target in targets:
        assert told(pg, target) == model.changes
        assert pg.value(f"SELECT bool_and(key = data - 'zone' - 'note' AND cause = 'change') FROM {target}_history")


@pytest.mark.one_server
def test_crashes_neither_lose_nor_repeat_a_change(my, pg, cdc):
    my.execute(f"CREATE TABLE t ({COLUMNS})")
    target = cdc.follow("t", on_delete="soft", history=True)
    model = Model(my.session(), seed=3)
    with Repeat(lambda: model.transact(5)) as load:
        for _ in range(2):
            before = len(told(pg, target))
            poll(lambda before=before: len(told(pg, target)) > before + 50)
            pg.server.crash()
        load.advance(10)
    cdc.assert_equal()
    assert told(pg, target) == model.changes


def test_the_statement_and_its_connection_are_told_for_a_cascade_too(flavour, new_mysql, pg):
    options = [] if flavour.startswith("mariadb") else ["--binlog-rows-query-log-events", "--gtid-mode=ON"]
    my = new_mysql(*options, "--loose-enforce-gtid-consistency").create_database()
    cdc = Cdc(my, pg)
    my.execute("""
        CREATE TABLE parent (id INT PRIMARY KEY);
        CREATE TABLE child (id INT PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES parent (id) ON DELETE CASCADE);
        INSERT INTO parent VALUES (1); INSERT INTO child VALUES (7, 1)""")
    targets = [cdc.follow(table, on_delete="soft", history=True) for table in ("parent", "child")]
    my.execute("DELETE FROM parent WHERE id = 1")
    cdc.wait()
    parent, child = (pg.dicts(f"SELECT * FROM {target}_history ORDER BY id") for target in targets)
    assert [(row["op"], row["cause"]) for row in parent] == [("+I", "copy"), ("-D", "change")]
    assert (child[1]["op"], child[1]["key"], child[1]["data"]) == ("-D", {"id": 7}, {"id": 7, "p": 1})
    assert child[1]["cause"] == ("change" if flavour == "mysql96" else "cascade")
    for row in (parent[1], child[1]):
        assert row["statement"] == "DELETE FROM parent WHERE id = 1"
        assert row["connection_id"] == (None if flavour.startswith("mariadb") else my.value("SELECT CONNECTION_ID()"))
        assert row["position"].startswith("binlog.")
        assert row["gtid"]
        assert row["committed_at"] == pg.value(f"SELECT deleted_at FROM {targets[0]}")


@pytest.mark.servers("mariadb")
def test_a_long_statement_is_whole_in_its_first_record(my, pg, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY)")
    target = cdc.follow("t", history=True)
    statement = "INSERT INTO t VALUES " + ", ".join(f"({i})" for i in range(3000))
    my.execute(statement)
    cdc.wait()
    assert pg.column(f"SELECT statement FROM {target}_history ORDER BY id") == [statement] + [statement[:1024]] * 2999


@pytest.mark.one_server
def test_a_resync_leaves_the_net_differences_and_a_truncate_each_row(my, pg, cdc):
    my.execute(f"CREATE TABLE t ({COLUMNS}); INSERT INTO t VALUES (1, 0, 'same'), (2, 0, 'old'), (3, 0, 'gone')")
    target = cdc.follow("t", on_delete="soft", history=True)
    pg.execute(f"TRUNCATE {target}_history")
    my.execute("""SET sql_log_bin = 0; UPDATE t SET note = 'x' WHERE id = 2; UPDATE t SET note = 'new' WHERE id = 2;
                  DELETE FROM t WHERE id = 3; INSERT INTO t VALUES (4, 0, 'added'); SET sql_log_bin = 1""")
    cdc.call("resync", target)
    cdc.wait()
    assert told(pg, target) == [("-U", 2, 0, "old"), ("+U", 2, 0, "new"), ("+I", 4, 0, "added"), ("-D", 3, 0, "gone")]
    my.execute("TRUNCATE t")
    cdc.wait()
    assert sorted(told(pg, target)[4:]) == [("-D", 1, 0, "same"), ("-D", 2, 0, "new"), ("-D", 4, 0, "added")]
    assert pg.column(f"SELECT cause FROM {target}_history ORDER BY id") == ["resync"] * 4 + ["truncate"] * 3


@pytest.mark.one_server
def test_history_shows_only_what_the_query_lets_through(my, pg, cdc):
    my.execute(f"CREATE TABLE t ({COLUMNS})")
    target = cdc.follow("t", history=True, query="SELECT id, zone, left(note, 1) AS note FROM t WHERE zone > 0")
    my.execute("""INSERT INTO t VALUES (1, 0, 'hidden'), (2, 0, 'never'); UPDATE t SET note = 'secret' WHERE id = 1;
                  UPDATE t SET zone = 1 WHERE id = 1; UPDATE t SET zone = 2 WHERE id = 1;
                  UPDATE t SET zone = 0 WHERE id = 1; DELETE FROM t""")
    cdc.wait()
    assert told(pg, target) == [("+I", 1, 1, "s"), ("-U", 1, 1, "s"), ("+U", 1, 2, "s"), ("-D", 1, 2, "s")]


@pytest.mark.one_server
def test_a_table_with_no_key_has_history_too(my, pg, cdc):
    my.execute("CREATE TABLE t (a INT)")
    target = cdc.follow("t", history=True)
    my.execute("BEGIN; INSERT INTO t VALUES (1); UPDATE t SET a = 2; DELETE FROM t; COMMIT")
    cdc.wait()
    expected = [("+I", None, 1), ("-U", None, 1), ("+U", None, 2), ("-D", None, 2)]
    assert pg.rows(f"SELECT op, key, (data->>'a')::int FROM {target}_history ORDER BY id") == expected


@pytest.mark.one_server
def test_the_shards_of_a_route_share_one_order(my, pg, cdc):
    my.execute("CREATE TABLE s1 (id INT PRIMARY KEY); CREATE TABLE s2 LIKE s1")
    cdc.add_source()
    cdc.call("add_route", cdc.source, rf"{my.name}\.s\d", "public.merged", history=True)
    cdc.wait()
    my.execute("; ".join(["BEGIN", *(f"INSERT INTO s{1 + i % 2} VALUES ({i})" for i in range(6)), "COMMIT"]))
    cdc.wait()
    assert pg.column("SELECT (key->>'id')::int FROM merged_history ORDER BY id") == list(range(6))


@pytest.mark.one_server
def test_no_change_is_applied_that_history_cannot_take(my, pg, cdc, impatient):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY)")
    pg.execute("CREATE ROLE scribe")
    cdc.add_source(writer="scribe")
    target = cdc.follow("t", history=True)
    pg.execute(f"REVOKE INSERT ON {target}_history FROM scribe")
    my.execute("INSERT INTO t VALUES (1)")
    grant = f"GRANT INSERT ON {target}_history TO scribe;"
    assert grant in poll(lambda: cdc.status()["last_error"])
    assert pg.value(f"SELECT count(*) FROM {target}") == 0
    pg.execute(grant)
    cdc.assert_equal()
    assert pg.value(f"SELECT count(*) FROM {target}_history") == 1


@pytest.mark.one_server
def test_its_trigger_finds_each_row_by_the_indexes_of_the_target(my, pg, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY, n INT, KEY (n))")
    target = cdc.follow("t", history=True)
    pg.execute(f"""
        CREATE TABLE found (count bigint);
        CREATE FUNCTION look() RETURNS trigger LANGUAGE plpgsql SET enable_seqscan = off AS $$ BEGIN
          INSERT INTO public.found SELECT count(*) FROM {target} WHERE n = (NEW.data ->> 'n')::int; RETURN NULL; END $$;
        CREATE TRIGGER look AFTER INSERT ON {target}_history FOR EACH ROW WHEN (NEW.op <> '-U') EXECUTE FUNCTION look();
        ALTER TABLE {target}_history ENABLE ALWAYS TRIGGER look""")
    my.execute("INSERT INTO t VALUES " + ", ".join(f"({n}, {n})" for n in range(200)) + "; UPDATE t SET n = n + 200")
    cdc.wait()
    assert pg.column("SELECT count FROM found") == [1] * 400
