// Sends a transfer as a page would: the JS SDK's browser build, its local preset, and gRPC-web.
//
//   node --conditions=browser web.js
import assert from "node:assert/strict";
import { Client, PrivateKey, Status, TransferTransaction, WebClient } from "@hiero-ledger/sdk";

assert.equal(Client, WebClient);
const client = Client.forName("local-node");
const operator = process.env.HEDERA_OPERATOR_ID;
client.setOperator(operator, PrivateKey.fromStringECDSA(process.env.HEDERA_OPERATOR_KEY));

// Node.js enforces no CORS, so this asks what a browser would.
const origin = "http://localhost:3000";
const method = `http://${Object.keys(client.network)[0]}/proto.CryptoService/cryptoTransfer`;
const asked = { "access-control-request-method": "POST", "access-control-request-headers": "x-grpc-web,x-user-agent" };
const preflight = await fetch(method, { method: "OPTIONS", headers: { origin, ...asked } });
for (const header of ["origin", "headers", "methods"]) {
  assert.equal(preflight.headers.get(`access-control-allow-${header}`), "*");
}
const empty = await fetch(method, { method: "POST", headers: { origin, "content-type": "application/grpc-web+proto" } });
assert.equal(empty.headers.get("access-control-expose-headers"), "*");

const sent = await new TransferTransaction().addHbarTransfer(operator, -1).addHbarTransfer("0.0.1003", 1).execute(client);
assert.equal((await sent.getReceipt(client)).status, Status.Success);
client.close();

const { accountId, validStart } = sent.transactionId;
console.log(`${accountId}-${validStart.toString().replace(".", "-")}`);
