"""The judge's verdicts, kept so that nothing is paid for twice."""

from twosided.codec import from_json, to_json
from twosided.privacy.keyring import Keyring
from twosided.records import Verdict
from twosided.store.database import Database
from twosided.store.wire import CodedVerdict, recast


class StoredJudgements:
    """Verdicts by exchange. An exchange holds private text, so only its keyed hash is stored."""

    def __init__(self, db: Database, keyring: Keyring) -> None:
        self._db, self._keyring = db, keyring

    def get(self, exchange: str, /) -> Verdict | None:
        digest = self._keyring.digest("judgement", exchange)
        found = self._db.execute("SELECT secret FROM judgements WHERE digest = ?", (digest,)).fetchone()
        return from_json(self._keyring.decrypt(found[0], digest), CodedVerdict).record() if found else None

    def __setitem__(self, exchange: str, verdict: Verdict, /) -> None:
        digest = self._keyring.digest("judgement", exchange)
        secret = self._keyring.encrypt(to_json(recast(verdict, CodedVerdict)), digest)
        self._db.execute("INSERT OR REPLACE INTO judgements (digest, secret) VALUES (?, ?)", (digest, secret))
