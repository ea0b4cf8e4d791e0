//! What a page's own CSS says about the gaps between its words.

use cssparser::{Delimiter, ParseError, Parser, Token};

use super::spacing::Gap;

/// Each element is tried against each rule, so there is a limit. Only rules that bear on gaps count.
const MAX_RULES: usize = 2000;

/// The declarations that bear on an element's text. Each is `None` if nothing was said about it.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Style {
    pub display: Option<Display>,
    pub is_invisible: Option<bool>,
    pub keeps_lines: Option<bool>,
    pub floats: Option<bool>,
    /// Whether it has a place of its own, or room at its sides.
    pub is_set_apart: Option<bool>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Display {
    None,
    Flowing(Gap),
    /// Each of its children is a box of its own, as with `flex` and `grid`.
    Arranging(Gap),
}

fn display_of(value: &str) -> Option<Display> {
    Some(match value {
        "none" => Display::None,
        "inline" | "contents" | "initial" => Display::Flowing(Gap::None),
        "inline-block" | "inline-table" | "table-cell" => Display::Flowing(Gap::Word),
        "block" | "list-item" | "table" | "table-row" | "flow-root" => Display::Flowing(Gap::Line),
        "inline-flex" | "inline-grid" => Display::Arranging(Gap::Word),
        "flex" | "grid" => Display::Arranging(Gap::Line),
        _ => return None,
    })
}

/// Whether a length is about as wide as a space, or wider.
fn is_wide(length: &str) -> bool {
    let (number, unit) =
        length.split_at(length.find(|c: char| c.is_ascii_alphabetic() || c == '%').unwrap_or(length.len()));
    number.parse().is_ok_and(|number: f32| number >= if matches!(unit, "px" | "pt") { 3.0 } else { 0.2 })
}

impl Style {
    /// Reads declarations, such as those of a `style` attribute.
    pub fn of(declarations: &str) -> Style {
        let mut style = Style::default();
        for (name, value) in declarations.split(';').filter_map(|declaration| declaration.split_once(':')) {
            // A comment may stand before the name.
            let name = name.rsplit('/').next().unwrap_or(name).trim().to_ascii_lowercase();
            let value = || value.split(['!', '/']).next().unwrap_or(value).trim().to_ascii_lowercase();
            let is_set_apart = match &*name {
                "display" => {
                    style.display = display_of(&value()).or(style.display);
                    false
                }
                "visibility" => {
                    style.is_invisible = Some(matches!(&*value(), "hidden" | "collapse"));
                    false
                }
                "white-space" => {
                    style.keeps_lines = Some(value().starts_with("pre") || value() == "break-spaces");
                    false
                }
                "float" => {
                    style.floats = Some(matches!(&*value(), "left" | "right"));
                    false
                }
                "position" => matches!(&*value(), "absolute" | "fixed"),
                "margin-left" | "margin-right" | "padding-left" | "padding-right" => is_wide(&value()),
                "margin" | "padding" => match value().split_whitespace().collect::<Vec<_>>()[..] {
                    [sides] | [_, sides] | [_, sides, _] => is_wide(sides),
                    [_, right, _, left] => is_wide(right) || is_wide(left),
                    _ => false,
                },
                _ => false,
            };
            if is_set_apart {
                style.is_set_apart = Some(true);
            }
        }
        style
    }

    /// This style, with what it does not say taken from a weaker one.
    pub fn over(self, weaker: Style) -> Style {
        Style {
            display: self.display.or(weaker.display),
            is_invisible: self.is_invisible.or(weaker.is_invisible),
            keeps_lines: self.keeps_lines.or(weaker.keeps_lines),
            floats: self.floats.or(weaker.floats),
            is_set_apart: self.is_set_apart.or(weaker.is_set_apart),
        }
    }
}

/// What selectors can call an element: its tag's name, `#` with its id, and `.` with each of its classes.
pub(super) type Names = Vec<String>;

/// The names that one element must have.
struct Compound {
    names: Names,
    /// Whether the next element of the selector must be its child, and not just any descendant.
    is_parent: bool,
}

struct Rule {
    selector: Vec<Compound>,
    style: Style,
}

/// The rules of a page's `style` elements that bear on gaps, the weakest first. It has only those whose selectors are made of
/// names, and none that depends on the screen's size.
#[derive(Default)]
pub(super) struct Sheet(Vec<Rule>);

fn selector_of(text: &str) -> Option<Vec<Compound>> {
    let mut selector: Vec<Compound> = Vec::new();
    for word in text.replace('>', " > ").split_whitespace() {
        if word == ">" {
            selector.last_mut()?.is_parent = true;
            continue;
        }
        if !word.chars().all(|letter| letter.is_alphanumeric() || "*.#-_".contains(letter)) {
            return None;
        }
        let spaced = word.replace('.', " .").replace('#', " #").replace('*', "");
        let name = |name: &str| {
            if name.starts_with(['.', '#']) { name.to_owned() } else { name.to_ascii_lowercase() }
        };
        selector.push(Compound { names: spaced.split_whitespace().map(name).collect(), is_parent: false });
    }
    (!selector.is_empty()).then_some(selector)
}

impl Rule {
    fn specificity(&self) -> [usize; 3] {
        let names = || self.selector.iter().flat_map(|compound| &compound.names);
        let [ids, classes] = ['#', '.'].map(|mark| names().filter(|name| name.starts_with(mark)).count());
        [ids, classes, names().count()]
    }

    /// `path` has the names of an element's ancestors, and then its own.
    fn matches(&self, mut path: &[Names]) -> bool {
        for (number, compound) in self.selector.iter().rev().enumerate() {
            let fits = |names: &Names| compound.names.iter().all(|name| names.contains(name));
            let reach = if number == 0 || compound.is_parent { 1 } else { path.len() };
            let Some(steps) = path.iter().rev().take(reach).position(fits) else { return false };
            path = &path[..path.len() - steps - 1];
        }
        true
    }
}

impl Sheet {
    pub fn of(texts: &[String]) -> Sheet {
        let mut sheet = Sheet::default();
        for text in texts {
            sheet.add_rules(&mut Parser::new(text));
        }
        sheet.0.sort_by_cached_key(Rule::specificity);
        sheet
    }

    fn add_rules(&mut self, parser: &mut Parser<'_>) {
        while self.0.len() < MAX_RULES && !parser.is_exhausted() {
            let prelude =
                parser.parse_until_before(Delimiter::CurlyBracketBlock | Delimiter::Semicolon, rest_of);
            if !matches!(parser.next(), Ok(Token::CurlyBracketBlock)) {
                continue;
            }
            let (Ok(prelude), Ok(block)) = (prelude, parser.parse_nested_block(rest_of)) else { continue };
            // Scripts and the reader's clicks undo what a sheet hides, so that text is kept.
            let mut style = Style { is_invisible: None, ..Style::of(block) };
            style.display.take_if(|display| *display == Display::None);
            if style != Style::default() {
                self.0.extend(
                    prelude.split(',').filter_map(selector_of).map(|selector| Rule { selector, style }),
                );
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The style of the last element of a path.
    pub fn style_of(&self, path: &[Names]) -> Style {
        let matching = self.0.iter().filter(|rule| rule.matches(path));
        matching.fold(Style::default(), |weaker, rule| rule.style.over(weaker))
    }
}

/// All that a parser has left, without the comments before it.
fn rest_of<'a>(parser: &mut Parser<'a>) -> Result<&'a str, ParseError<()>> {
    parser.skip_whitespace();
    let start = parser.position();
    while parser.next().is_ok() {}
    Ok(parser.slice_from(start))
}
