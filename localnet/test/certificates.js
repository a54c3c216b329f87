// A throwaway authority, a certificate that it signed for 127.0.0.1, and a self-signed one for localhost.
import { execFileSync } from "node:child_process";
import { chmodSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

export function makeCertificates(t) {
  const cwd = mkdtempSync(join(tmpdir(), "tollbox-test-"));
  t.after(() => rmSync(cwd, { recursive: true }));
  const make = (name, more = "") => {
    const common = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 1";
    const words = `${common} -subj /CN=${name} -keyout ${name}.key -out ${name}.pem ${more}`.trim().split(" ");
    execFileSync("openssl", words, { cwd, stdio: "ignore" });
  };
  make("ca");
  make("localhost");
  make("tollbox", "-CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE");
  const files = (name) => ({ cert: join(cwd, `${name}.pem`), key: join(cwd, `${name}.key`) });
  const [signed, selfSigned] = [files("tollbox"), files("localhost")];
  chmodSync(cwd, 0o755);
  // PostgreSQL reads only a key that its own user owns.
  if (process.getuid() === 0) execFileSync("chown", ["postgres", signed.key, selfSigned.key]);
  return { ca: files("ca").cert, ...signed, selfSigned };
}
