"""What add_query accepts and refuses, whose rights and settings a query has, and removing it."""

import psycopg
import pytest
from harness import Cdc, poll
from harness.postgres import program
from harness.queries import Queries
from harness.refusals import refused, statement_in
from harness.system import run

pytestmark = pytest.mark.one_server

REFUSED = [
    ("SELECT id FROM t ORDER BY v LIMIT 3", "LIMIT", "when you read"),
    ("SELECT id, (SELECT v FROM u WHERE u.id = t.id LIMIT 1) FROM t", "LIMIT", "row_number"),
    ("SELECT rank() OVER (ORDER BY v) FROM t", "window without PARTITION BY", "Add PARTITION BY"),
    ("SELECT id FROM t WHERE at > now()", r"stable function now\(\)", "when you read"),
    ("SELECT id FROM t WHERE at > current_date", "current_date", "when you read"),
    ("SELECT id FROM t WHERE at > timestamp 'Today'", "'today'", "when you read"),
    ("SELECT id FROM (SELECT id, random() FROM t) s", r"volatile function random\(\)", "when you read"),
    ("SELECT moody(v) FROM t", r"stable function moody\(\)", "IMMUTABLE"),
    ("WITH RECURSIVE r AS (SELECT id FROM t UNION SELECT id + 1 FROM r) TABLE r", "WITH RECURSIVE", "Join"),
    ("WITH d AS (DELETE FROM t RETURNING id) TABLE d", "DELETE in WITH", "SELECT"),
    ("SELECT v, count(*) FROM t GROUP BY ROLLUP (v)", "ROLLUP", "UNION ALL"),
    ("SELECT id FROM t INTERSECT SELECT id FROM u", "INTERSECT", "EXISTS"),
    ("SELECT id FROM t EXCEPT SELECT id FROM u", "EXCEPT", "NOT EXISTS"),
    ("SELECT generate_series(1, v) FROM t", "set-returning function", "FROM"),
    ("SELECT s.v FROM t, LATERAL (SELECT v FROM u WHERE u.id = t.id) s", "LATERAL", "Join"),
    ("SELECT (SELECT sum(v) FROM u WHERE u.id < t.id) FROM t", "anything but equalities", "window"),
    ("SELECT id FROM t WHERE v IN (SELECT v FROM u WHERE u.id = t.id UNION SELECT 1)", "correlated", "join"),
    ("SELECT ARRAY(SELECT v FROM u) FROM t", "ARRAY", "array_agg"),
    ("SELECT to_jsonb(t) FROM t", "whole row", "jsonb_build_object"),
    ("SELECT ctid FROM t", "system column", "key"),
    ("SELECT id FROM t FOR UPDATE", "FOR UPDATE", "Leave"),
    ("SELECT id FROM t TABLESAMPLE system (1)", "TABLESAMPLE", "Filter"),
    ("SELECT id FROM mine_view", "the view", "WITH"),
    ("SELECT t.id FROM t JOIN elsewhere e USING (id)", "several sources", "each source"),
]


@pytest.fixture
def tables(my, pg, cdc):
    my.execute("""
        CREATE TABLE t (id INT PRIMARY KEY, v INT, at TIMESTAMP NULL, word VARCHAR(10)); CREATE TABLE u LIKE t;
        SET time_zone = '+00:00'; INSERT INTO t VALUES (1, 1, '2020-01-01 20:00', 'Ann'), (2, 1, NULL, 'ann');
        INSERT INTO u (id, v) VALUES (1, 1)""")
    return my.name


def helper_objects(pg):
    return pg.column(r"""SELECT relname::text FROM pg_class WHERE relname ~ '^query_\d+_\d+$|_cdc_query'
                         UNION ALL SELECT tgname FROM pg_trigger WHERE tgname = 'mysql_cdc_query'""")


def test_refusals(my, pg, cdc, tables):
    cdc.add_database()
    Cdc(my, pg, "other").add_table("u", target="public.elsewhere")
    pg.execute(f"""SET search_path = public, {tables}; CREATE TABLE mine (id int); CREATE VIEW mine_view AS TABLE t;
                   CREATE FUNCTION moody(int) RETURNS int STABLE RETURN $1""")
    for sql, construct, rewrite in REFUSED:
        with refused("0A000", f"^a continuous query cannot have .*{construct}", rewrite):
            cdc.call("add_query", "r.x", sql)
    for sql, sqlstate, message, hint in [
        ("SELECT id FROM mine", "42809", "public.mine is not the target", "add_table"),
        ("SELECT 1 AS one", "22023", "reads no target", "FROM"),
        ("SELECT id FROM t; SELECT 1", "22023", "one SELECT", "For example"),
        ("DELETE FROM t", "22023", "one SELECT", "For example"),
        ("SELECT id INTO x FROM t", "22023", "one SELECT", "For example"),
        ("SELECT sum(id), sum(v) FROM t", "42701", 'two columns named "sum"', "AS"),
        ("SELECT id AS _cdc_key FROM t", "42939", "_cdc_key", "AS"),
        ("SELECT nothing FROM t", "42703", "does not exist", ""),
    ]:
        with refused(sqlstate, message, hint):
            cdc.call("add_query", "r.x", sql)
    with refused("42P07", "already exists", "another target"):
        cdc.call("add_query", "mine", "SELECT id FROM t")
    with refused("42704", "not the result", "remove_table"):
        cdc.call("remove_query", "t")

    notices = []
    pg.connection.add_notice_handler(lambda notice: notices.append(notice.message_primary))
    cdc.call("add_query", "sorted", "select ID from T order by v;")
    cdc.call("add_query", "floats", "SELECT sum(v::float) FROM t")
    cdc.call("add_query", "crossed", "SELECT t.id FROM t, u")
    assert [notice.split()[1] for notice in notices] == ["BY", "aggregate", "join"]


def test_a_foreign_target_is_refused(pg, cdc, tables):
    shard = pg.server.create_database(extension=False)
    columns = "(id int NOT NULL, v int, at timestamptz, word text)"
    shard.execute(f"CREATE TABLE shard {columns}")
    pg.execute(f"""
        CREATE EXTENSION postgres_fdw; CREATE SERVER other FOREIGN DATA WRAPPER postgres_fdw
          OPTIONS (host '{pg.server.socket_folder}', port '{pg.server.port}', dbname '{shard.name}');
        CREATE USER MAPPING FOR postgres SERVER other OPTIONS (user 'postgres');
        CREATE TABLE sharded {columns} PARTITION BY RANGE (id);
        CREATE FOREIGN TABLE shard PARTITION OF sharded DEFAULT SERVER other""")
    cdc.add_table("t", target="public.sharded")
    with refused("0A000", "public.sharded, whose rows are not in ordinary tables", "a second time"):
        cdc.call("add_query", "r.x", "SELECT count(*) FROM sharded")


def test_removing(my, pg, cdc, tables):
    cdc.add_database()
    queries = Queries(cdc)
    for name in ("first", "second", "third"):
        queries.add(name, "SELECT t.v, count(*) FROM {s}.t t JOIN {s}.u u USING (v) GROUP BY 1")
    queries.add("above", "SELECT * FROM r.first", oracle="SELECT v, count FROM r.first")
    queries.assert_current()
    assert [name for name in sorted(helper_objects(pg)) if "_v_" in name] == ["t_v_cdc_query", "u_v_cdc_query"]

    for removal in (
        f"SELECT mysql_cdc.remove_table('{tables}.t')",
        f"SELECT mysql_cdc.remove_database('src', '{tables}')",
        f"SELECT mysql_cdc.alter_database('src', '{tables}', exclude => 'u')",
        f"DROP TABLE {tables}.u CASCADE",
        "DROP TABLE r.first",
        "SELECT mysql_cdc.remove_query('r.first')",
    ):
        with refused("2BP01", "cannot remove .* because the continuous query", "remove_query") as refusal:
            pg.execute(removal)
    pg.execute(statement_in(refusal.hint))
    pg.execute("DROP TABLE r.first, r.second")
    my.execute("INSERT INTO u (id, v) VALUES (2, 1)")
    queries.assert_current("third")
    assert queries.rebuilt() == []
    assert pg.rows("SELECT v, count FROM r.above") == [(1, 2)]

    cdc.call("remove_source", "src")
    assert helper_objects(pg) == []
    assert pg.rows("SELECT v, count FROM r.third") == [(1, 4)]


def test_settings_and_types(my, pg, cdc, tables):
    pg.execute("CREATE EXTENSION citext")
    pg.execute(f"""CREATE SCHEMA {tables}; CREATE DOMAIN positive AS int NOT NULL CHECK (VALUE > 0);
                   CREATE TABLE {tables}.t (id positive PRIMARY KEY, v numeric, at timestamptz, word citext)""")
    cdc.add_database()
    queries = Queries(cdc)
    pg.execute("SET timezone = 'Asia/Tokyo'")
    queries.add("days", "SELECT at::date AS day, to_char(at, 'HH24') AS hour, count(*) FROM {s}.t GROUP BY 1, 2")
    queries.add(
        "words",
        """SELECT t.id, nullif(word, 'ANN'), word IS DISTINCT FROM 'ANN' AS other, CASE word WHEN 'ANN' THEN 1 END
           FROM (SELECT id FROM {s}.u) u LEFT JOIN {s}.t t USING (id)
           WHERE word IN (SELECT 'ANN'::citext) OR word IS NULL""",
    )
    queries.add("spellings", "SELECT word, count(*), min(word) FROM {s}.t GROUP BY 1", on_delete="soft")
    queries.add("infinite", "SELECT sum(CASE v WHEN 9 THEN 'Infinity' ELSE v END) FROM {s}.t")
    queries.assert_current("days", "words")
    assert pg.column("SELECT count FROM r.spellings") == [2]
    for change in (
        "DELETE FROM t WHERE id = 1; INSERT INTO u (id) VALUES (2)",
        "UPDATE t SET word = 'ANN', at = '2020-06-01 23:30', v = 9",
    ):
        my.execute(change)
        queries.assert_current()
    assert queries.rebuilt() == []
    assert pg.value("SELECT count(*) FROM r.spellings") == 1
    my.execute("UPDATE t SET v = 2")
    queries.assert_current()
    pg.execute("SET timezone = 'America/Lima'")
    assert cdc.select("verify", "r.days") == []


def test_a_query_has_its_owners_rights(my, pg, tables):
    pg.execute(f"""
        CREATE ROLE alice LOGIN; CREATE ROLE bob LOGIN; GRANT CREATE ON DATABASE {pg.name} TO alice;
        GRANT USAGE ON SCHEMA mysql_cdc TO alice, bob; GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA mysql_cdc TO alice, bob;
        GRANT SELECT ON mysql_cdc.sources, mysql_cdc.tables, mysql_cdc.events, mysql_cdc.queries TO alice, bob;
        GRANT USAGE ON FOREIGN DATA WRAPPER mysql_cdc TO alice;
        CREATE FUNCTION public.who(int) RETURNS text IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN current_user; END';
        CREATE FUNCTION public.secret(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN 1; END';
        REVOKE EXECUTE ON FUNCTION public.secret FROM PUBLIC""")
    with pg.session("alice") as alice, pg.session("bob") as bob:
        cdc = Cdc(my, alice)
        cdc.add_database()
        queries = Queries(cdc)
        queries.add("mine", "SELECT who(id), min(v) FROM {s}.t GROUP BY 1")
        with refused("42501", "function secret", ""):
            queries.add("other", "SELECT secret(id) FROM {s}.t")
        cdc.wait()
        my.execute("UPDATE t SET v = 2")
        queries.assert_current("mine")
        assert alice.rows("SELECT who, min FROM r.mine") == [("alice", 2)]
        assert Cdc(my, pg).select("verify", "r.mine") == []

        pg.execute(f"GRANT USAGE ON SCHEMA {tables}, r TO bob; GRANT SELECT ON {tables}.t TO bob")
        assert bob.rows("SELECT * FROM mysql_cdc.queries") == []
        for function, arguments in [
            ("add_query", ("public.x", f"SELECT id FROM {tables}.t")),
            ("remove_query", ("r.mine",)),
            ("resync", ("r.mine",)),
            ("verify", ("r.mine",)),
        ]:
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                Cdc(my, bob).select(function, *arguments)

        # The source's writes go on as another role, which the policies do not bind.
        pg.execute("SELECT mysql_cdc.alter_source('src', writer => 'alice'); ALTER ROLE alice BYPASSRLS")
        pg.execute("GRANT alice TO bob; GRANT CREATE ON SCHEMA public TO bob")
        Cdc(my, bob).call("add_query", "public.bobs", f"SELECT id FROM {tables}.t")
        cdc.wait()
        alice.execute(f"ALTER TABLE {tables}.t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY")
        my.execute("INSERT INTO t (id) VALUES (3)")
        failure = "SELECT last_error FROM mysql_cdc.queries WHERE target = 'public.bobs'::regclass"
        poll(lambda: "row security" in (pg.value(failure) or ""))
        assert pg.column("SELECT id FROM public.bobs ORDER BY 1") == [1, 2]


def test_only_indexes_made_for_queries_are_dropped(my, pg, cdc, tables):
    cdc.add_database()
    cdc.wait()
    pg.execute(f"SET search_path = {tables}; CREATE INDEX mine_cdc_query ON t (word)")
    queries = Queries(cdc)
    queries.add("pairs", "SELECT t.id FROM {s}.t t JOIN {s}.u u USING (v)")
    queries.add("moments", "SELECT t.id FROM {s}.t t JOIN {s}.u u USING (at)")
    queries.assert_current()
    pg.execute("""
        DROP INDEX t_v_cdc_query; CREATE INDEX t_v_cdc_query ON t (v);
        ALTER INDEX u_v_cdc_query RENAME TO kept_cdc_query; CREATE INDEX u_v_cdc_query ON u (v);
        ALTER TABLE t ALTER word TYPE text""")
    cdc.call("remove_source", "src")
    assert sorted(helper_objects(pg)) == ["kept_cdc_query", "mine_cdc_query", "t_v_cdc_query", "u_v_cdc_query"]


def test_an_index_that_a_partitioned_one_has_adopted_stays(my, pg, cdc, tables):
    cdc.add_database()
    queries = Queries(cdc)
    queries.add("pairs", "SELECT t.id FROM {s}.t t JOIN {s}.u u USING (v)")
    queries.assert_current()
    pg.execute(f"""CREATE TABLE whole (LIKE {tables}.t) PARTITION BY RANGE (id); CREATE INDEX ON whole (v);
                   ALTER TABLE whole ATTACH PARTITION {tables}.t DEFAULT""")
    cdc.call("remove_query", "r.pairs")
    assert helper_objects(pg) == ["t_v_cdc_query"]


def test_the_record_of_indexes_outlasts_a_dump(my, pg, cdc, tables, tmp_path):
    cdc.add_database()
    queries = Queries(cdc)
    queries.add("pairs", "SELECT t.id FROM {s}.t t JOIN {s}.u u USING (v)")
    queries.assert_current()
    run([program("pg_dump"), "--format=custom", "--file", tmp_path / "dump", pg.dsn])
    restored = Cdc(my, pg.server.create_database(extension=False))
    run([program("pg_restore"), "--exit-on-error", "--dbname", restored.pg.dsn, tmp_path / "dump"])
    assert "t_v_cdc_query" in helper_objects(restored.pg)
    restored.call("remove_query", "r.pairs")
    assert helper_objects(restored.pg) == []
