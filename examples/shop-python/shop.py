"""A ticket shop with redis-py's lock and its stock in PostgreSQL.

It is correct unless MISTAKE names one of the mistakes below. GUARD=conditional-write
or GUARD=fencing makes the database refuse the write of a holder whose lease has run out.
"""

import json
import os
import sys
import traceback
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import redis
from psycopg import Connection, Error
from psycopg_pool import ConnectionPool

MISTAKES = (
    "release-before-commit",
    "read-before-lock",
    "wrong-key",
    "ignore-refusal",
    "ignore-error",
    "release-after-refusal",
    "swallow-write-error",
    "check-order-before-lock",
)
MISTAKE = os.environ.get("MISTAKE", "")
GUARD = os.environ.get("GUARD", "")
if MISTAKE not in ("", *MISTAKES) or GUARD not in ("", "conditional-write", "fencing"):
    sys.exit(f"MISTAKE is one of {', '.join(MISTAKES)}; GUARD is conditional-write or fencing")

LEASE_SECONDS = 30
WAIT_SECONDS = 0.5
SOLD, REPEATED, SOLD_OUT, BUSY = 201, 208, 409, 429

locks = redis.Redis.from_url(os.environ["REDIS_URL"])
pool = ConnectionPool(os.environ["DATABASE_URL"], min_size=2, max_size=8, open=True)


def read_stock(db: Connection, item: int) -> int:
    row = db.execute("SELECT stock FROM items WHERE id = %s", [item]).fetchone()
    return int(row[0]) if row else 0


def is_repeat(db: Connection, order: int) -> bool:
    return db.execute("SELECT 1 FROM orders WHERE id = %s", [order]).fetchone() is not None


def write_sale(db: Connection, item: int, order: int, fence: int) -> int:
    update, values = "UPDATE items SET stock = stock - 1 WHERE id = %s", [item]
    if GUARD == "conditional-write":
        update += " AND stock > 0"
    if GUARD == "fencing":
        update, values = update + " AND fence = %s", [item, fence]
    if db.execute(update, values).rowcount == 0:
        return BUSY
    guard = " ON CONFLICT DO NOTHING" if GUARD else ""
    insert = "INSERT INTO orders (id, once) VALUES (%s, %s)" + guard
    if db.execute(insert, [order, order if GUARD else None]).rowcount == 0:
        db.rollback()
        return REPEATED
    return SOLD


def take_fence(db: Connection, item: int) -> int:
    """Shut out every earlier holder, before reading anything."""
    bump = "UPDATE items SET fence = fence + 1 WHERE id = %s RETURNING fence"
    row = db.execute(bump, [item]).fetchone()
    db.commit()
    return int(row[0]) if row else 0


def buy(db: Connection, item: int, order: int) -> int:
    key = f"lock:order:{order}" if MISTAKE == "wrong-key" else f"lock:item:{item}"
    lock = locks.lock(key, timeout=LEASE_SECONDS, sleep=0.02, blocking_timeout=WAIT_SECONDS)
    early_stock = read_stock(db, item) if MISTAKE == "read-before-lock" else None
    early_repeat = is_repeat(db, order) if MISTAKE == "check-order-before-lock" else None
    try:
        if not lock.acquire() and MISTAKE != "ignore-refusal":
            if MISTAKE == "release-after-refusal":
                locks.delete(key)
            return BUSY
    except redis.RedisError:
        if MISTAKE != "ignore-error":
            raise
    try:
        fence = take_fence(db, item) if GUARD == "fencing" else 0
        if is_repeat(db, order) if early_repeat is None else early_repeat:
            return REPEATED
        if (read_stock(db, item) if early_stock is None else early_stock) < 1:
            return SOLD_OUT
        try:
            outcome = write_sale(db, item, order, fence)
            if MISTAKE != "release-before-commit":
                db.commit()
        except Error:
            if MISTAKE != "swallow-write-error":
                raise
            return SOLD
        return outcome
    finally:
        with suppress(redis.RedisError):
            lock.release()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        query = dict(parse_qsl(urlsplit(self.path).query))
        with pool.connection() as db:
            left = read_stock(db, int(query.get("item", 0)))
        self.answer(200, {"left": left})

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        try:
            # Leaving this block commits, which is too late for a lock that is released inside it.
            with pool.connection() as db:
                status = buy(db, body["item"], body["order"])
        except (Error, redis.RedisError):
            traceback.print_exc(limit=0)
            status = 500
        self.answer(status, {})

    def answer(self, status: int, body: dict[str, Any]) -> None:
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, format: str, *args: object) -> None:
        """Keep the log for errors."""


if __name__ == "__main__":
    pool.wait()
    ThreadingHTTPServer.request_queue_size = 128
    ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
