"""The shop's tables. LangGraph keeps its checkpoints beside them."""

import os

import psycopg
from psycopg.rows import DictRow, dict_row

SCHEMA = """
CREATE TABLE IF NOT EXISTS orders (id text PRIMARY KEY, status text NOT NULL, payment_intent text NOT NULL);
CREATE TABLE IF NOT EXISTS refunds (ticket text PRIMARY KEY, stripe_id text NOT NULL);
"""


def connect() -> psycopg.Connection[DictRow]:
    return psycopg.connect(os.environ["DATABASE_URL"], autocommit=True, row_factory=dict_row)
