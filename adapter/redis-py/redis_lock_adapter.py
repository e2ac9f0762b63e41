"""lockrig's adapter for python-redis-lock."""

import math
import time

import redis
import redis_lock
from clients import host_and_port
from lockrig import Lease, Run, serve


class PythonRedisLock:
    def __init__(self, run: Run) -> None:
        self.expire = math.ceil(run.ttl_ms / 1000)
        # A waiter blocks in BLPOP for up to a lease, which must not count as a timeout.
        self.redis = redis.Redis(*host_and_port(run.url), socket_timeout=self.expire + 5)
        run.ttl_ms = self.expire * 1000

    def acquire(self, lease: Lease) -> bool:
        lock = lease.handle = redis_lock.Lock(self.redis, lease.name, expire=self.expire)
        if lease.wait_ms == 0:
            return bool(lock.acquire(blocking=False))
        # The library waits for whole seconds, and for one lease at most.
        give_up = time.monotonic() + lease.wait_ms / 1000
        while not lock.acquire(timeout=min(self.expire, math.ceil(lease.wait_ms / 1000))):
            if time.monotonic() >= give_up:
                return False
        return True

    def extend(self, lease: Lease) -> bool:
        try:
            lease.handle.extend()
        except redis_lock.NotAcquired:
            return False
        return True

    def release(self, lease: Lease) -> bool:
        try:
            lease.handle.release()
        except redis_lock.NotAcquired:
            return False
        return True

    def close(self) -> None:
        self.redis.close()


NAME = f"python-redis-lock {redis_lock.__version__}"
serve(PythonRedisLock, NAME, can=["wait", "extend", "threads", "clock"])
