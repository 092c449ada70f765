//! Files.

use assay_ledger::proto::{
    self, FileAppendTransactionBody, FileCreateTransactionBody, FileDeleteTransactionBody,
    FileUpdateTransactionBody,
};
use assay_ledger::{AccountId, FileId, Status, Timestamp, TransactionKind};

use super::is_superuser;
use crate::context::Context;
use crate::fees::{self, Tinycents};
use crate::handler::{Handler, ensure};
use crate::signers::Signers;
use crate::state::File;
use crate::system_files::{self, LAST_SYSTEM_FILE};
use crate::{State, validate};

const MAX_BYTES: usize = 1024 * 1024;

fn price(keys: &Option<proto::KeyList>, contents: &[u8]) -> Tinycents {
    499_000_000
        + fees::extra(fees::PER_KEY, validate::count_keys(listed(keys)), 1)
        + fees::extra(1_000_000, contents.len(), 1000)
}

fn listed(keys: &Option<proto::KeyList>) -> &[proto::Key] {
    keys.as_ref().map_or(&[], |list| &list.keys)
}

impl Handler for FileCreateTransactionBody {
    fn kind(&self) -> TransactionKind {
        TransactionKind::FileCreate
    }

    fn check(&self) -> Result<(), Status> {
        ensure(self.expiration_time.is_some(), Status::InvalidExpirationTime)
    }

    fn price(&self, _: &State) -> Tinycents {
        price(&self.keys, &self.contents)
    }

    fn creates_entities(&self) -> bool {
        true
    }

    fn signers(&self, signers: &mut Signers) -> Result<(), Status> {
        listed(&self.keys).iter().for_each(|key| signers.key(key));
        Ok(())
    }

    fn handle(&self, cx: &mut Context) -> Result<(), Status> {
        let expiry = checked_expiry(cx, self.expiration_time.unwrap_or_default())?;
        let (contents, keys) = (self.contents[..].into(), listed(&self.keys).to_vec());
        let id = FileId(cx.state.take_number());
        cx.record.receipt.file = Some(id);
        store(cx, id, File { contents, keys, memo: self.memo.clone(), expiry, deleted: false })
    }
}

impl Handler for FileUpdateTransactionBody {
    fn kind(&self) -> TransactionKind {
        TransactionKind::FileUpdate
    }

    fn check(&self) -> Result<(), Status> {
        ensure(self.file_id.is_some(), Status::InvalidFileId)?;
        ensure(listed(&self.keys).iter().all(validate::is_shallow), Status::BadEncoding)
    }

    fn price(&self, _: &State) -> Tinycents {
        price(&self.keys, &self.contents)
    }

    fn signers(&self, signers: &mut Signers) -> Result<(), Status> {
        listed(&self.keys).iter().for_each(|key| signers.key(key));
        if is_mutating(self) { owners_sign(signers, self.file_id) } else { Ok(()) }
    }

    fn handle(&self, cx: &mut Context) -> Result<(), Status> {
        let (id, old) = live(cx.state, self.file_id)?;
        ensure(!is_mutating(self) || !old.keys.is_empty(), Status::Unauthorized)?;
        let expiry = self.expiration_time.map(|time| checked_expiry(cx, time)).transpose()?;
        let file = File {
            contents: if self.contents.is_empty() {
                old.contents.clone()
            } else {
                self.contents[..].into()
            },
            keys: self.keys.as_ref().map_or(&old.keys, |list| &list.keys).clone(),
            memo: self.memo.as_ref().unwrap_or(&old.memo).clone(),
            expiry: old.expiry.max(expiry.unwrap_or_default()),
            deleted: false,
        };
        store(cx, id, file)
    }
}

/// Anyone may pay to keep a file alive.
fn is_mutating(op: &FileUpdateTransactionBody) -> bool {
    op.memo.is_some() || op.keys.is_some() || !op.contents.is_empty()
}

impl Handler for FileAppendTransactionBody {
    fn kind(&self) -> TransactionKind {
        TransactionKind::FileAppend
    }

    fn check(&self) -> Result<(), Status> {
        ensure(self.file_id.is_some(), Status::InvalidFileId)
    }

    fn price(&self, _: &State) -> Tinycents {
        price(&None, &self.contents)
    }

    fn creates_entities(&self) -> bool {
        true
    }

    fn signers(&self, signers: &mut Signers) -> Result<(), Status> {
        owners_sign(signers, self.file_id)
    }

    fn handle(&self, cx: &mut Context) -> Result<(), Status> {
        ensure(!cx.state.file(self.file_id.as_ref())?.1.keys.is_empty(), Status::Unauthorized)?;
        let (id, old) = live(cx.state, self.file_id)?;
        store(
            cx,
            id,
            File { contents: [&old.contents, &self.contents[..]].concat().into(), ..old.clone() },
        )
    }
}

impl Handler for FileDeleteTransactionBody {
    fn kind(&self) -> TransactionKind {
        TransactionKind::FileDelete
    }

    fn check(&self) -> Result<(), Status> {
        ensure(self.file_id.is_some(), Status::InvalidFileId)
    }

    fn price(&self, _: &State) -> Tinycents {
        69_000_000
    }

    fn signers(&self, signers: &mut Signers) -> Result<(), Status> {
        let (id, file) = signers.state.file(self.file_id.as_ref())?;
        ensure(id > LAST_SYSTEM_FILE, Status::EntityNotAllowedToDelete)?;
        ensure(!file.keys.is_empty(), Status::Unauthorized)?;
        let by_any_one = file.keys.iter().any(|key| signers.has(key));
        signers.require(by_any_one);
        Ok(())
    }

    fn handle(&self, cx: &mut Context) -> Result<(), Status> {
        let (id, old) = live(cx.state, self.file_id)?;
        store(cx, id, File { contents: [].into(), deleted: true, ..old.clone() })
    }
}

fn owners_sign(signers: &mut Signers, id: Option<proto::FileId>) -> Result<(), Status> {
    let ((id, file), payer): (_, AccountId) = (signers.state.file(id.as_ref())?, signers.tx.payer);
    if id <= LAST_SYSTEM_FILE {
        return ensure(is_superuser(payer), Status::AuthorizationFailed);
    }
    file.keys.iter().for_each(|key| signers.key(key));
    Ok(())
}

fn live(state: &State, id: Option<proto::FileId>) -> Result<(FileId, &File), Status> {
    state
        .file(id.as_ref())
        .and_then(|found| ensure(!found.1.deleted, Status::FileDeleted).map(|()| found))
}

fn checked_expiry(cx: &Context, time: proto::Timestamp) -> Result<Timestamp, Status> {
    validate::expiry(cx, time, None).or(Err(Status::AutorenewDurationNotInRange))
}

fn store(cx: &mut Context, id: FileId, file: File) -> Result<(), Status> {
    validate::memo(&file.memo)?;
    ensure(file.contents.len() <= MAX_BYTES, Status::MaxFileSizeExceeded)?;
    ensure(file.keys.iter().all(validate::is_valid_key), Status::InvalidFileWacl)?;
    if id == system_files::EXCHANGE_RATES {
        cx.state.rate =
            system_files::read_rate(&file.contents).ok_or(Status::InvalidExchangeRateFile)?;
    }
    cx.state.put_file(id, file);
    cx.record.entity = Some(id.0);
    Ok(())
}
