//! The second half of a sweep: the tokens and NFTs that came from outside the run.

use assay_ledger::{AccountId, NftId, Status, Submission, TokenFacts, TokenId, TokenLeft};
use hiero_sdk::{
    AnyTransaction, TokenAssociateTransaction, TokenRejectTransaction, TransferTransaction,
};

use super::holdings::{self, KnownMoves};
use super::{Holder, Stuck, Surcharges, Sweeper};
use crate::info::Info;
use crate::mirror::replies::{Holding, Token};

const NFTS_AT_ONCE: usize = 10;
/// A node lists no more of an account's tokens.
const MOST_TOKENS_IN_INFO: usize = 1000;

impl Sweeper<'_> {
    pub(super) async fn return_tokens(&self, holder: &mut Holder) {
        let _turn = self.turns.acquire().await;
        let left = match &holder.emptied {
            Ok(Some(info)) => self.tokens_left(holder.id, info).await,
            Ok(None) => {
                holder.swept.deleted = true;
                return;
            }
            Err(stuck) => Err(stuck.clone()),
        };
        match left {
            Ok(left) => holder.swept.tokens_left = left,
            Err(stuck) => holder.swept.problem = Some(stuck.to_string()),
        }
    }

    /// Returns the tokens from outside the run, and lists those that would not move.
    async fn tokens_left(&self, account: AccountId, info: &Info) -> Result<Vec<TokenLeft>, Stuck> {
        // Some networks' nodes no longer list an account's tokens.
        let holdings = if (1..MOST_TOKENS_IN_INFO).contains(&info.holdings.len()) {
            info.holdings.clone()
        } else {
            self.patiently(self.holdings_on_mirror(account, info)).await?
        };
        let mut left = Vec::new();
        for holding in holdings {
            if holding.balance == 0 || self.own_tokens.contains_key(&holding.token_id) {
                continue;
            }
            if let Err(stuck) = self.patiently(self.return_token(account, info, holding)).await {
                left.push(TokenLeft {
                    token_id: holding.token_id,
                    amount: holding.balance,
                    reason: stuck.to_string(),
                });
            }
        }
        Ok(left)
    }

    async fn holdings_on_mirror(&self, id: AccountId, info: &Info) -> Result<Vec<Holding>, Stuck> {
        let session = &self.signer.session;
        // The sweep has done nothing to an account that it cannot sign for, so it need not be shown.
        let awaited = if info.can_sign() { self.latest() } else { self.before_sweep };
        let mut witness = self.operator().id;
        let mut moves = KnownMoves::default();
        if let Some((transaction, status)) = awaited {
            let rows = self.await_rows(transaction, status).await?;
            witness = transaction.payer;
            moves.note_rows(&rows, &[witness, id]);
        }
        let accounts =
            holdings::accounts(&session.mirror, &[id], witness, &moves, session.deadline()).await?;
        Ok(holdings::tokens(&session.mirror, &accounts[&id], session.deadline()).await?)
    }

    /// Tries a plain transfer first, since that needs no mirror.
    async fn return_token(
        &self,
        account: AccountId,
        info: &Info,
        holding: Holding,
    ) -> Result<(), Stuck> {
        let id = holding.token_id;
        if !self.unseen_treasuries.is_empty()
            && self.unseen_treasuries.contains(&self.token(id).await?.treasury_account_id)
        {
            return Ok(());
        }
        if !info.can_sign() {
            return Err(Stuck::Keyless);
        }
        let mut transfer = TransferTransaction::new();
        transfer.token_transfer(id.into(), account.into(), -holding.balance);
        transfer.token_transfer(id.into(), self.operator().id.into(), holding.balance);
        let refusal = match self.give_operator(transfer, id, info).await {
            Err(Stuck::Refused(Status::TokenWasDeleted)) => return Ok(()),
            Err(Stuck::Refused(
                status @ (Status::AccountAmountTransfersOnlyAllowedForFungibleCommon
                | Status::InsufficientSenderAccountBalanceForCustomFee),
            )) => status,
            result => return result,
        };

        let token = self.token(id).await?;
        // A rejection goes to the treasury, free of custom fees.
        let can_reject = token.treasury_account_id == self.operator().id;
        let has_fallback_fee = token.custom_fees.fallbacks().next().is_some();
        if !TokenFacts::from(token).is_nft {
            if !can_reject {
                return Err(Stuck::Refused(refusal));
            }
            let mut rejection = TokenRejectTransaction::new();
            rejection.owner(account).add_token_id(id.into());
            return self.give_operator(rejection, id, info).await;
        }
        if has_fallback_fee && !can_reject {
            return Err(Stuck::FallbackFee);
        }

        let session = &self.signer.session;
        let nfts = holdings::nfts(&session.mirror, account, holding, session.deadline()).await?;
        for nfts in nfts.chunks(NFTS_AT_ONCE) {
            let transaction = if can_reject {
                nft_rejection(nfts, account)
            } else {
                nft_transfer(nfts, account, self.operator().id)
            };
            self.give_operator(transaction, id, info).await?;
        }
        Ok(())
    }

    async fn token(&self, id: TokenId) -> Result<Token, Stuck> {
        let session = &self.signer.session;
        self.await_mirror().await?;
        Ok(holdings::token(&session.mirror, id, session.deadline()).await?)
    }

    /// Associates the operator with the token if it has to.
    async fn give_operator(
        &self,
        transaction: impl Into<AnyTransaction>,
        token: TokenId,
        info: &Info,
    ) -> Result<(), Stuck> {
        let operator = self.operator();
        let gift = Submission::new(transaction, operator).signed_by(&info.signers);
        let mut status = self.send(gift.clone()).await?;
        if matches!(
            status,
            Status::TokenNotAssociatedToAccount | Status::NoRemainingAutomaticAssociations
        ) {
            let mut associate = TokenAssociateTransaction::new();
            associate.account_id(operator.id.into()).token_ids([token.into()]);
            self.send(Submission::new(associate, operator)).await?;
            status = self.send_counting(gift, Surcharges::None).await?;
        }
        if status == Status::Success { Ok(()) } else { Err(Stuck::Refused(status)) }
    }
}

fn nft_rejection(nfts: &[NftId], owner: AccountId) -> AnyTransaction {
    let mut rejection = TokenRejectTransaction::new();
    rejection.owner(owner);
    for &nft in nfts {
        rejection.add_nft_id(nft.into());
    }
    rejection.into()
}

fn nft_transfer(nfts: &[NftId], from: AccountId, to: AccountId) -> AnyTransaction {
    let mut transfer = TransferTransaction::new();
    for &nft in nfts {
        transfer.nft_transfer(nft, from.into(), to.into());
    }
    transfer.into()
}
