"""Views and other objects of users are rebuilt, as they were, when a column under them changes its type."""

import pytest
from harness.postgres import program
from harness.system import run

pytestmark = [pytest.mark.one_server, pytest.mark.usefixtures("impatient")]

WIDEN = "ALTER TABLE t MODIFY n BIGINT; INSERT INTO t VALUES (2, 1 << 40, 0)"


@pytest.fixture
def target(my, pg, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY, n INT, other INT); INSERT INTO t VALUES (1, 1, 0)")
    cdc.add_source(on_ddl="evolve")
    cdc.follow("t", target="public.t", on_delete="soft")
    pg.execute("""
        CREATE ROLE analyst; CREATE ROLE reader; CREATE ROLE guest;
        CREATE SCHEMA own AUTHORIZATION analyst; GRANT USAGE ON SCHEMA own TO PUBLIC;
        GRANT SELECT ON t, t_live TO analyst""")
    return "t"


def schema_dump(pg):
    """Without the types, of which the change is to make bigint."""
    lines = run([program("pg_dump"), "--schema-only", pg.dsn]).splitlines()
    return sorted(line.replace("bigint", "integer").rstrip(",") for line in lines if not line.startswith("\\"))


def wait_for_error(cdc, text):
    cdc.poll(lambda: text in (cdc.status()["last_error"] or ""))
    return cdc.status()["last_error"]


def test_views_keep_all_that_they_had(my, pg, cdc, target):
    pg.execute("""
        COMMENT ON COLUMN t_live.n IS 'live n'; GRANT SELECT (n) ON t_live TO guest;
        SET ROLE analyst;
        CREATE VIEW own."a 'view'" WITH (security_barrier, check_option = local)
            AS SELECT id, n FROM t_live WHERE n > 0;
        CREATE VIEW own.b WITH (security_invoker) AS SELECT x.id, y.n FROM own."a 'view'" x JOIN t y USING (id);
        CREATE MATERIALIZED VIEW own.m WITH (fillfactor = 70) AS SELECT id, n, 'x'::text AS note FROM own.b;
        CREATE MATERIALIZED VIEW own.top AS SELECT count(*) FROM own.m;
        CREATE MATERIALIZED VIEW own.empty AS SELECT n FROM t WITH NO DATA;
        CREATE UNIQUE INDEX m_id ON own.m (id); CREATE INDEX m_n ON own.m (abs(n)) WHERE n > 1;
        ALTER MATERIALIZED VIEW own.m CLUSTER ON m_id, ALTER note SET STORAGE MAIN, ALTER n SET STATISTICS 7;
        CREATE STATISTICS own.s ON id, n FROM own.m;
        CREATE FUNCTION own.skip() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
        CREATE TRIGGER skip INSTEAD OF INSERT ON own.b FOR EACH ROW EXECUTE FUNCTION own.skip();
        CREATE RULE keep AS ON DELETE TO own.b DO INSTEAD NOTHING;
        ALTER VIEW own.b ALTER id SET DEFAULT 7;
        CREATE FUNCTION own.rows() RETURNS SETOF own.b LANGUAGE sql SECURITY DEFINER AS 'TABLE own.b';
        REVOKE ALL ON FUNCTION own.rows FROM PUBLIC;
        COMMENT ON VIEW own.b IS 'it''s b'; COMMENT ON COLUMN own.m.n IS 'n'; COMMENT ON INDEX own.m_n IS 'index';
        COMMENT ON TRIGGER skip ON own.b IS 'trigger'; COMMENT ON RULE keep ON own.b IS 'rule';
        COMMENT ON STATISTICS own.s IS 'statistics'; COMMENT ON MATERIALIZED VIEW own.m IS 'm';
        GRANT SELECT ON own.b TO reader WITH GRANT OPTION; GRANT SELECT (n) ON own.m TO PUBLIC;
        ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO guest;
        SET ROLE reader; GRANT SELECT ON own.b TO guest; RESET ROLE""")
    before = schema_dump(pg)
    my.execute("INSERT INTO t VALUES (3, 3, 0);" + WIDEN)
    cdc.assert_equal()
    assert schema_dump(pg) == before
    assert pg.value("SELECT max(n) FROM own.b") == 1 << 40
    assert pg.value("TABLE own.top") == 2
    assert not pg.value("SELECT relispopulated FROM pg_class WHERE oid = 'own.empty'::regclass")
    assert cdc.events("resync") == []


def test_what_else_uses_the_column_is_rebuilt(my, pg, cdc, target):
    pg.execute("""
        ALTER TABLE t ENABLE ROW LEVEL SECURITY, ADD positive boolean GENERATED ALWAYS AS (n > 0) STORED NOT NULL;
        CREATE INDEX by_sign ON t (positive); ALTER TABLE t ADD CONSTRAINT signed CHECK (positive);
        COMMENT ON COLUMN t.positive IS 'sign'; GRANT SELECT (positive) ON t TO guest;
        CREATE VIEW signs AS SELECT positive FROM t;
        CREATE POLICY small ON t AS RESTRICTIVE FOR UPDATE TO reader, guest USING (n < 9) WITH CHECK (n < 8);
        COMMENT ON POLICY small ON t IS 'policy';
        CREATE FUNCTION pass() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
        CREATE TRIGGER watch BEFORE UPDATE OF n ON t FOR EACH ROW WHEN (NEW.n > 1) EXECUTE FUNCTION pass();
        ALTER TABLE t ENABLE ALWAYS TRIGGER watch;
        CREATE FUNCTION total() RETURNS numeric BEGIN ATOMIC SELECT sum(n) FROM t; END;
        CREATE VIEW totals AS SELECT total();
        CREATE TABLE inbox (x numeric);
        CREATE RULE peek AS ON INSERT TO inbox DO ALSO SELECT n FROM t; ALTER TABLE inbox DISABLE RULE peek;
        CREATE PUBLICATION part FOR TABLE t (id, n) WHERE (id > 0)""")
    my.execute("ALTER TABLE t MODIFY n INT DEFAULT 1")  # shows the new column in the view of live rows
    cdc.wait()
    before = schema_dump(pg)
    my.execute(WIDEN)
    cdc.assert_equal()
    assert schema_dump(pg) == before
    assert pg.value("TABLE totals") == (1 << 40) + 1


def test_a_trigger_of_a_partitioned_target(my, pg, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY, n INT, other INT)")
    pg.execute("""
        CREATE TABLE t (id int PRIMARY KEY, n int, other int) PARTITION BY LIST (id);
        CREATE TABLE one PARTITION OF t FOR VALUES IN (1); CREATE TABLE rest PARTITION OF t DEFAULT;
        CREATE VIEW of_rest AS SELECT n FROM rest;
        CREATE FUNCTION pass() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
        CREATE TRIGGER watch AFTER UPDATE OF n ON t FOR EACH ROW EXECUTE FUNCTION pass();
        ALTER TABLE one DISABLE TRIGGER watch""")
    cdc.follow("t", target="public.t")
    before = schema_dump(pg)
    my.execute(WIDEN)
    cdc.assert_equal()
    assert schema_dump(pg) == before
    assert pg.value("TABLE of_rest") == 1 << 40


def test_a_materialized_view_is_refreshed_as_its_owner_would(my, pg, cdc, target):
    pg.execute("""
        CREATE TABLE names AS SELECT 'x' AS name; GRANT SELECT ON names TO analyst; SET ROLE analyst;
        CREATE FUNCTION own.who() RETURNS text LANGUAGE plpgsql
            AS 'BEGIN PERFORM FROM names; RETURN current_user; END';
        CREATE MATERIALIZED VIEW own.m AS SELECT n, own.who(), current_setting('TimeZone') FROM t; RESET ROLE""")
    my.execute(WIDEN)
    cdc.assert_equal()
    assert pg.rows("TABLE own.m") == [(1, "analyst", "Asia/Tokyo")]


def test_an_owner_who_may_no_longer_create_keeps_the_view(my, pg, cdc, target):
    pg.execute("""
        CREATE SCHEMA closed; CREATE MATERIALIZED VIEW closed.m AS SELECT n FROM t; CREATE INDEX ON closed.m (n);
        ALTER TABLE closed.m OWNER TO analyst""")
    before = schema_dump(pg)
    my.execute(WIDEN)
    cdc.assert_equal()
    assert schema_dump(pg) == before


def test_a_domain_in_a_literal_is_checked_as_the_views_owner(my, pg, cdc, target):
    pg.execute("""
        SET ROLE analyst;
        CREATE DOMAIN own.d AS int CHECK (current_user = 'analyst');
        CREATE VIEW own.v AS SELECT n, '{1}'::own.d[] AS list FROM t; RESET ROLE""")
    my.execute(WIDEN)
    cdc.assert_equal()
    pg.execute("REVOKE CREATE ON SCHEMA own FROM analyst")
    my.execute("ALTER TABLE t MODIFY n DECIMAL(30)")
    assert "permission denied for schema own" in wait_for_error(cdc, "own.v")


def test_a_view_does_not_come_to_call_another_roles_function(my, pg, cdc, target):
    pg.execute("""
        CREATE FUNCTION own.f(int) RETURNS int RETURN 1; CREATE MATERIALIZED VIEW m AS SELECT own.f(n) FROM t;
        SET ROLE analyst; CREATE FUNCTION own.f(bigint) RETURNS int RETURN 2; RESET ROLE""")
    my.execute(WIDEN)
    assert "analyst" in wait_for_error(cdc, "materialized view public.m")
    assert pg.value("TABLE m") == 1


def test_evolve_drops_a_column_that_the_views_do_not_use(my, pg, cdc, target):
    pg.execute("CREATE VIEW report AS SELECT n FROM t_live; GRANT SELECT (other) ON t_live TO guest")
    my.execute("ALTER TABLE t DROP other")
    cdc.assert_equal()
    assert pg.value("TABLE report") == 1
    my.execute("ALTER TABLE t DROP n")
    wait_for_error(cdc, "view public.report")


def test_a_new_query_retypes_a_column_under_a_view(my, pg, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY, n INT); INSERT INTO t VALUES (1, 1)")
    cdc.follow("t", target="public.t", query="SELECT id, n FROM t")
    pg.execute("CREATE VIEW report AS SELECT n FROM t")
    cdc.call("alter_table", "t", "SELECT id, n + 5000000000 AS n FROM t")
    cdc.wait()
    assert pg.value("TABLE report") == 5000000001
