"""Transfers between tables, whose totals agree only in a state that holds whole transactions, each exactly once."""

import random

ACCOUNTS = 20
TABLES = ("checking", "savings", "journal")


class Bank:
    """Money moves from `checking` to `savings`, and `journal`, which has no key, records each move."""

    def __init__(self, my, seed):
        self._my = my.session()
        self._random = random.Random(seed)
        self._schema = my.name
        accounts = ", ".join(f"({account}, 0)" for account in range(ACCOUNTS))
        my.execute(f"""
            CREATE TABLE checking (id INT PRIMARY KEY, balance BIGINT NOT NULL);
            CREATE TABLE savings (id INT PRIMARY KEY, balance BIGINT NOT NULL);
            CREATE TABLE journal (account INT, amount BIGINT);
            INSERT INTO checking VALUES {accounts};
            INSERT INTO savings VALUES {accounts}""")

    def map(self, cdc):
        cdc.add_table("checking")
        cdc.add_table("savings", on_delete="soft")
        cdc.add_table("journal")
        cdc.wait()

    def transfer(self):
        """Also closes and reopens accounts and merges journal rows, so that there are deletes and key changes."""
        account, amount = self._random.randrange(ACCOUNTS), self._random.randint(1, 3)
        savings = f"id IN ({account}, {account + ACCOUNTS})"
        statements = [
            f"UPDATE checking SET balance = balance - {amount} WHERE id = {self._random.randrange(ACCOUNTS)}",
            f"INSERT INTO journal VALUES ({account}, {amount})",
            f"UPDATE savings SET balance = balance + {amount} WHERE {savings}",
        ]
        if self._random.random() < 0.1:
            statements.append(f"UPDATE savings SET id = (id + {ACCOUNTS}) % {2 * ACCOUNTS} WHERE {savings}")
        if self._random.random() < 0.1:
            statements += [
                f"SELECT SUM(amount) INTO @total FROM journal WHERE account = {account}",
                f"DELETE FROM journal WHERE account = {account}",
                f"INSERT INTO journal VALUES ({account}, @total)",
            ]
        ending = "ROLLBACK" if self._random.random() < 0.05 else "COMMIT"
        self._my.execute("; ".join(["BEGIN", *statements, ending]))

    def audit(self, pg):
        """Asserts, in one snapshot of the targets, that the books agree. Returns the money moved so far."""
        ((taken, given, recorded, accounts),) = pg.rows(f"""
            SELECT (SELECT -sum(balance) FROM {self._schema}.checking),
                   (SELECT sum(balance) FROM {self._schema}.savings_live),
                   (SELECT coalesce(sum(amount), 0) FROM {self._schema}.journal),
                   (SELECT count(*) FROM {self._schema}.savings_live)""")
        assert taken == given == recorded, f"half a transfer: {taken} taken, {given} given, {recorded} recorded"
        assert accounts == ACCOUNTS, f"half a key change: {accounts} savings accounts"
        return taken
