//! The results of a search for words: hits with snippets beside their facets, or a grid of pictures.

use maud::{Markup, html};
use warcstore_format::Result;
use warcstore_query::Field;
use warcstore_search::{Hit, Hits, Search, Snippet};

use super::facets::Facets;
use super::selection::Selection;
use super::{counted, empty, pager, readable};
use crate::collection::View;
use crate::timeline::{path_to, route_to};

const PAGE_HITS: usize = 20;
const PAGE_PICTURES: usize = 24;

/// `downloads` gives the links that are shown beside the count.
pub(super) fn hits(
    view: &View,
    words: &str,
    selection: &Selection,
    page: usize,
    downloads: &dyn Fn(&Selection) -> Markup,
) -> Result<Markup> {
    let is_for_images = selection.get("images").is_some();
    let page_size = if is_for_images { PAGE_PICTURES } else { PAGE_HITS };
    let search =
        Search::new(words).any(selection.get("any").is_some()).fall_back_on_any(true).images(is_for_images);
    let query = selection.conditions().limit(page_size as u64 + 1);
    let mut found = search.skip(((page - 1) * page_size) as u64).run(&view.source, &query)?;
    let show = if is_for_images { picture } else { hit };
    let shown: Vec<Markup> =
        found.by_ref().take(page_size).map(|found| show(view, &found?)).collect::<Result<_>>()?;
    let has_more = found.next().is_some();
    let links =
        |pages| pager(page, pages, has_more, |page| format!("{}&page={page}", selection.search(view)));
    let past_the_end = empty(
        "This is past the last page",
        html! { a href=(selection.search(view)) { "Go to the first" } "." },
    );

    let results = if shown.is_empty() && page == 1 {
        let heading = if is_for_images { "No pictures match" } else { "No captures match" };
        empty(heading, html! { "Try other words, or fewer filters." })
    } else if is_for_images {
        html! { (links(None)) @if shown.is_empty() { (past_the_end) } @else { ol.pictures { @for one in shown { (one) } } } (links(None)) }
    } else {
        let as_searched =
            if found.has_fallen_back() { selection.with("any", "1") } else { selection.clone() };
        let facets = Facets::of(view, &as_searched.query()?)?;
        let links = links(Some((facets.urls as usize).div_ceil(PAGE_HITS)));
        html! {
            div.row { p role="status" { (counted(facets.captures, "capture")) } (downloads(&as_searched)) }
            div.results {
                // The facets come first, for the keyboard and for a phone, on which they are folded away.
                aside aria-label="Narrow the search" {
                    a.skip href="#hits" { "Skip to the hits" }
                    details.facets open { summary.button.quiet { "Narrow the search" } div.stack { (facets.markup(view, selection)) } }
                }
                div #hits .stack {
                    (links)
                    @if shown.is_empty() { (past_the_end) } @else { ol.card.hits { @for hit in shown { (hit) } } }
                    (links)
                }
            }
        }
    };
    Ok(html! {
        @if found.has_fallen_back() { p.card.wider { "Nothing has all those words. These have some of them, or other forms of them." } }
        (results)
        (caveats(&found))
    })
}

fn caveats(found: &Hits) -> Markup {
    html! {
        @if found.unreadable() > 0 { p.muted { (counted(found.unreadable(), "document")) " had no readable text, and cannot be found." } }
        @if !found.is_indexed() { p.muted { "This search had to read pages. " code { "warcstore index-text" } " makes it quick." } }
    }
}

fn marked(snippet: &Snippet) -> Markup {
    html! { @for (text, is_marked) in snippet.stretches() { @if is_marked { mark { (text) } } @else { (text) } } }
}

fn picture(view: &View, hit: &Hit) -> Result<Markup> {
    let capture = &hit.capture;
    let caption = hit.snippet()?;
    Ok(html! { li.card {
        a.picture href=(path_to(view, capture, "")?) {
            img src=(view.path_of(route_to(view, capture, "im_")?, &capture.url())) alt=(caption) loading="lazy";
        }
        p dir="auto" { (marked(&caption)) }
        @if let Some(page) = &hit.page {
            p { "On " a href=(view.path_of(page.time(), &page.url)) title=(page.url) { bdi { (page.title.as_deref().filter(|title| !title.is_empty()).unwrap_or(&page.url)) } } }
        }
        p.muted { (readable(capture.time())) " · " a href=(view.path_of("*", &capture.url())) { "History" } }
    } })
}

fn hit(view: &View, hit: &Hit) -> Result<Markup> {
    let capture = &hit.capture;
    let title = hit.capture.field(&Field::Title)?;
    let snippet = hit.snippet()?;
    let title = title
        .as_str()
        .filter(|title| !title.is_empty())
        .map_or(capture.url(), |title| title[..title.floor_char_boundary(300)].into());
    Ok(html! { li {
        h2 { a href=(path_to(view, capture, "")?) { bdi { (title) } } }
        p.muted { bdi { (capture.url()) } }
        p dir="auto" { (marked(&snippet)) }
        p.muted {
            (readable(capture.time())) " · " (capture.mime().unwrap_or("no type")) " · " (counted(hit.captures, "matching capture")) " · "
            a href=(view.path_of("*", &capture.url())) { "History" }
        }
    } })
}
