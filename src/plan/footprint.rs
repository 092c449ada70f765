//! What a step reads and writes. From this the runner knows which steps' order cannot matter, and
//! the estimate knows what leaves the run.

use assay_ledger::{TokenId, TopicId};

use super::refs::{AccountRef, Ref};

#[derive(Clone, Debug)]
pub enum Touch {
    /// Anything at all, so the step runs alone.
    Everything,
    /// Runs a contract, which can do anything.
    Code,
    /// Takes `amount` from one account. `token` is `None` for HBAR, whose amount is in tinybar.
    Send {
        from: AccountRef,
        to: AccountRef,
        token: Option<Ref<TokenId>>,
        amount: i64,
        arrival: Arrival,
    },
    /// Gives the actor the first `supply` of the token that the step creates.
    Supply(i64),
    /// Changes whether the account can hold the token.
    Associate { account: AccountRef, token: Ref<TokenId> },
    /// Takes the topic's next sequence numbers.
    Post(Ref<TopicId>),
}

/// When what is sent reaches the receiver.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arrival {
    Now,
    /// An airdrop: now, or when it is claimed.
    Offered,
    /// A claim: whatever earlier airdrops offered, so its own amount is 0.
    Claimed,
}
