"""The images of stored cases, each encrypted once under a keyed hash of its content."""

from collections.abc import Iterable
from functools import lru_cache

from twosided.errors import StoreError
from twosided.privacy.keyring import Keyring
from twosided.records import Image
from twosided.store.database import Database


class StoredImages:
    def __init__(self, db: Database, keyring: Keyring) -> None:
        self._db, self._keyring = db, keyring
        self.load = lru_cache(maxsize=16)(self._load)  # A case's repeats are read one after another.

    def save(self, run: int, images: Iterable[Image]) -> None:
        for image in images:
            name = self._keyring.digest("image", image.digest)
            self._db.execute("INSERT OR IGNORE INTO shown_images (run, digest) VALUES (?, ?)", (run, name))
            if not self._db.execute("SELECT 1 FROM images WHERE digest = ?", (name,)).fetchone():
                secret = self._keyring.encrypt(
                    b"%b\n%b" % (image.media_type.encode(), image.data), f"image/{name}"
                )
                self._db.execute("INSERT INTO images (digest, secret) VALUES (?, ?)", (name, secret))

    def _load(self, digest: str) -> Image:
        name = self._keyring.digest("image", digest)
        found = self._db.execute("SELECT secret FROM images WHERE digest = ?", (name,)).fetchone()
        if found is None:
            raise StoreError("The store has lost an image. Restore .twosided from a copy.")
        media_type, _, data = self._keyring.decrypt(found[0], f"image/{name}").partition(b"\n")
        return Image(media_type.decode(), data)
