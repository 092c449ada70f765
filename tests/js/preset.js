// Uses the JS SDK's own preset for a local node, unchanged: a live topic subscription, the address
// book, the system files and a fee estimate.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import * as sdk from "@hiero-ledger/sdk";

const client = sdk.Client.forLocalNode();
client.setOperator(process.env.HEDERA_OPERATOR_ID, sdk.PrivateKey.fromStringECDSA(process.env.HEDERA_OPERATOR_KEY));

const { topicId } = await (await new sdk.TopicCreateTransaction().execute(client)).getReceipt(client);

/** @type {(message: string) => Promise<unknown>} */
const post = (message) => new sdk.TopicMessageSubmitTransaction({ topicId, message }).executeAll(client);

/** @type {string[]} */
const received = [];

/** @type {(count: number) => Promise<void>} */
async function untilReceived(count) {
  for (let tries = 0; received.length < count; tries += 1) {
    assert.ok(tries < 1000, `only ${received.length} messages came`);
    await sleep(10);
  }
}

// The first is history. The others are posted only once the stream is known to be open.
const messages = ["before", "live", "chunked ".repeat(400)];
await post(messages[0]);
const subscription = new sdk.TopicMessageQuery({ topicId, startTime: 0 }).subscribe(
  client,
  (_, error) => assert.fail(error),
  (message) => received.push(Buffer.from(message.contents).toString()),
);
for (const count of [1, 2]) {
  await untilReceived(count);
  await post(messages[count]);
}
await untilReceived(3);
subscription.unsubscribe();
assert.deepEqual(received, messages);

const book = await new sdk.AddressBookQuery().setFileId(sdk.FileId.ADDRESS_BOOK).execute(client);
assert.equal(book.nodeAddresses[0].accountId.toString(), "0.0.3");

/** @type {(fileId: string) => Promise<Uint8Array>} */
const file = (fileId) => new sdk.FileContentsQuery({ fileId }).execute(client);
assert.equal(sdk.ExchangeRates.fromBytes(await file("0.0.112")).currentRate.exchangeRateInCents, 12);
assert.ok(sdk.FeeSchedules.fromBytes(await file("0.0.111")).current);

const estimate = await new sdk.FeeEstimateQuery().setTransaction(new sdk.TopicCreateTransaction()).execute(client);
assert.equal(Number(estimate.total), 100_000_000);

client.close();
console.log(`${received.length} messages`);
