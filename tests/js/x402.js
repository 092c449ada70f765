// Buys from a local toll with the official packages, and replays the payment. Given SERVICE_URL,
// FACILITATOR_URL, RPC_URL and an operator.
import assert from "node:assert/strict";
import { AccountId, Hbar, PrivateKey, TransactionId, TransferTransaction } from "@hiero-ledger/sdk";
import { HTTPFacilitatorClient } from "@x402/core/server";
import { decodePaymentResponseHeader, wrapFetchWithPayment, x402Client } from "@x402/fetch";

const { SERVICE_URL, FACILITATOR_URL, RPC_URL, HEDERA_OPERATOR_ID, HEDERA_OPERATOR_KEY } = process.env;

/** @type {import("@x402/core/types").SchemeNetworkClient} */
const exact = {
  scheme: "exact",
  async createPaymentPayload(x402Version, { amount, payTo, extra }) {
    const price = Hbar.fromTinybars(amount);
    const transfer = new TransferTransaction().addHbarTransfer(HEDERA_OPERATOR_ID, price.negated()).addHbarTransfer(payTo, price);
    transfer.setTransactionId(TransactionId.generate(extra.feePayer)).setNodeAccountIds([4, 3, 5].map((node) => new AccountId(node)));
    await transfer.freeze().sign(PrivateKey.fromStringECDSA(HEDERA_OPERATOR_KEY));
    return { x402Version, payload: { transaction: Buffer.from(transfer.toBytes()).toString("base64") } };
  },
};
const schemes = [{ network: "hedera:testnet", client: exact }];
await assert.rejects(wrapFetchWithPayment(fetch, x402Client.fromConfig({ schemes }))(SERVICE_URL), /allowedAssets/);
// As docs/toll.md has it.
const allowedAssets = [{ network: "hedera:testnet", asset: "0.0.0", maxAmountPerPayment: "1000000" }];
const client = x402Client.fromConfig({ schemes, spendControls: { allowedAssets } });

let payment;
/** @type {(request: Request) => Promise<Response>} */
const watched = (request) => ((payment = request.headers.get("payment-signature")), fetch(request));
const reply = await wrapFetchWithPayment(watched, client)(SERVICE_URL);
assert.equal(reply.status, 200);
const { success, payer, transaction } = decodePaymentResponseHeader(reply.headers.get("payment-response"));
assert.deepEqual([success, payer], [true, HEDERA_OPERATOR_ID]);

assert.equal((await fetch(SERVICE_URL, { headers: { "payment-signature": payment } })).status, 402);
const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "assay_rejections", params: [] });
const { result } = await (await fetch(RPC_URL, { method: "POST", body })).json();
assert.deepEqual(result.map((row) => row.reason), ["DUPLICATE_TRANSACTION"]);

const facilitator = new HTTPFacilitatorClient({ url: FACILITATOR_URL });
assert.equal((await facilitator.getSupported()).kinds[0].extra.feePayer, "0.0.1004");
const { accepted } = JSON.parse(atob(payment));
const second = { ...(await exact.createPaymentPayload(2, accepted)), accepted };
assert.equal((await facilitator.verify(second, accepted)).isValid, true);
assert.equal((await facilitator.settle(second, accepted)).success, true);
console.log(transaction);
