/** A call that gave no result. What the submitted code does, a crash included, is never an error. */
export class TollboxError extends Error {
  override name = "TollboxError";
  /** The API's, or one of the client's own: `connection`, `bad_answer`, `payment_refused` and `local_server`. */
  readonly code: string;
  readonly status?: number;
  /** If the call may have been charged, repeating it with this gets its result at no further charge. */
  idempotencyKey?: string;

  constructor(message: string, code: string, { status, cause }: { status?: number; cause?: unknown } = {}) {
    super(message, cause === undefined ? undefined : { cause });
    this.code = code;
    this.status = status;
  }
}
