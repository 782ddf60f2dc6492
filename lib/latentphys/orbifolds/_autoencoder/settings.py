"""The settings of a training: defaults, validation, and the key that identifies its result.

Settings are a dictionary of plain values, since encoder files store them. Its names are part of that format.
"""

import functools
import json
from collections.abc import Callable, Mapping
from typing import Any, Literal

import pandas as pd

from latentphys import parallel, storage
from latentphys._training import config
from latentphys._utils.validation import (
    check_boolean,
    check_choice,
    check_instance,
    check_integer,
    check_real,
)
from latentphys.orbifolds._autoencoder.architectures import (
    ACTIVATIONS,
    CRITERIA,
    INITIALISATIONS,
    TABLE_2,
    split_dimensions,
)
from latentphys.orbifolds._autoencoder.digits import MAX_LATENT, MAX_WIDTH
from latentphys.orbifolds._autoencoder.splits import SPLITS, compute_row_digest
from latentphys.orbifolds._features.source import get_sources

type Settings = dict[str, Any]
Recipe = Literal["paper", "digits"]
Optimiser = Literal["Adam", "AdamW", "Adamax", "RMSprop", "Adagrad", "Adadelta", "SGD", "ASGD"]
Precision = Literal["float32", "float64", "bfloat16"]

OPTIMISERS = config.OPTIMISERS
"""The optimisers of Fig. 3, by their class names in `torch.optim`."""

# Increment this with any change to what a training computes from given settings, and with no other. It is
# part of the key, and so invalidates checkpoints. A test pins the losses of the present version.
RECIPE_VERSION = 1
# The values that a stored encoder implies by not naming these settings.
IMPLIED_SETTINGS: Settings = {"initialisation": "pytorch", "split": "content"}

COMMON_DEFAULTS = {
    "latent": 3,
    "train_set": 2 / 3,
    "step_size": 0,
    "gamma": 0.1,
    "precision": "float32",
    "split": "content",
}
RECIPE_DEFAULTS: dict[Recipe, Settings] = {
    "paper": {
        "dimensions": TABLE_2,
        "activation": "LeakyReLU",
        "criterion": "CE",
        "dropout": 0.0,
        "initialisation": "shifted",
        "optimiser": "Adam",
        "learning_rate": 1e-4,
        "batch_size": 32,
        "anneal": False,
    },
    "digits": {"width": 128, "optimiser": "AdamW", "learning_rate": 3e-3, "batch_size": 512, "anneal": True},
}
RUN_DEFAULTS = {"epochs": 10, "seed": 0}


def _check_dimensions(name: str, value: object) -> str:
    """Check the form only: the sizes depend on the table, and are checked with the network."""
    dimensions = str(check_instance(name, value, (str, list), f"a string such as {TABLE_2!r}"))
    split_dimensions(dimensions)
    return dimensions


# Each returns a plain value, so that 8, 8.0 and np.int64(8) give the same key.
VALIDATORS: dict[str, Callable[[str, object], object]] = {
    "epochs": functools.partial(check_integer, minimum=1),
    "seed": check_integer,
    "latent": functools.partial(check_integer, minimum=1),
    "train_set": functools.partial(
        check_real, minimum=0, maximum=1, exclude_minimum=True, exclude_maximum=True
    ),
    "split": functools.partial(check_choice, choices=SPLITS),
    "dimensions": _check_dimensions,
    "activation": functools.partial(check_choice, choices=ACTIVATIONS),
    "criterion": functools.partial(check_choice, choices=CRITERIA),
    "dropout": functools.partial(check_real, minimum=0, maximum=1),
    "initialisation": functools.partial(check_choice, choices=INITIALISATIONS),
    "width": functools.partial(check_integer, minimum=1, maximum=MAX_WIDTH),
    "optimiser": functools.partial(check_choice, choices=OPTIMISERS),
    "learning_rate": functools.partial(check_real, minimum=0, exclude_minimum=True),
    "batch_size": functools.partial(check_integer, minimum=1),
    "anneal": check_boolean,
    "step_size": check_integer,
    "gamma": functools.partial(check_real, minimum=0, exclude_minimum=True),
    "precision": functools.partial(check_choice, choices=config.PRECISIONS),
}


def build_settings(table: pd.DataFrame, options: Mapping[str, object]) -> Settings:
    """Return the complete, validated settings for training on `table`, with their `key`.

    `options` holds arguments of `train`. None selects the default of an option that depends on the recipe.
    """
    recipe = check_choice("recipe", options.get("recipe", "paper"), RECIPE_DEFAULTS)
    settings = COMMON_DEFAULTS | RECIPE_DEFAULTS[recipe] | RUN_DEFAULTS
    for name, value in options.items():
        depends_on_recipe = any(name in defaults for defaults in RECIPE_DEFAULTS.values())
        if name == "recipe" or (depends_on_recipe and value is None):
            continue
        if depends_on_recipe and name not in settings:
            raise ValueError(f"{name} is not an option of the recipe {recipe!r}")
        check_choice("option", name, settings)
        settings[name] = VALIDATORS[name](name, value)
    if recipe == "digits":
        check_integer("latent", settings["latent"], 1, MAX_LATENT)

    settings["recipe"] = recipe
    settings["rows"] = len(table)
    if settings["split"] == "random":
        settings["row_digest"] = compute_row_digest(table)
    settings["key"] = _compute_key(table, settings)
    return settings


def _compute_key(table: pd.DataFrame, settings: Settings) -> str:
    """Return the digest of everything that determines the result: table, settings, version and device."""
    row_hashes = pd.util.hash_pandas_object(table, index=False).to_numpy()
    content = [row_hashes, [str(name) for name in table]]
    # Stored encoders and checkpoints that do not name the implied settings must keep their keys.
    named_settings = dict(settings.items() - IMPLIED_SETTINGS.items())
    method = [RECIPE_VERSION, json.dumps(named_settings, sort_keys=True), parallel.get_device_name()]
    sources = [str(source) for source in get_sources(table)]
    return storage.compute_digest([content, sources, method])
