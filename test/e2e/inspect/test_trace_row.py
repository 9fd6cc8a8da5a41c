"""trace_row: every verdict, provoked on real servers."""

import json

import psycopg
import pytest

TABLE = "CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 10), (2, 20)"


def trace(cdc, target, **key):
    (row,) = cdc.select("trace_row", target, json.dumps(key))
    return row


def summary(cdc, target, **key):
    row = trace(cdc, target, **key)
    return row["in_source"], row["in_target"], (row["last_change"] or {}).get("op"), row["verdict"].split(":")[0]


def test_in_step(my, cdc):
    my.execute(TABLE)
    target = cdc.follow("t")
    my.execute("UPDATE t SET v = 11 WHERE id = 1")
    updated = my.server.binlog_position()
    my.execute("FLUSH BINARY LOGS; FLUSH BINARY LOGS; SET binlog_row_image = MINIMAL; UPDATE t SET id = 3 WHERE id = 2")
    cdc.wait()
    assert summary(cdc, target, id=1) == (True, True, "+U", "in step")
    last = trace(cdc, target, id=1)["last_change"]
    assert (last["data"], last["position"]) == ({"id": 1, "v": 11}, updated)
    assert summary(cdc, target, id=2) == (False, False, "-U", "in step")
    assert summary(cdc, target, id=3) == (True, True, "+U", "in step")
    assert summary(cdc, target, id=4) == (False, False, None, "in step")


@pytest.mark.one_server
@pytest.mark.parametrize(("mode", "verdict"), [("soft", "marked by soft"), ("ignore", "kept by ignore")])
def test_kept_by_the_delete_mode(my, cdc, mode, verdict):
    my.execute(TABLE)
    target = cdc.follow("t", on_delete=mode)
    my.execute("DELETE FROM t WHERE id = 1")
    cdc.wait()
    assert summary(cdc, target, id=1) == (False, True, "-D", verdict)
    assert summary(cdc, target, id=2) == (True, True, "+I", "in step")


def test_not_applied_while_paused(my, cdc):
    my.execute(TABLE)
    target = cdc.follow("t")
    cdc.pause()
    my.execute("DELETE FROM t WHERE id = 1; UPDATE t SET v = 21")
    assert summary(cdc, target, id=1) == (False, True, "-D", "the delete is not applied yet")
    assert "paused" in trace(cdc, target, id=1)["verdict"]
    assert summary(cdc, target, id=2) == (True, True, "+U", "the change is not applied yet")
    my.execute("ALTER TABLE t DROP v")
    assert summary(cdc, target, id=2) == (True, True, "+U", "the change is not applied yet")
    my.execute("TRUNCATE t")
    assert summary(cdc, target, id=2) == (False, True, "-D", "the delete is not applied yet")
    assert trace(cdc, target, id=2)["last_change"]["cause"] == "truncate"


@pytest.mark.one_server
def test_not_applied_for_lag(my, pg, cdc):
    my.execute(TABLE)
    target = cdc.follow("t")
    locker = pg.session()
    locker.execute(f"BEGIN; SELECT FROM {target} FOR UPDATE")
    my.execute("DELETE FROM t")
    verdict = trace(cdc, target, id=1)["verdict"]
    assert verdict.startswith("the delete is not applied yet")
    assert "lag" in verdict or "lock" in verdict
    locker.execute("ROLLBACK")


@pytest.mark.one_server
@pytest.mark.parametrize("on_error", ["stop", "isolate"])
def test_not_applied_for_an_error(my, pg, cdc, on_error):
    my.execute(TABLE)
    cdc.add_source(on_error=on_error)
    target = cdc.follow("t")
    pg.execute(f"ALTER TABLE {target} ADD CONSTRAINT small CHECK (v < 100)")
    my.execute("INSERT INTO t VALUES (3, 300); DELETE FROM t WHERE id = 1")
    cdc.poll(lambda: cdc.status()["state"] in ("retrying", "failed") or cdc.table_status("t")["state"] == "failed")
    cdc.poll(lambda: "small" in trace(cdc, target, id=1)["verdict"])
    assert summary(cdc, target, id=1) == (False, True, "-D", "the delete is not applied yet")


def test_a_cascade_that_is_not_applied(my, cdc):
    my.execute(TABLE)
    my.execute("""CREATE TABLE child (id INT PRIMARY KEY, t INT, FOREIGN KEY (t) REFERENCES t (id) ON DELETE CASCADE);
                  INSERT INTO child VALUES (5, 1)""")
    target = cdc.follow("child")
    cdc.pause()
    my.execute("DELETE FROM t")
    verdict = trace(cdc, target, id=5)["verdict"]
    assert verdict.startswith("the delete is not applied yet")
    assert ("a DELETE" if my.server.flavour == "mysql96" else "a cascade from") in verdict


def test_changes_outside_the_binlog(my, pg, cdc):
    my.execute(TABLE + ", (3, 30), (4, 40)")
    target = cdc.follow("t")
    my.execute("DELETE FROM t WHERE id = 4")
    cdc.wait()
    my.execute("SET sql_log_bin = 0; DELETE FROM t WHERE id = 1; UPDATE t SET v = 0 WHERE id = 2; SET sql_log_bin = 1")
    pg.execute(f"DELETE FROM {target} WHERE id = 3; INSERT INTO {target} VALUES (4, 40)")
    gone = "gone from the source with no delete in the binlog that is left"
    assert summary(cdc, target, id=1) == (False, True, "+I", gone)
    assert summary(cdc, target, id=2) == (True, True, "+I", "different in the target")
    assert summary(cdc, target, id=3) == (True, False, "+I", "missing from the target")
    assert summary(cdc, target, id=4) == (False, True, "-D", "only in the target")
    pg.execute(trace(cdc, target, id=1)["verdict"].split("run: ")[1])
    cdc.wait()
    assert {summary(cdc, target, id=n)[-1] for n in range(1, 5)} == {"in step"}


@pytest.mark.one_server
def test_a_dropped_table(my, cdc):
    my.execute(TABLE)
    target = cdc.follow("t")
    my.execute("DROP TABLE t")
    cdc.wait()
    assert summary(cdc, target, id=1) == (False, True, "-D", "kept after DROP")


@pytest.mark.one_server
def test_queries_and_routes(my, cdc):
    my.execute(TABLE + "; CREATE TABLE t2 LIKE t; INSERT INTO t2 VALUES (1, 0)")
    cdc.add_table("t", target="public.big", query="SELECT id AS n, v * 2 AS twice FROM t WHERE v > 10")
    cdc.call("add_route", cdc.source, rf"{my.name}\.t2?", "public.merged")
    cdc.wait()
    assert summary(cdc, "big", n=1) == (True, False, "+I", "left out by the query")
    assert summary(cdc, "big", n=2) == (True, True, "+I", "in step")
    shard = {"_cdc_source": cdc.source, "_cdc_table": cdc.source_table("t2")}
    assert summary(cdc, "merged", id=1, **shard) == (True, True, "+I", "in step")
    assert summary(cdc, "merged", id=2, **shard) == (False, False, None, "in step")
    with pytest.raises(psycopg.errors.InvalidParameterValue, match="routed"):
        trace(cdc, "merged", id=1)


def test_keys_of_other_types(my, cdc):
    my.execute("""CREATE TABLE t (Code VARCHAR(9), b BINARY(2), d DECIMAL(5,2), at DATETIME(3), e ENUM('x','y'),
                    PRIMARY KEY (Code, b, d, at, e));
                  INSERT INTO t VALUES ('é''s', x'0100', 1.5, '2031-04-05 06:07:08.009', 'y')""")
    target = cdc.follow("t")
    key = {"code": "é's", "b": "\\x0100", "d": 1.5, "at": "2031-04-05T06:07:08.009", "e": "y"}
    assert summary(cdc, target, **key) == (True, True, "+I", "in step")
    assert summary(cdc, target, **key | {"code": "É'S"}) == (False, False, None, "in step")


@pytest.mark.one_server
def test_refuses_wrong_input_and_other_roles_targets(my, pg, cdc):
    my.execute(TABLE + "; CREATE TABLE keyless (n INT)")
    target, keyless = cdc.add_table("t"), cdc.follow("keyless")
    for name, key, message in [
        (target, '{"v": 1}', "no value for id"),
        (target, "[1]", "no value for id"),
        (target, '{"id": "x"}', "invalid input"),
        (keyless, '{"n": 1}', "no key"),
        ("pg_class", '{"oid": 1}', "pg_class"),
    ]:
        with pytest.raises(psycopg.Error, match=message):
            cdc.select("trace_row", name, key)
    pg.execute(f"""CREATE ROLE stranger LOGIN; GRANT USAGE ON SCHEMA mysql_cdc, {my.name} TO stranger;
                   GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA mysql_cdc TO stranger;
                   GRANT SELECT ON {target} TO stranger""")
    with pytest.raises((psycopg.errors.InsufficientPrivilege, psycopg.errors.UndefinedObject)):
        pg.session(user="stranger").execute("""SELECT mysql_cdc.trace_row(%s, '{"id": 1}')""", [target])
