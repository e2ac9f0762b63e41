// What the Node programs share: a redis-server of their own, and a relay in front of it.
"use strict";

const { spawn } = require("node:child_process");
const { randomInt } = require("node:crypto");
const { once } = require("node:events");
const { createRequire } = require("node:module");
const net = require("node:net");
const path = require("node:path");
const { createInterface } = require("node:readline");

const HOST = "127.0.0.1";
const PORT_TRIES = 5;
const TIME_LIMIT_MS = 60_000;

/** Loads a library from where "make -C adapter setup" installs the pinned versions. */
const library = createRequire(path.join(__dirname, "../../../../adapter/node/"));

/** @param {net.Server} server */
async function listen(server) {
  await once(server.listen(0, HOST), "listening");
  return /** @type {net.AddressInfo} */ (server.address()).port;
}

/** Resolves to the port of a server that ends with this process. */
async function startRedis() {
  let line = "";
  for (let tries = 0; tries < PORT_TRIES; tries++) {
    // Only the server can tell whether it gets a port: one that was free a moment ago may be gone.
    const port = randomInt(10_000, 32_000);
    const server = spawn("redis-server", ["--bind", HOST, "--port", String(port), "--save", ""]);
    process.on("exit", () => server.kill("SIGKILL"));
    await once(server, "spawn");
    for await (line of createInterface(server.stdout)) if (line.includes("Ready to accept")) return port;
  }
  throw new Error(`redis-server did not start: ${line}`);
}

/** @typedef {() => Promise<unknown>} Deliver passes a held request on, and waits for the server's answer */

/**
 * Passes TCP through to a port.
 * @param {number} target
 */
async function startRelay(target) {
  let [dark, lagMs] = [false, 0];
  /** @type {{text: string, cuts: boolean, caught: (deliver: Deliver) => void} | undefined} */
  let trap;
  const listener = net.createServer((client) => {
    const server = net.connect(target, HOST);
    /** @param {Buffer} bytes */
    const reply = (bytes) => dark || client.destroyed || client.write(bytes);
    server.on("data", (bytes) => (lagMs > 0 ? setTimeout(reply, lagMs, bytes) : reply(bytes))).on("error", () => client.destroy());
    client.on("error", () => server.destroy());
    client.on("data", (bytes) => {
      if (trap && bytes.includes(trap.text)) {
        const { cuts, caught } = trap;
        if (cuts) client.destroy();
        caught(() => (server.write(bytes), once(server, "data")));
        trap = undefined;
      } else if (!dark) {
        server.write(bytes);
      }
    });
  });
  return {
    port: await listen(listener),
    /** Drops every byte from now on, and keeps the connections open. */
    goDark: () => (dark = true),
    /**
     * Holds back the next request that has the text, and cuts its sender's connection.
     * @param {string} text
     * @returns {Promise<Deliver>}
     */
    holdNext: (text) => new Promise((caught) => (trap = { text, cuts: true, caught })),
    /**
     * Holds back the next request that has the text, as a slow network does.
     * @param {string} text
     * @returns {Promise<Deliver>}
     */
    delayNext: (text) => new Promise((caught) => (trap = { text, cuts: false, caught })),
    /** @param {number} ms by which each reply is late from now on */
    delayReplies: (ms) => (lagMs = ms),
  };
}

/**
 * An ioredis client with default options, once it is ready.
 * @param {number} port
 * @returns {Promise<import("ioredis").Redis>}
 */
async function connect(port) {
  const { Redis } = library("ioredis");
  const client = new Redis(port, HOST);
  await once(client, "ready");
  return client;
}

/**
 * Exits with status 0 only if the story runs to its end.
 * @param {() => Promise<void>} story
 */
function reproduce(story) {
  /** @param {unknown} error */
  const fail = (error) => {
    console.error(`not reproduced: ${error}`);
    process.exit(1);
  };
  setTimeout(fail, TIME_LIMIT_MS, "out of time");
  for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, fail);
  story().then(() => process.exit(0), fail);
}

module.exports = { library, startRedis, startRelay, connect, reproduce };
