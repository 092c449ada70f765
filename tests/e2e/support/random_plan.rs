//! Seeded plans whose steps crowd the same few balances, slots and topics.

use std::collections::BTreeMap;

use assay::Plan;
use assay::runner::{self, Entity, Event, Options, Reporter, Verdict};
use assay_ledger::{AccountId, Ledger, Status};
use assay_local::LocalLedger;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{Rng, RngCore, SeedableRng};

const ACTORS: [&str; 4] = ["ann", "ben", "cat", "dan"];
/// How many steps create what the others use.
const SET_UP: usize = 6;

/// What a run reported, up to its first failure.
#[derive(Debug, Default)]
pub struct Transcript {
    pub statuses: Vec<Option<Status>>,
    pub findings: Vec<(bool, Option<String>)>,
    pub actors: BTreeMap<String, AccountId>,
    pub entities: BTreeMap<String, Entity>,
}

impl Reporter for Transcript {
    fn on_event(&mut self, event: Event<'_>) {
        match event {
            Event::ActorReady { name, actor, .. } => {
                _ = self.actors.insert(name.to_owned(), actor.id)
            }
            Event::StepFinished { report, .. } if !report.after_end => {
                self.statuses.push(report.outcome.as_ref().map(|outcome| outcome.status));
                self.entities.extend(
                    report
                        .result
                        .iter()
                        .flatten()
                        .filter_map(|it| Some((it.name.to_string(), it.entity?))),
                );
            }
            Event::Checked { finding: Ok(finding), .. } => {
                self.findings.push((finding.holds, finding.actual.clone()))
            }
            _ => {}
        }
    }
}

pub fn play(text: &str, ledger: &dyn Ledger, options: &Options) -> (Verdict, Transcript) {
    let plan = Plan::from_yaml(text).unwrap_or_else(|error| panic!("{error} in:\n{text}"));
    let mut transcript = Transcript::default();
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    (runtime.block_on(runner::run(&plan, ledger, options, &mut transcript)), transcript)
}

/// Most pass. In the rest, one step's `expect` or one assertion is wrong.
pub fn generate(seed: u64, length: usize) -> String {
    let mut draft = Draft {
        rng: StdRng::seed_from_u64(seed),
        variety: [16, 24, 48][seed as usize % 3],
        actors: String::new(),
        steps: Vec::new(),
        assertions: Vec::new(),
    };
    draft.cast();
    (0..length).for_each(|_| draft.add_step());
    draft.learn_statuses();
    draft.add_assertions();
    if draft.rng.gen_bool(0.2) {
        let step = draft.steps[SET_UP..].choose_mut(&mut draft.rng).unwrap();
        step.expect =
            if step.expect == Status::Success { Status::InvalidSignature } else { Status::Success };
    }
    draft.text()
}

struct Draft {
    rng: StdRng,
    /// The first 16 choices are the everyday operations, and the rest are all the others.
    variety: u32,
    actors: String,
    steps: Vec<Step>,
    assertions: Vec<String>,
}

struct Step {
    fields: String,
    expect: Status,
    /// An assertion that follows it.
    check: Option<String>,
}

impl Draft {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        *choices.choose(&mut self.rng).unwrap()
    }

    fn cast(&mut self) {
        for name in ACTORS {
            let threshold =
                if name == "dan" { "{ threshold: 2, of: [ann, ben, cat] }" } else { "ecdsa" };
            let (funds, key) = (self.pick(&[0, 2, 3, 6]), self.pick(&["ed25519", threshold]));
            let (slots, consent) = (self.pick(&[0, 1, 1, -1]), self.rng.gen_bool(0.15));
            self.actors += &format!(
                "  {name}: {{ fundHbar: {funds}, key: {key}, maxAutoAssociations: {slots}, receiverSigRequired: {consent} }}\n"
            );
        }
        self.push(
            "id: gold, actor: ann, tokenCreate: { name: Gold, symbol: G, initialSupply: 12, keys: { freeze: ben, pause: cat, wipe: ann } }"
                .to_owned(),
        );
        let treasury = self.pick(&ACTORS);
        self.push(format!("id: iron, actor: {treasury}, tokenCreate: {{ name: Iron, symbol: I, initialSupply: 12 }}"));
        self.push("id: board, actor: ben, topicCreate: { adminKey: ben }".to_owned());
        let kyc = self.pick(&["none", "none", "ben"]);
        self.push(format!("id: art, actor: ann, tokenCreate: {{ name: Art, symbol: A, type: nft, keys: {{ wipe: ann, kyc: {kyc}, feeSchedule: ann }} }}"));
        self.push("actor: ann, tokenMint: { token: art, metadata: [a, b, c] }".to_owned());
        self.push("id: payout, actor: ben, scheduleCreate: { step: { actor: cat, transferHbar: { to: dan, hbar: 1 } }, expiresIn: 1h }".to_owned());
    }

    /// An actor and an operation.
    fn operation(&mut self) -> (&'static str, String) {
        let (actor, to) =
            (self.pick(&["ann", "ann", "ann", "ben", "cat", "dan"]), self.pick(&ACTORS));
        let (token, amount) = (self.pick(&["gold", "gold", "iron"]), self.rng.gen_range(1..=5));
        match self.rng.gen_range(0..self.variety) {
            0..3 => (
                self.pick(&ACTORS),
                format!("transferHbar: {{ to: {to}, hbar: {} }}", f64::from(amount) / 2.0),
            ),
            3..7 => {
                (actor, format!("transferToken: {{ token: {token}, to: {to}, amount: {amount} }}"))
            }
            7..10 => {
                (actor, format!("tokenAirdrop: {{ token: {token}, to: {to}, amount: {amount} }}"))
            }
            10..12 => (to, format!("tokenClaim: {{ token: {token}, from: {actor} }}")),
            12 => (to, format!("tokenClaim: {{ token: {token} }}")),
            13 => (to, format!("tokenAssociate: {{ token: {token} }}")),
            14..16 => {
                (to, format!("topicSubmit: {{ topic: board, message: note {} }}", self.steps.len()))
            }
            _ => self.rarer_operation(actor, to, token, amount),
        }
    }

    fn rarer_operation(
        &mut self,
        actor: &'static str,
        to: &'static str,
        token: &str,
        amount: u32,
    ) -> (&'static str, String) {
        let (serial, other) = (self.rng.gen_range(1..=3), self.pick(&ACTORS));
        let (portion, any_token) =
            (format!("token: {token}, amount: {amount}"), self.pick(&["gold", "iron", "art"]));
        let nft = format!("token: art, serial: {serial}");
        let choices = [
            (actor, format!("transferToken: {{ {nft}, to: {to} }}")),
            (actor, format!("tokenAirdrop: {{ {nft}, to: {to} }}")),
            (to, format!("tokenClaim: {{ {nft}, from: {actor} }}")),
            (to, format!("tokenReject: {{ {nft} }}")),
            (actor, format!("transfer: [{{ from: {actor}, to: {to}, {nft} }}, {{ from: {to}, to: {actor}, hbar: 1 }}]")),
            (actor, format!("transfer: [{{ from: {actor}, to: {to}, {portion} }}, {{ from: {to}, to: {other}, {portion} }}]")),
            (actor, format!("tokenAirdrop: {{ token: {token}, recipients: [{{ to: {to}, amount: 1 }}, {{ to: {other}, amount: 2 }}] }}")),
            (actor, format!("tokenCancel: {{ token: {token}, to: {to} }}")),
            (to, format!("tokenReject: {{ token: {token} }}")),
            (to, format!("tokenDissociate: {{ token: {any_token} }}")),
            (to, "tokenAssociate: { token: art }".to_owned()),
            (actor, format!("tokenMint: {{ {portion} }}")),
            (actor, format!("tokenBurn: {{ {portion} }}")),
            (actor, format!("tokenBurn: {{ token: art, serials: [{serial}] }}")),
            (actor, format!("tokenWipe: {{ {portion}, account: {to} }}")),
            (actor, format!("{}: {{ token: gold, account: {to} }}", self.pick(&["tokenFreeze", "tokenUnfreeze"]))),
            (actor, format!("{}: {{ token: art, account: {to} }}", self.pick(&["tokenGrantKyc", "tokenRevokeKyc"]))),
            (actor, format!("{}: {{ token: gold }}", self.pick(&["tokenPause", "tokenUnpause", "tokenUnpause"]))),
            (actor, format!("{}: {{ token: iron }}", self.pick(&["tokenDelete", "tokenDissociate", "tokenAssociate"]))),
            (actor, format!("tokenUpdate: {{ token: {token}, {} }}", self.pick(&["treasury: ben", "keys: { supply: cat }", "keys: { admin: dan }"]))),
            (actor, "tokenFeeScheduleUpdate: { token: art, customFees: [fixed: { hbar: 1, collector: dan }] }".to_owned()),
            (actor, format!("approve: {{ spender: {to}, {} }}", self.pick(&["hbar: 2", "token: gold, amount: 6", "token: art, all: true"]))),
            (to, format!("transferHbar: {{ from: {actor}, to: {other}, hbar: 1 }}")),
            (to, format!("transferToken: {{ from: {actor}, to: {other}, {portion} }}")),
            (to, format!("accountUpdate: {{ {} }}", self.pick(&["key: ecdsa", "key: ben", "maxAutoAssociations: 1", "receiverSigRequired: true"]))),
            (actor, format!("topicUpdate: {{ topic: board, submitKey: {} }}", self.pick(&["none", to]))),
            (to, format!("{}: {{ schedule: payout }}", self.pick(&["scheduleSign", "scheduleSign", "scheduleDelete"]))),
            (to, format!("batch: [{{ actor: {actor}, transferToken: {{ {portion}, to: {to} }} }}, {{ actor: {to}, transferHbar: {{ to: {other}, hbar: 1 }} }}]")),
        ];
        choices.choose(&mut self.rng).unwrap().clone()
    }

    fn add_step(&mut self) {
        let (actor, operation) = self.operation();
        let (to, token) = (self.pick(&ACTORS), self.pick(&["gold", "iron"]));
        let extra = match self.rng.gen_range(0..24) {
            0 | 1 => format!(", payer: {}", self.pick(&ACTORS)),
            2 => ", signers: []".to_owned(),
            3..8 if operation.starts_with("transferHbar") => {
                format!(", changes: {{ {token}: {{ {to}: 0 }} }}")
            }
            _ => String::new(),
        };
        self.push(format!("actor: {actor}, {operation}{extra}"));
        if self.rng.gen_bool(0.06) {
            self.steps.last_mut().unwrap().check = Some(self.token_check());
        }
    }

    fn push(&mut self, fields: String) {
        let fields = format!("{fields}, memo: step {}", self.rng.next_u64());
        self.steps.push(Step { fields, expect: Status::Success, check: None });
    }

    fn token_check(&mut self) -> String {
        format!(
            "tokenBalance: {{ actor: {}, token: {}, max: 1000000 }}",
            self.pick(&ACTORS),
            self.pick(&["gold", "iron"])
        )
    }

    /// Makes each step expect what it gets in the written order. Half of the refused steps are dropped.
    fn learn_statuses(&mut self) {
        while let (Verdict::Failed, transcript) =
            play(&self.text(), &LocalLedger::default(), &Options::default())
        {
            let position = transcript.statuses.len() - 1;
            match self.rng.gen_bool(0.5) {
                true => self.steps[position].expect = transcript.statuses[position].unwrap(),
                false => _ = self.steps.remove(position),
            }
        }
        self.push("actor: ann, topicCreate: {}".to_owned());
    }

    /// Pins each balance that is read to what it is in the written order.
    fn add_assertions(&mut self) {
        self.assertions = (0..3).map(|_| self.token_check()).collect();
        self.assertions
            .extend(ACTORS.map(|actor| format!("accountHbar: {{ actor: {actor}, max: 1000000 }}")));
        let (_, transcript) = play(&self.text(), &LocalLedger::default(), &Options::default());
        let checks = self
            .steps
            .iter_mut()
            .filter_map(|step| step.check.as_mut())
            .chain(&mut self.assertions);
        for (check, (_, actual)) in checks.zip(transcript.findings) {
            let actual = if self.rng.gen_bool(0.02) { "99".to_owned() } else { actual.unwrap() };
            *check = check.replace("max: 1000000", &format!("min: {actual}, max: {actual}"));
        }
    }

    fn text(&self) -> String {
        let mut text = format!("actors:\n{}steps:\n", self.actors);
        for Step { fields, expect, check } in &self.steps {
            text += &format!("  - {{ {fields}, expect: {} }}\n", expect.as_str_name());
            text.extend(check.iter().map(|check| format!("  - assert: [{{ {check} }}]\n")));
        }
        if !self.assertions.is_empty() {
            text += "assert:\n";
        }
        text.extend(self.assertions.iter().map(|check| format!("  - {check}\n")));
        text
    }
}
