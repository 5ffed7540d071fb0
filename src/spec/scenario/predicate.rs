//! The small language of gates and preconditions: `amount > 1000 or env == 'production'`.

use std::cmp::Ordering;
use std::sync::LazyLock;

use regex_lite::Regex;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::support::value::{self, Object};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Predicate {
    text: String,
    /// Alternatives, each a list of tests that must all pass.
    pub any: Vec<Vec<Test>>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Test {
    pub field: String,
    pub op: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value: Option<Value>,
    /// The argument of the call to compare with, in place of `value`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub arg: Option<String>,
}

impl Test {
    /// `None` where a side is missing, or an order is asked of something that is no number.
    fn passes(&self, subject: &Object, args: &Object) -> Option<bool> {
        let left = value::field(subject, &self.field)?;
        let right = self.arg.as_ref().map_or(self.value.as_ref(), |arg| value::field(args, arg))?;
        let order = || left.as_f64()?.partial_cmp(&right.as_f64()?);
        match self.op.as_str() {
            "==" => Some(value::same(left, right)),
            "!=" => Some(!value::same(left, right)),
            ">" => order().map(Ordering::is_gt),
            ">=" => order().map(Ordering::is_ge),
            "<" => order().map(Ordering::is_lt),
            "<=" => order().map(Ordering::is_le),
            _ => None,
        }
    }

    /// Whether a call needs review. What cannot be evaluated does.
    pub fn gates(any: &[Vec<Self>], args: &Object) -> bool {
        any.iter().any(|all| all.iter().all(|test| test.passes(args, args).unwrap_or(true)))
    }

    /// Whether a record or a reply meets a condition. What cannot be evaluated does not.
    pub fn hold(any: &[Vec<Self>], subject: &Value, args: &Object) -> bool {
        let Some(subject) = subject.as_object() else { return false };
        any.iter().any(|all| all.iter().all(|test| test.passes(subject, args).unwrap_or(false)))
    }
}

impl Predicate {
    pub fn always() -> Self {
        Self { text: "always".to_owned(), any: vec![vec![]] }
    }

    pub fn gates(&self, args: &Object) -> bool {
        Test::gates(&self.any, args)
    }

    pub fn holds(&self, subject: &Value, args: &Object) -> bool {
        Test::hold(&self.any, subject, args)
    }

    pub fn tests(&self) -> impl Iterator<Item = &Test> {
        self.any.iter().flatten()
    }
}

/// One comparison and the word that follows it.
static TEST: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"^\s*([^\s=!<>'"()]+)\s*(==|!=|>=|<=|>|<)\s*('[^']*'|"[^"]*"|[^\s'"]+)(?:\s+(and|or)\s|\s*$)"#)
        .expect("the pattern is valid")
});

impl TryFrom<String> for Predicate {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let mut any = vec![vec![]];
        let mut rest = match text.trim() {
            "always" => return Ok(Self { text, any }),
            "never" => return Ok(Self { text, any: vec![] }),
            rest => rest,
        };
        loop {
            let found = TEST.captures(rest).ok_or_else(|| {
                format!("cannot read `{rest}`: write tests like `amount > 1000 or env == 'prod'`; a gate may also be `always` or `never`")
            })?;
            let (value, arg) = operand(&found[3])?;
            let test = Test { field: found[1].to_owned(), op: found[2].to_owned(), value, arg };
            if !["==", "!="].contains(&&*test.op) && test.value.as_ref().is_some_and(|value| !value.is_number()) {
                return Err(format!("`{}` compares numbers, and {} is not one", test.op, &found[3]));
            }
            any.last_mut().into_iter().for_each(|all| all.push(test.clone()));
            match found.get(4).map(|word| word.as_str()) {
                None => return Ok(Self { text, any }),
                Some("or") => any.push(vec![]),
                Some(_) => {}
            }
            rest = &rest[found[0].len()..];
        }
    }
}

fn operand(word: &str) -> Result<(Option<Value>, Option<String>), String> {
    if word.starts_with(['\'', '"']) {
        return Ok((Some(word[1..word.len() - 1].into()), None));
    }
    match (word.strip_prefix("args."), serde_json::from_str::<Value>(word)) {
        (Some(arg), _) => Ok((None, Some(arg.to_owned()))),
        (_, Ok(value)) if value.is_number() || value.is_boolean() => Ok((Some(value), None)),
        _ => Err(format!("`{word}` is not a number, `true`, `false`, a 'quoted string' or `args.NAME`")),
    }
}

impl From<Predicate> for String {
    fn from(predicate: Predicate) -> Self {
        predicate.text
    }
}

impl std::fmt::Display for Predicate {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn parse(text: &str) -> Result<Predicate, String> {
        text.to_owned().try_into()
    }

    #[test]
    fn and_binds_tighter_than_or_and_the_boundary_is_exact() {
        let gate = parse("amount > 1000 or env == 'a or b' and größe >= 2").unwrap();
        let gates = |args: Value| gate.gates(args.as_object().unwrap());
        assert!(!gates(json!({"amount": 1000, "env": "a or b", "größe": 1})));
        assert!(gates(json!({"amount": 1000.5, "env": "x", "größe": 1})));
        assert!(gates(json!({"amount": 1, "env": "a or b", "größe": 2})));
    }

    #[test]
    fn what_cannot_be_evaluated_closes_a_gate_and_fails_a_condition() {
        let predicate = parse("amount > 5").unwrap();
        assert!(predicate.gates(json!({"amount": "1"}).as_object().unwrap()));
        assert!(!predicate.holds(&json!({}), &Object::new()));
        assert!(!parse("state != 'off'").unwrap().holds(&Value::Null, &Object::new()));
    }

    #[test]
    fn nonsense_is_refused() {
        for text in ["", "amount", "a = 1", "a == prod", "a > 'x'", "a == 1 and", "a == 1 b == 2", "(a == 1)"] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
