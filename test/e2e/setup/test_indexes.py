"""The source's secondary indexes and comments on targets. See test_jobs.py for how large tables get them."""

import random
import re

import pytest
from harness import Cdc, poll
from harness.postgres import program
from harness.system import run
from psycopg import errors


def indexes(pg, target):
    """From name to definition, without the primary key."""
    rows = pg.rows(
        "SELECT relname, pg_get_indexdef(oid) FROM pg_index JOIN pg_class ON oid = indexrelid"
        " WHERE indrelid = %s::regclass AND NOT indisprimary",
        [target],
    )
    return {name: re.sub(r".* USING (btree )?", "", definition) for name, definition in rows}


def forms(pg, target):
    return sorted(indexes(pg, target).values())


def oid_of(pg, my, index):
    return pg.value(f"SELECT '{my.name}.{index}'::regclass::oid")


def plan(pg, query):
    with pg.connection.transaction():
        pg.execute("SET LOCAL enable_seqscan = off; SET LOCAL enable_sort = off")
        return "\n".join(pg.column(f"EXPLAIN {query}"))


def assert_served(pg, target, *conditions):
    for condition in conditions:
        assert "Index Cond" in plan(pg, f"SELECT * FROM {target} WHERE {condition}"), condition


def omissions(cdc):
    return [row["message"] for row in cdc.events("schema") if row["message"].startswith("index ")]


def test_each_form_serves_its_lookups_and_takes_any_value(my, pg, cdc):
    my.execute("""
        CREATE TABLE t (
          id INT PRIMARY KEY, a INT, b DATETIME, email VARCHAR(100), slug VARCHAR(200), wide VARCHAR(768), body TEXT,
          essay LONGTEXT, data BLOB, x VARCHAR(380), y VARCHAR(380), place POINT NOT NULL,
          UNIQUE KEY email (email), KEY newest (a, b DESC), KEY slug (slug(20)), KEY wide (wide), KEY body (a, body(9)),
          KEY essay (essay(9)), KEY data (data(9)), KEY xy (x, y), FULLTEXT KEY words (slug, body),
          FULLTEXT KEY long_words (essay), SPATIAL KEY place (place)) CHARSET utf8mb4;
        INSERT INTO t (id, email, slug, body, place) VALUES (1, 'a@example.com', 'first', 'hello', POINT(1, 2))""")
    target = cdc.follow("t", on_delete="soft")
    before = indexes(pg, target)
    assert_served(
        pg, target, "email = 'x'", "a = 1 AND b > now()", "slug = 'x'", "slug > 'x'", "slug LIKE 'ab%'", "wide = 'x'",
        "email LIKE 'ab%'", "x LIKE 'ab%'",
        "wide LIKE 'ab%'", "body = 'x'", "body LIKE 'ab%'", "essay = 'x'", "data = 'x'", "x = 'x' AND y = 'y'",
        "to_tsvector('simple', coalesce(slug, '') || ' ' || coalesce(body, '')) @@ 'hello'",
        "to_tsvector('simple', left(essay, 125000)) @@ 'hello'",
    )  # fmt: skip
    if "DESC" in my.rows("SHOW CREATE TABLE t")[0][1]:
        assert "Sort" not in plan(pg, f"SELECT * FROM {target} ORDER BY a, b DESC LIMIT 1")

    chance = random.Random(1)

    def text(length):
        return "".join(chr(chance.randrange(0x20000, 0x2A000)) for _ in range(length))

    values = [text(768), text(16000), "-".join(text(1) for _ in range(150000)), text(16000), text(380), text(380)]
    my.execute("DELETE FROM t")
    my.execute(
        "INSERT INTO t (id, email, place, wide, body, essay, data, x, y)"
        " VALUES (2, 'a@example.com', POINT(1, 2), %s, %s, %s, %s, %s, %s)",
        values,
    )
    cdc.assert_equal()
    assert indexes(pg, target) == before
    assert pg.column(f"SELECT id FROM {target} WHERE body = %s", [values[1]]) == [2]
    my.execute("ALTER TABLE t COMMENT 'again'")
    cdc.wait()
    assert cdc.events("error") == []
    (omitted,) = omissions(cdc)
    assert "`place` is not copied" in omitted


@pytest.mark.one_server
@pytest.mark.resyncs
def test_native_types_have_their_indexes_also_after_a_switch(my, pg, cdc):
    my.execute("""
        CREATE TABLE t (id INT PRIMARY KEY, name VARCHAR(99), body TEXT, size ENUM('s', 'l'), tags SET('a', 'b'),
          flag BOOL, KEY (name(9)), KEY (body(9)), KEY (size), KEY (tags), KEY (flag), FULLTEXT words (body));
        INSERT INTO t VALUES (1, 'Smith', 'text', 'l', 'a,b', 1)""")
    native = cdc.add_table("t", types="native")
    switched = cdc.follow("t", target="public.switched")
    cdc.call("alter_table", switched, types="native")
    my.execute("ALTER TABLE t MODIFY size ENUM('s', 'm', 'l')")
    cdc.assert_equal()
    for target in (native, switched):
        assert_served(
            pg, target, "name = 'SMITH'", "body = 'TEXT'", "size > 's'", "tags = '{a,b}'", "flag",
            "to_tsvector('simple', body) @@ 'text'",
        )  # fmt: skip
    assert forms(pg, native) == forms(pg, switched)
    pg.execute("CREATE INDEX ON switched (lower(name::text) text_pattern_ops)")
    assert_served(pg, switched, "lower(name::text) LIKE 'smi%'")
    assert cdc.events("error") == []


def test_indexes_follow_ddl_and_leave_the_users_alone(my, pg, cdc):
    my.execute("""
        CREATE TABLE t (id INT PRIMARY KEY, a INT, b INT, c VARCHAR(9), d INT, KEY one (a), KEY two (b, c(3)));
        INSERT INTO t VALUES (1, 1, 1, 'x', 1)""")
    target = cdc.follow("t")
    assert indexes(pg, target) == {"t_one_idx": "(a)", "t_two_idx": "(b, c)"}
    first = oid_of(pg, my, "t_one_idx")
    pg.execute(f"CREATE INDEX ON {target} (d); CREATE INDEX mine ON {target} (a)")
    mine = {"t_d_idx": "(d)", "mine": "(z)"}

    my.execute("""
        ALTER TABLE t RENAME INDEX one TO uno; ALTER TABLE t CHANGE a z INT; CREATE INDEX d ON t (d);
        CREATE UNIQUE INDEX three ON t (c); ALTER TABLE t DROP b""")
    cdc.wait()
    assert set(indexes(pg, target).items()) > set(mine.items())
    assert forms(pg, target) == ["(c text_pattern_ops)", "(c)", "(d)", "(z)", "(z)"]
    assert oid_of(pg, my, "t_uno_idx") == first

    # The user takes a name over. Then the source drops everything, which the worker meets late.
    pg.execute(f"DROP INDEX {my.name}.t_uno_idx; CREATE INDEX t_uno_idx ON {target} (z, d)")
    cdc.pause()
    my.execute("DROP INDEX uno ON t; ALTER TABLE t DROP KEY d, DROP KEY two, DROP KEY three, ADD KEY four (d, c)")
    cdc.resume()
    cdc.assert_equal()
    assert indexes(pg, target) == mine | {"t_uno_idx": "(z, d)", "t_four_idx": "(d, c)"}
    assert cdc.events("error") == []


@pytest.mark.one_server
def test_every_kind_of_mapping_and_the_switch(my, pg, cdc):
    table = "(id INT PRIMARY KEY, a INT, b INT, KEY a (a), KEY ab (a, b), KEY b (b))"
    my.execute(f"CREATE TABLE t {table}; CREATE TABLE s1 {table}; CREATE TABLE s2 {table}")
    pg.execute("CREATE TABLE own (id int PRIMARY KEY, a int, b int); CREATE TABLE asked (LIKE own INCLUDING ALL)")
    cdc.add_database(exclude="s.")
    cdc.add_table("t", target="public.own")
    cdc.add_table("t", target="public.asked", copy_indexes=True)
    cdc.add_table("t", target="public.bare", copy_indexes=False)
    cdc.add_table("t", target="public.q", query="SELECT id, a AS z, b + 1 AS b FROM t")
    cdc.call("add_route", cdc.source, rf"{my.name}\.s.", "public.s")
    my.execute(f"CREATE TABLE later {table}; CREATE INDEX ba ON s1 (b, a); DROP INDEX b ON s1")
    cdc.wait()
    every = ["(a)", "(a, b)", "(b)"]
    assert [forms(pg, it) for it in (f"{my.name}.t", f"{my.name}.later", "asked")] == [every] * 3
    assert forms(pg, "own") == forms(pg, "bare") == []
    assert forms(pg, "q") == ["(z)"]
    assert omissions(cdc) == [
        "index `ab` is copied only in its first columns: the query does not pass column `b` through",
        "index `b` is not copied: the query does not pass column `b` through",
    ]
    assert forms(pg, "s") == [*every, "(b, a)"]

    my.execute("DROP INDEX b ON s2")
    cdc.call("alter_table", "bare", copy_indexes=True)
    cdc.call("alter_table", "asked", copy_indexes=False)
    cdc.call("alter_database", cdc.source, my.name, copy_indexes=False)
    cdc.wait()
    assert forms(pg, "s") == ["(a)", "(a, b)", "(b, a)"]
    assert forms(pg, "bare") == every
    assert forms(pg, "asked") == forms(pg, f"{my.name}.t") == forms(pg, f"{my.name}.later") == []

    cdc.call("remove_table", "bare")
    cdc.follow("t", target="public.bare", adopt=True)
    assert forms(pg, "bare") == every
    assert cdc.events("error") == []


@pytest.mark.one_server
def test_indexes_wait_for_the_first_copy(my, pg, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY, a INT, KEY (a)) COMMENT 'early'")
    my.execute("INSERT INTO t VALUES " + ", ".join(f"({n}, {n})" for n in range(500)))
    pg.server.set("mysql_cdc.copy_rows_per_second", 5)
    target = cdc.add_table("t")
    poll(lambda: pg.value(f"SELECT obj_description('{target}'::regclass)"), "early")
    poll(lambda: cdc.table_status("t")["rows_copied"])
    assert forms(pg, target) == []
    pg.server.set("mysql_cdc.copy_rows_per_second", 0)
    cdc.wait()
    assert forms(pg, target) == ["(a)"]
    assert pg.value(f"SELECT count(*) FROM pg_stats WHERE schemaname = '{my.name}'") == 2


@pytest.mark.one_server
def test_the_index_of_a_cascade_stays_for_as_long_as_it_is_needed(my, pg, cdc):
    my.execute("""
        CREATE TABLE p (id INT PRIMARY KEY);
        CREATE TABLE c (id INT PRIMARY KEY, p INT, KEY k (p),
          CONSTRAINT f FOREIGN KEY (p) REFERENCES p (id) ON DELETE CASCADE)""")
    target = cdc.follow("c")
    assert forms(pg, target) == ["(p)"]
    cdc.call("alter_table", target, copy_indexes=False)
    cdc.wait()
    assert forms(pg, target) == ["(p)"]
    my.execute("ALTER TABLE c DROP FOREIGN KEY f")
    cdc.wait()
    assert forms(pg, target) == []


@pytest.mark.one_server
@pytest.mark.resyncs
def test_a_marked_row_that_is_too_long_for_the_new_index(my, pg, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY, v TEXT)")
    my.execute(f"INSERT INTO t VALUES (1, '{random.Random(1).randbytes(9000).hex()}')")
    target = cdc.follow("t", on_delete="soft")
    my.execute("DELETE FROM t; ALTER TABLE t MODIFY v VARCHAR(9), ADD KEY (v)")
    cdc.wait()
    first = oid_of(pg, my, "t_v_idx")
    my.execute("ALTER TABLE t ADD w INT")
    cdc.wait()
    assert indexes(pg, target) == {"t_v_idx": "hash (v)", "t_v_like": "hash (v)"}
    assert oid_of(pg, my, "t_v_idx") == first
    assert cdc.events("error") == []


@pytest.mark.one_server
def test_a_reader_delays_the_drop_of_an_index_and_not_the_stream(my, pg, cdc, impatient):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY, a INT, KEY (a))")
    target = cdc.follow("t")
    with pg.session() as reader:
        reader.execute(f"BEGIN; TABLE {target}")
        my.execute("DROP INDEX a ON t")
        assert "is blocked by pid" in poll(lambda: cdc.events("error"))[0]["message"]
        my.execute("INSERT INTO t VALUES (1, 1)")
        poll(lambda: pg.value(f"SELECT count(*) FROM {target}"), 1)
    cdc.wait()
    assert forms(pg, target) == []


@pytest.mark.one_server
def test_only_the_owner_may_ask_for_indexes(my, pg, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY, a INT, KEY (a))")
    cdc.add_source()
    pg.execute("""
        CREATE ROLE alice LOGIN; CREATE TABLE own (id int PRIMARY KEY, a int); GRANT ALL ON own TO alice;
        GRANT USAGE ON SCHEMA mysql_cdc TO alice; GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA mysql_cdc TO alice;
        GRANT USAGE ON FOREIGN DATA WRAPPER mysql_cdc TO alice""")
    alice = Cdc(my, pg.session("alice"), "hers")
    alice.add_source()
    with pytest.raises(errors.InsufficientPrivilege, match="copy_indexes"):
        alice.call("add_table", "hers", f"{my.name}.t", target="public.own", copy_indexes=True)
    alice.call("add_table", "hers", f"{my.name}.t", target="public.own")
    with pytest.raises(errors.InsufficientPrivilege, match="copy_indexes"):
        alice.call("alter_table", "own", copy_indexes=True)


@pytest.mark.one_server
def test_foreign_partitions_are_refused_and_those_with_an_index_are_respected(my, pg, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY, a INT, b INT, KEY (a), KEY (b))")
    pg.execute("""
        CREATE TABLE own (id int, a int, b int) PARTITION BY RANGE (id); CREATE INDEX ON own (id);
        CREATE TABLE near PARTITION OF own FOR VALUES FROM (0) TO (9); CREATE INDEX mine ON near (a);
        CREATE FOREIGN DATA WRAPPER nothing; CREATE SERVER nowhere FOREIGN DATA WRAPPER nothing;
        CREATE FOREIGN TABLE far PARTITION OF own DEFAULT SERVER nowhere""")
    with pytest.raises(errors.FeatureNotSupported, match="cannot copy indexes"):
        cdc.add_table("t", target="public.own", copy_indexes=True, adopt=True)
    pg.execute("DROP FOREIGN TABLE far")
    cdc.follow("t", target="public.own", copy_indexes=True)
    assert forms(pg, "near") == ["(a)", "(b)", "(id)"]
    my.execute("ALTER TABLE t DROP KEY a, DROP KEY b")
    cdc.wait()
    assert forms(pg, "near") == ["(a)", "(id)"]


@pytest.mark.one_server
def test_the_record_outlasts_a_dump_and_excluded_columns_get_nothing(my, pg, cdc, tmp_path):
    my.execute("CREATE TABLE t (gone INT, a INT COMMENT 'old', b INT, secret INT, KEY (a), KEY (b), KEY (secret))")
    target = cdc.follow("t")
    cdc.call("alter_table", target, exclude_columns=["gone", "secret"])
    cdc.wait()
    assert omissions(cdc) == ["index `secret` is not copied: column `secret` is not in the target"]
    cdc.pause()
    run([program("pg_dump"), "--format=custom", "--file", tmp_path / "dump", pg.dsn])
    cdc.call("remove_source", cdc.source)
    restored = Cdc(my, pg.server.create_database(extension=False))
    run([program("pg_restore"), "--exit-on-error", "--dbname", restored.pg.dsn, tmp_path / "dump"])
    kept = oid_of(restored.pg, my, "t_b_idx")
    my.execute("ALTER TABLE t DROP KEY a, MODIFY a INT COMMENT 'new'")
    restored.resume()
    restored.wait()
    assert [form for form in forms(restored.pg, target) if "hash_record" not in form] == ["(b)"]
    assert oid_of(restored.pg, my, "t_b_idx") == kept
    assert restored.pg.value(f"SELECT col_description('{target}'::regclass, 1)") == "new"


@pytest.mark.slow
def test_a_spatial_index_on_a_postgis_column(my, pg, cdc, postgis):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY, place POINT NOT NULL, SPATIAL KEY (place))")
    my.execute("INSERT INTO t VALUES (1, POINT(1, 2))")
    target = cdc.follow("t", casts='{"geometry": "geometry"}')
    assert_served(pg, target, "ST_DWithin(place, ST_Point(1, 2), 1)")


@pytest.mark.servers("mysql80", "mysql84")
def test_functional_indexes(my, pg, cdc):
    my.execute("""
        CREATE TABLE t (id INT PRIMARY KEY, email VARCHAR(100), at DATETIME, n BIGINT, j JSON,
          KEY lowered ((lower(email))), KEY sound ((soundex(email))), KEY square ((n * n)),
          KEY deep ((CAST(j->>'$.a.b' AS CHAR(9)))), KEY tags ((CAST(j->'$.tags' AS UNSIGNED ARRAY))));
        INSERT INTO t VALUES (1, 'A', now(), 1, '{"tags": [1]}')""")
    target = cdc.follow("t")
    my.execute("CREATE INDEX day ON t ((DATE(at)), id); ALTER TABLE t RENAME INDEX lowered TO small")
    my.execute("CREATE INDEX name ON t ((CAST(j->>'$.name' AS CHAR(30)) COLLATE utf8mb4_bin))")
    cdc.assert_equal()
    assert_served(
        pg,
        target,
        "lower(email) = 'a'",
        "at::date = '2030-01-01'",
        "j->'tags' @> '1'",
        "j->>'name' = 'x'",
        "j->'a'->>'b' = 'x'",
    )
    assert "t_small_idx" in indexes(pg, target)
    assert sorted(re.search("`(.*?)`", it)[1] for it in omissions(cdc)) == ["sound", "square"]
    assert cdc.events("error") == []


def test_comments_arrive_and_follow_but_yield_to_the_users(my, pg, cdc):
    my.execute(r"""
        CREATE TABLE t (id INT PRIMARY KEY COMMENT 'it''s a \\ key', a INT COMMENT 'Größe', b INT COMMENT 'b', c INT)
        COMMENT = 'things'""")
    pg.execute("CREATE TABLE own (id int PRIMARY KEY, a int, b int, c int)")
    cdc.add_table("t", target="public.own")
    target = cdc.follow("t")

    def comments(table=target):
        return pg.column(
            "SELECT description FROM pg_description WHERE objoid = %s::regclass ORDER BY objsubid", [table]
        )

    assert comments() == ["things", "it's a \\ key", "Größe", "b"]
    pg.execute(f"COMMENT ON COLUMN {target}.b IS 'mine'")
    my.execute("ALTER TABLE t CHANGE a z INT COMMENT 'size', MODIFY b INT COMMENT 'new', MODIFY id INT")
    my.execute("ALTER TABLE t ADD d INT COMMENT 'added'; ALTER TABLE t COMMENT 'goods'")
    cdc.wait()
    assert comments() == ["goods", "size", "mine", "added"]
    assert comments("own") == []
    my.execute("ALTER TABLE t COMMENT '', MODIFY b INT")
    cdc.wait()
    assert comments() == ["size", "mine", "added"]
