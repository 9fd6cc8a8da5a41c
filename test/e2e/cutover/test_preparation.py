"""A prepared mirror stays right whatever the stream brings, and whatever breaks a constraint shows as blocked."""

import random

import psycopg
import pytest
from harness.cutover import assert_constraints_are_true, cut_over, plan, prepare, read_only

pytestmark = [pytest.mark.one_server, pytest.mark.servers("mariadb", "mysql80", "mysql84", "mysql96")]

SHOP = """
    CREATE TABLE users (
      id INT AUTO_INCREMENT PRIMARY KEY, email VARCHAR(40) NOT NULL, born DATE, UNIQUE KEY email (email));
    CREATE TABLE orders (
      id INT AUTO_INCREMENT PRIMARY KEY, user_id INT NOT NULL, total INT NOT NULL DEFAULT 1,
      CONSTRAINT positive CHECK (total > 0),
      CONSTRAINT buyer FOREIGN KEY (user_id) REFERENCES users (id) ON DELETE CASCADE);
    INSERT INTO users (id, email) VALUES (1, 'a'), (2, 'b'), (3, 'c');
    INSERT INTO orders (id, user_id) VALUES (1, 1), (2, 2), (3, 3)"""


@pytest.fixture
def shop(my, pg, cdc):
    my.execute(SHOP)
    cdc.add_database(on_delete="soft")
    cdc.wait()
    pg.execute(f"SET search_path = {my.name}")


def blocked(cdc):
    cdc.wait()
    return {name: row["detail"] for name, row in plan(cdc, "blocked").items()}


def objects(pg, schema):
    return pg.column(
        """SELECT relname FROM pg_class WHERE relnamespace = %(s)s::regnamespace
           UNION ALL SELECT proname FROM pg_proc WHERE pronamespace = %(s)s::regnamespace
           UNION ALL SELECT conname FROM pg_constraint WHERE connamespace = %(s)s::regnamespace
           UNION ALL SELECT tgname FROM pg_trigger JOIN pg_class c ON c.oid = tgrelid
                     WHERE relnamespace = %(s)s::regnamespace ORDER BY 1""",
        {"s": schema},
    )


@pytest.mark.parametrize("prepared", [True, False])
def test_rows_in_the_way_are_found_until_they_are_mended(my, pg, cdc, shop, prepared):
    my.execute("SET foreign_key_checks = 0; INSERT INTO orders VALUES (7, 70, 1)")
    if prepared:
        prepare(cdc)
    assert "1 row has no parent" in blocked(cdc)["buyer"]
    assert "(id, user_id)=(7,70)" in blocked(cdc)["buyer"]
    my.execute("INSERT INTO users (id, email) VALUES (70, 'z')")
    assert blocked(cdc) == {}

    for breaks, mends in [
        ("DELETE FROM users WHERE id = 2", "INSERT INTO users (id, email) VALUES (2, 'b')"),
        ("UPDATE users SET id = 9 WHERE id = 3", "UPDATE orders SET user_id = 9 WHERE id = 3"),
        ("UPDATE orders SET user_id = 8 WHERE id = 1", "DELETE FROM orders WHERE id = 1"),
    ]:
        my.execute(breaks)
        assert list(blocked(cdc)) == ["buyer"], breaks
        my.execute(mends)
        assert blocked(cdc) == {}, mends

    # A user's own writes count too, also those that the worker has had no chance to check.
    cdc.pause()
    with pg.connection.transaction():
        pg.execute("UPDATE orders SET total = 0 WHERE id = 2; UPDATE users SET email = 'A ' WHERE id = 2")
        with pg.connection.transaction(force_rollback=True):
            pg.execute("UPDATE orders SET total = NULL")
        pg.execute("UPDATE users SET email = NULL WHERE id = 70; DELETE FROM users WHERE id = 9")
    names = {"positive", "email", "users_email_not_null", "buyer"}
    assert set(plan(cdc, "blocked")) == names
    cdc.resume()
    assert set(blocked(cdc)) == names

    before = objects(pg, my.name)
    with pytest.raises(psycopg.errors.ObjectNotInPrerequisiteState, match=r"blocked by .*buyer"):
        cut_over(cdc, skip=["email"])
    with pytest.raises(psycopg.errors.UndefinedObject, match="nothing named"):
        cut_over(cdc, skip=["byer"])
    assert objects(pg, my.name) == before
    cut_over(cdc, skip=[" Positive", "users.email", "users_email_not_null", f"{my.name}.orders.buyer"])
    assert_constraints_are_true(pg, my.name)
    assert not {"positive", "buyer", "users_email_key"} & set(objects(pg, my.name))


@pytest.mark.resyncs
def test_the_mirror_stays_right_if_the_cut_over_never_comes(my, pg, cdc, shop):
    cdc.pg = pg.session()  # whose search_path shows targets with their schema
    my.execute("DELETE FROM users WHERE id = 3")
    cdc.wait()
    before = objects(pg, my.name)
    prepare(cdc)
    assert pg.value("SELECT count(*) FROM ONLY users WHERE is_deleted") == 0
    my.execute("""
        INSERT INTO users (id, email) VALUES (4, 'c'); DELETE FROM users WHERE id = 4;
        INSERT INTO users (id, email) VALUES (5, 'C');
        BEGIN; UPDATE users SET email = 'x' WHERE id = 1; UPDATE users SET email = 'a' WHERE id = 2;
        UPDATE users SET email = 'b' WHERE id = 1; COMMIT;
        SET sql_mode = ''; INSERT INTO users VALUES (3, 'revived', '0000-00-00'); SET sql_mode = DEFAULT""")
    cdc.assert_equal()
    marks = "SELECT id, is_deleted FROM users ORDER BY id"
    assert pg.rows(marks) == [(1, False), (2, False), (3, False), (4, True), (5, False)]
    assert blocked(cdc) == {}

    pg.execute("UPDATE users SET email = 'a'")
    cdc.call("resync", f"{my.name}.users")
    cdc.assert_equal()
    assert blocked(cdc) == {}
    assert cdc.select("verify", f"{my.name}.users") == []
    assert cdc.call("purge_deleted", f"{my.name}.orders", "infinity") == 1

    my.execute("ALTER TABLE users MODIFY email VARCHAR(60) NOT NULL, ADD n INT NOT NULL DEFAULT 2, DROP born")
    cdc.assert_equal()
    assert pg.rows(marks.replace("users", "ONLY users")) == pg.rows(marks)
    assert any("prepare_cutover" in event["message"] for event in cdc.events())
    assert [plan(cdc)[name]["status"] for name in ("email", "buyer", "positive")] == ["todo", "todo", "done"]
    prepare(cdc)
    assert plan(cdc)["buyer"]["status"] == "done"

    cdc.call("remove_source", cdc.source)
    assert objects(pg, my.name) == before
    assert pg.column("SELECT id FROM users WHERE is_deleted") == [4]


@pytest.mark.parametrize("copy_indexes", [True, False])
def test_it_may_be_prepared_before_the_first_copy(my, pg, cdc, copy_indexes):
    my.execute(SHOP)
    with pg.connection.transaction():
        cdc.add_database(copy_indexes=copy_indexes)
        assert "copied" in plan(cdc)["buyer"]["detail"]
        cdc.call("prepare_cutover", cdc.source)
    cdc.assert_equal()
    assert [plan(cdc)[name]["status"] for name in ("email", "buyer")] == ["done", "done"]
    cut_over(cdc)
    indexes = pg.column("SELECT indexdef FROM pg_indexes WHERE tablename = 'orders'")
    assert sorted(definition.split()[-1] for definition in indexes) == ["(id)", "(user_id)"]
    assert [name for name in objects(pg, my.name) if "cdc" in name] == []


def test_a_prepared_index_gives_way_to_a_value_that_is_too_long_for_it(my, pg, cdc, shop):
    prepare(cdc)
    my.execute(
        """
        ALTER TABLE users DROP KEY email, MODIFY email TEXT NOT NULL;
        UPDATE users SET email = %s WHERE id = 1""",
        [random.Random(1).randbytes(2048).hex()],
    )
    cdc.wait()
    assert pg.value("SELECT max(length(email)) FROM users") == 4096


def test_erase_and_history_see_the_parked_rows(my, pg, cdc, shop):
    cdc.call("alter_table", "orders", history=True)
    cdc.wait()
    my.execute("DELETE FROM orders WHERE id < 3")
    prepare(cdc)
    assert pg.value("SELECT count(*) FROM ONLY orders") == 1
    assert cdc.call("erase", "orders", '{"id": 1}') > 1
    assert pg.column("SELECT id FROM orders ORDER BY id") == [2, 3]
    assert cdc.select("trace_row", "orders", '{"id": 2}')[0]["verdict"].startswith("marked by")
    assert [row for row in cdc.select("diagnose", cdc.source) if row["status"] == "error"] == []
    cut_over(cdc)
    assert pg.column("SELECT id FROM orders_deleted") == [2]
    assert pg.value("SELECT count(*) FROM orders_history WHERE op = '-D'") == 1
    deleted_at = pg.value("SELECT position FROM orders_history WHERE op = '-D'")
    assert pg.column("SELECT id FROM mysql_cdc.as_of(NULL::orders, before => %s) ORDER BY 1", [deleted_at]) == [2, 3]


def test_a_prepared_target_can_be_given_away_or_dropped(my, pg, cdc, shop):
    my.execute("DELETE FROM users WHERE id > 1")
    prepare(cdc)
    pg.execute(f"CREATE ROLE heir; GRANT ALL ON SCHEMA {my.name} TO heir; ALTER TABLE users OWNER TO heir")
    pg.execute("DROP TABLE orders CASCADE")
    my.execute("INSERT INTO users (id, email) VALUES (2, 'c')")
    cdc.wait()
    cut_over(cdc)
    assert pg.rows("SELECT array_agg(id ORDER BY id), (SELECT array_agg(id) FROM users_deleted) FROM users") == [
        ([1, 2], [3])
    ]
    assert pg.value("SELECT count(*) FROM mysql_cdc.row_check") == 0


@pytest.mark.parametrize(
    "escape",
    [
        "TRUNCATE ONLY users",
        "UPDATE orders SET user_id = 9 WHERE id = 1; CLUSTER orders USING orders_pkey",
        """ALTER TABLE orders DISABLE TRIGGER USER; UPDATE orders SET user_id = 9;
           ALTER TABLE orders ENABLE ALWAYS TRIGGER mysql_cdc_log_change""",
        "SET LOCAL session_replication_role = replica; DELETE FROM users",
    ],
    ids=["truncate", "rewrite", "disabled", "replica"],
)
def test_a_change_that_escapes_the_log_takes_the_proof_away(pg, cdc, shop, escape):
    prepare(cdc)
    pg.execute(escape)
    with pytest.raises(psycopg.errors.ObjectNotInPrerequisiteState, match="blocked by buyer"):
        cut_over(cdc)


def test_a_prepared_cut_over_reads_and_rewrites_no_table(my, pg, cdc, shop):
    digits = " UNION ".join(f"SELECT {i} AS n" for i in range(12))
    my.execute(f"""
        ALTER TABLE orders ADD doubled INT AS (total * 2) STORED;
        INSERT INTO users (email) SELECT concat_ws('.', a.n, b.n, c.n, d.n)
          FROM ({digits}) a, ({digits}) b, ({digits}) c, ({digits}) d;
        INSERT INTO orders (user_id) SELECT id FROM users""")
    cdc.wait()
    pg.execute("UPDATE orders SET is_deleted = true WHERE id % 2 = 0; ANALYZE users, orders")
    prepare(cdc)
    my.execute("INSERT INTO orders (user_id) VALUES (1); DELETE FROM users WHERE id = 2")
    files = "SELECT relfilenode FROM pg_class WHERE relnamespace = %s::regnamespace AND relkind IN ('r', 'i')"
    before = set(pg.column(files, [my.name]))
    live = pg.value("SELECT count(*) FROM orders_live")
    session = pg.session()
    with read_only(my), session.connection.transaction():
        session.execute("SELECT mysql_cdc.cut_over(%s)", [cdc.source])
        touched = session.value(
            "SELECT sum(seq_tup_read + idx_tup_fetch + n_tup_ins + n_tup_del) FROM pg_stat_xact_user_tables"
            " WHERE schemaname = %s",
            [my.name],
        )
    assert touched < 100
    assert set(pg.column(files, [my.name])) <= before
    assert abs(pg.value("SELECT count(*) FROM orders") - live) <= 2
    assert pg.value("SELECT count(*) FROM orders_deleted") > 10000
    assert_constraints_are_true(pg, my.name)


def test_a_users_function_is_neither_called_nor_dropped_as_a_fold(my, pg, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY, word VARCHAR(9) COLLATE utf8mb4_general_ci UNIQUE)")
    my.execute("INSERT INTO t VALUES (1, 'a'), (2, 'b')")
    cdc.follow("t")
    mine = "mysql_fold_utf8mb4_general_ci"
    pg.execute(f"CREATE FUNCTION {my.name}.{mine}(text) RETURNS text IMMUTABLE RETURN 'same'")
    folds = "SELECT proname FROM pg_proc WHERE proname ~ '^mysql_fold_' ORDER BY 1"
    prepare(cdc)
    assert blocked(cdc) == {}
    assert pg.column(folds) == [mine, mine + "_2"]
    pg.execute(f"ALTER SCHEMA {my.name} RENAME TO renamed")
    cdc.call("remove_table", "renamed.t")
    assert pg.column(folds) == [mine]
