//! Ranking pictures by their captions, and by the titles of the pages that show them.
//!
//! The text index finds the pages that may show a matching picture. Those are read, best first, and what they say of each picture is
//! sorted by its key. That is then joined with the pictures that the query selects, whose own names count too.

use std::iter::Peekable;
use std::sync::Arc;

use rayon::iter::{ParallelBridge, ParallelIterator};
use serde::{Deserialize, Serialize};
use warcstore_common::{Sorted, Sorter};
use warcstore_content::name_of_picture;
use warcstore_format::surt::surt;
use warcstore_format::{Error, Result};
use warcstore_query::parts::{CaptureProse, Floor, Judgement, Prepared, QueryParts, SourceParts, TextTest};
use warcstore_query::{Capture, CaptureRecords, Query, Source};
use warcstore_store::key_prefix;
use warcstore_text::{Corpus, Evidence, Question, Snippet, Typed};

use crate::hits::{Finding, Hits, Ranking, SORT_BYTES, ShowingPage, Wanted, decoded};

/// At least this many of the best pages are read.
const FIRST_PAGES: usize = 1000;
/// If they show too few matching pictures, this many times as many are.
const WIDENING: usize = 8;

/// What one page says of a picture that matches.
#[derive(Serialize, Deserialize)]
struct Mention {
    evidence: Evidence,
    caption: Snippet,
    page: ShowingPage,
}

/// What has been read of the pages.
struct Mentions {
    /// Each item is the start of a picture's row keys, and then its [`Mention`], if it matches.
    sorter: Sorter,
    corpus: Corpus,
}

pub(crate) fn rank(source: &Source, query: &Query, typed: Typed, wanted: Wanted) -> Result<Hits> {
    let question = Question::parse(&[typed])?.for_a_picture();
    let selection = Prepared::for_ranking(&source.for_another_pass(), &query.clone().for_pictures())?;
    let of_pages = Query::all().with_question(question.for_pages_with_pictures());
    let pages = Prepared::for_ranking(source, &of_pages)?;
    let test = Arc::clone(pages.text_test().ok_or(Error::Interrupted)?);
    let mut count = FIRST_PAGES;
    loop {
        let floor = test.score_at(count);
        let mentions = Mentions::in_pages_above(floor, &pages, &test, &question)?;
        let mut joining = Joining {
            mentions: mentions.sorter.finish().map_err(Error::temporary)?.peekable(),
            corpus: mentions.corpus,
            question: &question,
            ranking: Ranking::among(&selection),
            shown: 0,
        };
        joining.add_all(&selection, wanted)?;
        if floor == 0.0 || joining.shown >= wanted.count() {
            return joining.ranking.finish(wanted, test, 0);
        }
        count = count.saturating_mul(WIDENING);
    }
}

impl Mentions {
    fn in_pages_above(
        floor: f32,
        pages: &Prepared,
        test: &TextTest,
        question: &Question,
    ) -> Result<Mentions> {
        let mentions = Mentions { sorter: Sorter::with_memory(SORT_BYTES), corpus: Corpus::new(question) };
        let mentions = parking_lot::Mutex::new(mentions);
        pages.captures_above(Floor { score: floor, ..Floor::NONE })?.captures.par_bridge().try_for_each(
            |page| {
                let page = page?;
                if matches!(test.judgement_of(&page), Some(Judgement::Scored(score)) if *score < floor) {
                    return Ok(());
                }
                let Some(prose) = page.tolerating_damage(|| page.prose())? else { return Ok(()) };
                let stemming = question.stemming_of(prose.text);
                for picture in page.pictures()? {
                    let evidence =
                        question.evidence_in(prose.title.unwrap_or_default(), &picture.caption, &stemming);
                    mentions.lock().corpus.add(&evidence);
                    let mut item = key_prefix(&surt(picture.url.as_bytes()));
                    let mention = question.is_matched_by(&evidence).then(|| {
                        let title = prose.title.map(str::to_owned);
                        let page = ShowingPage {
                            url: page.url().into_owned(),
                            title,
                            second: page.time().unix_seconds(),
                        };
                        Mention { evidence, caption: question.snippet_of(&picture.caption, &stemming), page }
                    });
                    warcstore_store::encode(&mention, &mut item);
                    mentions.lock().sorter.push(item).map_err(Error::temporary)?;
                }
                Ok::<(), Error>(())
            },
        )?;
        Ok(mentions.into_inner())
    }
}

struct Joining<'a> {
    mentions: Peekable<Sorted>,
    corpus: Corpus,
    question: &'a Question,
    ranking: Ranking,
    /// How many of the hits have a page.
    shown: u64,
}

/// Whether a capture holds a picture that its reader may see.
fn is_picture(capture: &Capture) -> bool {
    capture.mime().is_some_and(|mime| mime.starts_with("image/"))
        && capture.status().is_none_or(|status| (200..300).contains(&status) || status == 304)
        && !capture.is_blocked()
}

impl Joining<'_> {
    fn add_all(&mut self, selection: &Prepared, wanted: Wanted) -> Result<()> {
        let captures = selection.captures_above(Floor::NONE)?.captures;
        let mut pictures = captures.filter(|capture| capture.as_ref().map_or(true, is_picture)).peekable();
        while let Some(mut nearest) = pictures.next().transpose()? {
            let urlkey = nearest.urlkey().to_owned();
            let mut found = self.best_finding_of(&nearest)?;
            while let Some(next) =
                pictures.next_if(|next| next.as_ref().is_ok_and(|next| next.urlkey() == urlkey))
            {
                let next = next?;
                let Some(finding) = &mut found else { continue };
                if wanted.gives_every_capture {
                    self.push(&std::mem::replace(&mut nearest, next), finding)?;
                    continue;
                }
                finding.captures += 1;
                // Without a page, the latest is taken.
                let second = finding.page.as_ref().map_or(i64::MAX, |page| page.second);
                let distance = |capture: &Capture| capture.time().unix_seconds().abs_diff(second);
                if distance(&next) <= distance(&nearest) {
                    nearest = next;
                }
            }
            if let Some(finding) = found {
                self.push(&nearest, &finding)?;
            }
        }
        Ok(())
    }

    fn push(&mut self, picture: &Capture, finding: &Finding) -> Result<()> {
        self.shown += u64::from(finding.page.is_some());
        self.ranking.push(picture, finding)
    }

    /// The best that any page says of a picture, and of equally good ones the latest. Failing that, its name may match.
    fn best_finding_of(&mut self, picture: &Capture) -> Result<Option<Finding>> {
        let start = key_prefix(picture.urlkey());
        let mut best: Option<(f32, Mention)> = None;
        let mut is_mentioned = false;
        let is_due = |item: &std::io::Result<Vec<u8>>| {
            item.as_ref().map_or(true, |item| *item < start || item.starts_with(&start))
        };
        while let Some(item) = self.mentions.next_if(is_due) {
            let item = item.map_err(Error::temporary)?;
            let Some(rest) = item.strip_prefix(&start[..]) else { continue };
            is_mentioned = true;
            let Some(mention) = decoded::<Option<Mention>>(Some(rest))? else { continue };
            let score = self.corpus.score(self.question, &mention.evidence);
            if best
                .as_ref()
                .is_none_or(|(other, best)| (score, mention.page.second) > (*other, best.page.second))
            {
                best = Some((score, mention));
            }
        }
        if let Some((score, Mention { caption, page, .. })) = best {
            return Ok(Some(Finding { score, captures: 1, page: Some(page), caption: Some(caption) }));
        }
        // Its caption has its name, and also some word that the search rules out.
        if is_mentioned {
            return Ok(None);
        }
        let name = name_of_picture(&picture.url());
        let stemming = warcstore_text::Stemming::of(None);
        let evidence = self.question.evidence_in("", &name, &stemming);
        Ok(self.question.is_matched_by(&evidence).then(|| Finding {
            score: self.corpus.score(self.question, &evidence),
            captures: 1,
            page: None,
            caption: Some(self.question.snippet_of(&name, &stemming)),
        }))
    }
}
