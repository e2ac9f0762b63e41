import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.charset.StandardCharsets;
import java.util.Random;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.locks.Lock;
import org.redisson.Redisson;
import org.redisson.api.RedissonClient;
import org.redisson.client.RedisException;
import org.redisson.config.Config;

/**
 * Redisson names an owner by its client and thread, and not by its lease. So an unlock that
 * timed out, and arrives after its key has expired, releases the same thread's next hold.
 * For the same reason, the clean-up of a MultiLock's re-entry that timed out releases the outer hold.
 */
public final class RedissonLostRequests {
    private static final int PORT_TRIES = 5;
    private static final InetAddress LOOPBACK = InetAddress.getLoopbackAddress();
    private static final long LEASE_MS = 3000;
    private static final AtomicBoolean HOLD_NEXT = new AtomicBoolean();
    private static final AtomicBoolean DROP_NEXT = new AtomicBoolean();
    private static final CompletableFuture<Void> DELIVER = new CompletableFuture<>();
    private static final CompletableFuture<Void> ANSWERED = new CompletableFuture<>();

    private RedissonLostRequests() { }

    /** Exits with status 0 only if two clients held the lock at once. */
    public static void main(String[] args) throws Exception {
        int port = startRedis();
        RedissonClient a = clientOf(startRelay(port));
        RedissonClient b = clientOf(port);
        boolean reproduced = lateUnlock(a.getLock("tickets"), b.getLock("tickets"))
                && lostReentry(a.getMultiLock(a.getLock("seats")), b.getLock("seats"));
        System.exit(reproduced ? 0 : 1);
    }

    private static boolean lostReentry(Lock a, Lock b) {
        a.lock();
        boolean keptOut = !b.tryLock();
        DROP_NEXT.set(true);
        boolean twoHolders = keptOut && !a.tryLock() && b.tryLock();
        System.out.println("A's request to re-enter its MultiLock is lost. B " + (twoHolders ? "locks too" : "is kept out"));
        return twoHolders;
    }

    private static boolean lateUnlock(Lock a, Lock b) {
        a.lock();
        a.unlock(); // so that nothing is left to load
        a.lock();
        HOLD_NEXT.set(true);
        try {
            a.unlock();
        } catch (RedisException e) {
            System.out.println("The network holds A's unlock and cuts the connection. It times out, and the key expires");
        }
        b.lock();
        b.unlock();
        a.lock();
        boolean keptOut = !b.tryLock();
        DELIVER.complete(null);
        ANSWERED.join();
        boolean twoHolders = keptOut && b.tryLock();
        String outcome = twoHolders ? "locks too" : "is kept out";
        System.out.println("A locks again, and the unlock arrives. B " + outcome);
        return twoHolders;
    }

    private static RedissonClient clientOf(int port) {
        Config config = new Config().setLockWatchdogTimeout(LEASE_MS);
        config.useSingleServer().setAddress("redis://127.0.0.1:" + port);
        return Redisson.create(config);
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

    private static int startRelay(int serverPort) throws IOException {
        ServerSocket listener = new ServerSocket(0, 1, LOOPBACK);
        inBackground(() -> {
            while (true) {
                Socket client = listener.accept();
                Socket server = new Socket(LOOPBACK, serverPort);
                inBackground(() -> relayRequests(client, server));
                inBackground(() -> relayReplies(server, client));
            }
        });
        return listener.getLocalPort();
    }

    private static Void relayRequests(Socket client, Socket server) throws IOException {
        byte[] buffer = new byte[1 << 16];
        for (int n = client.getInputStream().read(buffer); n > 0; n = client.getInputStream().read(buffer)) {
            boolean isScript = new String(buffer, 0, n, StandardCharsets.ISO_8859_1).contains("EVAL");
            if (isScript && HOLD_NEXT.getAndSet(false)) {
                client.close();
                DELIVER.join();
            }
            if (isScript && DROP_NEXT.getAndSet(false)) {
                client.close();
                return null;
            }
            server.getOutputStream().write(buffer, 0, n);
        }
        return null;
    }

    private static Void relayReplies(Socket server, Socket client) throws IOException {
        try {
            server.getInputStream().transferTo(client.getOutputStream());
        } finally {
            ANSWERED.complete(null); // only the late request's answer finds its client gone
        }
        return null;
    }

    private static void inBackground(Callable<Void> work) {
        new Thread(new FutureTask<>(work)).start();
    }
}
