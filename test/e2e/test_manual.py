"""The SQL of the READMEs and the troubleshooting page runs as written, and the manual has no broken link."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [*ROOT.glob("README*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("worker/*/README.md"), ROOT / "CHANGELOG.md"]


def statements(page, language):
    blocks = re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)
    return [line for block in blocks for line in block.splitlines()]


@pytest.mark.parametrize("readme", ["README.md", "README.zh-CN.md"])
def test_the_sql_runs(new_mysql, pg, readme):
    server = new_mysql()
    server.admin.execute("""
        DROP USER cdc; CREATE DATABASE shop; CREATE DATABASE crm; CREATE TABLE crm.leads (id INT PRIMARY KEY);
        CREATE TABLE shop.orders (id INT PRIMARY KEY); INSERT INTO shop.orders VALUES (41), (42)""")
    for statement in statements(readme, "mysql"):
        server.admin.execute(statement)
    pg.execute("DROP EXTENSION mysql_cdc")
    for statement in statements(readme, "sql"):
        pg.execute(statement.replace(":3306", f":{server.port}"))

    server.admin.execute("DELETE FROM shop.orders WHERE id = 42")
    for statement in statements("docs/troubleshooting.md", "sql"):
        pg.execute(statement)
    assert pg.rows("SELECT id, is_deleted FROM shop.orders ORDER BY id") == [(41, False), (42, True)]
    assert pg.value("""SELECT verdict FROM mysql_cdc.trace_row('shop.orders', '{"id": 42}')""").startswith("marked by")


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_to_files_and_headings():
    broken = []
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            linked = page.parent / path if path else page
            if not linked.exists() or (anchor and anchor not in anchors(linked)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"^\| \[.*?\]\(docs/(.*?)\)", (ROOT / "README.md").read_text(), re.MULTILINE))
    assert listed == {page.name for page in ROOT.glob("docs/*.md")}
