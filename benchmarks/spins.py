"""Learning from spins, beside scikit-learn, a plain PyTorch loop and NumPy's own files."""

from functools import partial

import numpy as np

from harness import Case
from latentphys import spins

PAPER_TEMPERATURES = np.linspace(0, 5, 50)
SIZES = (5000, 50_000, 500_000)
SIDES = (8, 16, 32)
POINT_COUNT = 10


def sample_paper_ising(count):
    return spins.sample_ising(28, PAPER_TEMPERATURES, count // len(PAPER_TEMPERATURES))


def sample_scan(count, limits=(2.1, 2.5)):
    count_per_point = count // (len(SIDES) * POINT_COUNT) + 1
    return [spins.sample_ising(side, np.linspace(*limits, POINT_COUNT), count_per_point) for side in SIDES]


def convert_to_rows(samples):
    return samples.configurations.reshape(len(samples), -1).astype(np.float32)


def run_sklearn_pca(samples, _=None):
    from sklearn.decomposition import PCA

    return PCA(1).fit_transform(convert_to_rows(samples))


def prepare_projection(method, count):
    samples = sample_paper_ising(count)
    return lambda: method(samples, samples)


def prepare_epoch(count, **options):
    samples = sample_paper_ising(count)
    return partial(spins.autoencoder.train_autoencoder, samples, epochs=1, **options)


def prepare_plain_epoch(count):
    """Train the same network on the same batches, with PyTorch's usual loader and optimiser."""
    import torch

    samples = sample_paper_ising(count)

    def train_epoch():
        network = spins.autoencoder.Network(784, 256, 1, 5.0, True)
        optimiser = torch.optim.Adam(network.parameters())
        for batch in torch.utils.data.DataLoader(
            torch.from_numpy(convert_to_rows(samples)), 256, shuffle=True
        ):
            optimiser.zero_grad()
            network.loss(batch).backward()
            optimiser.step()

    return train_epoch


def prepare_finder(count, **options):
    return partial(spins.find_transitions, sample_scan(count), **options)


def prepare_every_test(count):
    """Analyse a hot Ashkin-Teller model with disorder labels, so that all four kinds of order are tested."""
    rng = np.random.default_rng(0)
    scan = []
    for samples in sample_scan(count, (2.8, 4)):
        signs = 2 * rng.integers(2, size=samples.configurations.shape, dtype=np.int8) - 1
        configurations = np.stack([signs, signs * samples.configurations], axis=-1)
        scan.append(
            spins.Samples(configurations, samples.temperatures, realisations=np.arange(len(samples)) % 10)
        )
    return partial(spins.find_transitions, scan)


def prepare_plain_cumulants(count):
    """Compute only the first step of the analysis: scikit-learn's first component and its Binder cumulant."""
    scan = sample_scan(count)

    def compute_cumulant(samples):
        squares = run_sklearn_pca(samples).reshape(POINT_COUNT, -1) ** 2
        return 1 - squares.var(axis=1) / squares.mean(axis=1) ** 2 / 2

    return lambda: [compute_cumulant(samples) for samples in scan]


def prepare_text_reading(read_file, count):
    np.savetxt("T_2.3.txt", spins.sample_ising(16, [2.3], count).configurations.reshape(count, -1), "%d")
    return partial(read_file, "T_2.3.txt")


def prepare_saving(count):
    return partial(sample_paper_ising(count).save, "samples.npz", overwrite=True)


def prepare_numpy_saving(count):
    samples = sample_paper_ising(count)
    return partial(np.savez, "samples.npz", samples.configurations, samples.temperatures)


CASES = [
    Case(
        "PCA, L = 28",
        SIZES,
        partial(prepare_projection, spins.pca),
        partial(prepare_projection, run_sklearn_pca),
        "scikit-learn",
        "samples",
        peer_limit=50_000,
    ),
    Case("Kernel PCA, L = 28", SIZES[:2], partial(prepare_projection, spins.kernel_pca), unit="samples"),
    Case(
        "VAE epoch, L = 28",
        SIZES,
        prepare_epoch,
        prepare_plain_epoch,
        "plain torch loop",
        "samples",
        peer_limit=50_000,
    ),
    Case("VAE epoch in bfloat16", SIZES[1:2], partial(prepare_epoch, precision="bfloat16"), unit="samples"),
    Case(
        "find_transitions, PCA",
        SIZES,
        prepare_finder,
        prepare_plain_cumulants,
        "scikit-learn's PCA and a cumulant",
        "samples",
        peer_limit=50_000,
    ),
    Case("find_transitions, every test", SIZES, prepare_every_test, unit="samples"),
    Case("find_transitions, VAE", SIZES[:2], partial(prepare_finder, latent="vae", epochs=3), unit="samples"),
    Case(
        "load_samples, text",
        SIZES,
        partial(prepare_text_reading, spins.load_samples),
        partial(prepare_text_reading, np.loadtxt),
        "np.loadtxt",
        "samples",
    ),
    Case(
        "Samples.save, L = 28",
        SIZES,
        prepare_saving,
        prepare_numpy_saving,
        "np.savez",
        "samples",
        work=lambda count: count * 28**2 / 1e6,
        work_unit="MB",
    ),
]
