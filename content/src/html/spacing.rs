//! White space, as a browser shows it.

/// What a reader sees between two texts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Gap {
    #[default]
    None,
    /// That beside a float. It parts words, unless the float is just the first letter of one.
    Float,
    Word,
    Line,
}

pub(super) fn push_gap(text: &mut Vec<u8>, gap: Gap) {
    if gap == Gap::Float {
        let last_word = text.iter().rev().take_while(|byte| !byte.is_ascii_whitespace());
        // The other bytes go on with a character of UTF-8.
        if last_word.filter(|&&byte| byte & 0xc0 != 0x80).nth(1).is_none() {
            return;
        }
    }
    match (gap, text.last_mut()) {
        (Gap::None, _) | (_, None) => {}
        (Gap::Float | Gap::Word, Some(last)) if last.is_ascii_whitespace() => {}
        (Gap::Float | Gap::Word, Some(_)) => text.push(b' '),
        (Gap::Line, Some(last)) if last.is_ascii_whitespace() => *last = b'\n',
        (Gap::Line, Some(_)) => text.push(b'\n'),
    }
}

/// Like [`push_collapsed`], but line ends stay.
pub(super) fn push_lines(text: &mut Vec<u8>, more: &[u8]) {
    for line in more.split_inclusive(|&byte| byte == b'\n') {
        push_collapsed(text, line);
        if line.ends_with(b"\n") {
            push_gap(text, Gap::Line);
        }
    }
}

/// An attribute's value with its white space collapsed, as in a page's text.
pub(crate) fn as_shown(text: &str) -> String {
    let mut shown = Vec::new();
    push_collapsed(&mut shown, text.as_bytes());
    string_of(shown.trim_ascii_end())
}

/// The same for each line of a text, without the empty ones.
pub(crate) fn lines_as_shown(text: &str) -> String {
    text.lines().map(as_shown).filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n")
}

pub(super) fn string_of(bytes: &[u8]) -> String {
    str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes).into_owned(), str::to_owned)
}

/// Adds text with each run of white space as one space, and none at the start of a line.
pub(super) fn push_collapsed(text: &mut Vec<u8>, more: &[u8]) {
    let mut is_after_space = text.last().is_none_or(u8::is_ascii_whitespace);
    if more.is_ascii() {
        // Each byte is written, and the next writes over one that is not wanted. That takes no branch, which a space would mispredict.
        let start = text.len();
        text.resize(start + more.len(), 0);
        let room = &mut text[start..];
        let mut length = 0;
        for &byte in more {
            let is_space = byte <= b' ';
            room[length] = byte.max(b' ');
            length += usize::from(!(is_space & is_after_space));
            is_after_space = is_space;
        }
        return text.truncate(start + length);
    }
    text.reserve(more.len());
    for &byte in more {
        let is_space = byte <= b' ';
        if !(is_space && is_after_space) {
            text.push(byte.max(b' '));
        }
        is_after_space = is_space || ((0x80..0xc0).contains(&byte) && respell_last(text));
    }
}

/// If `text` ends in a no-break or thin space, makes that a plain space, and if in an invisible word-break mark, drops
/// it, because nobody types these in a search. Returns whether such a change left a space at the end.
fn respell_last(text: &mut Vec<u8>) -> bool {
    let (length, is_space) = match text[..] {
        [.., 0xc2, 0xa0] => (2, true),
        [.., 0xe2, 0x80, 0x80..=0x8a | 0xaf] | [.., 0xe2, 0x81, 0x9f] => (3, true),
        [.., 0xc2, 0xad] => (2, false),
        [.., 0xe2, 0x80, 0x8b] | [.., 0xe2, 0x81, 0xa0] | [.., 0xef, 0xbb, 0xbf] => (3, false),
        _ => return false,
    };
    text.truncate(text.len() - length);
    let was_after_space = text.last().is_none_or(u8::is_ascii_whitespace);
    if is_space && !was_after_space {
        text.push(b' ');
    }
    is_space || was_after_space
}
