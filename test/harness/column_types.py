"""What PostgreSQL's catalog says of a target's columns."""


def types_of(pg, target):
    """Each column's type by its name, without a schema. For an enum type, the list of its labels."""
    rows = pg.rows(
        r"""SELECT attname, regexp_replace(format_type(atttypid, atttypmod), '^\w+\.', ''),
                   (SELECT array_agg(enumlabel::text ORDER BY enumsortorder) FROM pg_enum WHERE enumtypid = atttypid)
            FROM pg_attribute WHERE attrelid = %s::regclass AND attnum > 0 AND NOT attisdropped
              AND attname NOT IN ('is_deleted', 'deleted_at', '_cdc_source', '_cdc_table')""",
        [target],
    )
    return {name: labels or type_name for name, type_name, labels in rows}


def enum_types(pg):
    return pg.column("SELECT typname FROM pg_type WHERE typtype = 'e' ORDER BY 1")


def file_of(pg, target):
    """It changes when the table is rewritten."""
    return pg.value("SELECT pg_relation_filenode(%s::regclass)", [target])
