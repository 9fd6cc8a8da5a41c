"""Random changes to one table, beside a model of what each delete mode makes of them when applied one at a time."""

import random

COLUMNS = "id INT PRIMARY KEY, zone INT NOT NULL, note VARCHAR(20)"


class Model:
    """Changes `my`'s table `t`, which has COLUMNS. `changes` lists them as history would: (op, id, zone, note)."""

    def __init__(self, my, seed, keys=30):
        self.changes = []
        self._my = my
        self._random = random.Random(seed)
        self._keys = keys
        self._rows = {}
        self._serial = 0

    def transact(self, statements):
        self._my.execute("; ".join(["BEGIN", *(self._statement() for _ in range(statements)), "COMMIT"]))

    def expected(self, on_delete):
        """The target's rows, in order, as (id, zone, note, is marked)."""
        rows = {}
        for op, key, *values in self.changes:
            if op in ("+I", "+U"):
                rows[key] = (key, *values, False)
            elif op == "-D" and on_delete == "hard":
                del rows[key]
            elif op == "-D" and on_delete == "soft":
                rows[key] = (*rows[key][:3], True)
        return sorted(rows.values())

    def _statement(self):
        key, other = self._random.randrange(self._keys), self._random.randrange(self._keys)
        self._serial += 1
        zone, note = self._random.randrange(3), f"n{self._serial}"
        if key not in self._rows:
            self._put("+I", key, zone, note)
            return f"INSERT INTO t VALUES ({key}, {zone}, '{note}')"
        old = self._rows.pop(key)
        choice = self._random.random()
        if choice < 0.3:
            self.changes.append(("-D", key, *old))
            return f"DELETE FROM t WHERE id = {key}"
        if choice < 0.5 and other != key and other not in self._rows:
            self.changes.append(("-D", key, *old))
            self._put("+I", other, *old)
            return f"UPDATE t SET id = {other} WHERE id = {key}"
        self.changes.append(("-U", key, *old))
        if choice < 0.75:
            self._put("+U", key, old[0], note)
            return f"UPDATE t SET note = '{note}' WHERE id = {key}"
        self._put("+U", key, zone, note)
        return f"UPDATE t SET zone = {zone}, note = '{note}' WHERE id = {key}"

    def _put(self, op, key, zone, note):
        self._rows[key] = (zone, note)
        self.changes.append((op, key, zone, note))


def target_rows(pg, target, on_delete):
    """In the form of Model.expected."""
    marked = "is_deleted::int = 1" if on_delete == "soft" else "false"
    return pg.rows(f"SELECT id, zone, note, {marked} FROM {target} ORDER BY id")
