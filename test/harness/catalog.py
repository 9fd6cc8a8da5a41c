"""Describes the installed extension as lines of text, so that two databases can be compared."""

_MEMBERS = """
    WITH member AS (
      SELECT classid, objid FROM pg_depend
      WHERE deptype = 'e' AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'mysql_cdc')),
    relation AS (SELECT c.*, c.oid::regclass AS name FROM member, pg_class c WHERE (classid, objid) = (tableoid, oid)),
    routine AS (SELECT p.*, p.oid::regprocedure AS name FROM member, pg_proc p WHERE (classid, objid) = (tableoid, oid))
"""
_DEFINITIONS = [
    "extversion FROM pg_extension WHERE extname = 'mysql_cdc'",
    """pg_describe_object(classid, objid, 0), description
       FROM member LEFT JOIN pg_description ON (classoid, objoid) = (classid, objid)""",
    """name, relkind, relpersistence, relowner::regrole, reloptions, relrowsecurity, relreplident, pg_get_viewdef(oid)
       FROM relation""",
    """name, rank() OVER (PARTITION BY name ORDER BY attnum), attname, format_type(atttypid, atttypmod), attnotnull,
       attstorage, attidentity, attcollation::regcollation, pg_get_expr(adbin, adrelid)
       FROM relation r JOIN pg_attribute ON attrelid = r.oid LEFT JOIN pg_attrdef ON (adrelid, adnum) = (r.oid, attnum)
       WHERE attnum > 0 AND NOT attisdropped""",
    "name, conname, pg_get_constraintdef(c.oid) FROM relation r JOIN pg_constraint c ON conrelid = r.oid",
    "pg_get_indexdef(indexrelid) FROM relation JOIN pg_index ON indrelid = oid",
    "pg_get_triggerdef(t.oid), tgenabled FROM relation r JOIN pg_trigger t ON tgrelid = r.oid",
    "name, seqtypid::regtype, seqstart, seqincrement FROM relation JOIN pg_sequence ON seqrelid = oid",
    "pg_get_functiondef(oid), proowner::regrole FROM routine",
    "evtname, evtevent, evtfoid::regproc, evtenabled, evttags FROM pg_event_trigger WHERE evtname ^@ 'mysql_cdc'",
    "fdwname, fdwhandler::regproc, fdwvalidator::regproc FROM pg_foreign_data_wrapper WHERE fdwname = 'mysql_cdc'",
    "'dumped', unnest(extconfig)::regclass, unnest(extcondition) FROM pg_extension WHERE extname = 'mysql_cdc'",
]
_GRANTS = [
    """relname, a.grantee::regrole, a.privilege_type, a.is_grantable, a.grantor::regrole
       FROM relation, aclexplode(relacl) a WHERE a.grantee <> relowner""",
    """proname, a.grantee::regrole, a.privilege_type, a.is_grantable, a.grantor::regrole
       FROM routine, aclexplode(coalesce(proacl, acldefault('f', proowner))) a WHERE a.grantee <> proowner""",
]


def _lines(pg, queries):
    return sorted(" | ".join(map(str, row)) for query in queries for row in pg.rows(f"{_MEMBERS} SELECT {query}"))


def definitions(pg):
    """Every member of the extension with its definition, owner and comment, and what pg_dump takes of it."""
    return _lines(pg, _DEFINITIONS)


def grants(pg):
    """What roles other than the owner may do with the extension's relations and functions."""
    return _lines(pg, _GRANTS)


def signatures(pg):
    """The functions, and the columns of tables and views, without a closing bracket: later versions only append."""
    return _lines(
        pg,
        [
            "proname || '(' || pg_get_function_arguments(oid) FROM routine",
            "proname || ' returns ' || rtrim(pg_get_function_result(oid), ')') FROM routine",
            """relname || ': ' || string_agg(attname || ' ' || format_type(atttypid, atttypmod), ', ' ORDER BY attnum)
               FROM relation JOIN pg_attribute ON attrelid = oid
               WHERE relkind IN ('r', 'v') AND attnum > 0 AND NOT attisdropped GROUP BY relname""",
        ],
    )
