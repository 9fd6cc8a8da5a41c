"""as_of gives the rows of a moment in today's columns."""

import datetime
import random

import pytest
from harness import Cdc, poll
from harness.model import COLUMNS, Model
from harness.recovery import as_of, between_transactions, commit, run_script, undo_script
from harness.refusals import refused, statement_in

NOT_COVERED = ("55000", "does not cover", "")


def rows_of(my, sql="SELECT * FROM t"):
    return sorted(my.rows(sql), key=repr)


@pytest.mark.parametrize("image", ["FULL", "MINIMAL"])
def test_every_moment_in_every_mode(my, pg, cdc, image):
    my.execute(f"CREATE TABLE t ({COLUMNS}); INSERT INTO t VALUES (100, 0, 'copied'); SET binlog_row_image = {image}")
    targets = [cdc.follow("t", target=f"public.{m}", on_delete=m, history=True) for m in ("hard", "soft", "ignore")]
    model, moments = Model(my, seed=5, keys=8), {}
    for _ in range(15):
        rows = rows_of(my)
        model.transact(4)
        moments[my.server.binlog_position()] = rows
    time, rows_then = between_transactions(my), rows_of(my)
    my.execute("TRUNCATE t")
    moments[my.server.binlog_position()] = rows_then
    cdc.wait()
    for target in targets:
        for moment, rows in [*moments.items(), (time, rows_then), (pg.value("SELECT now()"), [])]:
            assert as_of(pg, target, moment, "id, zone, note") == rows
    assert set(as_of(pg, "soft", time, "is_deleted, deleted_at")) == {(False, None)}
    for position, gtid in pg.rows("SELECT DISTINCT position, gtid FROM hard_history WHERE gtid IS NOT NULL"):
        assert as_of(pg, "hard", f" {gtid.upper()}\n") == moments[position]
    assert len(pg.rows(f"SELECT * FROM mysql_cdc.as_of(NULL::hard, '{time}')")) == len(rows_then)


def test_values_come_back_as_the_target_had_them(my, pg, cdc):
    my.execute(r"""
        CREATE TABLE t (id BIGINT UNSIGNED PRIMARY KEY, f FLOAT, d DOUBLE, n DECIMAL(30, 10), b BIT(9), bytes BLOB,
                        day DATE NOT NULL, at DATETIME(6), ts TIMESTAMP(3) NULL, span TIME(2), s SET('a', 'b'), j JSON,
                        flag TINYINT(1), words TEXT);
        SET sql_mode = '';
        INSERT INTO t VALUES
          (18446744073709551615, 0.1, -0e0, -1.50, 257, X'00ff', 0, '0001-01-01 00:00:00.000001', '2021-10-31 02:30:00',
           '-838:59:58.99', 'a,b', 'null', 1, '"\\\n😀'),
          (1, 3.4e38, 5e-324, 0, 0, '', '9999-12-31', NULL, NULL, '00:00', '', NULL, 0, ''),
          (2, NULL, 0.30000000000000004, NULL, NULL, NULL, '2020-02-29', NULL, NULL, NULL, NULL, '{"a": [1.0, null]}',
           NULL, 'null'), (3, 1, 1, 1, 1, 1, 0, NULL, NULL, 1, 'b', '2.5', 1, 1)""")
    pg.execute("""
        CREATE TABLE own (id numeric PRIMARY KEY, f real, d float8, n numeric, b bit(9), bytes bytea, day date,
          at timestamp, ts timestamptz, span interval, s text[], j jsonb, flag bool, words varchar(20), mine int,
          twice numeric GENERATED ALWAYS AS (n * 2) STORED)""")
    targets = [cdc.follow("t", target=name, history=True) for name in ("public.made", "public.own")]
    cdc.follow("t", target="public.late")
    pg.execute("SET extra_float_digits = -3; SET IntervalStyle = sql_standard; SET bytea_output = escape")
    cdc.call("alter_table", "late", history=True)
    pg.execute("RESET ALL")
    targets.append("late")
    stored = [sorted(pg.rows(f"SELECT t::text FROM {target} t")) for target in targets]
    for target, added in zip(targets, ["{}", "{mine,twice}", "{}"], strict=True):
        pg.execute("SET TimeZone = UTC")
        assert pg.value(f"""SELECT bool_and(data = to_jsonb(t) - '{added}'::text[])
                            FROM {target} t JOIN {target}_history ON key = jsonb_build_object('id', t.id)""")
        pg.execute("RESET ALL")
    position = commit(my, "DELETE FROM t")
    cdc.wait()
    for target, rows in zip(targets, stored, strict=True):
        sql = f"SELECT t::text FROM mysql_cdc.as_of(NULL::{target}, before => %s::text) t"
        assert sorted(pg.rows(sql, [position])) == rows


@pytest.mark.one_server
@pytest.mark.resyncs
def test_schema_changes(my, pg, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY, a INT, b VARCHAR(9), gone INT, price DECIMAL(5, 2))")
    target = cdc.follow("t", history=True)
    my.execute("INSERT INTO t VALUES (1, 10, 'x', 5, 1.5), (2, 20, 'y', 6, 2.5)")
    first = commit(my, "UPDATE t SET a = 21 WHERE id = 2")
    my.execute("""ALTER TABLE t CHANGE id pk BIGINT, CHANGE a b BIGINT, CHANGE b a VARCHAR(20), DROP gone,
                  ADD state INT NOT NULL DEFAULT 7""")
    second = commit(my, "UPDATE t SET state = 8, price = 2.55 WHERE pk = 2")
    third = commit(my, "UPDATE t SET price = 2.6 WHERE pk = 2")
    cdc.wait()
    columns = "pk, b, a, gone, state"
    assert as_of(pg, target, first, columns) == [(1, 10, "x", 5, None), (2, 20, "y", 6, None)]
    assert as_of(pg, target, second, columns) == [(1, 10, "x", None, 7), (2, 21, "y", None, 7)]
    assert as_of(pg, target, third, "state", "pk = 2") == [(8,)]
    assert as_of(pg, target, third, "b", "pk = 1") == [(10,)]
    assert pg.column("SELECT ended_by FROM mysql_cdc.history_spans ORDER BY until_at") == ["schema", None]

    my.execute("ALTER TABLE t MODIFY price DECIMAL(4, 1), MODIFY b VARCHAR(9)")
    cdc.wait()
    fourth = commit(my, "UPDATE t SET a = 'z' WHERE pk = 2")
    my.execute("ALTER TABLE t DROP PRIMARY KEY, ADD PRIMARY KEY (a)")
    cdc.wait()
    fifth = commit(my, "UPDATE t SET pk = 9")
    cdc.wait()
    assert as_of(pg, target, second, "b, price::text") == [("10", "1.5"), ("21", "2.5")]
    with refused("22000", 'column "?price"? .* cannot hold', "later moment"):
        as_of(pg, target, third)
    assert as_of(pg, target, fourth, "pk, a") == [(1, "x"), (2, "y")]
    assert as_of(pg, target, fourth, "pk", "a = 'y'") == [(2,)]
    assert as_of(pg, target, fifth, "pk, a") == [(1, "x"), (2, "z")]
    assert as_of(pg, target, pg.value("SELECT now()"), "pk, a") == [(9, "x"), (9, "z")]


@pytest.mark.one_server
def test_settings_that_change_types(my, pg, cdc):
    my.execute("""CREATE TABLE t (id INT PRIMARY KEY, flag TINYINT(1), e ENUM('x', 'y'), s SET('a', 'b'), at DATETIME);
                  INSERT INTO t VALUES (1, 1, 'y', 'a,b', '2021-07-01 12:00:00')""")
    target = cdc.follow("t", history=True)
    position = commit(my, "UPDATE t SET flag = 0, e = 'x', s = '', at = '2021-01-01'")
    cdc.wait()
    cdc.pause()
    noon = datetime.datetime(2021, 7, 1, 12, tzinfo=datetime.UTC)
    for zone, hours in [("Europe/Berlin", 2), ("+08:00", 8)]:
        cdc.call("alter_table", target, types="native", time_zone=zone)
        expected = [(1, True, "y", ["a", "b"], noon - datetime.timedelta(hours=hours))]
        assert as_of(pg, target, position) == expected
    cdc.resume()
    cdc.wait()
    assert as_of(pg, target, pg.value("SELECT now()")) == pg.rows(f"TABLE {target}")
    run_script(my, undo_script(cdc, position))
    cdc.wait()
    assert pg.rows(f"TABLE {target}") == expected


@pytest.mark.one_server
def test_a_table_with_no_key_and_a_query(my, pg, cdc):
    my.execute(f"CREATE TABLE bag (a INT, b INT); INSERT INTO bag VALUES (1, 1), (1, 1); CREATE TABLE t ({COLUMNS})")
    bags = [cdc.follow("bag", target=f"public.{m}", on_delete=m, history=True) for m in ("hard", "soft", "ignore")]
    masked = cdc.follow("t", history=True, query="SELECT id, upper(note) AS note FROM t WHERE zone > 0")
    rng, moments = random.Random(1), {}
    for step in range(20):
        rows = (rows_of(my, "SELECT a FROM bag"), rows_of(my, "SELECT id, upper(note) FROM t WHERE zone > 0"))
        change = rng.choice(
            ["INSERT INTO bag (a) VALUES ({0})", "UPDATE bag SET a = {0} LIMIT 1", "DELETE FROM bag LIMIT 1"]
        )
        value = rng.randrange(3)
        moments[commit(my, f"{change.format(value)}; REPLACE INTO t VALUES ({step % 3}, {value}, 'n{step}')")] = rows
        if step == 7:
            my.execute("ALTER TABLE bag DROP b, ADD c INT DEFAULT 3")
        if step == 12:
            my.execute("TRUNCATE bag; INSERT INTO bag (a) VALUES (1), (1), (2)")
    cdc.wait()
    for position, (bag, visible) in moments.items():
        assert [as_of(pg, target, position, "a") for target in bags] == [bag] * 3
        assert as_of(pg, masked, position) == visible


@pytest.mark.one_server
def test_the_shards_of_a_route_come_and_go(my, pg, cdc):
    my.execute("CREATE TABLE s1 (id INT PRIMARY KEY, v INT); CREATE TABLE s2 LIKE s1; INSERT INTO s1 VALUES (1, 1)")
    cdc.add_source()
    cdc.call("add_route", cdc.source, rf"{my.name}\.s\d", "public.merged", history=True)
    cdc.wait()
    first = commit(my, "INSERT INTO s2 VALUES (1, 2)")
    my.execute("ALTER TABLE s1 CHANGE v w INT; CREATE TABLE s3 LIKE s1; INSERT INTO s3 VALUES (1, 3)")
    second = commit(my, "UPDATE s2 SET v = 22")
    my.execute("DROP TABLE s2; RENAME TABLE s3 TO s4")
    third = commit(my, "UPDATE s4 SET w = 4")
    cdc.wait()
    columns = "right(_cdc_table, 2), w"
    assert as_of(pg, "merged", first, columns) == [("s1", 1)]
    for where in ("true", "id = 1"):
        assert as_of(pg, "merged", second, columns, where) == [("s1", 1), ("s2", 2), ("s4", 3)]
        assert as_of(pg, "merged", third, columns, where) == [("s1", 1), ("s4", 3)]
        assert as_of(pg, "merged", pg.value("SELECT now()"), columns, where) == [("s1", 1), ("s4", 4)]


@pytest.mark.servers("mariadb")
def test_one_key_reads_few_records(my, pg, cdc):
    my.execute("""CREATE TABLE t (zone VARCHAR(9), id BIGINT, v INT, PRIMARY KEY (zone, id));
                  INSERT INTO t SELECT 'a', seq, 0 FROM seq_1_to_10000""")
    target = cdc.follow("t", history=True)
    my.execute("UPDATE t SET v = 1")
    position = commit(my, "UPDATE t SET v = 2")
    cdc.wait()
    gtid, time = pg.rows(f"SELECT gtid, committed_at FROM {target}_history ORDER BY id DESC LIMIT 1")[0]
    read = (
        f"SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relid = '{target}_history'::regclass"
    )
    pg.execute(f"""SET plan_cache_mode = force_generic_plan; PREPARE one (int) AS
                   SELECT v FROM mysql_cdc.as_of(NULL::{target}, '{position}') WHERE zone = 'a' AND id = $1""")
    with pg.connection.transaction():
        start = pg.value(read)
        assert as_of(pg, target, position, "v", "zone = 'a' AND id = 7") == [(1,)]
        assert as_of(pg, target, gtid, "id", "zone = 'a' AND id IN (7, 8, NULL, -1)") == [(7,), (8,)]
        assert as_of(pg, target, time, "v", "'a' = zone AND id = (SELECT 7)") == [(2,)]
        assert pg.column("EXECUTE one (7)") + pg.column("EXECUTE one (NULL)") == [1]
        assert pg.value(f'SELECT count(*) FROM {target}_history WHERE key = \'{{"zone": "a", "id": 7}}\'') == 5
        assert pg.value(read) - start < 1000
    assert pg.column(f"""SELECT (SELECT id FROM mysql_cdc.as_of(NULL::{target}, '{position}')
                                 WHERE (zone, id) = ('a', n))
                         FROM generate_series(1, 3) n""") == [1, 2, 3]
    assert as_of(pg, target, position, "count(*)", "zone = 'a' AND (id = 1 OR v = 1)") == [(10000,)]
    assert pg.column(f"EXPLAIN VERBOSE SELECT * FROM mysql_cdc.as_of(NULL::{target}, now()) WHERE id = 1")


@pytest.mark.one_server
def test_keys_too_long_for_a_b_tree(my, pg, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY, name VARBINARY(3000) NOT NULL)")
    target = cdc.follow("t", history=True)
    my.execute("ALTER TABLE t DROP PRIMARY KEY, ADD PRIMARY KEY (name)")
    my.execute("INSERT INTO t VALUES (1, %s)", [random.Random(1).randbytes(2000)])
    position = commit(my, "DELETE FROM t")
    cdc.wait()
    assert as_of(pg, target, position, "id") == [(1,)]


@pytest.mark.servers("mariadb")
def test_a_transaction_that_is_stamped_before_its_predecessor_stays_behind_it(my, pg, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY)")
    target = cdc.follow("t", history=True)
    start = my.value("SELECT UNIX_TIMESTAMP()")
    for key, delay in [(1, 10), (2, 30), (3, 20), (4, 40)]:
        my.execute(f"SET timestamp = {start + delay}; INSERT INTO t VALUES ({key}); SET timestamp = DEFAULT")
    cdc.wait()
    times = [datetime.datetime.fromtimestamp(start + delay, datetime.UTC) for delay in (9, 25, 30)]
    assert [len(as_of(pg, target, time)) for time in times] == [0, 1, 3]


@pytest.mark.one_server
def test_a_role_that_only_writes_the_target_has_history_too(my, pg, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)")
    pg.execute("""
        CREATE ROLE keeper; CREATE TABLE own (id int PRIMARY KEY); ALTER TABLE own OWNER TO keeper;
        CREATE ROLE app LOGIN; GRANT ALL ON own TO app; GRANT ALL ON SCHEMA public TO app;
        GRANT USAGE ON SCHEMA mysql_cdc TO app; GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA mysql_cdc TO app;
        GRANT SELECT ON mysql_cdc.sources TO app; GRANT USAGE ON FOREIGN DATA WRAPPER mysql_cdc TO app""")
    app = Cdc(my, pg.session("app"))
    app.follow("t", target="public.own")
    app.call("alter_table", "own", history=True)
    position = commit(my, "DELETE FROM t")
    run_script(my, undo_script(app, position))
    assert as_of(app.pg, "own", position) == my.rows("SELECT * FROM t") == [(1,)]


@pytest.mark.one_server
def test_a_target_that_has_another_owner_than_its_history(my, pg, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)")
    target = cdc.follow("t", history=True)
    position = commit(my, "INSERT INTO t VALUES (2)")
    cdc.wait()
    pg.execute(f"""
        CREATE ROLE keeper; GRANT USAGE ON SCHEMA {my.name} TO keeper; ALTER TABLE {target} OWNER TO keeper;
        GRANT SELECT ON {target}_history TO keeper; ALTER TABLE {target}_history ENABLE ROW LEVEL SECURITY""")
    assert as_of(pg, target, position) == [(1,)]
    pg.execute(f"CREATE TYPE mood AS ENUM ('ok'); ALTER TYPE mood OWNER TO keeper; ALTER TABLE {target} ADD m mood")
    with refused("42501", "may not read all of", "OWNER TO keeper") as refusal:
        as_of(pg, target, position)
    pg.execute(statement_in(refusal.hint))
    assert as_of(pg, target, position) == [(1, None)]


@pytest.mark.one_server
def test_wrong_calls(my, pg, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY); CREATE TABLE plain LIKE t")
    early = between_transactions(my) - datetime.timedelta(seconds=1)
    target, plain = cdc.follow("t", history=True), cdc.follow("plain")
    position = commit(my, "INSERT INTO t VALUES (1)")
    cdc.wait()
    with pytest.raises(Exception, match=r"covers the span from \d{4}-.* to \d{4}-"):
        as_of(pg, target, early)
    for moment in (early + datetime.timedelta(days=1), "binlog.999999:4", "other.000001:4", "0-1-999999999"):
        with refused(*NOT_COVERED):
            as_of(pg, target, moment)
    with refused("22023", "not the position or GTID", "binlog"):
        as_of(pg, target, "the last one")
    with refused("55000", "has no history", "history => true"):
        as_of(pg, plain, position)
    with refused("42704", "not the target", "mysql_cdc.tables"):
        as_of(pg, "pg_class", position)
    with refused("42809", "row type", "NULL::"):
        as_of(pg, "int", position)
    with refused("22004", "must not be null", "time"):
        pg.execute(f"SELECT mysql_cdc.as_of(NULL::{target}, NULL::timestamptz)")

    pg.execute(f"""CREATE ROLE reader LOGIN; GRANT USAGE ON SCHEMA mysql_cdc, {my.name} TO reader;
                   GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA mysql_cdc TO reader; GRANT SELECT ON {target} TO reader""")
    reader = pg.session("reader")
    with refused("42501", "permission denied for table .*t_history", "GRANT SELECT"):
        as_of(reader, target, position)
    pg.execute(f"GRANT SELECT ON {target}_history TO reader")
    assert as_of(reader, target, pg.value("SELECT now()")) == [(1,)]

    pg.execute(f"ALTER TABLE {target}_history ENABLE ROW LEVEL SECURITY")
    with refused("42501", "row-level security", "bypasses"):
        as_of(reader, target, position)

    cdc.pause()
    my.execute("INSERT INTO t VALUES (2)")
    with refused(*NOT_COVERED):
        as_of(pg, target, pg.value("SELECT now()"))
    cdc.resume()
    poll(lambda: pg.value(f"SELECT count(*) FROM {target}"), 2)
    assert as_of(pg, target, pg.value("SELECT now()")) == [(1,), (2,)]


@pytest.mark.resyncs
@pytest.mark.parametrize("key", ["PRIMARY KEY", ""])
def test_a_value_that_no_longer_fits_its_column_is_explained(my, pg, cdc, key):
    my.execute(f"CREATE TABLE t (id INT {key}, v INT); INSERT INTO t VALUES (1, 2000000)")
    target = cdc.follow("t", history=True)
    early = commit(my, "UPDATE t SET v = 5")
    my.execute("ALTER TABLE t MODIFY v DECIMAL(4, 1)")
    cdc.wait()
    late = commit(my, "UPDATE t SET v = 6")
    cdc.wait()
    with refused("22003", "retyped column .* cannot hold .* overflow", "later moment"):
        as_of(pg, target, early)
    assert as_of(pg, target, late, "v::text") == [("5.0",)]


@pytest.mark.resyncs
@pytest.mark.refetches
def test_a_partly_known_row_that_a_cascade_deletes_before_its_copy(my, pg, cdc):
    my.execute("""CREATE TABLE p (id INT PRIMARY KEY); INSERT INTO p VALUES (1), (2);
                  CREATE TABLE t (id INT PRIMARY KEY, p INT, v INT,
                                  FOREIGN KEY (p) REFERENCES p (id) ON DELETE CASCADE);
                  INSERT INTO t VALUES (1, 1, 0), (2, 2, 0); SET binlog_row_image = MINIMAL""")
    cdc.follow("p")
    cdc.pause()
    target = cdc.add_table("t", history=True)
    my.execute("UPDATE t SET v = 1 WHERE id = 1; DELETE FROM p WHERE id = 1")
    cdc.resume()
    cdc.wait()
    later = commit(my, "UPDATE t SET v = 2")
    cdc.wait()
    assert pg.value(f"SELECT count(*) FROM {target}_history WHERE op = '+U' AND partial") == 1
    assert as_of(pg, target, later, "id, v") == [(2, 0)]
