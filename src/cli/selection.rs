//! The arguments that name a source and select captures from it.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches, value_parser};
use warcstore::{OptionValue, Query, Reader, Result, Source};

use crate::cli::console::Console;

#[derive(Args)]
pub struct SourceArguments {
    /// A store, a folder of stores, a CDX, CDXJ or ZipNum index, archives to scan, or a CDX server: wayback:, wayback+URL, commoncrawl:NAME or cdx+URL
    pub source: PathBuf,

    /// Where the archives of an index or a CDX server are; may be repeated [default: beside the index]
    #[arg(long, value_name = "FOLDER|URL", help_heading = "Source")]
    archives: Vec<PathBuf>,

    /// Ask a CDX server of your own this many times a second [default: what public archives allow]
    #[arg(long, value_name = "N", help_heading = "Source")]
    rate: Option<f64>,

    /// Take SOURCE as WAT, WET or DAT files, which describe captures without holding them
    #[arg(long, conflicts_with = "archives", help_heading = "Source")]
    derivatives: bool,

    #[command(flatten)]
    reader: ReaderArguments,
}

impl SourceArguments {
    pub fn open(&self, console: &Console) -> Result<Source> {
        let source = match self.archives.is_empty() {
            _ if self.derivatives => Source::open_derivatives([&self.source])?,
            true => Source::open(&self.source)?,
            false => Source::open_index(&self.source, &self.archives)?,
        };
        self.reader.view_of(self.rate.into_iter().try_fold(source, Source::rate)?, console)
    }

    /// The arguments that say whose view of the source it is.
    pub fn written(&self) -> impl Iterator<Item = String> {
        self.reader.user.iter().flat_map(|user| ["--as".to_owned(), user.clone()])
    }
}

/// Whose access rules apply.
#[derive(Args)]
pub struct ReaderArguments {
    /// Obey the access rules as this user, or as `public`
    #[arg(long = "as", value_name = "USER", help_heading = "Source")]
    user: Option<String>,

    /// With --as, also obey one of pywb's .aclj files; may be repeated
    #[arg(long, value_name = "FILE", requires = "user", help_heading = "Source")]
    rules: Vec<PathBuf>,
}

impl ReaderArguments {
    pub fn view_of(&self, source: Source, console: &Console) -> Result<Source> {
        let source = match &self.user {
            Some(user) => source.as_user(self.rules.iter().fold(Reader::from(user), Reader::rules))?,
            None => source,
        };
        Ok(console.advising(console.listening_to(source)))
    }
}

/// A URL, and those of [`Query::OPTIONS`] that were given, each with a value.
#[derive(Default, PartialEq)]
pub struct Selection {
    url: Option<OsString>,
    options: Vec<(&'static str, String)>,
}

impl Selection {
    pub fn to_query(&self) -> Result<Query> {
        let query = self.url.as_ref().map_or_else(Query::all, |url| Query::url(url.as_encoded_bytes()));
        let query = self.options.iter().fold(query, |query, (name, value)| query.option(name, value));
        query.check().map(|()| query)
    }

    /// The arguments that make this selection.
    pub fn written(&self) -> impl Iterator<Item = String> {
        let options = self.options.iter().flat_map(|(name, value)| [format!("--{name}"), value.clone()]);
        self.url
            .iter()
            .map(|url| url.to_string_lossy().into_owned())
            .chain(options.filter(|word| !word.is_empty()))
    }

    pub fn limit(&self) -> Option<u64> {
        self.options.iter().find(|(name, _)| *name == "limit")?.1.parse().ok()
    }
}

impl Args for Selection {
    fn augment_args(command: Command) -> Command {
        let help = "A URL, a prefix (example.com/a/*) or a domain (*.example.com) [default: everything]";
        let url = Arg::new("url").value_name("URL").value_parser(value_parser!(OsString)).help(help);
        command.arg(url).args(Query::OPTIONS.iter().map(|option| {
            let argument =
                Arg::new(option.name).long(option.name).help(option.help).help_heading("Selection");
            match option.value {
                OptionValue::One(name) => argument.value_name(name),
                OptionValue::Several(name) => argument
                    .value_name(name)
                    .action(ArgAction::Append)
                    .allow_hyphen_values(["REGEX", "WORDS"].contains(&name)),
                OptionValue::Choice(name, words) => argument.value_name(name).value_parser(words.to_vec()),
                _ => argument.action(ArgAction::Set).num_args(0).default_missing_value(""),
            }
        }))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Selection::augment_args(command)
    }
}

impl FromArgMatches for Selection {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Selection, clap::Error> {
        let given = |name| {
            matches.get_many::<String>(name).into_iter().flatten().map(move |value| (name, value.clone()))
        };
        let options = Query::OPTIONS.iter().flat_map(|option| given(option.name)).collect();
        Ok(Selection { url: matches.get_one("url").cloned(), options })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Selection::from_arg_matches(matches).map(|selection| *self = selection)
    }
}
