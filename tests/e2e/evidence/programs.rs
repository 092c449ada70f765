//! What a plan asks of an app besides its transactions: a payment, staying up, and real time.

use wiremock::matchers::any;
use wiremock::{Mock, MockServer, ResponseTemplate};

use super::{START, on_both, plan, runs};
use crate::support::{RUNTIME, TestNode, free_port};

/// The app's section, with a server that runs this script beside it and ends when that does.
fn app(script: &str) -> String {
    let port = free_port();
    let server = format!("\"$ASSAY_BIN\" node --silent --grpc-port 0 --mirror-port {port}");
    let start = serde_json::json!(format!("{server} & {script}"));
    format!(
        "app: {{ actor: ann, start: {start}, ready: 'http://127.0.0.1:{port}/api/v1/blocks' }}\n"
    )
}

#[test]
fn a_step_that_pays_fails_if_the_server_asks_for_nothing() {
    for status in [200, 204] {
        let server = RUNTIME.block_on(MockServer::start());
        let answer = Mock::given(any()).respond_with(ResponseTemplate::new(status));
        RUNTIME.block_on(answer.mount(&server));
        let call = format!("http: {{ url: '{}/paid', pay: {{ maxHbar: 1 }} }}", server.uri());
        for run in on_both(&format!("{START}  - {{ actor: ann, {call} }}"), 1, "payment") {
            run.never_says("✓ ann pays");
        }
    }
}

#[test]
fn a_server_that_dies_in_mid_plan_fails_it() {
    let until_told = "while [ ! -e told ]; do sleep 0.05; done; rm told";
    let steps = format!("{START}{}", runs("touch told; sleep 1", ""));
    on_both(&(app(&format!("{until_told}; exit 7")) + &steps), 1, "exit status: 7");
    plan(&(app(&format!("{until_told}; kill -KILL $$")) + &steps))
        .run()
        .exits(1)
        .says("expected the app to run until");
}

#[test]
fn an_app_gets_the_whole_of_a_wait() {
    let timer = "sleep 11; sh send.sh \"transferHbar: { to: ${ben}, hbar: 1 }\"; wait";
    let text = format!("{START}  - wait: 14s\nassert: [accountHbar: {{ actor: ben, equals: 6 }}]");
    plan(&(app(timer) + &text)).run().exits(0).never_says("only the chain's clock");
}

#[test]
fn past_a_real_networks_limit_the_report_says_that_only_the_clock_moved() {
    let text = format!("{}{START}  - wait: 30d", app("wait"));
    plan(&text).run().exits(0).says("only the chain's clock moved");
}

/// Leaves an account with 7 HBAR and the key of the inner plan's operator, who is ann.
const CREATE: &str = "echo '{ actors: { made: { fundHbar: 7 } }, steps: [{ actor: made, accountUpdate: { key: operator } }] }' |
    \"$ASSAY_BIN\" validate-scenario /dev/stdin --keep-actors --node $ASSAY_GRPC_URL --mirror $ASSAY_MIRROR_URL";

#[test]
fn an_account_that_the_app_creates_with_its_actors_key_is_swept() {
    let by_server = |then: &str| app(&format!("{CREATE}\n{then}"));
    let posts = "  - wait: 3s\n  - { id: board, actor: ben, topicCreate: {} }\nassert: [topicCount: { topic: board, equals: 0 }]";
    for (text, code) in [
        (format!("{START}{}", runs(CREATE, ", changes: { hbar: { ann: -7 } }")), 0),
        (format!("{}{START}{posts}", by_server("wait")), 0),
        (format!("{}{START}{posts}", by_server("exit 7")), 1),
    ] {
        let node = TestNode::start();
        plan(&text).on(&node.flags()).args("--max-hbar 500").run().exits(code);
        node.assert_down_by_fees_alone(&text);
    }
}
