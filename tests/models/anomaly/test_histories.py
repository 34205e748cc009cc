"""The default detector on the histories that people bring."""

import numpy as np
import pytest

from models.anomaly import fit_sample as sample
from models.core.errors import InputError
from models.core.step import advance_runs, new_state
from tests.models.anomaly import pumps
from tests.models.anomaly.pumps import Trained, faulty, history_of, opens_case, pump

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def test_a_drift_seen_in_training_goes_on_harmlessly_and_wear_beside_it_alarms():
    random = np.random.default_rng(0)
    values = random.normal(20, 0.2, (1600, 4))
    values[:, :2] += np.arange(1600)[:, None] * [0.005, 0.004]
    trained = Trained([values[:400]])
    assert not opens_case(trained.score(values))
    values[800:, 2] += np.linspace(0, 1.5, 800)
    assert (trained.score(values)[-200:] >= 1).all()


def test_a_step_alarms_even_in_a_channel_that_drifts():
    values = np.random.default_rng(0).normal(20, 0.2, (3000, 2))
    values[:, 0] += np.arange(3000) * 0.002
    trained = Trained([values[:400]])
    values[600:700, 0] += 5
    score = trained.score(values)
    assert (score[620:700] >= 1).all()
    assert not opens_case(score[720:])


def test_a_few_faults_and_spikes_in_the_history_do_not_blind_it():
    values = pump(0, 3000)
    values[2500:2620] = faulty(values[2500:2620], pumps.PRESSURE, 12)
    values[[300, 900, 1500, 2000], pumps.PRESSURE] = 500
    trained = Trained([values])
    (episode,) = trained.detector.report.episodes
    assert (episode.channel, episode.high) == ("pressure", True)
    assert 2_400_000 < episode.first <= 2_500_000 and 2_619_000 <= episode.last < 2_800_000
    assert (trained.score(faulty(pump(1, 200), pumps.PRESSURE, 4, 100))[130:] >= 1).all()


def test_a_small_fault_shows_among_assets_that_differ_by_more():
    trained = Trained([pump(seed, 300, individual=5) for seed in range(20)])
    new = [pump(seed, 300, individual=5) for seed in range(100, 140)]
    assert not opens_case(trained.score(*new))
    away = 5 * np.sign(new[0][:, pumps.PRESSURE].mean() - 6)
    assert (trained.score(faulty(new[0], pumps.PRESSURE, away, 100))[130:] >= 1).all()


def test_runs_to_failure_teach_normal_by_early_life_and_states_in_order():
    wear = 12 * np.linspace(0, 1, 600) ** 4
    runs = [faulty(pump(seed, 600), pumps.BEARING, wear) for seed in range(11)]
    outputs = Trained(runs[:10], failed=True).outputs(runs[10])
    assert not opens_case(outputs["anomaly_score"][:250])
    assert np.mean(outputs["anomaly_score"][480:] >= 1) > 0.9
    assert (outputs["health_state"][20:250] == 0).all()
    assert set(outputs["health_state"][250:]) >= {0, 1, 2}


def test_counters_that_are_mostly_zero_and_a_channel_that_is_empty():
    random = np.random.default_rng(3)
    runs = [np.cumsum(random.random((100, 4)) < 0.0005, axis=0) * 8.0 for _ in range(200)]
    for run in runs:
        run[:, 3] = np.nan
    trained = Trained(runs)
    values = np.zeros((100, 4))
    values[:, 3] = 1e5
    values[50:, 0] = 200
    score = trained.score(values)
    assert (score[20:50] < 0.7).all()
    assert (score[70:] >= 1).all()


@pytest.mark.parametrize("lengths", [[20], [3] * 40, [1] * 90, [16, 2, 31]])
def test_short_runs_still_train(lengths):
    trained = Trained([pump(seed, length) for seed, length in enumerate(lengths)])
    assert trained.score(faulty(pump(99, 40), pumps.PRESSURE, 100))[-1] > 1


def test_too_few_readings_and_an_unknown_name_are_refused():
    with pytest.raises(InputError, match="fewer than 15 healthy readings"):
        Trained([pump(0, 10)])
    with pytest.raises(InputError, match="Choose from hmm, knn"):
        Trained([pump(0, 100)], "forest")


def test_a_long_history_is_sampled_from_end_to_end():
    history = history_of([np.arange(1_000_000.0)[:, None]])
    z = sample.draw_sample(history, np.ones(len(history), bool)).z
    assert len(z) <= 125_000
    assert z.min() < -1.7 < 1.7 < z.max()


def test_state_and_files_stay_small_for_24_channels(tmp_path):
    detector = Trained([np.hstack([pump(seed, 600) for seed in range(3)])]).detector
    assert sum(array.nbytes for array in detector.blank().values()) <= 3000
    detector.save(tmp_path)
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) < 300_000


def wandering(seed, readings):
    """Return two steady channels and two random walks, all with noise of deviation 1."""
    random = np.random.default_rng(seed)
    values = random.normal(100, 1, (readings, 4))
    values[:, 2:] += 0.2 * random.standard_normal((readings, 2)).cumsum(axis=0)
    return values


def test_most_random_walks_seldom_alarm_for_four_times_their_history():
    runs = [wandering(seed, 1600) for seed in range(6)]
    flagged = [np.mean(Trained([run[:400]], "hmm").score(run) >= 1) for run in runs]
    assert np.median(flagged) < 0.03


def test_a_step_in_a_wandering_channel_is_held_while_it_lasts_and_released_when_it_ends():
    values = wandering(0, 1600)
    trained = Trained([values[:400]])
    values[600:1100, 2] += 60
    score = trained.score(values)
    assert (score[620:1100] >= 1).all()
    assert not opens_case(score[1120:1300])


def test_drift_does_not_depend_on_how_readings_are_cut_or_on_other_assets():
    trained = Trained([wandering(0, 400)], "hmm")
    assert trained.detector.timescales.room.any()
    runs = [wandering(seed, 300 + 37 * seed) for seed in range(5)]
    runs[1][:40, 2] = runs[2][100:160, 3] = np.nan
    z = np.concatenate(runs).astype(np.float32)
    first = np.cumsum([0, *map(len, runs)])
    state, rows, done = new_state(trained.detector, 5), np.arange(5), np.zeros(5, np.int64)
    alone = np.concatenate([trained.score(run) for run in runs])
    for count in np.random.default_rng(0).integers(1, 20, (15, 5)):
        age = np.concatenate([np.arange(a, a + n) for a, n in zip(done, count, strict=True)])
        at = first[rows.repeat(count)] + age
        outputs = advance_runs(trained.detector, state, rows, count, z[at], z[at], age)
        np.testing.assert_array_equal(outputs["anomaly_score"], alone[at])
        done += count
