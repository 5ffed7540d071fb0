//! The part of JSON Schema that the model APIs take for structured output: whether a value fits, and one that does.

use std::cell::Cell;

use regex_lite::Regex;
use serde_json::{Value, json};

use crate::support::{text, value};

/// A schema may refer to itself, so one question gets this many steps and levels.
const STEPS: usize = 10_000;
const DEPTH: usize = 32;
/// The most items or characters that a sample is padded to.
const LONGEST: usize = 1000;

const FORMATS: [(&str, &str); 10] = [
    ("date-time", "2027-01-15T08:00:00Z"),
    ("date", "2027-01-15"),
    ("time", "08:00:00Z"),
    ("duration", "PT1H"),
    ("email", "someone@example.test"),
    ("hostname", "example.test"),
    ("uri", "https://example.test/"),
    ("ipv4", "192.0.2.1"),
    ("ipv6", "2001:db8::1"),
    ("uuid", "00000000-0000-4000-8000-000000000000"),
];

pub struct Schema<'a> {
    root: &'a Value,
    steps: Cell<usize>,
}

impl<'a> Schema<'a> {
    pub fn new(root: &'a Value) -> Self {
        Self { root, steps: Cell::new(0) }
    }

    pub fn admits(self, value: &Value) -> bool {
        self.fits(self.root, value, 0)
    }

    /// The error names the first field that is missing or wrong, if the schema lists its fields.
    pub fn check(self, value: &Value) -> Result<(), String> {
        if self.fits(self.root, value, 0) {
            return Ok(());
        }
        let mut required = list(&self.root["required"]).iter().filter_map(Value::as_str);
        let missing = required.find(|name| value.get(name).is_none()).map(|name| format!("`{name}` is missing"));
        let wrong = value.as_object().into_iter().flatten().find_map(|(name, field)| {
            let own = self.root["properties"].get(name).unwrap_or(&self.root["additionalProperties"]);
            let why = match own {
                Value::Bool(_) => "is no field of the schema".to_owned(),
                _ => format!("must fit {}", text::clip(&own.to_string(), 600)),
            };
            (!self.fits(own, field, 1)).then(|| format!("`{name}` {why}"))
        });
        Err(missing.or(wrong).unwrap_or_else(|| format!("it must fit {}", text::clip(&self.root.to_string(), 600))))
    }

    /// The plainest value, with `prose` in its strings. It may still not fit: a pattern is not solved.
    pub fn sample(self, prose: &str) -> Value {
        self.make(self.root, prose, 0)
    }

    fn is_spent(&self, depth: usize) -> bool {
        self.steps.replace(self.steps.get() + 1) > STEPS || depth > DEPTH
    }

    fn referred(&self, schema: &Value) -> Option<&'a Value> {
        self.root.pointer(schema["$ref"].as_str()?.strip_prefix('#')?)
    }

    fn fits(&self, schema: &Value, value: &Value, depth: usize) -> bool {
        if self.is_spent(depth) || schema == false {
            return false;
        }
        let fits = |schema: &Value, value: &Value| self.fits(schema, value, depth + 1);
        let within = |low: &str, high: &str, size: f64| {
            schema[low].as_f64().is_none_or(|low| size >= low) && schema[high].as_f64().is_none_or(|high| size <= high)
        };
        let own = match value {
            Value::Null if schema["nullable"] == true => return true,
            Value::Number(number) => number.as_f64().is_some_and(|number| {
                within("minimum", "maximum", number)
                    && within("exclusiveMinimum", "exclusiveMaximum", number)
                    && ["exclusiveMinimum", "exclusiveMaximum"].iter().all(|end| schema[end].as_f64() != Some(number))
                    && schema["multipleOf"].as_f64().is_none_or(|step| (number / step).fract() == 0.0)
            }),
            Value::String(text) => {
                let pattern = schema["pattern"].as_str().and_then(|pattern| Regex::new(pattern).ok());
                within("minLength", "maxLength", text.chars().count() as f64)
                    && pattern.is_none_or(|pattern| pattern.is_match(text))
            }
            Value::Array(items) => {
                within("minItems", "maxItems", items.len() as f64)
                    && items.iter().enumerate().all(|(index, item)| fits(item_schema(schema, index), item))
            }
            Value::Object(fields) => {
                let of = |name| schema["properties"].get(name).unwrap_or(&schema["additionalProperties"]);
                list(&schema["required"]).iter().filter_map(Value::as_str).all(|name| fields.contains_key(name))
                    && fields.iter().all(|(name, field)| fits(of(name), field))
            }
            _ => true,
        };
        own && (list(&schema["type"]).is_empty() || list(&schema["type"]).iter().any(|kind| is_a(kind, value)))
            && schema.get("const").is_none_or(|only| value::same(only, value))
            && schema["enum"].as_array().is_none_or(|all| all.iter().any(|one| value::same(one, value)))
            && (options(schema).is_empty() || options(schema).iter().any(|option| fits(option, value)))
            && list(&schema["allOf"]).iter().chain(self.referred(schema)).all(|part| fits(part, value))
    }

    fn make(&self, schema: &Value, prose: &str, depth: usize) -> Value {
        // Null and an empty list are where a recursive schema ends.
        let is_null = |option: &Value| option["type"] == "null";
        if self.is_spent(depth) || options(schema).iter().any(is_null) {
            return Value::Null;
        }
        let make = |schema: &Value| self.make(schema, prose, depth + 1);
        if let Some(given) = schema.get("const").or(schema.get("default")).or(schema["enum"].get(0)) {
            return given.clone();
        }
        if let Some(inner) = self.referred(schema).or(options(schema).first()).or(schema["allOf"].get(0)) {
            return make(inner);
        }
        let size = |name: &str| schema[name].as_u64().map(|size| (size as usize).min(LONGEST));
        match list(&schema["type"]).first().and_then(Value::as_str).unwrap_or("object") {
            "string" => match FORMATS.iter().find(|(format, _)| schema["format"] == *format) {
                Some((_, example)) => (*example).into(),
                None => {
                    let length = prose.chars().count().max(size("minLength").unwrap_or(0));
                    String::from_iter(prose.chars().cycle().take(length.min(size("maxLength").unwrap_or(length))))
                        .into()
                }
            },
            "integer" | "number" => {
                let ends = ["minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum", "multipleOf"];
                let ends = Vec::from_iter(ends.iter().filter_map(|end| schema[end].as_f64()));
                let whole = ends.iter().flat_map(|end| [end.ceil(), end.ceil() + 1.0, end.floor() - 1.0]);
                let middle = json!(ends.iter().take(2).sum::<f64>() / 2.0);
                let mut numbers = [1.0].into_iter().chain(whole).map(|number| json!(number as i64)).chain([middle]);
                numbers.find(|number| self.fits(schema, number, depth)).unwrap_or_default()
            }
            "boolean" => false.into(),
            "array" => (0..size("minItems").unwrap_or(0)).map(|index| make(item_schema(schema, index))).collect(),
            "object" => {
                let required = list(&schema["required"]).iter().filter_map(Value::as_str);
                required.map(|name| (name, make(&schema["properties"][name]))).collect()
            }
            _ => Value::Null,
        }
    }
}

/// A keyword that holds one value or several.
fn list(value: &Value) -> &[Value] {
    match value {
        Value::Null => &[],
        Value::Array(items) => items,
        one => std::slice::from_ref(one),
    }
}

fn options(schema: &Value) -> &[Value] {
    list(schema.get("anyOf").unwrap_or(&schema["oneOf"]))
}

fn item_schema(schema: &Value, index: usize) -> &Value {
    schema["prefixItems"].get(index).unwrap_or(&schema["items"])
}

fn is_a(kind: &Value, value: &Value) -> bool {
    match value {
        Value::Null => kind == "null",
        Value::Bool(_) => kind == "boolean",
        Value::Number(number) => kind == "number" || kind == "integer" && !number.is_f64(),
        Value::String(_) => kind == "string",
        Value::Array(_) => kind == "array",
        Value::Object(_) => kind == "object",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sample_fits_and_a_near_miss_does_not() {
        let node = json!({"type": "object", "required": ["next", "rest"], "properties": {
            "next": {"anyOf": [{"$ref": "#/$defs/node"}, {"type": "null"}]}, "rest": {"type": "array", "items": {"$ref": "#"}}}});
        for (schema, miss) in [
            (json!({"type": "string", "minLength": 12, "maxLength": 13}), json!("short")),
            (json!({"type": "integer", "exclusiveMinimum": 5, "maximum": 9}), json!(5)),
            (json!({"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1}), json!(1)),
            (json!({"type": "array", "minItems": 2, "items": {"enum": ["a", "b"]}}), json!(["a", "c"])),
            (json!({"$ref": "#/$defs/node", "$defs": {"node": node}}), json!({"next": {"next": null}, "rest": []})),
            (json!({"type": "object", "properties": {}, "additionalProperties": false}), json!({"a": 1})),
        ] {
            assert!(Schema::new(&schema).admits(&Schema::new(&schema).sample("Done.")), "{schema}");
            assert!(!Schema::new(&schema).admits(&miss), "{schema}");
        }
    }

    #[test]
    fn a_schema_without_an_end_is_given_up() {
        let schema =
            json!({"required": ["a", "b"], "properties": {"a": {"$ref": "#"}, "b": {"$ref": "#"}}, "type": "object"});
        assert!(!Schema::new(&schema).admits(&Schema::new(&schema).sample("")));
    }

    #[test]
    fn a_misfit_is_named_by_its_field() {
        let schema =
            json!({"required": ["why"], "properties": {"why": {"minLength": 5}}, "additionalProperties": false});
        let check = |value| Schema::new(&schema).check(&value).err();
        assert_eq!(check(json!({})).unwrap(), "`why` is missing");
        assert_eq!(check(json!({"why": "no"})).unwrap(), r#"`why` must fit {"minLength":5}"#);
        assert_eq!(check(json!({"why": "because", "more": 1})).unwrap(), "`more` is no field of the schema");
        assert_eq!(check(json!({"why": "because"})), None);
    }
}
