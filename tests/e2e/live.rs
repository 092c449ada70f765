//! The one test that uses the public testnet. See docs/networks.md.

use crate::support::Assay;

#[test]
#[ignore = "spends testnet HBAR: set ASSAY_LIVE=testnet and an operator"]
fn the_quickstart_passes_on_testnet_and_is_swept() {
    assert_eq!(
        std::env::var("ASSAY_LIVE").as_deref(),
        Ok("testnet"),
        "set ASSAY_LIVE=testnet to agree to use the public network"
    );
    let mut assay = Assay::example("quickstart").args("--network testnet").json();
    for name in ["HEDERA_OPERATOR_ID", "HEDERA_OPERATOR_KEY"] {
        assay = assay.env(name, &std::env::var(name).unwrap_or_else(|_| panic!("set {name}")));
    }
    let report = assay.run().exits(0).json();
    println!("{report:#}");
    let accounts = report["sweep"]["accounts"].as_array().unwrap();
    assert!(accounts.len() == 2 && accounts.iter().all(|account| account.get("problem").is_none()));
}
