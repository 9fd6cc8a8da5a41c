"""Native types, casts and a time zone together with recovery, foreign tables, continuous queries and indexes."""

from harness.column_types import types_of

SETTINGS = {"types": "native", "time_zone": "Europe/Berlin", "casts": '{"binary(16)": "uuid"}'}
TABLE = """
    SET sql_mode = '';
    CREATE TABLE t (name VARCHAR(9), kind ENUM('b', 'a', 'old'), flag BOOL, bit BIT(1), tags SET('x', 'y'), at DATETIME,
      ref BINARY(16), PRIMARY KEY (name, kind), KEY (name(3)), KEY (kind, flag), KEY (tags), KEY (at));
    INSERT INTO t VALUES ('Ann', 'a', 1, 0, 'x,y', '2024-10-27 02:30', 'sixteen bytes...'),
                         ('ANN', 'old', 0, 1, '', '2024-07-01', NULL), ('Bob', 'wrong', NULL, NULL, NULL, NULL, NULL)"""


def test_foreign_tables_equal_the_target_also_after_ddl(my, pg, cdc):
    my.execute(TABLE)
    target = cdc.follow("t", **SETTINGS)
    pg.execute(f"CREATE SCHEMA live; IMPORT FOREIGN SCHEMA {my.name} FROM SERVER {cdc.source} INTO live")
    assert types_of(pg, "live.t") == types_of(pg, target)
    for labels in ("'b', 'a', 'old'", "'new', 'b', 'a', 'old'", "'old', 'new', 'b', 'a'"):
        my.execute(f"ALTER TABLE t MODIFY kind ENUM({labels}) NOT NULL")
        cdc.wait()
        for condition in ("true", "name = 'ann' AND flag", "kind > 'a'", "at = '2024-10-27 01:30+00'"):
            query = f"SELECT t::text FROM {{}} t WHERE {condition} ORDER BY name, kind"
            assert pg.rows(query.format("live.t")) == pg.rows(query.format(target))
        assert pg.value(f"SELECT count(*) FROM live.t JOIN {target} USING (name, kind)") == 3
