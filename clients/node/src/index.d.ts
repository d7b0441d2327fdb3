/** `console`, pino and winston all fit. */
export type Logger = Record<"debug" | "info" | "warn" | "error", (message: string) => unknown>;

export interface Options {
  /** Use the node at `http://…`, `https://…` or `unix:PATH`, and start none. */
  url?: string;
  /** By default `pgbaton`, found on PATH. */
  program?: string;
  /** By default, warnings and errors go to the console. */
  logger?: Logger;
  /** Milliseconds until start() gives up; 30,000 by default. */
  readyTimeout?: number;
  /** With false, start() does not wait for the node to reach the database. */
  waitForDatabase?: boolean;
  /** Any setting, such as `db`, `lease: "5s"` or `stopTimeout: "1m"`. A bare number is seconds. */
  [setting: string]: unknown;
}

/** One leadership, as the work sees it. */
export interface Term {
  /** Pass it to pgbaton.fence() in SQL. */
  readonly epoch: number;
  /** Aborts when the term ends. */
  readonly signal: AbortSignal;
  /** Whether the work may go on. It checks the clock, so it is right after a blocked loop too. */
  readonly active: boolean;
}

export interface Service {
  /** Ends the term, waits until the work has settled, and stands for the group no more. */
  stop(): Promise<void>;
}

export interface StreamOptions {
  /** Begin after this key. */
  after?: string | number | bigint | null;
  /** Where to begin without `after`; by default, with the group's last `period`. */
  from?: "now" | "oldest";
  /** Ends the stream. */
  signal?: AbortSignal;
}

export interface Item {
  /** What `after` takes; null in a group without a key. */
  key: string | null;
  line: string;
}

/** Text and bytes are sent as they are, any other object as JSON. */
export type Line = string | Uint8Array | object;

export interface Counts {
  accepted: number;
  duplicates: number;
  conflicts: number;
  skipped: number;
}

/** It keeps the process alive only while it has work or a stream. */
export class Node {
  private constructor();

  /** Starts `pgbaton serve` as a child process, or with `url` uses a node that is running. */
  static start(options?: Options): Promise<Node>;

  /**
   * Stands for the group, and calls `work` each time that this node leads. The work should settle
   * once its signal aborts; the successor waits for that. If it settles earlier, the node yields
   * the group and stands again. Give each further work of one group a `name` of its own.
   */
  runWhenLeader(
    group: string,
    work: (term: Term) => unknown,
    options?: { name?: string },
  ): Promise<Service>;

  /** Whether the node says that it leads now. Inside the work, use its term. */
  isLeader(group: string): Promise<boolean>;

  /** The group's tuples, through takeovers and restarts. It throws GapError rather than skip one. */
  stream(group: string, options?: StreamOptions): AsyncGenerator<Item, void, undefined>;

  /**
   * Feeds tuples to this node, which must have the group in its setting `group`. With a journal,
   * they are committed when this resolves. It sends them again while the node is unavailable, for
   * up to `timeout` milliseconds (60,000).
   */
  send(group: string, lines: Line | Iterable<Line>, options?: { timeout?: number }): Promise<Counts>;

  /** Ends every term and stream, holds the lease until the work has settled, and stops the child. */
  close(): Promise<void>;
}

/** The base of this package's errors. It is thrown itself for a closed Node. */
export class PgbatonError extends Error {}

/** The node could not start, or did not become ready. The message has its reason. */
export class StartError extends PgbatonError {}

/** Tuples may be missing after the last one that a stream gave. */
export class GapError extends PgbatonError {}

/** The node could not be reached, or could not answer for now. */
export class UnavailableError extends PgbatonError {}

/** The node refused a request. Repeating it will not help. */
export class RequestError extends PgbatonError {
  status: number;
}
