"""Provokes every finding of diagnose, and where the fix is a statement, runs it and sees the finding go."""

import re

import pytest
from harness import Cdc, replication
from harness.mysql import PASSWORD


def findings(cdc):
    return [row for row in cdc.select("diagnose", cdc.source) if row["status"] != "ok"]


def named(cdc, name):
    return [row for row in findings(cdc) if row["name"] == name]


def finding(cdc, name, status, detail):
    (row,) = named(cdc, name)
    assert row["status"] == status
    assert detail in row["detail"]
    assert row["fix"]
    return row


def mend(cdc, name, status, detail):
    """Runs the finding's fix on the side that it is for."""
    fix = finding(cdc, name, status, detail)["fix"]
    if on_mysql := re.match(r"Run on MySQL: (.*?);", fix):
        cdc.my.execute(on_mysql[1])
    else:
        cdc.pg.execute(fix)
    assert named(cdc, name) == []


def follow(my, pg, **options):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY, code INT)")
    cdc = Cdc(my, pg)
    cdc.add_source(**options)
    return cdc, cdc.follow("t")


def restart_with(server, *options):
    server.options = list(options)
    server.restart()


def test_a_healthy_source(my, pg):
    cdc, _ = follow(my, pg)
    rows = cdc.select("diagnose", "src")
    assert {(row["status"], row["fix"]) for row in rows} == {("ok", None)}
    assert len({row["name"] for row in rows}) == len(rows) == 22


def test_settings_and_privileges(new_mysql, pg):
    cdc, _ = follow(new_mysql().create_database(), pg)
    my = cdc.my
    cdc.pause()
    my.execute("SET GLOBAL binlog_format = 'MIXED', GLOBAL binlog_row_image = 'MINIMAL'")
    mend(cdc, "binlog_format", "error", "MIXED")
    mend(cdc, "binlog_row_image", "warning", "MINIMAL")

    my.execute("REVOKE SELECT, REPLICATION SLAVE, REPLICATION CLIENT ON *.* FROM cdc@'%'")
    mend(cdc, "replication_slave_privilege", "error", "REPLICATION SLAVE")
    mend(cdc, "replication_client_privilege", "error", "REPLICATION CLIENT")
    mend(cdc, "select_privilege", "error", f"{my.name}.t")

    if my.server.flavour != "mysql57":
        my.execute("SET GLOBAL binlog_expire_logs_seconds = 3600")
        mend(cdc, "retention", "warning", "3600 seconds")
    mend(cdc, "worker", "warning", "paused")
    assert findings(cdc) == []


@pytest.mark.one_server
def test_options_that_need_a_restart_and_a_server_that_is_down(new_mysql, pg):
    cdc, target = follow(new_mysql().create_database(), pg)
    server, database = cdc.my.server, cdc.my.name
    restart_with(server, f"--binlog-ignore-db={database}")
    assert f"Remove binlog_ignore_db = {database}" in finding(cdc, "binlog_filters", "error", database)["fix"]
    restart_with(server, f"--binlog-do-db={database}")
    finding(cdc, "binlog_filters", "warning", "TRUNCATE")
    restart_with(server, "--skip-log-bin")
    finding(cdc, "log_bin", "error", "no binlog")

    server.options = []
    server.reinitialize()
    assert "new_server => true" in finding(cdc, "position", "error", "server")["fix"]
    cdc.wait_for_state("failed")
    finding(cdc, "worker", "error", "failed")

    cdc.my.server.admin.execute("ALTER USER cdc@'%' IDENTIFIED BY 'another'")
    finding(cdc, "connection", "error", "Access denied")
    server.kill()
    cdc.call("set_delete_mode", target, "ignore")
    finding(cdc, "connection", "error", f"127.0.0.1:{server.port}")
    finding(cdc, "delete_mode", "warning", target)
    assert PASSWORD not in str(findings(cdc))


@pytest.mark.servers("mariadb")
def test_tls(my, pg):
    cdc, _ = follow(my, pg)
    # An address that diagnose does not know to be this machine's.
    pg.execute("ALTER SERVER src OPTIONS (SET host '127.1')")
    finding(cdc, "tls", "warning", "unencrypted")
    pg.execute("ALTER SERVER src OPTIONS (ADD ssl_mode 'required')")
    finding(cdc, "tls", "error", "could not connect")


def test_a_replica_that_does_not_log_what_it_replicates(new_mysql, pg):
    primary, replica = new_mysql(), new_mysql("--log-slave-updates=OFF")
    cdc, _ = follow(replica.create_database(), pg)
    assert findings(cdc) == []
    replication.start_replica(replica, primary)
    cdc.poll(lambda: len(named(cdc, "log_replica_updates")), 1)
    assert "_updates = ON" in finding(cdc, "log_replica_updates", "error", "replica")["fix"]

    if not primary.is_mariadb:  # there, listing the replicas takes a fourth privilege
        upstream = Cdc(cdc.my, pg, "upstream")
        upstream.add_source(primary.url())
        upstream.pause()
        pg.execute("UPDATE mysql_cdc.source_config SET server_id = %s WHERE name = 'upstream'", [replica.port])
        cdc.poll(lambda: len(named(upstream, "server_id")), 1)
        finding(upstream, "server_id", "error", "one of the server's replicas")


@pytest.mark.one_server
def test_a_purged_position(new_mysql, pg):
    cdc, _ = follow(new_mysql().create_database(), pg)
    cdc.pause()
    cdc.my.execute("INSERT INTO t VALUES (1, 1); FLUSH BINARY LOGS")

    def purged():
        cdc.my.execute("PURGE BINARY LOGS TO 'binlog.000002'")
        return len(cdc.my.rows("SHOW BINARY LOGS")) == 1

    cdc.poll(purged)
    finding(cdc, "position", "warning", "purged")


def test_server_id_clashes(my, pg):
    cdc, _ = follow(my, pg, server_id=777)
    other = Cdc(my, pg.server.create_database())
    other.add_source(server_id=777)
    other.add_table("t")
    cdc.poll(lambda: len(named(cdc, "server_id")), 1)
    other.call("remove_source", "src")
    mend(cdc, "server_id", "error", "another reader")

    cdc.pause()
    twin = Cdc(my, pg, "twin")
    twin.add_source()
    # The functions may refuse these ids, but a server can be given one later.
    pg.execute("UPDATE mysql_cdc.source_config SET server_id = 778")
    mend(cdc, "server_id", "error", "another source")
    pg.execute("UPDATE mysql_cdc.source_config SET server_id = %s WHERE name = 'src'", [my.server.port])
    mend(cdc, "server_id", "error", "the server itself")


@pytest.mark.one_server
@pytest.mark.resyncs
def test_statement_writes(my, pg):
    cdc, _ = follow(my, pg)
    my.execute("SET binlog_format = 'STATEMENT'; INSERT INTO t VALUES (1, 1)")
    cdc.wait()
    finding(cdc, "statement_writes", "warning", "logged as statements")


@pytest.mark.one_server
def test_targets(my, pg):
    pg.execute("CREATE ROLE writer; CREATE ROLE clerk")
    cdc, target = follow(my, pg, writer="writer")
    cdc.pause()
    pg.execute(f"ALTER TABLE {target} DROP CONSTRAINT t_pkey")
    mend(cdc, "target_key", "error", "unique index")
    pg.execute(f"REVOKE UPDATE, DELETE ON {target} FROM writer")
    mend(cdc, "writer_rights", "error", "UPDATE, DELETE")
    pg.execute(f"ALTER TABLE {target} ENABLE ROW LEVEL SECURITY")
    mend(cdc, "writer_rights", "error", "row-level security")

    pg.execute(f"ALTER TABLE {target} ADD UNIQUE (code), ADD UNIQUE (code, id)")
    assert named(cdc, "unique_indexes") == []
    cdc.call("set_delete_mode", target, "ignore")
    finding(cdc, "unique_indexes", "warning", "kept rows")
    mend(cdc, "delete_mode", "warning", "ignore")
    mend(cdc, "unique_indexes", "warning", "marked rows")

    pg.execute(f"GRANT DELETE, TRUNCATE ON {target} TO clerk")
    mend(cdc, "delete_rights", "warning", "clerk")
    pg.execute("GRANT pg_write_all_data TO clerk")
    mend(cdc, "delete_rights", "warning", "clerk")
    cdc.call("alter_source", "src", writer="postgres")
    finding(cdc, "delete_rights", "warning", "superuser")

    cdc.resume()
    my.execute("INSERT INTO t VALUES (1, 5); DELETE FROM t; INSERT INTO t VALUES (2, 5)")
    cdc.assert_equal("t")


@pytest.mark.one_server
def test_triggers_that_will_not_fire(my, pg):
    pg.execute("""
        CREATE TABLE p (id int PRIMARY KEY) PARTITION BY RANGE (id); CREATE TABLE p1 PARTITION OF p DEFAULT;
        CREATE TABLE refers (id int REFERENCES p); CREATE TABLE fired (id int);
        CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql
          AS 'BEGIN INSERT INTO public.fired VALUES (NEW.id); RETURN NULL; END'""")
    my.execute("CREATE TABLE t (id INT PRIMARY KEY)")
    cdc = Cdc(my, pg)
    cdc.follow("t", target="public.p")
    for table in ("p", "p1"):
        pg.execute(f'CREATE TRIGGER "On {table}" AFTER INSERT ON {table} FOR EACH ROW EXECUTE FUNCTION note()')
        mend(cdc, "triggers", "warning", f'trigger "On {table}" on public.{table} will not fire')
    my.execute("INSERT INTO t VALUES (1)")
    cdc.wait()
    assert pg.column("TABLE fired") == [1, 1]

    pg.execute(
        "CREATE TRIGGER once AFTER INSERT ON p EXECUTE FUNCTION note(); ALTER TABLE p ENABLE ALWAYS TRIGGER once"
    )
    finding(cdc, "triggers", "warning", "statement trigger")
    pg.execute("ALTER TABLE p DISABLE TRIGGER once")
    assert named(cdc, "triggers") == []


def test_failed_and_dropped_tables(my, pg):
    cdc, target = follow(my, pg)
    pg.execute(f"ALTER TABLE {target} ADD CONSTRAINT positive CHECK (code > 0)")
    my.execute("INSERT INTO t VALUES (1, -1)")
    cdc.wait_for_state("retrying")
    cdc.poll(lambda: ["positive" in row["detail"] for row in named(cdc, "worker")], [True])
    cdc.call("alter_source", "src", on_error="isolate")
    cdc.poll(lambda: cdc.table_status("t")["state"], "failed")
    finding(cdc, "tables", "error", "positive")

    pg.execute(f"ALTER TABLE {target} DROP CONSTRAINT positive")
    cdc.call("resync", target)
    cdc.wait()
    my.execute("DROP TABLE t")
    cdc.wait()
    mend(cdc, "tables", "warning", "dropped")
