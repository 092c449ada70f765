//! Seeded plans whose steps crowd the same few balances, slots and topics.

use std::collections::BTreeMap;

use assay::plan::Plan;
use assay::runner::{self, Entity, Event, Options, Reporter, Verdict};
use assay::source::Source;
use assay_ledger::{AccountId, Ledger, Status};
use assay_local::LocalLedger;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{Rng, RngCore, SeedableRng};

const ACTORS: [&str; 4] = ["ann", "ben", "cat", "dan"];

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
            Event::StepFinished { step, report } if !report.after_end => {
                self.statuses.push(report.outcome.as_ref().map(|outcome| outcome.status));
                self.entities.extend(
                    report
                        .result
                        .clone()
                        .ok()
                        .flatten()
                        .map(|entity| (step.id.to_string(), entity)),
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
    let plan = Plan::parse(&Source::new("random.yaml", text))
        .unwrap_or_else(|error| panic!("{error} in:\n{text}"));
    let mut transcript = Transcript::default();
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    (runtime.block_on(runner::run(&plan, ledger, options, &mut transcript)), transcript)
}

/// Most pass. In the rest, one step's `expect` or one assertion is wrong.
pub fn generate(seed: u64, length: usize) -> String {
    let mut draft = Draft {
        rng: StdRng::seed_from_u64(seed),
        actors: String::new(),
        steps: Vec::new(),
        assertions: Vec::new(),
    };
    draft.cast();
    (0..length).for_each(|_| draft.add_step());
    draft.learn_statuses();
    draft.add_assertions();
    if draft.rng.gen_bool(0.2) {
        let step = draft.steps[3..].choose_mut(&mut draft.rng).unwrap();
        step.expect =
            if step.expect == Status::Success { Status::InvalidSignature } else { Status::Success };
    }
    draft.text()
}

struct Draft {
    rng: StdRng,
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
            "id: gold, actor: ann, tokenCreate: { name: Gold, symbol: G, initialSupply: 12 }"
                .to_owned(),
        );
        let treasury = self.pick(&ACTORS);
        self.push(format!("id: iron, actor: {treasury}, tokenCreate: {{ name: Iron, symbol: I, initialSupply: 12 }}"));
        self.push("id: board, actor: ben, topicCreate: {}".to_owned());
    }

    fn add_step(&mut self) {
        let (actor, to) =
            (self.pick(&["ann", "ann", "ann", "ben", "cat", "dan"]), self.pick(&ACTORS));
        let (token, amount) = (self.pick(&["gold", "gold", "iron"]), self.rng.gen_range(1..=5));
        let (actor, operation) = match self.rng.gen_range(0..16) {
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
            _ => {
                (to, format!("topicSubmit: {{ topic: board, message: note {} }}", self.steps.len()))
            }
        };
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
            "tokenBalance: {{ actor: {}, token: {}, min: 0 }}",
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
            .extend(ACTORS.map(|actor| format!("accountHbar: {{ actor: {actor}, min: 0 }}")));
        let (_, transcript) = play(&self.text(), &LocalLedger::default(), &Options::default());
        let checks = self
            .steps
            .iter_mut()
            .filter_map(|step| step.check.as_mut())
            .chain(&mut self.assertions);
        for (check, (_, actual)) in checks.zip(transcript.findings) {
            let actual = if self.rng.gen_bool(0.02) { "99".to_owned() } else { actual.unwrap() };
            *check = check.replace("min: 0", &format!("min: {actual}, max: {actual}"));
        }
    }

    fn text(&self) -> String {
        let mut text = format!("actors:\n{}steps:\n", self.actors);
        for Step { fields, expect, check } in &self.steps {
            text += &format!("  - {{ {fields}, expect: {} }}\n", expect.as_str_name());
            text.extend(check.iter().map(|check| format!("  - assert: [{{ {check} }}]\n")));
        }
        text += "assert:\n";
        text.extend(self.assertions.iter().map(|check| format!("  - {check}\n")));
        text
    }
}
