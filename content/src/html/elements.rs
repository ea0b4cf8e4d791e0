//! Which elements are open, and so how their text is shown.
//!
//! Pages leave out end tags, or have stray ones. This follows the HTML standard's rules for those as far as they bear on text.

use std::collections::HashSet;

use super::spacing::Gap;
use super::styles::{Display, Names, Sheet, Style};

/// Browsers nest no deeper either.
const MAX_DEPTH: usize = 512;
const MAX_CONTROLLED: usize = 10_000;

/// What the standard says of a kind of element.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    Inline,
    /// It is in a line, but in a box of its own.
    Boxed,
    Block,
    /// No end tag within it closes anything outside, unless that is a part of a table too.
    TablePart,
}

#[rustfmt::skip]
fn role_of(name: &[u8]) -> Role {
    match name {
        b"p" | b"div" | b"br" | b"li" | b"h1" | b"h2" | b"h3" | b"h4" | b"h5" | b"h6" | b"ul" | b"ol" | b"dl" | b"dt"
        | b"dd" | b"pre" | b"hr" | b"blockquote" | b"address" | b"article" | b"aside" | b"center" | b"details"
        | b"summary" | b"fieldset" | b"legend" | b"figure" | b"figcaption" | b"footer" | b"form" | b"header" | b"main"
        | b"nav" | b"option" | b"optgroup" | b"section" | b"textarea" | b"xmp" | b"listing" | b"plaintext" | b"dialog"
        | b"dir" | b"menu" | b"hgroup" | b"search" | b"noframes" => Role::Block,
        b"table" | b"caption" | b"thead" | b"tbody" | b"tfoot" | b"tr" | b"td" | b"th" => Role::TablePart,
        b"img" | b"image" | b"input" | b"button" | b"select" | b"svg" | b"text" | b"math" | b"video" | b"audio" | b"canvas"
        | b"iframe" | b"object" | b"applet" | b"embed" | b"meter" | b"progress" | b"marquee" | b"q" | b"noscript" => Role::Boxed,
        _ => Role::Inline,
    }
}

#[rustfmt::skip]
fn is_void(name: &[u8]) -> bool {
    matches!(name,
        b"br" | b"img" | b"image" | b"input" | b"meta" | b"link" | b"hr" | b"area" | b"base" | b"col" | b"embed" | b"param"
        | b"source" | b"track" | b"wbr" | b"frame" | b"basefont" | b"bgsound" | b"keygen"
        // These stay open to the end, and a page that hides them is waiting for its script.
        | b"html" | b"head" | b"body")
}

/// The open elements that a start tag ends.
fn ended_by(name: &[u8]) -> &'static [&'static [u8]] {
    match name {
        b"li" => &[b"li"],
        b"dt" | b"dd" => &[b"dt", b"dd"],
        b"td" | b"th" => &[b"td", b"th", b"caption"],
        b"tr" => &[b"td", b"th", b"tr", b"caption"],
        b"thead" | b"tbody" | b"tfoot" => &[b"td", b"th", b"tr", b"thead", b"tbody", b"tfoot", b"caption"],
        b"option" => &[b"option"],
        b"optgroup" => &[b"option", b"optgroup"],
        b"rb" | b"rt" | b"rp" => &[b"rb", b"rt", b"rp"],
        b"a" => &[b"a"],
        b"button" => &[b"button"],
        _ => &[],
    }
}

/// A tag's name in a form that is quick to compare. Any heading's end tag ends any other.
fn packed(name: &[u8]) -> u64 {
    let name = if let [b'h', b'1'..=b'6'] = name { b"h1" } else { name };
    name.iter().fold(0, |packed: u64, &byte| packed.wrapping_mul(131).wrapping_add(byte.into()))
}

/// The attributes of a start tag that bear on its text.
#[derive(Default)]
pub(super) struct Attributes<'a> {
    style: &'a [u8],
    id: &'a [u8],
    class: &'a [u8],
    controls: &'a [u8],
    is_hidden: bool,
    /// Whether it says that it is a tab, or a part of the page that opens.
    is_panel: bool,
}

impl<'a> Attributes<'a> {
    pub fn of(all: impl Iterator<Item = (&'a [u8], &'a [u8])>) -> Attributes<'a> {
        let mut found = Attributes::default();
        for (name, value) in all {
            match name {
                b"style" if found.style.is_empty() => found.style = value,
                b"id" => found.id = value,
                b"class" => found.class = value,
                b"aria-controls" | b"popovertarget" => found.controls = value,
                b"hidden" => found.is_hidden = !value.eq_ignore_ascii_case(b"until-found"),
                b"type" if value.eq_ignore_ascii_case(b"hidden") => found.is_hidden = true,
                b"role" => found.is_panel = value.eq_ignore_ascii_case(b"tabpanel"),
                _ => {}
            }
        }
        found
    }

    fn names(&self, tag: &[u8]) -> Names {
        let mut names =
            vec![String::from_utf8_lossy(tag).into_owned(), format!("#{}", String::from_utf8_lossy(self.id))];
        names.extend(String::from_utf8_lossy(self.class).split_whitespace().map(|class| format!(".{class}")));
        names
    }
}

/// How the text within an element is shown.
#[derive(Clone, Copy, Default)]
pub(super) struct Showing {
    /// How many of the elements around it are hidden by an attribute.
    hidden_depth: u16,
    is_invisible: bool,
    /// It is never a part of the text, as in a template, or a reading above a Japanese character.
    pub is_aside: bool,
    pub is_in_noscript: bool,
    pub keeps_lines: bool,
    arranges_children: bool,
}

struct Open {
    name: u64,
    role: Role,
    gap: Gap,
    showing: Showing,
}

#[derive(Default)]
pub(super) struct Elements {
    open: Vec<Open>,
    sheet: Sheet,
    /// If the sheet has rules, the names of the body and then of each open element.
    path: Vec<Names>,
    /// Whether the outermost hidden elements are shown after all.
    reveals: bool,
    /// The ids of the elements that a button opens.
    controlled: HashSet<Vec<u8>>,
}

impl Elements {
    pub fn new(sheet: Sheet, reveals: bool) -> Elements {
        let path = vec![vec!["html".to_owned()], vec!["body".to_owned()]];
        Elements { open: Vec::new(), sheet, path, reveals, controlled: HashSet::new() }
    }

    pub fn showing(&self) -> Showing {
        self.open.last().map(|open| open.showing).unwrap_or_default()
    }

    /// Whether an attribute hides the text that comes now.
    pub fn is_hiding(&self) -> bool {
        let showing = self.showing();
        self.takes_no_room(showing) || (showing.is_invisible && !self.reveals)
    }

    fn takes_no_room(&self, showing: Showing) -> bool {
        showing.hidden_depth > u16::from(self.reveals)
    }

    /// Opens an element, and gives the gap before it.
    pub fn start(&mut self, name: &[u8], attributes: &Attributes<'_>, is_empty: bool) -> Gap {
        let role = role_of(name);
        let ended = self.end_implied(name, role);
        if !attributes.controls.is_empty() && self.controlled.len() < MAX_CONTROLLED {
            self.controlled.extend(attributes.controls.split(u8::is_ascii_whitespace).map(<[u8]>::to_vec));
        }
        let style = self.style_of(name, attributes);
        let parent = self.showing();
        let is_hidden = style.display.map_or(attributes.is_hidden, |display| display == Display::None);
        let can_be_unfolded =
            || attributes.is_panel || (!attributes.id.is_empty() && self.controlled.contains(attributes.id));
        let is_preformatted = matches!(name, b"pre" | b"listing" | b"xmp" | b"plaintext" | b"textarea");
        let showing = Showing {
            hidden_depth: parent.hidden_depth + u16::from(is_hidden && !can_be_unfolded()),
            is_invisible: style.is_invisible.unwrap_or(parent.is_invisible),
            is_aside: parent.is_aside
                || matches!(name, b"template" | b"rt" | b"rp" | b"datalist" | b"annotation"),
            is_in_noscript: parent.is_in_noscript || name == b"noscript",
            keeps_lines: style.keeps_lines.unwrap_or(parent.keeps_lines || is_preformatted),
            arranges_children: matches!(style.display, Some(Display::Arranging(_))),
        };
        let mut gap = match (style.display, role) {
            (Some(Display::Flowing(gap) | Display::Arranging(gap)), _) if !is_void(name) => gap,
            (_, Role::Inline) => Gap::None,
            (_, Role::Boxed) => Gap::Word,
            _ if matches!(name, b"td" | b"th") => Gap::Word,
            _ => Gap::Line,
        };
        if style.floats == Some(true) && role == Role::Inline {
            gap = Gap::Float;
        } else if style.is_set_apart == Some(true) || parent.arranges_children || role == Role::Boxed {
            gap = gap.max(Gap::Word);
        }
        if self.takes_no_room(showing) || showing.is_aside {
            gap = Gap::None;
        }
        if !is_void(name) && !is_empty && self.open.len() < MAX_DEPTH {
            self.open.push(Open { name: packed(name), role, gap, showing });
        }
        gap.max(ended)
    }

    fn style_of(&mut self, name: &[u8], attributes: &Attributes<'_>) -> Style {
        let own = if attributes.style.is_empty() {
            Style::default()
        } else {
            Style::of(&String::from_utf8_lossy(attributes.style))
        };
        if self.sheet.is_empty() {
            return own;
        }
        self.path.truncate(2 + self.open.len());
        self.path.push(attributes.names(name));
        let mut of_sheet = self.sheet.style_of(&self.path);
        if name == b"body" {
            self.path[1] = attributes.names(name);
        }
        // Whether a page's sheet is read depends on its words, and that must not decide what is hidden.
        if attributes.is_hidden {
            of_sheet.display = None;
        }
        own.over(of_sheet)
    }

    /// Ends what a start tag ends, such as the paragraph or the cell before it.
    fn end_implied(&mut self, name: &[u8], role: Role) -> Gap {
        let ended = ended_by(name);
        let mut first = self.open.len();
        if !ended.is_empty() {
            let lists = [&b"table"[..], b"ul", b"ol", b"dl", b"select", b"ruby"].map(packed);
            for (depth, open) in self.open.iter().enumerate().rev() {
                let is_limit = match role {
                    Role::TablePart => open.name == lists[0],
                    Role::Inline => open.role != Role::Inline || lists.contains(&open.name),
                    _ => open.role == Role::TablePart || lists.contains(&open.name),
                };
                if is_limit {
                    break;
                } else if ended.iter().any(|&name| packed(name) == open.name) {
                    first = depth;
                }
            }
        }
        let ends_paragraph = name == b"table"
            || (role == Role::Block && !matches!(name, b"br" | b"textarea" | b"option" | b"optgroup"));
        if ends_paragraph
            && let Some(depth) = self.open[..first].iter().rposition(|open| open.role != Role::Inline)
            && self.open[depth].name == packed(b"p")
        {
            first = depth;
        }
        self.end_from(first)
    }

    fn end_from(&mut self, depth: usize) -> Gap {
        self.open.drain(depth..).map(|open| open.gap).max().unwrap_or_default()
    }

    /// Follows an end tag, and gives the gap that it makes.
    pub fn end(&mut self, name: &[u8]) -> Gap {
        let role = role_of(name);
        let wanted = packed(name);
        let is_limit = |open: &Open| match role {
            Role::TablePart => open.name == packed(b"table"),
            _ => open.role == Role::TablePart && name != b"template",
        };
        let found = self.open.iter().rposition(|open| open.name == wanted || is_limit(open));
        let Some(depth) = found.filter(|&depth| self.open[depth].name == wanted) else {
            let is_too_deep = self.open.len() == MAX_DEPTH && role != Role::Inline;
            let makes_line = matches!(name, b"p" | b"br") || is_too_deep;
            return if makes_line && !self.takes_no_room(self.showing()) { Gap::Line } else { Gap::None };
        };
        let has_open_block = self.open[depth..].iter().any(|open| open.role == Role::Block);
        if role != Role::Inline || !has_open_block || name == b"template" {
            return self.end_from(depth);
        }
        // A block outlasts an inline element that it started in, but is no longer hidden by that.
        let ended = self.open.remove(depth);
        let outer = depth.checked_sub(1).map(|depth| self.open[depth].showing).unwrap_or_default();
        for open in &mut self.open[depth..] {
            open.showing.hidden_depth -= ended.showing.hidden_depth - outer.hidden_depth;
        }
        if self.path.len() > 2 + depth {
            self.path.remove(2 + depth);
        }
        Gap::None
    }
}
