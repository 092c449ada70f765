//! The operator in the system keyring: one entry for each network, holding `ID KEY`.

use assay_ledger::{AccountId, Fault};
use assay_testnet::Credentials;
use keyring::{Entry, Error};
use secrecy::{ExposeSecret, SecretString};

const SERVICE: &str = "assay";

/// Fails if there is no keyring. A key is never kept anywhere else instead.
pub fn check_available(network: &str) -> Result<(), Fault> {
    with_entry(network, Entry::get_password).map(|stored| drop(stored.map(SecretString::from)))
}

pub fn load(network: &str) -> Result<Option<Credentials>, Fault> {
    let Some(stored) = with_entry(network, Entry::get_password)?.map(SecretString::from) else {
        return Ok(None);
    };
    let parts = stored.expose_secret().split_once(' ');
    let credentials = parts.and_then(|(id, key)| Credentials::new(id.parse().ok()?, &key.into()));
    credentials.map(Some).ok_or_else(|| {
        Fault::invalid("the keyring's entry is damaged", "run `assay operator login` again")
    })
}

pub fn store(network: &str, id: AccountId, key: &SecretString) -> Result<(), Fault> {
    let stored = SecretString::from(format!("{id} {}", key.expose_secret().trim()));
    with_entry(network, |entry| entry.set_password(stored.expose_secret())).map(drop)
}

/// Whether there was an entry to remove.
pub fn remove(network: &str) -> Result<bool, Fault> {
    with_entry(network, Entry::delete_credential).map(|removed| removed.is_some())
}

/// `None` if there is no such entry.
fn with_entry<T>(
    network: &str,
    act: impl FnOnce(&Entry) -> Result<T, Error>,
) -> Result<Option<T>, Fault> {
    match Entry::new(SERVICE, network).and_then(|entry| act(&entry)) {
        Ok(value) => Ok(Some(value)),
        Err(Error::NoEntry) => Ok(None),
        Err(error) => Err(Fault::infrastructure(
            format!("there is no system keyring to use here ({error})"),
            "set HEDERA_OPERATOR_ID and HEDERA_OPERATOR_KEY in the environment or in .env instead",
        )),
    }
}
