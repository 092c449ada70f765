// Sends HBAR with ethers as a plan's actor, and waits for a further block, as deployment tools do.
import { JsonRpcProvider, Wallet, parseEther } from "ethers";

const provider = new JsonRpcProvider(process.env.ASSAY_RPC_URL, undefined, { pollingInterval: 100 });
const wallet = new Wallet(process.env.HEDERA_OPERATOR_KEY, provider);
const sent = await wallet.sendTransaction({ to: process.env.TO, value: parseEther("1") });
await sent.wait(2);
provider.destroy();
