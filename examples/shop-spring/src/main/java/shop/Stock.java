package shop;

import java.util.function.Supplier;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.stereotype.Service;
import org.springframework.transaction.annotation.Transactional;

/** The shop's tables. With GUARD=conditional-write the database itself refuses to oversell. */
@Service
public class Stock {
  private final JdbcTemplate db;
  private final String condition;

  Stock(JdbcTemplate db, @Value("${guard:}") String guard) {
    this.db = db;
    this.condition = "conditional-write".equals(guard) ? " AND stock > 0" : "";
  }

  /** Puts an item on sale. */
  public void reset(long item, int stock) {
    db.update(
        "INSERT INTO items (id, stock) VALUES (?, ?) ON CONFLICT (id) DO UPDATE SET stock = ?",
        item, stock, stock);
  }

  /** Reads the stock. */
  public int left(long item) {
    return db.queryForObject("SELECT stock FROM items WHERE id = ?", Integer.class, item);
  }

  /** Checks the stock, takes one, and commits as it returns. */
  @Transactional
  public boolean sell(long item, long order) {
    return left(item) > 0 && take(item, order);
  }

  /** Takes one without looking at the stock, unless the write is conditional. */
  @Transactional
  public boolean take(long item, long order) {
    return db.update("UPDATE items SET stock = stock - 1 WHERE id = ?" + condition, item) > 0
        && db.update("INSERT INTO orders (id) VALUES (?)", order) > 0;
  }

  /** Stands for any transactional method: the commit comes after all that the work does. */
  @Transactional
  public <T> T inTransaction(Supplier<T> work) {
    return work.get();
  }
}
