"""What the adapters on redis-py share."""

from urllib.parse import urlsplit

import redis
from lockrig import Run


def host_and_port(addr: str) -> tuple[str, int]:
    """Takes a URL, or host:port."""
    url = urlsplit("//" + addr.removeprefix("redis://"))
    return url.hostname or "localhost", url.port or 6379


def of_node(url: str) -> redis.Redis:
    """As in the README. Unlike from_url, this constructor retries commands by default."""
    return redis.Redis(*host_and_port(url))


def connect(run: Run) -> redis.Redis | redis.RedisCluster:
    if run.sentinel:
        sentinels = redis.Sentinel([host_and_port(addr) for addr in run.sentinel["addrs"]])
        primary: redis.Redis = sentinels.master_for(run.sentinel["master"])
        return primary
    if run.cluster:
        seeds = [redis.cluster.ClusterNode(*host_and_port(addr)) for addr in run.cluster["addrs"]]
        return redis.RedisCluster(startup_nodes=seeds)
    return of_node(run.url)


def seconds(ttl_ms: int) -> float:
    """The locks truncate to milliseconds, and 0.29 * 1000 is less than 290."""
    return (ttl_ms + 0.5) / 1000


def poll_interval(ttl_ms: int) -> float:
    """redis-py's default of 0.1 s suits longer leases than lockrig's."""
    return min(0.1, ttl_ms / 10_000)
