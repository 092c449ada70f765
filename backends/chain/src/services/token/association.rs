//! An account's own choices about a token: associating, dissociating and rejecting.

use assay_ledger::proto::token_reference::TokenIdentifier;
use assay_ledger::proto::{
    self, TokenAssociateTransactionBody, TokenDissociateTransactionBody, TokenRejectTransactionBody,
};
use assay_ledger::{NftId, NftMove, Status, TransactionKind};

use super::control::subject;
use crate::context::Context;
use crate::fees::{self, Tinycents};
use crate::handler::{Handler, ensure};
use crate::services::transfer::Moves;
use crate::services::{MAX_ITEMS, numbered};
use crate::signers::Signers;
use crate::{State, validate};

impl Handler for TokenAssociateTransactionBody {
    fn kind(&self) -> TransactionKind {
        TransactionKind::TokenAssociate
    }

    fn check(&self) -> Result<(), Status> {
        check_lists(self.account.as_ref(), &self.tokens)
    }

    fn price(&self, _: &State) -> Tinycents {
        499_000_000 + fees::extra(fees::ASSOCIATION, self.tokens.len(), 1)
    }

    fn creates_entities(&self) -> bool {
        true
    }

    fn signers(&self, signers: &mut Signers) -> Result<(), Status> {
        signers.account(numbered(self.account.as_ref()), Status::InvalidAccountId)
    }

    fn handle(&self, cx: &mut Context) -> Result<(), Status> {
        let account = subject(cx, self.account.as_ref())?;
        let tokens = self.tokens.iter().map(|token| Ok(cx.state.usable_token(Some(token))?.0));
        for token in tokens.collect::<Result<Vec<_>, Status>>()? {
            ensure(
                cx.state.relation(account, token).is_none(),
                Status::TokenAlreadyAssociatedToAccount,
            )?;
            cx.state.associate(account, token, false, cx.now);
        }
        Ok(())
    }
}

impl Handler for TokenDissociateTransactionBody {
    fn kind(&self) -> TransactionKind {
        TransactionKind::TokenDissociate
    }

    fn check(&self) -> Result<(), Status> {
        check_lists(self.account.as_ref(), &self.tokens)
    }

    fn price(&self, _: &State) -> Tinycents {
        499_000_000
    }

    fn signers(&self, signers: &mut Signers) -> Result<(), Status> {
        signers.account(numbered(self.account.as_ref()), Status::InvalidAccountId)
    }

    fn handle(&self, cx: &mut Context) -> Result<(), Status> {
        let account = subject(cx, self.account.as_ref())?;
        let mut held = Vec::new();
        for id in &self.tokens {
            let found = cx.state.existing_token(Some(id)).ok();
            let found =
                found.and_then(|(id, token)| Some((id, token, *cx.state.relation(account, id)?)));
            held.push(found.ok_or(Status::TokenNotAssociatedToAccount)?);
            ensure(found.is_some_and(|(_, token, _)| !token.paused), Status::TokenIsPaused)?;
        }
        for (_, token, relation) in held.iter().filter(|(_, token, _)| !token.deleted) {
            ensure(token.treasury != account, Status::AccountIsTreasury)?;
            ensure(!relation.frozen, Status::AccountFrozenForToken)?;
            let not_empty = if token.is_nft {
                Status::AccountStillOwnsNfts
            } else {
                Status::TransactionRequiresZeroTokenBalances
            };
            ensure(relation.balance == 0, not_empty)?;
        }
        // What is left of a deleted token just goes.
        for (token, balance) in
            held.into_iter().map(|(id, _, relation)| (id, relation.balance)).collect::<Vec<_>>()
        {
            cx.adjust_token(account, token, -balance)?;
            cx.state.dissociate(account, token);
        }
        Ok(())
    }
}

fn check_lists(
    account: Option<&proto::AccountId>,
    tokens: &[proto::TokenId],
) -> Result<(), Status> {
    ensure(account.is_some_and(|id| id.account.is_some()), Status::InvalidAccountId)?;
    ensure(!tokens.contains(&proto::TokenId::default()), Status::InvalidTokenId)?;
    ensure(validate::all_distinct(tokens), Status::TokenIdRepeatedInTokenList)
}

impl Handler for TokenRejectTransactionBody {
    fn kind(&self) -> TransactionKind {
        TransactionKind::TokenReject
    }

    fn check(&self) -> Result<(), Status> {
        ensure(!self.rejections.is_empty(), Status::EmptyTokenReferenceList)?;
        ensure(
            validate::all_distinct(self.rejections.iter().map(prost::Message::encode_to_vec)),
            Status::TokenReferenceRepeated,
        )?;
        self.rejections.iter().try_for_each(|rejection| match &rejection.token_identifier {
            Some(TokenIdentifier::Nft(nft)) => super::check_nft_id(nft),
            Some(TokenIdentifier::FungibleToken(token)) if token.token_num != 0 => Ok(()),
            _ => Err(Status::InvalidTokenId),
        })
    }

    fn price(&self, _: &State) -> Tinycents {
        fees::SMALL
    }

    fn signers(&self, signers: &mut Signers) -> Result<(), Status> {
        self.owner.iter().try_for_each(|owner| {
            signers.account(signers.state.resolve(Some(owner)), Status::InvalidOwnerId)
        })
    }

    /// It goes back to the treasury with no custom fee, and without the treasury's consent.
    fn handle(&self, cx: &mut Context) -> Result<(), Status> {
        ensure(self.rejections.len() <= MAX_ITEMS, Status::TokenReferenceListSizeLimitExceeded)?;
        let owner = cx.state.resolve(self.owner.as_ref()).unwrap_or(cx.payer);
        cx.state.usable_account(owner)?;
        let (mut moves, references) =
            (Moves::default(), || self.rejections.iter().filter_map(|it| it.token_identifier));
        for reference in references() {
            let TokenIdentifier::FungibleToken(id) = reference else { continue };
            let (id, token) = cx.state.usable_token(Some(&id))?;
            let balance = cx.state.open_relation(owner, id)?.balance;
            ensure(owner != token.treasury, Status::AccountIsTreasury)?;
            ensure(balance > 0, Status::InsufficientTokenBalance)?;
            moves.send(Some(id), owner, token.treasury, balance)?;
        }
        for reference in references() {
            let TokenIdentifier::Nft(id) = reference else { continue };
            let nft = NftId::from_proto(&id).ok_or(Status::InvalidNftId)?;
            let (holder, treasury) =
                (cx.state.nft_owner(nft)?, cx.state.usable(nft.token)?.treasury);
            ensure(owner != treasury, Status::AccountIsTreasury)?;
            ensure(owner == holder, Status::InvalidOwnerId)?;
            moves.list(nft.token).nfts.push(NftMove {
                nft,
                from: Some(owner),
                to: Some(treasury),
                approved: false,
            });
        }
        cx.record.entity = Some(owner.0);
        moves.apply(cx)
    }
}
