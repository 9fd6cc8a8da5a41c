"""A promoted replica continues a source with no loss, repeat or resync; one that cannot leaves the targets alone."""

import pytest
from harness import Cdc, replication
from harness.mysql import MySQLDatabase

MYSQL = ("mysql57", "mysql80", "mysql84", "mysql96")


class Pair:
    """A primary and its replica. The table has no key, so that a repeated insert would show."""

    def __init__(self, new_mysql, flavour, pg, gtids=True):
        self.primary = new_mysql(*replication.replica_options(flavour, 1, gtids))
        self.replica = new_mysql(*replication.replica_options(flavour, 2, gtids))
        replication.start_replica(self.replica, self.primary)
        self.old = self.primary.create_database()
        self.new = MySQLDatabase(self.replica, self.old.name)
        self.old.execute("CREATE TABLE t (n INT); INSERT INTO t VALUES (1)")
        self.cdc = Cdc(self.old, pg)
        self.target = self.cdc.follow("t")
        self.old.execute("INSERT INTO t VALUES (2)")
        self.cdc.wait()
        replication.catch_up(self.replica, self.primary)

    def point_at_replica(self):
        self.cdc.my = self.new
        self.cdc.call("alter_source", "src", url=self.replica.url())

    def numbers(self):
        return self.cdc.pg.column(f"SELECT n FROM {self.target} ORDER BY n")

    def assert_continued(self, numbers):
        self.cdc.wait()
        assert self.numbers() == numbers
        assert self.cdc.events("resync") == []
        assert any("has taken over" in event["message"] for event in self.cdc.events("binlog"))


def test_through_alter_source_and_back(new_mysql, flavour, pg):
    pair = Pair(new_mysql, flavour, pg)
    pair.cdc.pause()
    pair.old.execute("INSERT INTO t VALUES (3); ALTER TABLE t ADD c INT; INSERT INTO t VALUES (4, 4)")
    replication.catch_up(pair.replica, pair.primary)
    replication.promote(pair.replica)
    pair.new.execute("FLUSH BINARY LOGS; INSERT INTO t VALUES (5, 5); DELETE FROM t WHERE n = 1")
    pair.point_at_replica()
    pair.cdc.resume()
    pair.assert_continued([2, 3, 4, 5])

    pair.new.execute("CREATE TABLE later (id INT PRIMARY KEY); INSERT INTO later VALUES (1)")
    pair.cdc.follow("later")
    pair.new.execute("INSERT INTO later VALUES (2)")
    pair.cdc.assert_equal()

    # The old primary never got the new one's writes.
    pair.cdc.call("alter_source", "src", url=pair.primary.url())
    assert "another server" in pair.cdc.wait_for_state("failed")["last_error"]
    assert pair.numbers() == [2, 3, 4, 5]


def test_at_the_same_address(new_mysql, flavour, pg):
    pair = Pair(new_mysql, flavour, pg)
    # Its positions are now far ahead of the replica's, so none that is stored may be compared with those.
    pair.old.execute("FLUSH BINARY LOGS; " * 5 + "CREATE TABLE late (id INT PRIMARY KEY)")
    pair.cdc.follow("late")
    replication.catch_up(pair.replica, pair.primary)
    pair.primary.kill()
    replication.promote(pair.replica)
    pair.new.execute("INSERT INTO t VALUES (3); INSERT INTO late VALUES (1)")
    replication.move_to(pair.replica, pair.primary.port)
    pair.new.execute("INSERT INTO t VALUES (4); INSERT INTO late VALUES (2)")
    pair.cdc.my = pair.new
    pair.assert_continued([1, 2, 3, 4])
    pair.cdc.assert_equal("late")


def test_a_lagging_replica_is_refused_until_it_has_caught_up(new_mysql, flavour, pg):
    pair = Pair(new_mysql, flavour, pg)
    replication.stop_replica(pair.replica)
    pair.old.execute("INSERT INTO t VALUES (3)")
    pair.cdc.wait()
    pair.point_at_replica()
    assert "lacks transaction" in pair.cdc.wait_for_state("failed")["last_error"]
    assert pair.numbers() == [1, 2, 3]

    pair.old.execute("INSERT INTO t VALUES (4)")
    replication.resume_replica(pair.replica)
    replication.catch_up(pair.replica, pair.primary)
    pair.cdc.resume()
    pair.assert_continued([1, 2, 3, 4])


@pytest.mark.resyncs
def test_a_replica_that_lost_a_transaction_and_wrote_its_own(new_mysql, flavour, pg):
    pair = Pair(new_mysql, flavour, pg)
    replication.promote(pair.replica)
    pair.old.execute("INSERT INTO t VALUES (3)")
    pair.cdc.wait()
    # On MariaDB these take the lost transaction's number.
    pair.new.execute("INSERT INTO t VALUES (30); INSERT INTO t VALUES (40)")
    pair.point_at_replica()
    pair.cdc.wait_for_state("failed")
    assert pair.numbers() == [1, 2, 3]

    pair.cdc.resume(new_server=True)
    pair.cdc.wait()
    assert pair.numbers() == [1, 2, 30, 40]


@pytest.mark.servers(*MYSQL)
@pytest.mark.slow
def test_transactions_in_another_order(new_mysql, flavour, pg):
    pair = Pair(new_mysql, flavour, pg)
    pair.new.execute("INSERT INTO t VALUES (30)")
    pair.old.execute("INSERT INTO t VALUES (3)")
    pair.cdc.wait()
    replication.catch_up(pair.replica, pair.primary)
    replication.promote(pair.replica)
    pair.point_at_replica()
    pair.assert_continued([1, 2, 3, 30])


@pytest.mark.servers(*MYSQL)
@pytest.mark.resyncs
def test_without_gtids(new_mysql, flavour, pg):
    pair = Pair(new_mysql, flavour, pg, gtids=False)
    replication.promote(pair.replica)
    pair.new.execute("DELETE FROM t WHERE n = 1")
    pair.point_at_replica()
    assert "no GTIDs" in pair.cdc.wait_for_state("failed")["last_error"]
    assert pair.numbers() == [1, 2]

    pair.cdc.resume(new_server=True)
    pair.new.execute("INSERT INTO t VALUES (3)")
    pair.cdc.wait()
    assert pair.numbers() == [2, 3]


@pytest.mark.one_server
def test_a_promoted_postgresql_standby_carries_on(my, new_postgres):
    primary = new_postgres()
    cdc = Cdc(my, primary.create_database())
    my.execute("CREATE TABLE t (n INT); INSERT INTO t VALUES (1)")
    target = cdc.follow("t")
    standby = new_postgres(standby_of=primary)
    copy = standby.database(cdc.pg.name)
    my.execute("INSERT INTO t VALUES (2)")
    cdc.poll(lambda: copy.column(f"SELECT n FROM {target} ORDER BY n"), [1, 2])
    assert copy.value("SELECT count(pid) FROM mysql_cdc.sources") == 0

    my.execute("INSERT INTO t VALUES (3)")
    primary.kill()
    my.execute("INSERT INTO t VALUES (4)")
    assert copy.value("SELECT pg_promote()")
    promoted = Cdc(my, copy)
    promoted.assert_equal("t")
    assert promoted.events("resync") == []
