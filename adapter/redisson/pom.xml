<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>lockrig</groupId>
    <artifactId>adapters</artifactId>
    <version>1</version>
  </parent>
  <artifactId>redisson-adapter</artifactId>

  <properties>
    <main>lockrig.RedissonAdapter</main>
  </properties>

  <dependencies>
    <dependency>
      <groupId>org.redisson</groupId>
      <artifactId>redisson</artifactId>
      <version>4.8.0</version>
    </dependency>
  </dependencies>
</project>
