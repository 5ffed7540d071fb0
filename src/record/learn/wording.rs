//! Learns the template of a text that the app sends, from several samples of it.

use std::sync::LazyLock;

use regex_lite::Regex;

use super::{places, tree};
use crate::spec::scenario::{ANY_TEXT, Field};
use crate::support::value::{self, Object};

/// Of a longer text, only the arguments in it are checked.
const LONGEST: usize = 300;
const DAYS: [&str; 7] = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];

/// A text, and the arguments of the call for which it was sent.
pub type Worded<'a> = (&'a str, &'a Object);

#[derive(Clone, PartialEq)]
enum Piece {
    Literal(String),
    Arg(String),
    Any,
}

/// With `{NAME}` for each argument and `{*}` for what differs from run to run. `same` was sent for the same call on
/// another day, and `varied` for a call with other values.
pub fn template(own: Worded<'_>, same: Option<Worded<'_>>, varied: Option<Worded<'_>>) -> String {
    let mut pieces = split(own);
    for piece in &mut pieces {
        let Piece::Literal(word) = piece else { continue };
        let is_untried = same.is_none() && tree::has_digit(word);
        if is_untried
            || is_counter(word)
            || is_date(word)
            || word.contains('{')
            || DAYS.iter().any(|day| word.contains(day))
        {
            *piece = Piece::Any;
        }
    }
    same.into_iter().for_each(|same| keep_shared(&mut pieces, &split(same), |_| false));
    let for_this_call = pieces.clone();
    // A figure that is worked out from a number, such as `$20.00`, is the same whenever that number is.
    varied.into_iter().for_each(|varied| keep_shared(&mut pieces, &split(varied), tree::has_digit));
    let only_args =
        Vec::from_iter(pieces.iter().map(|it| if matches!(it, Piece::Arg(_)) { it.clone() } else { Piece::Any }));
    let fits =
        |template: &String| [own].into_iter().chain(same).all(|(text, args)| Field::fits_text(template, args, text));
    let is_short = own.0.len() <= LONGEST || for_this_call.len() < 20;
    [is_short.then(|| join(&pieces)), Some(join(&only_args))]
        .into_iter()
        .flatten()
        .find(fits)
        .unwrap_or(ANY_TEXT.into())
}

/// Two replays begin on one day, so they do not show a date for what it is.
pub fn is_date(word: &str) -> bool {
    static DATE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\d{4}[-/]\d\d[-/]\d\d|\d\d?[./]\d\d?[./]\d{4}").expect("the pattern is valid"));
    DATE.is_match(word)
}

/// A number that counts jobs or tries is the same in every plain run, and another after a fault.
pub fn is_counter(word: &str) -> bool {
    static COUNTER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^\D*0*\d\D*$|0000\d$").expect("the pattern is valid"));
    !word.contains('@') && COUNTER.is_match(word)
}

fn split((text, args): Worded<'_>) -> Vec<Piece> {
    let parts = places::parts(args).into_iter().filter(|(_, part)| part.is_string() || part.is_number());
    let mut parts = Vec::from_iter(parts.map(|(name, part)| (name, value::text(part))).filter(|(_, it)| it.len() > 1));
    parts.sort_by_key(|(_, part)| std::cmp::Reverse(part.len()));
    let (mut pieces, mut word, mut at) = (Vec::new(), String::new(), 0);
    while let Some(sign) = text[at..].chars().next() {
        let stands_alone = |part: &str| {
            let is_joined = |one: Option<char>, other: Option<char>| {
                [one, other].iter().all(|it| it.is_some_and(char::is_alphanumeric))
            };
            !is_joined(text[..at].chars().last(), Some(sign))
                && !is_joined(part.chars().last(), text[at + part.len()..].chars().next())
        };
        let arg = parts.iter().find(|(_, part)| text[at..].starts_with(part) && stands_alone(part));
        if arg.is_some() || sign.is_whitespace() {
            pieces.extend((!word.is_empty()).then(|| Piece::Literal(std::mem::take(&mut word))));
        }
        match arg {
            Some((name, _)) => pieces.push(Piece::Arg(name.clone())),
            None if sign.is_whitespace() => pieces.push(Piece::Literal(sign.into())),
            None => word.push(sign),
        }
        at += arg.map_or(sign.len_utf8(), |(_, part)| part.len());
    }
    pieces.extend((!word.is_empty()).then_some(Piece::Literal(word)));
    pieces
}

/// Frees each piece that the other text does not have, unless it `stays`.
fn keep_shared(pieces: &mut [Piece], other: &[Piece], stays: fn(&str) -> bool) {
    let is_aligned = pieces.len() == other.len();
    for (at, piece) in pieces.iter_mut().enumerate() {
        let is_shared = if is_aligned { other[at] == *piece } else { other.contains(piece) };
        if !is_shared && !matches!(piece, Piece::Literal(word) if stays(word)) {
            *piece = Piece::Any;
        }
    }
}

fn join(pieces: &[Piece]) -> String {
    let mut text = String::new();
    for piece in pieces {
        match piece {
            Piece::Literal(word) => text += word,
            Piece::Arg(name) => text += &format!("{{{name}}}"),
            Piece::Any if text.trim_end().ends_with(ANY_TEXT) => text.truncate(text.trim_end().len()),
            Piece::Any => text += ANY_TEXT,
        }
    }
    text
}
