//! The rules of `docs/guarantee.md`, each with the expression in `crates/sync/src` that keeps it.

pub struct Rule {
    pub name: &'static str,
    pub file: &'static str,
    pub code: &'static str,
    /// What stands there when the rule is out.
    pub without: &'static str,
}

pub const RULES: &[Rule] = &[
    // Read
    Rule {
        name: "A window's noted ranges are read",
        file: "rules/windows.rs",
        code: "plan.reads.extend(admitted.noted.iter())",
        without: "()",
    },
    Rule {
        name: "Log older than the notes is read",
        file: "rules/frontier.rs",
        code: "from < position.since",
        without: "position.since == i64::MAX",
    },
    Rule {
        name: "Reading ends at the last stable offset",
        file: "rules/frontier.rs",
        code: "stop.unwrap_or(stable)",
        without: "stop.unwrap_or(end)",
    },
    Rule {
        name: "A read that stops early leaves the frontier there",
        file: "rules/frontier.rs",
        code: "position.frontier = frontier",
        without: "position.frontier = stable.max(frontier)",
    },
    Rule {
        name: "A new Kafka partition starts at 0",
        file: "rules/ledger.rs",
        code: "self.positions.get(&partition).copied().or(added)",
        without: "self.positions.get(&partition).copied()",
    },
    Rule {
        name: "`resume` stops at the first record that is too new",
        file: "rules/settle.rs",
        code: "waiting.min(end)",
        without: "end",
    },
    // Route
    Rule {
        name: "Late records go to their own windows",
        file: "rules/windows.rs",
        code: "planner.add_top_ups(&mut plan)",
        without: "()",
    },
    Rule {
        name: "A loaded window takes only records past the frontier",
        file: "rules/route.rs",
        code: "self.stretch.fresh || self.plan.targets[target].takes == Takes::All",
        without: "true",
    },
    Rule {
        name: "A record with no timestamp is stored",
        file: "rules/route.rs",
        code: "Route::Untimed(None)",
        without: "Route::Pass",
    },
    Rule {
        name: "A record with no timestamp is stored once",
        file: "rules/route.rs",
        code: "fresh && !self.plan.swept.contains(partition, offset)",
        without: "true",
    },
    Rule {
        name: "A dropped partition gets no late rows",
        file: "rules/windows.rs",
        code: "known[&load.partition] > 0",
        without: "false",
    },
    Rule {
        name: "A sealed window gets no late rows",
        file: "rules/windows.rs",
        code: "target.divert = Some(Divert::Sealed)",
        without: "()",
    },
    Rule {
        name: "A sealed window is not run again",
        file: "rules/windows.rs",
        code: "head.has_sealed(region)",
        without: "false",
    },
    Rule {
        name: "Only the run's own window counts against the dirty limit",
        file: "work.rs",
        code: "of.own.is_some()",
        without: "true",
    },
    Rule {
        name: "A window loaded before its end is not complete",
        file: "rules/windows.rs",
        code: "span.end > self.situation.now",
        without: "false",
    },
    Rule {
        name: "A window behind an open transaction is not complete",
        file: "rules/frontier.rs",
        code: "frontier < end",
        without: "false",
    },
    // Commit
    Rule {
        name: "A run over its dirty limit changes nothing",
        file: "rules/settle.rs",
        code: "counts.rejected.saturating_sub(excused)",
        without: "0",
    },
    Rule {
        name: "A stale plan is refused",
        file: "engine.rs",
        code: "book.saved.staging.as_ref() != Some(&order.run)",
        without: "false",
    },
    Rule {
        name: "An interrupted commit is finished first",
        file: "intent.rs",
        code: "&book.saved.intent",
        without: "&None::<Intent>",
    },
    Rule {
        name: "Expired rows are staged again",
        file: "intent.rs",
        code: "self.restage(book, tables, intent, next).await",
        without: "next += 1; Ok(())",
    },
    Rule {
        name: "Rows that cannot be staged again are a loss",
        file: "intent/restage.rs",
        code: "now != rows",
        without: "false",
    },
    // Modes
    Rule {
        name: "`append` adds no range twice",
        file: "rules/windows.rs",
        code: "start = load.region.span.end",
        without: "()",
    },
    Rule {
        name: "A rerun replaces its partition's rows",
        file: "rules/windows.rs",
        code: "admitted.action = Action::Replace",
        without: "admitted.action = Action::Append",
    },
    Rule {
        name: "A rerun replaces its dirty records",
        file: "planning.rs",
        code: "action.clears()",
        without: "false",
    },
    Rule {
        name: "A rerun reloads every window of its partition",
        file: "rules/windows.rs",
        code: "admitted.targets.push(self.reload(load, own))",
        without: "admitted.targets.extend(own.map(|_| self.reload(load, own)))",
    },
    Rule {
        name: "`rebuild` refuses rows that the ledger does not know",
        file: "rules/plan.rs",
        code: "self.rows.get(partition)",
        without: "None::<&u64>",
    },
    Rule {
        name: "`rebuild` refuses an overlapping window",
        file: "rules/windows.rs",
        code: "asked.span == load.region.span && asked.partition == load.partition",
        without: "true",
    },
    Rule {
        name: "`overwrite` ends the windows that it displaces",
        file: "rules/windows.rs",
        code: "Some(load) != earlier",
        without: "false",
    },
    // Loss
    Rule {
        name: "Offsets that expired unseen are a loss",
        file: "rules/windows.rs",
        code: "situation.tolerate(&planner.advance.gaps)?",
        without: "()",
    },
    Rule {
        name: "Noted offsets that expired are a loss",
        file: "rules/windows.rs",
        code: "expired(&noted, self.situation.sights)",
        without: "Vec::new()",
    },
    Rule {
        name: "A truncated log is a loss",
        file: "rules/frontier.rs",
        code: "range.is_empty()",
        without: "true",
    },
    Rule {
        name: "Loaded offsets past the frontier can be truncated too",
        file: "rules/ranges.rs",
        code: "end.max(position.frontier)",
        without: "position.frontier",
    },
    Rule {
        name: "A rerun that finds fewer records is a loss",
        file: "rules/settle.rs",
        code: "found < loaded",
        without: "false",
    },
    Rule {
        name: "Rows older than the log are not replaced",
        file: "rules/plan.rs",
        code: "rows > known && !self.accept_loss",
        without: "false",
    },
    // Lost state, changed identity
    Rule {
        name: "Another topic is refused",
        file: "engine.rs",
        code: "saved.differs_from(&source)",
        without: "false",
    },
    Rule {
        name: "A log that was written again is refused",
        file: "rules/route.rs",
        code: "self.stretch.fingerprint != Some(Fingerprint::of(record))",
        without: "false",
    },
    Rule {
        name: "Another table is refused",
        file: "tables.rs",
        code: "head.table != self.main.id()",
        without: "false",
    },
    Rule {
        name: "A table ahead of the ledger is refused",
        file: "tables.rs",
        code: "in_table > head.number",
        without: "false",
    },
    Rule {
        name: "A table behind the ledger is refused",
        file: "tables.rs",
        code: "in_table < head.marked",
        without: "false",
    },
];
