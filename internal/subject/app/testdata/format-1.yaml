# Every field of format 1. This file must always open as it does now.
lockrig: 1
start: ./shop --port {port}
env: {REDIS_URL: "redis://{redis}", PGHOST: "{db.host}", PGPORT: {db.port}, NAME: "shop-{copy}", TAG: "{{shop}}"}
links: {db: "127.0.0.1:5432"}
topology: replica
copies: 3
ready: GET /health
start-within: 3m
reset:
  run: echo "$LOCKRIG_ITEM $LOCKRIG_STOCK"
buy:
  request: POST /orders
  headers: {Authorization: "Bearer {env.SHOP_TOKEN}", Idempotency-Key: "{order}"}
  json: {lines: [{sku: "sku-{item}", count: 1}], order: {order}, gift: false, note: "{env.SHOP_TOKEN}"}
  field: result.state
stock:
  request: POST /stock
  form: {item: "{item}"}
  field: items.0.left
sold: [paid]
sold-out: [gone]
busy: [later, status 429]
repeated: [again]
unique-orders: true
