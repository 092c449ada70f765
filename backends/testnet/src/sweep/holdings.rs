//! What accounts hold, by a reply of the mirror's that is shown to be new enough.
//!
//! One replica of a mirror can trail the others, and its reply does not say so. Each account does
//! come with the time at which its HBAR last moved. So every request also asks for a witness: an
//! account whose HBAR is known to have moved lately. One reply is one state of the mirror's database,
//! so a reply that shows the witness's move is at least that new for every account in it.

use std::collections::HashMap;
use std::time::Duration;

use assay_ledger::{AccountId, Hbar, NftId, Outage, Timestamp, TokenId};
use tokio::time::Instant;

use crate::mirror::replies::{Account, Holding, Page, Token, Transaction};
use crate::mirror::{Mirror, PAGE, Readers};
use crate::retry::until_consistent;

/// With the witness, still under a page, and under the 100 times that a parameter may be repeated.
pub(crate) const ACCOUNTS_PER_REQUEST: usize = 90;
/// A transaction's children are nanoseconds from it, and a balance may bear the time of any of them.
pub(crate) const FAMILY_SPAN: Duration = Duration::from_micros(1);
/// A list of accounts shows no more of each one's tokens.
const LISTED_TOKENS: usize = 50;

/// For some accounts, the latest time at which each one's HBAR is known to have moved.
#[derive(Clone, Debug, Default)]
pub(crate) struct KnownMoves(HashMap<AccountId, Timestamp>);

impl KnownMoves {
    pub fn note(&mut self, account: AccountId, time: Timestamp) {
        let latest = self.0.entry(account).or_default();
        *latest = time.max(*latest);
    }

    /// Takes in what `rows` moved of the HBAR of `accounts`.
    pub fn note_rows(&mut self, rows: &[Transaction], accounts: &[AccountId]) {
        for row in rows {
            for &account in accounts {
                if row.hbar_change(account) != Hbar::ZERO {
                    self.note(account, row.consensus_timestamp);
                }
            }
        }
    }

    pub fn latest(&self, account: AccountId) -> Option<Timestamp> {
        self.0.get(&account).copied()
    }

    /// Fails if the account is shown as it was before a known move.
    pub fn check(&self, account: &Account) -> Result<(), Outage> {
        let id = account.account;
        match (account.balance.timestamp, self.latest(id)) {
            (Some(shown), Some(moved)) if shown + FAMILY_SPAN < moved => {
                Err(Outage::Contradiction(format!(
                    "it shows the balance of {id} as of {shown}, but that changed at {moved}"
                )))
            }
            _ => Ok(()),
        }
    }
}

/// Each of `ids`, deleted or not. They are known to exist, and are at most [`ACCOUNTS_PER_REQUEST`].
pub(crate) async fn accounts(
    mirror: &Mirror,
    ids: &[AccountId],
    witness: AccountId,
    moves: &KnownMoves,
    deadline: Instant,
) -> Result<HashMap<AccountId, Account>, Outage> {
    let mut asked = ids.to_vec();
    if !asked.contains(&witness) {
        asked.push(witness);
    }
    until_consistent(deadline, || read_accounts(mirror, &asked, moves, deadline)).await
}

async fn read_accounts(
    mirror: &Mirror,
    ids: &[AccountId],
    moves: &KnownMoves,
    deadline: Instant,
) -> Result<HashMap<AccountId, Account>, Outage> {
    // A bound that every account meets, and that makes a URL which no cache has seen.
    let bound = Hbar::SUPPLY + Hbar(rand::random::<u32>().into());
    let path = format!("/accounts?{PAGE}&account.balance=lte:{}{}", bound.0, account_filter(ids));
    let page = mirror.get_by::<Page<Account>>(&path, deadline).await?.body;

    let mut accounts = HashMap::new();
    for account in page.into_iter().flat_map(|page| page.rows) {
        moves.check(&account)?;
        accounts.insert(account.account, account);
    }
    match ids.iter().find(|id| !accounts.contains_key(id)) {
        Some(id) => Err(Outage::Contradiction(format!("it does not list {id}, which exists"))),
        None => Ok(accounts),
    }
}

/// Query parameters that match any of `ids`.
pub(crate) fn account_filter(ids: &[AccountId]) -> String {
    ids.iter().map(|id| format!("&account.id={id}")).collect()
}

/// Every token that `account` is associated with. It must come from [`accounts`].
pub(crate) async fn tokens(
    mirror: &Mirror,
    account: &Account,
    deadline: Instant,
) -> Result<Vec<Holding>, Outage> {
    if account.balance.tokens.len() < LISTED_TOKENS {
        return Ok(account.balance.tokens.clone());
    }
    until_consistent(deadline, || read_tokens(mirror, account)).await
}

async fn read_tokens(mirror: &Mirror, account: &Account) -> Result<Vec<Holding>, Outage> {
    let id = account.account;
    let relations = mirror.relations(id, None, Readers::ThisRun).await?;
    for listed in &account.balance.tokens {
        if !relations.iter().any(|relation| relation.token_id == listed.token_id) {
            return Err(Outage::Contradiction(format!(
                "it does not list {} among the tokens of {id}",
                listed.token_id
            )));
        }
    }
    Ok(relations.iter().map(|it| Holding { token_id: it.token_id, balance: it.balance }).collect())
}

/// A token that some account is known to be associated with.
pub(crate) async fn token(
    mirror: &Mirror,
    id: TokenId,
    deadline: Instant,
) -> Result<Token, Outage> {
    let read = || async move {
        let token = mirror.token(id, Readers::ThisRun).await?;
        token.ok_or_else(|| Outage::Contradiction(format!("it has no token {id}, which exists")))
    };
    until_consistent(deadline, read).await
}

/// The NFTs that make up a holding of `account`.
pub(crate) async fn nfts(
    mirror: &Mirror,
    account: AccountId,
    holding: Holding,
    deadline: Instant,
) -> Result<Vec<NftId>, Outage> {
    let token = holding.token_id;
    let read = || async move {
        let rows = mirror.nfts_of(account, token).await?;
        if rows.len() as i64 != holding.balance {
            return Err(Outage::Contradiction(format!(
                "it lists {} of the {} NFTs of {token} that {account} holds",
                rows.len(),
                holding.balance
            )));
        }
        Ok(rows.iter().map(|row| NftId { token, serial: row.serial_number }).collect())
    };
    until_consistent(deadline, read).await
}
