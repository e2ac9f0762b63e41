"""Locks whose flaws show only as they are deployed: `python3 deployed.py NAME`.

It needs lockrig.py, from the Python template, on PYTHONPATH.
"""

import asyncio
import contextlib
import sys
import time
from secrets import token_hex
from typing import Any, ClassVar
from urllib.parse import urlparse

from lockrig import Lease, Run, serve

IF_MINE = "if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end "
RELEASE = IF_MINE + "return redis.call('DEL', KEYS[1])"
EXPIRE = IF_MINE + "return redis.call('PEXPIRE', KEYS[1], ARGV[2])"
ADD = IF_MINE + "return redis.call('PEXPIRE', KEYS[1], redis.call('PTTL', KEYS[1]) + ARGV[2])"


class Correct:
    can: ClassVar[list[str]] = ["threads", "cancel", "clock"]

    def __init__(self, run: Run) -> None:
        self.url, self.ttl_ms, self.ttl = urlparse(run.url), run.ttl_ms, run.ttl_ms / 1000
        self.idle: list[tuple[asyncio.StreamReader, asyncio.StreamWriter]] = []
        self.watchdogs: dict[str, asyncio.Task[None]] = {}

    async def redis(self, *command: object) -> Any:
        reader, writer = (
            self.idle.pop()
            if self.idle
            else await asyncio.open_connection(self.url.hostname, self.url.port)
        )
        try:
            words = [str(word).encode() for word in command]
            writer.write(
                b"*%d\r\n" % len(words)
                + b"".join(b"$%d\r\n%s\r\n" % (len(word), word) for word in words)
            )
            line = (await asyncio.wait_for(reader.readline(), 1)).decode()
            kind, rest = line[:1], line[1:-2]
            if kind in ("", "-"):
                raise OSError(rest or "connection closed")
            if kind == "$":
                value: object = (
                    None
                    if rest == "-1"
                    else (await reader.readexactly(int(rest) + 2))[:-2].decode()
                )
            else:
                value = int(rest) if kind == ":" else rest
        except BaseException:
            writer.close()
            raise
        self.idle.append((reader, writer))
        return value

    def token(self) -> str:
        return token_hex(8)

    async def acquire(self, lease: Lease) -> bool:
        lease.handle = self.token()
        return bool(await self.redis("SET", lease.name, lease.handle, "NX", "PX", self.ttl_ms))

    async def release(self, lease: Lease) -> bool:
        if watchdog := self.watchdogs.pop(lease.handle, None):
            watchdog.cancel()
        return bool(await self.redis("EVAL", RELEASE, 1, lease.name, lease.handle))

    async def close(self) -> None:
        for watchdog in self.watchdogs.values():
            watchdog.cancel()
        for _, writer in self.idle:
            writer.close()


class TokenInField(Correct):
    async def acquire(self, lease: Lease) -> bool:
        if granted := await super().acquire(lease):
            self.latest = lease
        return granted

    async def release(self, _: Lease) -> bool:
        return await super().release(self.latest)


class ProcessToken(Correct):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self.mine = super().token()

    def token(self) -> str:
        return self.mine


class SetNXGetSet(Correct):
    async def acquire(self, lease: Lease) -> bool:
        now = time.time() * 1000
        lease.handle, lease.until_ms = str(now + self.ttl_ms), now + self.ttl_ms - 2
        if await self.redis("SETNX", lease.name, lease.handle):
            return True
        theirs = await self.redis("GET", lease.name)
        return (
            bool(theirs)
            and float(theirs) < now
            and await self.redis("GETSET", lease.name, lease.handle) in (theirs, None)
        )


class Renewing(Correct):
    can: ClassVar[list[str]] = [*Correct.can, "renew", "lost"]

    async def acquire(self, lease: Lease) -> bool:
        until = time.monotonic() + self.ttl
        if granted := await super().acquire(lease):
            self.watchdogs[lease.handle] = asyncio.create_task(self.renew(lease, until))
        return granted

    def next_deadline(self, _: float, asked: float) -> float:
        return asked + self.ttl

    async def renew(self, lease: Lease, until: float) -> None:
        while time.monotonic() < until:
            await asyncio.sleep(self.ttl / 4)
            asked = time.monotonic()
            with contextlib.suppress(OSError, asyncio.TimeoutError):
                if not await asyncio.wait_for(
                    self.redis("EVAL", EXPIRE, 1, lease.name, lease.handle, self.ttl_ms),
                    self.ttl / 4,
                ):
                    break
                until = self.next_deadline(until, asked)
        lease.lost()


class CreepingWatchdog(Renewing):
    def next_deadline(self, until: float, _: float) -> float:
        return until + self.ttl


class FallsBehind(Renewing):
    """Each renewal adds the time that the watchdog slept, and not what the last one took."""

    can: ClassVar[list[str]] = ["renew"]

    async def renew(self, lease: Lease, _: float) -> None:
        while True:
            await asyncio.sleep(self.ttl / 4)
            with contextlib.suppress(OSError, asyncio.TimeoutError):
                await self.redis("EVAL", ADD, 1, lease.name, lease.handle, self.ttl_ms // 4 + 4)


class ShieldsAcquire(Renewing):
    """A cancelled acquire goes on, and starts a watchdog that nobody will stop."""

    async def acquire(self, lease: Lease) -> bool:
        return await asyncio.shield(super().acquire(lease))


class IgnoresOffset(Correct):
    """It declares a clock, and states its deadlines on another."""

    async def acquire(self, lease: Lease) -> bool:
        lease.until_ms = time.clock_gettime(time.CLOCK_REALTIME) * 1000 + self.ttl_ms - 2
        return await super().acquire(lease)


kind = globals()[sys.argv[1]]
serve(kind, kind.__name__, kind.can)
