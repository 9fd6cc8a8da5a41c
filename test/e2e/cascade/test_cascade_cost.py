"""A cascade's cost follows its children, and text keys in any script find exactly the children that InnoDB does."""

import random

import pytest
from harness import poll

TABLES = """
    CREATE TABLE p{n} (k {key} PRIMARY KEY);
    CREATE TABLE c{n} (id INT AUTO_INCREMENT PRIMARY KEY, k {key},
                       FOREIGN KEY (k) REFERENCES p{n} (k) ON DELETE {action} ON UPDATE CASCADE)"""
# Each group holds texts that some collation takes as equal.
ALIKE = [
    ["a", "A", "ä", "ae", "Æ", "å", "aa", "\uff21", "a\u0308", "[", "\\"],
    ["s", "ss", "ß", "š", "ſ"],
    ["u", "ü", "ue", "y", "v", "w"],
    ["c", "ch", "CH", "č", "cs", "ccs", "cscs", "dzs", "ǆ", "dž"],
    ["l", "ll", "l·", "ł", "ǉ", "lj"],
    ["i", "İ", "\u0131", "ij", "ĳ", "fi", "ﬁ"],
    ["и", "й", "Й", "и\u0306", "ё", "\u0435"],
    ["か", "が", "カ", "ｶ", "かー", "かあ"],
    ["一", "⼀", "㊀", "豈", "\uf900"],
    ["가", "\u1100\u1161", "เก", "กเ"],
    ["🌲", "🌳", "𝐚", "2", "²", "٢"],
    ["", " ", "\u00a0", "\u3000", "\u200b", "\x01", "\t"],
]


def check_collations(my, cdc, collations, seed):
    generator = random.Random(seed)

    def add_rows(n):
        parents, children = [], []
        for _ in range(12):
            groups = [generator.choice(ALIKE) for _ in range(generator.randint(1, 2))]
            children += ["".join(map(generator.choice, groups)) for _ in range(30)]
            parents += children[-8:]
        # InnoDB itself decides which spellings have a parent.
        for table, texts in ((f"p{n}", parents), (f"c{n}", children)):
            my.execute(f"INSERT IGNORE INTO {table} (k) VALUES {', '.join(['(%s)'] * len(texts))}", texts)

    for n, collation in enumerate(collations):
        my.execute(TABLES.format(n=n, key=f"VARCHAR(40) COLLATE {collation}", action=["CASCADE", "SET NULL"][n % 2]))
        add_rows(n)
    cdc.add_database(include="c.*")
    cdc.wait(300)
    for n in range(len(collations)):
        my.execute(f"DELETE FROM p{n} WHERE CRC32(k) % 3 = 0")
        add_rows(n)
        my.execute(f"UPDATE IGNORE p{n} SET k = CONCAT(UPPER(k), k) WHERE CRC32(k) % 3 = 1")
        my.execute(f"DELETE FROM p{n} WHERE CRC32(k) % 5 < 4")
    cdc.wait(300)
    wrong = []
    for n, collation in enumerate(collations):
        try:
            cdc.assert_equal(f"c{n}")
        except AssertionError as error:
            wrong.append(f"{collation}: {error}")
    assert not wrong, "\n".join(wrong)


def test_common_collations(my, cdc):
    if my.server.is_mariadb:
        own = ["utf8mb4_uca1400_ai_ci"]
    else:
        own = [] if my.server.flavour == "mysql57" else ["utf8mb4_0900_as_cs", "utf8mb4_hu_0900_ai_ci"]
    shared = ["utf8mb4_general_ci", "latin1_german2_ci", "latin2_czech_cs"]
    check_collations(my, cdc, own + shared, 1)


@pytest.mark.slow
@pytest.mark.parametrize("part", range(6))
def test_all_collations(my, cdc, part):
    # The other Unicode character sets have the collations of utf8mb4, and so has each NO PAD twin.
    names = my.rows("""
        SELECT collation_name FROM information_schema.collations
        WHERE character_set_name <> 'binary' AND collation_name NOT LIKE '%nopad%'
          AND (character_set_name NOT IN ('utf8', 'utf8mb3', 'ucs2', 'utf16', 'utf32') OR is_default = 'Yes')
        ORDER BY 1""")
    check_collations(my, cdc, [name for (name,) in names[part::6]], part)


@pytest.mark.slow
@pytest.mark.servers("mariadb")
def test_collations_that_are_listed_without_a_character_set(my, cdc):
    names = my.rows("""
        SELECT CONCAT('utf8mb4_', collation_name) FROM information_schema.collations
        WHERE character_set_name IS NULL AND (collation_name RLIKE '^uca1400_(nopad_)?a._c.$'
                                              OR collation_name LIKE '%ai_ci' AND collation_name NOT LIKE '%nopad%')""")
    check_collations(my, cdc, [name for (name,) in names], 1)


@pytest.mark.servers("mysql80", "mysql84", "mysql96")
def test_a_hungarian_double_digraph(my, cdc):
    my.execute(TABLES.format(n="", key="VARCHAR(12) COLLATE utf8mb4_hu_0900_ai_ci", action="CASCADE"))
    my.execute("INSERT INTO p VALUES ('meccs'), ('hoszszú'), ('me')")
    my.execute("INSERT INTO c (k) VALUES ('mecscs'), ('hosszu'), ('me')")
    cdc.follow("c")
    my.execute("DELETE FROM p WHERE k <> 'me'")
    cdc.assert_equal()


def test_a_text_key_of_several_columns(my, cdc):
    my.execute("""
        CREATE TABLE p (n INT, a VARCHAR(9), b VARCHAR(9), PRIMARY KEY (n, a, b)) COLLATE utf8mb4_unicode_ci;
        CREATE TABLE c (n INT, a VARCHAR(9), b VARCHAR(9),
          FOREIGN KEY (n, a, b) REFERENCES p (n, a, b) ON DELETE CASCADE) COLLATE utf8mb4_unicode_ci;
        INSERT INTO p VALUES (1, 'жук', 'ß'), (2, 'жук', 'ß'), (1, 'e', 'ß'), (1, 'жук', 'x');
        INSERT INTO c SELECT * FROM p; INSERT INTO c VALUES (1, 'ЖУК', 'ss'), (1, 'é', 'SS'), (1, NULL, 'ß')""")
    cdc.follow("c")
    my.execute("DELETE FROM p WHERE n = 1 AND b = 'ss'")
    assert my.value("SELECT COUNT(*) FROM c") == 3
    cdc.assert_equal()


@pytest.mark.parametrize(
    ("key", "text"),
    [("INT", "{}"), ("VARCHAR(20) CHARSET utf8mb4", "IF({0} % 2, CONCAT('Ärger', {0}), CONCAT('Жук', {0}))")],
)
def test_a_cascade_reads_only_its_children(my, pg, cdc, key, text):
    parents, children = 2000, 3
    my.execute(TABLES.format(n="", key=key, action="CASCADE"))
    my.execute(f"CREATE TABLE n (n INT); INSERT INTO n VALUES {', '.join(f'({n})' for n in range(parents))}")
    my.execute(f"INSERT INTO p SELECT {text.format('n')} FROM n")
    my.execute(f"INSERT INTO c (k) SELECT k FROM p, n WHERE n < {children}")
    target = cdc.follow("c")

    def delete(first, last):
        """The rows that have been read in PostgreSQL, and the SELECTs that MySQL has run."""
        my.execute(f"DELETE p FROM p JOIN n ON k = {text.format('n')} WHERE n BETWEEN {first} AND {last}")
        cdc.wait()
        tables = "FROM pg_stat_all_tables WHERE relname = 'c' OR relname ^@ 'link_'"
        poll(lambda: pg.column(f"SELECT DISTINCT n_tup_del {tables}"), [(last + 1) * children])
        read = pg.value(f"SELECT sum(seq_tup_read + idx_tup_fetch) {tables}")
        return read, int(my.rows("SHOW GLOBAL STATUS LIKE 'Com_select'")[0][1])

    read_before, selects_before = delete(0, 0)
    read, selects = delete(1, 500)
    # Each child is found, and then deleted from the target and from a shadow key table.
    assert read - read_before <= 500 * children * 3
    assert selects - selects_before < 50
    assert pg.value(f"SELECT count(*) FROM {target}") == (parents - 501) * children
    cdc.assert_equal()


@pytest.mark.one_server
def test_the_children_of_many_parents_are_one_batch_but_none_is_changed_twice(my, pg, cdc):
    my.execute("""
        CREATE TABLE p (k VARCHAR(9) CHARSET utf8mb4 PRIMARY KEY);
        CREATE TABLE c (id INT PRIMARY KEY, k VARCHAR(9) CHARSET utf8mb4,
                        FOREIGN KEY (k) REFERENCES p (k) ON DELETE CASCADE);
        INSERT INTO p VALUES ('é'), ('ж'), ('z'); INSERT INTO c VALUES (1, 'é'), (2, 'ж'), (3, 'z'), (4, 'E')""")
    target = cdc.follow("c", on_delete="soft")
    my.execute("""
        BEGIN; DELETE FROM p WHERE k <> 'z'; INSERT INTO p VALUES ('e'), ('Ж'); DELETE FROM p WHERE k <> 'z';
        INSERT INTO p VALUES ('ж'); INSERT INTO c VALUES (5, 'Ж'); DELETE FROM p; COMMIT""")
    cdc.assert_equal()
    assert cdc.table_status("c")["deletes"] == pg.value(f"SELECT count(*) FROM {target}") == 5
    shadow = pg.value("SELECT target::text FROM mysql_cdc.mapping WHERE kind = 'link'")

    my.execute("INSERT INTO p VALUES ('δ'), ('β'), ('λ'); INSERT INTO c VALUES (6, 'δ'), (7, 'β'), (8, 'λ')")
    cdc.wait()
    reader = pg.session()
    reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    my.execute("DELETE FROM p")
    cdc.wait()
    assert reader.rows(f"SELECT count(*), count(DISTINCT cmax::text) FROM {shadow}") == [(3, 1)]
