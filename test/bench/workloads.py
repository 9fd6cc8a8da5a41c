"""What is written to the source."""

import itertools
import time

from harness.system import run

CHANGES_PER_OLTP_TRANSACTION = 4  # two updates, a delete and an insert
_MOST_NUMBERS = 50_000
_seeds = itertools.count(1)
SYSBENCH_COLUMNS = "id, k, c, pad"
# As long as sysbench's own values, and as hard to compress.
SYSBENCH_VALUES = "id, CRC32(id) % 1000000, LEFT(SHA2(id, 512), 119), LEFT(SHA2(id, 256), 59)"

WIDE_TABLE = """CREATE TABLE wide (
    id BIGINT UNSIGNED PRIMARY KEY, customer BIGINT UNSIGNED, status ENUM('new', 'paid', 'sent'), quantity SMALLINT,
    price DECIMAL(12, 2), tax DECIMAL(12, 4), weight DOUBLE, is_gift TINYINT(1), due DATE, created DATETIME(6),
    changed TIMESTAMP(3), code CHAR(32), name VARCHAR(80), address VARCHAR(200), remark TEXT, attributes JSON)"""
WIDE_VALUES = """id + 10000000000000000000, CRC32(id), 1 + id % 3, id % 100,
    id / 7, id / 13, id / 3e0, id % 2, '2024-01-01' + INTERVAL id % 999 DAY, '2024-01-01' + INTERVAL id / 7 SECOND,
    '2024-01-01' + INTERVAL id SECOND, MD5(id), CONCAT('Zoë Müller ', id), CONCAT('北京市朝阳区建国路', id, '号'),
    IF(id % 4, NULL, REPEAT('très fragile ', 10)),
    JSON_OBJECT('size', id % 50, 'colour', 'grün', 'tags', JSON_ARRAY('a', 'b', id), 'rate', id / 8e0)"""


def create_sysbench_table(my, rows=0, indexed=False, table="sbtest1"):
    """It has just its primary key, or also an index on each other column."""
    my.execute(f"""CREATE TABLE {table} (id INT PRIMARY KEY, k INT NOT NULL DEFAULT 0,
                                         c CHAR(120) NOT NULL DEFAULT '', pad CHAR(60) NOT NULL DEFAULT '')""")
    fill(my, table, SYSBENCH_VALUES, rows)
    if indexed:
        my.execute(f"ALTER TABLE {table} ADD INDEX (k), ADD INDEX (c), ADD INDEX (pad)")


def fill(my, table, values, rows):
    """`values` are expressions of `id`, which counts from 1."""
    insert_rows(my, 0, rows, _MOST_NUMBERS, table, values)


def insert_rows(my, after, count, per_transaction=1000, table="sbtest1", values=SYSBENCH_VALUES):
    """Inserts the ids that follow `after`."""
    step = min(per_transaction, _MOST_NUMBERS)
    for first in range(after, after + count, per_transaction):
        end = min(first + per_transaction, after + count)
        my.execute("BEGIN")
        for start in range(first, end, step):
            ids = f"SELECT n + {start} AS id FROM numbers.numbers WHERE n <= {min(step, end - start)}"
            my.execute(f"INSERT INTO {table} SELECT {values} FROM ({ids}) ids")
        my.execute("COMMIT")


def create_numbers(server):
    """The tables that insert_rows counts with, and that the replica's backlogs end in. They are not in the binlog."""
    server.admin.execute(f"""
        SET sql_log_bin = 0, cte_max_recursion_depth = {_MOST_NUMBERS};
        CREATE DATABASE numbers;
        CREATE TABLE numbers.numbers (n INT PRIMARY KEY)
          WITH RECURSIVE up (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM up WHERE n < {_MOST_NUMBERS}) SELECT n FROM up;
        CREATE TABLE numbers.marks (mark VARCHAR(40) PRIMARY KEY);
        SET sql_log_bin = 1""")


def by_thousands(my, statement, after, count):
    for first in range(after, after + count, 1000):
        my.execute(f"{statement} WHERE id > {first} AND id <= {first + 1000}")


def oltp_write_only(my, transactions, rows, tables=1):
    connection = [f"--mysql-socket={my.server.socket}", "--mysql-user=root", f"--mysql-db={my.name}"]
    size = [f"--tables={tables}", f"--table-size={rows}", f"--events={transactions}", "--time=0", "--threads=2"]
    random = ["--rand-type=uniform", f"--rand-seed={next(_seeds)}"]
    # It would prepare six statements for each table in each thread.
    prepared = f"--db-ps-mode={'auto' if tables == 1 else 'disable'}"
    run(["sysbench", "oltp_write_only", *connection, *size, *random, prepared, "run"])


def paced(my, statements, per_second):
    """Runs each statement at its time. Returns how many a second that came to."""
    start, count = time.perf_counter(), 0
    for count, statement in enumerate(statements, 1):
        time.sleep(max(0, start + count / per_second - time.perf_counter()))
        my.execute(statement)
    return count / (time.perf_counter() - start)


def delays(pg, target, where="true"):
    """For each row, the seconds from its column `written` to its commit in PostgreSQL. Both servers read one clock."""
    delay = "date_part('epoch', pg_xact_commit_timestamp(xmin) - written)"
    return pg.column(f"SELECT {delay} FROM {target} WHERE {where}")


def mysql_checksum(my, table, columns):
    row = f"CAST(CONV(LEFT(MD5(CONCAT_WS('#', {columns})), 8), 16, 10) AS UNSIGNED)"
    return my.rows(f"SELECT COUNT(*), SUM({row}) FROM {table}")


def postgres_checksum(pg, table, columns):
    row = f"('x' || left(md5(concat_ws('#', {columns})), 8))::bit(32)::bigint"
    return pg.rows(f"SELECT count(*), sum({row}) FROM {table}")
