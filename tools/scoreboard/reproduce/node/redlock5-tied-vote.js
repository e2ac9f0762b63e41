// redlock 5 never answers an acquire that exactly half of an even number of servers grant.
// It waits for a majority either way, and two against two is neither.
"use strict";

const assert = require("node:assert");
const { setTimeout: sleep } = require("node:timers/promises");
const { library, startRedis, startRelay, connect, reproduce } = require("./bench");

/** @type {typeof import("redlock5")} */
const { default: Redlock } = library("redlock5");

const TTL_MS = 1000;
// The default ten retries, 200 ms apart with 100 ms of jitter, take 3 s at most.
const PATIENCE_MS = 5000;

reproduce(async () => {
  const ports = [await startRedis(), await startRedis(), await startRedis(), await startRedis()];
  const links = await Promise.all(ports.map(startRelay));
  const a = new Redlock(await Promise.all(links.map((link) => connect(link.port))));
  const b = new Redlock(await Promise.all(ports.map(connect)));
  const c = new Redlock(await Promise.all(ports.map(connect)));

  const first = await a.acquire(["tickets"], TTL_MS);
  await first.attempts[0];
  const held = links.slice(2).map((link) => link.delayNext("tickets"));
  first.release().catch(() => {});
  await Promise.all(held);
  await sleep(100);
  console.log("A releases. That reaches two of the four servers, and is slow on its way to the others");

  const answered = () => true;
  const waiting = b.acquire(["tickets"], TTL_MS).then(answered, answered);
  assert(!(await Promise.race([waiting, sleep(PATIENCE_MS, false)])), "B was answered");
  await (await c.acquire(["tickets"], TTL_MS)).release();
  assert(!(await Promise.race([waiting, sleep(TTL_MS, false)])), "B was answered");
  console.log(`B asks, and gets two votes. ${PATIENCE_MS} ms later C has come and gone, and B has still had no answer`);
});
