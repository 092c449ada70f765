//! Deploying bytecode, and calling it.

use alloy_dyn_abi::{DynSolType, DynSolValue, Specifier};
use alloy_json_abi::Function;
use assay_ledger::{ContractId, Keys, Locator, Submission};
use async_trait::async_trait;
use hiero_sdk::{ContractCreateTransaction, ContractExecuteTransaction, Key};
use serde::{Deserialize, Deserializer};

use super::{Operation, Origin};
use crate::diagnostic::Problem;
use crate::plan::Step;
use crate::plan::footprint::{Arrival, Touch};
use crate::plan::refs::{AccountRef, Kind, Ref, Referent, kinds_for};
use crate::plan::scope::Scope;
use crate::plan::values::{HbarBalance, Whole, scalar};
use crate::runner::{Halt, Turn, World};
use crate::yaml::Spanned;

const DEFAULT_DEPLOY_GAS: i64 = 2_000_000;
const DEFAULT_CALL_GAS: i64 = 400_000;
/// Leaves room in the transaction's 6,144 bytes for its keys and signatures.
const MAX_BYTECODE: usize = 5_000;

/// Deploys a contract. The actor pays, and holds the admin key, by which the sweep gets its HBAR.
#[derive(Debug, Deserialize)]
pub struct Deploy {
    /// The creation code, in hex.
    #[serde(deserialize_with = "bytecode")]
    bytecode: Vec<u8>,
    /// What the actor gives the constructor.
    hbar: Option<HbarBalance>,
    gas: Option<Whole<1>>,
}

fn bytecode<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
    scalar(deserializer, |text| {
        let digits: String = text.trim().trim_start_matches("0x").split_whitespace().collect();
        match hex::decode(digits) {
            Ok(code) if code.is_empty() => {
                Err("the bytecode is empty; give the creation code in hex".to_owned())
            }
            Ok(code) if code.len() <= MAX_BYTECODE => Ok(code),
            Ok(code) => Err(format!(
                "the bytecode has {} bytes; one transaction carries {MAX_BYTECODE}",
                code.len()
            )),
            Err(_) => {
                Err("the bytecode is not hex; write pairs of hex digits, with or without 0x"
                    .to_owned())
            }
        }
    })
}

#[async_trait]
impl Operation for Deploy {
    fn describe(&self) -> String {
        format!("deploys a contract{}", with(self.hbar))
    }

    fn check(&mut self, origin: &Origin, scope: &mut Scope) -> Result<(), Problem> {
        scope.deployers.insert(origin.actor.0.clone());
        Ok(())
    }

    fn creates(&self) -> Option<Kind> {
        Some(Kind::Contract)
    }

    fn actor_pays(&self) -> bool {
        true
    }

    fn footprint(&self, step: &Step) -> Vec<Touch> {
        runs_code(step, Ref::Named(step.id.clone()), self.hbar)
    }

    async fn build(&self, turn: &Turn<'_>) -> Result<Submission, Halt> {
        let mut tx = ContractCreateTransaction::new();
        tx.bytecode(&self.bytecode)
            .admin_key(admin_key(turn))
            .initial_balance(self.hbar.map(|it| it.0).unwrap_or_default().into())
            .gas(self.gas.map_or(DEFAULT_DEPLOY_GAS, |gas| gas.0) as u64);
        Ok(turn.submission(tx, None))
    }
}

/// A sweep knows a run's contracts by their keys, so the operator shares its own with the first actor.
fn admin_key(turn: &Turn<'_>) -> Key {
    let own = turn.world.keys_of(&turn.step.actor);
    match turn.step.actor.is_operator() {
        true => Keys::threshold(1, [own, turn.world.first_actor().keys.clone()]).key,
        false => own.key,
    }
}

/// Calls a contract. The actor pays, since the payer is the caller.
#[derive(Debug, Deserialize)]
pub struct Call {
    contract: Ref<ContractId>,
    /// A signature, such as `pay(address,uint256)`. Without one, the call carries no data.
    function: Option<Spanned<String>>,
    /// An account's name or id stands for its address.
    #[serde(default)]
    args: Vec<Spanned<String>>,
    /// What the actor sends with the call.
    hbar: Option<HbarBalance>,
    gas: Option<Whole<1>>,
    #[serde(skip)]
    selector: Vec<u8>,
    #[serde(skip)]
    arguments: Vec<Argument>,
}

#[derive(Debug)]
enum Argument {
    /// Its address is known only once the run has started.
    Account(AccountRef),
    Value(DynSolValue),
}

#[async_trait]
impl Operation for Call {
    fn describe(&self) -> String {
        let function =
            self.function.as_ref().map(|it| format!("{} on ", it.value)).unwrap_or_default();
        format!("calls {function}{}{}", self.contract, with(self.hbar))
    }

    fn check(&mut self, origin: &Origin, scope: &mut Scope) -> Result<(), Problem> {
        let mut types = Vec::new();
        if let Some(signature) = &self.function {
            (self.selector, types) = parse_signature(&signature.value).ok_or_else(|| {
                let problem =
                    Problem::new(format!("`{}` is not a function signature", signature.value));
                problem.at(signature.span).help("write it like \"pay(address,uint256)\", in quotes")
            })?;
        }
        if types.len() != self.args.len() {
            let message = format!(
                "the function takes {} arguments, and `args` has {}",
                types.len(),
                self.args.len()
            );
            return Err(Problem::new(message)
                .at(origin.span)
                .help("give `args` one value for each parameter"));
        }
        let arguments =
            types.iter().zip(&self.args).map(|(kind, arg)| Argument::parse(kind, arg, scope));
        self.arguments = arguments.collect::<Result<_, _>>()?;
        Ok(())
    }

    fn actor_pays(&self) -> bool {
        true
    }

    fn footprint(&self, step: &Step) -> Vec<Touch> {
        let contract = match &self.contract {
            Ref::Named(name) => Ref::Named(name.clone()),
            Ref::Literal(id) => Ref::Literal(id.account().into()),
        };
        runs_code(step, contract, self.hbar)
    }

    async fn build(&self, turn: &Turn<'_>) -> Result<Submission, Halt> {
        let (mut values, mut receivers) = (Vec::new(), Vec::new());
        for argument in &self.arguments {
            values.push(argument.value(turn.world).await?);
            if let Argument::Account(account) = argument {
                receivers.extend(turn.world.consent_of(turn.world.account(account)));
            }
        }
        let mut tx = ContractExecuteTransaction::new();
        tx.contract_id(turn.world.contract(&self.contract).into())
            .function_parameters(
                [self.selector.clone(), DynSolValue::Tuple(values).abi_encode_params()].concat(),
            )
            .payable_amount(self.hbar.map(|it| it.0).unwrap_or_default().into())
            .gas(self.gas.map_or(DEFAULT_CALL_GAS, |gas| gas.0) as u64);
        Ok(turn.submission(tx, receivers))
    }
}

/// The selector and the parameters' types.
fn parse_signature(text: &str) -> Option<(Vec<u8>, Vec<DynSolType>)> {
    let function = Function::parse(text).ok()?;
    let types = function.inputs.iter().map(|input| input.resolve().ok()).collect::<Option<_>>()?;
    Some((function.selector().to_vec(), types))
}

impl Argument {
    fn parse(kind: &DynSolType, arg: &Spanned<String>, scope: &Scope) -> Result<Self, Problem> {
        let Spanned { value: text, span } = arg;
        match kind {
            DynSolType::Address => {
                let account = AccountRef::parse(text)
                    .map_err(|it| <Problem as serde::de::Error>::custom(it).at(*span))?;
                match account.name() {
                    Some(name) => scope.resolve(name, kinds_for(Locator::TAG), *span)?,
                    None => scope.saw_literal.set(true),
                }
                Ok(Self::Account(account))
            }
            DynSolType::String => Ok(Self::Value(DynSolValue::String(text.clone()))),
            _ => kind.coerce_str(text).map(Self::Value).map_err(|_| {
                Problem::new(format!("`{text}` is not a {kind}"))
                    .at(*span)
                    .help("inside the EVM, HBAR is counted in tinybar")
            }),
        }
    }

    async fn value(&self, world: &World<'_>) -> Result<DynSolValue, Halt> {
        Ok(match self {
            Self::Account(account) => {
                DynSolValue::Address(world.evm_address(account).await?.0.into())
            }
            Self::Value(value) => value.clone(),
        })
    }
}

/// The value that a contract is given is the payer's.
fn runs_code(step: &Step, contract: AccountRef, value: Option<HbarBalance>) -> Vec<Touch> {
    let amount = value.map_or(0, |value| value.0.0);
    vec![
        Touch::Code,
        Touch::Send {
            from: step.payer.account(),
            to: contract,
            token: None,
            amount,
            arrival: Arrival::Now,
        },
    ]
}

fn with(hbar: Option<HbarBalance>) -> String {
    hbar.map(|amount| format!(" with {amount}")).unwrap_or_default()
}
