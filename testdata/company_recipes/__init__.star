"""An example package: what a company might ask of every benchmark that it runs."""

load("memory_floor.star", "memory_floor")
load("mirror.star", "company_mirror")

RECIPE_CLASSES = [company_mirror, memory_floor]
