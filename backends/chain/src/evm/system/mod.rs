//! Hedera's system contracts. Each turns a call into a HAPI operation, runs that operation's handler
//! with the caller's consent alone, and turns the record into a reply.

mod abi;
mod account;
mod names;
mod schedule;
mod token;

use alloy_primitives::{Address, Bytes, U256};
use alloy_sol_types::abi::AbiDecoderConfig;
use alloy_sol_types::{SolCall, SolInterface, SolValue};
use assay_ledger::proto::transaction_body::Data;
use assay_ledger::{
    AccountId, Hbar, PublicKey, ScheduleId, Status, TokenId, TransactionKind, proto,
};

pub use self::abi::system_function;
use self::abi::{ExchangeRate, Prng};
use super::frames::Exit;
use super::logs::token_logs;
use super::{Machine, Mode, number_of};
use crate::fees::{self, Tinycents};
use crate::services::prng;
use crate::transaction::Consent;
use crate::{Caller, Record, State, Transaction, handler};

pub(crate) const TOKEN_SERVICE: u64 = 0x167;
const EXCHANGE_RATE: u64 = 0x168;
const PRNG: u64 = 0x169;
const ACCOUNT_SERVICE: u64 = 0x16a;
pub(crate) const SCHEDULE_SERVICE: u64 = 0x16b;

/// The node and network fees of a transaction with one signature.
const BASE_PRICE: Tinycents = fees::NODE_BASE * (1 + fees::NETWORK_MULTIPLIER);
const VIEW_GAS: u64 = gas_for(BASE_PRICE);
const EXCHANGE_RATE_GAS: u64 = 100;
/// The status of a call that the system contract cannot make sense of.
const MALFORMED: Stop = Stop::Halt(Status::ContractExecutionException);

/// An operation's price in gas, and 20% more.
const fn gas_for(price: Tinycents) -> u64 {
    let gas = price.saturating_add(fees::PER_GAS * 1000 - 1) / fees::PER_GAS;
    gas + gas / 5
}

pub fn is_system_contract(address: Address) -> bool {
    matches!(number_of(address), Some(TOKEN_SERVICE..=SCHEDULE_SERVICE))
}

#[derive(Clone, Copy)]
pub(super) enum Service {
    Tokens,
    ExchangeRate,
    Prng,
    Accounts,
    Schedules,
    /// These three are entities whose own addresses take calls.
    Token(TokenId),
    Account(AccountId),
    Schedule(ScheduleId),
}

impl Service {
    pub fn at(state: &State, address: Address, input: &[u8]) -> Option<Self> {
        let account = || {
            let selector = input.first_chunk()?;
            abi::AccountFacade::AccountFacadeCalls::valid_selector(*selector).then_some(())?;
            state.account_at(address).filter(|id| state.contract(*id).is_none()).map(Self::Account)
        };
        match number_of(address) {
            Some(TOKEN_SERVICE) => Some(Self::Tokens),
            Some(EXCHANGE_RATE) => Some(Self::ExchangeRate),
            Some(PRNG) => Some(Self::Prng),
            Some(ACCOUNT_SERVICE) => Some(Self::Accounts),
            Some(SCHEDULE_SERVICE) => Some(Self::Schedules),
            _ => (state.token_at(address).map(Self::Token))
                .or_else(|| state.schedule_at(address).map(Self::Schedule))
                .or_else(account),
        }
    }

    fn is_facade(self) -> bool {
        matches!(self, Self::Token(_) | Self::Account(_) | Self::Schedule(_))
    }
}

pub(super) struct Request<'r> {
    pub service: Service,
    pub caller: Caller,
    pub input: &'r [u8],
    pub value: Hbar,
    pub gas: u64,
    pub is_static: bool,
}

/// How a call ends if it does not return.
enum Stop {
    Revert(Bytes),
    Halt(Status),
}

/// A revert whose data is the status's name.
impl From<Status> for Stop {
    fn from(status: Status) -> Self {
        Self::Revert(status.as_str_name().as_bytes().into())
    }
}

impl Stop {
    /// A revert whose data is the status's number.
    fn with_code(status: Status) -> Self {
        Self::Revert(code(status).abi_encode().into())
    }
}

type Reply = Result<Vec<u8>, Stop>;

fn code(status: Status) -> i64 {
    status as i64
}

const SUCCESS: i64 = Status::Success as i64;

fn whole(amount: U256) -> Result<i64, Stop> {
    amount.try_into().or(Err(MALFORMED))
}

/// One call in progress.
struct SystemCall<'s, 'm, 'a> {
    machine: &'s mut Machine<'m, 'a>,
    request: &'s Request<'s>,
    caller: AccountId,
    /// `None` until something other than reading has a price.
    gas: Option<u64>,
    has_record: bool,
}

pub(super) fn call(machine: &mut Machine, request: &Request) -> Exit {
    // Work that could not be paid for is not begun, or a loop could repeat it for nothing.
    if request.gas
        < if let Service::ExchangeRate = request.service { EXCHANGE_RATE_GAS } else { VIEW_GAS }
    {
        return Exit::halt(Status::InsufficientGas);
    }
    let caller = request.caller.id;
    let mut call = SystemCall { machine, request, caller, gas: None, has_record: false };
    let reply = call.answer().and_then(|output| call.record_view().map(|()| output));
    let gas_left = request.gas.checked_sub(call.gas.unwrap_or(VIEW_GAS));
    match (reply, gas_left) {
        // An entity's address passes calls on, and reverts if they fail in any way.
        (Err(Stop::Halt(Status::ContractExecutionException)), _) if request.service.is_facade() => {
            Exit::revert(0, Bytes::new())
        }
        (Err(Stop::Halt(status)), _) => Exit::halt(status),
        (_, None) => {
            if call.has_record {
                call.machine.cx.blame_last_child(Status::InsufficientGas);
            }
            Exit::halt(Status::InsufficientGas)
        }
        (Err(Stop::Revert(data)), Some(gas)) => Exit::revert(gas, data),
        (Ok(output), Some(gas)) => Exit::success(gas, output.into()),
    }
}

impl SystemCall<'_, '_, '_> {
    fn answer(&mut self) -> Reply {
        let Request { service, input, value, .. } = *self.request;
        match service {
            _ if input.len() > super::MAX_CALL_DATA => return Err(MALFORMED),
            _ if value == Hbar::ZERO => {}
            Service::Tokens if token::takes_value(input) => {}
            _ if service.is_facade() => {
                return Err(Stop::Halt(Status::LocalCallModificationException));
            }
            _ => return Err(Stop::Halt(Status::InvalidContractId)),
        }
        match service {
            Service::Tokens => token::service(self, input),
            Service::Token(token) => token::facade(self, token, input),
            Service::Accounts => account::service(self, input),
            Service::Account(account) => account::facade(self, account, input),
            Service::Schedules => schedule::service(self, input),
            Service::Schedule(schedule) => schedule::facade(self, schedule, input),
            Service::ExchangeRate => self.exchange(input),
            Service::Prng => self.seed(input),
        }
    }

    fn exchange(&mut self, input: &[u8]) -> Reply {
        use ExchangeRate::ExchangeRateCalls::*;
        let rate = self.state().rate;
        let (amount, times, over) = match decode(input).or(Err(MALFORMED))? {
            tinycentsToTinybars(call) => (call.tinycents, rate.hbar, rate.cents),
            tinybarsToTinycents(call) => (call.tinybars, rate.cents, rate.hbar),
        };
        self.gas = Some(EXCHANGE_RATE_GAS);
        let product = amount.checked_mul(U256::from(times));
        Ok(product.and_then(|it| it.checked_div(U256::from(over))).ok_or(MALFORMED)?.abi_encode())
    }

    fn seed(&mut self, input: &[u8]) -> Reply {
        Prng::getPseudorandomSeedCall::abi_decode(input).or(Err(MALFORMED))?;
        if !self.request.is_static {
            self.dispatch(Data::UtilPrng(proto::UtilPrngTransactionBody::default()))?;
        }
        Ok(prng::seed(self.machine.cx.history)[..32].to_vec())
    }

    /// Reading leaves a child record too, and so counts towards a transaction's limit on those.
    fn record_view(&mut self) -> Result<(), Stop> {
        let cx = &mut *self.machine.cx;
        let is_view = !self.has_record
            && !matches!(self.request.service, Service::ExchangeRate | Service::Prng);
        if is_view && self.machine.mode == Mode::Transaction {
            cx.check_room_for_child().map_err(Stop::Halt)?;
            cx.add_child(Record::child(cx.tx, TransactionKind::ContractCall, TOKEN_SERVICE));
            self.has_record = true;
        }
        Ok(())
    }

    /// Answers with a failure that no handler was needed to find.
    fn refuse(&mut self, status: Status) -> Result<(), Stop> {
        self.record_view()?;
        if self.has_record {
            self.machine.cx.blame_last_child(status);
        }
        Ok(())
    }

    fn state(&self) -> &State {
        self.machine.cx.state
    }

    /// The caller speaks for itself and for keys that name it. The transaction's signatures count for
    /// nothing, except that an account which calls directly has proved its own key.
    fn consent(&self) -> Consent {
        let is_contract = self.state().contract(self.caller).is_some();
        let key = self.state().found(self.caller).key.as_deref().filter(|_| !is_contract);
        let keys = key.and_then(PublicKey::from_proto).into_iter().collect();
        Consent { keys, callers: vec![self.request.caller] }
    }

    fn dispatch(&mut self, operation: Data) -> Result<&Record, Stop> {
        self.dispatch_with(operation, self.consent())
    }

    /// Runs the operation with the caller as its payer, and adds its price to the call's gas.
    fn dispatch_with(&mut self, operation: Data, consent: Consent) -> Result<&Record, Stop> {
        if self.request.is_static {
            return Err(MALFORMED);
        }
        let Machine { cx, journal, .. } = &mut *self.machine;
        cx.check_room_for_child().map_err(Stop::Halt)?;
        let nonce =
            if let Data::ScheduleCreate(_) = operation { cx.next_schedule_nonce() } else { 0 };
        let transaction = Transaction { nonce, ..cx.tx.child(operation, self.caller, consent) };
        let price = handler::of(&transaction).map_or(0, |handler| handler.price(cx.state));
        cx.run_child(&transaction);
        let record = cx.following().last().ok_or(MALFORMED)?;
        self.gas.get_or_insert(gas_for(BASE_PRICE + price + record.surcharges));
        self.has_record = true;
        journal.logs.extend(token_logs(record, cx.state));
        Ok(record)
    }

    /// The status of an operation, with a missing signature named as system contracts name it.
    fn status_of(&mut self, operation: Data) -> Result<Status, Stop> {
        let status = self.dispatch(operation)?.status;
        Ok(self.standardise(status))
    }

    fn standardise(&mut self, status: Status) -> Status {
        if status != Status::InvalidSignature {
            return status;
        }
        self.machine.cx.blame_last_child(Status::InvalidFullPrefixSignatureForPrecompile);
        Status::InvalidFullPrefixSignatureForPrecompile
    }

    /// The usual reply: the operation's response code, which the caller must check.
    fn code_of(&mut self, operation: Data) -> Reply {
        Ok(code(self.status_of(operation)?).abi_encode())
    }

    /// For the functions that revert, with the response code, if their operation fails.
    fn insist(&mut self, operation: Data) -> Result<(), Stop> {
        match self.dispatch(operation)?.status {
            Status::Success => Ok(()),
            status => Err(Stop::with_code(status)),
        }
    }
}

/// A function that a system contract does not have reverts, so that nobody takes it for done.
fn decode<Calls: SolInterface>(input: &[u8]) -> Result<Calls, Stop> {
    // Offsets may overlap, so that a little input would decode to a great deal.
    let config = AbiDecoderConfig::new().validate(true).memory_limit(8 * input.len() + 4096);
    match input.first_chunk() {
        Some(selector) if !Calls::valid_selector(*selector) => Err(Status::NotSupported.into()),
        _ => Calls::abi_decode_with_config(input, config).or(Err(MALFORMED)),
    }
}
