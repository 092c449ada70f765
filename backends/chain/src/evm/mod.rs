//! revm, on the chain's state and by Hedera's rules. Inside the EVM, amounts are tinybar.

mod commit;
mod database;

use assay_ledger::proto::key::Key;
use assay_ledger::{AccountId, Address, ContractId, Hbar, Status, proto};
use revm::context::result::{EVMError, ExecutionResult, HaltReason, InvalidTransaction};
use revm::context::{BlockEnv, CfgEnv, TxEnv};
use revm::handler::{FrameResult, Handler, MainnetContext, MainnetEvm, MainnetHandler};
use revm::interpreter::interpreter_action::FrameInit;
use revm::interpreter::{CreateScheme, FrameInput, GasTracker};
use revm::primitives::hardfork::SpecId;
use revm::primitives::{TxKind, U256};
use revm::state::EvmState;
use revm::{ExecuteEvm, MainBuilder, MainContext};

use self::database::{NotEmulated, View};
use crate::context::Context;
use crate::{ContractResult, fees};

/// The chain id of every local Hedera network.
const CHAIN_ID: u64 = 298;
const COINBASE: AccountId = AccountId(98);

/// A call from the transaction's payer.
pub(crate) struct Call<'a> {
    /// The callee, or the address that a creation must use.
    pub to: Address,
    pub is_creation: bool,
    pub data: &'a [u8],
    pub value: Hbar,
    pub gas: i64,
}

/// The key of a contract that has no admin key: only its own code can act for it.
pub(crate) fn own_key(contract: AccountId) -> proto::Key {
    proto::Key { key: Some(Key::ContractId(ContractId(contract.0).to_proto())) }
}

/// Runs the call, sets the gas fee and, if it succeeded, writes its changes.
pub(crate) fn run(cx: &mut Context, call: &Call) -> Result<(), Status> {
    let (result, changes) = execute(cx, call).map_err(status_of_error)?;
    let gas_used = result.tx_gas_used();
    cx.gas_fee = fees::gas_price(cx.state.rate).times(gas_used as i64);
    cx.record.contract_result = Some(Box::new(ContractResult {
        is_creation: call.is_creation,
        gas_used,
        output: result.output().map(|bytes| bytes.to_vec()).unwrap_or_default(),
        logs: if result.is_success() { result.logs().to_vec() } else { Vec::new() },
    }));
    match result {
        ExecutionResult::Success { .. } => commit::commit(cx, changes),
        ExecutionResult::Revert { .. } => Err(Status::ContractRevertExecuted),
        ExecutionResult::Halt { reason: HaltReason::OutOfGas(_), .. } => {
            Err(Status::InsufficientGas)
        }
        ExecutionResult::Halt { .. } => Err(Status::ContractExecutionException),
    }
}

fn execute(
    cx: &Context,
    call: &Call,
) -> Result<(ExecutionResult, EvmState), EVMError<NotEmulated>> {
    let caller = cx.state.account(cx.payer).map(|payer| payer.evm_address(cx.payer));
    let mut cfg = CfgEnv::new_with_spec(SpecId::CANCUN).with_chain_id(CHAIN_ID);
    // A HAPI call carries no nonce.
    cfg.disable_nonce_check = true;
    let block = BlockEnv {
        beneficiary: Address::long_zero(COINBASE.0).0.into(),
        timestamp: U256::from(cx.now.seconds()),
        gas_limit: call.gas.unsigned_abs(),
        ..BlockEnv::default()
    };
    let tx = TxEnv {
        caller: caller.map(|address| address.0.into()).unwrap_or_default(),
        kind: if call.is_creation { TxKind::Create } else { TxKind::Call(call.to.0.into()) },
        data: call.data.to_vec().into(),
        value: U256::from(call.value.0),
        gas_limit: call.gas.unsigned_abs(),
        gas_price: fees::gas_price(cx.state.rate).0.unsigned_abs().into(),
        chain_id: Some(CHAIN_ID),
        ..TxEnv::default()
    };
    let context = revm::Context::mainnet().with_db(View(cx.state)).with_cfg(cfg).with_block(block);
    let mut evm = context.with_tx(tx).build_mainnet();
    let result = Rules(call).run(&mut evm)?;
    Ok((result, evm.finalize()))
}

fn status_of_error(error: EVMError<NotEmulated>) -> Status {
    match error {
        EVMError::Transaction(InvalidTransaction::LackOfFundForMaxFee { .. }) => {
            Status::InsufficientPayerBalance
        }
        EVMError::Transaction(InvalidTransaction::CallGasCostMoreThanGasLimit { .. }) => {
            Status::InsufficientGas
        }
        EVMError::Transaction(_) => Status::ContractExecutionException,
        _ => Status::NotSupported,
    }
}

/// Where Hedera departs from Ethereum around a run.
struct Rules<'a>(&'a Call<'a>);

impl<'a> Handler for Rules<'a> {
    type Evm = MainnetEvm<MainnetContext<View<'a>>>;
    type Error = EVMError<NotEmulated>;
    type HaltReason = HaltReason;

    /// A contract made through HAPI lives at the long-zero address of its entity number.
    fn first_frame_input(
        &mut self,
        evm: &mut Self::Evm,
        gas: &mut GasTracker,
    ) -> Result<Option<FrameInit>, Self::Error> {
        let mut ethereum = MainnetHandler::<Self::Evm, Self::Error, _>::default();
        let mut frame = ethereum.first_frame_input(evm, gas)?;
        if let Some(FrameInit { frame_input: FrameInput::Create(inputs), .. }) = &mut frame {
            inputs.set_scheme(CreateScheme::Custom { address: self.0.to.0.into() });
        }
        Ok(frame)
    }

    /// Gas goes to the fee collector with every other fee.
    fn reward_beneficiary(
        &self,
        _: &mut Self::Evm,
        _: &mut FrameResult,
    ) -> Result<(), Self::Error> {
        Ok(())
    }
}
