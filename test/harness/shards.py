"""A target whose rows are in another database, behind postgres_fdw."""


def add_shard(pg, name, columns, types=""):
    """Creates the partitioned table `name` with one foreign partition, and returns the database of that shard.

    `types` is SQL that both databases run first.
    """
    shard = pg.server.create_database(extension=False)
    shard.execute(f"{types}; CREATE TABLE {name}0 {columns}")
    pg.execute(f"""
        {types}; CREATE EXTENSION postgres_fdw;
        CREATE SERVER shard FOREIGN DATA WRAPPER postgres_fdw
          OPTIONS (host '{pg.server.socket_folder}', port '{pg.server.port}', dbname '{shard.name}');
        CREATE USER MAPPING FOR postgres SERVER shard OPTIONS (user 'postgres');
        CREATE TABLE {name} {columns} PARTITION BY HASH (id);
        CREATE FOREIGN TABLE {name}0 PARTITION OF {name} FOR VALUES WITH (MODULUS 1, REMAINDER 0) SERVER shard""")
    return shard
