//! A length of time as people write it: `"30s"`, `"25h"`.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::{self, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use crate::support::console;

const EXAMPLES: &str = r#""500ms", "30s" or "25h""#;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(into = "String")]
pub struct Period(pub Duration);

impl Period {
    /// Keeps deadlines and the world's clock far from overflow.
    const LONGEST: Duration = Duration::from_secs(100 * 365 * 24 * 3600);

    pub const fn from_secs(seconds: u64) -> Self {
        Self(Duration::from_secs(seconds))
    }

    pub fn secs(self) -> u64 {
        self.0.as_secs()
    }
}

impl FromStr for Period {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match humantime::parse_duration(text) {
            Ok(duration) if duration <= Self::LONGEST => {
                if text.contains('M') {
                    let [minutes, months] = ["m", "months"].map(|unit| text.replace('M', unit));
                    console::warn(format!(
                        "in `{text}`, M means months: write \"{minutes}\" for minutes, or \"{months}\""
                    ));
                }
                Ok(Self(duration))
            }
            Ok(_) => Err(format!("`{text}` is longer than the limit of 100 years")),
            Err(_) => Err(format!("`{text}` is not a length of time: write it like {EXAMPLES}")),
        }
    }
}

impl<'de> Deserialize<'de> for Period {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Text;
        impl Visitor<'_> for Text {
            type Value = Period;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "a length of time with its unit, in quotes, such as {EXAMPLES}")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Period, E> {
                text.parse().map_err(E::custom)
            }
        }
        deserializer.deserialize_str(Text)
    }
}

impl From<Period> for String {
    fn from(span: Period) -> Self {
        span.to_string()
    }
}

impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        humantime::format_duration(self.0).fmt(f)
    }
}

impl JsonSchema for Period {
    fn schema_name() -> Cow<'static, str> {
        "Period".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        schemars::json_schema!({"type": "string", "examples": ["500ms", "30s", "25h"]})
    }
}
