-- The tables of a new project.sqlite. A change here needs a step in migrations.py.

-- Counts the writes to each topic, so that every process can tell when to read it again.
CREATE TABLE revisions (topic TEXT PRIMARY KEY, number INTEGER NOT NULL);

-- The people who label. Labels that name nobody are those of reader 0.
CREATE TABLE readers (id INTEGER PRIMARY KEY, name TEXT NOT NULL);
INSERT INTO readers VALUES (0, 'First reader');

-- One row: whether most of the readers can settle a label, or only all of them.
CREATE TABLE settling (by_majority INTEGER NOT NULL);
INSERT INTO settling VALUES (0);

-- What each reader said. recording: a recordings.id. marks: a TimedMarks as JSON.
CREATE TABLE expert_labels (
    recording INTEGER NOT NULL,
    question INTEGER NOT NULL,
    reader INTEGER NOT NULL,
    marks TEXT NOT NULL,
    PRIMARY KEY (recording, question, reader)
);

-- What a sensor table's column of labels said when it was last taken, in the same form.
CREATE TABLE column_labels (
    recording INTEGER NOT NULL,
    question INTEGER NOT NULL,
    reader INTEGER NOT NULL,
    marks TEXT NOT NULL,
    PRIMARY KEY (recording, question, reader)
);

-- What each adjudicator chose. marks: a JSON list of Adjudication.
CREATE TABLE adjudications (
    recording INTEGER NOT NULL,
    question INTEGER NOT NULL,
    reader INTEGER NOT NULL,
    marks TEXT NOT NULL,
    PRIMARY KEY (recording, question, reader)
);

-- An edit is one step, with a row for each row that it changed in the three tables above.
-- layer: which of them. before, after: its marks there, or '' for none.
CREATE TABLE expert_history (
    step INTEGER NOT NULL,
    recording INTEGER NOT NULL,
    question INTEGER NOT NULL,
    reader INTEGER NOT NULL,
    layer TEXT NOT NULL,
    undone INTEGER NOT NULL,
    before TEXT NOT NULL,
    after TEXT NOT NULL
);
CREATE INDEX expert_history_by_step ON expert_history (reader, step, undone, recording);

-- Recordings for a reader to label. identities: a JSON list, in the order of reading.
CREATE TABLE assignments (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    question INTEGER NOT NULL,
    reader INTEGER NOT NULL,
    identities TEXT NOT NULL,
    is_random INTEGER NOT NULL,
    is_blind INTEGER NOT NULL,
    time REAL NOT NULL
);

-- The recordings on which a reader has been shown the model, the votes or other readers. Their
-- later labels there are not blind. recording: a recordings.id. model: whether they saw the
-- model or the votes, and not only other readers.
CREATE TABLE answers_shown (
    reader INTEGER NOT NULL,
    recording INTEGER NOT NULL,
    model INTEGER NOT NULL,
    PRIMARY KEY (reader, recording)
);

-- side: 'dev' or 'test'. Kept by recording, because its patient may be named later.
CREATE TABLE splits (identity TEXT PRIMARY KEY, side TEXT NOT NULL);

-- What stands for a recording in coded exports.
CREATE TABLE codes (identity TEXT PRIMARY KEY, code TEXT NOT NULL);

-- The user's answers on patient ids that looked like placeholders.
CREATE TABLE shared_patient_ids (patient TEXT PRIMARY KEY, is_one_patient INTEGER NOT NULL);

-- Unfinished work, such as half-typed code, as JSON.
CREATE TABLE drafts (name TEXT PRIMARY KEY, value TEXT NOT NULL);

-- Every version of each file in sources/. event: see source_history.Event. time: Unix seconds.
CREATE TABLE source_history (
    id INTEGER PRIMARY KEY,
    file TEXT NOT NULL,
    text TEXT NOT NULL,
    event TEXT NOT NULL,
    time REAL NOT NULL
);

-- All JSON. files: text by file name. settings: those that shape the labels.
-- episodes: by recording name, the model's [start, stop, label] at the time.
CREATE TABLE snapshots (
    name TEXT NOT NULL,
    files TEXT NOT NULL,
    settings TEXT NOT NULL,
    episodes TEXT NOT NULL,
    time REAL NOT NULL,
    question INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (question, name)
);

-- The files behind one recording, or behind the slices of one volume. paths: a JSON list, relative
-- where they are inside the project. stamp: of their sizes and dates. digest: of their bytes.
-- options: the user's ReadOptions. trouble: why they cannot be read at present.
CREATE TABLE file_sets (
    name TEXT PRIMARY KEY,
    file_format TEXT NOT NULL,
    paths TEXT NOT NULL,
    stamp TEXT NOT NULL,
    digest TEXT NOT NULL,
    options TEXT NOT NULL,
    slices INTEGER NOT NULL,
    trouble TEXT NOT NULL
);

-- One row for each content and way of cutting it into frames. No row is ever deleted, so labels
-- wait for their own frames to return, under any name. replaced_by: the id of what the file of a
-- removed row turned into, or 0 once its labels were put back on that. details: the other fields
-- of a Recording, as JSON. frame_index: its `index`.
CREATE TABLE recordings (
    id INTEGER PRIMARY KEY,
    identity TEXT NOT NULL,
    frames INTEGER NOT NULL,
    name TEXT NOT NULL,
    file_set TEXT NOT NULL,
    duration REAL NOT NULL,
    removed INTEGER NOT NULL,
    replaced_by INTEGER,
    details TEXT NOT NULL,
    times BLOB NOT NULL,
    frame_index BLOB,
    UNIQUE (identity, frames)
);
CREATE INDEX recordings_by_file_set ON recordings (file_set);
CREATE INDEX recordings_by_successor ON recordings (replaced_by);

-- role: 'transcript', 'sensor' or 'report'. details: the other fields of a StoredCompanion, as JSON.
CREATE TABLE companion_files (
    file_set TEXT NOT NULL,
    role TEXT NOT NULL,
    path TEXT NOT NULL,
    details TEXT NOT NULL,
    PRIMARY KEY (file_set, role)
);

-- details: the other fields of a MetadataTable, its rows included, as JSON.
CREATE TABLE metadata_tables (path TEXT PRIMARY KEY, details TEXT NOT NULL);

-- The patterns that find patients in names, and the roles of columns, as JSON.
CREATE TABLE catalog_choices (name TEXT PRIMARY KEY, value TEXT NOT NULL);

-- One row: the secret in the codes that stand for the patient ids in files.
CREATE TABLE patient_salt (salt BLOB NOT NULL);

-- The latest edits that came from a browser, so that one which is sent again is not done again.
CREATE TABLE receipts (id INTEGER PRIMARY KEY, receipt TEXT NOT NULL UNIQUE);
