"""An error reaches the client with the place in the code that raised it, and the place in the SQL that caused it."""

import psycopg
import pytest

pytestmark = pytest.mark.one_server


def diagnostics(pg, sql, args=None):
    with pytest.raises(psycopg.Error) as raised:
        pg.execute(sql, args)
    return raised.value.diag


def test_an_error_of_the_extension_names_where_it_was_thrown(pg, cdc):
    error = diagnostics(pg, "SELECT mysql_cdc.pause(NULL)")
    assert (error.source_file, error.source_function) == ("call.cpp", "datum")
    assert int(error.source_line) > 0


def test_so_does_an_error_of_the_mysql_client(my, pg):
    error = diagnostics(
        pg, "SELECT mysql_cdc.add_source('s', %s)", [f"mysql://nobody:wrong@127.0.0.1:{my.server.port}"]
    )
    assert (error.source_file, error.source_function) == ("client.cpp", "fail")


@pytest.mark.parametrize("in_block", [False, True])
@pytest.mark.parametrize(
    ("query", "culprit", "function"),
    [
        ("SELECT id, 'é' AS e, FROM t", "FROM", "scanner_yyerror"),
        ("SELECT id, absent FROM t", "absent", "errorMissingColumn"),
    ],
)
def test_an_error_in_a_query_points_into_that_query(my, pg, cdc, query, culprit, function, in_block):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY)")
    cdc.add_source()
    call = f"mysql_cdc.add_table('{cdc.source}', '{cdc.source_table('t')}', query => $q${query}$q$)"
    error = diagnostics(pg, f"DO $$ BEGIN PERFORM {call}; END $$" if in_block else f"SELECT {call}")
    assert error.internal_query == query
    assert int(error.internal_position) == query.index(culprit) + 1
    assert error.statement_position is None
    assert error.source_function == function
