"""After a cut-over, an application's statements do on PostgreSQL what they do on MySQL.

The schemas are in the manner of a film rental, a monitoring system and a blog. A refused INSERT uses up an id on
PostgreSQL alone, so the refused ones here name ids that are below the counter.
"""

import datetime

import pytest
from harness.cutover import assert_alike, assert_constraints_are_true, cut_over, plan, prepare

# MySQL 5.7 has no checks, and no expressions as defaults.
pytestmark = pytest.mark.servers("mariadb", "mysql80", "mysql84", "mysql96")

RENTAL = """
    ALTER DATABASE CHARACTER SET utf8mb4 COLLATE utf8mb4_general_ci;
    CREATE TABLE language (
      id TINYINT UNSIGNED AUTO_INCREMENT PRIMARY KEY, name CHAR(8) NOT NULL, UNIQUE KEY name (name));
    CREATE TABLE film (
      id SMALLINT UNSIGNED AUTO_INCREMENT PRIMARY KEY,
      title VARCHAR(12) NOT NULL,
      notes TINYTEXT,
      released YEAR,
      language_id TINYINT UNSIGNED NOT NULL,
      original_id TINYINT UNSIGNED,
      days TINYINT UNSIGNED NOT NULL DEFAULT 3,
      rate DECIMAL(4,2) NOT NULL DEFAULT 4.99,
      daily DECIMAL(6,3) AS (rate / days) STORED,
      label VARCHAR(40) AS (CONCAT(UPPER(title), ' ', released)) VIRTUAL,
      is_cheap INT AS (daily < 1) VIRTUAL,
      rating ENUM('G', 'PG', 'PG-13', 'R') DEFAULT 'G',
      medium ENUM('tape', 'disc') NOT NULL,
      features SET('Trailers', 'Commentaries', 'Deleted Scenes') DEFAULT 'Trailers,Commentaries',
      changed DATETIME(6) NOT NULL DEFAULT CURRENT_TIMESTAMP(6) ON UPDATE CURRENT_TIMESTAMP(6),
      KEY by_title (title),
      CONSTRAINT fk_language FOREIGN KEY (language_id) REFERENCES language (id) ON UPDATE CASCADE,
      CONSTRAINT fk_original FOREIGN KEY (original_id) REFERENCES language (id) ON DELETE SET NULL,
      CONSTRAINT half_day CHECK (days / 2 > 0.4),
      CONSTRAINT has_title CHECK (title <> 'untitled'));
    CREATE TABLE customer (
      id INT AUTO_INCREMENT PRIMARY KEY,
      email VARCHAR(50),
      active BOOLEAN NOT NULL DEFAULT TRUE,
      referrer INT,
      joined TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP,
      since TIMESTAMP NULL DEFAULT '2020-06-01 12:00:00',
      UNIQUE KEY name (email),
      CONSTRAINT fk_referrer FOREIGN KEY (referrer) REFERENCES customer (id) ON DELETE SET NULL);
    CREATE TABLE rental (
      film_id SMALLINT UNSIGNED NOT NULL, customer_id INT NOT NULL, day DATE NOT NULL DEFAULT '2024-02-29',
      back DATETIME, PRIMARY KEY (film_id, customer_id), UNIQUE KEY once_a_day (day, film_id),
      CONSTRAINT in_order CHECK (back >= day),
      CONSTRAINT fk_film FOREIGN KEY (film_id) REFERENCES film (id) ON DELETE CASCADE,
      CONSTRAINT fk_customer FOREIGN KEY (customer_id) REFERENCES customer (id));
    INSERT INTO language (name) VALUES ('English'), ('German'), ('Italian');
    INSERT INTO film (id, title, released, language_id, original_id, changed) VALUES
      (1, 'Alien', 1979, 1, 2, '2001-01-01'), (2, 'Brazil', NULL, 1, NULL, '2001-01-01'),
      (3, 'Casino', 1995, 3, NULL, '2001-01-01'), (4, 'Dune', 1984, 1, NULL, '2001-01-01'),
      (90, 'Gone', 1999, 1, NULL, '2001-01-01');
    INSERT INTO customer (email, referrer) VALUES ('ann@example.com', NULL), ('bob@example.com', 1), (NULL, NULL),
      ('old@example.com', NULL);
    INSERT INTO rental (film_id, customer_id) VALUES (1, 2), (90, 2)"""

RENTAL_CHANGES = """
    DELETE FROM film WHERE id = 90;
    DELETE FROM customer WHERE id = 4;
    UPDATE customer SET email = 'OLD@example.com' WHERE id = 3"""

RENTAL_STATEMENTS = """
    INSERT INTO film (title, language_id) VALUES ('Next', 1)
    INSERT INTO film (id, title, language_id) VALUES (NULL, 'Null', 1), (0, 'Zero', 1)
    INSERT INTO film (id, title, language_id) VALUES (5000, 'Far', 1)
    INSERT INTO film (title, language_id) VALUES ('After', 1)
    INSERT INTO film (id, title, language_id) VALUES (5003, 'Near', 1), (50, 'Low', 1)
    INSERT INTO film (title, language_id, days, rate, released) VALUES ('Last', 1, 7, 2, 2001)
    ! INSERT INTO film (id, title, language_id) VALUES (10, NULL, 1)
    ! INSERT INTO film (id, language_id) VALUES (10, 1)
    ! INSERT INTO film (id, title, language_id) VALUES (10, 'Thirteen char', 1)
    ! INSERT INTO film (id, title, language_id) VALUES (10, 'UNTÍTLED ', 1)
    ! INSERT INTO film (id, title, language_id) VALUES (10, 'Orphan', 9)
    ! INSERT INTO film (id, title, language_id) VALUES (70000, 'Too high', 1)
    ! INSERT INTO film (id, title, language_id, daily) VALUES (10, 'Computed', 1, 1)
    ! UPDATE film SET days = 256
    ! UPDATE film SET days = -1
    ! UPDATE film SET days = 0
    ! UPDATE film SET rate = 100
    ! UPDATE film SET released = 1900
    UPDATE film SET released = 24 WHERE id = 5003
    ! UPDATE film SET rating = 'X'
    ! UPDATE film SET notes = repeat('é', 128)
    UPDATE film SET notes = repeat('é', 127), days = 1 WHERE id = 2
    UPDATE film SET title = 'Casino' WHERE id = 3
    UPDATE film SET days = 9, changed = changed WHERE id = 4
    UPDATE language SET id = 30 WHERE id = 3
    ! DELETE FROM language WHERE id = 1
    DELETE FROM language WHERE id = 2
    SELECT id, changed > '2002-01-01' FROM film ORDER BY id
    SELECT id, title, language_id, original_id, days, rate, daily, label, is_cheap FROM film ORDER BY id
    SELECT rating, medium, features FROM film ORDER BY id
    INSERT INTO language (name) VALUES ('Czech  ')
    ! INSERT INTO language VALUES (2, 'ENGLISH')
    SELECT * FROM language ORDER BY id
    INSERT INTO customer (email) VALUES (NULL), (NULL), ('anne@example.com')
    ! INSERT INTO customer (id, email) VALUES (4, 'ANN@example.com')
    ! INSERT INTO customer (id, email) VALUES (4, 'änn@example.com ')
    ! INSERT INTO customer (id, email) VALUES (4, 'old@example.com')
    ! DELETE FROM customer WHERE id = 2
    DELETE FROM customer WHERE id = 1
    SELECT id, email, active, referrer FROM customer ORDER BY id
    SELECT count(DISTINCT since) FROM customer
    ! INSERT INTO rental (film_id, customer_id) VALUES (1, 3)
    ! INSERT INTO rental (film_id, customer_id) VALUES (90, 3)
    ! INSERT INTO rental (film_id, customer_id, back) VALUES (2, 3, '2024-02-28 23:59:59')
    INSERT INTO rental (film_id, customer_id, back) VALUES (2, 3, '2024-02-29 10:00:00.7')
    DELETE FROM film WHERE id = 1
    SELECT * FROM rental"""

SPELLINGS = """
    UPDATE film SET rating = 'pg-13 ', features = 'deleted scenes,Trailers,trailers' WHERE id = 2
    UPDATE film SET features = '', rating = 4 WHERE id = 3
    ! UPDATE film SET rating = 5
    ! UPDATE film SET features = 'Trailers,Bloopers'
    ! UPDATE customer SET active = 128
    SELECT rating, features FROM film ORDER BY id"""


@pytest.mark.parametrize(
    ("on_delete", "prepared"), [("soft", True), pytest.param("hard", False, marks=pytest.mark.slow)]
)
def test_a_film_rental(my, pg, cdc, on_delete, prepared):
    my.execute(RENTAL)
    cdc.add_database(on_delete=on_delete, history=prepared)
    cdc.wait()
    if prepared:
        prepare(cdc)
    my.execute(RENTAL_CHANGES)
    cdc.assert_equal()

    items = plan(cdc)
    assert [row for row in items.values() if row["status"] in ("blocked", "manual") and row["target"]] == []
    kinds = [row["kind"] for row in items.values()]
    assert [kinds.count(kind) for kind in ("identity", "foreign_key", "generated", "on_update")] == [3, 5, 3, 1]
    assert {items[name]["status"] for name in ("fk_film", "customer_name", "half_day", "film_title_not_null")} == {
        "done" if prepared else "todo"
    }
    cut_over(cdc)

    assert pg.value("SELECT count(*) FROM mysql_cdc.sources") == 0
    assert pg.column("SELECT relname FROM pg_class WHERE relname ~ '_cdc_|^link_'") == []
    if prepared:
        assert pg.rows("SELECT id, title, is_deleted FROM film_deleted") == [(90, "Gone", True)]
        assert pg.column("SELECT film_id FROM rental_deleted") == [90]
        assert pg.rows("TABLE film_live ORDER BY id") == pg.rows("TABLE film ORDER BY id")
        assert pg.value("SELECT count(*) FROM film_history WHERE op = '-D'") == 1
    assert_constraints_are_true(pg, my.name)
    pg.execute("DROP EXTENSION mysql_cdc")
    assert_alike(my, pg, RENTAL_STATEMENTS + SPELLINGS)
    assert_alike(my, pg, ("" if my.server.is_mariadb else "!") + "UPDATE customer SET joined = NULL")
    joined = pg.value("SELECT max(joined) FROM customer")
    assert joined.microsecond == 0
    assert abs(joined - datetime.datetime.now(datetime.UTC)) < datetime.timedelta(hours=1)


MONITORING = """
    ALTER DATABASE CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;
    CREATE TABLE hosts (
      hostid BIGINT UNSIGNED PRIMARY KEY, host VARCHAR(128) NOT NULL DEFAULT '', flags BIT(4) NOT NULL DEFAULT b'101',
      proxy BIGINT UNSIGNED, token BINARY(4) NOT NULL DEFAULT 'ab', delay TIME NOT NULL DEFAULT '-25:00:00',
      ratio DOUBLE(16,4) NOT NULL DEFAULT '0.0000', share FLOAT(5,2) UNSIGNED DEFAULT 999.99, lap TIME(2),
      shift INT NOT NULL DEFAULT -1, UNIQUE KEY hosts_1 (host),
      CONSTRAINT c_hosts_1 FOREIGN KEY (proxy) REFERENCES hosts (hostid));
    CREATE TABLE items (
      itemid BIGINT UNSIGNED AUTO_INCREMENT PRIMARY KEY, hostid BIGINT UNSIGNED NOT NULL,
      key_ VARCHAR(2048) NOT NULL DEFAULT '', tags JSON,
      raw TEXT CHECK (raw IS NULL OR JSON_VALID(raw)), UNIQUE KEY items_1 (hostid, key_(764)),
      CONSTRAINT c_items_1 FOREIGN KEY (hostid) REFERENCES hosts (hostid) ON DELETE CASCADE);
    CREATE TABLE changelog (id BIGINT UNSIGNED AUTO_INCREMENT PRIMARY KEY, n INT) AUTO_INCREMENT = 9223372036854775900;
    CREATE TABLE history (itemid BIGINT UNSIGNED NOT NULL, clock INT NOT NULL DEFAULT 0, KEY history_1 (itemid, clock));
    INSERT INTO hosts (hostid, host) VALUES (1, 'a'), (18446744073709551615, 'b');
    INSERT INTO items (hostid, key_) VALUES (1, repeat('k', 800)), (18446744073709551615, 'cpu');
    INSERT INTO changelog (n) VALUES (1);
    INSERT INTO history VALUES (1, 1), (1, 1), (2, 2)"""

BLOG = """
    SET sql_mode = '';
    CREATE TABLE posts (
      ID BIGINT UNSIGNED AUTO_INCREMENT PRIMARY KEY, post_date DATETIME NOT NULL DEFAULT '0000-00-00 00:00:00',
      post_status VARCHAR(20) NOT NULL DEFAULT 'it''s 100\\\\%', post_name VARCHAR(200) NOT NULL DEFAULT '',
      post_content LONGTEXT NOT NULL, KEY post_name (post_name(191))) COLLATE utf8mb4_unicode_520_ci;
    CREATE TABLE options (
      option_id BIGINT UNSIGNED AUTO_INCREMENT PRIMARY KEY, option_name VARCHAR(191) NOT NULL DEFAULT '',
      UNIQUE KEY option_name (option_name)) COLLATE utf8mb4_unicode_520_ci;
    CREATE TABLE terms (slug VARCHAR(20) PRIMARY KEY) COLLATE latin1_swedish_ci;
    INSERT INTO posts (post_content) VALUES ('draft');
    INSERT INTO options (option_name) VALUES ('home'), ('strasse'), ('x');
    DELETE FROM options WHERE option_id = 3;
    INSERT INTO terms VALUES ('ar'), ('typ');
    SET sql_mode = DEFAULT"""


def test_a_monitoring_system_and_a_blog(my, pg, cdc):
    my.execute(MONITORING + ";" + BLOG)
    cdc.add_database(on_delete="soft")
    cdc.wait()
    assert plan(cdc, "blocked") == {}
    prepare(cdc)
    my.execute("DELETE FROM history LIMIT 1")
    cut_over(cdc)
    assert_constraints_are_true(pg, my.name)
    assert_alike(
        my,
        pg,
        """
        INSERT INTO hosts (hostid, host) VALUES (2, 'A')
        ! INSERT INTO hosts (hostid, host) VALUES (3, 'a ')
        ! INSERT INTO hosts (hostid) VALUES (-1)
        ! INSERT INTO hosts (hostid) VALUES (18446744073709551616)
        ! INSERT INTO hosts (hostid, proxy) VALUES (3, 9)
        ! INSERT INTO hosts (hostid, token) VALUES (3, 'abcde')
        INSERT INTO hosts (hostid, token, proxy) VALUES (3, 'x', 3)
        UPDATE hosts SET ratio = -1.234567, share = 1.239, delay = '10:00:00.7', lap = '-1:00:59.996' WHERE hostid = 3
        ! UPDATE hosts SET share = 999.996
        ! UPDATE hosts SET share = -1
        ! UPDATE hosts SET ratio = 2e12
        SELECT round(share * 1000), lap FROM hosts ORDER BY hostid
        SELECT hostid, host, token, delay, ratio, shift, flags = b'0101' FROM hosts ORDER BY hostid
        INSERT INTO items (hostid, key_, tags) VALUES (1, repeat('k', 763), '[1]')
        ! UPDATE items SET key_ = repeat('k', 764) WHERE itemid = 3
        ! UPDATE items SET tags = '[1'
        ! UPDATE items SET raw = '[1'
        UPDATE items SET raw = '[1]'
        DELETE FROM hosts WHERE hostid = 18446744073709551615
        SELECT itemid, hostid FROM items ORDER BY itemid
        INSERT INTO changelog (n) VALUES (2)
        INSERT INTO changelog VALUES (18000000000000000000, 3)
        INSERT INTO changelog (n) VALUES (4)
        SELECT * FROM changelog ORDER BY id
        INSERT INTO history (itemid) VALUES (1)
        SELECT * FROM history ORDER BY 1, 2
        INSERT INTO posts (post_date, post_content) VALUES ('2024-01-01', '')
        ! INSERT INTO posts (ID, post_date) VALUES (9, '2024-01-01')
        SELECT ID, post_status, post_name FROM posts ORDER BY ID
        INSERT INTO options (option_name) VALUES ('😀'), ('😁')
        ! INSERT INTO options VALUES (3, 'Straße')
        ! INSERT INTO options VALUES (3, 'ＨＯＭＥ')
        SELECT * FROM options ORDER BY option_id
        INSERT INTO terms VALUES ('år')
        ! INSERT INTO terms VALUES ('ÅR')
        ! INSERT INTO terms VALUES ('tüp')""",
    )
    pg.execute("INSERT INTO posts (post_content) VALUES ('')")
    assert pg.value("SELECT count(*) FROM posts WHERE post_date = '-infinity'") == 2
    pg.execute("INSERT INTO options (option_name) VALUES ('home') ON CONFLICT (option_name) DO NOTHING")


def test_what_is_not_carried_over_is_listed(my, pg, cdc):
    my.execute("""
        CREATE TABLE unmapped (id INT PRIMARY KEY);
        CREATE TABLE t (
          id INT PRIMARY KEY, s VARCHAR(9), u INT, a INT, sound VARCHAR(20) AS (SOUNDEX(s)),
          n INT NOT NULL DEFAULT (id + 1),
          CONSTRAINT ordered CHECK (s > 'a'), CONSTRAINT outside FOREIGN KEY (u) REFERENCES unmapped (id));
        CREATE TABLE lines_of (g INT, n INT AUTO_INCREMENT, PRIMARY KEY (g, n)) ENGINE MyISAM;
        CREATE VIEW v AS SELECT id FROM t;
        CREATE TRIGGER tr BEFORE INSERT ON t FOR EACH ROW SET NEW.a = 1;
        CREATE PROCEDURE p() SELECT 1;
        CREATE EVENT e ON SCHEDULE EVERY 1 YEAR DISABLE DO SELECT 1""")
    cdc.add_table("lines_of")
    cdc.follow("t")
    manual = plan(cdc, "manual")
    assert "soundex()" in manual["t_sound_generated"]["detail"]
    assert "one counter" in manual["lines_of_n_by_group"]["detail"]
    assert "collation" in manual["ordered"]["detail"]
    assert "unmapped" in manual["outside"]["detail"]
    assert (manual["unmapped"]["kind"], manual["unmapped"]["target"]) == ("table", None)
    assert (manual["v"]["kind"], manual["p"]["kind"]) == ("view", "routine")
    assert "GRANT TRIGGER" in manual[f"{my.name}_hidden_triggers"]["detail"]
    assert ("e" if my.server.is_mariadb else f"{my.name}_hidden_events") in manual

    my.execute(f"GRANT TRIGGER, EVENT ON {my.name}.* TO cdc@'%'")
    try:
        manual = plan(cdc, "manual")
    finally:
        my.execute(f"REVOKE TRIGGER, EVENT ON {my.name}.* FROM cdc@'%'")
    assert (manual["tr"]["target"], manual["e"]["kind"]) == (f"{my.name}.t", "event")
    assert [name for name in manual if "hidden" in name] == []
    cut_over(cdc)
    my.execute("DROP TRIGGER tr")
    assert_alike(my, pg, "INSERT INTO t (id) VALUES (4)\nSELECT id, n FROM t")
