//! Tells a credential by the name that it is given under, or by its place in a URL.

use std::ops::Range;
use std::sync::LazyLock;

use regex_lite::Regex;

/// A word of a name that ends so names a credential, as in `PGPASSWORD`.
const ENDINGS: &str =
    "key keys token secret secrets password passwords passwd passphrase passcode credential credentials requirepass";
/// These do only as whole words.
const WORDS: &str = "pass pwd pw pin pat salt";
/// These do only as the last word.
const LAST_WORDS: &str = "auth authorization bearer jwt cookie tokens";
/// With one of these as its last word, a name is only about a credential.
const ABOUT: &str = "url uri endpoint host domain header name file path dir folder sock type kind mode method scheme \
    provider algorithm alg field column param prefix ttl expiry expires lifetime timeout seconds minutes length size \
    limit version enabled required user username email audience issuer scope scopes";
/// A key with one of these words before it opens nothing.
const NO_LOCK: &str = "sort partition routing cache foreign max";
/// With one of these it is no secret, whatever its value.
const OPEN: &str = "idempotency idempotent dedupe dedup public publishable";
const SWITCHES: &str = "true false on off yes no none null 0 1";

/// A segment of a path that is this long and holds a digit may be a token, as in a webhook's address.
const TOKEN: usize = 20;

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

static URL: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"://(?:([^\s:/@"']*)(?::(?:([^\s/]*)|(\d*[^\s/@\d][^\s@]*)))?@)?([^\s"'?]*)"#));
/// `NAME=VALUE`, as in a query, a connection string or a shell's line, and `"NAME": "VALUE"`.
static PAIR: LazyLock<Regex> = LazyLock::new(|| pattern(r#"^(?:=|" *: *)(?:"([^"]*)"|'([^']*)'|([^\s;&"',}]+))"#));
static NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"[A-Za-z][\w.-]*"));
static SCHEME: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:Bearer|Basic) +([\w.~+/=-]+)"));
static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| pattern(r"\{[a-z_]+(\.[\w.-]+)?\}|^\$(\{\w+\}|[A-Z_]+|\(.*)$"));
static FILE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(\.\.?|~)/|^(/[a-z0-9_.-]+){2,}$|\.(json|pem|key|p12|crt|txt)$"));
static RANDOM: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[\w+=-]{16,}$"));
static WORD: LazyLock<Regex> = LazyLock::new(|| pattern("[A-Z]?[a-z]+|[A-Z]+"));

#[derive(Debug, PartialEq)]
pub struct Credential<'a> {
    /// A part of the text in which it was found.
    pub value: &'a str,
    /// What to call it, in lower case and with `_`.
    pub name: String,
    /// It is a URL's password.
    pub is_in_url: bool,
}

impl<'a> Credential<'a> {
    pub fn new(name: &str, value: &'a str) -> Self {
        let name = name.trim_start_matches('-').to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        Self { value, name, is_in_url: false }
    }
}

pub fn may_be_token(segment: &str) -> bool {
    segment.len() >= TOKEN && segment.contains(|c: char| c.is_ascii_digit())
}

/// Whether a program could also hold it as a name or a word of its own.
pub fn may_be_word(value: &str) -> bool {
    static NAMELIKE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:[A-Z]?[a-z]+|[_. -])+$|^[A-Z_]+$"));
    value.len() < 8 || value.len() < TOKEN && NAMELIKE.is_match(value)
}

/// Whether this part of a source file is a URL's password, or the value of a name that says so.
pub fn stands_as_credential(text: &str, place: Range<usize>) -> bool {
    static ASSIGNED: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"([\w.-]+)["'\]]*\s*[=:,]\s*["'](?:Bearer )?$|\b([A-Z_]+)=$|(--[\w-]+)[= ]$"#));
    let before = &text[text.floor_char_boundary(place.start.saturating_sub(100))..place.start];
    let name = ASSIGNED.captures(before).and_then(|found| found.iter().skip(1).flatten().next());
    before.ends_with(':') && text[place.end..].starts_with('@') || name.is_some_and(|it| names_credential(it.as_str()))
}

/// Whether it is one of the keys that Killpoint hands out.
pub fn is_dummy(value: &str) -> bool {
    ["killpoint", "for-trials-only"].contains(&value) || value.starts_with("sk_test_killpoint")
}

fn is_among(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

fn words(name: &str) -> Vec<String> {
    WORD.find_iter(name).map(|word| word.as_str().to_lowercase()).collect()
}

fn is_credential_word(word: &str) -> bool {
    is_among(WORDS, word) || ENDINGS.split(' ').any(|ending| word.ends_with(ending))
}

fn names_credential(name: &str) -> bool {
    let words = words(name);
    let Some(last) = words.last() else { return false };
    let Some(word) =
        Some(last).filter(|last| is_among(LAST_WORDS, last)).or(words.iter().rfind(|it| is_credential_word(it)))
    else {
        return false;
    };
    let has = |list| words.iter().any(|word| is_among(list, word));
    let opens_nothing =
        is_among("key keys tokens", word) && has(NO_LOCK) || is_among("key keys token", word) && has(OPEN);
    !is_among(ABOUT, last) && !opens_nothing
}

/// Where the name leaves a doubt, the value decides: `TOKEN_MAX_AGE=604800` is none, and `CACHE_KEY=9f86d081884c7d65` is.
fn is_credential(name: &str, value: &str) -> bool {
    let (words, digits) = (words(name), value.bytes().filter(u8::is_ascii_digit).count());
    let hints = |word: &String| is_credential_word(word) || is_among(LAST_WORDS, word);
    match names_credential(name) {
        true => digits < value.len() || value.len() >= TOKEN / 2 || words.last().is_some_and(hints),
        false => {
            digits > 0
                && RANDOM.is_match(value)
                && words.iter().any(hints)
                && !words.iter().any(|it| is_among(OPEN, it))
        }
    }
}

fn may_be_credential(value: &str) -> bool {
    let is_other = is_among(SWITCHES, &value.to_lowercase()) || PLACEHOLDER.is_match(value) || is_dummy(value);
    !value.trim().is_empty() && !is_other && value != super::MASK
}

/// The whole value comes first, if that is one.
pub fn in_variable<'a>(name: &str, value: &'a str) -> Vec<Credential<'a>> {
    let mut found = Vec::new();
    if is_credential(name, value) && !value.contains("://") && !FILE.is_match(value) {
        let items = value.split(',').map(str::trim).filter(|item| item.len() < value.len() && item.len() >= TOKEN / 2);
        found.extend([value].into_iter().chain(items).map(|value| Credential::new(name, value)));
    }
    found.extend(within(name, value));
    found.retain(|credential| may_be_credential(credential.value));
    found
}

/// Those in flags such as `--api-key KEY`, in assignments and in URLs, also inside a line for a shell.
pub fn in_command(words: &[String]) -> Vec<Credential<'_>> {
    static FLAG: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"\s(--?[\w-]+) +(?:"([^"]*)"|'([^']*)'|([^\s;&"'-][^\s;&"']*))"#));
    let mut found = Vec::from_iter(words.iter().flat_map(|word| within("url", word)));
    for (before, word) in words.iter().zip(words.iter().skip(1)) {
        if before.starts_with('-') && !before.contains('=') && !word.starts_with('-') && names_credential(before) {
            found.extend(in_variable(before, word));
        }
        for flag in FLAG.captures_iter(word).filter(|flag| names_credential(&flag[1])) {
            found.extend(flag.iter().skip(2).flatten().flat_map(|value| in_variable(&flag[1], value.as_str())));
        }
    }
    found.retain(|credential| may_be_credential(credential.value));
    found
}

fn within<'a>(name: &str, text: &'a str) -> Vec<Credential<'a>> {
    let mut found = Vec::new();
    let is_hook = names_credential(name) || name.to_lowercase().contains("hook");
    for url in URL.captures_iter(text) {
        let part = |at| url.get(at).map(|part| part.as_str());
        let password = part(2).or(part(3)).map(|password| Credential::new(&format!("{name}_password"), password));
        found.extend(password.map(|password| Credential { is_in_url: true, ..password }));
        let segments = part(4).filter(|_| is_hook).into_iter().flat_map(|path| path.split('/').skip(1));
        let tokens = part(1).into_iter().chain(segments).filter(|part| may_be_token(part));
        found.extend(tokens.map(|token| Credential::new(&format!("{name}_token"), token)));
    }
    for inner in NAME.find_iter(text).filter(|inner| names_credential(inner.as_str())) {
        let values = PAIR.captures(&text[inner.end()..]).and_then(|pair| pair.iter().skip(1).flatten().next());
        found.extend(values.into_iter().flat_map(|value| in_variable(inner.as_str(), value.as_str())));
    }
    let tokens = SCHEME.captures_iter(text).filter_map(|header| Some(header.get(1)?.as_str()));
    let tokens = tokens.filter(|token| names_credential(name) || token.contains(|c: char| !c.is_ascii_alphabetic()));
    found.extend(tokens.filter(|token| !token.ends_with('.')).map(|token| Credential::new(name, token)));
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEY: &str = "0123456789abcdef";

    fn values(found: Vec<Credential<'_>>) -> Vec<&str> {
        found.into_iter().map(|credential| credential.value).collect()
    }

    #[test]
    fn a_name_tells_a_credential_from_what_is_only_about_one() {
        let named =
            "PAY_KEY apiKey PGPASSWORD DB_PASS SECRET_KEY_BASE AWS_ACCESS_KEY_ID gh.token API_KEY_2 CACHE_PASSWORD";
        named.split(' ').for_each(|name| assert_eq!(values(in_variable(name, "opensesame")), ["opensesame"], "{name}"));
        let others = "API_TOKEN_HEADER SORT_KEY TOKEN_URL IDEMPOTENCY_KEY MAX_TOKENS TOKENIZER AUTHOR BYPASS KEY_FILE";
        others.split(' ').for_each(|name| assert_eq!(in_variable(name, "opensesame"), [], "{name}"));
        for (name, value) in [("TOKEN_MAX_AGE", "604800"), ("AUTH_BACKEND", "database"), ("IDEMPOTENCY_KEY", KEY)] {
            assert_eq!(in_variable(name, value), [], "{name}");
        }
        ["CACHE_KEY", "TOKEN_OF_USER"].iter().for_each(|name| assert_eq!(values(in_variable(name, KEY)), [KEY]));
        for value in ["{token}", "true", "", "./key.pem", "/run/secrets/key", "${OTHER}", "sk_test_killpoint_hook"] {
            assert_eq!(in_variable("API_KEY", value), [], "{value}");
        }
    }

    #[test]
    fn a_value_under_any_name_may_hold_one() {
        let cases: [(&str, &str, &[&str]); 11] = [
            ("DB", "postgres://app:s3:cr@t@db.test:5432/app", &["s3:cr@t"]),
            ("DB", "redis://:a/b+c@db.test/0", &["a/b+c"]),
            ("DB", "http://db.test:8080/users/ada@example.test", &[]),
            ("DB", "postgres://app@127.0.0.1:{ports.db}/app?sslmode=off&password=pw", &["pw"]),
            ("DB", "Server=db.test;User Id=app;Password=pw;", &["pw"]),
            ("CONFIG", r#"{"user": "ada", "api_key": "a b"}"#, &["a b"]),
            ("DSN", "https://0123456789abcdef0123@errors.test/7", &["0123456789abcdef0123"]),
            ("CHAT_WEBHOOK_URL", "https://chat.test/T1/0123456789abcdef0123", &["0123456789abcdef0123"]),
            ("TOKEN_URL", "https://login.test/0123456789abcdef0123/token", &[]),
            ("AUTH_HEADER", "Bearer abc123", &["abc123"]),
            ("GREETING", "Basic plan", &[]),
        ];
        cases.iter().for_each(|(name, value, found)| assert_eq!(values(in_variable(name, value)), *found, "{value}"));
    }

    #[test]
    fn a_command_holds_them_in_flags_assignments_and_urls() {
        let line =
            "app --token=one --api-key two --auth --port 80 -c 'PGPASSWORD=three psql db://a:four@b --secret \"5 5\"'";
        assert_eq!(values(in_command(&shlex::split(line).unwrap())), ["one", "four", "three", "two", "5 5"]);
    }
}
