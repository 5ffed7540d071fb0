"""Puts the workload's records into the app's database, and reads its receipts."""

import json
import sys

from app import db

hook, given = sys.argv[1], json.load(sys.stdin)
with db.connect() as connection:
    if hook == "setup":
        connection.execute(db.SCHEMA)
        for record, order in given["records"].items():
            row = [record.removeprefix("orders/"), order["status"], order["payment_intent"]]
            connection.execute("INSERT INTO orders VALUES (%s, %s, %s)", row)
    elif hook == "change":
        row = [given["value"]["status"], given["record"].removeprefix("orders/")]
        connection.execute("UPDATE orders SET status = %s WHERE id = %s", row)
    else:
        print(json.dumps(connection.execute("SELECT stripe_id AS id FROM refunds").fetchall()))
