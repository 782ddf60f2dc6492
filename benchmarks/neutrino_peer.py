"""FlavorPy with the bundled χ² profiles, and with the fastest settings that we found."""

import flavorpy.modelfitting as flavorpy
import numpy as np

from latentphys import neutrinos

SETTINGS = {"methods": ["least_squares"], "nr_methods": 1}
# FlavorPy's name for each of our quantities, and the factor that converts its unit to ours.
OBSERVABLES = {
    "sin2_theta12": ("s12^2", 1),
    "sin2_theta23": ("s23^2", 1),
    "sin2_theta13": ("s13^2", 1),
    "delta_cp": ("d/pi", 180),
    "dm2_21": ("m21^2", 1),
    "dm2_31": ("m3l^2", 1),
}
MASS_RATIOS = {"me_over_mmu": "me/mu", "mmu_over_mtau": "mu/mt"}
DIAGONAL_CHARGED_LEPTONS = np.diag([0.000288, 0.0595, 1])
CHI2_TOLERANCE = 0.1  # FlavorPy fits the ratio of the splittings, so its χ² differs slightly from ours


def build_profile_term(profile, unit):
    """Return the profile as a positive function, since FlavorPy takes the square root of each term."""
    curve = profile.chi2
    floor = curve(profile.summary.best) - 1e-9
    return lambda value: curve(unit * value) - floor


def build_gaussian_term(centre, error):
    return lambda value: ((value - centre) / error) ** 2


def build_flavorpy_model(build_neutrinos, build_charged_leptons, space, mass_ratios):
    """Return a FlavorPy model for normal ordering. Its matrices have the left-handed fields as rows."""
    data = neutrinos.load_data()
    terms = {
        name: build_profile_term(data.profiles[ours], unit) for ours, (name, unit) in OBSERVABLES.items()
    }
    terms |= {
        MASS_RATIOS[name]: build_gaussian_term(*measurement) for name, measurement in mass_ratios.items()
    }
    fitted_names = list(terms)

    splittings = data.table.loc[["dm2_21", "dm2_31"]]
    ratio = splittings["best"]["dm2_21"] / splittings["best"]["dm2_31"]
    relative_errors = splittings[["minus", "plus"]].mean(axis=1) / splittings["best"]
    terms["r"] = build_gaussian_term(ratio, ratio * np.hypot(*relative_errors))
    space.add_dim("n_scale", lambda: 1, vary=False)
    return flavorpy.FlavorModel(
        build_charged_leptons,
        build_neutrinos,
        parameterspace=space,
        experimental_data=flavorpy.ExperimentalData(data=terms),
        fitted_observables=fitted_names,
    )


def build_texture_model(name):
    """Return a two-zero texture with the fewest parameters: three moduli and one physical phase."""
    rows, columns = np.nonzero(np.triu(~neutrinos.parse_pattern(name)))
    rng = np.random.default_rng(0)
    space = flavorpy.ParameterSpace()
    for modulus in "abc":
        space.add_dim(modulus, lambda: rng.uniform(0, 1.5))
    space.add_dim("phase", lambda: rng.uniform(0, 2 * np.pi))

    def build_matrix(parameters):
        a, b, c, phase = (float(parameters[name]) for name in ("a", "b", "c", "phase"))
        M = np.zeros((3, 3), complex)
        M[rows, columns] = M[columns, rows] = [a, b, c * np.exp(1j * phase), 1]
        return M

    return build_flavorpy_model(build_matrix, lambda _: DIAGONAL_CHARGED_LEPTONS, space, {})


def count_required_starts(success_fraction):
    """Return the number of starts of which at least one succeeds in 99 fits of 100."""
    return 1 if success_fraction >= 0.99 else int(np.ceil(np.log(0.01) / np.log(1 - success_fraction)))


def prepare_texture_fit(name):
    """Return a fit that reaches our χ² in 99 of 100 cases, judged from 60 starts that are not timed."""
    model = build_texture_model(name)
    lowest_chi2 = neutrinos.fit_texture(name, sigma=3).chi2
    success_fraction = np.mean(model.dimless_fit(60, **SETTINGS)["chisq"] < lowest_chi2 + CHI2_TOLERANCE)
    start_count = count_required_starts(success_fraction)
    print(f"{name}: {success_fraction:.0%} of the starts succeed, so {start_count} are needed")
    return lambda: model.make_fit(start_count, **SETTINGS)
