# The long form: a JSON body, a JSON field, and a command in place of a request.
lockrig: 1
start: .venv/bin/python shop.py
env:
  PORT: "{port}"
  REDIS_URL: "redis://{redis}"
  DATABASE_URL: "postgresql://shop@{db}/shop"
links: {db: "127.0.0.1:{env.PGPORT}"}
reset:
  run: psql "$DATABASE_URL" -qX -v ON_ERROR_STOP=1 -v item="$LOCKRIG_ITEM" -v stock="$LOCKRIG_STOCK" -f reset.sql
buy:
  request: POST /orders
  json: {item: {item}, order: {order}}
stock:
  request: GET /stock?item={item}
  field: left
sold: [201]
sold-out: [409]
busy: [429]
repeated: [208]
unique-orders: true
