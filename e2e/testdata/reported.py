"""Locks with bugs that were reported against real libraries: `python3 reported.py NAME [fixed]`."""

import contextlib
import random
import sys
import threading
import time
from secrets import token_hex

import redis
from lockrig import serve

FIXED = "fixed" in sys.argv
IF_MINE = "if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end return redis.call"


class Plain:
    can = ()

    def __init__(self, run):
        self.redis = redis.Redis.from_url(run.url, socket_timeout=1, decode_responses=True)
        self.ms = run.ttl_ms

    def token(self):
        return token_hex(16)

    def acquire(self, lease):
        lease.handle = self.token()
        return bool(self.redis.set(lease.name, lease.handle, nx=True, px=self.ms))

    def release(self, lease):
        return bool(self.redis.eval(IF_MINE + "('DEL', KEYS[1])", 1, lease.name, lease.handle))

    def close(self):
        self.redis.close()


class GuardedDel(Plain):
    """A fixed lease of 5 s, and a plain DEL that is sent only before the holder's own deadline."""

    def __init__(self, run):
        run.ttl_ms = 5000
        super().__init__(run)
        self.redis = redis.Redis.from_url(run.url)

    def acquire(self, lease):
        deadline, granted = time.monotonic() + self.ms / 1000 * 0.99, super().acquire(lease)
        lease.handle = deadline
        return granted

    def release(self, lease):
        return time.monotonic() < lease.handle and bool(self.redis.delete(lease.name))


class SharedSeed(Plain):
    """Every process draws the same tokens, as when a generator is seeded before a fork."""

    tokens = random.Random(20170321)

    def token(self):
        return self.tokens.getrandbits(31)


class SlowExtend(Plain):
    """The extend says yes however long it took."""

    can = ("extend",)

    def extend(self, lease):
        script = IF_MINE + "('PEXPIRE', KEYS[1], ARGV[2])"
        return bool(self.redis.eval(script, 1, lease.name, lease.handle, self.ms))


class FairQueue(Plain):
    """Only the head of a queue may take the lock, and a ticket never expires.

    Fixed, each ticket has a heartbeat, and anybody drops a head that has none.
    """

    can = ("wait",)

    def acquire(self, lease):
        r, queue, ticket = self.redis, lease.name + ":wait", self.token()
        lease.handle, give_up, queued = ticket, time.monotonic() + lease.wait_ms / 1000, False
        try:
            while True:
                if FIXED:
                    r.set(f"{queue}:{ticket}", 1, px=self.ms)
                if not queued or (FIXED and r.lpos(queue, ticket) is None):
                    queued = r.rpush(queue, ticket)
                head = r.lindex(queue, 0)
                while FIXED and head not in (None, ticket) and not r.exists(f"{queue}:{head}"):
                    r.lrem(queue, 0, head)
                    head = r.lindex(queue, 0)
                if head == ticket and r.set(lease.name, ticket, nx=True, px=self.ms):
                    return True
                if time.monotonic() >= give_up:
                    return False
                time.sleep(0.02)
        finally:
            r.lrem(queue, 0, ticket)


class LostWakeUp(Plain):
    """A release takes its signal back, so it wakes only a waiter that is blocked already."""

    can = ("wait",)

    def __init__(self, run):
        super().__init__(run)
        self.redis = redis.Redis.from_url(run.url)

    def acquire(self, lease):
        give_up = time.monotonic() + lease.wait_ms / 1000
        while not super().acquire(lease):
            left = give_up - time.monotonic()
            if left < 0.01 or not self.redis.blpop(lease.name + ":signal", left):
                return False
        return True

    def release(self, lease):
        released = super().release(lease)
        self.redis.lpush(lease.name + ":signal", 1)
        self.redis.delete(lease.name + ":signal")
        return released


class CountsTheWait(Plain):
    """The deadline is taken once, before the first try."""

    can = ("wait",)

    def acquire(self, lease):
        began = time.time() * 1000
        while not super().acquire(lease):
            if time.time() * 1000 >= began + lease.wait_ms:
                return False
            time.sleep(0.02)
        lease.until_ms = int(began) + self.ms - 5
        return True


class Renewing(Plain):
    """Calls renew a third of the lease after each answer, and signals a loss when that says no."""

    can = ("renew", "lost")

    def __init__(self, run):
        super().__init__(run)
        self.stops = {}

    def take(self, lease):
        return super().acquire(lease)

    def give_back(self, lease):
        return super().release(lease)

    def acquire(self, lease):
        lease.expiry = time.time() * 1000 + self.ms
        if granted := self.take(lease):
            self.stops[lease] = stop = threading.Event()
            threading.Thread(target=self.keep, args=(lease, stop), daemon=True).start()
        return granted

    def keep(self, lease, stop):
        while not stop.wait(self.ms / 3000):
            with contextlib.suppress(redis.RedisError, OSError, ValueError):
                if not self.renew(lease) and not stop.is_set():
                    lease.lost()
                    return

    def release(self, lease):
        self.stops.pop(lease).set()
        return self.give_back(lease)

    def close(self):
        for stop in self.stops.values():
            stop.set()
        super().close()


class FallsBehind(Renewing):
    """Each renewal adds the interval to the last expiry, and so loses a round trip."""

    def renew(self, lease):
        lease.expiry = time.time() * 1000 + self.ms if FIXED else lease.expiry + self.ms / 3
        script = IF_MINE + "('PEXPIREAT', KEYS[1], ARGV[2])"
        return self.redis.eval(script, 1, lease.name, lease.handle, int(lease.expiry))


class Hoards(Renewing):
    """Each renewal adds a whole lease to what is left."""

    def renew(self, lease):
        script = IF_MINE + "('PEXPIRE', KEYS[1], redis.call('PTTL', KEYS[1]) + ARGV[2])"
        return self.redis.eval(script, 1, lease.name, lease.handle, self.ms)


class Retakes(Renewing):
    """Two bugs with one anomaly: a renewal takes a free key again, and has no deadline."""

    def renew(self, lease):
        script = """
        if (redis.call('GET', KEYS[1]) or ARGV[1]) ~= ARGV[1] then return 0 end
        redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2]) return 1"""
        return self.redis.eval(script, 1, lease.name, lease.handle, self.ms)


class ZombieReader(Renewing):
    """Each holder has a field and a key of its own, and one's renewal prolongs them all."""

    can = ("renew", "shared")
    PRUNE = """
    local name, token, ttl = KEYS[1], ARGV[1], ARGV[2]
    for _, holder in ipairs(redis.call('HKEYS', name)) do
      if redis.call('EXISTS', name .. ':' .. holder) == 0 then redis.call('HDEL', name, holder) end
    end
    """

    def script(self, lease, text, *more):
        return self.redis.eval(self.PRUNE + text, 1, lease.name, lease.handle, self.ms, *more)

    def take(self, lease):
        lease.handle = self.token()
        text = """
        for _, mode in ipairs(redis.call('HVALS', name)) do
          if mode == 'write' or ARGV[3] == 'write' then return 0 end
        end
        redis.call('HSET', name, token, ARGV[3])
        redis.call('SET', name .. ':' .. token, 1, 'PX', ttl)
        return redis.call('PEXPIRE', name, ttl)"""
        return bool(self.script(lease, text, "read" if lease.shared else "write"))

    def renew(self, lease):
        text = """
        if redis.call('HEXISTS', name, token) == 0 then return 0 end
        for _, holder in ipairs(ARGV[3] == 'own' and {token} or redis.call('HKEYS', name)) do
          redis.call('PEXPIRE', name .. ':' .. holder, ttl)
        end
        return redis.call('PEXPIRE', name, ttl)"""
        return self.script(lease, text, "own" if FIXED else "all")

    def give_back(self, lease):
        text = "redis.call('DEL', name .. ':' .. token) return redis.call('HDEL', name, token)"
        return bool(self.script(lease, text))


kind = globals()[sys.argv[1]]
serve(kind, kind.__name__, can=kind.can)
