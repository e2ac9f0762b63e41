"""lockrig's adapter for redis-py's asyncio Lock."""

import asyncio

import redis.asyncio
from clients import host_and_port, poll_interval, seconds
from lockrig import Lease, Run, serve
from redis.asyncio.lock import Lock
from redis.exceptions import LockNotOwnedError


class AsyncioLock:
    def __init__(self, run: Run) -> None:
        host, port = host_and_port(run.url)
        self.redis, self.ttl_ms = redis.asyncio.Redis(host=host, port=port), run.ttl_ms

    async def acquire(self, lease: Lease) -> bool:
        # A new Lock each time, since the tasks of one thread would share its token.
        lock = Lock(self.redis, lease.name, seconds(self.ttl_ms), poll_interval(self.ttl_ms))
        lease.handle = lock
        wait = lease.wait_ms / 1000
        return bool(await lock.acquire(blocking=wait > 0, blocking_timeout=wait))

    async def extend(self, lease: Lease) -> bool:
        try:
            await lease.handle.reacquire()
        except LockNotOwnedError:
            return False
        return True

    async def release(self, lease: Lease) -> bool:
        try:
            await lease.handle.release()
        except LockNotOwnedError:
            return False
        except asyncio.CancelledError:
            await lease.handle.release()  # as a task's clean-up would
            raise
        return True

    async def close(self) -> None:
        await self.redis.aclose()


NAME = f"redis-py {redis.__version__} asyncio"
serve(AsyncioLock, NAME, can=["wait", "extend", "threads", "cancel", "clock"])
