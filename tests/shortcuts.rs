//! Warm starts and shared beginnings save time, and must change no verdict. The app is the starter server, with a
//! dependency in a virtual environment of its own.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use crate::common::{Ran, Scratch, repo, tool, violated};

const DEPENDENCY: &str = "import os, uuid\nPID, DRAWN = os.getpid(), uuid.uuid4().hex\n";
/// The first trial teaches what to import, and the second takes the shortcuts.
const TRIALS: &str = "run -v standard --adapter . --scenario approve --scenario kill-after-acceptance --jobs 1";
const AGAIN: &str = "is played again without";

/// `key` is the Python for the idempotency key of `job`.
fn app(key: &str, dependency: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.sh("init --template server").exits(0);
    let python = tool("python").join("python3");
    Ran::of(Command::new(python).args(["-m", "venv", "--without-pip"]).arg(scratch.path("venv"))).exits(0);
    let version = std::fs::read_dir(scratch.path("venv/lib")).unwrap().next().unwrap().unwrap().file_name();
    scratch.write(&format!("venv/lib/{}/site-packages/dependency.py", version.display()), dependency);

    let read = |name: &str| std::fs::read_to_string(repo("starters/server").join(name)).unwrap();
    let imports = "from db import sql\nimport dependency, own, sys\n\
                   print('forked:', dependency.PID != os.getpid(), own.PID != os.getpid(), 'killpoint_imports' in sys.modules, flush=True)";
    let server = read("server.py").replace("from db import sql", imports).replace(": job})[", &format!(": {key}}})["));
    let manifest = read("adapter.toml").replace("\"python3\"", "\"venv/bin/python\"");
    scratch.write("server.py", server).write("own.py", DEPENDENCY).write("adapter.toml", manifest);
    scratch.write("db.py", read("db.py")).write("hooks.py", read("hooks.py"));
    scratch
}

fn edit(scratch: &Scratch, file: &str, from: &str, to: &str) {
    assert!(scratch.read(file).contains(from), "{from}");
    scratch.write(file, scratch.read(file).replace(from, to));
}

/// What the last worker of the last trial wrote.
fn last_log(scratch: &Scratch) -> String {
    let logs = scratch.trials().pop().unwrap()["logs"].clone();
    scratch.read(&format!("killpoint-out/{}", logs.as_array().unwrap().last().unwrap().as_str().unwrap()))
}

#[test]
fn a_dependency_is_imported_ahead_however_python_is_started_and_the_apps_own_module_never() {
    let scratch = app("job", DEPENDENCY);
    let python = scratch.path("venv/bin/python");
    let script = format!("#!{}\nimport runpy\nrunpy.run_path('server.py', run_name='__main__')\n", python.display());
    scratch.write("serve", script);
    std::fs::set_permissions(scratch.path("serve"), PermissionsExt::from_mode(0o755)).unwrap();
    let mut last = r#"["venv/bin/python", "server.py"]"#;
    for command in [r#"["venv/bin/python", "-um", "server"]"#, r#"["sh", "-c", "./serve; exit"]"#] {
        edit(&scratch, "adapter.toml", last, command);
        scratch.sh(TRIALS).exits(0);
        assert!(last_log(&scratch).contains("forked: True False"), "{command}");
        last = command;
    }
    scratch.sh(&format!("{TRIALS} --fresh")).exits(0);
    assert!(last_log(&scratch).contains("forked: False False"));
}

#[test]
fn a_key_from_what_a_process_draws_at_its_start_differs_after_a_kill() {
    for key in ["str(hash(job))", "dependency.DRAWN + job"] {
        let scratch = app(key, DEPENDENCY);
        let ran = scratch.sh(TRIALS).exits(1).says(AGAIN).says("\n  found: A100 was refunded twice");
        assert!(!ran.stderr.contains("with a shortcut, and as"), "{}", ran.stderr);
        assert!(violated(&scratch.trials()[1]).contains(&"at_most_once"));
        assert!(last_log(&scratch).contains("forked: False"), "the report must have the fresh play");
    }
}

#[test]
fn an_import_that_a_fork_would_not_do_justice_to_is_left_to_each_process() {
    for (code, note) in [
        ("import threading\nthreading.Thread(target=threading.Event().wait, daemon=True).start()", "starts a thread"),
        ("KEY = os.environ['PAYMENTS_KEY']", "reads PAYMENTS_KEY"),
        ("FILE = open(__file__)", "opens a file"),
        ("import own", "imports the app's `own`"),
    ] {
        let scratch = app("job", &format!("{DEPENDENCY}{code}\n"));
        let ran = scratch.sh(TRIALS).exits(0).says(&format!("trials will be slower: `dependency` {note}"));
        // This worker's parent is the one that met the import, and was replaced.
        let log = scratch.read(&format!("killpoint-out/{}", scratch.trials()[1]["logs"][1].as_str().unwrap()));
        assert!(log.contains("forked: False False True") && !ran.stderr.contains(AGAIN), "{code}: {log}");
    }
}

#[test]
fn a_violation_that_only_a_shortcut_shows_is_not_reported_and_ends_the_shortcuts() {
    let scratch = app("job if dependency.PID == os.getpid() else uuid.uuid4().hex", DEPENDENCY);
    let ran = scratch.sh(&format!("{TRIALS} --scenario lost-reply")).exits(0).says("and as `pass` without");
    assert_eq!(ran.stderr.matches(AGAIN).count(), 1);
    assert!(last_log(&scratch).contains("forked: False"));
}

/// It changes files in each way that an overlay must note, and the server insists on the result.
const SETUP: &str = "import os, shutil\nif hook == 'setup':\n    os.remove('old')\n    shutil.rmtree('box')\n    \
                     os.mkdir('box')\n    os.symlink('../app.db', 'box/link')\n";
const INSIST: &str = "assert not os.path.exists('old') and os.listdir('box') == ['link']\nJson =";

#[test]
fn later_trials_start_from_the_saved_pause_and_have_the_same_histories() {
    let scratch = app("job", DEPENDENCY);
    scratch.write("old", "").write("box/old", "").write("hooks.py", scratch.read("hooks.py") + SETUP);
    edit(&scratch, "server.py", "Json =", INSIST);
    let story = |flags: &str| {
        let ran = scratch.sh(&format!("{TRIALS} --scenario change-during-review --scenario model-rewords {flags}"));
        let events = scratch.trials().into_iter().flat_map(|trial| trial["events"].as_array().unwrap().clone());
        let events = events.filter(|event| event["kind"] != "clock");
        (ran.exits(0).stderr, Vec::from_iter(events.map(|event| format!("{} {}", event["worker"], event["kind"]))))
    };
    let (said, mut shared) = story("");
    assert_eq!(["a saved pause", "a saved `setup`", AGAIN].map(|words| said.matches(words).count()), [2, 1, 0]);
    let (said, mut fresh) = story("--fresh");
    assert!(!said.contains("a saved"));
    // The server's reply and its send are in no fixed order.
    [&mut shared, &mut fresh].into_iter().for_each(|events| events.sort());
    assert_eq!(shared, fresh);
}

#[test]
fn a_beginning_that_holds_an_address_of_its_trial_is_not_shared() {
    let scratch = app("job", DEPENDENCY);
    let keep = "import os\nif hook == 'setup':\n    open('url', 'w').write(os.environ['PAYMENTS_URL'])\n";
    scratch.write("hooks.py", scratch.read("hooks.py") + keep);
    edit(&scratch, "server.py", "os.environ[\"PAYMENTS_URL\"]", "open('url').read()");
    let ran = scratch.sh(TRIALS).exits(0).says("url holds an address of this trial");
    assert!(!ran.stderr.contains("a saved") && !ran.stderr.contains(AGAIN));
}
