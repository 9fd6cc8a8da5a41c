"""A schema like TPC-H's, with data and changes from a generator of our own. Its figures are not TPC-H results.

    shop = Tpch(my, scale=0, seed=1).create()
    cdc.add_database()
    sql = Tpch.query(3, my.name)
    shop.transact(5)

Scale 1 has 1.5 million orders of about four lines each. No scale has fewer than 300 orders. Those first orders are
for a few parts, suppliers and customers that have the values which the queries ask for, so that each query finds rows.
"""

from .generated import Dice, GeneratedSchema
from .tpch_queries import QUERIES

_REGIONS = {
    "AFRICA": ["ALGERIA", "ETHIOPIA", "KENYA", "MOROCCO", "MOZAMBIQUE"],
    "AMERICA": ["ARGENTINA", "BRAZIL", "CANADA", "PERU", "UNITED STATES"],
    "ASIA": ["CHINA", "INDIA", "INDONESIA", "JAPAN", "VIETNAM"],
    "EUROPE": ["FRANCE", "GERMANY", "ROMANIA", "RUSSIA", "UNITED KINGDOM"],
    "MIDDLE EAST": ["EGYPT", "IRAN", "IRAQ", "JORDAN", "SAUDI ARABIA"],
}
_NATIONS = [nation for nations in _REGIONS.values() for nation in nations]
_COLOURS = "almond azure black blue coral forest green ivory khaki lemon linen navy olive peach plum red tan".split()
_WORDS = "special requests Customer Complaints pending parcels careful prompt final accounts quiet deposits".split()
_SEGMENTS = ["AUTOMOBILE", "BUILDING", "FURNITURE", "HOUSEHOLD", "MACHINERY"]
_PRIORITIES = ["1-URGENT", "2-HIGH", "3-MEDIUM", "4-NOT SPECIFIED", "5-LOW"]
_MODES = ["AIR", "FOB", "MAIL", "RAIL", "REG AIR", "SHIP", "TRUCK"]
_INSTRUCTIONS = ["COLLECT COD", "DELIVER IN PERSON", "NONE", "TAKE BACK RETURN"]

_FIRST_ORDERS = 300
_FIRST_PARTS = 6
_FIRST_CUSTOMERS = 9
# By key. Part n always has supplier n among its four. Every third customer orders nothing.
_SUPPLIER_NATIONS = {1: "GERMANY", 2: "CANADA", 3: "BRAZIL", 4: "SAUDI ARABIA", 5: "JAPAN", 6: "FRANCE"}
_CUSTOMER_NATIONS = {1: "FRANCE", 2: "GERMANY", 4: "JAPAN", 5: "PERU", 7: "BRAZIL", 8: "JAPAN"}

_KEYS = {
    "region": "r_regionkey",
    "nation": "n_nationkey",
    "supplier": "s_suppkey",
    "part": "p_partkey",
    "partsupp": "ps_partkey",
    "customer": "c_custkey",
    "orders": "o_orderkey",
    "lineitem": "l_orderkey",
}


def _but(key, exceptions, otherwise):
    cases = " ".join(f"WHEN {number} THEN {value!r}" for number, value in exceptions.items())
    return f"CASE {key} {cases} ELSE {otherwise} END"


def _numbered(nations):
    return {key: _NATIONS.index(name) + 1 for key, name in nations.items()}


def _order_date(seed, order):
    """Some of the first orders are placed shortly before the day that query 3 asks about."""
    days = f"IF({order} <= {_FIRST_ORDERS} AND {order} MOD 20 = 7, 1160, {Dice(seed, order).between('date', 0, 2400)})"
    return f"(DATE '1992-01-01' + INTERVAL {days} DAY)"


def _is_large(order):
    """Such an order has seven lines of at least 44 pieces."""
    return f"({order} MOD 1000 IN (7, 107, 207))"


class Tpch(GeneratedSchema):
    """With `nulls`, updates also write NULL. With `cascades`, a foreign key takes an order's lines along with it."""

    QUERIES = QUERIES
    TABLES = {
        "region": "r_regionkey INT PRIMARY KEY, r_name CHAR(25), r_comment VARCHAR(152)",
        "nation": "n_nationkey INT PRIMARY KEY, n_name CHAR(25), n_regionkey INT, n_comment VARCHAR(152)",
        "supplier": """s_suppkey INT PRIMARY KEY, s_name CHAR(25), s_address VARCHAR(40), s_nationkey INT,
            s_phone CHAR(15), s_acctbal DECIMAL(15, 2), s_comment VARCHAR(101)""",
        "part": """p_partkey INT PRIMARY KEY, p_name VARCHAR(55), p_mfgr CHAR(25), p_brand CHAR(10), p_type VARCHAR(25),
            p_size INT, p_container CHAR(10), p_retailprice DECIMAL(15, 2), p_comment VARCHAR(23)""",
        "partsupp": """ps_partkey INT, ps_suppkey INT, ps_availqty INT, ps_supplycost DECIMAL(15, 2),
            ps_comment VARCHAR(199), PRIMARY KEY (ps_partkey, ps_suppkey)""",
        "customer": """c_custkey INT PRIMARY KEY, c_name VARCHAR(25), c_address VARCHAR(40), c_nationkey INT,
            c_phone CHAR(15), c_acctbal DECIMAL(15, 2), c_mktsegment CHAR(10), c_comment VARCHAR(117)""",
        "orders": """o_orderkey INT PRIMARY KEY, o_custkey INT, o_orderstatus CHAR(1), o_totalprice DECIMAL(15, 2),
            o_orderdate DATE, o_orderpriority CHAR(15), o_clerk CHAR(15), o_shippriority INT, o_comment VARCHAR(79)""",
        "lineitem": """l_orderkey INT, l_partkey INT, l_suppkey INT, l_linenumber INT, l_quantity DECIMAL(15, 2),
            l_extendedprice DECIMAL(15, 2), l_discount DECIMAL(15, 2), l_tax DECIMAL(15, 2), l_returnflag CHAR(1),
            l_linestatus CHAR(1), l_shipdate DATE, l_commitdate DATE, l_receiptdate DATE, l_shipinstruct CHAR(25),
            l_shipmode CHAR(10), l_comment VARCHAR(44), PRIMARY KEY (l_orderkey, l_linenumber)""",
    }

    def __init__(self, my, scale=0, seed=1, nulls=False, cascades=False):
        super().__init__(my, seed, nulls)
        self._cascades = cascades
        parts, orders = max(20, round(200_000 * scale)), max(_FIRST_ORDERS, round(1_500_000 * scale))
        # For partsupp and lineitem, the number of parts and of orders.
        self.sizes = {
            "region": len(_REGIONS),
            "nation": len(_NATIONS),
            "supplier": max(10, round(10_000 * scale)),
            "part": parts,
            "partsupp": parts,
            "customer": max(30, round(150_000 * scale)),
            "orders": orders,
            "lineitem": orders,
        }

    def create(self):
        super().create()
        if self._cascades:
            self._my.execute("""ALTER TABLE lineitem ADD FOREIGN KEY (l_orderkey) REFERENCES orders (o_orderkey)
                                ON DELETE CASCADE ON UPDATE CASCADE""")
        return self

    def _statement(self):
        choice, order = self._random.random(), self._any("orders")
        line = f"l_orderkey = {order} AND l_linenumber = {self._random.randint(1, 4)}"
        if choice < 0.2:
            order = self._next("orders")
            return f"{self._insert('orders', order)}; {self._insert('lineitem', order)}"
        if choice < 0.3:
            lines = "" if self._cascades else f"DELETE FROM lineitem WHERE l_orderkey = {order}; "
            return f"{lines}DELETE FROM orders WHERE o_orderkey = {order}"
        if choice < 0.35:
            new = self._next("orders")
            lines = "" if self._cascades else f"UPDATE lineitem SET l_orderkey = {new} WHERE l_orderkey = {order}; "
            return f"{lines}UPDATE orders SET o_orderkey = {new} WHERE o_orderkey = {order}"
        if choice < 0.4:
            return f"DELETE FROM lineitem WHERE {line}"
        if choice < 0.6:
            return self._update("lineitem", line)
        if choice < 0.75:
            return self._update("orders", f"o_orderkey = {order}")
        return self._change_of_a_dimension()

    def _change_of_a_dimension(self):
        """A table is chosen as often as it has rows, so at a large scale a nation, which touches much, seldom is."""
        tables = ["region", "nation", "supplier", "part", "partsupp", "customer"]
        (table,) = self._random.choices(tables, [self.sizes[table] for table in tables])
        choice, key = self._random.random(), self._any(table)
        if choice < 0.1:
            return f"DELETE FROM {table} WHERE {_KEYS[table]} = {key}"
        # The insert brings back a row that was deleted.
        return f"{self._insert(table, key)}; {self._update(table, f'{_KEYS[table]} = {key}')}"

    def _supplier_of(self, part, choice):
        """`choice` is from 0 to 3."""
        suppliers = self.sizes["supplier"]
        return f"(({part} - 1 + {choice} * {suppliers // 4}) MOD {suppliers} + 1)"

    def _keys(self, table, numbers):
        if table == "partsupp":
            four = "(SELECT 0 AS choice UNION ALL SELECT 1 UNION ALL SELECT 2 UNION ALL SELECT 3) four"
            keys = f"n AS ps_partkey, {self._supplier_of('n', 'choice')} AS ps_suppkey"
            return ["ps_partkey", "ps_suppkey"], f"SELECT {keys} FROM {numbers}, {four}"
        if table == "lineitem":
            seven = " UNION ALL ".join(f"SELECT {line} AS line" for line in range(1, 8))
            wanted = f"{_is_large('n')} OR line <= {Dice(self._seed, 'n').between('lines', 1, 7)}"
            keys = "n AS l_orderkey, line AS l_linenumber"
            return ["l_orderkey", "l_linenumber"], f"SELECT {keys} FROM {numbers}, ({seven}) seven WHERE {wanted}"
        return [_KEYS[table]], f"SELECT n AS {_KEYS[table]} FROM {numbers}"

    def _values(self, table, seed):
        key = {"partsupp": "ps_partkey, ps_suppkey", "lineitem": "l_orderkey, l_linenumber"}.get(table, _KEYS[table])
        return getattr(self, f"_{table}")(Dice(f"{table}{seed}", key), seed)

    def _region(self, dice, _):
        return {
            "r_name": f"ELT(r_regionkey, {', '.join(map(repr, _REGIONS))})",
            "r_comment": dice.words("comment", _WORDS, 3),
        }

    def _nation(self, dice, seed):
        return {
            "n_name": f"ELT(n_nationkey, {', '.join(map(repr, _NATIONS))})",
            "n_regionkey": "(n_nationkey + 4) DIV 5" if seed == self._seed else dice.between("region", 1, 5),
            "n_comment": dice.words("comment", _WORDS, 3),
        }

    def _supplier(self, dice, seed):
        values = {
            "s_name": "CONCAT('Supplier#', LPAD(s_suppkey, 9, '0'))",
            "s_address": f"CONCAT({dice.between('address', 1, 999)}, ' Mill Road')",
            "s_nationkey": dice.between("nation", 1, len(_NATIONS)),
            "s_phone": f"CONCAT({dice.between('code', 10, 34)}, '-', {dice.between('phone', 1000000, 9999999)})",
            "s_acctbal": dice.money("balance", -999, 9999),
            "s_comment": dice.words("comment", _WORDS, 4),
        }
        return self._plant(values, seed, "s_suppkey", {"s_nationkey": _numbered(_SUPPLIER_NATIONS)})

    def _part(self, dice, seed):
        kind = ", ".join(
            [
                dice.one_of("grade", ["ECONOMY", "LARGE", "MEDIUM", "PROMO", "SMALL", "STANDARD"]),
                dice.one_of("finish", ["ANODIZED", "BRUSHED", "BURNISHED", "PLATED", "POLISHED"]),
                dice.one_of("metal", ["BRASS", "COPPER", "NICKEL", "STEEL", "TIN"]),
            ]
        )
        size = dice.one_of("container size", ["JUMBO", "LG", "MED", "SM", "WRAP"])
        container = dice.one_of("container", ["BAG", "BOX", "CAN", "CASE", "DRUM", "JAR", "PACK", "PKG"])
        values = {
            "p_name": dice.words("name", _COLOURS, 3),
            "p_mfgr": f"CONCAT('Manufacturer#', {dice.between('maker', 1, 5)})",
            "p_brand": f"CONCAT('Brand#', {dice.between('maker', 1, 5)}, {dice.between('brand', 1, 5)})",
            "p_type": f"CONCAT_WS(' ', {kind})",
            "p_size": dice.between("size", 1, 50),
            "p_container": f"CONCAT({size}, ' ', {container})",
            "p_retailprice": dice.money("price", 900, 2000),
            "p_comment": dice.words("comment", _WORDS, 2),
        }
        planted = {
            "p_name": {2: "forest linen tan", 6: "olive green ivory"},
            "p_brand": {4: "Brand#23", 5: "Brand#12"},
            "p_type": {1: "LARGE PLATED BRASS", 3: "ECONOMY ANODIZED STEEL", 5: "PROMO BRUSHED TIN"},
            "p_size": {1: 15, 5: 3},
            "p_container": {4: "MED BOX", 5: "SM CASE"},
        }
        return self._plant(values, seed, "p_partkey", planted)

    def _partsupp(self, dice, seed):
        values = {
            "ps_availqty": dice.between("available", 1, 9999),
            "ps_supplycost": dice.money("cost", 1, 1000),
            "ps_comment": dice.words("comment", _WORDS, 4),
        }
        return self._plant(values, seed, "ps_partkey", {"ps_availqty": {2: 9999}})

    def _customer(self, dice, seed):
        values = {
            "c_name": "CONCAT('Customer#', LPAD(c_custkey, 9, '0'))",
            "c_address": f"CONCAT({dice.between('address', 1, 999)}, ' High Street')",
            "c_nationkey": dice.between("nation", 1, len(_NATIONS)),
            "c_phone": f"CONCAT({dice.between('code', 10, 34)}, '-', {dice.between('phone', 1000000, 9999999)})",
            "c_acctbal": dice.money("balance", -999, 9999),
            "c_mktsegment": dice.one_of("segment", _SEGMENTS),
            "c_comment": dice.words("comment", _WORDS, 4),
        }
        planted = {
            "c_nationkey": _numbered(_CUSTOMER_NATIONS),
            "c_phone": {1: "13-5550001", 3: "13-5550003", 6: "31-5550006"},
            "c_acctbal": {1: 10, 3: 9999, 6: 9999},
            "c_mktsegment": {1: "BUILDING", 2: "BUILDING", 4: "BUILDING"},
        }
        return self._plant(values, seed, "c_custkey", planted)

    def _orders(self, dice, seed):
        customers = f"IF(o_orderkey <= {_FIRST_ORDERS}, {_FIRST_CUSTOMERS}, {self.sizes['customer']})"
        buyer = dice.between("customer", 0, f"{customers} DIV 3 * 2 - 1")
        date = _order_date(seed, "o_orderkey")
        return {
            "o_custkey": f"({buyer} * 3 DIV 2 + 1)",
            "o_orderstatus": f"IF({date} < '1995-06-17', 'F', 'O')",
            "o_totalprice": dice.money("total", 900, 400_000),
            "o_orderdate": date,
            "o_orderpriority": dice.one_of("priority", _PRIORITIES),
            "o_clerk": f"CONCAT('Clerk#', LPAD({dice.between('clerk', 1, 1000)}, 9, '0'))",
            "o_shippriority": "0",
            "o_comment": dice.words("comment", _WORDS, 3),
        }

    def _lineitem(self, dice, seed):
        first = f"l_orderkey <= {_FIRST_ORDERS}"
        part = dice.between("part", 1, f"IF({first}, {_FIRST_PARTS}, {self.sizes['part']})")
        choice = f"IF({first} AND l_linenumber MOD 2, 0, {dice.between('supplier', 0, 3)})"
        by_air = f"{first} AND l_linenumber = 2"
        ordered, shipping = _order_date(seed, "l_orderkey"), dice.between("ship", 1, 121)
        shipped = f"({ordered} + INTERVAL {shipping} DAY)"
        quantity = dice.between("quantity", f"IF({_is_large('l_orderkey')}, 44, 1)", 50)
        return {
            "l_partkey": part,
            "l_suppkey": self._supplier_of(part, choice),
            "l_quantity": quantity,
            "l_extendedprice": dice.money("price", 900, 100_000),
            "l_discount": f"({dice.between('discount', 0, 10)} / 100)",
            "l_tax": f"({dice.between('tax', 0, 8)} / 100)",
            "l_returnflag": f"IF({shipped} < '1995-06-17', {dice.one_of('flag', ['A', 'R'])}, 'N')",
            "l_linestatus": f"IF({shipped} < '1995-06-17', 'F', 'O')",
            "l_shipdate": shipped,
            "l_commitdate": f"({ordered} + INTERVAL {dice.between('commit', 30, 90)} DAY)",
            "l_receiptdate": f"({shipped} + INTERVAL {dice.between('receipt', 1, 30)} DAY)",
            "l_shipinstruct": f"IF({by_air}, 'DELIVER IN PERSON', {dice.one_of('instruction', _INSTRUCTIONS)})",
            "l_shipmode": f"IF({by_air}, 'AIR', {dice.one_of('mode', _MODES)})",
            "l_comment": dice.words("comment", _WORDS, 2),
        }

    def _plant(self, values, seed, key, planted):
        """`values`, but for the first rows. An update gives a row its planted value back half of the time."""
        if seed != self._seed and seed % 2:
            return values
        return values | {column: _but(key, exceptions, values[column]) for column, exceptions in planted.items()}
