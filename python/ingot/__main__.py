from ._programs import ingot

ingot()
