//! The top of `--help`, with the commands in groups.

use clap::Command;

const GROUPS: [(&str, &[&str]); 5] = [
    ("Test your app", &["record", "run", "show"]),
    ("Go further", &["explore", "init", "list"]),
    ("Work with reports", &["verify", "reproduce", "diff", "merge", "pack"]),
    ("Set up this machine", &["doctor", "prune", "schema", "completions"]),
    ("Compare SDKs", &["bisect", "selftest"]),
];

pub fn grouped(command: Command) -> Command {
    let (heading, literal) = (command.get_styles().get_header(), command.get_styles().get_literal());
    let line = |name: &&str| {
        let about = command.find_subcommand(name).and_then(Command::get_about).map(ToString::to_string);
        format!("  {literal}{name:<12}{literal:#} {}\n", about.unwrap_or_default())
    };
    let groups = GROUPS
        .map(|(title, names)| format!("{heading}{title}:{heading:#}\n{}", String::from_iter(names.iter().map(line))));
    let (top, groups) = ("{about}\n\n{usage-heading} {usage}", groups.join("\n"));
    let template = format!("{top}\n\n{groups}\n{heading}Options:{heading:#}\n{{options}}{{after-help}}");
    command.help_template(template)
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn every_command_is_listed() {
        let mut command = super::grouped(crate::cli::Cli::command());
        let help = command.render_help().to_string();
        for own in command.get_subcommands().filter(|own| !own.is_hide_set() && own.get_name() != "help") {
            assert!(help.contains(&format!("  {:<12} {}", own.get_name(), own.get_about().unwrap())), "{help}");
        }
    }
}
