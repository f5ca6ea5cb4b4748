CREATE TABLE cases (
    key TEXT PRIMARY KEY,
    id TEXT NOT NULL,
    goal TEXT NOT NULL,
    repo TEXT NOT NULL,
    pull INTEGER,
    title TEXT NOT NULL,
    driver TEXT NOT NULL,
    stage TEXT NOT NULL,
    awaits TEXT NOT NULL,
    detail TEXT NOT NULL,
    paused INTEGER NOT NULL,
    wake_at DOUBLE PRECISION,
    created_at DOUBLE PRECISION NOT NULL,
    updated_at DOUBLE PRECISION NOT NULL,
    version INTEGER NOT NULL,
    data TEXT NOT NULL
);
CREATE INDEX cases_by_wait ON cases (awaits, updated_at);
CREATE INDEX cases_by_stage ON cases (stage, updated_at);
CREATE INDEX cases_by_pull ON cases (repo, pull);
CREATE INDEX cases_by_goal ON cases (goal);
