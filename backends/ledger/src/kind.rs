//! The kinds of transaction.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr, VariantNames};

/// What a transaction does. As text, it has the name that mirrors give it, such as `CRYPTOTRANSFER`.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    Display,
    EnumString,
    IntoStaticStr,
    VariantNames,
)]
#[serde(rename_all = "UPPERCASE")]
#[strum(serialize_all = "UPPERCASE")]
pub enum TransactionKind {
    AtomicBatch,
    ConsensusCreateTopic,
    ConsensusDeleteTopic,
    ConsensusSubmitMessage,
    ConsensusUpdateTopic,
    ContractCall,
    ContractCreateInstance,
    ContractDeleteInstance,
    ContractUpdateInstance,
    CryptoAddLiveHash,
    CryptoApproveAllowance,
    CryptoCreateAccount,
    CryptoDelete,
    CryptoDeleteAllowance,
    CryptoDeleteLiveHash,
    CryptoTransfer,
    CryptoUpdateAccount,
    EthereumTransaction,
    FileAppend,
    FileCreate,
    FileDelete,
    FileUpdate,
    Freeze,
    HookStore,
    LedgerIdPublication,
    NodeCreate,
    NodeDelete,
    NodeStakeUpdate,
    NodeUpdate,
    RegisteredNodeCreate,
    RegisteredNodeDelete,
    RegisteredNodeUpdate,
    ScheduleCreate,
    ScheduleDelete,
    ScheduleSign,
    SystemDelete,
    SystemUndelete,
    TokenAirdrop,
    TokenAssociate,
    TokenBurn,
    TokenCancelAirdrop,
    TokenClaimAirdrop,
    TokenCreation,
    TokenDeletion,
    TokenDissociate,
    TokenFeeScheduleUpdate,
    TokenFreeze,
    TokenGrantKyc,
    TokenMint,
    TokenPause,
    TokenReject,
    TokenRevokeKyc,
    TokenUnfreeze,
    TokenUnpause,
    TokenUpdate,
    TokenUpdateNfts,
    TokenWipe,
    UncheckedSubmit,
    UtilPrng,
    /// Also any kind that is newer than this version of assay.
    #[serde(other)]
    Unknown,
}

impl TransactionKind {
    /// The name of every kind.
    pub const NAMES: &[&str] = Self::VARIANTS;

    /// Whether the entity that it is recorded with is one that it creates.
    pub fn creates_its_entity(self) -> bool {
        matches!(
            self,
            Self::ConsensusCreateTopic
                | Self::ContractCreateInstance
                | Self::CryptoCreateAccount
                | Self::FileCreate
                | Self::ScheduleCreate
                | Self::TokenCreation
        )
    }

    /// Whether it runs the EVM.
    pub fn runs_code(self) -> bool {
        matches!(
            self,
            Self::ContractCall | Self::ContractCreateInstance | Self::EthereumTransaction
        )
    }
}
