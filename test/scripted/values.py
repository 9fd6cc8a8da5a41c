"""The kinds of key and the column types that scripts use, with values for each."""

from dataclasses import dataclass


@dataclass
class KeyKind:
    """The types of a key and of the columns that refer to it. Each spelling makes a literal of a number."""

    parent: str
    spellings: tuple
    child: str = ""

    def __post_init__(self):
        self.child = self.child or self.parent


KEY_KINDS = [
    *[KeyKind("INT", ("{}",))] * 3,
    KeyKind("BIGINT UNSIGNED", ("184467440737095515{:02}",)),
    KeyKind("DECIMAL(6,2)", ("{}.5", "{}.50")),
    KeyKind("DATE", ("'20{:02}-02-28'",)),
    KeyKind("BINARY(4)", ("'k{}'",)),
    KeyKind("VARBINARY(8)", ("x'00ff{:02}'",)),
    *[KeyKind("VARCHAR(8) CHARSET utf8mb4 COLLATE utf8mb4_general_ci", ("'a{}'", "'a{}'", "'A{}'", "'ä{} '"))] * 2,
    KeyKind("VARCHAR(8) CHARSET utf8mb4 COLLATE utf8mb4_unicode_ci", ("'ß山{}'", "'ss山{}'", "'SS山{}'")),
    KeyKind("VARCHAR(8) CHARSET utf8mb4 COLLATE utf8mb4_bin", ("'é{}'", "'é{} '")),
    KeyKind("CHAR(4) CHARSET latin1", ("'é{}'", "'É{}'"), child="VARCHAR(4) CHARSET latin1"),
]

# A route gives a column a type that holds the values of all its shards. These can be compared in whichever that is.
_MERGEABLE = {
    "TINYINT UNSIGNED": ["0", "1", "255"],
    "INT": ["1", "2", "-2147483648"],
    "BIGINT UNSIGNED": ["1", "18446744073709551615"],
    "DECIMAL(8,2)": ["1", "-0.05", "999999.99"],
    "DECIMAL(20,6)": ["2", "12345678901234.000001"],
    "FLOAT": ["1", "0.5", "-1.25"],
    "DOUBLE": ["2", "0.1", "1234567.89"],
    "CHAR(6) CHARSET latin1": ["'1'", "'01234'", "'é '", "''"],
    "VARCHAR(12) CHARSET utf8mb4": ["'2'", "'007'", "'Zoë 😀 '", "'a\\\\b''c'"],
    "TEXT CHARSET utf8mb4": ["'1'", "REPEAT('long ', 900)"],
    "ENUM('2','1','x')": ["'1'", "'2'", "'x'"],
    "ENUM('2','1','x','new')": ["'1'", "'new'"],
    "ENUM('new','x','1','2')": ["'2'", "'x'", "'new'"],
    "DATE": ["'2024-02-29'", "'1000-01-01'"],
    "DATETIME(3)": ["'2024-07-01 02:30:00.125'", "'9999-12-31 23:59:59'"],
}
LITERALS = _MERGEABLE | {
    "TIMESTAMP(6) NULL": ["'2024-10-27 01:30:00.000001'", "'1971-01-01 00:00:00'"],
    "TIME(2)": ["'-838:59:59'", "'-00:00:00.01'", "'12:00:00'"],
    "YEAR": ["1901", "2155"],
    "BIT(1)": ["0", "1"],
    "BIT(10)": ["1", "1023"],
    "SET('1','2','x')": ["''", "'1'", "'2,x'"],
    "SET('1','2','x','new')": ["'1,new'", "'x'"],
    "BINARY(3)": ["'1'", "x'00ff'"],
    "BLOB": ["'2'", "x'00ff5c'", "REPEAT('b', 3000)"],
    "JSON": ["'1'", """'{"k": [1, 2.5, null], "é": "x"}'""", "'null'"],
}
MERGEABLE = list(_MERGEABLE)
TYPES = list(LITERALS)
# Names that PostgreSQL cannot take as they are, or that the extension has a use for.
ODD_COLUMNS = ["deleted_at", "is_deleted", "xmin", "`Two Words`", "`order`", f"`{'问' * 21}一`", f"`{'问' * 21}二`"]
ODD_TABLES = ["t0_live", "t0_history", "t1_pkey", "T2", "t3_deleted"]
