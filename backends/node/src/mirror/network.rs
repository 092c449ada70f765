//! `/network`.

use std::net::IpAddr;

use assay_chain::NODE;
use serde_json::{Value, json};

use super::params::Order;
use super::{Failure, Request, spell};
use crate::hapi::encode::RATE_EXPIRY_SECONDS;

pub(super) fn exchange_rate(request: &mut Request) -> Result<Value, Failure> {
    request.params.finish()?;
    let rate = request.chain.state().rate;
    let rate = json!({
        "cent_equivalent": rate.cents,
        "expiration_time": RATE_EXPIRY_SECONDS,
        "hbar_equivalent": rate.hbar,
    });
    Ok(json!({ "current_rate": rate, "next_rate": rate, "timestamp": request.reached }))
}

pub(super) fn nodes(request: &mut Request) -> Result<Value, Failure> {
    let ids = request.params.range("node.id", |text| text.parse().ok());
    let page = request.params.page(Order::Ascending);
    request.params.finish()?;
    let account = request.chain.state().account(NODE).ok_or(Failure::NotFound)?;

    let (ip, domain) = match request.grpc.ip() {
        IpAddr::V4(ip) if !ip.is_unspecified() => (ip.to_string(), ""),
        _ => (String::new(), "localhost"),
    };
    let node = json!({
        "admin_key": spell::key(account.key.as_deref()),
        "associated_registered_nodes": [],
        "decline_reward": true,
        "description": "assay node",
        "file_id": "0.0.102",
        "grpc_proxy_endpoint": null,
        "max_stake": 0,
        "memo": NODE,
        "min_stake": 0,
        "node_account_id": NODE,
        "node_cert_hash": null,
        "node_id": 0,
        "public_key": null,
        "reward_rate_start": 0,
        "service_endpoints": [{ "domain_name": domain, "ip_address_v4": ip, "port": request.grpc.port() }],
        "stake": 0,
        "stake_not_rewarded": 0,
        "stake_rewarded": 0,
        "staking_period": null,
        "timestamp": spell::since(account.created),
    });
    let rows = page.take(ids.contains(&0).then_some(node).into_iter());
    let links = request.params.links(page, &rows, |_| vec![("node.id", "0".to_owned())]);
    Ok(json!({ "nodes": rows, "links": links }))
}
