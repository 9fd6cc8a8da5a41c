"""Where a source connects to, what it reveals when it logs in, and how users may write that down."""

import psycopg
import pytest
from harness import Cdc
from harness.impostor import PasswordCollector
from harness.mysql import PASSWORD, USER
from harness.refusals import refused
from harness.system import run


def server_options(pg):
    return dict(each.split("=", 1) for each in pg.value("SELECT srvoptions FROM pg_foreign_server"))


@pytest.mark.one_server
def test_urls_as_other_drivers_write_them(my, pg, cdc):
    address, login = f"127.0.0.1:{my.server.port}", f"{USER}:{PASSWORD}"
    for url, options in [
        (f" \tmysql://{login}@{address}/{my.name}\n", {}),
        (f"MariaDB://{login}@{address}/", {}),
        (f"mysql+pymysql://{login}@{address}/shop?charset=utf8mb4", {}),
        (f"mariadb+mariadbconnector://{login}@{address}/shop?", {}),
        (f"mysql2://{login}@{address}/shop?ssl-mode=DISABLED&", {"ssl_mode": "disabled"}),
        (f"jdbc:mariadb://{login}@{address}?sslMode=disable&useSSL=true", {"ssl_mode": "disabled"}),
        (
            f"jdbc:mysql://{address}/shop?user={USER}&password={PASSWORD}&useSSL=false&serverTimezone=Asia/Tokyo"
            "&allowPublicKeyRetrieval=true&connectTimeout=2500",
            {"ssl_mode": "disabled", "connect_timeout": "3"},
        ),
    ]:
        cdc.add_source(url)
        assert server_options(pg) == {"host": "127.0.0.1", "port": str(my.server.port)} | options, url
        cdc.call("remove_source", "src")


def test_spellings_that_ask_for_tls_get_it(pg):
    with PasswordCollector("mysql_native_password") as server:
        for query in ["ssl-mode=REQUIRED", "sslmode=require", "SSL_MODE=Required", "requireSSL=true&useSSL=false"]:
            with pytest.raises(psycopg.Error, match="does not offer TLS|SSL is required"):
                Cdc(None, pg).add_source(f"mysql://cdc:secret@127.0.0.1:{server.port}/shop?{query}")
    assert server.received == b""


@pytest.mark.parametrize(
    "url",
    [
        "mysql://127.0.0.1:1/hunter2@127.0.0.1",
        "mysql://127.0.0.1:1?hunter2@127.0.0.1",
        "mysql://cdc@127.0.0.1:1?password=a&hunter2",
        "mysql://cdc:hunter2@127.0.0.1:1?sll_mode=required",
        "mysql://cdc:hunter2@127.0.0.1:1?ssl_mode=required&ssl-mode=disabled",
        "mysql://cdc:hunter2@127.0.0.1:1?useSSL=perhaps",
        "mysql://127.0.0.1:1hunter2",
        "mysqlx://cdc:hunter2@127.0.0.1:1",
    ],
)
def test_a_doubtful_url_is_refused_without_its_password(pg, url):
    with pytest.raises(psycopg.errors.InvalidParameterValue) as error:
        Cdc(None, pg).add_source(url)
    assert "hunter2" not in str(error.value)


@pytest.mark.one_server
def test_other_spellings_in_create_server(my, pg, cdc):
    pg.execute(f"""
        CREATE SERVER src FOREIGN DATA WRAPPER mysql_cdc
          OPTIONS (hostname ' 127.0.0.1 ', "PORT" '{my.server.port}', "ssl-mode" 'DISABLED');
        CREATE USER MAPPING FOR CURRENT_USER SERVER src OPTIONS (username '{USER}', password '{PASSWORD}')""")
    cdc.call("add_source", "src")
    with pytest.raises(psycopg.errors.DuplicateObject, match="ssl_mode"):
        pg.execute("ALTER SERVER src OPTIONS (ADD sslmode 'VERIFY-CA')")
    cdc.call("alter_source", "src", my.server.url() + "?sslMode=PREFERRED")
    assert server_options(pg) == {"host": "127.0.0.1", "port": str(my.server.port), "ssl_mode": "preferred"}


@pytest.mark.one_server
def test_a_host_is_only_a_host(my, pg, cdc):
    cdc.add_source()
    for host in ["[::1]", "::ffff:127.0.0.1", "127.0.0.1"]:
        pg.execute(f"BEGIN; ALTER SERVER src OPTIONS (SET host '{host}'); ROLLBACK")
    for host in ["host=127.0.0.1;connect-timeout=5", "127.0.0.1,127.0.0.1", "replication://127.0.0.1", "127.0.0.1:1"]:
        with pytest.raises(psycopg.Error, match='invalid value for option "host"'):
            pg.execute(f"ALTER SERVER src OPTIONS (SET host '{host}')")
    with pytest.raises(psycopg.Error, match='invalid value for option "host"'):
        cdc.call("alter_source", "src", "mysql://host=127.0.0.1%3Bconnect-timeout=5")

    # As the dump of an older version restores it.
    pg.execute("SET check_function_bodies = off; ALTER SERVER src OPTIONS (SET host 'host=127.0.0.1;compress=0')")
    assert '"host"' in cdc.wait_for_state("retrying")["last_error"]
    with pytest.raises(psycopg.Error, match='invalid value for option "host"'):
        cdc.wait()
    cdc.call("alter_source", "src", my.server.url())
    cdc.wait_for_state("streaming")


@pytest.mark.parametrize("plugin", ["mysql_clear_password", "dialog", "caching_sha2_password", "sha256_password"])
def test_the_password_never_crosses_plain_tcp(pg, plugin):
    for manner in [{}, {"in_greeting": True}, {"admits_to_plugins": False}]:
        with PasswordCollector(plugin, **manner) as server:
            for mode in ["disabled", "preferred", "required"]:
                with pytest.raises(psycopg.Error, match="could not connect"):
                    Cdc(None, pg).add_source(f"mysql://cdc:hunter2@127.0.0.1:{server.port}?ssl_mode={mode}")
        assert b"hunter2" not in server.received, manner
        assert b"cdc\0" in server.received or "admits_to_plugins" in manner


def test_the_refusal_of_a_cleartext_login_names_the_fix(pg):
    with PasswordCollector("mysql_clear_password") as server, refused("28000", "unencrypted", "Turn TLS on"):
        Cdc(None, pg).add_source(f"mysql://cdc:hunter2@127.0.0.1:{server.port}")


@pytest.mark.servers("mysql80", "mysql84", "mysql96")
def test_sha2_works_with_a_server_that_has_no_tls(new_mysql, pg):
    cdc = Cdc(new_mysql("--tls-version=").create_database(), pg)
    cdc.add_source()
    (detail,) = (row["detail"] for row in cdc.select("diagnose", "src") if row["name"] == "tls")
    assert detail.startswith("not encrypted")


@pytest.mark.servers("mariadb")
def test_a_source_that_had_tls_keeps_it(new_mysql, pg, tmp_path, impatient):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=localhost"]
    run([*command, "-keyout", key, "-out", certificate])
    server = new_mysql("--skip-ssl")
    cdc = Cdc(server.create_database(), pg)
    cdc.my.execute("CREATE TABLE t (id INT PRIMARY KEY)")
    target = cdc.follow("t")

    def restart(*options):
        server.options = list(options)
        server.restart()

    restart(f"--ssl-key={key}", f"--ssl-cert={certificate}")
    cdc.my.execute("INSERT INTO t VALUES (1)")
    cdc.assert_equal("t")

    restart("--skip-ssl")
    cdc.my.execute("INSERT INTO t VALUES (2)")
    pg.server.crash()
    cdc.poll(lambda: "has used TLS before" in (cdc.status()["last_error"] or ""))
    for function, *arguments in [("verify", target), ("alter_source", "src", server.url())]:
        with pytest.raises(psycopg.Error, match="has used TLS before"):
            cdc.select(function, *arguments)
    assert pg.column(f"SELECT id FROM {target}") == [1]

    cdc.call("alter_source", "src", server.url() + "?ssl_mode=disabled")
    cdc.call("alter_source", "src", server.url() + "?ssl_mode=preferred")
    cdc.assert_equal("t")


@pytest.mark.parametrize("change", ["IDENTIFIED BY 'another'", "ACCOUNT LOCK"])
def test_a_login_that_no_longer_works_shows_while_the_stream_runs(my, pg, cdc, pg_server, change):
    pg_server.set("mysql_cdc.heartbeat_interval", 200)
    user = f"user_{my.name}"
    my.execute(f"""CREATE TABLE t (id INT PRIMARY KEY); CREATE USER {user} IDENTIFIED BY 'first';
                   GRANT SELECT, REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO {user}""")
    cdc.add_source(my.server.url(user=user, password="first"))
    target = cdc.follow("t")
    my.execute(f"ALTER USER {user} {change}")
    cdc.poll(lambda: "next reconnect" in (cdc.status()["last_error"] or ""))
    my.execute("INSERT INTO t VALUES (1)")
    cdc.poll(lambda: pg.column(f"SELECT id FROM {target}"), [1])
    assert cdc.status()["state"] == "streaming"

    cdc.call("alter_source", "src", my.server.url())
    assert cdc.wait_for_state("streaming")["last_error"] is None
    my.execute(f"DROP USER {user}")
