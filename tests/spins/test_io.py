"""Files as people save them: one plausible reading is taken, and several are refused."""

import resource
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

from latentphys import spins

STORED = Path(__file__).with_name("stored")
T = np.repeat([1.5, 3.0, 2.0], 10)


@pytest.fixture(scope="module")
def lattices():
    """Thirty Ising configurations of 4 x 4, at the temperatures T."""
    return spins.sample_ising(4, T[::10], 10).configurations


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def assert_loads(lattices):
    def assert_loads(*arguments, expected=T, **options):
        samples = spins.load_samples(*arguments, **options)
        assert np.array_equal(samples.configurations.reshape(30, -1), lattices.reshape(30, -1))
        assert np.array_equal(samples.temperatures, np.broadcast_to(expected, 30))
        return samples

    return assert_loads


def assert_refused(cause, *arguments, **options):
    with pytest.raises(ValueError, match=cause):
        spins.load_samples(*arguments, **options)


def save_thirds(lattices, names):
    for name, part in zip(names, np.split(lattices, 3), strict=True):
        Path(name).parent.mkdir(exist_ok=True)
        np.save(name, part)


# NumPy and MATLAB


def test_numpy_files(lattices, assert_loads):
    np.savez("a.npz", configurations=lattices, temperatures=T)
    np.savez_compressed("b.npz", T=T, energy=-T, L=4, Spins=np.asfortranarray(lattices), note="run 1")
    np.savez("c.npz", lattices, T)
    np.save("d.npy", lattices.astype(">f8"))
    np.save("t.npy", T)
    for arguments in (
        ["a.npz"],
        ["b.npz"],
        ["c.npz"],
        ["d.npy", "t.npy"],
        ["d.npy", T],
        [["d.npy"], ["t.npy"]],
    ):
        assert assert_loads(*arguments).control == "T"


def test_loaded_samples_do_not_follow_their_file(lattices):
    np.save("T2.npy", lattices)
    samples = spins.load_samples("T2.npy")
    np.save("T2.npy", -lattices)
    assert np.array_equal(samples.configurations, lattices)


def test_record_arrays(lattices, assert_loads):
    records = np.zeros(30, [("T", float), ("E", float), ("state", np.int8, (4, 4))])
    records["T"], records["state"] = T, lattices
    np.save("nested.npy", records)
    assert_loads("nested.npy")
    table = pd.DataFrame(lattices.reshape(30, -1)).add_prefix("s").assign(T=T)
    np.save("flat.npy", table.to_records(index=False))
    assert_loads("flat.npy")


def test_several_arrays_need_a_name(lattices, assert_loads):
    np.savez("two.npz", X=lattices, X_coarse=lattices[:, ::2, ::2], T=T)
    assert_refused(r"two.npz.*X \(30, 4, 4\), X_coarse \(30, 2, 2\): give `array`", "two.npz")
    assert_loads("two.npz", array="X")
    assert_refused("array='Y' matches none of X", "two.npz", array="Y")


def test_matlab_files(lattices, assert_loads):
    savemat("first.mat", {"configs": lattices, "T": T})
    savemat("last.mat", {"run": {"S": np.moveaxis(lattices, 0, -1), "T": T}}, do_compression=True)
    with h5py.File("version73.mat", "w", userblock_size=512) as file:
        file["configs"], file["T"] = lattices.T, T[:, None]
    for name in ("first.mat", "last.mat", "version73.mat"):
        assert assert_loads(name).configurations.shape == (30, 4, 4)


def test_damaged_files_name_the_file_and_the_cause(lattices):
    np.savez("energy.npz", spins=lattices, energy=1 / T)
    np.savez("short.npz", spins=lattices, T=T[:5])
    np.save("bare.npy", lattices)
    np.save("pickled.npy", np.array([{"spins": lattices}]))
    Path("cut.npz").write_bytes(Path("short.npz").read_bytes()[:200])
    for name in ("text.npy", "text.h5", "text.mat"):
        Path(name).write_text("1 -1 1")
    Path("short_T2.txt").write_text("1 -1 1\n1 1\n")
    Path("first_T2.csv").write_text("nan,1,-1,1,1\n1,1,1,1,1\n")
    causes = {
        "energy.npz": "no temperatures.*energy",
        "short.npz": "unequal",
        "bare.npy": "temperatures",
        "pickled.npy": "of numbers",
        "cut.npz": "of numbers",
        "text.npy": "of numbers",
        "text.h5": "not an HDF5",
        "text.mat": "not a MATLAB",
        "short_T2.txt": "line 2",
        "first_T2.csv": "line 1",
    }
    for name, cause in causes.items():
        assert_refused(f"{name}.*{cause}", name)
    with pytest.raises(FileNotFoundError):
        spins.load_samples("absent.npz")


# The control parameter


@pytest.mark.parametrize("name", ["beta", "h", "H", "mu"])
def test_varying_parameter_is_the_control(lattices, assert_loads, name):
    np.savez("a.npz", spins=lattices, T=2.5, **{name: T - 2})
    assert assert_loads("a.npz", expected=T - 2).control == name


def test_sweep_counters_and_energies_are_no_control(lattices, assert_loads):
    energies = 16 * spins.energy(lattices)
    np.savez("counter.npz", spins=lattices, temperatures=T, t=np.arange(30), H=energies)
    assert_loads("counter.npz")
    np.savez("energies.npz", spins=lattices, T=2.25, H=energies)
    assert_refused('H may be a time or an energy.*control="T"', "energies.npz")
    assert_loads("energies.npz", control="T", expected=2.25)
    np.savez("alone.npz", spins=lattices, t=np.arange(30) // 10)
    assert_refused('control="t"', "alone.npz")


def test_two_varying_parameters_need_a_name_unless_equivalent(lattices, assert_loads):
    np.savez("grid.npz", spins=lattices, T=T, h=np.arange(30) % 2)
    assert_refused('several parameters vary.*control="T".*control="h"', "grid.npz")
    assert_loads("grid.npz", control="T")
    assert_refused("control='J' is not among", "grid.npz", control="J")
    np.savez("both.npz", spins=lattices, beta=1 / T, T=T)
    assert_loads("both.npz")


@pytest.mark.parametrize(
    ("template", "options"),
    [
        ("{i}_L4T{T}.npy", {}),
        ("{i}_temp-{T}_007.npy", {}),
        ("{i}_L16_t500_T={T}e0.npy", {}),
        ("{i}isingT{T}L4.npy", {}),
        ("{i}_scan_T1.0_h{T}.npy", {}),
        ("{i}_T={T}/spins.npy", {}),
        ("{i}_T1.0_J_{T}.npy", {"control": "J"}),
    ],
)
def test_values_in_file_names(lattices, assert_loads, template, options):
    save_thirds(lattices, [template.format(i=index, T=value) for index, value in enumerate(T[::10])])
    assert_loads("*/*.npy" if "/" in template else "*.npy", **options)


@pytest.mark.parametrize("name", ["T2p25", "T_2,25", "T_2_25", "part2", "t500", "T1.5-3.0", "T1.5_to_T3.0"])
def test_unclear_file_names_are_refused(lattices, name):
    np.save(f"{name}.npy", lattices)
    assert_refused("[Gg]ive `temperatures`", f"{name}.npy")


# Sets of files


def test_temperatures_for_several_files(lattices, assert_loads):
    files = ["a.npy", "b.npy", "c.npy"]
    save_thirds(lattices, files)
    assert_loads(files, [1.5, "3.0", np.float32(2)])
    assert_loads(files, np.split(T, 3))
    assert_loads(["*.npy", "a.npy"], T[::10])  # a file that is matched twice counts once
    np.savetxt("all.txt", T[::10])
    assert_loads(files, "all.txt")
    for name, values in zip("abc", np.split(T, 3), strict=True):
        np.savetxt(f"T{name}.txt", values)
    assert_loads("*.npy", "T?.txt")
    assert_refused("3 files and 2", files, [1, 2])


def test_pattern_with_two_plausible_orders_is_refused(lattices, assert_loads):
    files = ["run_2.npy", "run_9.npy", "run_10.npy"]
    save_thirds(lattices, files)
    assert_refused("two plausible orders", "run_*.npy", T[::10])
    assert_loads(files, T[::10])


def test_directories(lattices, assert_loads):
    save_thirds(lattices, [f"run [2]/{index}_T{value}.npy" for index, value in enumerate(T[::10])])
    assert_loads("run [2]/*.npy")
    assert_refused("is a directory", "run [2]")


def test_files_are_closed_after_reading(lattices):
    for index in range(300):
        np.save(f"T_{index}.npy", lattices[:2])
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, limits[1]))
    try:
        samples = spins.load_samples("T_*.npy")
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert np.array_equal(samples.temperatures, np.arange(300).repeat(2))


def test_load_scan_separates_sizes(lattices):
    np.save("large_T2.npy", lattices.reshape(30, -1))
    np.save("small_T2.npy", lattices[:, :3, :3].reshape(30, -1))
    assert_refused("each lattice size by itself", "*.npy")
    shapes = [samples.configurations.shape for samples in spins.load_scan("*.npy", shape=(-1, -1))]
    assert shapes == [(30, 3, 3), (30, 4, 4)]


def test_realisations(lattices, assert_loads):
    expected = np.repeat([7, 8, 9], 10)
    save_thirds(
        lattices, [f"seed{seed}_T{value}.npy" for seed, value in zip(expected[::10], T[::10], strict=True)]
    )
    np.savez("one.npz", spins=lattices, T=T, realisations=expected)
    for samples in (
        assert_loads("*.npy", realisations="seed"),
        assert_loads("*.npy", realisations=[7, 8, 9]),
        assert_loads("one.npz"),
    ):
        assert np.array_equal(samples.realisations, expected)


# Text


@pytest.mark.parametrize(("name", "separator"), [("a.txt", " "), ("a.CSV", ";"), ("a.dat.gz", "\t")])
def test_one_configuration_in_each_line(lattices, assert_loads, name, separator):
    np.savetxt(name, lattices.reshape(30, -1), "%d", separator, header="my run")
    np.savetxt("t.csv", T, header="T", comments="")
    assert_loads(name, "t.csv")


@pytest.mark.parametrize("index", [False, True])
def test_pandas_csv(lattices, assert_loads, index):
    table = pd.DataFrame(lattices.reshape(30, -1))
    table.to_csv("T2.0.csv", index=index)
    table.to_csv("bare_T2.0.csv", index=index, header=False)
    assert_loads("T2.0.csv", expected=2)
    assert_loads("bare_T2.0.csv", expected=2)
    table.assign(T=T).to_csv("last.csv", index=index)
    table.add_prefix("s").assign(energy=-T).assign(temperature=T).iloc[:, np.r_[17, 0:17]].to_csv(
        "first.csv", index=index
    )
    table.set_axis(T).rename_axis("T").to_csv("indexed.csv")
    table.add_prefix("s").assign(T=T).sort_index(axis=1).to_csv("sorted.csv", index=index)
    for name in ("last.csv", "first.csv", "indexed.csv", "sorted.csv"):
        assert_loads(name)


@pytest.mark.parametrize("column", [0, -1])
def test_unnamed_control_column_needs_its_index(lattices, assert_loads, column):
    rows = np.insert(lattices.reshape(30, -1).astype(float), 16 * -column, T, axis=1)
    np.savetxt("table.txt", rows)
    assert_refused(f"control={column}", "table.txt")
    assert_refused(f"control={column}", "table.txt", T)
    assert assert_loads("table.txt", control=column, shape=(4, 4)).configurations.shape == (30, 4, 4)


def test_stacked_and_transposed_layouts_need_a_shape(lattices, assert_loads):
    np.savetxt("stacked_T2.dat", lattices.reshape(-1, 4), "%d")
    np.savetxt("columns_T2.dat", lattices.reshape(30, -1).T, "%d")
    np.save("last_T2.npy", np.moveaxis(lattices, 0, -1))
    for name, reading in (
        ("stacked_T2.dat", "matrices"),
        ("columns_T2.dat", "column"),
        ("last_T2.npy", "last axis"),
    ):
        assert_refused(f"{name}.*30 of shape=.*{reading}.*give `shape`", name)
        assert_loads(name, shape=(4, 4), expected=2)
        assert_loads(name, T)  # the number of temperatures leaves one reading
        assert_refused("does not fit", name, shape=(7, 7))


def test_stacked_matrices_whose_side_is_a_square():
    configurations = spins.sample_ising(16, [2.4], 40).configurations
    np.savetxt("T2.4.txt", configurations.reshape(-1, 16), "%d")
    assert_refused("40 of shape=.16, 16.", "T2.4.txt")


@pytest.mark.parametrize(("size", "count"), [(4, 16), (4, 1600), (8, 64), (8, 100), (6, 1000)])
@pytest.mark.parametrize("temperature", [1.8, 2.5, 5])
def test_ordinary_rows_need_no_shape(size, count, temperature):
    rows = spins.sample_ising(size, [temperature], count + (count == 16)).configurations.reshape(-1, size**2)
    np.save("rows.npy", rows)
    assert np.array_equal(spins.load_samples("rows.npy", temperature).configurations, rows)


def test_one_matrix_in_each_file(lattices, assert_loads):
    for index, (matrix, temperature) in enumerate(zip(lattices, T, strict=True)):
        np.savetxt(f"{index}_T{temperature}.txt", matrix, "%d")
    assert_refused("1 of shape=.4, 4.", "*.txt")
    assert_loads("*.txt", shape=(4, 4))


@pytest.mark.parametrize("period", [360, 256, 1, 2, 6])
def test_angles_in_other_units_need_their_period(period):
    turns = np.random.default_rng(0).integers(6, size=(30, 16)) / 6
    np.save("T1.npy", turns * period)
    assert_refused("T1.npy.*`period`", "T1.npy", kind="angles")
    samples = spins.load_samples("T1.npy", period=period)
    assert samples.kind == "angles"
    np.testing.assert_allclose(samples.configurations, 2 * np.pi * turns)


# HDF5


def test_hdf5_flat_or_with_a_group_for_each_temperature(lattices, assert_loads):
    with h5py.File("flat.h5", "w") as flat, h5py.File("groups.hdf5", "w") as groups:
        flat["lattices"], flat["T"] = lattices, T
        groups["a/spins"], groups["b/spins"], groups["c_T=2/spins"] = np.split(lattices, 3)
        groups["a"].attrs["temperature"] = 1.5
        groups["b/spins"].attrs["T"] = 3
    assert_loads("flat.h5")
    assert_loads("groups.hdf5")
    assert_refused("temperatures of their own", "groups.hdf5", 2.0)


def test_hdf5_batches_with_parameters_in_another_group(lattices, assert_loads):
    with h5py.File("batches.h5", "w") as file:
        file["parameters/T"] = 2.0
        for number, batch in zip((1, 2, 10), np.split(lattices, 3), strict=True):
            file[f"results/configurations/{number}"] = np.moveaxis(batch, 0, -1)
    assert_refused("last axis", "batches.h5")
    assert_loads("batches.h5", shape=(4, 4), expected=2)
    assert_loads("batches.h5", array="configurations", shape=(4, 4), expected=2)


def test_hdf5_groups_with_different_roles_need_a_name(lattices, assert_loads):
    with h5py.File("roles.h5", "w") as file:
        file["burn_in/spins"], file["production/spins"] = -lattices, lattices
        file.attrs["T"] = 2
    assert_refused("give `array`", "roles.h5")
    assert_loads("roles.h5", array="production", expected=2)


def test_hdf5_links_and_virtual_datasets(lattices, assert_loads):
    Path("data").mkdir()
    layout = h5py.VirtualLayout(lattices.shape, lattices.dtype)
    with h5py.File("data/links.h5", "w") as links, h5py.File("data/virtual.h5", "w") as virtual:
        for index, part in enumerate(np.split(lattices, 3)):
            with h5py.File(f"data/part{index}.h5", "w") as source:
                source["run/spins"], source["run/T"] = part, T[10 * index]
            links[f"run{index}"] = h5py.ExternalLink(f"part{index}.h5", "run")
            layout[10 * index : 10 * index + 10] = h5py.VirtualSource(
                f"part{index}.h5", "run/spins", part.shape
            )
        links["latest"] = h5py.SoftLink("/run2")
        links["root"] = h5py.SoftLink("/")
        virtual.create_virtual_dataset("spins", layout)
        virtual["T"] = T
    for name in ("data/links.h5", "data/virtual.h5"):
        assert_loads(name)
    Path("data/part1.h5").unlink()
    for name in ("data/links.h5", "data/virtual.h5"):
        assert_refused("missing", name)


# Other programs


def test_mcising_file():
    """The file is from `mcising.save_hdf5`, for L = 4. Its own measurements confirm what is read."""
    samples = spins.load_samples(STORED / "mcising_1.1.0.h5")
    with h5py.File(STORED / "mcising_1.1.0.h5") as file:
        for temperature in (3.0, 2.25):
            group = file[f"T={temperature:f}"]
            configurations = samples.configurations[samples.temperatures == temperature]
            assert np.array_equal(spins.energy(configurations), group["energy"])
            assert np.array_equal(spins.magnetisation(configurations), group["magnetization"])


def test_spinmc_files():
    job = pytest.importorskip("spinmc").Spinmc().set_grid((4, 4, 1), 1, [1.0], (True, True, False))
    job.set_simulation("random", "xy", 10, 40, "wolff", 1, [0.5, 2.25])
    job.add_exchange(1.0, 0, 0, [[1, 0, 0], [-1, 0, 0]])
    job.params_dict["output"] = {"energy": True, "stats_interval": 40}
    job.params_dict["snapshots"] = {
        "equilibration_interval": 5,
        "measurement_interval": 2,
        "compression_level": 0,
        "save_directory": "snapshots",
    }
    job.run()
    samples = spins.load_samples("snapshots/*.npz")
    assert np.array_equal(samples.temperatures, np.repeat([0.5, 2.25], 20))
    assert np.array_equal(samples.configurations[20:], np.load("snapshots/T_2.2500.npz")["steps"])
