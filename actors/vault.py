"""Encrypts sensitive strings, with AES-GCM under a key that the store never holds."""

import hashlib
import os
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING

from cuebook.journal.errors import SecretError
from cuebook.journal.stores.ownership import private_opener, sync_directory

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

KEY_VARIABLE = "CUEBOOK_SECRET_KEY"
KEY_FILE = "secret.key"
_NONCE_BYTES = 12


class Vault:
    """The key is `$CUEBOOK_SECRET_KEY`, or else a file that is made when it is first needed.

    `proof` is what `remember_proof` was given when this store's first secret was sealed. It tells
    a wrong key from the right one. With no `directory`, the key lasts as long as the process.
    """

    def __init__(
        self, directory: Path | None, proof: bytes | None, remember_proof: Callable[[bytes], None]
    ) -> None:
        self._file = directory and directory / KEY_FILE
        self._from_environment = os.environb.get(KEY_VARIABLE.encode(), b"").strip()
        self._proof = proof
        self._remember_proof = remember_proof
        self._lock = Lock()

    def check_key(self) -> None:
        """Raise if the store has secrets that this key cannot open."""
        if self._proof is not None:
            self.unseal(self._proof)

    def seal(self, text: str) -> bytes:
        with self._lock:
            if self._proof is None:
                proof = self._encrypt("")
                self._remember_proof(proof)
                self._proof = proof
        return self._encrypt(text)

    def unseal(self, sealed: bytes) -> str:
        from cryptography.exceptions import InvalidTag

        try:
            plain = self._cipher.decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], None)
        except InvalidTag:
            source = f"${KEY_VARIABLE}" if self._from_environment else str(self._file)
            raise SecretError(
                f"the secret key in {source} is not the one that this store's secrets were "
                "encrypted with"
            ) from None
        return plain.decode(errors="surrogatepass")

    def _encrypt(self, text: str) -> bytes:
        nonce = os.urandom(_NONCE_BYTES)
        return nonce + self._cipher.encrypt(nonce, text.encode(errors="surrogatepass"), None)

    @cached_property
    def _cipher(self) -> "AESGCM":
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM

        # Stretched, because people will put a passphrase in the variable.
        passphrase = self._from_environment or self._from_file()
        return AESGCM(hashlib.scrypt(passphrase, salt=b"cuebook", n=1 << 14, r=8, p=1, dklen=32))

    def _from_file(self) -> bytes:
        if self._file is None:
            return _KEY_OF_THIS_PROCESS
        try:
            if self._proof is None and not self._file.exists():
                create_once(self._file, new_key())
            return self._file.read_bytes().strip()
        except OSError as error:
            raise SecretError(
                f"the secret key is needed: set ${KEY_VARIABLE}, or restore {self._file} "
                f"({error.strerror})"
            ) from None


def new_key() -> bytes:
    return os.urandom(32).hex().encode() + b"\n"


def create_once(path: Path, content: bytes) -> None:
    """A private file, whole and synced before it is used; of two that race, the first stands."""
    draft = path.with_suffix(f".{os.getpid()}")
    with open(draft, "wb", opener=private_opener) as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    try:
        path.hardlink_to(draft)
    except FileExistsError:
        pass
    finally:
        draft.unlink()
    sync_directory(path.parent)


_KEY_OF_THIS_PROCESS = os.urandom(32)
