"""After a cut-over the application sees MySQL's rows and no others, or the plan has said otherwise."""

import psycopg
import pytest
from harness import Cdc
from harness.cutover import assert_constraints_are_true, cut_over, plan, prepare
from harness.shards import add_shard

pytestmark = pytest.mark.one_server

REFUSED = psycopg.errors.ObjectNotInPrerequisiteState


def test_moving_marked_rows_fires_no_trigger_of_the_application(my, pg, cdc):
    my.execute("""
        CREATE TABLE t (id INT PRIMARY KEY); CREATE TABLE u LIKE t;
        INSERT INTO t VALUES (1), (2), (3); INSERT INTO u SELECT * FROM t""")
    t, u = cdc.follow("t", on_delete="soft"), cdc.follow("u", on_delete="soft")
    my.execute("DELETE FROM t WHERE id = 1; DELETE FROM u WHERE id = 1")
    prepare(cdc)
    pg.execute(f"""
        CREATE FUNCTION veto() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
        CREATE TRIGGER veto BEFORE DELETE ON {t} FOR EACH ROW EXECUTE FUNCTION veto();
        CREATE TRIGGER veto BEFORE INSERT ON {u} FOR EACH ROW EXECUTE FUNCTION veto()""")
    my.execute("DELETE FROM t WHERE id = 2")
    cdc.wait()
    cdc.call("remove_table", u)
    assert pg.column(f"SELECT id FROM ONLY {u} WHERE is_deleted") == [1]

    pg.execute(f"ALTER TABLE {t} ENABLE ALWAYS TRIGGER veto")
    with pytest.raises(REFUSED, match="cannot be moved"):
        cut_over(cdc)
    pg.execute(f"ALTER TABLE {t} ENABLE TRIGGER veto")
    with pg.connection.transaction():
        cut_over(cdc)
        assert pg.value("SHOW session_replication_role") == "origin"
    assert pg.column("TABLE t") == [3]
    assert pg.column("SELECT id FROM t_deleted ORDER BY id") == [1, 2]


def test_the_users_own_foreign_keys(my, pg, cdc):
    my.execute("""
        CREATE TABLE p (id INT PRIMARY KEY);
        CREATE TABLE c (id INT PRIMARY KEY, loose INT NOT NULL, up INT,
          CONSTRAINT fk FOREIGN KEY (up) REFERENCES p (id) ON DELETE CASCADE);
        INSERT INTO p VALUES (1), (2); INSERT INTO c VALUES (1, 2, 1), (2, 2, 2)""")
    p, c = cdc.follow("p", on_delete="soft"), cdc.follow("c", on_delete="soft")
    pg.execute(f"""
        ALTER TABLE {c} ADD CONSTRAINT loose FOREIGN KEY (loose) REFERENCES {p} ON DELETE SET NULL,
                        ADD FOREIGN KEY (up) REFERENCES {p}""")
    prepare(cdc)
    assert plan(cdc, "blocked") == {}
    assert "ON DELETE CASCADE" in plan(cdc, "manual")["fk_actions"]["detail"]
    my.execute("DELETE FROM p WHERE id = 2")
    with pytest.raises(REFUSED, match="blocked by loose\n"):
        cut_over(cdc)
    cut_over(cdc, skip=["loose"])
    assert pg.rows("TABLE c") == [(1, 2, 1)]


@pytest.mark.resyncs
def test_rows_that_were_never_copied_or_were_changed(my, pg, cdc):
    my.execute(r"""
        CREATE TABLE t (id INT PRIMARY KEY, s TEXT); INSERT INTO t VALUES (1, 'a\0b');
        CREATE TABLE s1 (id INT PRIMARY KEY); CREATE TABLE s2 LIKE s1; INSERT INTO s2 VALUES (1)""")
    target = cdc.add_table("t", snapshot=False)
    cdc.call("add_route", cdc.source, rf"{my.name}\.s\d", "public.s", on_delete="ignore")
    cdc.wait()
    my.execute("DELETE FROM s2; CREATE TABLE s3 LIKE s1")
    cdc.wait()
    assert list(plan(cdc, "blocked")) == ["t_older_rows", "s_kept_rows"]
    cdc.call("resync", target)
    cdc.call("set_delete_mode", "s", "soft")
    cdc.wait()
    assert "U+FFFD" in plan(cdc, "manual")["t_replaced_texts"]["detail"]

    my.execute("SET sql_log_bin = 0; RENAME TABLE t TO away; SET sql_log_bin = 1")
    assert list(plan(cdc, "blocked")) == ["t_definition"]
    my.execute("SET sql_log_bin = 0; RENAME TABLE away TO t; SET sql_log_bin = 1")
    cut_over(cdc)
    assert pg.rows("SELECT (SELECT count(*) FROM t), count(*) FROM s") == [(1, 0)]


def test_marked_rows_on_shards_block(my, pg, cdc):
    my.execute("CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY); INSERT INTO t VALUES (1), (2)")
    add_shard(pg, "t", "(id int NOT NULL, is_deleted boolean, deleted_at timestamptz)")
    cdc.follow("t", target="public.t", on_delete="soft")
    prepare(cdc)
    assert {"t_marked_rows", "t_id_identity"} <= set(plan(cdc, "manual"))
    my.execute("DELETE FROM t WHERE id = 2")
    with pytest.raises(REFUSED, match="blocked by t_marked_rows"):
        cut_over(cdc)
    pg.execute(plan(cdc)["t_marked_rows"]["detail"].split("run: ")[1])
    cut_over(cdc)
    assert pg.column("SELECT id FROM t") == [1]


def test_the_last_source_of_a_route_moves_its_marked_rows(my, pg, cdc):
    my.execute("""
        CREATE TABLE a (id INT PRIMARY KEY); CREATE TABLE b LIKE a;
        INSERT INTO a VALUES (1), (2); INSERT INTO b VALUES (3), (4)""")
    sources = {"a": cdc, "b": Cdc(my, pg, "other")}
    for table, each in sources.items():
        each.add_source()
        each.call("add_route", each.source, rf"{my.name}\.{table}", "public.merged", on_delete="soft")
        each.wait()
    my.execute("DELETE FROM a WHERE id = 1; DELETE FROM b WHERE id = 3")
    assert "Another source" in plan(cdc, "manual")["merged_marked_rows"]["detail"]
    for each in sources.values():
        cut_over(each)
    assert pg.column("SELECT id FROM merged ORDER BY id") == [2, 4]
    assert pg.column("SELECT id FROM merged_deleted ORDER BY id") == [1, 3]


@pytest.mark.servers("mariadb", "mysql80", "mysql84", "mysql96")
def test_nothing_is_declared_for_rows_or_columns_that_were_not_checked(my, pg, cdc):
    my.execute("""
        CREATE TABLE p (id INT PRIMARY KEY, twice INT AS (id * 2));
        CREATE TABLE c (id INT PRIMARY KEY, up INT, twice INT AS (id * 2), FOREIGN KEY (up) REFERENCES p (id));
        CREATE TABLE t (id INT PRIMARY KEY, twice INT AS (id * 2), CONSTRAINT positive CHECK (id > 0))""")
    pg.execute("""
        CREATE TABLE p (id int PRIMARY KEY, twice int) PARTITION BY HASH (id);
        CREATE TABLE p0 PARTITION OF p FOR VALUES WITH (MODULUS 1, REMAINDER 0);
        CREATE TABLE c (id int PRIMARY KEY, up int, twice int, more int GENERATED ALWAYS AS (twice + 1) STORED)""")
    for table in "pc":
        cdc.add_table(table, target=f"public.{table}")
    cdc.follow("t", target="public.t")
    pg.execute("CREATE TABLE heir () INHERITS (t); INSERT INTO heir VALUES (-1)")
    assert {f"{table}_twice_generated" for table in "pct"} <= set(plan(cdc, "manual"))
    with pytest.raises(psycopg.errors.CheckViolation, match="heir"):
        cut_over(cdc)
    pg.execute("DELETE FROM heir")
    cut_over(cdc)
    assert_constraints_are_true(pg, "public")
