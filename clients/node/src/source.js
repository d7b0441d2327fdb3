// Where a Node's requests go: to a child process that is kept running, or to a URL.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, rmdirSync, unlinkSync } from "node:fs";
import { dirname } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

import { StartError, UnavailableError, messageOf } from "./errors.js";
import { RETRY_MS } from "./http.js";

/** @typedef {import("./index.js").Logger} Logger */
/** @typedef {Map<string, unknown>} Settings by their names as flags */
/** @typedef {Child | Remote} Source */

// Other users can read a process's arguments, but not its environment.
const SECRETS = ["db", "token", "read-token", "health", "lead-if"];
const LEVELS = /** @type {const} */ (["debug", "info", "warn", "error"]);
const LONGEST_PAUSE_MS = 5000;

/** A node that somebody else runs. */
export class Remote {
  #endpoint;

  /**
   * @param {string} url
   * @param {Settings} settings
   */
  constructor(url, settings) {
    const others = [...settings.keys()].filter((name) => !/^(token|token-file|tls-ca)$/.test(name));
    if (others.length > 0)
      throw new StartError(`with url, the node has its own settings: ${others.join(", ")}`);
    if (!/^(unix:.+|https?:\/\/[^\s/@?#]+(\/[^\s?#]*)?)$/.test(url) || !URL.canParse(url))
      throw new StartError("url must be http://HOST:PORT, https://HOST:PORT or unix:PATH");
    /** @param {string} name */
    const read = (name) => {
      try {
        return settings.has(name) ? readFileSync(String(settings.get(name))) : undefined;
      } catch (cause) {
        throw new StartError(`cannot read ${name}: ${messageOf(cause)}`, { cause });
      }
    };
    const token =
      read("token-file")?.toString().trim().split("\n")[0].trim() ??
      (settings.get("token")?.toString() || process.env.PGBATON_TOKEN || undefined);
    if (token !== undefined && !/^[!-~]+$/.test(token))
      throw new StartError("the token is empty, or has a space or an unusual character");
    this.#endpoint = { url, token, ca: read("tls-ca") };
  }

  /** @returns {import("./http.js").Endpoint} */
  endpoint() {
    return this.#endpoint;
  }

  async close() {}
}

/**
 * As in the node's own text log.
 * @param {[string, unknown]} field
 */
function pair([name, value]) {
  return `${name}=${/^[^ "=\\]+$/.test(String(value)) ? value : JSON.stringify(value)}`;
}

/** One run of `pgbaton serve`, whose output goes to a logger. It keeps no process alive. */
class Run {
  socket = "";
  complaint = ""; // the last warning or error that it logged
  #logger;
  #process;

  /**
   * @param {string[]} command
   * @param {NodeJS.ProcessEnv} env
   * @param {Logger} logger
   */
  constructor([program, ...words], env, logger) {
    this.#logger = logger;
    // In a session of its own it misses Ctrl-C, and so holds the lease while the work ends.
    this.#process = spawn(program, words, { env, detached: true, stdio: ["ignore", "pipe", "pipe"] });
    this.#process.unref();
    for (const pipe of [this.#process.stdout, this.#process.stderr]) {
      if (!pipe) continue;
      createInterface(pipe).on("line", (line) => this.#log(line));
      /** @type {import("node:net").Socket} */ (pipe).unref();
    }
    /** Says why it ended. */
    this.ended = this.#wait().catch((error) => `cannot run ${program}: ${error.code}`);
  }

  terminate() {
    if (this.#process.pid) this.#process.kill();
  }

  async #wait() {
    const drained = new Promise((resolve) => this.#process.on("close", resolve));
    const [status, signal] = await once(this.#process, "exit");
    if (this.socket) {
      try {
        unlinkSync(this.socket);
        rmdirSync(dirname(this.socket));
      } catch {
        // It has removed them itself.
      }
    }
    // After a crash its warden keeps the pipes open, for up to a lease.
    if (signal) return signal;
    await Promise.race([drained, sleep(LONGEST_PAUSE_MS, null, { ref: false })]);
    return (status && this.complaint) || `exit status ${status}`;
  }

  /** @param {string} line */
  #log(line) {
    /** @type {keyof Logger} */
    let level = "warn";
    try {
      const { ts, msg, level: named, ...fields } = JSON.parse(line);
      if (!this.socket && !ts && fields.socket) {
        this.socket = fields.socket;
        return;
      }
      if (ts && LEVELS.includes(named)) {
        level = named;
        line = [msg, ...Object.entries(fields).map(pair)].join(" ");
      }
    } catch {
      // It is a usage error, or the output of a command.
    }
    if (level === "warn" || level === "error") this.complaint = line;
    this.#logger[level](line);
  }
}

/** A node of our own. If it dies, another is started. */
export class Child {
  #command;
  // The node must not tell systemd that the application is ready, or stopping.
  /** @type {NodeJS.ProcessEnv} */
  #env = { ...process.env, NOTIFY_SOCKET: undefined };
  #logger;
  #run;
  #wasReady = false;
  #closing = false;
  #failure = "";

  /**
   * @param {string} program
   * @param {Settings} settings
   * @param {Logger} logger
   */
  constructor(program, settings, logger) {
    this.#command = [program, "serve"];
    for (const [name, value] of settings) {
      if (!SECRETS.includes(name))
        this.#command.push(...[value].flat().map((each) => `--${name}=${each}`));
      else if (Array.isArray(value)) throw new StartError(`${name} takes one value`);
      else this.#env[`PGBATON_${name.replaceAll("-", "_").toUpperCase()}`] = String(value);
    }
    this.#command.push("--log-format=json", `--parent=${process.pid}`);
    this.#logger = logger;
    this.#run = new Run(this.#command, this.#env, logger);
    void this.#supervise();
  }

  /** @returns {import("./http.js").Endpoint} */
  endpoint() {
    if (this.#failure) throw new StartError(`the node could not start: ${this.#failure}`);
    if (!this.#run.socket) throw new UnavailableError("the node is starting");
    return { url: `unix:${this.#run.socket}` };
  }

  get complaint() {
    return this.#run.complaint;
  }

  /** From now on a node that ends is replaced. Before, that is a failure to start. */
  keepRunning() {
    this.endpoint();
    this.#wasReady = true;
  }

  async close() {
    this.#closing = true;
    this.#run.terminate();
    const keepAlive = setInterval(() => {}, LONGEST_PAUSE_MS);
    await this.#run.ended;
    clearInterval(keepAlive);
  }

  async #supervise() {
    for (let pause = 0; ; pause = Math.min(2 * pause + RETRY_MS, LONGEST_PAUSE_MS)) {
      const started = performance.now();
      const reason = await this.#run.ended;
      if (!this.#wasReady) this.#failure = reason;
      if (this.#failure || this.#closing) return;
      this.#logger.error(`the node ended (${reason}); starting another`);
      if (performance.now() - started > LONGEST_PAUSE_MS) pause = 0;
      await sleep(pause, null, { ref: false });
      if (this.#closing) return;
      try {
        this.#run = new Run(this.#command, this.#env, this.#logger);
      } catch (error) {
        this.#logger.error(`cannot run ${this.#command[0]}: ${messageOf(error)}`);
      }
    }
  }
}
