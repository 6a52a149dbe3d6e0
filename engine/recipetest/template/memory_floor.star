"""A first recipe: change it, or copy it for your own."""

_FLOOR_MB = 4096

def _matches(req, task, plan):
    return plan.provider != "host_process" and plan.resources.memory_mb < _FLOOR_MB

def _apply(plan, req, task):
    """Gives every container at least 4 GiB of memory."""
    return plan.set(resources = {"memory_mb": _FLOOR_MB})

memory_floor = recipe(id = "RECIPE_ID", matches = _matches, apply = _apply)
