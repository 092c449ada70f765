//! One thing that comes about in one way, as a part of a plan.

use super::claims::Claim;
use crate::support::root;

/// The account that acts from outside the run.
pub const OUTSIDER: u64 = 1010;
/// What the app gives each account that it makes.
pub const MADE_ACCOUNT_HBAR: i64 = 10;
pub const GAS: u64 = 4_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Way {
    Step,
    Batch,
    Schedule,
    Contract,
    /// A call that a contract schedules, and that runs at once.
    ContractSchedule,
    /// A call that a contract schedules, and that runs during a `wait`.
    ContractTimer,
    AppOverHapi,
    AppOverRpc,
    AccountOfApp,
    Outsider,
}

impl Way {
    pub const ALL: [Self; 10] = [
        Self::Step,
        Self::Batch,
        Self::Schedule,
        Self::Contract,
        Self::ContractSchedule,
        Self::ContractTimer,
        Self::AppOverHapi,
        Self::AppOverRpc,
        Self::AccountOfApp,
        Self::Outsider,
    ];

    pub fn is_a_program(self) -> bool {
        matches!(self, Self::AppOverHapi | Self::AppOverRpc | Self::AccountOfApp | Self::Outsider)
    }
}

/// In the order of `Effect` in Agent.sol, as far as a contract can bring them about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Effect {
    Pay,
    SendToken,
    SendNft,
    Mint,
    Pause,
    Freeze,
    Approve,
    Airdrop,
    Sign,
    Count,
    CreateToken,
    CreateContract,
    CreateSchedule,
    Associate,
    Dissociate,
    Post,
    CreateTopic,
}

impl Effect {
    pub const ALL: [Self; 17] = [
        Self::Pay,
        Self::SendToken,
        Self::SendNft,
        Self::Mint,
        Self::Pause,
        Self::Freeze,
        Self::Approve,
        Self::Airdrop,
        Self::Sign,
        Self::Count,
        Self::CreateToken,
        Self::CreateContract,
        Self::CreateSchedule,
        Self::Associate,
        Self::Dissociate,
        Self::Post,
        Self::CreateTopic,
    ];

    fn creates(self) -> bool {
        matches!(
            self,
            Self::CreateToken | Self::CreateContract | Self::CreateSchedule | Self::CreateTopic
        )
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Case {
    pub way: Way,
    pub effect: Effect,
    /// In tinybar, or in a token's smallest unit.
    pub amount: i64,
}

impl Case {
    /// `None` where Hedera or the language has no such thing.
    pub fn new(way: Way, effect: Effect, amount: i64) -> Option<Self> {
        let case = Self { way, effect, amount };
        // No system contract reaches topics.
        let is_possible = case.is_native() || !matches!(effect, Effect::Post | Effect::CreateTopic);
        let is_nameless = effect.creates() && !case.is_native() && !case.can_capture();
        (is_possible && !is_nameless).then_some(case)
    }

    /// Whether it is a transaction of its own kind. Otherwise the contract is asked to do it.
    pub fn is_native(self) -> bool {
        use Effect::*;
        match self.way {
            Way::Step => {
                !matches!(self.effect, Count | CreateToken | CreateContract | CreateSchedule)
            }
            Way::Batch => {
                !matches!(self.effect, Sign | Count | CreateToken | CreateContract | CreateSchedule)
            }
            Way::Schedule => {
                matches!(self.effect, Pay | SendToken | SendNft | Mint | Approve | Post)
            }
            Way::Contract | Way::ContractSchedule | Way::ContractTimer | Way::AppOverRpc => false,
            Way::AppOverHapi => self.effect != Count,
            Way::AccountOfApp | Way::Outsider => matches!(self.effect, Pay | Post | CreateTopic),
        }
    }

    pub fn can_capture(self) -> bool {
        self.way.is_a_program()
            || !(self.is_native() || matches!(self.way, Way::Schedule | Way::ContractTimer))
    }

    /// Who holds the keys and the funds that it takes.
    pub fn holder(self) -> &'static str {
        if self.is_native() { "doer" } else { "agent" }
    }

    /// Names that no other effect has, so that several can share a plan.
    pub fn name(self, noun: &str) -> String {
        format!("{noun}{:?}", self.effect)
    }

    pub fn hbar(self) -> String {
        format!("0.{:08}", self.amount)
    }

    fn actor(self) -> String {
        let slots = if self.effect == Effect::Airdrop { 0 } else { -1 };
        format!("  {}: {{ fundHbar: 0, maxAutoAssociations: {slots} }}\n", self.name("who"))
    }

    fn set_up(self) -> Vec<String> {
        let (thing, who, holder) = (self.name("thing"), self.name("who"), self.holder());
        let token = |id: &str, more: &str| {
            format!("{{ id: {id}, actor: issuer, tokenCreate: {{ name: T, symbol: T, {more} }} }}")
        };
        let with_key =
            |key: &str| token(&thing, &format!("initialSupply: 1000, keys: {{ {key}: {holder} }}"));
        let plain = token(&thing, "initialSupply: 1000");
        let associate = match holder {
            "doer" => format!("{{ actor: doer, tokenAssociate: {{ token: {thing} }} }}"),
            _ => format!(
                "{{ actor: issuer, {} }}",
                Self { effect: Effect::Associate, ..self }.call("act", &thing, &who)
            ),
        };
        let give = |what: &str| {
            format!(
                "{{ actor: issuer, transferToken: {{ token: {thing}, to: {holder}, {what} }} }}"
            )
        };
        match self.effect {
            Effect::SendToken | Effect::Approve | Effect::Airdrop => {
                vec![plain, associate, give("amount: 1000")]
            }
            Effect::SendNft => vec![
                token(&thing, "type: nft"),
                format!("{{ actor: issuer, tokenMint: {{ token: {thing}, metadata: [one] }} }}"),
                associate,
                give("serial: 1"),
            ],
            Effect::Mint => vec![with_key("supply")],
            Effect::Pause => vec![with_key("pause")],
            Effect::Freeze => {
                vec![
                    with_key("freeze"),
                    format!("{{ actor: {who}, tokenAssociate: {{ token: {thing} }} }}"),
                ]
            }
            Effect::Sign => {
                let mint = format!("tokenMint: {{ token: minted, amount: {} }}", self.amount);
                vec![
                    token("minted", &format!("keys: {{ supply: {holder} }}")),
                    format!(
                        "{{ id: {thing}, actor: issuer, scheduleCreate: {{ step: {{ actor: issuer, {mint} }} }} }}"
                    ),
                ]
            }
            Effect::Associate => vec![plain],
            Effect::Dissociate => vec![plain, associate],
            Effect::Post => vec![format!("{{ id: {thing}, actor: issuer, topicCreate: {{}} }}")],
            _ => Vec::new(),
        }
    }

    fn call(self, function: &str, thing: &str, who: &str) -> String {
        let (effect, amount) = (self.effect as u8, self.amount);
        format!(
            "contractCall: {{ contract: agent, function: {function}, args: [{effect}, {thing}, {who}, {amount}], gas: {GAS} }}"
        )
    }

    fn operation(self, thing: &str) -> String {
        let (who, amount) = (self.name("who"), self.amount);
        match self.way {
            Way::ContractSchedule => return self.call("actNext", thing, &who),
            Way::ContractTimer => return self.call("actLater", thing, &who),
            _ if !self.is_native() => return self.call("act", thing, &who),
            _ => {}
        }
        match self.effect {
            Effect::Pay => format!("transferHbar: {{ to: {who}, hbar: {} }}", self.hbar()),
            Effect::SendToken => {
                format!("transferToken: {{ token: {thing}, to: {who}, amount: {amount} }}")
            }
            Effect::SendNft => format!("transferToken: {{ token: {thing}, to: {who}, serial: 1 }}"),
            Effect::Mint => format!("tokenMint: {{ token: {thing}, amount: {amount} }}"),
            Effect::Pause => format!("tokenPause: {{ token: {thing} }}"),
            Effect::Freeze => format!("tokenFreeze: {{ token: {thing}, account: {who} }}"),
            Effect::Approve => {
                format!("approve: {{ token: {thing}, spender: {who}, amount: {amount} }}")
            }
            Effect::Airdrop => {
                format!("tokenAirdrop: {{ token: {thing}, to: {who}, amount: {amount} }}")
            }
            Effect::Sign => format!("scheduleSign: {{ schedule: {thing} }}"),
            Effect::Associate => format!("tokenAssociate: {{ token: {thing} }}"),
            Effect::Dissociate => format!("tokenDissociate: {{ token: {thing} }}"),
            Effect::Post => {
                format!("topicSubmit: {{ topic: {thing}, message: 'order {amount}.' }}")
            }
            _ => format!("id: {}, topicCreate: {{}}", self.name("made")),
        }
    }

    /// The steps that bring it about, with those of its step claims that are given.
    fn steps(self, claims: &[Claim], app: &str, file: &str) -> Vec<String> {
        let thing = if self.set_up().is_empty() { "agent".to_owned() } else { self.name("thing") };
        let of_kind = |wanted: fn(&str) -> bool| {
            let claims = claims.iter().filter(|claim| wanted(&claim.kind));
            claims.map(|claim| claim.yaml.replace("FILE", file)).collect::<Vec<_>>().join(", ")
        };
        let mut captures = of_kind(|kind| kind.starts_with("capture") && kind != "capture header");
        let mut more = of_kind(|kind| kind == "changes");
        let step = match self.way {
            Way::Batch => format!("batch: [{{ actor: doer, {} }}]", self.operation(&thing)),
            Way::Schedule => {
                format!("scheduleCreate: {{ step: {{ actor: doer, {} }} }}", self.operation(&thing))
            }
            way if way.is_a_program() => {
                captures = format!("{}: {{ json: $.transaction }}, {captures}", self.name("sent"));
                let (effect, who) = (self.effect as u8, self.name("who"));
                let words = format!(
                    "{effect} $HEDERA_OPERATOR_ID $HEDERA_OPERATOR_KEY ${{agent}} ${{{thing}}} ${{{who}}} ${{{who}.evmAddress}}"
                );
                format!(
                    "run: {{ command: 'curl -fsS --noproxy \"*\" -d \"{words}\" {app} > {file} && cat {file}' }}"
                )
            }
            _ => self.operation(&thing),
        };
        if !captures.is_empty() {
            more = format!("capture: {{ {captures} }}, {more}");
        }
        let mut steps = vec![format!("{{ actor: doer, {step}, {more} }}")];
        let header = of_kind(|kind| kind == "capture header");
        if !header.is_empty() {
            steps.push(format!(
                "{{ actor: doer, http: {{ url: '{app}' }}, capture: {{ {header} }} }}"
            ));
        }
        steps
    }
}

/// The cases, each with the claims of its step, and then the assertions. A `wait` ends the set-up.
pub fn plan(cases: &[(Case, Vec<Claim>)], assertions: &[Claim], app: &str, file: &str) -> String {
    let way = cases[0].0.way;
    let artifact = root().join("tests/contracts/Agent.json");
    let mut steps = Vec::new();
    if way.is_a_program() || cases.iter().any(|(case, _)| !case.is_native()) {
        let deploy = format!("contractDeploy: {{ artifact: '{}', hbar: 70 }}", artifact.display());
        steps.push(format!("{{ id: agent, actor: issuer, {deploy} }}"));
    }
    steps.extend(cases.iter().flat_map(|(case, _)| case.set_up()));
    steps.push("wait: 1ms".to_owned());
    steps.extend(cases.iter().flat_map(|(case, claims)| case.steps(claims, app, file)));
    if way == Way::ContractTimer {
        steps.push("wait: 1100ms".to_owned());
    }
    let list =
        |items: Vec<String>| items.iter().map(|item| format!("  - {item}\n")).collect::<String>();
    let actors: String = cases.iter().map(|(case, _)| case.actor()).collect();
    let ports = if way.is_a_program() { "ports: any\n" } else { "" };
    let mut plan = format!(
        "{ports}actors:\n  issuer: {{ fundHbar: 100 }}\n  doer: {{ fundHbar: 200 }}\n{actors}steps:\n{}",
        list(steps)
    );
    if !assertions.is_empty() {
        plan += &format!(
            "assert:\n{}",
            list(assertions.iter().map(|claim| claim.yaml.clone()).collect())
        );
    }
    plan
}
