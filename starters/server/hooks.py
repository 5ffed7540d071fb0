"""Puts the workload's records into the app's database, and reads its receipts."""

import json
import sys

from db import SCHEMA, connect, sql

hook, given = sys.argv[1], json.load(sys.stdin)
if hook == "setup":
    connect().executescript(SCHEMA)
    for record, order in given["records"].items():
        sql("INSERT INTO orders VALUES (?, ?)", record.removeprefix("orders/"), order["status"])
elif hook == "change":
    sql("UPDATE orders SET status = ? WHERE id = ?", given["value"]["status"], given["record"].removeprefix("orders/"))
else:
    print(json.dumps([{"id": refund} for (refund,) in sql("SELECT refund FROM jobs WHERE refund IS NOT NULL")]))
