"""purge_history removes old records, and keeps what as_of needs from then on."""

import pytest
from harness.model import COLUMNS, Model
from harness.recovery import as_of, between_transactions, commit, undo_script
from harness.refusals import refused


@pytest.mark.one_server
def test_later_moments_stay_as_they_were(my, pg, cdc):
    my.execute(f"CREATE TABLE t ({COLUMNS}); CREATE TABLE bag (a INT); INSERT INTO bag VALUES (1), (1), (1), (2)")
    target, bag = cdc.follow("t", on_delete="soft", history=True), cdc.follow("bag", history=True)
    model = Model(my, seed=7, keys=10)
    model.transact(60)
    old = commit(my, "DELETE FROM bag WHERE a = 1 LIMIT 1; UPDATE bag SET a = 3 WHERE a = 2")
    before, live = between_transactions(my), my.value("SELECT count(*) FROM t")
    moments = [before, commit(my, "DELETE FROM bag")]
    for _ in range(5):
        model.transact(3)
        moments.append(my.server.binlog_position())
    cdc.wait()
    rows = [(as_of(pg, target, moment), as_of(pg, bag, moment)) for moment in moments]
    older = f"SELECT count(*) FROM {target}_history WHERE cause = 'copy' OR committed_at < %s"
    count = pg.value(older, [before])

    pg.execute(f"""CREATE ROLE clerk LOGIN; GRANT USAGE ON SCHEMA mysql_cdc, {my.name} TO clerk;
                   GRANT EXECUTE ON FUNCTION mysql_cdc.purge_history TO clerk;
                   GRANT SELECT ON {target}_history TO clerk""")
    purge = f"SELECT mysql_cdc.purge_history('{target}', %s)"
    with refused("42501", "permission denied", "GRANT DELETE"):
        pg.session("clerk").value(purge, [before])
    pg.execute(f"GRANT DELETE ON {target}_history TO clerk")
    assert pg.session("clerk").value(purge, [before]) == count - live
    assert pg.value(older, [before]) == live
    assert cdc.call("purge_history", bag, before) == 4
    assert cdc.call("purge_history", bag, before) == 0

    assert [(as_of(pg, target, moment), as_of(pg, bag, moment)) for moment in moments] == rows
    with refused("55000", "does not cover", ""):
        as_of(pg, bag, old)
    with refused("55000", "have been purged", ""):
        undo_script(cdc, old)
    assert undo_script(cdc, moments[1])

    cdc.call("purge_history", target, "infinity")
    assert pg.value(f"SELECT count(*) FROM {target}_history") == my.value("SELECT count(*) FROM t")
    model.transact(3)
    cdc.wait()
    assert as_of(pg, target, pg.value("SELECT now()"), "id, zone, note") == sorted(my.rows("SELECT * FROM t"), key=repr)
