// redis-semaphore's RedlockMutex gives two clients the lock at once, with default options. It keeps
// one identifier for all attempts and releases after each failed one. ioredis sends that release
// again if its connection breaks; the first copy, arriving late, deletes the live key.
"use strict";

const assert = require("node:assert");
const { library, startRedis, startRelay, connect, reproduce } = require("./bench");

/** @type {typeof import("redis-semaphore")} */
const { RedlockMutex } = library("redis-semaphore");

/** @param {number[]} ports */
const mutexOn = async (ports, options = {}) => new RedlockMutex(await Promise.all(ports.map(connect)), "tickets", options);

reproduce(async () => {
  const ports = [await startRedis(), await startRedis(), await startRedis()];
  const links = await Promise.all(ports.map(startRelay));
  const a = await mutexOn(links.map((link) => link.port));
  const b = await mutexOn(ports);
  const c = await mutexOn(ports, { acquireAttemptsLimit: 1 });
  // A first turn loads the release script, so that the held requests can run.
  await b.acquire();
  await b.release();

  await b.acquire();
  const held = Promise.all(links.slice(0, 2).map((link) => link.holdNext("evalsha")));
  const waiting = a.acquire();
  const deliveries = await held;
  console.log("B holds the lock. A is refused, and sends a clean-up release, which two links hold while they cut the connection");
  await b.release();
  await waiting;
  console.log("B releases. A's next attempt wins");
  assert(!(await c.tryAcquire()), "the lock was free before the release arrived");

  await Promise.all(deliveries.map((deliver) => deliver()));
  assert(await c.tryAcquire(), "C was kept out");
  assert(a.isAcquired, "A learnt of its loss");
  console.log("The release arrives. C acquires, while A's isAcquired is true and its 10 s lease has only begun");
});
