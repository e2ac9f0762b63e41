// A correct lock on node-redis: SET NX and Lua, with a watchdog that renews it and signals a loss.
"use strict";

const { serve } = require("../../../internal/scaffold/templates/node/lockrig");
const { randomUUID } = require("node:crypto");
const { createClient } = require("@redis/client");

const IF_OWNER = 'if redis.call("GET", KEYS[1]) ~= ARGV[1] then return 0 end return redis.call';
const [RENEW, RELEASE] = [IF_OWNER + '("PEXPIRE", KEYS[1], ARGV[2])', IF_OWNER + '("DEL", KEYS[1])'];

serve({ name: "a watchdog on node-redis", can: ["renew", "lost", "threads", "cancel", "clock"], pollMs: 10 }, (run) => {
  const redis = createClient({ url: run.url, socket: { reconnectStrategy: 10 } }).on("error", () => {});
  redis.connect().catch(() => {}); // commands queue until then
  const validMs = run.ttlMs * 0.99 - 2;

  /** @type {(script: string, name: string, token: string) => Promise<boolean>} */
  const ifOwner = async (script, name, token) => (await redis.eval(script, { keys: [name], arguments: [token, `${run.ttlMs}`] })) === 1;

  /**
   * Renews a key that was asked for at the time `asked`, and returns the function that stops that.
   * @param {() => Promise<boolean>} renew
   * @param {number} asked
   * @param {() => void} onLost
   */
  function watch(renew, asked, onLost) {
    /** @type {NodeJS.Timeout | undefined} */
    let expiry;
    let stopped = false;
    const stop = () => {
      stopped = true;
      clearTimeout(expiry);
      clearInterval(ticker);
    };
    const lose = () => {
      if (!stopped) onLost();
      stop();
    };
    /** @param {number} since */
    const prolong = (since) => {
      clearTimeout(expiry);
      // The alarm goes off early, since a timer may be late.
      if (!stopped) expiry = setTimeout(lose, since + validMs * 0.9 - performance.now());
    };
    const ticker = setInterval(() => {
      const sent = performance.now();
      renew().then((held) => (held ? prolong(sent) : lose()), () => {}); // after an error, the next tick tries again
    }, run.ttlMs / 4);
    prolong(asked);
    return stop;
  }

  return {
    async acquire(lease) {
      const [token, asked] = [randomUUID(), performance.now()];
      const release = () => ifOwner(RELEASE, lease.name, token);
      try {
        const set = redis.withAbortSignal(lease.signal).set(lease.name, token, { condition: "NX", expiration: { type: "PX", value: run.ttlMs } });
        if (!(await set)) return false;
      } catch (error) {
        release().catch(() => {}); // the key may have been set
        throw error;
      }
      if (performance.now() - asked > validMs / 2) {
        await release(); // too late for the watchdog to keep it
        return false;
      }
      lease.handle = { release, stop: watch(() => ifOwner(RENEW, lease.name, token), asked, lease.lost) };
      return true;
    },
    release(lease) {
      lease.handle.stop();
      return lease.handle.release();
    },
    close() {
      for (const lease of run.leases.values()) lease.handle.stop();
      redis.destroy();
    },
  };
});
