import numpy as np
import pytest
import torch

from latentphys import neutrinos
from latentphys.neutrinos import Schedule, losses
from latentphys.neutrinos._optimisation import optimiser
from neutrino_baseline import run_torch_adam

VANISH = neutrinos.parse_pattern("xxx/0xx/x0x")[None]


def compute_smooth_loss(M):
    return (M[:, 1, 0] * M[:, 2, 2].conj()).imag + (M[:, 0, 1] - M[:, 2, 0]).abs() ** 2


def compute_counting_loss(size):
    return losses.non_vanishing_count(size, 0.01, 3) + losses.katrin(size, 0.02)


@pytest.mark.parametrize("ordering", ["normal", "inverted"])
@pytest.mark.parametrize(
    "loss, extra, moduli, mass_variable",
    [
        (compute_smooth_loss, [], False, "mass"),
        (losses.equal_entries, [np.array([[4, 8], [1, 2], [5, 7]])], False, None),
        (losses.n_zero, [VANISH.repeat(3, axis=0)], True, "mass"),
        (compute_counting_loss, [], True, "mass"),
        (compute_counting_loss, [], True, "square_root"),
    ],
)
def test_batch_equals_separate_runs_of_torch_adam(loss, extra, moduli, mass_variable, ordering):
    schedule = Schedule(45, 0.002, 0.9)
    runs = neutrinos.optimise(
        loss,
        count=3,
        seed=5,
        data=neutrinos.load_data(ordering=ordering),
        extra=extra,
        schedule=schedule,
        moduli=moduli,
        free_mass=mass_variable is not None,
        mass_variable=mass_variable or "mass",
    )
    for index in range(3):
        arguments = [torch.tensor(array[[index]] * 1) for array in extra]

        def compute_single_loss(M, arguments=arguments):
            return loss(M.abs() if moduli else M, *arguments)

        start = runs.start.iloc[[index]]
        expected_matrix, expected_loss = run_torch_adam(compute_single_loss, start, schedule, mass_variable)
        np.testing.assert_allclose(runs.matrices[[index]], expected_matrix, rtol=0, atol=1e-9)
        assert runs.loss[[index]] == pytest.approx(expected_loss, rel=1e-6)
    assert abs(runs.matrices - neutrinos.mass_matrices(runs.start)).max() > 1e-3


def test_custom_loss_converges_to_matrices_that_fit_the_data():
    runs = neutrinos.optimise(lambda M: M[:, 0, 0].abs(), count=100, schedule=Schedule(rate=0.03))
    assert np.mean(abs(runs.matrices[:, 0, 0]) < 1e-6) > 0.9
    assert neutrinos.load_data().allows(neutrinos.observables(runs.matrices)).all()


def test_an_infinite_threshold_skips_only_the_retry():
    first_stage = neutrinos.optimise(compute_smooth_loss, 5, schedule=Schedule(5))
    runs = neutrinos.optimise(
        compute_smooth_loss, 5, schedule=Schedule(5), retry=Schedule(7), threshold=np.inf
    )
    assert (
        np.isfinite(runs.loss).all() and runs.end.equals(first_stage.end) and not runs.end.equals(runs.start)
    )


def test_only_runs_above_the_threshold_are_retried():
    first_stage = neutrinos.optimise(compute_smooth_loss, 20, schedule=Schedule(5))
    median_loss = np.median(first_stage.loss)
    both_stages = neutrinos.optimise(
        compute_smooth_loss, 20, schedule=Schedule(5), retry=Schedule(7), threshold=median_loss
    )
    second_stage = neutrinos.optimise(compute_smooth_loss, start=first_stage.end, schedule=Schedule(7))
    np.testing.assert_allclose(
        both_stages.loss,
        np.where(first_stage.loss > median_loss, second_stage.loss, first_stage.loss),
        rtol=1e-9,
    )


def test_batches_do_not_mix_runs(monkeypatch):
    options = {
        "extra": [np.random.default_rng(0).permuted([range(9)] * 10, axis=1)[:, :2]],
        "schedule": Schedule(5),
    }
    single_batch = neutrinos.optimise(losses.equal_entries, 10, **options)
    monkeypatch.setattr(optimiser, "MAX_BATCH_SIZE", 3)
    np.testing.assert_allclose(neutrinos.optimise(losses.equal_entries, 10, **options).end, single_batch.end)


@pytest.mark.parametrize(
    "loss, message",
    [
        (lambda M: M.abs().sum(), r"shape \(4,\), not torch.float64 of shape \(\)"),
        (lambda M: M[:, 0, 0], "not torch.complex128"),
        (lambda M: (M.abs() > 0.01).double().sum((1, 2)), "no gradient"),
        (lambda M: (-M[:, 0, 0].abs()).sqrt(), "NaN or infinite in 4 of 4"),
    ],
)
def test_invalid_losses_are_rejected(loss, message):
    with pytest.raises(ValueError, match=message):
        neutrinos.optimise(loss, 4, schedule=Schedule(2))


def test_invalid_settings_are_rejected():
    with pytest.raises(ValueError, match="4 rows"):
        neutrinos.optimise(losses.n_zero, 4, extra=[VANISH])
    with pytest.raises(ValueError, match="mixes the two orderings"):
        neutrinos.optimise(compute_smooth_loss, start=neutrinos.draw(2).assign(dm2_31=[2.5e-3, -2.5e-3]))
    with pytest.raises(ValueError, match="rate"):
        Schedule(rate=-1)
    with pytest.raises(ValueError, match="schedule must be of type Schedule, not 100"):
        neutrinos.optimise(compute_smooth_loss, schedule=100)
    with pytest.raises(ValueError, match="loss must be a function"):
        neutrinos.optimise("n_zero")


@pytest.mark.slow
def test_results_do_not_depend_on_worker_count(monkeypatch):
    results = []
    for jobs in "12":
        monkeypatch.setenv("LATENTPHYS_JOBS", jobs)
        results.append(neutrinos.optimise(lambda M: M[:, 0, 1].abs(), 5000, schedule=Schedule(50)).matrices)
    np.testing.assert_array_equal(*results)
