//! The JSON Schema of a plan, from the types that read one.

mod values;

use std::collections::BTreeMap;

use schemars::generate::SchemaSettings;
use schemars::transform::transform_subschemas;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::{Map, Value, json};

use self::values::{AssertionLink, Change, StepLink};
pub use self::values::{InnerStep, SolidityValue};
use super::app::Ports;
use super::refs::ActorRef;
use super::text::{Memo, Text};
use super::values::{Period, StatusName, statuses};
use super::{Payer, actors, app, assertions, captures, operations};

/// A kind of step or assertion: how it is written, and how it is read.
pub struct Form<R> {
    pub name: &'static str,
    pub read: R,
    example: &'static str,
    fields: fn(&mut SchemaGenerator) -> Schema,
    help: Option<&'static str>,
}

impl<R: Copy> Form<R> {
    pub const fn new<Fields: JsonSchema>(
        name: &'static str,
        read: R,
        example: &'static str,
    ) -> Self {
        Self { name, read, example, fields: Fields::json_schema, help: None }
    }

    /// For a kind that shares its fields, and so their doc comment, with others.
    pub const fn helped(self, help: &'static str) -> Self {
        Self { help: Some(help), ..self }
    }

    fn entry(&self) -> (String, Value) {
        let mut schema = tidied(self.fields);
        self.help.inspect(|help| schema["description"] = json!(help));
        schema["x-example"] = json!(self.example);
        (self.name.to_owned(), schema)
    }
}

#[derive(JsonSchema)]
#[expect(dead_code, reason = "`Plan::read` reads these one by one, in this order")]
struct PlanKeys {
    /// What reports call the plan. By default, its file's name.
    name: Option<Text>,
    /// For whoever reads the plan.
    description: Option<Memo>,
    payer: Option<Payer>,
    /// Accounts that are new for every run, by name.
    actors: BTreeMap<String, actors::Fields>,
    app: Option<app::Fields>,
    ports: Option<Ports>,
    /// What happens, in order. The first step that does not do what it should ends the plan.
    steps: Vec<StepLink>,
    /// What must be so after the last step. Every one is checked.
    assert: Option<Vec<AssertionLink>>,
    /// Another name for `assert`.
    assertions: Option<Vec<AssertionLink>>,
}

#[derive(JsonSchema)]
#[expect(dead_code, reason = "`step::read` and `item::read` read these one by one")]
struct StepKeys {
    /// The step's name, and the name of what it creates.
    id: Option<Text>,
    /// Who takes the step: an actor's name, or `operator`.
    actor: Option<ActorRef>,
    /// The Hedera status that the step must get. By default, SUCCESS.
    expect: Option<StatusName>,
    /// Who signs besides the payer. By default the actor does, and every actor whose consent is needed. Another actor's key over a token or a topic signs only if it is named here.
    signers: Option<Vec<ActorRef>>,
    /// Who pays the network fee, and so signs.
    payer: Option<ActorRef>,
    /// The transaction's memo.
    memo: Option<Memo>,
    /// Exact balance changes, by asset (`hbar` or a token) and then by account, with network fees set aside. In a listed asset, an actor that is not listed must not change.
    changes: Option<BTreeMap<String, BTreeMap<String, Change>>>,
    /// Names for what the step's contracts or programs produce.
    capture: Option<BTreeMap<String, captures::Fields>>,
    /// As a step by itself: what must be so at this point.
    assert: Option<Vec<AssertionLink>>,
    /// As a step by itself: moves the local chain's clock. On a real network it takes that long.
    wait: Option<Period>,
}

/// In draft 7, which editors know best.
pub fn schema() -> Value {
    let (mut plan, mut step) = (tidied(PlanKeys::json_schema), tidied(StepKeys::json_schema));
    for (name, operation) in operations::ALL.iter().map(Form::entry) {
        step["dependencies"][&name] = json!(["actor"]);
        step["properties"][name] = operation;
    }
    (step["type"], step["minProperties"]) = (json!("object"), json!(1));
    let kinds: Map<_, _> = assertions::ALL.iter().map(Form::entry).collect();
    let statuses: Vec<_> = statuses().skip(1).map(|status| status.as_str_name()).collect();
    plan["properties"]["description"]["type"] = json!(["string", "null"]);
    for key in ["assert", "assertions"] {
        plan["properties"][key]["minItems"] = json!(1);
    }
    plan["$schema"] = json!("http://json-schema.org/draft-07/schema#");
    plan["title"] = json!("assay plan");
    plan["patternProperties"] = json!({ "^x-": {} });
    plan["definitions"] = json!({
        "step": step,
        "assertion": { "type": "object", "properties": kinds, "additionalProperties": false, "minProperties": 1, "maxProperties": 1 },
        "status": { "enum": statuses },
    });
    plan
}

pub fn schema_text() -> String {
    format!("{:#}\n", schema())
}

fn tidied(of: fn(&mut SchemaGenerator) -> Schema) -> Value {
    let settings = SchemaSettings::draft07().with(|it| it.inline_subschemas = true);
    let mut schema = of(&mut settings.into_generator());
    tidy(&mut schema);
    schema.into()
}

/// Makes it say what the reader does: no unknown key, no blank value, but a blank for `{}`.
fn tidy(schema: &mut Schema) {
    let is_null = |it: &Value| it.is_null() || it == "null" || it["type"] == "null";
    for key in ["type", "enum", "anyOf"] {
        if let Some(Value::Array(choices)) = schema.get_mut(key) {
            choices.retain(|it| !is_null(it));
        }
    }
    if let Some(Value::Array(choices)) = schema.get("anyOf").cloned()
        && let [Value::Object(only)] = &choices[..]
    {
        schema.remove("anyOf");
        only.iter().for_each(|(key, value)| {
            _ = schema.ensure_object().entry(key).or_insert(value.clone())
        });
    }
    schema.remove("default");
    transform_subschemas(&mut tidy, schema);
    if schema.get("properties").is_some() {
        schema.insert("additionalProperties".to_owned(), false.into());
        if schema.get("required").is_none() {
            schema.insert("type".to_owned(), json!(["object", "null"]));
        }
    }
}
