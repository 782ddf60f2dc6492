"""The tags under which files name the library's dataclasses, and where each class is defined now.

A tag is part of the file format and never changes. When a class moves or is renamed, edit only its
location. A dataclass that is not listed is tagged with its current module and name, which suffices for
cache entries, since no other version of the library reads them.
"""

# Tag -> location, both as "module:name". A public location survives moves inside its package.
STORED_CLASSES = {
    "latentphys.claims:Claim": "latentphys.claims:Claim",
    # Neutrinos
    "latentphys.neutrinos.atlas:Fit": "latentphys.neutrinos:Fit",
    "latentphys.neutrinos:ModelFit": "latentphys.neutrinos:ModelFit",
    "latentphys.neutrinos.optimiser:Runs": "latentphys.neutrinos:Runs",
    "latentphys.neutrinos.optimiser:Schedule": "latentphys.neutrinos:Schedule",
    "latentphys.neutrinos.oscillation:OscillationData": "latentphys.neutrinos:OscillationData",
    "latentphys.neutrinos.profiles:Profile": "latentphys.neutrinos._data.profiles:Profile",
    # Orbifolds
    "latentphys.orbifolds.embedding.geometry:Geometry": "latentphys.orbifolds:Geometry",
    "latentphys.orbifolds.embedding.models:Models": "latentphys.orbifolds:Models",
    "latentphys.orbifolds.learning.encoder:Encoder": "latentphys.orbifolds:Encoder",
    # Spins
    "latentphys.spins._coding:Coding": "latentphys.spins._coding:Coding",
    "latentphys.spins.autoencoder:Autoencoder": "latentphys.spins.autoencoder:Autoencoder",
    "latentphys.spins.samples:Samples": "latentphys.spins:Samples",
    "latentphys.spins.transition:Transition": "latentphys.spins:Transition",
}
