import math

import gymnasium
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import succeed

from transitive_rl.cli.tabular import main
from transitive_rl.envs.ogbench.catalog import find_task
from transitive_rl.envs.ogbench.survey import read_maze
from transitive_rl.errors import UserError
from transitive_rl.tabular import graphs, noise, random_walk, sampled
from transitive_rl.tabular.episodes import Episodes, play
from transitive_rl.tabular.policy_file import read_policy
from transitive_rl.tabular.prediction import ESTIMATORS, Estimator, dynamic_programming
from transitive_rl.tabular.random_walk import RATES, USUAL_RATE, USUAL_START, RandomWalk

SIXTHS = np.arange(1, 6) / 6


def last_table(estimator, initial, played, rate, discount):
    return list(estimator.learn(np.array(initial), played, rate, discount))[-1][0]


@pytest.fixture(scope="module")
def curves():
    return random_walk.learning_curves(seed=1)


@pytest.mark.parametrize(
    ("estimator", "cut_short", "expected"),
    [
        # States 0, 1, 0, 1 with rewards 1, 2, 4; α = γ = 1/2; V starts at (0, 8). The returns are 3, 4 and 4.
        (Estimator(1), False, [3.25, 5.625]),  # Targets 5, 3.25 and 4.
        (Estimator(2), False, [2.5, 6]),  # Targets 2, 4 and 4.
        (Estimator(None), False, [2.75, 6]),
        (Estimator(None, first_visit=True), False, [1.5, 6]),
        (Estimator(1), True, [4.65625, 5.625]),  # The last target is 4 + 5.625 / 2.
        (Estimator(None, first_visit=True), True, [2, 7]),  # Targets 3 + 8 / 8 and 4 + 8 / 4.
    ],
)
def test_one_episode_worked_by_hand(estimator, cut_short, expected):
    states, rewards = np.array([[0, 1, 0, 1, 1], [1] * 5]), np.array([[1, 2, 4, 0], [0] * 4])
    episode = Episodes(
        states, rewards, np.array([3, 4]), np.array([cut_short, False])
    )  # The second run forces padding.
    assert last_table(estimator, [[0, 8], [0, 0]], [episode], 0.5, 0.5)[0].tolist() == expected


def test_every_estimator_finds_the_random_walks_values(curves):
    np.testing.assert_allclose(random_walk.true_values(), SIXTHS)
    for curve in curves.values():
        np.testing.assert_allclose(curve.values[USUAL_START, USUAL_RATE], SIXTHS, atol=0.035)


def test_td_beats_monte_carlo_over_a_wide_range_of_rates(curves):
    td, *carlo = (curves[name].rms_error[-1, USUAL_START] for name in ("TD(0)", "first-visit MC", "every-visit MC"))
    assert all((td < other)[RATES >= 0.05].all() and td.min() < other.min() for other in carlo)


def test_the_mean_td_error_dies_away(curves):
    errors = curves["TD(0)"].td_error[:, :, RATES.tolist().index(0.15)]
    assert errors[:10, 0].mean() > 0.04 and errors[:10, 2].mean() < -0.04
    assert np.abs(errors[-20:].mean(axis=0)).max() < 0.006


def test_a_longer_target_trades_bias_for_variance():
    found = random_walk.bias_and_variance(seed=1)
    # TD(0) expects 1/4, 1/2, 1/2, 1/2 and 3/4, and varies only at the ends. A return is a coin with chance V.
    assert found["TD(0)"] == pytest.approx((1 / 72, 1 / 40), abs=0.001)
    assert found["MC"] == pytest.approx((0, np.mean(SIXTHS * (1 - SIXTHS))), abs=0.005)
    assert (np.diff([variance for _, variance in found.values()]) > 0).all()


@pytest.mark.parametrize("discount", [0, 0.5, 1])
def test_a_given_policy_at_any_discount(discount):
    np.testing.assert_allclose(dynamic_programming(RandomWalk(), np.ones(5), discount), discount ** np.arange(5)[::-1])


@pytest.mark.parametrize("limit", [4, 100])
def test_estimators_agree_with_the_model_of_a_gymnasium_environment(limit):
    """Even when most episodes run into the time limit."""
    env = gymnasium.make("FrozenLake-v1", desc=["SF", "HG"], max_episode_steps=limit)
    policy = np.tile([0.1, 0.2, 0.3, 0.4], (4, 1))
    exact, played = dynamic_programming(env, policy, 0.9), play(env, policy, episodes=400, runs=8, seed=0)
    assert exact[1] > 0.4
    for estimator in ESTIMATORS:
        learned = last_table(estimator, np.zeros((8, 4)), played, 0.03, 0.9).mean(axis=0)
        np.testing.assert_allclose(learned, exact, atol=0.06, err_msg=estimator.label)


def test_states_of_several_parts():
    """In blackjack, to draw on a hard 21 always loses."""
    played = play(gymnasium.make("Blackjack-v1"), np.ones(32 * 11 * 2), episodes=500, runs=1, seed=0)
    values = last_table(Estimator(None), np.zeros((1, 32 * 11 * 2)), played, None, 1).reshape(32, 11, 2)
    assert values[21, 10, 0] == -1 and not values[22:].any()


def test_a_policy_that_never_ends():
    up = gymnasium.make("FrozenLake-v1", is_slippery=False), np.full(16, 3)
    assert not dynamic_programming(*up, discount=1).any()
    cliff = gymnasium.make("CliffWalking-v1"), np.zeros(48)
    assert dynamic_programming(*cliff, discount=0.9)[36] == pytest.approx(-10)
    assert play(*cliff, episodes=1, runs=1, seed=0, limit=7)[0].cut_short.all()
    with pytest.raises(UserError, match="lower the discount"):
        dynamic_programming(*cliff, discount=1)


@pytest.mark.parametrize(("layout", "horizon"), [("chain", 64), ("chain", 65), ("medium", 11), ("giant", 31)])
def test_sweeps_grow_as_t_and_t_over_n_and_log_t(layout, horizon):
    maze = layout != "chain" and read_maze(find_task(f"pointmaze-{layout}-navigate"))
    assert graphs.sweeps_needed(graphs.grid(maze.walls) if maze else graphs.chain(horizon)) == {
        "horizon": horizon,
        "TD": horizon - 1,
        "TD-4": math.ceil((horizon - 1) / 4),
        "TD-16": math.ceil((horizon - 1) / 16),
        "transitive": math.ceil(math.log2(horizon)),
    }


@given(st.integers(0, 1000), st.integers(1, 20), st.floats(0, 0.4))
def test_the_transitive_update_finds_scipys_shortest_paths_on_any_graph(seed, size, density):
    edges = np.random.default_rng(seed).random((size, size)) < density
    values, _ = graphs.converge(edges, graphs.transitive_sweep, discount=0.9)
    np.testing.assert_allclose(values, 0.9 ** graphs.shortest_paths(edges))


@pytest.mark.parametrize(
    ("rule", "lengths"),
    # The lengths of the backups behind a distance of 64. Their variances add.
    [
        ("TD", range(2, 65)),
        ("TD-16", (16, 32, 48, 64)),
        ("MC", (64,)),
        ("transitive", [length for length in (2, 4, 8, 16, 32, 64) for _ in range(64 // length)]),
    ],
)
def test_noise_adds_up_over_every_backup_behind_a_value(rule, lengths):
    fixed, proportional = (noise.accumulated_error(rule, each, seed=0, horizon=64)[64] for each in (False, True))
    assert fixed == pytest.approx(noise.NOISE * len(lengths) ** 0.5, rel=0.08)
    assert proportional == pytest.approx(noise.NOISE * np.linalg.norm(lengths), rel=0.08)


def test_the_sampled_rule_nears_the_shortest_paths_as_the_expectile_nears_one():
    edges = graphs.grid(np.array([[0, 0, 0, 0], [0, 1, 1, 0], [0, 0, 1, 0]], bool))
    true = graphs.shortest_paths(edges)
    errors = [np.abs(learned - true).mean() for learned in sampled.learned_distances(edges, seed=1).values()]
    assert (np.diff(errors) < 0).all() and errors[0] > 2 and errors[-1] < 0.1


def test_the_transitive_rule_counts_on_luck():
    assert sampled.gamble(0.1) == pytest.approx((0.9**2, 0.1 * 0.9**2, 0.9**5))
    assert sampled.gamble(1.0) == pytest.approx((0.9**2,) * 3)


def test_the_command_prints_and_draws_every_experiment(tmp_path):
    output = succeed("trl-tabular", "--out", tmp_path / "new [folder]")
    pictures = list((tmp_path / "new [folder]").glob("*.png"))
    assert len(pictures) == 8 and all(str(picture) in output for picture in pictures)
    assert "0.167   0.333   0.500   0.667   0.833" in output


def test_the_command_reads_a_policy_as_a_spreadsheet_saves_it(tmp_path, capsys):
    (tmp_path / "policy.csv").write_bytes("\r\n".join(["1"] * 24 + ["1"] * 11 + ["2"] + ["0"] * 12).encode("utf-8-sig"))
    own = ["--env", "CliffWalking-v1", "--policy", f"{tmp_path}/policy.csv", "--discount", "1", "--episodes", "5"]
    with pytest.raises(SystemExit):  # The top rows walk into the wall for ever.
        main([*own, "--out", str(tmp_path)])
    main([*own, "--discount", "0.5", "--out", str(tmp_path)])
    assert "-2.000" in capsys.readouterr().out and (tmp_path / "values.png").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--env CartPole-v1", "discrete states"),
        ("--env FrozenLak-v1", "Did you mean"),
        ("--env FrozenLake-v1 --discount 1.5", "between 0 and 1"),
        ("--discount 0.5", "needs --env"),
    ],
)
def test_the_command_refuses_bad_input(arguments, message, tmp_path, capsys):
    with pytest.raises(SystemExit):
        main([*arguments.split(), "--out", str(tmp_path)])
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    "text",
    [
        '"0.25","0.75"\n"1","0"\n',
        "0.25;0.75\r\n1;0\r\n;\r\n",
        "0,25;0,75\n1;0",
        "0.25\t0.75\n1\t0\n",
        "0.25  0.75\n   \n1 0\n",
        "\ufeff0.25, 0.75,\r1, 0,\r",
    ],
)
def test_a_policy_file_may_be_saved_in_any_usual_way(text, tmp_path):
    (tmp_path / "policy.csv").write_bytes(text.encode())
    assert read_policy(tmp_path / "policy.csv").tolist() == [[0.25, 0.75], [1, 0]]
