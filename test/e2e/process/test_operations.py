"""What an operator does around running sources: dumps, clones, standbys, upgrades and monitoring."""

import json
import os
import re
import shutil
import subprocess
from datetime import timedelta

import pytest
from harness import REPOSITORY, Cdc, poll
from harness.background import Repeat
from harness.postgres import pg_config, program
from harness.system import TOOLS, give_away, run, unprivileged
from psycopg import errors

pytestmark = pytest.mark.one_server


def fill(my, table, rows):
    my.execute(f"INSERT INTO {table} VALUES " + ",".join(f"({number}, 0)" for number in range(rows)))


def dump(pg, file):
    run([program("pg_dump"), "--format=custom", "--file", file, pg.dsn])
    return file


def restore(server, file, *options):
    restored = server.create_database(extension=False)
    run([program("pg_restore"), "--exit-on-error", *options, "--dbname", restored.dsn, file])
    return restored


def promtool(*arguments, text=None):
    found = shutil.which("promtool") or shutil.which("promtool", path=TOOLS / "promtool/bin")
    if not found:
        pytest.skip("promtool is not installed")
    done = subprocess.run([found, *arguments], input=text, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.refetches
def test_a_restored_source_is_paused_and_goes_on_exactly(my, pg, cdc, tmp_path):
    my.execute("""
        CREATE TABLE parent (code VARCHAR(9) PRIMARY KEY);
        CREATE TABLE child (id INT PRIMARY KEY, code VARCHAR(9),
                            FOREIGN KEY (code) REFERENCES parent (code) ON DELETE CASCADE);
        CREATE TABLE keyless (v INT);
        INSERT INTO parent VALUES ('a'), ('b');
        INSERT INTO child VALUES (1, 'a'), (2, 'b')""")
    pg.execute("CREATE ROLE writer")
    cdc.add_source(writer="writer")
    cdc.add_database(on_delete="soft", history=True)
    cdc.wait()
    writer = my.session()
    with Repeat(lambda: writer.execute("INSERT INTO keyless VALUES (1)")) as load:
        load.advance(20)
        file = dump(pg, tmp_path / "dump")
        load.advance(20)
    pg.close()
    pg.server.admin.execute(f"DROP DATABASE {pg.name}")
    my.execute("DELETE FROM parent WHERE code = 'a'; CREATE TABLE later (id INT PRIMARY KEY)")

    restored = Cdc(my, restore(pg.server, file, "--jobs=2"))
    pg.server.restart()
    assert (restored.status()["state"], restored.status()["pid"]) == ("paused", None)
    restored.resume()
    restored.assert_equal()
    assert len(restored.mappings()) == 4
    assert restored.pg.value(f"SELECT count(*) FROM {my.name}.keyless_history") == load.count
    assert restored.pg.column(f"SELECT id FROM {my.name}.child WHERE is_deleted") == [1]
    assert restored.events("resync") == []


def test_a_dump_in_the_middle_of_a_copy(my, pg, cdc, new_postgres, tmp_path):
    pg.server.set("mysql_cdc.chunk_rows", 50)
    pg.server.set("mysql_cdc.copy_rows_per_second", 200)
    my.execute("CREATE TABLE t (id INT PRIMARY KEY, v INT)")
    fill(my, "t", 5000)
    target = cdc.add_table("t", history=True)
    poll(lambda: cdc.table_status("t")["rows_copied"] > 0)
    file = dump(pg, tmp_path / "dump")
    cdc.pause()

    restored = Cdc(my, restore(new_postgres(), file))
    assert restored.table_status("t")["state"] == "copying"
    my.execute("UPDATE t SET v = 1 WHERE id = 0; DELETE FROM t WHERE id = 1")
    restored.resume()
    restored.assert_equal("t")
    assert restored.pg.value(f"SELECT count(*) FROM {target}_history WHERE cause = 'copy'") == 5000


def test_pg_upgrade_carries_a_source(my, new_postgres, shared_folder):
    my.execute("CREATE TABLE t (v INT); INSERT INTO t VALUES (1)")
    old, new = new_postgres(), new_postgres()
    cdc = Cdc(my, old.create_database())
    cdc.follow("t")
    old.stop()
    new.stop()
    my.execute("INSERT INTO t VALUES (2)")

    # These programs start the server that lies beside them, which is the one that finds this build.
    programs = new.installed("bindir")
    for name in ("pg_upgrade", "pg_ctl", "pg_controldata", "pg_resetwal", "pg_dump", "pg_dumpall", "pg_restore"):
        shutil.copy(program(name), programs)
    for name in ("initdb", "psql", "vacuumdb"):
        (programs / name).symlink_to(program(name))
    # The harness copies one cluster for all servers, and this one needs an identity of its own.
    settings = (new.data / "postgresql.conf").read_text()
    shutil.rmtree(new.data)
    new.data.mkdir(mode=0o700)
    give_away(new.data)
    give_away(shared_folder)
    initdb = [program("initdb"), "-D", new.data, "-U", "postgres", "-E", "UTF8", "--locale=C.UTF-8", "--no-sync"]
    run([*initdb, "--auth-local=trust", "--auth-host=scram-sha-256"], cwd="/", **unprivileged())
    (new.data / "postgresql.conf").write_text(settings)

    command = [programs / "pg_upgrade", "-b", programs, "-B", programs, "-d", old.data, "-D", new.data, "--no-sync"]
    command += ["-p", old.port, "-P", new.port, "-U", "postgres", "--socketdir", new.socket_folder]
    libraries = {"LD_LIBRARY_PATH": pg_config("libdir")}
    run(command, cwd=shared_folder, env=os.environ | libraries, **unprivileged())

    new.start()
    upgraded = Cdc(my, new.database(cdc.pg.name))
    assert upgraded.status()["state"] == "paused"
    assert upgraded.pg.column(f"SELECT v FROM {my.name}.t") == [1]
    upgraded.resume()
    upgraded.assert_equal("t")


def test_a_clone_is_paused_and_the_original_goes_on(my, pg, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY)")
    cdc.follow("t")
    pg.close()
    clone = Cdc(my, pg.server.create_database(extension=False, options=f"TEMPLATE {pg.name}"))
    my.execute("INSERT INTO t VALUES (1)")
    cdc.assert_equal("t")
    assert clone.status()["state"] == "paused"

    clone.resume()
    assert clone.status()["server_id"] != cdc.status()["server_id"]
    my.execute("INSERT INTO t VALUES (2)")
    clone.assert_equal("t")
    cdc.assert_equal("t")


def test_a_database_can_be_renamed(my, pg, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY)")
    cdc.follow("t")
    pg.close()
    pg.server.admin.execute(f"ALTER DATABASE {pg.name} RENAME TO renamed")
    my.execute("INSERT INTO t VALUES (1)")
    Cdc(my, pg.server.database("renamed")).assert_equal("t")


def test_a_standby_has_no_worker_until_it_is_promoted(my, new_postgres):
    my.execute("CREATE TABLE t (v INT)")
    primary = new_postgres()
    cdc = Cdc(my, primary.create_database())
    cdc.follow("t")
    standby = new_postgres(standby_of=primary)
    there = Cdc(my, standby.database(cdc.pg.name))
    my.execute("INSERT INTO t VALUES (1)")
    there.assert_equal("t")
    assert standby.admin.column("SELECT pid FROM pg_stat_activity WHERE backend_type LIKE 'mysql_cdc%%'") == []

    primary.kill()
    my.execute("INSERT INTO t VALUES (2)")
    assert standby.admin.value("SELECT pg_promote()")
    there.assert_equal("t")


def test_commits_wait_for_a_synchronous_standby(my, new_postgres):
    my.execute("CREATE TABLE t (v INT)")
    primary = new_postgres()
    cdc = Cdc(my, primary.create_database())
    target = cdc.follow("t")
    standby = new_postgres(standby_of=primary)
    primary.set("synchronous_standby_names", "*")
    poll(lambda: primary.admin.column("SELECT sync_state FROM pg_stat_replication"), ["sync"])
    my.execute("INSERT INTO t VALUES (1)")
    cdc.assert_equal("t")

    standby.stop()
    my.execute("INSERT INTO t VALUES (2)")
    waits = "SELECT wait_event FROM pg_stat_activity WHERE backend_type = 'mysql_cdc worker'"
    poll(lambda: primary.admin.column(waits), ["SyncRep"])
    assert cdc.pg.column(f"SELECT v FROM {target}") == [1]

    # The wait holds up no shutdown, and the commit that it ends is not applied twice.
    primary.restart()
    standby.start()
    my.execute("INSERT INTO t VALUES (3)")
    Cdc(my, standby.database(cdc.pg.name)).assert_equal("t")


def test_the_settings_of_a_database_do_not_reach_the_worker(my, pg, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)")
    pg.execute("CREATE ROLE nobody_much")
    for setting in ("role = nobody_much", "default_transaction_read_only = on", "datestyle = German"):
        pg.execute(f"ALTER DATABASE {pg.name} SET {setting}")
    target = cdc.follow("t")
    assert pg.column(f"SELECT id FROM {target}") == [1]


def test_an_unknown_version_is_refused_until_the_update(my, pg, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY)")
    cdc.follow("t")
    version = pg.value("SELECT extversion FROM pg_extension WHERE extname = 'mysql_cdc'")
    script = pg.server.installed("sharedir") / f"extension/mysql_cdc--0.0.1--{version}.sql"
    script.write_text("ALTER TABLE source_progress ADD added integer; ALTER TABLE source_progress DROP added;")
    script.chmod(0o644)
    pg.execute("UPDATE pg_extension SET extversion = '0.0.1' WHERE extname = 'mysql_cdc'")
    with pytest.raises(errors.ObjectNotInPrerequisiteState, match="ALTER EXTENSION mysql_cdc UPDATE"):
        cdc.wait()
    pg.execute("CREATE TABLE unrelated (); DROP TABLE unrelated")

    pg.execute("ALTER EXTENSION mysql_cdc UPDATE")
    script.unlink()
    my.execute("INSERT INTO t VALUES (1)")
    cdc.assert_equal("t")


def test_a_source_beyond_max_sources_has_failed_until_there_is_room(my, new_postgres):
    server = new_postgres()
    pg = server.create_database()
    first, second = Cdc(my, pg, "first"), Cdc(my, pg, "second")
    first.add_source()
    second.add_source()
    server.set("mysql_cdc.max_sources", 1)
    server.restart()
    assert "mysql_cdc.max_sources" in second.wait_for_state("failed")["last_error"]
    first.call("remove_source", "first")
    second.resume()
    second.wait()


def test_lag_when_idle_behind_paused_and_disconnected(my, pg, cdc, proxy, impatient):
    def lags():
        poll(lambda: cdc.status()["lag"] > timedelta(seconds=1))
        # It counts from when the trouble began, and not from the last write.
        assert cdc.status()["lag"] <= pg.value("SELECT clock_timestamp()") - began + timedelta(seconds=2)

    def catches_up():
        cdc.wait()
        poll(lambda: (cdc.status()["lag"], cdc.status()["lag_bytes"]), (timedelta(0), 0))
        return pg.value("SELECT clock_timestamp()")

    my.execute("CREATE TABLE t (id INT PRIMARY KEY)")
    cdc.add_source(proxy.url())
    target = cdc.follow("t")

    began = catches_up()
    blocker = pg.session()
    with blocker.connection.transaction():
        blocker.execute(f"LOCK {target}")
        my.execute("INSERT INTO t VALUES (1)")
        lags()
        poll(lambda: cdc.status()["lag_bytes"])

    began = catches_up()
    cdc.pause()
    my.execute("INSERT INTO t VALUES (2)")
    lags()
    cdc.resume()

    began = catches_up()
    proxy.stall(new_links_too=True)
    lags()
    proxy.heal()
    proxy.cut()
    catches_up()


def test_metrics_pass_promtool(my, pg):
    my.execute('CREATE TABLE `odd "name" \\` (id INT PRIMARY KEY); CREATE TABLE t (id INT PRIMARY KEY)')
    cdc = Cdc(my, pg, 'a "source"\n')
    empty = cdc.call("metrics")
    cdc.add_database()
    cdc.wait()
    my.execute("INSERT INTO t VALUES (1), (2); DELETE FROM t WHERE id = 1")
    cdc.wait()
    source = r'source="a \"source\"\n"'
    poll(lambda: f"mysql_cdc_lag_seconds{{{source}}} 0\n" in cdc.call("metrics"))
    text = cdc.call("metrics")
    table = f'{source},source_table="{my.name}.t",target="{my.name}.t"'
    assert f'mysql_cdc_source_state{{{source},state="streaming"}} 1\n' in text
    assert f'mysql_cdc_table_changes_total{{{table},op="insert"}} 2\n' in text
    assert f'mysql_cdc_table_changes_total{{{table},op="delete"}} 1\n' in text
    promtool("check", "metrics", text=empty)
    promtool("check", "metrics", text=text)


def test_the_example_alerts_pass_promtool(pg, tmp_path):
    (rules,) = re.findall(r"```yaml\n(groups:.*?)```", (REPOSITORY / "docs/operations.md").read_text(), re.DOTALL)
    for name in set(re.findall(r"mysql_cdc_\w+", rules)):
        assert f"# TYPE {name} " in pg.value("SELECT mysql_cdc.metrics()")
    (tmp_path / "rules.yml").write_text(rules)
    promtool("check", "rules", tmp_path / "rules.yml")


def test_only_a_failed_table_alerts(my, pg, cdc, tmp_path):
    my.execute("CREATE TABLE gone (id INT PRIMARY KEY); CREATE TABLE broken (id INT PRIMARY KEY)")
    cdc.add_source(on_error="isolate")
    cdc.add_database()
    cdc.wait()
    pg.execute(f"ALTER TABLE {my.name}.broken ADD CHECK (id < 0)")
    my.execute("DROP TABLE gone; INSERT INTO broken VALUES (1)")
    poll(lambda: {row["state"] for row in cdc.mappings()}, {"dropped", "failed"})

    (rules,) = re.findall(r"```yaml\n(groups:.*?)```", (REPOSITORY / "docs/operations.md").read_text(), re.DOTALL)
    (tmp_path / "rules.yml").write_text(rules)
    samples = [
        line.rpartition(" ") for line in cdc.call("metrics").splitlines() if "_table_" in line and line[0] != "#"
    ]
    name = f"{my.name}.broken"
    table = f'source="src",source_table="{name}",state="failed",target="{name}"'
    alert = f'ALERTS{{alertname="CdcTableFailed",alertstate="firing",{table}}}'
    check = {"expr": 'ALERTS{source_table!=""}', "eval_time": "10m", "exp_samples": [{"labels": alert, "value": 1}]}
    series = [{"series": labels, "values": f"{value}+0x20"} for labels, _, value in samples]
    test = {"interval": "1m", "input_series": series, "promql_expr_test": [check]}
    (tmp_path / "test.yml").write_text(json.dumps({"rule_files": ["rules.yml"], "tests": [test]}))
    promtool("test", "rules", tmp_path / "test.yml")


def test_the_manual_has_every_setting_and_function(pg):
    operations = (REPOSITORY / "docs/operations.md").read_text()
    for name in pg.column("SELECT name FROM pg_settings WHERE name ^@ 'mysql_cdc.'"):
        assert f"`{name}`" in operations
    reference = (REPOSITORY / "docs/sql-reference.md").read_text()
    internal = [
        "as_of_support",
        "follow_drops",
        "guard_table",
        "handle_foreign_tables",
        "log_change",
        "note_write",
        "source_status",
        "validate_options",
    ]
    reference = reference.replace("…", re.search("where … is (.*)", reference)[1])
    reference = re.sub(r"NULL::[\w.]+", "target", reference)  # as_of takes its target as a typed NULL
    functions = """
        SELECT proname, jsonb_agg(coalesce(proargnames, '{}')) FROM pg_proc
        WHERE pronamespace = 'mysql_cdc'::regnamespace AND proname <> ALL (%s) GROUP BY 1"""
    for name, overloads in pg.rows(functions, [internal]):
        signatures = re.findall(rf"^{name}\(.*(?:\n +\w+ =>.*)*", reference, re.MULTILINE)
        documented = [re.findall(r"(?<!')(?<!=> )\b[a-z_]+(?=[,)]| =>)", signature) for signature in signatures]
        assert sorted(documented) == sorted(overloads), name


def test_the_worker_reports_statistics_for_autovacuum(my, pg, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY, v INT)")
    target = cdc.follow("t")
    fill(my, "t", 10)
    poll(lambda: pg.value("SELECT n_tup_ins FROM pg_stat_user_tables WHERE relid = %s::regclass", [target]), 10)
    assert pg.value("SELECT query FROM pg_stat_activity WHERE pid = %s", [cdc.status()["pid"]])
