"""What the real 0.1.0 left in rules, mappings and targets keeps its meaning after an update and after a restore."""

import pytest
from harness import Cdc, poll
from harness.postgres import program
from harness.system import run

pytestmark = [pytest.mark.one_server, pytest.mark.parametrize("way", ["update", "dump"])]


def upgraded(cdc, packages, way, dump):
    cdc.pause()
    run([program("pg_dump"), "--format=custom", "--file", dump, cdc.pg.dsn])
    packages.install_present()
    packages.server.restart()
    if way == "dump":
        cdc = Cdc(cdc.my, packages.server.create_database(extension=False))
        run([program("pg_restore"), "--exit-on-error", "--dbname", cdc.pg.dsn, dump])
    else:
        cdc.pg.execute("ALTER EXTENSION mysql_cdc UPDATE")
    cdc.resume()
    return cdc


def test_removed_tables_stay_out_under_a_new_exclude(my, packages, tmp_path, way):
    for table in ("kept", "removed", "a$b", "never", "tmp_1"):
        my.execute(f"CREATE TABLE `{table}` (id INT PRIMARY KEY)")
    cdc = Cdc(my, packages.server.create_database())
    cdc.add_database(exclude="tmp_.*|never")
    cdc.wait()
    for table in ("removed", "a$b"):
        cdc.call("remove_table", f'{my.name}."{table}"')
    cdc = upgraded(cdc, packages, way, tmp_path / "dump")

    cdc.call("alter_database", cdc.source, my.name, exclude="")
    cdc.assert_equal()
    assert sorted(row["source_table"] for row in cdc.mappings()) == [
        cdc.source_table(table) for table in ("kept", "never", "tmp_1")
    ]
    assert cdc.pg.value("SELECT removed_tables FROM mysql_cdc.rules") == ["removed", "a$b"]

    # From now on, a name in the pattern is the user's own.
    cdc.call("alter_database", cdc.source, my.name, exclude="kept")
    cdc.call("alter_database", cdc.source, my.name, exclude="")
    cdc.assert_equal("kept")


def test_old_failures_and_former_columns_are_recognised(my, packages, tmp_path, way):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY, a INT); CREATE TABLE gone LIKE t; INSERT INTO t VALUES (1, 10)")
    cdc = Cdc(my, packages.server.create_database())
    cdc.add_source(on_error="isolate")
    cdc.add_database()
    cdc.wait()
    target = f"{my.name}.t"
    cdc.pg.execute(f"ALTER TABLE {my.name}.gone ADD CHECK (id > 0)")
    my.execute("INSERT INTO gone VALUES (-1, 0)")
    poll(lambda: cdc.table_status("gone")["state"], "failed")
    my.execute("DROP TABLE gone; ALTER TABLE t DROP a; ALTER TABLE t ADD a INT DEFAULT 20")
    poll(lambda: cdc.pg.column(f"SELECT to_jsonb(t) ->> 'a_former' FROM {target}"), ["10"])
    cdc.pg.execute(f"ALTER TABLE {target} ALTER a_former SET DEFAULT 0")
    cdc = upgraded(cdc, packages, way, tmp_path / "dump")

    poll(lambda: cdc.table_status("gone")["state"], "dropped")
    my.execute("ALTER TABLE t ADD a_former INT DEFAULT 30")
    cdc.assert_equal("t")
    assert cdc.pg.rows(f"SELECT a, a_former, a_former_former FROM {target}") == [(20, 30, 10)]
