//! Who owns what an import found.

use super::*;
use crate::engine::private::Private;

#[tokio::test]
async fn an_import_is_never_replaced_for_what_the_configuration_leaves_out() {
    let mut run = Run::new("").await;
    run.last = run.plugin.import("thing", "7").await;
    assert!(run.is_settled(&json!({ "note": "found" })).await);
    let (_, plan) = run.plan(&json!({})).await;
    assert_eq!(
        (plan.replace.len(), summaries(&plan.diagnostics)),
        (0, vec!["Imported values will be left alone"])
    );
    assert_eq!(
        run.plan(&json!({ "source": 4 })).await.1.replace,
        [Path::from("source")]
    );
}

#[tokio::test]
async fn an_export_claims_its_import_only_by_agreeing_with_it() {
    let (whole, trimmed) = (json!({ "note": "found" }), json!({}));
    let mut run = Run::new("").await;
    let found = run.plugin.import("thing", "7/exported").await;
    let id = exported_id("7", Thing::schema(), &found.state);
    run.last = run.plugin.import("thing", &id).await;
    assert!(run.is_settled(&whole).await);
    let (_, plan) = run.plan(&trimmed).await;
    assert_eq!(summaries(&plan.diagnostics), [""; 0]);

    run.last = run.plugin.import("thing", &id).await;
    let (_, plan) = run.plan(&trimmed).await;
    assert_eq!(
        summaries(&plan.diagnostics),
        ["An export was edited before its import"]
    );
}

#[tokio::test]
async fn an_export_is_refused_for_a_default_or_an_unknown_value_in_place_of_its_own() {
    let mut run = Run::new("").await;
    let whole = json!({ "note": "found", "size": 9 });
    run.apply(&whole).await;
    let found = run.plugin.import("thing", "7/exported").await;
    let id = exported_id("7", Thing::schema(), &found.state);
    let imported = run.plugin.import("thing", &id).await;
    for (name, value) in [("size", Value::Null), ("note", Value::Unknown)] {
        let mut change = Change {
            config: config(
                &json!({ "note": "found", "size": 9, "driver": "raw", "tags": { "FOREIGN": "x" } }),
            ),
            prior: imported.state.clone(),
            private: imported.private.clone(),
        };
        change.config.set(name, value);
        let refusal = run
            .plugin
            .plan("thing", &change)
            .await
            .diagnostics
            .remove(0);
        assert!(
            refusal.detail.contains(&format!("lacks {name} as")),
            "{refusal}"
        );
    }
}

#[tokio::test]
async fn an_update_that_the_server_ignores_claims_no_import() {
    let mut run = Run::new("ignore").await;
    run.last = run.plugin.import("thing", "7").await;
    let edited = json!({ "size": 9 });
    assert!(crate::diagnostics::has_errors(
        &run.apply(&edited).await.diagnostics
    ));
    assert!(Private::decode(&run.last.private).unclaimed);
}

#[tokio::test]
async fn an_export_of_something_else_claims_nothing() {
    let older = exported_id("7", Thing::schema(), &config(&json!({ "size": 5 })));
    for id in [older.as_str(), "7/exported"] {
        let mut run = Run::new("").await;
        run.last = run.plugin.import("thing", id).await;
        assert!(run.is_settled(&json!({ "note": "found" })).await);
        let (_, plan) = run.plan(&json!({})).await;
        let warnings = summaries(&plan.diagnostics);
        assert_eq!(warnings, ["Imported values will be left alone"]);
    }
}

#[test]
fn an_exports_id_tells_parts_apart_but_not_texts_or_outputs() {
    let id = |json| exported_id("7", Thing::schema(), &config(&json));
    assert_eq!(
        id(json!({ "note": "a", "tags": { "A": "1" }, "cost": 1 })),
        id(json!({ "note": "b", "tags": { "A": "2" }, "cost": 2 }))
    );
    let ids = [
        json!({}),
        json!({ "note": "a" }),
        json!({ "source": 1 }),
        json!({ "source": 2 }),
        json!({ "tags": { "A": "1" } }),
        json!({ "tags": { "B": "1" } }),
        json!({ "part": [{ "label": "a" }] }),
        json!({ "part": [{ "label": "a" }, { "label": "a" }] }),
    ]
    .map(id);
    assert_eq!(
        std::collections::BTreeSet::from(ids.clone()).len(),
        ids.len()
    );
}
