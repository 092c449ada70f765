//! The command line. Each command parses its flags, calls the library, and prints.

mod check;
mod crash;
mod doctor;
mod harness;
mod help;
mod node;
mod operator;
mod signals;
mod sweep;
mod toll;
mod validate;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use assay_ledger::{Fault, Outage};
use clap::{Parser, Subcommand};
use tokio::runtime::{Builder, Runtime};

use self::signals::interrupt;
use crate::diagnostic::{Problem, mask_keys};
use crate::report::{complain, console, say, say_on_stderr};
use crate::runner::Verdict;

const LONGEST_DURATION: Duration = Duration::from_secs(100 * 365 * 86_400);

/// Proves what happened on Hedera: runs a YAML plan and judges it from the ledger alone.
#[derive(Parser)]
#[command(name = "assay", version, after_help = EXIT_CODES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

const EXIT_CODES: &str = "Exit codes: 0 passed, 1 failed, 2 invalid (nothing was spent), 3 inconclusive, 70 a bug in assay, 130 interrupted";

#[derive(Subcommand)]
enum Command {
    /// Run plans, folders of plans, or a recipe's scenarios
    ValidateScenario(validate::Args),
    /// Add a recipe to a project, or start one from a template
    Init(crate::harness::init::Flags),
    /// Have a coding agent build what a recipe describes, and judge its work
    Run(harness::RunArgs),
    /// Run a recipe's ASSERT and SMOKE stages on the project as it stands
    Validate(harness::Args),
    /// Run a recipe's EVALUATE stage on the project as it stands
    ValidateSemantic(harness::Args),
    /// Load and check plans, and run nothing
    Check(check::Args),
    /// Say whether a run could start, and how to fix what is wrong
    Doctor(doctor::Args),
    /// Recover funds from runs that did not finish
    Sweep(sweep::Args),
    /// Keep the operator's key in the system keyring
    Operator(operator::Args),
    /// Serve a local chain to SDKs and other tools
    Node(node::Args),
    /// Serve an x402 facilitator and a metered service, or pay one
    Toll(Box<toll::Args>),
    /// Describe a step, an assertion, a key of a plan, or a Hedera status
    Explain {
        /// Such as tokenAirdrop, INVALID_SIGNATURE or 184 [default: list the names]
        name: Option<String>,
    },
    /// Print the JSON Schema of a plan, for editors
    Schema,
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    /// Print the man page
    Man {
        /// Write it to this folder instead, with a page for each command
        dir: Option<PathBuf>,
    },
}

/// Why a command could not do its work.
struct Failure(Verdict, Problem);

impl From<Problem> for Failure {
    fn from(problem: Problem) -> Self {
        Self(Verdict::Invalid, problem)
    }
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        Self(fault.kind.into(), fault.into())
    }
}

impl From<Outage> for Failure {
    fn from(outage: Outage) -> Self {
        Self(Verdict::Inconclusive, (&outage).into())
    }
}

pub fn main() -> ExitCode {
    crate::process::call_this_program_assay();
    crash::install_hook();
    // The hook has said what happened, and decides the exit code.
    let verdict = std::panic::catch_unwind(parse_and_run).unwrap_or(Verdict::Inconclusive);
    let verdict = match console::finish(signals::has_come) {
        console::Delivery::Written => verdict,
        console::Delivery::Failed => verdict.max(Verdict::Inconclusive),
        console::Delivery::Abandoned => Verdict::Interrupted,
    };
    if crash::has_happened() {
        return crash::EXIT_CODE.into();
    }
    verdict.exit_code().into()
}

fn parse_and_run() -> Verdict {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) => return print_usage(&error),
    };
    if cli.command.is_server() {
        console::treat_stdout_as_log();
        crash::keep_serving();
    }
    let result = match cli.command {
        Command::ValidateScenario(args) => {
            // Plans run on threads of their own, so the runtime's only wait and relay.
            with_runtime(Builder::new_multi_thread().worker_threads(2), |runtime| {
                validate::run(args, runtime.handle())
            })
        }
        Command::Init(flags) => Ok(harness::init(&flags)),
        Command::Run(args) => block_on(Builder::new_multi_thread(), || harness::run(args)),
        Command::Validate(args) => {
            block_on(Builder::new_multi_thread(), || harness::validate(args, false))
        }
        Command::ValidateSemantic(args) => {
            block_on(Builder::new_multi_thread(), || harness::validate(args, true))
        }
        Command::Check(args) => check::run(&args),
        Command::Doctor(args) => block_on(Builder::new_current_thread(), || doctor::run(args)),
        Command::Sweep(args) => block_on(Builder::new_current_thread(), || sweep::run(args)),
        Command::Operator(args) => operator::run(&args),
        Command::Node(args) => block_on(Builder::new_multi_thread(), || node::run(args)),
        Command::Toll(args) => block_on(Builder::new_multi_thread(), || toll::run(*args)),
        Command::Explain { name } => help::explain(name.as_deref()),
        Command::Schema => Ok(help::schema()),
        Command::Completions { shell } => Ok(help::completions(shell)),
        Command::Man { dir } => help::man(dir.as_deref()),
    };
    result.unwrap_or_else(|Failure(verdict, problem)| {
        complain(&problem.into());
        verdict
    })
}

impl Command {
    /// Whether it may serve until it is stopped. Such a command has no actors to sweep.
    fn is_server(&self) -> bool {
        matches!(self, Self::Node(_) | Self::Toll(_))
    }
}

/// Prints the help or the version that was asked for, or else what is wrong with the arguments.
fn print_usage(error: &clap::Error) -> Verdict {
    let text = error.render().ansi().to_string();
    if error.use_stderr() {
        // clap repeats what it cannot use, and that may be a key.
        say_on_stderr(mask_keys(text.trim_end()));
        Verdict::Invalid
    } else {
        say(text.trim_end());
        Verdict::Passed
    }
}

/// Apart from `main`, so that each command touches only the stack that its own future needs.
#[inline(never)]
fn block_on(
    mut builder: Builder,
    work: impl AsyncFnOnce() -> Result<Verdict, Failure>,
) -> Result<Verdict, Failure> {
    with_runtime(&mut builder, |runtime| runtime.block_on(work()))
}

fn with_runtime(
    builder: &mut Builder,
    work: impl FnOnce(&Runtime) -> Result<Verdict, Failure>,
) -> Result<Verdict, Failure> {
    let runtime = builder.enable_all().build().map_err(cannot_start)?;
    let result = work(&runtime);
    // A name lookup that is still waiting must not hold up the exit.
    runtime.shutdown_background();
    result
}

fn cannot_start(error: std::io::Error) -> Fault {
    Fault::infrastructure(
        format!("assay cannot start: {error}"),
        "check the limits on open files and threads",
    )
}

pub(crate) fn duration(text: &str) -> Result<Duration, String> {
    let duration =
        humantime::parse_duration(text).ok().filter(|duration| *duration <= LONGEST_DURATION);
    duration.ok_or_else(|| "write a number with ms, s, m, h or d, like 3s".to_owned())
}
