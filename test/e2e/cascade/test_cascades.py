"""Foreign keys' actions, which have no row events on most servers."""

import itertools

import pytest
from harness.background import Repeat

FAMILY = """
    CREATE TABLE a (id INT PRIMARY KEY);
    CREATE TABLE b (id INT PRIMARY KEY, a INT, FOREIGN KEY (a) REFERENCES a (id) ON DELETE CASCADE ON UPDATE CASCADE);
    CREATE TABLE c (id INT PRIMARY KEY, b INT, FOREIGN KEY (b) REFERENCES b (id) ON DELETE CASCADE);
    INSERT INTO a VALUES (1), (2), (3);
    INSERT INTO b VALUES (11, 1), (12, 1), (21, 2), (31, 3);
    INSERT INTO c VALUES (111, 11), (121, 12), (211, 21), (311, 31)
"""
everywhere = pytest.mark.servers("mariadb", "mysql84", "mysql96")


def links(pg):
    return pg.value("SELECT count(*) FROM mysql_cdc.mapping WHERE kind = 'link'")


@everywhere
def test_integer_keys_cascade_once_with_no_resync_and_no_link(my, pg, cdc):
    my.execute(FAMILY)
    cdc.add_database(history=True)
    cdc.wait()
    my.execute("DELETE FROM a WHERE id = 1; UPDATE a SET id = 20 WHERE id = 2")
    cdc.assert_equal()
    assert [cdc.table_status(table)["deletes"] for table in "bc"] == [2, 2]
    assert pg.value(f"SELECT count(*) FROM {my.name}.c_history WHERE op = '-D'") == 2
    assert cdc.events("resync") == []
    assert links(pg) == 0


@everywhere
def test_a_table_in_between_need_not_be_mapped(my, pg, cdc):
    my.execute(FAMILY)
    target = cdc.follow("c")
    my.execute("INSERT INTO b VALUES (22, 2); INSERT INTO c VALUES (221, 22); DELETE FROM a WHERE id < 3")
    cdc.assert_equal()
    assert cdc.events("resync") == []
    assert [row["target"] for row in cdc.mappings()] == [target]
    cdc.call("remove_table", target)
    cdc.poll(lambda: links(pg), 0)


@pytest.mark.one_server
def test_a_kept_row_does_not_cascade_again(my, pg, cdc):
    my.execute(FAMILY)
    kept = cdc.add_table("b", on_delete="ignore")
    cdc.follow("c", on_delete="soft")
    my.execute("""
        DELETE FROM a WHERE id = 1; INSERT INTO a VALUES (1);
        SET foreign_key_checks = 0; INSERT INTO c VALUES (112, 11); SET foreign_key_checks = 1;
        DELETE FROM a WHERE id = 1""")
    cdc.assert_equal("c")
    assert pg.column(f"SELECT id FROM {kept} ORDER BY id") == [11, 12, 21, 31]


@pytest.mark.one_server
def test_a_cascade_leaves_marked_rows_alone(my, pg, cdc):
    my.execute(FAMILY)
    target = cdc.follow("b", on_delete="soft")
    my.execute("DELETE FROM b WHERE id = 11")
    cdc.wait()
    marked = pg.rows(f"SELECT xmin::text, * FROM {target} WHERE id = 11")
    my.execute("UPDATE a SET id = 10 WHERE id = 1; DELETE FROM a WHERE id = 10")
    cdc.assert_equal()
    assert pg.rows(f"SELECT xmin::text, * FROM {target} WHERE id = 11") == marked


@pytest.mark.one_server
def test_children_change_in_their_parents_transaction(my, pg, cdc):
    my.execute(FAMILY)
    cdc.add_database(on_delete="soft")
    cdc.wait()
    my.execute("DELETE FROM a WHERE id = 1")
    cdc.wait()
    marked = " UNION ".join(f"SELECT xmin::text, deleted_at FROM {my.name}.{t} WHERE is_deleted" for t in "abc")
    assert len(pg.rows(marked)) == 1


@pytest.mark.one_server
def test_an_existing_target_with_no_index_gets_none(my, pg, cdc):
    my.execute(FAMILY)
    pg.execute("CREATE TABLE own (id bigint PRIMARY KEY, a text)")
    cdc.follow("b", target="public.own")
    my.execute("DELETE FROM a WHERE id = 1; UPDATE a SET id = 20 WHERE id = 2")
    cdc.wait()
    assert pg.rows("SELECT * FROM own ORDER BY id") == [(21, "20"), (31, "3")]
    assert pg.value("SELECT count(*) FROM pg_index WHERE indrelid = 'own'::regclass") == 1
    assert cdc.events("resync") == []


@pytest.mark.parametrize(
    ("collation", "parent", "children"),
    [
        ("utf8mb4_general_ci", "cafe", ["cafe", "CAFE ", "café"]),
        ("utf8mb4_unicode_ci", "Straße", ["strasse", "STRAßE"]),
        ("utf8mb4_unicode_ci", "订单a", ["订单A", "订单\uff21"]),
        ("utf8mb4_roman_ci", "julius", ["IVLIVS"]),
        ("latin1_swedish_ci", "my", ["mü"]),
        ("utf8mb4_bin", "pad", ["pad  "]),
    ],
)
def test_keys_that_are_equal_only_by_collation(my, cdc, collation, parent, children):
    my.execute(f"""
        CREATE TABLE p (k VARCHAR(9) COLLATE {collation} PRIMARY KEY);
        CREATE TABLE q (id INT AUTO_INCREMENT PRIMARY KEY, k VARCHAR(9) COLLATE {collation},
          FOREIGN KEY (k) REFERENCES p (k) ON DELETE CASCADE)""")
    for key, spellings in [(parent, children), ("öther", ["öther"]), ("hpad", ["hpad"])]:
        my.execute("INSERT INTO p VALUES (%s)", [key])
        for spelling in spellings:
            my.execute("INSERT INTO q (k) VALUES (%s)", [spelling])
    cdc.follow("q")
    my.execute("DELETE FROM p WHERE k = %s", [parent])
    assert my.value("SELECT count(*) FROM q") == 2
    cdc.assert_equal()
    assert cdc.events("resync") == []


CODES = """
    CREATE TABLE p (id VARCHAR(9) PRIMARY KEY, code INT UNIQUE, note INT DEFAULT 7);
    CREATE TABLE q (id INT PRIMARY KEY, code INT,
      FOREIGN KEY (code) REFERENCES p (code) ON DELETE CASCADE ON UPDATE CASCADE);
    INSERT INTO p VALUES ('a', 10, 0), ('b', 20, 0), ('c', 30, 0), ('d', 40, 0), ('e', 50, 0), ('f', NULL, 0);
    INSERT INTO q VALUES (1, 10), (2, 20), (3, 30), (4, 40), (5, 50), (6, NULL);
    SET binlog_row_image = MINIMAL
"""
CHANGES_TO_CODES = """
    DELETE FROM p WHERE id = 'b'; UPDATE p SET code = 31 WHERE id = 'c';
    UPDATE p SET id = 'x', code = 32 WHERE id = 'c';
    REPLACE INTO p (id, code) VALUES ('d', 41); UPDATE p SET note = 1; DELETE FROM p WHERE id = 'f'
"""


def test_a_parents_target_tells_what_a_partial_image_leaves_out(my, pg, cdc):
    my.execute(CODES)
    cdc.add_database(on_delete="soft")
    cdc.wait()
    my.execute(CHANGES_TO_CODES)
    cdc.assert_equal()
    assert cdc.events("resync") == []
    assert links(pg) == 0


@pytest.mark.resyncs
def test_an_unmapped_parent_gets_a_link_at_its_first_partial_image(my, pg, cdc):
    my.execute(CODES)
    cdc.follow("q")
    assert links(pg) == 0
    my.execute("DELETE FROM p WHERE id = 'a'")
    cdc.assert_equal()
    (resync,) = cdc.events("resync")
    assert "cascaded" in resync["message"]
    cdc.pause()
    cdc.resume()
    my.execute(CHANGES_TO_CODES)
    cdc.assert_equal()
    assert links(pg) == 1
    assert cdc.events("resync") == [resync]


@pytest.mark.one_server
@pytest.mark.refetches
@pytest.mark.resyncs
def test_a_busy_parent_lets_the_copy_of_its_descendants_end(my, pg, cdc):
    pg.server.set("mysql_cdc.chunk_rows", 50)
    my.execute(FAMILY)
    my.execute("ALTER TABLE c ADD up INT, ADD FOREIGN KEY (up) REFERENCES c (id) ON DELETE CASCADE")
    my.execute("INSERT INTO b VALUES " + ", ".join(f"({n}, 3)" for n in range(1000, 2000)))
    my.execute("INSERT INTO c SELECT id, id, NULL FROM b WHERE id >= 1000")
    numbers = itertools.count(5000)

    def come_and_go():
        n = next(numbers)
        writer.execute(f"""
            INSERT INTO a VALUES ({n}); INSERT INTO b VALUES ({n}, {n});
            INSERT INTO c VALUES ({n}, {n}, NULL), (-{n}, 31, {n}); DELETE FROM a WHERE id = {n - 3}""")

    with my.session() as writer, Repeat(come_and_go, pause=0.02) as load:
        cdc.follow("c")
        cdc.poll(lambda: cdc.table_status("c")["state"], "streaming")
        resyncs = cdc.events("resync")
        load.advance(50)
        cdc.wait()
        assert cdc.events("resync") == resyncs
    cdc.assert_equal()


@pytest.mark.servers("mysql80", "mysql84")
def test_a_cascade_through_a_row_that_is_yet_to_be_read_again(my, cdc):
    my.execute(FAMILY)
    my.execute("ALTER TABLE b ADD made INT DEFAULT (id + 1)")
    cdc.add_database()
    cdc.wait()
    my.execute("""
        SET binlog_row_image = MINIMAL; BEGIN;
        INSERT INTO b (id, a) VALUES (32, 3); INSERT INTO c VALUES (321, 32); DELETE FROM a WHERE id = 3; COMMIT""")
    cdc.assert_equal()


@pytest.mark.one_server
def test_a_table_in_between_that_was_never_copied(my, cdc):
    my.execute(FAMILY)
    cdc.add_table("b", snapshot=False)
    cdc.follow("c")
    my.execute("DELETE FROM a WHERE id = 1")
    cdc.assert_equal("c")
    assert cdc.events("resync") == []


@pytest.mark.one_server
@pytest.mark.parametrize("parent", ["NOT NULL", "NULL"])
@pytest.mark.parametrize("change", ["DELETE FROM p WHERE id = 1", "UPDATE p SET day = '2001-00-00' WHERE id = 2"])
@pytest.mark.resyncs
def test_a_referenced_date_that_postgresql_cannot_hold(my, cdc, parent, change):
    my.execute(f"""
        SET sql_mode = '';
        CREATE TABLE p (id INT PRIMARY KEY, day DATE {parent} UNIQUE);
        CREATE TABLE q (id INT PRIMARY KEY, day DATE,
          FOREIGN KEY (day) REFERENCES p (day) ON DELETE CASCADE ON UPDATE CASCADE);
        INSERT INTO p VALUES (1, '0000-00-00'), (2, '2001-02-03'); INSERT INTO q SELECT * FROM p""")
    target = cdc.follow("q")
    my.execute(change)
    cdc.wait()
    assert cdc.pg.rows(f"SELECT id, day::text FROM {target} ORDER BY id") == (
        [(2, "2001-02-03")] if change.startswith("DELETE") else [(1, None), (2, None)]
    )


def test_a_partial_change_of_a_key_leaves_a_link_fit_for_cascades(my, cdc):
    my.execute(FAMILY)
    cdc.add_table("c", on_delete="ignore")
    cdc.follow("c", target="public.picked", query="SELECT id FROM c")
    my.execute("""
        SET binlog_row_image = MINIMAL; BEGIN;
        UPDATE c SET id = 112 WHERE id = 111; DELETE FROM a WHERE id = 1; COMMIT""")
    cdc.wait()
    assert cdc.pg.column("SELECT id FROM picked ORDER BY id") == [211, 311]
    assert cdc.events("resync") == []
