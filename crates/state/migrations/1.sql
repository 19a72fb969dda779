-- One text serves SQLite and PostgreSQL, so columns are BIGINT or TEXT only.
-- Times are epoch milliseconds, and flags are 0 or 1.

CREATE TABLE kakehi_counters (
    name TEXT PRIMARY KEY,
    value BIGINT NOT NULL
);
INSERT INTO kakehi_counters VALUES ('runs', 0);

-- A row outlives its holder, so that the fence only ever grows.
CREATE TABLE kakehi_leases (
    name TEXT PRIMARY KEY,
    fence BIGINT NOT NULL,
    holder TEXT NOT NULL,
    token TEXT NOT NULL,
    expires_at BIGINT NOT NULL
);

CREATE TABLE kakehi_ledgers (
    job TEXT NOT NULL,
    destination TEXT NOT NULL,
    head TEXT NOT NULL,
    PRIMARY KEY (job, destination)
);

CREATE TABLE kakehi_entries (
    job TEXT NOT NULL,
    destination TEXT NOT NULL,
    kind TEXT NOT NULL,
    id TEXT NOT NULL,
    span_start BIGINT NOT NULL,
    span_end BIGINT NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (job, destination, kind, id)
);
-- By end, because most runs ask about the newest spans.
CREATE INDEX kakehi_entries_span ON kakehi_entries (job, destination, kind, span_end, span_start);

CREATE TABLE kakehi_versions (
    job TEXT NOT NULL,
    version BIGINT NOT NULL,
    body TEXT NOT NULL,
    outline TEXT NOT NULL,
    author TEXT NOT NULL,
    note TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    PRIMARY KEY (job, version)
);

CREATE TABLE kakehi_jobs (
    name TEXT PRIMARY KEY,
    version BIGINT NOT NULL,
    paused BIGINT NOT NULL DEFAULT 0,
    cursor_at BIGINT NOT NULL,
    cursor_until BIGINT,
    next_at BIGINT,
    loaded_until BIGINT,
    last_run BIGINT,
    last_rows BIGINT,
    total_succeeded BIGINT NOT NULL DEFAULT 0,
    total_failed BIGINT NOT NULL DEFAULT 0,
    total_rows BIGINT NOT NULL DEFAULT 0,
    total_dirty BIGINT NOT NULL DEFAULT 0,
    total_late BIGINT NOT NULL DEFAULT 0
);

CREATE TABLE kakehi_runs (
    id BIGINT PRIMARY KEY,
    job TEXT NOT NULL,
    version BIGINT,
    kind TEXT NOT NULL,
    status TEXT NOT NULL,
    scheduled_at BIGINT,
    window_start BIGINT,
    window_end BIGINT,
    parameters TEXT NOT NULL,
    owed BIGINT NOT NULL,
    attempts BIGINT NOT NULL DEFAULT 0,
    failures BIGINT NOT NULL DEFAULT 0,
    stopping BIGINT NOT NULL DEFAULT 0,
    created_at BIGINT NOT NULL,
    not_before BIGINT NOT NULL,
    started_at BIGINT,
    finished_at BIGINT,
    worker TEXT,
    row_count BIGINT NOT NULL DEFAULT 0,
    dirty_count BIGINT NOT NULL DEFAULT 0,
    late_count BIGINT NOT NULL DEFAULT 0,
    complete BIGINT NOT NULL DEFAULT 0,
    error TEXT
);
CREATE INDEX kakehi_runs_job ON kakehi_runs (job, id);
CREATE INDEX kakehi_runs_status ON kakehi_runs (status, job, id);
CREATE INDEX kakehi_runs_window ON kakehi_runs (job, window_end, scheduled_at);
CREATE INDEX kakehi_runs_owed ON kakehi_runs (owed, job, scheduled_at);
CREATE INDEX kakehi_runs_finished ON kakehi_runs (finished_at);

-- The bulky parts of a run, kept apart so that lists never read them.
CREATE TABLE kakehi_run_details (
    run BIGINT PRIMARY KEY REFERENCES kakehi_runs (id) ON DELETE CASCADE,
    draft TEXT,
    summary TEXT,
    progress TEXT,
    log TEXT NOT NULL DEFAULT ''
);

-- Messages that wait to be delivered.
CREATE TABLE kakehi_notices (
    id TEXT PRIMARY KEY,
    body TEXT NOT NULL,
    attempts BIGINT NOT NULL DEFAULT 0,
    due_at BIGINT NOT NULL
);
CREATE INDEX kakehi_notices_due ON kakehi_notices (due_at);

-- The scheduled time up to which each of a job's alarms has been raised.
CREATE TABLE kakehi_alarms (
    job TEXT NOT NULL,
    alarm TEXT NOT NULL,
    told_until BIGINT NOT NULL,
    PRIMARY KEY (job, alarm)
);
