package correct;

import io.lettuce.core.RedisClient;
import io.lettuce.core.RedisURI;
import io.lettuce.core.ScriptOutputType;
import io.lettuce.core.api.StatefulRedisConnection;
import io.lettuce.core.resource.ClientResources;
import java.io.IOException;
import java.time.Clock;
import java.time.Duration;
import java.util.List;
import java.util.UUID;
import lockrig.Lockrig;
import lockrig.Lockrig.Lease;
import lockrig.Lockrig.Run;

/** A correct lock on Lettuce: a hash with its owner and a fencing token, changed only by Lua. */
public final class LettuceHash implements Lockrig.Lock<String> {
    private static final ClientResources THREADS = ClientResources.create();
    /** Lettuce sends a command again after a broken connection, so the owner may be this very attempt. */
    private static final String ACQUIRE = """
            if redis.call('HSETNX', KEYS[1], 'owner', ARGV[1]) == 1 then
                redis.call('HSET', KEYS[1], 'fence', redis.call('INCR', KEYS[2]))
                redis.call('PEXPIRE', KEYS[1], ARGV[2])
            end
            if redis.call('HGET', KEYS[1], 'owner') ~= ARGV[1] then return 0 end
            return tonumber(redis.call('HGET', KEYS[1], 'fence'))""";
    private static final String IF_OWNER = "if redis.call('HGET', KEYS[1], 'owner') ~= ARGV[1] then return 0 end ";

    private final RedisClient client;
    private final Clock clock;
    private final long ttlMs;
    private StatefulRedisConnection<String, String> connection;

    private LettuceHash(Run run) {
        RedisURI uri = RedisURI.create(run.url());
        uri.setTimeout(Duration.ofSeconds(1));
        client = RedisClient.create(THREADS, uri);
        clock = run.clock();
        ttlMs = run.ttlMs;
        run.pollMs = 10;
        Lockrig.warmUp(() -> connection().sync().ping());
    }

    /** Answers lockrig. */
    public static void main(String[] args) throws IOException {
        Lockrig.serve("a hash on Lettuce", List.of("extend", "threads", "cancel", "clock"), LettuceHash::new);
    }

    @Override
    public boolean acquire(Lease<String> lease) {
        lease.handle = UUID.randomUUID().toString();
        lease.untilMs = deadline();
        try {
            lease.fence = eval(ACQUIRE, lease);
        } catch (RuntimeException e) {
            Thread.interrupted();
            release(lease); // the key may have been set
            throw e;
        }
        if (lease.fence > 0 && clock.millis() > lease.untilMs) {
            release(lease);
            return false;
        }
        return lease.fence > 0;
    }

    @Override
    public boolean extend(Lease<String> lease) {
        lease.untilMs = deadline();
        return eval(IF_OWNER + "return redis.call('PEXPIRE', KEYS[1], ARGV[2])", lease) == 1;
    }

    @Override
    public boolean release(Lease<String> lease) {
        return eval(IF_OWNER + "return redis.call('DEL', KEYS[1])", lease) == 1;
    }

    @Override
    public void close() {
        client.shutdown();
    }

    private long deadline() {
        return clock.millis() + ttlMs * 99 / 100 - 2;
    }

    private long eval(String script, Lease<String> lease) {
        String[] keys = {"lock:{" + lease.name + "}", "fence:{" + lease.name + "}"};
        return connection().sync().<Long>eval(script, ScriptOutputType.INTEGER, keys, lease.handle, Long.toString(ttlMs));
    }

    private synchronized StatefulRedisConnection<String, String> connection() {
        if (connection == null) {
            connection = client.connect();
        }
        return connection;
    }
}
