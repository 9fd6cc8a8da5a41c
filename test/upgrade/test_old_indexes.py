"""Version 0.1.0 kept no record of the indexes that it made, and none of comments."""

from harness import Cdc


def test_old_mappings_keep_their_setting_and_their_indexes_follow(my, packages):
    server = packages.server
    my.execute("""
        CREATE TABLE t (id INT PRIMARY KEY, a INT COMMENT 'first', b INT, c INT, KEY a (a), KEY b (b));
        CREATE TABLE u LIKE t""")
    cdc = Cdc(my, server.create_database())
    cdc.add_database(include="t", copy_indexes=True)
    cdc.follow("u")
    cdc.pg.execute(f"CREATE INDEX ON {my.name}.t (c); CREATE INDEX mine ON {my.name}.t (a)")
    cdc.pg.execute(f"CREATE INDEX ON {my.name}.u (a)")
    server.stop()
    packages.install_present()
    my.execute("DROP INDEX a ON t; DROP INDEX a ON u; CREATE INDEX cb ON t (c, b); CREATE INDEX cb ON u (c, b)")
    server.start()
    cdc.pg.execute("ALTER EXTENSION mysql_cdc UPDATE")
    cdc.assert_equal()
    names = cdc.pg.column(f"SELECT indexname FROM pg_indexes WHERE schemaname = '{my.name}' ORDER BY 1")
    assert names == ["mine", "t_b_idx", "t_c_idx", "t_cb_idx", "t_pkey", "u_a_idx", "u_pkey"]
    assert cdc.pg.value(f"SELECT col_description('{my.name}.t'::regclass, 2)") == "first"
