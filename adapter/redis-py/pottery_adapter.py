"""lockrig's adapter for pottery's Redlock."""

import logging
import sys
from importlib.metadata import version

import pottery
from clients import of_node, seconds
from lockrig import Lease, Run, serve


class PotteryLock:
    def __init__(self, run: Run) -> None:
        if not run.nodes:  # or pottery would fall back on localhost
            raise ValueError("pottery's Redlock works with independent nodes")
        self.masters, self.ttl_ms = {of_node(url) for url in run.nodes}, run.ttl_ms

    def acquire(self, lease: Lease) -> bool:
        lock = lease.handle = pottery.Redlock(
            key=lease.name,
            masters=self.masters,
            auto_release_time=seconds(self.ttl_ms),
            raise_on_redis_errors=True,  # or a failure would read as a refusal
            num_extensions=sys.maxsize,
        )
        if lease.wait_ms > 0:
            return lock.acquire(timeout=lease.wait_ms / 1000)
        return lock.acquire(blocking=False)

    def extend(self, lease: Lease) -> bool:
        try:
            lease.handle.extend()
        except pottery.ExtendUnlockedLock as error:
            return refusal(error)
        return True

    def release(self, lease: Lease) -> bool:
        try:
            lease.handle.release()
        except pottery.ReleaseUnlockedLock as error:
            return refusal(error)
        return True

    def close(self) -> None:
        for master in self.masters:
            master.close()


def refusal(error: pottery.PrimitiveError) -> bool:
    """If a node failed, the library cannot know that the lease had ended."""
    if error.redis_errors:
        raise error
    return False


logging.getLogger("pottery").setLevel(logging.CRITICAL)  # a traceback for each failed command
serve(PotteryLock, "pottery " + version("pottery"), can=["wait", "extend", "threads", "clock"])
