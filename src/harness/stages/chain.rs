//! SCENARIO, as far as `chainValidation` goes: its commands, its clock and its assertions.

use std::sync::Arc;

use alloy_primitives::keccak256;
use assay_ledger::{
    AccountFacts, AccountId, ContractId, Entity, Locator, Outage, Record, Status, TopicId,
};
use serde_json::json;

use crate::diagnostic::count;
use crate::harness::chain::Signer;
use crate::harness::command::CommandResult;
use crate::harness::site::Site;
use crate::harness::spec::{ChainAssertion, ChainValidation, Party, Subject};
use crate::harness::{Abort, Finding, Validation};

/// How many of the newest transactions and refusals a prompt lists.
const LISTED: usize = 40;

pub async fn run(
    site: &Site<'_>,
    chain: &ChainValidation,
    signer: &mut Signer,
    validation: &mut Validation,
) -> Result<(), Abort> {
    let (variables, mut index) = (signer.variables(site), 0);
    for phase in chain.phases() {
        let wait = async |signer: &Signer, which: usize| match phase.waits[which] {
            period if period.is_zero() => Ok(()),
            period => signer.ledger.wait(period).await,
        };
        wait(signer, 0).await?;
        validation.go_deeper();
        for command in phase.deploy {
            let result = CommandResult::of(command, &variables, site).await?;
            validation.add(result.finding("chain-deploy"));
            validation.command_results.push(result);
        }
        // Also after a failure: if the network is down, that may be why.
        site.unless_interrupted(signer.catch_up()).await??;
        validation.chain_ledger = in_words(signer);
        if validation.has_failed() {
            break;
        }
        wait(signer, 1).await?;
        if !phase.waits[1].is_zero() {
            signer.catch_up().await?;
        }
        validation.go_deeper();
        for assertion in phase.assertions.iter().map(|it| &it.value) {
            let place =
                phase.label.as_ref().map(|label| format!("in phase {label}, ")).unwrap_or_default();
            let miss = site.unless_interrupted(judge(assertion, signer)).await??;
            validation.add(miss.map(|miss| {
                Finding::new("chain", format!("chain:{index}:{}", assertion.kind()), place + &miss)
            }));
            index += 1;
        }
        if validation.has_failed() {
            break;
        }
    }
    let succeeded = signer.records.iter().filter(|it| it.status() == Status::Success).count();
    let (all, refused) = (signer.records.len(), signer.refusals.len());
    validation.chain_counts = Some(
        json!({ "transactions": all, "succeeded": succeeded, "failed": all - succeeded, "rejections": refused }),
    );
    Ok(())
}

fn in_words(signer: &Signer) -> String {
    let sent = signer.records.iter().map(|it| {
        format!("- {} from {}: {} {}", it.kind(), it.sender, it.status().as_str_name(), it.id)
    });
    let refused = signer.refusals.iter().map(|it| format!("- {it}"));
    let newest = |lines: Vec<String>| lines[lines.len().saturating_sub(LISTED)..].to_vec();
    [newest(sent.collect()), newest(refused.collect())].concat().join("\n")
}

/// How it does not hold, if it does not.
async fn judge(it: &ChainAssertion, signer: &Signer) -> Result<Option<String>, Outage> {
    let succeeded = || signer.records.iter().filter(|it| it.status() == Status::Success);
    let newest = |is_wanted: fn(&Entity) -> bool| {
        succeeded().flat_map(|it| it.created()).filter(is_wanted).map(Entity::number).max()
    };
    let at_least = |least: i64, found: usize, what: String| {
        ((found as i64) < least)
            .then(|| format!("expected at least {least}, and found {}", count(found, &what)))
    };
    let payer_of = async |party: Option<Party>| match party {
        Some(party) => {
            Ok::<_, Outage>(Some(account(party, signer).await?.map_or(AccountId(0), |it| it.id)))
        }
        None => Ok(None),
    };
    if let Some(party) = it.account {
        return Ok(judge_account(it, party, account(party, signer).await?));
    }
    if let Some(wanted) = &it.transactions {
        let payer = payer_of(wanted.payer).await?;
        let fits = |it: &&Arc<Record>| {
            it.kind() == wanted.r#type.0 && payer.is_none_or(|payer| payer == it.sender)
        };
        let what = format!(
            "successful {}{} transaction",
            wanted.r#type.0,
            payer.map(|id| format!(" from {id}")).unwrap_or_default()
        );
        return Ok(at_least(
            wanted.at_least.map_or(1, |it| it.0),
            succeeded().filter(fits).count(),
            what,
        ));
    }
    if let Some(wanted) = &it.rejections {
        let payer = payer_of(wanted.payer).await?;
        let fitting = signer.refusals.iter().filter(|it| {
            wanted.r#type.as_ref().is_none_or(|kind| kind.0 == it.kind)
                && payer.is_none_or(|_| payer == it.payer)
        });
        let refusals: Vec<_> = fitting.collect();
        let last = refusals.last().filter(|_| refusals.len() as i64 > wanted.at_most.0);
        return Ok(last.map(|last| {
            format!(
                "expected at most {} refused, and the node refused {}; the last was {last}",
                wanted.at_most,
                refusals.len()
            )
        }));
    }
    if let Some(subject) = it.topic {
        let Some(topic) = number(subject, newest(|it| matches!(it, Entity::Topic(_))), signer)
            .await?
            .map(TopicId)
        else {
            return Ok(Some("no topic was created".to_owned()));
        };
        let least = it.messages_at_least.map_or(0, |it| it.0);
        return Ok(match messages(topic, least, signer).await? {
            Some(found) => at_least(least, found, "new message".to_owned())
                .map(|miss| format!("on topic {topic}, {miss}")),
            None => Some(format!("there is no topic {topic}")),
        });
    }

    let contract = number(
        it.contract.unwrap_or(Subject(None)),
        newest(|it| matches!(it, Entity::Contract(_))),
        signer,
    )
    .await?
    .map(ContractId);
    let has_code = match contract {
        Some(contract) => signer.ledger.has_code(contract).await?,
        None => false,
    };
    if has_code != it.deployed.unwrap_or(true) {
        return Ok(Some(
            if has_code { "a contract is deployed there" } else { "no such contract was deployed" }
                .to_owned(),
        ));
    }
    let Some(event) = &it.event else { return Ok(None) };
    let topic = keccak256(event);
    let logs = succeeded().flat_map(|record| record.logs());
    let found =
        logs.filter(|log| log.emitter == contract && log.topics.first() == Some(&topic)).count();
    Ok(at_least(it.at_least.map_or(1, |it| it.0), found, format!("{event} event")))
}

async fn account(party: Party, signer: &Signer) -> Result<Option<AccountFacts>, Outage> {
    signer.ledger.account(party.0.unwrap_or(signer.actor.id.into())).await
}

async fn number(
    subject: Subject,
    newest: Option<u64>,
    signer: &Signer,
) -> Result<Option<u64>, Outage> {
    Ok(match subject.0 {
        None => newest,
        Some(Locator::Id(id)) => Some(id.0),
        Some(alias) => signer.ledger.account(alias).await?.map(|it| it.id.0),
    })
}

fn judge_account(
    wanted: &ChainAssertion,
    party: Party,
    found: Option<AccountFacts>,
) -> Option<String> {
    let name = party.0.map_or("the signer".to_owned(), |it| it.to_string());
    let Some(found) = found else {
        return (wanted.exists != Some(false)).then(|| format!("{name} does not exist"));
    };
    let short = wanted.min_balance_hbar.filter(|least| found.balance < least.0);
    match short {
        _ if wanted.exists == Some(false) => Some(format!("{name} exists")),
        _ if wanted.deleted.is_some_and(|deleted| deleted != found.deleted) => {
            Some(format!("{name} is {}deleted", if found.deleted { "" } else { "not " }))
        }
        _ => short.map(|least| {
            format!("expected {name} to hold at least {least}, and it holds {}", found.balance)
        }),
    }
}

/// How many the run's accounts have posted within the window, counted up to `enough`. `None` if there is no such topic.
async fn messages(topic: TopicId, enough: i64, signer: &Signer) -> Result<Option<usize>, Outage> {
    let (mut found, mut below) = (0, None);
    loop {
        let Some(page) = signer.ledger.topic_entries(topic, below).await? else { return Ok(None) };
        found += page
            .iter()
            .filter(|it| it.consensus > signer.since && signer.history.is_own(it.consensus))
            .count();
        below = page
            .last()
            .filter(|it| it.consensus > signer.since && it.sequence > 1)
            .map(|it| it.sequence);
        if below.is_none() || found as i64 >= enough {
            return Ok(Some(found));
        }
    }
}
