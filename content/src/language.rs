//! Telling the language of a text.

use whatlang::Lang;

/// The language is judged from this many bytes of text. More cost time and change little.
const SAMPLE_BYTES: usize = 4096;

/// The two-letter code of each language, before the three-letter one that the field `language` gives.
const SHORT_CODES: &str = "af:afr ak:aka am:amh ar:ara az:aze be:bel bg:bul bn:ben ca:cat cs:ces cy:cym da:dan de:deu \
    el:ell en:eng eo:epo es:spa et:est fa:pes fi:fin fr:fra gu:guj he:heb hi:hin hr:hrv hu:hun hy:hye id:ind it:ita \
    ja:jpn jv:jav ka:kat km:khm kn:kan ko:kor la:lat lt:lit lv:lav mk:mkd ml:mal mr:mar my:mya nb:nob ne:nep nl:nld \
    no:nob or:ori pa:pan pl:pol pt:por ro:ron ru:rus si:sin sk:slk sl:slv sn:sna sr:srp sv:swe ta:tam te:tel th:tha \
    tk:tuk tl:tgl tr:tur uk:ukr ur:urd uz:uzb vi:vie yi:yid zh:cmn zu:zul";

/// The languages that Common Crawl labels with their macrolanguage, as pairs of our code and theirs.
const WIDER_CODES: [(&str, &str); 3] = [("cmn", "zho"), ("pes", "fas"), ("nob", "nor")];

/// The ISO 639-3 code, unless the text is too short or too mixed to tell.
pub fn language_of(prose: &str) -> Option<&'static str> {
    guess_language(prose)?.if_sure()
}

/// The language that a text is most like.
#[derive(Clone, Copy)]
pub struct LanguageGuess {
    /// Its ISO 639-3 code.
    pub code: &'static str,
    is_sure: bool,
}

impl LanguageGuess {
    /// The code, unless the text is too short or too mixed to tell.
    pub fn if_sure(self) -> Option<&'static str> {
        self.is_sure.then_some(self.code)
    }
}

/// Returns `None` for a text without letters.
pub fn guess_language(prose: &str) -> Option<LanguageGuess> {
    // The middle of a page is less likely to be menus.
    let start = prose.floor_char_boundary(prose.len().saturating_sub(SAMPLE_BYTES) / 2);
    let sample = &prose[start..prose.floor_char_boundary(start + SAMPLE_BYTES)];
    if let Some(language) = east_asian(sample) {
        return Some(LanguageGuess { code: language.code(), is_sure: true });
    }
    let guess = whatlang::detect(sample)?;
    Some(LanguageGuess { code: guess.lang().code(), is_sure: guess.confidence() >= 0.5 })
}

/// Detects Japanese, Korean and Chinese. whatlang goes by the one script with the most letters, but Japanese spreads
/// its letters over three scripts, and Korean over two.
fn east_asian(text: &str) -> Option<Lang> {
    if text.is_ascii() {
        return None;
    }
    let mut kana = 0;
    let mut hangul = 0;
    let mut han = 0;
    let mut others = 0;
    for letter in text.chars().filter(|character| character.is_alphabetic()) {
        *match letter {
            '\u{3040}'..='\u{30ff}' | '\u{ff66}'..='\u{ff9f}' => &mut kana,
            '\u{1100}'..='\u{11ff}' | '\u{ac00}'..='\u{d7af}' => &mut hangul,
            '\u{3400}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' => &mut han,
            _ => &mut others,
        } += 1;
    }
    // An East Asian character carries about as much as two letters of an alphabet, so it counts double.
    let all = kana + hangul + han;
    match kana.max(hangul) * 10 >= all {
        _ if all * 2 <= others => None,
        true if kana >= hangul => Some(Lang::Jpn),
        true => Some(Lang::Kor),
        false => Some(Lang::Cmn),
    }
}

/// The two-letter code for one of our three-letter ones.
pub fn short_language_code(code: &str) -> Option<&'static str> {
    SHORT_CODES
        .split(' ')
        .filter_map(|pair| pair.split_once(':'))
        .rfind(|(_, long)| *long == code)
        .map(|(short, _)| short)
}

/// The code that Common Crawl's files have for a language.
pub fn common_crawl_code(code: &str) -> &str {
    WIDER_CODES.iter().find(|(ours, _)| *ours == code).map_or(code, |(_, theirs)| theirs)
}

/// The ISO 639-3 code that we use for a language, given its two- or three-letter code or its English name.
pub fn language_code_for(text: &str) -> Option<&'static str> {
    let text = text.to_ascii_lowercase();
    let text = text.split(['-', '_']).next().unwrap_or_default();
    let short = SHORT_CODES.split(' ').find_map(|pair| pair.strip_prefix(text)?.strip_prefix(':'));
    let wider = WIDER_CODES.iter().find(|(_, theirs)| *theirs == text).map(|(ours, _)| *ours);
    let named = Lang::all()
        .iter()
        .find(|language| language.code() == text || language.eng_name().eq_ignore_ascii_case(text));
    short.or(wider).or(named.map(Lang::code))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_language_has_a_short_code() {
        let known: Vec<_> =
            SHORT_CODES.split(' ').filter_map(|pair| Lang::from_code(pair.split_once(':')?.1)).collect();
        assert_eq!(known.len(), SHORT_CODES.split(' ').count());
        assert!(Lang::all().iter().all(|language| known.contains(language)));
    }
}
