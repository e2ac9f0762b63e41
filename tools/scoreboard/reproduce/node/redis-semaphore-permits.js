// redis-semaphore's Semaphore has three holders of two permits, in two ways.
// Each client sends its own Date.now(), by which the script drops older holders.
// And a holder that is cut off is not told, as with the Mutex.
"use strict";

const assert = require("node:assert");
const { setTimeout: sleep } = require("node:timers/promises");
const { library, startRedis, startRelay, connect, reproduce } = require("./bench");

/** @type {typeof import("redis-semaphore")} */
const { Semaphore } = library("redis-semaphore");

const PERMITS = 2;
const LEASES = 4;

/**
 * @param {number} port
 * @param {string} name
 * @param {number} lockTimeout
 */
async function holder(port, name, lockTimeout) {
  const state = { told: false };
  const permit = new Semaphore(await connect(port), name, PERMITS, { lockTimeout, onLockLost: () => (state.told = true) });
  await permit.acquire();
  return { believes: () => permit.isAcquired && !state.told };
}

/** @param {number} port */
async function withAClockAhead(port) {
  const lockTimeout = 10_000;
  const holders = [await holder(port, "seats", lockTimeout), await holder(port, "seats", lockTimeout)];
  console.log("A and B take both permits");
  const now = Date.now;
  Date.now = () => now() + lockTimeout + 1000;
  holders.push(await holder(port, "seats", lockTimeout));
  Date.now = now;
  assert(holders.every((h) => h.believes()));
  console.log("C, whose clock is 11 s ahead, takes a third at once");
}

/** @param {number} port */
async function withADarkLink(port) {
  const lockTimeout = 1000;
  const link = await startRelay(port);
  const a = await holder(link.port, "tickets", lockTimeout);
  link.goDark();
  console.log("A takes a permit, and its link starts to drop every byte");
  const others = [await holder(port, "tickets", lockTimeout), await holder(port, "tickets", lockTimeout)];
  await sleep(LEASES * lockTimeout);
  assert([a, ...others].every((h) => h.believes()), "somebody learnt of a loss");
  console.log(`B and C take both permits, and ${LEASES} leases later A has still not been told`);
}

reproduce(async () => {
  const port = await startRedis();
  await withAClockAhead(port);
  await withADarkLink(port);
});
