//! Plans that drive an app. Here the app is a shell, a mock, or assay itself.

use assay_ledger::TransactionKind;
use nix::sys::signal::Signal;
use serde_json::json;
use wiremock::matchers::{any, path};
use wiremock::{Mock, MockServer, ResponseTemplate};

use crate::support::command::{column, development_account, operator};
use crate::support::project::SEND;
use crate::support::{
    Assay, NodeProcess, RUNTIME, Run, TestNode, free_port, is_listening, wait_until,
};

const START: &str = "ports: any\nactors: { ann: { fundHbar: 30 }, ben: { fundHbar: 0 } }\n";
const NASTY: &str = "$(touch x); \"a b\" 'c' `d` \\ /../?&#é";

fn plan(rest: &str) -> Assay {
    Assay::plan(&format!("{START}{rest}")).file("send.sh", SEND)
}

fn step(operation: &str, more: &str) -> String {
    format!(
        "  - actor: ann\n    {operation}\n{}",
        more.lines().map(|line| format!("    {line}\n")).collect::<String>()
    )
}

fn run(command: &str, more: &str) -> String {
    step(&format!("run: {{ command: {} }}", json!(command)), more)
}

fn steps(steps: &[String]) -> String {
    format!("steps:\n{}", steps.concat())
}

fn pays(to: &str) -> String {
    format!("sh send.sh \"transferHbar: {{ to: {to}, hbar: 1 }}\"")
}

#[track_caller]
fn on_both(node: &TestNode, rest: &str, code: i32, words: &str) -> [Run; 2] {
    [
        plan(rest).run().exits(code).says(words),
        plan(rest).on(&node.flags()).run().exits(code).says(words),
    ]
}

fn mock(answer: ResponseTemplate) -> MockServer {
    let server = RUNTIME.block_on(MockServer::start());
    RUNTIME.block_on(Mock::given(any()).respond_with(answer).mount(&server));
    server
}

#[test]
fn a_step_is_judged_by_what_its_accounts_did_within_it() {
    let node = TestNode::delayed(0, 100);
    let (pay, tipped) = (pays("${ben}"), "changes: { hbar: { ann: -1, ben: 1 } }");
    let id = "capture: { id: { json: '$.steps[0].transactionId' } }";
    on_both(
        &node,
        &(steps(&[run(&pay, &format!("{tipped}\n{id}"))]) + "assert: [transaction: { id: id }]"),
        0,
        "(2 transactions)",
    );
    on_both(
        &node,
        &steps(&[run(&pay, ""), run("true", tipped)]),
        1,
        "the run's accounts sent nothing",
    );
    on_both(&node, &steps(&[run(&format!("{pay} && {pay}"), tipped)]), 1, "it changed by -2 HBAR");
    on_both(&node, &steps(&[run(&pays("0.0.1005"), tipped)]), 1, "0.0.1005 +1 HBAR");

    // An actor's change counts whoever paid, but no key of a development account works on testnet.
    let stranger = format!("HEDERA_OPERATOR_ID=0.0.1005 HEDERA_OPERATOR_KEY=$OTHER {pay}");
    let by_stranger = || {
        plan(&steps(&[run(&stranger, "changes: { hbar: { ben: 1 } }")]))
            .env("OTHER", development_account(1005).private_key_hex())
    };
    by_stranger().on(&node.flags()).run().exits(0);
    by_stranger()
        .run()
        .exits(1)
        .says("would not work on testnet: it used the key of development account 0.0.1005");

    let old =
        node.records().iter().find(|it| it.kind == TransactionKind::CryptoTransfer).unwrap().id;
    let replay = steps(&[run(&format!("echo {old}"), "capture: { id: { regex: '\\S+' } }")])
        + "assert: [transaction: { id: '${id}' }]";
    on_both(&node, &replay, 1, "did not send");
}

#[test]
fn an_account_that_the_app_creates_is_the_runs_own() {
    // The inner plan's actor is new to the outer one.
    let via = "printf 'actors: { via: { fundHbar: 5 } }\\nsteps: [{ actor: via, transferHbar: { to: %s, hbar: 3 } }]' ${ben} |
        \"$ASSAY_BIN\" validate-scenario /dev/stdin --keep-actors --node $ASSAY_GRPC_URL --mirror $ASSAY_MIRROR_URL";
    let node = TestNode::start();
    on_both(&node, &steps(&[run(via, "changes: { hbar: { ann: -5, ben: 3 } }")]), 0, "passed");
    on_both(
        &node,
        &steps(&[run(via, "changes: { hbar: { ann: -5, ben: 0 } }")]),
        1,
        "it changed by 3 HBAR",
    );
}

#[test]
fn what_a_schedule_ran_is_told_apart_from_its_creation() {
    let schedule = "sh send.sh \"scheduleCreate: { step: { actor: operator, transferHbar: { to: ${ben}, hbar: 1 } } }\"";
    let id = "capture: { id: { json: '$.steps[0].transactionId' } }";
    let asserted = "assert: [transaction: { id: id }, transaction: { id: '${id}?scheduled' }]";
    let node = TestNode::start();
    on_both(&node, &(steps(&[run(schedule, id)]) + asserted), 0, "?scheduled");
    on_both(&node, &(steps(&[run(&pays("${ben}"), id)]) + asserted), 1, "did not send");
}

#[test]
fn a_wait_gives_the_server_time_to_send() {
    let port = free_port();
    let start = format!("(sleep 1; {}) & {}", pays("${ben}"), server(port));
    let rest = "steps: [wait: 5s]\nassert: [accountHbar: { actor: ben, equals: 1 }]";
    on_both(
        &TestNode::start(),
        &(app(&start, port).replace("timeout", "actor: ann, timeout") + rest),
        0,
        "passed",
    );
}

#[test]
fn json_is_found_after_a_banner_however_it_is_laid_out() {
    let print = r#"printf '> app@1 start\n[info] go\n{\n  "rows": [\n    {"id": 1}\n  ],\n  "id": 7\n}\ndone\n'"#;
    plan(&steps(&[run(print, "capture: { x: { json: $.id } }")])).run().exits(0).says("x is 7");
}

#[test]
fn an_id_that_the_app_prints_counts_only_if_this_run_created_it() {
    let node = TestNode::start();
    let create = "sh send.sh 'tokenCreate: { name: T, symbol: T, initialSupply: 9 }'";
    let asserted = "assert: [tokenBalance: { actor: ann, token: printed, equals: 9 }, tokenSupply: { token: made, equals: 9 }]";
    let captures =
        "capture: { printed: { json: $.bindings.it.tokenId }, made: { created: token } }";
    let [_, real] =
        on_both(&node, &(steps(&[run(create, captures)]) + asserted), 0, "made is 0.0.");
    real.never_says("may still hold").never_says("left");

    let old = node.records().iter().find_map(|it| it.receipt.token).unwrap();
    let stale = steps(&[run(&format!("echo {old}"), "capture: { t: { regex: '.+' } }")])
        + "assert: [tokenSupply: { token: t, equals: 9 }]";
    on_both(&node, &stale, 1, "is not a token that this run created");
    on_both(
        &node,
        &steps(&[run(create, ""), run("true", "capture: { t: { created: token } }")]),
        1,
        "the step created 0 tokens",
    );
    node.assert_down_by_fees_alone("after apps");
}

#[test]
fn text_is_captured_from_output_replies_headers_and_files_that_the_step_wrote() {
    let body = "{ \"big\": 123456789012345678901234567890, \"rows\": [{ \"the id\": \"a\\\"b\" }], \"none\": null }";
    let server =
        mock(ResponseTemplate::new(201).set_body_string(body).insert_header("location", "/tips/7"));
    let get = |more: &str| {
        step(
            &format!(
                "http: {{ url: '{}', returns: {{ none: null }}, contains: rows }}",
                server.uri()
            ),
            more,
        )
    };
    let text = steps(&[
        get(
            "capture: { big: { json: $.big }, id: { json: '$.rows[0][\"the id\"]' }, place: { header: Location } }",
        ),
        run(
            "echo '> npm noise'; echo '{\"a\":[5]}'; echo done 12",
            "capture: { five: { json: '$.a[0]' }, n: { regex: 'done (\\d+)' } }",
        ),
        run(
            "echo '{\"at\":\"here\"}' > out.json",
            "capture: { at: { file: out.json, json: $.at } }",
        ),
    ]);
    let report = plan(&text).file("out.json", "{}").json().run().exits(0).json();
    let values = ["big", "id", "place", "five", "n", "at"]
        .map(|name| report["bindings"][name]["value"].clone());
    assert_eq!(values, ["123456789012345678901234567890", "a\"b", "/tips/7", "5", "12", "here"]);

    for (step, words) in [
        (get("capture: { x: { json: $.none } }"), "has nothing at $.none"),
        (get("capture: { x: { header: ETag } }"), "no header etag"),
        (run("echo hi", "capture: { x: { json: $.id } }"), "the output is not JSON"),
        (run("echo hi", "capture: { x: { regex: 'h(x*)' } }"), "it is empty"),
        (
            run("true", "capture: { x: { file: out.json, json: $.at } }"),
            "out.json is from before this step",
        ),
        (run("head -c 17000000 /dev/zero", "capture: { x: { regex: . } }"), "over 16 MiB"),
    ] {
        plan(&steps(&[step])).file("out.json", "{\"at\":1}").run().exits(1).says(words);
    }
}

#[test]
fn a_captured_value_stays_one_value_wherever_it_goes() {
    let server = mock(ResponseTemplate::new(200).set_body_json(
        json!({ "nasty": NASTY, "broken": "a\r\nx-evil: 1", "up": "..", "nul": "a\0b" }),
    ));
    let first = step(
        &format!("http: {{ url: '{}' }}", server.uri()),
        "capture: { v: { json: $.nasty }, broken: { json: $.broken }, up: { json: $.up }, nul: { json: $.nul } }",
    );
    let http = |fields: &str| step(&format!("http: {{ url: '{}/{fields} }}", server.uri()), "");
    let text = steps(&[
        first.clone(),
        run("printf '%s|' ${v} \"<${v}>\" \"$(printf %s ${v})\" $${PWD:+kept}", "capture: { words: { regex: .+ } }"),
        http("a/${v}?q=${v}', headers: { X-Note: '${v}' }, json: { note: 'x ${v}' }"),
        "  - { id: board, actor: ann, topicCreate: {} }\n  - { actor: ann, topicSubmit: { topic: board, message: '${v} on ${board.topicId}' } }\n".to_owned(),
    ]) + "assert: [topicMessage: { topic: board, equals: '${v} on ${board}' }]";
    // The run also fails the test if it leaves a file.
    let report = plan(&text).json().run().exits(0).json();
    assert_eq!(report["bindings"]["words"]["value"], format!("{NASTY}|<{NASTY}>|{NASTY}|kept|"));
    let request = RUNTIME.block_on(server.received_requests()).unwrap().pop().unwrap();
    assert_eq!(request.url.path_segments().unwrap().count(), 2);
    assert_eq!(request.url.query_pairs().collect::<Vec<_>>(), [("q".into(), NASTY.into())]);
    assert_eq!(request.headers["x-note"].as_bytes(), NASTY.as_bytes());
    assert_eq!(request.body_json::<serde_json::Value>().unwrap()["note"], format!("x {NASTY}"));

    for (last, words) in [
        (http("', headers: { X-Note: '${broken}' }"), "a line break"),
        (http("a/${up}/b'"), "another path"),
        (run("echo ${nul}", ""), "NUL"),
    ] {
        plan(&steps(&[first.clone(), last])).run().exits(1).says(words);
    }
}

#[test]
fn a_command_gets_its_actors_key_and_never_the_operators_and_neither_is_shown() {
    let (node, key) = (TestNode::start(), operator().private_key_hex());
    let check = "test \"$HEDERA_OPERATOR_ID $HARNESS_SIGNER_EVM_ADDRESS\" = \"${ann.accountId} ${ann.evmAddress}\" && test -z \"$COPY\" && test $KEPT = yes";
    let text = steps(&[
        run(check, ""),
        run("env | grep -i key; cat .env; echo $HEDERA_OPERATOR_KEY | tr a-f A-F; exit 4", ""),
    ]);
    let given =
        || plan(&text).env("COPY", &format!("302e0201{}", key.to_uppercase())).env("KEPT", "yes");
    let dotenv = format!("HEDERA_OPERATOR_KEY={key}\n");
    for run in [given().file(".env", dotenv).run(), given().on(&node.flags()).run()] {
        let run =
            run.exits(1).says("exit status: 4").says("HARNESS_SIGNER_PRIVATE_KEY=0x[private key]");
        assert!(
            !run.text().split(|it: char| !it.is_ascii_hexdigit()).any(|digits| digits.len() >= 64),
            "{}",
            run.text()
        );
    }
}

#[test]
fn a_reply_or_an_exit_that_differs_fails_with_what_was_printed() {
    let server = RUNTIME.block_on(MockServer::start());
    let moved = ResponseTemplate::new(302)
        .insert_header("location", "/gone")
        .set_body_string("{\"n\": 1}\u{1b}[2J");
    RUNTIME.block_on(Mock::given(path("/")).respond_with(moved).mount(&server));
    let http = |fields: &str| step(&format!("http: {{ url: '{}'{fields} }}", server.uri()), "");
    for (step, words) in [
        (http(""), "it got 302 Found"),
        (http(", status: 302, contains: tea"), "get a reply with \"tea\""),
        (http(", status: 302, returns: { n: 2 }"), "get a reply with {\"n\":2}"),
        (step(&format!("http: {{ url: 'http://127.0.0.1:{}' }}", free_port()), ""), "refused"),
        (run("echo broken >&2; exit 3", ""), "broken"),
        (step("run: { command: echo a, stdoutContains: b }", ""), "to print \"b\""),
        (step("run: { command: 'true', exitCode: 1 }", ""), "to exit with 1"),
        (
            step("run: { command: \"trap 'exit 0' TERM; sleep 30 & wait\", timeout: 200ms }", ""),
            "timed out",
        ),
        (step("run: { command: \"trap '' TERM; sleep 30\", timeout: 200ms }", ""), "timed out"),
        (
            run(
                "sh send.sh 'tokenCreate: { name: T, symbol: T }, payer: a, expect: INSUFFICIENT_PAYER_BALANCE'; false",
                "",
            ),
            "TOKENCREATION: INSUFFICIENT_PAYER_BALANCE, at precheck",
        ),
    ] {
        plan(&steps(&[step])).run().exits(1).says(words).never_says("\u{1b}");
    }
}

fn server(port: u16) -> String {
    format!("\"$ASSAY_BIN\" node --silent --grpc-port 0 --mirror-port {port}")
}

fn app(start: &str, port: u16) -> String {
    format!(
        "app: {{ start: {}, ready: 'http://127.0.0.1:{port}/api/v1/blocks', timeout: 20s }}\n",
        json!(start)
    )
}

#[test]
fn nothing_that_a_plan_started_outlives_it_however_it_ends() {
    for signal in [None, Some(Signal::SIGINT), Some(Signal::SIGKILL)] {
        let [own, escaped, left] = [(); 3].map(|()| free_port());
        let start =
            format!("setsid {} >/dev/null 2>&1 & trap '' TERM; {}", server(escaped), server(own));
        let last = if signal.is_some() { "wait" } else { "sleep 2" };
        let text = app(&start, own)
            + &steps(&[
                step("http: { url: blocks }", ""),
                run(&format!("{} & {last}", server(left)), ""),
            ]);
        let started = plan(&text).start();
        wait_until("all three listen", || [own, escaped, left].into_iter().all(is_listening));
        signal.into_iter().for_each(|signal| started.signal(signal));
        let code = started.finish().code;
        if signal == Some(Signal::SIGKILL) {
            wait_until("the guard has ended them", || {
                ![own, escaped, left].into_iter().any(is_listening)
            });
        } else {
            assert_eq!(
                (code, [own, escaped, left].map(is_listening)),
                (Some(if signal.is_some() { 130 } else { 0 }), [false; 3])
            );
        }
    }
}

#[test]
fn an_app_that_does_not_come_up_fails_and_someone_elses_server_gives_no_verdict() {
    let (port, call) = (free_port(), steps(&[step("http: { url: / }", "")]));
    plan(&(app("echo no such file; exit 2", port) + &call))
        .run()
        .exits(1)
        .says("exit status: 2")
        .says("no such file");
    plan(&(app("true", port) + &call)).run().exits(1).says("without ever answering");
    plan(&(app("sleep 30", port).replace("20s", "300ms") + &call))
        .run()
        .exits(1)
        .says("timed out after 300ms");
    let other = mock(ResponseTemplate::new(200));
    plan(&(app("true", other.address().port()) + &call))
        .run()
        .exits(3)
        .says("before the app has started");
}

#[test]
fn a_plan_pays_a_toll_within_its_limit_on_both_backends() {
    let node = NodeProcess::start("");
    for flags in [String::new(), node.flags()] {
        let port = free_port();
        let toll = format!(
            "\"$ASSAY_BIN\" toll --node $ASSAY_GRPC_URL --mirror $ASSAY_MIRROR_URL --price 100000 --facilitator-port 0 --service-port {port}"
        );
        let paying = |fields: &str| {
            let call = step(
                &format!("http: {{ url: /paid{fields} }}"),
                "changes: { hbar: { ann: -0.001, shop: 0.001 } }",
            );
            let app = app(&toll, port).replace("timeout", "actor: shop, timeout");
            Assay::plan(&format!(
                "{}{app}{}",
                START.replace("ben:", "shop: , ben:"),
                steps(&[call])
            ))
            .on(&flags)
        };
        let report = paying(", pay: { maxHbar: 0.001 }").json().run().exits(0).json();
        assert_eq!(column(&report["steps"][0]["transactions"], "kind"), ["CRYPTOTRANSFER"]);
        paying(", pay: { maxHbar: 0.0001 }").run().exits(1).says("the limit is 0.0001 HBAR");
        paying("").run().exits(1).says("add `pay:");
    }
}

#[test]
fn a_slip_is_refused_at_load_with_its_remedy() {
    let http = |fields: &str| step(&format!("http: {{ {fields} }}"), "");
    let url = "url: 'http://127.0.0.1:1'";
    for (rest, words) in [
        (run("echo ${bem.accountId}", ""), "did you mean `ben`?"),
        (run("echo ${ben.acountId}", ""), "did you mean `accountId`?"),
        (run("echo ${ben.tokenId}", ""), "a token is needed"),
        (run("echo ${HOME}", ""), "$NAME for a variable of the shell"),
        (run("echo ${ben", ""), "has no `}`"),
        (run("echo '${ben}'", ""), "inside single quotes"),
        (run("echo $(( ${ben} ))", ""), "inside arithmetic"),
        (run("cat <<'END'\n${ben}\nEND", ""), "inside a quoted here-document"),
        (
            run("echo ${x}", "") + &run("true", "capture: { x: { regex: . } }"),
            "used before it is created",
        ),
        (run("true", "").replace("ann", "operator"), "never gets the operator's key"),
        (run("true", "expect: SUCCESS"), "takes no `expect`"),
        (run("true", "capture: { x: { regex: '(' } }"), "not a regular expression"),
        (run("true", "capture: { x: { json: id } }"), "write it like $.rows[0].id"),
        (run("true", "capture: { x: { header: Location } }"), "on an `http` step"),
        (run("true", "capture: { x: { file: a, created: topic } }"), "`file` goes with"),
        (run("true", "") + "assert: [transaction: { id: tip }]", "neither a capture nor"),
        (http("url: /tips"), "add an `app`"),
        (http("url: 'http://${ben}/'"), "cannot choose the server"),
        (http(&format!("{url}, method: PSOT")), "did you mean `POST`?"),
        (http(&format!("{url}, json: {{}}, body: x")), "cannot go together"),
        (http(&format!("{url}, pay: {{}}")), "`maxHbar` or `token` is missing"),
        (
            http(&format!("{url}, pay: {{ maxHbar: 1 }}")).replace("ann", "operator"),
            "no cap would bind",
        ),
        (step("batch: [{ actor: ann, run: { command: ls } }]", ""), "cannot go inside a batch"),
        (step("topicCreate: {}", ""), "`ports` is for a plan that drives an app"),
    ] {
        plan(&format!("steps:\n{rest}")).run().exits(2).says(words).says("plan.yaml:");
    }
}

#[test]
fn a_dry_run_starts_nothing_and_the_cap_counts_what_the_app_may_take() {
    let (node, touch) = (TestNode::start(), run("touch x", "capture: { t: { created: topic } }"));
    plan(&steps(std::slice::from_ref(&touch)))
        .on(&node.flags())
        .args("--dry-run")
        .run()
        .exits(0)
        .says("whatever the app spends");
    let entrusted = "  - { actor: operator, approve: { spender: ann, hbar: 500 } }\n".to_owned();
    plan(&steps(&[entrusted, touch])).on(&node.flags()).run().exits(2).says("the cap is 200");
    assert!(node.records().is_empty());
}
