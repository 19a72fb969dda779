//! One commit: whether it already landed, whether it still may, and making it.

use std::collections::HashMap;

use kakehi_maxcompute::{Block, Session, Status};

use super::numbers;
use super::remote::Remote;
use super::staged::{Landing, Step};
use crate::{Action, Error, Outcome, Result};

pub(super) async fn make(remote: &Remote, step: &Step) -> Result<Outcome> {
    match step {
        Step::Rows(landing) => Attempt { remote, landing }.run().await,
        Step::Mark {
            table_id,
            job,
            number,
            marker,
        } => {
            if *number > 0 {
                numbers::raise(remote, table_id, job, *number).await?;
            }
            if let Some(marker) = marker {
                let added = remote.client.add_partition(&remote.name, marker).await;
                added.map_err(remote.failed("add the marker partition"))?;
            }
            Ok(Outcome::Committed)
        }
    }
}

struct Attempt<'a> {
    remote: &'a Remote,
    landing: &'a Landing,
}

impl Attempt<'_> {
    async fn run(&self) -> Result<Outcome> {
        let mut session = self.session().await?;
        if session.status == Status::Open {
            let obstacle = self.obstacle(session).await?;
            // A commit that seemed lost may have landed meanwhile, and be what stands in the way.
            session = match obstacle {
                Some(_) => self.session().await?,
                None => match self.commit().await? {
                    Some(session) => session,
                    None => return Ok(Outcome::Expired),
                },
            };
            if let (Some(outcome), Status::Open) = (obstacle, session.status) {
                return Ok(outcome);
            }
        }
        match session.status {
            Status::Committed => self.clear_if_ignored().await.map(|()| Outcome::Committed),
            _ => self.judge_by_count().await,
        }
    }

    async fn session(&self) -> Result<Session> {
        let session = self.remote.client.session(&self.landing.upload).await;
        session.map_err(self.remote.failed("ask about an upload"))
    }

    async fn count(&self) -> Result<u64> {
        self.remote.count(&self.landing.upload.partition).await
    }

    fn place(&self) -> String {
        match &self.landing.upload.partition {
            partition if partition.is_empty() => "the table".to_owned(),
            partition => format!("the partition {partition}"),
        }
    }

    /// Why the open session must not be committed. Tunnel has no conditional commit, so a rival in the
    /// moment between this and the commit goes unseen.
    async fn obstacle(&self, mut session: Session) -> Result<Option<Outcome>> {
        let (strays, _) = self.compare(&session);
        if !strays.is_empty() {
            self.blank(&strays).await?;
            session = self.session().await?;
        }
        if !self.is_whole(&session) {
            tracing::warn!(
                "the upload for {} does not hold exactly the blocks that were sent to it",
                self.place()
            );
            return Ok(Some(Outcome::Expired));
        }
        let Landing { action, before, .. } = self.landing;
        let changed = action.is_exclusive() && !before.contains(&self.count().await?);
        Ok(changed.then(|| conflict(&format!("changed {}", self.place()))))
    }

    /// The blocks with rows that no receipt names, and whether all that one names are as it says.
    fn compare(&self, session: &Session) -> (Vec<u32>, bool) {
        let sent: HashMap<u32, u64> = self.landing.blocks.iter().copied().collect();
        let strays = (session.blocks.iter())
            .filter(|(id, rows)| !sent.contains_key(id) && **rows != Some(0))
            .map(|(id, _)| *id);
        let is_held = |(id, rows): (&u32, &u64)| {
            let held = session.blocks.get(id);
            held.is_some_and(|held| held.is_none_or(|held| held == *rows))
        };
        (strays.collect(), sent.iter().all(is_held))
    }

    fn is_whole(&self, session: &Session) -> bool {
        let (strays, all_held) = self.compare(session);
        strays.is_empty() && all_held
    }

    /// Empties what other attempts at a shard left behind, since the commit takes every block. A service
    /// may refuse, and then the comparison that follows fails.
    async fn blank(&self, strays: &[u32]) -> Result<()> {
        let blanked = async {
            let (client, empty) = (&self.remote.client, Block::of(&[])?);
            for &id in strays {
                client.put_block(&self.landing.upload, id, &empty).await?;
            }
            Ok(())
        };
        match blanked.await {
            Err(kakehi_maxcompute::Error::Refused(_)) => Ok(()),
            blanked => blanked.map_err(self.remote.failed("empty a stray block")),
        }
    }

    /// The session as it ended, or `None` if the table or the partition changed under it.
    async fn commit(&self) -> Result<Option<Session>> {
        const OUTDATED: &[&str] = &["TableModified", "SchemaModified"];
        let session = match self.remote.client.commit_upload(&self.landing.upload).await {
            // A job's `pre_sql` may well have dropped the partition.
            Err(error) if error.has_code(OUTDATED) || error.is_missing() => return Ok(None),
            session => session.map_err(self.remote.failed("commit an upload"))?,
        };
        // A session that has ended may list no blocks at all.
        let is_listed = session.status == Status::Committed && !session.blocks.is_empty();
        if is_listed && !self.is_whole(&session) {
            let cause = format!(
                "another attempt at a shard wrote to the upload while it was committed, so {} may \
                 hold rows twice. Run `kakehi verify` on the window",
                self.place()
            );
            return Err(Error::failed(&self.remote.name, "trust the commit", cause));
        }
        Ok(Some(session))
    }

    /// An overwrite with no rows may leave the old ones.
    async fn clear_if_ignored(&self) -> Result<()> {
        let Landing { upload, before, .. } = self.landing;
        if self.landing.after == [0] && before != &[0] && before.contains(&self.count().await?) {
            let cleared = self
                .remote
                .client
                .truncate(&upload.table, &upload.partition);
            cleared.await.map_err(self.remote.failed("clear it"))?;
        }
        Ok(())
    }

    /// The service no longer tells what became of the session, so the partition has to.
    async fn judge_by_count(&self) -> Result<Outcome> {
        let Landing { before, after, .. } = self.landing;
        let table = self.remote.describe().await?;
        if table.is_none_or(|table| table.id != self.landing.table_id) {
            return Ok(conflict("dropped the table"));
        }
        // Doing it again is safe where it swaps the rows (only then are the two counts equal), and
        // where the partition holds none.
        match self.count().await? {
            rows if before.contains(&rows) => Ok(Outcome::Expired),
            rows if after.contains(&rows) => Ok(Outcome::Committed),
            0 => Ok(Outcome::Expired),
            _ if self.landing.action == Action::Overwrite => Ok(Outcome::Expired),
            rows => Err(Error::failed(
                &self.remote.name,
                "tell whether an unfinished load landed",
                format!(
                    "MaxCompute has forgotten the upload {}, and {} holds {rows} rows, which is \
                     neither the {} before it nor the {} after. Take out the rows that others have \
                     added since, or give up the load with `kakehi jobs reset`",
                    self.landing.upload.id,
                    self.place(),
                    before.last().unwrap_or(&0),
                    after.first().unwrap_or(&0),
                ),
            )),
        }
    }
}

fn conflict(what: &str) -> Outcome {
    Outcome::Conflict(format!("another writer {what}"))
}
