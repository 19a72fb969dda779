//! Every test that takes a [`Database`] runs on SQLite and on PostgreSQL.

use std::time::Duration;

use kakehi_state::Store;
use sqlx::{AnyConnection, AssertSqlSafe, Connection, Executor};

/// Makes `name::sqlite` and `name::postgres` from each `async fn name(Database)`.
macro_rules! on_both {
    ($($name:ident),* $(,)?) => {$(
        mod $name {
            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn sqlite() {
                crate::in_time(super::$name(crate::Database::sqlite())).await;
            }

            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn postgres() {
                crate::in_time(super::$name(crate::Database::postgres())).await;
            }
        }
    )*};
}

mod ledger;
mod opening;
mod runs;

#[cfg(test)]
async fn in_time(test: impl Future<Output = ()>) {
    let deadline = tokio::time::timeout(Duration::from_secs(180), test);
    deadline.await.expect("the test ran out of time");
}

/// An empty database.
struct Database {
    url: String,
    _folder: Option<tempfile::TempDir>,
}

#[cfg(test)]
impl Database {
    fn sqlite() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self {
            url: format!("sqlite:{}/state.db", folder.path().display()),
            _folder: Some(folder),
        }
    }

    fn postgres() -> Self {
        Self {
            url: kakehi_testkit::new_database(),
            _folder: None,
        }
    }

    async fn open(&self) -> Store {
        Store::open(&self.url).await.unwrap()
    }

    /// Goes behind the store's back.
    async fn execute(&self, sql: &str) {
        sqlx::any::install_default_drivers();
        let mut connection = AnyConnection::connect(&self.url).await.unwrap();
        connection.execute(AssertSqlSafe(sql)).await.unwrap();
    }
}
