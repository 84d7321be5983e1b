"""`load` and `save`: which format a file is in, and what its errors say."""

import gzip
from pathlib import Path

from refdp.core.errors import CertificateError, ModelError, quote
from refdp.core.mdp import MDP
from refdp.core.numbers import Number
from refdp.formats import certificates, documents, models
from refdp.formats.files import PathLike, about, check_size, read_text, write_atomically
from refdp.oracle.certificate import Certificate


def load(
    path: PathLike, gamma: Number | None = None, target: str | None = None, reward: str | None = None
) -> MDP:
    with about(path, ModelError):
        return models.from_document(documents.parse(read_text(path)), gamma)


def load_certificate(path: PathLike) -> Certificate:
    """Read a certificate that `save` wrote. It is not to be believed until `verify` has passed it."""
    with about(path, CertificateError):
        return certificates.from_document(documents.parse(read_text(path)))


def save(what: MDP | Certificate, path: PathLike) -> None:
    with about(path, ModelError):
        if isinstance(what, Certificate):
            text = documents.dumps(certificates.to_document(what))
        elif isinstance(what, MDP):
            text = documents.dumps(models.to_document(what))
        else:
            raise ModelError(f"save takes a model or a solution's certificate, not {quote(what)}")
        data = text.encode()
        check_size(len(data))
    write_atomically(path, gzip.compress(data, 6, mtime=0) if Path(path).suffix.lower() == ".gz" else data)
