// Does the work of an example plan on the official JS SDK, one transaction at a time: creates the
// actors, takes the steps, checks the mirror, and returns the HBAR.
//
//   node scenario.js quickstart|ten-airdrops NODE_HOST:PORT MIRROR_URL
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import {
  AccountCreateTransaction,
  Client,
  Hbar,
  PendingAirdropId,
  PrivateKey,
  TokenAirdropTransaction,
  TokenClaimAirdropTransaction,
  TokenCreateTransaction,
  TopicCreateTransaction,
  TopicMessageSubmitTransaction,
  TransactionId,
  TransferTransaction,
} from "@hiero-ledger/sdk";

/** @typedef {{ id: import("@hiero-ledger/sdk").AccountId, key: PrivateKey }} Actor */
/** @typedef {import("@hiero-ledger/sdk").TokenId} TokenId */

const [scenario, node, mirror] = process.argv.slice(2);
const operator = process.env.HEDERA_OPERATOR_ID;
const client = Client.forNetwork({ [node]: "0.0.3" }, { scheduleNetworkUpdate: false });
client.setOperator(operator, PrivateKey.fromStringECDSA(process.env.HEDERA_OPERATOR_KEY));

/** @type {Actor[]} */
const actors = [];
/** @type {TransactionId} */
let newest;

/**
 * @param {import("@hiero-ledger/sdk").Transaction} transaction
 * @param {PrivateKey} key
 */
async function send(transaction, key) {
  const response = await (await transaction.freezeWith(client).sign(key)).execute(client);
  newest = response.transactionId;
  return response.getReceipt(client);
}

/** @param {number} hbar @returns {Promise<Actor>} */
async function createActor(hbar) {
  const key = PrivateKey.generateECDSA();
  const create = new AccountCreateTransaction().setECDSAKeyWithAlias(key).setInitialBalance(new Hbar(hbar));
  const actor = { id: (await send(create, key)).accountId, key };
  actors.push(actor);
  return actor;
}

/** @param {Actor} treasury @param {number} supply @returns {Promise<TokenId>} */
async function createToken(treasury, supply) {
  const create = new TokenCreateTransaction()
    .setTokenName("Gold")
    .setTokenSymbol("GLD")
    .setInitialSupply(supply)
    .setTreasuryAccountId(treasury.id)
    .setAdminKey(treasury.key.publicKey)
    .setSupplyKey(treasury.key.publicKey);
  return (await send(create, treasury.key)).tokenId;
}

/** @param {TokenId} token @param {Actor} from @param {Actor} to @param {number} amount */
function airdrop(token, from, to, amount) {
  const transfer = new TokenAirdropTransaction().addTokenTransfer(token, from.id, -amount);
  return send(transfer.addTokenTransfer(token, to.id, amount), from.key);
}

/** @param {TokenId} tokenId @param {Actor} from @param {Actor} to */
function claim(tokenId, from, to) {
  const pending = new PendingAirdropId({ senderId: from.id, receiverId: to.id, tokenId });
  return send(new TokenClaimAirdropTransaction().addPendingAirdropId(pending), to.key);
}

/** @param {string} path @returns {Promise<any>} null for a 404 */
async function read(path) {
  const response = await fetch(`${mirror}/api/v1${path}`);
  if (response.status === 404) return null;
  assert.equal(response.status, 200, path);
  return response.json();
}

async function awaitMirror() {
  const { seconds, nanos } = newest.validStart;
  const id = `${newest.accountId}-${seconds}-${nanos.toString().padStart(9, "0")}`;
  for (let tries = 0; !(await read(`/transactions/${id}`)); tries++) {
    assert.ok(tries < 600, `the mirror never showed ${id}`);
    await sleep(100);
  }
}

/** @param {Actor} actor @returns {Promise<number>} */
const tinybars = async (actor) => (await read(`/accounts/${actor.id}`)).balance.balance;

/** @param {Actor} actor @param {TokenId} token @returns {Promise<number>} */
const tokens = async (actor, token) => (await read(`/accounts/${actor.id}/tokens?token.id=${token}`)).tokens[0].balance;

async function quickstart() {
  const alice = await createActor(10);
  const bob = await createActor(2);
  await send(new TransferTransaction().addHbarTransfer(alice.id, -2.5).addHbarTransfer(bob.id, 2.5), alice.key);
  const gold = await createToken(alice, 1000);
  await airdrop(gold, alice, bob, 25);
  await claim(gold, alice, bob);
  const { topicId } = await send(new TopicCreateTransaction().setAutoRenewAccountId(alice.id), alice.key);
  const post = new TopicMessageSubmitTransaction({ topicId, message: "thanks for the gold" });
  await send(post.setTransactionId(TransactionId.generate(bob.id)), bob.key);

  await awaitMirror();
  assert.equal(await tinybars(alice), 750_000_000);
  assert.equal(await tokens(bob, gold), 25);
  const [message] = (await read(`/topics/${topicId}/messages`)).messages;
  assert.equal(atob(message.message), "thanks for the gold");
  assert.equal(message.payer_account_id, bob.id.toString());
}

async function tenAirdrops() {
  const issuer = await createActor(1);
  const holders = [];
  while (holders.length < 10) holders.push(await createActor(0));
  const pass = await createToken(issuer, 100);
  for (const holder of holders) await airdrop(pass, issuer, holder, 10);
  for (const holder of holders) await claim(pass, issuer, holder);

  await awaitMirror();
  assert.equal(await tokens(issuer, pass), 0);
  for (const holder of holders) assert.equal(await tokens(holder, pass), 10);
}

await { quickstart, "ten-airdrops": tenAirdrops }[scenario]();
for (const actor of actors) {
  const amount = Hbar.fromTinybars(await tinybars(actor));
  if (amount.toTinybars().isZero()) continue;
  await send(new TransferTransaction().addHbarTransfer(actor.id, amount.negated()).addHbarTransfer(operator, amount), actor.key);
}
client.close();
console.log(`${scenario} passed`);
