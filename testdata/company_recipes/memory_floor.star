"""No container starts with less memory than the company considers safe."""

_FLOOR_MB = 4096

def _matches(req, task, plan):
    return plan.provider != "host_process" and plan.resources.memory_mb < _FLOOR_MB

def _apply(plan, req, task):
    """Gives every container at least 4 GiB of memory."""
    return plan.set(resources = {"memory_mb": _FLOOR_MB})

memory_floor = recipe(id = "memory_floor", matches = _matches, apply = _apply)
