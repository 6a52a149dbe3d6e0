"""What the built-in recipes share: the providers that run images, and the user's layout parameters."""

CONTAINER_PROVIDERS = ["docker", "kubernetes", "modal", "daytona"]

# These start commands in a folder of their own choosing unless the plan names one.
NEEDS_WORKDIR = ["modal", "daytona"]

def workspace_root(req, default):
    """Returns the benchmark parameter workspace_root, or the default."""
    root = req.benchmark.params.get("workspace_root") or default
    if type(root) != "string" or not root.startswith("/"):
        fail("the benchmark parameter workspace_root must be an absolute path, not %r" % root)
    return root
