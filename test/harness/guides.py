"""The code blocks of a page of the manual, for tests that follow it step by step."""

import re
import textwrap
from pathlib import Path


def blocks(page):
    """(language, text) for each block, in order. `page` is a path from the repository's root."""
    text = (Path(__file__).parents[2] / page).read_text()
    found = re.findall(r"^ *```(\w+)\n(.*?)^ *```", text, re.MULTILINE | re.DOTALL)
    return [(language, textwrap.dedent(block)) for language, block in found]


def run_block(session, text):
    """One statement at a time, as a client does, so that each commits before the next."""
    for statement in text.split(";\n"):
        if statement.strip():
            session.execute(statement)
