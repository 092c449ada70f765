//! A second source for a reply that an app's or a contract's transaction may have outdated.
//!
//! The mirror's EVM can say what an allowance or an association is, and can prove how new it is. The
//! sender of an airdrop has a list that says who it was for.

use alloy_primitives::U256;
use alloy_sol_types::{SolCall, sol};
use assay_ledger::{AccountId, Address, Asset, ContractId, ContractRead, Outage, Status, TokenId};

use super::TestnetLedger;
use crate::known::Age;

const ACCOUNT_SERVICE: ContractId = ContractId(0x16a);
/// How many of the run's accounts are tried as the sender of an airdrop.
const MOST_SENDERS: usize = 50;

sol! {
    function allowance(address owner, address spender) returns (uint256);
    function hbarAllowance(address owner, address spender) returns (int64 status, uint256 amount);
    function isAssociated() returns (bool);
}

impl TestnetLedger {
    /// The age of a reply that shows `amount`, where that is only known to be `doubt`.
    pub(super) async fn settle_allowance(
        &self,
        [owner, spender]: [AccountId; 2],
        asset: Asset,
        amount: i64,
        doubt: Age,
    ) -> Result<Age, Outage> {
        let lack = format!("it lacks a change in what {spender} may take from {owner}");
        let (owner, spender) =
            (self.address_of(owner).await?.into(), self.address_of(spender).await?.into());
        let in_evm = match asset {
            Asset::Token(token) => {
                self.ask_evm(ContractId(token.0), None, allowanceCall { owner, spender }).await?
            }
            Asset::Hbar => {
                let answer = self
                    .ask_evm(ACCOUNT_SERVICE, None, hbarAllowanceCall { owner, spender })
                    .await?;
                answer.filter(|it| it.status == Status::Success as i64).map(|it| it.amount)
            }
        };
        Ok(match in_evm {
            Some(in_evm) if in_evm == U256::from(amount.unsigned_abs()) => Age::Current,
            Some(_) => Age::Stale(lack),
            None => doubt,
        })
    }

    /// Whether the mirror's EVM contradicts a reply which says that the account is associated, or is not.
    pub(super) async fn check_association(
        &self,
        account: AccountId,
        token: TokenId,
        is_associated: bool,
    ) -> Result<Age, Outage> {
        let from = Some(self.address_of(account).await?);
        Ok(match self.ask_evm(ContractId(token.0), from, isAssociatedCall {}).await? {
            Some(in_evm) if in_evm != is_associated => {
                Age::Stale(format!("it lacks a change in the standing of {account} with {token}"))
            }
            _ => Age::Current,
        })
    }

    /// Finds out who the last airdrop of an app or a contract was for. It is stale if no sender has that.
    pub(super) async fn explain_airdrop(&self) -> Result<Age, Outage> {
        let Some((time, payer)) = self.known().airdrops.unexplained() else {
            return Ok(Age::Current);
        };
        let own = self.known().new_accounts();
        let has_tried_all = own.len() <= MOST_SENDERS;
        for sender in payer.into_iter().chain(own.into_iter().take(MOST_SENDERS)) {
            let readers = self.journal().readers_of(sender.0);
            let reply = self.mirror().outstanding_airdrops(sender, readers).await?;
            self.known().airdrops.learn_outstanding(&reply);
            if reply.iter().any(|row| row.timestamp.from == time) {
                return Ok(Age::Current);
            }
        }
        Ok(match has_tried_all {
            true => Age::Stale(format!("it has nothing pending from the airdrop of {time}")),
            false => Age::Doubtful(time),
        })
    }

    async fn address_of(&self, account: AccountId) -> Result<Address, Outage> {
        let reply = self.read_account(account.into()).await?;
        Ok(reply.map_or(Address::long_zero(account.0), |reply| reply.address()))
    }

    /// `None` if the mirror's EVM does not have the function.
    async fn ask_evm<Call: SolCall>(
        &self,
        contract: ContractId,
        from: Option<Address>,
        call: Call,
    ) -> Result<Option<Call::Return>, Outage> {
        let (status, output) =
            self.read_call(&ContractRead { contract, from, data: call.abi_encode() }).await?;
        Ok(Call::abi_decode_returns(&output).ok().filter(|_| status == Status::Success))
    }
}
