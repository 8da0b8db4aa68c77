//! What is wrong with a configuration. All of it is reported at once.

use std::fmt::Display;
use std::time::Duration;

use anyhow::{Result, anyhow};

/// What `packer validate` gives for a string from a data source, which it does not run. For a number
/// it gives 0.
const UNKNOWN: &str = "<unknown>";

/// Packer's users leave an argument out by giving it an empty variable.
pub fn given(argument: &Option<String>) -> Option<&str> {
    argument.as_deref().filter(|text| !text.is_empty())
}

#[derive(Default)]
pub struct Problems(Vec<String>);

impl Problems {
    pub fn add(&mut self, path: &str, problem: impl Display) {
        let problem = problem.to_string();
        (self.0).push(format!("{path}: {}.", problem.trim_end_matches('.')));
    }

    /// None if `text` is absent, unknown or wrong.
    pub fn parse<'a, T, E: Display>(
        &mut self,
        path: &str,
        text: impl Into<Option<&'a str>>,
        parse: impl FnOnce(&'a str) -> Result<T, E>,
    ) -> Option<T> {
        let text = text.into().filter(|text| !text.contains(UNKNOWN))?;
        parse(text).map_err(|why| self.add(path, why)).ok()
    }

    pub fn duration(&mut self, path: &str, text: &Option<String>) -> Option<Duration> {
        self.parse(path, given(text), |text| {
            humantime::parse_duration(text)
                .map_err(|_| format!("{text:?} is not a duration, such as \"90s\" or \"1h30m\""))
        })
    }

    /// A time limit. As in Packer's other builders, 0 means the default.
    pub fn limit(&mut self, path: &str, text: &Option<String>, default: Duration) -> Duration {
        match self.duration(path, text) {
            None | Some(Duration::ZERO) => default,
            Some(limit) => limit,
        }
    }

    pub fn choice<T: Copy>(
        &mut self,
        path: &str,
        text: &Option<String>,
        choices: &[(&str, T)],
    ) -> Option<T> {
        self.parse(path, given(text), |text| {
            let choice = choices.iter().find(|(name, _)| *name == text);
            choice.map(|(_, value)| *value).ok_or_else(|| {
                let names = Vec::from_iter(choices.iter().map(|(name, _)| format!("{name:?}")));
                format!("{text:?} is not one of {}", names.join(", "))
            })
        })
    }

    pub fn or<T>(self, value: T) -> Result<T> {
        match &self.0[..] {
            [] => Ok(value),
            [only] => Err(anyhow!("{only}")),
            all => Err(anyhow!("{} problems:\n\n* {}", all.len(), all.join("\n* "))),
        }
    }
}
