"""Triggers on a target together with generated columns and transition tables."""

import pytest

pytestmark = pytest.mark.one_server

# Logs the transition tables of each call, with the role that made it.
WATCH = """
    CREATE TABLE seen (n serial, op text, old text, new text, who name DEFAULT current_user);
    GRANT ALL ON seen, seen_n_seq TO PUBLIC;
    CREATE FUNCTION watch() RETURNS trigger LANGUAGE plpgsql AS $$
    DECLARE o text; n text;
    BEGIN
      IF TG_OP <> 'INSERT' THEN SELECT string_agg(r::text, '') INTO o FROM old_rows r; END IF;
      IF TG_OP <> 'DELETE' THEN SELECT string_agg(r::text, '') INTO n FROM new_rows r; END IF;
      INSERT INTO public.seen (op, old, new) VALUES (TG_OP, o, n);
      RETURN NULL;
    END $$"""
TABLES = {
    "INSERT": "NEW TABLE new_rows",
    "UPDATE": "OLD TABLE old_rows NEW TABLE new_rows",
    "DELETE": "OLD TABLE old_rows",
}
CHANGES = "BEGIN; INSERT INTO t VALUES (2, 2); UPDATE t SET v = 3 WHERE id = 2; DELETE FROM t WHERE id = 1; COMMIT"
SEEN = [("INSERT", None, "(1,1)"), ("INSERT", None, "(2,2)"), ("UPDATE", "(2,2)", "(2,3)"), ("DELETE", "(1,1)", None)]


@pytest.fixture
def t(my):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 1)")


def watch(pg, level):
    pg.execute(WATCH)
    for op, tables in TABLES.items():
        pg.execute(f"""CREATE TRIGGER on_{op} AFTER {op} ON t REFERENCING {tables} FOR EACH {level}
                       EXECUTE FUNCTION watch(); ALTER TABLE t ENABLE ALWAYS TRIGGER on_{op}""")


def add_row_trigger(pg, table, when, body):
    pg.execute(f"""
        CREATE FUNCTION extra() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {body}; END $$;
        CREATE TRIGGER extra {when} ON {table} FOR EACH ROW EXECUTE FUNCTION extra();
        ALTER TABLE {table} ENABLE ALWAYS TRIGGER extra""")


def test_an_insert_after_an_update_computes_generated_columns(my, pg, cdc, t):
    pg.execute("""CREATE TABLE t (id int PRIMARY KEY, v int, g int GENERATED ALWAYS AS (id * 10) STORED,
                                  h int GENERATED ALWAYS AS (v * 10) STORED)""")
    add_row_trigger(pg, "t", "AFTER INSERT OR UPDATE", "RETURN NULL")
    cdc.follow("t", target="public.t")
    my.execute(
        "BEGIN; UPDATE t SET v = 5; INSERT INTO t VALUES (2, 2), (3, 3); UPDATE t SET v = 6 WHERE id = 3; COMMIT"
    )
    cdc.wait()
    assert pg.rows("SELECT g, h FROM t ORDER BY id") == [(10, 50), (20, 20), (30, 60)]


@pytest.mark.parametrize("level", ["ROW", "STATEMENT"])
def test_transition_tables_hold_each_change(my, pg, cdc, t, level):
    pg.execute("CREATE TABLE t (id int PRIMARY KEY, v int)")
    watch(pg, level)
    cdc.follow("t", target="public.t")
    my.execute(CHANGES)
    cdc.assert_equal()
    assert pg.rows("SELECT op, old, new FROM seen ORDER BY n") == SEEN


def test_a_cancelled_write_is_in_no_transition_table(my, pg, cdc, t):
    pg.execute("CREATE TABLE t (id int PRIMARY KEY, v int)")
    cdc.follow("t", target="public.t")
    watch(pg, "STATEMENT")
    add_row_trigger(pg, "t", "BEFORE INSERT OR UPDATE OR DELETE", "RETURN NULL")
    my.execute("INSERT INTO t VALUES (2, 2); UPDATE t SET v = 3 WHERE id = 1; DELETE FROM t WHERE id = 1")
    cdc.wait()
    assert pg.rows("SELECT op, old, new FROM seen ORDER BY n") == [(op, None, None) for op in TABLES]


def test_a_partitioned_targets_statement_triggers_run_as_its_owner(my, pg, cdc, t):
    pg.execute("""
        CREATE ROLE whole; CREATE ROLE piece;
        CREATE TABLE t (id int PRIMARY KEY, v int) PARTITION BY LIST (id);
        CREATE TABLE part (v int, id int NOT NULL); ALTER TABLE t ATTACH PARTITION part DEFAULT;
        ALTER TABLE t OWNER TO whole; ALTER TABLE part OWNER TO piece""")
    watch(pg, "STATEMENT")
    add_row_trigger(pg, "part", "AFTER UPDATE", "INSERT INTO public.seen (op) VALUES ('row'); RETURN NULL")
    cdc.follow("t", target="public.t")
    my.execute(CHANGES)
    cdc.assert_equal()
    assert pg.rows("SELECT op, old, new FROM seen WHERE who = 'whole' ORDER BY n") == SEEN
    assert pg.column("SELECT op FROM seen WHERE who = 'piece'") == ["row"]


@pytest.mark.parametrize("clause", ["SECURITY DEFINER", "SET work_mem = '5MB'"])
def test_a_function_that_keeps_state_between_calls(my, pg, cdc, clause):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY, note TEXT)")
    pg.execute(f"""
        CREATE TABLE t (id int PRIMARY KEY, note text); CREATE TABLE calls (moment text);
        CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql {clause} AS $$
          BEGIN INSERT INTO public.calls VALUES (TG_WHEN); RETURN NEW; END $$;
        CREATE TRIGGER early BEFORE INSERT OR UPDATE ON t FOR EACH ROW EXECUTE FUNCTION note();
        CREATE TRIGGER late AFTER INSERT OR UPDATE ON t FOR EACH ROW EXECUTE FUNCTION note();
        ALTER TABLE t ENABLE ALWAYS TRIGGER early, ENABLE ALWAYS TRIGGER late""")
    cdc.follow("t", target="public.t")
    my.execute("INSERT INTO t VALUES " + ", ".join(f"({n}, REPEAT('x', {n * 50}))" for n in range(50)))
    my.execute("UPDATE t SET note = CONCAT(note, 'y')")
    cdc.assert_equal()
    assert pg.rows("SELECT moment, count(*) FROM calls GROUP BY 1 ORDER BY 1") == [("AFTER", 100), ("BEFORE", 100)]
