//! `assay toll pay`.

use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use assay_ledger::{Asset, Fault, Hbar, TokenId};
use reqwest::{Response, Url};

use super::{Failure, connect, url};
use crate::backend::Selection;
use crate::cost::hbar;
use crate::diagnostic::{Problem, printable};
use crate::runner::Verdict;
use crate::toll::{Buyer, is_settled_in, refusal_in};
use crate::web::{self, Reply};

/// How long the server may send nothing.
const PATIENCE: Duration = Duration::from_secs(180);

#[derive(clap::Args)]
pub struct Args {
    #[arg(value_parser = url)]
    url: Url,
    /// The most to pay
    #[arg(long, value_name = "HBAR", default_value = "1", value_parser = hbar)]
    max_hbar: Hbar,
    /// Pay in this token, and not in HBAR
    #[arg(long, value_name = "ID", requires = "max_amount", conflicts_with = "max_hbar")]
    token: Option<TokenId>,
    /// The most of it to pay, in its smallest unit
    #[arg(long, value_name = "AMOUNT", requires = "token")]
    max_amount: Option<i64>,
    #[command(flatten)]
    selection: Selection,
}

pub async fn run(args: Args) -> Result<Verdict, Failure> {
    let (network, connection) = connect(&args.selection).await?;
    let ledger = connection.ledger(Hbar::ZERO);
    let buyer = Buyer {
        ledger: &*ledger,
        network: network.name,
        account: ledger.operator().id,
        signers: ledger.operator().keys.signers.clone(),
        asset: args.token.map_or(Asset::Hbar, Asset::Token),
        most: args.max_amount.unwrap_or(args.max_hbar.0),
    };
    let failed = |cause: String, help: &str| {
        Failure(
            Verdict::Failed,
            Problem::new(format!("cannot buy {}: {cause}", args.url)).help(help),
        )
    };
    if !web::is_listening(&args.url).await {
        return Err(Fault::infrastructure(
            format!("nothing answers at {}", args.url),
            "start the service, or check the URL",
        )
        .into());
    }
    let opened = async { buyer.open(web::download_client(PATIENCE)?.get(args.url.clone())).await };
    let (response, payment) = opened
        .await
        .map_err(|cause| failed(cause, "check the URL, --network, --token and the limit"))?;
    let head =
        Reply { status: response.status(), headers: response.headers().clone(), body: Vec::new() };
    let is_paid = payment.is_some() && is_settled_in(&head);
    match payment {
        Some(id) if is_paid => _ = writeln!(io::stderr(), "paid by {} in {id}", buyer.account),
        Some(id) => _ = writeln!(io::stderr(), "payment {id} was sent, and may have settled"),
        None => {}
    }
    if head.status.is_success() {
        print_body(response).await?;
        return Ok(Verdict::Passed);
    }
    let why = refusal_in(&head).map(|reason| format!(" ({reason})")).unwrap_or_default();
    let Failure(verdict, mut problem) =
        failed(format!("it answered {}{why}", head.status), "see what the service printed");
    if is_paid {
        print_body(response).await?;
    } else if let Ok(reply) = web::read(response).await {
        problem = problem.excerpt("its reply", &String::from_utf8_lossy(&reply.body));
    }
    Err(Failure(verdict, problem))
}

/// Prints the body as it comes, so that one of any size gets through. A terminal gets it as text.
async fn print_body(mut response: Response) -> Result<(), Fault> {
    let broken = |error| {
        let cause = format!("the reply broke off: {}", web::cause(error));
        Fault::infrastructure(cause, "see what the service printed")
    };
    let unwritten = |error: io::Error| {
        let cause = format!("cannot write the reply to standard output: {error}");
        Fault::infrastructure(cause, "check the disk's space, or the program that reads it")
    };
    let mut stdout = io::stdout();
    let is_terminal = stdout.is_terminal();
    let mut unfinished_line = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(broken)? {
        if !is_terminal {
            stdout.write_all(&chunk).map_err(unwritten)?;
            continue;
        }
        for piece in chunk.split_inclusive(|byte| *byte == b'\n') {
            unfinished_line.extend_from_slice(piece);
            if piece.ends_with(b"\n") {
                print_as_text(&std::mem::take(&mut unfinished_line)).map_err(unwritten)?;
            }
        }
    }
    print_as_text(&unfinished_line).and_then(|()| stdout.flush()).map_err(unwritten)
}

fn print_as_text(bytes: &[u8]) -> io::Result<()> {
    for line in String::from_utf8_lossy(bytes).lines() {
        writeln!(io::stdout(), "{}", printable(line))?;
    }
    Ok(())
}
