"""add_source, alter_source, remove_source, pause and resume against a real server."""

import pytest
from harness import Cdc, free_port, poll
from harness.mysql import PASSWORD, USER
from psycopg import errors

pytestmark = pytest.mark.one_server


def workers(pg):
    return pg.column("SELECT application_name FROM pg_stat_activity WHERE backend_type = 'mysql_cdc worker' ORDER BY 1")


def server_options(pg):
    return dict(pg.rows("SELECT o.* FROM pg_foreign_server, pg_options_to_table(srvoptions) o"))


def test_a_url_makes_a_server_that_goes_with_the_source(my, pg, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)")
    cdc.add_source(my.server.url() + "?connect_timeout=7")
    target = cdc.follow("t")
    assert server_options(pg) == {"host": "127.0.0.1", "port": str(my.server.port), "connect_timeout": "7"}
    assert pg.value("SELECT umoptions FROM pg_user_mappings") == [f"user={USER}", f"password={PASSWORD}"]
    assert workers(pg) == ["mysql_cdc: src"]

    cdc.call("remove_source", "src")
    assert server_options(pg) == {}
    assert pg.column(f"SELECT id FROM {target}") == [1]
    poll(lambda: workers(pg), [])
    # What was added to a target is remembered for as long as the target is there.
    pg.execute(f"DROP TABLE {target}")
    for table in pg.column("SELECT tablename FROM pg_tables WHERE schemaname = 'mysql_cdc'"):
        assert pg.rows(f"TABLE mysql_cdc.{table}") == [], table


def test_an_existing_server_is_used_and_stays(my, pg, cdc):
    pg.execute(f"CREATE SERVER src FOREIGN DATA WRAPPER mysql_cdc OPTIONS (host '127.0.0.1', port '{my.server.port}')")
    with pytest.raises(errors.UndefinedObject, match="CREATE USER MAPPING FOR postgres SERVER src"):
        cdc.call("add_source", "src")
    pg.execute(f"CREATE USER MAPPING FOR postgres SERVER src OPTIONS (user '{USER}', password '{PASSWORD}')")
    cdc.call("add_source", "src")
    cdc.wait()
    with pytest.raises(errors.DuplicateObject, match='source "src" already exists'):
        cdc.call("add_source", "src")
    cdc.call("remove_source", "src")
    assert pg.column("SELECT srvname FROM pg_foreign_server") == ["src"]


def test_a_server_that_cannot_work_is_refused_and_leaves_nothing(my, pg, cdc):
    with pytest.raises(errors.InvalidAuthorizationSpecification):
        cdc.add_source(my.server.url(password="wrong"))
    with pytest.raises(errors.ConnectionFailure):
        cdc.add_source(my.server.url(port=free_port()))
    with pytest.raises(errors.InvalidParameterValue):
        cdc.add_source(start_from="sometime")
    assert pg.rows("TABLE mysql_cdc.sources") == []
    assert server_options(pg) == {}


def test_a_server_id_must_be_free(my, pg, cdc):
    with pytest.raises(errors.InvalidParameterValue, match="the server's own"):
        cdc.add_source(server_id=my.value("SELECT @@server_id"))
    cdc.add_source(server_id=4294967295)
    other = Cdc(my, pg, "other")
    other.add_source()
    with pytest.raises(errors.InvalidParameterValue, match="Another source"):
        other.call("alter_source", "other", server_id=4294967295)
    cdc.wait()


def test_the_database_must_be_utf8(my, pg_server):
    latin = pg_server.create_database(options="ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0")
    with pytest.raises(errors.FeatureNotSupported, match="needs a database in UTF8, and this one is in LATIN1"):
        Cdc(my, latin).add_source()


def test_configuration_is_transactional(my, pg_server):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)")
    pg = pg_server.create_database(extension=False)
    cdc = Cdc(my, pg)
    for ending in ("ROLLBACK", "COMMIT"):
        poll(lambda: workers(pg), [])
        pg.execute("BEGIN; CREATE EXTENSION mysql_cdc")
        cdc.add_table("t")
        pg.execute(ending)
    cdc.assert_equal("t")

    pg.execute("BEGIN; SELECT mysql_cdc.remove_source('src'); ROLLBACK")
    pg.execute("BEGIN; SAVEPOINT s; SELECT mysql_cdc.pause('src'); ROLLBACK TO s; COMMIT")
    my.execute("INSERT INTO t VALUES (2)")
    cdc.assert_equal("t")


def test_a_configuring_transaction_cannot_be_prepared(pg, cdc):
    cdc.add_source()
    pg.execute("BEGIN; SELECT mysql_cdc.pause('src')")
    with pytest.raises(errors.FeatureNotSupported, match="has configured a mysql_cdc source"):
        pg.execute("PREPARE TRANSACTION 'x'")
    cdc.wait()


def test_nothing_is_applied_once_pause_has_returned(my, pg, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY)")
    target = cdc.follow("t")
    for number in range(10):
        cdc.call("pause", "src")
        my.execute("INSERT INTO t VALUES (%s)", [number])
        assert cdc.status()["state"] == "paused"
        assert pg.value(f"SELECT count(*) FROM {target}") == number
        cdc.resume()
        cdc.wait()
    cdc.assert_equal("t")


def test_alter_source_changes_what_is_named(my, pg, cdc, proxy):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY)")
    cdc.add_source(proxy.url() + "?connect_timeout=7", on_ddl="evolve", server_id=99)
    cdc.follow("t")
    with pytest.raises(errors.InvalidAuthorizationSpecification):
        cdc.call("alter_source", "src", my.server.url(password="wrong"))

    cdc.call("alter_source", "src", f"mysql://127.0.0.1:{my.server.port}", on_error="isolate")
    proxy.stall(new_links_too=True)
    my.execute("INSERT INTO t VALUES (1)")
    cdc.assert_equal("t")
    assert server_options(pg) == {"host": "127.0.0.1", "port": str(my.server.port), "connect_timeout": "7"}
    status = cdc.status()
    assert (status["on_error"], status["on_ddl"], status["server_id"]) == ("isolate", "evolve", 99)


def test_a_change_to_the_server_or_user_mapping_reaches_the_worker(my, pg, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY)")
    cdc.follow("t")
    pg.execute("ALTER USER MAPPING FOR postgres SERVER src OPTIONS (SET password 'wrong')")
    poll(lambda: "denied" in (cdc.status()["last_error"] or ""))
    pg.execute("DROP SERVER src CASCADE")
    poll(lambda: 'server "src" does not exist' in (cdc.status()["last_error"] or ""))

    my.execute("INSERT INTO t VALUES (1)")
    cdc.call("alter_source", "src", my.server.url())
    cdc.assert_equal("t")


def test_a_dropped_writer_is_named(my, pg, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY)")
    pg.execute("CREATE ROLE writer")
    cdc.add_source(writer="writer")
    cdc.follow("t")
    pg.execute("DROP OWNED BY writer; DROP ROLE writer")
    my.execute("INSERT INTO t VALUES (1)")
    poll(lambda: "has been dropped" in (cdc.status()["last_error"] or ""))
    cdc.call("alter_source", "src", writer="postgres")
    cdc.assert_equal("t")


def test_a_dropped_history_table_ends_the_history(my, pg, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY)")
    target = cdc.follow("t", history=True)
    pg.execute(f"DROP TABLE {target}_history")
    assert "changes are no longer recorded" in pg.notices[-1]
    assert "changes are no longer recorded" in cdc.events("mapping")[-1]["message"]
    my.execute("INSERT INTO t VALUES (1)")
    cdc.assert_equal("t")
    assert cdc.table_status("t")["history"] is None


def test_dropping_the_target_of_a_route_removes_the_route(my, pg, cdc):
    my.execute("CREATE TABLE t1 (id INT PRIMARY KEY); CREATE TABLE t2 LIKE t1; CREATE TABLE other LIKE t1")
    cdc.follow("other")
    cdc.call("add_route", "src", my.name + r"\.t\d", "merged")
    cdc.wait()
    pg.execute("DROP TABLE merged")
    my.execute("CREATE TABLE t3 LIKE t1")
    cdc.wait()
    assert [row["source_table"] for row in cdc.mappings()] == [f"{my.name}.other"]


def test_old_events_are_trimmed(my, pg, cdc):
    pg.server.set("mysql_cdc.max_events", 10)
    my.execute("CREATE TABLE t (id INT PRIMARY KEY)")
    cdc.follow("t")
    my.execute(";".join(f"ALTER TABLE t ADD c{number} INT" for number in range(15)))
    cdc.wait()
    messages = [event["message"] for event in cdc.events()]
    assert len(messages) == 10
    assert "c14" in messages[-1]


def test_wait_for_returns_under_repeatable_read(my, pg, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY)")
    target = cdc.follow("t")
    pg.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    my.execute("INSERT INTO t VALUES (1)")
    cdc.wait()
    pg.execute("COMMIT")
    assert pg.column(f"SELECT id FROM {target}") == [1]


def test_wait_for_raises_at_once_where_waiting_cannot_help(my, pg, cdc):
    def refused(why):
        return pytest.raises(errors.ObjectNotInPrerequisiteState, match=why)

    my.execute("CREATE TABLE t (id INT PRIMARY KEY)")
    cdc.add_source(on_error="isolate")
    with refused("is being set up by this transaction"), pg.connection.transaction():
        cdc.follow("t")
    target = cdc.follow("t")

    with refused("is blocked by this transaction"), pg.connection.transaction():
        pg.execute(f"LOCK {target}")
        my.execute("INSERT INTO t VALUES (1)")
        cdc.wait()

    cdc.pause()
    with refused("is paused"):
        cdc.wait()
    cdc.resume()

    pg.execute(f"ALTER TABLE {target} ADD CONSTRAINT small CHECK (id < 2)")
    my.execute("INSERT INTO t VALUES (2)")
    with refused(f"(?s)has the failed table {my.name}.t.*small"):
        cdc.wait()


def test_wait_for_times_out_with_the_state_and_the_last_error(my, pg, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY)")
    target = cdc.follow("t")
    pg.execute(f"ALTER TABLE {target} ADD CONSTRAINT small CHECK (id < 2)")
    my.execute("INSERT INTO t VALUES (2)")
    cdc.wait_for_state("retrying")
    with pytest.raises(errors.QueryCanceled, match=r'(?s)timed out waiting for source "src".*retrying.*small'):
        cdc.wait(timeout=0.2)


@pytest.mark.resyncs
def test_wait_for_is_not_fooled_by_a_binlog_that_was_reset(new_mysql, pg):
    server = new_mysql()
    my = server.create_database()
    cdc = Cdc(my, pg)
    my.execute("CREATE TABLE t (id INT PRIMARY KEY); FLUSH BINARY LOGS; FLUSH BINARY LOGS")
    cdc.follow("t")
    cdc.pause()
    server.reset_binlog()
    my.execute("INSERT INTO t VALUES (1)")
    cdc.resume()
    with pytest.raises(errors.ObjectNotInPrerequisiteState, match="has failed"):
        cdc.wait()
    cdc.resume(new_server=True)
    cdc.assert_equal("t")
