"""What is sent to MySQL never changes an answer: random conditions give the same rows as on a local copy."""

import random

import pytest
from harness.foreign import create_server, import_schema, remote_sql, scan_of, scans_of

NUMBERS = "0 1 -1 70 127 128 255 1970 2024 4294967295 9223372036854775807 9223372036854775808 18446744073709551615"
NUMBERS = [*NUMBERS.split(), "-9223372036854775808", "18446744073709551616", "1.5", "1.50", "1.505", "-0.01", "9999.99"]
FLOATS = ["0", "0.1", "0.07", "-1.5", "16777217", "1e30", "12345.67"]
TEXTS = ["", " ", "a", "A", "a ", "ä", "ab", "ß", "ss", "1", "2", "it's", "a\\b", "%", "_", "?", "€", "中", "🌲", "🌳"]
DAYS = ["0001-01-01", "1970-01-01", "2024-02-28", "2024-02-29", "2024-03-01", "2038-01-19", "9999-12-31"]
MOMENTS = [*DAYS, "2024-02-29 00:00:00.4", "2024-02-29 00:00:00.6", "2024-02-29 00:00:01", "2024-02-29 23:59:59.999"]
UNREAL = ["0000-00-00", "0000-01-01", "2024-00-10", "2024-02-00", "2024-02-30", "2023-02-29"]
BYTES = ["", "00", "61", "6100", "6120", "41", "610000", "ff"]


def quoted(texts, kind=""):
    return ["'" + text.replace("'", "''") + "'" + (kind and f"::{kind}") for text in texts]


def family(kinds, stored, compared):
    return dict.fromkeys(kinds, (stored, compared))


def column_kinds(server):
    """For each MySQL type: the values to store in it, and the PostgreSQL expressions to compare it with."""
    no_pad = (
        "utf8mb4_nopad_bin"
        if server.is_mariadb
        else "utf8mb4_bin"
        if server.flavour == "mysql57"
        else "utf8mb4_0900_ai_ci"
    )
    integers = ["TINYINT", "INT UNSIGNED", "BIGINT", "BIGINT UNSIGNED NOT NULL", "YEAR"]
    strings = [f"{kind}(4) COLLATE {name}" for kind in ("CHAR", "VARCHAR") for name in ("utf8mb4_unicode_ci", no_pad)]
    strings += [f"VARCHAR(4) CHARSET {name}" for name in ("latin1", "utf8", "gbk", "sjis", "utf16", "ascii")]
    strings += ["MEDIUMTEXT CHARSET utf8mb4", "ENUM('2', 'a', 'ä', '1') COLLATE utf8mb4_bin", "SET('a', '1', 'ab')"]
    moments = ["DATE", "DATE NOT NULL", "DATETIME", "DATETIME(3) NOT NULL", "TIMESTAMP NULL", "TIMESTAMP(6) NOT NULL"]
    times = [it for kind in ("date", "timestamp", "timestamptz") for it in quoted([*MOMENTS, "-infinity"], kind)]
    floats = [it for kind in ("real", "float8") for it in quoted([*FLOATS, "NaN", "-0"], kind)]
    return (
        family([*integers, "DECIMAL(6,2)", "DECIMAL(20,0) UNSIGNED"], NUMBERS, [*NUMBERS, "'NaN'::numeric"])
        | family(["FLOAT", "FLOAT(7,2)", "DOUBLE"], FLOATS, floats)
        | family(strings, [*TEXTS, "a\0"], quoted([*TEXTS, "a\ufffd", "a%", "%b", "a_", "%\ufffd"]))
        | family(moments, MOMENTS + UNREAL, times)
        | family(["BINARY(3)", "VARBINARY(3)"], [bytes.fromhex(it) for it in BYTES], quoted(f"\\x{it}" for it in BYTES))
    )


def random_condition(generator, kinds, depth=0):
    if depth < 2 and generator.random() < 0.2:
        one, other = (random_condition(generator, kinds, depth + 1) for _ in range(2))
        return generator.choice([f"({one} AND {other})", f"({one} OR {other})", f"NOT ({one} AND {other})"])
    number, (stored, compared) = generator.choice(list(enumerate(kinds.values())))
    column, value = f"c{number}", generator.choice(compared)
    listed = ", ".join(generator.sample([*compared, "NULL"], 3))
    operator = generator.choice(["=", "=", "<>", "<", "<=", ">", ">="])
    forms = [f"{column} {operator} {value}"] * 4 + [f"{value} {operator} {column}"]
    forms += [
        f"{column} IN ({listed})",
        f"{column} NOT IN ({listed})",
        f"{column} IS {generator.choice(['', 'NOT'])} NULL",
    ]
    if "ä" in stored and not value.endswith("\\'"):
        forms += [f"{column} LIKE {value}", f"{column} = {value}", f"{column} = (SELECT {value})"]
    return generator.choice(forms)


@pytest.mark.parametrize("seed", [1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 5))])
def test_random_conditions(my, pg, seed):
    generator = random.Random(seed)
    kinds = column_kinds(my.server)
    definitions = [f"c{number} {kind}" for number, kind in enumerate(kinds)]
    keys = [f"KEY (c{number}{'(2)' if 'TEXT' in kind else ''})" for number, kind in enumerate(kinds)]
    my.execute("SET sql_mode = 'ALLOW_INVALID_DATES'")
    my.execute(
        f"CREATE TABLE t (id INT PRIMARY KEY, {', '.join(definitions + keys)}); CREATE VIEW v AS SELECT * FROM t"
    )
    rows = [[n, *(generator.choice([*stored, None]) for stored, _ in kinds.values())] for n in range(150)]
    my.execute("INSERT INTO t VALUES " + ", ".join(["%s"] * len(rows)), rows)
    create_server(my, pg)
    import_schema(my, pg)
    pg.execute("CREATE TABLE copy AS TABLE f.t; BEGIN")

    wrong, sent, exact = [], 0, 0
    rounds = 100 if seed == 1 else 600
    for _ in range(rounds):
        condition, table = random_condition(generator, kinds), generator.choice(["f.t"] * 5 + ["f.v"])
        key = f"c{generator.randrange(7)} {generator.choice(['', 'DESC'])} NULLS {generator.choice(['FIRST', 'LAST'])}"
        rest = generator.choice(["ORDER BY id LIMIT 1000"] * 3 + [f"ORDER BY {key}, id LIMIT 5 OFFSET 2"])
        query = f"SELECT id FROM {table} WHERE {condition} {rest}"
        if pg.column(query) != pg.column(query.replace(table, "copy", 1)):
            wrong.append(("other rows", query, remote_sql(pg, query, analyze=True)))
            continue
        # The planner needs no scan for a condition such as c = 1 AND c = 2.
        for scan in scans_of(pg, query, analyze=True):
            sent += " WHERE " in scan["Remote SQL"]
            exact += " LIMIT " in scan["Remote SQL"]
            if " LIMIT " in scan["Remote SQL"] and scan.get("Rows Removed by Filter"):
                wrong.append(("a limit after a loose condition", query, scan["Remote SQL"]))
    pg.execute("COMMIT")
    assert not wrong, "\n".join(map(str, wrong[:15]))
    assert sent > rounds * 0.4 and exact > rounds * 0.3


@pytest.mark.one_server
def test_what_is_sent(my, pg):
    my.execute("""
        CREATE TABLE t (id INT PRIMARY KEY, name VARCHAR(9) CHARSET utf8mb4, at DATETIME);
        INSERT INTO t VALUES (1, 'ANN', NULL), (2, 'ann ', NULL), (3, 'ann', '2024-01-01')""")
    create_server(my, pg)
    import_schema(my, pg)
    pg.execute("""
        CREATE FUNCTION never(int, int) RETURNS boolean LANGUAGE plpgsql AS 'BEGIN RETURN false; END';
        CREATE OPERATOR public.< (FUNCTION = never, LEFTARG = int, RIGHTARG = int)""")
    for query, rest in {
        "id FROM f.t WHERE id BETWEEN 1 AND 2 LIMIT 3 OFFSET 1": " WHERE `id` >= 1 AND `id` <= 2 LIMIT 4",
        "id FROM f.t WHERE name = 'ann' LIMIT 1": " WHERE (`name` = 'ann' AND CAST(`name` AS BINARY) = 'ann') LIMIT 1",
        "id FROM f.t ORDER BY id DESC LIMIT 1": " ORDER BY `id` DESC LIMIT 1",
        "id FROM f.t WHERE id > 1 AND name < 'b' LIMIT 1": " WHERE `id` > 1",
        "id FROM f.t ORDER BY name LIMIT 1": "",
        "id FROM f.t ORDER BY id FETCH FIRST 1 ROW WITH TIES": "",
        "DISTINCT name FROM f.t LIMIT 1": "",
        "count(*) FROM f.t LIMIT 1": "",
        "count(*) OVER () FROM f.t LIMIT 1": "",
        "generate_series(2, id) FROM f.t LIMIT 1": "",
        "id FROM f.t, generate_series(1, 2) n WHERE id > n LIMIT 1": "",
        "id FROM f.t LIMIT (SELECT NULL::int)": "",
        "id FROM f.t WHERE id < (random() * 3)::int LIMIT 1": "",
        "id FROM f.t WHERE id OPERATOR(public.<) 5 LIMIT 1": "",
        "id FROM f.t WHERE id = ANY (ARRAY(SELECT generate_series(1, 200000))) LIMIT 1": "",
    }.items():
        assert remote_sql(pg, f"SELECT {query}", analyze=True).partition("`t`")[2] == rest, query
    if pg.has_icu:
        pg.execute("CREATE COLLATION loose (PROVIDER = icu, LOCALE = 'und-u-ks-level1', DETERMINISTIC = false)")
        loose = "SELECT id FROM f.t WHERE name = 'ann' COLLATE loose LIMIT 1"
        assert remote_sql(pg, loose, analyze=True).endswith("`t`")

    pg.execute("SET plan_cache_mode = force_generic_plan; PREPARE q AS SELECT id FROM f.t WHERE name = $1 LIMIT $2")
    assert [pg.column(f"EXECUTE q ({name}, 1)") for name in ("'ann'", "'ANN'", "''' OR 1 -- '", "NULL")] == [
        [3],
        [1],
        [],
        [],
    ]
    assert remote_sql(pg, "EXECUTE q ('x', 1)").endswith("AS BINARY) = ?) LIMIT ?")
    assert (
        scan_of(pg, "SELECT id FROM f.t WHERE at > now() - interval '1 day'", analyze=True)["Rows Removed by Filter"]
        == 0
    )
