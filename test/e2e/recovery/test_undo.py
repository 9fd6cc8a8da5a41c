"""undo_sql takes a transaction back with its cascades, or refuses."""

import contextlib
import random
import re

import pymysql
import pytest
from harness import REPOSITORY, Cdc
from harness.recovery import as_of, assert_round_trip, commit, contents, run_script, undo_script
from harness.refusals import refused

# A diamond, a cycle, a self reference, a key that cascades twice, a text key, and a table with no key.
SHOP = """
    SET foreign_key_checks = 0;
    CREATE TABLE team (id INT PRIMARY KEY, code VARCHAR(9) UNIQUE, boss INT, v INT,
      FOREIGN KEY (boss) REFERENCES person (id) ON DELETE SET NULL ON UPDATE SET NULL);
    CREATE TABLE person (id INT PRIMARY KEY, team INT NOT NULL, mentor INT, seat INT UNIQUE, v INT,
      touched TIMESTAMP(6) NOT NULL DEFAULT NOW(6) ON UPDATE NOW(6),
      FOREIGN KEY (team) REFERENCES team (id) ON DELETE CASCADE ON UPDATE CASCADE,
      FOREIGN KEY (mentor) REFERENCES person (id) ON DELETE SET NULL);
    CREATE TABLE task (team INT, id INT, v INT, PRIMARY KEY (team, id),
      FOREIGN KEY (team) REFERENCES team (id) ON DELETE CASCADE ON UPDATE CASCADE);
    CREATE TABLE work (id INT PRIMARY KEY, team INT, task INT, person INT NOT NULL, v INT,
      FOREIGN KEY (team, task) REFERENCES task (team, id) ON DELETE CASCADE ON UPDATE CASCADE,
      FOREIGN KEY (person) REFERENCES person (id) ON DELETE CASCADE ON UPDATE CASCADE);
    CREATE TABLE tag (code VARCHAR(9), v INT,
      FOREIGN KEY (code) REFERENCES team (code) ON DELETE SET NULL ON UPDATE CASCADE);
    CREATE TABLE node (id INT PRIMARY KEY, parent INT, v INT,
      FOREIGN KEY (parent) REFERENCES node (id) ON DELETE CASCADE);
    SET foreign_key_checks = 1"""


def random_statement(rng):
    a, b, c, d = (rng.randrange(1, 6) for _ in range(4))
    table = rng.choice(["team", "person", "task", "work", "node"])
    code = rng.choice(["'a'", "'A'", "'b'", "'c'", "'D'", "NULL"])
    return rng.choice([
        *[f"INSERT INTO team VALUES ({a}, {code}, NULL, 0)", f"INSERT INTO task VALUES ({a}, {b}, 0)"] * 2,
        *[f"INSERT INTO person (id, team) VALUES ({a}, {b})", f"INSERT INTO tag VALUES ({code}, 0)"] * 2,
        *[f"INSERT INTO work SELECT {a}, team, id, {b}, 0 FROM task ORDER BY (team * {c} + id) % 5 LIMIT 1"] * 2,
        f"INSERT INTO node VALUES ({a}, {rng.choice([b, 'NULL'])}, 0)",
        f"UPDATE node SET parent = {b} WHERE id = {a}",
        f"UPDATE team SET boss = {b} WHERE id = {a}",
        f"UPDATE team SET code = {code} WHERE id = {a}",
        f"UPDATE person SET mentor = {b}, seat = {rng.choice([c, 'NULL'])} WHERE id = {a}",
        f"UPDATE {table} SET id = {d} WHERE id = {a}",
        f"UPDATE {rng.choice([table, 'tag'])} SET v = {d}",
        f"REPLACE INTO team VALUES ({a}, {code}, NULL, {d})",
        f"DELETE FROM {table} WHERE id = {a}",
        "DELETE FROM tag LIMIT 1",
    ])  # fmt: skip


def random_transaction(my, rng, statements):
    my.execute("BEGIN")
    for _ in range(statements):
        with contextlib.suppress(pymysql.IntegrityError, pymysql.OperationalError):  # what a key refuses
            my.execute(random_statement(rng))
    my.execute("COMMIT")
    return my.server.binlog_position()


@pytest.mark.parametrize(
    ("seed", "mode", "rounds"),
    [(1, "soft", 25), *(pytest.param(2 + i, m, 150, marks=pytest.mark.slow) for i, m in enumerate(["hard", "ignore"]))],
)
def test_random_transactions_make_the_round_trip(my, cdc, seed, mode, rounds):
    rng = random.Random(seed)
    my.execute(SHOP)
    cdc.add_database(on_delete=mode, history=True)
    cdc.wait()
    for _ in range(rounds):
        random_transaction(my, rng, 25)
        # MySQL 9.6 can leave an orphan here, and an undo that would take its parent away is refused.
        my.execute("DELETE FROM work WHERE person NOT IN (SELECT id FROM person)")
        before = contents(my)
        position = random_transaction(my, rng, 12)
        if contents(my) == before:
            continue
        script = undo_script(cdc, position)
        run_script(my, script)
        assert contents(my) == before, "\n".join(script)
    cdc.wait()
    now = cdc.pg.value("SELECT now()")
    for table in my.tables():
        assert as_of(cdc.pg, f"{my.name}.{table}", now, "v") == sorted(my.rows(f"SELECT v FROM {table}"), key=repr)


@pytest.mark.servers("mariadb", "mysql84")
def test_the_foreign_keys_stay_on_where_they_accept_an_order(my, pg, cdc):
    my.execute(f"""{SHOP};
        INSERT INTO team VALUES (1, 'a', NULL, 0); INSERT INTO person (id, team) VALUES (1, 1), (2, 1);
        UPDATE person SET mentor = 3 - id; UPDATE team SET boss = 2; INSERT INTO task VALUES (1, 1, 0);
        INSERT INTO work VALUES (1, 1, 1, 2, 0); INSERT INTO tag VALUES ('a', 0), ('a', 0);
        INSERT INTO node VALUES (1, NULL, 0), (2, 1, 0), (3, 2, 0); UPDATE node SET parent = 3 WHERE id = 1;
        CREATE TABLE ring (id INT PRIMARY KEY, next INT NOT NULL,
                           FOREIGN KEY (next) REFERENCES ring (id) ON DELETE CASCADE);
        INSERT INTO ring VALUES (1, 1), (2, 1); UPDATE ring SET next = 2 WHERE id = 1""")
    cdc.add_database(history=True)
    cdc.wait()
    for sql in (
        "DELETE FROM team",
        "UPDATE team SET id = 7",
        "UPDATE team SET code = 'b'",
        "UPDATE team SET code = NULL",
        "DELETE FROM node WHERE id = 2",
        "INSERT INTO node VALUES (9, 9, 0)",
        "UPDATE person SET seat = id; UPDATE person SET seat = seat + 1 ORDER BY seat DESC",
    ):
        assert not any("foreign_key_checks = 0" in line for line in assert_round_trip(cdc, sql)), sql
    my.execute("INSERT INTO tag VALUES ('A', 0)")
    assert_round_trip(cdc, "UPDATE team SET code = 'b'")
    assert_round_trip(cdc, "UPDATE team SET code = 'A'")
    assert_round_trip(cdc, "DELETE FROM ring WHERE id = 1")
    assert_round_trip(cdc, "SET foreign_key_checks = 0; DELETE FROM team; SET foreign_key_checks = 1")
    my.execute("SET binlog_row_image = MINIMAL")
    assert_round_trip(cdc, "UPDATE task SET v = 5; DELETE FROM person WHERE id = 2")

    before = contents(my)
    my.execute("SET binlog_row_image = FULL; XA START 'x'; DELETE FROM team; XA END 'x'; XA PREPARE 'x'; XA COMMIT 'x'")
    cdc.wait()
    name = pg.value(f"SELECT coalesce(gtid, position) FROM {my.name}.work_history ORDER BY id DESC LIMIT 1")
    run_script(my, undo_script(cdc, name))
    assert contents(my) == before


@pytest.mark.refetches
def test_generated_columns_and_truncate(my, cdc):
    my.execute("""
        CREATE TABLE parent (id INT PRIMARY KEY); INSERT INTO parent VALUES (1), (2);
        CREATE TABLE child (id INT PRIMARY KEY, p INT, twice INT AS (id * 2) VIRTUAL,
                            FOREIGN KEY (p) REFERENCES parent (id) ON DELETE SET NULL);
        INSERT INTO child (id, p) VALUES (1, 1), (2, 2);
        CREATE TABLE node (id INT PRIMARY KEY, up INT, FOREIGN KEY (up) REFERENCES node (id));
        INSERT INTO node VALUES (2, NULL), (1, 2), (3, 2)""")
    cdc.add_database(history=True)
    cdc.wait()
    before = contents(my)
    cdc.pause()
    positions = [commit(my, f"DELETE FROM parent WHERE id = {key}") for key in (1, 2)]
    positions.append(commit(my, "TRUNCATE node"))
    cdc.resume()
    for position in reversed(positions):
        run_script(my, undo_script(cdc, position))
    assert contents(my) == before


FAMILY = """
    CREATE TABLE parent (id INT PRIMARY KEY, name VARCHAR(9) UNIQUE);
    CREATE TABLE child (id INT PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES parent (id) ON DELETE CASCADE);
    INSERT INTO parent VALUES (1, 'a'), (2, 'b'); INSERT INTO child VALUES (1, 1), (2, 2)"""


@pytest.mark.parametrize(
    ("mistake", "later", "named"),
    [
        ("UPDATE parent SET name = 'x' WHERE id = 1", "UPDATE parent SET name = 'X' WHERE id = 1", "parent"),
        ("UPDATE child SET p = 2 WHERE id = 1", "DELETE FROM child WHERE id = 1", "child"),
        ("DELETE FROM parent WHERE id = 1", "INSERT INTO child VALUES (1, 2)", "child"),
        ("DELETE FROM parent WHERE id = 1", "INSERT INTO parent VALUES (3, 'a')", "parent"),
        ("INSERT INTO parent VALUES (3, 'c')", "INSERT INTO child VALUES (3, 3)", "parent"),
        ("DELETE FROM child WHERE id = 1", "DELETE FROM parent WHERE id = 1", "child"),
    ],
)
def test_a_row_that_has_changed_since_is_never_overwritten(my, cdc, mistake, later, named):
    my.execute(FAMILY)
    cdc.add_database(history=True)
    cdc.wait()
    position = commit(my, f"INSERT INTO child VALUES (8, 2); {mistake}; INSERT INTO child VALUES (9, 2)")
    script = undo_script(cdc, position)
    cdc.pause()
    my.execute(later)
    with refused("55000", rf"the row .*\.{named} \(id = \d\) has changed since", "later transactions"):
        cdc.call("undo_sql", cdc.source, position)

    changed, errors = contents(my), 0
    for line in script:  # as a client that goes on after errors does
        try:
            my.execute(line)
        except pymysql.Error:
            errors += 1
    assert errors > 0
    assert contents(my) == changed


def test_what_has_no_record_is_refused(my, pg, cdc):
    my.execute(f"{FAMILY}; CREATE TABLE t (id INT PRIMARY KEY, v INT); CREATE TABLE other LIKE t")
    cdc.follow("parent", history=True)
    cdc.follow("t", history=True)

    def assert_refused(sql, message):
        position = commit(my, sql)
        with refused("55000", f"cannot undo the transaction: .*{message}", ""):
            undo_script(cdc, position)

    assert_round_trip(cdc, "UPDATE parent SET name = 'x' WHERE id = 1")
    cascaded = r"(may have cascaded to|also changed) .*\.child"  # MySQL 9.6 logs its cascades
    assert_refused("DELETE FROM parent WHERE id = 1", cascaded)
    child = cdc.follow("child")
    assert_refused("DELETE FROM parent WHERE id = 2", cascaded)
    assert_refused("INSERT INTO t VALUES (1, 1); INSERT INTO other VALUES (1, 1)", r"also changed .*\.other")
    cdc.follow("other", history=True, query="SELECT id FROM other")
    assert_refused("DELETE FROM other", r"table .*\.other has no exact record")
    cdc.follow("other", target="public.narrow", history=True, exclude_columns=["v"])
    assert_refused("INSERT INTO other VALUES (2, 2)", r"column `v` of .*\.other has no record")
    cdc.follow("other", target="public.whole", history=True)
    assert_round_trip(cdc, "DELETE FROM other")

    cdc.call("alter_table", child, history=True)
    my.execute("INSERT INTO parent VALUES (3, 'c'); INSERT INTO child VALUES (3, 3)")
    cdc.wait()
    cdc.call("remove_table", f"{my.name}.parent")
    assert_refused("DELETE FROM parent", r"also changed .*\.parent")

    for unknown in ("binlog.999999:4", "0-1-999999999"):
        with refused("P0002", "has no record of transaction", "position or gtid"):
            undo_script(cdc, unknown)
    with refused("22023", "not the position or GTID", "binlog"):
        undo_script(cdc, "last")


@pytest.mark.one_server
def test_the_shards_of_a_route_and_the_callers_rights(my, pg, cdc):
    my.execute("CREATE TABLE s1 (id INT PRIMARY KEY); CREATE TABLE s2 LIKE s1; INSERT INTO s1 VALUES (1), (2)")
    cdc.add_source()
    cdc.call("add_route", cdc.source, rf"{my.name}\.s\d", "public.merged", history=True)
    cdc.wait()
    assert_round_trip(cdc, "DELETE FROM s1 WHERE id = 1; INSERT INTO s2 VALUES (1); UPDATE s1 SET id = 1")
    pg.execute("""CREATE ROLE eve LOGIN; GRANT USAGE ON SCHEMA mysql_cdc TO eve;
                  GRANT EXECUTE ON FUNCTION mysql_cdc.undo_sql TO eve; GRANT SELECT ON merged_history TO eve""")
    with refused("42501", "source", ""):
        Cdc(my, pg.session("eve")).call("undo_sql", cdc.source, my.server.binlog_position())


def test_the_guide(my, pg):
    page = (REPOSITORY / "docs/undo-a-delete.md").read_text()
    shop = my.server.create_database("shop")
    cdc = Cdc(shop, pg, "shop")
    cdc.add_source()
    results, position = [], ""
    for language, block in re.findall(r"^```(mysql|sql)\n(.*?)^```", page, re.MULTILINE | re.DOTALL):
        if language == "mysql":
            before = contents(shop)
            shop.execute(block)
            position = shop.server.binlog_position()
        else:
            results += [pg.rows(sql.replace("binlog.000002:4711", position)) for sql in block.split(";\n") if sql]
    *_, found, row, script = results
    assert [each[0] for each in found] == [position]
    assert row == [(7, "Ada")]
    run_script(shop, [line for (line,) in script])
    assert contents(shop) == before
    for statement in re.findall(r"^(?:INSERT|UPDATE) .*", page.partition("```text")[2], re.MULTILINE):
        assert (statement,) in script
    cdc.assert_equal()
