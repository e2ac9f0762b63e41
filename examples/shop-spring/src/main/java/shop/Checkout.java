package shop;

import java.util.function.BooleanSupplier;
import org.redisson.api.RLock;
import org.redisson.api.RedissonClient;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.http.HttpStatus;
import org.springframework.http.ResponseEntity;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;

/** The shop's requests, and its use of the lock. */
@RestController
public class Checkout {
  private final RedissonClient redisson;
  private final Stock stock;
  private final Mistake mistake;

  Checkout(RedissonClient redisson, Stock stock, @Value("${mistake:none}") Mistake mistake) {
    this.redisson = redisson;
    this.stock = stock;
    this.mistake = mistake;
  }

  @PostMapping("/reset")
  void reset(@RequestParam long item, @RequestParam("stock") int count) {
    stock.reset(item, count);
  }

  @GetMapping("/stock")
  int left(@RequestParam long item) {
    return stock.left(item);
  }

  @PostMapping("/buy")
  ResponseEntity<Void> buy(@RequestParam long item, @RequestParam long order) {
    String key = "lock:item:" + item;
    BooleanSupplier sell = () -> stock.sell(item, order);
    HttpStatus status = switch (mistake) {
      case RELEASE_BEFORE_COMMIT -> stock.inTransaction(() -> locked(key, sell));
      case READ_BEFORE_LOCK ->
          stock.left(item) > 0 ? locked(key, () -> stock.take(item, order)) : HttpStatus.CONFLICT;
      case WRONG_KEY -> locked("lock:order:" + order, sell);
      default -> locked(key, sell);
    };
    return ResponseEntity.status(status).build();
  }

  /** Sells under the lock, whose 30 s lease Redisson's watchdog renews. */
  private HttpStatus locked(String key, BooleanSupplier sell) {
    RLock lock = redisson.getLock(key);
    boolean held = false;
    try {
      held = lock.tryLock();
      if (!held && mistake != Mistake.IGNORE_REFUSAL) {
        return HttpStatus.TOO_MANY_REQUESTS;
      }
      return sell.getAsBoolean() ? HttpStatus.OK : HttpStatus.CONFLICT;
    } finally {
      if (mistake == Mistake.RELEASE_AFTER_REFUSAL) {
        lock.forceUnlock();
      } else if (held) {
        unlock(lock);
      }
    }
  }

  private static void unlock(RLock lock) {
    try {
      lock.unlock();
    } catch (IllegalMonitorStateException expired) {
      // The lease ran out, and the sale stands.
    }
  }
}
