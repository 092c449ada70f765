//! Finds the operator's id and key: in the environment, then in `.env`, then in the keyring.
//!
//! No message here repeats a value, since a key may have been pasted into either variable.

mod env_file;
mod exposure;
pub mod keyring;

use std::path::Path;

use assay_ledger::{AccountId, Fault, FaultKind, IdError};
use assay_testnet::Credentials;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;

use self::env_file::EnvFile;
pub use self::exposure::{ProjectEnvFiles, keys_in_reach, mask_keys_in_reach};
use crate::diagnostic::Problem;
use crate::process::Secrets;
use crate::source::Source;

/// The names of the two variables.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Variables {
    account_id_env: String,
    private_key_env: String,
}

impl Default for Variables {
    fn default() -> Self {
        Self {
            account_id_env: "HEDERA_OPERATOR_ID".to_owned(),
            private_key_env: "HEDERA_OPERATOR_KEY".to_owned(),
        }
    }
}

impl Variables {
    /// Keeps programs from getting an operator under these names, or under the usual ones.
    pub fn shadow_in(&self, secrets: &Secrets) {
        for names in [self, &Self::default()] {
            secrets.shadow_operator(&names.account_id_env, &names.private_key_env);
        }
    }
}

/// The process's variables, and those of `.env`, which are read but never exported.
#[derive(Debug, Default)]
pub struct Environment {
    file: EnvFile,
}

impl Environment {
    pub fn load(workspace: &Path) -> Result<Self, Problem> {
        let path = workspace.join(".env");
        if !path.exists() || path.is_dir() {
            return Ok(Self::default());
        }
        let source = Source::read(&path).map_err(|diagnostic| diagnostic.problem)?;
        Ok(Self { file: EnvFile::parse(&source.text) })
    }

    /// Whether `holds` is true of the variable's value in `.env`, or of an unreadable line that names it.
    pub fn file_says(&self, name: &str, holds: impl Fn(&str) -> bool) -> bool {
        let unreadable = self.file.unreadable_line_with(name).map(|line| &line.text);
        self.file.value(name).into_iter().chain(unreadable).any(|text| holds(text.expose_secret()))
    }

    /// A variable's value and where it came from. An empty one, as CI gives for no secret, is unset.
    ///
    /// Fails if its line in `.env` is unreadable, since going on could choose another operator.
    fn get(&self, name: &str) -> Result<Option<(SecretString, &'static str)>, Fault> {
        if let Ok(value) = std::env::var(name)
            && !value.trim().is_empty()
        {
            return Ok(Some((value.into(), "the environment")));
        }
        if let Some(line) = self.file.unreadable_line_with(name) {
            return Err(Fault::invalid(
                format!("line {} of .env, which names {name}, could not be read", line.number),
                "write it as NAME=value, with straight quotes or none, and nothing after the value",
            ));
        }
        let value = self.file.value(name).filter(|value| !value.expose_secret().trim().is_empty());
        Ok(value.map(|value| (value.clone(), ".env")))
    }

    /// Other tools' lines need not parse, so they are mentioned only if a variable is missing.
    fn missing(&self, what: String, fix: String) -> Fault {
        match self.file.describe_unreadable_lines() {
            None => Fault::invalid(what, fix),
            Some(lines) => Fault::invalid(
                format!("{what}, and {lines} of .env could not be read"),
                format!(
                    "{fix}; in .env, write NAME=value, and quote a value with spaces or quotes"
                ),
            ),
        }
    }
}

/// The operator for `network`, and where its key came from.
pub fn find(
    variables: &Variables,
    environment: &Environment,
    network: &str,
) -> Result<(Credentials, &'static str), Fault> {
    let Variables { account_id_env: id_name, private_key_env: key_name } = variables;
    let id = environment
        .get(id_name)?
        .map(|(text, _)| account_id(text.expose_secret(), id_name))
        .transpose()?;
    let unset = |name: &str| {
        environment.missing(
            format!("{name} is not set"),
            format!("set {name} in the environment or in .env"),
        )
    };
    match (id, environment.get(key_name)?) {
        (Some(id), Some((key, origin))) => Ok((credentials(id, &key, key_name)?, origin)),
        (None, Some(_)) => Err(unset(id_name)),
        (id, None) => match keyring::load(network) {
            Err(fault) if fault.kind == FaultKind::Invalid => Err(fault),
            Ok(Some(stored)) if id.is_none_or(|id| id == stored.id) => Ok((stored, "the keyring")),
            _ if id.is_some() => Err(unset(key_name)),
            stored => Err(environment.missing(
                stored.err().into_iter().fold(format!("there is no operator for {network}"), |what, why| format!("{what}, and {why}")),
                format!("set {id_name} and {key_name} in the environment or in .env, or run `assay operator login`"),
            )),
        },
    }
}

/// `what` names the text in an error.
pub fn account_id(text: &str, what: &str) -> Result<AccountId, Fault> {
    text.trim().parse().map_err(|error: IdError| {
        Fault::invalid(format!("{what} is not an account id"), error.to_string())
    })
}

/// `what` names the key in an error.
pub fn credentials(id: AccountId, key: &SecretString, what: &str) -> Result<Credentials, Fault> {
    Credentials::new(id, key).ok_or_else(|| {
        Fault::invalid(
            format!("{what} is not a private key"),
            "give an ECDSA or Ed25519 private key in hex: DER, or 64 digits with or without 0x",
        )
    })
}
