// NATS's NKeys and JWTs, as its `nsc` tool would issue them.
import { generateKeyPairSync, sign } from "node:crypto";

const KINDS = { operator: 14 << 3, account: 0, user: 20 << 3 };
const SEED = 18 << 3;
const UNLIMITED = { subs: -1, data: -1, payload: -1 };

/** Base 32, of the bytes and their CRC-16. */
function spell(bytes) {
  let crc = 0;
  for (const byte of bytes) {
    crc ^= byte << 8;
    for (let bit = 0; bit < 8; bit++) crc = ((crc << 1) ^ (crc & 0x8000 ? 0x1021 : 0)) & 0xffff;
  }
  const bits = [...bytes, crc & 255, crc >> 8].map((byte) => byte.toString(2).padStart(8, "0")).join("");
  return bits.replace(/.{1,5}/g, (five) => "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567"[parseInt(five.padEnd(5, "0"), 2)]);
}

export function newNkey(kind) {
  const { privateKey } = generateKeyPairSync("ed25519");
  const [{ d, x }, prefix] = [privateKey.export({ format: "jwk" }), KINDS[kind]];
  const seed = spell([SEED | (prefix >> 5), (prefix & 31) << 3, ...Buffer.from(d, "base64url")]);
  return { kind, privateKey, seed, id: spell([prefix, ...Buffer.from(x, "base64url")]) };
}

function jwt(issuer, subject, more) {
  const claims = { iss: issuer.id, sub: subject.id, iat: 1, nats: { type: subject.kind, version: 2, ...more } };
  const parts = [{ typ: "JWT", alg: "ed25519-nkey" }, claims];
  const signed = parts.map((part) => Buffer.from(JSON.stringify(part)).toString("base64url")).join(".");
  return `${signed}.${sign(null, Buffer.from(signed), issuer.privateKey).toString("base64url")}`;
}

/** A server's settings, and the text of a `.creds` file that it takes. */
export function newOperator() {
  const [operator, account, user] = Object.keys(KINDS).map(newNkey);
  const accounts = { [account.id]: jwt(operator, account, { limits: { ...UNLIMITED, conn: -1 } }) };
  const block = (name, text) => `-----BEGIN ${name}-----\n${text}\n------END ${name}------\n`;
  return {
    settings: { operator: jwt(operator, operator), resolver: "MEMORY", resolver_preload: accounts },
    creds: `${block("NATS USER JWT", jwt(account, user, UNLIMITED))}\n${block("USER NKEY SEED", user.seed)}`,
  };
}
