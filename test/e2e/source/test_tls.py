"""The five ssl_modes and client certificates. On MySQL 8 and later the accounts use caching_sha2_password."""

import shutil
import urllib.parse

import psycopg
import pytest
from harness import Cdc
from harness.system import give_away, run, scratch_folder


@pytest.fixture(scope="module")
def keys():
    """Two authorities; the first has signed a certificate for the server, as `localhost`, and one for a client."""
    folder = scratch_folder("keys")

    def make(name, subject, *options):
        command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2", "-subj", f"/CN={subject}"]
        run([*command, "-keyout", folder / f"{name}.key", "-out", folder / f"{name}.pem", *options])

    make("ca", "test authority")
    make("other_ca", "other authority")
    signed = ["-CA", folder / "ca.pem", "-CAkey", folder / "ca.key", "-addext", "basicConstraints=CA:FALSE"]
    make("server", "localhost", *signed, "-addext", "subjectAltName=DNS:localhost")
    make("client", "client", *signed)
    give_away(folder)
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def my(new_mysql, keys):
    server = new_mysql(f"--ssl-ca={keys}/ca.pem", f"--ssl-cert={keys}/server.pem", f"--ssl-key={keys}/server.key")
    database = server.create_database()
    database.execute("CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY); INSERT INTO t VALUES ()")
    return database


def url(my, host="127.0.0.1", **options):
    return my.server.url().replace("127.0.0.1", host) + "?" + urllib.parse.urlencode(options)


def streams(my, pg, address):
    """Copies and streams, and returns what diagnose says of TLS."""
    # Without the server's cache of passwords, caching_sha2_password takes its long way.
    my.execute("FLUSH PRIVILEGES")
    cdc = Cdc(my, pg)
    cdc.add_source(address)
    target = cdc.follow("t")
    my.execute("INSERT INTO t VALUES ()")
    cdc.assert_equal("t")
    (detail,) = (row["detail"] for row in cdc.select("diagnose", "src") if row["name"] == "tls")
    cdc.call("remove_source", "src")
    pg.execute(f"DROP TABLE {target}")
    return detail


def refused(my, pg, address, message):
    with pytest.raises(psycopg.Error, match=message):
        Cdc(my, pg).add_source(address)


@pytest.mark.servers("mariadb", "mysql80", "mysql84", "mysql96")  # 5.7.20 does not turn TLS on with these keys
def test_modes_and_client_certificates(my, pg, keys):
    ca, other_ca = keys / "ca.pem", keys / "other_ca.pem"
    assert streams(my, pg, url(my, ssl_mode="disabled")).startswith("not encrypted")
    assert streams(my, pg, url(my, ssl_mode="preferred")).startswith("encrypted")
    assert streams(my, pg, url(my, ssl_mode="required", ssl_ca=other_ca)).startswith("encrypted")
    assert streams(my, pg, url(my, ssl_mode="verify_ca", ssl_ca=ca)).startswith("encrypted")
    assert streams(my, pg, url(my, "localhost", ssl_mode="verify_identity", ssl_ca=ca)).startswith("encrypted")
    refused(my, pg, url(my, ssl_mode="verify_ca"), "needs ssl_ca")
    refused(my, pg, url(my, ssl_mode="verify_ca", ssl_ca=other_ca), "SSL")
    refused(my, pg, url(my, ssl_mode="verify_ca", ssl_ca=keys / "missing.pem"), "SSL")
    refused(my, pg, url(my, "localhost", ssl_mode="verify_identity", ssl_ca=other_ca), "SSL")
    refused(my, pg, url(my, ssl_mode="verify_identity", ssl_ca=ca), "SSL")

    my.execute("ALTER USER cdc@'%' REQUIRE SUBJECT '/CN=client'")
    client = {"ssl_cert": keys / "client.pem", "ssl_key": keys / "client.key"}
    assert streams(my, pg, url(my, ssl_mode="verify_ca", ssl_ca=ca, **client)).startswith("encrypted")
    assert streams(my, pg, url(my, **client)).startswith("encrypted")
    refused(my, pg, url(my, ssl_mode="required"), "Access denied")
    refused(my, pg, url(my, ssl_cert=client["ssl_cert"]), "must be given together")


@pytest.mark.servers("mariadb")
def test_no_login_is_sent_to_a_server_without_tls(new_mysql, pg, keys):
    my = new_mysql("--skip-ssl", "--userstat").create_database()
    for mode in ("required", "verify_ca", "verify_identity"):
        refused(my, pg, url(my, ssl_mode=mode, ssl_ca=keys / "ca.pem"), "does not offer TLS|SSL")
    assert my.rows("SELECT * FROM information_schema.user_statistics WHERE user = 'cdc'") == []

    my.execute("CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY)")
    assert streams(my, pg, url(my, ssl_mode="preferred")).startswith("not encrypted")
