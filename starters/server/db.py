"""The app's tables."""

import sqlite3
from contextlib import closing
from typing import Any

SCHEMA = """
CREATE TABLE IF NOT EXISTS orders (id TEXT PRIMARY KEY, status TEXT);
CREATE TABLE IF NOT EXISTS jobs (id TEXT PRIMARY KEY, call TEXT, state TEXT, reason TEXT, refund TEXT);
"""


def connect() -> sqlite3.Connection:
    return sqlite3.connect("app.db", isolation_level=None)


def sql(statement: str, *values: Any) -> list[Any]:
    """Run one statement as a transaction of its own, and return its rows."""
    with closing(connect()) as db:
        return db.execute(statement, values).fetchall()
