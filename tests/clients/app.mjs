// An application on the Node client that does as apps.py tells it.
import { once } from "node:events";
import { appendFileSync, existsSync } from "node:fs";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

import { Node } from "../../clients/node/src/index.js";

const [name, log, options] = process.argv.slice(2);
const STEP_MS = 20;

const say = (fields) => console.log(JSON.stringify(fields));
const describe = (error) => ({ error: error.name, message: error.message });

function note(epoch, event) {
  const seconds = Number(process.hrtime.bigint()) / 1e9;
  appendFileSync(log, `${epoch} ${name} ${process.pid} ${event} ${seconds}\n`);
}

async function work(term) {
  const aborted = once(term.signal, "abort");
  while (term.active) {
    note(term.epoch, "work");
    if (existsSync(`${name}.fail`)) throw new Error("out of paper");
    if (existsSync(`${name}.done`)) return;
    await sleep(STEP_MS);
  }
  await aborted;
  note(term.epoch, "term");
  while (existsSync(`${name}.hold`)) {
    note(term.epoch, "closing");
    await sleep(STEP_MS);
  }
  note(term.epoch, "closed");
}

async function read(node, group, after) {
  try {
    for await (const { key, line } of node.stream(group, { after, from: "oldest" }))
      say({ item: [key, line] });
    say({ ended: null });
  } catch (error) {
    say({ ended: describe(error) });
  }
}

async function consume(node, { epoch, signal }) {
  for await (const { key } of node.stream("g", { signal })) {
    if (key) note(epoch, "work");
    // It blocks, as a synchronous database driver does.
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, STEP_MS);
  }
  note(epoch, "closed");
}

async function main() {
  const levels = { debug: "DEBU", info: "INFO", warn: "WARN", error: "ERRO" };
  const logger = {};
  for (const [level, label] of Object.entries(levels))
    logger[level] = (message) => console.error("logger", label, message);
  const camelCase = (key) => key.replace(/_(.)/g, (_, letter) => letter.toUpperCase());
  const given = Object.entries(JSON.parse(options)).map(([key, value]) => [camelCase(key), value]);
  const { readyTimeout: seconds, ...settings } = Object.fromEntries(given);
  const node = await Node.start({ ...settings, logger, readyTimeout: seconds && seconds * 1000 });
  let leads = false;
  const verbs = {
    lead: (group) => node.runWhenLeader(group, work).then(() => void (leads = true)),
    consume: () => void node.runWhenLeader("g", (term) => consume(node, term)),
    is_leader: (group) => node.isLeader(group),
    stream: (group, after) => void read(node, group, after),
    send: (group, lines) => node.send(group, lines),
    close: () => node.close(),
  };
  process.once("SIGINT", () => node.close().then(() => process.exit()));
  say({ reply: null });
  for await (const line of createInterface(process.stdin)) {
    const [verb, ...words] = JSON.parse(line);
    say({ reply: (await Promise.resolve(verbs[verb](...words)).catch(describe)) ?? null });
  }
  // Work keeps a process alive, as a server does. A Node with nothing to do must not.
  if (leads) process.exit();
}

await main().catch((error) => say({ reply: describe(error) }));
