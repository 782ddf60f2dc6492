# The project's notebooks, and what the smoke and paper profiles change in each. The laptop profile is a
# notebook's parameters cell. A bare ./run_all.sh runs those listed here, and no others.
#
# notebook_name:
#   smoke: {parameter: value}
#   paper: {parameter: value}

# Orbifolds
10_orbifold_make_dataset:
  smoke: {draws: 1000, landscape: false}
  paper: {census_rows: 1260000}
11_orbifold_configuration_tests:
  smoke: {draws: 1000, rows: 120, epochs: 2, precision: float64}
  paper: {datasetname: published, split: random, train_set: 0.6, rows: 540000, epochs: 1000, seeds: 3}
12_orbifold_best_training:
  smoke: {draws: 1000, rows: 200, epochs: 2, study_rows: 60, study_epochs: 2, precision: float64}
  paper: {datasetname: published, split: random, train_set: 0.6, initialisation: he, epochs: 445, save_each_epoch: 100,
    study_rows: 0, study_epochs: 1000, seeds: 3}
13_orbifold_overfitting:
  smoke: {draws: 1000, rows: 120, epochs: 3, precision: float64}
  paper: {datasetname: published, split: random, train_set: 0.6, rows: 0, epochs: 1500, seeds: 3}
14_orbifold_latent_space:
  smoke: {draws: 1000, models: 30, precision: float64}
  paper: {saved_model_file_name: "", datasetname: published, split: random, train_set: 0.6, initialisation: he, epochs: 445}
15_orbifold_digit_encoder:
  smoke: {rows: 600, epochs: 2, width: 16, train_table2: true, landscape: false, precision: float64}
  paper: {rows: 600000, epochs: 30, train_table2: true}
16_orbifold_model_search:
  smoke: {draws: {sparse: 10000}, selection_candidates: 4000}
  paper: {draws: {uniform: 500000, compact: 200000, sparse: 6000000}, selection_candidates: 500000}
17_orbifold_atlas:
  smoke: {geometries: [Z6-II_1_1, Z3xZ3_1_4], least: 2000, most: 3000, race_candidates: 8000}
  paper: {geometries: [], least: 100000, most: 4000000, price: 200, race_candidates: 200000, race_seeds: 5}
18_orbifold_published_protocol:
  paper: {epochs: 445}
19_orbifold_census:
  smoke: {draws: 1000, geometries: [Z6-I_1_1]}
  paper: {geometries: [Z8-I_1_1, Z12-I_1_1]}

# Spins
20_ising_vae:
  smoke: {size: 8, temperature_count: 11, ferromagnet_count: 100, antiferromagnet_count: 100, test_count: 20,
    epochs: 2, repeats: 2, learning_rate: 0.003, precision: float64}
  paper: {epochs: 50}
21_xy_vae:
  smoke: {size: 4, temperature_count: 11, count: 100, test_count: 20, epochs: 4, repeats: 2, beta: 1.0,
    precision: float64}
  paper: {epochs: 10}
22_find_a_transition:
  smoke: {ising_sizes: [8, 16], ising_count: 600, temperature_count: 9, epochs: 1, precision: float64}
  paper: {ising_count: 5000, epochs: 10}
23_transition_gallery:
  smoke: {xy_sizes: [3, 6], xy_count: 300, gallery_sizes: [6, 8, 12], gallery_count: 300, cubic_sizes: [3, 4],
    realisation_count: 8, diagram_sizes: [4, 8], crystal_fields: [0, 1.5, 2.1], temperature_count: 9, epochs: 1,
    precision: float64}
  paper: {xy_sizes: [8, 12, 16], xy_count: 2000, gallery_sizes: [8, 16, 32], gallery_count: 5000,
    cubic_sizes: [6, 8, 12], realisation_count: 200, diagram_sizes: [8, 16], epochs: 10}

# Neutrinos
30_neutrino_random_baseline:
  smoke: {count: 1000}
31_neutrino_equal_entries:
  smoke: {draws: 1000, runs_per_pair: 20, steps: 30}
32_neutrino_zero_textures:
  smoke: {per_texture: 20, grid_runs: 20, candidates: 5, most_runs: 300, steps: 40, epsilon: 0.01}
33_neutrino_texture_atlas:
  smoke: {orderings: [normal], dirac_zeros: [4], majorana_zeros: [2]}
34_neutrino_model_fit:
  smoke: {points: 100, start_count: 12, scan_modular_model: false}

# Overview
00_start_here:
  smoke: {models: 300, epochs: 1, configurations: 20}
90_scorecard: {}
