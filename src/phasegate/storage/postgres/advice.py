"""Turn an error from PostgreSQL into its cause and its remedy."""

import psycopg
from psycopg import errors

from phasegate.contract.exceptions import StoreError
from phasegate.storage.postgres.schema import SCHEMA

_PASSING = ("08", "57P", "25P03", "40", "53300")
"""The codes of a broken connection, a restart, a transaction that the server ended, and too many connections."""


def will_pass(error: psycopg.Error) -> bool:
    return error.sqlstate.startswith(_PASSING) if error.sqlstate else isinstance(error, psycopg.OperationalError)


def store_error(where: str, error: psycopg.Error) -> StoreError:
    cause = str(error).partition("\n")[0]
    # To a role that may not use a schema, the server says that there is none to create tables in.
    if isinstance(error, errors.InsufficientPrivilege | errors.InvalidSchemaName):
        return StoreError(
            f"The role of {where} may not make or use the store's tables ({cause}).",
            f"Have the database's owner run `CREATE SCHEMA {SCHEMA} AUTHORIZATION the_role`, or, if that schema is"
            " there, grant the role USAGE and CREATE on it, and the use of its tables.",
        )
    # An error in connecting has no code.
    if not error.sqlstate and ("password" in cause or "authentication" in cause):
        return StoreError(
            f"The server of {where} refused the login ({cause}).",
            "Check the user and the password, which is read from the URL, PGPASSWORD or ~/.pgpass.",
        )
    if will_pass(error):
        return StoreError(
            f"Cannot reach {where} ({cause}).",
            "Check the URL's host, port and database, and that the server is running. No commit was lost.",
        )
    return StoreError(f"Cannot use {where} ({cause}).", "See the server's log. No commit was lost.")
