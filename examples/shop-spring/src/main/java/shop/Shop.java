package shop;

import org.redisson.Redisson;
import org.redisson.api.RedissonClient;
import org.redisson.config.Config;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.context.annotation.Bean;

/** A ticket shop with Redisson's lock and its stock in PostgreSQL. */
@SpringBootApplication
public class Shop {
  /** Starts one copy of the shop. */
  public static void main(String[] args) {
    SpringApplication.run(Shop.class, args);
  }

  @Bean(destroyMethod = "shutdown")
  RedissonClient redisson(@Value("${redis.url}") String url) {
    Config config = new Config();
    config.useSingleServer().setAddress(url).setConnectionMinimumIdleSize(4);
    return Redisson.create(config);
  }
}
