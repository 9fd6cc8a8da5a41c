"""Servers that cannot be started here, imitated by rewriting the statements that would recognize them."""

import psycopg
import pytest
from harness.impostor import RewritingProxy

pytestmark = pytest.mark.one_server


@pytest.mark.servers("mariadb")
def test_a_binlog_in_innodb_is_refused(my, cdc):
    answer = {"binlog_storage_engine": "SELECT 'binlog_storage_engine', 'innodb'"}
    with RewritingProxy(my.server, answer) as proxy, pytest.raises(psycopg.Error, match="Remove binlog_storage_engine"):
        cdc.add_source(proxy.url())


def test_the_hidden_key_of_alibaba_rds_is_left_out(my, pg, cdc):
    my.execute("CREATE TABLE t (a INT, b TEXT); INSERT INTO t VALUES (1, 'a')")
    with RewritingProxy(my.server, {"implicit_primary_key": "SELECT 'implicit_primary_key', 'ON'"}) as proxy:
        cdc.add_source(proxy.url())
        target = cdc.follow("t")
        my.execute("""
            SET sql_log_bin = 0; ALTER TABLE t ADD `__#alibaba_rds_row_id#__` BIGINT AUTO_INCREMENT UNIQUE;
            SET sql_log_bin = 1; INSERT INTO t (a, b) VALUES (2, 'b'), (2, 'b'), (3, 'c');
            UPDATE t SET b = 'z' WHERE a = 1; DELETE FROM t WHERE a = 2 LIMIT 1""")
        cdc.wait()
    assert pg.rows(f"SELECT * FROM {target} ORDER BY a") == [(1, "z"), (2, "b"), (3, "c")]
    assert cdc.events("resync") == []


@pytest.mark.slow
def test_a_scan_that_sends_nothing_for_long_is_not_a_lost_link(my, cdc):
    my.execute("CREATE TABLE t (a INT); INSERT INTO t VALUES (1)")
    slow = f"SELECT a + SLEEP(33) FROM {my.name}.t"
    with RewritingProxy(my.server, {f"SELECT `a` FROM `{my.name}`.`t`": slow}) as proxy:
        cdc.add_source(proxy.url())
        cdc.add_table("t")
        cdc.poll(lambda: slow in (row[7] for row in my.rows("SHOW FULL PROCESSLIST")))
        cdc.assert_equal("t")
        assert cdc.events("error") == []
