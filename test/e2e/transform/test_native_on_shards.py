"""Native types in a target whose rows are behind postgres_fdw."""

import psycopg
import pytest
from harness.shards import add_shard

pytestmark = pytest.mark.one_server


def test_values_arrive_and_a_later_enum_keeps_its_order(my, pg, cdc):
    my.execute("""
        CREATE TABLE t (id INT PRIMARY KEY, name VARCHAR(9), flag BOOL, tags SET('a', 'b'), at DATETIME, n BOOL);
        INSERT INTO t VALUES (1, 'Ann', 1, 'a,b', '2020-01-01', 1)""")
    columns = "(id int NOT NULL, name citext, flag boolean, tags text[], at timestamptz, n smallint)"
    shard = add_shard(pg, "t", columns, "CREATE EXTENSION citext")
    cdc.follow("t", target="public.t", types="native", time_zone="Asia/Kolkata")
    with pytest.raises(psycopg.errors.FeatureNotSupported, match="foreign table"):
        cdc.call("alter_table", "t", casts='{"t.n": "integer"}')

    shard.execute("ALTER TABLE t0 ADD size text")
    my.execute("""
        ALTER TABLE t ADD size ENUM('s', 'l') NOT NULL DEFAULT 'l';
        ALTER TABLE t MODIFY size ENUM('l', 'm', 's') NOT NULL;
        INSERT INTO t VALUES (2, 'Bob', 0, '', NULL, 0, 'm'); UPDATE t SET name = 'ANN' WHERE id = 1""")
    cdc.wait(10)
    assert cdc.select("verify", "t") == []
    assert shard.rows("SELECT name::text, flag, tags, size FROM t0 ORDER BY id") == [
        ("ANN", True, ["a", "b"], "l"),
        ("Bob", False, [], "m"),
    ]
    assert pg.value("SELECT enum_range(NULL::t_size_enum)::text") == "{s,l,m}"
