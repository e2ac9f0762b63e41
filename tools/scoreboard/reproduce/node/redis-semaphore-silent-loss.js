// redis-semaphore goes on claiming a lock that a rival has, and never calls onLockLost.
// The refresh has no deadline, and later ones are skipped while it waits for its answer.
"use strict";

const assert = require("node:assert");
const { setTimeout: sleep } = require("node:timers/promises");
const { library, startRedis, startRelay, connect, reproduce } = require("./bench");

/** @type {typeof import("redis-semaphore")} */
const { Mutex } = library("redis-semaphore");

const lockTimeout = 1000;
const LEASES = 5;

reproduce(async () => {
  const port = await startRedis();
  const link = await startRelay(port);
  let told = false;
  const a = new Mutex(await connect(link.port), "tickets", { lockTimeout, onLockLost: () => (told = true) });
  const b = new Mutex(await connect(port), "tickets", { lockTimeout, onLockLost: () => {} });

  await a.acquire();
  link.goDark();
  console.log("A acquires, and its link starts to drop every byte");
  await b.acquire();
  console.log("A's key expires, and B acquires");
  await sleep(LEASES * lockTimeout);

  assert(a.isAcquired && !told, "A learnt of its loss");
  console.log(`${LEASES} leases later, A's isAcquired is still true, and its onLockLost has not been called`);
});
