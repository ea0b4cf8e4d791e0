//! `warcstore subset`

use std::path::PathBuf;

use clap::{Args, Subcommand};
use warcstore::{Error, Result, Source, Subset, tables};

use crate::cli::Outcome;
use crate::cli::console::{Console, counted};
use crate::cli::listing::Listing;
use crate::cli::selection::Selection;

#[derive(Args)]
pub struct SubsetArguments {
    /// A store, or a folder of stores
    store: PathBuf,

    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Freeze the selected captures under a name
    Save {
        /// Letters, digits, hyphens and dots
        name: String,

        #[command(flatten)]
        selection: Selection,

        /// Keep only what the access rules show to this user, or to `public`
        #[arg(long = "as", value_name = "USER")]
        user: Option<String>,
    },

    /// List the subsets
    List(Listing),

    /// Show what a paper should cite, and check that every capture is still there
    Show {
        /// The subset
        name: String,
    },

    /// Delete a subset, but not its captures
    Delete {
        /// The subset
        name: String,
    },
}

pub fn subset(arguments: &SubsetArguments, console: &Console) -> Result<Outcome> {
    let source = console.advising(console.listening_to(Source::open_stores(&arguments.store)?));
    match &arguments.action {
        Action::Save { name, selection, user } => {
            let source = user.iter().try_fold(source, |source, user| source.as_user(user))?;
            let written =
                selection.written().chain(user.iter().flat_map(|user| ["--as".to_owned(), user.clone()]));
            let written = shlex::try_join(written.collect::<Vec<_>>().iter().map(String::as_str));
            let written = written.map_err(|error| Error::InvalidArgument(error.to_string()))?;
            let subset = source.save_subset(name, &selection.to_query()?, &written)?;
            console
                .print(format_args!("Saved {} as {name}.", counted(subset.captures, "capture", "captures")));
        }
        Action::List(listing) => {
            listing.check(&source)?;
            listing.write(tables::subsets(&source, &listing.fields())?)?;
        }
        Action::Show { name } => {
            let file = source.subset_file(name)?;
            let held = source.held_of_subset(name)?;
            let Subset { captures, created, selection, sha256, .. } = Subset::of_file(&file)?;
            let captures = format!("{captures}, of which the store holds {held}");
            let file = file.display().to_string();
            let facts = [
                ("name", name),
                ("captures", &captures),
                ("selection", &selection),
                ("sha256", &sha256),
                ("created", &created),
                ("file", &file),
            ];
            facts.iter().for_each(|(name, value)| console.print(format_args!("{name:<9}  {value}")));
        }
        Action::Delete { name } => {
            source.delete_subset(name)?;
            console.print(format_args!("Deleted the subset {name}. Its captures stay."));
        }
    }
    Ok(Outcome::Done)
}
