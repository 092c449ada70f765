//! What is true and what is false once a case has come about.
//!
//! The truth follows from what the case sets up and sends. Nothing here reads a ledger.

use super::case::{Case, Effect, MADE_ACCOUNT_HBAR, OUTSIDER, Way};

/// An assertion, or a step's `changes` or capture.
#[derive(Clone, Debug)]
pub struct Claim {
    /// The assertion's name, `changes`, or the capture's key with `capture` before it.
    pub kind: String,
    pub yaml: String,
    pub holds: bool,
}

impl Case {
    /// What its step can say of itself: `changes`, and captures.
    pub fn step_claims(self) -> Vec<Claim> {
        let (thing, who, holder, amount) =
            (self.name("thing"), self.name("who"), self.holder(), self.amount);
        let mut claims = Vec::new();
        let mut add = |kind: &str, yaml: String, holds| {
            claims.push(Claim { kind: kind.to_owned(), yaml, holds })
        };

        // It happens during a `wait`, which claims nothing.
        if self.way == Way::ContractTimer {
            return claims;
        }
        let changes = match self.effect {
            Effect::Pay => {
                let spent = match self.way {
                    Way::AccountOfApp => format!("doer: -{MADE_ACCOUNT_HBAR}, "),
                    Way::Outsider => String::new(),
                    _ => format!("{holder}: -{}, ", self.hbar()),
                };
                Some((format!("hbar: {{ {spent}{who}: AMOUNT }}"), self.hbar()))
            }
            Effect::SendToken => Some((
                format!("{thing}: {{ {holder}: -{amount}, {who}: AMOUNT }}"),
                amount.to_string(),
            )),
            Effect::SendNft => {
                Some((format!("{thing}: {{ {holder}: -1, {who}: AMOUNT }}"), "1".to_owned()))
            }
            Effect::Sign => Some(("minted: { issuer: AMOUNT }".to_owned(), amount.to_string())),
            _ => None,
        };
        if let Some((changes, moved)) = changes {
            add("changes", format!("changes: {{ {} }}", changes.replace("AMOUNT", &moved)), true);
            add("changes", format!("changes: {{ {} }}", changes.replace("AMOUNT", "0")), false);
        }
        if !self.can_capture() {
            return claims;
        }

        // What an outsider makes or logs is not the step's to name.
        let is_own = self.way != Way::Outsider;
        let made = self.name("made");
        let created = match self.effect {
            Effect::CreateToken => Some("token"),
            Effect::CreateContract => Some("contract"),
            // The call that a contract schedules is a second schedule.
            Effect::CreateSchedule if self.way != Way::ContractSchedule => Some("schedule"),
            Effect::CreateTopic => Some("topic"),
            _ => None,
        };
        if let Some(noun) = created {
            add("capture created", format!("{made}: {{ created: {noun} }}"), is_own);
        }
        if self.effect == Effect::Count {
            add("capture event", format!("{made}: {{ event: Counted, arg: amount }}"), is_own);
            add("capture created", "none: { created: token }".to_owned(), false);
        }
        if self.effect == Effect::CreateToken {
            add("capture event", "none: { event: Counted, arg: amount }".to_owned(), false);
        }
        if self.effect == Effect::CreateToken && self.way.is_a_program() {
            add("capture json", "byJson: { json: $.token }".to_owned(), is_own);
            add("capture regex", r#"byRegex: { regex: 'token":"([0-9.]+)' }"#.to_owned(), is_own);
            add("capture file", "byFile: { file: FILE, json: $.token }".to_owned(), is_own);
            add("capture header", "byHeader: { header: x-token }".to_owned(), is_own);
        }
        claims
    }

    /// What is so at the end of a plan whose step has `step_claims`, and the negation of each.
    pub fn assertions(self, step_claims: &[Claim]) -> Vec<Claim> {
        let (thing, who, holder, amount) =
            (self.name("thing"), self.name("who"), self.holder(), self.amount);
        let mut claims = Vec::new();
        let mut pair = |kind: &str, fields: String, right: &str, wrong: &str| {
            for (value, holds) in [(right, true), (wrong, false)] {
                let yaml = format!("{kind}: {{ {} }}", fields.replace('_', value));
                claims.push(Claim { kind: kind.to_owned(), yaml, holds });
            }
        };
        let amount_text = amount.to_string();
        let holding = format!("actor: {who}, token: {thing}");
        match self.effect {
            Effect::Pay => {
                pair("accountHbar", format!("actor: {who}, equals: _"), &self.hbar(), "0")
            }
            Effect::SendToken => {
                pair("tokenBalance", format!("{holding}, equals: _"), &amount_text, "0");
                pair("tokenRelation", format!("{holding}, automatic: _"), "true", "false");
                let event = "'Transfer(address indexed from, address indexed to, uint256 value)'";
                pair(
                    "event",
                    format!("contract: {thing}, name: {event}, args: {{ to: {who} }}, equals: _"),
                    "1",
                    "0",
                );
            }
            Effect::SendNft => {
                pair("nftOwner", format!("token: {thing}, serial: 1, actor: _"), &who, holder)
            }
            Effect::Mint => pair(
                "tokenSupply",
                format!("token: {thing}, equals: _"),
                &(1000 + amount).to_string(),
                "1000",
            ),
            Effect::Pause => {
                pair("tokenState", format!("token: {thing}, paused: _"), "true", "false")
            }
            Effect::Freeze => {
                pair("tokenRelation", format!("{holding}, frozen: _"), "true", "false")
            }
            Effect::Approve => {
                let fields = format!("actor: {holder}, spender: {who}, token: {thing}, equals: _");
                pair("allowance", fields, &amount_text, "0");
            }
            Effect::Airdrop => {
                pair("pendingAirdrop", format!("{holding}, equals: _"), &amount_text, "0")
            }
            Effect::Sign => {
                pair("schedule", format!("schedule: {thing}, executed: _"), "true", "false")
            }
            Effect::Count => {
                pair(
                    "contractRead",
                    "contract: agent, function: count, equals: _".to_owned(),
                    &amount_text,
                    "0",
                );
                pair(
                    "event",
                    format!("contract: agent, name: Counted, args: [{amount}], equals: _"),
                    "1",
                    "0",
                );
            }
            Effect::Associate => pair(
                "tokenRelation",
                format!("actor: {holder}, token: {thing}, associated: _"),
                "true",
                "false",
            ),
            Effect::Dissociate => pair(
                "tokenRelation",
                format!("actor: {holder}, token: {thing}, associated: _"),
                "false",
                "true",
            ),
            Effect::Post => {
                pair("topicCount", format!("topic: {thing}, equals: _"), "1", "0");
                pair("topicChain", "topic: _".to_owned(), &thing, "0.0.99999");
                let message = format!("topic: {thing}, contains: 'order {amount}.', _");
                if self.way == Way::Outsider {
                    // A stranger's message is there, but it is not the run's.
                    let from = format!("from: 0.0.{OUTSIDER}");
                    pair("topicMessage", message.clone(), &from, "absent: true");
                    pair("topicMessage", message, &from, "absent: false");
                } else {
                    pair("topicMessage", message, "absent: false", "absent: true");
                }
            }
            _ => {}
        }

        let mut names: Vec<_> = step_claims
            .iter()
            .filter(|claim| claim.kind.starts_with("capture") && !claim.yaml.starts_with("none"))
            .map(|claim| claim.yaml.split(':').next().unwrap().to_owned())
            .collect();
        if self.effect == Effect::CreateTopic && !self.way.is_a_program() {
            names.push(self.name("made"));
        }
        for name in names {
            match self.effect {
                Effect::CreateToken => {
                    pair("tokenSupply", format!("token: {name}, equals: _"), &amount_text, "0")
                }
                Effect::CreateContract => {
                    pair("accountHbar", format!("actor: {name}, _"), "equals: 0", "min: 1")
                }
                Effect::CreateSchedule => {
                    pair("schedule", format!("schedule: {name}, executed: _"), "false", "true")
                }
                Effect::CreateTopic => {
                    pair("topicCount", format!("topic: {name}, _"), "equals: 0", "min: 1")
                }
                _ => pair(
                    "contractRead",
                    format!("contract: agent, function: count, _: {name}"),
                    "equals",
                    "equals: 0, min",
                ),
            }
        }
        if self.way.is_a_program() && matches!(self.effect, Effect::Pay | Effect::Count) {
            pair(
                "transaction",
                format!("id: {}, status: _", self.name("sent")),
                "SUCCESS",
                "UNAUTHORIZED",
            );
            if self.way == Way::Outsider {
                // It succeeded, but the run did not send it.
                let position = claims.len() - 2;
                claims[position].holds = false;
            }
        }
        claims
    }
}
