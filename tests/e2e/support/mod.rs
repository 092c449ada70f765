pub mod command;
pub mod corpus;
pub mod hapi;
pub mod mutate;
pub mod node;
pub mod project;
pub mod proxy;
pub mod random_plan;
pub mod replica;
pub mod rpc;
pub mod toll;
pub mod x402;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU16, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use assay_chain::Chain;
use assay_chain::state::ALL;
use assay_ledger::{Asset, Hbar, NftId, Timestamp};
pub use command::{Assay, Run};
pub use node::{NodeProcess, TestNode};
use tokio::runtime::Runtime;

pub static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

pub fn example(name: &str) -> String {
    root().join(format!("plans/{name}.yaml")).display().to_string()
}

pub fn files_in(folder: &str, extension: &str) -> Vec<PathBuf> {
    let entries =
        std::fs::read_dir(root().join(folder)).unwrap().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> =
        entries.filter(|path| path.extension().is_some_and(|it| it == extension)).collect();
    files.sort();
    assert!(!files.is_empty(), "no .{extension} files in {folder}");
    files
}

/// Below the range from which the system hands ports out, so that no other test is given it meanwhile.
pub fn free_port() -> u16 {
    static NEXT: AtomicU16 = AtomicU16::new(21_000);
    std::iter::repeat_with(|| NEXT.fetch_add(1, Ordering::Relaxed))
        .find(|port| !is_listening(*port))
        .unwrap()
}

pub fn is_listening(port: u16) -> bool {
    std::net::TcpStream::connect(("127.0.0.1", port)).is_ok()
}

pub fn wait_until(what: &str, holds: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// Calls `case` for each number below `count`, on several threads. For cases that mostly wait.
pub fn in_parallel(count: u64, threads: usize, case: impl Fn(u64) + Sync) {
    let next = AtomicU64::new(0);
    std::thread::scope(|scope| {
        for _ in 0..threads {
            scope.spawn(|| {
                std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed))
                    .take_while(|it| *it < count)
                    .for_each(&case)
            });
        }
    });
}

/// No HBAR, token or NFT has appeared or gone but by a mint or a burn.
#[track_caller]
pub fn assert_conserved(chain: &Chain, context: &str) {
    let state = chain.state();
    let balances = || state.accounts(ALL).map(|(_, account)| account.balance);
    assert_eq!(balances().sum::<Hbar>(), Hbar::SUPPLY, "{context}");
    assert!(balances().all(|balance| balance >= Hbar::ZERO), "{context}");
    // A deleted token's holders can dissociate with what they hold.
    for (id, token) in state.tokens(ALL).filter(|(_, token)| !token.deleted) {
        assert_eq!(
            state.holders_of(id, ALL).map(|(_, it)| it.balance).sum::<i64>(),
            token.total_supply,
            "{context}"
        );
        for (holder, relation) in state.holders_of(id, ALL) {
            let nfts = state.nfts_of(
                holder,
                NftId { token: id, serial: 0 }..=NftId { token: id, serial: i64::MAX },
            );
            assert!(relation.balance >= 0, "{context}");
            assert_eq!(
                nfts.count() as i64,
                if token.is_nft { relation.balance } else { 0 },
                "{context}"
            );
        }
    }
    for record in chain.history().between(Timestamp(0)..=Timestamp(u64::MAX)) {
        let hbar = record.movements.iter().filter(|it| it.asset == Asset::Hbar);
        assert_eq!(hbar.map(|it| it.amount).sum::<i64>(), 0, "{record:?}");
    }
}
