"""The guide "Rotate the password" runs as written under load, loses nothing, and leaves no password behind."""

import itertools

import pytest
from harness import Cdc
from harness.background import Repeat
from harness.guides import blocks, run_block
from harness.refusals import refused

PASSWORDS = ["n3w@secret", "n3w%40secret", "an0ther", "th1rd@one", "wr0ng"]


@pytest.mark.usefixtures("impatient")
def test_the_guide(new_mysql, pg):
    server = new_mysql()
    my = server.create_database("shop")
    my.execute("CREATE TABLE t (id INT PRIMARY KEY)")
    cdc = Cdc(my, pg, "shop")
    cdc.add_database(history=True)
    cdc.wait()
    *steps, (_, keep_out_of_log) = blocks("docs/rotate-the-password.md")
    pg.execute("SET log_statement = 'all'")
    with pg.session() as other, refused("28000", "(?i)denied", ""):
        Cdc(my, other, "shop").call("alter_source", "shop", url=server.url(password="wr0ng"))
    pg.execute(keep_out_of_log)

    ids = itertools.count()
    session = my.session()
    with Repeat(lambda: session.execute(f"INSERT INTO t VALUES ({next(ids)})")) as load:
        for number, (language, text) in enumerate(steps):
            run_block(server.admin if language == "mysql" else pg, text.replace(":3306", f":{server.port}"))
            if number == 0:  # the worst case: the worker has to reconnect with the old password
                pg.value("SELECT pg_terminate_backend(%s)", [cdc.status()["pid"]])
                cdc.wait_for_state("retrying")
            load.advance(5)
    cdc.assert_equal("t")
    assert pg.value("SELECT count(*) FROM shop.t_history WHERE cause = 'change'") == next(ids)

    shown = pg.server.log() + str([cdc.events(), cdc.status(), cdc.select("diagnose", "shop")])
    assert [password for password in PASSWORDS if password in shown] == []
