//! The app under test. A plan's command hands it a case's effect and the actor's key, and it signs and
//! sends the transaction itself.

use std::sync::Arc;

use alloy_consensus::{SignableTransaction, TxLegacy};
use alloy_dyn_abi::DynSolValue;
use alloy_primitives::{I256, Signature, TxKind, U256, hex, keccak256};
use assay_chain::{NODE, genesis};
use assay_ledger::proto::crypto_service_client::CryptoServiceClient;
use assay_ledger::{
    AccountId, Actor, Address, ContractId, Curve, Endpoints, Hbar, NftId, Receipt, ScheduleId,
    SigningKey, Status, Submission, Timestamp, TokenId, TopicId, TransactionId, proto,
};
use axum::extract::State;
use axum::response::IntoResponse;
use futures_util::FutureExt;
use hiero_sdk::{
    AccountAllowanceApproveTransaction, AccountCreateTransaction, AnyTransaction,
    ContractCreateTransaction, ContractExecuteTransaction, ScheduleSignTransaction,
    TokenAirdropTransaction, TokenAssociateTransaction, TokenCreateTransaction,
    TokenDissociateTransaction, TokenFreezeTransaction, TokenMintTransaction,
    TokenPauseTransaction, TopicCreateTransaction, TopicMessageSubmitTransaction,
    TransferTransaction,
};
use serde_json::json;
use tokio::task::{JoinSet, spawn_blocking};

use super::case::{Case, Effect, GAS, MADE_ACCOUNT_HBAR, OUTSIDER, Way};
use crate::support::RUNTIME;
use crate::support::command::development_account;
use crate::support::hapi::transfer;
use crate::support::node::get;
use crate::support::rpc::{Rpc, number};

pub struct App {
    pub url: String,
    _server: JoinSet<()>,
}

struct Setting {
    cases: Vec<Case>,
    endpoints: Endpoints,
}

impl App {
    pub fn start(cases: Vec<Case>, endpoints: Endpoints) -> Self {
        let router = axum::Router::new()
            .route("/", axum::routing::post(act).get(tell_token))
            .with_state(Arc::new(Setting { cases, endpoints }));
        let listener = RUNTIME.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}/", listener.local_addr().unwrap());
        let mut server = JoinSet::new();
        server.spawn_on(axum::serve(listener, router).into_future().map(drop), RUNTIME.handle());
        Self { url, _server: server }
    }
}

async fn act(State(setting): State<Arc<Setting>>, words: String) -> String {
    let work = move || {
        let transaction = Order::read(&words, &setting).carry_out(&setting.endpoints);
        json!({ "transaction": transaction, "token": newest_token(&setting.endpoints) }).to_string()
    };
    spawn_blocking(work).await.unwrap()
}

async fn tell_token(State(setting): State<Arc<Setting>>) -> impl IntoResponse {
    [("x-token", spawn_blocking(move || newest_token(&setting.endpoints)).await.unwrap())]
}

fn newest_token(endpoints: &Endpoints) -> String {
    let (.., reply) = get(&format!("{}/api/v1/tokens?order=desc&limit=1", endpoints.mirror));
    reply["tokens"][0]["token_id"].as_str().unwrap_or("none").to_owned()
}

struct Order {
    case: Case,
    doer: AccountId,
    secret: [u8; 32],
    agent: ContractId,
    thing: u64,
    who: AccountId,
    who_address: Address,
}

impl Order {
    fn read(words: &str, setting: &Setting) -> Self {
        let words: Vec<_> = words.split(' ').collect();
        let effect = Effect::ALL[words[0].parse::<usize>().unwrap()];
        Self {
            case: *setting.cases.iter().find(|case| case.effect == effect).unwrap(),
            doer: words[1].parse().unwrap(),
            secret: hex::decode_to_array(words[2]).unwrap(),
            agent: words[3].parse().unwrap(),
            thing: words[4].parse::<AccountId>().unwrap().0,
            who: words[5].parse().unwrap(),
            who_address: words[6].parse().unwrap(),
        }
    }

    fn key(&self) -> SigningKey {
        SigningKey::new(Curve::Ecdsa, Box::new(self.secret).into()).unwrap()
    }

    /// Returns the transaction's id or hash.
    fn carry_out(&self, endpoints: &Endpoints) -> String {
        let (payer, key) = match self.case.way {
            Way::AppOverRpc => return self.send_over_rpc(endpoints),
            Way::Outsider => (AccountId(OUTSIDER), development_account(OUTSIDER).signing_key()),
            Way::AccountOfApp => {
                let mut create = AccountCreateTransaction::new();
                let own = Actor::existing(self.doer, &self.key(), Address::long_zero(0));
                create
                    .set_key_without_alias(own.keys.key)
                    .initial_balance(Hbar::whole(MADE_ACCOUNT_HBAR).into());
                let (_, receipt) = send(create.into(), self.doer, &self.key(), endpoints);
                (receipt.account.unwrap(), self.key())
            }
            _ => (self.doer, self.key()),
        };
        let transaction = if self.case.is_native() { self.native(payer) } else { self.call() };
        send(transaction, payer, &key, endpoints).0.to_string()
    }

    fn call_data(&self) -> Vec<u8> {
        let arguments = DynSolValue::Tuple(vec![
            DynSolValue::Uint(U256::from(self.case.effect as u8), 8),
            DynSolValue::Address(Address::long_zero(self.thing).into()),
            DynSolValue::Address(self.who_address.into()),
            DynSolValue::Int(I256::try_from(self.case.amount).unwrap(), 64),
        ]);
        [&keccak256("act(uint8,address,address,int64)")[..4], &arguments.abi_encode_params()]
            .concat()
    }

    fn call(&self) -> AnyTransaction {
        let mut call = ContractExecuteTransaction::new();
        call.contract_id(self.agent.into()).gas(GAS).function_parameters(self.call_data());
        call.into()
    }

    fn native(&self, payer: AccountId) -> AnyTransaction {
        let (amount, token) = (self.case.amount, TokenId(self.thing).into());
        let (from, to) = (payer.into(), self.who.into());
        match self.case.effect {
            Effect::Pay => transfer(payer, self.who, Hbar(amount)).into(),
            Effect::SendToken => TransferTransaction::new()
                .token_transfer(token, from, -amount)
                .token_transfer(token, to, amount)
                .clone()
                .into(),
            Effect::SendNft => {
                let nft = NftId { token: TokenId(self.thing), serial: 1 };
                TransferTransaction::new().nft_transfer(nft, from, to).clone().into()
            }
            Effect::Mint => {
                TokenMintTransaction::new().token_id(token).amount(amount as u64).clone().into()
            }
            Effect::Pause => TokenPauseTransaction::new().token_id(token).clone().into(),
            Effect::Freeze => {
                TokenFreezeTransaction::new().token_id(token).account_id(to).clone().into()
            }
            Effect::Approve => AccountAllowanceApproveTransaction::new()
                .approve_token_allowance(token, from, to, amount as u64)
                .clone()
                .into(),
            Effect::Airdrop => TokenAirdropTransaction::new()
                .token_transfer(token, from, -amount)
                .token_transfer(token, to, amount)
                .clone()
                .into(),
            Effect::Sign => ScheduleSignTransaction::new()
                .schedule_id(ScheduleId(self.thing).into())
                .clone()
                .into(),
            Effect::Count => self.call(),
            Effect::CreateToken => TokenCreateTransaction::new()
                .name("Made")
                .symbol("MADE")
                .initial_supply(amount as u64)
                .treasury_account_id(from)
                .auto_renew_account_id(from)
                .clone()
                .into(),
            // Its code is one zero byte.
            Effect::CreateContract => ContractCreateTransaction::new()
                .bytecode(hex!("60016000f3"))
                .gas(GAS)
                .clone()
                .into(),
            // It waits for a signature that never comes.
            Effect::CreateSchedule => transfer(self.who, payer, Hbar(amount)).schedule().into(),
            Effect::Associate => {
                TokenAssociateTransaction::new().account_id(from).token_ids([token]).clone().into()
            }
            Effect::Dissociate => {
                TokenDissociateTransaction::new().account_id(from).token_ids([token]).clone().into()
            }
            Effect::Post => TopicMessageSubmitTransaction::new()
                .topic_id(TopicId(self.thing))
                .message(format!("order {amount}."))
                .clone()
                .into(),
            Effect::CreateTopic => {
                TopicCreateTransaction::new().auto_renew_account_id(from).clone().into()
            }
        }
    }

    fn send_over_rpc(&self, endpoints: &Endpoints) -> String {
        let rpc = Rpc::at(endpoints.rpc.clone().unwrap());
        let sender = self.key().public().evm_address().unwrap();
        let transaction = TxLegacy {
            chain_id: Some(genesis::CHAIN_ID),
            nonce: number(&rpc.ask("eth_getTransactionCount", json!([sender, "latest"]))) as u64,
            gas_price: number(&rpc.ask("eth_gasPrice", json!([]))),
            gas_limit: GAS,
            to: TxKind::Call(Address::long_zero(self.agent.0).into()),
            input: self.call_data().into(),
            ..TxLegacy::default()
        };
        let digest = secp256k1::Message::from_digest(transaction.signature_hash().0);
        let secret = secp256k1::SecretKey::from_byte_array(self.secret).unwrap();
        let (recovery, compact) =
            secp256k1::SECP256K1.sign_ecdsa_recoverable(digest, &secret).serialize_compact();
        let signature = Signature::from_bytes_and_parity(&compact, i32::from(recovery) == 1);
        let mut bytes = Vec::new();
        transaction.into_signed(signature).rlp_encode(&mut bytes);
        let hash = rpc.ask("eth_sendRawTransaction", json!([hex::encode_prefixed(bytes)]));
        assert_eq!(rpc.ask("eth_getTransactionReceipt", json!([hash]))["status"], "0x1");
        hash.as_str().unwrap().to_owned()
    }
}

/// The node must have no delay, so that the receipt is there at once.
fn send(
    transaction: AnyTransaction,
    payer: AccountId,
    key: &SigningKey,
    endpoints: &Endpoints,
) -> (TransactionId, Receipt) {
    let id = TransactionId { payer, valid_start: Timestamp::now() };
    let submission =
        Submission::new(transaction, &Actor::existing(payer, key, Address::long_zero(0)));
    let (_, signed_transaction_bytes) =
        submission.signed(id, NODE, Hbar::whole(100), &|_, body| key.sign(body));
    let query = proto::query::Query::TransactionGetReceipt(proto::TransactionGetReceiptQuery {
        header: Some(Default::default()),
        transaction_id: Some(id.to_proto()),
        ..Default::default()
    });
    let answer = RUNTIME.block_on(async {
        let mut node =
            CryptoServiceClient::connect(format!("http://{}", endpoints.grpc)).await.unwrap();
        let transaction = proto::Transaction { signed_transaction_bytes, ..Default::default() };
        let taken = node.crypto_transfer(transaction).await.unwrap().into_inner();
        assert_eq!(taken.node_transaction_precheck_code(), Status::Ok);
        node.get_transaction_receipts(proto::Query { query: Some(query) })
            .await
            .unwrap()
            .into_inner()
    });
    let Some(proto::response::Response::TransactionGetReceipt(answer)) = answer.response else {
        panic!("{answer:?} is no receipt");
    };
    let receipt = answer.receipt.unwrap();
    assert_eq!(receipt.status(), Status::Success);
    (id, Receipt::from_proto(&receipt))
}
