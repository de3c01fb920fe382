"""A large PostgreSQL project, quickly: the first items come by real ingest, and SQL copies their rows."""

import psycopg

TEXTS = ("ledger_itemrecord", "ledger_searchdocument", "ledger_searchlines")
_APART = 10_000_000  # a copy's key is its original's plus a multiple of this


def multiply(url, originals, total, texts=TEXTS):
    """Bring the first `originals` items up to `total`. Each copy has names of its own, and is a little older.

    `texts` are the tables of records and search documents to copy. A search on shape reads none of them.
    """
    with psycopg.connect(url, autocommit=True) as database:
        database.execute("SET session_replication_role = replica")  # no foreign key is checked
        ((had,),) = database.execute("SELECT count(*) FROM ledger_item WHERE origin <> 'release'")
        ((last,),) = database.execute("SELECT last FROM ledger_sequence")

        def copy(table, key, changes):
            names = [column.name for column in database.execute(f"SELECT * FROM {table} LIMIT 0").description]
            names = [name for name in names if name != "id" or key == "id"]
            values = [(changes | {key: f"{key} + n * {_APART}::bigint"}).get(name, f'"{name}"') for name in names]
            for n in range(had // originals, total // originals):
                database.execute(
                    f"INSERT INTO {table} ({', '.join(f'{chr(34)}{name}{chr(34)}' for name in names)}) "
                    f"SELECT {', '.join(values)} FROM {table}, (SELECT {n} AS n) copy WHERE {key} <= {originals}"
                )

        item = {
            "uuid": "gen_random_uuid()",
            "item_id": "item_id || '-' || n",
            "sequence": f"sequence + {last - had} + n * {originals}",
            "created_at": "created_at - n * interval '2 hours'",
            "finished_at": "finished_at - n * interval '2 hours'",
        }
        copy("ledger_item", "id", item)
        copy("ledger_step", "item_id", {})
        for table in texts:
            copy(table, "item_id", {})
        database.execute(f"UPDATE ledger_sequence SET last = {last + total - had}")
        database.execute("UPDATE drift_cursor SET sequence = (SELECT last FROM ledger_sequence)")
        database.execute("SELECT setval(pg_get_serial_sequence('ledger_item', 'id'), max(id)) FROM ledger_item")
        database.execute("VACUUM ANALYZE")
