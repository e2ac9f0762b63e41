"""A correct lock on redis-py's asyncio, with no Lua: WATCH and MULTI guard extend and release."""

import asyncio
from collections.abc import Callable
from secrets import token_hex
from time import monotonic, time

from lockrig import Lease, Run, serve
from redis.asyncio import Redis
from redis.asyncio.client import Pipeline
from redis.exceptions import RedisError


class TransactionLock:
    def __init__(self, run: Run) -> None:
        self.redis = Redis.from_url(run.url, socket_timeout=1, decode_responses=True)
        self.ttl_ms, self.valid_ms = run.ttl_ms, run.ttl_ms * 0.99 - 2

    async def acquire(self, lease: Lease) -> bool:
        lease.handle, lease.until_ms = token_hex(16), time() * 1000 + self.valid_ms
        asked = monotonic()
        try:
            granted = await self.redis.set(lease.name, lease.handle, nx=True, px=self.ttl_ms)
        except (RedisError, asyncio.CancelledError):
            await self.release(lease)  # the key may have been set
            raise
        if granted and (monotonic() - asked) * 1000 > self.valid_ms:
            await self.release(lease)
            return False
        return bool(granted)

    async def extend(self, lease: Lease) -> bool:
        lease.until_ms = time() * 1000 + self.valid_ms
        return await self.if_owner(lease, lambda pipe: pipe.pexpire(lease.name, self.ttl_ms))

    async def release(self, lease: Lease) -> bool:
        return await self.if_owner(lease, lambda pipe: pipe.unlink(lease.name))

    async def if_owner(self, lease: Lease, change: Callable[[Pipeline], object]) -> bool:
        """A WatchError leaves the outcome unknown: a broken connection raises it too."""
        async with self.redis.pipeline() as pipe:
            await pipe.watch(lease.name)
            if await pipe.get(lease.name) != lease.handle:
                return False
            pipe.multi()
            change(pipe)
            return bool((await pipe.execute())[0])

    async def close(self) -> None:
        await self.redis.aclose()


CAN = ["extend", "threads", "cancel", "clock"]
serve(TransactionLock, "WATCH and MULTI on redis-py's asyncio", CAN, poll_ms=10)
