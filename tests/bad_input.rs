//! Wrong files and arguments are refused with the cause, before any process starts.

use crate::common::{Scratch, repo};

const START: &str = "workload = 'invoice-reminder'\n[[step]]\ndo = 'start'\n";

#[track_caller]
fn refuses(scratch: &Scratch, line: &str, words: &[&str]) {
    scratch.shell_adapter("spy", "", "touch ../started");
    let ran = scratch.sh(line).exits(2);
    words.iter().fold(ran, |ran, word| ran.says(word));
    assert!(!scratch.path("started").exists() && !scratch.path("killpoint-out").exists());
}

#[test]
fn what_would_open_the_sandbox_wrongly_is_refused() {
    for (line, cause) in [
        ("in_place = ['adapter.toml']", "name the folder that holds it"),
        ("in_place = ['missing']", "cannot find missing"),
        ("leave_alone = ['postgres://db.test']", "is not a host or a socket"),
    ] {
        let scratch = Scratch::new();
        scratch.write("app/adapter.toml", format!("name = 'app'\ncommand = ['true']\n{line}"));
        scratch.sh("run --adapter ./app").exits(2).says(cause);
    }
}

#[test]
fn a_wrong_scenario_gets_its_line_the_cause_and_a_suggestion() {
    let cases = [
        ("fualts = []", 4, "did you mean `faults`?"),
        ("[[step]]\ndo = 'resum'", 5, "did you mean `resume`?"),
        ("faults = [{ at = 'provider.sned:after', do = 'kill' }]", 4, "did you mean `provider.send`?"),
        ("faults = [{ at = 'model:aftr', do = 'kill' }]", 4, "did you mean `after`?"),
        ("faults = [{ at = 'model', do = 'kill' }]", 4, "has no edge"),
        ("faults = [{ at = 'model:after#0', do = 'kill' }]", 4, "not a count from 1"),
        ("faults = [{ at = 'model:after', do = 'delay' }]", 4, "`delay` needs `for`"),
        ("decision = 'approve'", 4, "does not go with `do = \"start\"`"),
        ("[[step]]\ndo = 'change'\nbreak = 'verison'", 6, "did you mean `version`?"),
        ("[[step]]\ndo = 'change'\nrecord = 'invoices/invoice-1'\nset = { verison = 4 }", 7, "did you mean `version`?"),
        ("[[step]]\ndo = 'release'\nworker = 'a'", 6, "unknown worker `a`"),
        ("[[step]]\ndo = 'advance'\nby = 'soon'", 6, "not a length of time"),
        ("[expect]\nsends = -1", 5, "-1"),
        ("[expect]\noutcome = '${nme}'\n[params]\nname = ['paused']", 5, "did you mean `name`?"),
        ("[settings]\nday = 2026-01-02", 5, "put this one in quotes"),
        ("do = 'start'", 4, "duplicate key"),
    ];
    for (rest, line, cause) in cases {
        let scratch = Scratch::new();
        scratch.write("s.toml", format!("{START}{rest}\n"));
        refuses(&scratch, "run s.toml --adapter ./spy", &[&format!("s.toml:{line}:"), cause]);
    }
}

#[test]
fn a_wrong_workload_is_refused_where_it_would_give_a_wrong_verdict() {
    let workload = std::fs::read_to_string(repo("scenarios/workloads/invoice-reminder.toml")).unwrap();
    let cases = [
        ("tool = \"send_reminder\"", "tool = \"send_remindr\"", "did you mean `send_reminder`?"),
        ("identity = [\"invoiceId\"]", "identity = [\"invoiceID\"]", "did you mean `invoiceId`?"),
        ("identity = [\"invoiceId\"]", "", "no effect to check"),
        ("active == true", "activ == true", "did you mean `active`?"),
        ("record = \"flags/reminders\"", "record = \"flag/reminders\"", "did you mean `flags/reminders`?"),
        ("broken = { version = 4 }", "broken = { version = 3 }", "is still true"),
        ("identity = [", "payload = { invoiceId = 'id' }\nidentity = [", "a wrong one would pass"),
        ("[tools.", "[routes.ping]\nreply = { got = ['{paylod.to}'] }\n[tools.", "did you mean `payload`?"),
        (
            "[tools.",
            "[preconditions.seen]\nobserved = 'find'\nholds = 'due == true'\nreason = 'paid'\n\
             [tools.find]\nparameters = { id = 'string' }\nreads = 'invoices/{id}'\n[tools.",
            "share no parameter",
        ),
        ("format = 1", "format = 2\nnew_key = 1", "needs a later Killpoint"),
    ];
    for (right, wrong, cause) in cases {
        let scratch = Scratch::new();
        scratch.write("w.TOML", workload.replace(right, wrong));
        refuses(&scratch, "run standard --workload w.TOML --adapter ./spy", &["w.TOML:", cause]);
    }
}

#[test]
fn a_wrong_manifest_or_argument_is_refused() {
    let scratch = Scratch::new();
    scratch.write("a/adapter.toml", "name = 'a'\ncomand = ['true']\n").write("empty/readme", "");
    refuses(&scratch, "run --adapter ./spy --adapter ./a", &["adapter.toml:2:", "did you mean `command`?"]);
    refuses(&scratch, "run --adapter langraph", &["did you mean `langgraph`?"]);
    refuses(&scratch, "run --adapter langgraph,stor=memory", &["did you mean `store`?"]);
    refuses(&scratch, "run --adapter reference,without=tennant", &["did you mean `tenant`?"]);
    refuses(&scratch, "run --adapter ./spy,without=all", &["unknown guard"]);
    refuses(&scratch, "run --adapter ./nowhere", &["nowhere/adapter.toml"]);
    refuses(&scratch, "run aproval", &["did you mean `approval`?"]);
    refuses(&scratch, "run empty", &["holds no scenario"]);
    refuses(&scratch, "run --scenario aprove", &["did you mean `approve`?"]);
    refuses(&scratch, "run --adapter ./spy --with ai@7.0.0", &["none of the adapters"]);
    refuses(&scratch, "run --shard 4/3", &["not a shard"]);
    refuses(&scratch, "run --adapter ./spy --workload vendor-payment", &["would not run"]);
    refuses(&scratch, "run --adapter ./spy --out empty/readme", &["is a file"]);
    scratch.write("w.toml", std::fs::read(repo("scenarios/workloads/invoice-reminder.toml")).unwrap());
    refuses(&scratch, "run w.toml", &["run standard --workload w.toml"]);
    refuses(&scratch, "run --jobs 0", &["--jobs"]);
    refuses(scratch.write("killpoint.toml", "suites = ['approval']"), "run", &["killpoint.toml:1:", "adapters"]);
}

#[test]
fn input_beyond_a_limit_is_refused() {
    let list = format!("{:?}", Vec::from_iter(0..30));
    let cases = [
        (format!("#{}", "x".repeat(1 << 20)), "larger than the limit of 1 MiB"),
        (format!("[settings]\ndeep = {}{}", "[".repeat(60), "]".repeat(60)), "nested deeper than the limit"),
        (format!("[settings]\ndeep = {}", "[".repeat(100_000)), "s.toml"),
        ("[[step]]\ndo = 'resume'\n".repeat(200), "more steps than the limit"),
        (format!("[params]\na = {list}\nb = {list}\nc = {list}"), "more combinations than the limit"),
    ];
    for (rest, cause) in cases {
        let scratch = Scratch::new();
        scratch.write("s.toml", format!("{START}{rest}\n"));
        refuses(&scratch, "run s.toml --adapter ./spy", &[cause]);
    }
    refuses(&Scratch::new(), "run --adapter ./spy --repeat 4000000000", &["more than the limit"]);
}
