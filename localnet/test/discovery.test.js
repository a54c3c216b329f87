// What catalogues and their crawlers are told.
import assert from "node:assert/strict";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { validateDiscoveryExtension } from "@x402/extensions/bazaar";
import { chain, decode, encode, EXECUTE, run, startStack, units, until } from "./support.js";

const resourceOf = (answer) => decode(answer.headers.get("payment-required")).resource;

test("discovery and challenges agree, at the operator's prices and URL", async (t) => {
  const base = "https://run.example/sandbox";
  const stack = await startStack(t, { flags: ["--public-url", `${base}/`, "--price", "Verify=$0.025,multi=0"] });
  const sold = {
    [EXECUTE]: "0.10",
    "/verify": "0.025",
    "/api/test": "0.15",
    "/api/check": "0.01",
    "/api/project": "0.15",
    "/api/batch": "0.10",
    "/api/sessions": "0.05",
    "/api/credits": "1.00",
  };
  const { paths, servers } = (await stack.get("/openapi.json")).body;
  const llms = await (await fetch(`${stack.server.url}/llms.txt`)).text();
  assert.deepEqual(servers, [{ url: base }]);
  assert.deepEqual(
    (await stack.get("/.well-known/x402")).body.resources,
    Object.keys(sold).map((path) => base + path),
  );

  for (const [path, price] of Object.entries(sold)) {
    const { status, headers, body } = await stack.call("", { path });
    const { accepts, resource, extensions } = decode(headers.get("payment-required"));
    assert.deepEqual(
      [status, headers.get("cache-control"), resource.url, body.accepts[0].resource],
      [402, "no-store", base + path, base + path],
    );
    assert.deepEqual(
      [accepts[0].amount, body.accepts[0].maxAmountRequired],
      [String(units(price)), String(units(price))],
    );
    assert.deepEqual(validateDiscoveryExtension(extensions.bazaar), { valid: true });
    extensions.bazaar.info.input.body = {};
    assert.equal(validateDiscoveryExtension(extensions.bazaar).valid, path === "/api/sessions", path);
    // The payment echoes the challenge and adds its signature, and proxies allow a header 8 KiB.
    assert.ok(headers.get("payment-required").length < 7400, `${path}: ${headers.get("payment-required").length}`);
    assert.ok(paths[path].post.responses["402"]);
    if (["/api/batch", "/api/sessions", "/api/credits"].includes(path)) continue;
    assert.deepEqual(paths[path].post["x-payment-info"].price, { mode: "fixed", currency: "USD", amount: price });
    assert.ok(llms.includes(`POST ${base}${path} ($${price})`));
  }

  const free = paths["/api/multi"].post;
  assert.equal(free["x-payment-info"], undefined);
  assert.equal(
    (await stack.call(free.requestBody.content["application/json"].example, { path: "/api/multi" })).status,
    200,
  );
});

test("only a trusted proxy can say that its caller came over https", async (t) => {
  const stack = await startStack(t);
  const ask = async (scheme) => resourceOf(await stack.call("", { headers: { "x-forwarded-proto": scheme } }));
  assert.match((await ask("https")).url, /^http:/);
  const origin = (await stack.start({ more: ["--trusted-proxy", "127.0.0.1"] })).url.replace("http:", "https:");
  assert.equal((await ask("HTTPS")).url, origin + EXECUTE);
  assert.match((await ask("javascript")).url, /^http:/);
  const { servers } = (await stack.get("/openapi.json", { headers: { "x-forwarded-proto": "https" } })).body;
  assert.deepEqual(servers, [{ url: origin }]);
});

test("the facilitator hears the service's name, and its refusal to list it is logged once", async (t) => {
  const [wallet, iconUrl] = [await chain.fundedWallet("1.00"), "https://run.example/icon.png"];
  const flags = ["--service-name", "Ada's runs", "--service-tag", "a,b", "--service-icon", iconUrl];
  const [stack, heard] = [await startStack(t, { flags }), []];
  const reject = ({ body, response, proceed }) => {
    heard.push(body.paymentPayload.resource);
    response.setHeader("extension-responses", encode({ bazaar: { status: "rejected", rejectedReason: "no https" } }));
    return proceed();
  };
  stack.fault("settle", reject, 2);
  assert.deepEqual([(await stack.buy(wallet)).status, (await stack.buy(wallet)).status], [200, 200]);
  for (const resource of [heard[0], resourceOf(await stack.call(""))])
    assert.deepEqual([resource.serviceName, resource.tags, resource.iconUrl], ["Ada's runs", ["a", "b"], iconUrl]);
  await until("it is logged", () => /will not list.*no https/.test(stack.server.output()));
  assert.equal(stack.server.output().match(/will not list/g).length, 1);
  await assert.rejects(stack.start({ more: ["--service-tag", "c,d,e,f"] }), /at most 5 tags/);
});

test("@agentcash/discovery finds the paid routes and warns of nothing", async (t) => {
  const stack = await startStack(t, { flags: ["--contact", "sales@run.example"] });
  const cli = fileURLToPath(new URL("../node_modules/.bin/discovery", import.meta.url));
  const audit = async (...args) => JSON.parse((await run(cli, [...args, "--json"])).stdout);
  const found = await audit("discover", stack.server.url);
  assert.match(JSON.stringify(found), /"\/verify".*0\.03/);
  assert.deepEqual(found.warnings, []);
  assert.deepEqual((await audit("check", stack.server.url + EXECUTE)).warnings, []);
});
