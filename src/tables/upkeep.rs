//! What a store knows of its files, its removals, its rules and its subsets.

use serde_json::json;
use warcstore_table::{Column, Columns};

use crate::FieldType::{Any, Boolean, Integer, Text, TextList, Time};
use crate::{
    Change, Checksum, Fields, LoggedChange, LoggedRemoval, Problem, Result, Rule, Rules, Source, Store,
    StoredFile, Subset, Table, Timestamp, Value,
};

const BRIEF_FILE: &str = "filename,bytes,captures,other_records,problems,state";
const USUAL_FILE: &str = "filename,bytes,captures,other_records,problems,state,origin,first_problems";
const BRIEF_REMOVAL: &str = "time,url,files,captures,reason,kind,id";
const USUAL_REMOVAL: &str = "time,url,files,captures,reason,kind,match,store,id";
const LISTED_PROBLEMS: usize = 1000;

/// A problem as an object with `file`, `offset` and `reason`.
pub fn problem_json(problem: &Problem) -> Value {
    json!({"file": problem.file(), "offset": problem.offset(), "reason": problem.reason()})
}

fn checksum_text(Checksum { algorithm, listed, entry, .. }: &Checksum) -> String {
    match entry {
        Some(entry) => format!("{algorithm}:{listed} {entry}"),
        None => format!("{algorithm}:{listed}"),
    }
}

/// The whole file's hash, which is known only if the ingest checked it against a manifest with this algorithm.
fn hash_column(algorithm: &'static str) -> Column<StoredFile> {
    Column::of(algorithm, Text, move |file: &StoredFile| {
        let mut of_whole = file.checksums.iter().filter(|checksum| checksum.entry.is_none());
        of_whole.find(|checksum| checksum.algorithm == algorithm).map(|checksum| checksum.found.clone())
    })
}

/// A store's input files. If any was left in place, their usual fields include `location`.
pub fn files(store: &Store, fields: &Fields) -> Result<Table> {
    let asking = |name: &str, field_type, work: fn(&Store, &StoredFile) -> Result<Value>| {
        let store = store.clone();
        Column::new(name, field_type, move |file| work(&store, file))
    };
    let columns = Columns(vec![
        Column::of("filename", Text, |file: &StoredFile| file.name.clone()),
        Column::of("bytes", Integer, |file: &StoredFile| file.size),
        Column::of("captures", Integer, |file: &StoredFile| file.captures),
        Column::of("other_records", Integer, |file: &StoredFile| file.other_records),
        Column::of("problems", Integer, |file: &StoredFile| file.problems),
        Column::of("state", Text, |file: &StoredFile| file.state.name()),
        Column::of("origin", Text, |file: &StoredFile| file.origin.clone()),
        asking("first_problems", Any, |store, file| {
            store.problems(file).take(LISTED_PROBLEMS).map(|problem| Ok(problem_json(&problem?))).collect()
        }),
        Column::of("ingested", Time, |file: &StoredFile| file.ingested.last().map(|time| time.to_iso())),
        Column::of("ingests", TextList, |file: &StoredFile| {
            Value::from_iter(file.ingested.iter().map(|time| time.to_iso()))
        }),
        Column::of("checksums", TextList, |file: &StoredFile| {
            Value::from_iter(file.checksums.iter().map(checksum_text))
        }),
        hash_column("md5"),
        hash_column("sha1"),
        hash_column("sha256"),
        hash_column("sha512"),
        Column::of("copy_of", Text, |file: &StoredFile| file.copy_of.clone()),
        Column::of("copies", TextList, |file: &StoredFile| file.copies.clone()),
        Column::of("store", Text, |file: &StoredFile| file.store.to_string_lossy().into_owned()),
        Column::of("location", Text, |file: &StoredFile| file.location.clone()),
        asking("disk_bytes", Integer, |store, file| Ok(store.disk_bytes(file)?.into())),
        Column::of("labels", TextList, |file: &StoredFile| {
            Value::from_iter(file.labels.iter().map(|(key, value)| format!("{key}={value}")))
        }),
        asking("software", Text, |store, file| Ok(store.warcinfo(file, "software")?.into())),
    ]);
    let mut names = fields.names_or(USUAL_FILE, BRIEF_FILE);
    if fields.names().is_empty() && store.files().flatten().any(|file| file.location.is_some()) {
        names.push("location".to_owned());
    }
    Ok(columns.choose(&names)?.table(store.files()))
}

/// A store's log of removals.
pub fn removals(store: &Store, fields: &Fields) -> Result<Table> {
    let columns = Columns(vec![
        Column::of("time", Time, |removal: &LoggedRemoval| removal.time.to_iso()),
        Column::of("url", Text, |removal: &LoggedRemoval| removal.url.clone()),
        Column::of("files", TextList, |removal: &LoggedRemoval| removal.files.clone()),
        Column::of("captures", Integer, |removal: &LoggedRemoval| removal.captures),
        Column::of("reason", Text, |removal: &LoggedRemoval| removal.reason.clone()),
        Column::of("kind", Text, |removal: &LoggedRemoval| format!("{:?}", removal.kind).to_lowercase()),
        Column::of("match", Text, |removal: &LoggedRemoval| removal.matching.clone()),
        Column::of("store", Text, |removal: &LoggedRemoval| removal.store.to_string_lossy().into_owned()),
        Column::of("id", Text, |removal: &LoggedRemoval| removal.id.to_string()),
    ]);
    let chosen = columns.choose(&fields.names_or(USUAL_REMOVAL, BRIEF_REMOVAL))?;
    Ok(chosen.table(store.removals()?.into_iter().map(Ok)))
}

/// The rules that stand. People get just the columns that some rule uses.
pub fn rules(rules: &Rules, fields: &Fields) -> Result<Table> {
    let columns = Columns(vec![
        Column::of("access", Text, |rule: &Rule| rule.access.to_string()),
        Column::of("url", Text, |rule: &Rule| rule.url.clone()),
        Column::of("match", Text, |rule: &Rule| rule.matching.clone()),
        Column::of("user", Text, |rule: &Rule| rule.user.clone()),
        Column::of("from", Time, |rule: &Rule| rule.from.map(Timestamp::to_iso)),
        Column::of("to", Time, |rule: &Rule| rule.to.map(Timestamp::to_iso)),
        Column::of("newer", Text, |rule: &Rule| rule.newer.map(|age| age.to_string())),
        Column::of("older", Text, |rule: &Rule| rule.older.map(|age| age.to_string())),
        Column::of("until", Time, |rule: &Rule| rule.until.map(Timestamp::to_iso)),
        Column::of("ignores_embargo", Boolean, |rule: &Rule| rule.ignores_embargo.then_some(true)),
        Column::of("reason", Text, |rule: &Rule| rule.reason.clone()),
    ]);
    let standing = rules.list()?;
    let mut chosen = columns.choose_or_all(fields)?;
    if fields.is_for_people() && fields.names().is_empty() {
        let rows = standing.iter().map(|rule| chosen.values(rule)).collect::<Result<Vec<_>>>()?;
        let mut are_used = (0..chosen.0.len()).map(|column| rows.iter().any(|row| !row[column].is_null()));
        chosen.0.retain(|_| are_used.next() == Some(true));
    }
    Ok(chosen.table(standing.into_iter().map(Ok)))
}

/// Every change that has been made to the rules.
pub fn rule_changes(rules: &Rules, fields: &Fields) -> Result<Table> {
    let columns = Columns(vec![
        Column::of("time", Time, |logged: &LoggedChange| logged.time.to_iso()),
        Column::of("account", Text, |logged: &LoggedChange| logged.account.clone()),
        Column::of("change", Text, |logged: &LoggedChange| match logged.change {
            Change::Add(_) => "add",
            Change::Delete(_) => "delete",
            _ => "embargo",
        }),
        Column::of("rule", Text, |logged: &LoggedChange| match &logged.change {
            Change::Add(rule) | Change::Delete(rule) => rule.to_string(),
            Change::Embargo(Some(age)) => age.to_string(),
            _ => "none".to_owned(),
        }),
        Column::of("reason", Text, |logged: &LoggedChange| match &logged.change {
            Change::Add(rule) | Change::Delete(rule) => rule.reason.clone(),
            _ => None,
        }),
    ]);
    let mut history = rules.history()?;
    history.retain(|logged| matches!(logged.change, Change::Add(_) | Change::Delete(_) | Change::Embargo(_)));
    Ok(columns.choose_or_all(fields)?.table(history.into_iter().map(Ok)))
}

/// The subsets of a store, or of a folder of stores.
pub fn subsets(source: &Source, fields: &Fields) -> Result<Table> {
    const USUAL: &str = "name,captures,created,selection";
    let columns = Columns(vec![
        Column::of("name", Text, |subset: &Subset| subset.name.clone()),
        Column::of("captures", Integer, |subset: &Subset| subset.captures),
        Column::of("created", Time, |subset: &Subset| subset.created.clone()),
        Column::of("selection", Text, |subset: &Subset| subset.selection.clone()),
        Column::of("sha256", Text, |subset: &Subset| subset.sha256.clone()),
    ]);
    let chosen = columns.choose(&fields.names_or(USUAL, USUAL))?;
    Ok(chosen.table(source.subsets()?.into_iter().map(Ok)))
}
