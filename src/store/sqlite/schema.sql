PRAGMA journal_mode = WAL;

-- Every write moves its row to a revision above all others, so a watch reads on from the last one that it saw.
-- A removed record stays for a while, with the time of its removal, so that watches learn of it.
CREATE TABLE records (
    revision INTEGER PRIMARY KEY,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    removed INTEGER,
    spec TEXT NOT NULL,
    status TEXT NOT NULL,
    UNIQUE (kind, name)
) STRICT;
CREATE INDEX by_removal ON records (removed) WHERE removed IS NOT NULL;
CREATE INDEX by_run ON records (kind, spec ->> 'run') WHERE spec ->> 'run' IS NOT NULL;
CREATE INDEX by_actor ON records (kind, spec ->> '$.actor.username') WHERE spec ->> '$.actor.username' IS NOT NULL;
CREATE INDEX by_stage ON records (kind, status ->> 'stage') WHERE status ->> 'stage' IS NOT NULL;
CREATE INDEX by_phase ON records (kind, status ->> 'phase') WHERE status ->> 'phase' IS NOT NULL;

CREATE TABLE vault (item TEXT PRIMARY KEY, entry TEXT NOT NULL, at INTEGER NOT NULL, bytes BLOB NOT NULL) STRICT;

CREATE TABLE marks (name TEXT PRIMARY KEY, value ANY NOT NULL) STRICT;
-- The last revision whose removal is no longer on record.
INSERT INTO marks VALUES ('forgotten', 0);
