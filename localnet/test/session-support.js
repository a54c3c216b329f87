// Calls on sessions, through a stack (see support.js).
import assert from "node:assert/strict";
import { once } from "node:events";
import { request } from "node:http";
import { text } from "node:stream/consumers";

export const SESSIONS = "/api/sessions";

export const newKey = async (stack, balance) => (await stack.cli("keys", "create", "--balance", balance)).trim();
export const balanceOf = async (stack, key) => (await stack.get("/api/credits", { key })).body.data.balance;

export function dataOf(answer) {
  assert.equal(answer.status, 200, answer.text);
  return answer.body.data;
}

/** Opens a session. Its calls bring the key that opened it, and go to the newest server unless they name another. */
export async function openSession(stack, body, options) {
  const { id, expiresAt } = dataOf(await stack.call(body, { path: SESSIONS, ...options }));
  const [path, key] = [`${SESSIONS}/${id}`, options.key];
  const session = {
    id,
    path,
    expiresAt,
    post: (action, body, more) => stack.call(body, { path: `${path}/${action}`, key, ...more }),
    get: (more) => stack.get(path, { key, ...more }),
    delete: (more) => stack.get(path, { key, method: "DELETE", ...more }),
    shell: async (command, more) => dataOf(await session.post("exec", { command }, more)).stdout,
  };
  return session;
}

/** For what fetch cannot set: the `Host` header, and the address that the call comes from. */
export async function send(url, options, body) {
  const [response] = await once(request(url, options).end(body), "response");
  return { status: response.statusCode, text: await text(response) };
}
