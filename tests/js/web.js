// Has headless Chromium send a transfer from a page of another origin, with the JS SDK's browser
// build and its preset for a local node. Prints the transaction's id, as a mirror spells it.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";

/**
 * Runs in the page.
 * @type {(sdk: typeof import("@hiero-ledger/sdk"), operator: string, key: string) => Promise<string>}
 */
async function transfer(sdk, operator, key) {
  const client = sdk.Client.forName("local-node").setOperator(operator, sdk.PrivateKey.fromStringECDSA(key));
  const sent = await new sdk.TransferTransaction().addHbarTransfer(operator, -1).addHbarTransfer("0.0.1003", 1).execute(client);
  await sent.getReceipt(client);
  return `${operator}-${sent.transactionId.validStart.toString().replace(".", "-")}`;
}

const operator = JSON.stringify([process.env.HEDERA_OPERATOR_ID, process.env.HEDERA_OPERATOR_KEY]);
const page = `<!doctype html><meta charset="utf-8"><script src="/sdk.js"></script><script>
  (async () => (${transfer})(window.sdk, ...${operator}))().catch(String).then((body) => fetch("/", { method: "POST", body }));
</script>`;
const bundle = readFileSync("node_modules/@hiero-ledger/sdk/dist/umd.js");

const server = createServer(async (request, response) => {
  if (request.method === "POST") server.emit("result", await text(request));
  response.end(request.url === "/sdk.js" ? bundle : page);
});
await once(server.listen(0, "127.0.0.1"), "listening");

const profile = mkdtempSync(join(tmpdir(), "assay-chromium-"));
const quiet = ["--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-sync"];
// As root, Chromium starts only without its sandbox.
const flags = ["--headless", "--disable-gpu", "--no-proxy-server", ...quiet, ...(process.getuid() === 0 ? ["--no-sandbox"] : [])];
const loopbackOnly = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1";
const url = `http://127.0.0.1:${server.address().port}/`;
const browser = spawn("chromium", [...flags, loopbackOnly, `--user-data-dir=${profile}`, url], { stdio: "ignore", detached: true });
try {
  const [result] = await once(server, "result", { signal: AbortSignal.timeout(90_000) });
  assert.match(result, /^0\.0\.\d+-\d+-\d+$/);
  console.log(result);
} finally {
  process.kill(-browser.pid, "SIGKILL");
  server.close().closeAllConnections();
  rmSync(profile, { recursive: true, force: true, maxRetries: 10 });
}
