# How lockrig starts your application and buys from it: lockrig verify --app shop.yaml
lockrig: 1

# The shell runs this once for each copy, in this file's folder.
start: python3 shop.py

# The copy must listen on {port}, on loopback, and use the Redis at {redis}, which lockrig starts.
env:
  PORT: "{port}"
  REDIS_URL: "redis://{redis}"
  # DATABASE_URL: "postgres://shop@{db}/shop"
  # MISTAKE: release-before-write    # shop.py lists its mistakes; try one

# Name your database here, and have the application reach it at {db}. Most mistakes
# show only when lockrig can hold a request to it. This shop keeps its stock in Redis.
# links: {db: "127.0.0.1:5432"}

# {item} and {order} are numbers that are new in each run.
reset: POST /reset?item={item}&stock={stock}
buy: POST /buy?item={item}&order={order}
stock: GET /stock?item={item}    # optional: the body is a number

# What a buy's status means. Any other is an unknown outcome, which may have sold.
sold: [200]
sold-out: [409]
busy: [429]

# A request may have headers and a body, and a command may take its place:
#
# ready: GET /health
# reset:
#   run: psql "$DATABASE_URL" -v item="$LOCKRIG_ITEM" -v stock="$LOCKRIG_STOCK" -f reset.sql
# buy:
#   request: POST /orders
#   headers: {Authorization: "Bearer {env.SHOP_TOKEN}"}
#   json: {sku: "{item}", order: "{order}"}
#   field: result.state    # then sold, sold-out and busy list this field's values
# unique-orders: true      # an order that is sent twice must sell once
