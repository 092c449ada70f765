//! Who may use what only a local node has: the controls, and its development accounts.

use alloy_primitives::Address;
use assay_chain::genesis;

use super::controls;
use super::error::{Error, NO_SUCH_METHOD, REFUSED};
use crate::Lapse;
use crate::caller::Caller;
use crate::network::Network;

pub(super) fn check_method(network: &Network, caller: Caller, method: &str) -> Result<(), Error> {
    if method != "eth_sendTransaction" && !controls::is_one(method) {
        return Ok(());
    }
    if network.is_watched {
        check_watched_method(network, caller, method)?;
    }
    if caller.is_foreign_page {
        let message = format!(
            "Method {method} is not for the pages of other sites. \
             To allow this one, start `assay node` with --allow-origin."
        );
        return Err(Error::new(NO_SUCH_METHOD, message));
    }
    Ok(())
}

fn check_watched_method(network: &Network, caller: Caller, method: &str) -> Result<(), Error> {
    let absent = || {
        Error::new(
            NO_SUCH_METHOD,
            format_args!("Method {method} is not on testnet, and so not here"),
        )
    };
    // Tools ask this of any node, to learn what it is.
    if method.ends_with("_getAutomine") {
        return Err(absent());
    }
    network.permit(caller, Lapse::LocalMethod(method.to_owned())).map_err(|_| absent())?;
    // These two forge nothing, and a recipe for a local chain may rely on them.
    if method == "eth_sendTransaction" || method.ends_with("_rejections") {
        return Ok(());
    }
    Err(absent())
}

/// `from` has signed a raw transaction.
pub(super) fn check_sender(network: &Network, caller: Caller, from: Address) -> Result<(), Error> {
    if !network.is_watched {
        return Ok(());
    }
    for account in genesis::development_accounts() {
        if account.public_key().evm_address() == Some(from.into()) {
            network.permit(caller, Lapse::DevelopmentKey(account.id)).map_err(|lapse| {
                Error::new(REFUSED, format_args!("Transaction rejected: {lapse}"))
            })?;
        }
    }
    Ok(())
}
