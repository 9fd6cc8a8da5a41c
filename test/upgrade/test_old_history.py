"""History that the real 0.1.0 wrote stays whole, and as_of works from the update on."""

import pytest
from harness import Cdc
from harness.postgres import program
from harness.recovery import as_of, assert_round_trip, commit, undo_script
from harness.refusals import refused
from harness.system import run

RECORDS = 'SELECT id, op, key, data, cause, committed_at, "position", gtid, statement FROM {}_history ORDER BY id'


@pytest.mark.one_server
@pytest.mark.parametrize("way", ["update", "dump"])
def test_old_records_stay_and_get_a_baseline(my, packages, tmp_path, way):
    my.execute("""
        CREATE TABLE t (id INT PRIMARY KEY, v INT); CREATE TABLE rekeyed LIKE t; CREATE TABLE whole LIKE t;
        CREATE TABLE bag (v INT); CREATE TABLE s1 LIKE t; CREATE TABLE s2 LIKE t; INSERT INTO t VALUES (1, 1), (2, 2);
        INSERT INTO bag VALUES (1), (1)""")
    cdc = Cdc(my, packages.server.create_database())
    late = [cdc.follow("t", on_delete="soft"), cdc.follow("bag")]
    for target in late:
        cdc.call("alter_table", target, history=True)
    targets = [*late, cdc.follow("rekeyed", history=True), cdc.follow("whole", history=True), "public.merged"]
    cdc.call("add_route", cdc.source, rf"{my.name}\.s\d", "public.merged", history=True)
    cdc.wait()
    inserts = [f"INSERT INTO {table} VALUES (3, 3)" for table in ("t", "rekeyed", "whole", "s1", "s2")]
    old = commit(my, "; ".join([*inserts, "DELETE FROM bag LIMIT 1"]))
    my.execute("ALTER TABLE t CHANGE v w INT; ALTER TABLE rekeyed CHANGE id pk INT")
    cdc.wait()
    records = [cdc.pg.rows(RECORDS.format(target)) for target in targets]

    run([program("pg_dump"), "--format=custom", "--file", tmp_path / "dump", cdc.pg.dsn])
    cdc.pause()
    packages.install_present()
    packages.server.restart()
    if way == "dump":
        cdc = Cdc(my, packages.server.create_database(extension=False))
        run([program("pg_restore"), "--exit-on-error", "--dbname", cdc.pg.dsn, tmp_path / "dump"])
    else:
        cdc.pg.execute("ALTER EXTENSION mysql_cdc UPDATE")
    pg = cdc.pg
    with refused("55000", "does not cover", "wait_for"):
        as_of(pg, targets[0], old)
    cdc.resume()
    position = commit(my, "UPDATE t SET w = 9")
    cdc.wait()

    now = [pg.rows(RECORDS.format(target)) for target in targets]
    assert [rows[: len(before)] for rows, before in zip(now, records, strict=True)] == records
    assert now[3:] == records[3:]
    assert as_of(pg, targets[0], position, "id, w") == [(1, 1), (2, 2), (3, 3)]
    for target in targets[1:]:
        assert as_of(pg, target, position) == sorted(pg.rows(f"TABLE {target}"), key=repr)
    with refused("55000", "does not cover", ""):
        as_of(pg, targets[0], old)
    with refused("P0002", "no record", ""):
        undo_script(cdc, old)
    assert_round_trip(cdc, "DELETE FROM t; DELETE FROM bag; DELETE FROM s1")
    cdc.wait()

    # What this version stores survives a dump too.
    run([program("pg_dump"), "--format=custom", "--file", tmp_path / "again", pg.dsn])
    restored = packages.server.create_database(extension=False)
    run([program("pg_restore"), "--exit-on-error", "--dbname", restored.dsn, tmp_path / "again"])
    assert as_of(restored, targets[0], position, "id, w") == [(1, 1), (2, 2), (3, 3)]
    assert cdc.call("purge_history", targets[0], "infinity") > 0
    assert as_of(pg, targets[0], pg.value("SELECT now()"), "id, w") == [(1, 9), (2, 9), (3, 9)]
