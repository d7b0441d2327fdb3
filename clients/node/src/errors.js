// index.d.ts says what each means.
export class PgbatonError extends Error {
  name = this.constructor.name;
}

export class StartError extends PgbatonError {}

export class GapError extends PgbatonError {}

export class UnavailableError extends PgbatonError {}

export class RequestError extends PgbatonError {
  /**
   * @param {string} message
   * @param {number} status
   */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** @param {unknown} error */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}
