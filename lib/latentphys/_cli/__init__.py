"""The command `latentphys run`: its arguments, notebook parameters, execution and committed results."""
