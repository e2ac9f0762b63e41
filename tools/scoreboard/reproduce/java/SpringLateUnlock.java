import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.Random;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.locks.Lock;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;
import org.springframework.integration.redis.util.RedisLockRegistry;

/**
 * Spring's RedisLockRegistry has one token for all its leases. Lettuce sends an unlock again if its
 * connection breaks; the first copy, arriving late, deletes the key of the registry's next lease.
 */
public final class SpringLateUnlock {
    private static final int PORT_TRIES = 5;
    private static final InetAddress LOOPBACK = InetAddress.getLoopbackAddress();
    private static final AtomicBoolean HOLD_NEXT = new AtomicBoolean();
    private static final CompletableFuture<Void> DELIVER = new CompletableFuture<>();
    private static final CompletableFuture<Void> ANSWERED = new CompletableFuture<>();

    private SpringLateUnlock() { }

    /** Exits with status 0 only if two registries held the lock at once. */
    public static void main(String[] args) throws Exception {
        int port = startRedis();
        Lock a = lockAt(startRelay(port));
        Lock b = lockAt(port);
        a.lock();
        a.unlock(); // so that nothing is left to load
        a.lock();
        HOLD_NEXT.set(true);
        a.unlock();
        System.out.println("The network holds A's unlock and cuts the connection. Lettuce reconnects, and sends it again");
        a.lock();
        boolean keptOut = !b.tryLock();
        DELIVER.complete(null);
        ANSWERED.join();
        boolean twoHolders = keptOut && b.tryLock();
        String outcome = twoHolders ? "locks too" : "is kept out";
        System.out.println("A locks again for 60 s, and the first unlock arrives. B " + outcome);
        System.exit(twoHolders ? 0 : 1);
    }

    private static Lock lockAt(int port) {
        LettuceConnectionFactory connections = new LettuceConnectionFactory("127.0.0.1", port);
        connections.start();
        return new RedisLockRegistry(connections, "locks").obtain("tickets");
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
            if (HOLD_NEXT.getAndSet(false)) {
                client.close();
                DELIVER.join();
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
