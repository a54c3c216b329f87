/// <reference lib="esnext.disposable" preserve="true" />
export { Client, type ClientOptions, type ResultOf } from "./client.js";
export { TollboxError } from "./error.js";
export type { Wallet } from "./payment.js";
export type { Session } from "./session.js";
export type { CallOptions, StreamOptions } from "./transport.js";
export type * from "./types.js";
