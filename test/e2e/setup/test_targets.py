"""add_table: the targets that it creates, those that it takes, and all that it refuses."""

import pytest
from harness import Cdc, postgres
from harness.refusals import refused, statement_in
from harness.system import run

pytestmark = pytest.mark.one_server


@pytest.fixture(autouse=True)
def table(my):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY, Name VARCHAR(9)); INSERT INTO t VALUES (1, 'a'), (2, 'b')")


def columns(pg, relation):
    return pg.column(
        "SELECT attname FROM pg_attribute WHERE attrelid = %s::regclass AND attnum > 0 AND NOT attisdropped"
        " ORDER BY attnum",
        [relation],
    )


def indexes(pg, relation):
    return pg.column(
        "SELECT regexp_replace(pg_get_indexdef(indexrelid), '^CREATE |INDEX .* USING btree ', '', 'g')"
        " FROM pg_index WHERE indrelid = %s::regclass ORDER BY indexrelid",
        [relation],
    )


def test_a_created_target_has_the_key_and_no_other_constraint(cdc, pg):
    cdc.my.execute("""
        CREATE TABLE c (a INT NOT NULL, b INT NOT NULL AUTO_INCREMENT, t_id INT NOT NULL DEFAULT 1, xmin INT,
          UNIQUE (b, a), KEY (xmin), FOREIGN KEY (t_id) REFERENCES t (id) ON DELETE CASCADE);
        INSERT INTO c VALUES (1, 2, 1, 9)""")
    target = cdc.follow("c")
    assert target == f"{cdc.my.name}.c"
    assert pg.dicts(f"SELECT * FROM {target}") == [{"a": 1, "b": 2, "t_id": 1, "xmin_": 9}]
    assert indexes(pg, target) == ["UNIQUE (b, a)", "(t_id)", "(xmin_)"]
    assert pg.column(
        "SELECT attname FROM pg_attribute WHERE attrelid = %s::regclass AND attnum > 0 AND (attnotnull OR atthasdef)"
        " ORDER BY attnum",
        [target],
    ) == ["a", "b"]


def test_one_table_feeds_several_targets_named_as_in_sql(cdc, pg):
    pg.execute("CREATE SCHEMA mine; SET search_path = mine")
    assert columns(pg, cdc.add_table("t", target="Plain")) == ["id", "name"]
    assert columns(pg, cdc.add_table("t", target='"New; schema"."A.b"', lowercase=False)) == ["id", "Name"]
    pg.execute("RESET search_path")
    assert sorted(row["target"] for row in cdc.mappings()) == ['"New; schema"."A.b"', "mine.plain"]
    cdc.my.execute("DELETE FROM t WHERE id = 1")
    cdc.assert_equal()


def test_an_existing_target_is_adopted_as_it_is(cdc, pg):
    pg.execute("""
        CREATE TABLE t (extra int NOT NULL DEFAULT 7, "NAME" varchar(20), "Id" bigint UNIQUE);
        INSERT INTO t VALUES (1, 'old', 1), (3, 'gone', 3)""")
    with refused("55000", "already holds rows", "adopt => true"):
        cdc.add_table("t", target="t")
    cdc.follow("t", target="t", adopt=True)
    assert pg.rows('SELECT * FROM t ORDER BY "Id"') == [(1, "a", 1), (7, "b", 2)]


@pytest.mark.parametrize(
    ("definition", "sqlstate", "message"),
    [
        ("(id int, name text)", "55000", r"no unique index on \(id\)"),
        ("(id int, name text, PRIMARY KEY (id, name))", "55000", "no unique index"),
        ("(id int UNIQUE DEFERRABLE, name text)", "55000", "no unique index"),
        ("(id int, name text); CREATE UNIQUE INDEX ON t (id) WHERE id > 0", "55000", "no unique index"),
        (
            "(id int, name text) PARTITION BY LIST (name); CREATE TABLE p PARTITION OF t DEFAULT",
            "55000",
            "no unique index",
        ),
        ("(id int PRIMARY KEY)", "42703", "has no column name"),
        ("(id int PRIMARY KEY, name text, extra int NOT NULL)", "23502", "extra .* has no default"),
        ("(id int PRIMARY KEY GENERATED ALWAYS AS (1) STORED, name text)", "428C9", "is generated"),
    ],
)
def test_the_statement_in_the_hint_makes_a_target_fit(cdc, pg, definition, sqlstate, message):
    pg.execute(f"CREATE TABLE t {definition}")
    with refused(sqlstate, message, "ALTER TABLE public.t") as error:
        cdc.add_table("t", target="t")
    assert cdc.mappings() == []
    pg.execute(statement_in(error.hint))
    cdc.add_table("t", target="t")
    cdc.assert_equal()


def test_relations_that_cannot_be_targets(cdc, pg):
    pg.execute("""
        CREATE VIEW v AS SELECT 1 AS id; CREATE SEQUENCE s; CREATE MATERIALIZED VIEW m AS SELECT 1 AS id;
        CREATE TEMP TABLE tmp (id int PRIMARY KEY, name text); CREATE UNLOGGED TABLE u (LIKE tmp INCLUDING ALL);
        CREATE TABLE parent (LIKE tmp INCLUDING ALL); CREATE TABLE child () INHERITS (parent);
        CREATE TABLE whole (LIKE tmp INCLUDING ALL) PARTITION BY RANGE (id);
        CREATE TABLE part PARTITION OF whole DEFAULT;
        CREATE TABLE twice (id int PRIMARY KEY, "NAME" text, "nAme" text);
        CREATE TABLE flag (LIKE tmp INCLUDING ALL, is_deleted text);""")
    cdc.add_table("t", target="whole")
    for target, sqlstate, message, hint in [
        ("v", "42809", "view public.v is not a table", "another target"),
        ("s", "42809", "is not a table", "another target"),
        ("m", "42809", "is not a table", "another target"),
        ("tmp", "42809", "temporary", "another target"),
        ("pg_temp.x", "42939", "cannot hold a target", "another schema"),
        ("u", "42809", "unlogged", "SET LOGGED"),
        ("parent", "42809", "inherit", "partitioned"),
        ("pg_authid", "42939", "pg_catalog cannot hold a target", "another schema"),
        ("information_schema.x", "42939", "cannot hold a target", "another schema"),
        ("mysql_cdc.mapping", "42939", "cannot hold a target", "another schema"),
        ("mysql_cdc.x", "42939", "cannot hold a target", "another schema"),
        ("whole", "42710", "already the target of", "remove_table"),
        ("part", "42710", "shares its rows", "another target"),
        ("twice", "42702", "matches both", "Rename"),
        ("flag", "42804", "cannot be a mark", "deleted_column"),
        ("a.b.c", "42602", "not a table's name", "schema.table"),
        ("a b", "42602", "not a table's name", "double quotes"),
        ("", "42602", "not a table's name", "schema.table"),
        ("x" * 64, "42622", "too long", "63 bytes"),
    ]:
        with refused(sqlstate, message, hint):
            cdc.add_table("t", target=target, on_delete="soft", history=True)
    assert [row["target"] for row in cdc.mappings()] == ["whole"]


def test_wrong_arguments(cdc, pg):
    cdc.my.execute(f"CREATE VIEW v AS SELECT 1; CREATE TABLE long_names ({'a' * 63}x INT, {'a' * 63}y INT)")
    pg.execute(f"CREATE TABLE one_column ({'a' * 63} int)")
    cdc.add_source()
    with refused("42704", "nobody", "."):
        cdc.call("add_table", "nobody", "a.b")
    for name in ("t", "a.b.c", "`a.b", ""):
        with refused("42602", "not of the form db.table", "shop.orders"):
            cdc.call("add_table", cdc.source, name)
    for name in ("missing", "v", "T"):
        with refused("42P01", "the source has no table", "SELECT"):
            cdc.add_table(name)
    with refused("42703", "has no column", "ADD COLUMN"):
        cdc.add_table("long_names", target="one_column")
    with refused("22023", "on_delete", "soft"):
        cdc.add_table("t", on_delete="gentle")
    with refused("22004", "on_delete", ""):
        cdc.add_table("t", on_delete=None)
    with refused("42602", "deleted_column is empty", "default"):
        cdc.add_table("t", deleted_column="")
    pg.execute("CREATE TABLE other ()")
    for function, *arguments in [("resync",), ("remove_table",), ("alter_table",), ("set_delete_mode", "soft")]:
        with refused("42704", "not the target of a mapping", "mysql_cdc.tables"):
            cdc.call(function, "other", *arguments)
    assert pg.value("SELECT count(*) FROM mysql_cdc.tracked_table") == 0


def test_a_role_reaches_only_what_it_could_write_or_create(my, pg):
    pg.execute("""
        CREATE ROLE app LOGIN; GRANT USAGE ON SCHEMA mysql_cdc TO app;
        GRANT USAGE ON FOREIGN DATA WRAPPER mysql_cdc TO app; GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA mysql_cdc TO app;
        GRANT SELECT ON mysql_cdc.sources, mysql_cdc.tables TO app;
        CREATE TABLE t (id int PRIMARY KEY, name text); GRANT SELECT, INSERT, UPDATE ON t TO app;
        CREATE TABLE guarded (LIKE t INCLUDING ALL); GRANT ALL ON guarded TO app;
        ALTER TABLE guarded ENABLE ROW LEVEL SECURITY""")
    cdc = Cdc(my, pg.session("app"))
    with refused("42501", "permission denied for table public.t", "GRANT DELETE ON public.t TO app"):
        cdc.add_table("t", target="t")
    with refused("42501", "permission denied for table", "owner"):
        cdc.add_table("t", target="guarded")
    with refused("42501", "must be owner of table public.t", "map the table"):
        cdc.add_table("t", target="t", on_delete="soft")
    with refused("42501", "permission denied for schema public", "GRANT USAGE, CREATE"):
        cdc.add_table("t", target="public.new")
    cdc.add_table("t", target="t", on_delete="ignore")
    with refused("42501", "must be owner", "map the table"):
        cdc.call("set_delete_mode", "t", "soft")

    with refused("42501", "permission denied for database", "CREATE SCHEMA") as error:
        cdc.add_table("t")
    pg.execute(statement_in(error.hint))
    target = cdc.add_table("t", on_delete="soft", history=True)
    assert pg.column(
        "SELECT DISTINCT relowner::regrole::text FROM pg_class WHERE relnamespace = %s::regnamespace", [my.name]
    ) == ["app"]
    Cdc(my, pg).assert_equal("t", target)


def test_removing_or_dropping_a_target_ends_its_mapping(cdc, pg):
    cdc.my.execute("CREATE TABLE c (id INT PRIMARY KEY, t INT, FOREIGN KEY (t) REFERENCES t (id) ON DELETE CASCADE)")
    for target in ("kept", "dropped", "going"):
        cdc.follow("c", target=target)
    cdc.my.execute("INSERT INTO c VALUES (1, 1)")
    cdc.wait()
    cdc.call("remove_table", "kept")
    pg.execute("DROP TABLE dropped")
    cdc.my.execute("DELETE FROM t")
    cdc.assert_equal()
    assert [row["target"] for row in cdc.mappings()] == ["going"]
    assert pg.rows("SELECT * FROM kept") == [(1, 1)]
    cdc.call("remove_table", "going")
    assert pg.value("SELECT count(*) FROM mysql_cdc.tracked_table") == 0


@pytest.mark.parametrize("end", ["SELECT mysql_cdc.remove_source('src')", "DROP EXTENSION mysql_cdc CASCADE"])
def test_links_go_with_their_source_or_the_extension(cdc, pg, end):
    cdc.my.execute("CREATE TABLE c (id INT PRIMARY KEY, t INT, FOREIGN KEY (t) REFERENCES t (id) ON DELETE CASCADE)")
    target = cdc.follow("c", query="SELECT id FROM c")
    links = r"SELECT count(*) FROM pg_tables WHERE schemaname = 'mysql_cdc' AND tablename LIKE 'link\_%'"
    assert pg.value(links) == 1
    pg.execute(end)
    assert pg.value(links) == 0
    assert columns(pg, target) == ["id"]


def test_a_new_query_reshapes_a_created_target(cdc, pg):
    cdc.my.execute("UPDATE t SET name = id * 10")
    target = cdc.follow("t", on_delete="soft")
    cdc.call("alter_table", target, "SELECT id AS k, length(name) AS name, name || '!' AS big FROM t WHERE id > 1")
    cdc.wait()
    assert pg.dicts(f"SELECT * FROM {target}_live") == [{"k": 2, "name": 2, "big": "20!"}]
    cdc.call("alter_table", target, "")
    cdc.assert_equal()
    assert pg.column(f"SELECT big FROM {target} ORDER BY id") == [None, "20!"]


def test_resync_mends_a_target_that_was_changed_by_hand(cdc, pg):
    target = cdc.follow("t")
    pg.execute(f"ALTER TABLE {target} DROP name, DROP CONSTRAINT t_pkey; DELETE FROM {target} WHERE id = 1")
    cdc.call("resync", target)
    cdc.assert_equal()
    assert indexes(pg, target) == ["UNIQUE (id)"]


def test_links_survive_a_dump_and_still_go_with_the_extension(cdc, my, pg):
    my.execute("""
        CREATE TABLE c (id INT PRIMARY KEY, t INT, FOREIGN KEY (t) REFERENCES t (id) ON DELETE CASCADE);
        INSERT INTO c VALUES (1, 1), (2, 2)""")
    target = cdc.follow("c", query="SELECT id FROM c", on_delete="soft")
    cdc.pause()
    restored = Cdc(my, pg.server.create_database(extension=False))
    dump = pg.server.folder / "links.dump"
    run([postgres.program("pg_dump"), "-Fc", "-f", dump, pg.dsn])
    run([postgres.program("pg_restore"), "--exit-on-error", "-d", restored.pg.dsn, dump])
    my.execute("DELETE FROM t WHERE id = 1; ALTER TABLE c ADD n INT")
    restored.resume()
    restored.wait()
    assert restored.pg.column(f"SELECT id FROM {target}_live") == [2]
    assert restored.events("resync") == []
    restored.pg.execute("DROP EXTENSION mysql_cdc CASCADE")
    assert restored.pg.column("SELECT tablename FROM pg_tables WHERE schemaname = 'mysql_cdc'") == []


def test_two_sources_cannot_take_one_table_at_once(cdc, my, pg):
    pg.execute("CREATE TABLE t (id int PRIMARY KEY, name text)")
    other = Cdc(my, pg.session(), "other")
    other.add_source()
    other.pg.execute("SET lock_timeout = '100ms'")
    cdc.add_source()
    with pg.connection.transaction():
        cdc.add_table("t", target="t")
        with refused("55P03", "lock timeout", ""):
            other.add_table("t", target="t")
    with refused("42710", "already the target", "remove_table"):
        other.add_table("t", target="t", adopt=True)
