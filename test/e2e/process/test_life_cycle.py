"""Workers start, come back and reconnect by themselves, and lose or repeat nothing when they do."""

import psycopg
import pytest
from harness import Cdc, poll
from harness.background import Repeat
from harness.bank import Bank


def follow_log(cdc, url=None):
    """Maps a table with no key, in which a repeated change would show as a further row."""
    cdc.my.execute("CREATE TABLE log (line VARCHAR(40)); INSERT INTO log VALUES ('first')")
    cdc.add_source(url)
    return cdc.follow("log")


INTERRUPTIONS = {
    "restart": lambda cdc: cdc.pg.server.restart(),
    "crash": lambda cdc: cdc.pg.server.crash(),
    "worker_killed": lambda cdc: cdc.pg.server.kill_backend(cdc.status()["pid"]),
    "worker_terminated": lambda cdc: cdc.pg.execute("SELECT pg_terminate_backend(%s, 30000)", [cdc.status()["pid"]]),
}


@pytest.mark.parametrize("interruption", INTERRUPTIONS)
def test_the_worker_returns_by_itself(my, pg, cdc, interruption):
    bank = Bank(my, seed=2)
    bank.map(cdc)
    with Repeat(bank.transfer) as transfers:
        transfers.advance(50)
        worker = cdc.status()["pid"]
        INTERRUPTIONS[interruption](cdc)
        # Nothing calls the extension before the stream moves again.
        moved = my.value("SELECT SUM(amount) FROM journal")
        poll(lambda: bank.audit(pg) > moved)
    cdc.assert_equal()
    assert cdc.status()["pid"] not in (None, worker)


@pytest.mark.one_server
def test_a_paused_source_stays_paused_through_a_crash(my, pg, cdc):
    target = follow_log(cdc)
    cdc.pause()
    my.execute("INSERT INTO log VALUES ('second')")
    pg.server.crash()
    assert cdc.status()["state"] == "paused"
    assert pg.column(f"SELECT line FROM {target}") == ["first"]
    cdc.resume()
    cdc.assert_equal()


@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_the_worker_outlasts_a_mysql_restart(new_mysql, pg, impatient, ending):
    server = new_mysql()
    cdc = Cdc(server.create_database(), pg)
    follow_log(cdc)
    cdc.my.execute("INSERT INTO log VALUES ('before')")
    getattr(server, ending)()
    assert cdc.wait_for_state("retrying")["last_error"]

    server.start()
    cdc.my.execute("INSERT INTO log VALUES ('after')")
    cdc.assert_equal()
    assert cdc.status()["state"] == "streaming"
    assert cdc.events("resync") == []


def test_a_link_cut_in_mid_stream(my, cdc, proxy, impatient):
    bank = Bank(my, seed=3)
    cdc.add_source(proxy.url())
    bank.map(cdc)
    with Repeat(bank.transfer, pause=0) as transfers:
        for _ in range(3):
            transfers.advance(30)
            proxy.cut()
            cdc.wait()
    cdc.assert_equal()


def test_missing_heartbeats_reveal_a_dead_link(my, pg, cdc, proxy, impatient):
    target = follow_log(cdc, proxy.url())
    proxy.stall()
    my.execute("INSERT INTO log VALUES ('swallowed')")
    poll(lambda: pg.value(f"SELECT count(*) FROM {target}"), 2)
    cdc.assert_equal()


def test_heartbeats_keep_an_idle_link(my, cdc, proxy, impatient):
    follow_log(cdc, proxy.url())
    dumps = "SELECT id FROM information_schema.processlist WHERE command LIKE 'Binlog Dump%' ORDER BY id DESC LIMIT 1"
    dump = my.value(dumps)
    my.execute("DO SLEEP(2)")  # Ten heartbeats, and twice the silence that ends a link.
    assert my.value(dumps) == dump
    assert (cdc.status()["state"], cdc.status()["last_error"]) == ("streaming", None)


def test_a_corrupted_event_is_fetched_again(my, cdc, proxy, impatient):
    follow_log(cdc, proxy.url("ssl_mode=disabled"))
    proxy.corrupt(b"fragile")
    my.execute("INSERT INTO log VALUES (CONCAT('frag', 'ile'))")
    cdc.assert_equal()
    assert proxy.corruptions == 1
    assert any("checksum" in event["message"] for event in cdc.events())


def test_a_packet_that_never_ends_is_given_up(my, cdc, proxy, impatient):
    follow_log(cdc, proxy.url("ssl_mode=disabled"))
    proxy.corrupt_length()
    my.execute("INSERT INTO log VALUES ('behind it')")
    cdc.assert_equal()
    assert proxy.corruptions == 1
    assert any("no complete event" in event["message"] for event in cdc.events())


def test_the_position_moves_while_mapped_tables_are_idle(my, pg, cdc):
    follow_log(cdc)
    my.execute("CREATE TABLE unmapped (id INT PRIMARY KEY); FLUSH BINARY LOGS; INSERT INTO unmapped VALUES (1)")
    poll(lambda: cdc.status()["position"] == my.server.binlog_position())

    # It is stored, too: the old files can go.
    pg.server.restart()
    my.execute("PURGE BINARY LOGS TO %s", [my.server.binlog_position().partition(":")[0]])
    my.execute("INSERT INTO log VALUES ('second')")
    cdc.assert_equal()
    assert cdc.events("resync") == []


@pytest.mark.one_server
def test_several_sources_in_several_databases(my, pg):
    elsewhere = pg.server.create_database()
    sources = [
        Cdc(my, pg, "one"),
        Cdc(my.server.create_database(), pg, "two"),
        Cdc(my, elsewhere, "one"),
    ]
    for database in {source.my for source in sources}:
        database.execute("CREATE TABLE t (origin VARCHAR(20)); INSERT INTO t VALUES (DATABASE())")
    for source in sources:
        source.follow("t")
    assert len({source.status()["pid"] for source in sources}) == 3

    pg.server.crash()
    sources[0].pause()
    for source in sources[1:]:
        source.my.execute("INSERT INTO t VALUES ('later')")
        source.assert_equal()
    assert pg.value(f"SELECT count(*) FROM {my.name}.t") == 1
    sources[0].resume()
    sources[0].assert_equal()


def full_text(error):
    return " ".join(filter(None, (error.diag.message_primary, error.diag.message_detail, error.diag.message_hint)))


@pytest.mark.one_server
def test_without_preloading_the_error_names_the_setting(my, new_postgres):
    server = new_postgres({"shared_preload_libraries": ""})
    with pytest.raises(psycopg.Error) as caught:
        Cdc(my, server.create_database()).add_source()
    assert "shared_preload_libraries" in full_text(caught.value)


@pytest.mark.one_server
@pytest.mark.parametrize(("setting", "value"), [("max_worker_processes", 3), ("mysql_cdc.max_sources", 2)])
def test_without_a_free_worker_the_error_names_the_setting(my, new_postgres, setting, value):
    pg = new_postgres({setting: value, "max_logical_replication_workers": 0}).create_database()
    my.execute("CREATE TABLE t (id INT PRIMARY KEY)")
    sources = [Cdc(my, pg, f"s{number}") for number in range(3)]
    with pytest.raises(psycopg.Error) as caught:
        for source in sources:
            source.add_table("t", target=f"public.{source.source}")
            source.wait(timeout=10)
    assert setting in full_text(caught.value)

    my.execute("INSERT INTO t VALUES (1)")
    sources[0].assert_equal()
