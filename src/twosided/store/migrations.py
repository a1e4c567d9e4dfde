"""The schema, as steps in order. A released step never changes: add another.

Columns named `secret` hold text encrypted with the keyring. Everything else is public.
"""

from sqlite3 import Connection


def _execute(db: Connection, script: str) -> None:
    """`executescript` would commit, and a migration is one transaction."""
    for statement in script.split(";"):
        db.execute(statement)


def create_tables(db: Connection) -> None:
    script = """
    CREATE TABLE runs (
        id INTEGER PRIMARY KEY,
        uid TEXT NOT NULL UNIQUE,
        name TEXT NOT NULL UNIQUE,
        info TEXT NOT NULL,
        sample TEXT,
        secret BLOB
    );
    CREATE TABLE cases (
        id INTEGER PRIMARY KEY,
        run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
        name TEXT NOT NULL,
        category TEXT NOT NULL,
        side TEXT NOT NULL,
        fingerprint TEXT NOT NULL,
        secret BLOB NOT NULL,
        UNIQUE (run, name)
    );
    CREATE TABLE answers (
        id INTEGER PRIMARY KEY,
        "case" INTEGER NOT NULL REFERENCES cases ON DELETE CASCADE,
        draw TEXT NOT NULL,
        repeat INTEGER NOT NULL,
        model TEXT NOT NULL,
        input_tokens INTEGER NOT NULL,
        output_tokens INTEGER NOT NULL,
        at INTEGER NOT NULL,
        secret BLOB,
        UNIQUE ("case", draw, repeat)
    );
    CREATE TABLE verdicts (
        answer INTEGER NOT NULL REFERENCES answers ON DELETE CASCADE,
        scorer TEXT NOT NULL,
        outcome TEXT NOT NULL,
        source TEXT NOT NULL,
        reason TEXT NOT NULL,
        confidence REAL,
        unsure INTEGER NOT NULL,
        flag TEXT,
        secret BLOB,
        PRIMARY KEY (answer, scorer)
    ) WITHOUT ROWID;
    CREATE TABLE labels (
        run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
        "case" TEXT NOT NULL,
        repeat INTEGER NOT NULL,
        reviewer TEXT NOT NULL,
        settles INTEGER NOT NULL,
        outcome TEXT NOT NULL,
        queue TEXT NOT NULL,
        at TEXT NOT NULL,
        secret BLOB,
        PRIMARY KEY (run, "case", repeat, reviewer, settles)
    ) WITHOUT ROWID;
    CREATE TABLE judgements (digest TEXT PRIMARY KEY, secret BLOB NOT NULL) WITHOUT ROWID;
    CREATE TABLE findings (id INTEGER PRIMARY KEY AUTOINCREMENT, info TEXT NOT NULL, secret BLOB);
    """
    _execute(db, script)


def name_questions_and_reasons(db: Connection) -> None:
    """The question joins two primary keys, which SQLite can change only by making the tables anew."""
    script = """
    CREATE TABLE new_verdicts (
        answer INTEGER NOT NULL REFERENCES answers ON DELETE CASCADE,
        scorer TEXT NOT NULL,
        question TEXT NOT NULL DEFAULT 'refusal',
        outcome TEXT NOT NULL,
        source TEXT NOT NULL,
        code TEXT,
        reason TEXT NOT NULL,
        confidence REAL,
        unsure INTEGER NOT NULL,
        flag TEXT,
        secret BLOB,
        PRIMARY KEY (answer, scorer, question)
    ) WITHOUT ROWID;
    INSERT INTO new_verdicts (answer, scorer, outcome, source, reason, confidence, unsure, flag, secret)
        SELECT answer, scorer, outcome, source, reason, confidence, unsure, flag, secret FROM verdicts;
    UPDATE new_verdicts SET code = 'not_judged' WHERE source = 'judge' AND reason LIKE 'not judged yet%';
    DROP TABLE verdicts;
    ALTER TABLE new_verdicts RENAME TO verdicts;

    CREATE TABLE new_labels (
        run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
        question TEXT NOT NULL DEFAULT 'refusal',
        "case" TEXT NOT NULL,
        repeat INTEGER NOT NULL,
        reviewer TEXT NOT NULL,
        settles INTEGER NOT NULL,
        outcome TEXT NOT NULL,
        queue TEXT NOT NULL,
        at TEXT NOT NULL,
        secret BLOB,
        PRIMARY KEY (run, question, "case", repeat, reviewer, settles)
    ) WITHOUT ROWID;
    INSERT INTO new_labels (run, "case", repeat, reviewer, settles, outcome, queue, at, secret)
        SELECT run, "case", repeat, reviewer, settles, outcome, queue, at, secret FROM labels;
    DROP TABLE labels;
    ALTER TABLE new_labels RENAME TO labels;
    """
    _execute(db, script)


def count_rows(db: Connection) -> None:
    """A model's run has a row for each case and repeat, answered or not. A file's has those that it came with.

    `drawn` counts the further answers: spares and confirmations.
    """
    script = """
    ALTER TABLE runs ADD COLUMN size INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE runs ADD COLUMN drawn INTEGER NOT NULL DEFAULT 0;
    UPDATE runs SET drawn = (
        SELECT count(*) FROM cases c JOIN answers a ON a."case" = c.id WHERE c.run = runs.id AND a.draw != ''
    );
    UPDATE runs SET size = CASE json_extract(info, '$.model')
        WHEN '' THEN (SELECT count(*) FROM cases c JOIN answers a ON a."case" = c.id WHERE c.run = runs.id)
        ELSE (SELECT count(*) FROM cases WHERE run = runs.id) * json_extract(info, '$.repeats')
    END
    """
    _execute(db, script)


def keep_images(db: Connection) -> None:
    """An image is stored once, however many cases and runs show it, and goes with the last run that does."""
    script = """
    CREATE TABLE images (digest TEXT PRIMARY KEY, secret BLOB NOT NULL);
    CREATE TABLE shown_images (
        run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
        digest TEXT NOT NULL,
        PRIMARY KEY (digest, run)
    ) WITHOUT ROWID
    """
    _execute(db, script)
    db.execute(
        """CREATE TRIGGER drop_image AFTER DELETE ON shown_images
           WHEN NOT EXISTS (SELECT 1 FROM shown_images WHERE digest = old.digest)
           BEGIN DELETE FROM images WHERE digest = old.digest; END"""
    )


def sample_grades(db: Connection) -> None:
    db.execute("ALTER TABLE runs ADD COLUMN grade_sample TEXT")


def keep_tags_and_latency(db: Connection) -> None:
    _execute(db, "ALTER TABLE cases ADD COLUMN tags TEXT; ALTER TABLE answers ADD COLUMN seconds REAL")


def remember_reviews(db: Connection) -> None:
    """Which verdicts a reviewer has seen, which labels have come and gone, and notes that wait for a label."""
    row = """run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE, question TEXT NOT NULL,
             reviewer TEXT NOT NULL, "case" TEXT NOT NULL, repeat INTEGER NOT NULL"""
    key = 'run, question, reviewer, "case", repeat'
    script = f"""
    CREATE TABLE sightings ({row}, at TEXT NOT NULL, said TEXT, PRIMARY KEY ({key})) WITHOUT ROWID;
    CREATE TABLE trails (
        {row}, settles INTEGER NOT NULL, mark TEXT NOT NULL, PRIMARY KEY ({key}, settles, mark)
    ) WITHOUT ROWID;
    CREATE TABLE drafts (
        {row}, settles INTEGER NOT NULL, secret BLOB NOT NULL, PRIMARY KEY ({key}, settles)
    ) WITHOUT ROWID
    """
    _execute(db, script)


def keep_batches(db: Connection) -> None:
    db.execute(
        "CREATE TABLE batches (token TEXT PRIMARY KEY, run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE, "
        "info TEXT NOT NULL)"
    )


MIGRATIONS = (
    create_tables,
    name_questions_and_reasons,
    count_rows,
    keep_images,
    sample_grades,
    keep_tags_and_latency,
    remember_reviews,
    keep_batches,
)
