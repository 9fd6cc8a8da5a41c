"""Compares a MySQL table with its target, value by value, under the type table in docs/types.md.

It shares no code with the extension: both sides are read by plain SELECT, as text, and parsed here. The rows are
compared as multisets, so a table needs no key.
"""

import datetime
import ipaddress
import json
import struct
import zoneinfo
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from decimal import Decimal

import pymysql

from . import mysql, postgres

_INTEGER_BITS = {"tinyint": 8, "smallint": 16, "mediumint": 24, "int": 32, "bigint": 64}
_BYTES = (
    "binary varbinary tinyblob blob mediumblob longblob geometry point linestring polygon multipoint multilinestring "
    "multipolygon geometrycollection geomcollection"
).split()
_TEXTS = "char varchar tinytext text mediumtext longtext enum set".split()
_NO_DATE = "-infinity"


@dataclass(frozen=True)
class _Kind:
    """How to read one kind of value from each side, so that the same value compares equal."""

    target_type: str
    from_source: Callable
    from_target: Callable
    source_sql: str = "{}"
    target_sql: str = "{}"


def _text(raw):
    return raw.decode(errors="replace").replace("\0", "\ufffd")


def _moment(text):
    """A point in time, in UTC where it has a zone."""
    try:
        return datetime.datetime.fromisoformat(text).replace(tzinfo=None)
    except ValueError:
        return text


def _source_moment(raw):
    moment = _moment(raw.decode())
    return _NO_DATE if isinstance(moment, str) else moment


def _seconds(raw):
    hours, minutes, seconds = raw.decode().lstrip("-").split(":")
    return (int(hours) * 3600 + int(minutes) * 60 + Decimal(seconds)) * (-1 if raw.startswith(b"-") else 1)


def _hashable(value):
    if isinstance(value, dict):
        return frozenset((_hashable(key), _hashable(member)) for key, member in value.items())
    if isinstance(value, list):
        return tuple(map(_hashable, value))
    if isinstance(value, str):
        return value.replace("\0", "\ufffd")
    # Wrapped, since true would equal 1, and JSON's null would equal SQL's.
    return value if isinstance(value, Decimal) else json.dumps(value).encode()


def _json(text):
    # MySQL 5.7 prints the line breaks of base64 unescaped.
    return _hashable(json.loads(text, parse_float=Decimal, parse_int=Decimal, strict=False))


def _integer_type(column):
    bits = _INTEGER_BITS[column["data_type"]] + ("unsigned" in column["column_type"])
    return "smallint" if bits <= 16 else "integer" if bits <= 32 else "bigint" if bits <= 64 else "numeric(20,0)"


def _kind(column):
    name = column["data_type"]
    if name in _INTEGER_BITS or name == "year":
        return _Kind("smallint" if name == "year" else _integer_type(column), int, Decimal)
    if name in _TEXTS:
        return _Kind("text", _text, str)
    if name in _BYTES:
        return _Kind("bytea", bytes, bytes.fromhex, target_sql="encode({}::bytea, 'hex')")
    match name:
        case "decimal":
            return _Kind("numeric({digits},{scale})".format(**column), lambda raw: Decimal(raw.decode()), Decimal)
        case "float" | "double":
            # MySQL prints only six digits of a FLOAT, and all of a DOUBLE.
            return _Kind("real" if name == "float" else "double precision", float, float, "{} + 0e0", "{}::float8")
        case "bit":
            return _Kind("bit({digits})".format(**column), int.from_bytes, lambda text: int(text, 2))
        case "date":
            return _Kind("date", _source_moment, _moment)
        case "datetime":
            return _Kind("timestamp without time zone", _source_moment, _moment)
        case "timestamp":
            return _Kind("timestamp with time zone", _source_moment, _moment)
        case "time":
            return _Kind("interval", _seconds, Decimal, target_sql="extract(epoch FROM {}::interval)")
        case "json":
            return _Kind("jsonb", lambda raw: _json(_text(raw)), _json)
        case "uuid":
            return _Kind("uuid", _text, str)
        case "inet4" | "inet6":
            return _Kind("inet", lambda raw: ipaddress.ip_interface(raw.decode()), ipaddress.ip_interface)
        case "vector":
            return _Kind(
                "real[]",
                lambda raw: struct.unpack(f"<{len(raw) // 4}f", raw),
                lambda text: tuple(json.loads(text, parse_int=float)),
                target_sql="to_json({}::float8[])",
            )
    raise NotImplementedError(f"the comparer does not know the type {column['column_type']}")


def _in_utc(moment, zone):
    """Of the two readings of a time that occurs twice or never, PostgreSQL takes the later instant."""
    if isinstance(moment, str):
        return moment
    if zone[0] in "+-":
        return moment - datetime.datetime.strptime(zone, "%z").utcoffset()
    return max(moment - zoneinfo.ZoneInfo(zone).utcoffset(moment.replace(fold=fold)) for fold in (0, 1))


def _stored_kind(column, target_type):
    """For the types that `types` and `casts` choose, where their text is not the plain type's."""
    kind = _kind(column)
    match column["data_type"], target_type:
        case "set", "text[]":
            return replace(kind, target_sql="array_to_string({}, ',')")
        case "longtext", "jsonb":
            return replace(kind, from_source=lambda raw: _json(_text(raw) or "null"), from_target=_json)
        case (("binary" | "varbinary"), "uuid"):
            return replace(kind, target_sql="translate({}::text, '-', '')")
    return kind


@dataclass(frozen=True)
class _Pair:
    """A source column and the target column that it feeds."""

    source: str
    target: str
    target_type: str
    not_null: bool
    kind: _Kind

    def source_parser(self, zone=None):
        if zone and (self.kind.target_type, self.target_type) == (
            "timestamp without time zone",
            "timestamp with time zone",
        ):
            local = self.source_parser()
            return lambda raw: (moment := local(raw)) and _in_utc(moment, zone)
        if self.kind.from_source is not _source_moment or self.not_null:
            return self.kind.from_source
        return lambda raw: None if (moment := _source_moment(raw)) == _NO_DATE else moment

    def target_sql(self):
        name = postgres.quote(self.target) + ("::int" if self.target_type == "boolean" else "")
        return f"({self.kind.target_sql.format(name)})::text"


def _pairs(my, table, pg, target, only=None, renamed=None):
    columns = my.dicts(
        """SELECT column_name AS name, data_type AS data_type, column_type AS column_type, is_nullable AS nullable,
                  numeric_precision AS digits, numeric_scale AS scale
           FROM information_schema.columns WHERE table_schema = %s AND table_name = %s ORDER BY ordinal_position""",
        [my.name, table],
    )
    assert columns, f"the source has no table {my.name}.{table}"
    attributes = pg.rows(
        """SELECT attname, format_type(atttypid, atttypmod), attnotnull FROM pg_attribute
           WHERE attrelid = %s::regclass AND attnum > 0 AND NOT attisdropped""",
        [target],
    )
    pairs = []
    for column in columns:
        column = {key: value.decode() if isinstance(value, bytes) else value for key, value in column.items()}
        name = column["name"]
        if only is not None and name not in only:
            continue
        wanted = (renamed or {}).get(name, name)
        matches = [a for a in attributes if a[0] == wanted] or [a for a in attributes if a[0].lower() == wanted.lower()]
        assert matches, f"{target} has no column for {name}, only {[a[0] for a in attributes]}"
        target_name, target_type, not_null = matches[0]
        kind = _stored_kind(column, target_type)
        pairs.append(_Pair(name, target_name, target_type, not_null or column["nullable"] == "NO", kind))
    assert pairs, f"{table} has none of the columns {only}"
    return pairs


def _parsed(rows, parsers):
    for row in rows:
        yield tuple(None if value is None else parse(value) for parse, value in zip(parsers, row, strict=True))


def _source_rows(my, table, pairs, zone):
    columns = ", ".join(pair.kind.source_sql.format(mysql.quote(pair.source)) for pair in pairs)
    with my.server.connect(database=my.name, conv={}, use_unicode=False) as connection:
        cursor = connection.cursor(pymysql.cursors.SSCursor)
        cursor.execute("SET time_zone = '+00:00'")
        cursor.execute(f"SELECT {columns} FROM {mysql.quote(table)}")
        return Counter(_parsed(cursor, [pair.source_parser(zone) for pair in pairs]))


def _target_rows(pg, target, pairs, where):
    columns = ", ".join(pair.target_sql() for pair in pairs)
    with pg.server.connect(pg.name) as connection:
        connection.execute("SET TimeZone = UTC; SET DateStyle = ISO; SET client_encoding = UTF8")
        rows = connection.execute(f"SELECT {columns} FROM {target} WHERE {where}").fetchall()
        return Counter(_parsed(rows, [pair.kind.from_target for pair in pairs]))


def _describe(title, rows):
    samples = sorted(repr(row)[:400] for row, _ in rows.most_common(200))[:8]
    return f"\n{rows.total()} {title}" + "".join(f"\n    {sample}" for sample in samples)


def assert_rows_equal(my, table, pg, target, where="true", columns=None, renamed=None, zone=None):
    """The rows of `target` that pass `where` are those of `table`, in all of its columns or the given ones.

    Columns are paired by name, but for those in `renamed`, which gives the target's name for each. `zone` is the
    mapping's time_zone.
    """
    pairs = _pairs(my, table, pg, target, columns, renamed)
    expected, actual = _source_rows(my, table, pairs, zone), _target_rows(pg, target, pairs, where)
    if expected.items() != actual.items():
        raise AssertionError(
            f"{target} differs from {my.name}.{table} ({', '.join(pair.source for pair in pairs)})"
            + _describe("only in the source", expected - actual)
            + _describe("only in the target", actual - expected)
        )


def assert_default_types(my, table, pg, target):
    """Each column of `target` has the type that the type table gives."""
    pairs = _pairs(my, table, pg, target)
    expected = {pair.target: pair.kind.target_type for pair in pairs}
    actual = {pair.target: pair.target_type for pair in pairs}
    assert actual == expected, f"{target} has {actual}, and should have {expected}"
