"""Networks, optimisers and policies that can be swapped."""

import math
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import linen as nn
from hypothesis import given
from hypothesis import strategies as st
from support import assert_same_state, train_tiny

from transitive_rl import UserError, load_agent, load_config
from transitive_rl.agents.algorithm import build_agent
from transitive_rl.envs.spaces import Spaces
from transitive_rl.networks.mlp import MLP
from transitive_rl.networks.residual import Residual
from transitive_rl.policies.protocol import Critic
from transitive_rl.training.optimizer import Optimizer


class Attentive(nn.Module):
    """It has three-dimensional layers and a forward-mode derivative, and no `depth`."""

    outputs: int
    heads: int

    @nn.compact
    def __call__(self, inputs):
        tokens = nn.MultiHeadAttention(self.heads)(nn.Dense(4 * self.heads)(inputs[..., None]))
        _, slopes = jax.jvp(jnp.tanh, (tokens,), (tokens,))
        return MLP(1, 8, self.outputs)(slopes).mean(axis=1)


class Normalised(nn.Module):
    outputs: int

    @nn.compact
    def __call__(self, inputs):
        return nn.Dense(self.outputs)(nn.BatchNorm(use_running_average=False)(inputs))


class Dropping(nn.Module):
    outputs: int

    @nn.compact
    def __call__(self, inputs):
        return nn.Dense(self.outputs)(nn.Dropout(0.5, deterministic=False)(inputs))


class Wide(nn.Module):
    @nn.compact
    def __call__(self, inputs):
        return nn.Dense(9)(inputs)


def test_a_users_module_trains_as_the_policy_beside_three_critics(tmp_path):
    own = ["policy.body=test_parts:Attentive", "network.options.heads=2", "network.members=3"]
    run = train_tiny(tmp_path, *own)
    stored = load_agent(run)
    assert list(stored.state.params["critic"]) == ["member_0", "member_1", "member_2"]
    assert stored.state.params["policy"]["MultiHeadAttention_0"]["query"]["kernel"].shape == (8, 2, 4)
    assert "test_parts" in run.read_summary()["code"]["modules"]
    with pytest.raises(UserError, match=r"network\.options="):
        train_tiny(tmp_path, *own, "network.options.heads=1")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("Attentive", "give network.options.heads=VALUE"),
        ("Attentive network.options.heads=1 network.depth=2", "no field `depth`"),
        ("Attentive network.options.heads=1 train.precision=mixed", "no field `mixed`"),
        ("Normalised", "keeps `batch_stats`"),
        ("Dropping", "draws random numbers"),
        ("Wide", r"returns the shape \(2, 9\)"),
    ],
)
def test_a_module_that_does_not_fit_is_refused(arguments, message):
    with pytest.raises(UserError, match=message):
        build_agent(load_config(f"network.body=test_parts:{arguments}".split()))


def test_without_hand_written_derivatives_the_mlp_is_the_same_and_has_forward_mode():
    inputs, networks = jnp.arange(6.0).reshape(2, 3), [MLP(2, 8, 1, by_hand=flag) for flag in (True, False)]
    by_hand, plain = (partial(network.apply, networks[0].init(jax.random.key(0), inputs)) for network in networks)
    np.testing.assert_allclose(jax.jit(jax.jacrev(by_hand))(inputs), jax.jit(jax.jacfwd(plain))(inputs), atol=1e-5)


def test_a_residual_block_that_outputs_zero_passes_its_input_on():
    inputs, deep, shallow = jnp.arange(6.0).reshape(2, 3), Residual(2, 8, 1), Residual(0, 8, 1)
    params = jax.jit(deep.init)(jax.random.key(0), inputs)["params"]
    for name in ("norm_2", "norm_4"):
        params[name]["scale"] *= 0
    outputs = [jax.jit(network.apply)({"params": params}, inputs) for network in (deep, shallow)]
    np.testing.assert_allclose(*outputs, atol=1e-6)


@pytest.fixture(scope="module")
def quasimetric():
    """With a model that changes nothing, so that it measures between states."""
    agent = build_agent(load_config(["network=quasimetric", "network.members=1", "network.depth=1"]))
    params, _ = jax.jit(agent.init)(jax.random.key(0))
    params["critic"]["member_0"]["model"]["output"]["kernel"] *= 0
    return jax.jit(lambda states, goals: agent.distances(params, states, goals, 0 * states))


@given(seed=st.integers(0, 1000))
def test_the_quasimetric_critic_obeys_the_triangle_inequality(quasimetric, seed):
    x, y, z = np.random.default_rng(seed).normal(size=(3, 20, 2))
    assert (quasimetric(x, z) <= quasimetric(x, y) + quasimetric(y, z) + 1e-2).all()
    assert quasimetric(x, x).max() < 0.02 and quasimetric(x, y).min() > 1


def updated(*overrides, gradient=(3.0, 4.0)):
    optimizer = Optimizer(load_config(["train.learning_rate=0.1", *overrides]).train)
    params, gradients = {"w": jnp.array([1.0, -2.0])}, {"w": jnp.array(gradient)}
    return optimizer.step(params, optimizer.init(params), 0, 1.0, gradients, optax.tree.sum)[0]["w"]


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ("train.optimizer=sgd", [0.7, -2.4]),
        ("train.optimizer=sgd train.clip_norm=1", [0.94, -2.08]),
        ("train.optimizer=sgd train.weight_decay=0.5", [0.65, -2.3]),
        ("train.optimizer=sgd train.optimizer_options={momentum:0.5,nesterov:true}", [0.55, -2.6]),
        # Adam's and Lion's first steps have the learning rate's size.
        ("train.weight_decay=0.5", [0.85, -2]),
        ("train.optimizer=adamw train.weight_decay=0.5", [0.85, -2]),
        ("train.optimizer=optax:lion train.optimizer_options.weight_decay=0", [0.9, -2.1]),
    ],
)
def test_optimisers_worked_by_hand(overrides, expected):
    np.testing.assert_allclose(updated(*overrides.split()), expected, rtol=1e-4)


def test_an_optimiser_with_a_random_key_resumes_to_the_last_bit(tmp_path):
    noisy = ["agent=bc", "train.optimizer=noisy_sgd", "train.optimizer_options.key=0", "train.device=cpu"]
    train_tiny(tmp_path / "broken", *noisy, "train.steps=7")
    assert_same_state(*(train_tiny(tmp_path / name, *noisy) for name in ("broken", "unbroken")))


def policy_with_output(bias, spaces, *overrides):
    policy = build_agent(load_config([*overrides, "network.depth=1"]), spaces).policy
    shapes = jax.eval_shape(policy.init, jax.random.key(0), *[jnp.zeros((1, 1))] * 3)
    params = jax.tree.map(lambda leaf: np.zeros(leaf.shape, np.float32), shapes)
    params["output"]["bias"][:] = bias
    return lambda critic, actions: policy.loss(params, critic, *[jnp.zeros((len(actions), 1))] * 2, actions, None)[0]


def test_awr_worked_by_hand():
    """The policy's own action is 0.5, and an action's advantage is how far it lies above that."""
    loss = policy_with_output(0.5, Spaces(1, 1, (0,)), "policy.kind=awr", "policy.beta=10")
    critic, constant = Critic(None, lambda s, g, actions, usual: (actions - usual)[:, 0]), math.log(2 * math.pi) / 2
    expected = (100 * (0.125 + constant) + math.exp(-1) * (0.005 + constant)) / 2
    assert loss(critic, jnp.array([[1.0], [0.4]])) == pytest.approx(expected, rel=1e-5)


def test_the_categorical_policy_worked_by_hand():
    """The chances are 1/4 and 3/4, and the lower member's scores are −8 and −4: a mean of −5, which counts as −1."""
    loss = policy_with_output([0, math.log(3)], Spaces(1, 2, (0,), first_choice=0), "policy.alpha=2")
    critic = Critic(lambda s, g, actions: jnp.array([[-8.0, 0], [0, -4]]) @ actions.T, None)
    assert loss(critic, jnp.eye(2)) == pytest.approx(1 + 2 * (math.log(4) + math.log(4 / 3)) / 2, rel=1e-5)
