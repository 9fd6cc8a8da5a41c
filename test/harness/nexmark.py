"""An auction site like Nexmark's, with data, changes and queries of our own. Its figures are not Nexmark results.

    site = Nexmark(my, scale=0, seed=1).create()
    cdc.add_database()
    sql = Nexmark.query("winning_bids", my.name)
    site.transact(5)

Scale 1 has a million bids, one each second, and no scale has fewer than 500. Most bids are for recent auctions.
Nexmark only appends; here rows are also updated and deleted.
"""

from .generated import Dice, GeneratedSchema

_BIDS_PER_AUCTION = 15
_BIDS_PER_PERSON = 45
_STATES = ["AZ", "CA", "ID", "OR", "WA", "WY"]

# The comments give the number of the Nexmark query that asks the like.
QUERIES = {
    # 3
    "local_items": """
SELECT p.name, p.city, p.state, a.id
FROM {schema}.auction a JOIN {schema}.person p ON a.seller = p.id
WHERE a.category = 10 AND p.state IN ('OR', 'ID', 'CA')""",
    # 4
    "average_closing_price": """
SELECT category, avg(final) AS average
FROM (SELECT a.id, a.category, max(b.price) AS final
      FROM {schema}.auction a JOIN {schema}.bid b ON b.auction = a.id
      WHERE b.date_time BETWEEN a.date_time AND a.expires
      GROUP BY a.id, a.category) closed
GROUP BY category""",
    # 5, with windows that do not overlap
    "hot_items": """
SELECT minute, auction, bids
FROM (SELECT minute, auction, bids, rank() OVER (PARTITION BY minute ORDER BY bids DESC) AS place
      FROM (SELECT date_trunc('minute', date_time) AS minute, auction, count(*) AS bids
            FROM {schema}.bid GROUP BY 1, 2) counted) ranked
WHERE place = 1""",
    # 8
    "new_sellers": """
SELECT p.id, p.name
FROM {schema}.person p
WHERE EXISTS (SELECT FROM {schema}.auction a
              WHERE a.seller = p.id AND date_trunc('hour', a.date_time) = date_trunc('hour', p.date_time))""",
    # 9
    "winning_bids": """
SELECT id, item_name, bidder, price
FROM (SELECT a.id, a.item_name, b.bidder, b.price,
             row_number() OVER (PARTITION BY a.id ORDER BY b.price DESC, b.id) AS place
      FROM {schema}.auction a JOIN {schema}.bid b ON b.auction = a.id
      WHERE b.date_time BETWEEN a.date_time AND a.expires) ranked
WHERE place = 1""",
    # 17
    "auction_statistics": """
SELECT auction, date_time::date AS day, count(*) AS bids, count(*) FILTER (WHERE price < 1000) AS low_bids,
       count(DISTINCT bidder) AS bidders, min(price) AS lowest, max(price) AS highest, avg(price) AS average,
       sum(price) AS total
FROM {schema}.bid
GROUP BY auction, date_time::date""",
    # 18
    "last_bids": """
SELECT auction, bidder, price, channel, date_time
FROM (SELECT *, row_number() OVER (PARTITION BY bidder, auction ORDER BY date_time DESC, id DESC) AS place
      FROM {schema}.bid) ranked
WHERE place = 1""",
    # 19
    "top_ten_bids": """
SELECT auction, bidder, price, place
FROM (SELECT auction, bidder, price, row_number() OVER (PARTITION BY auction ORDER BY price DESC, id) AS place
      FROM {schema}.bid) ranked
WHERE place <= 10""",
    # 20
    "bids_with_auctions": """
SELECT b.auction, b.bidder, b.price, b.channel, b.date_time, a.item_name, a.reserve, a.seller
FROM {schema}.bid b JOIN {schema}.auction a ON b.auction = a.id
WHERE a.category = 10""",
}


def _moment(second):
    return f"(TIMESTAMP '2024-01-01 00:00:00' + INTERVAL {second} SECOND)"


def _recent(dice, name, newest, count):
    """One of the `count` ids up to `newest`."""
    return dice.between(name, f"GREATEST(1, {newest} - {count - 1})", newest)


class Nexmark(GeneratedSchema):
    """With `nulls`, updates also write NULL."""

    QUERIES = QUERIES
    TABLES = {
        "person": """id BIGINT PRIMARY KEY, name VARCHAR(40), email VARCHAR(60), city VARCHAR(30), state CHAR(2),
            date_time DATETIME(3)""",
        "auction": """id BIGINT PRIMARY KEY, item_name VARCHAR(40), initial_bid BIGINT, reserve BIGINT,
            date_time DATETIME(3), expires DATETIME(3), seller BIGINT, category INT""",
        "bid": """id BIGINT PRIMARY KEY, auction BIGINT, bidder BIGINT, price BIGINT, channel VARCHAR(20),
            date_time DATETIME(3)""",
    }

    def __init__(self, my, scale=0, seed=1, nulls=False):
        super().__init__(my, seed, nulls)
        bids = max(500, round(1_000_000 * scale))
        self.sizes = {"person": bids // _BIDS_PER_PERSON + 1, "auction": bids // _BIDS_PER_AUCTION + 1, "bid": bids}

    def _statement(self):
        choice = self._random.random()
        if choice < 0.6:
            bid = self._next("bid")
            arrivals = {"person": bid % _BIDS_PER_PERSON == 0, "auction": bid % _BIDS_PER_AUCTION == 0}
            inserts = [self._insert(table, self._next(table)) for table, due in arrivals.items() if due]
            return "; ".join([*inserts, self._insert("bid", bid)])
        (table,) = self._random.choices(["person", "auction", "bid"], [1, 2, 5])
        key = self._any(table)
        if choice < 0.7:
            return f"DELETE FROM {table} WHERE id = {key}"
        # The insert brings back a row that was deleted.
        return f"{self._insert(table, key)}; {self._update(table, f'id = {key}')}"

    def _keys(self, _, numbers):
        return ["id"], f"SELECT n AS id FROM {numbers}"

    def _values(self, table, seed):
        dice = Dice(f"{table}{seed}", "id")
        if table == "person":
            return {
                "name": f"CONCAT('Person ', {dice.between('name', 1, 9999)})",
                "email": f"CONCAT('p', {dice.between('email', 1, 9999)}, '@example.com')",
                "city": dice.one_of("city", ["Bend", "Boise", "Cheyenne", "Phoenix", "Redding", "Seattle"]),
                "state": f"IF(id = 1, 'OR', {dice.one_of('state', _STATES)})",
                "date_time": _moment(f"(id - 1) * {_BIDS_PER_PERSON}"),
            }
        if table == "auction":
            opened = f"(id - 1) * {_BIDS_PER_AUCTION}"
            return {
                "item_name": f"CONCAT('Item ', {dice.between('item', 1, 9999)})",
                "initial_bid": dice.between("initial", 1, 1000),
                "reserve": dice.between("reserve", 1000, 9000),
                "date_time": _moment(opened),
                "expires": _moment(f"{opened} + {dice.between('length', 60, 300)}"),
                "seller": _recent(dice, "seller", f"({opened} DIV {_BIDS_PER_PERSON} + 1)", 100),
                "category": f"IF(id = 1, 10, {dice.between('category', 10, 14)})",
            }
        return {
            "auction": _recent(dice, "auction", f"(id DIV {_BIDS_PER_AUCTION} + 1)", 10),
            "bidder": _recent(dice, "bidder", f"(id DIV {_BIDS_PER_PERSON} + 1)", 100),
            "price": dice.between("price", 1, 10_000),
            "channel": dice.one_of("channel", ["app", "mail", "phone", "web"]),
            "date_time": _moment(f"id + {dice.between('delay', 0, 3)}"),
        }
