from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.special import logsumexp, softmax
from torch.nn.functional import cross_entropy, elu

from halide_cli.methods.base import load_method
from halide_cli.policies.langevin import Chains
from halide_cli.policies.mixture import Segments, predictive_log_likelihoods, responsibilities
from halide_cli.policies.network import Networks
from halide_cli.policies.stack import Stack, log_density
from halide_cli.policies.trainer import EdmTrainer, edm_gradient, edm_loss
from halide_cli.simulation.cohort import draw

CPU = torch.device("cpu")
SETTINGS = load_method("edm")


@pytest.fixture
def networks():
    return random_networks(5)


def random_networks(n_features):
    rng = np.random.default_rng(0)
    shapes = [(n_features, 8), (8, 8), (8, 3)]
    return Networks(
        [rng.normal(0, 0.5, (2, *shape)).astype(np.float32) for shape in shapes],
        [rng.normal(0, 0.5, (2, 1, shape[1])).astype(np.float32) for shape in shapes],
    )


def parameters(networks):
    return [torch.tensor(a, requires_grad=True) for a in (*networks.weights, *networks.biases)]


def plain_logits(tensors, inputs):
    w1, w2, w3, b1, b2, b3 = tensors
    return elu(elu(inputs @ w1 + b1) @ w2 + b2) @ w3 + b3


def random_inputs(*shape):
    return torch.tensor(np.random.default_rng(1).normal(size=shape), dtype=torch.float32)


def test_numpy_networks_equal_torchs(networks):
    inputs = random_inputs(1500, 5)
    expected = plain_logits(parameters(networks), inputs).log_softmax(-1).detach().swapaxes(0, 1)
    np.testing.assert_allclose(networks.log_probabilities(inputs.numpy()), expected, atol=1e-5)


def test_the_edm_loss_of_a_worked_example():
    # One data row with odds of 1 : 4, where action 1 was taken, and one sample with 18 : 2.
    logits = torch.tensor([[[1.0, 18.0], [4.0, 2.0]]]).log()
    gap = np.log((18 * 2) / (1 * 4)) / np.sqrt(2)
    expected = -np.log(4 / 5) + 0.5 * (gap + gap**2)
    assert edm_loss(logits, torch.tensor([[1]]), 0.5).item() == pytest.approx(expected)


def test_the_loss_is_edms_own_of_the_joint_logits():
    logits, actions = 3 * random_inputs(1, 3, 7), torch.tensor([[0, 1, 2, 2]])
    joint = (logits.log_softmax(dim=1) + log_density(logits)[:, None])[0].T
    energy = -joint.logsumexp(dim=1)
    gap = energy[:4].mean() - energy[4:].mean()
    expected = cross_entropy(joint[:4], actions[0]) + gap + gap**2
    torch.testing.assert_close(edm_loss(logits, actions, 1.0)[0], expected)


@pytest.mark.parametrize(("energy_weight", "n_samples"), [(0.0, 0), (0.7, 4), (3.0, 9)])
def test_the_fast_gradient_is_autograds_of_the_loss(energy_weight, n_samples):
    logits = (3 * random_inputs(2, 3, 6 + n_samples)).double().requires_grad_()
    actions = torch.tensor([[0, 1, 2, 2, 1, 0], [1, 1, 0, 2, 2, 2]])
    edm_loss(logits, actions, energy_weight).sum().backward()
    torch.testing.assert_close(edm_gradient(logits.detach(), actions, energy_weight), logits.grad)


def test_updates_equal_autograd_with_adamw(networks):
    energy_weight = 0.7
    inputs = random_inputs(2, 10, 5)  # 6 data rows, then 4 samples
    actions = torch.tensor([[0, 1, 2, 2, 1, 0], [1, 1, 0, 2, 2, 2]])
    stack, tensors = Stack(networks, SETTINGS, 1000, CPU), parameters(networks)
    groups = [
        {"params": tensors[:3], "weight_decay": SETTINGS.weight_decay / 1000},
        {"params": tensors[3:], "weight_decay": 0},
    ]
    optimiser = torch.optim.AdamW(groups, lr=SETTINGS.learning_rate)
    for _ in range(3):
        optimiser.zero_grad()
        edm_loss(plain_logits(tensors, inputs).mT, actions, energy_weight).sum().backward()
        first, second, ours = stack.forward(inputs)
        stack.backward(inputs, first, second, edm_gradient(ours, actions, energy_weight))
        gradients = stack.weight_gradients + stack.bias_gradients
        for found, tensor in zip(gradients, tensors, strict=True):
            torch.testing.assert_close(found, tensor.grad, atol=1e-4, rtol=1e-4)
        optimiser.step()
        stack.step()
    for found, tensor in zip(stack.weights + stack.biases, tensors, strict=True):
        torch.testing.assert_close(found, tensor.detach(), atol=1e-5, rtol=1e-4)


def test_the_trainer_descends_the_written_loss(networks, monkeypatch):
    states, actions = random_inputs(2, 5), np.array([2, 0])
    samples = random_inputs(2, SETTINGS.langevin.chains, 5)
    monkeypatch.setattr(Chains, "sample", lambda *_: samples)
    trainer = EdmTrainer(
        networks, states.numpy(), actions, SETTINGS, np.random.default_rng(0), "cpu"
    )
    trainer.train(np.eye(2), 1)  # each policy draws its own row alone
    tensors, size = parameters(networks), SETTINGS.batch_size
    inputs = torch.cat([states[:, None].expand(-1, size, -1), samples], dim=1)
    taken = torch.tensor(actions)[:, None].expand(-1, size)
    edm_loss(plain_logits(tensors, inputs).mT, taken, SETTINGS.energy_weight).sum().backward()
    gradients = trainer.stack.weight_gradients + trainer.stack.bias_gradients
    for found, tensor in zip(gradients, tensors, strict=True):
        torch.testing.assert_close(found, tensor.grad, atol=1e-4, rtol=1e-4)


# With more features than hidden units, the chains walk in the span of the first layer.
@pytest.mark.parametrize(("n_features", "rank"), [(5, 8), (20, 8), (20, 3)])
def test_chains_follow_the_energys_gradient_and_persist(n_features, rank):
    networks = random_networks(n_features)
    networks.weights[0][..., rank:] = networks.weights[0][..., :1]
    settings = replace(SETTINGS.langevin, noise=0.0, restart_rate=0.0, chains=7, buffer=7)
    chains, start = Chains(settings, np.random.default_rng(0), CPU), random_inputs(2, 7, n_features)
    expected = start.clone().requires_grad_()
    for _ in range(2):
        for _ in range(settings.steps):
            density = plain_logits(parameters(networks), expected).sum() / 3**0.5
            expected = expected + settings.step_size * torch.autograd.grad(density, expected)[0]
        found = chains.sample(Stack(networks, SETTINGS, 1000, CPU), start)
        torch.testing.assert_close(found, expected.detach(), atol=2e-4, rtol=0)


@pytest.mark.parametrize("n_features", [5, 20])
def test_chains_are_distributed_as_plain_langevin_steps(n_features):
    networks = random_networks(n_features)
    settings = replace(SETTINGS.langevin, noise=0.2)
    start = random_inputs(2, 1, n_features).repeat(1, 20_000, 1)
    generator, expected = torch.Generator().manual_seed(0), start.clone().requires_grad_()
    for _ in range(settings.steps):
        density = plain_logits(parameters(networks), expected).sum() / 3**0.5
        expected = expected + settings.step_size * torch.autograd.grad(density, expected)[0]
        expected = expected + settings.noise * torch.randn(start.shape, generator=generator)
    chains = Chains(settings, np.random.default_rng(0), CPU)
    found = chains.sample(Stack(networks, SETTINGS, 1000, CPU), start)
    for ours, plain in zip(found, expected.detach(), strict=True):
        torch.testing.assert_close(ours.mean(0), plain.mean(0), atol=0.02, rtol=0)
        torch.testing.assert_close(ours.T.cov(), plain.T.cov(), atol=0.015, rtol=0)


@pytest.mark.parametrize(("source", "spread"), [("data", 0.0), ("noise", 3**-0.5)])
def test_chains_restart_and_diffuse(networks, source, spread):
    settings = replace(
        SETTINGS.langevin, step_size=1e-9, noise=0.1, steps=4, restart_rate=1.0, restart_from=source
    )
    chains = Chains(settings, np.random.default_rng(0), CPU)
    samples = chains.sample(Stack(networks, SETTINGS, 1000, CPU), torch.zeros(2, 2000, 5))
    assert samples.std() == pytest.approx(np.hypot(spread, 0.2), rel=0.03)


def test_at_the_default_step_and_noise_chains_sample_the_models_density():
    # s(x) = -elu(2x - 1) - elu(1 - 2x) + a constant: one peak, with tails that fall linearly.
    weights = [[[2.0, -2.0]], np.eye(2), [[-1.0], [-1.0]]]
    biases = [[-1.0, 1.0], [2.0, 2.0], [0.0]]
    peak = Networks(
        [np.array([w], np.float32) for w in weights], [np.array([[b]], np.float32) for b in biases]
    )
    settings = replace(SETTINGS.langevin, steps=400, chains=4000, restart_rate=0.0)
    chains = Chains(settings, np.random.default_rng(0), CPU)
    found = chains.sample(Stack(peak, SETTINGS, 1000, CPU), torch.zeros(1, 4000, 1)).numpy()
    grid = np.linspace(-10, 10, 4001)
    exact = softmax(peak.logits(grid[:, None]).ravel()).cumsum()
    sampled = np.searchsorted(np.sort(found.ravel()), grid) / found.size
    assert np.abs(sampled - exact).max() < 0.04


def test_edm_learns_where_the_states_are_dense_and_bc_does_not():
    rng, centre, spread = np.random.default_rng(0), 0.9, 0.44
    states = rng.normal(size=(4000, 2)).astype(np.float32)
    states[:, 0] = rng.choice([-centre, centre], 4000) + spread * states[:, 0]
    rule = np.array([[2, -1, -1], [0, 1.5, -1.5]])
    actions = draw(softmax(states @ rule, axis=1), rng)
    probes = rng.uniform(-1.8, 1.8, (2000, 2))
    modes = -0.5 * ((probes[:, :1] - [-centre, centre]) / spread) ** 2
    truth = logsumexp(modes, axis=1) - 0.5 * probes[:, 1] ** 2

    agreement = {}
    for name in ("edm", "bc"):
        start = Networks.initial(2, SETTINGS.hidden_units, 3, rng)
        trainer = EdmTrainer(start, states, actions, load_method(name), rng, "cpu")
        logits = trainer.train(np.ones((4000, 1)), 1500).logits(probes)[:, 0]
        assert np.abs(softmax(logits, axis=1) - softmax(probes @ rule, axis=1)).mean() < 0.03
        agreement[name] = np.corrcoef(logits.sum(axis=1), truth)[0, 1]
    assert agreement["edm"] > 0.85
    assert agreement["bc"] < 0.3


def test_the_energy_term_does_not_punish_confidence():
    logits, actions = 3 * random_inputs(2, 3, 9), torch.tensor([[0, 1, 2, 2], [1, 1, 0, 2]])
    surer = logits + 4 * (logits - logits.mean(dim=1, keepdim=True))
    before, after = (edm_loss(f, actions, 1.0) - edm_loss(f, actions, 0.0) for f in (logits, surer))
    torch.testing.assert_close(after, before, atol=1e-4, rtol=0)


def test_each_policy_learns_its_own_weighted_rows():
    rng = np.random.default_rng(0)
    start = Networks.initial(2, 8, 2, rng).take(np.zeros(2, int))
    states, actions = np.zeros((2, 2), np.float32), np.array([0, 1])
    trainer = EdmTrainer(start, states, actions, SETTINGS, rng, "cpu")
    trained = trainer.train(np.array([[9.0, 1.0], [1.0, 3.0]]), 800)
    found = np.exp(trained.log_probabilities(states[:1]))[0, :, 0]
    np.testing.assert_allclose(found, [0.9, 0.25], atol=0.04)


def test_the_e_step_and_the_predictive_likelihood_follow_bayes_rule():
    likelihoods = np.array([[0.9, 0.2], [0.5, 0.4], [0.1, 0.6]])
    segments, priors = Segments(np.array([2, 1]), np.array([0, 0]), 1), np.array([0.25, 0.75])
    joint = priors * np.array([likelihoods[0] * likelihoods[1], likelihoods[2]])
    shares = responsibilities(np.log(likelihoods), segments, priors)
    np.testing.assert_allclose(shares, joint / joint.sum(axis=1, keepdims=True))
    first = priors @ likelihoods[0]
    found = predictive_log_likelihoods(np.log(likelihoods), segments, priors[None])
    np.testing.assert_allclose(np.exp(found), [first, joint[0].sum() / first, joint[1].sum()])
