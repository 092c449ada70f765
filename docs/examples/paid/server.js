// Sells GET /forecast by x402. The facilitator checks each payment, pays its fee and sends it.
import { createServer } from "node:http";

const FACILITATOR = "http://127.0.0.1:4020";

/** @type {(message: object) => string} */
const encode = (message) => Buffer.from(JSON.stringify(message)).toString("base64");

/** @type {() => Promise<object>} */
async function terms() {
  const { kinds } = await (await fetch(`${FACILITATOR}/supported`)).json();
  const { scheme, network, extra } = kinds[0];
  return { scheme, network, extra, asset: "0.0.0", amount: "25000000", payTo: process.env.HEDERA_OPERATOR_ID, maxTimeoutSeconds: 180 };
}

/** @type {(payment: string, paymentRequirements: object) => Promise<{ success: boolean, transaction: string, errorReason?: string }>} */
async function settle(payment, paymentRequirements) {
  const body = JSON.stringify({ x402Version: 2, paymentPayload: JSON.parse(atob(payment)), paymentRequirements });
  return (await fetch(`${FACILITATOR}/settle`, { method: "POST", headers: { "content-type": "application/json" }, body })).json();
}

/** @type {(request: import("node:http").IncomingMessage) => Promise<[number, Record<string, string>, object]>} */
async function answer({ url, headers }) {
  const price = await terms();
  if (url !== "/forecast") return [url === "/health" ? 200 : 404, {}, {}];
  const challenge = { "payment-required": encode({ x402Version: 2, resource: { url }, accepts: [price] }) };
  if (!headers["payment-signature"]) return [402, challenge, {}];
  const settlement = await settle(headers["payment-signature"], price);
  const receipt = { "payment-response": encode(settlement) };
  // The buyer may have been charged, so a new challenge would have it pay twice.
  if (settlement.errorReason === "unexpected_settle_error") return [504, receipt, {}];
  if (!settlement.success) return [402, { ...challenge, ...receipt }, {}];
  return [200, receipt, { forecast: "sunny", paidBy: settlement.transaction }];
}

createServer(async (request, response) => {
  const [status, headers, body] = await answer(request).catch((error) => [503, {}, { error: error.message }]);
  response.writeHead(status, { "content-type": "application/json", ...headers }).end(JSON.stringify(body));
}).listen(3000, "127.0.0.1");
