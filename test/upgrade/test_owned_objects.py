"""The views, histories and indexes that the real 0.1.0 made are still known as the extension's own."""

import pytest
from harness import Cdc, poll
from harness.postgres import program
from harness.system import run


@pytest.mark.one_server
@pytest.mark.parametrize("way", ["update", "dump"])
@pytest.mark.resyncs
def test_they_follow_changes_and_give_way(my, packages, tmp_path, way):
    server = packages.server
    my.execute("CREATE TABLE t (id INT PRIMARY KEY); CREATE TABLE u LIKE t; INSERT INTO t VALUES (1), (2)")
    cdc = Cdc(my, server.create_database())
    cdc.add_database(on_delete="soft", history=True)
    cdc.wait()
    # The marked row has no value for the new key, so a unique index stands in for the primary key.
    my.execute("""
        DELETE FROM t WHERE id = 1;
        ALTER TABLE t ADD m INT NOT NULL AUTO_INCREMENT, DROP PRIMARY KEY, ADD PRIMARY KEY (m)""")
    cdc.wait()
    indexes = "SELECT indexname FROM pg_indexes WHERE tablename = 't'"
    assert cdc.pg.column(indexes) == ["t_cdc_key"]
    my.execute("ALTER TABLE u ADD deleted_at DATE")
    poll(lambda: cdc.table_status("u")["state"], "failed")
    cdc.pause()
    run([program("pg_dump"), "--format=custom", "--file", tmp_path / "dump", cdc.pg.dsn])
    packages.install_present()
    server.restart()
    if way == "dump":
        cdc = Cdc(my, server.create_database(extension=False))
        run([program("pg_restore"), "--exit-on-error", "--dbname", cdc.pg.dsn, tmp_path / "dump"])
    else:
        cdc.pg.execute("ALTER EXTENSION mysql_cdc UPDATE")
    cdc.call("resync", f"{my.name}.u")
    cdc.resume()

    my.execute("""
        CREATE TABLE t_live LIKE u; CREATE TABLE t_history LIKE u; CREATE TABLE t_cdc_key LIKE u;
        ALTER TABLE t DROP PRIMARY KEY, ADD PRIMARY KEY (m, id);
        INSERT INTO u VALUES (1, '2024-01-01')""")
    cdc.assert_equal()
    row = cdc.table_status("t")
    assert (row["live_view"], row["history"]) == (f"{my.name}.t_live_2", f"{my.name}.t_history_2")
    assert cdc.pg.column(indexes) == ["t_cdc_key1"]

    # The record itself survives a dump.
    run([program("pg_dump"), "--format=custom", "--file", tmp_path / "dump", cdc.pg.dsn])
    copy = server.create_database(extension=False)
    run([program("pg_restore"), "--exit-on-error", "--dbname", copy.dsn, tmp_path / "dump"])
    record = "SELECT o::text FROM mysql_cdc.owned_objects o ORDER BY 1"
    assert copy.column(record) == cdc.pg.column(record) != []
