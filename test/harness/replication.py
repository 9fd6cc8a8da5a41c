"""MySQL's own replication between two throwaway servers."""

from .mysql import PASSWORD
from .system import poll


def replica_options(flavour, server_id, gtids=True):
    """Options for a server that can be a primary or a replica, and keeps its id when it moves to another port."""
    options = [f"--server-id={server_id}", "--log-slave-updates"]
    if not flavour.startswith("mariadb"):
        # The default differs between versions.
        options += [f"--gtid-mode={'ON' if gtids else 'OFF'}", "--enforce-gtid-consistency"]
    return options


def _says_master(server):
    return server.flavour in ("mariadb", "mariadb118", "mysql57")


def start_replica(replica, primary):
    """Both must be new: the replica reads the primary's binlog from its start."""
    link = f"_HOST='127.0.0.1', _PORT={primary.port}, _USER='cdc', _PASSWORD='{PASSWORD}'"
    if _says_master(replica):
        by_gtid = ", MASTER_USE_GTID=slave_pos" if replica.is_mariadb else ""
        replica.admin.execute(f"CHANGE MASTER TO {link.replace('_', 'MASTER_')}{by_gtid}")
    else:
        replica.admin.execute(f"CHANGE REPLICATION SOURCE TO {link.replace('_', 'SOURCE_')}, GET_SOURCE_PUBLIC_KEY=1")
    resume_replica(replica)


def resume_replica(replica):
    replica.admin.execute("START SLAVE" if _says_master(replica) else "START REPLICA")


def stop_replica(replica):
    replica.admin.execute("STOP SLAVE" if _says_master(replica) else "STOP REPLICA")


def catch_up(replica, primary):
    function = "MASTER_POS_WAIT" if _says_master(replica) else "SOURCE_POS_WAIT"
    file, offset = primary.binlog_position().split(":")
    poll(lambda: replica.admin.value(f"SELECT {function}(%s, %s, 1) >= 0", [file, int(offset)]), 1)


def promote(replica):
    stop_replica(replica)
    replica.admin.execute("RESET SLAVE ALL" if _says_master(replica) else "RESET REPLICA ALL")


def move_to(server, port):
    """Restarts the server on the port of one that is gone."""
    server.stop()
    server.port = port
    server.start()
