//! `assay operator`.

use std::io::{IsTerminal, Write, stdin};
use std::path::PathBuf;

use assay_ledger::Fault;
use secrecy::{ExposeSecret, SecretString};

use super::Failure;
use crate::backend::Network;
use crate::diagnostic::Problem;
use crate::operator::{self, Environment, Variables, keyring};
use crate::report::say;
use crate::runner::Verdict;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    /// The network that the operator is for: testnet, previewnet, solo or custom
    #[arg(long, value_name = "NAME", default_value = "testnet", global = true)]
    network: String,
    /// The folder that holds .env
    #[arg(long, value_name = "DIR", default_value = ".", global = true)]
    workspace: PathBuf,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Ask for the account id and its private key, and store them. Piped, it reads a line for each
    Login,
    /// Say which operator a run would use, and where it comes from
    Status,
    /// Remove the stored operator
    Logout,
}

pub fn run(args: &Args) -> Result<Verdict, Failure> {
    let network = match Network::parse(&args.network)? {
        Network::Local => {
            return Err(Problem::new("the local chain needs no operator")
                .help("name another network")
                .into());
        }
        network => network.name(),
    };
    match args.action {
        Action::Login => login(network)?,
        Action::Status => status(network, &Environment::load(&args.workspace)?)?,
        Action::Logout if keyring::remove(network)? => {
            say(format_args!("the operator for {network} is out of the keyring"))
        }
        Action::Logout => say(format_args!("the keyring holds no operator for {network}")),
    }
    Ok(Verdict::Passed)
}

fn login(network: &str) -> Result<(), Fault> {
    keyring::check_available(network)?;
    let id = operator::account_id(ask("Account id: ", false)?.expose_secret(), "that")?;
    let key = ask("Private key (hidden): ", true)?;
    operator::credentials(id, &key, "that")?;
    keyring::store(network, id, &key)?;
    say(format_args!(
        "{id} is in the keyring as the operator for {network}; `assay doctor --network {network}` checks it"
    ));
    Ok(())
}

fn ask(prompt: &str, hidden: bool) -> Result<SecretString, Fault> {
    let answer = if hidden && stdin().is_terminal() {
        rpassword::prompt_password(prompt)
    } else {
        if stdin().is_terminal() {
            _ = write!(std::io::stderr(), "{prompt}");
        }
        stdin().lines().next().unwrap_or(Ok(String::new()))
    };
    answer
        .map(SecretString::from)
        .map_err(|error| Fault::invalid(format!("no answer was read: {error}"), "try again"))
}

fn status(network: &str, environment: &Environment) -> Result<(), Fault> {
    let found = operator::find(&Variables::default(), environment, network);
    if let Ok((credentials, origin)) = &found {
        say(format_args!("the operator for {network} is {}, from {origin}", credentials.id));
    }
    match keyring::load(network) {
        Ok(Some(stored)) => say(format_args!("the keyring holds {} for {network}", stored.id)),
        Ok(None) => say(format_args!("the keyring holds no operator for {network}")),
        Err(fault) => say(format_args!("{}; {}", fault.cause, fault.fix)),
    }
    found.map(drop)
}
