"""Writes the script of a seed, in the format of the cases.

Each seed has some of the themes. A script with all of them would spread its steps too thinly to set a fault up, and
would resync so often that wrong rows were mended before a check.
"""

import random

from harness.repairs import ASKED_FOR

from . import ddl, mappings
from .script import STEPS, TABLES, Script

# How likely a script is to have each.
THEMES = {
    "repairs": 0.7,  # Without it, the script does nothing that may cause a resync, and fails if there is one.
    "database": 0.5,
    "single tables": 0.4,  # Also whenever there is no database.
    "routes": 0.3,
    "moves": 0.7,
    "new keys": 0.5,
    "transforms": 0.5,
    "slow copies": 0.4,
    "odd names": 0.4,
    "views": 0.4,
    "evolve": 0.3,
    "history": 0.4,
    "indexes": 0.4,
    "native types": 0.4,
    "exclusions": 0.3,
    "queries": 0.4,
    "cut-over": 0.25,
}
# The resyncs that timing or a user's call causes, whatever the script does in MySQL.
_UNAVOIDABLE = [
    *ASKED_FOR,
    "cascades relied on",
    "while that table was being synced",
    "while its rows were being read",
    "while its parent changed",
    "before its definition was read",  # of a table that a new foreign key has just made matter
    "was dropped while it cascaded",
    "a column that the query reads changed",
]
_NO_RESYNC = (
    f"SELECT count(*) = 0 FROM mysql_cdc.events WHERE kind = 'resync' AND message !~ '{'|'.join(_UNAVOIDABLE)}'"
)


def themes_of(seed):
    """A theme's lot depends on no other's, so a new one leaves the others as they are."""
    themes = {theme for theme, chance in THEMES.items() if random.Random(f"{seed} {theme}").random() < chance}
    if {"routes", "new keys"} <= themes:
        themes.discard("moves")  # A shard that is made anew would lack the key that the others have by then.
    return themes if "database" in themes else themes | {"single tables"}


def write_script(seed, themes, length=120):
    """A list of steps, as in Case.steps."""
    script = Script(seed, themes)
    if "evolve" in themes:
        script.call("alter_source", "'src'", "on_ddl => 'evolve'")
    for table in TABLES:
        script.create(table)
    for _ in range(script.random.randrange(2, 7)):
        ddl.add_foreign_key(script)
    for theme, first_steps in [
        ("database", [mappings.map_database]),
        ("routes", [mappings.add_route]),
        ("single tables", [mappings.add_table] * 3),
        ("views", [mappings.add_view] * 2),
        ("queries", [mappings.add_query] * 2),
    ]:
        for step in first_steps * (theme in themes):
            step(script)
    steps, weights = zip(*[(step, weight) for step, weight, needed in STEPS if needed <= themes], strict=True)
    for step in script.random.choices(steps, weights, k=length):
        step(script)
    mappings.check(script)
    return script.steps + [("true", _NO_RESYNC)] * ("repairs" not in themes)
