//! Transactions sent by hand, for tests that need what a plan cannot say.

use assay_chain::NODE;
use assay_chain::genesis::KnownAccount;
use assay_ledger::proto::crypto_service_client::CryptoServiceClient;
use assay_ledger::{AccountId, Actor, Hbar, Status, Submission, Timestamp, TransactionId, proto};
use hiero_sdk::{AnyTransaction, TransferTransaction};
use prost::Message;

use super::{RUNTIME, TestNode};

pub fn transfer(from: AccountId, to: AccountId, amount: Hbar) -> TransferTransaction {
    let mut transfer = TransferTransaction::new();
    transfer.hbar_transfer(from.into(), (-amount).into()).hbar_transfer(to.into(), amount.into());
    transfer
}

pub fn body(transaction: impl Into<AnyTransaction>, payer: KnownAccount) -> proto::TransactionBody {
    let actor = Actor::existing(payer.id, &payer.signing_key(), payer.evm_address());
    let id = TransactionId { payer: payer.id, valid_start: Timestamp::now() };
    Submission::new(transaction, &actor)
        .signed(id, NODE, Hbar::whole(100), &|_, _| Default::default())
        .0
}

pub fn signed(body: &proto::TransactionBody, signers: &[KnownAccount]) -> proto::SignedTransaction {
    let body_bytes = body.encode_to_vec();
    let sig_pair = signers.iter().map(|signer| signer.signing_key().sign(&body_bytes)).collect();
    proto::SignedTransaction {
        body_bytes,
        sig_map: Some(proto::SignatureMap { sig_pair }),
        ..Default::default()
    }
}

impl TestNode {
    pub fn client(&self) -> CryptoServiceClient<tonic::transport::Channel> {
        RUNTIME.block_on(CryptoServiceClient::connect(format!("http://{}", self.0.grpc))).unwrap()
    }

    /// The precheck code, or else the status at consensus if it has been reached.
    pub fn send(&self, signed: &proto::SignedTransaction) -> Status {
        let transaction = proto::Transaction {
            signed_transaction_bytes: signed.encode_to_vec(),
            ..Default::default()
        };
        let reply =
            RUNTIME.block_on(self.client().crypto_transfer(transaction)).unwrap().into_inner();
        let id = proto::TransactionBody::decode(&signed.body_bytes[..])
            .ok()
            .and_then(|body| TransactionId::from_proto(&body.transaction_id?));
        match reply.node_transaction_precheck_code() {
            Status::Ok => self
                .chain()
                .history()
                .record(id.unwrap())
                .map_or(Status::Ok, |record| record.status),
            refusal => refusal,
        }
    }

    #[track_caller]
    pub fn execute(
        &self,
        transaction: impl Into<AnyTransaction>,
        payer: KnownAccount,
    ) -> assay_ledger::Receipt {
        assert_eq!(self.send(&signed(&body(transaction, payer), &[payer])), Status::Success);
        self.records().last().unwrap().receipt
    }
}
