//! `assay toll`.

mod pay;
mod price;

use std::io::Write;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use assay_ledger::{
    AccountId, Fault, Hbar, Ledger, NetworkInfo, Status, Submission, TokenId, TopicId,
};
use clap::value_parser;
use hiero_sdk::TopicCreateTransaction;
use reqwest::Url;
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio_util::task::TaskTracker;

use super::Failure;
use super::node::Printer;
use crate::backend::{Connection, Network, Selection};
use crate::cost::hbar;
use crate::diagnostic::{Problem, printable};
use crate::operator::Variables;
use crate::report::{complain, say};
use crate::runner::Verdict;
use crate::toll::{Facilitator, Price, Service, facilitator_api};
use crate::web;

/// How long replies that have been paid for get at the end.
const LAST_DELIVERIES: Duration = Duration::from_secs(180);
/// How long other replies get after that.
const LAST_REPLIES: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    /// What one call costs, in tinybar or in the token's smallest unit [default: 100000 on local, or else twice the fees of a sale]
    #[arg(long, value_name = "AMOUNT", value_parser = value_parser!(i64).range(1..))]
    price: Option<i64>,
    /// The fungible token to be paid in [default: HBAR]
    #[arg(long, value_name = "ID")]
    token: Option<TokenId>,
    /// Who is paid [default: 0.0.1003 on local, or else the operator]
    #[arg(long, value_name = "ID")]
    pay_to: Option<AccountId>,
    /// Sell every path of this API, in place of GET /paid
    #[arg(long, value_name = "URL", value_parser = url)]
    upstream: Option<Url>,
    /// Post a receipt for each sale to this topic, or to a new one
    #[arg(long, value_name = "TOPIC")]
    receipts: Option<Option<TopicId>>,
    /// The most that the fee payer spends on fees, for payments and receipts together
    #[arg(long, value_name = "HBAR", default_value = "200", value_parser = hbar)]
    max_hbar: Hbar,
    /// The address of the metered service
    #[arg(long, default_value = "127.0.0.1", value_parser = super::node::host)]
    host: IpAddr,
    /// The address of the facilitator, which pays the fee of any valid payment that reaches it
    #[arg(long, value_name = "HOST", default_value = "127.0.0.1", value_parser = super::node::host)]
    facilitator_host: IpAddr,
    /// The port of /verify, /settle and /supported; 0 picks a free one, as for every port
    #[arg(long, value_name = "PORT", default_value_t = 4020)]
    facilitator_port: u16,
    /// The port of the metered service
    #[arg(long, value_name = "PORT", default_value_t = 4021)]
    service_port: u16,
    #[command(flatten)]
    node_ports: super::node::Ports,
    #[command(flatten)]
    selection: Selection,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Fetch a URL, pay for it if asked, and print the reply
    Pay(pay::Args),
}

fn url(text: &str) -> Result<Url, &'static str> {
    web::url(text).ok_or("write an http or https URL, like http://127.0.0.1:4021/paid")
}

async fn connect(selection: &Selection) -> Result<(NetworkInfo, Connection), Failure> {
    let backend = selection.backend(Network::Local)?;
    Ok((backend.info(), backend.connect(&Variables::default()).await?))
}

pub async fn run(args: Args) -> Result<Verdict, Failure> {
    if let Some(Command::Pay(pay)) = args.command {
        return pay::run(pay).await;
    }
    let interrupt = super::interrupt()?;
    let (network, connection) = connect(&args.selection).await?;
    let sockets = [
        listen(args.facilitator_host, args.facilitator_port, "--facilitator-port").await?,
        listen(args.host, args.service_port, "--service-port").await?,
    ];
    // The chain's controls forge anything, so they stay on this machine whatever --host says.
    let served = connection.for_toll(args.max_hbar, &args.node_ports.config()).await;
    let (ledger, usual_payee) = served.map_err(super::node::port_taken)?;
    let price = price::choose(&args, &*ledger, usual_payee, network.is_shared).await?;
    if let Some(loss) = price::loss(&args, &*ledger, price) {
        let warning = format!("at this --price, each sale loses {} tinybar in fees", loss.0);
        _ = writeln!(std::io::stderr(), "warning: {warning}");
    }
    let mut most_fees = args.max_hbar;
    let receipts = match args.receipts {
        Some(Some(topic)) => Some(existing_topic(&*ledger, topic).await?),
        Some(None) => Some(create_topic(&*ledger, &mut most_fees).await?),
        None => None,
    };
    let client = web::client().map_err(|cause| Fault::infrastructure(cause, "try again"))?;

    let (lines, printer) = Printer::start(|line: String| printable(&line).into_owned());
    let facilitator =
        Facilitator::new(ledger, network.name, most_fees, move |line| _ = lines.try_send(line));
    say(banner(
        &facilitator,
        &network,
        price,
        receipts,
        &args.upstream,
        sockets.each_ref().map(|it| it.0),
    ));
    let warn = |cause| {
        complain(&Problem::new(cause).help("check the topic's submit key, and --max-hbar").into())
    };
    let upstream = args.upstream.map(|url| (url, client));
    let deliveries = TaskTracker::new();
    let service = Service {
        facilitator: facilitator.clone(),
        price,
        upstream,
        receipts,
        complain: warn,
        deliveries: deliveries.clone(),
    };
    let api = facilitator_api(facilitator.clone(), args.facilitator_host);
    let mut servers = JoinSet::new();
    for ((_, socket), router) in sockets.into_iter().zip([api, service.router()]) {
        let server = axum::serve(socket, router).tcp_nodelay(true);
        servers.spawn(
            server.with_graceful_shutdown(interrupt.clone().cancelled_owned()).into_future(),
        );
    }
    interrupt.cancelled().await;
    deliveries.close();
    _ = tokio::time::timeout(LAST_DELIVERIES, deliveries.wait()).await;
    facilitator.tasks.close();
    facilitator.tasks.wait().await;
    _ = tokio::time::timeout(LAST_REPLIES, servers.join_all()).await;
    facilitator.tasks.wait().await;
    printer.finish().await;
    Ok(Verdict::Passed)
}

async fn listen(host: IpAddr, port: u16, flag: &str) -> Result<(SocketAddr, TcpListener), Fault> {
    let bound =
        TcpListener::bind((host, port)).await.and_then(|socket| Ok((socket.local_addr()?, socket)));
    bound.map_err(|error| {
        Fault::infrastructure(
            format!("cannot listen on {host}:{port}: {error}"),
            format!("stop whatever uses the port, or choose another with {flag}"),
        )
    })
}

async fn existing_topic(ledger: &dyn Ledger, topic: TopicId) -> Result<TopicId, Failure> {
    if ledger.topic_entries(topic, None).await?.is_none() {
        let cause = format!("there is no topic {topic}");
        return Err(Fault::invalid(cause, "give --receipts alone for a new one").into());
    }
    Ok(topic)
}

/// One that takes messages from the fee payer alone. Its fee comes out of `most_fees`.
async fn create_topic(ledger: &dyn Ledger, most_fees: &mut Hbar) -> Result<TopicId, Failure> {
    let operator = ledger.operator();
    let mut creation = TopicCreateTransaction::new();
    creation
        .topic_memo("x402 receipts")
        .submit_key(operator.keys.key.clone())
        .auto_renew_account_id(operator.id.into());
    let creation = Submission::new(creation, operator);
    let fee = ledger.quote(&creation);
    if fee > *most_fees {
        let cause =
            format!("a topic for receipts costs {fee} HBAR, and the cap is {most_fees} HBAR");
        return Err(Fault::invalid(cause, "raise --max-hbar").into());
    }
    *most_fees -= fee;
    let outcome = ledger.submit(&creation).await?;
    let topic =
        outcome.receipt.and_then(|it| it.topic).filter(|_| outcome.status == Status::Success);
    topic.ok_or_else(|| {
        Fault::infrastructure(
            format!("cannot create a topic: {}", outcome.status.as_str_name()),
            "check the operator's balance",
        )
        .into()
    })
}

fn banner(
    facilitator: &Facilitator,
    network: &NetworkInfo,
    price: Price,
    receipts: Option<TopicId>,
    upstream: &Option<Url>,
    [own, service]: [SocketAddr; 2],
) -> String {
    let unit =
        price.asset.token().map_or("tinybar".to_owned(), |token| format!("of token {token}"));
    let sold = upstream.as_ref().map_or("/paid".to_owned(), |url| {
        format!(" (in front of {})", url.origin().ascii_serialization())
    });
    let mut lines = vec![
        format!(
            "Facilitator  http://{own} (fee payer {}, on {} as {})",
            facilitator.fee_payer(),
            network.name,
            facilitator.network
        ),
        format!("Service      http://{service}{sold}"),
        format!("Price        {} {unit} a call, to {}", price.amount, price.pay_to),
    ];
    lines.extend(receipts.map(|topic| format!("Receipts     {topic}")));
    let ledger = facilitator.ledger();
    if let Some(it) = ledger.endpoints().filter(|_| !network.is_shared) {
        lines.extend(it.rpc.map(|url| format!("JSON-RPC     {url}")));
        lines.extend([format!("HAPI gRPC    {}", it.grpc), format!("Mirror REST  {}", it.mirror)]);
        lines.extend(it.mirror_grpc.map(|address| format!("Mirror gRPC  {address}")));
    }
    lines.join("\n") + "\nReady"
}
