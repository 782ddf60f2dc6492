# From the repository's root: conda env create -f environment.yml && conda activate latentphys
name: latentphys
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.14
  - pip
  - pip:
      - -c constraints.txt
      - -e .[test]
