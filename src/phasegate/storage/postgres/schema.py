"""The store's tables, as the statements that make each format from the one before.

They are those of the SQLite store, whose schema.py explains them, with `store` and `leases`. JSON is kept as text,
since the hashes cover its exact bytes.
"""

import re
from typing import Any

from psycopg import Connection

from phasegate.contract.exceptions import StoreError

SCHEMA = "phasegate"

# A lease is on a tree if its `notice` is 0, and otherwise on the sending of that notice.
# The functions are what each step's commit does. The server plans a function's statements once for each connection,
# as it would prepared ones, which a pooler may lose.
_FORMAT_1 = """
CREATE TABLE store (id text NOT NULL, format integer NOT NULL);
INSERT INTO store VALUES (gen_random_uuid(), 0);
CREATE TABLE leases (
    root bigint, notice bigint, token text NOT NULL UNIQUE, holder text NOT NULL, expires timestamptz NOT NULL,
    PRIMARY KEY (root, notice));
CREATE TABLE machines (digest text PRIMARY KEY, name text NOT NULL, definition text NOT NULL);
CREATE TABLE runs (
    number bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, id text COLLATE "C" NOT NULL UNIQUE,
    started float8 NOT NULL, brief text NOT NULL);
CREATE TABLE tasks (run bigint, number bigint, task text NOT NULL, PRIMARY KEY (run, number));
CREATE TABLE errors (run bigint, number bigint, entry text NOT NULL, PRIMARY KEY (run, number));
CREATE TABLE heads (
    run bigint PRIMARY KEY, seq bigint NOT NULL, hash bytea NOT NULL, state text NOT NULL,
    updated float8 NOT NULL, machine text NOT NULL, position text NOT NULL,
    version bigint NOT NULL DEFAULT 0, waiting integer NOT NULL DEFAULT 0, due float8, refusal text);
CREATE INDEX ON heads (state, run);
CREATE INDEX ON heads (run) WHERE waiting = 1;
CREATE INDEX ON heads (due) WHERE due IS NOT NULL;
CREATE TABLE trail (
    run bigint, seq bigint, at float8 NOT NULL, kind text NOT NULL, source text, step bigint, attempt bigint,
    task bigint, code text, target text, rule text, reason text, author text, streak bigint, steps bigint,
    outcome text, detail text, hash bytea NOT NULL, place bigint NOT NULL,
    rowid bigint GENERATED ALWAYS AS IDENTITY UNIQUE, PRIMARY KEY (run, seq));
CREATE TABLE children (
    run bigint PRIMARY KEY, id text NOT NULL, parent bigint NOT NULL, step bigint NOT NULL,
    root bigint NOT NULL, version bigint NOT NULL);
CREATE INDEX ON children (id);
CREATE INDEX ON children (parent, step);
CREATE INDEX ON children (root, version);
CREATE TABLE notices (
    number bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, root bigint NOT NULL, notice text NOT NULL);
CREATE INDEX ON notices (root);
CREATE TABLE tags (run bigint, name text, value text NOT NULL, PRIMARY KEY (run, name));
CREATE INDEX ON tags (name, value, run);
CREATE TABLE progress (root bigint, number bigint, item text NOT NULL, PRIMARY KEY (root, number));
CREATE FUNCTION lock_if_unmoved(root_id text, seen bigint, held text) RETURNS void LANGUAGE plpgsql AS $$ BEGIN
    PERFORM pg_advisory_xact_lock(hashtext('phasegate'), hashtext(root_id));
    IF (SELECT (SELECT version FROM phasegate.heads WHERE run = root) FROM phasegate.leases WHERE token = held)
        IS DISTINCT FROM seen THEN
        RAISE serialization_failure USING MESSAGE = 'the run has moved on, or has another driver';
    END IF;
END $$;
CREATE FUNCTION put(entries json, head json) RETURNS void LANGUAGE plpgsql AS $$
DECLARE new phasegate.heads := json_populate_record(NULL::phasegate.heads, head); BEGIN
    INSERT INTO phasegate.trail OVERRIDING USER VALUE
        SELECT * FROM json_populate_recordset(NULL::phasegate.trail, entries);
    UPDATE phasegate.heads SET (seq, hash, state, updated, machine, position, version, waiting, due, refusal) = (
        new.seq, new.hash, new.state, new.updated, new.machine, new.position, new.version, new.waiting, new.due, NULL)
        WHERE run = new.run;
END $$
"""
_FORMATS = (_FORMAT_1,)
FORMAT = len(_FORMATS)

TABLES = re.findall(r"CREATE TABLE (\w+)", "".join(_FORMATS))


def migrate(connection: Connection[Any], where: str) -> str:
    """Bring the store to the present format, and return its id. One that is there already needs no right to create."""
    if _format_of(connection, where) < FORMAT:
        with connection.transaction():
            # Of processes that start together, one migrates, and the rest wait here and then find nothing to do.
            connection.execute("SET TRANSACTION ISOLATION LEVEL READ COMMITTED")
            connection.execute("SELECT pg_advisory_xact_lock(hashtext('phasegate schema'), 0)")
            if not connection.execute("SELECT 1 FROM pg_namespace WHERE nspname = %s", [SCHEMA]).fetchone():
                connection.execute(f"CREATE SCHEMA {SCHEMA}")
            connection.execute(f"SET LOCAL search_path = {SCHEMA}")
            for statements in _FORMATS[_format_of(connection, where) :]:
                connection.execute(statements)
            connection.execute(f"UPDATE {SCHEMA}.store SET format = {FORMAT}")
    [(store_id,)] = connection.execute(f"SELECT id FROM {SCHEMA}.store")
    return str(store_id)


def _format_of(connection: Connection[Any], where: str) -> int:
    """0 if there are no tables yet. Raises unless that is so, or they are a store that we can read."""
    found = {name for (name,) in connection.execute("SELECT tablename FROM pg_tables WHERE schemaname = %s", [SCHEMA])}
    if not found:
        return 0
    if not {"store", "trail"} <= found:
        message = f"The schema {SCHEMA} in {where} has some other program's tables, and is not a phasegate store."
        raise StoreError(message, "Name another database.")
    [(version,)] = connection.execute(f"SELECT format FROM {SCHEMA}.store")
    if version > FORMAT:
        message = f"{where} has store format {version}, and this phasegate reads up to format {FORMAT}."
        raise StoreError(message, "Upgrade phasegate to open it.")
    return int(version)
