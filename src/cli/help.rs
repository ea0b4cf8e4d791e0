//! The first page of help, which groups the commands by job.

use clap::{Command, CommandFactory};

use super::arguments::Arguments;

const GROUPS: [(&str, &[&str]); 7] = [
    ("Fill a store", &["ingest", "pull", "index-text"]),
    ("Find and read", &["query", "get", "search", "serve"]),
    ("Study", &["stats", "terms", "links", "graph", "diff", "subset"]),
    ("Take out", &["export", "index", "restore"]),
    ("Check a crawl", &["crawl-log", "coverage"]),
    (
        "Look after a store",
        &["status", "files", "verify", "backup", "rules", "remove", "compact", "pack", "relocate"],
    ),
    ("Others", &["bench", "completions", "manpages"]),
];

pub fn command() -> Command {
    let command = Arguments::command();
    let mut template = "{about}\n\n{usage-heading} {usage}\n".to_owned();
    let style = *command.get_styles().get_header();
    for (job, names) in GROUPS {
        template += &format!("\n{style}{job}:{style:#}\n");
        for known in names.iter().filter_map(|name| command.find_subcommand(name)) {
            template += &format!("  {:<13}{}\n", known.get_name(), known.get_about().unwrap_or_default());
        }
    }
    command.help_template(template + &format!("\n{style}Options:{style:#}\n{{options}}{{after-help}}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_command_is_in_a_group_and_has_examples_that_fit_a_terminal() {
        for command in command().get_subcommands() {
            let name = command.get_name();
            assert!(GROUPS.iter().any(|(_, names)| names.contains(&name)), "{name}");
            assert!(command.get_about().is_some_and(|about| about.to_string().len() <= 65), "{name}");
            let text = command.get_after_help().map(ToString::to_string).unwrap_or_default();
            let examples: Vec<&str> = text.lines().filter(|line| line.starts_with("  ")).collect();
            assert!(!examples.is_empty() && examples.iter().all(|line| line.len() <= 80), "{name}");
        }
    }
}
