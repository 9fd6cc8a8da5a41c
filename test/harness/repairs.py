"""What the workers have mended by themselves.

A resync or a refetch makes a target right whatever went wrong before it, so a test that only compares rows would pass
with a wrongly parsed ALTER. conftest.py therefore fails a test that has caused one without saying so.
"""

import psycopg

# A test that makes these calls has asked for the resync.
ASKED_FOR = ["resync was called", "the query changed", "the rows that ignore kept are to be marked"]


def repairs(database):
    """The reasons of the resyncs and the number of refetches, by the name of the marker that allows each."""
    try:
        with database.server.connect(database.name) as connection:
            connection.execute("SET ROLE NONE; SET search_path = pg_catalog; SET lock_timeout = '5s'")
            resyncs = connection.execute(
                """SELECT target || ': ' || message FROM mysql_cdc.event_log
                   WHERE kind = 'resync' AND message <> ALL (%s)""",
                [ASKED_FOR],
            ).fetchall()
            (refetches,) = connection.execute(
                "SELECT pg_sequence_last_value('mysql_cdc.sync_pending_id_seq')"
            ).fetchone()
    except (psycopg.OperationalError, psycopg.errors.UndefinedTable, psycopg.errors.InvalidSchemaName):
        # The test has stopped the server, or dropped the database or the extension.
        return {}
    found = {"resyncs": [reason for (reason,) in resyncs], "refetches": refetches}
    return {marker: what for marker, what in found.items() if what}
