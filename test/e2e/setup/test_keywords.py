"""Keywords are taken in any case, and with white space around them."""

import pytest
from harness import Cdc
from harness.refusals import refused

pytestmark = pytest.mark.one_server


def test_places_in_the_binlog(my, pg, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY)")
    before = my.server.binlog_position()
    my.execute("INSERT INTO t VALUES (1)")
    cdc.add_source(start_from=" LATEST\n")
    assert cdc.status()["position"] == my.server.binlog_position()
    assert len(cdc.select("peek", "src", cdc.source_table("t"), since=f" {before} ")) == 1
    with refused("22023", "in the future", "UTC"):
        cdc.select("peek", "src", since=" 2999-01-02t03:04:05 utc ")

    first = Cdc(my, pg, "first")
    first.add_source(start_from="Earliest")
    assert first.status()["position"] != cdc.status()["position"]


def test_policies_and_delete_modes(my, cdc):
    my.execute(
        "CREATE TABLE a (id INT PRIMARY KEY); CREATE TABLE b (id INT PRIMARY KEY); CREATE TABLE c (id INT PRIMARY KEY)"
    )
    cdc.add_source(on_error="ISOLATE", on_ddl=" Evolve\n")
    assert (cdc.status()["on_error"], cdc.status()["on_ddl"]) == ("isolate", "evolve")
    cdc.call("alter_source", "src", on_error="\tStop ", on_ddl="LENIENT")
    assert (cdc.status()["on_error"], cdc.status()["on_ddl"]) == ("stop", "lenient")

    target = cdc.add_table("a", on_delete="SOFT")
    cdc.call("add_route", "src", rf"{my.name}\.b", "public.merged", on_delete=" Ignore ")
    cdc.add_database(include="c", on_delete="Soft ")
    cdc.wait()
    assert [cdc.table_status(table)["on_delete"] for table in "abc"] == ["soft", "ignore", "soft"]
    cdc.call("set_delete_mode", target, "IGNORE")
    cdc.call("alter_database", "src", my.name, on_delete="HARD")
    assert [cdc.table_status(table)["on_delete"] for table in "ac"] == ["ignore", "hard"]

    for word in ("", "  ", "so ft", "softer"):
        with refused("22023", "invalid value for on_delete", "'hard', 'soft' or 'ignore'"):
            cdc.call("set_delete_mode", target, word)
