// redlock 4 gives two clients a valid lock at once, with default options. It keeps one
// value for all attempts and unlocks after each failed one. ioredis sends that unlock
// again if its connection breaks; the first copy, arriving late, deletes the live key.
"use strict";

const assert = require("node:assert");
const { library, startRedis, startRelay, connect, reproduce } = require("./bench");

/** @type {any} its types predate ioredis 5 */
const Redlock = library("redlock4");

const TTL_MS = 10_000;

reproduce(async () => {
  const port = await startRedis();
  const link = await startRelay(port);
  const a = new Redlock([await connect(link.port)]);
  const b = new Redlock([await connect(port)]);
  const c = new Redlock([await connect(port)], { retryCount: 0 });
  // A first turn loads the unlock script, so that the held request can run.
  await (await b.lock("tickets", TTL_MS)).unlock();

  const first = await b.lock("tickets", TTL_MS);
  const held = link.holdNext(a.scripts.unlockScript.hash);
  const waiting = a.lock("tickets", TTL_MS);
  const deliver = await held;
  console.log("B holds the lock. A is refused, and sends a clean-up unlock, which the network holds while it cuts the connection");
  await first.unlock();
  const second = await waiting;
  console.log("B unlocks. A's next attempt wins");
  await assert.rejects(c.lock("tickets", TTL_MS), "the lock was free before the unlock arrived");

  await deliver();
  await c.lock("tickets", TTL_MS);
  const left = second.expiration - Date.now();
  assert(left > 0, "A's lease had run out");
  console.log(`The unlock arrives. C locks, while A's lock is valid for another ${left} ms`);
});
