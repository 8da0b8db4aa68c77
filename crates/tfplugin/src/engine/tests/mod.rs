//! The engine, driven as Terraform drives it, over a server that is one value in memory.

mod imports;

use std::collections::BTreeMap;
use std::sync::Mutex;

use serde_json::{Value as Json, json};

use super::upgrade::fit;
use crate::*;

#[derive(Clone, Default, Model)]
struct Settings {
    /// What goes wrong in an update: `ignore` or `halfway`.
    #[input]
    fault: Attr<String>,
}

#[derive(Clone, Default, Model)]
struct Part {
    /// Its label.
    #[arg(on_change = Update)]
    label: Attr<String>,
}

#[derive(Clone, Default, Model)]
struct Thing {
    /// Its ID.
    #[output]
    id: Attr<String>,
    /// Free text.
    #[arg(on_change = Update, conflicts_with(source))]
    note: Attr<String>,
    /// What it was made from.
    #[arg(on_change = Replace)]
    source: Attr<u32>,
    /// Its size.
    #[arg(default = 5, at_least = 1, on_change = Update)]
    size: Attr<i64>,
    /// Always stored as `raw`.
    #[arg(overridden = "It is always raw.", on_change = Update)]
    driver: Attr<String>,
    /// Its tags.
    #[arg(on_change = Update)]
    tags: Attr<BTreeMap<String, String>>,
    /// A secret.
    #[arg(write_only, on_change = Update)]
    secret: Attr<String>,
    /// Twice its size, and 1 more with a secret.
    #[output(follows(size))]
    cost: Attr<i64>,
    /// Its parts.
    #[block(on_change = Update)]
    part: Attr<Vec<Part>>,
}

struct Server {
    fault: String,
    held: Mutex<Thing>,
}

impl Provider for Server {
    type Settings = Settings;
    const DIALECT: Dialect = Dialect {
        same_text: |a, b| a.trim() == b.trim(),
        same_key: str::eq_ignore_ascii_case,
        check_text: |text| {
            if text.contains("]]>") {
                Err("No.".into())
            } else {
                Ok(())
            }
        },
    };

    async fn configure(settings: Settings) -> Result<Self> {
        let found = Thing {
            id: "7".into(),
            note: "found".into(),
            source: 3.into(),
            ..Thing::default()
        };
        Ok(Self {
            fault: settings.fault.text().to_owned(),
            held: Mutex::new(found),
        })
    }

    fn is_reachable(&self) -> bool {
        true
    }
}

impl Server {
    fn store(&self, thing: &Thing) {
        let tags = thing
            .tags
            .get()
            .into_iter()
            .flatten()
            .map(|(key, value)| (key.to_uppercase(), value.trim().to_owned()));
        *self.held.lock().unwrap() = Thing {
            driver: "raw".into(),
            tags: tags
                .chain([("FOREIGN".to_owned(), "x".to_owned())])
                .collect(),
            cost: thing
                .size
                .value()
                .map(|size| 2 * size + i64::from(thing.secret.is_set()))
                .into(),
            ..thing.clone()
        };
    }
}

impl Resource for Thing {
    type Provider = Server;
    type Model = Self;
    const NAME: &'static str = "thing";

    async fn plan(cx: &Context<Server>, plan: &mut Plan<Self>) -> Result<()> {
        if plan.planned.note.text() == "impossible" {
            cx.refuse(Diagnostic::error("Refused", "It cannot be."));
        }
        Ok(())
    }

    async fn create(cx: &Context<Server>, planned: &mut Self) -> Result<()> {
        planned.id = "7".into();
        cx.provider.store(planned);
        assert_ne!(planned.note.text(), "explode");
        Ok(())
    }

    async fn read(cx: &Context<Server>, _: &Self) -> Result<Option<Self>> {
        Ok(Some(cx.provider.held.lock().unwrap().clone()))
    }

    async fn update(cx: &Context<Server>, prior: &mut Self, planned: &mut Self) -> Result<()> {
        match cx.provider.fault.as_str() {
            "ignore" => {}
            "halfway" => {
                cx.provider.store(&Self {
                    tags: planned.tags.clone(),
                    ..prior.clone()
                });
                return Err(Diagnostic::error("Failed", "Halfway."));
            }
            _ => cx.provider.store(planned),
        }
        Ok(())
    }

    async fn delete(_: &Context<Server>, _: &Self) -> Result<()> {
        Err(Diagnostic::error("Failed", "It is in use."))
    }

    async fn import(_: &Context<Server>, id: &str) -> Result<Self> {
        Ok(Self {
            id: id.into(),
            ..Self::default()
        })
    }
}

/// One resource in one state file.
struct Run {
    plugin: Plugin,
    last: Outcome,
}

fn config(json: &Json) -> Value {
    let mut config = fit(Thing::schema(), json);
    config.set(
        "size",
        json["size"].as_i64().map_or(Value::Null, Value::from),
    );
    config.set(
        "secret",
        json["secret"].as_str().map_or(Value::Null, Value::from),
    );
    config
}

fn summaries(diagnostics: &Diagnostics) -> Vec<&str> {
    diagnostics
        .iter()
        .map(|diagnostic| diagnostic.summary.as_str())
        .collect()
}

impl Run {
    async fn new(fault: &str) -> Self {
        let plugin = Plugin::new::<Server>().resource::<Thing>();
        plugin
            .configure(&fit(Settings::schema(), &json!({ "fault": fault })))
            .await;
        Self {
            plugin,
            last: Outcome::default(),
        }
    }

    async fn plan(&mut self, json: &Json) -> (Change, Outcome) {
        if !self.last.state.is_null() {
            self.last = self
                .plugin
                .read("thing", &self.last.state, &self.last.private)
                .await;
        }
        let change = Change {
            prior: self.last.state.clone(),
            config: config(json),
            private: self.last.private.clone(),
        };
        let plan = self.plugin.plan("thing", &change).await;
        (change, plan)
    }

    async fn apply(&mut self, json: &Json) -> &Outcome {
        let (mut change, plan) = self.plan(json).await;
        change.private = plan.private;
        self.last = self.plugin.apply("thing", &change, &plan.state).await;
        &self.last
    }

    async fn is_settled(&mut self, json: &Json) -> bool {
        let (change, plan) = self.plan(json).await;
        change.prior == plan.state
    }
}

#[tokio::test]
async fn keeps_the_configured_spelling_and_leaves_foreign_keys_out() {
    let (mut run, json) = (
        Run::new("").await,
        json!({ "tags": { "env": "test\n" }, "part": [{}] }),
    );
    let state = run.apply(&json).await.state.clone();
    assert_eq!(state.get("tags"), config(&json).get("tags"));
    assert_eq!(
        (state.get("size"), state.get("cost")),
        (&5.into(), &10.into())
    );
    assert_eq!(state.get("part").item(0).get("label"), &"".into());
    assert!(run.is_settled(&json).await);
}

#[tokio::test]
async fn deleting_a_line_is_a_change_and_only_followers_become_unknown() {
    let mut run = Run::new("").await;
    run.apply(&json!({ "note": "a", "size": 9 })).await;
    let (_, plan) = run.plan(&json!({ "size": 9 })).await;
    assert_eq!(
        (plan.state.get("note"), plan.state.get("cost")),
        (&"".into(), &18.into())
    );
    let (_, plan) = run.plan(&json!({ "note": "a" })).await;
    assert_eq!(
        (plan.state.get("size"), plan.state.get("cost")),
        (&5.into(), &Value::Unknown)
    );
}

#[tokio::test]
async fn zero_is_an_id_and_minus_one_is_not() {
    let mut run = Run::new("").await;
    run.apply(&json!({})).await;
    assert!(run.is_settled(&json!({ "source": -1 })).await);
    assert_eq!(
        run.plan(&json!({ "source": 0 })).await.1.replace,
        [Path::from("source")]
    );
}

#[tokio::test]
async fn a_known_override_warns_once_and_is_no_drift() {
    let (mut run, json) = (Run::new("").await, json!({ "driver": "qcow2" }));
    assert_eq!(
        summaries(&run.apply(&json).await.diagnostics),
        ["The server overrode driver"]
    );
    assert!(run.is_settled(&json).await);
    assert!(
        run.apply(&json!({ "driver": "qcow2", "note": "b" }))
            .await
            .diagnostics
            .is_empty()
    );
    run.last.private = b"null".to_vec();
    assert!(
        run.is_settled(&json!({ "driver": "qcow2", "note": "b" }))
            .await,
        "without a baseline too"
    );
}

#[tokio::test]
async fn a_write_that_does_nothing_is_an_error_and_is_planned_again() {
    let (mut run, json) = (Run::new("ignore").await, json!({ "note": "b" }));
    run.apply(&json!({ "note": "a" })).await;
    let outcome = run.apply(&json).await;
    assert_eq!(
        summaries(&outcome.diagnostics),
        ["The server did not apply note"]
    );
    assert_eq!(outcome.state.get("note"), &"a".into());
    assert!(!run.is_settled(&json).await);
}

#[tokio::test]
async fn a_failed_update_records_what_was_done() {
    let (mut run, json) = (
        Run::new("halfway").await,
        json!({ "note": "b", "tags": { "new": "1" } }),
    );
    run.apply(&json!({ "note": "a" })).await;
    let state = &run.apply(&json).await.state;
    assert_eq!(
        (state.get("note"), state.get("tags")),
        (&"a".into(), config(&json).get("tags"))
    );
}

#[tokio::test]
async fn a_panic_after_creation_still_saves_the_id() {
    let mut run = Run::new("").await;
    let outcome = run.apply(&json!({ "note": "explode" })).await;
    assert_eq!(summaries(&outcome.diagnostics), ["The provider has a bug"]);
    assert_eq!(outcome.state.get("id"), &"7".into());
    assert!(outcome.state.is_known());
}

#[tokio::test]
async fn a_failed_deletion_keeps_the_state() {
    let mut run = Run::new("").await;
    let prior = run.apply(&json!({})).await.state.clone();
    let change = Change {
        prior: prior.clone(),
        ..Change::default()
    };
    assert_eq!(
        run.plugin.apply("thing", &change, &Value::Null).await.state,
        prior
    );
}

#[tokio::test]
async fn a_write_only_value_is_sent_and_not_kept() {
    let mut run = Run::new("").await;
    let outcome = run.apply(&json!({ "secret": "hunter2" })).await;
    assert_eq!(
        (outcome.state.get("cost"), outcome.state.get("secret")),
        (&11.into(), &Value::Null)
    );
}

#[tokio::test]
async fn validation_names_the_path_and_takes_spelled_out_blanks_as_unset() {
    let plugin = Run::new("").await.plugin;
    let paths = |json| -> Vec<String> {
        plugin
            .validate_resource("thing", &config(&json))
            .iter()
            .map(|diagnostic| diagnostic.path.to_string())
            .collect()
    };
    assert_eq!(
        paths(json!({ "note": "a", "source": -1, "size": 5 })),
        [""; 0]
    );
    assert_eq!(paths(json!({ "note": "a", "source": 0 })), ["note"]);
    assert_eq!(
        paths(json!({ "size": 0, "part": [{}, { "label": "]]>" }] })),
        ["size", "part[1].label"]
    );
    assert_eq!(
        paths(json!({ "tags": { "A": "1", "a": "2" } })),
        ["tags[\"a\"]"]
    );
}

#[test]
fn old_state_loses_removed_members_and_gains_defaults() {
    let state = fit(
        Thing::schema(),
        &json!({ "id": 7, "gone": true, "source": "3", "part": null }),
    );
    assert_eq!(
        (state.get("id"), state.get("source"), state.get("size")),
        (&"7".into(), &3.into(), &5.into())
    );
    assert_eq!(
        (state.get("gone"), state.get("part")),
        (&Value::Null, &Value::List(vec![]))
    );
}

#[tokio::test]
async fn a_refused_update_warns_at_plan_and_fails_at_apply_without_a_write() {
    let severities =
        |outcome: &Outcome| Vec::from_iter(outcome.diagnostics.iter().map(|it| it.severity));
    let (mut run, impossible) = (
        Run::new("").await,
        json!({ "note": "impossible", "size": 9 }),
    );
    assert_eq!(
        severities(&run.plan(&impossible).await.1),
        [Severity::Error]
    );

    let created = run.apply(&json!({})).await.clone();
    assert_eq!(
        severities(&run.plan(&impossible).await.1),
        [Severity::Warning]
    );
    let refused = run.apply(&impossible).await;
    assert_eq!(severities(refused), [Severity::Error]);
    assert_eq!(
        (&refused.state, &refused.private),
        (&created.state, &created.private)
    );
    assert_eq!(run.plan(&json!({})).await.1.state, created.state);

    let replaced = json!({ "note": "impossible", "source": 4 });
    assert_eq!(severities(&run.plan(&replaced).await.1), []);
}

struct Things;

impl ListResource for Things {
    type Provider = Server;

    fn schema(&self) -> &Schema {
        Part::schema()
    }

    async fn list(&self, _: &Context<Server>, _: &Value) -> Result<Vec<Listed>> {
        let listed = |id: &str| Listed {
            import_id: id.into(),
            name: format!("thing {id}"),
        };
        Ok(["7", "8"].map(listed).into())
    }
}

#[tokio::test]
async fn a_list_obeys_its_limit_and_reads_only_on_request() {
    let plugin = Run::new("").await.plugin.list_resource("thing", Things);
    for (limit, wants_state, note) in [(2, false, None), (1, true, Some("found"))] {
        let query = crate::list::Query { limit, wants_state };
        let rows = plugin.list("thing", &Value::Null, query).await.unwrap();
        assert_eq!((rows.len(), rows[0].name.as_str()), (limit, "thing 7"));
        assert_eq!(plugin.import_id("thing", &rows[0].identity).unwrap(), "7");
        assert_eq!(rows[0].outcome.state.get("note").as_str(), note);
    }
}
