//! One plan's part of the page.

use std::collections::BTreeMap;
use std::time::Duration;

use assay_ledger::Hbar;
use maud::{Markup, html};

use super::{badge, block, class, diagram, mark};
use crate::diagnostic::{count, printable};
use crate::report::style::elapsed;
use crate::report::{Report, StepRow, sweep_warnings};
use crate::runner::Change;

/// Past it, a table shows only what did not pass.
const MOST_ROWS: usize = 500;

pub(super) fn section(report: &Report, is_open: bool) -> Markup {
    let time = elapsed(Duration::from_millis(report.duration_ms as u64));
    html! {
        details.plan open[is_open] {
            summary {
                (badge(report.verdict)) " " b { (printable(report.title())) } " "
                span.dim {
                    (printable(&report.file))
                    @if let Some(network) = report.network { ", on " (network) }
                    ", " (time)
                }
            }
            @if !report.errors.is_empty() { (block(&report.reasons())) }
            @for note in &report.notes { p.warning { (printable(note)) } }
            @for warning in report.sweep.iter().flat_map(sweep_warnings) { p.warning { (warning) } }
            @if !report.steps.is_empty() {
                h3 { "Who sent what to whom" }
                (diagram::draw(&report.steps))
                h3 { "Steps" }
                (steps(&report.steps))
            }
            @if !report.assertions.is_empty() {
                h3 { "Assertions" }
                (assertions(report))
            }
            @if report.network.is_some() {
                div.columns {
                    div { h3 { "Balance changes" } (balances(report)) }
                    div { h3 { "Costs" } (costs(report)) }
                }
            }
        }
    }
}

fn rows<T>(
    all: &[T],
    passed: impl Fn(&T) -> bool,
    columns: usize,
    row: impl Fn(&T) -> Markup,
) -> Markup {
    let shown =
        all.iter().enumerate().filter(|(position, it)| *position < MOST_ROWS || !passed(it));
    let shown: Vec<_> = shown.map(|(_, it)| it).collect();
    html! {
        @for it in &shown { (row(it)) }
        @if shown.len() < all.len() {
            tr { td.dim colspan=(columns) { "and " (all.len() - shown.len()) " more" } }
        }
    }
}

fn steps(steps: &[StepRow]) -> Markup {
    let start = steps.iter().map(|step| step.time.start).min().unwrap_or_default();
    let span = steps.iter().map(|step| step.time.end - start).max().unwrap_or_default();
    let percent = |time: Duration| 100.0 * time.div_duration_f64(span.max(Duration::from_nanos(1)));
    let row = |step: &StepRow| {
        let (before, length) = (step.time.start - start, step.time.end - step.time.start);
        let fee: Hbar = step.moves.iter().map(|moves| moves.fee).sum();
        html! {
            tr {
                td { (mark(step.verdict)) }
                td {
                    (link(step.url.as_deref(), &step.description))
                    @if !step.other_signers.is_empty() { span.dim { " (signed also by " (printable(&step.other_signers.join(", "))) ")" } }
                    @if step.after_end { span.dim { " (already sent when the plan ended)" } }
                    @for status in &step.failed_system_calls { div.warning { "a system-contract call failed with " (status) } }
                }
                @match &step.transactions {
                    Some(sent) => td.dim colspan="2" { (count(sent.len(), "transaction")) " from the app" },
                    None => {
                        td { code { (step.expected_status) } }
                        td { code.bad[!step.passed] { (step.status.unwrap_or("no answer")) } }
                    }
                }
                td.number { @if fee > Hbar::ZERO { (fee) } }
                td.track title=(elapsed(length)) {
                    div.bar.(class(step.verdict)) style=(format!("margin-left:{:.1}%;width:{:.1}%", percent(before), percent(length))) {}
                }
            }
        }
    };
    html! {
        div.scroll { table.steps {
            tr { th {} th { "Step" } th { "Expected" } th { "Actual" } th.number { "Fee (HBAR)" } th { "Timeline, " (elapsed(span)) } }
            (rows(steps, |step| step.passed, 6, row))
        } }
    }
}

fn assertions(report: &Report) -> Markup {
    html! {
        table.assertions {
            tr { th {} th { "Expected" } th { "Actual" } }
            (rows(&report.assertions, |it| it.passed, 3, |it| html! {
                tr { td { (mark(it.verdict)) } td { (printable(&it.expected)) } td.bad[!it.passed] { (printable(&it.detail)) } }
            }))
        }
    }
}

/// Every name of the plan, and whatever else gained or lost.
fn balances(report: &Report) -> Markup {
    let mut net: BTreeMap<&str, BTreeMap<&Option<String>, Change>> =
        report.bindings.keys().map(|name| (&**name, BTreeMap::new())).collect();
    for change in report.steps.iter().flat_map(|step| &step.moves).flat_map(|moves| &moves.changes)
    {
        let of_account = net.entry(&change.account).or_default();
        let total =
            of_account.entry(&change.token).or_insert(Change { amount: 0, ..change.clone() });
        total.amount = total.amount.saturating_add(change.amount);
    }
    let net: Vec<_> = net.into_iter().collect();
    let unread = report.steps.iter().filter(|step| step.moves.is_empty()).count();
    html! {
        table.balances {
            tr { th { "Name" } th { "On the ledger" } th { "Change, with network fees set aside" } }
            (rows(&net, |_| true, 3, |(name, changes)| html! {
                tr {
                    td { (printable(name)) }
                    td { (entity(report, name)) }
                    td { @for change in changes.values().filter(|it| it.amount != 0) { span.change { (printable(&change.signed())) } " " } }
                }
            }))
        }
        @if unread > 0 { p.warning { "This leaves out " (count(unread, "step")) " for which the ledger did not say what moved." } }
    }
}

fn entity(report: &Report, name: &str) -> Markup {
    let mut fields = report.bindings.get(name).into_iter().flatten();
    match fields.clone().find_map(|(key, id)| Some((key.strip_suffix("Id")?, id))) {
        Some((noun, id)) => {
            let url = report.explorer.map(|base| format!("{base}/{noun}/{id}"));
            html! { span.dim { (noun) " " } (link(url.as_deref(), id)) }
        }
        None => html! { @if let Some((_, value)) = fields.next() { (printable(value)) } },
    }
}

fn costs(report: &Report) -> Markup {
    let estimate = report.estimate.as_ref();
    let amounts = [
        ("Estimated at most, funding included", estimate.map(|it| it.total_hbar)),
        ("Network fees, creating the actors included", Some(report.fees_hbar)),
        (
            "Of those, counted at list price",
            Some(report.fees_at_list_price_hbar).filter(|it| *it > Hbar::ZERO),
        ),
        ("Returned to the operator", report.sweep.as_ref().map(|_| report.returned_hbar)),
    ];
    html! {
        table.costs {
            @for (label, amount) in amounts {
                @if let Some(amount) = amount { tr { td { (label) } td.number { (amount) " HBAR" } } }
            }
        }
    }
}

/// `url` is assay's own, and never a plan's or an app's.
fn link(url: Option<&str>, text: &str) -> Markup {
    match url {
        Some(url) => html! { a href=(url) rel="noreferrer" { (printable(text)) } },
        None => html! { (printable(text)) },
    }
}

#[cfg(test)]
mod tests {
    use assay_ledger::NetworkInfo;
    use assay_local::LocalLedger;

    use crate::backend::Network;
    use crate::{Plan, run_on};

    /// No test can reach a network that has them.
    #[tokio::test]
    async fn a_public_network_has_links_to_hashscan() {
        let plan = Plan::from_yaml("actors: { a: }\nsteps: [{ id: t, actor: a, topicCreate: {} }]")
            .unwrap();
        let network = NetworkInfo {
            explorer: assay_testnet::Target::testnet().info.explorer,
            ..Network::Local.info()
        };
        let page = super::section(&run_on(&plan, &LocalLedger::default(), &network).await, true)
            .into_string();
        for path in ["account/0.0.1032", "topic/0.0.1033", "transaction/0.0.1002@"] {
            assert!(
                page.contains(&format!(r#"href="https://hashscan.io/testnet/{path}"#)),
                "{page}"
            );
        }
    }
}
