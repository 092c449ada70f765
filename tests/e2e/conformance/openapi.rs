use super::node_js;
use crate::support::{Assay, NodeProcess, files_in, root};

#[test]
#[ignore = "needs ../shared/data, Node.js, and `npm ci` in tests/js"]
fn every_mirror_route_validates_against_the_openapi_document() {
    let node = NodeProcess::start("");
    let pending = "actors: { a: , b: }
steps:
  - { id: coin, actor: a, tokenCreate: { name: C, symbol: C, initialSupply: 9 } }
  - { id: art, actor: a, tokenCreate: { name: A, symbol: A, type: nft, customFees: [royalty: { numerator: 1, denominator: 9 }] } }
  - { actor: a, tokenMint: { token: art, metadata: [one] } }
  - { actor: a, tokenAirdrop: { token: coin, to: b, amount: 1 } }
  - { actor: a, tokenAirdrop: { token: art, to: b, serial: 1 } }
  - { actor: a, approve: { spender: b, token: coin, amount: 1 } }
  - { actor: a, approve: { spender: b, token: art, all: true } }";
    let plans = ["plans", "tests/plans/passing"].map(|folder| files_in(folder, "yaml")).concat();
    let everything = plans.iter().fold(Assay::plan(pending), Assay::arg);
    everything.on(&node.flags()).args("--keep-actors --max-hbar 1000").run().exits(0);

    node.rpc.deploy_probe();

    let document = root().join("../shared/data/mirror-openapi.yaml");
    let validated = node_js(&["openapi.js", document.to_str().unwrap(), &node.mirror]);
    let manual = std::fs::read_to_string(root().join("docs/node.md")).unwrap();
    let mut listed: Vec<_> =
        manual.split('`').filter(|it| it.starts_with('/') && !it.starts_with("/api")).collect();
    listed.sort_unstable();
    listed.dedup();
    assert_eq!(validated.lines().collect::<Vec<_>>(), listed);
}
