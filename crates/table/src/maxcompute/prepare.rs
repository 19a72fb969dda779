//! From the shards' receipts to the commits of a load, in order.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use kakehi_job::Partition;
use kakehi_maxcompute::{Block, Upload};

use super::remote::Remote;
use super::schema;
use super::staged::{Basis, EMPTY_BLOCK, FORMAT, Landing, Sent, Step, Target};
use crate::{Action, Commit, Detail, Mark, Receipt, Result};

/// All that went into one session.
struct Session<'a> {
    upload: Upload,
    target: Option<&'a Target>,
    holds: Vec<(u32, Partition)>,
    blocks: Vec<(u32, u64)>,
}

impl<'a> Session<'a> {
    fn new(upload: &Upload, target: Option<&'a Target>) -> Self {
        Self {
            upload: upload.clone(),
            target,
            holds: Vec::new(),
            blocks: Vec::new(),
        }
    }

    fn action(&self) -> Action {
        self.target.map_or(Action::Append, |target| target.action)
    }
}

pub(super) async fn commits(
    remote: &Remote,
    basis: Basis,
    receipts: Vec<Receipt>,
    mark: &Mark,
) -> Result<Vec<Commit>> {
    let marker = mark.marker.as_ref();
    let marker = marker.map(|marker| schema::whole_spec(remote, &basis.schema, marker));
    let marker = marker.transpose()?;

    let mut sessions = gather(remote, &basis, receipts)?;
    sessions.retain(|session| !session.blocks.is_empty() || session.action().clears());
    for session in sessions.iter_mut().filter(|it| it.blocks.is_empty()) {
        // A commit of no blocks is even less likely to clear the partition than one of no rows.
        let sent = async {
            let (client, empty) = (&remote.client, Block::of(&[])?);
            client.put_block(&session.upload, EMPTY_BLOCK, &empty).await
        };
        sent.await.map_err(remote.failed("upload an empty block"))?;
        session.blocks.push((EMPTY_BLOCK, 0));
    }

    // Only these can meet a conflict, and it is best met before anything has landed.
    sessions.sort_by_key(|session| !session.action().is_exclusive());

    let same_partition = |a: &Session, b: &Session| a.upload.partition == b.upload.partition;
    let counted = |group: &[Session]| group[0].target.and_then(|target| target.rows);
    let uncounted = (sessions.chunk_by(same_partition))
        .filter(|group| counted(group).is_none())
        .map(|group| group[0].upload.partition.clone())
        .collect();
    let counts: HashMap<_, _> = remote.counts(uncounted).await?.into_iter().collect();

    let mut commits = Vec::new();
    for group in sessions.chunk_by(same_partition) {
        let found = counted(group).unwrap_or_else(|| counts[&group[0].upload.partition]);
        commits.extend(in_turn(&basis, group, found)?);
    }
    if marker.is_some() || (mark.number > 0 && !commits.is_empty()) {
        let step = Step::Mark {
            table_id: basis.table_id.clone(),
            job: mark.job.clone(),
            number: mark.number,
            marker,
        };
        commits.push(Commit {
            holds: Vec::new(),
            targets: Vec::new(),
            detail: Detail::new(FORMAT, &step)?,
        });
    }
    Ok(commits)
}

/// The sessions of targets and receipts, by partition.
fn gather<'a>(
    remote: &Remote,
    basis: &'a Basis,
    receipts: Vec<Receipt>,
) -> Result<Vec<Session<'a>>> {
    let key = |upload: &Upload| (upload.partition.to_string(), upload.id.clone());
    let mut sessions: BTreeMap<_, _> = (basis.targets.iter())
        .map(|target| {
            (
                key(&target.upload),
                Session::new(&target.upload, Some(target)),
            )
        })
        .collect();
    let mut shards = BTreeSet::new();
    for receipt in receipts {
        if !shards.insert(receipt.shard) {
            return Err(remote.refused(format!("shard {} has two receipts", receipt.shard)));
        }
        for sent in receipt.detail.read::<Vec<Sent>>(FORMAT)? {
            let session = sessions
                .entry(key(&sent.upload))
                .or_insert_with(|| Session::new(&sent.upload, None));
            session.holds.push((receipt.shard, sent.partition));
            session.blocks.extend(sent.blocks);
        }
    }
    Ok(sessions.into_values().collect())
}

/// The commits of one partition, which holds `found` rows now.
fn in_turn(basis: &Basis, sessions: &[Session], found: u64) -> Result<Vec<Commit>> {
    let mut totals = vec![found];
    for (index, session) in sessions.iter().enumerate() {
        let kept = if session.action().clears() {
            0
        } else {
            totals[index]
        };
        totals.push(kept + session.blocks.iter().map(|(_, rows)| rows).sum::<u64>());
    }
    let commit = |(index, session): (usize, &Session)| {
        let (before, after) = totals.split_at(index + 1);
        let landing = Landing {
            table_id: basis.table_id.clone(),
            upload: session.upload.clone(),
            action: session.action(),
            blocks: session.blocks.clone(),
            before: before.to_vec(),
            after: after.to_vec(),
        };
        let target = session.target.map(|it| (it.partition.clone(), it.action));
        Ok(Commit {
            holds: session.holds.clone(),
            targets: target.into_iter().collect(),
            detail: Detail::new(FORMAT, &Step::Rows(landing))?,
        })
    };
    sessions.iter().enumerate().map(commit).collect()
}
