"""A task's whole state, and its stored form."""

import zlib
from typing import Any, Literal, Self

import msgspec
import numpy as np
from msgspec import Struct, field

from cascadegate.budget.evidence import Terms
from cascadegate.budget.holds import Holds
from cascadegate.budget.ledger import Ledger
from cascadegate.budget.roster import Roster
from cascadegate.budget.trust import Trust

_VERSION = b"\x05"
"""Changes with the fields of any struct in a record, and with the grid."""

Cause = Literal["local_model", "flagship_model", "scores", "terms", "worsened", "improved"]


class Reset(Struct, frozen=True):
    """One replica's finding that an epoch is over. It holds even if the fleet's merged evidence falls just short."""

    epoch: int
    cause: Cause


class Record(Struct, array_like=True):
    terms: Terms
    trust: Trust
    epoch: int = 0
    last_reset: Cause | None = None
    fixed: bool = False
    """The latest item was ruled by a fixed bar."""
    promised: bool = True
    """Every local answer so far shipped under the present trust, so the promise covers the whole ledger."""
    ledger: Ledger = field(default_factory=Ledger)
    holds: Holds = field(default_factory=Holds)
    local_models: Roster = field(default_factory=Roster)
    flagship_models: Roster = field(default_factory=Roster)

    @classmethod
    def new(cls, terms: Terms) -> Self:
        return cls(terms, Trust.none(terms))

    def reset(self, cause: Cause) -> None:
        self.trust = Trust.none(self.terms)
        self.promised &= not self.ledger.served.count
        self.epoch += 1
        self.last_reset = cause


def _pack_array(array: Any) -> tuple[str, tuple[int, ...], bytes]:
    return array.dtype.str, array.shape, array.tobytes()


def _unpack_array(_: type, packed: Any) -> Any:
    dtype, shape, data = packed
    return np.frombuffer(data, dtype).reshape(shape).copy()


_encoder = msgspec.msgpack.Encoder(enc_hook=_pack_array)
_decoder = msgspec.msgpack.Decoder(Record, dec_hook=_unpack_array)


def encode(record: Record) -> bytes:
    return _VERSION + zlib.compress(_encoder.encode(record), 1)


def decode(data: bytes) -> Record | None:
    """None for data that is damaged or from another version."""
    if data[:1] != _VERSION:
        return None
    try:
        return _decoder.decode(zlib.decompress(data[1:]))
    except (zlib.error, msgspec.DecodeError):
        return None
