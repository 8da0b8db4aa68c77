//! What the tool said.

use std::collections::BTreeMap;
use std::fmt;
use std::process::Output;

use serde_json::Value;

/// One run of the tool with `-json`.
pub struct Report {
    command: String,
    output: Output,
    /// Each line of its machine-readable output.
    pub messages: Vec<Value>,
}

impl Report {
    pub(super) fn new(command: String, output: Output) -> Self {
        let stdout = String::from_utf8_lossy(&output.stdout);
        let messages = stdout.lines().flat_map(serde_json::from_str).collect();
        Self {
            command,
            output,
            messages,
        }
    }

    /// Each error as `ADDRESS: SUMMARY: DETAIL`.
    pub fn errors(&self) -> Vec<String> {
        self.diagnostics("error")
    }

    /// Each warning likewise, but for the tool's own about development overrides.
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = self.diagnostics("warning");
        warnings.retain(|warning| !warning.contains("development overrides"));
        warnings
    }

    /// What was planned, by address: `create`, `update`, `replace`, `delete`, `import` and so on.
    pub fn changes(&self) -> BTreeMap<&str, &str> {
        let planned = self.of_type("planned_change").map(|m| &m["change"]);
        planned
            .map(|change| (text(&change["resource"]["addr"]), text(&change["action"])))
            .collect()
    }

    /// Demands one error that has all of `phrases`.
    #[track_caller]
    pub fn assert_error(&self, phrases: &[&str]) -> &Self {
        let is_there = any_says(&self.errors(), phrases);
        assert!(is_there, "no error says {phrases:?} in {self}");
        self
    }

    /// Demands one warning that has all of `phrases`.
    #[track_caller]
    pub fn assert_warning(&self, phrases: &[&str]) -> &Self {
        let is_there = any_says(&self.warnings(), phrases);
        assert!(is_there, "no warning says {phrases:?} in {self}");
        self
    }

    pub fn is_success(&self) -> bool {
        self.output.status.success()
    }

    #[track_caller]
    pub fn succeeded(self) -> Self {
        assert!(self.is_success(), "{self}");
        self
    }

    /// Demands a failure of the provider's own telling: no crash, and no breach of the protocol.
    #[track_caller]
    pub fn failed(self) -> Self {
        let errors = self.errors();
        assert!(!errors.is_empty(), "this should have failed: {self}");
        for sign in ["bug in the provider", "Plugin did not respond"] {
            assert!(!any_says(&errors, &[sign]), "{self}");
        }
        self
    }

    fn of_type(&self, name: &'static str) -> impl Iterator<Item = &Value> {
        self.messages.iter().filter(move |m| m["type"] == name)
    }

    fn diagnostics(&self, severity: &str) -> Vec<String> {
        let all = self.of_type("diagnostic").map(|m| &m["diagnostic"]);
        all.filter(|diagnostic| diagnostic["severity"] == severity)
            .map(|d| ["address", "summary", "detail"].map(|part| text(&d[part])))
            .map(|parts| parts.join(": "))
            .collect()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{} ({})", self.command, self.output.status)?;
        let (label, found) = match self.errors() {
            errors if errors.is_empty() => ("Warning", self.warnings()),
            errors => ("Error", errors),
        };
        found.iter().try_for_each(|d| writeln!(f, "{label}: {d}"))?;
        f.write_str(&String::from_utf8_lossy(&self.output.stderr))
    }
}

/// A saved plan.
pub struct Plan {
    pub report: Report,
    /// What `show -json` gives.
    pub json: Value,
}

impl Plan {
    /// One resource's `actions`, `before`, `after`, `after_unknown` and `replace_paths`.
    #[track_caller]
    pub fn change(&self, address: &str) -> &Value {
        let mut changes = self.json["resource_changes"]
            .as_array()
            .into_iter()
            .flatten();
        match changes.find(|change| change["address"] == address) {
            Some(change) => &change["change"],
            None => panic!("the plan has no {address}"),
        }
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn any_says(diagnostics: &[String], phrases: &[&str]) -> bool {
    (diagnostics.iter()).any(|said| phrases.iter().all(|phrase| said.contains(phrase)))
}
