lockrig: 1
start: java -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Xmx256m -jar target/shop.jar
env: {SERVER_PORT: "{port}", REDIS_URL: "redis://{redis}", SPRING_DATASOURCE_URL: "jdbc:postgresql://{db}/shop"}
links: {db: "127.0.0.1:{env.PGPORT}"}
reset: POST /reset?item={item}&stock={stock}
buy: POST /buy?item={item}&order={order}
stock: GET /stock?item={item}
sold: [200]
sold-out: [409]
busy: [429]
