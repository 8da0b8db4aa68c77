//! What `check` prints.

use std::io::{self, Write};

use serde::Serialize;

use super::manifests::Manifest;
use crate::cloud::resolver::{Finding, Outcome};

#[derive(Default, Serialize)]
pub struct Report {
    objects: Vec<Checked>,
    failed: usize,
    skipped: usize,
}

#[derive(Serialize)]
struct Checked {
    file: String,
    kind: String,
    namespace: Option<String>,
    name: String,
    /// The Cluster for which a ClusterClass's template was patched.
    #[serde(skip_serializing_if = "Option::is_none")]
    cluster: Option<String>,
    ok: bool,
    findings: Vec<Finding>,
}

impl Report {
    pub fn add(&mut self, manifest: &Manifest, findings: Vec<Finding>) {
        let ok = findings.iter().all(|finding| finding.error().is_none());
        self.failed += usize::from(!ok);
        self.objects.push(Checked {
            file: manifest.file.clone(),
            kind: manifest.kind().to_owned(),
            namespace: manifest.namespace().map(str::to_owned),
            name: manifest.name().to_owned(),
            cluster: manifest.cluster.clone(),
            ok,
            findings,
        });
    }

    pub fn skip(&mut self) {
        self.skipped += 1;
    }

    pub fn is_empty(&self) -> bool {
        self.objects.is_empty()
    }

    pub fn is_ok(&self) -> bool {
        self.failed == 0
    }

    pub fn print(&self, as_json: bool) -> io::Result<()> {
        let out = &mut io::stdout().lock();
        if as_json {
            serde_json::to_writer_pretty(&mut *out, self)?;
            return writeln!(out);
        }
        for object in &self.objects {
            let namespace = object.namespace.as_ref().map(|it| format!("{it}/"));
            let (kind, mut name) = (&object.kind, namespace.unwrap_or_default() + &object.name);
            if let Some(cluster) = &object.cluster {
                name += &format!(", for Cluster {cluster}");
            }
            writeln!(
                out,
                "{kind} {name}: {}",
                if object.ok { "ok" } else { "FAILED" }
            )?;
            for finding in &object.findings {
                let mut indent = "  ";
                for line in describe(finding).lines() {
                    writeln!(out, "{}", format!("{indent}{line}").trim_end())?;
                    indent = "    ";
                }
            }
        }
        let (checked, failed, skipped) = (self.objects.len(), self.failed, self.skipped);
        writeln!(
            out,
            "\n{checked} checked, {failed} failed, {skipped} of other kinds skipped."
        )
    }
}

fn describe(Finding { field, outcome }: &Finding) -> String {
    let outcome = match outcome {
        Outcome::Found { kind, name, id } => match id {
            Some(id) => format!("{kind} {name:?}, ID {id}"),
            None => format!("{kind} {name:?}, which the cluster will make"),
        },
        Outcome::Failed { error: text } | Outcome::Note { note: text } => text.clone(),
    };
    match field.as_str() {
        "" => outcome,
        _ => format!("{field}: {outcome}"),
    }
}
