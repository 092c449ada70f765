// Deploys with `forge script --broadcast`, and drives the result with `cast`. Also given SCRATCH, a folder.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { fileURLToPath } from "node:url";

const { RPC_URL, PRIVATE_KEY, SCRATCH } = process.env;
const env = { ...process.env, HOME: SCRATCH, FOUNDRY_OUT: `${SCRATCH}/out`, FOUNDRY_CACHE_PATH: `${SCRATCH}/cache`, FOUNDRY_BROADCAST: `${SCRATCH}/broadcast` };
const signing = ["--private-key", PRIVATE_KEY];

/** @type {(tool: string, ...args: string[]) => string} */
function run(tool, ...args) {
  const program = fileURLToPath(new URL(`node_modules/.bin/${tool}`, import.meta.url));
  return execFileSync(program, [...args, "--rpc-url", RPC_URL], { cwd: "foundry", env, encoding: "utf8", stdio: "pipe" }).trim();
}

const [, counter] = run("forge", "script", "script/Deploy.s.sol", "--broadcast", ...signing).match(/counter: contract Counter (0x\w+)/);
assert.equal(run("cast", "call", counter, "count()(uint256)"), "3");
const { status, transactionHash, blockHash } = JSON.parse(run("cast", "send", counter, "add(uint256)", "4", "--json", ...signing));
assert.equal(status, "0x1");
assert.equal(run("cast", "storage", counter, "0"), `0x${"7".padStart(64, "0")}`);
assert.match(run("cast", "tx", transactionHash), new RegExp(counter));
assert.match(run("cast", "block", blockHash, "--full"), new RegExp(transactionHash));
assert.equal(JSON.parse(run("cast", "logs", "--from-block", "0", "--address", counter, "Added(uint256)", "--json")).length, 3);
const friend = `0x${"cd".repeat(20)}`;
run("cast", "send", friend, "--value", "1ether", ...signing);
assert.equal(run("cast", "balance", friend), "1000000000000000000");
