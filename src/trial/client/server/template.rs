//! Filling in a request's placeholders.

use anyhow::{Result, anyhow};
use serde_json::Value;

use super::path;
use super::reply::brief;
use crate::spec::adapter::optional;
use crate::support::value::{self, Object};

pub struct Scope(pub Object);

impl Scope {
    pub fn get(&self, placeholder: &str) -> Option<&Value> {
        let (root, rest) = placeholder.split_once('.').unwrap_or((placeholder, ""));
        let root = self.0.get(root)?;
        // A field that is there and null is a value too.
        path::last(root, rest).or_else(|| value::field(&self.0, placeholder))
    }

    /// The value of each placeholder, by its whole path. `request` names the request in an error.
    pub fn resolve<'a>(&self, request: &str, placeholders: impl IntoIterator<Item = &'a str>) -> Result<Object> {
        let resolve = |placeholder: &str| {
            let found = self.get(placeholder).ok_or_else(|| {
                let root = value::root(placeholder);
                let has = self.0.get(root).map_or_else(|| "missing".to_owned(), brief);
                anyhow!("`{request}` names {{{placeholder}}}, but `{root}` is {has}")
            })?;
            Ok((placeholder.to_owned(), found.clone()))
        };
        placeholders.into_iter().map(resolve).collect()
    }

    /// A body with its placeholders filled. A member or item that is `{path?}` is left out if nothing is there.
    pub fn render(&self, template: &Value, resolved: &Object) -> Option<Value> {
        Some(match template {
            Value::Array(items) => items.iter().filter_map(|item| self.render(item, resolved)).collect(),
            Value::Object(members) => members
                .iter()
                .filter_map(|(name, item)| Some((value::fill(name, resolved), self.render(item, resolved)?)))
                .collect(),
            leaf => match leaf.as_str().and_then(optional) {
                Some(placeholder) => self.get(placeholder).filter(|found| !found.is_null())?.clone(),
                None => value::render(leaf, resolved),
            },
        })
    }
}
