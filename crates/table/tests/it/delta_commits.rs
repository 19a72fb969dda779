//! Commits on Delta Lake among other writers, and tables that must be refused.

use futures::future::join_all;
use kakehi_job::Partition;
use kakehi_table::Action::{Append, Claim, Replace};
use kakehi_table::{Outcome, Warehouse};
use kakehi_testkit::{deadline, read_delta};
use serde_json::{Value, json};

use crate::loading::*;

/// Commits what `change` makes of the first version's metadata and protocol, as another tool might.
fn redefine(local: &Local, change: impl FnOnce(&mut Value, &mut Value)) {
    let log = local.table_folder().join("_delta_log");
    let first = std::fs::read_to_string(log.join(format!("{:020}.json", 0))).unwrap();
    let action = |name: &str| {
        let mut actions = first.lines().map(|line| line.parse::<Value>().unwrap());
        actions.find_map(|it| it.get(name).cloned()).unwrap()
    };
    let (mut metadata, mut protocol) = (action("metaData"), action("protocol"));
    change(&mut metadata, &mut protocol);
    let (metadata, protocol) = (
        json!({ "metaData": metadata }),
        json!({ "protocol": protocol }),
    );
    let next = log.join(format!("{:020}.json", 1));
    std::fs::write(next, format!("{protocol}\n{metadata}\n")).unwrap();
}

fn change_first_column(metadata: &mut Value, key: &str, value: Value) {
    let mut schema: Value = metadata["schemaString"].as_str().unwrap().parse().unwrap();
    schema["fields"][0][key] = value;
    metadata["schemaString"] = schema.to_string().into();
}

#[tokio::test(flavor = "multi_thread")]
async fn tables_with_rules_that_we_do_not_enforce_are_refused() {
    let _deadline = deadline(120);
    type Rule = fn(&mut Value, &mut Value);
    let rules: [(&str, Rule); 6] = [
        ("constraint `positive`", |metadata, protocol| {
            protocol["minWriterVersion"] = 3.into();
            metadata["configuration"]["delta.constraints.positive"] = "id > 0".into();
        }),
        ("`id` has an invariant", |metadata, _| {
            let rule = json!({ "delta.invariants": r#"{"expression":{"expression":"id > 0"}}"# });
            change_first_column(metadata, "metadata", rule);
        }),
        ("`id` has a generated value", |metadata, protocol| {
            protocol["minWriterVersion"] = 4.into();
            change_first_column(
                metadata,
                "metadata",
                json!({ "delta.generationExpression": "1" }),
            );
        }),
        ("`id` has a NOT NULL part", |metadata, _| {
            let array = json!({ "type": "array", "elementType": "long", "containsNull": false });
            change_first_column(metadata, "type", array);
        }),
        ("feature rowTracking", |_, protocol| {
            protocol["minWriterVersion"] = 7.into();
            protocol["writerFeatures"] = json!(["domainMetadata", "rowTracking"]);
        }),
        ("delta.appendOnly", |metadata, _| {
            metadata["configuration"]["delta.appendOnly"] = "true".into();
        }),
    ];
    for (expected, rule) in rules {
        let local = Local::new();
        load(&local.warehouse, Claim, "09", 1..5).await;
        let earlier = open(&local.warehouse).await;
        let staged = stage(&*earlier, Replace, 0, vec![(pt("09"), rows(0..1))]).await;
        redefine(&local, rule);

        let table = open(&local.warehouse).await;
        let error = table
            .begin("run", &[(pt("09"), Replace)])
            .await
            .unwrap_err();
        assert!(error.to_string().contains(expected), "{error}");
        let outcome = earlier.commit(&staged.commits[0]).await;
        assert!(!matches!(outcome, Ok(Outcome::Committed)), "{expected}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_table_of_another_tool_is_loaded_and_its_changes_are_seen() {
    let _deadline = deadline(120);
    let local = Local::new();
    let write_rows = "deltalake.write_deltalake(path, pa.table({'id': [1, 2], 'note': ['a', 'b'], \
                      'pt': ['a/b %20', 'kept']}), partition_by=['pt'], mode='append')";
    local.python(write_rows);
    let odd = pt("a/b %20");
    assert_eq!(ids(&local.warehouse, &odd).await, [1]);

    let table = open(&local.warehouse).await;
    let staged = stage(&*table, Replace, 0, vec![(odd.clone(), rows(5..7))]).await;
    local.python(write_rows);
    let expected = "another writer changed the partition pt=a/b %20";
    let outcome = commit(&*table, &staged.commits).await;
    assert_eq!(outcome, Outcome::Conflict(expected.to_owned()));

    let table = open(&local.warehouse).await;
    let staged = stage(&*table, Replace, 0, vec![(odd, rows(5..7))]).await;
    local.python("deltalake.DeltaTable(path).optimize.compact()");
    assert_eq!(commit(&*table, &staged.commits).await, Outcome::Committed);
    assert_eq!(read_delta(local.table_folder()).sorted("id"), [2, 2, 5, 6]);
}

#[tokio::test(flavor = "multi_thread")]
async fn of_several_claims_at_once_exactly_one_lands() {
    let _deadline = deadline(120);
    let local = Local::new();
    let mut rivals = Vec::new();
    for id in 0..6 {
        let table = open(&local.warehouse).await;
        let staged = stage(&*table, Claim, 0, vec![(pt("09"), rows(id..id + 1))]).await;
        rivals.push((table, staged));
    }
    let outcomes = join_all(rivals.iter().map(|it| commit(&*it.0, &it.1.commits))).await;
    let winners = (0..).zip(outcomes).filter(|it| it.1 == Outcome::Committed);
    let winners: Vec<i64> = winners.map(|it| it.0).collect();
    assert_eq!(winners.len(), 1);
    assert_eq!(ids(&local.warehouse, &pt("09")).await, winners);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_same_number_from_another_state_is_a_conflict() {
    let _deadline = deadline(120);
    let local = Local::new();
    let (here, there) = (open(&local.warehouse).await, open(&local.warehouse).await);
    let staged = stage(&*here, Append, 1, vec![(pt("09"), rows(0..5))]).await;
    load_into(&*there, Append, 1, vec![(pt("09"), rows(0..5))]).await;
    let outcome = commit(&*here, &staged.commits).await;
    assert!(matches!(outcome, Outcome::Conflict(_)), "{outcome:?}");
    assert_eq!(ids(&local.warehouse, &pt("09")).await, all(0..5));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_discarded_load_has_expired_and_leaves_nothing() {
    let _deadline = deadline(120);
    let local = Local::new();
    let table = open(&local.warehouse).await;
    let staged = stage(&*table, Claim, 1, vec![(pt("09"), rows(0..5))]).await;
    table.discard(&staged.run).await.unwrap();
    assert_eq!(commit(&*table, &staged.commits).await, Outcome::Expired);
    assert!(!local.table_folder().exists());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_load_does_not_land_in_a_table_that_was_made_again() {
    let _deadline = deadline(120);
    let local = Local::new();
    load(&local.warehouse, Claim, "09", 0..5).await;
    let table = open(&local.warehouse).await;
    let staged = stage(&*table, Append, 0, vec![(pt("09"), rows(5..6))]).await;
    std::fs::remove_dir_all(local.table_folder().join("_delta_log")).unwrap();
    load(&local.warehouse, Claim, "10", 7..8).await;
    let outcome = commit(&*table, &staged.commits).await;
    assert!(matches!(outcome, Outcome::Conflict(_)), "{outcome:?}");
    assert_eq!(ids(&local.warehouse, &Partition::default()).await, [7]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_commit_is_still_known_after_its_log_entry_was_cleaned_up() {
    let _deadline = deadline(120);
    let local = Local::new();
    let table = open(&local.warehouse).await;
    let numbered = load_into(&*table, Append, 1, vec![(pt("09"), rows(0..1))]).await;
    let unnumbered = load(&local.warehouse, Append, "10", 1..2).await;
    let table = open(&local.warehouse).await;
    let waiting = stage(&*table, Claim, 2, vec![(pt("11"), rows(50..51))]).await;
    for id in 2..11 {
        load(&local.warehouse, Append, "09", id..id + 1).await;
    }
    open(&local.warehouse)
        .await
        .tidy(&[pt("09")])
        .await
        .unwrap();
    for version in 0..5 {
        let entry = format!("_delta_log/{version:020}.json");
        std::fs::remove_file(local.table_folder().join(entry)).unwrap();
    }

    let table = open(&local.warehouse).await;
    assert_eq!(commit(&*table, &numbered.commits).await, Outcome::Committed);
    assert_eq!(
        commit(&*table, &unnumbered.commits).await,
        Outcome::Committed
    );
    let outcome = commit(&*table, &waiting.commits).await;
    assert!(matches!(outcome, Outcome::Conflict(_)), "{outcome:?}");
    assert_eq!(
        ids(&local.warehouse, &Partition::default()).await,
        all(0..11)
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_name_cannot_leave_the_warehouse() {
    let local = Local::new();
    for name in [
        "",
        "..",
        "../up",
        "a/b",
        "/etc",
        "a%2Fb",
        "a b",
        &"x".repeat(201),
    ] {
        let error = local.warehouse.draft(name, &schema(&[])).await.err();
        assert!(error.unwrap().to_string().contains("a name is"), "{name}");
    }
    let table = local.warehouse.draft("注文", &schema(&[])).await.unwrap();
    load_into(&*table, Append, 0, vec![(Partition::default(), rows(0..1))]).await;
    assert_eq!(local.warehouse.tables().await.unwrap(), ["注文"]);
}
