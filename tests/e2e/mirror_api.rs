//! The node's mirror REST face.

use serde_json::Value;

use crate::support::command::column;
use crate::support::node::get;
use crate::support::{Assay, NodeProcess};

/// Every row of a list, by way of its `next` links.
fn all_pages(node: &NodeProcess, path: &str, rows: &str, field: &str) -> Vec<Value> {
    let (mut found, mut next) = (Vec::new(), Some(path.to_owned()));
    while let Some(path) = next {
        let page = node.read(&path);
        found.extend(column(&page[rows], field));
        next = page["links"]["next"]
            .as_str()
            .map(|link| link.strip_prefix("/api/v1").unwrap().to_owned());
    }
    found
}

#[test]
fn lists_filter_and_page() {
    let node = NodeProcess::start("");
    Assay::example("ten-airdrops").on(&node.flags()).args("--keep-actors").run().exits(0);
    let times = |query: &str| {
        all_pages(&node, &format!("/transactions?{query}"), "transactions", "consensus_timestamp")
    };
    let all = times("limit=100&order=asc");
    assert_eq!(all.len(), 32);
    assert_eq!(times("limit=5&order=asc"), all);
    assert_eq!(
        times("limit=3&transactiontype=CRYPTOCREATEACCOUNT&account.id=0.0.1002&order=asc"),
        all[..11]
    );
    let (from, to) = (all[3].as_str().unwrap(), all[9].as_str().unwrap());
    assert_eq!(
        times(&format!("limit=2&timestamp=gt:{from}&timestamp=lte:{to}")),
        all[4..10].iter().rev().cloned().collect::<Vec<_>>()
    );
    assert!(times(&format!("timestamp=gt:{to}&timestamp=lt:{from}")).is_empty());
    assert!(times(&format!("account.id=1002&timestamp=gt:{to}&timestamp=lt:{from}")).is_empty());
    assert!(times("result=fail").is_empty());

    let accounts =
        |query: &str| all_pages(&node, &format!("/accounts?{query}"), "accounts", "account");
    assert_eq!(accounts("limit=4&account.id=gte:1032").len(), 11);
    assert_eq!(
        accounts("limit=1&account.id=1005&account.id=0.0.2&account.id=9999"),
        ["0.0.2", "0.0.1005"]
    );
    assert!(accounts("account.id=gt:9&account.id=lt:3").is_empty());
}

#[test]
fn a_filter_that_is_not_applied_is_an_error() {
    let node = NodeProcess::start("");
    for (path, status) in [
        ("/transactions?colour=red", 400),
        ("/accounts?limit=0", 400),
        ("/accounts/0.0.99999", 404),
        ("/transactions/0.0.2@1.2", 400),
    ] {
        let (actual, _, body) = get(&format!("{}/api/v1{path}", node.mirror));
        assert_eq!(actual, status, "{path}");
        assert!(body["_status"]["messages"][0]["message"].is_string());
    }
}

#[test]
fn like_testnet_it_serves_a_cached_reply_for_its_max_age() {
    let node = NodeProcess::start("--like-testnet --consensus-delay 0s --mirror-lag 0s");
    let url = format!("{}/api/v1/accounts?account.id=gte:1032", node.mirror);
    let (_, control, before) = get(&url);
    assert_eq!(control.unwrap(), "public, max-age=10");
    Assay::plan("actors: { a: }\nsteps: [{ actor: a, topicCreate: }]")
        .on(&node.flags())
        .run()
        .exits(0);
    assert_eq!(get(&url).2, before);
    assert_ne!(get(&format!("{url}&limit=9")).2, before);
}

#[test]
fn lists_of_nfts_and_airdrops_lose_no_row_at_any_page_size() {
    let collection = |id: &str| {
        format!(
        "  - {{ id: {id}, actor: a, tokenCreate: {{ name: A, symbol: A, type: nft }} }}
  - {{ actor: a, tokenMint: {{ token: {id}, metadata: [x, y, z] }} }}
  - {{ actor: a, tokenAirdrop: {{ token: {id}, recipients: [{{ to: b, serial: 1 }}, {{ to: b, serial: 2 }}, {{ to: c, serial: 3 }}] }} }}\n"
    )
    };
    let plan =
        format!("actors: {{ a: , b: , c: }}\nsteps:\n{}", ["p", "q", "r"].map(collection).concat());
    let node = NodeProcess::start("");
    let report =
        Assay::plan(&plan).on(&node.flags()).args("--keep-actors").json().run().exits(0).json();
    let [a, b] = ["a", "b"].map(|name| report["bindings"][name]["accountId"].as_str().unwrap());
    for (account, route, rows, count) in [
        (a, "nfts", "nfts", 9),
        (a, "airdrops/outstanding", "airdrops", 9),
        (b, "airdrops/pending", "airdrops", 6),
    ] {
        for order in ["asc", "desc"] {
            let walk = |limit| {
                let path = format!("/accounts/{account}/{route}?order={order}&limit={limit}");
                ["token_id", "serial_number"].map(|field| all_pages(&node, &path, rows, field))
            };
            assert_eq!(walk(100)[0].len(), count);
            (1..=4).for_each(|limit| assert_eq!(walk(limit), walk(100), "{route} {order} {limit}"));
        }
    }
}

#[test]
fn filters_repeat_and_exclude_and_ids_have_several_spellings() {
    let node = NodeProcess::start("");
    Assay::example("kyc-token").on(&node.flags()).args("--keep-actors").run().exits(0);
    let names = all_pages(
        &node,
        "/transactions?limit=1&transactiontype=tokenwipe&transactiontype=TOKENMINT",
        "transactions",
        "name",
    );
    assert_eq!(names, ["TOKENMINT", "TOKENWIPE"]);
    let accounts = |query: &str| {
        all_pages(&node, &format!("/accounts?limit=1&{query}"), "accounts", "account")
    };
    assert_eq!(
        accounts("account.id=gte:1002&account.id=ne:0.0.1003&account.id=lt:0.1005"),
        ["0.0.1002", "0.0.1004"]
    );
    assert_eq!(
        accounts("account.id=2&account.id=5&account.id=1.0.1002&account.balance=ne:0"),
        ["0.0.2"]
    );

    let failed_mint = &node.read("/transactions/?transactiontype=TOKENMINT")["transactions"][0];
    assert_eq!(
        node.read(&format!("/tokens/0x{:040x}", 1035))["token_id"],
        failed_mint["entity_id"]
    );
    let hash =
        failed_mint["transaction_hash"].as_str().unwrap().replace('+', "-").replace('/', "_");
    assert_eq!(node.read(&format!("/transactions/{hash}"))["transactions"][0], *failed_mint);
    for (path, status) in [
        ("/tokens/123.456.789", 404),
        ("/transactions?transactiontype=BOGUS", 400),
        ("/tokens?account.id=2&account.id=3", 400),
    ] {
        assert_eq!(get(&format!("{}/api/v1{path}", node.mirror)).0, status, "{path}");
    }
}
