//! The second half of a sweep: the tokens and NFTs that came from outside the run.

use assay_ledger::{AccountId, NftId, Status, Submission, TokenFacts, TokenId, TokenLeft};
use hiero_sdk::{
    AnyTransaction, TokenAssociateTransaction, TokenRejectTransaction, TransferTransaction,
};

use super::{Holder, Stuck, Sweeper};
use crate::info::Info;
use crate::mirror::Readers;
use crate::mirror::replies::{Holding, Token};

const NFTS_AT_ONCE: usize = 10;

impl Sweeper<'_> {
    pub(super) async fn return_tokens(&self, holder: &mut Holder) {
        let _turn = self.turns.acquire().await;
        let left = match holder.emptied.clone() {
            Ok(Some(info)) => self.tokens_left(holder.id, &info).await,
            Ok(None) => return holder.swept.deleted = true,
            Err(stuck) => Err(stuck),
        };
        match left {
            Ok(left) => holder.swept.tokens_left = left,
            Err(stuck) => holder.swept.problem = Some(stuck.to_string()),
        }
    }

    /// Returns the tokens from outside the run, and lists those that would not move.
    async fn tokens_left(&self, account: AccountId, info: &Info) -> Result<Vec<TokenLeft>, Stuck> {
        let mut holdings = info.holdings.clone();
        // Some networks' nodes no longer list an account's tokens.
        if holdings.is_empty() {
            self.await_mirror().await?;
            let relations =
                self.signer.session.mirror.relations(account, None, Readers::ThisRun).await?;
            holdings = relations
                .iter()
                .map(|it| Holding { token_id: it.token_id, balance: it.balance })
                .collect();
        }
        let mut left = Vec::new();
        for holding in holdings
            .into_iter()
            .filter(|it| it.balance > 0 && !self.own_tokens.contains_key(&it.token_id))
        {
            if let Err(stuck) = self.return_token(account, info, holding).await {
                left.push(TokenLeft {
                    token_id: holding.token_id,
                    amount: holding.balance,
                    reason: stuck.to_string(),
                });
            }
        }
        Ok(left)
    }

    /// Tries a plain transfer first, since that needs no mirror.
    async fn return_token(
        &self,
        account: AccountId,
        info: &Info,
        holding: Holding,
    ) -> Result<(), Stuck> {
        let (from, to, id) = (account.into(), self.operator().id.into(), holding.token_id);
        if !self.unseen_treasuries.is_empty()
            && self.unseen_treasuries.contains(&self.token(id).await?.treasury_account_id)
        {
            return Ok(());
        }
        let mut transfer = TransferTransaction::new();
        transfer.token_transfer(id.into(), from, -holding.balance).token_transfer(
            id.into(),
            to,
            holding.balance,
        );
        let refusal = match self.give_operator(transfer, id, info).await {
            Err(Stuck::Refused(Status::TokenWasDeleted)) => return Ok(()),
            Err(Stuck::Refused(status)) => status,
            result => return result,
        };
        if !matches!(
            refusal,
            Status::AccountAmountTransfersOnlyAllowedForFungibleCommon
                | Status::InsufficientSenderAccountBalanceForCustomFee
        ) {
            return Err(Stuck::Refused(refusal));
        }

        // A rejection goes to the treasury, free of custom fees.
        let token = self.token(id).await?;
        let (is_operators, has_fallback) = (
            token.treasury_account_id == self.operator().id,
            token.custom_fees.fallbacks().next().is_some(),
        );
        let mut rejection = TokenRejectTransaction::new();
        rejection.owner(from);
        match (TokenFacts::from(token).is_nft, is_operators) {
            (false, false) => return Err(Stuck::Refused(refusal)),
            (false, true) => {
                return self
                    .give_operator(rejection.add_token_id(id.into()).clone(), id, info)
                    .await;
            }
            (true, false) if has_fallback => return Err(Stuck::FallbackFee),
            (true, _) => {}
        }
        for rows in self.signer.session.mirror.nfts_of(account, id).await?.chunks(NFTS_AT_ONCE) {
            let (mut transfer, mut rejection) = (TransferTransaction::new(), rejection.clone());
            for nft in rows.iter().map(|row| NftId { token: id, serial: row.serial_number }) {
                transfer.nft_transfer(nft, from, to);
                rejection.add_nft_id(nft.into());
            }
            self.give_operator(
                if is_operators { AnyTransaction::from(rejection) } else { transfer.into() },
                id,
                info,
            )
            .await?;
        }
        Ok(())
    }

    async fn token(&self, id: TokenId) -> Result<Token, Stuck> {
        self.await_mirror().await?;
        self.signer
            .session
            .mirror
            .token(id, Readers::ThisRun)
            .await?
            .ok_or(Stuck::Refused(Status::InvalidTokenId))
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
            status = self.send(gift).await?;
        }
        if status == Status::Success { Ok(()) } else { Err(Stuck::Refused(status)) }
    }
}
