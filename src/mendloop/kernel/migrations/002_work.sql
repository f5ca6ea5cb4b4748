CREATE TABLE todos (
    position {serial},
    id TEXT NOT NULL UNIQUE,
    key TEXT UNIQUE,
    goal TEXT NOT NULL,
    subject TEXT,
    checksum BIGINT NOT NULL,
    status TEXT NOT NULL,
    live INTEGER NOT NULL,
    runnable INTEGER NOT NULL,
    priority INTEGER NOT NULL,
    claimed_by TEXT NOT NULL,
    lease_until DOUBLE PRECISION,
    waits_for TEXT,
    blocks TEXT,
    data TEXT NOT NULL
);
CREATE INDEX todos_in_order ON todos (live, priority, position);
CREATE INDEX todos_by_goal ON todos (goal, live, priority, position);
CREATE INDEX todos_by_text ON todos (goal, checksum, live);
CREATE INDEX todos_by_subject ON todos (subject) WHERE subject IS NOT NULL;
CREATE INDEX todos_by_wait ON todos (waits_for) WHERE waits_for IS NOT NULL;
CREATE INDEX todos_that_block ON todos (goal, blocks) WHERE blocks IS NOT NULL;
CREATE INDEX todos_by_claim ON todos (goal, claimed_by, priority, position) WHERE runnable = 1;
CREATE INDEX todos_by_lease ON todos (goal, lease_until) WHERE runnable = 1;

CREATE TABLE spending (
    position {serial},
    key TEXT NOT NULL UNIQUE,
    goal TEXT NOT NULL,
    subject TEXT NOT NULL,
    at DOUBLE PRECISION NOT NULL,
    seconds DOUBLE PRECISION NOT NULL,
    tokens BIGINT,
    cost DOUBLE PRECISION
);
CREATE INDEX spending_by_subject ON spending (subject);
CREATE INDEX spending_by_goal ON spending (goal, at);
