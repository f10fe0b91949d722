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

-- The files behind one recording, or behind the slices of one volume. paths: a JSON list, relative
-- where they are inside the project. stamp: of their sizes and dates. digest: of their bytes.
-- options: the user's ReadOptions. trouble: why they cannot be read at present.
CREATE TABLE IF NOT EXISTS file_sets (
    name TEXT PRIMARY KEY,
    reader TEXT NOT NULL,
    paths TEXT NOT NULL,
    stamp TEXT NOT NULL,
    digest TEXT NOT NULL,
    options TEXT NOT NULL,
    slices INTEGER NOT NULL,
    trouble TEXT NOT NULL
);

-- details: the other fields of a Recording, as JSON. A removed recording keeps its row, which
-- tells whether its expert labels still fit when the name is used again.
CREATE TABLE IF NOT EXISTS recordings (
    name TEXT PRIMARY KEY,
    file_set TEXT NOT NULL,
    digest TEXT NOT NULL,
    duration REAL NOT NULL,
    removed INTEGER NOT NULL,
    details TEXT NOT NULL,
    times BLOB NOT NULL
);
CREATE INDEX IF NOT EXISTS recordings_by_file_set ON recordings (file_set);

-- role: 'transcript', 'sensor' or 'report'. details: the other fields of a Side, as JSON.
CREATE TABLE IF NOT EXISTS side_files (
    file_set TEXT NOT NULL,
    role TEXT NOT NULL,
    path TEXT NOT NULL,
    details TEXT NOT NULL,
    PRIMARY KEY (file_set, role)
);

-- details: the other fields of a MetadataTable, its rows included, as JSON.
CREATE TABLE IF NOT EXISTS metadata_tables (path TEXT PRIMARY KEY, details TEXT NOT NULL);

-- Expert labels whose recording has changed, with the digest and times that they were made on.
CREATE TABLE IF NOT EXISTS held_labels (
    id INTEGER PRIMARY KEY,
    recording TEXT NOT NULL,
    marks TEXT NOT NULL,
    digest TEXT NOT NULL,
    duration REAL NOT NULL,
    times BLOB NOT NULL
);

-- One row: the secret in the codes that stand for the patient ids in files.
CREATE TABLE IF NOT EXISTS patient_salt (salt BLOB NOT NULL);

-- The latest edits that came from a browser, so that one which is sent again is not done again.
CREATE TABLE IF NOT EXISTS receipts (id INTEGER PRIMARY KEY, receipt TEXT NOT NULL UNIQUE);
