"""Roles that are not superusers, whose rights code runs with, and where the password goes. See docs/security.md."""

import re

import pytest
from harness import REPOSITORY, Cdc, poll
from harness.mysql import PASSWORD, USER, quote
from harness.postgres import program
from harness.system import run
from psycopg import errors

pytestmark = pytest.mark.one_server


def documented_grants(role):
    blocks = re.findall(r"```sql\n(.*?)```", (REPOSITORY / "docs/security.md").read_text(), re.DOTALL)
    return next(block for block in blocks if f"TO {role};" in block)


@pytest.fixture
def user(my, pg):
    """user(name) is a source of that name, in the session of a new role that has just the documented grants."""

    def create(name):
        pg.execute(f"CREATE ROLE {name} LOGIN")
        pg.execute(documented_grants("alice").replace("alice", name).replace("DATABASE app", f"DATABASE {pg.name}"))
        return Cdc(my, pg.session(name), name)

    my.execute("CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 1)")
    return create


def last_error(cdc, text):
    poll(lambda: text in (cdc.status()["last_error"] or ""))


def test_the_documented_grants_suffice(my, user):
    alice = user("alice")
    target = alice.follow("t", history=True)
    alice.call("set_delete_mode", target, "soft")
    my.execute("INSERT INTO t VALUES (2, 2); DELETE FROM t WHERE id = 1; ALTER TABLE t ADD w INT")
    alice.assert_equal("t")
    assert alice.pg.value("SELECT relowner::regrole::text FROM pg_class WHERE oid = %s::regclass", [target]) == "alice"
    assert alice.select("verify", target) == []
    assert alice.select("peek", "alice")
    assert alice.select("diagnose", "alice")
    assert "alice" in alice.call("metrics")
    alice.call("alter_source", "alice", my.server.url())
    alice.call("remove_source", "alice")


def test_a_role_sees_and_manages_only_its_own_sources(my, pg, user):
    alice, bob = user("alice"), user("bob")
    target = alice.follow("t", on_delete="soft")
    alice.call("resync", target)
    pg.execute(f"GRANT USAGE ON SCHEMA {my.name} TO bob")
    for view in ("sources", "tables", "events"):
        assert alice.pg.rows(f"TABLE mysql_cdc.{view}")
        assert bob.pg.rows(f"TABLE mysql_cdc.{view}") == []
    assert bob.pg.column("SELECT umoptions FROM pg_user_mappings") == [None]

    calls = [[name, "alice"] for name in ("alter_source", "remove_source", "pause", "resume", "wait_for")]
    calls += [["diagnose", "alice"], ["peek", "alice"], ["add_table", "alice", f"{my.name}.t"]]
    calls += [[name, "alice", my.name] for name in ("add_database", "alter_database", "remove_database")]
    calls += [["add_route", "alice", ".*", "merged"], ["remove_route", "alice", ".*"]]
    calls += [[name, target] for name in ("alter_table", "remove_table", "resync", "verify")]
    calls += [["set_delete_mode", target, "hard"], ["trace_row", target, '{"id": 1}']]
    for call in calls:
        with pytest.raises(errors.InsufficientPrivilege, match="must be owner of source"):
            bob.select(*call)
    with pytest.raises(errors.InsufficientPrivilege):
        bob.call("purge_deleted", target, "infinity")


def test_a_monitor_sees_all_with_the_documented_grants(pg, user):
    user("alice").follow("t")
    pg.execute("CREATE ROLE monitor LOGIN")
    pg.execute(documented_grants("monitor"))
    assert 'source="alice"' in pg.session("monitor").value("SELECT mysql_cdc.metrics()")


def test_the_owner_must_be_and_stay_a_member_of_the_writer(my, pg, user):
    alice = user("alice")
    pg.execute("CREATE ROLE writer")
    with pytest.raises(errors.InsufficientPrivilege, match="GRANT writer TO alice"):
        alice.add_source(writer="writer")
    pg.execute("GRANT writer TO alice")
    alice.add_source(writer="writer")
    alice.follow("t")
    for caller in (alice, Cdc(my, pg)):
        with pytest.raises(errors.InsufficientPrivilege, match='"alice" is not a member'):
            caller.call("alter_source", "alice", writer="postgres")

    pg.execute("REVOKE writer FROM alice")
    my.execute("INSERT INTO t VALUES (2, 2)")
    last_error(alice, "is not a member of its writer")
    assert pg.column(f"SELECT id FROM {my.name}.t") == [1]
    pg.execute("GRANT writer TO alice")
    alice.assert_equal("t")


def test_reassign_owned_hands_a_source_on(my, pg, user):
    alice, bob = user("alice"), user("bob")
    alice.add_database(on_delete="soft")
    alice.wait()
    alice.pg.close()
    pg.execute("REASSIGN OWNED BY alice TO bob; DROP OWNED BY alice; DROP ROLE alice")
    inherited = Cdc(my, bob.pg, "alice")
    last_error(inherited, "CREATE USER MAPPING FOR bob")
    inherited.call("alter_source", "alice", my.server.url())
    my.execute("DELETE FROM t; CREATE TABLE later (id INT PRIMARY KEY); INSERT INTO later VALUES (1)")
    inherited.assert_equal()
    assert len(inherited.mappings()) == 2


def test_a_password_is_required(my, user):
    alice = user("alice")
    for credentials in (USER, f"{USER}:"):
        with pytest.raises(errors.ProhibitedSqlStatementAttempted, match="password is required"):
            alice.add_source(f"mysql://{credentials}@127.0.0.1:{my.server.port}")
    alice.follow("t")
    alice.pg.execute("ALTER USER MAPPING FOR alice SERVER alice OPTIONS (DROP password)")
    last_error(alice, "password is required")


def test_no_files_or_sockets(my, pg, user, shared_folder):
    alice = user("alice")
    paths = {"socket": my.server.socket} | dict.fromkeys(("ssl_ca", "ssl_cert", "ssl_key"), shared_folder / "a.pem")
    for option, path in paths.items():
        with pytest.raises(errors.InsufficientPrivilege, match=f'only a superuser may set option "{option}"'):
            alice.add_source(f"{my.server.url()}?{option}={path}")

    alice.add_source()
    for option in ("socket", "ssl_ca"):
        with pytest.raises(errors.InsufficientPrivilege, match="names a file or socket"):
            Cdc(my, pg).call("alter_source", "alice", f"{my.server.url()}?{option}={paths[option]}")


def test_the_server_of_another_role_needs_usage(my, pg, user):
    alice = user("alice")
    pg.execute(f"""
        CREATE SERVER alice FOREIGN DATA WRAPPER mysql_cdc OPTIONS (host '127.0.0.1', port '{my.server.port}');
        CREATE USER MAPPING FOR PUBLIC SERVER alice OPTIONS (user '{USER}', password '{PASSWORD}')""")
    with pytest.raises(errors.InsufficientPrivilege, match="GRANT USAGE ON FOREIGN SERVER alice TO alice"):
        alice.call("add_source", "alice")
    pg.execute("GRANT USAGE ON FOREIGN SERVER alice TO alice")
    alice.call("add_source", "alice")
    alice.follow("t")
    with pytest.raises(errors.InsufficientPrivilege, match="must be owner of foreign server"):
        alice.call("alter_source", "alice", my.server.url() + "?ssl_mode=disabled")
    pg.execute("REVOKE USAGE ON FOREIGN SERVER alice FROM alice")
    last_error(alice, "permission denied for foreign server")


def test_tables_without_rights_are_out_of_reach(my, pg, user):
    alice = user("alice")
    pg.execute("""
        CREATE TABLE public.theirs (id integer PRIMARY KEY, v integer); INSERT INTO theirs VALUES (5, 5);
        CREATE SCHEMA closed""")
    with pytest.raises(errors.ReservedName):
        alice.add_table("t", target="mysql_cdc.t")
    for target in ("public.theirs", "closed.t"):
        with pytest.raises(errors.InsufficientPrivilege):
            alice.add_table("t", target=target, adopt=True)
    assert pg.rows("TABLE theirs") == [(5, 5)]

    # The right to write a table is not the right to alter it by way of MySQL.
    pg.execute("GRANT SELECT, INSERT, UPDATE, DELETE ON theirs TO alice")
    alice.follow("t", target="public.theirs", adopt=True)
    my.execute("ALTER TABLE t ADD w INT; INSERT INTO t VALUES (2, 2, 2)")
    poll(lambda: alice.status()["last_error"] or alice.table_status("t")["last_error"])
    assert pg.rows("TABLE theirs") == [(1, 1)]


def test_another_role_cannot_stop_the_workers(pg, cdc):
    cdc.add_source()
    cdc.wait()
    pid = cdc.status()["pid"]
    pg.execute("CREATE ROLE bob LOGIN CREATEDB")
    bob = pg.session("bob")
    statements = [f"DROP DATABASE {pg.name}", f"ALTER DATABASE {pg.name} RENAME TO x", "DROP EXTENSION mysql_cdc"]
    for statement in [*statements, f"CREATE DATABASE x TEMPLATE {pg.name}", "ALTER EXTENSION mysql_cdc UPDATE"]:
        with pytest.raises(errors.InsufficientPrivilege):
            bob.execute(statement)
    cdc.wait()
    assert cdc.status()["pid"] == pid


# Each kind of code that a table's owner can attach to it. `witness` raises unless it runs as that owner.
_OWNERS_CODE = """
    CREATE FUNCTION own.witness(kind text) RETURNS text IMMUTABLE LANGUAGE plpgsql AS $$
    BEGIN
      IF current_user <> 'owner' THEN RAISE EXCEPTION '% ran as %', kind, current_user; END IF;
      RETURN kind;
    END $$;
    CREATE FUNCTION own.fire() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN
      INSERT INTO own.fired VALUES (own.witness(TG_NAME));
      RETURN coalesce(NEW, OLD);
    END $$;
    CREATE TABLE own.fired (name text);
    CREATE DOMAIN own.checked AS integer CHECK (own.witness('domain' || VALUE) <> '');
    CREATE TABLE own.t (
      id integer PRIMARY KEY,
      v own.checked CHECK (own.witness('check' || v) <> ''),
      by_default text DEFAULT own.witness('default'),
      generated text GENERATED ALWAYS AS (own.witness('generated' || v::text)) STORED);
    CREATE INDEX ON own.t (own.witness('index' || v::text));
    CREATE INDEX ON own.t (id) WHERE own.witness('predicate' || v::text) <> '';
    CREATE TRIGGER early BEFORE INSERT OR UPDATE OR DELETE ON own.t FOR EACH ROW EXECUTE FUNCTION own.fire();
    CREATE TRIGGER late AFTER INSERT OR UPDATE OR DELETE ON own.t FOR EACH ROW EXECUTE FUNCTION own.fire();
    CREATE CONSTRAINT TRIGGER deferred AFTER INSERT OR UPDATE OR DELETE ON own.t INITIALLY DEFERRED
      FOR EACH ROW EXECUTE FUNCTION own.fire();
    ALTER TABLE own.t ENABLE ALWAYS TRIGGER early, ENABLE ALWAYS TRIGGER late, ENABLE ALWAYS TRIGGER deferred"""


@pytest.fixture
def owner(my, pg):
    """The session of a role with a schema of its own, whose tables a superuser maps."""
    my.execute("CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 1)")
    pg.execute("CREATE ROLE owner LOGIN; CREATE SCHEMA own AUTHORIZATION owner")
    return pg.session("owner")


@pytest.mark.parametrize("on_delete", ["hard", "soft"])
def test_code_on_a_target_runs_as_its_owner(my, pg, cdc, owner, on_delete):
    owner.execute(_OWNERS_CODE)
    cdc.add_source(on_error="isolate")
    cdc.follow("t", target="own.t", on_delete=on_delete)
    my.execute("INSERT INTO t VALUES (2, 2), (3, 3); UPDATE t SET v = 4 WHERE id = 2; DELETE FROM t WHERE id = 1")
    my.execute("ALTER TABLE t MODIFY id BIGINT, ADD w INT DEFAULT 5")
    cdc.assert_equal("t")
    assert cdc.select("verify", "own.t") == []
    my.execute("TRUNCATE t")
    cdc.assert_equal("t")
    assert set(pg.column("TABLE own.fired")) == {"early", "late", "deferred"}


@pytest.mark.parametrize(
    ("statement", "refusal"),
    [
        ("DELETE FROM public.theirs", "permission denied for table theirs"),
        ("RESET ROLE", "cannot set parameter"),
        ("RESET SESSION AUTHORIZATION", "cannot set parameter"),
        ("CREATE TEMP TABLE source_config ()", "security-restricted"),
    ],
)
def test_a_trigger_has_no_more_than_its_owners_rights(pg, cdc, owner, statement, refusal):
    pg.execute("CREATE TABLE public.theirs ()")
    owner.execute(f"""
        CREATE TABLE own.t (id integer PRIMARY KEY, v integer);
        CREATE FUNCTION own.fire() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN {statement}; RETURN NEW; END';
        CREATE TRIGGER fire AFTER INSERT ON own.t FOR EACH ROW EXECUTE FUNCTION own.fire();
        ALTER TABLE own.t ENABLE ALWAYS TRIGGER fire""")
    cdc.add_table("t", target="own.t")
    last_error(cdc, refusal)
    assert pg.rows("TABLE own.t") == []


def test_row_security_is_not_bypassed(my, pg, cdc, owner):
    pg.execute("CREATE ROLE writer")
    owner.execute("""
        CREATE TABLE own.t (id integer PRIMARY KEY, v integer);
        GRANT USAGE ON SCHEMA own TO writer;
        GRANT ALL ON own.t TO writer""")
    cdc.add_source(writer="writer")
    cdc.follow("t", target="own.t")
    owner.execute("ALTER TABLE own.t ENABLE ROW LEVEL SECURITY; CREATE POLICY small ON own.t USING (v < 10)")
    my.execute("INSERT INTO t VALUES (2, 20)")
    last_error(cdc, "security")
    assert pg.column("SELECT id FROM own.t") == [1]
    pg.execute("ALTER ROLE writer BYPASSRLS")
    cdc.assert_equal("t")


def test_rows_that_a_policy_hides_from_the_owner_need_adopt(cdc, owner):
    owner.execute("""
        CREATE TABLE own.t (id integer PRIMARY KEY, v integer);
        INSERT INTO own.t VALUES (7, 7);
        ALTER TABLE own.t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY""")
    with pytest.raises(errors.ObjectNotInPrerequisiteState, match="already holds rows"):
        cdc.add_table("t", target="own.t")


def test_a_readers_view_is_never_taken_for_the_live_view(my, pg, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 1)")
    model = cdc.follow("t", target="public.model", on_delete="soft")
    comment = pg.value("SELECT quote_literal(obj_description(%s::regclass))", [f"{model}_live"])
    cdc.follow("t", target="public.t")
    pg.execute("CREATE ROLE reader LOGIN; GRANT SELECT ON t TO reader; CREATE SCHEMA own AUTHORIZATION reader")
    reader = pg.session("reader")
    reader.execute(f"""
        CREATE VIEW own.v AS SELECT id::text FROM t;
        COMMENT ON VIEW own.v IS {comment};
        GRANT ALL ON own.v TO PUBLIC""")
    cdc.call("set_delete_mode", "public.t", "soft")
    with pytest.raises(errors.InsufficientPrivilege):
        reader.execute("DELETE FROM own.v")
    assert pg.rows("SELECT * FROM t_live") == [(1, 1)]


def test_default_privileges_do_not_open_a_link(my, pg, cdc):
    my.execute("""
        CREATE TABLE p (id INT PRIMARY KEY);
        CREATE TABLE c (id INT PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES p (id) ON DELETE CASCADE)""")
    pg.execute("CREATE ROLE app; ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO app, PUBLIC")
    cdc.follow("c", on_delete="ignore")
    cdc.follow("c", target="public.c", query="SELECT id FROM c")
    rights = "SELECT has_table_privilege('app', target, 'SELECT, DELETE') FROM mysql_cdc.mapping WHERE kind = 'link'"
    assert pg.column(rights) == [False]


def test_the_callers_search_path_does_not_reach_the_catalog(my, user):
    alice = user("alice")
    alice.pg.execute("""
        CREATE SCHEMA own;
        CREATE FUNCTION own.equal(text, text) RETURNS boolean LANGUAGE plpgsql AS $$
        BEGIN
          IF current_user <> 'alice' THEN RAISE EXCEPTION 'ran as %', current_user; END IF;
          RETURN $1 OPERATOR(pg_catalog.=) $2;
        END $$;
        CREATE OPERATOR own.= (FUNCTION = own.equal, LEFTARG = text, RIGHTARG = text);
        CREATE TEMP TABLE pg_extension ();
        SET search_path = own, pg_catalog""")
    alice.follow("t")
    assert alice.table_status("t")["rows_copied"] == 1


@pytest.mark.parametrize("text", ["'); DROP TABLE canary; --", '"; DROP TABLE canary; --', "\\' $1 %s $$ ` {a,b}"])
def test_names_and_values_stay_text(my, pg, text):
    pg.execute("CREATE TABLE canary ()")
    cdc = Cdc(my, pg, text)
    name, other = quote(text), quote("x" + text)
    value = "'" + text.replace("\\", "\\\\").replace("'", "''") + "'"
    my.execute(f"""
        CREATE TABLE {name} ({name} VARCHAR(50) PRIMARY KEY, e ENUM({value}) DEFAULT {value}, KEY {name} (e));
        INSERT INTO {name} VALUES ({value}, DEFAULT)""")
    cdc.add_database(on_delete="soft", history=True, copy_indexes=True, lowercase=False)
    cdc.wait()
    my.execute(f"""
        ALTER TABLE {name} ADD {other} VARCHAR(50) NOT NULL DEFAULT {value};
        CREATE TABLE {other} LIKE {name};
        INSERT INTO {other} SELECT * FROM {name};
        UPDATE {name} SET {name} = CONCAT({name}, '2')""")
    cdc.assert_equal()
    assert len(cdc.mappings()) == 2
    for mapping in cdc.mappings():
        assert cdc.select("verify", mapping["target"]) == []
    cdc.call("remove_source", text)
    assert pg.rows("TABLE public.canary") == []


def test_the_password_shows_nowhere(my, pg, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY)")
    url = my.server.url()
    wrong = my.server.url(password=PASSWORD + "x")
    shown = []
    statements = [
        f"SELECT mysql_cdc.add_source('src', '{bad}')" for bad in (wrong, url + "/db/t", url + "?ssl=1", url + "x")
    ]
    statements += [
        f"SELECT mysql_cdc.add_source('{url}')",
        f"SELECT mysql_cdc.add_source('src', '{url}', on_error => 'x')",
        f"SELECT mysql_cdc.alter_source('none', '{url}')",
        f"CREATE SERVER s FOREIGN DATA WRAPPER mysql_cdc OPTIONS (password '{PASSWORD}')",
    ]
    for statement in statements:
        with pytest.raises(errors.Error) as refusal:
            pg.execute(statement)
        shown.append(str(refusal.value))
    with pytest.raises(errors.Error):
        pg.execute(f"DO $$BEGIN PERFORM mysql_cdc.add_source('src', '{wrong}'); END$$")

    cdc.follow("t")
    pg.execute(f"ALTER USER MAPPING FOR postgres SERVER src OPTIONS (SET password '{PASSWORD}x')")
    last_error(cdc, "denied")
    shown += [cdc.status(), cdc.mappings(), cdc.events(), cdc.call("metrics"), cdc.select("diagnose", "src")]
    shown += [pg.rows("TABLE pg_stat_activity"), pg.notices, pg.server.log()]
    data = run([program("pg_dump"), "--data-only", pg.dsn])
    assert "mysql_cdc.source_config" in data
    assert PASSWORD not in f"{shown} {data}"


def test_a_new_source_does_not_show_the_spans_of_its_namesake(my, pg, user):
    first = Cdc(my, pg, "alice")
    first.follow("t", history=True)
    my.execute("DELETE FROM t")
    first.wait()
    first.call("remove_source", "alice")
    alice = user("alice")
    alice.add_source()
    pg.execute("GRANT SELECT ON mysql_cdc.history_spans TO alice")
    assert pg.value("SELECT count(*) FROM mysql_cdc.history_spans") == 1
    assert alice.pg.rows("TABLE mysql_cdc.history_spans") == []
