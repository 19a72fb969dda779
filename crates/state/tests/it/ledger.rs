#![cfg(test)]

use std::time::Duration;

use kakehi_job::Window;
use kakehi_state::{EntryChange, EntryKind, Error, LedgerKey};
use tokio::task::JoinSet;

use crate::Database;

on_both!(
    a_ledger_is_read_back_by_span,
    a_held_lock_names_its_holder,
    a_dead_holder_makes_nobody_wait,
    a_holder_that_was_replaced_saves_nothing,
    rivals_take_turns,
);

const NO_WAIT: Duration = Duration::ZERO;

fn key() -> LedgerKey {
    LedgerKey {
        job: "orders".to_owned(),
        destination: "local/orders".to_owned(),
    }
}

fn put(kind: EntryKind, start: i64, value: i64) -> EntryChange {
    EntryChange::Put {
        kind,
        id: start.to_string(),
        span: Window {
            start,
            end: start + 10,
        },
        json: value.to_string(),
    }
}

async fn a_ledger_is_read_back_by_span(database: Database) {
    use EntryKind::{Note, Window as Loaded};
    let (store, key) = (database.open().await, key());
    assert_eq!(store.ledger::<i64>(&key).await.unwrap(), None);
    let lease = store.lock("orders", NO_WAIT).await.unwrap();
    let first = [100, 20, 0, 10].map(|start| put(Loaded, start, start));
    store.save_ledger(&lease, &key, &1, &first).await.unwrap();
    let second = [
        put(Note, 0, 7),
        EntryChange::Clear { kind: Note },
        put(Note, 10, 8),
        put(Loaded, 10, 11),
        EntryChange::Delete {
            kind: Loaded,
            id: "0".to_owned(),
        },
    ];
    store.save_ledger(&lease, &key, &2, &second).await.unwrap();

    let store = database.open().await;
    let entries = async |kind, span| store.entries::<i64>(&key, kind, span).await.unwrap();
    assert_eq!(store.ledger(&key).await.unwrap(), Some(2));
    assert_eq!(entries(Loaded, None).await, [11, 20, 100]);
    assert_eq!(
        entries(
            Loaded,
            Some(Window {
                start: 20,
                end: 100
            })
        )
        .await,
        [20]
    );
    assert_eq!(entries(Note, None).await, [8]);
    assert_eq!(store.all_ledgers().await.unwrap(), [key]);
}

async fn a_held_lock_names_its_holder(database: Database) {
    let (one, other) = (database.open().await, database.open().await);
    let lease = one.lock("orders", NO_WAIT).await.unwrap();
    let refusal = other.lock("orders", NO_WAIT).await.unwrap_err().to_string();
    assert!(refusal.contains(&kakehi_state::this_process()), "{refusal}");
    lease.release().await;
    other.lock("orders", NO_WAIT).await.unwrap().release().await;
}

async fn a_dead_holder_makes_nobody_wait(database: Database) {
    let (one, other) = (database.open().await, database.open().await);
    drop(one.lock("orders", NO_WAIT).await.unwrap());
    other.lock("orders", NO_WAIT).await.unwrap().release().await;
}

async fn a_holder_that_was_replaced_saves_nothing(database: Database) {
    let (store, key) = (database.open().await, key());
    let stalled = store.lock("orders", NO_WAIT).await.unwrap();
    let successor = loop {
        // A renewal may come between the two statements.
        database
            .execute("UPDATE kakehi_leases SET expires_at = 1")
            .await;
        if let Ok(lease) = store.lock("orders", NO_WAIT).await {
            break lease;
        }
    };
    let change = [put(EntryKind::Window, 0, 0)];
    let refused = store.save_ledger(&stalled, &key, &1, &change).await;
    assert!(matches!(refused, Err(Error::LeaseLost { .. })));
    assert!(matches!(
        stalled.check().await,
        Err(Error::LeaseLost { .. })
    ));
    assert_eq!(store.ledger::<i64>(&key).await.unwrap(), None);

    stalled.release().await;
    successor.check().await.unwrap();
    successor.release().await;
}

async fn rivals_take_turns(database: Database) {
    let mut rivals = JoinSet::new();
    for _ in 0..4 {
        let store = database.open().await;
        rivals.spawn(async move {
            for _ in 0..5 {
                let lease = store.lock("orders", Duration::MAX).await.unwrap();
                let count: i64 = store.ledger(&key()).await.unwrap().unwrap_or(0);
                store
                    .save_ledger(&lease, &key(), &(count + 1), &[])
                    .await
                    .unwrap();
                lease.release().await;
            }
        });
    }
    rivals.join_all().await;
    assert_eq!(
        database.open().await.ledger(&key()).await.unwrap(),
        Some(20)
    );
}
