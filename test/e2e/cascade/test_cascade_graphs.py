"""Generated foreign-key graphs under random writes. Set MYSQL_CDC_SEEDS=from:to to try other seeds."""

import os

import pytest
from harness.background import Repeat
from harness.foreign_keys import Graph

SEEDS = range(*map(int, os.environ.get("MYSQL_CDC_SEEDS", "0:3").split(":")))


def map_some(cdc, graph):
    """Maps the tables in all the ways there are, in a random order. Returns those that must end equal."""
    compared = []
    for table in graph.random.sample(graph.tables, len(graph.tables)):
        way = graph.random.choice(["hard", "hard", "soft", "soft", "query", "ignore", "unmapped"])
        if way == "query":
            cdc.add_table(table.name, query=f"SELECT * FROM {table.name} WHERE note >= 0")
        elif way != "unmapped" or table is graph.tables[-2]:
            cdc.add_table(table.name, on_delete=way.replace("unmapped", "hard"))
        if way in ("hard", "soft", "query"):
            compared.append(table.name)
    return compared


def choose_image(my, graph):
    my.execute(f"SET SESSION binlog_row_image = {graph.random.choice(['FULL', 'FULL', 'MINIMAL'])}")


@pytest.mark.servers("mariadb", "mysql84", "mysql96")
@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.refetches
@pytest.mark.resyncs
def test_cascades_while_streaming_need_no_resync(my, cdc, seed):
    graph = Graph(seed)
    graph.create(my)
    compared = map_some(cdc, graph)
    cdc.wait()
    choose_image(my, graph)
    for _ in range(3):
        for _ in range(200):
            graph.write(my)
        for table in compared:
            cdc.assert_equal(table)
    # Only a table with no key cannot have a row read again.
    assert [event for event in cdc.events("resync") if graph.tables[-1].name not in (event["target"] or "")] == []


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.refetches
@pytest.mark.resyncs
def test_cascades_during_copies_and_resyncs(my, pg, cdc, seed):
    pg.server.set("mysql_cdc.chunk_rows", 4)
    graph = Graph(1000 + seed)
    graph.create(my)
    planner = Graph(1000 + seed)
    with my.session() as writer:
        choose_image(writer, graph)
        with Repeat(lambda: graph.write(writer)) as load:
            compared = map_some(cdc, planner)
            cdc.wait()
            for row in cdc.mappings():
                load.advance(10)
                cdc.call("resync", row["target"])
            cdc.wait()
    for table in compared:
        cdc.assert_equal(table)
