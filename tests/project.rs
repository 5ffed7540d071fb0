//! Finding a project, and saying what of it will not run.

use crate::common::{Ran, Scratch};

fn starter() -> Scratch {
    let scratch = Scratch::new();
    scratch.sh("init --template shell").exits(0);
    scratch
}

fn run_in(scratch: &Scratch, folder: &str, line: &str) -> Ran {
    Ran::of(scratch.command(&Vec::from_iter(line.split(' '))).current_dir(scratch.path(folder)))
}

#[test]
fn a_project_is_found_from_any_folder_below_it() {
    let scratch = starter();
    let worker = scratch.read("killpoint/worker.sh").replace("Idempotency-Key", "X-Other");
    scratch.write("killpoint/worker.sh", worker);
    for (folder, file) in [("", "killpoint.toml"), ("killpoint/scenarios", "../../killpoint.toml")] {
        let ran = run_in(&scratch, folder, "run --scenario kill-after-acceptance --scenario killed-then-disputed");
        let ran = ran.exits(1).says(&format!("Project: {file}")).says("scenarios/killed-then-disputed on my-agent");
        let rerun = ran.stdout.lines().find_map(|line| line.strip_prefix("  rerun: killpoint ")).unwrap();
        run_in(&scratch, folder, rerun).exits(1);
    }
    assert_eq!(
        scratch.read("killpoint-out/baseline.json"),
        scratch.read("killpoint/scenarios/killpoint-out/baseline.json")
    );
    Scratch::new().sh("list").exits(0);
    Scratch::new().sh("run --adapter reference --scenario approve").exits(0).says("using the built-in suite");
    Scratch::new().sh("run --scenario none").exits(2).says("using the built-in matrix");
}

#[test]
fn the_workflow_of_a_project_within_a_repository_goes_to_its_root() {
    let scratch = Scratch::new();
    scratch.write(".git/HEAD", "").sh("init services/billing --template shell").exits(0);
    let workflow = scratch.read(".github/workflows/killpoint.yml");
    assert!(workflow.contains("@REF\n        with:\n          working-directory: services/billing\n"), "{workflow}");
    assert!(workflow.contains("path: services/billing/killpoint-out\n"), "{workflow}");
    assert!(!scratch.path("services/billing/.github").exists());
    run_in(&scratch, "services", "init mail --template shell").exits(0);
    assert!(scratch.read(".github/workflows/killpoint-services-mail.yml").contains("directory: services/mail\n"));
}

#[test]
fn what_looks_meant_to_run_and_does_not_gets_a_warning() {
    let scratch = starter();
    let scenario = scratch.read("killpoint/scenarios/killed-then-disputed.toml");
    let run = || scratch.sh("run --scenario approve").exits(0);
    assert!(!run().stderr.contains("warning"));
    for name in ["standard/mine.toml", "killpoint/scenarios/a/b/deep.toml", "killpoint/scenarios/new.toml.txt"] {
        scratch.write(name, &scenario);
    }
    scratch.write("killpoint/scenarios/wait.toml", "[[step]]\ndo = 'start'\n[[step]]\ndo = 'advance'\nby = '5M'");
    run()
        .says("write ./standard for yours")
        .says("killpoint/scenarios/a/b is a suite of its own")
        .says("new.toml.txt is skipped: end its name with .toml")
        .says(r#"M means months: write "5m" for minutes"#);
    assert_eq!(scratch.report("killpoint-out")["cases"]["standard/approve"]["built_in"], true);
    let both = scratch.sh("list killpoint/scenarios killpoint/scenarios/a/b").exits(0);
    assert!(!both.stderr.contains("suite of its own"));
}

#[test]
fn a_message_names_the_cause() {
    let scratch = starter();
    let manifest = scratch.read("killpoint/adapter.toml");
    for (to, said) in [
        ("format = \"1\"", "without quotes: write `format = 1`"),
        ("format = 0", "write `format = 1`"),
        ("format\u{a0}= 1", "this is a no-break space"),
        ("timeout = “30s”", "this is a curly quote"),
        ("timeout = 30", "such as \"500ms\", \"30s\""),
        ("<<<<<<< HEAD\nformat = 1\n=======\n>>>>>>> main", "a merge conflict begins here"),
    ] {
        scratch.write("killpoint/adapter.toml", manifest.replace("format = 1", to)).sh("run").exits(2).says(said);
    }
    let broken = "run approval --scenario stop-after-acceptance --adapter reference,without=key";
    Scratch::new().sh(&format!("{broken} --fork --no-bundle")).exits(1).says("--no-bundle --fork\n");
}

#[test]
fn input_beyond_a_limit_is_bad_input_wherever_it_is_met() {
    let scratch = Scratch::new();
    scratch.write("s.toml", format!("workload = 'invoice-reminder'\n{}", "[[step]]\ndo='start'\n".repeat(50_000)));
    scratch.sh("run s.toml --adapter reference").exits(2).says("s.toml:402:").says("more steps than the limit");

    let manifest = "name = 'a'\ncommand = ['node', 'w.js']\n[environment]\nruntime = 'node'\nlockfile = 'esbuild'";
    scratch.write("a/adapter.toml", manifest);
    std::fs::File::create(scratch.path("a/big.bin")).unwrap().set_len(33 << 20).unwrap();
    scratch.sh("run --adapter ./a").exits(2).says("larger than the limit of 32 MiB");
}

#[test]
fn a_pack_follows_no_link_out_of_the_sources() {
    let scratch = starter();
    scratch.write(".env", "SECRET=1").write("killpoint/.key", "SECRET=2");
    for (link, target) in [("settings", "../.env"), ("key", ".key"), ("same.sh", "worker.sh")] {
        std::os::unix::fs::symlink(target, scratch.path(&format!("killpoint/{link}"))).unwrap();
    }
    scratch.sh("run --scenario approve").exits(0);
    scratch.sh("pack killpoint-out --out p.tar.gz").exits(0).says("killpoint/settings is left out");
    let zipped = std::fs::File::open(scratch.path("p.tar.gz")).unwrap();
    let mut bytes = Vec::new();
    std::io::copy(&mut flate2::read::GzDecoder::new(zipped), &mut bytes).unwrap();
    let tar = String::from_utf8_lossy(&bytes);
    assert!(!tar.contains("SECRET") && tar.contains("workers/1/same.sh"));
    scratch.sh("reproduce p.tar.gz --trust").exits(0);
}
