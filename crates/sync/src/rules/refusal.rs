//! Why a run will not go on. In every case the table is as it was.

use std::fmt::Write;

use kakehi_job::Partition;
use kakehi_kafka::{KafkaPartition, Offset};

use super::{Gap, Rejected};

const ACCEPT: &str = "Pass --accept-data-loss to load what is left.";
const RESET: &str = "run `kakehi jobs reset JOB --from TIME`, which closes the windows before \
                     TIME and starts afresh there";

#[derive(Clone, Debug, thiserror::Error)]
pub enum Refusal {
    #[error("{}; nothing was changed. {ACCEPT}", name_gaps(topic, gaps))]
    Gone { topic: String, gaps: Vec<Gap> },

    #[error(
        "{loaded} records were loaded into {}, but {topic} now holds only {found} of them: \
         compaction or truncation removed the rest; nothing was changed. {ACCEPT}",
        name(partition)
    )]
    Fewer {
        topic: String,
        partition: Partition,
        loaded: u64,
        found: u64,
    },

    #[error(
        "the window {window} starts before the oldest record that retention has left in {topic}, \
         and {} holds {rows} rows that could not be loaded again; nothing was changed. {ACCEPT}",
        name(partition)
    )]
    BeforeRetention {
        topic: String,
        window: String,
        partition: Partition,
        rows: u64,
    },

    #[error(
        "{} holds {rows} rows, and this job loaded {known} of them: another job or tool wrote \
         there; nothing was changed. Use mode = \"overwrite\" to replace them, or \"append\" to \
         add to them.",
        name(partition)
    )]
    ForeignRows {
        partition: Partition,
        rows: u64,
        known: u64,
    },

    #[error(
        "{asked} overlaps {loaded}, which is already loaded into {}; nothing was changed. Rerun \
         it with the same bounds and partition, use mode = \"overwrite\", or, to change the job's \
         cycle, {RESET}.",
        name(partition)
    )]
    Overlap {
        asked: String,
        loaded: String,
        partition: Partition,
    },

    #[error(
        "this run would load the window {window}, but the job's windows before {before} are \
         sealed or were closed by a reset; nothing was changed"
    )]
    Sealed { window: String, before: String },

    #[error(
        "{} also holds rows from before the job was reset, which a rerun cannot load again; \
         nothing was changed. Use mode = \"overwrite\" to give them up.",
        name(.0)
    )]
    Closed(Partition),

    #[error(
        "{}{dirty} of {found} records are dirty, and the limit is {limit}; nothing was changed. \
         Mend the job, or raise `max_records` under [dirty] to keep them in the dirty store.{}",
        if *stopped_early { "at least " } else { "" }, list(first)
    )]
    TooDirty {
        dirty: u64,
        found: u64,
        limit: String,
        stopped_early: bool,
        first: Vec<Rejected>,
    },

    #[error(
        "the ledger belongs to another topic: it has {before}, and the job now reads {now}. The \
         topic was recreated, or the job points elsewhere, so the saved offsets mean nothing; \
         nothing was changed. Point the job back, or {RESET}."
    )]
    OtherTopic { before: String, now: String },

    #[error(
        "{topic}[{partition}]: offset {offset} holds another record than it did, so the topic was \
         recreated, or truncated and written again; nothing was changed. To go on, {RESET}."
    )]
    Rewritten {
        topic: String,
        partition: KafkaPartition,
        offset: Offset,
    },

    #[error(
        "the table {0} is not the one that this job loaded: it was dropped, or the data source \
         points elsewhere; nothing was changed. Point the job back, or {RESET}. Without --from, \
         every window can be loaded again."
    )]
    OtherTable(String),

    #[error(
        "the table {table} has commit {in_table} of this job, but the state at {state} knows only \
         {in_ledger}: the job ran with other state, and going on could load records twice; nothing \
         was changed. Point at the right state (--home, KAKEHI_HOME, or `state` in kakehi.toml), \
         or {RESET}."
    )]
    LostState {
        table: String,
        state: String,
        in_table: u64,
        in_ledger: u64,
    },

    #[error(
        "the job changed between time windows and other bounds, so its ledger cannot tell what is \
         new; nothing was changed. Give the job another name, or {RESET}."
    )]
    OtherBounds,

    #[error(
        "the job has read {topic}[{partition}] and now leaves it out, so its windows would lack \
         records that no later run adds; nothing was changed. Put it back in `partitions`, or \
         {RESET}."
    )]
    PartitionLeftOut {
        topic: String,
        partition: KafkaPartition,
    },

    #[error(
        "the table {table} has only commit {in_table} of this job, which made commit {in_ledger} \
         there: the table was put back from an older copy, and lacks rows; nothing was changed. \
         Put the newer copy back, or {RESET}."
    )]
    TableBehind {
        table: String,
        in_table: u64,
        in_ledger: u64,
    },

    #[error(
        "the table has rows of this job that the state does not know, and an append job would add \
         them again; nothing was changed. Give --from with a time after the last of them."
    )]
    ResetNeedsTime,

    #[error(
        "this reset would forget {0} loads whose rows are still in the table, and an append job \
         would add them again; nothing was changed. Give a --from time after the last of them."
    )]
    WouldRepeat(usize),

    #[error("{topic} has no partition {partition}; it has {count}, numbered from 0")]
    NoSuchPartition {
        topic: String,
        partition: KafkaPartition,
        count: usize,
    },

    #[error(
        "the consumer group `{group}` has no offset for {topic}[{partition}]; give the job another \
         start, or set group_fallback (in a DataWorks job, autoOffsetReset)"
    )]
    NoGroupOffset {
        group: String,
        topic: String,
        partition: KafkaPartition,
    },

    #[error(
        "another writer changed the table during the run ({0}); nothing was changed. Run it again."
    )]
    Conflict(String),

    #[error("the plan is stale: {0}; nothing was changed. Make a new plan.")]
    Stale(String),

    #[error(
        "{count} of the plan's shards have no receipt, the first being shard {first}; nothing was \
         changed. Run `kakehi work` for them, then commit again."
    )]
    MissingShards { count: usize, first: usize },

    #[error(
        "an interrupted commit had staged {before} rows, which expired, and only {now} can be \
         staged again. {ACCEPT}"
    )]
    NotRepeatable { before: u64, now: u64 },

    #[error("the staged data of a commit expired or met another writer's {0} times in a row")]
    NeverLands(usize),

    #[error(
        "the column `{0}` is a constant with a parameter, and the dirty records were loaded \
         before the job had it; give the parameter a value with -p"
    )]
    UnfilledConstant(String),

    #[error("the table {0} does not exist")]
    NoTable(String),

    #[error(
        "the table {0} is not a dirty store: its columns differ from those that kakehi keeps \
         there. Rename that table."
    )]
    NotADirtyStore(String),
}

fn name(partition: &Partition) -> String {
    if partition.is_empty() {
        return "the table".to_owned();
    }
    format!("the partition {partition}")
}

fn name_gaps(topic: &str, gaps: &[Gap]) -> String {
    const MOST: usize = 12;
    let mut named: Vec<String> = gaps
        .iter()
        .take(MOST)
        .map(|gap| format!("{topic}{gap}"))
        .collect();
    if gaps.len() > MOST {
        named.push(format!("{} more ranges are gone too", gaps.len() - MOST));
    }
    named.join("; ")
}

fn list(records: &[Rejected]) -> String {
    records.iter().fold(String::new(), |mut text, record| {
        let _ = write!(text, "\n  {record}");
        text
    })
}
