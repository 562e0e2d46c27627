//! Styles, progress, completions, the plugin, and names that try to be more than text.

use std::process::Command;

use super::*;

/// What a command prints to a terminal, standard error included.
fn in_terminal(variables: &[(&str, &str)], arguments: &str) -> String {
    let line =
        format!("{} {arguments} -f {}", binary().display(), in_project("e2e/commands/stored-0.1.json").display());
    let mut script = Command::new("script");
    script.env_clear().env("TERM", "xterm").envs(variables.iter().copied()).args([
        "--quiet",
        "--command",
        &line,
        "/dev/null",
    ]);
    String::from_utf8(script.output().unwrap().stdout).unwrap()
}

#[test]
fn a_terminal_gets_styles_and_progress_unless_it_declines() {
    let (styled, plain) = (in_terminal(&[], "savings"), in_terminal(&[("NO_COLOR", "1")], "savings"));
    assert!(styled.contains("\x1b[1mFLEET") && styled.contains("Reading"), "{styled}");
    assert!(plain.contains("FLEET") && !plain.contains("\x1b[1m") && !plain.contains("\x1b[32m"), "{plain}");
}

#[test]
fn names_stay_text_in_the_terminal_and_on_the_page() {
    let hostile = "</title><script>alert(1)</script>\"\x1b[2J\u{9b}\u{202e}\nforged";
    let quoted = json!(hostile).to_string();
    let snapshot =
        String::from_utf8_lossy(STORED).replace("kwok-", &quoted[1..quoted.len() - 1]).replace("\"small\"", &quoted);
    let folder = tempfile::tempdir().unwrap();
    let page = folder.path().join("page.html");
    for arguments in [
        &["plan"][..],
        &["status"],
        &["status", "-o", "json"],
        &["status", "-o", "yaml"],
        &["savings", "--html", page.to_str().unwrap()],
        &["explain", "pod", hostile],
    ] {
        let run = run(&[("in", snapshot.as_bytes())], &[arguments, &["-f", "in"]].concat());
        let all = run.stdout + &run.stderr;
        assert!(
            all.contains("alert(1)") && !all.contains(['\x1b', '\u{9b}', '\u{202e}']) && !all.contains("\nforged"),
            "{arguments:?}: {all}"
        );
    }
    let page = std::fs::read_to_string(page).unwrap();
    assert!(page.contains("&lt;script&gt;") && page.contains("<svg") && page.contains("default-src 'none'"));
    assert!(["<script", "http:", "https:", "src=", "href="].iter().all(|part| !page.contains(part)));
}

#[test]
fn the_page_is_as_it_was() {
    let folder = tempfile::tempdir().unwrap();
    let page = folder.path().join("page.html");
    assert_eq!(replay(&[], &["savings", "--html", page.to_str().unwrap()]).code, Some(0));
    let page = std::fs::read_to_string(page).unwrap();
    insta::assert_snapshot!("savings_html", page.split_once("</head>").unwrap().1.replace("><", ">\n<"));
}

#[test]
fn kubectl_finds_the_plugin_and_its_completions() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["kubectl-joiner", "kubectl_complete-joiner"] {
        std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_kubectl-joiner"), folder.path().join(name)).unwrap();
    }
    let kubectl = |arguments: &[&str]| {
        let output =
            tool("kubectl").env_clear().env("PATH", folder.path()).current_dir(in_project("")).args(arguments).output();
        String::from_utf8(output.unwrap().stdout).unwrap()
    };
    assert!(kubectl(&["joiner", "--help"]).contains("Usage: kubectl joiner"));
    let story = kubectl(&["joiner", "-n", "shop", "-o", "yaml", "explain", "pod", "web-0", "-f", "config/samples"]);
    assert!(story.starts_with("pod: shop/web-0\n"), "{story}");
    assert!(kubectl(&["__complete", "joiner", "explain", "p"]).starts_with("pod\n"));
}

#[test]
fn bash_completes_with_the_script() {
    let script = run(&[], &["completions", "bash"]).stdout;
    let trial = "COMP_WORDS=(joiner savings --ht); COMP_CWORD=2; _joiner joiner --ht savings; echo ${COMPREPLY[@]}";
    let output = Command::new("bash").args(["-c", &format!("{script}\n{trial}")]).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stdout), "--html\n");
    assert!(["zsh", "fish"].iter().all(|shell| run(&[], &["completions", shell]).stdout.contains("policy-engine-url")));
}
