"""GDPval."""

load("layout.star", "CONTAINER_PROVIDERS", "workspace_root")

def _office(plan, req, task):
    """One image for every task, working in /workspace."""
    root = workspace_root(req, "/workspace")
    return plan.set(image = "ailabdocker/ac-gdpval:v0.1", workdir = root, workspace = {"root": root})

GDPVAL = [
    recipe(
        id = "gdpval_ac_%s" % provider,
        benchmarks = ["gdpval"],
        providers = [provider],
        apply = _office,
    )
    for provider in CONTAINER_PROVIDERS
]
