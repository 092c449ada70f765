//! The variables that tell a program which network to use, and as whom.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};

use assay_ledger::{Actor, Endpoints};
use secrecy::{ExposeSecret, SecretString};
use tokio::process::Command;

/// The id that a program with no account of its own gets. No network has that account.
pub(super) const NO_ACCOUNT: &str = "0.0.0";

/// The key that goes with [`NO_ACCOUNT`]. It is well formed, so that an app which only reads can still
/// start, and random, so that no account has it.
pub(super) fn key_of_no_account() -> &'static str {
    static KEY: LazyLock<String> =
        LazyLock::new(|| format!("0x{}", hex::encode(rand::random::<[u8; 32]>())));
    &KEY
}

/// It is not, where assay is a library.
static IS_ASSAY: AtomicBool = AtomicBool::new(false);

pub fn call_this_program_assay() {
    IS_ASSAY.store(true, Ordering::Relaxed);
}

fn assay_program() -> String {
    let own = std::env::current_exe().ok().filter(|_| IS_ASSAY.load(Ordering::Relaxed));
    own.map_or("assay".to_owned(), |path| path.display().to_string())
}

/// An object from `HOST:PORT` to account, as the JavaScript SDK's `Client.forNetwork` takes it.
fn nodes_as_json(endpoints: &Endpoints) -> String {
    let nodes = endpoints.nodes.iter().map(|(address, account)| (address, account.to_string()));
    serde_json::Value::from_iter(nodes).to_string()
}

/// One without a value is removed from what the program would inherit.
#[derive(Clone, Debug, Default)]
pub struct Variables(Vec<(String, Option<SecretString>)>);

impl Variables {
    /// What is not given here is removed, since it would be some other network's or some other account's.
    /// The operator's variables are always set, so that no `.env` loader fills them in.
    pub fn of_network(
        network: &str,
        endpoints: Option<Endpoints>,
        account: Option<(&Actor, &SecretString)>,
    ) -> Self {
        let at = endpoints.as_ref();
        let id = account.map(|(actor, _)| actor.id.to_string());
        let key = account.map(|(_, key)| key.expose_secret());
        let table = [
            ("HEDERA_OPERATOR_ID", Some(id.as_deref().unwrap_or(NO_ACCOUNT).to_owned())),
            ("HEDERA_OPERATOR_KEY", Some(key.unwrap_or(key_of_no_account()).to_owned())),
            ("HARNESS_SIGNER_ACCOUNT_ID", id),
            ("HARNESS_SIGNER_PRIVATE_KEY", key.map(str::to_owned)),
            ("HARNESS_SIGNER_EVM_ADDRESS", account.map(|it| it.0.evm_address.to_string())),
            ("HEDERA_NETWORK", Some(network.to_owned())),
            ("ASSAY_GRPC_URL HANVIL_GRPC_URL", at.map(|it| it.grpc.clone())),
            ("ASSAY_NODE_ACCOUNT_ID", at.map(|it| it.node.to_string())),
            ("ASSAY_NODES", at.map(nodes_as_json)),
            ("ASSAY_MIRROR_URL HANVIL_MIRROR_URL", at.map(|it| it.mirror.clone())),
            ("ASSAY_MIRROR_GRPC_URL", at.and_then(|it| it.mirror_grpc.clone())),
            ("ASSAY_RPC_URL HANVIL_RPC_URL", at.and_then(|it| it.rpc.clone())),
            ("ASSAY_CHAIN_ID HANVIL_CHAIN_ID", at.map(|it| it.chain_id.to_string())),
            ("ASSAY_BIN", Some(assay_program())),
        ];
        let each = table.iter().flat_map(|(names, value)| {
            names.split(' ').map(|name| (name.to_owned(), value.clone().map(Into::into)))
        });
        Self(each.collect())
    }

    pub fn set(&mut self, name: &str, value: &str) {
        self.0.push((name.to_owned(), Some(value.into())));
    }

    pub fn give_to(&self, command: &mut Command) {
        for (name, value) in &self.0 {
            match value {
                Some(value) => command.env(name, value.expose_secret()),
                None => command.env_remove(name),
            };
        }
    }
}
