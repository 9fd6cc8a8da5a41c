"""What a user's own target brings: defaults, constraints, triggers, further indexes, and other writers."""

import pytest
from harness import poll

pytestmark = pytest.mark.one_server


@pytest.fixture
def t(my, impatient):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 1), (2, 2)")


def error_of(cdc):
    return poll(lambda: cdc.status()["last_error"])


def add_trigger(pg, table, when, body, name="watch", kind=""):
    pg.execute(f"""
        CREATE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {body}; END $$;
        CREATE {kind} TRIGGER {name} {when.format(table)} FOR EACH ROW EXECUTE FUNCTION {name}();
        ALTER TABLE {table} ENABLE ALWAYS TRIGGER {name}""")


def test_other_columns_get_defaults_in_new_rows_and_stay_in_old_ones(my, pg, cdc, t):
    pg.execute("""
        CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, v int, tag text DEFAULT 'new',
                        n int GENERATED ALWAYS AS IDENTITY, twice int GENERATED ALWAYS AS (v * 2) STORED)""")
    cdc.follow("t", target="public.t")
    pg.execute("UPDATE t SET tag = 'old'")
    my.execute("BEGIN; UPDATE t SET v = 5; DELETE FROM t WHERE id = 2; INSERT INTO t VALUES (2, 6); COMMIT")
    cdc.wait()
    assert pg.rows("SELECT * FROM t ORDER BY id") == [(1, 5, "old", 1, 10), (2, 6, "new", 3, 12)]


def test_an_integer_mark_gets_0_and_1(my, pg, cdc, t):
    pg.execute("CREATE TABLE t (id int PRIMARY KEY, v int, is_deleted smallint, deleted_at timestamp)")
    cdc.follow("t", target="public.t", on_delete="soft")
    my.execute("DELETE FROM t WHERE id = 2")
    cdc.wait()
    assert pg.rows("SELECT is_deleted, deleted_at IS NULL FROM t ORDER BY id") == [(0, True), (1, False)]


def test_a_refused_row_is_named_with_table_key_and_position(my, pg, cdc, t):
    pg.execute("CREATE TABLE t (id int PRIMARY KEY, v int CONSTRAINT small CHECK (v < 10))")
    cdc.follow("t", target="public.t")
    my.execute("INSERT INTO t VALUES (3, 3), (4, 40), (5, 5)")
    error = error_of(cdc)
    assert '"small"' in error
    assert f"applying {my.name}.t to public.t, key (id)=(4), at binlog." in error
    pg.execute("ALTER TABLE t DROP CONSTRAINT small")
    cdc.assert_equal()


def test_triggers_see_every_change_in_order_and_other_targets_as_they_were(my, pg, cdc, t):
    my.execute("CREATE TABLE other (id INT PRIMARY KEY)")
    pg.execute("CREATE TABLE t (id int PRIMARY KEY, v int); CREATE TABLE seen (n serial, op text, id int, others int)")
    other = cdc.follow("other")
    cdc.follow("t", target="public.t")
    log = f"INSERT INTO public.seen (op, id, others) SELECT TG_OP, coalesce(NEW.id, OLD.id), count(*) FROM {other}"
    add_trigger(pg, "t", "AFTER INSERT OR UPDATE OR DELETE ON {}", f"{log}; RETURN NULL")
    add_trigger(pg, "t", "AFTER INSERT ON {}", "RAISE 'fired'", name="ordinary")
    pg.execute("ALTER TABLE t ENABLE TRIGGER ordinary")
    my.execute("""BEGIN; INSERT INTO t VALUES (9, 0); INSERT INTO other VALUES (1); UPDATE t SET v = 7 WHERE id = 9;
                  UPDATE t SET v = 8 WHERE id = 9; INSERT INTO other VALUES (2); DELETE FROM t WHERE id = 1;
                  INSERT INTO other VALUES (3); COMMIT""")
    cdc.assert_equal()
    expected = [("INSERT", 9, 0), ("UPDATE", 9, 1), ("UPDATE", 9, 1), ("DELETE", 1, 2)]
    assert pg.rows("SELECT op, id, others FROM seen ORDER BY n") == expected


def test_a_before_trigger_may_change_or_drop_a_row(my, pg, cdc, t):
    pg.execute("CREATE TABLE t (id int PRIMARY KEY, v int)")
    body = "IF NEW.id = 2 THEN RETURN NULL; END IF; NEW.v := -NEW.v; RETURN NEW"
    add_trigger(pg, "t", "BEFORE INSERT OR UPDATE OF v ON {}", body)
    cdc.follow("t", target="public.t")
    my.execute("UPDATE t SET v = v + 10")
    cdc.wait()
    assert pg.rows("SELECT * FROM t") == [(1, -11)]


def test_truncate_takes_the_rows_that_a_trigger_rewrites_meanwhile(my, pg, cdc, t):
    pg.execute("CREATE TABLE t (id int PRIMARY KEY, v int)")
    add_trigger(pg, "t", "AFTER DELETE ON {}", "UPDATE public.t SET v = 0; RETURN NULL")
    cdc.follow("t", target="public.t")
    my.execute("TRUNCATE t")
    cdc.assert_equal()


def test_a_deferred_trigger_and_a_partition_run_as_their_own_owner(my, pg, cdc, t):
    pg.execute("""
        CREATE ROLE parent; CREATE ROLE child;
        CREATE TABLE seen (who name); GRANT INSERT ON seen TO PUBLIC;
        CREATE TABLE t (id int PRIMARY KEY, v int, who name DEFAULT current_user) PARTITION BY LIST (id);
        CREATE TABLE part PARTITION OF t DEFAULT;
        ALTER TABLE t OWNER TO parent; ALTER TABLE part OWNER TO child""")
    body = "INSERT INTO public.seen VALUES (current_user); RETURN NULL"
    add_trigger(pg, "part", "AFTER INSERT ON {} INITIALLY DEFERRED", body, kind="CONSTRAINT")
    cdc.follow("t", target="public.t")
    assert pg.column("SELECT who FROM t") == ["parent"] * 2
    assert pg.column("SELECT who FROM seen") == ["child"] * 2


def test_values_of_a_further_unique_index_may_change_hands(my, pg, cdc, t):
    pg.execute("CREATE TABLE t (id int PRIMARY KEY, v int UNIQUE)")
    cdc.follow("t", target="public.t")
    my.execute("""BEGIN; UPDATE t SET v = 3 WHERE id = 2; UPDATE t SET v = 2 WHERE id = 1;
                  UPDATE t SET v = 1 WHERE id = 2; INSERT INTO t VALUES (0, 3); COMMIT""")
    cdc.assert_equal()
    assert cdc.events("error") == []


@pytest.mark.refetches
def test_a_resync_gets_past_stale_rows_in_a_further_unique_index(my, pg, cdc, t):
    my.execute("ALTER TABLE t ADD UNIQUE (v); INSERT INTO t VALUES (3, 3)")
    pg.execute("CREATE TABLE t (id int PRIMARY KEY, v int UNIQUE); INSERT INTO t VALUES (1, 2), (2, 1), (9, 3)")
    cdc.add_table("t", target="public.t", adopt=True)
    cdc.assert_equal()


def test_a_unique_index_that_the_source_lacks_costs_no_row(my, pg, cdc, t):
    pg.execute("CREATE TABLE t (id int PRIMARY KEY, v int UNIQUE)")
    cdc.follow("t", target="public.t")
    my.execute("INSERT INTO t VALUES (3, 1)")
    assert "t_v_key" in error_of(cdc)
    assert pg.column("SELECT id FROM t ORDER BY id") == [1, 2]


def test_a_row_without_a_partition_may_be_deleted_but_not_inserted(my, pg, cdc, t):
    pg.execute("""CREATE TABLE t (id int PRIMARY KEY, v int) PARTITION BY LIST (id);
                  CREATE TABLE one PARTITION OF t FOR VALUES IN (1);
                  CREATE TABLE two PARTITION OF t FOR VALUES IN (2)""")
    cdc.follow("t", target="public.t")
    pg.execute("ALTER TABLE t DETACH PARTITION one")
    my.execute("DELETE FROM t WHERE id = 1")
    cdc.assert_equal()
    my.execute("INSERT INTO t VALUES (3, 3)")
    assert "no partition" in error_of(cdc)
    pg.execute("CREATE TABLE three PARTITION OF t FOR VALUES IN (3)")
    cdc.assert_equal()


def test_a_large_value_is_stored_once_and_follows_its_row(my, pg, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY, zone INT, body LONGTEXT)")
    my.execute("INSERT INTO t VALUES (1, 0, REPEAT('x', 100000))")
    pg.execute("""CREATE TABLE t (id int, zone int, body text, PRIMARY KEY (id, zone)) PARTITION BY RANGE (zone);
                  ALTER TABLE t ALTER body SET STORAGE EXTERNAL;
                  CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (5);
                  CREATE TABLE high PARTITION OF t DEFAULT""")
    cdc.follow("t", target="public.t")
    toast = pg.value("SELECT reltoastrelid::regclass::text FROM pg_class WHERE relname = 'low'")
    stored = pg.value(f"SELECT DISTINCT chunk_id FROM {toast}")
    my.execute("UPDATE t SET zone = 1")
    cdc.assert_equal()
    assert pg.value(f"SELECT DISTINCT chunk_id FROM {toast}") == stored
    my.execute("SET binlog_row_image = MINIMAL; UPDATE t SET zone = 7; UPDATE t SET id = 2")
    cdc.assert_equal()


def test_a_published_target_needs_a_replica_identity(my, pg, cdc, t):
    pg.execute("CREATE TABLE t (id int UNIQUE, v int); CREATE PUBLICATION p FOR TABLE t")
    cdc.follow("t", target="public.t")
    my.execute("UPDATE t SET v = 0")
    assert "replica identity" in error_of(cdc)
    pg.execute("ALTER TABLE t REPLICA IDENTITY FULL")
    cdc.assert_equal()


@pytest.mark.parametrize(
    ("theirs", "ours", "expected"),
    [
        ("UPDATE t SET tag = 'x' WHERE id = 1", "UPDATE t SET v = 5 WHERE id = 1", [(1, 5, "x")]),
        ("UPDATE t SET tag = 'x' WHERE id = 1", "DELETE FROM t WHERE id = 1", []),
        ("DELETE FROM t WHERE id = 1", "UPDATE t SET v = 5 WHERE id = 1", [(1, 5, None)]),
        ("UPDATE t SET id = 7 WHERE id = 1", "UPDATE t SET v = 5 WHERE id = 1", [(1, 5, None), (7, 1, None)]),
        ("INSERT INTO t VALUES (3, 0, 'x')", "INSERT INTO t VALUES (3, 5)", [(1, 1, None), (3, 5, "x")]),
    ],
)
def test_a_concurrent_writer_is_waited_out(my, pg, cdc, t, theirs, ours, expected):
    pg.execute("CREATE TABLE t (id int PRIMARY KEY, v int, tag text)")
    cdc.add_source(on_error="isolate")
    cdc.follow("t", target="public.t")
    other = pg.session()
    with other.connection.transaction():
        other.execute(theirs)
        my.execute(ours)
        poll(lambda: pg.value("SELECT count(*) FROM pg_locks WHERE NOT granted"))
    cdc.wait()
    assert pg.rows("SELECT * FROM t WHERE id <> 2 ORDER BY id") == expected


def test_the_worker_follows_what_is_done_to_a_target_by_hand(my, pg, cdc, t):
    pg.execute("CREATE TABLE t (id int PRIMARY KEY, v int)")
    cdc.follow("t", target="public.t")
    pg.execute("ALTER TABLE t ALTER v TYPE text, ADD tag text DEFAULT 'x'; CREATE INDEX ON t (v)")
    pg.execute("ALTER TABLE t RENAME TO u")
    my.execute("INSERT INTO t VALUES (3, 3)")
    cdc.wait()
    assert pg.rows("SELECT * FROM u WHERE v = '3'") == [(3, "3", "x")]
    pg.execute("ALTER TABLE u DROP CONSTRAINT t_pkey")
    my.execute("DELETE FROM t")
    assert "ALTER TABLE public.u ADD UNIQUE (id);" in error_of(cdc)
    pg.execute("ALTER TABLE u ADD UNIQUE (id)")
    cdc.assert_equal()
