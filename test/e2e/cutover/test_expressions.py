"""Each expression is a generated column, which PostgreSQL must compute as MySQL does, before and after the cut-over."""

import psycopg
import pytest
from harness.cutover import assert_alike, cut_over, plan

NUMBERS = r"""
    a / b
    a / 3 * 3
    a DIV b
    a % b
    a MOD 3
    d / a
    d * d / 7
    d DIV 2
    -a
    -(a+1)*2
    (a > 0) + 1
    a / 3 = 0.3333
    a/3 > 2.3333
    NOT a
    a XOR b
    a <=> b
    a IS NOT NULL
    (a > b) IS TRUE
    a BETWEEN -1 AND 5
    a NOT IN (1, 7, NULL)
    u & 3 | 8
    u >> 1
    u << 2
    u ^ 5
    abs(a)
    sign(d)
    floor(d)
    ceil(d)
    round(d, 1)
    round(a, -1)
    truncate(d, 1)
    round(f)
    round(f,1)
    f * 2
    sqrt(a)
    pow(a,2)
    greatest(a, b)
    least(a, d)
    ifnull(a, d)
    nullif(a, 7)
    if(a, b, d)
    CASE a WHEN 1 THEN 2 WHEN 7 THEN d END
    s = 'abc'
    s <> ''
    s IN ('ABC', 'x')
    s LIKE 'a%'
    s NOT LIKE '%@%'
    s LIKE 'a|%%' ESCAPE '|'
    s REGEXP '^[a-c]+$'
    s NOT REGEXP '^a.*\\.c'
    length(s)
    char_length(s)
    locate('@', s)
    instr(s,'@')
    e + 0
    e = 'B'
    year(t)
    month(dt)
    day(dt)
    hour(t)
    second(t)
    extract(year from t)
    datediff(t, dt)
    to_days(dt)
    weekday(dt)
    dayofweek(dt)
    t > dt
    dt >= '2020-01-01'
    timestampdiff(day, dt, t)
    json_extract(j,'$.n')
    json_length(j)
    cast(d as signed)
    cast(u as unsigned)
    cast(d as decimal(5,1))
    !(a = 1 or b = 2) and u
    s = 'é€'
    cast(s as binary) = 'abc'
    s collate utf8mb4_bin = 'abc'
    isnull(a)+isnull(b)=1
    a > '3'
"""

TEXTS = r"""
    concat(s, ' ', a, d)
    concat(s, dt, t)
    concat_ws('-', s, a, e)
    upper(s)
    lower(s)
    trim(s)
    trim(leading 'a' from s)
    left(s, 2)
    right(s, a)
    substring(s, 2)
    substr(s, -2, 1)
    substring_index(s, '@', -1)
    replace(s, 'a', 'b\\''')
    lpad(a, 5, '0')
    reverse(s)
    md5(s)
    sha2(s,256)
    hex(s)
    date_format(t, '%Y-%m/%d %H')
    dt + interval 1 month
    t - interval a hour
    date(t)
    json_unquote(json_extract(j, '$.s'))
    json_extract(j,'$.l[1]')
    coalesce(s, a)
    CASE WHEN a > 1 THEN 'é' ELSE s END
    cast(a as char)
    cast(s as char(9))
    concat(l,s)
"""

INSERT = "INSERT INTO t (id, a, b, u, d, f, s, e, dt, t, j, l) VALUES "
ROWS = [
    """1, 3, 5, 1.25, 2.5, 'abc', 'b', '2021-03-04', '2021-03-05 06:07:08', '{"n":5,"s":"x","l":[1,2]}', 'x'""",
    """7, 2, 0, -3.55, 0.15, 'ÁBC ', 'a', '2019-01-31', '2018-12-31 23:59:59', '{"n":1.5,"s":null}', 'é'""",
    "-7, -2, 9, 10, -1.5, 'a%@é.c', 'a', '2020-02-29', '2020-02-29 00:00:00', '[]', ''",
    "3, NULL, 1, 0, 0, '', 'b', '2020-02-29', NULL, '3', ''",
    ", ".join(["NULL"] * 11),
]


def test_generated_columns_have_the_same_values(my, pg, cdc):
    expressions = [("DECIMAL(30,10)", line) for line in NUMBERS.strip().splitlines()]
    expressions += [("VARCHAR(100)", line) for line in TEXTS.strip().splitlines()]
    generated = ", ".join(f"g{i} {kind} AS ({line})" for i, (kind, line) in enumerate(expressions))
    my.execute(f"""
        CREATE TABLE t (id INT PRIMARY KEY, a INT, b INT, u INT UNSIGNED, d DECIMAL(8,2), f DOUBLE, s VARCHAR(20),
          e ENUM('a', 'b'), dt DATE, t DATETIME, j JSON, l VARCHAR(5) CHARSET latin1, {generated}) CHARSET utf8mb4""")
    my.execute(INSERT + ", ".join(f"({i}, {row})" for i, row in enumerate(ROWS)))
    cdc.follow("t")
    items = [row for row in plan(cdc).values() if row["kind"] == "generated"]
    assert len(items) == len(expressions)
    assert [(row["sql"], row["detail"]) for row in items if row["status"] != "todo"] == []

    cut_over(cdc)
    script = [f"{INSERT}({10 + i}, {row})" for i, row in enumerate(ROWS)]
    script += [f"SELECT g{i} FROM t ORDER BY id -- {line}" for i, (_, line) in enumerate(expressions)]
    assert_alike(my, pg, "\n".join(script))


@pytest.mark.parametrize("types", ["plain", "native"])
def test_a_generated_value_is_stored_as_its_type_demands(my, pg, cdc, types):
    lap = "" if my.server.is_mariadb else "AS (exact) STORED"  # MariaDB refuses it
    my.execute(f"""
        CREATE TABLE t (
          id INT PRIMARY KEY, s VARCHAR(9), exact TIME(6), lap TIME {lap}, third DOUBLE(5,1) AS (id / 3) STORED,
          named ENUM('a', 'b') AS (s) STORED, nth ENUM('a', 'b') AS (id % 2 + 1) STORED,
          members SET('a', 'b') AS (LOWER(s)) STORED);
        INSERT INTO t (id, s) VALUES (1, 'A')""")
    cdc.follow("t", types=types)
    assert "SET" in plan(cdc, "manual")["t_members_generated"]["detail"]
    cut_over(cdc)
    script = """
        INSERT INTO t (id, s, exact) VALUES (2, 'B', '1:00:00.7'), (3, NULL, NULL)
        ! INSERT INTO t (id, s) VALUES (4, 'c')
        SELECT id, lap, third, named, nth FROM t ORDER BY id"""
    assert_alike(my, pg, script)


@pytest.mark.one_server
def test_the_plan_knows_whether_postgresql_takes_an_expression(my, pg, cdc):
    """Some releases of PostgreSQL cannot fold the case of a constant in a generated column."""
    my.execute("CREATE TABLE t (id INT PRIMARY KEY, s VARCHAR(20) AS (CONCAT(UPPER('x'), id)))")
    cdc.follow("t")
    try:
        pg.execute("CREATE TABLE probe (s text GENERATED ALWAYS AS (upper('x')) STORED)")
        refused = []
    except psycopg.errors.IndeterminateCollation:
        refused = ["t_s_generated"]
    assert list(plan(cdc, "blocked")) == refused
    cut_over(cdc, skip=refused or None)
    assert pg.column("INSERT INTO t (id) VALUES (1) RETURNING s") == [None if refused else "X1"]
