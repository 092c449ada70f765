//! The custom fees that someone else's token or topic would charge the operator. No price list has them.

use assay_ledger::proto::transaction_body::Data;
use assay_ledger::{AccountId, Hbar, Outage, Submission, TokenId, TopicId, proto};

use crate::mirror::replies::FixedFee;
use crate::mirror::{Mirror, Readers};

/// A fee that is paid in a token may incur that token's fees, this many times over.
const LEVELS: usize = 3;

/// The most HBAR that they can take from `account`. Nothing is read unless it sends or posts.
pub(crate) async fn most_hbar(
    mirror: &Mirror,
    submission: &Submission,
    account: AccountId,
    is_outside: impl Fn(u64) -> bool,
) -> Result<Hbar, Outage> {
    let is_account = |id: &Option<proto::AccountId>| id.as_ref() == Some(&account.to_proto());
    let (mut fees, mut moved) = (Vec::new(), Vec::new());
    for part in std::iter::once(submission).chain(&submission.inner) {
        let lists = match &part.data {
            Data::CryptoTransfer(transfer) => &transfer.token_transfers,
            Data::TokenAirdrop(airdrop) => &airdrop.token_transfers,
            Data::ConsensusSubmitMessage(message) if part.payer == account => {
                let topic = message.topic_id.as_ref().and_then(TopicId::from_proto);
                if let Some(topic) = topic.filter(|topic| is_outside(topic.0)) {
                    let topic = mirror.topic(topic).await?;
                    fees.extend(topic.into_iter().flat_map(|it| it.custom_fees.fixed_fees));
                }
                continue;
            }
            _ => continue,
        };
        for list in lists {
            let debits = list.transfers.iter().filter(|it| it.amount < 0);
            let nft_parties = list.nft_transfers.iter();
            let parties = nft_parties
                .flat_map(|nft| [&nft.sender_account_id, &nft.receiver_account_id])
                .chain(debits.map(|debit| &debit.account_id));
            let token = list.token.as_ref().and_then(TokenId::from_proto);
            moved.extend(parties.filter(|id| is_account(id)).filter_map(|_| token));
        }
    }

    let mut most = Hbar::ZERO;
    for _ in 0..LEVELS {
        for token in moved.drain(..).filter(|token| is_outside(token.0)) {
            let Some(token) = mirror.token(token, Readers::ThisRun).await? else { continue };
            fees.extend(token.custom_fees.fallbacks().chain(token.custom_fees.fixed_fees.clone()));
        }
        for FixedFee { amount, denominating_token_id } in fees.drain(..) {
            match denominating_token_id {
                Some(token) => moved.push(token),
                None => most += Hbar(amount),
            }
        }
    }
    Ok(most)
}
