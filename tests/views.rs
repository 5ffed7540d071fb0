//! `junit.xml`, `report.md` and what GitHub is told, read by real parsers. slow_browser.rs opens `report.html`.

use std::process::{Command, Stdio};

use crate::common::{Ran, Scratch, eventually, tool};
use pulldown_cmark::{Event, Options, Parser, Tag};
use serde_json::{Value, json};

const DUPLICATE: &str =
    "run approval --adapter reference,without=key --scenario approve --scenario stop-after-acceptance";

/// The root's attributes and the test cases, as Python's strict XML parser reads them.
fn junit(scratch: &Scratch) -> (Value, Vec<Value>) {
    let script = "import json, sys, xml.etree.ElementTree as tree
root = tree.parse(sys.argv[1]).getroot()
cases = [case.attrib | {child.tag: child.attrib | {'text': child.text} for child in case} for case in root.findall('testsuite/testcase')]
print(json.dumps([root.attrib, cases]))";
    let mut python = Command::new(tool("python").join("python3"));
    let ran = Ran::of(python.args(["-c", script]).arg(scratch.path("killpoint-out/junit.xml"))).exits(0);
    serde_json::from_str(&ran.stdout).unwrap()
}

fn totals(root: &Value) -> Value {
    json!([root["tests"], root["failures"], root["errors"], root["skipped"]])
}

#[track_caller]
fn has(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "no `{part}` in:\n{text}"));
}

fn on_github(scratch: &Scratch, args: &[&str]) -> Ran {
    let mut command = scratch.command(args);
    command.env("GITHUB_ACTIONS", "true").env("GITHUB_STEP_SUMMARY", scratch.path("summary.md"));
    Ran::of(command.env("GITHUB_WORKSPACE", scratch.path("")))
}

/// The lines that a runner would take as commands.
fn commands(ran: &Ran) -> Vec<&str> {
    let lines = ran.stdout.split(['\r', '\n']).chain(ran.stderr.split(['\r', '\n']));
    lines.filter(|line| line.trim_start().starts_with("::") || line.contains("##[")).collect()
}

#[test]
fn a_failure_carries_its_timeline_and_a_command_that_repeats_it() {
    let scratch = Scratch::new();
    assert!(commands(&scratch.sh(DUPLICATE).exits(1)).is_empty());
    let (root, cases) = junit(&scratch);
    assert_eq!(totals(&root), json!(["2", "1", "0", "0"]));
    assert_eq!(cases[0]["failure"], Value::Null);
    assert_eq!(cases[1]["failure"]["type"], "at_most_once");
    let markdown = scratch.read("killpoint-out/report.md");
    for text in [cases[1]["failure"]["text"].as_str().unwrap(), &markdown] {
        has(text, &["was sent twice", "KILLED at provider.send:after", "Send an idempotency key"]);
        assert_eq!(text.lines().filter(|line| line.starts_with('!') && line.contains("ACCEPTS")).count(), 2);
    }
    has(&markdown, &["A violation in 1 of 2 trials", "| stop-after-acceptance | nobody |"]);
    let rerun = markdown.lines().find_map(|line| line.strip_prefix("killpoint ")).unwrap();
    scratch.sh(rerun).exits(1).says("1 trial in");
}

#[test]
fn inconclusive_is_an_error_and_unsupported_is_skipped() {
    let scratch = Scratch::new();
    let scenario = "workload = \"invoice-reminder\"\n[[step]]\ndo = \"start\"\n";
    scratch.write("suite/a.toml", scenario).write("suite/b.toml", format!("requires = [\"edit\"]\n{scenario}"));
    scratch.shell_adapter("broken", "", r#"kp POST /abort '{"message": "no database"}'"#);
    scratch.sh("run ./suite --adapter ./broken").exits(3);
    let (root, cases) = junit(&scratch);
    assert_eq!(totals(&root), json!(["2", "0", "1", "1"]));
    has(cases[0]["error"]["text"].as_str().unwrap(), &["no database", "begins the trial"]);
    has(cases[1]["skipped"]["message"].as_str().unwrap(), &["edit"]);
    let markdown = scratch.read("killpoint-out/report.md");
    has(&markdown, &["No conclusion in 1 of 2", "no database", "## Unsupported", "## Invariants not checked"]);

    // More repeats than one of the XML's suites holds.
    scratch.sh("run ./suite --adapter ./broken --scenario b --repeat 1001").exits(3);
    let (root, cases) = junit(&scratch);
    assert_eq!((totals(&root), cases.len()), (json!(["1002", "0", "1", "1001"]), 1002));
    has(cases[1001]["error"]["message"].as_str().unwrap(), &["Nothing ran"]);
}

#[test]
fn a_partial_report_does_not_look_green() {
    let scratch = Scratch::new();
    scratch.shell_adapter("stuck", "", &format!("touch '{}'; sleep 60", scratch.path("started").display()));
    let args = "run approval --scenario approve --adapter reference --adapter ./stuck --jobs 1";
    let mut command = scratch.command(&Vec::from_iter(args.split(' ')));
    let mut run = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    eventually("the second trial started", || scratch.path("started").exists());
    Ran::of(Command::new("kill").arg(run.id().to_string())).exits(0);
    assert_eq!(run.wait().unwrap().code(), Some(143));
    let (root, cases) = junit(&scratch);
    assert_eq!(totals(&root), json!(["2", "0", "1", "0"]));
    has(cases[1]["error"]["message"].as_str().unwrap(), &["partial", "1 of 2 trials"]);
    for file in ["killpoint-out/report.md", "killpoint-out/report.html"] {
        has(&scratch.read(file), &["The run did not finish", "The report is partial"]);
    }
}

#[test]
fn hostile_text_stays_text_in_every_view() {
    let scratch = Scratch::new();
    let ran = on_github(&scratch, &crate::hostile::project(&scratch)).exits(1);

    let (_, cases) = junit(&scratch);
    assert_eq!(cases[0]["name"], "<b>a,b:c&\"d\"%");
    has(
        cases[0]["failure"]["text"].as_str().unwrap(),
        &["<script>window.injected=1</script>", "]]> &amp; <!--", "\\u{1b}"],
    );

    let markdown = scratch.read("killpoint-out/report.md");
    let (mut prose, mut blocks, mut headings) = (String::new(), 0, 0);
    for event in Parser::new_ext(&markdown, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH) {
        match event {
            Event::Text(text) => prose += &text,
            Event::Html(html) => assert!(["<details><summary>Timeline</summary>\n", "</details>\n"].contains(&&*html)),
            Event::InlineHtml(_)
            | Event::Code(_)
            | Event::Start(Tag::Link { .. } | Tag::Image { .. } | Tag::Emphasis) => {
                panic!("text became {event:?}")
            }
            Event::Start(Tag::CodeBlock(_)) => blocks += 1,
            Event::Start(Tag::Heading { level: pulldown_cmark::HeadingLevel::H1, .. }) => headings += 1,
            _ => {}
        }
    }
    assert_eq!((blocks, headings), (2, 1));
    // A bar that ended its cell would lose the rest of the text.
    let observed = prose.split_once("Observations").unwrap().1;
    has(observed, &["<script>window.injected=1</script>", "&amp; <!-- | `x` *y* [injected](injected)", "the end"]);
    has(&prose, &["no route GET /nowhere"]);

    let html = scratch.read("killpoint-out/report.html");
    has(&html, &["window.injected=1"]);
    for markup in ["<script>window", "<img", "<b>a,b", "<!-- |", "\u{1b}", "\u{202e}"] {
        assert!(!html.contains(markup), "{markup}");
    }

    let line = scratch.read(crate::hostile::SCENARIO).lines().position(|line| line == "sends = 0").unwrap() + 1;
    let place = format!("::error file=suite/<b>a%2Cb%3Ac&\"d\"%25.toml,line={line},title=violation%3A ");
    let commands = commands(&ran);
    assert!(matches!(commands[..], [only] if only.starts_with(&place) && only.contains("100%250A")), "{commands:#?}");
}

#[test]
fn github_gets_a_summary_and_annotations_but_not_for_known_violations() {
    let scratch = Scratch::new();
    let mut args = Vec::from_iter(DUPLICATE.split(' ').chain(["--repeat", "2"]));
    scratch.write("summary.md", "earlier\n");
    let ran = on_github(&scratch, &[&args[..], &["--json"]].concat()).exits(1);
    serde_json::from_str::<Value>(&ran.stdout).unwrap();
    // One for both repeats, and with no file, since the scenario is built in.
    assert!(matches!(commands(&ran)[..], [only] if only.starts_with("::error title=violation")), "{}", ran.stderr);
    assert_eq!(scratch.read("summary.md"), format!("earlier\n{}\n", scratch.read("killpoint-out/report.md")));

    scratch.write("summary.md", "-".repeat((1 << 20) - 2000));
    args.extend(["--baseline", "killpoint-out", "--out", "gated"]);
    assert_eq!(commands(&on_github(&scratch, &args).exits(0)), [""; 0]);
    let summary = scratch.read("summary.md");
    assert!(summary.len() <= 1 << 20);
    has(summary.trim_start_matches('-'), &["## Against the baseline", "cut to fit"]);
    assert!(!summary.contains("```"));
}

#[test]
fn every_view_says_what_the_gate_said() {
    let scratch = Scratch::new();
    for name in ["approve", "decline", "stop-after-acceptance"] {
        let scenario = std::fs::read(crate::common::repo(&format!("scenarios/approval/{name}.toml"))).unwrap();
        scratch.write(&format!("suite/{name}.toml"), scenario);
    }
    let run = ["run", "suite", "--adapter", "reference,without=key"];
    scratch.run(&[&run[..], &["--out", "base"]].concat()).exits(1);
    let gate = || on_github(scratch.write("summary.md", ""), &[&run[..], &["--baseline", "base"]].concat());

    gate().exits(0);
    assert!(scratch.read("summary.md").starts_with("# Killpoint: ✅ The gate passes: nothing got worse, with 1 known"));
    has(&scratch.read("killpoint-out/report.html"), &[r#"<h1 class="verdict pass">The gate passes"#]);
    let (root, cases) = junit(&scratch);
    assert_eq!(totals(&root), json!(["3", "0", "0", "1"]));
    has(cases[2]["skipped"]["message"].as_str().unwrap(), &["known to the baseline", "at_most_once"]);

    std::fs::remove_file(scratch.path("suite/decline.toml")).unwrap();
    scratch.write("suite/approve.toml", scratch.read("suite/approve.toml").replace("sends = 1", ""));
    let ran = gate().exits(1);
    let [weaker, vanished] = commands(&ran)[..] else { panic!("{}", ran.stderr) };
    has(weaker, &["::error file=suite/approve.toml", "title=regression (weaker)", "sends=1"]);
    has(vanished, &["::error title=regression (vanished)%3A suite/decline"]);
    assert!(scratch.read("summary.md").starts_with("# Killpoint: ❌ The gate fails: 2 regressions"));
    for file in ["summary.md", "killpoint-out/report.html"] {
        has(&scratch.read(file), &["The gate fails", "regression (vanished)", "suite/decline on reference"]);
    }
    let (root, cases) = junit(&scratch);
    assert_eq!(totals(&root), json!(["3", "2", "0", "1"]));
    assert_eq!([&cases[0]["failure"]["type"], &cases[2]["failure"]["type"]], ["weaker", "vanished"]);
    scratch.sh("verify killpoint-out").exits(0);
}

#[test]
fn a_pass_says_in_every_view_what_was_not_checked_or_not_tried() {
    let scratch = Scratch::new();
    scratch.sh("init --template shell").exits(0);
    let edit = |file: &str, from: &str, to: &str| _ = scratch.write(file, scratch.read(file).replace(from, to));
    edit("killpoint/adapter.toml", "format = 1", "world_receipts = false");
    edit("killpoint/workload.toml", "broken = ", "# ");
    edit("killpoint/worker.sh", "$amount}", r#"$amount, \"memo\": 1}"#);
    scratch.write("killpoint/scenarios/each.toml", "params = { name = 'preconditions' }\n[[step]]\ndo = 'start'");
    scratch.write("killpoint/scenarios/killed-then-disputed.toml", include_str!("../scenarios/standard/approve.toml"));
    let ran = scratch.sh("run killpoint/scenarios").exits(0);
    scratch.sh("show killpoint-out").exits(0).says("not checked: ").says("memo");
    let files = ["report.md", "report.html", "junit.xml"].map(|name| scratch.read(&format!("killpoint-out/{name}")));
    has(&ran.stdout, &["Tried: 1 scenario\n", "Not checked: ", "receipted", "memo", "which the report lists"]);
    assert!(!ran.stdout.contains("scenarios/each, since"));
    for view in &files {
        has(view, &["Not checked:", "receipted (", "memo", "Not tried:", "scenarios/each, since"]);
    }
    has(junit(&scratch).1[0]["system-out"]["text"].as_str().unwrap(), &["not checked: receipted"]);

    scratch.sh("run standard --scenario decline").exits(0);
    has(&scratch.read("killpoint-out/report.html"), &["stopped by the app"]);
}

#[test]
fn a_long_table_in_the_terminal_has_only_the_scenarios_that_did_not_pass() {
    let scratch = Scratch::new();
    let start = "workload = 'invoice-reminder'\nstep = [{ do = 'start' }]\n";
    scratch.write("suite/many.toml", format!("{start}params.n = {:?}", Vec::from_iter(0..100)));
    scratch.write("suite/red.toml", format!("{start}expect.outcome = 'declined'"));
    let ran = scratch.sh("run suite --adapter reference").exits(1).says("the other 100 scenarios passed");
    assert!(!ran.stdout.contains("many["), "{}", ran.stdout);
}
