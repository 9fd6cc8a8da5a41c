"""Writes that one connection logs as statements, so that no row event tells what they did."""

import pytest
from harness import Cdc

AS_STATEMENTS = "SET SESSION binlog_format = 'STATEMENT';"


@pytest.mark.resyncs
def test_a_trigger_and_a_function_reach_a_mapped_table(new_mysql, pg):
    my = new_mysql("--log-bin-trust-function-creators").create_database()
    cdc = Cdc(my, pg)
    my.execute("""
        CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1), (2), (3);
        CREATE TABLE pulse (id INT);
        CREATE TRIGGER on_pulse AFTER INSERT ON pulse FOR EACH ROW DELETE FROM t WHERE id = NEW.id;
        CREATE FUNCTION take(n INT) RETURNS INT DETERMINISTIC BEGIN DELETE FROM t WHERE id = n; RETURN n; END""")
    cdc.follow("t", on_delete="soft")
    for statement in ("INSERT INTO pulse VALUES (1)", "SELECT take(2)"):
        my.execute(AS_STATEMENTS + statement)
        cdc.assert_equal()
    assert my.value("SELECT count(*) FROM t") == 1
    assert "as a statement" in cdc.events("statement")[0]["message"]


@pytest.mark.resyncs
def test_children_in_another_database_resync_too(my, cdc):
    other = my.server.create_database()
    other.execute("CREATE TABLE p (id INT PRIMARY KEY); INSERT INTO p VALUES (1), (2)")
    my.execute(f"""
        CREATE TABLE q (id INT PRIMARY KEY, FOREIGN KEY (id) REFERENCES {other.name}.p (id) ON DELETE CASCADE);
        INSERT INTO q VALUES (1), (2)""")
    cdc.follow("q")
    other.execute(AS_STATEMENTS + "DELETE FROM p WHERE id = 1")
    cdc.assert_equal()
    my.execute("DROP TABLE q")


@pytest.mark.servers("mysql57", "mysql80", "mysql84", "mysql96")
def test_a_database_that_the_event_does_not_list_is_left_alone(my, cdc):
    other = my.server.create_database()
    other.execute("CREATE TABLE t (id INT PRIMARY KEY)")
    my.execute("CREATE TABLE t (id INT PRIMARY KEY)")
    cdc.follow("t")
    other.execute(AS_STATEMENTS + "INSERT INTO t VALUES (1)")
    cdc.wait()
    assert cdc.events("resync") == []


@pytest.mark.one_server
@pytest.mark.resyncs
def test_many_statements_make_few_resyncs(my, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY)")
    cdc.follow("t")
    cdc.pause()
    my.execute(AS_STATEMENTS + "; ".join(f"INSERT INTO t VALUES ({n})" for n in range(300)))
    cdc.resume()
    cdc.assert_equal()
    assert 1 <= len(cdc.events("resync")) <= 3


@pytest.mark.resyncs
def test_what_myisam_keeps_of_a_rolled_back_statement_arrives(my, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY); CREATE TABLE m (id INT PRIMARY KEY) ENGINE = MyISAM")
    cdc.add_database()
    cdc.wait()
    my.execute(AS_STATEMENTS + "BEGIN; INSERT INTO t VALUES (1); INSERT INTO m VALUES (1); ROLLBACK")
    cdc.assert_equal()
    assert my.value("SELECT count(*) FROM m") == 1
