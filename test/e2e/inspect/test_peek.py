"""peek: the changelog, read with the definition that each table had at the time."""

import datetime

import psycopg
import pytest


def peek(cdc, table=None, **options):
    return cdc.select("peek", cdc.source, table and cdc.source_table(table), **options)


def changes(cdc, table=None, **options):
    return [(row["op"], row["data"]) for row in peek(cdc, table, **options)]


def test_shows_changes_of_unmapped_tables_and_applies_nothing(my, pg, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY, s VARCHAR(9), e ENUM('a','b')); CREATE TABLE other (n INT)")
    cdc.add_source()
    my.execute("INSERT INTO t VALUES (1,'é','b'); INSERT INTO other VALUES (7); UPDATE t SET s = NULL; DELETE FROM t")
    first, second = {"id": 1, "s": "é", "e": "b"}, {"id": 1, "s": None, "e": "b"}
    assert changes(cdc, "t") == [("+I", first), ("-U", first), ("+U", second), ("-D", second)]
    rows = peek(cdc)
    assert [row["source_table"].split(".")[1] for row in rows] == ["t", "other", "t", "t", "t"]
    assert rows[-1]["position"] == my.server.binlog_position()
    assert abs(rows[-1]["committed_at"] - datetime.datetime.now(datetime.UTC)) < datetime.timedelta(hours=0.5)
    assert (rows[-1]["gtid"] is not None) == (my.server.flavour in ("mariadb", "mariadb118", "mysql96"))
    assert cdc.mappings() == []


def test_takes_the_last_rows_or_those_after_a_position(my, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (0); FLUSH BINARY LOGS")
    cdc.add_source()
    start = my.server.binlog_position()
    my.execute("INSERT INTO t VALUES (1),(2),(3); INSERT INTO t VALUES (4),(5); INSERT INTO t VALUES (6)")

    def ids(**options):
        return [data["id"] for _, data in changes(cdc, "t", **options)]

    assert ids() == [1, 2, 3, 4, 5, 6]
    assert ids(max_rows=2) == [5, 6]
    assert ids(since="earliest", max_rows=2) == [0, 1]
    assert ids(since=start, max_rows=4) == [1, 2, 3, 4]
    assert ids(since=peek(cdc, "t")[0]["position"]) == [4, 5, 6]
    assert ids(since="latest") == []


def test_shows_only_what_was_committed(my, pg, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY)")
    cdc.add_source()
    my.execute("XA START 'no'; INSERT INTO t VALUES (1); XA END 'no'; XA PREPARE 'no'; XA ROLLBACK 'no'")
    late = my.session()
    late.execute("XA START 'late'; INSERT INTO t VALUES (2); XA END 'late'; XA PREPARE 'late'")
    between = my.server.binlog_position()
    my.execute("INSERT INTO t VALUES (3)")
    assert changes(cdc, "t") == [("+I", {"id": 3})]
    late.execute("XA COMMIT 'late'")
    assert changes(cdc, "t") == [("+I", {"id": 3}), ("+I", {"id": 2})]
    assert changes(cdc, "t", max_rows=1) == [("+I", {"id": 2})]
    assert changes(cdc, "t", since=between) == [("+I", {"id": 3})]
    assert "XA transaction" in str(pg.notices[-1])


SWAP = """INSERT INTO t VALUES (1, 10, 20); ALTER TABLE t MODIFY b INT AFTER id;
          INSERT INTO t (id, a, b) VALUES (2, 10, 20)"""
CREATE = "CREATE TABLE t (id INT PRIMARY KEY, a INT, b INT);"
BOTH = [("+I", {"id": n, "a": 10, "b": 20}) for n in (1, 2)]


def test_never_decodes_with_a_later_definition(my, pg, cdc):
    my.execute(CREATE + "FLUSH BINARY LOGS;" + SWAP)
    cdc.add_source()
    assert changes(cdc, "t") == [("+I", None), BOTH[1]]
    assert "definition at that time is not known" in str(pg.notices[-1])
    assert changes(cdc, "t", since="earliest", max_rows=1) == BOTH[:1]


def test_follows_a_table_from_its_creation_to_its_end(my, cdc):
    my.execute(CREATE + SWAP + "; DROP TABLE t; CREATE TABLE t (s CHAR(1)); INSERT INTO t VALUES ('x')")
    cdc.add_source()
    assert changes(cdc, "t") == [*BOTH, ("+I", {"s": "x"})]


@pytest.mark.one_server
def test_uses_the_definition_of_a_worker_that_is_behind(my, cdc):
    my.execute(CREATE + "FLUSH BINARY LOGS")
    cdc.follow("t")
    cdc.pause()
    my.execute(SWAP)
    assert changes(cdc, "t") == BOTH


@pytest.mark.one_server
def test_looks_past_renames_and_changes_that_leave_the_columns(my, cdc):
    my.execute(CREATE + "CREATE TABLE u (id INT PRIMARY KEY, b INT, a INT); FLUSH BINARY LOGS")
    my.execute("INSERT INTO t VALUES (1, 10, 20); CREATE INDEX i ON t (a); TRUNCATE t")
    my.execute("RENAME TABLE t TO old, u TO t; INSERT INTO t VALUES (2, 20, 10)")
    cdc.add_source()
    assert changes(cdc, "t") == BOTH


@pytest.mark.one_server
def test_does_not_guess_a_character_set_that_the_database_has_changed(my, cdc):
    my.execute(
        f"ALTER DATABASE {my.name} CHARSET latin1; CREATE TABLE t (s TEXT); INSERT INTO t VALUES ('é'); DROP TABLE t"
    )
    cdc.add_source()
    assert changes(cdc, "t") == [("+I", {"s": "é"})]
    my.execute(f"ALTER DATABASE {my.name} CHARSET greek")
    assert changes(cdc, "t") == [("+I", None)]


@pytest.mark.servers("mysql80", "mysql84", "mysql96")
def test_reads_compressed_and_partial_changes(my, cdc):
    my.execute("""CREATE TABLE t (id INT PRIMARY KEY, n INT, j JSON); INSERT INTO t VALUES (1, 0, '["a long text", 1]');
                  SET binlog_transaction_compression = ON, binlog_row_value_options = PARTIAL_JSON;
                  UPDATE t SET j = JSON_SET(j, '$[1]', 2); SET binlog_row_image = MINIMAL; UPDATE t SET n = 5""")
    cdc.add_source()
    assert changes(cdc, "t", max_rows=3) == [
        ("+U", {"id": 1, "n": 0, "j": ["a long text", 2]}),
        ("-U", {"id": 1}),
        ("+U", {"n": 5}),
    ]


@pytest.mark.one_server
def test_refuses_wrong_input_and_other_roles_sources(pg, cdc):
    cdc.add_source()
    for options, message in [
        ({"source_table": "t"}, "db.table"),
        ({"since": "yesterday"}, "not a place in the binlog"),
        ({"max_rows": 0}, "at least 1"),
    ]:
        with pytest.raises(psycopg.Error, match=message):
            cdc.select("peek", cdc.source, **options)
    pg.execute("""CREATE ROLE stranger LOGIN; GRANT USAGE ON SCHEMA mysql_cdc TO stranger;
                  GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA mysql_cdc TO stranger""")
    with pytest.raises((psycopg.errors.InsufficientPrivilege, psycopg.errors.UndefinedObject), match="source"):
        pg.session(user="stranger").execute("SELECT mysql_cdc.peek('src')")


@pytest.mark.one_server
def test_can_be_cancelled_and_leaves_the_worker_alone(my, pg, cdc, proxy):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)")
    cdc.add_source(proxy.url())
    cdc.follow("t")
    pid = cdc.status()["pid"]
    assert changes(cdc, "t") == [("+I", {"id": 1})]
    my.execute("INSERT INTO t VALUES (2)")
    cdc.assert_equal("t")
    assert (cdc.status()["pid"], cdc.events("error")) == (pid, [])

    proxy.stall(new_links_too=True)
    pg.execute("SET statement_timeout = 300")
    with pytest.raises(psycopg.errors.QueryCanceled):
        peek(cdc)
    pg.execute("RESET statement_timeout")
