//! The callbacks through which a source's user receives warnings and progress, and can stop a query.

use std::fmt;
use std::ops::ControlFlow;
use std::sync::Arc;

use warcstore_common::Progress;
use warcstore_format::{Error, Problem, Result};

/// Something that the user should know about a query's answer.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Warning {
    /// A record or an index line could not be read, and was left out or gave null.
    Damage(Problem),
    /// The archive lacks a body, the end of one, a request, or an offset that can be read from. Nothing is damaged.
    Incomplete(Problem),
    /// A body is not what its type says, or is too large, so the fields parsed from it are null.
    Unparsed(Problem),
    /// No text index covers all of the source, so a search for words reads pages. The answer is the same, but slow.
    Unindexed(Problem),
    /// Some entries of a list matched nothing, some captures of a subset are not in the source, or derivatives describe none.
    Unmatched(Problem),
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Warning::Damage(problem)
        | Warning::Incomplete(problem)
        | Warning::Unparsed(problem)
        | Warning::Unindexed(problem)
        | Warning::Unmatched(problem)) = self;
        problem.fmt(f)
    }
}

/// Shares memory among the queries of a server.
pub trait MemoryBudget: Send + Sync {
    /// Asks to hold about this many bytes, in place of any less that was asked for before. An error ends the query.
    fn reserve(&self, bytes: u64) -> Result<()>;
    /// Runs a read whose size is known only afterwards, once few enough others are under way.
    fn in_turn(&self, read: &mut dyn FnMut());
}

type OnWarning = Arc<dyn Fn(&Warning) + Send + Sync>;
type OnProgress = Arc<dyn Fn(Progress) -> ControlFlow<()> + Send + Sync>;
type OnAdvice = Arc<dyn Fn(&str) + Send + Sync>;

/// Who is told what a query meets, and asked whether it is to go on.
#[derive(Clone, Default)]
pub struct Listeners {
    pub(crate) on_warning: Option<OnWarning>,
    pub(crate) on_progress: Option<OnProgress>,
    pub(crate) on_advice: Option<OnAdvice>,
    pub(crate) is_interrupted: Option<Arc<dyn Fn() -> bool + Send + Sync>>,
    pub(crate) budget: Option<Arc<dyn MemoryBudget>>,
}

impl Listeners {
    /// Tells the handler for warnings, if there is one.
    pub fn warn(&self, warning: &Warning) {
        self.on_warning.as_ref().inspect(|handler| handler(warning));
    }

    /// Reports damage as a warning. With no handler for warnings it is an error, so that it cannot pass unseen.
    pub fn damage(&self, problem: Problem) -> Result<()> {
        if self.on_warning.is_none() {
            return Err(Error::Damaged(problem));
        }
        self.warn(&Warning::Damage(problem));
        Ok(())
    }

    pub(crate) fn incomplete(&self, problem: Problem) {
        self.warn(&Warning::Incomplete(problem));
    }

    /// Turns damage into a warning and a default value.
    pub fn tolerate<T: Default>(&self, result: Result<T>) -> Result<T> {
        match result {
            Err(Error::Damaged(problem)) => self.damage(problem).map(|()| T::default()),
            other => other,
        }
    }

    /// Fails once the user wants the query to stop.
    pub fn check(&self) -> Result<()> {
        let should_stop = self.is_interrupted.as_ref().is_some_and(|is_interrupted| is_interrupted());
        if should_stop { Err(Error::Interrupted) } else { Ok(()) }
    }

    pub(crate) fn reserve(&self, bytes: u64) -> Result<()> {
        self.budget.as_ref().map_or(Ok(()), |budget| budget.reserve(bytes))
    }

    pub(crate) fn progress(&self, progress: Progress) -> ControlFlow<()> {
        if self.check().is_err() {
            return ControlFlow::Break(());
        }
        self.on_progress.as_ref().map_or(ControlFlow::Continue(()), |report| report(progress))
    }
}
