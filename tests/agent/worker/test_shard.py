"""A shard that is in doubt gets no last checkpoint, and leaves its history to the next owner."""

import asyncio

import pytest

from agent.config.keys import KafkaConfig
from agent.history.recorder import Cuts, Recorder
from agent.scorer.scorer import Scorer
from agent.worker.recovery_point import RecoveryPoint
from agent.worker.shard import Shard, Writer


@pytest.mark.parametrize("has_turn", [False, True])
def test_only_a_commit_that_is_cut_short_leaves_a_shard_in_doubt(has_turn):
    recorder = Recorder({}, Cuts.new(0))
    shard = Shard(KafkaConfig(), 0, Scorer([]), RecoveryPoint(partitions=1), recorder)
    recorder.hurry()

    async def stop():
        writer = Writer(asyncio.Lock(), lambda records: asyncio.Future())
        if not has_turn:
            await writer.turn.acquire()
        closing = asyncio.create_task(shard.close_segment(writer))
        await asyncio.sleep(0)
        closing.cancel()
        await asyncio.wait([closing])

    asyncio.run(stop())
    assert shard.in_doubt == has_turn
    assert recorder.due != has_turn
