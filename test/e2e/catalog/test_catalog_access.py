"""What PostgreSQL's predefined roles may do with the extension's own tables and views."""

import re

import pytest
from harness import REPOSITORY, Cdc, poll
from harness.mysql import PASSWORD
from harness.refusals import refused

pytestmark = pytest.mark.one_server

TABLES = """
    SELECT oid::regclass::text, (SELECT quote_ident(attname) FROM pg_attribute WHERE attrelid = c.oid AND attnum = 1)
    FROM pg_class c WHERE relnamespace = 'mysql_cdc'::regnamespace AND relkind = 'r'"""


@pytest.fixture
def linked(my, cdc):
    """A source that keeps a link, since its foreign key is text."""
    my.execute("""
        CREATE TABLE parent (code VARCHAR(9) PRIMARY KEY);
        CREATE TABLE child (id INT PRIMARY KEY, code VARCHAR(9),
                            FOREIGN KEY (code) REFERENCES parent (code) ON DELETE CASCADE);
        INSERT INTO parent VALUES ('a'), ('b'); INSERT INTO child VALUES (1, 'a'), (2, 'b')""")
    cdc.follow("child")
    poll(lambda: cdc.pg.value("SELECT count(*) FROM mysql_cdc.mapping WHERE kind = 'link'"))
    return cdc


@pytest.mark.parametrize("replication_role", ["origin", "replica"])
def test_pg_write_all_data_cannot_write_them(my, pg, linked, replication_role):
    pg.execute("""
        CREATE ROLE etl LOGIN BYPASSRLS IN ROLE pg_write_all_data, pg_read_all_data;
        GRANT SET ON PARAMETER session_replication_role TO etl;
        GRANT TRUNCATE ON ALL TABLES IN SCHEMA mysql_cdc TO etl""")
    etl = pg.session("etl")
    etl.execute(f"SET session_replication_role = {replication_role}")
    tables = pg.rows(TABLES)
    assert any("link_" in table for table, _ in tables)
    for table, column in tables:
        for statement in (
            f"INSERT INTO {table} TABLE {table}",
            f"UPDATE {table} SET {column} = {column}",
            f"WITH gone AS (DELETE FROM {table} RETURNING 1) TABLE gone",
            f"MERGE INTO {table} USING (SELECT) s ON true WHEN MATCHED THEN DELETE",
            f"TRUNCATE {table}",
        ):
            with refused("42501", "permission denied for table", "extension's functions"):
                etl.execute(statement)
        with (
            refused("42501", "permission denied", "functions"),
            etl.connection.cursor().copy(f"COPY {table} FROM STDIN"),
        ):
            pass
    etl.execute("CREATE TEMP VIEW mine AS TABLE mysql_cdc.source_config")
    for view in ("mysql_cdc.visible_source", "mine"):
        with refused("42501", "permission denied for table", "extension's functions"):
            etl.execute(f"UPDATE {view} SET name = 'changed'")

    my.execute("DELETE FROM parent WHERE code = 'a'")
    linked.assert_equal()


def test_the_documented_monitoring_role_reads_every_view(my, pg, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY)")
    cdc.follow("t")
    my.execute("ALTER TABLE t ADD v INT")
    cdc.wait()
    blocks = re.findall(r"```sql\n(.*?)```", (REPOSITORY / "docs/security.md").read_text(), re.DOTALL)
    pg.execute("CREATE ROLE monitor LOGIN;" + next(block for block in blocks if "TO monitor;" in block))
    monitor = Cdc(my, pg.session("monitor"))
    assert monitor.events() == cdc.events() != []
    assert monitor.status()["source"] == monitor.table_status("t")["source"] == "src"
    assert 'source="src"' in monitor.call("metrics")


def test_pg_read_all_data_finds_no_password_in_them(pg, linked):
    pg.execute("CREATE ROLE analyst LOGIN IN ROLE pg_read_all_data")
    analyst = pg.session("analyst")
    assert PASSWORD not in str([analyst.rows(f"TABLE {table}") for table, _ in pg.rows(TABLES)])
    assert analyst.rows("TABLE mysql_cdc.tables") == analyst.rows("TABLE mysql_cdc.events") == []
