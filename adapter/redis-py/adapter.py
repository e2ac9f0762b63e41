"""lockrig's adapter for redis-py's Lock."""

import redis
from clients import connect, poll_interval, seconds
from lockrig import Lease, Run, serve
from redis.exceptions import LockNotOwnedError
from redis.lock import Lock


class RedisPyLock:
    def __init__(self, run: Run) -> None:
        self.redis, self.ttl_ms = connect(run), run.ttl_ms
        self.locks: dict[str, Lock] = {}  # threads share these, as each keeps a token per thread

    def acquire(self, lease: Lease) -> bool:
        new = Lock(self.redis, lease.name, seconds(self.ttl_ms), poll_interval(self.ttl_ms))
        lock = lease.handle = self.locks.setdefault(lease.name, new)
        return bool(lock.acquire(blocking=lease.wait_ms > 0, blocking_timeout=lease.wait_ms / 1000))

    def extend(self, lease: Lease) -> bool:
        try:
            lease.handle.reacquire()
        except LockNotOwnedError:
            return False
        return True

    def release(self, lease: Lease) -> bool:
        try:
            lease.handle.release()
        except LockNotOwnedError:
            return False
        return True

    def close(self) -> None:
        self.redis.close()


serve(RedisPyLock, f"redis-py {redis.__version__}", can=["wait", "extend", "threads", "clock"])
