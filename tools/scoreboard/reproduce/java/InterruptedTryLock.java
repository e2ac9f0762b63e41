import java.io.IOException;
import java.util.List;
import java.util.Random;
import java.util.concurrent.atomic.AtomicBoolean;
import org.redisson.Redisson;
import org.redisson.api.RLock;
import org.redisson.api.RedissonClient;
import org.redisson.client.RedisException;
import org.redisson.config.Config;

/**
 * A thread that is interrupted inside Redisson's tryLock() gets an exception, but its request
 * goes on to take the lock, and the watchdog then renews a lock that nobody will release.
 */
public final class InterruptedTryLock {
    private static final int PORT_TRIES = 5;
    private static final long LEASE_MS = 1000;
    private static final int LEASES = 5;

    private InterruptedTryLock() { }

    /** Exits with status 0 only if every lock was left renewing. */
    public static void main(String[] args) throws Exception {
        int port = startRedis();
        Config config = new Config().setLockWatchdogTimeout(LEASE_MS);
        config.useSingleServer().setAddress("redis://127.0.0.1:" + port);
        RedissonClient redisson = Redisson.create(config);
        List<RLock> locks = List.of(
                redisson.getLock("RLock"), redisson.getFencedLock("RFencedLock"),
                redisson.getReadWriteLock("writeLock").writeLock(), redisson.getMultiLock(redisson.getLock("MultiLock")));
        boolean reproduced = true;
        for (RLock lock : locks) {
            reproduced &= interrupt(lock, port);
        }
        Thread.sleep(LEASES * LEASE_MS);
        for (RLock lock : locks) {
            boolean stuck = !lock.tryLock();
            System.out.printf("%d leases later, %s is %s%n", LEASES, kindOf(lock), stuck ? "still locked" : "free");
            reproduced &= stuck;
        }
        System.exit(reproduced ? 0 : 1);
    }

    /** Only the server can tell whether it gets a port: one that was free a moment ago may be gone. */
    private static int startRedis() throws IOException {
        for (int port : new Random().ints(PORT_TRIES, 10_000, 32_000).toArray()) {
            Process server = new ProcessBuilder("redis-server", "--bind", "127.0.0.1", "--port", "" + port, "--save", "").start();
            Runtime.getRuntime().addShutdownHook(new Thread(server::destroyForcibly));
            if (server.inputReader().lines().anyMatch(line -> line.contains("Ready to accept"))) {
                return port;
            }
        }
        throw new IOException("redis-server did not start");
    }

    private static String kindOf(RLock lock) {
        return lock.getClass().getSimpleName();
    }

    /** Interrupts a tryLock() while the server is slow, and reports whether it failed, by throwing or by saying no. */
    private static boolean interrupt(RLock lock, int port) throws IOException, InterruptedException {
        lock.lock();
        lock.unlock(); // so that nothing is left to load
        new ProcessBuilder("redis-cli", "-p", "" + port, "CLIENT", "PAUSE", "500").start().waitFor();
        AtomicBoolean failed = new AtomicBoolean();
        Thread caller = new Thread(() -> {
            try {
                failed.set(!lock.tryLock());
            } catch (RedisException e) {
                failed.set(true);
                System.out.printf("tryLock() of %s is interrupted, and throws%n", kindOf(lock));
            }
        });
        caller.start();
        Thread.sleep(100);
        caller.interrupt();
        caller.join();
        Thread.sleep(500);
        return failed.get();
    }
}
