//! The GitHub action and the example workflows.

use std::fs;
use std::process::Command;

use crate::common::{BINARY, Ran, Scratch, repo, tool};

fn script(scratch: &Scratch, name: &str, variables: &[(&str, &str)]) -> Ran {
    let mut bash = Command::new("bash");
    bash.arg(repo("action").join(name)).current_dir(scratch.path("")).env("BINARY", BINARY);
    Ran::of(bash.env("GITHUB_ACTIONS", "true").env_remove("GITHUB_STEP_SUMMARY").envs(variables.iter().copied()))
}

#[test]
fn actionlint_accepts_the_action_and_the_workflows() {
    let scratch = Scratch::new();
    let action = fs::read_to_string(repo("action.yml")).unwrap();
    scratch.write(".git/HEAD", "").write("action.yml", &action);
    // As a local action, so that the inputs are checked against it.
    for example in fs::read_dir(repo("examples/workflows")).unwrap().flatten() {
        let workflow = fs::read_to_string(example.path()).unwrap().replace("OWNER/killpoint@REF", "./");
        scratch.write(&format!(".github/workflows/{}", example.file_name().display()), workflow);
    }
    scratch.write(".github/workflows/release.yml", fs::read(repo(".github/workflows/release.yml")).unwrap());
    // actionlint reads steps only in a workflow.
    let (inputs, steps) =
        action.split_once("\ninputs:").unwrap().1.split_once("\nruns:\n  using: composite\n  ").unwrap();
    let inputs = inputs.replace('\n', "\n    ");
    let workflow =
        format!("on:\n  workflow_dispatch:\n    inputs:{inputs}\njobs:\n  a:\n    runs-on: ubuntu-latest\n    {steps}");
    scratch.write(".github/workflows/steps.yml", workflow);
    let mut actionlint = Command::new(tool("actionlint").join("actionlint"));
    Ran::of(actionlint.arg("-verbose").current_dir(scratch.path(""))).exits(0).says("Found 0 errors in 4 files");

    for step in steps.split("\n    - ") {
        assert!(!step.split_once(" run:").is_some_and(|(_, script)| script.contains("${{")), "interpolated: {step}");
    }
}

#[test]
fn the_action_runs_shards_and_merges_them_without_evaluating_its_inputs() {
    let scratch = Scratch::new();
    let folder = "a * $(touch evaluated)";
    for (index, code) in [(1, 0), (2, 1)] {
        let inputs = [
            ("INPUT_SUITES", "approval\n"),
            ("INPUT_ADAPTERS", "reference\n\n  reference,without=key \r\n"),
            ("INPUT_ARGS", "--scenario\nstop-after-acceptance"),
            ("INPUT_SHARD", &format!("{index}/2")),
            ("INPUT_OUT", &format!("{folder}/{index}")),
            ("INPUT_ANNOTATE", "false"),
        ];
        assert!(!script(&scratch, "run.sh", &inputs).exits(code).stderr.contains("::error"));
    }
    let merge = [("INPUT_MERGE", folder), ("INPUT_OUT", "killpoint-out")];
    script(&scratch, "run.sh", &merge).exits(1).says("::error title=violation");
    assert_eq!(scratch.trials().len(), 2);
    script(&scratch, "run.sh", &[merge[0], ("INPUT_OUT", "gated"), ("INPUT_BASELINE", "killpoint-out")]).exits(0);
    scratch.sh("run approval --scenario approve --adapter reference --shard 1/1 --out only").exits(0);
    script(&scratch, "run.sh", &[("INPUT_MERGE", "only"), merge[1]]).exits(0);
    script(&scratch, "run.sh", &[("INPUT_MERGE", "nothing"), merge[1]]).exits(2);
    assert!(!scratch.path("evaluated").exists());
}

/// The outputs of the step that chooses the keys.
fn keys(scratch: &Scratch, selection: &str) -> String {
    scratch.write("output", "");
    let [root, output, path, env] = [repo(""), scratch.path("output"), scratch.path("path"), scratch.path("env")]
        .map(|path| path.display().to_string());
    let variables = [
        ("GITHUB_ACTION_PATH", root.as_str()),
        ("GITHUB_OUTPUT", &output),
        ("GITHUB_PATH", &path),
        ("GITHUB_ENV", &env),
        ("KILLPOINT_CACHE", ""),
        ("RUNNER_OS", "Linux"),
        ("RUNNER_ARCH", "X64"),
        ("RUNNER_TEMP", "temp"),
        ("SELECTION", selection),
    ];
    script(scratch, "keys.sh", &variables).exits(0);
    scratch.read("output")
}

#[test]
fn the_cache_keys_follow_the_selection_and_the_projects_lockfiles() {
    let scratch = Scratch::new();
    let first = keys(&scratch, "one");
    assert!(first.contains(concat!("rust=", env!("CARGO_PKG_RUST_VERSION"), "\n")), "{first}");
    assert_eq!(scratch.read("env"), "KILLPOINT_CACHE=temp/killpoint-cache\n");
    let changed = |other: String| {
        Vec::from_iter(first.lines().filter(|line| !other.contains(line)).filter_map(|line| line.split('=').next()))
    };
    scratch.write("app/node_modules/x/package-lock.json", "{}");
    assert_eq!(changed(keys(&scratch, "other")), ["environments"]);
    assert_eq!(changed(keys(scratch.write("app/package-lock.json", "{}"), "one")), ["locks"]);
}

#[test]
fn a_released_binary_is_taken_if_it_is_there_and_matches_its_checksum() {
    let scratch = Scratch::new();
    let [root, output, release] = ["root", "output", "release"].map(|name| scratch.path(name).display().to_string());
    let url = format!("file://{release}");
    let variables = [
        ("RUNNER_OS", "Linux"),
        ("RUNNER_ARCH", "X64"),
        ("ROOT", &root),
        ("GITHUB_OUTPUT", &output),
        ("RELEASE", &url),
    ];
    script(scratch.write("output", "").write("release/killpoint", "binary"), "download.sh", &variables).exits(0);

    let publish = |line: &str| Ran::of(Command::new("sh").args(["-c", line]).current_dir(&release)).exits(0);
    let archive = "killpoint-x86_64-unknown-linux-gnu.tar.gz";
    publish(&format!("tar -czf {archive} killpoint && echo '{:064}  {archive}' >SHA256SUMS", 0));
    script(&scratch, "download.sh", &variables).exits(1);
    assert_eq!(scratch.read("output"), "");

    publish(&format!("shasum -a 256 {archive} >SHA256SUMS"));
    script(&scratch, "download.sh", &variables).exits(0);
    assert_eq!([scratch.read("output"), scratch.read("root/bin/killpoint")], ["found=true\n", "binary"]);
}
