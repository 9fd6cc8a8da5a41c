"""The proofs hold while rows change during the scans, and the identities while sessions insert at once."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness.cutover import assert_constraints_are_true, cut_over, plan, prepare

pytestmark = [pytest.mark.slow, pytest.mark.servers("mariadb")]

ROWS = 40_000  # more than the worker scans by itself
ORPHANS = "FROM child WHERE up NOT IN (SELECT id FROM parent)"


def test_the_plan_counts_the_orphans_that_mysql_has(my, pg, cdc):
    my.execute(f"""
        CREATE TABLE parent (id INT PRIMARY KEY, name VARCHAR(20) NOT NULL UNIQUE);
        CREATE TABLE child (id INT PRIMARY KEY, up INT NOT NULL, CONSTRAINT fk FOREIGN KEY (up) REFERENCES parent (id));
        INSERT INTO parent SELECT seq, concat('n', seq) FROM seq_1_to_{ROWS};
        INSERT INTO child SELECT seq, seq FROM seq_1_to_{ROWS}""")
    cdc.add_database(on_delete="soft")
    cdc.wait()
    chance, writer, done = random.Random(1), my.session(), threading.Event()
    writer.execute("SET foreign_key_checks = 0")

    def write():
        a, b = chance.randint(1, 300), chance.randint(1, 300)
        statements = [
            f"DELETE FROM parent WHERE id = {a}",
            f"REPLACE INTO parent VALUES ({a}, 'N{b}')",
            f"UPDATE IGNORE parent SET id = {a} WHERE id = {b}",
            f"REPLACE INTO child VALUES ({a}, {b})",
            f"DELETE FROM child WHERE id = {a}",
        ]
        writer.execute(chance.choice(statements))

    def keep_writing():
        while not done.is_set():
            write()

    with ThreadPoolExecutor() as pool:
        writes = pool.submit(keep_writing)
        try:
            prepare(cdc)
        finally:
            done.set()
        writes.result()
    for _ in range(4):
        cdc.wait()
        blocked = plan(cdc, "blocked")
        assert list(blocked) == ["fk"]
        assert blocked["fk"]["detail"].startswith(f"{my.value('SELECT count(*) ' + ORPHANS)} rows have")
        for _ in range(100):
            write()

    my.execute("DELETE " + ORPHANS)
    cdc.assert_equal()
    assert pg.value(f"SELECT count(*) - count(DISTINCT id) FROM {my.name}.parent") == 0
    assert plan(cdc)["fk"]["status"] == "done"
    cut_over(cdc)
    assert_constraints_are_true(pg, my.name)


def test_explicit_ids_never_move_the_sequence_back(my, pg, cdc):
    my.execute("CREATE TABLE t (id BIGINT AUTO_INCREMENT PRIMARY KEY, explicit INT)")
    target = cdc.follow("t")
    cut_over(cdc)

    def insert(session, step):
        for _ in range(300):
            session.execute(f"INSERT INTO {target} (explicit) VALUES (0)")
            session.execute(f"INSERT INTO {target} SELECT max(id) + {step}, 1 FROM {target} ON CONFLICT DO NOTHING")

    with ThreadPoolExecutor() as pool:
        for done in [pool.submit(insert, pg.session(), step) for step in (500, 5000, 50_000)]:
            done.result()
    assert pg.value("SELECT count(*) FROM t WHERE explicit = 0") == 900
