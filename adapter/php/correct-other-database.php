<?php
// A correct lock on phpredis: a prefixed key in database 3, with SET NX and scripts sent by hash.
// It speaks the protocol by itself, as PHP has no template.

declare(strict_types=1);

const IF_OWNER = 'if redis.call("GET", KEYS[1]) ~= ARGV[1] then return 0 end return redis.call';

final class DatabaseLock
{
    private ?Redis $redis = null;

    public function __construct(private string $url, private int $ttlMs)
    {
    }

    /** @return array<string, mixed> */
    public function acquire(string $name, string $token, int $waitMs): array
    {
        for ($giveUp = hrtime(true) + $waitMs * 1e6; ; usleep(10_000)) {
            $untilMs = $this->deadline();
            $attempt = $token . hrtime(true); // a late clean-up must not match a later attempt
            if ($this->call('set', $name, $attempt, ['nx', 'px' => $this->ttlMs])) {
                if (microtime(true) * 1000 < $untilMs) {
                    return ['result' => 'ok', 'until_ms' => $untilMs, 'token' => $attempt];
                }
                $this->release($name, $attempt);
            }
            if (hrtime(true) >= $giveUp) {
                return ['result' => 'refused'];
            }
        }
    }

    /** @return array<string, mixed> */
    public function extend(string $name, string $token): array
    {
        $untilMs = $this->deadline();
        return $this->ifOwner('("PEXPIRE", KEYS[1], ARGV[2])', $name, $token) + ['until_ms' => $untilMs];
    }

    /** @return array<string, mixed> */
    public function release(string $name, string $token): array
    {
        return $this->ifOwner('("DEL", KEYS[1])', $name, $token);
    }

    private function deadline(): float
    {
        return microtime(true) * 1000 + $this->ttlMs * 0.99 - 2;
    }

    /** @return array<string, mixed> */
    private function ifOwner(string $change, string $name, string $token): array
    {
        [$script, $arguments] = [IF_OWNER . $change, [$name, $token, $this->ttlMs]];
        try {
            $changed = $this->call('evalSha', sha1($script), $arguments, 1);
        } catch (RedisException $error) {
            $changed = str_starts_with($error->getMessage(), 'NOSCRIPT') ? $this->call('eval', $script, $arguments, 1) : throw $error;
        }
        return ['result' => $changed === 1 ? 'ok' : 'refused'];
    }

    /** phpredis returns false for some errors, and a connection that failed may still owe a reply. */
    private function call(string $method, mixed ...$arguments): mixed
    {
        [$redis, $this->redis] = [$this->redis ?? $this->connect(), null];
        $redis->clearLastError();
        $reply = $redis->$method(...$arguments);
        $this->redis = $redis;
        return $redis->getLastError() === null ? $reply : throw new RedisException($redis->getLastError());
    }

    private function connect(): Redis
    {
        $redis = new Redis();
        $redis->connect(parse_url($this->url, PHP_URL_HOST), parse_url($this->url, PHP_URL_PORT), 1.0, null, 0, 1.0);
        $redis->setOption(Redis::OPT_PREFIX, 'locks:');
        return $redis->select(3) ? $redis : throw new RedisException('cannot select the database');
    }
}

ini_set('display_errors', 'stderr');
while ($line = fgets(STDIN)) {
    $request = json_decode($line, true, flags: JSON_THROW_ON_ERROR);
    try {
        if ($request['op'] === 'init') {
            $url = count($request['nodes']) === 1 ? $request['nodes'][0] : throw new ValueError('this lock works with one node');
            [$lock, $held] = [new DatabaseLock($url, $request['ttl_ms']), []];
            $answer = ['result' => 'ok', 'name' => 'another database on phpredis', 'can' => ['wait', 'extend']];
        } elseif ($request['op'] === 'acquire') {
            $answer = $lock->acquire($request['name'], bin2hex(random_bytes(16)), $request['wait_ms']);
            $held[$request['lease']] = [$request['name'], $answer['token'] ?? ''];
        } else {
            $answer = $lock->{$request['op']}(...$held[$request['lease']]);
        }
    } catch (Throwable $error) {
        $answer = ['result' => 'unknown', 'error' => $error->getMessage()];
    }
    echo json_encode(['id' => $request['id']] + $answer, JSON_INVALID_UTF8_SUBSTITUTE), "\n";
}
