//! What other programs have done on a chain that is served.

use assay_chain::{Chain, Record, genesis};
use assay_ledger::{AccountId, Address, Asset, ContractId, Movement, Observed, Outcome, Status};

pub(crate) fn outcome(chain: &Chain, record: &Record) -> Outcome {
    let children = record.contract_result.iter().flat_map(|_| children(chain, record));
    Outcome {
        children: children.map(|child| (child.status, child.receipt)).collect(),
        ..Outcome::new(record.id, record.status, Some(record.receipt))
    }
}

fn children<'a>(chain: &'a Chain, parent: &'a Record) -> impl Iterator<Item = &'a Record> {
    let family = chain.history().family(parent.id);
    family.filter(|it| it.nonce > 0 && it.schedule_ref == parent.schedule_ref)
}

pub(crate) fn observe(chain: &Chain, record: &Record) -> Observed {
    let family = || std::iter::once(record).chain(children(chain, record));
    let result = record.contract_result.as_deref();
    let sender = result.map_or(record.payer, |result| result.sender);
    let gas = result.map_or(0, |result| result.sender_fee.0);
    let hbar = |(account, amount)| Movement { asset: Asset::Hbar, account, amount };
    let gas = [(sender, gas), (record.payer, -gas)].map(hbar);
    let movements = family().map(Record::net_movements).collect::<Result<Vec<_>, _>>();
    let made = family().filter(|it| it.status == Status::Success && it.kind.creates_its_entity());
    Observed {
        outcome: outcome(chain, record),
        is_scheduled: record.schedule_ref.is_some(),
        time: record.consensus,
        kind: record.kind,
        sender,
        evm_hash: result.map(|_| record.evm_hash()),
        made: made.map(|it| it.receipt).collect(),
        movements: movements.map(|all| [&all.concat()[..], &gas].concat()),
    }
}

/// The listeners see who signed a HAPI transaction, but only its record says who sent an Ethereum one.
pub(crate) fn development_sender(record: &Record) -> Option<AccountId> {
    let sender = record.contract_result.as_ref().filter(|it| it.ethereum.is_some())?.sender;
    genesis::development_accounts().any(|known| known.id == sender).then_some(sender)
}

pub(crate) fn has_code(chain: &Chain, contract: ContractId) -> bool {
    let is_live = chain.state().account(AccountId(contract.0)).is_some_and(|it| !it.deleted);
    is_live && !chain.state().code_at(Address::long_zero(contract.0).into()).is_empty()
}
