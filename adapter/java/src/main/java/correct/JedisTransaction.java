package correct;

import java.io.IOException;
import java.util.List;
import java.util.UUID;
import java.util.function.Consumer;
import java.util.function.Predicate;
import lockrig.Lockrig;
import lockrig.Lockrig.Lease;
import redis.clients.jedis.Jedis;
import redis.clients.jedis.JedisPool;
import redis.clients.jedis.Transaction;

/**
 * A correct lock on Jedis that states no deadline, and uses neither Lua nor SET NX. Every call reads the key
 * under WATCH, and changes it in a transaction.
 */
public record JedisTransaction(JedisPool pool, long ttlMs) implements Lockrig.Lock<String> {
    /** Answers lockrig. */
    public static void main(String[] args) throws IOException {
        Lockrig.serve("WATCH and MULTI on Jedis", List.of("extend", "threads", "cancel"), run -> {
            run.pollMs = 10;
            JedisPool pool = new JedisPool(run.url(), 1000);
            Lockrig.warmUp(() -> pool.getResource().close());
            return new JedisTransaction(pool, run.ttlMs);
        });
    }

    @Override
    public boolean acquire(Lease<String> lease) {
        lease.handle = UUID.randomUUID().toString();
        long asked = System.nanoTime();
        boolean granted = change(lease, owner -> owner == null, multi -> multi.psetex(lease.name, ttlMs, lease.handle));
        if (granted && (System.nanoTime() - asked) / 1_000_000 > ttlMs * 9 / 10) {
            release(lease);
            return false;
        }
        return granted;
    }

    @Override
    public boolean extend(Lease<String> lease) {
        return change(lease, lease.handle::equals, multi -> multi.pexpire(lease.name, ttlMs));
    }

    @Override
    public boolean release(Lease<String> lease) {
        return change(lease, lease.handle::equals, multi -> multi.del(lease.name));
    }

    @Override
    public void close() {
        pool.close();
    }

    private boolean change(Lease<String> lease, Predicate<String> allowed, Consumer<Transaction> command) {
        try (Jedis jedis = pool.getResource()) {
            jedis.watch(lease.name);
            if (!allowed.test(jedis.get(lease.name))) {
                jedis.unwatch();
                return false;
            }
            Transaction multi = jedis.multi();
            command.accept(multi);
            List<Object> replies = multi.exec();
            if (replies != null && replies.get(0) instanceof RuntimeException failure) {
                throw failure;
            }
            return replies != null && !replies.get(0).equals(0L);
        }
    }
}
