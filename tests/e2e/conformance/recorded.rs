//! Against recorded mirror replies and hiero-local-node's account list, in `../shared/data`.

use std::time::Duration;

use assay_chain::genesis;
use assay_ledger::*;
use assay_testnet::mirror::replies::{self, Page};
use assay_testnet::mirror::{Mirror, Readers};
use serde_json::Value;
use wiremock::matchers::any;
use wiremock::{Mock, MockServer, ResponseTemplate};

use crate::support::root;

const ANYONE: AccountId = AccountId(1);

fn shared(name: &str) -> String {
    std::fs::read_to_string(root().join("../shared/data").join(name)).unwrap()
}

fn recorded(name: &str) -> String {
    shared(&format!("mirror-responses/{name}.json"))
}

/// A mirror that gives this reply to everything, for as long as the server is kept.
async fn serving(status: u16, body: String) -> (Mirror, MockServer) {
    let server = MockServer::start().await;
    Mock::given(any())
        .respond_with(ResponseTemplate::new(status).set_body_raw(body, "application/json"))
        .mount(&server)
        .await;
    (Mirror::new(server.uri().parse().unwrap(), Duration::from_secs(5)).unwrap(), server)
}

async fn account(body: String) -> replies::Account {
    serving(200, body).await.0.account(ANYONE.into(), Readers::ThisRun).await.unwrap().unwrap()
}

fn rows(body: String) -> Vec<replies::Transaction> {
    serde_json::from_str::<Page<_>>(&body).unwrap().rows
}

#[tokio::test]
#[ignore = "needs ../shared/data"]
async fn accounts_tokens_and_airdrops_are_read() {
    let ecdsa = account(recorded("account-ecdsa")).await;
    assert_eq!(
        (ecdsa.account, ecdsa.hbar(), ecdsa.balance.tokens.len()),
        (AccountId(1421), Hbar(100_003_522_736), 20)
    );
    assert_eq!(single_keys(&ecdsa.key().unwrap())[0].evm_address(), Some(ecdsa.address()));
    for (name, number) in [("account-ed25519", 5176), ("account-system-paged", 3)] {
        let account = account(recorded(name)).await;
        assert_eq!(account.address(), Address::long_zero(number));
        assert!(matches!(single_keys(&account.key().unwrap())[..], [PublicKey::Ed25519(_)]));
    }
    let holdings = serving(200, recorded("account-tokens"))
        .await
        .0
        .relations(ANYONE, None, Readers::ThisRun)
        .await
        .unwrap();
    assert_eq!((holdings[0].token_id, holdings[0].balance), (TokenId(429_274), 5_000_000));
    let airdrops = serving(200, recorded("airdrops-pending"))
        .await
        .0
        .pending_airdrops(ANYONE, Readers::ThisRun)
        .await
        .unwrap();
    assert_eq!(
        airdrops.iter().map(|it| it.amount).collect::<Vec<_>>(),
        [Some(84), None, None, Some(4200)]
    );
    for name in ["token-fungible", "token-nft", "token-custom-fees"] {
        let token = serving(200, recorded(name))
            .await
            .0
            .token(TokenId(1), Readers::ThisRun)
            .await
            .unwrap()
            .unwrap();
        assert_eq!(
            token.treasury_account_id.to_string(),
            serde_json::from_str::<Value>(&recorded(name)).unwrap()["treasury_account_id"]
        );
    }
}

#[tokio::test]
#[ignore = "needs ../shared/data"]
async fn topics_and_transactions_are_read() {
    let entries = async |name| {
        serving(200, recorded(name))
            .await
            .0
            .topic_entries(TopicId(1), None, Readers::ThisRun)
            .await
            .unwrap()
            .unwrap()
    };
    let plain = entries("topic-messages").await;
    assert_eq!(
        (plain[2].sequence, plain[2].payer, &*plain[2].bytes),
        (3, AccountId(950), &b"backgroundMessage"[..])
    );
    assert_eq!(
        entries("topic-messages-chunk-info").await[0].chunk.unwrap().first.to_string(),
        "0.0.4368166@1710651204.524472492"
    );
    assert_eq!(
        serde_json::from_str::<replies::Topic>(&recorded("topic")).unwrap().topic_id,
        TopicId(31407)
    );

    let (family, payer) = (rows(recorded("transactions-parent-child")), AccountId(48_113_503));
    assert_eq!(
        family.iter().map(|row| row.is_decisive()).collect::<Vec<_>>(),
        [true, false, false]
    );
    let paid = family
        .iter()
        .flat_map(|row| row.movements(payer).unwrap())
        .filter(|it| it.account == payer);
    assert_eq!(paid.map(|it| it.amount).sum::<i64>(), -5_000_000_000);
    let scheduled = rows(recorded("transactions-scheduled"));
    assert_eq!(scheduled.iter().map(|row| row.is_decisive()).collect::<Vec<_>>(), [true, false]);
}

#[tokio::test]
#[ignore = "needs ../shared/data"]
async fn nfts_allowances_schedules_and_fees_are_read() {
    let raw = |name| serde_json::from_str::<Value>(&recorded(name)).unwrap();
    let nft: replies::Nft = serde_json::from_str(&recorded("nft")).unwrap();
    assert_eq!(nft.account_id.unwrap().to_string(), raw("nft")["account_id"]);
    let owned: Page<replies::Nft> = serde_json::from_str(&recorded("account-nfts-paged")).unwrap();
    assert_eq!(owned.rows[0].serial_number, raw("account-nfts-paged")["nfts"][0]["serial_number"]);
    let allowances: Page<replies::Allowance> =
        serde_json::from_str(&recorded("account-token-allowances")).unwrap();
    assert_eq!(
        allowances.rows[0].amount,
        raw("account-token-allowances")["allowances"][0]["amount"]
    );
    let schedule: replies::Schedule = serde_json::from_str(&recorded("schedule")).unwrap();
    assert_eq!(schedule.payer_account_id.to_string(), raw("schedule")["payer_account_id"]);
    let token: replies::Token = serde_json::from_str(&recorded("token-custom-fees")).unwrap();
    let listed = raw("token-custom-fees")["custom_fees"]["fixed_fees"].as_array().unwrap().len();
    assert_eq!(token.custom_fees.fixed_fees.len(), listed);
    assert_eq!(
        TokenFacts::from(token).supply.to_string(),
        raw("token-custom-fees")["total_supply"]
    );
}

#[tokio::test]
#[ignore = "needs ../shared/data"]
async fn rates_chain_ids_and_errors_are_read() {
    let rates: replies::ExchangeRates = serde_json::from_str(&recorded("exchange-rate")).unwrap();
    assert_eq!(rates.current(), ExchangeRate { hbar: 30_000, cents: 738_099 });
    let results = format!(
        r#"{{ "results": [{}, {}] }}"#,
        recorded("contract-result-failed"),
        recorded("contract-result-with-logs")
    );
    let results: Page<replies::ContractResult> = serde_json::from_str(&results).unwrap();
    assert_eq!(
        results.rows.iter().map(|it| it.chain_id.as_deref()).collect::<Vec<_>>(),
        [None, Some("0x128")]
    );

    assert!(
        serving(404, recorded("error-404"))
            .await
            .0
            .token(TokenId(1), Readers::ThisRun)
            .await
            .unwrap()
            .is_none()
    );
    assert!(matches!(
        serving(400, recorded("error-400")).await.0.token(TokenId(1), Readers::ThisRun).await,
        Err(Outage::Mirror(_))
    ));
}

#[tokio::test]
#[ignore = "needs ../shared/data"]
async fn integers_above_2_to_the_53_stay_exact() {
    const ODD: i64 = (1 << 53) + 1;
    let with = |name: &str, number: &str| recorded(name).replace(number, &ODD.to_string());
    assert_eq!(account(with("account-ecdsa", "100003522736")).await.hbar(), Hbar(ODD));
    let holdings = serving(200, with("account-tokens", "5000000"))
        .await
        .0
        .relations(ANYONE, None, Readers::ThisRun)
        .await
        .unwrap();
    assert_eq!(holdings[0].balance, ODD);
    assert!(
        rows(with("transactions-scheduled", "404955647"))[1]
            .movements(ANYONE)
            .unwrap()
            .iter()
            .any(|it| it.amount == ODD)
    );
}

#[test]
#[ignore = "needs ../shared/data"]
fn the_development_accounts_are_hiero_local_nodes() {
    let listed: Value = serde_json::from_str(&shared("local-node-accounts.json")).unwrap();
    let theirs: Vec<_> =
        [&listed["genesis"]].into_iter().chain(listed["accounts"].as_array().unwrap()).collect();
    let ours: Vec<_> =
        [genesis::TREASURY].into_iter().chain(genesis::development_accounts()).collect();
    assert_eq!(ours.len(), theirs.len());
    for (ours, theirs) in ours.iter().zip(theirs) {
        let public = hex::encode(ours.signing_key().public().as_bytes());
        let fields = [
            ours.id.to_string(),
            ours.private_key_hex().to_owned(),
            public,
            ours.evm_address().to_string(),
        ];
        assert_eq!(
            fields,
            ["id", "private_key", "public_key", "evm_address"]
                .map(|field| theirs[field].as_str().unwrap())
        );
        assert_eq!(ours.public_key(), ours.signing_key().public());
    }
}
