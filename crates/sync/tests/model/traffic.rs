//! What happens to the topic between runs.

use rand::RngExt;

use crate::topic::{Entry, State};
use crate::world::{HOUR, Kind, ORIGIN, World};

impl World {
    pub fn produce(&mut self) {
        let mut shards = self.topic.shards();
        for _ in 0..self.random.random_range(1..30) {
            self.now += self.random.random_range(0..3 * 60_000);
            let time = match self.random.random_range(0..100) {
                0 => None,
                1 => Some(self.now + 9_000 * HOUR),
                2..=4 => Some(self.now - (self.now - ORIGIN) % HOUR),
                5..=14 => Some(self.now - self.random.random_range(0..4 * HOUR)),
                _ => Some(self.now - self.random.random_range(0..HOUR / 6)),
            };
            let state = match self.random.random_range(0..40) {
                0 => State::Open,
                1 | 2 => State::Hidden,
                _ => State::Committed,
            };
            let shard = self.random.random_range(0..shards.len());
            shards[shard].entries.push(Entry {
                time,
                dirty: self.random.random_bool(0.08),
                state,
            });
        }
    }

    pub fn end_transactions(&mut self) {
        for shard in self.topic.shards().iter_mut() {
            for entry in shard
                .entries
                .iter_mut()
                .filter(|entry| entry.state == State::Open)
            {
                entry.state = if self.random.random_bool(0.7) {
                    State::Committed
                } else {
                    State::Hidden
                };
            }
        }
    }

    /// What expires before the job has begun to watch its offset is nobody's fault.
    pub fn expire(&mut self) {
        let mut shards = self.topic.shards();
        let index = self.random.random_range(0..shards.len());
        let shard = &mut shards[index];
        let first = (shard.first + self.random.random_range(1..60)).min(shard.stable());
        for offset in shard.first..first {
            let watched = self
                .watched_from
                .get(&index)
                .is_some_and(|&from| from <= offset);
            if shard.entries[offset].state == State::Committed
                && (watched || self.stored.contains(&(index, offset)))
            {
                self.deleted.insert((index, offset), shard.entries[offset]);
            }
        }
        shard.first = first;
    }

    /// A record that was compacted away before it was loaded is not lost.
    pub fn compact(&mut self) {
        let mut shards = self.topic.shards();
        let index = self.random.random_range(0..shards.len());
        let shard = &mut shards[index];
        let offset = self.random.random_range(0..=shard.stable());
        if offset >= shard.first && offset < shard.stable() {
            if self.stored.contains(&(index, offset)) && self.kind != Kind::Overwrite {
                self.deleted.insert((index, offset), shard.entries[offset]);
            }
            shard.entries[offset].state = State::Hidden;
        }
    }
}
