"""The recipes of this package run after galley's built-ins, in this order."""

load("memory_floor.star", "memory_floor")

RECIPE_CLASSES = [memory_floor]
