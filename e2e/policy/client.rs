//! The protocol, its failures, and credentials.

use std::process::Command;

use super::*;

fn ask(url: &str, flags: &[&str]) -> Run {
    plan_under(url, &[pool("default"), pod("web", "1")], flags)
}

#[track_caller]
fn assert_fails_closed(url: &str, flags: &[&str], part: &str) {
    let run = ask(url, flags);
    assert!(run.code == Some(1) && run.stderr.contains(part), "{part}: {}", run.stderr);
    Plan(run.json()).assert_leaves(1, part);
    let run = ask(url, &[flags, &["--policy-engine-fail-open"]].concat());
    assert!(run.code == Some(0) && run.stderr.starts_with("warning: ") && run.stderr.contains(part), "{}", run.stderr);
    Plan(run.json()).assert_buys(&["small"]);
}

#[test]
fn both_of_opas_apis_work_and_an_undefined_decision_is_an_error_of_its_own() {
    let opa = Opa::start(&["required_labels.rego"]);
    for version in ["v0", "v1"] {
        let url = opa.url().replace("v1", version);
        Plan(ask(&url, &["--policy-engine-fail-open"]).json()).assert_leaves(1, "the label team is required");
        assert_fails_closed(&format!("{url}/misspelt"), &[], "undefined");
        let audit = ask(&url, &["--policy-engine-audit"]);
        assert!(audit.code == Some(0) && audit.stderr.contains("the label team is required"), "{}", audit.stderr);
        Plan(audit.json()).assert_buys(&["small"]);
    }
    assert_fails_closed(&format!("{}/errors", opa.url()), &[], "not an object");
}

#[test]
fn the_question_is_the_claim_with_its_offering() {
    let engine = StandIn::start(|_, _| Some((200, "{}".to_owned())));
    Plan(ask(&engine.url(), &[]).json()).assert_buys(&["small"]);
    let [question] = &engine.questions()[..] else { panic!("{:?}", engine.questions()) };
    let expected = json!({
        "apiVersion": "karpenter.sh/v1", "kind": "NodeClaim", "dryRun": true,
        "metadata": {"labels": {NODE_POOL: "default", INSTANCE_TYPE: "small", ZONE: "zone-a"}, "annotations": {"joiner.sh/price-per-hour": "0.1"}},
        "spec": {"nodeClassRef": {"name": "default"}, "resources": {"requests": {"cpu": "1"}}},
        "offering": {"instanceType": "small", "zone": "zone-a", "capacityType": "on-demand", "pricePerHour": 0.1, "allocatable": {"cpu": "2"}},
    });
    assert_eq!(*question, question.clone().with(expected));
}

#[test]
fn an_answer_that_cannot_be_used_launches_nothing_and_is_not_asked_for_again() {
    let answers = [
        (200, "<html>".to_owned(), "malformed"),
        (200, String::new(), "malformed"),
        (200, json!({"annotations": {DO_NOT_DISRUPT: "true"}}).to_string(), "is reserved"),
        (200, json!({"result": {}, "warning": {"code": "api_usage_warning"}}).to_string(), "v1 API"),
        (200, json!({"padding": "x".repeat(2 << 20)}).to_string(), "bytes long"),
        (307, "{}".to_owned(), "307"),
        (401, json!({"message": "who are you"}).to_string(), "who are you"),
    ];
    for (code, body, part) in answers {
        let engine = StandIn::start(move |_, _| Some((code, body.clone())));
        assert_fails_closed(&engine.url(), &[], part);
        assert_eq!(engine.questions().len(), 2, "{part}");
    }
}

#[test]
fn passing_failures_are_retried_under_a_deadline() {
    let flaky = StandIn::start(|_, earlier| Some(([503, 429, 200][earlier], "{}".to_owned())));
    Plan(ask(&flaky.url(), &["--policy-engine-timeout", "2m"]).json()).assert_buys(&["small"]);
    assert_eq!(flaky.questions().len(), 3);
    for engine in [StandIn::start(|_, _| Some((500, String::new()))), StandIn::start(|_, _| None)] {
        assert_fails_closed(&engine.url(), &["--policy-engine-timeout", "300ms"], "cannot be reached");
    }
}

const MAKE_CREDENTIALS: &str = r#"
key='-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes'
for name in ca other; do openssl req -x509 $key -subj /CN=$name -keyout $name.key -out $name.crt; done
for name in server client; do
  openssl req -x509 $key -subj /CN=$name -keyout $name.key -out $name.crt -CA ca.crt -CAkey ca.key \
    -addext basicConstraints=CA:false -addext subjectAltName=IP:$1
done
echo the-right-token > token
echo the-wrong-token > wrong
printf 'package system.authz\ndefault allow := false\nallow if input.headers.Authorization == ["Bearer the-right-token"]' > authz.rego
"#;

#[test]
fn tls_with_a_private_authority_a_client_certificate_and_a_token() {
    let (folder, address) = (tempfile::tempdir().unwrap(), Opa::free_address());
    let made = Command::new("sh")
        .args(["-ec", MAKE_CREDENTIALS, "sh", &address.ip().to_string()])
        .current_dir(&folder)
        .output()
        .unwrap();
    assert!(made.status.success(), "{made:?}");
    let file = |name: &str| folder.path().join(name).display().to_string();
    let (certificate, key, authority) = (file("server.crt"), file("server.key"), file("ca.crt"));
    let tls = ["--tls-cert-file", &certificate, "--tls-private-key-file", &key, "--tls-ca-cert-file", &authority];
    let opa = Opa::start_at(
        address,
        &[&tls[..], &["--authentication=tls", "--authorization=basic", "price_cap.rego", &file("authz.rego")]].concat(),
    );
    let with = |files: &[(&str, &str)], deadline: &str| {
        let flags = files.iter().map(|(kind, name)| format!("--policy-engine-{kind}-file={}", file(name)));
        let flags: Vec<String> = flags.chain([format!("--policy-engine-timeout={deadline}")]).collect();
        let run = ask(&opa.url().replace("http", "https"), &flags.iter().map(String::as_str).collect::<Vec<_>>());
        assert!(!format!("{}{}", run.stdout, run.stderr).contains("-token"), "{}", run.stderr);
        run
    };
    let (ca, cert, key, token) = (("ca", "ca.crt"), ("cert", "client.crt"), ("key", "client.key"), ("token", "token"));
    Plan(with(&[ca, cert, key, token], "2m").json()).assert_buys(&["small"]);
    Plan(with(&[ca, cert, key, ("token", "wrong")], "2m").json()).assert_leaves(1, "401");
    Plan(with(&[("ca", "other.crt"), cert, key, token], "500ms").json()).assert_leaves(1, "cannot be reached");
    Plan(with(&[ca, token], "500ms").json()).assert_leaves(1, "cannot be reached");
    for (files, part) in [
        (&[("ca", "wrong")][..], "no PEM certificate"),
        (&[cert], "go together"),
        (&[cert, ("key", "wrong")], "not a PEM"),
        (&[("token", "absent")], "absent"),
    ] {
        let run = with(files, "1s");
        assert!(run.code == Some(1) && run.stdout.is_empty() && run.stderr.contains(part), "{part}: {}", run.stderr);
    }
}

#[test]
fn a_bad_address_is_refused_without_being_repeated() {
    for url in ["ftp://127.0.0.1/hunter2", "hunter2", "http://user:hunter2@127.0.0.1/"] {
        let run = ask(url, &[]);
        assert!(
            run.code == Some(1) && run.stderr.contains("--policy-engine-url") && !run.stderr.contains("hunter2"),
            "{}",
            run.stderr
        );
    }
}
