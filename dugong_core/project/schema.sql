-- The tables of project.sqlite, format 1.

-- Counts the writes to each topic, so that every process can tell when to read it again.
CREATE TABLE IF NOT EXISTS revisions (topic TEXT PRIMARY KEY, number INTEGER NOT NULL);

-- marks: a Marks as JSON. Rows outlive their recording, and return if it is added again.
CREATE TABLE IF NOT EXISTS expert_labels (recording TEXT PRIMARY KEY, marks TEXT NOT NULL);

-- One row an edit. before, after: JSON objects from a recording's name to its Marks.
CREATE TABLE IF NOT EXISTS expert_history (
    id INTEGER PRIMARY KEY,
    before TEXT NOT NULL,
    after TEXT NOT NULL,
    undone INTEGER NOT NULL DEFAULT 0
);

-- side: 'dev' or 'test'. Kept by recording, because its patient may be named later.
CREATE TABLE IF NOT EXISTS splits (recording TEXT PRIMARY KEY, side TEXT NOT NULL);

-- Unfinished work, such as half-typed code, as JSON.
CREATE TABLE IF NOT EXISTS drafts (name TEXT PRIMARY KEY, value TEXT NOT NULL);

-- Every version of each file in sources/. event: see source_history.Event. time: Unix seconds.
CREATE TABLE IF NOT EXISTS source_history (
    id INTEGER PRIMARY KEY,
    file TEXT NOT NULL,
    text TEXT NOT NULL,
    event TEXT NOT NULL,
    time REAL NOT NULL
);

-- All JSON. files: text by file name. settings: those that shape the labels.
-- episodes: by recording name, the model's [start, stop, label] at the time.
CREATE TABLE IF NOT EXISTS snapshots (
    name TEXT PRIMARY KEY,
    files TEXT NOT NULL,
    settings TEXT NOT NULL,
    episodes TEXT NOT NULL,
    time REAL NOT NULL
);
