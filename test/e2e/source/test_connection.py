"""Logging in ends when it is told to, and a session does not depend on the server's defaults."""

import socket

import psycopg
import pytest
from harness import Cdc


@pytest.fixture
def silent_url():
    """Of a port that takes connections and never answers."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield f"mysql://cdc:secret@127.0.0.1:{listener.getsockname()[1]}"


def test_a_login_that_hangs(pg, silent_url):
    add = "SELECT mysql_cdc.add_source('src', %s)"
    with pytest.raises(psycopg.Error, match="could not connect"):
        pg.execute(add, [f"{silent_url}?connect_timeout=1"])

    # The backend then exits while the login that it left behind still waits.
    with pg.session() as session:
        pid = session.value("SELECT pg_backend_pid()")
        session.execute("SET statement_timeout = '200ms'")
        with pytest.raises(psycopg.errors.QueryCanceled):
            session.execute(add, [f"{silent_url}?connect_timeout=3600"])
    Cdc.poll(lambda: pg.value("SELECT count(*) FROM pg_stat_activity WHERE pid = %s", [pid]), 0)


def test_unusual_server_defaults(new_mysql, pg):
    my = new_mysql().create_database()
    my.execute("""
        CREATE TABLE `t"é` (k CHAR(5) PRIMARY KEY, at TIMESTAMP NULL, s VARCHAR(5)) CHARSET latin1;
        INSERT INTO `t"é` VALUES ('a', FROM_UNIXTIME(86400), 'é'), ('b', NULL, ''), ('c', NULL, NULL);
        SET GLOBAL sql_mode = 'ANSI,PAD_CHAR_TO_FULL_LENGTH,NO_BACKSLASH_ESCAPES', GLOBAL sql_select_limit = 1,
            GLOBAL time_zone = '-08:00', GLOBAL autocommit = 0, GLOBAL sql_quote_show_create = 0,
            GLOBAL max_join_size = 1, GLOBAL init_connect = 'SET NAMES gbk'""")
    cdc = Cdc(my, pg)
    target = cdc.follow('t"é')
    my.execute("""INSERT INTO `t"é` VALUES ('d', FROM_UNIXTIME(86400), 'é')""")
    cdc.wait()
    assert pg.rows(f"SELECT k, extract(epoch FROM at), s FROM {target} ORDER BY k") == [
        ("a", 86400, "é"),
        ("b", None, ""),
        ("c", None, None),
        ("d", 86400, "é"),
    ]


@pytest.mark.one_server
def test_a_password_with_reserved_characters(new_mysql, pg):
    my = new_mysql().create_database()
    my.execute("ALTER USER cdc@'%' IDENTIFIED BY 'p@ss/w?rd#+ 100%'")
    cdc = Cdc(my, pg)
    with pytest.raises(psycopg.Error, match="invalid MySQL URL") as error:
        cdc.add_source(my.server.url(password="p@ss/w?rd#+ 100%"))
    assert "w?rd" not in str(error.value)
    cdc.add_source(my.server.url(password="p%40ss%2Fw%3Frd%23+%20100%25"))
    cdc.wait_for_state("streaming")
