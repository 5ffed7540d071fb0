//! The manual and the published reports against the product.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::common::{BINARY, Ran, Scratch, repo, tool};
use pulldown_cmark::{Event, Options, Parser, Tag};

fn read(page: &str) -> String {
    std::fs::read_to_string(repo(page)).unwrap()
}

fn blocks(page: &str, language: &str) -> Vec<String> {
    let text = read(page);
    let fenced = text.split("```").skip(1).step_by(2);
    fenced.filter_map(|block| Some(block.strip_prefix(language)?.strip_prefix('\n')?.to_owned())).collect()
}

fn entries(folder: &str) -> Vec<PathBuf> {
    std::fs::read_dir(repo(folder)).unwrap().map(|entry| entry.unwrap().path()).collect()
}

fn pages() -> Vec<String> {
    let paths = ["docs", "docs/lab"].into_iter().flat_map(entries);
    let docs = paths.map(|path| path.strip_prefix(repo("")).unwrap().display().to_string());
    docs.filter(|page| page.ends_with(".md")).chain(["README.md", "CONTRIBUTING.md"].map(str::to_owned)).collect()
}

/// These build or lock the repository, or are slow and have a test of their own, as the examples do.
const LEFT_OUT: [&str; 4] =
    ["cargo ", "killpoint run approval --fork ", "killpoint bisect ", "killpoint reproduce reports/"];

/// Types a page's commands into one shell. Each must exit 0, or as its comment says.
fn follow(page: &str) {
    let (scratch, text) = (Scratch::new(), blocks(page, "sh").concat());
    let lines = text.lines().take_while(|line| !line.starts_with("cd examples/"));
    let commands = Vec::from_iter(lines.filter(|line| !LEFT_OUT.iter().any(|start| line.starts_with(start))));
    assert!(!commands.is_empty(), "{page}");
    let script = commands.iter().map(|line| {
        let code = line.split_once("# exits ").map_or("0", |(_, rest)| &rest[..1]);
        format!(
            "{line}
[ $? = {code} ] || {{ echo wrong exit: {}; exit 1; }}
",
            shlex::try_quote(line).unwrap()
        )
    });
    let path = format!("{}:{}", Path::new(BINARY).parent().unwrap().display(), std::env::var("PATH").unwrap());
    let mut shell = Command::new("bash");
    shell.args(["-c", &String::from_iter(script)]).current_dir(scratch.path("")).env("PATH", path);
    Ran::of(shell.env_remove("GITHUB_ACTIONS")).exits(0);
}

const QUICK: [&str; 2] = ["README.md", "docs/reports.md"];
/// One needs a model, and one is the benchmark. A unit test parses their commands.
const NOT_RUN: [&str; 2] = ["docs/live-models.md", "docs/performance.md"];

#[test]
fn the_quick_commands_do_what_their_pages_say() {
    QUICK.into_iter().for_each(follow);
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn the_other_commands_do_what_their_pages_say() {
    let pages = pages().into_iter().filter(|page| !QUICK.contains(&&**page) && !NOT_RUN.contains(&&**page));
    let has_own = |page: &String| blocks(page, "sh").first().is_some_and(|block| !block.starts_with("cd examples/"));
    pages.filter(has_own).for_each(|page| follow(&page));
}

#[test]
fn the_sample_scenarios_and_workload_pass() {
    let [scenario, fanned] = &blocks("docs/scenarios.md", "toml")[..] else { panic!("expected two samples") };
    let workload = &blocks("docs/workloads.md", "toml")[0];
    let scratch = Scratch::new();
    scratch.write("suite/a.toml", scenario).write("suite/b.toml", fanned).write("w.toml", workload);
    scratch.sh("run suite --adapter reference").exits(0).says("8 pass");
    scratch.sh("run standard races --workload w.toml --adapter reference").exits(0).says("not_empty");
    assert!(scratch.trials().iter().all(|trial| trial["scenario"] != "sent-killed-revoked"));
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    for page in pages().iter().map(|page| repo(page)) {
        for event in Parser::new_ext(&std::fs::read_to_string(&page).unwrap(), Options::ENABLE_TABLES) {
            let Event::Start(Tag::Link { dest_url: link, .. } | Tag::Image { dest_url: link, .. }) = event else {
                continue;
            };
            let (file, anchor) = link.split_once('#').unwrap_or((&link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            assert!(link.contains("://") || target.exists(), "{}: {link}", page.display());
            if !link.contains("://") && !anchor.is_empty() {
                let text = std::fs::read_to_string(target).unwrap().to_lowercase();
                let text = text.replace(|c: char| c.is_ascii_punctuation() && !"#-_".contains(c), "");
                let mut headings = text.lines().filter(|line| line.starts_with('#'));
                let found = headings.any(|line| line.trim_start_matches(['#', ' ']).replace(' ', "-") == anchor);
                assert!(found, "{}: {link}", page.display());
            }
        }
    }
}

/// These are also the stored reports that every later release must open.
#[test]
fn every_published_report_verifies() {
    let reports = Vec::from_iter(entries("reports").into_iter().filter(|folder| folder.join("report.json").is_file()));
    assert!(reports.len() > 1);
    reports.iter().for_each(|report| drop(Scratch::new().run(&["verify", report.to_str().unwrap()]).exits(0)));
}

fn is_printed_by(page: &str, script: &str) {
    let ran = Ran::of(Command::new(tool("python").join("python3")).arg(repo(script))).exits(0);
    assert!(ran.stdout == read(page), "run: python3 {script} > {page}");
}

#[test]
fn the_guarantees_page_is_what_its_reports_say() {
    is_printed_by("docs/lab/guarantees.md", "scripts/guarantees.py");
}

#[test]
fn the_keys_page_is_what_the_schemas_say() {
    is_printed_by("docs/keys.md", "scripts/keys.py");
}

#[test]
fn a_module_imports_only_from_those_after_it_in_the_design() {
    let design = read("docs/design.md");
    let listed = design.split("## Modules").nth(1).unwrap().split("```text").nth(1).unwrap();
    let order = Vec::from_iter(listed.split("```").next().unwrap().split_whitespace());
    let place = |path: &str| {
        let holders =
            order.iter().enumerate().filter(|(_, name)| format!("{path}::").starts_with(&format!("{name}::")));
        holders.max_by_key(|(_, name)| name.len()).map(|(place, _)| place)
    };
    let import = regex_lite::Regex::new(r"crate::((?:\w+::)*)(\w+|\{[^}]*\})").unwrap();
    let mut paths = entries("src");
    while let Some(path) = paths.pop() {
        let module = path.strip_prefix(repo("src")).unwrap().to_str().unwrap().trim_end_matches(".rs");
        if path.is_dir() {
            paths.extend(entries(path.to_str().unwrap()));
        } else if !["main", "fuzz"].contains(&module) {
            for found in import.captures_iter(&std::fs::read_to_string(&path).unwrap()) {
                for name in found[2].trim_matches(['{', '}']).split(',').map(str::trim).filter(|it| !it.is_empty()) {
                    let name = format!("{}{name}", &found[1]);
                    let own = place(&module.replace('/', "::")).expect(module);
                    assert!(place(&name).expect(&name) >= own, "{} imports {name}", path.display());
                }
            }
        }
    }
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let import = regex_lite::Regex::new(r"(?m)^(?:pub )?use (?:self::)?(\w+)::(\w+|\{[^}]*\})").unwrap();
    let imports_of = |file: &std::path::Path| {
        let text = std::fs::read_to_string(file).unwrap_or_default();
        let found = import.captures_iter(&text).flat_map(|found| {
            let names = found[2].trim_matches(['{', '}']).split(',');
            Vec::from_iter(names.map(|name| (name.trim().to_owned(), found[1].to_owned())))
        });
        Vec::from_iter(found)
    };
    let (mut paths, mut imports) = (entries("src"), Vec::new());
    while let Some(path) = paths.pop() {
        if path.is_dir() {
            paths.extend(entries(path.to_str().unwrap()));
            continue;
        }
        // A name that the folder passes on stands for the file that it comes from.
        let passed_on = imports_of(&path.with_file_name("mod.rs"));
        for (name, _) in imports_of(&path).into_iter().filter(|(_, from)| from == "super") {
            let file = passed_on.iter().find(|(own, _)| *own == name).map_or(&name, |(_, from)| from);
            imports.push((path.clone(), path.with_file_name(format!("{file}.rs"))));
        }
    }
    assert!(imports.len() > 100);
    // An import of a file that imports nothing is part of no circle.
    while let Some(at) = imports.iter().position(|(_, to)| imports.iter().all(|(from, _)| from != to)) {
        imports.swap_remove(at);
    }
    assert!(imports.is_empty(), "{imports:?}");
}
