CREATE TABLE events (
    id {serial},
    key TEXT UNIQUE,
    goal TEXT NOT NULL,
    subject TEXT NOT NULL,
    kind TEXT NOT NULL,
    at DOUBLE PRECISION NOT NULL,
    data TEXT NOT NULL
);
CREATE INDEX events_by_subject ON events (subject, id);
CREATE INDEX events_by_kind ON events (kind, at);

CREATE TABLE grants (
    holder TEXT NOT NULL,
    scope TEXT NOT NULL,
    at DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (holder, scope)
);

CREATE TABLE gates (
    id TEXT PRIMARY KEY,
    goal TEXT NOT NULL,
    subject TEXT NOT NULL,
    status TEXT NOT NULL,
    opened_at DOUBLE PRECISION NOT NULL,
    data TEXT NOT NULL
);
CREATE INDEX gates_by_status ON gates (status, opened_at);
CREATE INDEX gates_by_subject ON gates (subject);

CREATE TABLE effects (
    key TEXT PRIMARY KEY,
    subject TEXT NOT NULL,
    scope TEXT NOT NULL,
    state TEXT NOT NULL,
    at DOUBLE PRECISION NOT NULL,
    receipt TEXT
);
CREATE INDEX effects_by_subject ON effects (subject);

CREATE TABLE blobs (
    subject TEXT NOT NULL,
    digest TEXT NOT NULL,
    content {bytes} NOT NULL,
    PRIMARY KEY (subject, digest)
);

CREATE TABLE records (
    kind TEXT NOT NULL,
    key TEXT NOT NULL,
    goal TEXT NOT NULL,
    updated_at DOUBLE PRECISION NOT NULL,
    data TEXT NOT NULL,
    PRIMARY KEY (kind, key)
);
CREATE INDEX records_by_goal ON records (kind, goal);
