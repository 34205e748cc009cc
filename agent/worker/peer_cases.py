"""The open cases of every worker, followed from the cases topic."""

import asyncio
from contextlib import closing
from typing import Any

from aiokafka import TopicPartition
from msgspec import json

from agent.config.keys import KafkaConfig
from agent.engine.cases.cases import read_record
from agent.kafka.connection import connect
from agent.kafka.cursor import Fetched
from agent.kafka.fetcher import Fetcher
from agent.kafka.reader import Reader
from agent.monitoring.worker_status import WorkerStatus
from agent.worker.recovery_point import RECOVERY_POINT_KEY, check_partitions, decode_recovery_point
from models.core.arrays import SECOND
from models.core.errors import InputError

_WAIT_MS = 2000
_PIECE_BYTES = 4 << 20
_PACE_SECONDS = 0.25


class PeerCases:
    """Keeps `open_cases`, `owners` and `connected` of a status up to date."""

    def __init__(self, kafka: KafkaConfig, status: WorkerStatus) -> None:
        self._kafka, self._status = kafka, status
        self.caught_up = asyncio.Event()

    async def follow(self) -> None:
        """Read the cases topic from its start, until cancelled."""
        places = [TopicPartition(self._kafka.cases, n) for n in range(self._status.partitions)]
        try:
            async with connect(self._kafka) as client:
                kept = await Reader(client).bounds(places)
                starts = {place: offsets.start for place, offsets in kept.items()}
                with closing(Fetcher(client, starts, _WAIT_MS)) as fetcher:
                    while True:
                        parts = await fetcher.poll(_WAIT_MS / 1000, _PIECE_BYTES)
                        self._take(parts, fetcher.quiet)
                        if all(part.position >= kept[place].stop for place, part in parts.items()):
                            self.caught_up.set()
                            await asyncio.sleep(_PACE_SECONDS)
        finally:
            self._status.connected = False

    def _take(self, parts: dict[TopicPartition, Fetched], quiet: float) -> None:
        lately = quiet < 3 * _WAIT_MS / 1000
        self._status.connected = lately and not any(part.failing for part in parts.values())
        if self._status.connected:
            self._status.last_connected = self._status.now() - int(quiet * SECOND)
        for place, part in parts.items():
            for record in {record.key: record for record in part.records}.values():
                self._apply(place.partition, record)
            if part.records and not self.caught_up.is_set():
                self._status.note_progress()

    def _apply(self, partition: int, record: Any) -> None:
        status = self._status
        try:
            if record.key == RECOVERY_POINT_KEY:
                recovery_point = decode_recovery_point(record.value or b"")
            else:
                self._apply_cases(record)
                return
        except (InputError, ValueError):
            return  # unless a later record replaces it, its owner's recovery stops at it
        check_partitions(recovery_point.partitions, status.partitions, self._kafka.frames)
        status.owners[partition] = recovery_point.owner, recovery_point.url

    def _apply_cases(self, record: Any) -> None:
        status = self._status
        asset = json.decode(record.key or b"", type=tuple[str, str])
        cases = read_record(record.value).open if record.value else {}
        if cases and asset[0] in status.fleets:
            status.open_cases[asset] = {kind: case.alert for kind, case in cases.items()}
        elif status.open_cases.pop(asset, None) is None:
            return
        status.case_changes += 1
