"""Every character, and random values of every type: the copy, the stream and SELECT must all agree."""

import random
import struct

import pytest

UNICODE = {"utf8": 0xFFFF, "utf8mb3": 0xFFFF, "ucs2": 0xFFFF} | dict.fromkeys(
    ["utf8mb4", "utf16", "utf16le", "utf32", "gb18030"], 0x10FFFF
)


def compare_both_ways(my, cdc, fill):
    """`fill` writes to the table `streamed`, which is followed by then; `copied` gets the same rows beforehand."""
    cdc.follow("streamed")
    fill()
    my.execute("CREATE TABLE copied LIKE streamed; INSERT INTO copied SELECT * FROM streamed")
    cdc.add_table("copied")
    cdc.assert_equal()
    assert cdc.events("resync") == []


def candidate_codes(charset, longest):
    """Byte strings among which are all characters of the set, or of its first plane and a sample of the others."""
    codes = [bytes([byte]) for byte in range(1, 0x80 if charset == "ascii" else 0x100)]
    if longest > 1:
        codes += [bytes([a, b]) for a in range(0x81, 0xFF) for b in range(0x40, 0xFF)]
    if longest == 3:
        codes += [bytes([0x8F, a, b]) for a in range(0xA1, 0xFF) for b in range(0xA1, 0xFF)]
    return codes


def well_formed(charset, code):
    """By the byte ranges in the servers' manuals."""
    within = lambda byte, *ranges: any(low <= byte <= high for low, high in ranges)  # noqa: E731
    high, japanese = (0xA1, 0xFE), charset in ("sjis", "cp932")
    if len(code) == 1:
        return code[0] < 0x80 or (japanese and 0xA1 <= code[0] <= 0xDF)
    if charset in ("ujis", "eucjpms"):
        return (
            len(code) == 3
            or within(code[1], (0xA1, 0xDF) if code[0] == 0x8E else high)
            and (code[0] == 0x8E or code[0] >= 0xA1)
        )
    first, second = {
        "big5": ([(0xA1, 0xF9)], [(0x40, 0x7E), high]),
        "gb2312": ([(0xA1, 0xF7)], [high]),
        "euckr": ([(0x81, 0xFE)], [(0x41, 0x5A), (0x61, 0x7A), (0x81, 0xFE)]),
        "gbk": ([(0x81, 0xFE)], [(0x40, 0x7E), (0x80, 0xFE)]),
    }.get(charset, ([(0x81, 0x9F), (0xE0, 0xFC)], [(0x40, 0x7E), (0x80, 0xFC)]))
    return within(code[0], *first) and within(code[1], *second)


def test_every_character_of_every_set(my, cdc):
    sets = {row["Charset"]: row["Maxlen"] for row in my.dicts("SHOW CHARACTER SET") if row["Charset"] != "binary"}
    columns = ", ".join(f"`{name}` MEDIUMTEXT CHARSET {name}, padded_{name} CHAR(70) CHARSET {name}" for name in sets)
    my.execute(f"CREATE TABLE streamed (id INT AUTO_INCREMENT PRIMARY KEY, {columns})")

    def fill():
        for name, longest in sets.items():
            if name in UNICODE:
                points = [*range(1, 0xD800), *range(0xE000, 0x10000), *range(0x10000, UNICODE[name] + 1, 37)]
                pieces, introducer = [chr(point).encode() for point in points], "_utf8mb4"
            else:
                codes = candidate_codes(name, longest)
                pieces, introducer = [code for code in codes if longest == 1 or well_formed(name, code)], "_" + name
            rows = (b"".join(pieces[i : i + 2000]).hex() for i in range(0, len(pieces), 2000))
            values = ", ".join(f"({introducer} x'{row}', 'a b  ')" for row in rows)
            my.execute(f"INSERT INTO streamed (`{name}`, padded_{name}) VALUES {values}")

    compare_both_ways(my, cdc, fill)


class Values:
    """Column types, each with a function that gives a random SQL value of it."""

    def __init__(self, flavour, seed):
        self.random = random.Random(seed)
        r = self.random
        self.types = {"YEAR": lambda: r.choice([0, r.randint(1901, 2155)]), "DATE": lambda: f"'{self.date()}'"}
        for name, bits in {"TINYINT": 8, "SMALLINT": 16, "MEDIUMINT": 24, "INT": 32, "BIGINT": 64}.items():
            self.types[name] = lambda bits=bits: self.bits(bits) - 2 ** (bits - 1)
            self.types[f"{name} UNSIGNED"] = lambda bits=bits: self.bits(bits)
        for bits in (1, 7, 8, 9, 33, 64):
            self.types[f"BIT({bits})"] = lambda bits=bits: self.bits(bits)
        for digits in (1, 9, 10, 18, 19, 38, 65, *r.sample(range(1, 66), 8)):
            scale = r.randint(0, min(digits, 30))
            self.types[f"DECIMAL({digits},{scale})"] = lambda d=digits, s=scale: self.decimal(d, s)
        self.types["FLOAT"] = lambda: f"{struct.unpack('f', struct.pack('f', self.double(30)))[0]:.17e}"
        self.types["DOUBLE"] = lambda: f"{self.double(300):.17e}"
        for scale in range(7):
            self.types[f"DATETIME({scale})"] = lambda s=scale: f"'{self.date()} {self.time(23, s)}'"
            self.types[f"TIMESTAMP({scale}) NULL"] = lambda s=scale: f"'{self.date(1971, 2037)} {self.time(23, s)}'"
            self.types[f"TIME({scale})"] = lambda s=scale: f"'{r.choice('- ')}{self.time(r.choice([0, 837]), s)}'"
        for name, size in {
            "CHAR(3)": 3,
            "CHAR(64)": 64,
            "CHAR(255)": 255,
            "VARCHAR(63)": 63,
            "VARCHAR(64)": 64,
        }.items():
            self.types[name] = lambda size=size: self.text(size)
        for name in ("TINYTEXT", "TEXT", "MEDIUMTEXT", "LONGTEXT"):
            self.types[name] = lambda: self.text(60)
        for name, size in {"BINARY(1)": 1, "BINARY(255)": 255, "VARBINARY(256)": 256, "TINYBLOB": 255}.items():
            self.types[name] = lambda size=size: self.binary(r.randint(0, size))
        for count in (3, 300):
            self.types[f"ENUM({self.labels(count)})"] = lambda count=count: r.randint(1, count)
        for count in (8, 9, 24, 33, 63):
            self.types[f"SET({self.labels(count)})"] = lambda count=count: self.bits(count)
        self.types["GEOMETRY"] = lambda: f"POINT({self.double(9):.17e}, {self.double(9):.17e})"
        if flavour.startswith("mariadb"):
            self.types |= {
                "UUID": lambda: self.uuid(),
                "INET6": lambda: self.binary(16),
                "INET4": lambda: self.binary(4),
            }
        else:
            self.types["JSON"] = lambda: f"JSON_ARRAY({self.json(3)})"

    def bits(self, count):
        return self.random.choice([0, 2**count - 1, 2 ** (count - 1), *[self.random.getrandbits(count)] * 5])

    def digits(self, count):
        return "".join(self.random.choices(self.random.choice(["0123456789", "0001", "9"]), k=count))

    def decimal(self, digits, scale):
        return (
            f"{self.random.choice('-+')}{self.digits(self.random.randint(0, digits - scale)) or 0}.{self.digits(scale)}"
        )

    def double(self, exponent):
        mantissa = self.random.choice([self.random.uniform(-9, 9), self.random.randint(-9, 9)])
        return mantissa * 10.0 ** self.random.randint(-exponent, exponent)

    def date(self, first=1, last=9999):
        r = self.random
        return f"{r.randint(first, last):04}-{r.randint(1, 12):02}-{r.randint(1, 28):02}"

    def time(self, hours, scale):
        r = self.random
        return (
            f"{r.randint(0, hours):02}:{r.choice([0, 31, 59]):02}:{r.choice([0, 8, 59]):02}.{self.digits(scale) or 0}"
        )

    def text(self, longest):
        characters = self.random.choices("a Z'\\\"\n\t\x01é山🌲", k=self.random.randint(0, longest))
        return f"_utf8mb4 x'{''.join(characters).encode().hex()}'"

    def binary(self, size):
        return f"x'{bytes(self.random.choices([0, 0, 32, 92, 200, 255], k=size)).hex()}'"

    def uuid(self):
        digits = list(self.random.randbytes(self.random.choice([9, 16])).hex().ljust(32, "0"))
        digits[12], digits[16] = self.random.choice("1467"), self.random.choice("89ab")
        return f"'{''.join(digits)}'"

    @staticmethod
    def labels(count):
        return ",".join(f"'l{n}'" for n in range(count))

    def json(self, depth):
        r = self.random
        if depth > 0 and r.random() < 0.7:
            members = [self.json(depth - 1) for _ in range(r.randint(0, 4))]
            if r.random() < 0.5:
                return f"JSON_ARRAY({', '.join(members)})"
            return f"JSON_OBJECT({', '.join(f'{self.text(3)}, {member}' for member in members)})"
        return r.choice(
            [
                "NULL",
                "TRUE",
                "FALSE",
                str(self.bits(r.choice([15, 16, 31, 32, 64]))),
                str(-self.bits(r.choice([15, 16, 31, 32, 63]))),
                f"{self.double(r.choice([20, 300])):.17e}",
                self.decimal(40, r.randint(1, 20)),
                self.text(200),
                f"REPEAT('x', {r.choice([127, 128, 16384, 70000])})" if r.random() < 0.2 else "''",
                self.binary(r.choice([1, 57, 58, 200])),
                f"DATE'{self.date()}'",
                f"TIMESTAMP'{self.date()} {self.time(23, 6)}'",
                f"TIME'{r.choice('- ')}{self.time(23, 6)}'",
            ]
        )


@pytest.mark.parametrize("seed", [1])
def test_random_values_of_every_type(my, pg, cdc, seed):
    values = Values(my.server.flavour, seed)
    columns = ", ".join(f"c{n} {kind}" for n, kind in enumerate(values.types))
    my.execute(f"SET time_zone = '+00:00'; CREATE TABLE streamed (id INT PRIMARY KEY, {columns}) CHARSET utf8mb4")

    def fill():
        for row in range(300):
            cells = ("NULL" if values.random.random() < 0.1 else str(make()) for make in values.types.values())
            my.execute(f"INSERT INTO streamed VALUES ({row}, {', '.join(cells)})")

    compare_both_ways(my, cdc, fill)
    # Equal numbers may still differ in their scale, which shows in text.
    texts = [pg.column(f"SELECT t::text FROM {my.name}.{name} AS t ORDER BY id") for name in ("streamed", "copied")]
    assert texts[0] == texts[1]
