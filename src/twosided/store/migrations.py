"""The schema, as numbered steps. A released step never changes: add another.

Columns named `secret` hold text encrypted with the keyring. Everything else is public.
"""

MIGRATIONS: tuple[str, ...] = (
    # 1
    """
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
    """,
)
