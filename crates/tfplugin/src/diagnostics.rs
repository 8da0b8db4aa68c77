//! Errors and warnings, and the attribute that each is about.

use std::fmt;

/// One step from a value to a part of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    /// An attribute or block, by name.
    Attribute(String),
    /// An element of a list.
    Index(usize),
    /// An element of a map.
    Key(String),
}

/// The way from a resource to one of its attributes, such as `disk[1].size`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Path(Vec<Step>);

impl Path {
    /// The path's steps, outermost first.
    pub fn steps(&self) -> &[Step] {
        &self.0
    }

    /// The path to an attribute or block below this one.
    pub fn attribute(&self, name: &str) -> Self {
        self.joined(Step::Attribute(name.to_owned()))
    }

    /// The path to an element of this list.
    pub fn index(&self, index: usize) -> Self {
        self.joined(Step::Index(index))
    }

    /// The path to an element of this map.
    pub fn key(&self, key: &str) -> Self {
        self.joined(Step::Key(key.to_owned()))
    }

    fn joined(&self, step: Step) -> Self {
        Self(self.0.iter().cloned().chain([step]).collect())
    }
}

impl From<&str> for Path {
    fn from(name: &str) -> Self {
        Self::default().attribute(name)
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, step) in self.0.iter().enumerate() {
            match step {
                Step::Attribute(name) if position == 0 => f.write_str(name)?,
                Step::Attribute(name) => write!(f, ".{name}")?,
                Step::Index(index) => write!(f, "[{index}]")?,
                Step::Key(key) => write!(f, "[{key:?}]")?,
            }
        }
        Ok(())
    }
}

/// Whether a diagnostic stops the run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    /// It does.
    Error,
    /// It does not.
    Warning,
}

/// A message for the user.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{summary}: {detail}")]
pub struct Diagnostic {
    /// Whether it stops the run.
    pub severity: Severity,
    /// What happened, in one line.
    pub summary: String,
    /// Why, and what to do.
    pub detail: String,
    /// The attribute concerned; empty for the whole resource.
    pub path: Path,
}

impl Diagnostic {
    /// An error.
    pub fn error(summary: impl Into<String>, detail: impl Into<String>) -> Self {
        Self {
            severity: Severity::Error,
            summary: summary.into(),
            detail: detail.into(),
            path: Path::default(),
        }
    }

    /// A warning.
    pub fn warning(summary: impl Into<String>, detail: impl Into<String>) -> Self {
        Self {
            severity: Severity::Warning,
            ..Self::error(summary, detail)
        }
    }

    /// An error about the value at `path`.
    pub fn invalid(path: impl Into<Path>, detail: impl Into<String>) -> Self {
        let path = path.into();
        Self::error(format!("Invalid value for {path}"), detail).at(path)
    }

    /// Points the diagnostic at an attribute.
    pub fn at(self, path: impl Into<Path>) -> Self {
        Self {
            path: path.into(),
            ..self
        }
    }
}

/// Everything that one request has to say.
pub type Diagnostics = Vec<Diagnostic>;

/// The outcome of a step that stops at its first error.
pub type Result<T> = std::result::Result<T, Diagnostic>;

pub(crate) fn has_errors(diagnostics: &[Diagnostic]) -> bool {
    diagnostics
        .iter()
        .any(|diagnostic| diagnostic.severity == Severity::Error)
}
