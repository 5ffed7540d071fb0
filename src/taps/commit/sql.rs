//! As much of SQL as it takes to see where transactions end. Whether one wrote is the server's to say.

use super::exchange::plain;
use crate::support::text;

/// The characters of a statement that are shown.
const SHOWN: usize = 200;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Verb {
    Begin,
    Commit,
    Rollback,
    /// It does the same inside a transaction as outside one.
    Data,
    /// Outside a transaction, it may commit by itself.
    Call,
    Other,
}

/// The statements of a query, each with its semicolon. Together they are the whole text.
pub fn split(text: &[u8]) -> Vec<&[u8]> {
    let (mut statements, mut start, mut at, mut depth) = (Vec::new(), 0, 0, 0);
    while at < text.len() {
        let token = token(&text[at..]);
        at += token.len();
        match token {
            b"(" => depth += 1,
            b")" => depth -= 1,
            // The body of a function, which has semicolons and an END of its own.
            _ if token.eq_ignore_ascii_case(b"atomic") => break,
            b";" if depth == 0 && words(&text[at..]).next().is_some() => {
                statements.push(&text[start..at]);
                start = at;
            }
            _ => {}
        }
    }
    statements.push(&text[start..]);
    statements
}

pub fn verb(statement: &[u8]) -> Verb {
    let words = Vec::from_iter(words(statement).take(3).map(<[u8]>::to_ascii_lowercase));
    let has = |word: &[u8]| words.iter().any(|own| own == word);
    match words.first().map_or(&[][..], Vec::as_slice) {
        b"begin" | b"start" => Verb::Begin,
        b"commit" | b"end" if !has(b"prepared") => Verb::Commit,
        b"rollback" | b"abort" if !has(b"to") => Verb::Rollback,
        b"select" | b"insert" | b"update" | b"delete" | b"merge" | b"with" | b"truncate" | b"execute" => Verb::Data,
        b"call" | b"do" => Verb::Call,
        _ => Verb::Other,
    }
}

/// On one line, for the timeline.
pub fn shown(statement: &[u8]) -> String {
    let words = Vec::from_iter(statement.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty()).take(SHOWN));
    text::clip(String::from_utf8_lossy(&words.join(&b' ')).trim_end_matches(';'), SHOWN)
}

/// The tables that a statement names as those that it writes, without their schemas.
pub fn written(mut statement: &[u8]) -> Vec<String> {
    let tokens = std::iter::from_fn(|| statement.split_off(..token(statement).len()).filter(|token| !token.is_empty()));
    let counts = |token: &&[u8]| !token[0].is_ascii_whitespace() && !token.eq_ignore_ascii_case(b"only");
    let tokens = Vec::from_iter(tokens.filter(counts));
    let is = |at: usize, words: &[&str]| words.iter().any(|word| tokens[at].eq_ignore_ascii_case(word.as_bytes()));
    let follows = |at: usize, words: &[&str]| at > 0 && is(at - 1, words);
    let precedes_table = |at: &usize| {
        is(*at, &["into"]) && follows(*at, &["insert", "merge", "ignore", "replace"])
            || is(*at, &["from"]) && follows(*at, &["delete"])
            || is(*at, &["update"]) && !follows(*at, &["for", "key", "do", "on", "then", "before", "after", "or"])
    };
    let table = |at: usize| match &tokens[at + 1..] {
        [_, b".", name, ..] | [name, ..] => {
            Some(plain(name.strip_prefix(b"\"").and_then(|name| name.strip_suffix(b"\"")).unwrap_or(name)))
        }
        [] => None,
    };
    (0..tokens.len()).filter(precedes_table).filter_map(table).filter(|name| !name.is_empty()).collect()
}

fn words(mut text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let tokens = std::iter::from_fn(move || text.split_off(..token(text).len()).filter(|token| !token.is_empty()));
    tokens.filter(|token| is_word(token[0]))
}

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii()
}

/// The word, quoted text, comment or single byte with which the text begins.
fn token(text: &[u8]) -> &[u8] {
    let past = |from: usize, end: &[u8]| {
        text[from..].windows(end.len()).position(|window| window == end).map_or(text.len(), |at| from + at + end.len())
    };
    let length = match text {
        [] => 0,
        [b'-', b'-', ..] => past(2, b"\n"),
        [b'/', b'*', ..] => {
            let (mut at, mut depth) = (2, 1);
            while depth > 0 && at < text.len() {
                let change = i32::from(text[at..].starts_with(b"/*")) - i32::from(text[at..].starts_with(b"*/"));
                (at, depth) = (at + if change == 0 { 1 } else { 2 }, depth + change);
            }
            at
        }
        [b'e' | b'E', b'\'', ..] => {
            let mut at = 2;
            while at < text.len() && (text[at] != b'\'' || text[at..].starts_with(b"''")) {
                at += if matches!(text[at], b'\\' | b'\'') { 2 } else { 1 };
            }
            text.len().min(at + 1)
        }
        [b'\'' | b'"', ..] => past(1, &text[..1]),
        [b'$', rest @ ..] => match rest.iter().position(|&byte| !is_word(byte)) {
            Some(name) if rest[name] == b'$' && !rest[0].is_ascii_digit() => past(name + 2, &text[..name + 2]),
            _ => 1,
        },
        [first, ..] if is_word(*first) => text.iter().take_while(|&&byte| is_word(byte) || byte == b'$').count(),
        _ => 1,
    };
    &text[..length]
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::Verb::*;
    use super::*;

    #[test]
    fn a_statement_names_the_tables_that_it_writes() {
        for (statement, tables) in [
            (r#"INSERT INTO "public"."Refund"(id) VALUES ('update x') ON CONFLICT (id) DO UPDATE SET a = 1"#, "refund"),
            ("with old as (delete from only jobs returning *) update app.audit set n = 1", "jobs audit"),
            ("select * from jobs for update skip locked -- update x", ""),
        ] {
            assert_eq!(written(statement.as_bytes()).join(" "), tables);
        }
    }

    #[test]
    fn only_a_real_semicolon_ends_a_statement() {
        for (text, verbs) in [
            ("BEGIN; insert into t values (1); /* a /* b; */ ; */ COMMIT; -- done;", &[Begin, Data, Commit][..]),
            (r#"select ';commit', "a;b", e'\';commit', E'''\';', 'a\'; end"#, &[Data, Commit]),
            ("do $x$ begin commit; $$; end $x$; select $1, a$b$; abort", &[Call, Data, Rollback]),
            ("create function f() returns int begin atomic select 1; end; select 1", &[Other]),
            ("create rule r as on insert to t do (select 1; select 2); rollback to s", &[Other, Other]),
            ("(select 1); commit prepared 'x'; start transaction", &[Data, Other, Begin]),
            ("", &[Other]),
        ] {
            assert_eq!(Vec::from_iter(split(text.as_bytes()).into_iter().map(verb)), verbs, "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(11), failure_persistence: None, ..Default::default() })]

        #[test]
        fn the_statements_of_any_text_are_that_text(text in r#"([;'"$\\()eé1 \n]|/\*|\*/|--|end){0,24}"#) {
            let statements = split(text.as_bytes());
            prop_assert!(statements.iter().all(|statement| verb(statement) != Begin));
            prop_assert_eq!(statements.concat(), text.as_bytes());
        }
    }
}
