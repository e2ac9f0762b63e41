package lockrig;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import io.lettuce.core.resource.ClientResources;
import java.io.IOException;
import java.time.Duration;
import java.util.ConcurrentModificationException;
import java.util.List;
import java.util.concurrent.locks.Lock;
import lockrig.Lockrig.Lease;
import lockrig.Lockrig.Run;
import org.springframework.data.redis.connection.RedisStandaloneConfiguration;
import org.springframework.data.redis.connection.lettuce.LettuceClientConfiguration;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;
import org.springframework.integration.redis.util.RedisLockRegistry;

/** lockrig's adapter for Spring Integration's RedisLockRegistry, on Lettuce. */
public record SpringAdapter(LettuceConnectionFactory connections, RedisLockRegistry registry) implements Lockrig.Lock<Lock> {
    /** Lettuce's threads serve every run. */
    private static final ClientResources THREADS = ClientResources.create();
    /** A busy JVM can take most of a shorter lease over one call. */
    private static final long MIN_TTL_MS = 500;

    /** Answers lockrig. */
    public static void main(String[] args) throws IOException {
        String version = RedisLockRegistry.class.getPackage().getImplementationVersion();
        List<String> can = List.of("wait", "extend", "threads", "cancel", "reenter");
        Lockrig.serve("Spring Integration " + version + " RedisLockRegistry", can, SpringAdapter::open);
    }

    private static SpringAdapter open(Run run) {
        run.ttlMs = Math.max(run.ttlMs, MIN_TTL_MS);
        LettuceConnectionFactory connections = new LettuceConnectionFactory(
                new RedisStandaloneConfiguration(run.url().getHost(), run.url().getPort()),
                LettuceClientConfiguration.builder().clientResources(THREADS).build());
        connections.start();
        Lockrig.warmUp(() -> connections.getConnection().ping());
        RedisLockRegistry registry = new RedisLockRegistry(connections, "locks", run.ttlMs);
        registry.setIdleBetweenTries(Duration.ofMillis(Math.min(100, run.ttlMs / 10)));
        return new SpringAdapter(connections, registry);
    }

    @Override
    public boolean acquire(Lease<Lock> lease) throws InterruptedException {
        lease.handle = registry.obtain(lease.name);
        return lease.handle.tryLock(lease.waitMs, MILLISECONDS);
    }

    @Override
    public boolean extend(Lease<Lock> lease) {
        try {
            registry.renewLock(lease.name);
            return true;
        } catch (IllegalStateException e) {
            return false;
        }
    }

    @Override
    public boolean release(Lease<Lock> lease) {
        try {
            lease.handle.unlock();
            return true;
        } catch (ConcurrentModificationException e) {
            return false;
        }
    }

    @Override
    public void close() {
        registry.destroy();
        connections.destroy();
    }
}
