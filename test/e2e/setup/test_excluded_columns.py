"""exclude_columns: a column never arrives, and its values are in nothing that is stored or shown."""

import json

import pytest
from harness import Cdc
from harness.dumps import assert_nowhere, dump
from harness.guides import blocks
from harness.refusals import refused

SECRET = "tax-000-11-2222"
PERSON = f"""
    CREATE TABLE person (id INT PRIMARY KEY, Tax_Id VARCHAR(40) NOT NULL DEFAULT '{SECRET}d', name VARCHAR(40));
    INSERT INTO person VALUES (1, '{SECRET}1', 'Ann')"""

pytestmark = pytest.mark.one_server


def columns(pg, target):
    sql = "SELECT attname FROM pg_attribute WHERE attrelid = %s::regclass AND attnum > 0 AND NOT attisdropped"
    return pg.column(sql + " ORDER BY attnum", [target])


def assert_kept_out(cdc, table, arriving):
    cdc.assert_equal(table, columns=arriving)
    target = cdc.table_status(table)["target"]
    assert [name for name in columns(cdc.pg, target) if "deleted" not in name and "_cdc" not in name] == arriving
    assert_nowhere(cdc.pg, SECRET)


def warnings_of(pg):
    seen = []
    pg.connection.add_notice_handler(lambda notice: seen.append(notice.message_primary))
    return seen


def test_it_is_in_nothing_that_is_stored_or_shown(my, pg, cdc):
    start = my.server.binlog_position()
    my.execute(PERSON)
    target = cdc.follow("person", on_delete="soft", history=True, exclude_columns=[" `TAX_id` "])
    assert cdc.table_status("person")["exclude_columns"] == ["Tax_Id"]
    my.execute(f"""
        INSERT INTO person VALUES (2, '{SECRET}2', 'Bo'), (3, '{SECRET}3', 'Cy');
        UPDATE person SET tax_id = '{SECRET}4' WHERE id = 1; DELETE FROM person WHERE tax_id = '{SECRET}3';
        ALTER TABLE person ADD city VARCHAR(20) DEFAULT 'Oslo', MODIFY tax_id VARCHAR(50) DEFAULT '{SECRET}e';
        SET binlog_row_image = MINIMAL; INSERT INTO person (id) VALUES (4); SET binlog_row_image = FULL""")
    session = my.session()
    session.execute(f"XA START 'x'; INSERT INTO person VALUES (5, '{SECRET}5', '', ''); XA END 'x'; XA PREPARE 'x'")
    assert_kept_out(cdc, "person", ["id", "name", "city"])
    session.execute("XA COMMIT 'x'")
    cdc.assert_equal("person", columns=["id", "name", "city"])

    pg.execute(f"UPDATE {target} SET name = 'wrong' WHERE id = 1")
    shown = [
        cdc.select("peek", cdc.source, since=start),
        cdc.select("trace_row", target, '{"id": 1}'),
        cdc.select("verify", target),
    ]
    assert all("Ann" in str(rows) for rows in shown)
    assert SECRET not in str(shown)


def test_bad_input(my, pg, cdc):
    my.execute(PERSON + "; CREATE TABLE note (body TEXT)")
    for entry in ["taxid", "other.tax_id", "tax_id, name", "", "`tax_id"]:
        with refused("42703", "matches no column", "name in MySQL"):
            cdc.add_table("person", exclude_columns=[entry])
    with refused("22023", "key column `id`", "Take it out"):
        cdc.add_table("person", exclude_columns=["Person.ID"])
    with refused("22023", "key column `id`", "Take it out"):
        cdc.add_database(exclude_columns=["id"])
    with refused("22023", "leaves no column", "fewer"):
        cdc.add_table("note", exclude_columns=["body"])
    for query in ["SELECT id, md5(tax_id) AS hash FROM person", "SELECT id FROM person WHERE tax_id <> ''"]:
        with refused("22023", "reads the excluded column", "out of the query"):
            cdc.add_table("person", query=query, exclude_columns=["tax_id"])
    target = cdc.follow(
        "person", query="SELECT * FROM person WHERE id < 9", exclude_columns=[f"{my.name}.person.tax_id"]
    )
    with refused("42703", "matches no column", "name in MySQL"):
        cdc.call("alter_table", target, exclude_columns=["nothing"])
    with refused("22023", "key column", "Take it out"):
        cdc.call("alter_table", target, exclude_columns=["id"])
    my.execute(f"INSERT INTO person VALUES (2, '{SECRET}', 'Bo')")
    assert_kept_out(cdc, "person", ["id", "name"])


def test_it_follows_renames_while_paused(my, pg, cdc):
    my.execute(PERSON)
    target = cdc.follow("person", history=True, exclude_columns=["tax_id"])
    cdc.pause()
    start = my.server.binlog_position()
    my.execute(f"""
        ALTER TABLE person CHANGE tax_id name VARCHAR(40), CHANGE name tax_id VARCHAR(40);
        INSERT INTO person VALUES (2, '{SECRET}', 'Bo');
        ALTER TABLE person CHANGE name code VARCHAR(40) DEFAULT '{SECRET}f', CHANGE tax_id called VARCHAR(40);
        INSERT INTO person VALUES (3, '{SECRET}', 'Cy');
        ALTER TABLE person ADD tax_id VARCHAR(40) DEFAULT '{SECRET}g', ADD city INT DEFAULT 7;
        INSERT INTO person (id) VALUES (4)""")
    assert len(rows := cdc.select("peek", cdc.source, since=start)) == 3
    assert SECRET not in str(rows)
    cdc.resume()
    assert_kept_out(cdc, "person", ["id", "called", "city"])
    assert cdc.table_status("person")["exclude_columns"] == ["code", "tax_id"]
    assert SECRET not in str(cdc.select("peek", cdc.source, since=start))

    my.execute("ALTER TABLE person DROP code, DROP tax_id")
    my.execute(f"ALTER TABLE person ADD CODE TEXT FIRST; UPDATE person SET code = '{SECRET}'")
    my.execute("ALTER TABLE person CHANGE code secret TEXT")
    cdc.wait()
    cdc.call("alter_table", target, exclude_columns=["code"])  # a list from before the rename
    assert_kept_out(cdc, "person", ["id", "called", "city"])


@pytest.mark.resyncs
def test_a_database_with_later_tables_and_swaps(my, pg, cdc):
    my.execute(PERSON)
    warnings = warnings_of(pg)
    cdc.add_database(history=True, exclude_columns=["person.tax_id", "pin", "card.number"])
    assert [text.split('"')[1] for text in warnings if "matches no column yet" in text] == ["pin", "card.number"]
    my.execute(f"""
        CREATE TABLE card (id INT PRIMARY KEY, number VARCHAR(40) DEFAULT '{SECRET}', tax_id INT, code VARCHAR(40));
        INSERT INTO card VALUES (1, '{SECRET}', 5, '{SECRET}');
        ALTER TABLE card CHANGE code pin VARCHAR(40)""")
    assert_kept_out(cdc, "card", ["id", "tax_id"])

    start = my.server.binlog_position()
    my.execute("""
        CREATE TABLE _person_gho LIKE person; ALTER TABLE _person_gho ADD city INT;
        INSERT INTO _person_gho SELECT *, 3 FROM person; RENAME TABLE person TO _person_del, _person_gho TO person;
        DROP TABLE _person_del""")
    assert_kept_out(cdc, "person", ["id", "name", "city"])
    assert SECRET not in str(cdc.select("peek", cdc.source, since=start))

    my.execute("""
        CREATE TABLE _person_gho LIKE person; ALTER TABLE _person_gho CHANGE tax_id code VARCHAR(40);
        INSERT INTO _person_gho SELECT * FROM person; RENAME TABLE person TO backup, _person_gho TO person""")
    assert_kept_out(cdc, "person", ["id", "name", "city"])
    assert_kept_out(cdc, "backup", ["id", "name", "city"])
    assert any("`code` is excluded, since it may be" in event["message"] for event in cdc.events("schema"))


@pytest.mark.slow
def test_a_route(my, pg, cdc):
    for shard in (1, 2):
        my.execute(PERSON.replace("person", f"person_{shard}"))
    cdc.add_source()
    cdc.call("add_route", cdc.source, rf"{my.name}\.person_\d", "people", exclude_columns=["people.tax_id"])
    cdc.wait()
    my.execute(f"""
        ALTER TABLE person_1 CHANGE tax_id code VARCHAR(40); CREATE TABLE person_3 LIKE person_1;
        INSERT INTO person_3 VALUES (1, '{SECRET}', 'Bo')""")
    for shard in (1, 2, 3):
        assert_kept_out(cdc, f"person_{shard}", ["id", "name"])
    cdc.call("alter_table", "people", exclude_columns=["tax_id", "name"])
    assert_kept_out(cdc, "person_3", ["id"])


@pytest.mark.resyncs
@pytest.mark.slow
def test_a_column_that_joins_the_key_fails_the_table(my, pg, cdc):
    my.execute(PERSON)
    target = cdc.follow("person", exclude_columns=["tax_id"])
    my.execute(f"""
        ALTER TABLE person DROP PRIMARY KEY, ADD PRIMARY KEY (id, tax_id);
        INSERT INTO person VALUES (1, '{SECRET}2', 'Bo')""")
    cdc.poll(lambda: cdc.table_status("person")["state"], "failed")
    assert "cannot be excluded" in cdc.table_status("person")["last_error"]
    assert_nowhere(pg, SECRET)
    cdc.call("alter_table", target, exclude_columns=[])
    cdc.assert_equal("person")


@pytest.mark.resyncs
def test_cascades_and_tables_with_no_key(my, pg, cdc):
    my.execute(f"""
        CREATE TABLE owner (id INT PRIMARY KEY, code VARCHAR(40) UNIQUE);
        CREATE TABLE visit (
          owner INT, code VARCHAR(40), n INT, FOREIGN KEY (owner) REFERENCES owner (id) ON DELETE CASCADE);
        CREATE TABLE card (
          id INT PRIMARY KEY, code VARCHAR(40), FOREIGN KEY (code) REFERENCES owner (code) ON DELETE CASCADE);
        INSERT INTO owner VALUES (1, '{SECRET}1'), (2, '{SECRET}2'); INSERT INTO card SELECT * FROM owner;
        INSERT INTO visit SELECT id, code, 1 FROM owner;
        INSERT INTO visit SELECT id, concat(code, 'x'), 1 FROM owner""")
    cdc.add_database(exclude_columns=["code"])
    cdc.follow("visit", target="all_visits", on_delete="ignore", exclude_columns=["code"])
    my.execute("DELETE FROM owner WHERE id = 1; UPDATE visit SET n = 2 LIMIT 1")
    assert_kept_out(cdc, "card", ["id"])
    cdc.assert_equal("visit", target=f"{my.name}.visit", columns=["owner", "n"])
    assert {event["target"] for event in cdc.events("resync")} == {f"{my.name}.card"}


@pytest.mark.resyncs
@pytest.mark.parametrize("is_own", [False, True])
def test_set_and_cleared_on_a_filled_target(my, pg, cdc, is_own):
    my.execute(PERSON + "; CREATE TABLE other (id INT PRIMARY KEY); INSERT INTO other VALUES (1)")
    if is_own:
        pg.execute("CREATE TABLE people (id int PRIMARY KEY, tax_id text NOT NULL, name text)")
    cdc.add_table("other", history=True)
    target = cdc.follow("person", target="people", on_delete="soft", history=True)
    my.execute(f"""
        INSERT INTO person VALUES (2, '{SECRET}2', 'Bo'); DELETE FROM person WHERE id = 2;
        DELETE other FROM other JOIN person USING (id) WHERE tax_id = '{SECRET}1';
        ALTER TABLE person CHANGE tax_id code VARCHAR(40) NOT NULL DEFAULT '{SECRET}e'""")
    session = my.session()
    session.execute(f"XA START 'x'; INSERT INTO person VALUES (5, '{SECRET}5', ''); XA END 'x'; XA PREPARE 'x'")
    cdc.wait()
    assert SECRET in dump(pg)
    cdc.call("alter_table", target, exclude_columns=["code"])
    assert_nowhere(pg, SECRET)
    assert ("code" in columns(pg, target)) == is_own
    session.execute("XA COMMIT 'x'")
    cdc.assert_equal("person", columns=["id", "name"])
    assert_nowhere(pg, SECRET)
    assert pg.column(f"SELECT name FROM {target}_live ORDER BY id") == ["Ann", ""]

    cdc.call("alter_table", target, exclude_columns=[])
    cdc.assert_equal("person")


@pytest.mark.slow
def test_alter_database_on_a_table_with_no_key(my, pg, cdc):
    my.execute(f"CREATE TABLE visit (n INT, code TEXT); INSERT INTO visit VALUES (1, '{SECRET}1'), (1, '{SECRET}2')")
    cdc.add_database(history=True)
    cdc.wait()
    pg.execute(f"CREATE VIEW codes AS SELECT code FROM {my.name}.visit")
    with refused("2BP01", "cannot drop", "First drop what depends"):
        cdc.call("alter_database", cdc.source, my.name, exclude_columns=["code"])
    pg.execute("DROP VIEW codes")
    cdc.call("alter_database", cdc.source, my.name, exclude_columns=["code"])
    my.execute(f"DELETE FROM visit LIMIT 1; CREATE TABLE later LIKE visit; INSERT INTO later VALUES (2, '{SECRET}')")
    assert_kept_out(cdc, "visit", ["n"])
    assert_kept_out(cdc, "later", ["n"])


@pytest.mark.resyncs
@pytest.mark.slow
def test_the_account_need_not_be_able_to_read_it(my, pg):
    my.execute(PERSON)
    user = f"{my.name}_user"
    my.execute(f"""
        CREATE USER {user} IDENTIFIED BY 'secret'; GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO {user};
        GRANT SELECT (id, name) ON person TO {user}""")
    cdc = Cdc(my, pg)
    cdc.add_source(my.server.url(user=user, password="secret"))
    target = cdc.follow("person", history=True, exclude_columns=["tax_id"])
    my.execute(f"INSERT INTO person VALUES (2, '{SECRET}', 'Bo')")
    assert_kept_out(cdc, "person", ["id", "name"])
    assert cdc.select("verify", target) == []
    assert cdc.select("trace_row", target, json.dumps({"id": 2}))[0]["verdict"].startswith("in step")

    my.execute("ALTER TABLE person ADD city INT")
    cdc.wait()
    my.execute("UPDATE person SET city = 1")
    cdc.poll(lambda: cdc.table_status("person")["state"], "failed")
    assert "may not read all columns" in cdc.table_status("person")["last_error"]
    cdc.poll(lambda: cdc.status()["position"], my.server.binlog_position())
    my.execute(f"GRANT SELECT (city) ON person TO {user}")
    cdc.call("resync", target)
    assert_kept_out(cdc, "person", ["id", "name", "city"])
    cdc.call("remove_source", cdc.source)
    my.execute(f"DROP USER {user}")


def test_the_page(my, pg):
    shop = my.server.create_database("shop")
    shop.execute(f"""
        CREATE TABLE customers (id INT PRIMARY KEY, password_hash TEXT, tax_id TEXT, birthday TEXT);
        INSERT INTO customers VALUES (1, 'x', '{SECRET}', '{SECRET}')""")
    cdc = Cdc(shop, pg, "shop")
    cdc.add_source()
    for _, sql in blocks("docs/excluding-columns.md"):
        pg.execute(sql)
        cdc.wait()
    assert_kept_out(cdc, "customers", ["id"])


def test_statements_that_have_an_earlier_name_of_the_table_go_too(my, pg, cdc):
    my.execute(PERSON)
    my.execute("""
        CREATE TABLE pet (id INT PRIMARY KEY, owner INT, FOREIGN KEY (owner) REFERENCES person (id) ON DELETE CASCADE);
        INSERT INTO pet VALUES (1, 1)""")
    if not my.server.is_mariadb:
        my.execute("SET binlog_rows_query_log_events = ON")
    cdc.add_table("person")
    pet = cdc.follow("pet", history=True)
    my.execute(f"DELETE FROM person WHERE tax_id = '{SECRET}1'; RENAME TABLE person TO folk")
    cdc.wait()
    assert SECRET in pg.value(f"SELECT statement FROM {pet}_history WHERE op = '-D'")
    person = cdc.table_status("folk")["target"]
    cdc.call("alter_table", person, exclude_columns=["tax_id"])
    assert_nowhere(pg, SECRET)
